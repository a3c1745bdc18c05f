//! Tests the real backend's hooks through the library API, on AMD's runtime and the simulated device.

mod hip_callback;
mod losses;
mod shutdown;
mod support;

use std::sync::{Arc, Mutex, mpsc};
use std::{fs, thread};

use rocscope_backend_kfd::Kfd;
use rocscope_core::record::{LossCause, Phase};
use rocscope_core::tracing::Activity;
use rocscope_core::{Buffer, ErrorKind, Kind, Kinds, Record};
use rocscope_tests::conformance::tracing::TracingRig;
use rocscope_tests::conformance::{self, Rig};
use rocscope_tests::simulated::{Device, Gpu, Host, Rocm, get_resource_usage, run_on_each_device, set_stalled};

use crate::support::{create_old_and_new_devices, create_profiler, drain_records};

struct HostRig(Host);

impl Rig for HostRig {
    type Backend = Kfd;

    fn create_backend(&self) -> Kfd {
        Kfd::new().unwrap()
    }
}

impl TracingRig for HostRig {
    fn store_signal(&self, value: i64) {
        self.0.store_signal(value, 1);
    }

    fn query_system(&self) {
        self.0.query_timestamp_frequency();
    }

    fn run_in_range(&self, text: &str, body: &dyn Fn()) {
        self.0.push_range(text);
        body();
        self.0.pop_range();
    }

    fn emit_mark(&self, text: &str) {
        self.0.emit_mark(text);
    }

    fn dispatch_kernel(&self, work_items: u32) {
        self.0.launch_kernels(work_items, 1);
        self.0.synchronize();
    }
}

#[test]
#[ignore = "needs the runtimes"]
fn the_real_backend_conforms_in_tracing_and_dispatch_counting() {
    run_on_each_device(create_old_and_new_devices(), |device| {
        let rig = HostRig(Host::start_traced(device));
        conformance::tracing::run_tracing_cases(&rig);
        conformance::counting::run_dispatch_cases(&rig);
    });
}

#[test]
#[ignore = "needs the runtimes"]
fn tracing_fails_before_on_load_and_after_shutdown() {
    Device::new(Gpu::Gfx90a, Rocm::default()).run_in_subprocess(|device| {
        let try_tracing = || {
            create_profiler()
                .context()
                .trace(Kinds::CALLS, &Buffer::new(8).unwrap())
                .start()
                .map_err(|error| error.kind())
        };
        let untraced = Host::start_untraced(device);
        assert_eq!(try_tracing(), Err(ErrorKind::NotLoaded));
        drop(untraced);
        let traced = Host::start_traced(device);
        assert!(try_tracing().is_ok());
        drop(traced);
        assert_eq!(try_tracing(), Err(ErrorKind::NotLoaded));
    });
}

/// Parses the function names of `table`, with their parameter names, from AMD's headers.
fn parse_declarations(table: &str) -> Vec<(String, Vec<String>)> {
    let read_header = |name| fs::read_to_string(Rocm::default().get_prefix().join("include/hsa").join(name)).unwrap();
    let text = ["hsa.h", "hsa_ext_amd.h", "hsa_api_trace.h"].map(read_header).concat();
    let code: String = text.split("/*").map(|part| part.split_once("*/").map_or(part, |(_, code)| code)).collect();
    let code: String = code.lines().map(|line| line.split("//").next().unwrap().to_owned() + " ").collect();
    let split_words =
        |text: &str| text.split(|c: char| !c.is_alphanumeric() && c != '_').map(str::to_owned).collect::<Vec<_>>();
    let body = code.split_once(&format!("struct {table} {{")).unwrap().1.split_once("};").unwrap().0;
    let parse_parameters = |name: &str| {
        let list = code.split_once(&format!(" {name}(")).unwrap().1.split_once(");").unwrap().0;
        let mut depth = 0;
        let parts = list.split(|c| {
            depth += i32::from(c == '(') - i32::from(c == ')');
            c == ',' && depth == 0
        });
        let parse_name = |part: &str| split_words(part.split(')').next()?).into_iter().rfind(|word| !word.is_empty());
        parts
            .filter_map(parse_name)
            .filter(|name| name != "void")
            .map(|name| match name.as_str() {
                "type" => "kind".into(),
                "devicePtr" => "device_ptr".into(),
                _ => name,
            })
            .collect()
    };
    split_words(body)
        .iter()
        .filter_map(|word| word.strip_suffix("_fn"))
        .map(|name| (name.into(), parse_parameters(name)))
        .collect()
}

