//! The backend trait for hardware counters.

use core::ops::Deref;

use super::{GpuShape, HardwareEvent};
use crate::{Backend, Error, ErrorKind, GpuId, Result};

const NO_PACKETS: Error = Error::new(ErrorKind::NotSupported, "this backend does not provide AQL packets");

integers! {
    /// A set of hardware events that a [`CounterDevice`] has prepared.
    ProfileId(u32) = "{}";
}

values! {
    /// The result of requesting the driver's profiler lock, which enables counting for every process's queues.
    pub enum LockState {
        /// This process holds it.
        Held,
        /// The process lacks `CAP_PERFMON`. Other processes' work may be missing from the counts.
        PermissionDenied,
        /// The driver has no such lock. Other processes' work may be missing from the counts.
        NotSupported,
    }

    /// Whether the GPU's power management lets it count.
    pub enum PowerState {
        /// The clocks are pinned, or this architecture counts in any state.
        Ready,
        /// A gfx11 or gfx12 that is not in a stable state: some of its counters stay at 0.
        Unstable,
        /// This GPU needs a stable state, and its state could not be read.
        Unknown,
    }
}

/// The AQL packets of a profile, for a caller that submits them to a queue of its own.
///
/// Each packet's header (bytes 0 and 1) and completion signal (bytes 56 to 63) must be set by the caller.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ProfilePackets {
    /// Resets the counters and runs them.
    pub start: [u8; 64],
    /// Copies the counters to the profile's output buffer.
    pub read: [u8; 64],
    /// Halts the counters. It copies nothing, so submit it after `read`.
    pub stop: [u8; 64],
    /// The handle of an `hsa_signal_t` that lives as long as the profile.
    pub completion_signal: u64,
}

/// A backend that runs hardware counters. It returns raw 64-bit words, which the core interprets.
///
/// A reading has one `u64` for each item of [`GpuShape::words`], which is aqlprofile's output buffer without its
/// padding word. Words are totals since the last start. Those of a block that [saturates](super::BlockShape::saturates)
/// are at most `u32::MAX`.
///
/// A profile that does not exist is `InvalidArgument`, and so is a slice that is shorter than a reading. Words
/// past a reading are not modified. A wait sleeps, and returns `TimedOut` at the backend's timeout.
pub trait CounterDevice: Backend {
    /// Returns the counter blocks of `gpu`. An error applies only to that GPU.
    fn counter_shape(&self, gpu: GpuId) -> Result<GpuShape>;

    /// Returns whether `gpu`'s current power state allows counting.
    fn power_state(&self, gpu: GpuId) -> Result<PowerState>;

    /// Takes the driver's profiler lock, which stays held across starts and stops. The call is idempotent.
    /// It is `Busy` if another process holds it.
    fn lock_counters(&self, gpu: GpuId) -> Result<LockState>;

    /// Releases the lock, if it is held.
    fn unlock_counters(&self, gpu: GpuId) -> Result<()>;

    /// Prepares to count events that pass [`GpuShape::check`], and fails as that does. Registers are assigned in
    /// the order of `events`, which may repeat. A GPU can have many profiles.
    fn create_profile(&self, gpu: GpuId, events: &[HardwareEvent]) -> Result<ProfileId>;

    /// Frees a profile, and first stops it if it is running.
    fn destroy_profile(&self, profile: ProfileId) -> Result<()>;

    /// Zeroes the counters and runs them, also if this profile is running already. It is `Busy` while another
    /// profile runs on the GPU, or a read is in progress.
    fn start_profile(&self, profile: ProfileId) -> Result<()>;

    /// Reads a running profile and waits for the words. It is `ContextNotStarted` if the profile is not running,
    /// and `Busy` while a read is in progress.
    fn read_profile(&self, profile: ProfileId, words: &mut [u64]) -> Result<()>;

    /// As [`read_profile`](Self::read_profile), without the wait.
    fn begin_read(&self, profile: ProfileId) -> Result<()>;

    /// Never blocks: `false` while the read that was begun is in progress, then `true` with the words filled in.
    /// It is `InvalidArgument` if no read was begun.
    fn finish_read(&self, profile: ProfileId, words: &mut [u64]) -> Result<bool>;

    /// Halts the counters, and discards a read that is in progress. The call is idempotent.
    fn stop_profile(&self, profile: ProfileId) -> Result<()>;

    /// The packets that start, read and stop a profile.
    fn profile_packets(&self, _profile: ProfileId) -> Result<ProfilePackets> {
        Err(NO_PACKETS)
    }

    /// Copies the output of the last read packet to `words`, and submits nothing.
    fn profile_output(&self, _profile: ProfileId, _words: &mut [u64]) -> Result<()> {
        Err(NO_PACKETS)
    }
}

macro_rules! forward {
    ($($method:ident($($argument:ident: $type:ty),*) -> $output:ty;)*) => {$(
        fn $method(&self, $($argument: $type),*) -> Result<$output> {
            (**self).$method($($argument),*)
        }
    )*};
}

impl<T: Deref<Target: CounterDevice>> CounterDevice for T {
    forward! {
        counter_shape(gpu: GpuId) -> GpuShape;
        power_state(gpu: GpuId) -> PowerState;
        lock_counters(gpu: GpuId) -> LockState;
        unlock_counters(gpu: GpuId) -> ();
        create_profile(gpu: GpuId, events: &[HardwareEvent]) -> ProfileId;
        destroy_profile(profile: ProfileId) -> ();
        start_profile(profile: ProfileId) -> ();
        read_profile(profile: ProfileId, words: &mut [u64]) -> ();
        begin_read(profile: ProfileId) -> ();
        finish_read(profile: ProfileId, words: &mut [u64]) -> bool;
        stop_profile(profile: ProfileId) -> ();
        profile_packets(profile: ProfileId) -> ProfilePackets;
        profile_output(profile: ProfileId, words: &mut [u64]) -> ();
    }
}
