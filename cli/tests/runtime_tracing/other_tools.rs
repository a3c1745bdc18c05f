//! Other tools in the runtime, and simulations of releases that have no package.

use std::process::Command;

use rocscope_tests::simulated::Device;

use crate::capture::{Capture, assert_same_times};
use crate::commands::{compile_scenarios, create_default_device, create_record_command};
use crate::support::RunCommand;

/// Records `scenario` with the tool of `source`, which the runtime loads before rocscope.
fn record_after_tool(device: &Device, source: &str, options: &[&str], scenario: &str) -> Command {
    let mut command = create_record_command(device, options, "sh");
    command.args(["-c", r#"HSA_TOOLS_LIB="$EARLIER $HSA_TOOLS_LIB" exec "$@""#, "sh"]);
    command.arg(compile_scenarios(device)).arg(scenario).env("EARLIER", device.compile_library(source, &[]));
    command
}

#[test]
#[ignore = "needs the runtimes"]
fn an_untraceable_queue_is_a_failure_and_not_an_empty_trace() {
    let device = create_default_device();
    let stderr =
        record_after_tool(&device, "tests/hosted/bypass.c", &["--kernels"], "unseen").run().expect_exit_code(1).stderr;
    assert!(stderr.contains("a queue or a packet format that cannot be traced"), "{stderr}");
    assert_eq!(device.read_dispatches().len(), 1);
}

#[test]
#[ignore = "needs the runtimes"]
fn another_tool_that_intercepts_queues_sees_the_same_kernels() {
    let device = create_default_device();
    let mut command = create_record_command(&device, &["--kernels"], compile_scenarios(&device));
    command.args(["kernels", "1", "2"]).env("HSA_TOOLS_LIB", device.compile_library("tests/hosted/chained.c", &[]));
    assert_eq!(command.run().expect_success().stdout, "saw 1\nsaw 2\n");
    Capture::read_output(&device).assert_matches_journal(&device);
}

#[test]
#[ignore = "needs the runtimes"]
fn described_queues_keep_their_settings_and_extended_kernels_are_traced_and_counted() {
    for (options, expected_wave_counts) in
        [(&["--kernels"][..], &[][..]), (&["--kernels", "--pmc", "GRBM_GUI_ACTIVE"], &[1, 1680])]
    {
        let device = create_default_device();
        let output = record_after_tool(&device, "tests/hosted/newer.c", options, "described").run().expect_success();
        assert_eq!(output.stdout, "priority 2\nmask 32 f0\n");
        assert_eq!(output.stderr, "rocscope: wrote 2 kernels, 0 calls and 0 events to out.rscap\n");
        let capture = Capture::read_output(&device);
        let mut dispatches = capture.get_dispatches();
        dispatches.sort_by_key(|dispatch| dispatch.start);
        let shapes = dispatches.iter().map(|dispatch| (dispatch.launch.grid, dispatch.launch.workgroup));
        assert_eq!(Vec::from_iter(shapes), [([64, 1, 1], [64, 1, 1]), ([384, 40, 7], [64, 2, 1])]);
        for (dispatch, execution) in dispatches.iter().zip(device.read_dispatches()) {
            assert_same_times(dispatch, execution.start_ns, execution.end_ns);
        }
        // The device adds 3 for each wave.
        assert_eq!(
            Vec::from_iter(capture.get_counter_values().iter().map(|count| count.value as u32 / 3)),
            expected_wave_counts
        );
    }
}
