//! Signals, received through a `signalfd`. No handler is installed. rustix has no stable API for signal masks,
//! dispositions or `signalfd`, so this module calls libc.

use std::os::fd::{AsFd, BorrowedFd, FromRawFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::sync::OnceLock;
use std::time::Duration;
use std::{io, mem, ptr, thread};

use rustix::io::Errno;
use rustix::process::{Pid, Signal, getpid, kill_process};

use crate::poll::wait_for_readable;

/// The signals that request termination.
const STOP_SIGNALS: [Signal; 4] = [Signal::INT, Signal::TERM, Signal::HUP, Signal::QUIT];
/// Schedulers warn a job with SIGUSR1 and SIGUSR2. SIGXFSZ would terminate the tool at the file size limit.
const OTHER_SIGNALS: [Signal; 4] = [Signal::USR1, Signal::USR2, Signal::CHILD, Signal::XFSZ];

/// The signal mask with which the tool started, saved when signals are first blocked.
static INITIAL_MASK: OnceLock<libc::sigset_t> = OnceLock::new();

/// Receives the signals that it has blocked. They stay blocked after it is dropped, so that a second Ctrl-C cannot
/// interrupt the tool's final messages.
pub(crate) struct SignalReceiver {
    signalfd: OwnedFd,
    initial_mask: libc::sigset_t,
}

/// A signal and its origin.
#[derive(Clone, Copy)]
pub(crate) struct ReceivedSignal {
    pub(crate) signal: Signal,
    is_from_terminal: bool,
    sender_pid: u32,
}

impl SignalReceiver {
    /// Blocks the signals that would terminate the tool, and SIGCHLD, in this thread and the threads that it starts
    /// later. Call it before any other thread has started. A further call returns another receiver.
    pub(crate) fn block_signals() -> io::Result<Self> {
        // If SIGCHLD was ignored, the kernel would discard the command's exit status.
        set_disposition(Signal::CHILD, libc::SIG_DFL);
        // A blocked signal is queued even if it is ignored, which would undo `nohup`.
        let signals = STOP_SIGNALS.into_iter().chain(OTHER_SIGNALS);
        Self::from_signals(signals.filter(|&signal| signal != Signal::HUP || !is_ignored(signal)))
    }

    fn from_signals(signals: impl Iterator<Item = Signal>) -> io::Result<Self> {
        // SAFETY: a set is plain integers, every pointer is to a set, and `signalfd` returns a new descriptor.
        unsafe {
            let mut mask = mem::zeroed();
            libc::sigemptyset(&mut mask);
            for signal in signals {
                libc::sigaddset(&mut mask, signal.as_raw());
            }
            let descriptor = libc::signalfd(-1, &mask, libc::SFD_CLOEXEC | libc::SFD_NONBLOCK);
            if descriptor < 0 {
                return Err(io::Error::last_os_error());
            }
            let mut previous_mask = mem::zeroed();
            libc::pthread_sigmask(libc::SIG_BLOCK, &mask, &mut previous_mask);
            let initial_mask = *INITIAL_MASK.get_or_init(|| previous_mask);
            Ok(Self { signalfd: OwnedFd::from_raw_fd(descriptor), initial_mask })
        }
    }

    /// Makes `command` start with the signal mask with which the tool started.
    pub(crate) fn restore_mask_in(&self, command: &mut Command) {
        let mask = self.initial_mask;
        let restore_mask = move || {
            set_mask(&mask);
            Ok(())
        };
        // SAFETY: `set_mask` is async-signal-safe, and the closure owns `mask`.
        unsafe { command.pre_exec(restore_mask) };
    }

    /// Returns the next pending signal, without waiting.
    pub(crate) fn read_signal(&self) -> io::Result<Option<ReceivedSignal>> {
        let mut bytes = [0; size_of::<libc::signalfd_siginfo>()];
        match rustix::io::read(&self.signalfd, &mut bytes) {
            Ok(_) => {}
            Err(Errno::AGAIN) => return Ok(None),
            Err(errno) => return Err(errno.into()),
        }
        // SAFETY: the struct consists of integers, and `bytes` has its size.
        let info: libc::signalfd_siginfo = unsafe { mem::transmute(bytes) };
        let Some(signal) = Signal::from_named_raw(info.ssi_signo.cast_signed()) else { return Ok(None) };
        let is_from_terminal = info.ssi_code == libc::SI_KERNEL && signal != Signal::HUP;
        Ok(Some(ReceivedSignal { signal, is_from_terminal, sender_pid: info.ssi_pid }))
    }

    /// Waits for at most `timeout`, and returns the signal that has arrived, if any.
    pub(crate) fn wait_for_signal(&self, timeout: Duration) -> io::Result<Option<ReceivedSignal>> {
        wait_for_readable([Some(self.as_fd())], timeout)?;
        self.read_signal()
    }

    /// Waits until a signal arrives or `timeout` expires. Returns whether a signal has requested termination.
    pub(crate) fn wait_for_stop_request(&self, timeout: Duration) -> io::Result<bool> {
        Ok(self.wait_for_signal(timeout)?.is_some_and(ReceivedSignal::is_stop_request))
    }
}

impl AsFd for SignalReceiver {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.signalfd.as_fd()
    }
}

