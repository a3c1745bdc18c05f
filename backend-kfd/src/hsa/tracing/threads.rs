//! Protects the program's threads from our code, and our code from the program's signal handlers.

use std::ffi::{CStr, c_void};
use std::mem::MaybeUninit;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::{Duration, SystemTime, UNIX_EPOCH};
use std::{io, ptr};

use crate::sync::lock;

/// Address space only: a page is allocated when it is first used.
const LARGE_STACK_BYTES: usize = 32 << 20;

/// Every signal but the faults, which the kernel makes fatal while blocked, and the two that the C library reserves.
const ASYNCHRONOUS_SIGNALS: u64 = {
    let excluded = [libc::SIGSEGV, libc::SIGBUS, libc::SIGFPE, libc::SIGILL, libc::SIGTRAP, libc::SIGSYS, 32, 33];
    let mut mask = u64::MAX;
    let mut index = 0;
    while index < excluded.len() {
        mask &= !(1 << (excluded[index] - 1));
        index += 1;
    }
    mask
};

/// Defers the thread's asynchronous signals until it is dropped. Threads that start meanwhile inherit the mask.
///
/// A signal handler may call `exit`, whose exit handlers submit packets and wait for them on the same thread. If it
/// interrupted the holder of a queue's lock, rocscope's or the runtime's, they would wait for ever.
pub(super) struct BlockedSignals {
    previous_mask: u64,
}

impl BlockedSignals {
    #[inline]
    pub(super) fn new() -> Self {
        let mut previous_mask = 0;
        change_signal_mask(libc::SIG_BLOCK, &ASYNCHRONOUS_SIGNALS, Some(&mut previous_mask));
        Self { previous_mask }
    }
}

impl Drop for BlockedSignals {
    #[inline]
    fn drop(&mut self) {
        change_signal_mask(libc::SIG_SETMASK, &self.previous_mask, None);
    }
}

/// Each launch calls it twice, and `pthread_sigmask` takes five times the instructions.
#[inline]
fn change_signal_mask(operation: libc::c_int, new_mask: &u64, previous_mask: Option<&mut u64>) {
    let previous_mask = previous_mask.map_or(ptr::null_mut(), ptr::from_mut);
    // SAFETY: the kernel's signal set has 64 bits on x86-64 and AArch64, and both sets outlive the call.
    unsafe {
        cfg_select! {
            target_arch = "x86_64" => std::arch::asm!(
                "syscall",
                inlateout("rax") libc::SYS_rt_sigprocmask => _,
                in("rdi") operation as usize,
                in("rsi") new_mask,
                in("rdx") previous_mask,
                in("r10") size_of::<u64>(),
                lateout("rcx") _,
                lateout("r11") _,
                options(nostack, preserves_flags),
            ),
            _ => libc::syscall(libc::SYS_rt_sigprocmask, operation, new_mask, previous_mask, size_of::<u64>()),
        }
    };
}

/// Runs `function` on this thread with a separate stack, since the program's may have only 16 KiB.
///
/// Another thread would not do: it could need the dynamic loader's lock, which a library's constructor holds.
pub(super) fn run_on_large_stack<R>(function: impl FnOnce() -> R) -> R {
    stacker::grow(LARGE_STACK_BYTES, function)
}

/// A thread that runs even while another holds the dynamic loader's lock, as a library's constructor does.
///
/// One of `std::thread` needs that lock as it starts, to register the destructors of its thread-local variables.
pub(super) struct WorkerThread(libc::pthread_t);

type ThreadFunction = Box<dyn FnOnce() + Send>;

