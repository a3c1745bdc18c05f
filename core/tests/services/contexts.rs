//! Handles, masks, filters and starts that fail.

use std::thread;

use rocscope_backend_mock::{Failure, Method, Mock, Preset, Scenario};
use rocscope_core::counting::DeviceCounting;
use rocscope_core::record::{EvictionTrigger, Fault, Loss, LossCause, UnpairedReason};
use rocscope_core::summary::Totals;
use rocscope_core::{
    AnyBackend, Buffer, ErrorKind, EventMask, Family, GpuId, Kind, Kinds, MAX_CONTEXTS, Pid, PollStatus, Profiler,
    Record,
};

use crate::support::*;

#[test]
fn a_context_can_be_started_and_stopped_repeatedly() {
    let (_, profiler) = create_profiler();
    let context = profiler.context().events(Kinds::FAULT, &create_pull_buffer()).create().unwrap();
    for _ in 0..2 {
        assert!(profiler.is_valid(context) && !profiler.is_active(context));
        profiler.start(context).and(profiler.start(context)).unwrap();
        assert!(profiler.is_active(context));
        profiler.stop(context).and(profiler.stop(context)).unwrap();
    }
}

#[test]
fn a_stale_or_foreign_handle_is_not_found() {
    let ((_, profiler), (_, other)) = (create_profiler(), create_profiler());
    let (stale, foreign) = (profiler.context().start().unwrap(), other.context().start().unwrap());
    profiler.destroy(stale).unwrap();
    let successor = profiler.context().start().unwrap();
    for id in [stale, foreign] {
        assert!(!profiler.is_valid(id) && !profiler.is_active(id));
        let results = [
            profiler.start(id),
            profiler.stop(id),
            profiler.destroy(id),
            profiler.sample(id, 0),
            profiler.push_external_id(id, 0),
        ];
        assert_eq!(results.map(unwrap_error_kind), [ErrorKind::ContextNotFound; 5]);
    }
    assert!(profiler.is_active(successor));
}

#[test]
fn each_invalid_configuration_has_its_own_error_kind() {
    let ((_, profiler), (_, profiler_without_gpus), buffer) =
        (create_profiler(), create_profiler_with_gpus(Preset::Mi300x, 0), create_pull_buffer());
    let build_context = || profiler.context().events(Kinds::FAULT, &buffer);
    assert_eq!(unwrap_error_kind(build_context().events(Kinds::UNMAP, &buffer).create()), ErrorKind::Conflict);
    assert_eq!(unwrap_error_kind(build_context().gpus([GpuId(1)]).create()), ErrorKind::AgentNotFound);
    assert_eq!(unwrap_error_kind(build_context().operations(Kind::Fault, [4]).create()), ErrorKind::OperationNotFound);
    assert_eq!(unwrap_error_kind(build_context().trace(Kinds::FAULT, &buffer).create()), ErrorKind::KindNotFound);
    assert_eq!(unwrap_error_kind(profiler.context().events(Kinds::RANGE, &buffer).create()), ErrorKind::KindNotFound);
    assert_eq!(
        unwrap_error_kind(profiler_without_gpus.context().events(Kinds::FAULT, &buffer).create()),
        ErrorKind::NoDevice
    );
}

#[test]
fn destroying_a_context_frees_its_slot_at_the_limit() {
    let (_, profiler) = create_profiler();
    let contexts = [(); MAX_CONTEXTS].map(|()| profiler.context().create().unwrap());
    assert_eq!(unwrap_error_kind(profiler.context().create()), ErrorKind::OutOfResources);
    profiler.destroy(contexts[3]).unwrap();
    profiler.context().create().unwrap();
}

#[test]
fn the_drivers_masks_follow_the_running_contexts() {
    let ((mock, profiler), buffer) = (create_profiler_with_gpus(Preset::Mi210, 2), create_pull_buffer());
    let get_masks = || [0, 1].map(|gpu| (mock.mask(mock.gpu(gpu)) - EventMask::DROPPED_EVENTS).bits());
    let faults = profiler.context().events(Kinds::FAULT, &buffer).create().unwrap();
    assert_eq!((get_masks(), mock.open_streams()), ([0, 0], 0));
    profiler.start(faults).unwrap();
    let start_on_second_gpu = |kinds| profiler.context().gpus([mock.gpu(1)]).events(kinds, &buffer).start().unwrap();
    let (evictions, resets) =
        (start_on_second_gpu(Kinds::EVICTION | Kinds::FAULT_EVENT), start_on_second_gpu(Kinds::RESET));
    assert_eq!((get_masks(), mock.open_streams()), ([0xc0, 0x3cc], 3));
    for (context, expected) in [(faults, ([0, 0x3cc], 2)), (evictions, ([0, 0xc], 1)), (resets, ([0, 0], 0))] {
        profiler.stop(context).unwrap();
        assert_eq!((get_masks(), mock.open_streams()), expected);
    }
}

