//! The poll loop on the calling thread.

use rocscope_backend_mock::{Failure, Method, Mock};
use rocscope_core::record::UnpairedReason;
use rocscope_core::{Buffer, Error, ErrorKind, Kinds, Profiler, Record, Result, Session};

use crate::support::*;

fn start_session(profiler: &Profiler<Mock>) -> Session<'_, Mock> {
    let mut session = Session::new(profiler).unwrap();
    session.start(|context, buffer| context.events(Kinds::FAULT, buffer)).unwrap();
    session
}

fn collect_into(collected: &mut Vec<Record>) -> impl FnMut(&[Record]) -> Result<()> {
    |records| {
        collected.extend(records);
        Ok(())
    }
}

#[test]
fn stop_delivers_more_open_spans_than_the_buffer_holds() {
    let (mock, profiler) = create_profiler();
    let mut session = start_session(&profiler);
    let (mut records, mut expected) = (Vec::new(), Vec::new());
    for page in 0..5000 {
        let event = make_fault_start(mock.gpu(0), page);
        mock.emit(event).unwrap();
        expected.push(make_unpaired_fault(event, UnpairedReason::StillOpen));
        session.poll(collect_into(&mut records)).unwrap();
    }
    session.stop(collect_into(&mut records)).unwrap();
    assert_eq!((records.len(), mock.open_streams()), (5000, 0));
    // The order of open spans is unspecified.
    assert!(expected.iter().all(|record| records.contains(record)));
}

#[test]
fn run_retries_a_failed_poll() {
    let (mock, profiler) = create_profiler();
    let (session, mut records) = (start_session(&profiler), Vec::new());
    mock.emit(make_fault(mock.gpu(0), 1)).unwrap();
    mock.fail(Method::Read, Failure::once(ErrorKind::OutOfResources));
    session.run(collect_into(&mut records), |timeout| Ok(timeout.is_zero())).unwrap();
    assert_eq!(get_values(&records), [0x1000]);
}

#[test]
fn run_returns_the_error_of_a_backend_that_keeps_failing() {
    let (mock, profiler) = create_profiler();
    let session = start_session(&profiler);
    mock.fail(Method::Read, Failure::always(ErrorKind::Io));
    assert_eq!(unwrap_error_kind(session.run(collect_into(&mut Vec::new()), |_| Ok(true))), ErrorKind::Io);
    drop(session);
    assert_eq!(mock.open_streams(), 0);
}

#[test]
fn run_returns_the_error_of_the_consumer_when_there_are_no_records() {
    let (_, profiler) = create_profiler();
    let result = start_session(&profiler).run(|_| Err(Error::from(ErrorKind::Busy)), |_| Ok(true));
    assert_eq!(unwrap_error_kind(result), ErrorKind::Busy);
}

#[test]
fn stop_reports_a_full_buffer_outside_the_session_and_can_be_repeated() {
    let (mock, profiler) = create_profiler();
    let (mut session, mut records) = (start_session(&profiler), Vec::new());
    let other_buffer = Buffer::new(1).unwrap();
    profiler.context().events(Kinds::FAULT, &other_buffer).start().unwrap();
    for page in 0..2 {
        mock.emit(make_fault(mock.gpu(0), page)).unwrap();
    }
    assert_eq!(unwrap_error_kind(session.stop(collect_into(&mut records))), ErrorKind::BufferFull);
    assert_eq!(get_values(&drain_records(&other_buffer)), [0]);
    session.stop(collect_into(&mut records)).unwrap();
    assert_eq!(get_values(&records), [0, 0x1000]);
}

#[test]
fn dropping_a_session_destroys_its_contexts() {
    let (mock, profiler) = create_profiler();
    let mut session = Session::new(&profiler).unwrap();
    let context = session.start(|context, buffer| context.events(Kinds::FAULT, buffer)).unwrap();
    mock.emit(make_fault_start(mock.gpu(0), 1)).unwrap();
    drop(session);
    assert_eq!((profiler.is_valid(context), mock.open_streams()), (false, 0));
}
