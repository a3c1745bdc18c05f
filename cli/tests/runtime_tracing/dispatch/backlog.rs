//! Programs that get far ahead of the device.

use std::collections::HashMap;

use rocscope_tests::simulated::Device;

use super::{CALLS, CALLS_AND_COUNTERS, COUNTERS, KERNELS, Options, Run, Scenario, get_code_object_argument};

/// Keeps the device slower than the host, without the completion delays that would only lengthen the run.
fn configure_slow_kernels(device: Device) -> Device {
    device.with_kernel_ns(10_000, 0).with_jitter_seed(0)
}

/// Returns the name of the call that launched each kernel, and asserts that it is a call of the kernel's thread.
fn get_launch_call_names(run: &Run) -> Vec<&str> {
    let calls: HashMap<_, _> = run.capture.get_calls().into_iter().map(|call| (call.correlation.id, call)).collect();
    let mut names = Vec::new();
    for record in run.get_records() {
        let &call = calls.get(&record.correlation.id).unwrap_or_else(|| panic!("{record:?} has no call"));
        assert_eq!(call.thread, record.launch.thread);
        names.push(run.capture.get_symbol(call).name.as_str());
    }
    names
}

struct Backlog {
    thread_count: usize,
    queue_size: usize,
    kernel_count: usize,
    doorbell_interval: usize,
}

/// Each kernel is recorded with the thread that the program printed for it and, with `--api`, with a call of its own.
fn check_backlog(backlog: Backlog, option_sets: &[Options]) {
    let Backlog { thread_count, queue_size, kernel_count, doorbell_interval } = backlog;
    let mut scenario = Scenario::new("queue_protocol", &["build_backlog"]).with_device(configure_slow_kernels);
    scenario
        .arguments
        .extend([thread_count, queue_size, kernel_count, doorbell_interval].map(|number| number.to_string()));
    scenario.check_runs(option_sets, |run| {
        run.assert_complete(thread_count * kernel_count);
        let numbers: Vec<u32> = run.standard_output.split_whitespace().map(|word| word.parse().unwrap()).collect();
        let thread_ids: HashMap<_, _> =
            numbers.as_chunks().0.iter().map(|&[grid_size, tid]| (grid_size, tid)).collect();
        let records = run.get_records();
        for record in &records {
            assert_eq!(record.launch.thread.tid.0, thread_ids[&record.launch.grid[0]], "the thread of {record:?}");
        }
        if run.options.contains(&"--api") {
            assert!(get_launch_call_names(run).iter().all(|&name| name == "hsa_signal_store_screlease"));
            let mut call_ids: Vec<_> = records.iter().map(|record| record.correlation.id).collect();
            call_ids.sort();
            call_ids.dedup();
            assert_eq!(
                call_ids.len(),
                thread_count * kernel_count.div_ceil(doorbell_interval),
                "distinct doorbell calls"
            );
        }
    });
}

#[test]
#[ignore = "needs the runtimes"]
fn counting_ends_when_the_hardware_ring_fills_and_its_read_index_is_late() {
    check_backlog(
        Backlog { thread_count: 1, queue_size: 16_384, kernel_count: 10_000, doorbell_interval: 1 },
        &[COUNTERS],
    );
}

#[test]
#[ignore = "needs the runtimes"]
fn two_full_queues_lose_no_kernel_thread_or_call() {
    let backlog = Backlog { thread_count: 2, queue_size: 1_024, kernel_count: 5_000, doorbell_interval: 1 };
    check_backlog(backlog, &[KERNELS, CALLS]);
}

#[test]
#[ignore = "needs the runtimes"]
fn one_doorbell_for_700_packets_may_wrap_the_ring() {
    let backlog = Backlog { thread_count: 2, queue_size: 1_024, kernel_count: 3_500, doorbell_interval: 700 };
    check_backlog(backlog, &[CALLS, COUNTERS]);
}

#[test]
#[ignore = "needs the runtimes"]
fn counted_kernels_keep_their_call_when_the_counter_packets_fill_the_ring() {
    let backlog = Backlog { thread_count: 1, queue_size: 4_096, kernel_count: 3_000, doorbell_interval: 1 };
    check_backlog(backlog, &[CALLS_AND_COUNTERS]);
}

fn check_hip_backlog(arguments: &[&str], kernel_count: usize, call_name: &str) {
    let mut scenario = Scenario::new("hip_scenarios", arguments).with_device(configure_slow_kernels);
    scenario.arguments.insert(1, get_code_object_argument(&["empty"]));
    scenario.check_runs(&[CALLS], |run| {
        run.assert_complete(kernel_count);
        assert!(run.get_records().iter().all(|record| record.launch.thread.tid.0 == record.launch.thread.pid.0));
        assert!(get_launch_call_names(run).iter().all(|&name| name == call_name));
    });
}

#[test]
#[ignore = "needs the runtimes"]
fn hip_launches_45_000_kernels_before_its_first_wait() {
    check_hip_backlog(&["launch_ahead", "45000"], 45_000, "hipModuleLaunchKernel");
}

#[test]
#[ignore = "needs the runtimes"]
fn hip_replays_a_graph_of_300_kernels_150_times_before_its_first_wait() {
    check_hip_backlog(&["replay_graph_ahead", "300", "150"], 45_000, "hipGraphLaunch");
}
