//! Buffer callbacks: reentrant calls, their threads, and their panics.

use std::panic::{AssertUnwindSafe, catch_unwind, panic_any};
use std::sync::mpsc::channel;
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::Duration;

use rocscope_core::buffer::{Builder, CallbackThread, Policy};
use rocscope_core::{Buffer, ErrorKind, Kinds, Record, ThreadHooks};

use crate::support::*;

/// Returns one builder without a callback thread, and one with it.
fn create_builders() -> [Builder; 2] {
    [Buffer::builder(), Buffer::builder().thread(&CallbackThread::spawn().unwrap())]
}

#[test]
fn a_callback_can_push_to_and_flush_its_own_buffer() {
    for builder in create_builders() {
        let (sender, batches) = channel();
        let buffer = builder.callback(move |batch| {
            let value = get_values(&batch)[0];
            if value < 3 {
                push_numbers(batch.buffer(), [value + 1]);
                batch.buffer().flush().unwrap();
            }
            sender.send(value).unwrap();
        });
        let buffer = buffer.build(8).unwrap();
        push_numbers(&buffer, [0]);
        buffer.flush().unwrap();
        assert_eq!([(); 4].map(|()| batches.recv_timeout(TIMEOUT).unwrap()), [0, 1, 2, 3]);
    }
}

#[test]
fn a_callback_can_destroy_its_own_buffer_and_receives_the_remaining_records() {
    for builder in create_builders() {
        let (sender, batches) = channel();
        let buffer = builder.callback(move |batch| {
            if get_values(&batch) == [0] {
                push_numbers(batch.buffer(), [1, 2]);
                batch.buffer().destroy().unwrap();
            }
            sender.send(get_values(&batch)).unwrap();
        });
        let buffer = buffer.build(8).unwrap();
        push_numbers(&buffer, [0]);
        buffer.flush().unwrap();
        // The channel closes only when the callback is dropped.
        assert_eq!(Vec::from_iter(batches), [vec![0], vec![1, 2]]);
    }
}

#[test]
fn a_callback_that_overfills_its_own_buffer_gets_an_error_and_the_drop_is_counted() {
    for builder in create_builders() {
        let (log, callback_log) = SharedLog::create_pair();
        let buffer = builder.callback(move |batch| {
            if batch[0] == make_numbered_record(0, 9) {
                for _ in 0..3 {
                    callback_log.push(batch.buffer().push(&Record::EMPTY).map_err(|error| error.kind()));
                }
            }
        });
        let buffer = buffer.build(2).unwrap();
        push_numbers(&buffer, [9]);
        buffer.flush().unwrap();
        assert_eq!((log.take(), buffer.statistics().dropped), (vec![Ok(()), Ok(()), Err(ErrorKind::BufferFull)], 1));
    }
}

#[test]
fn callbacks_on_two_threads_can_flush_each_other() {
    let (buffers, barrier) = (Arc::new(OnceLock::<[Buffer; 2]>::new()), Arc::new(std::sync::Barrier::new(2)));
    let create_buffer = |other_index: usize| {
        let (buffers, barrier) = (Arc::clone(&buffers), Arc::clone(&barrier));
        let builder = Buffer::builder().thread(&CallbackThread::spawn().unwrap()).watermark(1);
        let builder = builder.callback(move |_| {
            barrier.wait();
            buffers.get().unwrap()[other_index].flush().unwrap();
            barrier.wait();
        });
        builder.build(4).unwrap()
    };
    let buffers = buffers.get_or_init(|| [create_buffer(1), create_buffer(0)]);
    for buffer in buffers {
        push_numbers(buffer, [0]);
    }
    for buffer in buffers {
        buffer.flush().unwrap();
    }
    for buffer in buffers {
        buffer.destroy().unwrap();
    }
    assert_eq!(buffers.each_ref().map(|buffer| buffer.statistics().panics), [0, 0]);
}

#[test]
fn dropping_the_last_handle_waits_for_the_last_batch_and_the_drop_of_the_callback() {
    for builder in create_builders() {
        let (log, callback_log) = SharedLog::create_pair();
        let callback_log = Arc::new(callback_log);
        let drop_log = Arc::clone(&callback_log);
        let drop_guard = OnDrop(move || {
            thread::sleep(Duration::from_millis(10));
            drop_log.push(99);
        });
        let buffer = builder.watermark(2).callback(move |batch| {
            let _captured = &drop_guard;
            thread::sleep(Duration::from_millis(10));
            for value in get_values(&batch) {
                callback_log.push(value);
            }
        });
        push_numbers(&buffer.build(8).unwrap(), 0..3);
        assert_eq!(log.take(), [0, 1, 2, 99]);
    }
}

#[test]
fn a_batch_that_becomes_due_during_a_callback_is_delivered() {
    let ((entry_sender, entry_receiver), (sender, batches)) = (channel(), channel());
    let buffer = Buffer::builder().watermark(1).callback(move |batch| {
        entry_sender.send(()).unwrap();
        thread::sleep(Duration::from_millis(20));
        sender.send(get_values(&batch)).unwrap();
    });
    let buffer = buffer.build(8).unwrap();
    thread::scope(|scope| {
        scope.spawn(|| push_numbers(&buffer, [0]));
        entry_receiver.recv().unwrap();
        push_numbers(&buffer, [1]);
    });
    assert_eq!(Vec::from_iter(batches.try_iter()), [[0], [1]]);
}

