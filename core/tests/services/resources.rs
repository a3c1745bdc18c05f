//! Allocations on the hot paths, and resource leaks.
#![allow(unsafe_code, reason = "an allocator cannot be written without it")]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use rocscope_backend_mock::Mock;
use rocscope_core::counting::DeviceCounting;
use rocscope_core::record::{Api, RangeStyle};
use rocscope_core::tracing::{CallSite, RuntimeHooks, Tracer};
use rocscope_core::{Agent, Backend, Buffer, Kinds, Profiler, Result, Timestamp};

use crate::support::*;

thread_local!(static ALLOCATION_COUNT: Cell<usize> = const { Cell::new(0) });
static ALLOCATED_BYTES: AtomicUsize = AtomicUsize::new(0);

struct CountingAllocator;

// SAFETY: every request goes to the system's allocator unchanged.
unsafe impl GlobalAlloc for CountingAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATION_COUNT.set(ALLOCATION_COUNT.get() + 1);
        ALLOCATED_BYTES.fetch_add(layout.size(), Relaxed);
        // SAFETY: the caller guarantees the preconditions of `GlobalAlloc`.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        ALLOCATED_BYTES.fetch_sub(layout.size(), Relaxed);
        // SAFETY: as above.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: CountingAllocator = CountingAllocator;

fn count_allocations(action: impl FnOnce()) -> usize {
    let before = ALLOCATION_COUNT.get();
    action();
    ALLOCATION_COUNT.get() - before
}

#[test]
fn the_event_path_allocates_nothing_with_any_delivery() {
    let ((mock, profiler), pull_buffer) = (create_profiler(), create_pull_buffer());
    let thread = rocscope_core::buffer::CallbackThread::spawn().unwrap();
    let callback_buffers = [Buffer::builder(), Buffer::builder().thread(&thread)]
        .map(|builder| builder.callback(|_| ()).build(16).unwrap());
    profiler.context().events(Kinds::DRIVER, &pull_buffer).start().unwrap();
    for buffer in &callback_buffers {
        profiler.context().events(Kinds::FAULT, buffer).pids([PID]).start().unwrap();
    }
    // The first call of `thread::current` may allocate the handle.
    let _ = std::thread::current();
    for _ in 0..50 {
        for page in 0..10 {
            mock.emit(make_fault(mock.gpu(0), page)).unwrap();
        }
        assert_eq!(count_allocations(|| while !profiler.poll(100).unwrap().is_idle() {}), 0);
        assert_eq!(count_allocations(|| assert_eq!(pull_buffer.drain(|_| ()), 30)), 0);
    }
}

/// The mock, with a tracer that the test calls directly.
struct DirectTracerBackend(Mock, Tracer);

impl Backend for DirectTracerBackend {
    fn agents(&self) -> &[Agent] {
        self.0.agents()
    }

    fn now(&self) -> Timestamp {
        self.0.now()
    }

    fn capabilities(&self) -> rocscope_core::backend::Capabilities {
        self.0.capabilities()
    }
}

impl RuntimeHooks for DirectTracerBackend {
    fn attach(&self) -> Result<Tracer> {
        Ok(self.1.clone())
    }

    fn detach(&self) {}

    fn current_thread(&self) -> rocscope_core::record::Thread {
        self.0.current_thread()
    }

    fn function(&self, api: Api, operation: u32) -> Option<rocscope_core::tracing::Function> {
        self.0.function(api, operation)
    }

    fn function_count(&self, api: Api) -> u32 {
        self.0.function_count(api)
    }

    fn kernel(&self, id: rocscope_core::KernelId) -> Option<std::sync::Arc<rocscope_core::Symbol>> {
        self.0.kernel(id)
    }
}

