//! Files that release 0.1.0 wrote from the records of `make_expected_recording`.
//!
//! `version-1-variants.sql` is the dump of that release's database, without its views.

use rocscope_core::record::*;
use rocscope_core::*;
use rocscope_export::Ending;
use tempfile::NamedTempFile;

use crate::samples::{
    GPU, PID, RANGE, Recording, THREAD, make_fault, make_migration, make_sample_recording, read_recordings,
};

/// Returns `make_sample_recording()`, followed by the other kinds and enum variants that release 0.1.0 has.
fn make_expected_recording() -> Recording {
    let (time, pid, gpu, range) = (Timestamp(8100), PID, GPU, RANGE);
    let origin = Origin { time: Some(time), gpu: None };
    let migration_end = MigrationEvent {
        time,
        pid,
        range,
        from: Location::Gpu(GpuId(99)),
        to: Location::System,
        trigger: MigrationTrigger::TTM_EVICTION,
        phase: MigrationPhase::End { error: None },
    };
    let start_phase = MigrationPhase::Start { prefetch: Location::Gpu(gpu), preferred: Location::Unset };
    let migration_start = MigrationEvent { phase: start_phase, ..migration_end };
    let fault_start = FaultEvent { time, pid, gpu, address: range.start, phase: FaultPhase::Start(Access::Read) };
    let fault_end = FaultEvent { phase: FaultPhase::End(Resolution::Updated), ..fault_start };
    let eviction = QueueEvent { time, pid, gpu: GpuId(99), phase: QueuePhase::Evicted(EvictionTrigger(6)) };
    let make_correlation = |id| Correlation { id: CorrelationId(id), external: u64::MAX };
    let call = Call {
        start: Timestamp(8200),
        end: Timestamp(8300),
        thread: THREAD,
        correlation: make_correlation(3),
        parent: None,
        api: Api::Hsa,
        operation: 0,
        result: None,
    };
    let mark = Range {
        start: Timestamp(8400),
        end: Timestamp(8400),
        thread: THREAD,
        correlation: make_correlation(5),
        parent: Some(CorrelationId(1)),
        label: LabelId(7),
        style: RangeStyle::Mark,
    };
    let mut recording = Recording { ending: Ending::Damaged { offset: 640 }, ..make_sample_recording() };
    recording.records.extend::<[Record; _]>([
        migration_start.into(),
        migration_end.into(),
        fault_start.into(),
        fault_end.into(),
        eviction.into(),
        Migration { trigger: MigrationTrigger(77), error: None, ..make_migration(8000, 8100) }.into(),
        Fault { access: Access::Read, ..make_fault(8000, 8100) }.into(),
        Fault { access: Access::Read, resolution: Resolution::Updated, ..make_fault(8000, 8100) }.into(),
        Fault { resolution: Resolution::Updated, ..make_fault(8000, 8100) }.into(),
        Loss { origin, cause: LossCause::StreamFailed(Family::Migrations.mask()) }.into(),
        Unpaired { half: Half::Migration(migration_start), reason: UnpairedReason::Replaced }.into(),
        Unpaired { half: Half::Migration(migration_end), reason: UnpairedReason::NoStart }.into(),
        Unpaired { half: Half::Fault(fault_end), reason: UnpairedReason::NoStart }.into(),
        Unpaired { half: Half::Fault(fault_start), reason: UnpairedReason::TableFull }.into(),
        Unpaired { half: Half::Eviction(eviction), reason: UnpairedReason::StillOpen }.into(),
        Reset { origin, phase: Phase::End, sequence: 1, cause: "".into() }.into(),
        Process { origin, phase: Phase::End, pid, task: Text::new(b"sax\xffpy") }.into(),
        call.into(),
        Arguments { call: CorrelationId(4), values: [u64::MAX, 0, 0, 0, 0, 0, 0, 0, 0, 0] }.into(),
        Call { end: call.start, correlation: make_correlation(4), api: Api::HsaAmd, result: Some(4096), ..call }.into(),
        mark.into(),
        Range { end: Timestamp(8500), correlation: make_correlation(6), style: RangeStyle::Free, ..mark }.into(),
        CounterValue {
            start: Timestamp(8600),
            end: Timestamp(8700),
            gpu,
            counter: CounterId(9),
            instance: 3,
            doubts: Doubts::UNLOCKED | Doubts::POWER_STATE,
            value: -0.125,
            dispatch: Some(DispatchId(8)),
            user_data: 11,
        }
        .into(),
    ]);
    let make_function =
        |name: &str, parameters| Symbol { name: name.into(), details: Details::Function { parameters } };
    recording.symbols.extend([
        (SymbolKey::Function(Api::Hsa, 0), make_function("hsa_init", vec![])),
        (
            SymbolKey::Function(Api::HsaAmd, 0),
            make_function("hsa_amd_memory_pool_free", vec![("void*".into(), "ptr".into())]),
        ),
        (SymbolKey::Label(LabelId(7)), Symbol { name: "checkpoint".into(), details: Details::Label }),
    ]);
    recording
}

/// Gives each function and label of `actual` the number that its name has in `expected`.
///
/// Release 0.1.0 stored only the names in a database.
fn restore_numbers(actual: &mut Recording, expected: &Recording) {
    let find_key = |symbol: &Symbol| *expected.symbols.iter().find(|entry| entry.1.name == symbol.name).unwrap().0;
    for record in &mut actual.records {
        let expected_key = record.symbol_key().map(|key| find_key(&actual.symbols[&key]));
        match (record, expected_key) {
            (Record::Call(call), Some(SymbolKey::Function(_, operation))) => call.operation = operation,
            (Record::Range(range), Some(SymbolKey::Label(label))) => range.label = label,
            _ => {}
        }
    }
    actual.symbols = actual.symbols.values().map(|symbol| (find_key(symbol), symbol.clone())).collect();
}

#[test]
fn a_released_capture_is_read_completely() {
    assert_eq!(
        read_recordings(include_bytes!("../fixtures/version-1-variants.rscap")).unwrap(),
        [make_expected_recording()]
    );
}

#[test]
fn a_released_database_is_read_completely() {
    let file = NamedTempFile::new().unwrap();
    let dump = include_str!("../fixtures/version-1-variants.sql");
    rusqlite::Connection::open(file.path()).unwrap().execute_batch(dump).unwrap();
    let mut recordings = read_recordings(&std::fs::read(file.path()).unwrap()).unwrap();
    let expected = make_expected_recording();
    restore_numbers(&mut recordings[0], &expected);
    assert_eq!(recordings, [expected]);
}
