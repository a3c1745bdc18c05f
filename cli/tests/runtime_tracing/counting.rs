//! Counters for each kernel.

use std::collections::{BTreeMap, BTreeSet};

use rocscope_tests::simulated::{Device, Gpu, Rocm};

use crate::capture::Capture;
use crate::commands::{
    compile_hip_program, compile_scenarios, create_default_device, create_record_command, trace_scenario,
};
use crate::dispatch_support::{COUNTER, COUNTER_STEP};
use crate::support::RunCommand;

/// The names of the counters of each counted kernel, by its grid.
fn get_counter_names_by_grid(capture: &Capture) -> BTreeMap<u32, BTreeSet<&str>> {
    let grids: BTreeMap<_, _> =
        capture.get_dispatches().iter().map(|dispatch| (dispatch.id, dispatch.launch.grid[0])).collect();
    let mut names_by_grid = BTreeMap::<_, BTreeSet<_>>::new();
    for value in capture.get_counter_values() {
        names_by_grid
            .entry(grids[&value.dispatch.unwrap()])
            .or_default()
            .insert(capture.get_symbol(value).name.as_str());
    }
    names_by_grid
}

fn assert_counts_match_grids(capture: &Capture, kernel_count: usize) {
    let grids: BTreeMap<_, _> =
        capture.get_dispatches().iter().map(|dispatch| (dispatch.id, dispatch.launch.grid[0])).collect();
    let counters = capture.get_counter_values();
    assert_eq!(counters.len(), kernel_count);
    for value in counters {
        assert_eq!(
            value.value,
            (COUNTER_STEP * u64::from(grids[&value.dispatch.unwrap()].div_ceil(64))) as f64,
            "{value:?}"
        );
    }
}

#[test]
#[ignore = "needs the runtimes"]
fn four_threads_count_100_000_kernels_one_at_a_time() {
    let device = create_default_device();
    let (capture, _) = trace_scenario(&device, &["--kernels", "--pmc", COUNTER], &["flood", "100000"]);
    capture.assert_matches_journal(&device);
    assert_counts_match_grids(&capture, 100_000);
    let mut executions = device.read_dispatches();
    executions.sort_by_key(|kernel| kernel.start_ns);
    assert!(executions.windows(2).all(|pair| pair[0].end_ns <= pair[1].start_ns));
}

#[test]
#[ignore = "needs the runtimes"]
fn skipped_kernels_are_excluded_from_the_counts_of_the_others() {
    let device = Device::new(Gpu::Gfx90a, Rocm::V6_0).with_kernel_ns(30_000, 0);
    let options = ["--kernels", "--pmc", COUNTER, "--iterations", "100-199,1000"];
    let (capture, _) = trace_scenario(&device, &options, &["flood", "2000"]);
    capture.assert_matches_journal(&device);
    assert_counts_match_grids(&capture, 101);
}

#[test]
#[ignore = "needs the runtimes"]
fn a_kernel_that_waits_for_a_later_one_on_another_queue_does_not_deadlock() {
    assert_counts_match_grids(
        &trace_scenario(&create_default_device(), &["--kernels", "--pmc", COUNTER], &["dependent"]).0,
        2,
    );
}

#[test]
#[ignore = "needs the runtimes"]
fn a_set_too_large_for_one_pass_is_rotated_over_the_dispatches() {
    // SQ has 8 registers.
    let names = "SQ_WAVES,SQ_INSTS_VALU,SQ_INSTS_SALU,SQ_INSTS_SMEM,SQ_INSTS_LDS,SQ_INSTS_FLAT,SQ_INSTS_VMEM_RD,\
                 SQ_INSTS_VMEM_WR,SQ_WAVE_CYCLES,SQ_BUSY_CYCLES";
    let (capture, _) =
        trace_scenario(&create_default_device(), &["--kernels", "--pmc", names], &["kernels", "1", "2", "3", "4"]);
    let names_by_grid = get_counter_names_by_grid(&capture);
    assert_eq!((&names_by_grid[&1], &names_by_grid[&2]), (&names_by_grid[&3], &names_by_grid[&4]));
    assert!(names_by_grid[&1].is_disjoint(&names_by_grid[&2]));
    assert_eq!(&names_by_grid[&1] | &names_by_grid[&2], names.split(',').collect());
}

#[test]
#[ignore = "needs the runtimes"]
fn kernels_are_selected_by_name() {
    let device = create_default_device();
    let program = compile_hip_program(&device);
    create_record_command(&device, &["--kernels", "--pmc", COUNTER, "--kernel-name", r"scale<\d+>"], program)
        .arg("code")
        .run()
        .expect_success();
    assert_eq!(get_counter_names_by_grid(&Capture::read_output(&device)), [(256, [COUNTER].into())].into());
}

#[test]
#[ignore = "needs the runtimes"]
fn an_unknown_counter_is_refused_before_the_program_runs_and_a_missing_library_fails_after() {
    let device = create_default_device();
    let create_command = |name| {
        let mut command = create_record_command(&device, &["--kernels", "--pmc", name], compile_scenarios(&device));
        command.args(["kernels", "64"]);
        command
    };
    let stderr = create_command("SQ_WAVE").run().expect_exit_code(1).stderr;
    assert!(stderr.contains("SQ_WAVES") && device.read_dispatches().is_empty(), "{stderr}");
    let stderr = create_command(COUNTER).env("ROCSCOPE_AQLPROFILE", "/absent.so").run().expect_exit_code(1).stderr;
    assert!(stderr.contains("could not be counted") && stderr.contains("/absent.so"), "{stderr}");
    let capture = Capture::read_output(&device);
    assert_eq!(capture.get_grid_sizes(), [64]);
    assert_eq!(capture.get_loss_causes(), [rocscope_core::record::LossCause::FailedCounters(1)]);
}