#[test]
fn a_traced_call_and_a_known_range_allocate_nothing() {
    let (mock, tracer) = (Mock::new(), Tracer::default());
    let (profiler, buffer) =
        (Profiler::new(DirectTracerBackend(mock.clone(), tracer.clone())), Buffer::new(8192).unwrap());
    let context = profiler.context().trace(Kinds::RUNTIME, &buffer).on_trace(Kinds::RUNTIME, |_, _| ());
    profiler.push_external_id(context.start().unwrap(), 1).unwrap();
    let (thread, function) = (mock.current_thread(), mock.function(Api::Hip, 215).unwrap());
    let site = CallSite { api: Api::Hip, operation: 215, function, values: &[1, 2], memory: &() };
    let trace_range = || tracer.begin_range(thread, None, RangeStyle::Nested, "step", &mock).unwrap().end(&mock);
    let trace_call = || tracer.enter(thread, None, &site, &mock).unwrap().exit(&site, Some(0), &mock);
    trace_range();
    let allocation_count = count_allocations(|| {
        for _ in 0..2000 {
            trace_call();
            trace_range();
        }
    });
    assert_eq!(allocation_count, 0);
    assert_eq!(buffer.statistics().waiting, 6001);
}

#[test]
fn samples_after_the_first_allocate_nothing() {
    let ((mock, profiler), buffer) = (create_profiler(), create_pull_buffer());
    let counting = DeviceCounting::new([create_counter_config(&mock, 0, &["GPU_UTIL", "GRBM_COUNT"])]).buffer(&buffer);
    let context = profiler.context().count_device(counting).start().unwrap();
    let take_sample = || assert_eq!((profiler.sample(context, 0), buffer.drain(|_| ())), (Ok(()), 9));
    take_sample();
    let allocation_count = count_allocations(|| {
        for _ in 0..1000 {
            take_sample();
        }
    });
    assert_eq!(allocation_count, 0);
}

#[cfg(target_os = "linux")]
#[test]
fn ten_thousand_cycles_leak_no_descriptor_thread_or_byte() {
    use std::os::fd::AsFd;
    use std::sync::Arc;
    use std::{env, fs, process};

    // The counts are process-wide, so the test runs in a process of its own.
    if env::var_os("ROCSCOPE_TEST_ALONE").is_none() {
        let mut command = process::Command::new(env::current_exe().unwrap());
        let output = command.arg("ten_thousand_cycles").env("ROCSCOPE_TEST_ALONE", "1").output().unwrap();
        let text = String::from_utf8_lossy(&output.stdout);
        return assert!(output.status.success() && text.contains("1 passed"), "{text}");
    }
    let counter_config = create_counter_config(&Mock::new(), 0, &["GRBM_COUNT"]);
    let run_cycle = |index: u32| {
        let (mock, has_threads) = (Mock::new(), index.is_multiple_of(20));
        mock.as_fd();
        let profiler = Arc::new(Profiler::with_open_spans(mock.clone(), 8));
        let mut buffer = Buffer::builder().callback(|_| ());
        if has_threads {
            buffer = buffer.thread(&rocscope_core::buffer::CallbackThread::spawn().unwrap());
        }
        let (buffer, _reader) =
            (buffer.build(8).unwrap(), has_threads.then(|| rocscope_core::Reader::spawn(&profiler)));
        let mut context = profiler.context().events(Kinds::DRIVER, &buffer).trace(Kinds::RANGE, &buffer);
        if has_threads {
            context = context.count_device(DeviceCounting::new([counter_config.clone()]));
        }
        let context = context.start().unwrap();
        mock.emit(make_fault_start(mock.gpu(0), 1)).unwrap();
        mock.mark("cycle");
        profiler.stop(context).unwrap();
        assert_eq!((buffer.statistics().delivered, mock.open_streams(), mock.open_profiles()), (3, 0, 0));
    };
    let count_entries = |directory| fs::read_dir(directory).unwrap().count();
    let get_usage =
        || (count_entries("/proc/self/fd"), count_entries("/proc/self/task"), ALLOCATED_BYTES.load(Relaxed));
    run_cycle(0);
    // Waits for the threads to exit. It waits on a channel, because std allocates per-thread state at the first such wait.
    let (_sender, receiver) = std::sync::mpsc::channel::<()>();
    receiver.recv_timeout(std::time::Duration::from_millis(200)).unwrap_err();
    let before = get_usage();
    for index in 0..10_000 {
        run_cycle(index);
    }
    wait_until(|| {
        let after = get_usage();
        after.0 <= before.0 && after.1 <= before.1 && after.2 <= before.2
    });
}
