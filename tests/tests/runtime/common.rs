//! Helpers for the counting tests.

use std::fmt::Debug;

use rocscope_backend_kfd::Kfd;
use rocscope_core::counters::{Block, CounterDevice, HardwareEvent, LockState, ProfileId};
use rocscope_core::{ErrorKind, GpuId, Result};
use rocscope_tests::simulated::{Device, FIRST_GPU_ID, Gpu, Rocm};

pub(crate) const GPU: GpuId = GpuId(FIRST_GPU_ID);
pub(crate) const SECOND_GPU: GpuId = GpuId(FIRST_GPU_ID + 1);

/// An event with one word on gfx90a and gfx1100. It increases by 3 for each wave.
pub(crate) const BUSY_CYCLES: HardwareEvent = HardwareEvent::new(Block::Grbm, 0, 2);

/// A gfx90a on which other processes run 10 waves between read_count.
pub(crate) fn create_busy_device() -> Device {
    Device::new(Gpu::Gfx90a, Rocm::default()).with_waves_per_read(10)
}

/// Acquires the profiler lock of `gpu`, and starts a profile of `events`.
pub(crate) fn start_locked_profile(kfd: &Kfd, gpu: GpuId, events: &[HardwareEvent]) -> ProfileId {
    assert_eq!(kfd.lock_counters(gpu), Ok(LockState::Held));
    let profile = kfd.create_profile(gpu, events).unwrap();
    kfd.start_profile(profile).unwrap();
    profile
}

pub(crate) fn read_single_word(kfd: &Kfd, profile: ProfileId) -> u64 {
    let mut word = [0];
    kfd.read_profile(profile, &mut word).unwrap();
    word[0]
}

#[track_caller]
pub(crate) fn unwrap_error_kind<T: Debug>(result: Result<T>) -> ErrorKind {
    result.unwrap_err().kind()
}
