//! The process-related calls for which rustix has no stable equivalent.

use std::fs::{self, File};
use std::os::fd::{AsRawFd, RawFd};
use std::panic::{self, AssertUnwindSafe};
use std::{io, mem};

use rustix::process::{Pid, Signal};

use crate::signals::ignore_signal;

/// Returns the pid of a child that has exited. The child is not reaped, so `/proc` still describes it.
pub(super) fn peek_exited_child() -> io::Result<Option<Pid>> {
    // SAFETY: the struct consists of integers, and `waitid` leaves its pid at 0 or fills it in.
    unsafe {
        let mut info: libc::siginfo_t = mem::zeroed();
        check_result(libc::waitid(libc::P_ALL, 0, &mut info, libc::WEXITED | libc::WNOHANG | libc::WNOWAIT))?;
        Ok(Pid::from_raw(info.si_pid()))
    }
}

/// Whether the kernel gave this executable privileges, from file capabilities or a set-ID bit.
pub(super) fn is_secure_execution() -> bool {
    // SAFETY: it takes no pointer.
    unsafe { libc::getauxval(libc::AT_SECURE) != 0 }
}

/// Makes every `open` of `file` wait until `file` is closed. The process ignores SIGIO from then on.
pub(super) fn take_write_lease(file: &File) -> io::Result<()> {
    ignore_signal(Signal::IO);
    // SAFETY: it takes no pointer.
    check_result(unsafe { libc::fcntl(file.as_raw_fd(), libc::F_SETLEASE, libc::F_WRLCK) })?;
    Ok(())
}

/// Forks a child that has `/dev/null` as its standard streams and no other descriptor than `kept_descriptors`, calls
/// `run`, and exits. Returns the child's pid. The caller must have one thread, and `run` must use no
/// descriptor that has been closed.
pub(super) fn fork_detached(kept_descriptors: &[RawFd], run: impl FnOnce()) -> io::Result<Pid> {
    // SAFETY: the process has one thread, so no lock is held in the child.
    if let Some(child_pid) = Pid::from_raw(check_result(unsafe { libc::fork() })?) {
        return Ok(child_pid);
    }
    let result = panic::catch_unwind(AssertUnwindSafe(|| -> io::Result<()> {
        let null = File::options().read(true).write(true).open("/dev/null")?;
        rustix::stdio::dup2_stdin(&null)?;
        rustix::stdio::dup2_stdout(&null)?;
        rustix::stdio::dup2_stderr(&null)?;
        drop(null);
        let entries = fs::read_dir("/proc/self/fd")?.flatten();
        let descriptors: Vec<RawFd> = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
        for descriptor in descriptors {
            if descriptor > libc::STDERR_FILENO && !kept_descriptors.contains(&descriptor) {
                // SAFETY: the owners of the descriptor are in the callers' frames, to which the child never returns.
                // The list includes the directory's own descriptor, which is closed already; rustix forbids that.
                unsafe { libc::close(descriptor) };
            }
        }
        run();
        Ok(())
    }));
    // SAFETY: it takes no pointer. The exit handlers and the destructors are the parent's.
    unsafe { libc::_exit(if matches!(result, Ok(Ok(()))) { 0 } else { 1 }) }
}

fn check_result(result: i32) -> io::Result<i32> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result) }
}
