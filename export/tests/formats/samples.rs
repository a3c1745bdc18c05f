//! A recording with every kind of record, and the helpers that the tests share.

use std::collections::BTreeMap;
use std::io::Cursor;

use rocscope_core::record::*;
use rocscope_core::*;
use rocscope_export::{Ending, Format, Header, Input, Item, Result, Sink};

pub(crate) const PID: Pid = Pid(4242);
pub(crate) const GPU: GpuId = GpuId(41657);
pub(crate) const OTHER_GPU: GpuId = GpuId(7);
pub(crate) const THREAD: Thread = Thread { pid: PID, tid: Tid(4243) };
pub(crate) const RANGE: AddressRange =
    AddressRange { start: Address(0x7f00_0000_0000), end: Address(0x7f00_0020_0000) };

/// The contents of one recording.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Recording {
    pub(crate) header: Header,
    pub(crate) symbols: Symbols,
    pub(crate) blobs: BTreeMap<BlobId, Vec<u8>>,
    pub(crate) records: Vec<Record>,
    pub(crate) time: Option<Timestamp>,
    pub(crate) ending: Ending,
}

impl Recording {
    pub(crate) fn from_records(records: impl IntoIterator<Item = impl Into<Record>>) -> Self {
        Self { records: records.into_iter().map(Into::into).collect(), ..make_sample_recording() }
    }
}

pub(crate) fn write_recordings(sink: &mut dyn Sink, recordings: &[Recording]) {
    for Recording { header, symbols, blobs, records, time, ending } in recordings {
        let start = [Item::Begin(header), Item::Symbols(symbols)].into_iter().chain(time.map(Item::Time));
        let blobs = blobs.iter().map(|(&id, bytes)| Item::Blob { id, offset: 0, bytes });
        for item in start.chain(blobs).chain([Item::Records(records), Item::End(*ending)]) {
            sink.write(item).unwrap();
        }
    }
    sink.finish().unwrap();
}

pub(crate) fn read_recordings(bytes: &[u8]) -> Result<Vec<Recording>> {
    collect_recordings(Input::from_reader(Cursor::new(bytes.to_vec()), PageSize::DEFAULT)?)
}

pub(crate) fn collect_recordings(mut input: Input) -> Result<Vec<Recording>> {
    let mut recordings = Vec::new();
    let mut current = None;
    while let Some(item) = input.read()? {
        match (item, &mut current) {
            (Item::Begin(header), None) => current = Some(Recording { header: header.clone(), ..Default::default() }),
            (Item::Symbols(symbols), Some(recording)) => recording.symbols.extend(symbols.clone()),
            (Item::Records(records), Some(recording)) => recording.records.extend(records),
            (Item::Blob { id, offset, bytes }, Some(recording)) => {
                let blob = recording.blobs.entry(id).or_default();
                assert_eq!(offset, blob.len() as u64);
                blob.extend(bytes);
            }
            (Item::Time(time), Some(recording)) => recording.time = Some(time),
            (Item::End(ending), Some(_)) => recordings.push(Recording { ending, ..current.take().unwrap() }),
            (item, _) => panic!("{item:?} is not valid at this position of a recording"),
        }
    }
    assert_eq!(current, None, "the last recording has no `Item::End`");
    Ok(recordings)
}

/// Asserts that the recordings are equal in every part, where NaN equals NaN.
pub(crate) fn assert_same_recordings(actual: &[Recording], expected: &[Recording]) {
    assert_eq!(actual.len(), expected.len());
    for (actual, expected) in actual.iter().zip(expected) {
        for (index, (actual, expected)) in actual.records.iter().zip(&expected.records).enumerate() {
            if actual != expected {
                assert_eq!(format!("{actual:?}"), format!("{expected:?}"), "record {index}");
            }
        }
        assert_eq!(actual.records.len(), expected.records.len());
        let remove_records = |recording: &Recording| Recording { records: Vec::new(), ..recording.clone() };
        assert_eq!(remove_records(actual), remove_records(expected));
    }
}

pub(crate) fn get_sample_call() -> Call {
    make_sample_recording()
        .records
        .iter()
        .find_map(|record| if let Record::Call(call) = record { Some(*call) } else { None })
        .unwrap()
}

pub(crate) fn make_fault(start: u64, end: u64) -> Fault {
    let (start, end, access, resolution) = (Timestamp(start), Timestamp(end), Access::Write, Resolution::Migrated);
    Fault { start, end, pid: PID, gpu: GPU, address: RANGE.start, access, resolution }
}

pub(crate) fn make_migration(start: u64, end: u64) -> Migration {
    Migration {
        start: Timestamp(start),
        end: Timestamp(end),
        pid: PID,
        range: RANGE,
        from: Location::System,
        to: Location::Gpu(GPU),
        prefetch: Location::Unset,
        preferred: Location::Gpu(OTHER_GPU),
        trigger: MigrationTrigger::GPU_FAULT,
        error: Some(0),
    }
}

