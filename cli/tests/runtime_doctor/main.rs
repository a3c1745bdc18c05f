//! `doctor --self-test` on AMD's real runtimes, on the simulated device. `.ci/tiers/runtime` runs this.

#[path = "../support/mod.rs"]
mod support;

use rocscope_tests::simulated::{Device, Gpu, Rocm};
use support::{RunCommand, create_device_command};

/// Returns the exit code, and the output with each run of whitespace replaced by one space.
fn run_doctor(device: &Device, options: &[&str]) -> (Option<i32>, String) {
    let output = create_device_command(device, ["doctor"]).args(options).run();
    let text = output.stdout + &output.stderr;
    println!("{text}");
    (output.status.code(), text.split_whitespace().collect::<Vec<_>>().join(" "))
}

#[test]
#[ignore = "needs AMD's runtimes"]
fn self_test_reads_a_counter_on_every_gpu() {
    let device = Device::new(Gpu::Gfx90a, Rocm::default()).with_gpu_count(2).with_waves_per_read(10);
    let (exit_code, text) = run_doctor(&device, &["--self-test"]);
    assert_eq!((exit_code, text.matches("ok test: counters").count()), (Some(0), 2));
    // HIP accepts the calls, but this device has no unified memory.
    assert!(text.contains("to the GPU and back gave 0 events"));
}

#[test]
#[ignore = "needs AMD's runtimes"]
fn power_state_that_stops_counters_is_reported() {
    let device = Device::new(Gpu::Gfx1100, Rocm::default());
    for (power_level, is_reported) in [("auto", true), ("profile_standard", false)] {
        device.set_power_level(power_level);
        assert_eq!(run_doctor(&device, &[]).1.contains("stable_std"), is_reported);
    }
}
