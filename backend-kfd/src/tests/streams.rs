use std::sync::atomic::Ordering;
use std::thread;
use std::time::Duration;

use rocscope_core::backend::{Capabilities, MAX_FIFO_BYTES, StreamId, Wait};
use rocscope_core::{Backend, ErrorKind, EventMask, EventSource, Family, GpuId, Version};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;

use super::fake::{FakeDriver, GPU, create_unmap_line, lock_descriptors};
use crate::{Kfd, Scope};

const UNMAPS: EventMask = EventMask::UNMAP_FROM_GPU;
const EVICTION: &str = "9 5 -7 64 1\n";

fn is_readable(kfd: &Kfd) -> bool {
    poll(&mut [PollFd::new(kfd, PollFlags::IN)], Some(&Timespec::default())).unwrap() > 0
}

/// Sends a burst of 50-byte lines for each of `line_counts`, and returns the length and capacity of its one chunk.
fn measure_bursts(driver: FakeDriver, line_counts: &[usize]) -> Vec<(usize, usize)> {
    let (kfd, driver) = driver.into_backend(Scope::ThisProcess).unwrap();
    kfd.open(StreamId(0), GPU, UNMAPS).unwrap();
    let mut results = Vec::new();
    for &line_count in line_counts {
        for _ in 0..line_count {
            driver.send_event(GPU, &create_unmap_line(7));
        }
        let [(chunk, _)] = driver.read_all_chunks(&kfd)[..] else {
            panic!("expected one chunk for {line_count} lines")
        };
        results.push((chunk.len, chunk.capacity.unwrap()));
    }
    results
}

#[test]
fn the_device_is_opened_only_on_request() {
    let (kfd, driver) = FakeDriver::default().into_backend(Scope::ThisProcess).unwrap();
    let _ = (kfd.agents(), kfd.capabilities(), kfd.streams_per_gpu(), kfd.now(), driver.read_all_chunks(&kfd));
    assert_eq!((driver.open_count.load(Ordering::Relaxed), kfd.driver_version()), (0, None));
    kfd.open(StreamId(0), GPU, UNMAPS).unwrap();
    assert_eq!(kfd.driver_version(), Some(Version::new(1, 17, 0)));
}

#[test]
fn each_failure_to_open_the_device_has_its_kind() {
    for (errno, kind) in [
        (Errno::NOENT, ErrorKind::NoDevice),
        (Errno::ACCESS, ErrorKind::PermissionDenied),
        (Errno::PERM, ErrorKind::PermissionDenied),
        (Errno::AGAIN, ErrorKind::Busy),
        (Errno::INVAL, ErrorKind::Busy),
        (Errno::MFILE, ErrorKind::OutOfResources),
    ] {
        let (kfd, _) =
            FakeDriver { open_errno: Some(errno), ..FakeDriver::default() }.into_backend(Scope::ThisProcess).unwrap();
        let error = kfd.open(StreamId(0), GPU, UNMAPS).unwrap_err();
        assert_eq!((error.kind(), error.get_errno()), (kind, Some(errno.raw_os_error())));
        assert_eq!(error.get_path(), Some("/dev/kfd".as_ref()));
    }
}

#[test]
fn mask_unsupported_by_driver_version_is_rejected() {
    let open_stream = |minor, mask| {
        let driver = FakeDriver { version: Version::new(1, minor, 0), ..FakeDriver::default() };
        let (kfd, _) = driver.into_backend(Scope::ThisProcess).unwrap();
        let result = kfd.open(StreamId(0), GPU, mask).map_err(|error| error.kind());
        (result, kfd.capabilities().contains(Capabilities::MEMORY_EVENTS))
    };
    assert_eq!(open_stream(2, EventMask::VM_FAULT), (Err(ErrorKind::IncompatibleDriver), false));
    assert_eq!(open_stream(3, EventMask::VM_FAULT), (Ok(()), false));
    assert_eq!(open_stream(9, UNMAPS), (Err(ErrorKind::IncompatibleDriver), false));
    assert_eq!(open_stream(10, UNMAPS), (Ok(()), true));
}