#[test]
#[ignore = "needs the runtimes"]
fn function_and_parameter_names_match_amd_headers() {
    use rocscope_core::record::Api;
    use rocscope_core::tracing::RuntimeHooks;

    Device::new(Gpu::Gfx90a, Rocm::default()).run_in_subprocess(|_| {
        let kfd = Kfd::new().unwrap();
        for (api, table) in [(Api::Hsa, "CoreApiTable"), (Api::HsaAmd, "AmdExtTable")] {
            let declarations = parse_declarations(table);
            assert!(kfd.function_count(api) as usize >= declarations.len());
            for (operation, expected) in (0..).zip(declarations) {
                let function = kfd.function(api, operation).unwrap();
                let parameters = Vec::from_iter(function.parameters.iter().map(|parameter| parameter.name.to_owned()));
                assert_eq!((function.name.to_owned(), parameters), expected);
            }
        }
    });
}

#[test]
#[ignore = "needs the runtimes"]
fn a_callback_sees_the_result_and_follows_pointers_and_its_own_calls_are_not_traced() {
    Device::new(Gpu::Gfx90a, Rocm::default()).run_in_subprocess(|device| {
        let host = Arc::new(Host::start_traced(device));
        let profiler = create_profiler();
        let calls = Arc::new(Mutex::new(Vec::new()));
        let callback_host = Arc::clone(&host);
        let callback_calls = Arc::clone(&calls);
        let context = profiler.context().on_trace(Kinds::CALLS, move |notice, _| {
            if let (Phase::End, Activity::Call { site, result }) = (notice.phase, notice.activity) {
                callback_host.query_timestamp_frequency();
                let arguments: Vec<_> = site.arguments(1).map(|argument| argument.to_string()).collect();
                callback_calls.lock().unwrap().push((site.function.name, arguments, result));
            }
        });
        let context = context.start().unwrap();
        host.query_timestamp_frequency();
        host.launch_kernels(1, 1);
        profiler.destroy(context).unwrap();
        let calls = calls.lock().unwrap();
        let names: Vec<_> = calls.iter().map(|(name, ..)| *name).collect();
        let (write, read) = ("hsa_queue_add_write_index_relaxed", "hsa_queue_load_read_index_scacquire");
        assert_eq!(names, ["hsa_system_get_info", write, read, "hsa_signal_store_screlease"]);
        assert_eq!((calls[0].1[0].as_str(), calls[0].2, calls[3].2), ("3", Some(0), None));
        host.synchronize();
    });
}

#[test]
#[ignore = "needs the runtimes"]
fn a_stop_delivers_the_kernels_that_have_finished() {
    run_on_each_device(create_old_and_new_devices(), |device| {
        let host = Host::start_traced(device);
        let profiler = create_profiler();
        let buffer = Buffer::new(1024).unwrap();
        let context = profiler.context().trace(Kinds::DISPATCH, &buffer).create().unwrap();
        for _ in 0..20 {
            host.launch_kernels(1, 7);
            profiler.start(context).unwrap();
            host.launch_kernels(2, 5);
            host.launch_signalled_kernels(3, 2);
            host.synchronize();
            profiler.stop(context).unwrap();
            let get_grid_size =
                |record| if let Record::Dispatch(dispatch) = record { dispatch.launch.grid[0] } else { 0 };
            let mut grids: Vec<_> = drain_records(&buffer).into_iter().map(get_grid_size).collect();
            grids.sort_unstable();
            assert_eq!(grids, [2, 2, 2, 2, 2, 3, 3]);
        }
    });
}