fn make_header() -> Header {
    let mi300 = Properties::NONE.with(Property::GfxTargetVersion, 90402).with(Property::DeviceId, 0x74a1);
    Header {
        requested: None,
        host: Some("node1".into()),
        boot_id: Some("0b0e7a52-5c1f-4d7e-9c55-3f1a6a1c0001".into()),
        recorder: Some(Pid(4000)),
        traced: Some(PID),
        command: vec!["./saxpy".into(), "-n".into(), "4".into()],
        agents: vec![
            Agent::cpu(NodeId(0), Properties::NONE.with(Property::CpuCoresCount, 96)),
            Agent::gpu(NodeId(2), GPU, mi300),
            Agent::gpu(NodeId(3), OTHER_GPU, mi300),
        ],
        page_size: PageSize::DEFAULT,
        clock: Some(ClockOffsets { monotonic_ns: -5, realtime_ns: 1_790_000_000_000_000_000 }),
        started: Some(Timestamp(500)),
        driver: Some(Version::new(1, 17, 0)),
        detects_loss: true,
        simulated: true,
    }
}

fn make_symbols() -> Symbols {
    let make_symbol = |name: &str, details| Symbol { name: name.into(), details };
    let parameters = vec![("const void*".into(), "function".into()), ("size_t".into(), "shared".into())];
    let kernel = KernelDetails {
        mangled: "_Z5saxpyfPf".into(),
        object: 0x7f10_0000,
        kernarg_bytes: 24,
        sgprs: Some(16),
        vgprs: Some(8),
        agprs: None,
    };
    let waves = Details::Counter { description: "Waves launched.".into(), block: Some("SQ".into()), expression: None };
    Symbols::from([
        (SymbolKey::Function(Api::Hip, 3), make_symbol("hipLaunchKernel", Details::Function { parameters })),
        (SymbolKey::Label(LabelId(1)), make_symbol("step 1", Details::Label)),
        (SymbolKey::Kernel(KernelId(5)), make_symbol("saxpy(float, float*)", Details::Kernel(kernel))),
        (SymbolKey::Counter(GPU, CounterId(9)), make_symbol("SQ_WAVES", waves)),
    ])
}

/// The contents of `fixtures/version-1.rscap`.
pub(crate) fn make_sample_recording() -> Recording {
    let (pid, gpu, range) = (PID, GPU, RANGE);
    let make_origin = |time| Origin { time: Some(Timestamp(time)), gpu: Some(gpu) };
    let Migration { from, to, prefetch, preferred, trigger, .. } = make_migration(0, 0);
    let make_migration_event =
        |time, phase| MigrationEvent { time: Timestamp(time), pid, range, from, to, trigger, phase };
    let make_fault_event = |time, phase| FaultEvent { time: Timestamp(time), pid, gpu, address: range.start, phase };
    let make_queue_event = |time, phase| QueueEvent { time: Timestamp(time), pid, gpu, phase };
    let make_correlation = |id| Correlation { id: CorrelationId(id), external: 77 };
    let launch = Launch {
        thread: THREAD,
        gpu,
        queue: QueueId(1),
        kernel: KernelId(5),
        grid: [1024, 2, 1],
        workgroup: [256, 1, 1],
        private_segment_bytes: 32,
        group_segment_bytes: 512,
    };
    let make_counter_value = |instance, value| CounterValue {
        start: Timestamp(6300),
        end: Timestamp(6900),
        gpu,
        counter: CounterId(9),
        instance,
        value,
        dispatch: Some(DispatchId(1)),
        ..Default::default()
    };
    let records = vec![
        Process { origin: make_origin(900), phase: Phase::Start, pid, task: "saxpy".into() }.into(),
        make_fault_event(1000, FaultPhase::Start(Access::Write)).into(),
        make_migration_event(1100, MigrationPhase::Start { prefetch, preferred }).into(),
        make_migration_event(1600, MigrationPhase::End { error: Some(0) }).into(),
        make_migration(1100, 1600).into(),
        make_fault_event(1800, FaultPhase::End(Resolution::Migrated)).into(),
        make_fault(1000, 1800).into(),
        Migration { from: to, to: from, error: Some(-14), ..make_migration(1900, 1950) }.into(),
        Unmap { time: Timestamp(2000), pid, gpu, range, trigger: UnmapTrigger::UNMAP_FROM_CPU }.into(),
        make_queue_event(3000, QueuePhase::Evicted(EvictionTrigger::TTM)).into(),
        make_queue_event(3200, QueuePhase::Rescheduled).into(),
        make_queue_event(3900, QueuePhase::Restored).into(),
        Eviction { start: Timestamp(3000), end: Timestamp(3900), pid, gpu, trigger: EvictionTrigger::TTM, retries: 1 }
            .into(),
        Dropped { time: Timestamp(4000), pid, count: 12 }.into(),
        Loss { origin: make_origin(4100), cause: LossCause::FifoNearlyFull(Family::Faults.mask()) }.into(),
        Loss { origin: make_origin(4200), cause: LossCause::Discarded(3) }.into(),
        Unpaired {
            half: Half::Fault(make_fault_event(4300, FaultPhase::Start(Access::Read))),
            reason: UnpairedReason::Loss,
        }
        .into(),
        Unpaired {
            half: Half::Eviction(make_queue_event(4400, QueuePhase::Restored)),
            reason: UnpairedReason::NoStart,
        }
        .into(),
        VmFault { origin: make_origin(5000), tid: Tid(4243), task: "saxpy".into() }.into(),
        Throttle { origin: make_origin(5100), reasons: 0x20, count: 2 }.into(),
        Reset { origin: make_origin(5200), phase: Phase::Start, sequence: 1, cause: "RAS error".into() }.into(),
        UnknownLine { origin: make_origin(5300), id: 0x63, text: "63 new".into() }.into(),
        MalformedLine { origin: Origin::default(), text: Text::new(b"5 \xff") }.into(),
        Arguments { call: CorrelationId(2), values: [0x1000, 512, 0, 0, 0, 0, 0, 0, 0, 0] }.into(),
        Call {
            start: Timestamp(6100),
            end: Timestamp(6200),
            thread: THREAD,
            correlation: make_correlation(2),
            parent: Some(CorrelationId(1)),
            api: Api::Hip,
            operation: 3,
            result: Some(0),
        }
        .into(),
        Dispatch {
            start: Timestamp(6300),
            end: Timestamp(6900),
            id: DispatchId(1),
            correlation: make_correlation(2),
            launch,
        }
        .into(),
        make_counter_value(0, 20.0).into(),
        make_counter_value(1, 12.0).into(),
        Range {
            start: Timestamp(6000),
            end: Timestamp(7000),
            thread: THREAD,
            correlation: make_correlation(1),
            parent: None,
            label: LabelId(1),
            style: RangeStyle::Nested,
        }
        .into(),
        CounterValue {
            start: Timestamp(7000),
            end: Timestamp(8000),
            dispatch: None,
            doubts: Doubts::CLAMPED,
            ..make_counter_value(0, 0.5)
        }
        .into(),
    ];
    Recording {
        header: make_header(),
        symbols: make_symbols(),
        blobs: BTreeMap::new(),
        records,
        time: Some(Timestamp(9000)),
        ending: Ending::Complete,
    }
}