#[test]
fn a_blocked_consumer_never_blocks_a_discarding_producer() {
    let ((entry_sender, entry_receiver), (release_sender, release_receiver)) = (channel(), channel::<()>());
    let buffer = Buffer::builder().policy(Policy::Discard).watermark(1).thread(&CallbackThread::spawn().unwrap());
    let buffer = buffer.callback(move |_| _ = (entry_sender.send(()), release_receiver.recv())).build(4).unwrap();
    push_numbers(&buffer, [0]);
    entry_receiver.recv().unwrap();
    push_numbers(&buffer, 0..100);
    drop(release_sender);
    buffer.flush().unwrap();
    assert_eq!((buffer.statistics().delivered, buffer.statistics().dropped), (5, 96));
}

#[test]
fn no_panic_terminates_a_shared_callback_thread() {
    let thread = CallbackThread::spawn().unwrap();
    let create_builder = || Buffer::builder().thread(&thread).watermark(1);
    let panicking_buffer = create_builder().callback(|_| panic!("intentional panic")).build(4).unwrap();
    let panicking_payload_buffer =
        create_builder().callback(|_| panic_any(OnDrop(|| panic!("intentional panic")))).build(4).unwrap();
    let panicking_guard = OnDrop(|| panic!("intentional panic"));
    let panicking_drop_buffer =
        create_builder().callback(move |batch| _ = (&panicking_guard, batch.buffer().destroy())).build(4).unwrap();
    let (healthy_buffer, batches) = create_channel_buffer(create_builder(), 4);
    for buffer in [&panicking_buffer, &panicking_payload_buffer, &panicking_drop_buffer, &healthy_buffer] {
        push_numbers(buffer, [5]);
    }
    assert_eq!(batches.recv_timeout(TIMEOUT), Ok(vec![5]));
    push_numbers(&panicking_buffer, [6]);
    panicking_buffer.flush().unwrap();
    assert_eq!([panicking_buffer, panicking_payload_buffer].map(|buffer| buffer.statistics().panics), [2, 1]);
}

#[test]
fn a_panic_in_a_drain_reaches_the_caller_and_leaves_the_buffer_usable() {
    let buffer = create_pull_buffer();
    push_numbers(&buffer, [0]);
    assert!(catch_unwind(AssertUnwindSafe(|| buffer.drain(|_| panic!("intentional panic")))).is_err());
    push_numbers(&buffer, [1]);
    assert_eq!(get_values(&drain_records(&buffer)), [1]);
}

#[test]
fn buffers_run_on_the_thread_that_they_are_assigned_to() {
    let threads = [(); 2].map(|()| CallbackThread::spawn().unwrap());
    let [first_id, second_id, third_id] = [0, 0, 1].map(|index| {
        let (log, callback_log) = SharedLog::create_pair();
        let buffer =
            Buffer::builder().thread(&threads[index]).callback(move |_| callback_log.push(thread::current().id()));
        push_numbers(&buffer.build(4).unwrap(), [0]);
        log.take()[0]
    });
    assert!(first_id == second_id && second_id != third_id && ![first_id, third_id].contains(&thread::current().id()));
}

#[test]
fn hooks_run_on_the_creating_thread_around_each_creation() {
    struct RecordingHooks(SharedLog<String>, thread::ThreadId);
    impl ThreadHooks for RecordingHooks {
        fn before(&self, name: &str) {
            assert_eq!(thread::current().id(), self.1);
            self.0.push(format!("before {name}"));
        }

        fn after(&self, name: &str) {
            self.0.push(format!("after {name}"));
        }
    }
    let hooks = RecordingHooks(SharedLog::create_pair().0, thread::current().id());
    CallbackThread::spawn_with(&hooks).unwrap();
    rocscope_core::Reader::spawn_with(&Arc::new(create_profiler().1), &hooks).unwrap();
    let expected =
        ["before rocscope-buffer", "after rocscope-buffer", "before rocscope-reader", "after rocscope-reader"];
    assert_eq!(hooks.0.take(), expected);
}

#[test]
fn a_callback_can_poll_and_destroy_its_own_context() {
    for builder in create_builders() {
        let ((mock, profiler), context) = (create_profiler(), Arc::new(OnceLock::new()));
        let (profiler, (sender, batches)) = (Arc::new(profiler), channel());
        let (callback_profiler, callback_context) = (Arc::clone(&profiler), Arc::clone(&context));
        let buffer = builder.watermark(1).callback(move |batch| {
            callback_profiler.poll(16).unwrap();
            sender.send((get_values(&batch), callback_profiler.destroy(*callback_context.get().unwrap()))).unwrap();
        });
        context.set(profiler.context().events(Kinds::FAULT, &buffer.build(8).unwrap()).start().unwrap()).unwrap();
        mock.emit(make_fault(mock.gpu(0), 1)).unwrap();
        profiler.poll(16).unwrap();
        assert_eq!(batches.recv_timeout(TIMEOUT), Ok((vec![0x1000], Ok(()))));
        assert_eq!(mock.open_streams(), 0);
    }
}

#[test]
fn destructors_of_callbacks_can_use_the_profiler() {
    let (profiler, (log, callback_log)) = (Arc::new(create_profiler().1), SharedLog::create_pair());
    let callback_log = Arc::new(callback_log);
    let create_drop_guard = || {
        let (profiler, log) = (Arc::clone(&profiler), Arc::clone(&callback_log));
        OnDrop(move || log.push(profiler.context().start().and_then(|context| profiler.destroy(context))))
    };
    let build_context = || {
        let (buffer_guard, context_guard) = (create_drop_guard(), create_drop_guard());
        let buffer = Buffer::builder().callback(move |_| _ = (&buffer_guard,)).build(4).unwrap();
        profiler.context().events(Kinds::FAULT, &buffer).on_trace(Kinds::RANGE, move |_, _| _ = (&context_guard,))
    };
    profiler.destroy(build_context().start().unwrap()).unwrap();
    assert!(build_context().operations(rocscope_core::Kind::Fault, [99]).create().is_err());
    assert_eq!(log.take(), vec![Ok(()); 4]);
}