#[test]
fn a_busy_stream_does_not_starve_the_others() {
    let _guard = lock_descriptors();
    let (kfd, driver) =
        FakeDriver { gpu_count: 100, ..FakeDriver::default() }.into_backend(Scope::ThisProcess).unwrap();
    for index in 0..100 {
        kfd.open(StreamId(index as u16), GpuId(GPU.0 + index), EventMask::QUEUE_EVICTION).unwrap();
        driver.send_event(GpuId(GPU.0 + index), EVICTION);
    }
    let mut is_stream_read = [false; 100];
    for _ in 0..100 {
        let index = kfd.read(&mut [0; MAX_FIFO_BYTES]).unwrap().unwrap().stream.0;
        is_stream_read[usize::from(index)] = true;
        driver.send_event(GpuId(GPU.0 + u32::from(index)), EVICTION);
    }
    assert_eq!(is_stream_read, [true; 100]);
}

#[test]
fn the_descriptor_is_readable_exactly_while_there_are_events() {
    let (kfd, driver) = FakeDriver::default().into_backend(Scope::ThisProcess).unwrap();
    kfd.open(StreamId(0), GPU, EventMask::QUEUE_EVICTION).unwrap();
    kfd.wake();
    driver.send_event(GPU, &create_unmap_line(7));
    assert!(!is_readable(&kfd));
    driver.send_event(GPU, EVICTION);
    assert!(is_readable(&kfd));
    assert_eq!(driver.read_all_chunks(&kfd)[0].1, EVICTION);
    assert!(!is_readable(&kfd));
}

#[test]
fn a_wait_ends_for_an_event_a_wake_or_its_timeout() {
    let (kfd, driver) = FakeDriver::default().into_backend(Scope::ThisProcess).unwrap();
    kfd.open(StreamId(0), GPU, EventMask::QUEUE_EVICTION).unwrap();
    kfd.wake();
    kfd.wait(Some(Duration::MAX)).unwrap();
    let before = kfd.now();
    kfd.wait(Some(Duration::from_millis(2))).unwrap();
    assert!(kfd.now().since(before) >= 2_000_000, "one `wake` ended two waits");
    thread::scope(|scope| {
        scope.spawn(|| driver.send_event(GPU, EVICTION));
        kfd.wait(None).unwrap();
    });
}

#[test]
fn unplugged_gpu_fails_only_its_stream_and_only_once() {
    let (other_gpu, unplugged) = (GpuId(GPU.0 + 1), GpuId(GPU.0 + 2));
    let (kfd, driver) = FakeDriver { gpu_count: 3, unplugged_gpu: Some(unplugged), ..FakeDriver::default() }
        .into_backend(Scope::ThisProcess)
        .unwrap();
    assert_eq!(kfd.open(StreamId(0), unplugged, UNMAPS).unwrap_err().kind(), ErrorKind::DeviceLost);
    assert_eq!(kfd.open(StreamId(0), GpuId(1), UNMAPS).unwrap_err().kind(), ErrorKind::AgentNotFound);
    kfd.open(StreamId(0), GPU, UNMAPS).unwrap();
    kfd.open(StreamId(1), other_gpu, UNMAPS).unwrap();

    let _guard = lock_descriptors();
    driver.get_clients().retain(|client| client.gpu != GPU);
    let [(failure, _)] = driver.read_all_chunks(&kfd)[..] else { panic!("expected one chunk for the failed stream") };
    assert_eq!((failure.stream, failure.len), (StreamId(0), 0));
    assert!(!is_readable(&kfd));
    driver.send_event(other_gpu, &create_unmap_line(7));
    assert_eq!(driver.read_all_chunks(&kfd)[0].1, create_unmap_line(7));
}

#[test]
fn sixty_four_partitions_stay_within_the_descriptor_limit() {
    let _guard = lock_descriptors();
    for (descriptor_limit, stream_count, fifo_count) in [(1024, 4, 320), (512, 4, 256), (300, 2, 128), (70, 1, 64)] {
        let (kfd, driver) = FakeDriver { gpu_count: 64, descriptor_limit, ..FakeDriver::default() }
            .into_backend(Scope::ThisProcess)
            .unwrap();
        assert_eq!(kfd.streams_per_gpu(), stream_count);
        for id in 0..64 * stream_count {
            kfd.open(StreamId(id as u16), GpuId(GPU.0 + (id / stream_count) as u32), Family::ALL[id % 4].mask())
                .unwrap();
        }
        assert_eq!((driver.get_clients().len(), kfd.streams_per_gpu()), (fifo_count, stream_count));
    }
    let (kfd, _) = FakeDriver { gpu_count: 64, descriptor_limit: 0, ..FakeDriver::default() }
        .into_backend(Scope::ThisProcess)
        .unwrap();
    assert_eq!(kfd.open(StreamId(0), GPU, UNMAPS).unwrap_err().kind(), ErrorKind::OutOfResources);
}

