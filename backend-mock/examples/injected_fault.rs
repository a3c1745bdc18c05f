//! Your own code, and its unit tests on the mock: `cargo test -p rocscope-backend-mock --example injected_fault`.

use rocscope_backend_mock::{Failure, Method, Mock, Scenario};
use rocscope_core::summary::Totals;
use rocscope_core::{Buffer, ErrorKind, EventSource, Kind, Kinds, Profiler, Result};

/// The code under test. It counts page faults, and detects when its count is incomplete.
struct FaultCounter<B> {
    profiler: Profiler<B>,
    buffer: Buffer,
    fault_count: Option<u64>,
}

impl<B: EventSource> FaultCounter<B> {
    /// Tries three times, since the driver is busy during a reset.
    fn start(backend: B) -> Result<Self> {
        let (profiler, buffer) = (Profiler::new(backend), Buffer::new(256)?);
        let context = profiler.context().events(Kinds::FAULT, &buffer).create()?;
        let retry = |error: rocscope_core::Error| match error.kind() {
            ErrorKind::Busy => profiler.start(context),
            _ => Err(error),
        };
        profiler.start(context).or_else(retry).or_else(retry)?;
        Ok(Self { profiler, buffer, fault_count: Some(0) })
    }

    /// Returns the fault count, or `None` once any may have been missed.
    fn count_faults(&mut self) -> Result<Option<u64>> {
        loop {
            let polled = self.profiler.poll(256)?;
            self.buffer.drain(|batch| {
                if batch.iter().any(|record| record.kind() == Kind::Loss) {
                    self.fault_count = None;
                } else if let Some(fault_count) = &mut self.fault_count {
                    *fault_count += Totals::of(batch).faults.count;
                }
            });
            if polled.is_idle() {
                return Ok(self.fault_count);
            }
        }
    }
}

fn main() -> Result<()> {
    let mock = Mock::playing(Scenario::FirstTouch);
    mock.fail(Method::Open, Failure::once(ErrorKind::Busy));
    println!("faults: {:?}", FaultCounter::start(mock.clone())?.count_faults()?);
    for call in mock.calls() {
        println!("{:?}: {}", call.method, call.error.map_or("done", ErrorKind::description));
    }
    Ok(())
}

#[test]
fn it_retries_while_the_driver_is_busy() {
    let mock = Mock::playing(Scenario::FirstTouch);
    mock.fail(Method::Open, Failure::times(2, ErrorKind::Busy));
    let mut counter = FaultCounter::start(mock.clone()).unwrap();
    assert_eq!(counter.count_faults(), Ok(Some(512)));
    assert_eq!(mock.call_count(Method::Open), 3);
}

#[test]
fn it_does_not_retry_a_permission_error() {
    let mock = Mock::new();
    mock.fail(Method::Open, Failure::always(ErrorKind::PermissionDenied));
    assert_eq!(FaultCounter::start(mock.clone()).err().unwrap().kind(), ErrorKind::PermissionDenied);
    assert_eq!((mock.call_count(Method::Open), mock.open_streams()), (1, 0));
}

#[test]
fn it_has_no_count_after_a_fifo_overflow() {
    let mock = Mock::playing(Scenario::FirstTouch);
    let mut counter = FaultCounter::start(mock.clone()).unwrap();
    mock.advance(std::time::Duration::from_millis(100));
    assert_eq!(counter.count_faults(), Ok(None));
}

#[test]
fn it_has_no_count_after_the_gpu_is_removed() {
    let mock = Mock::new();
    let mut counter = FaultCounter::start(mock.clone()).unwrap();
    assert_eq!(counter.count_faults(), Ok(Some(0)));
    mock.remove_gpu(mock.gpu(0)).unwrap();
    assert_eq!(counter.count_faults(), Ok(None));
}
