//! Checks whether counters would work, without initializing the runtime.

use std::path::PathBuf;
use std::ptr;

use rocscope_core::counters::LockState;
use rocscope_core::{Error, ErrorKind, Result};
use rustix::thread::CapabilitySet;

use super::aqlprofile::Aqlprofile;
use super::library::find_library_path;
use super::lock::LockDevice;
use super::runtime::Api;
use crate::capabilities::has_any_capability;
use crate::scope::Privileges;

/// The machine's prerequisites for counting. For those of each GPU, call the backend's `counter_shape` and
/// `power_state`, which load no library and open no device.
///
/// ```no_run
/// use rocscope_backend_kfd::CounterSupport;
///
/// match CounterSupport::probe().check() {
///     Ok(lock) => println!("counters work, and asking for the profiler lock would give {lock:?}"),
///     Err(error) => println!("no counters: {error}"),
/// }
/// ```
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct CounterSupport {
    /// The HSA runtime's file, or an error with the paths that were tried.
    pub runtime: Result<PathBuf>,
    /// aqlprofile's file and the version of its API that would be used, or an error with the paths that were tried.
    pub aqlprofile: Result<(PathBuf, u8)>,
    /// Whether the driver has the profiler lock, or the error of the query.
    pub driver_has_lock: Result<bool>,
    /// Whether the thread has `CAP_PERFMON` or `CAP_SYS_ADMIN`. The profiler lock requires either.
    pub has_perfmon: bool,
}

impl CounterSupport {
    /// Loads the two libraries and opens `/dev/kfd`, which lists this process as a user of the GPU until it exits.
    pub fn probe() -> Self {
        let runtime_function = Api::load().map(|api| api.hsa_init as *const _);
        let find_path = |address| find_library_path(address).ok_or(Error::from(ErrorKind::NotLoaded));
        let describe_aqlprofile = |aqlprofile: Aqlprofile| {
            Ok((find_path(aqlprofile.get_address())?, if matches!(aqlprofile, Aqlprofile::V2(_)) { 2 } else { 1 }))
        };
        Self {
            runtime: runtime_function.clone().and_then(find_path),
            aqlprofile: Aqlprofile::load(runtime_function.unwrap_or(ptr::null())).and_then(describe_aqlprofile),
            driver_has_lock: LockDevice::open().map(|device| device.is_some()),
            // The driver ignores capabilities within a user namespace, such as those of a rootless container.
            has_perfmon: Privileges::current().is_host_user_namespace != Some(false)
                && has_any_capability(CapabilitySet::PERFMON | CapabilitySet::SYS_ADMIN),
        }
    }

    /// Returns the first error that would prevent counting, or else the result of requesting the lock while it is free.
    pub fn check(&self) -> Result<LockState> {
        let driver_has_lock = self.driver_has_lock.clone()?;
        self.runtime.as_ref().map_err(Error::clone)?;
        self.aqlprofile.as_ref().map_err(Error::clone)?;
        Ok(match (driver_has_lock, self.has_perfmon) {
            (false, _) => LockState::NotSupported,
            (true, false) => LockState::PermissionDenied,
            (true, true) => LockState::Held,
        })
    }
}
