//! Identifies the records of the traced process, whose pid differs between the driver and a container.

use crate::{Kind, Kinds, Pid};

/// Maps the pids in a recording of one process to the pid that the process itself sees.
///
/// The driver reports a process by its pid on the host, and the runtime by its pid in its container. Every record of
/// such a recording belongs to the traced process, except for [`Kind::Process`]: the driver sends the starts and ends of
/// all processes to every subscriber.
///
/// ```
/// use rocscope_core::summary::TracedProcess;
/// use rocscope_core::{Kind, Pid};
///
/// let mut process = TracedProcess::new(Some(Pid(7)));
/// assert_eq!(process.resolve_pid(Kind::Process, Pid(999)), None);
/// assert_eq!(process.resolve_pid(Kind::Fault, Pid(412_007)), Some(Pid(7)));
/// assert_eq!(process.resolve_pid(Kind::Process, Pid(412_007)), Some(Pid(7)));
/// // Pid 7 on the host is another process.
/// assert_eq!(process.resolve_pid(Kind::Process, Pid(7)), None);
/// ```
#[derive(Debug, Clone, Copy, Default)]
pub struct TracedProcess {
    pid: Option<Pid>,
    /// The pid in the latest of the process's driver events.
    driver_pid: Option<Pid>,
}

impl TracedProcess {
    /// Creates the mapping for the process that sees itself as `pid`. `None` is for a recording of many processes.
    pub const fn new(pid: Option<Pid>) -> Self {
        Self { pid, driver_pid: None }
    }

    /// Returns the traced process's own pid if a record of `kind` with `record_pid` belongs to it, and `None` otherwise.
    ///
    /// Until the first driver event, a `Process` record belongs to it only if the two pids are equal.
    #[inline]
    pub fn resolve_pid(&mut self, kind: Kind, record_pid: Pid) -> Option<Pid> {
        let pid = self.pid?;
        if kind == Kind::Process {
            return (record_pid == self.driver_pid.unwrap_or(pid)).then_some(pid);
        }
        if Kinds::DRIVER.has(kind) {
            self.driver_pid = Some(record_pid);
        }
        Some(pid)
    }
}
