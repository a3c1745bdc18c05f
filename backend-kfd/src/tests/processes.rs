//! Streams and descriptors across `fork`, and in a receiving process.
#![allow(unsafe_code, reason = "the tests fork")]

use std::fs;
use std::os::unix::net::UnixStream;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use rocscope_core::backend::Wait;
use rocscope_core::{Backend, Buffer, ErrorKind, GpuId, Kind, Kinds, Profiler, Record};
use rustix::process::{Pid, WaitOptions, waitpid};

use super::fake::{FakeDriver, GPU, drain_records, lock_descriptors};
use crate::{Kfd, Scope};

const EVICTION_LINES: &str = "9 5 -7 64 1\na 9 -7 64\n";

/// Runs `run` in a forked child, which has one thread, and asserts that it does not panic.
fn assert_in_child(run: impl FnOnce()) {
    // SAFETY: the child uses no lock of another thread except the allocator's, which `fork` handles.
    let child_pid = unsafe { libc::fork() };
    if child_pid == 0 {
        let has_panicked = catch_unwind(AssertUnwindSafe(run)).is_err();
        // SAFETY: `_exit` has no preconditions.
        unsafe { libc::_exit(has_panicked.into()) };
    }
    let (_, status) = waitpid(Pid::from_raw(child_pid), WaitOptions::empty()).unwrap().unwrap();
    assert_eq!(status.exit_status(), Some(0));
}

#[test]
fn dropping_profiler_in_forked_child_does_not_affect_parent_streams() {
    let _guard = lock_descriptors();
    let (kfd, driver) = FakeDriver::default().into_backend(Scope::ThisProcess).unwrap();
    let (profiler, buffer) = (Profiler::new(kfd), Buffer::new(64).unwrap());
    profiler.context().events(Kinds::EVICTION | Kinds::LOSS, &buffer).start().unwrap();
    driver.send_event(GPU, EVICTION_LINES);

    let mut profiler = Some(profiler);
    assert_in_child(|| {
        let profiler = profiler.take().unwrap();
        assert_eq!(profiler.poll(64).unwrap_err().kind(), ErrorKind::Conflict);
        drop(profiler);
    });

    driver.send_event(GPU, EVICTION_LINES);
    let profiler = profiler.unwrap();
    while !profiler.poll(64).unwrap().is_idle() {}
    assert!(matches!(drain_records(&buffer)[..], [Record::Eviction(_), Record::Eviction(_)]));
}

#[test]
fn a_backend_holds_no_descriptor_until_it_waits() {
    let _guard = lock_descriptors();
    assert_in_child(|| {
        let count_descriptors = || fs::read_dir("/proc/self/fd").unwrap().count();
        let initial_count = count_descriptors();
        let profiler = Profiler::new(FakeDriver::default().into_backend(Scope::ThisProcess).unwrap().0);
        assert!(profiler.poll(64).unwrap().is_idle());
        assert_eq!(count_descriptors(), initial_count);
        profiler.backend().wait(Some(Duration::ZERO)).unwrap();
        assert_eq!(count_descriptors(), initial_count + 2);
    });
}

#[test]
fn received_streams_hold_the_events_since_the_subscription() {
    let _guard = lock_descriptors();
    let (kfd, driver) = FakeDriver { gpu_count: 2, ..FakeDriver::default() }.into_backend(Scope::ThisProcess).unwrap();
    let (sender, receiver) = UnixStream::pair().unwrap();
    kfd.send_event_streams(&sender).unwrap();
    let (agents, version) = (kfd.agents().to_vec(), kfd.connect().unwrap());
    drop((kfd, sender));
    let other_gpu = GpuId(GPU.0 + 1);
    driver.send_event(other_gpu, "9 5 -7 65 1\na 9 -7 65\n");

    let profiler = Profiler::new(Kfd::receive_event_streams(&receiver, agents, version).unwrap());
    let buffer = Buffer::new(64).unwrap();
    profiler.context().events(Kinds::DRIVER, &buffer).start().unwrap();
    driver.send_event(GPU, "b 11 -7 @7f3a12400(200) 64 0\n");
    while !profiler.poll(64).unwrap().is_idle() {}
    let mut received =
        Vec::from_iter(drain_records(&buffer).iter().map(|record| (record.kind(), record.gpu().unwrap())));
    received.sort();
    let queue_event = (Kind::QueueEvent, other_gpu);
    assert_eq!(received, [queue_event, queue_event, (Kind::Unmap, GPU), (Kind::Eviction, other_gpu)]);

    drop(profiler);
    assert_eq!(driver.get_clients().len(), 0);
}

#[test]
fn a_subscription_that_fails_on_one_gpu_fails_on_both_sides_and_leaks_nothing() {
    let _guard = lock_descriptors();
    let driver = FakeDriver { gpu_count: 2, unplugged_gpu: Some(GpuId(GPU.0 + 1)), ..FakeDriver::default() };
    let (kfd, driver) = driver.into_backend(Scope::ThisProcess).unwrap();
    let (sender, receiver) = UnixStream::pair().unwrap();
    assert_eq!(kfd.send_event_streams(&sender).unwrap_err().kind(), ErrorKind::DeviceLost);
    drop(sender);
    let received = Kfd::receive_event_streams(&receiver, kfd.agents().to_vec(), kfd.connect().unwrap());
    assert_eq!((received.unwrap_err().kind(), driver.get_clients().len()), (ErrorKind::Io, 0));
}
