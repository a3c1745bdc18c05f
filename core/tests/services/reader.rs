//! The thread that polls.

use std::sync::Arc;
use std::thread;
use std::time::Duration;

use rocscope_backend_mock::{Failure, Method, Mock};
use rocscope_core::{Buffer, ErrorKind, Kinds, Profiler, Reader};

use crate::support::*;

fn start_reader(buffer: &Buffer) -> (Mock, Arc<Profiler<Mock>>, Reader) {
    let (mock, profiler) = create_profiler();
    let profiler = Arc::new(profiler);
    let reader = Reader::spawn(&profiler).unwrap();
    profiler.context().events(Kinds::FAULT, buffer).start().unwrap();
    (mock, profiler, reader)
}

#[test]
fn an_idle_reader_sleeps_without_waking() {
    let (mock, _profiler, reader) = start_reader(&create_pull_buffer());
    wait_until(|| mock.call_count(Method::Wait) == 1);
    thread::sleep(Duration::from_millis(300));
    assert_eq!([Method::Read, Method::Wait].map(|method| mock.call_count(method)), [1, 1]);
    reader.stop().unwrap();
}

#[test]
fn a_single_event_reaches_a_callback_below_its_watermark() {
    let (buffer, batches) = create_channel_buffer(Buffer::builder(), 64);
    let (mock, _profiler, _reader) = start_reader(&buffer);
    mock.emit(make_fault(mock.gpu(0), 1)).unwrap();
    assert_eq!(batches.recv_timeout(TIMEOUT), Ok(vec![0x1000]));
}

#[test]
fn a_reader_waits_for_capacity_and_can_be_stopped_meanwhile() {
    let buffer = Buffer::new(2).unwrap();
    let (mock, _profiler, reader) = start_reader(&buffer);
    for page in 0..9 {
        mock.emit(make_fault(mock.gpu(0), page)).unwrap();
    }
    for first_address in [0, 0x2000, 0x4000] {
        wait_until(|| buffer.statistics().waiting == 2);
        assert_eq!(get_values(&drain_records(&buffer)), [first_address, first_address + 0x1000]);
    }
    reader.stop().unwrap();
}

#[test]
fn a_reader_continues_after_an_error_and_returns_it_from_stop() {
    let buffer = create_pull_buffer();
    let (mock, _profiler, reader) = start_reader(&buffer);
    mock.fail(Method::Read, Failure::once(ErrorKind::Busy));
    mock.emit(make_fault(mock.gpu(0), 1)).unwrap();
    wait_until(|| buffer.statistics().waiting == 1);
    assert_eq!(unwrap_error_kind(reader.stop()), ErrorKind::Busy);
}

#[test]
fn a_profiler_has_one_reader_at_a_time() {
    let (_, profiler, reader) = start_reader(&create_pull_buffer());
    assert_eq!(unwrap_error_kind(Reader::spawn(&profiler)), ErrorKind::Conflict);
    drop(reader);
    Reader::spawn(&profiler).unwrap();
}
