//! Shutting the runtime down while a lossless buffer is full.

use std::time::Duration;

use rocscope_core::record::{Loss, LossCause};
use rocscope_core::{Buffer, Kinds, Record};
use rocscope_tests::simulated::{Device, Gpu, Host, Rocm};

use crate::support::{create_profiler, drain_records};

/// Launches 100 kernels into `buffer`, which holds 4 and is drained only after `hsa_shut_down`.
fn assert_shutdown_reports_loss(device: &Device, buffer: Buffer, is_profiler_dropped_first: bool) {
    let host = Host::start_traced(device);
    let profiler = create_profiler();
    profiler.context().trace(Kinds::DISPATCH, &buffer).start().unwrap();
    host.launch_signalled_kernels(1, 100);
    host.synchronize();
    if is_profiler_dropped_first {
        drop(profiler);
    }
    drop(host);
    let records = drain_records(&buffer);
    assert!(matches!(records[4..], [Record::Loss(Loss { cause: LossCause::Discarded(96), .. })]), "{records:?}");
}

#[test]
#[ignore = "needs the runtimes"]
fn shutdown_returns_with_a_running_context_and_a_full_pull_buffer() {
    Device::new(Gpu::Gfx90a, Rocm::default()).run_in_subprocess(|device| {
        assert_shutdown_reports_loss(device, Buffer::new(4).unwrap(), false);
    });
}

#[test]
#[ignore = "needs the runtimes"]
fn dropping_the_profiler_releases_the_delivery_thread_from_a_buffer_with_no_timeout() {
    Device::new(Gpu::Gfx90a, Rocm::default()).run_in_subprocess(|device| {
        assert_shutdown_reports_loss(device, Buffer::builder().timeout(Duration::MAX).build(4).unwrap(), true);
    });
}
