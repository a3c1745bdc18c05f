//! Capacities, policies and statistics.

use std::thread;
use std::time::Duration;

use rocscope_core::buffer::{CallbackThread, Policy, StaticBuffer};
use rocscope_core::record::{Loss, LossCause};
use rocscope_core::{Buffer, ErrorKind, Kinds, Record};

use crate::support::*;

/// Only the second is large enough for per-thread batches.
const CAPACITIES: [u64; 2] = [10, 2000];

#[test]
fn invalid_options_are_rejected() {
    let thread = CallbackThread::spawn().unwrap();
    let results = [
        Buffer::new(0),
        Buffer::new(Buffer::MAX_CAPACITY + 1),
        Buffer::new(usize::MAX),
        Buffer::builder().watermark(9).build(8),
        Buffer::builder().thread(&thread).build(8),
        Buffer::builder().on_end(|| {}).build(8),
        Buffer::builder().build_in(&mut []),
    ];
    assert_eq!(results.map(unwrap_error_kind), [ErrorKind::InvalidArgument; 7]);
}

#[test]
fn discard_keeps_the_oldest_and_counts_the_rest_exactly() {
    for capacity in CAPACITIES {
        let buffer = Buffer::builder().policy(Policy::Discard).build(capacity as usize).unwrap();
        for round in 1..=3 {
            push_numbers(&buffer, 0..capacity + 7);
            buffer.drain(|batch| {
                assert_eq!((get_values(&batch), batch.dropped()), ((0..capacity).collect(), 7));
                assert!(matches!(batch.last(), Some(Record::Loss(Loss { cause: LossCause::Discarded(7), .. }))));
            });
            let statistics = buffer.statistics();
            assert_eq!(
                (statistics.delivered, statistics.dropped, statistics.waiting),
                (round * capacity, round * 7, 0)
            );
        }
        push_numbers(&buffer, [1]);
        assert_eq!(drain_records(&buffer), [make_numbered_record(0, 1)]);
    }
}

#[test]
fn slots_reserved_for_other_threads_cause_no_drop() {
    let buffer = Buffer::builder().policy(Policy::Discard).build(2000).unwrap();
    for _ in 0..40 {
        thread::scope(|scope| _ = scope.spawn(|| push_numbers(&buffer, 0..3)));
    }
    push_numbers(&buffer, 120..2001);
    assert_eq!((buffer.statistics().waiting, buffer.statistics().dropped), (2000, 1));
}

#[test]
fn a_batch_is_delivered_exactly_at_the_watermark() {
    for capacity in CAPACITIES {
        for watermark in [1, 3, capacity / 2, capacity] {
            let (buffer, batches) =
                create_channel_buffer(Buffer::builder().watermark(watermark as usize), capacity as usize);
            for first_value in [0, watermark] {
                push_numbers(&buffer, first_value..first_value + watermark - 1);
                assert!(batches.try_recv().is_err());
                push_numbers(&buffer, [first_value + watermark - 1]);
                assert_eq!(batches.try_recv(), Ok((first_value..first_value + watermark).collect()));
            }
        }
    }
}

#[test]
fn a_flush_delivers_the_queued_records_and_never_an_empty_batch() {
    for capacity in CAPACITIES {
        let (buffer, batches) = create_channel_buffer(Buffer::builder(), capacity as usize);
        buffer.flush().unwrap();
        thread::scope(|scope| _ = scope.spawn(|| push_numbers(&buffer, 0..3)));
        buffer.flush().unwrap();
        buffer.flush().unwrap();
        assert_eq!(Vec::from_iter(batches.try_iter()), [[0, 1, 2]]);
    }
}

#[test]
fn a_destroyed_buffer_rejects_every_operation_except_drain() {
    for capacity in CAPACITIES {
        let (buffer, (_, profiler)) = (Buffer::new(capacity as usize).unwrap(), create_profiler());
        push_numbers(&buffer, 0..3);
        buffer.destroy().unwrap();
        let context = profiler.context().events(Kinds::FAULT, &buffer).create().map(drop);
        let results = [buffer.push(&Record::EMPTY), buffer.flush(), buffer.destroy(), context];
        assert_eq!(results.map(unwrap_error_kind), [ErrorKind::BufferDestroyed; 4]);
        assert_eq!(get_values(&drain_records(&buffer)), [0, 1, 2]);
    }
}

#[test]
fn destroying_releases_a_waiting_producer_and_a_waiting_consumer() {
    let (full_buffer, empty_buffer) =
        (Buffer::builder().timeout(Duration::MAX).build(1).unwrap(), Buffer::new(1).unwrap());
    push_numbers(&full_buffer, [0]);
    thread::scope(|scope| {
        let (producer, consumer) =
            (scope.spawn(|| full_buffer.push(&Record::EMPTY)), scope.spawn(|| empty_buffer.wait(Duration::MAX)));
        thread::sleep(Duration::from_millis(20));
        full_buffer.destroy().and(empty_buffer.destroy()).unwrap();
        assert_eq!(unwrap_error_kind(producer.join().unwrap()), ErrorKind::BufferDestroyed);
        assert!(!consumer.join().unwrap());
    });
}

#[test]
fn a_wait_that_times_out_returns_whether_records_are_queued() {
    let buffer = create_pull_buffer();
    assert!(!buffer.wait(Duration::ZERO));
    push_numbers(&buffer, 0..2);
    assert!(buffer.wait(Duration::from_millis(1)));
}

#[test]
fn a_producer_waits_for_a_slow_consumer_within_its_timeout() {
    let buffer = Buffer::builder().timeout(TIMEOUT).build(1).unwrap();
    thread::scope(|scope| {
        scope.spawn(|| {
            assert!(buffer.wait(TIMEOUT));
            // Longer than the default timeout.
            thread::sleep(Duration::from_millis(2200));
            assert_eq!(get_values(&drain_records(&buffer)), [0]);
        });
        push_numbers(&buffer, 0..2);
    });
    assert_eq!(drain_records(&buffer), [make_numbered_record(0, 1)]);
}

#[test]
fn storage_can_be_borrowed_or_static_and_is_usable_once() {
    static STORAGE: StaticBuffer<4> = StaticBuffer::new();
    let create_builder = || Buffer::builder().policy(Policy::Discard);
    for buffer in [create_builder().build_static(&STORAGE), create_builder().build_in(vec![Record::EMPTY; 9].leak())] {
        let buffer = buffer.unwrap();
        push_numbers(&buffer, 0..5);
        assert_eq!((get_values(&drain_records(&buffer)), buffer.statistics().dropped), (vec![0, 1, 2], 2));
    }
    assert_eq!(unwrap_error_kind(create_builder().build_static(&STORAGE)), ErrorKind::Conflict);
}

#[test]
fn a_discarding_buffer_counts_only_the_records_that_its_context_selects() {
    let ((mock, profiler), buffer) = (create_profiler(), Buffer::builder().policy(Policy::Discard).build(3).unwrap());
    profiler.context().events(Kinds::FAULT, &buffer).start().unwrap();
    profiler.context().events(Kinds::DRIVER, &create_pull_buffer()).start().unwrap();
    for page in 0..8 {
        mock.emit(make_fault(mock.gpu(0), page)).unwrap();
    }
    assert!(profiler.poll(1000).unwrap().is_idle());
    assert_eq!((get_values(&drain_records(&buffer)), buffer.statistics().dropped), (vec![0, 0x1000, 0x2000], 5));
}
