//! `counters watch` and `record --pmc` on AMD's HSA runtime and the simulated device.

#[path = "../support/mod.rs"]
mod support;

use rocscope_core::record::{CounterValue, Doubts};
use rocscope_core::{PageSize, Record};
use rocscope_export::{Input, Item};
use rocscope_tests::simulated::{Device, FIRST_GPU_ID, Gpu, Rocm};
use serde_json::{Value, json};
use support::{RunCommand, ToolOutput, create_device_command};

/// Creates a device on which other processes run 10 waves between reads, for which GRBM_GUI_ACTIVE counts 30.
fn create_busy_device(gpu: Gpu) -> Device {
    Device::new(gpu, Rocm::default()).with_waves_per_read(10)
}

fn run_tool(device: &Device, arguments: &str, program: &[&str]) -> ToolOutput {
    create_device_command(device, arguments.split(' ')).args(program).run()
}

/// Returns the JSON readings and standard error.
fn run_watch(device: &Device, arguments: &str) -> (Value, String) {
    let output = run_tool(device, &format!("counters watch --json {arguments}"), &[]);
    (output.parse_json(), output.stderr)
}

/// Returns the counter values and the symbol names in `out.rscap`.
fn read_capture(device: &Device) -> (Vec<CounterValue>, Vec<String>) {
    let mut input = Input::open(device.get_directory().join("out.rscap"), PageSize::DEFAULT).unwrap();
    let mut values = Vec::new();
    let mut names = Vec::new();
    while let Some(item) = input.read().unwrap() {
        match item {
            Item::Symbols(symbols) => names.extend(symbols.values().map(|symbol| symbol.name.clone())),
            Item::Records(records) => {
                for record in records {
                    if let Record::Counter(value) = record {
                        values.push(*value);
                    }
                }
            }
            _ => {}
        }
    }
    (values, names)
}

#[test]
#[ignore = "needs the runtimes"]
fn watch_shows_differences_and_releases_the_lock() {
    let device = create_busy_device(Gpu::Gfx90a);
    let (readings, _) = run_watch(&device, "-n 2 -d 0.01 GRBM_GUI_ACTIVE");
    assert_eq!([&readings[0]["values"], &readings[1]["values"]], [&json!([30.0]); 2]);
    assert_eq!(device.read_lock_changes(), [(FIRST_GPU_ID, true), (FIRST_GPU_ID, false)]);
}

#[test]
#[ignore = "needs the runtimes"]
fn watch_prevents_saturation_on_gfx11() {
    // Two consecutive reads would saturate, unless the counters restart between them.
    let (readings, _) =
        run_watch(&Device::new(Gpu::Gfx1100, Rocm::default()).with_waves_per_read(15_000), "-n 1 -d 1 SQ_WAVES");
    let max_value = readings[0]["values"].as_array().unwrap().iter().filter_map(Value::as_f64).fold(0.0, f64::max);
    assert!(max_value > f64::from(u32::MAX), "{max_value}");
    assert_eq!(readings[0]["doubts"], json!([]));
}

#[test]
#[ignore = "needs the runtimes"]
fn watch_flags_values_and_prints_each_warning_once() {
    let device = create_busy_device(Gpu::Gfx1100).with_lock_error(libc::EPERM);
    device.set_power_level("auto");
    let (readings, stderr) = run_watch(&device, "-n 2 -d 0.01 Wavefronts");
    assert_eq!(readings[1]["doubts"], json!(["unlocked", "power_state"]));
    assert_eq!(["CAP_PERFMON", "stable_std"].map(|remedy| stderr.matches(remedy).count()), [1, 1]);
    assert!(run_tool(&device, "counters watch -n 1 -d 0.01 Wavefronts", &[]).stdout.ends_with(" 0?\n"));
}

#[test]
#[ignore = "needs the runtimes"]
fn record_stores_samples_that_cover_the_whole_command() {
    let device = create_busy_device(Gpu::Gfx90a);
    let command = ["sh", "-c", "grep SigBlk /proc/self/status; sleep 0.3; exit 3"];
    let output = run_tool(&device, "record -o out.rscap --pmc GRBM_GUI_ACTIVE --pmc-interval 0.02 --", &command);
    assert_eq!(output.status.code(), Some(3), "{}", output.stderr);
    assert_eq!(output.stdout, "SigBlk:\t0000000000000000\n");

    let (values, names) = read_capture(&device);
    assert_eq!(names, ["GRBM_GUI_ACTIVE"]);
    assert!(values.len() > 1 && values.iter().all(|value| (value.value, value.doubts) == (30.0, Doubts::empty())));
    assert!(values.windows(2).all(|pair| pair[0].end == pair[1].start));
    assert!(values[values.len() - 1].end.since(values[0].start) >= 300_000_000);
    assert_eq!(device.read_lock_changes(), [(FIRST_GPU_ID, true), (FIRST_GPU_ID, false)]);
}

#[test]
#[ignore = "needs the runtimes"]
fn record_forwards_a_signal_while_the_runtime_has_threads() {
    let device = create_busy_device(Gpu::Gfx90a);
    let command = ["sh", "-c", "(kill -TERM $PPID) & exec sleep 20"];
    let output = run_tool(&device, "record -o out.rscap --pmc GRBM_GUI_ACTIVE --", &command);
    assert_eq!(output.status.code(), Some(128 + libc::SIGTERM), "{}", output.stderr);
    assert!(!read_capture(&device).0.is_empty());
}

#[test]
#[ignore = "needs the runtimes"]
fn record_refuses_counters_before_the_command_starts() {
    for (device, name) in [
        (create_busy_device(Gpu::Gfx90a), "NO_SUCH"),
        (create_busy_device(Gpu::Gfx90a).with_lock_error(libc::EBUSY), "SQ_WAVES"),
    ] {
        let output = run_tool(&device, &format!("record -o out.rscap --pmc {name} -- echo ran"), &[]);
        assert_eq!((output.status.code(), output.stdout.len()), (Some(1), 0), "{}", output.stderr);
        assert!(!device.get_directory().join("out.rscap").exists());
    }
}

#[test]
#[ignore = "needs the runtimes"]
fn an_mi300_with_old_firmware_is_counted_only_with_the_override_variable() {
    const WATCH: &str = "counters watch -n 1 -d 0.01 GRBM_COUNT";
    // The driver's number may have a flag in bit 15.
    for (gpu, version, is_safe) in [
        (Gpu::Gfx942, 185, false),
        (Gpu::Gfx942, 0x8000 + 185, false),
        (Gpu::Gfx942, 186, true),
        (Gpu::Gfx90a, 92, true),
    ] {
        let device = create_busy_device(gpu);
        device.set_firmware(version);
        let output = run_tool(&device, WATCH, &[]);
        assert_eq!(output.status.success(), is_safe, "{}", output.stderr);
        if !is_safe {
            assert!(
                output.stderr.contains("below version 186") && device.read_lock_changes().is_empty(),
                "{}",
                output.stderr
            );
            assert!(run_tool(&device, "doctor", &[]).stdout.contains("186"));
            create_device_command(&device, WATCH.split(' '))
                .env("ROCSCOPE_ALLOW_OLD_FIRMWARE", "1")
                .run()
                .expect_success();
        }
    }
}
