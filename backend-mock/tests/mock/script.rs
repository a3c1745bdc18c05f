use rocscope_backend_mock::{Mock, Preset, Scenario};
use rocscope_core::events::{Dialect, Log, parse_line};
use rocscope_core::record::{Loss, LossCause, Origin};
use rocscope_core::summary::Totals;
use rocscope_core::{Buffer, ErrorKind, Family, Kind, Kinds, PageSize, Profiler, Record};

use crate::{open_all_streams, read_all_bytes};

/// Runs `script` under a profiler, stops the profiler, and returns its records.
fn collect_records(mock: &Mock, script: impl FnOnce()) -> Vec<Record> {
    let (profiler, buffer, mut records) = (Profiler::new(mock.clone()), Buffer::new(4096).unwrap(), Vec::new());
    let context = profiler.context().events(Kinds::DRIVER, &buffer).start().unwrap();
    script();
    while !profiler.poll(4096).unwrap().is_idle() {}
    profiler.stop(context).unwrap();
    buffer.drain(|batch| records.extend(batch));
    records
}

fn create_mock() -> Mock {
    Mock::builder().gpus(Preset::Mi300x, 2).dialect(Dialect::AMD).build()
}

#[test]
fn every_kind_of_the_drivers_records_can_be_emitted() {
    let source = create_mock();
    let mut samples = collect_records(&source, || source.play(Scenario::Mixed));
    let origin = Origin { time: None, gpu: Some(source.gpu(1)) };
    let lines = ["e 5 -42 17", "2a from a later driver", "not an event"];
    samples.extend(lines.map(|line| parse_line(line.as_bytes(), PageSize::DEFAULT, origin).unwrap()));
    samples.push(Loss { origin, cause: LossCause::FifoNearlyFull(Family::Faults.mask()) }.into());
    for &kind in Kind::ALL.iter().filter(|&&kind| Kinds::DRIVER.has(kind)) {
        let (mock, sample) = (create_mock(), *samples.iter().rfind(|record| record.kind() == kind).unwrap());
        let records = collect_records(&mock, || mock.emit(sample).unwrap());
        let actual: Vec<_> = records.iter().filter(|record| record.kind() == kind).collect();
        let [actual] = actual[..] else { panic!("{kind}: {records:?}") };
        assert_eq!((actual.gpu(), actual.pid(), actual.operation()), (sample.gpu(), sample.pid(), sample.operation()));
        assert!(!(Kinds::EVENTS | Kinds::SPANS).has(kind) || *actual == sample, "{actual:?} is not {sample:?}");
    }
}

#[test]
fn a_record_that_no_driver_sends_is_refused() {
    let discarded = Loss { origin: Origin::default(), cause: LossCause::Discarded(1) };
    assert_eq!(Mock::new().emit(discarded).unwrap_err().kind(), ErrorKind::NotSupported);
}

#[test]
fn a_replay_through_a_profiler_has_the_totals_of_the_log() {
    let source = create_mock();
    source.play(Scenario::Mixed);
    open_all_streams(&source);
    let bytes = [&read_all_bytes(&source), &b"e 5 -42 17\r\n\n2a later\ngarbage\n9 7 -42 beef 1"[..]].concat();
    let (mut log, mut expected) = (Log::new(PageSize::DEFAULT, Kinds::DRIVER), Totals::default());
    log.feed(&bytes, |batch| expected += Totals::of(batch));
    log.finish(|batch| expected += Totals::of(batch));
    let mock = create_mock();
    assert_eq!(Totals::of(&collect_records(&mock, || mock.replay(bytes))), expected);
}