impl WorkerThread {
    /// The thread takes none of the program's signals. `name` has 15 bytes at most.
    pub(super) fn spawn_thread(name: &'static CStr, function: impl FnOnce() + Send + 'static) -> io::Result<Self> {
        extern "C" fn start(function: *mut c_void) -> *mut c_void {
            // SAFETY: this is the box from below, which only this thread has.
            let function = unsafe { Box::from_raw(function.cast::<ThreadFunction>()) };
            let _ = catch_unwind(AssertUnwindSafe(function));
            ptr::null_mut()
        }
        let function: *mut ThreadFunction = Box::into_raw(Box::new(Box::new(move || {
            _ = rustix::thread::set_name(name);
            function();
        })));
        let _blocked = BlockedSignals::new();
        let mut thread = MaybeUninit::uninit();
        // SAFETY: the thread takes over the box. If it is not created, this thread still owns the box.
        unsafe {
            match libc::pthread_create(thread.as_mut_ptr(), ptr::null(), start, function.cast()) {
                0 => Ok(Self(thread.assume_init())),
                error => {
                    drop(Box::from_raw(function));
                    Err(io::Error::from_raw_os_error(error))
                }
            }
        }
    }

    /// Waits for the thread to end, and detaches it if it has not by `deadline`.
    pub(super) fn join_until(self, deadline: SystemTime) {
        let deadline = deadline.duration_since(UNIX_EPOCH).unwrap_or_default();
        let deadline = libc::timespec { tv_sec: deadline.as_secs() as _, tv_nsec: deadline.subsec_nanos().into() };
        // SAFETY: the thread has been neither joined nor detached.
        unsafe {
            if libc::pthread_timedjoin_np(self.0, ptr::null_mut(), &deadline) != 0 {
                libc::pthread_detach(self.0);
            }
        }
    }
}

// SAFETY: any thread may join a thread.
unsafe impl Send for WorkerThread {}

/// Lets one worker thread sleep while it has no work. While it is awake, a notification is one load.
pub(super) struct Wakeup {
    is_armed: AtomicBool,
    is_notified: Mutex<bool>,
    changed: Condvar,
}

impl Wakeup {
    pub(super) const fn new() -> Self {
        Self { is_armed: AtomicBool::new(false), is_notified: Mutex::new(false), changed: Condvar::new() }
    }

    /// The worker arms it before the last check for work that precedes a wait with no timeout.
    pub(super) fn arm_notification(&self) {
        self.is_armed.store(true, SeqCst);
    }

    /// Call it after making work visible to the worker.
    #[inline]
    pub(super) fn notify_if_armed(&self) {
        if self.is_armed.load(SeqCst) {
            self.notify_worker();
        }
    }

    /// Ends the current or the next wait.
    #[cold]
    pub(super) fn notify_worker(&self) {
        self.is_armed.store(false, SeqCst);
        *lock(&self.is_notified) = true;
        self.changed.notify_one();
    }

    /// Waits for a notification, or until `timeout` has passed.
    pub(super) fn wait_for_notification(&self, timeout: Option<Duration>) {
        let guard = lock(&self.is_notified);
        let waited =
            self.changed.wait_timeout_while(guard, timeout.unwrap_or(Duration::MAX), |is_notified| !*is_notified);
        *waited.unwrap_or_else(PoisonError::into_inner).0 = false;
    }
}

#[cfg(test)]
mod tests {
    use std::mem;

    use super::*;

    fn is_blocked(signal: libc::c_int) -> bool {
        // SAFETY: a zeroed set is valid, and with no new set the call only reads the mask.
        unsafe {
            let mut mask = mem::zeroed();
            libc::pthread_sigmask(libc::SIG_BLOCK, ptr::null(), &mut mask);
            libc::sigismember(&mask, signal) == 1
        }
    }

    #[test]
    fn only_asynchronous_signals_are_blocked_and_the_mask_is_restored() {
        let signals = [libc::SIGHUP, libc::SIGTERM, libc::SIGRTMAX(), libc::SIGSEGV, libc::SIGBUS];
        let outer = BlockedSignals::new();
        drop(BlockedSignals::new());
        assert_eq!(signals.map(is_blocked), [true, true, true, false, false]);
        drop(outer);
        assert_eq!(signals.map(is_blocked), [false; 5]);
    }
}
