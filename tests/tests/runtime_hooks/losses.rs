//! Work that gets no record gets a loss record.
#![allow(unsafe_code, reason = "loads libraries and calls the runtime")]

use std::ffi::c_void;
use std::process::Command;
use std::sync::Barrier;
use std::sync::atomic::AtomicU16;
use std::sync::atomic::Ordering::Release;
use std::{ptr, thread};

use libloading::os::unix::Library;
use rocscope_backend_kfd::ToolGuard;
use rocscope_core::record::LossCause;
use rocscope_core::{Buffer, Kinds, Record};
use rocscope_tests::simulated::{Device, Gpu, Host, Rocm, set_stalled};

use crate::support::{create_profiler, drain_records};

fn drain_loss_causes(buffer: &Buffer) -> Vec<LossCause> {
    let get_cause = |record| if let Record::Loss(loss) = record { Some(loss.cause) } else { None };
    drain_records(buffer).into_iter().filter_map(get_cause).collect()
}

/// Loads a shared library with this `soname` and no symbols.
fn load_empty_library(device: &Device, soname: &str) -> Library {
    let path = device.get_directory().join(soname);
    let mut compiler = Command::new("cc");
    compiler.args(["-shared", "-x", "c", "/dev/null", &format!("-Wl,-soname,{soname}"), "-o"]).arg(&path);
    assert!(compiler.env_remove("LD_PRELOAD").status().unwrap().success());
    // SAFETY: the library has no initializers.
    unsafe { Library::new(path) }.unwrap()
}

/// Creates a queue on the last agent, and submits a barrier packet to it.
fn submit_to_new_queue() {
    type Visitor = extern "C" fn(u64, &mut u64) -> u32;
    type CreateQueue = extern "C" fn(u64, u32, u32, usize, usize, u32, u32, &mut *const [u64; 3]) -> u32;
    const BARRIER_HEADER: u16 = 3;
    extern "C" fn store_agent(agent: u64, destination: &mut u64) -> u32 {
        *destination = agent;
        0
    }
    let mut agent = 0;
    let mut queue = ptr::null();
    // SAFETY: the types are those of `hsa.h`. The ring and the doorbell are words 1 and 2 of `hsa_queue_t`.
    unsafe {
        let runtime = Library::open(Some("libhsa-runtime64.so.1"), libc::RTLD_NOW | libc::RTLD_NOLOAD).unwrap();
        runtime.get::<extern "C" fn(Visitor, &mut u64) -> u32>("hsa_iterate_agents").unwrap()(store_agent, &mut agent);
        assert_eq!(runtime.get::<CreateQueue>("hsa_queue_create").unwrap()(agent, 64, 1, 0, 0, 0, 0, &mut queue), 0);
        let [_, ring, doorbell] = *queue;
        AtomicU16::from_ptr(ring as *mut u16).store(BARRIER_HEADER, Release);
        runtime.get::<extern "C" fn(*const c_void, u64)>("hsa_queue_store_write_index_screlease").unwrap()(
            queue.cast(),
            1,
        );
        runtime.get::<extern "C" fn(u64, i64)>("hsa_signal_store_screlease").unwrap()(doorbell, 0);
    }
}

#[test]
#[ignore = "needs the runtimes"]
fn every_context_is_told_of_an_untraced_queue() {
    Device::new(Gpu::Gfx90a, Rocm::default()).run_in_subprocess(|device| {
        let _host = Host::start_traced(device);
        let profiler = create_profiler();
        // Queues that are created from now on are not intercepted.
        profiler.backend().restrict_hooks(Kinds::RANGE);
        for _ in 0..2 {
            let buffer = Buffer::new(16).unwrap();
            let context = profiler.context().trace(Kinds::DISPATCH, &buffer).start().unwrap();
            submit_to_new_queue();
            submit_to_new_queue();
            profiler.destroy(context).unwrap();
            assert_eq!(drain_loss_causes(&buffer), [LossCause::UntracedKernels]);
        }
    });
}

#[test]
#[ignore = "needs the runtimes"]
fn library_without_a_tracer_callback_is_a_loss() {
    Device::new(Gpu::Gfx90a, Rocm::default()).run_in_subprocess(|device| {
        let _host = Host::start_traced(device);
        let profiler = create_profiler();
        for (soname, kinds, expected_cause) in [
            ("libamdhip64.so.99", Kinds::HIP_CALL, LossCause::UntracedCalls),
            ("libroctx64.so.99", Kinds::RANGE, LossCause::UntracedRanges),
        ] {
            let _library = load_empty_library(device, soname);
            let buffer = Buffer::new(16).unwrap();
            profiler.context().trace(kinds, &buffer).start().unwrap();
            assert_eq!(drain_loss_causes(&buffer), [expected_cause]);
        }
    });
}

#[test]
#[ignore = "needs the runtimes"]
fn ending_a_tool_reports_pending_kernels_and_open_ranges() {
    Device::new(Gpu::Gfx90a, Rocm::default()).run_in_subprocess(|device| {
        let host = Host::start_traced(device);
        let buffer = Buffer::new(64).unwrap();
        let tool = ToolGuard::from_setup(|| {
            let profiler = create_profiler();
            profiler.context().trace(Kinds::DISPATCH | Kinds::RANGE, &buffer).start().unwrap();
            profiler
        });
        host.push_range("closed");
        host.stop_range(host.start_range("closed"));
        host.pop_range();
        host.push_range("open");
        host.start_range("open");
        set_stalled(true);
        host.launch_kernels(1, 5);
        let barrier = Barrier::new(2);
        thread::scope(|scope| {
            scope.spawn(|| {
                host.push_range("open on another thread");
                barrier.wait();
                barrier.wait();
            });
            barrier.wait();
            drop(tool);
            barrier.wait();
        });
        let causes = drain_loss_causes(&buffer);
        set_stalled(false);
        host.synchronize();
        assert_eq!(causes, [LossCause::UnfinishedKernels(5), LossCause::LostRanges(3)]);
    });
}
