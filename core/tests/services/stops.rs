//! The records that a context receives when it stops, also when a full buffer blocks the stop.

use rocscope_backend_mock::{Failure, Method, Mock, Preset};
use rocscope_core::record::UnpairedReason::{NoStart, StillOpen};
use rocscope_core::record::{EvictionTrigger, Loss, LossCause};
use rocscope_core::{Buffer, ContextId, ErrorKind, Kinds, Profiler, Record};

use crate::support::*;

fn start_fault_context(profiler: &Profiler<Mock>, buffer: &Buffer) -> ContextId {
    profiler.context().events(Kinds::FAULT, buffer).start().unwrap()
}

/// Retries the stop and drains `buffer` until the stop succeeds, and returns the records.
fn stop_and_drain(profiler: &Profiler<Mock>, context: ContextId, buffer: &Buffer) -> Vec<Record> {
    let mut records = Vec::new();
    while let Err(error) = profiler.stop(context) {
        assert_eq!(error.kind(), ErrorKind::BufferFull);
        records.extend(drain_records(buffer));
    }
    [records, drain_records(buffer)].concat()
}

#[test]
fn a_stopping_context_receives_the_open_spans_that_another_still_follows() {
    let ((mock, profiler), [stopped_buffer, running_buffer]) =
        (create_profiler_with_gpus(Preset::Mi210, 2), [create_pull_buffer(), create_pull_buffer()]);
    let context = profiler.context().gpus([mock.gpu(0)]).events(Kinds::FAULT, &stopped_buffer).start().unwrap();
    start_fault_context(&profiler, &running_buffer);
    for &gpu in mock.gpus().iter() {
        mock.emit(make_fault_start(gpu, 1)).unwrap();
    }
    profiler.stop(context).unwrap();
    mock.emit(make_fault_end(mock.gpu(0), 1)).unwrap();
    profiler.poll(100).unwrap();
    assert_eq!(drain_records(&stopped_buffer), [make_unpaired_fault(make_fault_start(mock.gpu(0), 1), StillOpen)]);
    assert_eq!(drain_records(&running_buffer), [make_fault(mock.gpu(0), 1).into()]);
}

#[test]
fn each_open_span_is_reported_once_when_two_stops_interleave() {
    let ((mock, profiler), small_buffer, [second, third]) =
        (create_profiler(), Buffer::new(7).unwrap(), [create_pull_buffer(), create_pull_buffer()]);
    let [first_id, second_id, _] =
        [&small_buffer, &second, &third].map(|buffer| start_fault_context(&profiler, buffer));
    let gpu = mock.gpu(0);
    for page in 0..300 {
        mock.emit(make_fault_start(gpu, page)).unwrap();
        profiler.poll(100).unwrap();
    }
    assert_eq!(unwrap_error_kind(profiler.stop(first_id)), ErrorKind::BufferFull);
    mock.emit(make_fault_end(gpu, 0)).unwrap();
    assert_eq!(unwrap_error_kind(profiler.stop(second_id)), ErrorKind::BufferFull);
    let open_spans = Vec::from_iter((0..300).map(|page| make_unpaired_fault(make_fault_start(gpu, page), StillOpen)));
    assert_eq!(stop_and_drain(&profiler, first_id, &small_buffer), open_spans);
    assert_eq!(
        stop_and_drain(&profiler, second_id, &second),
        [&[make_fault(gpu, 0).into()], &open_spans[1..]].concat()
    );
    assert_eq!(drain_records(&third), [make_fault(gpu, 0).into()]);
}

#[test]
fn a_blocked_stop_loses_nothing_and_blocks_only_starts_that_take_events() {
    let ((mock, profiler), buffer) = (create_profiler(), Buffer::new(2).unwrap());
    let context = start_fault_context(&profiler, &buffer);
    for page in 0..9 {
        mock.emit(make_fault(mock.gpu(0), page)).unwrap();
    }
    assert_eq!([profiler.destroy(context), profiler.start(context)].map(unwrap_error_kind), [ErrorKind::BufferFull; 2]);
    assert!(profiler.is_valid(context) && !profiler.is_active(context));
    profiler.context().trace(Kinds::RANGE, &create_pull_buffer()).start().unwrap();
    mock.emit(make_fault(mock.gpu(0), 99)).unwrap();
    assert_eq!(get_values(&stop_and_drain(&profiler, context, &buffer)), Vec::from_iter((0..9).map(|page| page << 12)));
    assert_eq!(mock.open_streams(), 0);
}

