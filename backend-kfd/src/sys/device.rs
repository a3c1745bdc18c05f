//! `/dev/kfd` and its ioctls for events, as in `linux/kfd_ioctl.h`.

use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd, RawFd};

use rocscope_core::{GpuId, Version};
use rustix::io::{FdFlags, fcntl_setfd};

use super::ioctl::Request;

/// The driver's device file. A process that opens it is listed as a user of the GPU until it exits.
pub(crate) const DEVICE_PATH: &str = "/dev/kfd";

pub(crate) const GET_VERSION: Request<GetVersionArguments> = Request::new_read(0x01);
pub(crate) const SMI_EVENTS: Request<SmiEventsArguments> = Request::new_read_write(0x1F);

/// `kfd_ioctl_get_version_args`.
#[derive(Default)]
#[repr(C)]
pub(crate) struct GetVersionArguments {
    pub(crate) major_version: u32,
    pub(crate) minor_version: u32,
}

/// `kfd_ioctl_smi_events_args`.
#[repr(C)]
pub(crate) struct SmiEventsArguments {
    pub(crate) gpuid: u32,
    pub(crate) anon_fd: u32,
}

/// An open descriptor of [`DEVICE_PATH`]. No method allocates or takes a lock.
#[derive(Debug)]
pub(crate) struct Device(File);

impl Device {
    pub(crate) fn open() -> io::Result<Self> {
        // The standard library converts a path this short to a C string on the stack.
        File::options().read(true).write(true).open(DEVICE_PATH).map(Self)
    }

    pub(crate) fn get_version(&self) -> io::Result<Version> {
        let mut arguments = GetVersionArguments::default();
        // SAFETY: `arguments` contains no pointer.
        unsafe { GET_VERSION.send_to(self.as_raw_fd(), &mut arguments) }?;
        Ok(Version::new(arguments.major_version, arguments.minor_version, 0))
    }

    /// Creates an event FIFO for `gpu` with an empty mask.
    pub(crate) fn create_fifo(&self, gpu: GpuId) -> io::Result<File> {
        let mut arguments = SmiEventsArguments { gpuid: gpu.0, anon_fd: u32::MAX };
        // SAFETY: `arguments` contains no pointer. On success, `anon_fd` is a new descriptor with no other owner.
        let fifo = unsafe {
            SMI_EVENTS.send_to(self.as_raw_fd(), &mut arguments)?;
            File::from_raw_fd(arguments.anon_fd as RawFd)
        };
        // The ioctl has no option to set this flag atomically.
        fcntl_setfd(&fifo, FdFlags::CLOEXEC)?;
        Ok(fifo)
    }
}

impl AsRawFd for Device {
    fn as_raw_fd(&self) -> RawFd {
        self.0.as_raw_fd()
    }
}
