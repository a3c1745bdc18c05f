//! The program's completion signals, and the timestamps in them.

use rocscope_core::record::LossCause;
use rocscope_tests::simulated::{Device, Rocm, Timestamps};

use super::{COUNTERS, KERNELS, Scenario};
use crate::dispatch_support::sum_losses;

fn check_signal_lifetime(scenario_name: &str) {
    Scenario::new("signal_lifetime", &[scenario_name]).check_runs(&[KERNELS, COUNTERS], |run| run.assert_complete(401));
}

#[test]
#[ignore = "needs the runtimes"]
fn a_signal_that_is_destroyed_after_a_later_kernel_ran_is_not_written_to() {
    check_signal_lifetime("destroy_signals");
}

#[test]
#[ignore = "needs the runtimes"]
fn a_signal_that_is_reused_after_a_later_kernel_ran_is_not_written_to() {
    check_signal_lifetime("store_to_signals");
    check_signal_lifetime("store_to_signals_silently");
}

#[test]
#[ignore = "needs the runtimes"]
fn a_signal_has_completed_once_a_later_kernel_has_run() {
    check_signal_lifetime("load_signals");
}

#[test]
#[ignore = "needs the runtimes"]
fn a_kernel_with_invalid_timestamps_is_a_loss_and_has_no_record() {
    let configure_device =
        |device: Device| device.with_unwritten_timestamps_period(5).with_reversed_timestamps_period(7);
    // Both reuse the tool's signals, which then hold an earlier kernel's timestamps. The second has signals of its own.
    let scenarios = [
        (Scenario::new("queue_protocol", &["build_backlog", "1", "64", "1000", "1"]), 1_000),
        (Scenario::new("signal_lifetime", &["store_to_signals"]), 401),
    ];
    for (scenario, kernel_count) in scenarios {
        scenario.with_device(configure_device).check_runs(&[KERNELS, COUNTERS], |run| {
            run.assert_recorded(kernel_count);
            let invalid_count =
                run.get_executions().iter().filter(|kernel| kernel.timestamps != Timestamps::Valid).count();
            assert!(invalid_count > kernel_count / 4);
            assert_eq!(sum_losses(&run.capture, LossCause::InvalidTimestamps), invalid_count as u64);
            assert_eq!(sum_losses(&run.capture, LossCause::UnfinishedKernels), 0);
        });
    }
}

#[test]
#[ignore = "needs the runtimes"]
fn a_device_resident_signal_is_fired_by_the_gpu_and_never_by_the_host() {
    let scenario = Scenario::new("signal_lifetime", &["use_device_signal"]);
    for rocm in Rocm::WITH_HIP {
        for options in [KERNELS, COUNTERS] {
            scenario.run_after_tool(rocm, options, "tests/hosted/dispatch/device_signals.c").assert_complete(600);
        }
    }
}
