//! The target of a recording (all processes, one process or a command), and waiting for its end.

use std::ffi::OsString;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, ExitCode, ExitStatus};
use std::time::Duration;

use anyhow::Context;
use rocscope_backend_kfd::{Kfd, Scope, SpawnError};
use rocscope_core::Pid;
use rustix::process::{PidfdFlags, Signal, WaitOptions, pidfd_open, waitpid};

use super::children::ChildDetector;
use super::process::peek_exited_child;
use crate::machine::add_doctor_hint;
use crate::messages::print_message;
use crate::poll::wait_for_readable;
use crate::signals::{ReceivedSignal, SignalReceiver};

/// The exit codes that shells use.
const NOT_EXECUTABLE_CODE: u8 = 126;
const NOT_FOUND_CODE: u8 = 127;
const SIGNAL_CODE_BASE: i32 = 128;

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
pub(crate) struct Target {
    /// Watch every process until Ctrl-C (needs root on the host)
    #[arg(long)]
    all: bool,
    /// Watch a running process until it ends (needs root on the host)
    #[arg(long, value_parser = clap::value_parser!(u32).range(1..=i32::MAX.into()))]
    pid: Option<u32>,
    /// Run this command and watch it (needs no privilege)
    #[arg(trailing_var_arg = true)]
    command: Vec<OsString>,
}

/// A target that is being recorded. It receives the signals that would otherwise terminate the tool.
pub(crate) struct RunningTarget {
    signals: SignalReceiver,
    state: TargetState,
}

enum TargetState {
    AllProcesses,
    Process { pid: Pid, pidfd: OwnedFd },
    Command(RunningCommand),
}

struct RunningCommand {
    child: Child,
    /// `None` if the command's children are recorded too.
    child_detector: Option<ChildDetector>,
    exit_status: Option<ExitStatus>,
}

/// The running target, or the tool's exit code if the command could not be executed. That error has been printed.
type StartOutcome = Result<RunningTarget, ExitCode>;

impl Target {
    pub(crate) fn get_scope(&self) -> Scope {
        match self.pid {
            Some(pid) => Scope::Process(Pid(pid)),
            None if self.all => Scope::AllProcesses,
            None => Scope::Launched,
        }
    }

    /// Creates the command, if the target is one. Configure it, and pass it to [`start`](Self::start).
    pub(crate) fn create_command(&self) -> Option<Command> {
        let (program, arguments) = self.command.split_first()?;
        let mut command = Command::new(program);
        command.args(arguments);
        Some(command)
    }

    pub(super) fn get_command_line(&self) -> Vec<String> {
        self.command.iter().map(|argument| argument.to_string_lossy().into_owned()).collect()
    }

    /// Spawns `command`, or opens the process. Call it after the profiler has started. Any other thread must have the
    /// signals blocked already.
    pub(crate) fn start(&self, kfd: &Kfd, command: Option<Command>) -> anyhow::Result<StartOutcome> {
        if let Some(command) = command {
            return spawn_command(command, |command| {
                let child = kfd.spawn(command)?;
                Ok(RunningCommand { child_detector: Some(ChildDetector::new(child.id())), child, exit_status: None })
            });
        }
        let signals = SignalReceiver::block_signals().context("blocking signals")?;
        let state = match self.pid {
            Some(pid) => {
                let pidfd = open_pidfd(pid).with_context(|| format!("{pid} is not the pid of a running process"))?;
                TargetState::Process { pid: Pid(pid), pidfd }
            }
            None => TargetState::AllProcesses,
        };
        Ok(Ok(RunningTarget { signals, state }))
    }
}

/// Like [`Target::start`], for a command whose processes subscribe to the driver's events themselves.
pub(super) fn start_traced_command(command: Command) -> anyhow::Result<StartOutcome> {
    spawn_command(command, |mut command| {
        let child = command.spawn().map_err(SpawnError::Command)?;
        Ok(RunningCommand { child, child_detector: None, exit_status: None })
    })
}

fn spawn_command(
    mut command: Command,
    spawn: impl FnOnce(Command) -> Result<RunningCommand, SpawnError>,
) -> anyhow::Result<StartOutcome> {
    let signals = SignalReceiver::block_signals().context("blocking signals")?;
    signals.restore_mask_in(&mut command);
    let program = command.get_program().to_owned();
    match spawn(command) {
        Ok(command) => Ok(Ok(RunningTarget { signals, state: TargetState::Command(command) })),
        Err(SpawnError::Events(error)) => Err(add_doctor_hint(error)),
        Err(SpawnError::Command(error)) => {
            print_message(format_args!("cannot run {}: {error}", program.display()));
            Ok(Err(if error.kind() == io::ErrorKind::NotFound { NOT_FOUND_CODE } else { NOT_EXECUTABLE_CODE }.into()))
        }
    }
}

