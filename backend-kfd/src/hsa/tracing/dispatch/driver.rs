//! Requests to the driver, through the runtime's own descriptor.
//!
//! Tracing keeps no descriptor of its own, since the program may close any and reuse its number.

use std::os::fd::{AsRawFd, BorrowedFd, RawFd};
use std::time::Duration;
use std::{fs, io};

use rocscope_core::GpuId;

use crate::sys::device::Device;
use crate::sys::ioctl::Request;

/// `AMDKFD_IOC_GET_CLOCK_COUNTERS`, `AMDKFD_IOC_SET_EVENT` and `AMDKFD_IOC_WAIT_EVENTS`.
const GET_CLOCK_COUNTERS: Request<ClockArguments> = Request::new_read_write(0x05);
const SET_EVENT: Request<[u32; 2]> = Request::new_write(0x0a);
const WAIT_EVENTS: Request<WaitArguments> = Request::new_read_write(0x0c);
/// `KFD_IOC_WAIT_RESULT_TIMEOUT`.
const RESULT_TIMEOUT: u32 = 1;

/// `kfd_event_data`. With no age in its union, an event that nobody waited for ends the next wait.
#[repr(C)]
struct EventData {
    union: [u64; 4],
    extension: u64,
    id: u32,
    padding: u32,
}

/// `kfd_ioctl_wait_events_args`.
#[repr(C)]
struct WaitArguments {
    events: *mut EventData,
    count: u32,
    wait_for_all: u32,
    timeout_ms: u32,
    result: u32,
}

/// `kfd_ioctl_get_clock_counters_args`.
#[derive(Default)]
#[repr(C)]
struct ClockArguments {
    gpu_tick: u64,
    cpu_tick: u64,
    /// `CLOCK_BOOTTIME`.
    system_ns: u64,
    system_frequency: u64,
    gpu_id: u32,
    padding: u32,
}

/// A descriptor of `/dev/kfd` that the runtime owns. If its number is reused for another file, the ioctls fail.
#[derive(Clone, Copy)]
pub(super) struct Driver {
    descriptor: RawFd,
    /// The file's device and inode.
    identity: (u64, u64),
}

fn read_identity(descriptor: RawFd) -> Option<(u64, u64)> {
    // SAFETY: `descriptor` is not negative. If the program has closed it, `fstat` fails or describes another file.
    let status = rustix::fs::fstat(unsafe { BorrowedFd::borrow_raw(descriptor) }).ok()?;
    Some((status.st_dev, status.st_ino))
}

impl Driver {
    /// The process's lowest descriptor of the device, which the runtime opened as it started.
    pub(super) fn find_descriptor() -> Option<Self> {
        let identity = read_identity(Device::open().ok()?.as_raw_fd())?;
        let descriptors =
            fs::read_dir("/proc/self/fd").ok()?.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
        descriptors.map(|descriptor| Self { descriptor, identity }).find(Self::is_open)
    }

    pub(super) fn is_open(&self) -> bool {
        read_identity(self.descriptor) == Some(self.identity)
    }

    /// A tick of `gpu`, and the host's time in nanoseconds at that moment.
    pub(super) fn read_clocks(&self, gpu: GpuId) -> io::Result<(u64, u64)> {
        let mut clocks = ClockArguments { gpu_id: gpu.0, ..ClockArguments::default() };
        // SAFETY: `clocks` contains no pointer.
        unsafe { GET_CLOCK_COUNTERS.send_to(self.descriptor, &mut clocks) }?;
        Ok((clocks.gpu_tick, clocks.system_ns))
    }

    /// Returns `true` once the event has been raised since the last wait, and sometimes sooner; `false` after
    /// `timeout`.
    ///
    /// The runtime's own waits are unsuitable. They spin for 200 µs each time, and in some releases
    /// `hsa_amd_signal_wait_any` writes out of bounds for any signal but the first, and reads out of bounds on a
    /// timeout.
    pub(super) fn wait_for_event(&self, event_id: u32, timeout: Duration) -> io::Result<bool> {
        let mut event = EventData { union: [0; 4], extension: 0, id: event_id, padding: 0 };
        let timeout_ms = timeout.as_millis() as u32;
        let mut wait = WaitArguments { events: &mut event, count: 1, wait_for_all: 0, timeout_ms, result: 0 };
        // SAFETY: `events` points to `count` events.
        match unsafe { WAIT_EVENTS.send_once(self.descriptor, &mut wait) } {
            Ok(()) => Ok(wait.result != RESULT_TIMEOUT),
            Err(error) if error.kind() == io::ErrorKind::Interrupted => Ok(true),
            Err(error) => Err(error),
        }
    }

    pub(super) fn raise_event(&self, event_id: u32) {
        // SAFETY: the argument is the id and its padding. The request fails only if a wait fails too.
        let _ = unsafe { SET_EVENT.send_to(self.descriptor, &mut [event_id, 0]) };
    }
}
