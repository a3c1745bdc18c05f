use std::collections::HashSet;
use std::thread;
use std::time::Duration;

use rocscope_backend_mock::{Failure, Method, Mock, Preset};
use rocscope_core::backend::{MAX_FIFO_BYTES, StreamId, Wait};
use rocscope_core::events::Dialect;
use rocscope_core::record::{Eviction, EvictionTrigger};
use rocscope_core::{Backend, ErrorKind, EventMask, EventSource, Family, GpuId, Pid, Timestamp};

use crate::{open_all_streams, read_all_bytes};

fn create_eviction(gpu: GpuId) -> Eviction {
    Eviction { start: Timestamp(5), end: Timestamp(9), pid: Pid(42), gpu, trigger: EvictionTrigger::TTM, retries: 1 }
}

#[test]
fn a_span_becomes_the_lines_of_each_dialect() {
    for (dialect, suffix) in Dialect::ALL.into_iter().zip(["", " 0", " \0"]) {
        let mock = Mock::builder().dialect(dialect).build();
        open_all_streams(&mock);
        mock.emit(create_eviction(GpuId(0xbeef))).unwrap();
        assert_eq!(read_all_bytes(&mock), format!("9 5 -42 beef 2\na 9 -42 beef R\na 9 -42 beef{suffix}\n").as_bytes());
    }
}

#[test]
fn a_stream_gets_its_own_gpu_and_mask_and_keeps_its_unread_bytes() {
    let mock = Mock::builder().gpus(Preset::Mi210, 2).build();
    mock.open(StreamId(0), mock.gpu(1), EventMask::QUEUE_EVICTION).unwrap();
    mock.emit(create_eviction(mock.gpu(0))).unwrap();
    mock.emit(create_eviction(mock.gpu(1))).unwrap();
    mock.set_mask(StreamId(0), EventMask::VM_FAULT).unwrap();
    mock.emit(create_eviction(mock.gpu(1))).unwrap();
    assert_eq!(read_all_bytes(&mock), format!("9 5 -42 {:x} 2\n", mock.gpu(1).0).as_bytes());
}

#[test]
fn a_line_that_does_not_fit_is_dropped_and_a_shorter_one_is_not() {
    let mock = Mock::builder().fifo_bytes(256).build();
    open_all_streams(&mock);
    for line in [&[b'a'; 250][..], &[b'b'; 7], &[b'c'; 6]] {
        mock.emit_bytes(mock.gpu(0), Family::Faults, line).unwrap();
    }
    assert_eq!((read_all_bytes(&mock), mock.lost_lines()), ([&[b'a'; 250][..], &[b'c'; 6]].concat(), 1));
}

#[test]
fn a_removed_gpu_delivers_its_unread_bytes_and_then_fails() {
    let (mock, mut buffer) = (Mock::new(), [0; MAX_FIFO_BYTES]);
    open_all_streams(&mock);
    mock.emit_bytes(mock.gpu(0), Family::Faults, b"abc").unwrap();
    mock.remove_gpu(mock.gpu(0)).unwrap();
    mock.emit_bytes(mock.gpu(0), Family::Faults, b"late").unwrap();
    let lengths: Vec<_> = std::iter::from_fn(|| mock.read(&mut buffer).unwrap()).map(|chunk| chunk.len).collect();
    assert_eq!(lengths, [3, 0]);
    assert_eq!(mock.open(StreamId(1), mock.gpu(0), EventMask::all()).unwrap_err().kind(), ErrorKind::DeviceLost);
}

#[test]
fn calls_fail_as_scripted_and_the_log_is_bounded() {
    let mock = Mock::new();
    let source: Box<dyn EventSource + Send + Sync> = Box::new(mock.clone());
    let open = |stream| source.open(StreamId(stream), mock.gpu(0), EventMask::VM_FAULT).is_ok();
    mock.fail(Method::Open, Failure::times(2, ErrorKind::Busy).after(1));
    assert_eq!([0, 1, 2, 3].map(open), [true, false, false, true]);
    let log: Vec<_> = mock.calls().iter().map(|call| (call.stream.unwrap().0, call.error)).collect();
    assert_eq!(log, [(0, None), (1, Some(ErrorKind::Busy)), (2, Some(ErrorKind::Busy)), (3, None)]);

    mock.fail(Method::Open, Failure::always(ErrorKind::PermissionDenied));
    assert!(!(4..2_000).any(open));
    assert_eq!((mock.calls().len(), mock.call_count(Method::Open), mock.open_streams()), (1024, 2_000, 2));
    mock.heal();
    assert!(open(4));
}

#[test]
fn a_waiting_thread_wakes_for_an_event_and_on_request() {
    let mock = Mock::new();
    open_all_streams(&mock);
    thread::scope(|scope| {
        scope.spawn(|| mock.wait(None).unwrap());
        mock.wake();
    });
    thread::scope(|scope| {
        let reader = scope.spawn(|| mock.wait(None).map(|()| read_all_bytes(&mock)));
        thread::sleep(Duration::from_millis(10));
        mock.emit_bytes(mock.gpu(0), Family::Faults, b"abc").unwrap();
        assert_eq!(reader.join().unwrap().unwrap(), b"abc");
    });
}

#[test]
fn presets_match_their_models_and_every_gpu_is_distinct() {
    for (&preset, expected) in Preset::ALL.iter().zip([("gfx942", 304), ("gfx90a", 104), ("gfx1100", 96)]) {
        let gpu = Mock::builder().gpus(preset, 1).build().agents()[1];
        assert_eq!((gpu.arch().unwrap().to_string().as_str(), gpu.compute_units().unwrap()), expected);
    }
    let mock = Mock::builder().gpus(Preset::Mi300x, 1_000).build();
    assert_eq!(mock.gpus().iter().collect::<HashSet<_>>().len(), 1_000);
    assert_eq!(mock.agents().iter().filter_map(|agent| agent.pci()).collect::<HashSet<_>>().len(), 1_000);
    assert!(Mock::builder().gpus(Preset::Mi300x, 0).build().gpus().is_empty());
}
