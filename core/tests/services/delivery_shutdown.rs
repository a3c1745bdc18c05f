//! Full buffers and blocked callbacks never hang a producer or a shutdown, and the end of the callbacks is reported.

use std::sync::mpsc::{RecvTimeoutError, channel};
use std::sync::{Arc, Barrier, OnceLock};
use std::thread;
use std::time::Duration;

use rocscope_backend_mock::{Kernel, Mock};
use rocscope_core::buffer::CallbackThread;
use rocscope_core::record::{Loss, LossCause};
use rocscope_core::{Buffer, ErrorKind, Kinds, Reader, Record};

use crate::support::*;

const SHORT_TIMEOUT: Duration = Duration::from_millis(10);

/// Runs `function` on another thread, and fails instead of hanging if it does not return.
fn assert_returns(function: impl FnOnce() + Send + 'static) {
    let (sender, receiver) = channel::<()>();
    let thread = thread::spawn(move || {
        let _sender = sender;
        function();
    });
    assert_eq!(receiver.recv_timeout(2 * TIMEOUT), Err(RecvTimeoutError::Disconnected));
    thread.join().unwrap();
}

fn dispatch_kernels(mock: &Mock, kernel_count: usize) {
    for _ in 0..kernel_count {
        mock.dispatch(&Kernel::new("fill")).unwrap();
    }
}

/// Returns the number of records before the loss record, and the count in it.
fn drain_with_loss(buffer: &Buffer) -> (usize, u64) {
    let records = drain_records(buffer);
    let Some(Record::Loss(Loss { cause: LossCause::Discarded(count), .. })) = records.last() else {
        panic!("the batch does not end with a loss record: {records:?}");
    };
    (records.len() - 1, *count)
}

#[test]
fn a_pull_buffer_that_no_thread_drains_does_not_block_a_runtime_thread() {
    let ((mock, profiler), buffer) = (create_profiler(), Buffer::new(4).unwrap());
    profiler.context().trace(Kinds::DISPATCH, &buffer).start().unwrap();
    assert_returns(move || dispatch_kernels(&mock, 100));
    drop(profiler);
    assert_eq!(drain_with_loss(&buffer), (4, 96));
}

#[test]
fn a_thread_that_traces_and_drains_waits_only_once() {
    assert_returns(|| {
        let ((mock, profiler), buffer) = (create_profiler(), Buffer::new(4).unwrap());
        profiler.context().trace(Kinds::DISPATCH, &buffer).start().unwrap();
        // A wait of 2 s in each round would exceed the test's timeout.
        for _ in 0..100 {
            dispatch_kernels(&mock, 10);
            assert_eq!(drain_with_loss(&buffer), (4, 6));
        }
    });
}

#[test]
fn stopping_or_dropping_the_profiler_releases_a_producer_with_no_timeout() {
    for is_dropped in [false, true] {
        assert_returns(move || {
            let ((mock, profiler), buffer) =
                (create_profiler(), Buffer::builder().timeout(Duration::MAX).build(1).unwrap());
            let context = profiler.context().trace(Kinds::RANGE, &buffer).start().unwrap();
            let barrier = Barrier::new(2);
            thread::scope(|scope| {
                scope.spawn(|| {
                    let ranges = ["first", "second", "third"].map(|label| mock.free_range(label));
                    barrier.wait();
                    drop(ranges);
                });
                barrier.wait();
                wait_until(|| buffer.statistics().waiting == 1);
                if is_dropped { drop(profiler) } else { profiler.stop(context).unwrap() }
            });
            assert_eq!(drain_with_loss(&buffer), (1, 2));
        });
    }
}

#[test]
fn a_restarted_context_waits_for_its_consumer_again() {
    let ((mock, profiler), buffer) = (create_profiler(), Buffer::builder().timeout(TIMEOUT).build(1).unwrap());
    let context = profiler.context().trace(Kinds::DISPATCH, &buffer).start().unwrap();
    profiler.stop(context).and(profiler.start(context)).unwrap();
    thread::scope(|scope| {
        scope.spawn(|| dispatch_kernels(&mock, 200));
        for _ in 0..200 {
            assert!(buffer.wait(TIMEOUT));
            assert_eq!(buffer.drain(|_| {}), 1);
        }
    });
    assert_eq!(buffer.statistics().dropped, 0);
}

#[test]
fn producers_wait_again_after_a_consumer_has_called_wait() {
    let buffer = Buffer::new(1).unwrap();
    push_numbers(&buffer, [0]);
    assert_eq!(unwrap_error_kind(buffer.push(&Record::EMPTY)), ErrorKind::BufferFull);
    assert!(buffer.wait(TIMEOUT));
    assert_eq!(drain_with_loss(&buffer), (1, 1));
    thread::scope(|scope| {
        scope.spawn(|| push_numbers(&buffer, 0..50));
        for expected in 0..50 {
            assert!(buffer.wait(TIMEOUT));
            assert_eq!(get_values(&drain_records(&buffer)), [expected]);
        }
    });
}

