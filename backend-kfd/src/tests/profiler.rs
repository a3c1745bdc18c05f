//! The backend under a profiler.

use std::process::Command;
use std::{env, fs, thread};

use rocscope_core::record::{Loss, LossCause, UnpairedReason};
use rocscope_core::{Buffer, GpuId, Kinds, Profiler, Record};

use super::fake::{FakeDriver, GPU, drain_records, lock_descriptors};
use crate::Scope;

#[test]
fn unplugged_gpu_closes_its_spans_and_other_gpus_continue() {
    let _guard = lock_descriptors();
    let (kfd, driver) = FakeDriver { gpu_count: 2, ..FakeDriver::default() }.into_backend(Scope::ThisProcess).unwrap();
    let profiler = Profiler::new(kfd);
    let buffer = Buffer::new(64).unwrap();
    let other_gpu = GpuId(GPU.0 + 1);
    let context = profiler.context().events(Kinds::EVICTION | Kinds::LOSS | Kinds::UNPAIRED, &buffer).start().unwrap();
    driver.send_event(GPU, "9 5 -7 64 1\n");
    driver.send_event(other_gpu, "9 5 -7 65 1\n");
    driver.get_clients().retain(|client| client.gpu != GPU);
    while !profiler.poll(64).unwrap().is_idle() {}
    let records = drain_records(&buffer);
    let [Record::Loss(Loss { origin, cause: LossCause::StreamFailed(_) }), Record::Unpaired(open)] = records[..] else {
        panic!("{records:?}")
    };
    assert_eq!((origin.gpu, records[1].gpu(), open.reason), (Some(GPU), Some(GPU), UnpairedReason::Loss));

    driver.send_event(other_gpu, "a 9 -7 65\n");
    profiler.stop(context).unwrap();
    assert!(matches!(drain_records(&buffer)[..], [Record::Eviction(eviction)] if eviction.gpu == other_gpu));
    assert_eq!(driver.get_clients().len(), 0);
}

#[test]
fn ten_thousand_cycles_leak_no_descriptor_thread_signal_handler_or_memory() {
    const CHILD_VARIABLE: &str = "ROCSCOPE_TEST_CHILD";
    // Descriptors and threads are counted for the whole process, so the test runs in a child process.
    if env::var_os(CHILD_VARIABLE).is_none() {
        let _guard = lock_descriptors();
        let mut command = Command::new(env::current_exe().unwrap());
        let output =
            command.args(["--exact", thread::current().name().unwrap()]).env(CHILD_VARIABLE, "1").output().unwrap();
        let text = String::from_utf8_lossy(&output.stdout);
        return assert!(text.contains(" 1 passed"), "{text}");
    }
    let run_cycle = |number: u32| {
        let (kfd, driver) = FakeDriver::default().into_backend(Scope::ThisProcess).unwrap();
        let (profiler, buffer) = (Profiler::with_open_spans(kfd, 8), Buffer::new(8).unwrap());
        let context = profiler.context().events(Kinds::EVICTION, &buffer).start().unwrap();
        driver.send_event(GPU, "9 5 -7 64 1\na 9 -7 64\n");
        if number.is_multiple_of(2) {
            profiler.stop(context).unwrap();
        }
        drop(profiler);
        assert_eq!((drain_records(&buffer).len(), driver.get_clients().len()), (1, 0));
    };
    let get_usage = || {
        let status = fs::read_to_string("/proc/thread-self/status").unwrap();
        let is_relevant =
            |line: &&str| ["Threads", "SigBlk", "SigIgn", "SigCgt"].iter().any(|name| line.starts_with(name));
        (
            fs::read_dir("/proc/self/fd").unwrap().count(),
            status.lines().filter(is_relevant).collect::<Vec<_>>().join(" "),
        )
    };
    let initial_usage = get_usage();
    run_cycle(0);
    let heap = allocation_counter::measure(|| {
        for index in 0..10_000 {
            run_cycle(index);
        }
    });
    assert_eq!((get_usage(), heap.bytes_current), (initial_usage, 0));
}
