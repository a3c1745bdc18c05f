//! Checks whether a GPU's power state allows counting.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{Cursor, Read, Write};
use std::os::unix::ffi::OsStrExt;

use rocscope_core::counters::PowerState;
use rocscope_core::{Agent, Property};

/// From gfx11, a block's counters stop while its clock is gated. The `profile_*` levels disable clock gating.
pub(crate) fn read_power_state(gpu: &Agent) -> PowerState {
    if gpu.arch().is_some_and(|arch| !arch.get_info().needs_stable_power_state) {
        return PowerState::Ready;
    }
    let mut level = [0; 32];
    match read_performance_level(gpu, &mut level) {
        Some(level) if level.starts_with(b"profile_") => PowerState::Ready,
        Some([_, ..]) => PowerState::Unstable,
        _ => PowerState::Unknown,
    }
}

/// Reads the GPU's performance level into `level`. It runs for every sample, so it does not allocate.
fn read_performance_level<'a>(gpu: &Agent, level: &'a mut [u8]) -> Option<&'a [u8]> {
    let minor = gpu.properties.get(Property::DrmRenderMinor)?;
    let mut path = Cursor::new([0; 96]);
    write!(path, "/sys/class/drm/renderD{minor}/device/power_dpm_force_performance_level").ok()?;
    let path = OsStr::from_bytes(&path.get_ref()[..path.position() as usize]);
    let length = File::open(path).ok()?.read(level).ok()?;
    Some(&level[..length])
}
