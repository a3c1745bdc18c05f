//! Kernels near the start or the end of the runtime or the process, and on threads with little stack.

use std::process::Command;

use rocscope_core::record::LossCause;
use rocscope_tests::simulated::Rocm;

use super::{CALLS, CALLS_AND_COUNTERS, COUNTERS, KERNELS, Options, Run, Scenario, get_code_object_argument};
use crate::capture::assert_same_times;
use crate::dispatch_support::sum_losses;
use crate::support::RunCommand;

/// As in `runtime_lifetime.c` and `hip_scenarios.c`.
const HANDLER_KERNEL_COUNT: usize = 25;

#[test]
#[ignore = "needs the runtimes"]
fn a_kernel_that_ends_just_before_hsa_shut_down_is_recorded() {
    let scenario = Scenario::new("runtime_lifetime", &["shut_down_after_wait"]);
    scenario.check_runs(&[KERNELS, KERNELS, CALLS, COUNTERS], |run| run.assert_complete(1));
}

#[test]
#[ignore = "needs the runtimes"]
fn the_runtime_can_start_again_after_hsa_shut_down() {
    Scenario::new("runtime_lifetime", &["restart_runtime"]).check_runs(&[KERNELS, CALLS_AND_COUNTERS], |run| {
        run.assert_recorded(30);
        assert_eq!(run.capture.get_loss_causes(), []);
        assert_eq!(run.capture.get_counter_values().len(), if run.options == KERNELS { 0 } else { 30 });
    });
}

#[test]
#[ignore = "needs the runtimes"]
fn kernels_that_are_blocked_at_exit_are_counted_in_a_loss_record() {
    Scenario::new("runtime_lifetime", &["exit_with_blocked_kernels"]).check_runs(&[KERNELS, COUNTERS], |run| {
        run.assert_recorded(3);
        assert_eq!(run.capture.get_loss_causes(), [LossCause::UnfinishedKernels(50)]);
    });
}

#[test]
#[ignore = "needs the runtimes"]
fn kernels_of_an_exit_handler_that_was_registered_before_the_runtime_started_are_recorded() {
    let code_object = get_code_object_argument(&["empty"]);
    for program_name in ["runtime_lifetime", "hip_scenarios"] {
        let scenario = Scenario::new(program_name, &["launch_at_exit", &code_object]);
        scenario.check_runs(&[KERNELS, CALLS_AND_COUNTERS], |run| run.assert_complete(10 + HANDLER_KERNEL_COUNT));
    }
}

#[test]
#[ignore = "needs the runtimes"]
fn an_exit_handler_may_launch_the_first_counted_kernel_of_a_gpu() {
    let scenario = Scenario::new("runtime_lifetime", &["launch_on_last_gpu_at_exit"]);
    scenario.with_device(|device| device.with_gpu_count(2)).check_runs(&[COUNTERS], |run| {
        run.assert_complete(10 + HANDLER_KERNEL_COUNT);
    });
}

/// Runs `scenario` with a new delay as its argument number `delay_index` each time, and rotates the options.
fn check_exit_in_signal_handler(mut scenario: Scenario, delay_index: usize, run_count: usize) {
    const OPTION_SETS: [Options; 4] = [CALLS, KERNELS, CALLS, CALLS_AND_COUNTERS];
    scenario.arguments.insert(delay_index, String::new());
    for rocm in Rocm::WITH_HIP {
        for run_index in 0..run_count {
            scenario.arguments[delay_index] = (100 + 97 * run_index).to_string();
            if run_index.is_multiple_of(8) {
                scenario.run_untraced(rocm);
            }
            check_interrupted_run(&scenario.run_traced(rocm, OPTION_SETS[run_index % OPTION_SETS.len()]));
        }
    }
}