#[test]
fn contexts_with_different_filters_share_the_streams() {
    let ((mock, profiler), [by_pid, by_operation]) = (create_profiler(), [create_pull_buffer(), create_pull_buffer()]);
    let (kinds, gpu) = (Kinds::FAULT | Kinds::EVICTION, mock.gpu(0));
    profiler.context().events(kinds, &by_pid).pids([Pid(9)]).pids([Pid(8)]).start().unwrap();
    profiler.context().events(kinds, &by_operation).operations(Kind::Eviction, [2]).start().unwrap();
    let [svm, ttm] =
        [EvictionTrigger::SVM, EvictionTrigger::TTM].map(|trigger| Record::from(make_eviction(gpu, trigger)));
    let matching_fault = Record::from(Fault { pid: Pid(8), ..make_fault(gpu, 1) });
    for record in [matching_fault, svm, ttm] {
        mock.emit(record).unwrap();
    }
    profiler.poll(100).unwrap();
    assert_eq!(
        (drain_records(&by_pid), drain_records(&by_operation)),
        (vec![matching_fault], vec![matching_fault, ttm])
    );
}

#[test]
fn a_context_receives_only_the_gaps_of_its_event_families() {
    let ((mock, profiler), [faults, unmaps]) = (create_profiler(), [create_pull_buffer(), create_pull_buffer()]);
    profiler.context().events(Kinds::FAULT, &faults).start().unwrap();
    profiler.context().events(Kinds::UNMAP, &unmaps).start().unwrap();
    mock.emit(make_fault_start(mock.gpu(0), 1)).unwrap();
    mock.overflow(mock.gpu(0), Family::Faults).unwrap();
    profiler.poll(100).unwrap();
    let records = drain_records(&faults);
    assert!(matches!(records[0], Record::Loss(Loss { cause: LossCause::FifoNearlyFull(_), .. })));
    assert_eq!(records[1..], [make_unpaired_fault(make_fault_start(mock.gpu(0), 1), UnpairedReason::Loss)]);
    assert_eq!(drain_records(&unmaps), []);
}

#[test]
fn a_start_that_fails_at_any_call_leaks_nothing_and_can_be_retried() {
    use Method::{CreateProfile, LockCounters, Open, PowerState, SetMask, StartProfile};
    let (mock, profiler) = create_profiler_with_gpus(Preset::Mi210, 2);
    let configs = [0, 1].map(|gpu| create_counter_config(&mock, gpu, &["GRBM_COUNT"]));
    let (other_buffer, buffer) = (create_pull_buffer(), create_pull_buffer());
    profiler.context().events(Kinds::EVICTION, &other_buffer).start().unwrap();
    let (mask, evicted) = (mock.mask(mock.gpu(0)), make_eviction(mock.gpu(1), EvictionTrigger::TTM));
    let context = profiler.context().events(Kinds::DRIVER, &buffer).trace(Kinds::RANGE, &buffer);
    let context = context.count_device(DeviceCounting::new(configs)).create().unwrap();
    for method in [Open, SetMask, LockCounters, CreateProfile, PowerState, StartProfile] {
        for success_count in 0..if method == Open { 6 } else { 2 } {
            mock.emit(evicted).unwrap();
            mock.fail(method, Failure::once(ErrorKind::PermissionDenied).after(success_count));
            assert_eq!(unwrap_error_kind(profiler.start(context)), ErrorKind::PermissionDenied);
            assert_eq!((mock.open_streams(), mock.open_profiles(), profiler.is_active(context)), (2, 0, false));
            assert!(mock.gpus().iter().all(|&gpu| mock.mask(gpu) == mask && !mock.is_locked(gpu)));
            mock.mark("untraced");
            profiler.poll(100).unwrap();
            assert_eq!((drain_records(&other_buffer), drain_records(&buffer)), (vec![evicted.into()], vec![]));
        }
    }
    profiler.start(context).unwrap();
    assert_eq!((mock.open_streams(), mock.open_profiles()), (8, 2));
}

