//! Every interleaving, up to a number of preemptions, of small programs on the real code. A lost wake-up is a deadlock.
//!
//! Under loom a buffer has trays from 4 records on, and a tray holds 2.
#![cfg(loom)]

mod one_stream;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use loom::thread;
use one_stream::{FAULT_END, FAULT_START, OneStream};
use rocscope_core::buffer::{Builder, CallbackThread, Policy};
use rocscope_core::record::Dropped;
use rocscope_core::{Buffer, Kind, Kinds, Pid, Profiler, Record, Timestamp};

/// loom's waits never time out.
const NEVER: Duration = Duration::from_secs(3600);

type Seen = Arc<Mutex<Vec<Record>>>;

fn model(preemptions: usize, program: fn()) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = builder.preemption_bound.or(Some(preemptions));
    builder.check(move || thread::Builder::new().stack_size(1 << 16).spawn(program).unwrap().join().unwrap());
}

fn spawn(run: impl FnOnce() + Send + 'static) -> thread::JoinHandle<()> {
    thread::Builder::new().stack_size(1 << 16).spawn(run).unwrap()
}

fn produce(buffer: &Buffer, producer: u32, records: u64) {
    (0..records)
        .for_each(|count| buffer.push(&Dropped { time: Timestamp(0), pid: Pid(producer), count }.into()).unwrap());
}

fn producer(buffer: &Buffer, producer: u32, records: u64) -> thread::JoinHandle<()> {
    let buffer = buffer.clone();
    spawn(move || produce(&buffer, producer, records))
}

fn collecting(builder: Builder, capacity: usize) -> (Buffer, Seen) {
    let seen = Seen::default();
    let theirs = Arc::clone(&seen);
    (builder.callback(move |batch| theirs.lock().unwrap().extend(batch)).build(capacity).unwrap(), seen)
}

fn assert_each_in_order(records: &[Record], counts: [u64; 2]) {
    for (producer, count) in (0..).zip(counts) {
        let own = records.iter().filter(|record| record.pid() == Some(Pid(producer)));
        assert!(own.filter_map(Record::value).eq(0..count), "{records:?}");
    }
}

#[test]
fn producers_and_a_sleeping_consumer_wake_each_other() {
    model(2, || {
        let buffer = Buffer::builder().watermark(4).build(4).unwrap();
        let (producers, mut records) = ([producer(&buffer, 0, 5), producer(&buffer, 1, 3)], Vec::new());
        while records.len() < 8 && buffer.wait(NEVER) {
            buffer.drain(|batch| records.extend(batch));
        }
        producers.into_iter().for_each(|producer| producer.join().unwrap());
        assert_each_in_order(&records, [5, 3]);
    });
}

#[test]
fn discard_drops_only_from_a_full_buffer_and_counts_exactly() {
    model(3, || {
        let (buffer, mut delivered) = (Buffer::builder().policy(Policy::Discard).watermark(5).build(5).unwrap(), 0);
        let other = producer(&buffer, 1, 4);
        let mut drain = || {
            buffer.drain(|batch| {
                assert!(batch.dropped() == 0 || batch.len() == 6);
                delivered += batch.iter().filter(|record| record.kind() != Kind::Loss).count() as u64;
            })
        };
        produce(&buffer, 0, 3);
        drain();
        other.join().unwrap();
        drain();
        assert_eq!(delivered + buffer.statistics().dropped, 7);
    });
}

#[test]
fn producers_leave_no_due_batch_undelivered() {
    model(4, || {
        let (buffer, seen) = collecting(Buffer::builder().watermark(1), 2);
        let other = producer(&buffer, 1, 2);
        produce(&buffer, 0, 2);
        other.join().unwrap();
        assert_each_in_order(&seen.lock().unwrap(), [2, 2]);
    });
}

#[test]
fn a_flush_and_the_last_handle_wait_for_the_callback_thread() {
    model(2, || {
        let thread = CallbackThread::spawn().unwrap();
        let (buffer, seen) = collecting(Buffer::builder().thread(&thread).watermark(2), 2);
        let other = producer(&buffer, 1, 2);
        produce(&buffer, 0, 1);
        buffer.flush().unwrap();
        assert!(seen.lock().unwrap().iter().any(|record| record.pid() == Some(Pid(0))));
        drop(buffer);
        other.join().unwrap();
        assert_each_in_order(&seen.lock().unwrap(), [1, 2]);
        assert_eq!(Arc::strong_count(&seen), 1, "the callback is still alive");
    });
}

#[test]
fn a_destroy_delivers_exactly_the_records_that_were_accepted() {
    model(4, || {
        let (buffer, seen) = collecting(Buffer::builder().watermark(4), 4);
        let (theirs, accepted) = (buffer.clone(), Arc::new(Mutex::new(0)));
        let count = Arc::clone(&accepted);
        let other = spawn(move || {
            let pushed = (0..5).filter(|_| theirs.push(&Record::EMPTY).is_ok()).count();
            *count.lock().unwrap() = pushed;
        });
        buffer.destroy().unwrap();
        let delivered = seen.lock().unwrap().len();
        other.join().unwrap();
        assert_eq!(delivered, *accepted.lock().unwrap());
    });
}

fn profiler(lines: &'static [&'static str]) -> Arc<Profiler<OneStream>> {
    Arc::new(Profiler::with_open_spans(OneStream::new(lines), 2))
}

fn kinds(seen: &Seen) -> Vec<Kind> {
    seen.lock().unwrap().iter().map(Record::kind).collect()
}

#[test]
fn a_stop_that_races_a_poll_has_delivered_everything_when_it_returns() {
    model(2, || {
        let (profiler, (buffer, seen)) =
            (profiler(&[FAULT_START, FAULT_END, FAULT_START]), collecting(Buffer::builder(), 1));
        let context = profiler.context().events(Kinds::FAULT, &buffer).start().unwrap();
        let theirs = Arc::clone(&profiler);
        let poller = spawn(move || _ = theirs.poll(8).unwrap());
        profiler.stop(context).unwrap();
        assert_eq!((kinds(&seen), profiler.backend().is_open()), (vec![Kind::Fault, Kind::Unpaired], false));
        poller.join().unwrap();
    });
}

#[test]
fn a_start_that_races_another_contexts_stop_keeps_its_stream() {
    model(3, || {
        let (profiler, (buffer, seen)) = (profiler(&[FAULT_START]), collecting(Buffer::builder(), 2));
        let leaving = profiler.context().events(Kinds::FAULT, &buffer).start().unwrap();
        let coming = profiler.context().events(Kinds::FAULT, &Buffer::new(2).unwrap()).create().unwrap();
        let theirs = Arc::clone(&profiler);
        let starter = spawn(move || theirs.start(coming).unwrap());
        profiler.stop(leaving).unwrap();
        starter.join().unwrap();
        assert!(profiler.is_active(coming) && profiler.backend().is_open());
        assert_eq!(kinds(&seen), [Kind::Unpaired]);
    });
}

#[test]
fn a_start_and_a_stop_of_one_context_leave_its_stream_as_its_state() {
    model(3, || {
        let profiler = profiler(&[]);
        let context = profiler.context().events(Kinds::FAULT, &Buffer::new(2).unwrap()).start().unwrap();
        let theirs = Arc::clone(&profiler);
        let starter = spawn(move || theirs.start(context).unwrap());
        profiler.stop(context).unwrap();
        starter.join().unwrap();
        assert_eq!(profiler.is_active(context), profiler.backend().is_open());
    });
}