fn open_pidfd(pid: u32) -> io::Result<OwnedFd> {
    let pid = pid.try_into().ok().and_then(rustix::process::Pid::from_raw).ok_or(io::ErrorKind::InvalidInput)?;
    Ok(pidfd_open(pid, PidfdFlags::empty())?)
}

impl RunningTarget {
    pub(super) fn get_pid(&self) -> Option<Pid> {
        match &self.state {
            TargetState::AllProcesses => None,
            TargetState::Process { pid, .. } => Some(*pid),
            TargetState::Command(command) => Some(Pid(command.child.id())),
        }
    }

    pub(super) fn is_command(&self) -> bool {
        matches!(self.state, TargetState::Command(_))
    }

    /// Whether the tool has warned that the command started processes whose events are not recorded.
    pub(super) fn has_unrecorded_children(&self) -> bool {
        let TargetState::Command(command) = &self.state else { return false };
        command.child_detector.as_ref().is_some_and(ChildDetector::has_found_children)
    }

    /// Waits until `descriptor` is readable, a signal arrives, the target ends or `timeout` expires. Returns `false` if
    /// the recording should end.
    pub(crate) fn wait_for_activity(
        &mut self,
        descriptor: Option<BorrowedFd<'_>>,
        timeout: Duration,
    ) -> anyhow::Result<bool> {
        let pidfd = if let TargetState::Process { pidfd, .. } = &self.state { Some(pidfd.as_fd()) } else { None };
        let [has_signal, has_exited, _] = wait_for_readable([Some(self.signals.as_fd()), pidfd, descriptor], timeout)
            .context("waiting for the target")?;
        let signal = if has_signal { self.signals.read_signal().context("reading a signal")? } else { None };
        match &mut self.state {
            TargetState::Command(command) => {
                command.handle_wakeup(signal).context("waiting for the command")?;
                Ok(command.exit_status.is_none())
            }
            _ => Ok(!has_exited && !signal.is_some_and(ReceivedSignal::is_stop_request)),
        }
    }

    /// Waits for the command, and returns its exit code. Without a command, it returns success.
    pub(crate) fn wait_for_exit_code(mut self) -> anyhow::Result<ExitCode> {
        while let TargetState::Command(command) = &self.state {
            if let Some(status) = command.exit_status {
                let code = status.code().or(status.signal().map(|signal| SIGNAL_CODE_BASE + signal));
                return Ok(code.map_or(ExitCode::FAILURE, |code| (code as u8).into()));
            }
            self.wait_for_activity(None, Duration::MAX)?;
        }
        Ok(ExitCode::SUCCESS)
    }

    /// Prints the tool's `error`, and lets the command run to its end. Returns the command's exit code, or 1 for 0.
    pub(crate) fn wait_after_error(self, error: anyhow::Error) -> anyhow::Result<ExitCode> {
        let TargetState::Command(command) = &self.state else { return Err(error) };
        let suffix = if command.exit_status.is_none() { "; the command runs on unrecorded" } else { "" };
        print_message(format_args!("{error:#}{suffix}"));
        let exit_code = self.wait_for_exit_code()?;
        Ok(if exit_code == ExitCode::SUCCESS { ExitCode::FAILURE } else { exit_code })
    }
}

impl RunningCommand {
    /// Forwards `signal`, or collects the exit status. A command is recorded for as long as it handles a signal.
    fn handle_wakeup(&mut self, signal: Option<ReceivedSignal>) -> io::Result<()> {
        if self.exit_status.is_some() {
            return Ok(());
        }
        match signal {
            Some(received) if received.signal == Signal::CHILD => {
                if self.reap_other_children()? {
                    if let Some(detector) = &mut self.child_detector {
                        detector.check_for_children();
                    }
                    self.exit_status = Some(self.child.wait()?);
                }
            }
            Some(received) => received.forward_to(&self.child),
            None => {
                if let Some(detector) = &mut self.child_detector {
                    detector.check_if_due();
                }
            }
        }
        Ok(())
    }

    /// Reaps the tool's other exited children, such as adopted orphans. Returns whether the command has exited.
    fn reap_other_children(&self) -> io::Result<bool> {
        while let Some(pid) = peek_exited_child()? {
            if pid == rustix::process::Pid::from_child(&self.child) {
                return Ok(true);
            }
            waitpid(Some(pid), WaitOptions::empty())?;
        }
        Ok(false)
    }
}