/// Names that, unescaped, would be a formula, a second cell, a second row, SQL or a terminal escape sequence.
pub(crate) const SPECIAL_NAMES: [&str; 7] =
    ["=1+1", " @SUM(A1)", "a\",\"b", "one\ntwo\r", "\x1b[2J", "');DROP TABLE x", "back\\slash\0"];

/// A recording with `name` as its host, a task, a kernel, a range and a counter.
pub(crate) fn make_named_recording(name: &str) -> Recording {
    let mut recording = make_sample_recording();
    recording.header.host = Some(name.into());
    for symbol in recording.symbols.values_mut() {
        symbol.name = name.into();
    }
    for record in &mut recording.records {
        if let Record::Process(Process { task, .. }) | Record::VmFault(VmFault { task, .. }) = record {
            *task = name.into();
        }
    }
    recording
}

pub(crate) fn encode_recordings(format: Format, recordings: &[Recording]) -> Vec<u8> {
    let mut bytes = Vec::new();
    write_recordings(&mut *format.writer(&mut bytes).unwrap(), recordings);
    bytes
}

/// Spans that overlap in every way, share timestamps and are not sorted.
pub(crate) fn make_overlapping_spans(count: u64) -> Vec<(u64, u64)> {
    let hash = |n: u64| n.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 40;
    let spans = (0..count).map(|n| (1000 + n * 10 + hash(n) % 50 * 10, hash(!n) % 40 * 10));
    spans.map(|(start, duration)| (start, start + duration)).collect()
}

/// Returns `count` records with extreme and unordered values, unpacked from pseudo-random bytes.
///
/// It finds the tags by unpacking, so it covers a new kind too. Panics if a kind of `Kind::ALL` has no record.
pub(crate) fn make_random_recording(count: usize) -> Recording {
    let mut state = 1u64;
    let mut next_random_byte = move || {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (state >> 56) as u8
    };
    let tags = (0x81..=0xff).filter(|&tag| RawRecord::unpack(&mut &[tag, 0][..]).is_some());
    let mut records = Vec::new();
    for tag in Vec::from_iter(tags).into_iter().cycle().take(count) {
        let mut bytes = [0; RawRecord::SIZE];
        let record = loop {
            for run in bytes.chunks_mut(usize::from(next_random_byte() % 8) + 1) {
                run.fill([0, 0, 0, 1, 1, 2, 0xff, next_random_byte()][usize::from(next_random_byte() % 8)]);
            }
            // The tag and the length of the fields. A short length leaves zeros, which are valid for every field.
            bytes[0] = tag;
            bytes[1] = next_random_byte().min(RawRecord::SIZE as u8 - 2);
            if let Some(record) = RawRecord::unpack(&mut &bytes[..]) {
                break record;
            }
        };
        records.push(record);
    }
    for &kind in Kind::ALL {
        assert!(records.iter().any(|record| record.kind() == kind), "there is no sample of {kind}");
    }
    Recording::from_records(records)
}
