//! HIP's single tracer callback: sharing it with another profiler, and recognizing HIP's release.

use std::fs;

use rocscope_core::record::{Api, Hook, LossCause};
use rocscope_tests::simulated::{Device, Gpu, Rocm};

use crate::capture::Capture;
use crate::commands::{compile_scenarios, create_default_device, create_record_command};
use crate::support::RunCommand;

const CONFLICT: LossCause = LossCause::HookConflict(Hook::HipCallback);

/// Runs `hip_profiler.c` with `steps`. Its output must be the same with and without `record`, and equal `expected`.
#[track_caller]
fn trace_steps(rocm: Rocm, options: &[&str], steps: &str, expected: &str) -> Capture {
    let device = Device::new(Gpu::Gfx90a, rocm);
    let program = device.compile_program("tests/hosted/hip_profiler.c", &["amdhip64"]);
    for mut command in [device.create_command(&program), create_record_command(&device, options, &program)] {
        assert_eq!(command.args(steps.split(' ')).run().expect_success().stdout.trim(), expected, "{command:?}");
    }
    Capture::read_output(&device)
}

fn count_calls(capture: &Capture, name: &str) -> usize {
    let calls = capture.get_calls().into_iter().filter(|call| call.api == Api::Hip && call.end > call.start);
    calls.filter(|&call| capture.get_symbol(call).name == name).count()
}

#[test]
#[ignore = "needs the runtimes"]
fn tracing_kernels_alone_leaves_the_callback_to_another_profiler() {
    for rocm in Rocm::WITH_HIP {
        let expected = "entries 10 arguments 10 exits 10 activity 1";
        let capture = trace_steps(rocm, &["--kernels"], "register calls kernel", expected);
        assert_eq!((capture.get_dispatches().len(), capture.sum_losses()), (1, vec![]));
    }
}

#[test]
#[ignore = "needs the runtimes"]
fn an_earlier_profiler_and_the_capture_both_get_every_call() {
    for rocm in Rocm::WITH_HIP {
        let expected = "entries 10 arguments 10 exits 10 activity 1";
        let capture = trace_steps(rocm, &["--kernels", "--api"], "register calls kernel", expected);
        assert_eq!((count_calls(&capture, "hipGetDevice"), capture.sum_losses()), (10, vec![CONFLICT]));
        let kernel_id = capture.get_dispatches()[0].correlation.id;
        let call = capture.get_calls().into_iter().find(|call| call.correlation.id == kernel_id).unwrap();
        assert_eq!(capture.get_symbol(call).name, "hipMemset");
    }
}

#[test]
#[ignore = "needs the runtimes"]
fn tracing_resumes_after_a_later_profiler_takes_or_clears_the_callback() {
    let cases = [
        ("calls register kernel calls", 20, "entries 10 arguments 10 exits 10 activity 1"),
        ("calls register clear kernel calls", 20, "entries 0 arguments 0 exits 0 activity 0"),
        ("calls register kernel calls clear kernel calls", 30, "entries 10 arguments 10 exits 10 activity 1"),
    ];
    for rocm in Rocm::WITH_HIP {
        for (steps, call_count, expected) in cases {
            let capture = trace_steps(rocm, &["--api"], steps, expected);
            assert_eq!((count_calls(&capture, "hipGetDevice"), capture.sum_losses()), (call_count, vec![CONFLICT]));
        }
    }
}

#[test]
#[ignore = "needs the runtimes"]
fn a_takeover_is_reported_before_sigkill() {
    for rocm in Rocm::WITH_HIP {
        for steps in ["calls register kernel kill", "calls register calls sleep kill"] {
            let device = Device::new(Gpu::Gfx90a, rocm);
            let program = device.compile_program("tests/hosted/hip_profiler.c", &["amdhip64"]);
            create_record_command(&device, &["--api"], program).args(steps.split(' ')).run().expect_exit_code(128 + 9);
            assert_eq!(Capture::read_output(&device).sum_losses(), [CONFLICT], "{steps}");
        }
    }
}

#[test]
#[ignore = "needs the runtimes"]
fn the_last_error_is_unchanged_and_no_call_is_added() {
    for rocm in Rocm::WITH_HIP {
        // 101 is `hipErrorInvalidDevice`.
        let capture = trace_steps(rocm, &["--api"], "error", "error 101\nentries 0 arguments 0 exits 0 activity 0");
        let calls = capture.get_calls().into_iter().filter(|call| call.api == Api::Hip);
        let names: Vec<_> = calls.map(|call| capture.get_symbol(call).name.as_str()).collect();
        assert_eq!((names, capture.sum_losses()), (vec!["hipSetDevice", "hipGetLastError"], vec![]));
    }
}

#[test]
#[ignore = "needs the runtimes"]
fn the_assumed_layout_is_that_of_the_installed_headers() {
    let device = Device::new(Gpu::Gfx90a, Rocm::V7_2);
    let output =
        device.create_command(device.compile_program("tests/hosted/hip_layout.c", &[])).run().expect_success().stdout;
    let (installed, assumed) = output.trim().split_once('\n').unwrap();
    assert_eq!(installed, assumed, "verify `TraceData` for this release, then update `LAST_VERIFIED_ID`");
}

#[test]
#[ignore = "needs the runtimes"]
fn the_function_ids_decide_whether_the_stack_is_written_and_the_name_does_not() {
    let cases = [
        ("libamdhip64.so", "449", true),
        ("libamdhip64-1a2b3c4d.so", "449", true),
        ("libamdhip64.so.7", "450", false),
        ("libamdhip64.so.6", "364", false),
    ];
    for (name, last_id, has_exits) in cases {
        let device = create_default_device();
        let library = device.get_directory().join(name);
        fs::copy(device.compile_library("tests/hosted/later_hip.c", &[]), &library).unwrap();
        let mut command = create_record_command(&device, &["--kernels", "--api"], compile_scenarios(&device));
        command.arg("libraries").arg(library).arg(device.get_roctx_path()).env("LAST_HIP_ID", last_id);
        assert_eq!(command.run().expect_success().stdout, if has_exits { "1\n" } else { "0\n" }, "{name}");

        let capture = Capture::read_output(&device);
        assert_eq!(capture.sum_losses().contains(&LossCause::MissingHipDurations), !has_exits);
        let calls = capture.get_calls();
        let &call = calls.iter().find(|call| call.api == Api::Hip).unwrap();
        assert_eq!(capture.get_symbol(call).name, "hipLaunchKernel");
        assert_eq!(capture.get_dispatches()[0].correlation.id, call.correlation.id);
        assert_eq!(calls.iter().any(|inner| inner.parent == Some(call.correlation.id)), has_exits);
    }
}
