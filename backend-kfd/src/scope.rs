//! The processes whose events a backend receives, and the privileges that this requires.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::{fs, io};

use rocscope_core::{Error, ErrorKind, Pid, Result};
use rustix::thread::CapabilitySet;

use crate::capabilities::has_any_capability;

/// `PROC_USER_INIT_INO` and `PROC_PID_INIT_INO`: the host's namespaces have fixed inode numbers.
const HOST_USER_NAMESPACE_INODE: u64 = 0xEFFF_FFFD;
const HOST_PID_NAMESPACE_INODE: u64 = 0xEFFF_FFFC;

/// The processes whose migrations, page faults, unmaps and evictions are received.
///
/// Throttling, resets and, on most drivers, VM faults and the starts and ends of processes are received in every scope.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Scope {
    /// The calling process. It needs no privilege, and works in any container.
    #[default]
    ThisProcess,
    /// The command given to [`Kfd::spawn`](crate::Kfd::spawn), but not its children. It needs no privilege, and works
    /// in any container.
    Launched,
    /// Every process. It needs the host's `CAP_SYS_ADMIN`.
    AllProcesses,
    /// One running process. It needs the host's `CAP_SYS_ADMIN` and the host's pid namespace.
    Process(Pid),
}

/// The credentials of a thread that determine which [`Scope`] it may use.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Privileges {
    /// Whether `CAP_SYS_ADMIN` is in the effective set.
    pub(crate) has_sys_admin: bool,
    /// Whether it is in the host's user namespace, where capabilities apply to the driver. `None` without `/proc`.
    pub(crate) is_host_user_namespace: Option<bool>,
    /// Whether it is in the host's pid namespace, whose pids the driver's events use. `None` without `/proc`.
    pub(crate) is_host_pid_namespace: Option<bool>,
}

impl Privileges {
    /// Returns the privileges of the calling thread.
    pub fn current() -> Self {
        Self {
            has_sys_admin: has_any_capability(CapabilitySet::SYS_ADMIN),
            is_host_user_namespace: is_in_namespace("user", HOST_USER_NAMESPACE_INODE),
            is_host_pid_namespace: is_in_namespace("pid", HOST_PID_NAMESPACE_INODE),
        }
    }

    /// Rejects a `scope` that the driver would accept and then ignore.
    ///
    /// ```
    /// use rocscope_backend_kfd::{Privileges, Scope};
    ///
    /// assert!(Privileges::current().check(Scope::Launched).is_ok());
    /// ```
    pub fn check(self, scope: Scope) -> Result<()> {
        let deny_scope = |message| Err(Error::new(ErrorKind::PermissionDenied, message));
        match (scope, self.is_host_user_namespace) {
            (Scope::ThisProcess | Scope::Launched, _) => Ok(()),
            (_, Some(false)) => {
                deny_scope("other processes' events need the host's CAP_SYS_ADMIN, which a user namespace cannot give")
            }
            _ if !self.has_sys_admin => deny_scope("other processes' events need CAP_SYS_ADMIN"),
            (_, None) => {
                deny_scope("without /proc, it is unknown whether CAP_SYS_ADMIN applies to the host's user namespace")
            }
            (Scope::Process(_), _) if self.is_host_pid_namespace != Some(true) => Err(Error::new(
                ErrorKind::NotSupported,
                "the driver identifies processes by the host's pids, which this pid namespace cannot translate",
            )),
            _ => Ok(()),
        }
    }
}

fn is_in_namespace(kind: &str, inode: u64) -> Option<bool> {
    let directory = Path::new("/proc/self/ns");
    match fs::metadata(directory.join(kind)) {
        Ok(namespace) => Some(namespace.ino() == inode),
        // A kernel built without this kind of namespace has only the host's.
        Err(error) if error.kind() == io::ErrorKind::NotFound && directory.exists() => Some(true),
        Err(_) => None,
    }
}

impl Scope {
    pub(crate) fn is_privileged(self) -> bool {
        matches!(self, Self::AllProcesses | Self::Process(_))
    }
}
