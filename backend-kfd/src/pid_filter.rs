//! Selects the events of one process. The driver can send only the subscriber's events or those of every process.

use std::path::Path;
use std::{fs, io};

use rocscope_core::events::parse_line;
use rocscope_core::record::Origin;
use rocscope_core::{Error, ErrorKind, Kinds, PageSize, Pid, Result};

use crate::error::{attach_cause, convert_os_error};

/// The kinds that the driver filters by process. Every scope receives the other kinds.
const PER_PROCESS_KINDS: Kinds =
    Kinds::MIGRATION_EVENT.union(Kinds::FAULT_EVENT).union(Kinds::QUEUE_EVENT).union(Kinds::UNMAP);

#[derive(Debug)]
pub(crate) struct PidFilter {
    host_pid: Pid,
    /// The process's pid in its own namespace, which some drivers print.
    namespace_pid: Option<Pid>,
}

impl PidFilter {
    pub(crate) fn new(pid: Pid) -> Result<Self> {
        let path = format!("/proc/{pid}/status");
        let status = fs::read(&path).map_err(|cause| {
            if cause.kind() == io::ErrorKind::NotFound {
                let error =
                    Error::from(ErrorKind::InvalidArgument).with_message(format!("no process has the pid {pid}"));
                attach_cause(error, cause)
            } else {
                convert_os_error(cause, "reading the status of the process").with_path(&path)
            }
        })?;
        let is_gpu_user = |pid: Pid| Path::new(&format!("/sys/class/kfd/kfd/proc/{pid}")).exists();
        Ok(Self::from_status(pid, &String::from_utf8_lossy(&status), is_gpu_user))
    }

    /// `status` is the text of `/proc/PID/status`. The namespace pid is ignored if it equals the host pid of another
    /// process that uses the GPU.
    pub(crate) fn from_status(pid: Pid, status: &str, is_gpu_user: impl Fn(Pid) -> bool) -> Self {
        let parse_pids = |key| {
            let value = status.lines().find_map(|line| line.strip_prefix(key)).unwrap_or("");
            value.split_whitespace().filter_map(|number| number.parse().ok()).map(Pid)
        };
        Self {
            // If `pid` is a thread id, this is the id of its process.
            host_pid: parse_pids("Tgid:").next().unwrap_or(pid),
            namespace_pid: parse_pids("NStgid:").skip(1).last().filter(|&pid| !is_gpu_user(pid)),
        }
    }

    /// Removes the lines of other processes from `lines`, and returns the new length.
    pub(crate) fn retain_lines(&self, lines: &mut [u8]) -> usize {
        let mut read_index = 0;
        let mut write_index = 0;
        while let Some(line) = lines[read_index..].split_inclusive(|&byte| byte == b'\n').next() {
            let line_length = line.len();
            if !self.is_from_other_process(line) {
                lines.copy_within(read_index..read_index + line_length, write_index);
                write_index += line_length;
            }
            read_index += line_length;
        }
        write_index
    }

    fn is_from_other_process(&self, line: &[u8]) -> bool {
        let Some(record) = parse_line(line, PageSize::DEFAULT, Origin::default()) else { return false };
        PER_PROCESS_KINDS.has(record.kind())
            && record.pid() != Some(self.host_pid)
            && record.pid() != self.namespace_pid
    }
}