#[test]
fn a_failed_attach_can_be_retried() {
    let (mock, profiler) = create_profiler();
    mock.fail(Method::Attach, Failure::once(ErrorKind::NotLoaded));
    assert_eq!(
        unwrap_error_kind(profiler.context().trace(Kinds::RANGE, &create_pull_buffer()).start()),
        ErrorKind::NotLoaded
    );
    profiler.context().trace(Kinds::RANGE, &create_pull_buffer()).start().unwrap();
}

#[test]
fn a_removed_gpu_is_reported_and_does_not_prevent_starts_on_other_gpus() {
    let ((mock, profiler), [all, second]) =
        (create_profiler_with_gpus(Preset::Mi210, 2), [create_pull_buffer(), create_pull_buffer()]);
    profiler.context().events(Kinds::FAULT, &all).start().unwrap();
    mock.remove_gpu(mock.gpu(0)).unwrap();
    profiler.poll(100).unwrap();
    assert!(matches!(drain_records(&all)[..], [Record::Loss(Loss { cause: LossCause::StreamFailed(_), .. })]));
    profiler.context().gpus([mock.gpu(1)]).events(Kinds::FAULT, &second).start().unwrap();
    mock.emit(make_fault(mock.gpu(1), 1)).unwrap();
    profiler.poll(100).unwrap();
    assert_eq!([all, second].map(|buffer| get_values(&drain_records(&buffer))), [[0x1000]; 2]);
}

#[test]
fn a_poll_respects_its_budget_and_a_failed_read_loses_nothing() {
    let ((mock, profiler), buffer) = (create_profiler(), create_pull_buffer());
    profiler.context().events(Kinds::FAULT, &buffer).start().unwrap();
    for page in 0..10 {
        mock.emit(make_fault(mock.gpu(0), page)).unwrap();
    }
    mock.fail(Method::Read, Failure::once(ErrorKind::Io));
    assert_eq!(unwrap_error_kind(profiler.poll(4)), ErrorKind::Io);
    let polled = profiler.poll(4).unwrap();
    assert!(polled.status == PollStatus::More && (4..=5).contains(&polled.records));
    assert!(profiler.poll(100).unwrap().is_idle());
    assert_eq!(drain_records(&buffer), Vec::from_iter((0..10).map(|page| Record::from(make_fault(mock.gpu(0), page)))));
}

#[test]
fn a_running_context_loses_nothing_while_other_threads_create_and_destroy_contexts() {
    let (mock, profiler) = create_profiler();
    let (records, callback_records) = SharedLog::create_pair();
    let builder = Buffer::builder().callback(move |batch| {
        for &record in batch {
            callback_records.push(record);
        }
    });
    let running_context = profiler.context().events(Kinds::DRIVER, &builder.build(64).unwrap()).start().unwrap();
    mock.play(rocscope_backend_mock::Workload::new(Scenario::Mixed).events(20_000));
    thread::scope(|scope| {
        for kinds in [Kinds::SPANS, Kinds::FAULT_EVENT | Kinds::UNMAP] {
            let (profiler, buffer) = (&profiler, Buffer::builder().callback(|_| ()).build(16).unwrap());
            scope.spawn(move || {
                for _ in 0..20 {
                    profiler.destroy(profiler.context().events(kinds, &buffer).start().unwrap()).unwrap();
                }
            });
        }
        while mock.step() {
            profiler.poll(50).unwrap();
        }
    });
    profiler.stop(running_context).unwrap();
    assert_eq!(Totals::of(&records.take()), mock.totals());
}

#[test]
fn a_backend_chosen_at_run_time_has_every_service() {
    let (mock, buffer) = (Mock::new(), create_pull_buffer());
    let profiler = std::sync::Arc::new(Profiler::new(Box::new(mock.clone()) as Box<dyn AnyBackend>));
    let counting = DeviceCounting::new([create_counter_config(&mock, 0, &["GPU_UTIL"])]).buffer(&buffer);
    let context = profiler.context().events(Kinds::FAULT, &buffer).trace(Kinds::RANGE, &buffer);
    let (context, _reader) = (context.count_device(counting).start().unwrap(), rocscope_core::Reader::spawn(&profiler));
    mock.emit(make_fault(mock.gpu(0), 1)).unwrap();
    wait_until(|| buffer.statistics().waiting == 1);
    mock.mark("here");
    profiler.sample(context, 0).unwrap();
    assert_eq!(
        Vec::from_iter(drain_records(&buffer).iter().map(Record::kind)),
        [Kind::Fault, Kind::Range, Kind::Counter]
    );
}
