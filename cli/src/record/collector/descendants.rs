//! Finds the processes that may still start the runtime after the command has ended.

use std::fs;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::path::Path;
use std::time::Duration;

use rustix::io::Errno;
use rustix::process::{Pid, PidfdFlags, pidfd_open, test_kill_process};

use crate::poll::wait_for_readable;

/// A running process, by its pid in `/proc`. The start time distinguishes it from a later process with that pid.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
struct ProcessIdentity {
    pid: u32,
    start_ticks: u64,
}

/// The command's descendants: the orphans that the tool has adopted, and the processes whose environment refers to
/// the server.
pub(super) struct Descendants {
    known: Vec<ProcessIdentity>,
    /// The start of the server's paths in the environment.
    path_prefix: String,
    server_start_ticks: u64,
    /// The scans without a result after which no descendant is left.
    remaining_scan_count: u32,
}

/// One scan can miss a process that is in `exec`, or the child of one that has just exited.
const SCAN_COUNT: u32 = 3;

/// The children of this process's main thread, by their pids in `/proc`. `None` if the kernel does not list them.
pub(super) fn list_children() -> Option<Vec<u32>> {
    let pids = fs::read_to_string("/proc/thread-self/children").ok()?;
    pids.split_whitespace().map(|pid| pid.parse().ok()).collect()
}

/// Whether `pid`, in this process's pid namespace, is running. A container's first process may never reap an orphan,
/// so a zombie counts as ended, except before Linux 5.3.
pub(super) fn is_process_running(pid: Pid) -> bool {
    match pidfd_open(pid, PidfdFlags::empty()) {
        Ok(pidfd) => !matches!(wait_for_readable([Some(pidfd.as_fd())], Duration::ZERO), Ok([true])),
        Err(_) => test_kill_process(pid) != Err(Errno::SRCH),
    }
}

impl Descendants {
    /// An empty list of `orphans` means that there is no descendant.
    pub(super) fn new(orphans: Option<Vec<u32>>, server_directory: &Path) -> Self {
        Self {
            remaining_scan_count: if orphans.as_ref().is_some_and(Vec::is_empty) { 0 } else { SCAN_COUNT },
            known: orphans.into_iter().flatten().filter_map(identify_process).collect(),
            path_prefix: format!("{}/fd/", server_directory.display()),
            server_start_ticks: read_start_ticks(server_directory).unwrap_or(0),
        }
    }

    /// Whether a descendant may be running. It scans `/proc` only when the known ones have ended.
    pub(super) fn is_any_running(&mut self) -> bool {
        while let Some(&process) = self.known.last() {
            if identify_process(process.pid) == Some(process) {
                return true;
            }
            self.known.pop();
        }
        if self.remaining_scan_count > 0 {
            self.known = self.scan_processes();
            self.remaining_scan_count = if self.known.is_empty() { self.remaining_scan_count - 1 } else { SCAN_COUNT };
        }
        self.remaining_scan_count > 0
    }

    /// A descriptor that becomes readable when the process that `is_any_running` has found exits. `None` if there is
    /// no such process, before Linux 5.3, and if `/proc` belongs to another pid namespace.
    pub(super) fn open_running_process(&self) -> Option<OwnedFd> {
        let &process = self.known.last()?;
        let pidfd = pidfd_open(Pid::from_raw(process.pid.try_into().ok()?)?, PidfdFlags::empty()).ok()?;
        let description = fs::read_to_string(format!("/proc/self/fdinfo/{}", pidfd.as_raw_fd())).ok()?;
        let has_same_pid = description.contains(&format!("\nPid:\t{}\n", process.pid));
        (has_same_pid && identify_process(process.pid) == Some(process)).then_some(pidfd)
    }

    fn scan_processes(&self) -> Vec<ProcessIdentity> {
        let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
        let processes = entries.filter_map(|entry| identify_process(entry.file_name().to_str()?.parse().ok()?));
        let refers_to_server = |pid| {
            let environment = fs::read(format!("/proc/{pid}/environ")).unwrap_or_default();
            String::from_utf8_lossy(&environment).contains(&self.path_prefix)
        };
        processes
            .filter(|process| process.start_ticks >= self.server_start_ticks && refers_to_server(process.pid))
            .collect()
    }
}

fn identify_process(pid: u32) -> Option<ProcessIdentity> {
    Some(ProcessIdentity { pid, start_ticks: read_start_ticks(format!("/proc/{pid}").as_ref())? })
}

/// `None` if the process has ended.
fn read_start_ticks(proc_directory: &Path) -> Option<u64> {
    // The indices among the fields of `stat` after the name.
    const STATE: usize = 0;
    const THREAD_COUNT: usize = 17;
    const START_TIME: usize = 19;

    let stat = fs::read(proc_directory.join("stat")).ok()?;
    let stat = String::from_utf8_lossy(&stat);
    let fields = Vec::from_iter(stat.rsplit_once(')')?.1.split_whitespace());
    let has_ended = matches!(*fields.get(STATE)?, "Z" | "X") && matches!(*fields.get(THREAD_COUNT)?, "0" | "1");
    if has_ended { None } else { fields.get(START_TIME)?.parse().ok() }
}

#[cfg(test)]
mod tests {
    use std::process::{Command, Stdio};

    use rustix::process::{WaitId, WaitIdOptions, waitid};

    use super::*;

    #[test]
    fn a_zombie_is_not_running() {
        let mut child = Command::new("cat").stdin(Stdio::piped()).spawn().unwrap();
        let pid = Pid::from_child(&child);
        assert!(is_process_running(pid));
        drop(child.stdin.take());
        waitid(WaitId::Pid(pid), WaitIdOptions::EXITED | WaitIdOptions::NOWAIT).unwrap();
        assert!(!is_process_running(pid));
        child.wait().unwrap();
    }

    #[test]
    fn the_descriptor_of_a_descendant_becomes_readable_when_it_exits() {
        let mut child = Command::new("cat").stdin(Stdio::piped()).spawn().unwrap();
        let mut descendants = Descendants::new(Some(vec![child.id()]), "/proc/self".as_ref());
        assert!(descendants.is_any_running());
        let pidfd = descendants.open_running_process().unwrap();
        let is_readable = || wait_for_readable([Some(pidfd.as_fd())], Duration::ZERO).unwrap()[0];
        assert!(!is_readable());
        child.wait().unwrap();
        assert!(is_readable() && descendants.open_running_process().is_none());
    }
}
