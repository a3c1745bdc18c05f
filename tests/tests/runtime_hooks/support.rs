//! Helpers for the tests of the hooks.

use rocscope_backend_kfd::Kfd;
use rocscope_core::{Buffer, Profiler, Record};
use rocscope_tests::simulated::{Device, Gpu, Rocm};

/// Returns a device with the oldest supported runtime, and one with the default runtime.
pub(crate) fn create_old_and_new_devices() -> [Device; 2] {
    [Device::new(Gpu::Gfx90a, Rocm::V6_0), Device::new(Gpu::Gfx942, Rocm::default())]
}

pub(crate) fn create_profiler() -> Profiler<Kfd> {
    Profiler::new(Kfd::new().unwrap())
}

pub(crate) fn drain_records(buffer: &Buffer) -> Vec<Record> {
    let mut records = Vec::new();
    buffer.drain(|batch| records.extend(batch));
    records
}