#[test]
fn two_callbacks_that_overfill_each_others_buffer_do_not_deadlock() {
    assert_returns(|| {
        let (buffers, barrier) = (Arc::new(OnceLock::<[Buffer; 2]>::new()), Arc::new(Barrier::new(2)));
        let create_buffer = |other_index: usize| {
            let (buffers, barrier) = (Arc::clone(&buffers), Arc::clone(&barrier));
            let builder = Buffer::builder().thread(&CallbackThread::spawn().unwrap()).timeout(SHORT_TIMEOUT);
            let builder = builder.callback(move |batch| {
                if get_values(&batch) == [7] {
                    barrier.wait();
                    for _ in 0..3 {
                        _ = buffers.get().unwrap()[other_index].push(&Record::EMPTY);
                    }
                    barrier.wait();
                }
            });
            builder.build(1).unwrap()
        };
        let buffers = buffers.get_or_init(|| [create_buffer(1), create_buffer(0)]);
        for buffer in buffers {
            push_numbers(buffer, [7]);
        }
        for buffer in buffers {
            wait_until(|| buffer.statistics().delivered == 2);
            assert_eq!(buffer.statistics().dropped, 2);
        }
        for buffer in buffers {
            buffer.destroy().unwrap();
        }
    });
}

#[test]
fn dropping_the_profiler_returns_while_a_callback_thread_is_blocked() {
    let ((mock, profiler), (release_sender, release_receiver)) = (create_profiler(), channel::<()>());
    let (count_sender, counts) = channel();
    let builder = Buffer::builder().thread(&CallbackThread::spawn().unwrap()).callback(move |batch| {
        _ = release_receiver.recv();
        count_sender.send(batch.len()).unwrap();
    });
    profiler.context().trace(Kinds::DISPATCH, &builder.build(64).unwrap()).start().unwrap();
    dispatch_kernels(&mock, 3);
    assert_returns(move || drop(profiler));
    drop(release_sender);
    // The records are still delivered, and the channel closes when the callback is dropped.
    assert_eq!(counts.iter().sum::<usize>(), 3);
}

#[test]
fn dropping_a_reader_returns_while_its_callback_is_blocked() {
    let profiler = Arc::new(create_profiler().1);
    let ((release_sender, release_receiver), (entry_sender, entries)) = (channel::<()>(), channel());
    let builder = Buffer::builder().callback(move |_| _ = (entry_sender.send(()), release_receiver.recv()));
    profiler.context().trace(Kinds::RANGE, &builder.build(64).unwrap()).start().unwrap();
    let reader = Reader::spawn(&profiler).unwrap();
    profiler.backend().mark("step");
    entries.recv_timeout(TIMEOUT).unwrap();
    assert_returns(move || drop(reader));
    drop(release_sender);
    wait_until(|| Arc::strong_count(&profiler) == 1);
}

#[test]
fn on_end_runs_once_after_the_last_batch_and_the_drop_of_the_callback() {
    for is_destroyed_by_callback in [false, true] {
        for builder in [Buffer::builder(), Buffer::builder().thread(&CallbackThread::spawn().unwrap())] {
            let (sender, steps) = channel();
            let (drop_sender, end_sender) = (sender.clone(), sender.clone());
            let drop_guard = OnDrop(move || drop_sender.send("dropped").unwrap());
            let builder = builder.on_end(move || end_sender.send("ended").unwrap()).callback(move |batch| {
                let _captured = &drop_guard;
                if is_destroyed_by_callback {
                    _ = batch.buffer().destroy();
                }
                sender.send("batch").unwrap();
            });
            let buffer = builder.build(8).unwrap();
            push_numbers(&buffer, [0]);
            _ = buffer.flush();
            drop(buffer);
            assert_eq!(Vec::from_iter(steps), ["batch", "dropped", "ended"]);
        }
    }
}

#[test]
fn destroy_ends_a_callback_that_owns_a_handle_to_its_buffer() {
    let (own_handle, (sender, ends)) = (Arc::new(OnceLock::new()), channel());
    let captured_handle = Arc::clone(&own_handle);
    let builder = Buffer::builder().callback(move |_| _ = (&captured_handle,));
    let buffer = builder.on_end(move || sender.send(()).unwrap()).build(8).unwrap();
    own_handle.set(buffer.clone()).unwrap();
    buffer.destroy().unwrap();
    assert_eq!((ends.try_recv(), Arc::strong_count(&own_handle)), (Ok(()), 1));
}
