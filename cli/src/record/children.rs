//! Detects that a command has started child processes, whose events its subscription does not receive.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{fs, process};

use crate::messages::print_message;

const FIRST_CHECK_DELAY: Duration = Duration::from_secs(1);

pub(super) struct ChildDetector {
    /// `None` if `/proc` belongs to another pid namespace, where the same pid is another process.
    proc_directory: Option<PathBuf>,
    start_time: Instant,
    /// The time of the next periodic check, since `start_time`.
    next_check: Duration,
    has_found_children: bool,
}

impl ChildDetector {
    pub(super) fn new(command_pid: u32) -> Self {
        let own_pid = process::id().to_string();
        let is_same_namespace = fs::read_link("/proc/self").is_ok_and(|target| target == Path::new(&own_pid));
        let proc_directory = if is_same_namespace { Some(format!("/proc/{command_pid}").into()) } else { None };
        Self { proc_directory, start_time: Instant::now(), next_check: FIRST_CHECK_DELAY, has_found_children: false }
    }

    pub(super) fn has_found_children(&self) -> bool {
        self.has_found_children
    }

    /// Checks with exponential backoff. The first check is early enough to stop a long job that would record nothing.
    pub(super) fn check_if_due(&mut self) {
        if self.start_time.elapsed() >= self.next_check {
            self.next_check = 2 * self.start_time.elapsed();
            self.check_for_children();
        }
    }

    /// Prints a warning, once. It also works on a command that has exited and has not been reaped.
    pub(super) fn check_for_children(&mut self) {
        if !self.has_found_children
            && let Some(directory) = &self.proc_directory
            && (has_reaped_children(directory) || has_running_children(directory))
        {
            self.has_found_children = true;
            print_message(format_args!(
                "the command has started other processes, and the driver does not show their events. If they use the \
                 GPU, put rocscope right before the program (`mpirun rocscope record -- app`), or use --all as root"
            ));
        }
    }
}

/// Reads `cminflt`, the minor page faults of the reaped children. Every process has at least one.
fn has_reaped_children(proc_directory: &Path) -> bool {
    /// The index of `cminflt` among the fields of `stat` after the name.
    const CMINFLT_INDEX: usize = 8;
    let stat = fs::read(proc_directory.join("stat")).unwrap_or_default();
    let fields = stat.rsplit(|&byte| byte == b')').next().unwrap_or_default();
    fields.trim_ascii().split(|&byte| byte == b' ').nth(CMINFLT_INDEX).is_some_and(|fault_count| fault_count != b"0")
}

fn has_running_children(proc_directory: &Path) -> bool {
    let mut threads = fs::read_dir(proc_directory.join("task")).into_iter().flatten().flatten();
    threads.any(|thread| fs::read(thread.path().join("children")).is_ok_and(|pids| !pids.is_empty()))
}
