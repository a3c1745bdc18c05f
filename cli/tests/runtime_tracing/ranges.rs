//! Each range of the real roctx library is recorded or reported as lost.

use std::fs;
use std::process::Command;

use rocscope_core::Record;
use rocscope_core::record::Hook;
use rocscope_core::record::LossCause::{self, LostRanges, UntracedRanges};
use rocscope_tests::simulated::{Device, Gpu, Rocm};

use crate::capture::Capture;
use crate::commands::create_record_command;
use crate::support::RunCommand;

const CONFLICT: LossCause = LossCause::HookConflict(Hook::RoctxCallback);

/// The steps that load the installed roctx, and a copy of it in the working directory.
const LOAD: &str = "load=libroctx64.so.4";
const LOAD_COPY: &str = "load=./libroctx64.so";

fn create_device() -> Device {
    let device = Device::new(Gpu::Gfx90a, Rocm::V7_2);
    fs::copy(device.get_roctx_path(), device.get_directory().join("libroctx64.so")).unwrap();
    device
}

fn record_steps(device: &Device, steps: &str) -> Command {
    let mut command = create_record_command(
        device,
        &["--kernels"],
        device.compile_program("tests/hosted/range_steps.c", &["hsa-runtime64"]),
    );
    command.args(steps.split(' '));
    command
}

/// Runs `range_steps.c`, and checks the capture's labels and losses. Returns the program's output.
#[track_caller]
fn assert_ranges(device: &Device, steps: &str, expected_labels: &[&str], expected_losses: &[LossCause]) -> String {
    let output = record_steps(device, steps).run().expect_exit_code(if steps.ends_with("kill") { 128 + 9 } else { 0 });
    let capture = Capture::read_output(device);
    let ranges = capture.records.iter().filter(|record| matches!(record, Record::Range(_)));
    let labels: Vec<_> = ranges.map(|&range| capture.get_symbol(range).name.as_str()).collect();
    assert_eq!((&labels[..], &capture.sum_losses()[..]), (expected_labels, expected_losses), "{steps}");
    output.stdout
}

#[test]
#[ignore = "needs the runtimes"]
fn a_library_that_is_loaded_before_the_runtime_is_traced_from_its_first_call() {
    let steps = format!("{LOAD} init mark=a push=b start=c kernel pop stop");
    assert_ranges(&create_device(), &steps, &["a", "b", "c"], &[]);
}

#[test]
#[ignore = "needs the runtimes"]
fn a_library_that_is_loaded_late_is_reported_and_traced_from_the_next_wait() {
    let steps = format!("init {LOAD_COPY} push=a start=b kernel pop stop push=c pop");
    assert_ranges(&create_device(), &steps, &["c"], &[LostRanges(2), UntracedRanges]);
    assert_ranges(&create_device(), &format!("init kernel {LOAD_COPY} mark=a"), &[], &[UntracedRanges]);
}

#[test]
#[ignore = "needs the runtimes"]
fn a_late_load_by_soname_gets_the_programs_own_copy() {
    let device = create_device();
    let steps = format!("init {LOAD_COPY} {LOAD} print_path kernel mark=a");
    assert_eq!(assert_ranges(&device, &steps, &["a"], &[UntracedRanges]), "./libroctx64.so\n0\n");
}

#[test]
#[ignore = "needs the runtimes"]
fn the_constructor_of_a_library_that_links_roctx_may_join_a_waiting_thread() {
    let device = create_device();
    let library = device.compile_library("tests/hosted/joining_library.c", &["hsa-runtime64", "roctx64"]);
    assert_ranges(&device, &format!("init load={} kernel", library.display()), &[], &[UntracedRanges]);
}

#[test]
#[ignore = "needs the runtimes"]
fn two_copies_of_the_library_are_both_traced() {
    // Both give their first range the id 1.
    let steps = format!("{LOAD} {LOAD_COPY} init start=a {LOAD} start=b stop {LOAD_COPY} stop");
    assert_ranges(&create_device(), &steps, &["b", "a"], &[]);
}

#[test]
#[ignore = "needs the runtimes"]
fn ranges_that_began_before_the_runtime_and_pops_with_no_push_are_counted() {
    let steps = format!("{LOAD} push=a start=b init push=c pop pop stop pop");
    assert_ranges(&create_device(), &steps, &["c"], &[LostRanges(3)]);
}

#[test]
#[ignore = "needs the runtimes"]
fn ranges_that_are_open_at_the_end_of_a_thread_or_the_process_are_counted() {
    for ending in ["kernel", "kernel kill"] {
        let steps = format!("{LOAD} init push_in_thread=a start=b push=c push=d pop {ending}");
        assert_ranges(&create_device(), &steps, &["d"], &[LostRanges(3)]);
    }
}

#[test]
#[ignore = "needs the runtimes"]
fn a_range_that_an_exit_handler_pops_is_recorded() {
    assert_ranges(&create_device(), &format!("{LOAD} init pop_at_exit push=a"), &["a"], &[]);
}

#[test]
#[ignore = "needs the runtimes"]
fn a_range_after_65536_unfinished_ones_is_recorded() {
    for steps in ["fill_table start=a stop", "fill_stack push=a pop"] {
        assert_ranges(&create_device(), &format!("{LOAD} init {steps}"), &["a"], &[LostRanges(65_536)]);
    }
}

#[test]
#[ignore = "needs the runtimes"]
fn an_earlier_profiler_and_the_capture_both_get_every_range() {
    let steps = format!("{LOAD} register init mark=a push=b pop start=c stop");
    assert_eq!(assert_ranges(&create_device(), &steps, &["a", "b", "c"], &[CONFLICT]), "5\n");
}

#[test]
#[ignore = "needs the runtimes"]
fn a_pop_after_a_takeover_never_ends_the_wrong_range() {
    // The last pop ends "b", whose push only the other profiler saw.
    let steps = format!("{LOAD} init push=a register pop push=b kernel pop mark=c clear kernel mark=d");
    assert_eq!(assert_ranges(&create_device(), &steps, &["c", "d"], &[LostRanges(1), CONFLICT]), "4\n");
}

#[test]
#[ignore = "needs the runtimes"]
fn the_sdks_roctx_library_is_reported_even_beside_the_traced_one() {
    let device = create_device();
    let name = "librocprofiler-sdk-roctx.so.1";
    fs::copy(device.compile_library("tests/hosted/roctx.c", &[]), device.get_directory().join(name)).unwrap();
    for steps in [format!("{LOAD} load=./{name} init mark=a"), format!("{LOAD} init load=./{name} mark=a kernel kill")]
    {
        assert_ranges(&device, &steps, &[], &[CONFLICT]);
    }
}
