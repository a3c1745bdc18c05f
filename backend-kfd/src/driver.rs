//! The interface between this backend and the kernel driver. The unit tests replace it with a fake.

use std::fmt;
use std::fs::{self, File};
use std::io::{self, Write};

use rocscope_core::backend::Capabilities;
use rocscope_core::{Error, ErrorKind, EventMask, GpuId, Version};
use rustix::io::Errno;
use rustix::process::{Resource, getrlimit};

use crate::capabilities::suspend_sys_admin;
use crate::error::{attach_cause, convert_os_error};
use crate::scope::Privileges;
use crate::sys::device::{DEVICE_PATH, Device};

/// The mask bit that selects the events of other processes, from `KFD_SMI_EVENT_ALL_PROCESS`.
pub(crate) const ALL_PROCESSES: u64 = 1 << 63;

const FIRST_VERSION_WITH_HEALTH_EVENTS: Version = Version::new(1, 3, 0);
const FIRST_VERSION_WITH_MEMORY_EVENTS: Version = Version::new(1, 10, 0);

/// The system calls whose results depend on the driver or on the caller's credentials.
///
/// A FIFO is read, written and polled like any other descriptor.
pub(crate) trait Driver: fmt::Debug + Send + Sync {
    fn get_version(&self) -> Result<Version, DriverError>;

    /// Creates a FIFO with an empty mask, which is bound to the calling process and closed on `exec`.
    ///
    /// It also runs between `fork` and `exec`, so it must not allocate or take a lock.
    fn create_fifo(&self, gpu: GpuId, is_privileged: bool) -> Result<File, DriverError>;

    fn get_privileges(&self) -> Privileges;

    /// Returns how many more descriptors the process may open.
    fn count_free_descriptors(&self) -> usize;
}

/// A step of a subscription. The meaning of an `errno` depends on the step.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Step {
    OpenDevice,
    GetVersion,
    DropPrivilege,
    CreateFifo,
    SetMask,
    TransferFifos,
}

/// A failed [`Step`]. Unlike an [`Error`], it needs no allocation, so a child can create it before `exec`.
#[derive(Debug)]
pub(crate) struct DriverError {
    pub(crate) step: Step,
    pub(crate) cause: io::Error,
}

impl Step {
    pub(crate) const ALL: [Self; 6] =
        [Self::OpenDevice, Self::GetVersion, Self::DropPrivilege, Self::CreateFifo, Self::SetMask, Self::TransferFifos];

    pub(crate) fn with_cause(self, cause: impl Into<io::Error>) -> DriverError {
        DriverError { step: self, cause: cause.into() }
    }

    fn describe_operation(self) -> &'static str {
        match self {
            Self::OpenDevice => "opening the device",
            Self::GetVersion => "querying the driver's version",
            Self::DropPrivilege => "suspending CAP_SYS_ADMIN to subscribe to one process only",
            Self::CreateFifo => "subscribing to a GPU's events",
            Self::SetMask => "writing a stream's event mask",
            Self::TransferFifos => "transferring the event streams between processes",
        }
    }
}

impl From<DriverError> for Error {
    fn from(DriverError { step, cause }: DriverError) -> Self {
        let known_cause = match (step, Errno::from_io_error(&cause)) {
            (Step::OpenDevice, Some(Errno::NOENT | Errno::NODEV | Errno::NXIO)) => {
                Some((ErrorKind::NoDevice, "the device file does not exist or has no driver"))
            }
            // Linux 6.1 returns `EAGAIN`, and 6.12 returns `EINVAL`.
            (Step::OpenDevice, Some(Errno::AGAIN | Errno::INVAL)) => {
                Some((ErrorKind::Busy, "the device cannot be opened while a GPU is being reset or suspended"))
            }
            (Step::CreateFifo, Some(Errno::INVAL)) => {
                Some((ErrorKind::DeviceLost, "the driver does not know a GPU that the topology listed"))
            }
            _ => None,
        };
        let error = match known_cause {
            Some((kind, message)) => attach_cause(Error::new(kind, message), cause),
            None => convert_os_error(cause, step.describe_operation()),
        };
        if matches!(step, Step::OpenDevice | Step::GetVersion) { error.with_path(DEVICE_PATH) } else { error }
    }
}

pub(crate) fn convert_transfer_error(cause: impl Into<io::Error>) -> Error {
    Step::TransferFifos.with_cause(cause).into()
}

pub(crate) fn open_device() -> Result<Device, DriverError> {
    Device::open().map_err(|cause| Step::OpenDevice.with_cause(cause))
}

pub(crate) fn write_mask(mut fifo: &File, mask: u64) -> Result<(), DriverError> {
    fifo.write_all(&mask.to_ne_bytes()).map_err(|cause| Step::SetMask.with_cause(cause))
}

/// Returns the kinds of event that a driver with the interface `version` sends.
pub(crate) fn get_event_capabilities(version: Version) -> Capabilities {
    let mut capabilities = Capabilities::empty();
    if version >= FIRST_VERSION_WITH_HEALTH_EVENTS {
        capabilities |= Capabilities::HEALTH_EVENTS;
    }
    if version >= FIRST_VERSION_WITH_MEMORY_EVENTS {
        capabilities |= Capabilities::MEMORY_EVENTS | Capabilities::ALL_PROCESSES;
    }
    capabilities
}

/// Rejects a `mask` that a driver of this `version` would accept but send no events for.
pub(crate) fn check_mask(version: Version, mask: EventMask) -> Result<(), Error> {
    let health_mask = EventMask::VM_FAULT | EventMask::THERMAL_THROTTLE | EventMask::PRE_RESET | EventMask::POST_RESET;
    let (required_version, events) = if mask.intersects(health_mask) {
        (FIRST_VERSION_WITH_HEALTH_EVENTS, "events")
    } else {
        (FIRST_VERSION_WITH_MEMORY_EVENTS, "migrations, page faults and evictions")
    };
    if version < required_version {
        let Version { major, minor, .. } = required_version;
        let message =
            format!("{events} need KFD {major}.{minor}, and the driver has {}.{}", version.major, version.minor);
        return Err(Error::from(ErrorKind::IncompatibleDriver).with_message(message));
    }
    Ok(())
}

/// The driver of the running kernel. It keeps no descriptor of the device, because one is unusable after a `fork`.
#[derive(Debug)]
pub(crate) struct LinuxDriver;

impl Driver for LinuxDriver {
    fn get_version(&self) -> Result<Version, DriverError> {
        open_device()?.get_version().map_err(|cause| Step::GetVersion.with_cause(cause))
    }

    fn create_fifo(&self, gpu: GpuId, is_privileged: bool) -> Result<File, DriverError> {
        let device = open_device()?;
        // AMD's packaged driver sends the events of every process to a privileged subscriber, regardless of its mask.
        let _guard = if is_privileged {
            None
        } else {
            suspend_sys_admin().map_err(|cause| Step::DropPrivilege.with_cause(cause))?
        };
        device.create_fifo(gpu).map_err(|cause| Step::CreateFifo.with_cause(cause))
    }

    fn get_privileges(&self) -> Privileges {
        Privileges::current()
    }

    fn count_free_descriptors(&self) -> usize {
        let limit = getrlimit(Resource::Nofile).current.map_or(usize::MAX, |limit| limit as usize);
        limit.saturating_sub(fs::read_dir("/proc/self/fd").map_or(0, Iterator::count))
    }
}
