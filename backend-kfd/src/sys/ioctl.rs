//! Typed ioctl requests of `/dev/kfd`.

use std::marker::PhantomData;
use std::os::fd::RawFd;
use std::{io, ptr};

use rustix::ioctl::{Opcode, opcode};

/// `AMDKFD_IOCTL_BASE`.
const GROUP: u8 = b'K';

/// A request whose argument has type `T`. Its opcode is computed from the size of `T`.
pub(crate) struct Request<T> {
    pub(crate) opcode: Opcode,
    argument: PhantomData<fn(&mut T)>,
}

impl<T> Request<T> {
    /// `AMDKFD_IOR(number, T)`.
    pub(crate) const fn new_read(number: u8) -> Self {
        Self { opcode: opcode::read::<T>(GROUP, number), argument: PhantomData }
    }

    /// `AMDKFD_IOW(number, T)`.
    #[cfg(feature = "hsa")]
    pub(crate) const fn new_write(number: u8) -> Self {
        Self { opcode: opcode::write::<T>(GROUP, number), argument: PhantomData }
    }

    /// `AMDKFD_IOWR(number, T)`.
    pub(crate) const fn new_read_write(number: u8) -> Self {
        Self { opcode: opcode::read_write::<T>(GROUP, number), argument: PhantomData }
    }

    /// Like [`send_once`](Self::send_once), but retries on `EINTR`.
    ///
    /// # Safety
    /// As for `send_once`.
    pub(crate) unsafe fn send_to(&self, descriptor: RawFd, argument: &mut T) -> io::Result<()> {
        loop {
            // SAFETY: the caller guarantees the validity of `argument`.
            match unsafe { self.send_once(descriptor, argument) } {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                result => return result,
            }
        }
    }

    /// Calls `ioctl` on `descriptor`. It is async-signal-safe.
    ///
    /// It uses the C library, as the HSA runtime does, so that a preloaded library that virtualizes the device
    /// intercepts the requests of both. `rustix::ioctl::ioctl` would bypass that library.
    ///
    /// # Safety
    /// Every pointer in `argument` must be valid for the accesses that the driver makes for this request.
    pub(crate) unsafe fn send_once(&self, descriptor: RawFd, argument: &mut T) -> io::Result<()> {
        // SAFETY: the opcode limits direct accesses to the size of `T`, and the caller guarantees the indirect ones.
        let status = unsafe { libc::ioctl(descriptor, self.opcode as _, ptr::from_mut(argument)) };
        if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
    }
}
