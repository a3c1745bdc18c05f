//! The driver's profiler lock, which enables counting on the queues of every process.

use std::io;
use std::os::fd::AsRawFd;

use rocscope_core::counters::LockState;
use rocscope_core::{Agent, Error, ErrorKind, GpuId, PciAddress, Result, Version};
use rustix::io::Errno;

use crate::driver::{Driver as _, LinuxDriver, open_device};
use crate::error::{attach_cause, convert_os_error};
use crate::sys::device::Device;
use crate::sys::ioctl::Request;

/// The profiler ioctl's number in AMD's packaged driver before KFD 1.23.
const PACKAGED_NUMBER: u8 = 0x86;
/// Its number in every driver from [`FIRST_MAINLINE_VERSION`].
const MAINLINE_NUMBER: u8 = 0x28;
const FIRST_MAINLINE_VERSION: Version = Version::new(1, 23, 0);
const OPERATION_PMC: u32 = 0;
const OPERATION_VERSION: u32 = 2;

/// Linux's `kfd_ioctl_profiler_args`: the operation, then a union.
type MainlineArguments = [u32; 4];
const MAINLINE_UNION_INDEX: usize = 1;
/// The packaged driver's `kfd_ioctl_profiler_args`, whose union is larger and has 64-bit members.
type PackagedArguments = [u32; 10];
const PACKAGED_UNION_INDEX: usize = 2;

/// The number and the argument layout of the profiler ioctl.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
struct IoctlVariant {
    number: u8,
    /// The index of the union's first word.
    union_index: usize,
}

impl IoctlVariant {
    /// The mainline layout uses only the first words of `arguments`.
    fn send_request(self, device: &Device, arguments: &mut PackagedArguments) -> io::Result<()> {
        // SAFETY: the two operations that this module uses follow no pointer.
        unsafe {
            if self.union_index == MAINLINE_UNION_INDEX
                && let Some(arguments) = arguments.first_chunk_mut()
            {
                Request::<MainlineArguments>::new_read_write(self.number).send_to(device.as_raw_fd(), arguments)
            } else {
                Request::new_read_write(self.number).send_to(device.as_raw_fd(), arguments)
            }
        }
    }
}

