//! The serde round trip of driver records, as when a child process sends them to its parent.

use rocscope_backend_mock::{Mock, Scenario};
use rocscope_core::{Buffer, Family, Kinds, Profiler, Record};

#[test]
fn every_driver_record_kind_round_trips_through_serde() {
    let mock = Mock::playing(Scenario::Mixed);
    let profiler = Profiler::new(mock.clone());
    let buffer = Buffer::new(4096).unwrap();
    profiler.context().events(Kinds::DRIVER, &buffer).start().unwrap();
    mock.emit_bytes(mock.gpu(0), Family::Evictions, b"3f new\n\xff\x00junk\n1 2a:\xfe\"\ne 5 -7 3\n").unwrap();
    mock.overflow(mock.gpu(0), Family::Unmaps).unwrap();
    let mut records = Vec::new();
    while mock.step() | !profiler.poll(1024).unwrap().is_idle() {
        buffer.drain(|batch| records.extend_from_slice(batch.records()));
    }
    assert_eq!(records.iter().map(|record| Kinds::from(record.kind())).collect::<Kinds>(), Kinds::DRIVER);
    for record in records {
        assert_eq!(serde_json::from_str::<Record>(&serde_json::to_string(&record).unwrap()).unwrap(), record);
    }
}
