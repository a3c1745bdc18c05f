//! Sampling neither leaks memory nor busy-waits, and dropping the backend releases every resource.

use std::time::Duration;
use std::{fs, thread};

use rocscope_backend_kfd::Kfd;
use rocscope_core::counters::CounterDevice;
use rocscope_tests::simulated::{
    Device, Gpu, ResourceUsage, Rocm, get_resource_usage, run_on_each_device, set_stalled,
};

use crate::common::{BUSY_CYCLES, GPU, create_busy_device, read_single_word, start_locked_profile};

/// Returns the heap usage of the whole process, including the runtime's.
fn measure_heap_bytes() -> usize {
    // SAFETY: it has no preconditions.
    let heap = unsafe { libc::mallinfo2() };
    heap.uordblks + heap.hblkhd
}

fn count_entries(directory: &str) -> usize {
    fs::read_dir(directory).unwrap().count()
}

/// Returns the CPU time of all threads except those that simulate the GPU.
fn measure_host_cpu_time() -> Duration {
    let mut total_time = Duration::ZERO;
    for entry in fs::read_dir("/proc/self/task").unwrap() {
        let entry = entry.unwrap();
        if fs::read_to_string(entry.path().join("comm")).unwrap().starts_with("simulated") {
            continue;
        }
        let tid: i32 = entry.file_name().to_str().unwrap().parse().unwrap();
        let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        // SAFETY: the pointer is valid. The clock id is Linux's encoding of a thread's CPU clock.
        assert_eq!(unsafe { libc::clock_gettime(!tid << 3 | 6, &mut time) }, 0);
        total_time += Duration::new(time.tv_sec as u64, time.tv_nsec as u32);
    }
    total_time
}

#[test]
#[ignore = "needs the runtimes"]
fn a_hundred_thousand_samples_allocate_and_leak_nothing() {
    Device::new(Gpu::Gfx1100, Rocm::default()).with_waves_per_read(10).run_in_subprocess(|_| {
        let kfd = Kfd::new().unwrap();
        let profile = start_locked_profile(&kfd, GPU, &[BUSY_CYCLES]);
        let take_samples = |sample_count: u64| {
            kfd.start_profile(profile).unwrap();
            for read_count in 1..=sample_count {
                kfd.power_state(GPU).unwrap();
                assert_eq!(read_single_word(&kfd, profile), 30 * read_count);
            }
            (get_resource_usage(), measure_heap_bytes())
        };
        let before = take_samples(1_000);
        let mut after = None;
        let allocations = allocation_counter::measure(|| after = Some(take_samples(100_000))).count_total;
        let after = after.unwrap();
        assert_eq!((after.0, allocations), (before.0, 0));
        // The size of malloc's caches varies by less than 4 KiB. A leak of one byte for each sample would be 100 KB.
        assert!(after.1 < before.1 + 4096, "the heap grew from {} to {}", before.1, after.1);
    });
}

#[test]
#[ignore = "needs the runtimes"]
fn a_sampler_uses_no_cpu_while_idle_or_waiting() {
    run_on_each_device([Rocm::V6_0, Rocm::default()].map(|rocm| Device::new(Gpu::Gfx90a, rocm)), |_| {
        const PAUSE: Duration = Duration::from_millis(500);
        let kfd = Kfd::new().unwrap();
        let profile = start_locked_profile(&kfd, GPU, &[BUSY_CYCLES]);
        read_single_word(&kfd, profile);

        let before = measure_host_cpu_time();
        thread::sleep(PAUSE);
        let idle = measure_host_cpu_time() - before;

        set_stalled(true);
        thread::spawn(|| {
            thread::sleep(PAUSE);
            set_stalled(false);
            thread::park();
        });
        let before = measure_host_cpu_time();
        read_single_word(&kfd, profile);
        let waiting = measure_host_cpu_time() - before;

        println!("CPU time in {PAUSE:?}: {idle:?} idle, {waiting:?} waiting");
        // A busy wait would use all of `PAUSE`.
        assert!(idle < PAUSE / 50 && waiting < PAUSE / 50);
    });
}

#[test]
#[ignore = "needs the runtimes"]
fn creating_and_destroying_profiles_leaks_nothing() {
    create_busy_device().run_in_subprocess(|_| {
        let kfd = Kfd::new().unwrap();
        let run_cycle = || {
            let profile = start_locked_profile(&kfd, GPU, &[BUSY_CYCLES]);
            assert_eq!(read_single_word(&kfd, profile), 30);
            kfd.destroy_profile(profile).unwrap();
            kfd.unlock_counters(GPU).unwrap();
            (
                get_resource_usage().queues,
                get_resource_usage().allocations,
                get_resource_usage().locks,
                count_entries("/proc/self/fd"),
            )
        };
        let first = run_cycle();
        for _ in 0..100 {
            assert_eq!(run_cycle(), first);
        }
    });
}

#[test]
#[ignore = "needs the runtimes"]
fn dropping_a_running_backend_releases_the_gpu_and_it_can_start_again() {
    run_on_each_device(
        [Rocm::V6_0, Rocm::default()].map(|rocm| Device::new(Gpu::Gfx90a, rocm).with_waves_per_read(10)),
        |_| {
            let thread_count = count_entries("/proc/self/task");
            let mut descriptor_count = None;
            for _ in 0..5 {
                let kfd = Kfd::new().unwrap();
                assert_eq!(count_entries("/proc/self/task"), thread_count, "`Kfd::new` started a thread");
                assert_eq!(read_single_word(&kfd, start_locked_profile(&kfd, GPU, &[BUSY_CYCLES])), 30);
                drop(kfd);
                // A thread that has been joined may stay listed for a moment.
                while count_entries("/proc/self/task") > thread_count {
                    thread::sleep(Duration::from_millis(1));
                }
                // The runtime keeps its page of events, and its descriptors, for the life of the process.
                assert_eq!(get_resource_usage(), ResourceUsage { allocations: 1, ..ResourceUsage::default() });
                assert_eq!(
                    count_entries("/proc/self/fd"),
                    *descriptor_count.get_or_insert(count_entries("/proc/self/fd"))
                );
            }
        },
    );
}