#[test]
#[ignore = "needs the runtimes"]
fn blocked_callback_does_not_delay_program_signals() {
    Device::new(Gpu::Gfx90a, Rocm::default()).run_in_subprocess(|device| {
        let host = Host::start_traced(device);
        let profiler = create_profiler();
        let end_count = Arc::new(Mutex::new(0));
        let callback_end_count = Arc::clone(&end_count);
        let (entry_sender, entry_receiver) = mpsc::channel();
        let context = profiler.context().on_trace(Kinds::DISPATCH, move |notice, _| {
            if notice.phase == Phase::End {
                entry_sender.send(()).unwrap();
                *callback_end_count.lock().unwrap() += 1;
            }
        });
        let context = context.start().unwrap();
        let guard = end_count.lock().unwrap();
        host.launch_kernels(1, 1);
        entry_receiver.recv().unwrap();
        host.launch_signalled_kernels(1, 3);
        host.synchronize();
        drop(guard);
        profiler.stop(context).unwrap();
        assert_eq!(*end_count.lock().unwrap(), 4);
    });
}

#[test]
#[ignore = "needs the runtimes"]
fn pending_kernels_use_no_driver_events_and_shutdown_joins_all_threads() {
    Device::new(Gpu::Gfx90a, Rocm::default()).run_in_subprocess(|device| {
        let host = Host::start_traced(device);
        let profiler = create_profiler();
        let buffer = Buffer::new(4096).unwrap();
        let context = profiler.context().trace(Kinds::DISPATCH, &buffer).start().unwrap();
        let before = get_resource_usage().events;
        set_stalled(true);
        host.launch_signalled_kernels(1, 3000);
        assert_eq!(get_resource_usage().events, before);
        set_stalled(false);
        host.synchronize();
        profiler.stop(context).unwrap();
        assert_eq!(drain_records(&buffer).len(), 3000);

        let list_names =
            || fs::read_dir("/proc/self/task").unwrap().map(|task| fs::read(task.unwrap().path().join("comm")));
        let count_workers = || list_names().flatten().filter(|name| name.starts_with(b"rocscope")).count();
        assert_eq!(count_workers(), 3);
        drop(host);
        // A thread stays in the list for a moment after it has been joined.
        while count_workers() > 0 {
            thread::yield_now();
        }
    });
}

#[test]
#[ignore = "needs the runtimes"]
fn ranges_are_paired_across_threads_and_context_restarts() {
    Device::new(Gpu::Gfx90a, Rocm::default()).run_in_subprocess(|device| {
        let host = Host::start_traced(device);
        let profiler = create_profiler();
        let buffer = Buffer::new(16).unwrap();
        let context = profiler.context().trace(Kinds::RANGE, &buffer).create().unwrap();
        host.pop_range();
        host.push_range("before");
        profiler.start(context).unwrap();
        host.push_range("outer");
        profiler.stop(context).unwrap();
        host.push_range("while stopped");
        profiler.start(context).unwrap();
        host.pop_range();
        let free = host.start_range("free");
        thread::scope(|scope| scope.spawn(|| host.stop_range(free)).join().unwrap());
        host.pop_range();
        host.pop_range();
        let mut records = drain_records(&buffer);
        // "before" was pushed before any context traced ranges.
        assert!(matches!(records.pop(), Some(Record::Loss(loss)) if loss.cause == LossCause::LostRanges(1)));
        let ranges = records.into_iter().map(|record| {
            assert_eq!(record.kind(), Kind::Range);
            (profiler.symbol(record.symbol_key().unwrap()).unwrap().name, record.operation().unwrap())
        });
        let expected = [("free".to_owned(), 2), ("outer".to_owned(), 1)];
        assert_eq!(ranges.collect::<Vec<_>>(), expected);
    });
}