#[test]
fn polling_finishes_a_blocked_stop() {
    let ((mock, profiler), buffer) = (create_profiler(), Buffer::new(2).unwrap());
    let context = start_fault_context(&profiler, &buffer);
    for page in 0..3 {
        mock.emit(make_fault(mock.gpu(0), page)).unwrap();
    }
    assert_eq!(unwrap_error_kind(profiler.stop(context)), ErrorKind::BufferFull);
    assert_eq!(drain_records(&buffer).len(), 2);
    assert!(profiler.poll(100).unwrap().is_idle());
    assert_eq!((get_values(&drain_records(&buffer)), mock.open_streams()), (vec![0x2000], 0));
}

#[test]
fn no_span_pairs_across_an_interval_in_which_its_family_was_disabled() {
    for stream_count in [1, 4] {
        let (mock, buffer) = (Mock::builder().streams_per_gpu(stream_count).build(), create_pull_buffer());
        let (profiler, gpu) = (Profiler::new(mock.clone()), mock.gpu(0));
        profiler.context().events(Kinds::EVICTION, &create_pull_buffer()).start().unwrap();
        let context = start_fault_context(&profiler, &buffer);
        mock.emit(make_fault_start(gpu, 1)).unwrap();
        profiler.stop(context).and(profiler.start(context)).unwrap();
        mock.emit(make_fault_end(gpu, 1)).unwrap();
        profiler.poll(100).unwrap();
        assert_eq!(
            drain_records(&buffer),
            [
                make_unpaired_fault(make_fault_start(gpu, 1), StillOpen),
                make_unpaired_fault(make_fault_end(gpu, 1), NoStart)
            ]
        );
    }
}

#[test]
fn a_stop_empties_a_shared_stream_that_returns_short_reads() {
    let (mock, buffer) = (Mock::builder().short_reads(7).build(), create_pull_buffer());
    let profiler = Profiler::new(mock.clone());
    let [context, _] = [&buffer, &create_pull_buffer()].map(|buffer| start_fault_context(&profiler, buffer));
    for page in 0..5 {
        mock.emit(make_fault(mock.gpu(0), page)).unwrap();
    }
    profiler.stop(context).unwrap();
    assert_eq!(drain_records(&buffer).len(), 5);
}

#[test]
fn events_that_a_stop_reads_for_other_contexts_reach_their_callbacks() {
    let ((mock, profiler), (other, batches)) = (create_profiler(), create_channel_buffer(Buffer::builder(), 64));
    profiler.context().events(Kinds::EVICTION, &other).start().unwrap();
    let context = start_fault_context(&profiler, &create_pull_buffer());
    mock.emit(make_eviction(mock.gpu(0), EvictionTrigger::TTM)).unwrap();
    profiler.stop(context).unwrap();
    assert_eq!(batches.try_recv(), Ok(vec![1]));
}

#[test]
fn a_stop_that_cannot_read_fails_and_still_closes_its_spans_and_streams() {
    let ((mock, profiler), buffer) = (create_profiler(), create_pull_buffer());
    let context = start_fault_context(&profiler, &buffer);
    mock.emit(make_fault_start(mock.gpu(0), 1)).unwrap();
    profiler.poll(100).unwrap();
    for method in [Method::Read, Method::SetMask] {
        mock.fail(method, Failure::always(ErrorKind::Io));
    }
    assert_eq!(unwrap_error_kind(profiler.stop(context)), ErrorKind::Io);
    assert_eq!(
        (drain_records(&buffer), mock.open_streams()),
        (vec![make_unpaired_fault(make_fault_start(mock.gpu(0), 1), StillOpen)], 0)
    );
}

#[test]
fn dropping_a_profiler_delivers_the_remaining_events_or_counts_them_as_dropped() {
    let ((mock, profiler), small_buffer) = (create_profiler(), Buffer::new(2).unwrap());
    let (callback_buffer, batches) = create_channel_buffer(Buffer::builder(), 2);
    for buffer in [&small_buffer, &callback_buffer] {
        start_fault_context(&profiler, buffer);
    }
    for page in 0..9 {
        mock.emit(make_fault(mock.gpu(0), page)).unwrap();
    }
    drop(profiler);
    assert_eq!((batches.try_iter().flatten().count(), mock.open_streams()), (9, 0));
    assert!(matches!(drain_records(&small_buffer)[2..], [Record::Loss(Loss { cause: LossCause::Discarded(7), .. })]));
}