#[test]
fn closing_and_dropping_leave_no_subscription() {
    let _guard = lock_descriptors();
    let (kfd, driver) = FakeDriver::default().into_backend(Scope::ThisProcess).unwrap();
    for _ in 0..1000 {
        kfd.open(StreamId(0), GPU, UNMAPS).unwrap();
        assert_eq!(kfd.open(StreamId(0), GPU, UNMAPS).unwrap_err().kind(), ErrorKind::InvalidArgument);
        driver.send_event(GPU, &create_unmap_line(7));
        kfd.close(StreamId(0));
        assert_eq!(driver.read_all_chunks(&kfd), []);
        assert_eq!(driver.get_clients().len(), 0);
    }
    kfd.open(StreamId(0), GPU, UNMAPS).unwrap();
    drop(kfd);
    assert_eq!(driver.get_clients().len(), 0);
}

#[test]
fn small_fifo_is_never_classified_as_large() {
    assert_eq!(
        measure_bursts(FakeDriver::default(), &[100, 3, 100, 100]),
        [(1000, 1024), (150, 1024), (1000, 1024), (1000, 1024)]
    );
}

#[test]
fn large_fifo_is_detected_before_1000_byte_read_indicates_loss() {
    let create_large_driver = || FakeDriver { capacity: 8192, ..FakeDriver::default() };
    assert_eq!(measure_bursts(create_large_driver(), &[1, 20]), [(50, 1024), (1000, 8192)]);
    assert_eq!(measure_bursts(create_large_driver(), &[21, 20, 500]), [(1050, 8192), (1000, 8192), (8150, 8192)]);
    assert_eq!(
        measure_bursts(FakeDriver { version: Version::new(1, 18, 0), ..create_large_driver() }, &[20]),
        [(1000, 8192)]
    );
}

/// The `read` of those drivers is limited by the size of a pointer instead of the size of the buffer.
#[test]
fn short_reads_of_old_driver_are_combined_into_one_chunk() {
    const VM_FAULT: &str = "1 3039:sixteen-letters\n";
    let old_driver = FakeDriver { version: Version::new(1, 3, 0), max_read_bytes: Some(8), ..FakeDriver::default() };
    let (kfd, driver) = old_driver.into_backend(Scope::ThisProcess).unwrap();
    kfd.open(StreamId(0), GPU, EventMask::VM_FAULT).unwrap();
    // A full FIFO is detected only from a chunk that contains all of it.
    for (sent_count, expected_count) in [(1, 1), (100, 1024 / VM_FAULT.len())] {
        for _ in 0..sent_count {
            driver.send_event(GPU, VM_FAULT);
        }
        let [(chunk, text)] = &driver.read_all_chunks(&kfd)[..] else {
            panic!("expected one chunk for {sent_count} lines")
        };
        assert_eq!((text, chunk.capacity), (&VM_FAULT.repeat(expected_count), Some(1024)));
    }
}

#[test]
fn probe_is_closed_once_capacity_is_known() {
    let _guard = lock_descriptors();
    let (kfd, driver) = FakeDriver::default().into_backend(Scope::ThisProcess).unwrap();
    kfd.open(StreamId(0), GPU, UNMAPS).unwrap();
    assert_eq!(driver.get_clients().len(), 2);
    for _ in 0..3 {
        for _ in 0..12 {
            driver.send_event(GPU, &create_unmap_line(7));
        }
        driver.read_all_chunks(&kfd);
    }
    assert_eq!(driver.get_clients().len(), 1);
}

#[test]
fn timestamps_convert_to_the_wall_clock() {
    let (kfd, _) = FakeDriver::default().into_backend(Scope::ThisProcess).unwrap();
    let read_realtime_ns = || std::time::UNIX_EPOCH.elapsed().unwrap().as_nanos() as u64;
    let offsets = kfd.clock_offsets();
    let start_ns = read_realtime_ns();
    let timestamp = kfd.now();
    let end_ns = read_realtime_ns();
    let tolerance_ns = 100_000_000;
    assert!((start_ns - tolerance_ns..end_ns + tolerance_ns).contains(&offsets.realtime(timestamp)));
}