#[test]
#[ignore = "needs the runtimes"]
fn a_traced_call_or_kernel_allocates_nothing_once_running() {
    Device::new(Gpu::Gfx90a, Rocm::default()).run_in_subprocess(|device| {
        let host = Host::start_traced(device);
        let profiler = create_profiler();
        let buffer = Buffer::new(1 << 16).unwrap();
        let context = profiler.context().trace(Kinds::RUNTIME, &buffer).start().unwrap();
        let run_workload = |kernels| {
            host.store_signal(1, 1000);
            host.launch_kernels(1, kernels);
        };
        // With the device stalled, the lists of pending kernels grow to their full size.
        set_stalled(true);
        run_workload(100);
        set_stalled(false);
        host.synchronize();
        profiler.stop(context).unwrap();
        profiler.start(context).unwrap();
        assert_eq!(allocation_counter::measure(|| run_workload(50)).count_total, 0);
        assert!(drain_records(&buffer).len() > 4000);
        host.synchronize();
    });
}

#[test]
#[ignore = "needs the runtimes"]
fn a_kernels_callbacks_may_launch_on_its_queue_and_those_kernels_are_not_traced() {
    Device::new(Gpu::Gfx90a, Rocm::default()).run_in_subprocess(|device| {
        let host = Arc::new(Host::start_traced(device));
        let profiler = create_profiler();
        let buffer = Buffer::new(1024).unwrap();
        // The start callbacks race with the end callbacks, which run on another thread.
        let round_count = 200;
        for _ in 0..round_count {
            let callback_host = Arc::clone(&host);
            let context = profiler.context().trace(Kinds::DISPATCH, &buffer);
            let context =
                context.on_trace(Kinds::DISPATCH, move |_, _| callback_host.launch_kernels(2, 1)).start().unwrap();
            host.launch_kernels(1, 100);
            host.launch_signalled_kernels(1, 100);
            host.synchronize();
            profiler.destroy(context).unwrap();
            host.synchronize();

            let records = drain_records(&buffer);
            assert_eq!(records.len(), 200);
            assert!(
                records
                    .iter()
                    .all(|record| matches!(record, Record::Dispatch(dispatch) if dispatch.launch.grid[0] == 1))
            );
        }
        assert_eq!(device.read_dispatches().iter().filter(|kernel| kernel.work_items == 2).count(), 400 * round_count);
    });
}

#[test]
#[ignore = "needs the runtimes"]
fn a_blocked_callback_bounds_the_pending_kernels_and_does_not_hang_the_program() {
    const KERNEL_COUNT: u64 = 150_000;
    Device::new(Gpu::Gfx90a, Rocm::default()).with_jitter_seed(0).run_in_subprocess(|device| {
        let host = Host::start_traced(device);
        let profiler = create_profiler();
        let counts = Arc::new(Mutex::new((0, 0)));
        let blocking_mutex = Arc::new(Mutex::new(()));
        let callback_counts = Arc::clone(&counts);
        let callback_mutex = Arc::clone(&blocking_mutex);
        let context = profiler.context().on_record(Kinds::DISPATCH, move |record| {
            drop(callback_mutex.lock());
            match record {
                Record::Loss(loss) => callback_counts.lock().unwrap().1 += loss.cause.get_count().unwrap(),
                _ => callback_counts.lock().unwrap().0 += 1,
            }
        });
        context.start().unwrap();
        let guard = blocking_mutex.lock().unwrap();
        host.launch_kernels(1, KERNEL_COUNT);
        host.synchronize();
        drop(guard);
        while matches!(*counts.lock().unwrap(), (recorded, lost) if recorded + lost < KERNEL_COUNT) {
            thread::yield_now();
        }
        let (recorded_count, lost_count) = *counts.lock().unwrap();
        assert_eq!(recorded_count + lost_count, KERNEL_COUNT);
        assert!((65_536..100_000).contains(&recorded_count), "{recorded_count}");
    });
}