impl ReceivedSignal {
    pub(crate) fn is_stop_request(self) -> bool {
        STOP_SIGNALS.contains(&self.signal)
    }

    /// Sends the signal to `child`, unless the terminal has done so already: many programs abort on a second SIGINT.
    /// `child` must not have been reaped.
    pub(crate) fn forward_to(self, child: &Child) {
        let child_pid = Pid::from_child(child);
        // SAFETY: neither call takes a pointer. Both return 0 for a process group outside the pid namespace, which
        // rustix's `Pid` cannot hold.
        let is_in_same_group = unsafe { libc::getpgid(child_pid.as_raw_pid()) == libc::getpgrp() };
        let is_delivered = self.is_from_terminal && is_in_same_group;
        if !is_delivered && self.sender_pid != child.id() && self.signal != Signal::XFSZ {
            _ = kill_process(child_pid, self.signal);
        }
    }
}

/// Starts a thread that calls `cleanup` when a signal requests termination, and then terminates the process with that
/// signal. An ignored signal stays ignored. SIGXFSZ is ignored, so that a write past the file size limit returns an
/// error. Call it before any other thread has started.
pub(crate) fn run_on_termination(cleanup: impl FnOnce() + Send + 'static) -> io::Result<()> {
    ignore_signal(Signal::XFSZ);
    let receiver = SignalReceiver::from_signals(STOP_SIGNALS.into_iter().filter(|&signal| !is_ignored(signal)))?;
    thread::Builder::new().name("rocscope-signal".into()).spawn(move || {
        let received = loop {
            if let Ok(Some(received)) = receiver.wait_for_signal(Duration::MAX) {
                break received;
            }
        };
        cleanup();
        set_mask(&receiver.initial_mask);
        _ = kill_process(getpid(), received.signal);
    })?;
    Ok(())
}

pub(crate) fn ignore_signal(signal: Signal) {
    set_disposition(signal, libc::SIG_IGN);
}

/// `disposition` is `SIG_IGN` or `SIG_DFL`.
fn set_disposition(signal: Signal, disposition: libc::sighandler_t) {
    // SAFETY: neither value installs a handler.
    unsafe { libc::signal(signal.as_raw(), disposition) };
}

fn is_ignored(signal: Signal) -> bool {
    // SAFETY: an all-zero action is valid, and with a null new action the call only fills in `action`.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        let result = libc::sigaction(signal.as_raw(), ptr::null(), &mut action);
        result == 0 && action.sa_sigaction == libc::SIG_IGN
    }
}

fn set_mask(mask: &libc::sigset_t) {
    // SAFETY: `mask` is a valid set, and the pointer for the previous mask may be null.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, mask, ptr::null_mut()) };
}
