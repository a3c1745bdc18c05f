//! Measures the host CPU time that tracing adds to a program on AMD's runtime, excluding the simulated GPU's threads.
//!
//! It needs the runtimes that `.ci/tiers/runtime` installs, and the variables that it sets.

use std::time::Duration;
use std::{env, fs, thread};

use rocscope_backend_kfd::Kfd;
use rocscope_core::buffer::CallbackThread;
use rocscope_core::{Buffer, Kinds, Profiler};
use rocscope_tests::simulated::{Device, Gpu, Host, Rocm};

const CALL_COUNT: u64 = 1_000_000;
/// Less than the queue's capacity, so that the program never spins for a free slot.
const KERNEL_COUNT: u64 = 2_000;
const ROUND_COUNT: usize = 15;

/// Returns the CPU time of all threads except the simulated device's, in nanoseconds.
fn read_host_cpu_ns() -> u64 {
    // Linux updates a thread's `schedstat` when it deschedules the thread.
    thread::sleep(Duration::from_millis(12));
    let tasks = fs::read_dir("/proc/self/task").unwrap().map(|task| task.unwrap().path());
    let host_tasks =
        tasks.filter(|task| !fs::read_to_string(task.join("comm")).unwrap_or_default().starts_with("simulated"));
    host_tasks
        .filter_map(|task| fs::read_to_string(task.join("schedstat")).ok()?.split(' ').next()?.parse::<u64>().ok())
        .sum()
}

/// Returns the median CPU time of `workload` divided by `operation_count`, in nanoseconds.
fn measure_median_ns(operation_count: u64, workload: impl Fn()) -> f64 {
    let measure_round = |_| {
        let start_ns = read_host_cpu_ns();
        workload();
        read_host_cpu_ns() - start_ns
    };
    let mut samples_ns: [u64; ROUND_COUNT] = std::array::from_fn(measure_round);
    samples_ns.sort_unstable();
    samples_ns[ROUND_COUNT / 2] as f64 / operation_count as f64
}

fn measure_calls(host: &Host) -> f64 {
    measure_median_ns(CALL_COUNT, || host.store_signal(1, CALL_COUNT))
}

type LaunchFunction = fn(&Host, u32, u64);

/// The label, launch function, work item count and kernel count of each case. Many kernels of 1 µs share one wake-up of
/// the waiting threads, whereas each kernel of 100 µs causes one.
const KERNEL_CASES: [(&str, LaunchFunction, u32, u64); 3] = [
    ("a kernel", Host::launch_kernels, 1, KERNEL_COUNT),
    ("a kernel with a signal", Host::launch_signalled_kernels, 1, KERNEL_COUNT),
    ("a slow kernel with a signal", Host::launch_signalled_kernels, 100_000, KERNEL_COUNT / 4),
];

fn measure_kernels(host: &Host) -> [f64; 3] {
    KERNEL_CASES.map(|(_, launch, work_items, operation_count)| {
        measure_median_ns(operation_count, || {
            launch(host, work_items, operation_count);
            host.synchronize();
        })
    })
}

fn main() {
    let device = Device::new(Gpu::Gfx90a, Rocm::V6_3).with_kernel_ns(1_000, 1);
    if env::var_os("SIMULATED_ROOT").is_none() {
        assert!(device.create_command(env::current_exe().unwrap()).status().unwrap().success());
        return;
    }
    let host = Host::start_untraced(&device);
    let (untraced_call_ns, untraced) = (measure_calls(&host), measure_kernels(&host));
    drop(host);

    let (host, profiler) = (Host::start_traced(&device), Profiler::new(Kfd::new().unwrap()));
    let builder = Buffer::builder().callback(|batch| _ = std::hint::black_box(batch.records()));
    let buffer = builder.thread(&CallbackThread::spawn().unwrap()).build(8192).unwrap();
    let print_row = |label: &str, untraced: f64, traced: f64| {
        println!("{label:32} {untraced:8.1} ns untraced {traced:8.1} ns traced {:+8.1} ns", traced - untraced);
    };

    let context = profiler.context().trace(Kinds::DISPATCH, &buffer).start().unwrap();
    print_row("a call that no context selects", untraced_call_ns, measure_calls(&host));
    for (((label, ..), untraced), traced) in KERNEL_CASES.into_iter().zip(untraced).zip(measure_kernels(&host)) {
        print_row(label, untraced, traced);
    }
    profiler.destroy(context).unwrap();

    profiler.context().trace(Kinds::CALLS, &buffer).start().unwrap();
    print_row("a buffered call", untraced_call_ns, measure_calls(&host));
    let allocation_count = allocation_counter::measure(|| host.store_signal(1, CALL_COUNT)).count_total;
    println!("allocations in {CALL_COUNT} buffered calls: {allocation_count}");
}