/// The exit handler's kernels, which are the last, have records. Any other in the journal has one or is reported.
fn check_interrupted_run(run: &Run) {
    let (executions, records) = (run.get_executions(), run.get_records());
    let mut remaining_records = records.iter().peekable();
    for (index, execution) in executions.iter().enumerate() {
        match remaining_records.next_if(|record| u64::from(record.launch.grid[0]) == execution.work_items) {
            Some(record) => assert_same_times(record, execution.start_ns, execution.end_ns),
            None => assert!(index + HANDLER_KERNEL_COUNT < executions.len(), "the awaited {execution:?} has no record"),
        }
    }
    assert_eq!(remaining_records.next(), None, "a record is a duplicate, or is not in the journal");
    let lost_count = sum_losses(&run.capture, LossCause::UnfinishedKernels) as usize;
    assert!(executions.len() >= HANDLER_KERNEL_COUNT && records.len() + lost_count >= executions.len());
}

#[test]
#[ignore = "needs the runtimes"]
fn a_signal_handler_may_exit_to_a_handler_that_launches_on_another_queue() {
    let scenario = Scenario::new("runtime_lifetime", &["exit_in_signal_handler", "0"]);
    check_exit_in_signal_handler(scenario, 1, 24);
}

#[test]
#[ignore = "needs the runtimes"]
fn a_signal_handler_may_exit_to_a_handler_that_launches_on_the_interrupted_queue() {
    let scenario = Scenario::new("runtime_lifetime", &["exit_in_signal_handler", "1"]);
    check_exit_in_signal_handler(scenario, 1, 24);
}

#[test]
#[ignore = "needs the runtimes"]
fn a_signal_handler_may_exit_during_a_hip_call_to_a_handler_that_launches() {
    let scenario = Scenario::new("hip_scenarios", &["exit_during_query", &get_code_object_argument(&["empty"])]);
    check_exit_in_signal_handler(scenario, 2, 8);
}

#[test]
#[ignore = "needs the runtimes"]
fn the_constructor_of_a_dynamically_loaded_library_may_launch_kernels_and_wait() {
    for rocm in Rocm::WITH_HIP {
        for starts_runtime_first in ["0", "1"] {
            let mut scenario = Scenario::new("runtime_lifetime", &["load_library", starts_runtime_first]);
            let source = "tests/hosted/dispatch/launching_library.c";
            let library = scenario.create_device(rocm).compile_library(source, &["hsa-runtime64"]);
            scenario.arguments.insert(1, library.display().to_string());
            scenario.run_untraced(rocm);
            for options in [KERNELS, CALLS_AND_COUNTERS] {
                scenario.run_traced(rocm, options).assert_complete(201);
            }
        }
    }
}

/// The symbol of `void k<A<A<...<int>...>>>()`, with `depth` instances of `A`.
fn mangle_nested_template(depth: usize) -> String {
    format!("_Z1kI1AI{}i{}vv", "S0_I".repeat(depth - 1), "E".repeat(depth + 1))
}

#[test]
#[ignore = "needs the runtimes"]
fn a_thread_with_a_32_kib_stack_may_start_the_runtime_and_launch_kernels_with_deeply_nested_names() {
    let symbols = [12, 20, 50].map(mangle_nested_template);
    let expected_names = Command::new("c++filt").args(&symbols).run().expect_success().stdout;
    assert!(expected_names.lines().all(|name| name.starts_with("void k<A<A<")), "{expected_names}");
    let code_object = get_code_object_argument(&symbols.each_ref().map(String::as_str));
    for starts_on_small_stack in ["0", "1"] {
        let mut scenario = Scenario::new("runtime_lifetime", &["use_small_stack", starts_on_small_stack, &code_object]);
        scenario.arguments.extend(symbols.iter().map(|symbol| format!("{symbol}.kd")));
        scenario.check_runs(&[KERNELS, CALLS_AND_COUNTERS], |run| {
            run.assert_complete(symbols.len());
            let names: Vec<_> =
                run.get_records().iter().map(|&record| run.capture.get_symbol(record).name.as_str()).collect();
            assert_eq!(names, Vec::from_iter(expected_names.lines()));
        });
    }
}
