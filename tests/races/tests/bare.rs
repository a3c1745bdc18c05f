//! The core without `std`: with no allocator, and with the feature `mock` with one.

mod one_stream;

use std::sync::Mutex;
use std::thread;

use one_stream::{FAULT_END, FAULT_START, OneStream};
use rocscope_core::buffer::{Batch, Policy, StaticBuffer};
use rocscope_core::record::Dropped;
use rocscope_core::{Buffer, ErrorKind, Kind, Kinds, Pid, PollStatus, Profiler, Record, StaticProfiler, Timestamp};

fn kinds(buffer: &Buffer) -> Vec<Kind> {
    let mut kinds = Vec::new();
    buffer.drain(|batch| kinds.extend(batch.iter().map(Record::kind)));
    kinds
}

#[test]
fn a_static_profiler_pairs_blocks_and_stops() {
    static PROFILER: StaticProfiler<1, 4> = StaticProfiler::new();
    static BUFFER: StaticBuffer<2> = StaticBuffer::new();
    let machine = OneStream::new(&[FAULT_START, FAULT_END, FAULT_START, FAULT_END, FAULT_START]);
    let profiler = Profiler::new_static(&machine, &PROFILER).unwrap();
    let buffer = Buffer::builder().build_static(&BUFFER).unwrap();
    let context = profiler.context().events(Kinds::FAULT, &buffer).start().unwrap();
    assert_eq!(profiler.poll(100).unwrap().status, PollStatus::Blocked);
    assert_eq!(kinds(&buffer), [Kind::Fault]);
    assert_eq!(profiler.stop(context).unwrap_err().kind(), ErrorKind::BufferFull);
    assert_eq!(kinds(&buffer), [Kind::Fault]);
    profiler.stop(context).unwrap();
    assert_eq!((kinds(&buffer), machine.is_open()), (vec![Kind::Unpaired], false));
    assert_eq!(Profiler::new_static(&machine, &PROFILER).unwrap_err().kind(), ErrorKind::Conflict);
}

#[test]
fn spinning_producers_lose_nothing_and_the_last_handle_delivers() {
    static BUFFER: StaticBuffer<512> = StaticBuffer::new();
    static NEXT: Mutex<[u64; 2]> = Mutex::new([0; 2]);
    fn check(batch: Batch<'_>) {
        let mut next = NEXT.lock().unwrap();
        for record in batch {
            let next = &mut next[record.pid().unwrap().0 as usize];
            assert_eq!(record.value(), Some(*next));
            *next += 1;
        }
        let _ = batch.buffer().flush();
    }
    let buffer = Buffer::builder().callback_fn(check).build_static(&BUFFER).unwrap();
    let push = |pid, count| buffer.push(&Dropped { time: Timestamp(0), pid, count }.into()).unwrap();
    thread::scope(|scope| {
        (0..2).for_each(|n| _ = scope.spawn(move || (0..10_001).for_each(|count| push(Pid(n), count))))
    });
    drop(buffer);
    assert_eq!(*NEXT.lock().unwrap(), [10_001; 2]);
}

#[test]
fn discard_counts_exactly() {
    static BUFFER: StaticBuffer<3> = StaticBuffer::new();
    let buffer = Buffer::builder().policy(Policy::Discard).build_static(&BUFFER).unwrap();
    (0..5).for_each(|_| buffer.push(&Record::EMPTY).unwrap());
    assert_eq!((kinds(&buffer), buffer.statistics().dropped), (vec![Kind::Dropped, Kind::Dropped, Kind::Loss], 3));
}

#[cfg(not(feature = "mock"))]
#[test]
fn with_no_allocator_a_filter_holds_32_values() {
    static PROFILER: StaticProfiler<1, 4> = StaticProfiler::new();
    let profiler = Profiler::new_static(OneStream::new(&[]), &PROFILER).unwrap();
    profiler.context().pids((0..32).map(Pid)).create().unwrap();
    assert_eq!(profiler.context().pids((0..33).map(Pid)).create().unwrap_err().kind(), ErrorKind::OutOfResources);
}

#[cfg(feature = "mock")]
#[test]
fn with_an_allocator_calls_are_traced() {
    let (mock, buffer) = (rocscope_backend_mock::Mock::new(), Buffer::new(8).unwrap());
    let profiler = Profiler::new(mock.clone());
    let context = profiler.context().trace(Kinds::RUNTIME, &buffer).start().unwrap();
    profiler.push_external_id(context, 9).and(mock.call("hipDeviceSynchronize", &[])).unwrap();
    assert_eq!(buffer.drain(|batch| assert!(matches!(batch[0], Record::Call(c) if c.correlation.external == 9))), 1);
}
