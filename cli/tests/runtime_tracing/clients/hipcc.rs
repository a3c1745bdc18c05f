//! The workloads of `tests/clients/workloads.hip`.

use std::collections::{BTreeMap, BTreeSet};
use std::process::Command;

use rocscope_core::Record;
use rocscope_core::record::RangeStyle;
use rocscope_tests::simulated::{Device, FIRST_GPU_ID};

use super::{KERNELS_AND_CALLS, Recording, count_by_call, create_device};
use crate::commands::create_record_command;

fn record_workload(device: &Device, options: &[&str], workload: &str) -> Command {
    let mut command =
        create_record_command(device, options, device.compile_hip("tests/clients/workloads.hip", &["roctx64"]));
    command.arg(workload);
    command
}

/// Traces `workload`, and asserts how many of its kernels each function launched.
#[track_caller]
fn trace_workload(device: &Device, workload: &str, expected_calls: &[(&str, usize)]) -> Recording {
    let recording = Recording::run_and_verify(device, &mut record_workload(device, KERNELS_AND_CALLS, workload));
    assert_eq!(count_by_call(recording.get_client_kernels()), expected_calls);
    recording
}

#[test]
#[ignore = "needs the clients"]
fn each_of_45_000_launches_with_no_wait_has_its_own_call() {
    let device = create_device().with_kernel_ns(200_000, 0);
    let recording = trace_workload(&device, "launch_backlog", &[("hipLaunchKernel", 45_000)]);
    let mut kernels: Vec<_> = recording.get_client_kernels().collect();
    kernels.sort_by_key(|kernel| kernel.dispatch.start);
    assert!(kernels.is_sorted_by(|earlier, later| earlier.dispatch.correlation.id < later.dispatch.correlation.id));
    assert!(kernels.iter().all(|kernel| kernel.name == "client_fill(int*)"));
}

#[test]
#[ignore = "needs the clients"]
fn a_graph_of_300_kernels_is_replayed_150_times() {
    let device = create_device().with_kernel_ns(50_000, 0);
    let recording = trace_workload(&device, "replay_linear_graph", &[("hipGraphLaunch", 300 * 150)]);
    let mut kernel_counts = BTreeMap::new();
    for kernel in recording.get_client_kernels() {
        *kernel_counts.entry(kernel.dispatch.correlation.id).or_default() += 1;
    }
    assert_eq!(kernel_counts.into_values().collect::<Vec<usize>>(), [300; 150]);
}

#[test]
#[ignore = "needs the clients"]
fn a_branched_graph_is_traced_on_several_queues() {
    let recording = trace_workload(&create_device(), "replay_branched_graph", &[("hipGraphLaunch", 62 * 25)]);
    let queues: BTreeSet<_> = recording.get_client_kernels().map(|kernel| kernel.dispatch.launch.queue).collect();
    assert!(queues.len() > 1, "{queues:?}");
}

#[test]
#[ignore = "needs the clients"]
fn every_kernel_of_a_graph_or_backlog_is_counted_with_the_real_aqlprofile() {
    for (workload, kernel_count) in [("replay_branched_graph", 62 * 25), ("launch_backlog", 45_000)] {
        let device = create_device();
        let mut command = record_workload(&device, &["--kernels", "--pmc", "GRBM_COUNT"], workload);
        let recording = Recording::run_and_verify(&device, &mut command);
        assert_eq!(recording.get_client_kernels().count(), kernel_count);
        let values: BTreeMap<_, _> =
            recording.captures[0].get_counter_values().into_iter().map(|count| (count.dispatch, count.value)).collect();
        for kernel in recording.get_client_kernels() {
            // GRBM_COUNT is event 0, for which the device adds 1 per wave.
            let wave_count = kernel.dispatch.launch.grid[0] / 64;
            assert_eq!(values.get(&Some(kernel.dispatch.id)), Some(&wave_count.into()), "{kernel:?}");
        }
    }
}

