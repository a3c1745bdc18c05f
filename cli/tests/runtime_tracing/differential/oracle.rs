//! Compares a capture with the program's manifest and the device's journal.

use std::collections::{BTreeMap, HashMap};

use rocscope_core::record::{Dispatch, LossCause};
use rocscope_tests::simulated;

use super::manifest::{Packet, is_program_kernel};
use crate::capture::{Capture, assert_same_times};
use crate::dispatch_support::{COUNTER_STEP, sum_losses};

/// One kernel, as each of the three sources describes it.
pub(super) struct Kernel {
    packet: Packet,
    execution: Option<simulated::Dispatch>,
    record: Option<Dispatch>,
}

/// Joins the three sources by work item count. Only the replays of a graph share one, and they run in order.
pub(super) fn join_kernels(packets: Vec<Packet>, journal: &[simulated::Dispatch], records: &[Dispatch]) -> Vec<Kernel> {
    let mut groups = BTreeMap::<u64, Vec<Kernel>>::new();
    for packet in packets {
        groups.entry(packet.work_item_count.into()).or_default().push(Kernel { packet, execution: None, record: None });
    }
    for &execution in journal.iter().filter(|execution| is_program_kernel(execution.work_items)) {
        let mut group = groups.get_mut(&execution.work_items).into_iter().flatten();
        let kernel = group.find(|kernel| kernel.execution.is_none());
        kernel.unwrap_or_else(|| panic!("{execution:?} ran more often than it was submitted")).execution =
            Some(execution);
    }
    for &record in records.iter().filter(|record| is_program_kernel(record.launch.grid[0].into())) {
        let group = groups.get_mut(&record.launch.grid[0].into()).into_iter().flatten();
        let candidates = group.filter_map(|kernel| Some((kernel.execution?, kernel)));
        let closest = candidates.min_by_key(|(execution, _)| execution.start_ns.abs_diff(record.start.0));
        let (execution, kernel) = closest.unwrap_or_else(|| panic!("{record:?} is not in the journal"));
        assert_same_times(&record, execution.start_ns, execution.end_ns);
        assert_eq!(record.launch.gpu.0, execution.gpu_id, "the GPU of {record:?}");
        assert_eq!(kernel.record.replace(record), None, "a kernel is recorded twice");
    }
    groups.into_values().flatten().collect()
}

/// Holds traced and untraced: each awaited kernel ran, and the program's own signal had the device's duration.
pub(super) fn check_execution(kernels: &[Kernel]) {
    for Kernel { packet, execution, .. } in kernels.iter().filter(|kernel| kernel.packet.is_awaited) {
        let execution = execution.unwrap_or_else(|| panic!("a wait for {packet:?} returned, but it did not run"));
        if let Some(duration_ns) = packet.duration_ns {
            assert!(duration_ns.abs_diff(execution.get_duration_ns()) <= 50, "{packet:?} ran as {execution:?}");
        }
    }
}

/// Each awaited kernel has a record, and the loss records count exactly the submitted kernels that have none.
pub(super) fn check_completeness(kernels: &[Kernel], capture: &Capture) {
    let unrecorded: Vec<_> = kernels.iter().filter(|kernel| kernel.record.is_none()).collect();
    let awaited: Vec<_> = unrecorded.iter().map(|kernel| kernel.packet).filter(|packet| packet.is_awaited).collect();
    assert!(awaited.is_empty(), "{} awaited kernels have no record, such as {:?}", awaited.len(), awaited[0]);

    let lost_count = sum_losses(capture, LossCause::UnfinishedKernels);
    // The process may have ended during a doorbell, whose kernels the tool may or may not have seen.
    let minimum = unrecorded.iter().filter(|kernel| kernel.execution.is_some() || kernel.packet.is_submitted()).count();
    let expected_range = minimum as u64..=unrecorded.len() as u64;
    assert!(expected_range.contains(&lost_count), "UnfinishedKernels is {lost_count}, expected {expected_range:?}");
    for cause in capture.get_loss_causes() {
        assert!(matches!(cause, LossCause::UnfinishedKernels(_) | LossCause::OverlappedCounters(_)), "{cause:?}");
    }
}

/// Each record names the submitting thread, and with `has_calls` each awaited kernel names a call of that thread.
pub(super) fn check_attribution(kernels: &[Kernel], capture: &Capture, has_calls: bool) {
    let call_threads: HashMap<_, _> =
        capture.get_calls().iter().map(|call| (call.correlation.id, call.thread)).collect();
    for Kernel { packet, record, .. } in kernels {
        let Some(record) = record else { continue };
        assert_eq!(record.launch.thread.tid.0, packet.thread_id, "the thread of {packet:?}");
        if has_calls && packet.is_awaited {
            let call_thread = call_threads.get(&record.correlation.id);
            assert_eq!(call_thread, Some(&record.launch.thread), "the thread of the call of {record:?}");
        }
    }
}

/// Each value is its own kernel's. Each awaited kernel with `counted_object`, or with any if that is `None`, has one.
pub(super) fn check_counters(kernels: &[Kernel], capture: &Capture, counted_object: Option<u64>) {
    let mut values = HashMap::new();
    for counter in capture.get_counter_values() {
        assert_eq!(values.insert(counter.dispatch.unwrap(), counter.value), None, "{counter:?} is recorded twice");
    }
    let mut uncounted_count = 0;
    for kernel in kernels {
        let (Some(execution), Some(record)) = (kernel.execution, kernel.record) else { continue };
        let is_selected = counted_object.is_none_or(|object| object == execution.kernel_object);
        if let Some(&value) = values.get(&record.id) {
            assert!(is_selected, "{execution:?} has a counter value, but --kernel-name excludes it");
            assert_eq!(value, (COUNTER_STEP * execution.work_items.div_ceil(64)) as f64, "the value of {execution:?}");
        } else if is_selected && kernel.packet.is_awaited {
            uncounted_count += 1;
        }
    }
    let lost_count = sum_losses(capture, LossCause::OverlappedCounters);
    assert!(
        uncounted_count <= lost_count,
        "{uncounted_count} awaited kernels have no value; {lost_count} are reported"
    );
}
