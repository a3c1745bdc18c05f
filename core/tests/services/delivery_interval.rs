//! Delivery below the watermark, within the flush interval.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, channel};
use std::thread;
use std::time::Duration;

use rocscope_backend_mock::{Kernel, Method, Mock};
use rocscope_core::buffer::{Builder, CallbackThread, Policy};
use rocscope_core::counting::DeviceCounting;
use rocscope_core::{Buffer, Kind, Kinds, Profiler, Reader, Record};

use crate::support::*;

const POLICIES: [Policy; 2] = [Policy::Lossless, Policy::Discard];

/// Returns a buffer of 1,024 records, whose callback sends the kind of each record.
fn create_buffer(builder: Builder) -> (Buffer, Receiver<Kind>) {
    let (sender, kinds) = channel();
    let builder = builder.callback(move |batch| {
        for record in batch {
            _ = sender.send(record.kind());
        }
    });
    (builder.build(1024).unwrap(), kinds)
}

/// Produces one kind of record at a time, so that no kind relies on another to start the flush interval.
fn assert_each_kind_is_delivered(profiler: &Profiler<Mock>, builder: Builder, poll: impl Fn()) {
    let (buffer, kinds) = create_buffer(builder);
    let mock = profiler.backend();
    let context = profiler.context().events(Kinds::FAULT, &buffer).trace(Kinds::RUNTIME - Kinds::ARGUMENTS, &buffer);
    let counting = DeviceCounting::new([create_counter_config(mock, 0, &["SQ_WAVES_sum"])]).buffer(&buffer);
    let context = context.count_device(counting).start().unwrap();
    let expect_kind = |expected| assert_eq!(kinds.recv_timeout(TIMEOUT), Ok(expected));

    mock.emit(make_fault(mock.gpu(0), 1)).unwrap();
    poll();
    expect_kind(Kind::Fault);
    mock.call("hipDeviceSynchronize", &[]).unwrap();
    expect_kind(Kind::HipCall);
    mock.mark("step");
    expect_kind(Kind::Range);
    profiler.sample(context, 0).unwrap();
    expect_kind(Kind::Counter);
    mock.dispatch(&Kernel::new("fill")).unwrap();
    expect_kind(Kind::Dispatch);
    mock.remove_gpu(mock.gpu(0)).unwrap();
    poll();
    expect_kind(Kind::Loss);
}

#[test]
fn a_reader_delivers_each_kind_below_the_watermark() {
    for policy in POLICIES {
        let profiler = Arc::new(create_profiler().1);
        let _reader = Reader::spawn(&profiler).unwrap();
        assert_each_kind_is_delivered(&profiler, Buffer::builder().policy(policy), || {});
    }
}

#[test]
fn a_callback_thread_delivers_each_kind_below_the_watermark() {
    for policy in POLICIES {
        let (_, profiler) = create_profiler();
        let builder = Buffer::builder().policy(policy).thread(&CallbackThread::spawn().unwrap());
        assert_each_kind_is_delivered(&profiler, builder, || _ = profiler.poll(64).unwrap());
    }
}

#[test]
fn a_reader_delivers_dispatches_from_before_and_after_its_start() {
    let (mock, profiler) = create_profiler();
    let (profiler, (buffer, kinds)) = (Arc::new(profiler), create_buffer(Buffer::builder()));
    profiler.context().trace(Kinds::DISPATCH, &buffer).start().unwrap();
    let mut reader = None;
    for _ in 0..2 {
        for _ in 0..100 {
            mock.launch(&Kernel::new("fill")).unwrap();
        }
        reader.get_or_insert_with(|| Reader::spawn(&profiler).unwrap());
        for _ in 0..100 {
            assert_eq!(kinds.recv_timeout(TIMEOUT), Ok(Kind::Dispatch));
        }
    }
}

#[test]
fn a_reader_delivers_a_discarding_buffer_at_its_watermark() {
    let builder = Buffer::builder().policy(Policy::Discard).watermark(1).flush_interval(Duration::MAX);
    let (profiler, (buffer, kinds)) = (Arc::new(create_profiler().1), create_buffer(builder));
    let _reader = Reader::spawn(&profiler).unwrap();
    profiler.context().trace(Kinds::RANGE, &buffer).start().unwrap();
    profiler.backend().mark("step");
    assert_eq!(kinds.recv_timeout(TIMEOUT), Ok(Kind::Range));
}

#[test]
fn a_reader_sleeps_without_a_timeout_after_a_delivery() {
    let (profiler, (buffer, kinds)) = (Arc::new(create_profiler().1), create_buffer(Buffer::builder()));
    let mock = profiler.backend();
    profiler.context().trace(Kinds::RANGE, &buffer).start().unwrap();
    let _reader = Reader::spawn(&profiler).unwrap();
    mock.mark("step");
    assert_eq!(kinds.recv_timeout(TIMEOUT), Ok(Kind::Range));
    let wait_count = mock.call_count(Method::Wait);
    thread::sleep(Duration::from_millis(600));
    // One wait may return for a notification from before the delivery. The next one lasts.
    assert!(mock.call_count(Method::Wait) <= wait_count + 2);
}

#[test]
fn with_no_thread_a_poll_delivers_only_after_the_flush_interval() {
    let (mock, profiler) = create_profiler();
    let [(short_buffer, short_kinds), (endless_buffer, endless_kinds)] = [Duration::from_millis(1), Duration::MAX]
        .map(|interval| create_buffer(Buffer::builder().flush_interval(interval)));
    for buffer in [&short_buffer, &endless_buffer] {
        profiler.context().trace(Kinds::RANGE, buffer).start().unwrap();
    }
    mock.mark("step");
    wait_until(|| profiler.poll(64).unwrap().is_idle() && short_kinds.try_recv() == Ok(Kind::Range));
    assert!(endless_kinds.try_recv().is_err());
}

#[test]
fn a_long_flush_interval_does_not_delay_another_buffer_on_the_thread() {
    let thread = CallbackThread::spawn().unwrap();
    let (slow_buffer, slow_kinds) =
        create_buffer(Buffer::builder().thread(&thread).flush_interval(Duration::from_hours(1)));
    let (fast_buffer, fast_kinds) = create_buffer(Buffer::builder().thread(&thread));
    for buffer in [&slow_buffer, &fast_buffer] {
        buffer.push(&Record::EMPTY).unwrap();
    }
    assert_eq!(fast_kinds.recv_timeout(TIMEOUT), Ok(Record::EMPTY.kind()));
    assert!(slow_kinds.try_recv().is_err());
}