#[test]
#[ignore = "needs the clients"]
fn kernels_of_threads_that_share_queues_on_two_gpus_keep_their_thread() {
    let recording =
        trace_workload(&create_device().with_gpu_count(2), "launch_from_threads", &[("hipLaunchKernel", 12 * 500)]);
    let numbers: Vec<u32> = recording.parse_stdout();
    let tid_by_workgroup_size: BTreeMap<_, _> = numbers.as_chunks().0.iter().map(|&[size, tid]| (size, tid)).collect();
    for kernel in recording.get_client_kernels() {
        let launch = kernel.dispatch.launch;
        let workgroup_size = launch.workgroup[0].into();
        assert_eq!(launch.thread.tid.0, tid_by_workgroup_size[&workgroup_size], "{kernel:?}");
        assert_eq!(launch.gpu.0, FIRST_GPU_ID + workgroup_size % 2, "{kernel:?}");
    }
}

#[test]
#[ignore = "needs the clients"]
fn events_and_host_functions_order_the_kernels_of_two_streams() {
    let device = create_device().with_kernel_ns(1_000_000, 0);
    let expected_calls = [("hipExtLaunchKernel", 40), ("hipLaunchKernel", 40)];
    let recording = trace_workload(&device, "use_events_and_host_functions", &expected_calls);
    let mut numbers: Vec<u64> = recording.parse_stdout();
    assert_eq!((numbers.pop(), numbers.len()), (Some(40), 40));
    assert!(numbers.iter().all(|&elapsed_ns| elapsed_ns >= 1_000_000 - 20), "{numbers:?}");

    let mut kernels: Vec<_> = recording.get_client_kernels().collect();
    kernels.sort_by_key(|kernel| kernel.dispatch.start);
    let names: Vec<_> = kernels.iter().map(|kernel| kernel.name.as_str()).collect();
    assert_eq!(names, ["void client_negate<int>(int*)", "client_fill(int*)"].repeat(40));
}

#[test]
#[ignore = "needs the clients"]
fn kernels_between_copies_and_prefetches_are_traced() {
    trace_workload(&create_device(), "copy_and_prefetch", &[("hipLaunchKernel", 6)]);
}

#[test]
#[ignore = "needs the clients"]
fn kernels_on_memory_from_a_pool_are_traced() {
    trace_workload(&create_device(), "use_memory_pool", &[("hipLaunchKernel", 10)]);
}

#[test]
#[ignore = "needs the clients"]
fn tracing_continues_after_a_device_reset() {
    trace_workload(&create_device(), "reset_device", &[("hipLaunchKernel", 150)]);
}

#[test]
#[ignore = "needs the clients"]
fn the_ranges_of_the_real_roctx_are_the_parents_of_launches() {
    let recording = trace_workload(&create_device(), "annotate_ranges", &[("hipLaunchKernel", 5)]);
    let capture = &recording.captures[0];
    let launches: Vec<_> =
        capture.get_calls().into_iter().filter(|&call| capture.get_symbol(call).name == "hipLaunchKernel").collect();
    let mut ranges = Vec::new();
    for &record in &capture.records {
        if let Record::Range(range) = record {
            let launch_count = launches.iter().filter(|call| call.parent == Some(range.correlation.id)).count();
            ranges.push((capture.get_symbol(range).name.as_str(), range.style, launch_count));
        }
    }
    ranges.sort_by_key(|&(label, ..)| label);
    let expected = [
        ("checkpoint", RangeStyle::Mark, 0),
        ("epoch", RangeStyle::Free, 0),
        ("forward", RangeStyle::Nested, 2),
        ("step", RangeStyle::Nested, 3),
    ];
    assert_eq!(ranges, expected);
}

#[test]
#[ignore = "needs the clients"]
fn kernels_that_finish_after_main_returns_are_recorded() {
    let device = create_device().with_kernel_ns(500_000, 0);
    // HIP's exit handler waits for the queue, so the device runs every kernel.
    trace_workload(&device, "return_without_synchronizing", &[("hipLaunchKernel", 2_000)]);
}