/// Returns C expressions over Linux's `kfd_ioctl.h`, with the values that this module assumes.
#[cfg(test)]
pub(crate) fn get_profiler_ioctl_values() -> [(&'static str, u32); 7] {
    let union_offset = 4 * MAINLINE_UNION_INDEX as u32;
    [
        ("AMDKFD_IOC_PROFILER", Request::<MainlineArguments>::new_read_write(MAINLINE_NUMBER).opcode),
        ("KFD_IOC_PROFILER_PMC", OPERATION_PMC),
        ("KFD_IOC_PROFILER_VERSION", OPERATION_VERSION),
        ("offsetof(struct kfd_ioctl_profiler_args, version)", union_offset),
        ("offsetof(struct kfd_ioctl_profiler_args, pmc.gpu_id)", union_offset),
        ("offsetof(struct kfd_ioctl_profiler_args, pmc.lock)", union_offset + 4),
        ("offsetof(struct kfd_ioctl_profiler_args, pmc.perfcount_enable)", union_offset + 8),
    ]
}

/// A descriptor of `/dev/kfd` whose driver has the profiler lock.
#[derive(Debug)]
pub(crate) struct LockDevice {
    device: Device,
    variant: IoctlVariant,
}

impl LockDevice {
    /// Returns `None` if the driver has no profiler lock.
    ///
    /// The ioctl's number follows from the driver's version, and the layout from the word that the version operation
    /// writes.
    pub(crate) fn open() -> Result<Option<Self>> {
        let expected_variant = if LinuxDriver.get_version()? >= FIRST_MAINLINE_VERSION {
            IoctlVariant { number: MAINLINE_NUMBER, union_index: MAINLINE_UNION_INDEX }
        } else {
            IoctlVariant { number: PACKAGED_NUMBER, union_index: PACKAGED_UNION_INDEX }
        };
        let device = open_device()?;
        let mut arguments = PackagedArguments::default();
        arguments[0] = OPERATION_VERSION;
        // A driver without the ioctl returns `EINVAL` or `ENOTTY`.
        if expected_variant.send_request(&device, &mut arguments).is_err() {
            return Ok(None);
        }
        let union_index = [MAINLINE_UNION_INDEX, PACKAGED_UNION_INDEX].into_iter().find(|&index| arguments[index] != 0);
        Ok(union_index.map(|union_index| Self { device, variant: IoctlVariant { union_index, ..expected_variant } }))
    }

    /// The driver applies `is_counting` to the queues of `gpu` only if the lock is acquired or released.
    fn set_state(&self, gpu: GpuId, is_locked: bool, is_counting: bool) -> io::Result<()> {
        let mut arguments = PackagedArguments::default();
        arguments[0] = OPERATION_PMC;
        arguments[self.variant.union_index..][..3].copy_from_slice(&[gpu.0, is_locked.into(), is_counting.into()]);
        self.variant.send_request(&self.device, &mut arguments)
    }
}

/// The profiler locks that this backend holds. They belong to the process, so closing the device does not release them.
#[derive(Debug, Default)]
pub(crate) struct Locks {
    device: Option<LockDevice>,
    /// Each locked GPU with its card. The partitions of a card share one lock, but counting is enabled for each.
    held: Vec<(GpuId, Option<PciAddress>)>,
}

impl Locks {
    pub(crate) fn acquire_lock(&mut self, gpu: GpuId, agent: &Agent) -> Result<LockState> {
        if self.held.iter().any(|&(held, _)| held == gpu) {
            return Ok(LockState::Held);
        }
        let card = agent.pci().map(|address| PciAddress { function: 0, ..address });
        let locked_partition = self.find_locked_gpu_on_card(card);
        let Some(device) = self.device.take().map_or_else(LockDevice::open, |device| Ok(Some(device)))? else {
            return Ok(LockState::NotSupported);
        };
        if let Some(partition) = locked_partition {
            let _ = device.set_state(partition, false, true);
        }
        let result = device.set_state(gpu, true, true);
        if result.is_ok() {
            self.held.push((gpu, card));
        }
        self.device = if self.held.is_empty() { None } else { Some(device) };

        let Err(error) = result else { return Ok(LockState::Held) };
        match Errno::from_io_error(&error) {
            Some(Errno::PERM | Errno::ACCESS) => Ok(LockState::PermissionDenied),
            Some(Errno::BUSY) => {
                Err(attach_cause(Error::new(ErrorKind::Busy, "another process is counting on this GPU"), error))
            }
            Some(Errno::ALREADY) => Err(attach_cause(
                Error::new(ErrorKind::Busy, "another profiler in this process is counting on this GPU"),
                error,
            )),
            _ => Err(convert_os_error(error, "acquiring the profiler lock")),
        }
    }

    pub(crate) fn release_lock(&mut self, gpu: GpuId) -> Result<()> {
        let Some(index) = self.held.iter().position(|&(held, _)| held == gpu) else { return Ok(()) };
        let (_, card) = self.held.remove(index);
        let Some(device) = self.device.take() else { return Ok(()) };
        let mut result = device.set_state(gpu, false, false);
        if let Some(partition) = self.find_locked_gpu_on_card(card) {
            result = result.and(device.set_state(partition, true, true));
        }
        // An open descriptor prevents unloading the driver.
        self.device = if self.held.is_empty() { None } else { Some(device) };
        result.map_err(|error| convert_os_error(error, "releasing the profiler lock"))
    }

    fn find_locked_gpu_on_card(&self, card: Option<PciAddress>) -> Option<GpuId> {
        self.held.iter().find(|(_, other)| card.is_some() && *other == card).map(|&(gpu, _)| gpu)
    }
}

impl Drop for Locks {
    fn drop(&mut self) {
        while let Some(&(gpu, _)) = self.held.last() {
            let _ = self.release_lock(gpu);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn opcodes_match_both_drivers() {
        assert_eq!(Request::<PackagedArguments>::new_read_write(PACKAGED_NUMBER).opcode, 0xC028_4B86);
        assert_eq!(Request::<MainlineArguments>::new_read_write(MAINLINE_NUMBER).opcode, 0xC010_4B28);
    }
}
