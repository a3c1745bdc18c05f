//! Property tests of the formatter, the parser and the pairing, with a fixed seed.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed};
use rocscope_core::events::{Decoder, Dialect, MIN_ROOM, parse_line};
use rocscope_core::record::*;
use rocscope_core::{Address, AddressRange, GpuId, Kinds, PageSize, Pid, Text, Tid, Timestamp};

use crate::model::Model;
use crate::support::{
    LIVE_ORIGIN, close_spans, create_stream, decode_chunk, decode_live, decode_log, decode_log_in_chunks,
};

const KINDS_WITHOUT_SPANS: Kinds = Kinds::DRIVER.difference(Kinds::SPANS);

fn create_seeded_config(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(2), failure_persistence: None, ..Config::default() }
}

/// Creates an event with ID `id` and 4 KiB pages, whose fields are derived from `numbers`.
fn create_event(id: u8, numbers: [u64; 9], text: &[u8]) -> Record {
    let [time, pid, page, pages, gpu, other, prefetch, code, choice] = numbers;
    let origin = LIVE_ORIGIN;
    let time = Timestamp(time);
    let pid = Pid(pid as u32);
    let choice = choice as u32;
    let address = Address(page << 13 >> 1);
    let bytes = pages << 13 >> 1;
    let range = AddressRange { start: address, end: Address(address.0 + bytes) };
    let [from, to, prefetch, preferred] = [gpu, other, prefetch, !code].map(|id| Location::from_wire(id as u32));
    let gpu = GpuId(gpu as u32);
    let is_odd = choice % 2 == 1;
    let create_migration =
        |phase| MigrationEvent { time, pid, range, from, to, trigger: MigrationTrigger(choice), phase };
    let phase = if id % 2 == u8::from(id < 5) { Phase::Start } else { Phase::End };
    let create_fault = |phase| FaultEvent { time, pid, gpu, address, phase }.into();
    let create_queue_event = |phase| QueueEvent { time, pid, gpu, phase }.into();
    match id {
        1 => VmFault { origin, tid: Tid(pid.0), task: Text::new(text) }.into(),
        2 => Throttle { origin, reasons: page, count: pages }.into(),
        3 | 4 => Reset { origin, phase, sequence: choice, cause: Text::new(text) }.into(),
        5 => create_migration(MigrationPhase::Start { prefetch, preferred }).into(),
        6 => create_migration(MigrationPhase::End { error: Some((code as i32).wrapping_neg()) }).into(),
        7 => create_fault(FaultPhase::Start(if is_odd { Access::Read } else { Access::Write })),
        8 => create_fault(FaultPhase::End(if is_odd { Resolution::Migrated } else { Resolution::Updated })),
        9 => create_queue_event(QueuePhase::Evicted(EvictionTrigger(choice))),
        10 => create_queue_event(if is_odd { QueuePhase::Rescheduled } else { QueuePhase::Restored }),
        11 => Unmap { time, pid, gpu, range, trigger: UnmapTrigger(choice) }.into(),
        12 | 13 => Process { origin, phase, pid, task: Text::new(text) }.into(),
        _ => Dropped { time, pid, count: pages }.into(),
    }
}

/// Generates any event. Each bit width of a number is equally likely.
fn generate_any_event() -> impl Strategy<Value = Record> {
    let text = vec(any::<u8>().prop_map(|byte| if byte == b'\n' { b' ' } else { byte }), 0..20);
    (1..=14u8, any::<[(u64, u8); 9]>(), text)
        .prop_map(|(id, numbers, text)| create_event(id, numbers.map(|(bits, shift)| bits >> (shift % 64)), &text))
}

/// Generates events from a small set of keys, so that start and end events often match.
fn generate_matching_event() -> impl Strategy<Value = Record> {
    (select(&[5, 5, 5, 6, 6, 6, 7, 7, 7, 8, 8, 8, 9, 9, 9, 10, 10, 10, 10, 11, 14][..]), any::<u32>()).prop_map(
        |(id, bits)| {
            let extract_bits = |offset: u32, width: u32| u64::from(bits >> offset & ((1 << width) - 1));
            let numbers = [(0, 4), (4, 1), (5, 2), (7, 1), (8, 1), (9, 0), (10, 2), (12, 2), (14, 2)];
            let mut numbers = numbers.map(|(offset, width)| extract_bits(offset, width));
            numbers[0] += if id % 2 == 0 { 12 } else { 0 };
            create_event(id, numbers, b"")
        },
    )
}

fn format_line(record: &Record) -> Vec<u8> {
    Dialect::AMD.format(record, PageSize::DEFAULT).unwrap().to_vec()
}

/// Generates a line with up to two edits, each of which replaces, inserts or removes bytes.
fn generate_mutated_line() -> impl Strategy<Value = Vec<u8>> {
    let byte = prop_oneof![select(&b" \t\r\n\0-@():>09afAFgRU/`"[..]), any::<u8>()];
    let edits = vec((any::<Index>(), 0..2usize, (byte, select(&[0, 1, 1, 1, 9, 140][..]))), 0..3);
    (prop_oneof![generate_any_event(), generate_matching_event()], edits).prop_map(|(event, edits)| {
        let mut line = format_line(&event);
        for (offset, removed_count, (byte, inserted_count)) in edits {
            let offset = offset.index(line.len());
            line.splice(offset..offset + removed_count, vec![byte; inserted_count]);
        }
        line
    })
}

proptest! {
    #![proptest_config(create_seeded_config(2000))]

    #[test]
    fn format_then_parse_is_the_identity(event in generate_any_event(), dialect in select(&Dialect::ALL[..])) {
        let mut expected = event;
        match &mut expected {
            Record::MigrationEvent(MigrationEvent { phase: MigrationPhase::End { error }, .. })
                if !dialect.error_codes => *error = None,
            Record::Reset(reset) if !dialect.reset_causes => reset.cause = Text::default(),
            _ => {}
        }
        let line = dialect.format(&event, PageSize::DEFAULT).unwrap();
        prop_assert_eq!(parse_line(&line, PageSize::DEFAULT, LIVE_ORIGIN), Some(expected));
        prop_assert_eq!(decode_live(&line, KINDS_WITHOUT_SPANS), [expected]);
    }
}

proptest! {
    #![proptest_config(create_seeded_config(200))]

    #[test]
    fn decoding_a_stream_equals_parsing_each_line(lines in vec(generate_mutated_line(), 0..40)) {
        let bytes = [lines.concat(), b"\n".to_vec()].concat();
        let lines = bytes.split(|byte| *byte == b'\n');
        let expected = lines.filter_map(|line| parse_line(line, PageSize::DEFAULT, LIVE_ORIGIN));
        prop_assert_eq!(decode_live(&bytes, KINDS_WITHOUT_SPANS), expected.collect::<Vec<_>>());
    }

    #[test]
    fn chunk_size_and_output_capacity_do_not_affect_the_records(
        lines in vec(generate_mutated_line(), 0..40),
        chunk in prop_oneof![1..8usize, 8..400usize],
        capacity in MIN_ROOM..6,
    ) {
        let bytes = lines.concat();
        let mut decoder = Decoder::inline::<8>();
        let mut stream = create_stream(0);
        let records = bytes.chunks(chunk).flat_map(|chunk| decode_chunk(&mut decoder, &mut stream, chunk, capacity));
        prop_assert_eq!(records.collect::<Vec<_>>(), decode_live(&bytes, Kinds::DRIVER));
        prop_assert_eq!(decode_log_in_chunks(&bytes, Kinds::DRIVER, chunk), decode_log(&bytes, Kinds::DRIVER));
    }

    #[test]
    fn pairing_matches_the_reference_model(
        steps in vec((generate_matching_event(), select(&[0, 1, 33, 1024][..]), 0..40u8), 0..150),
        capacity in select(&[0, 1, 2, 3, 7, 100][..]),
    ) {
        let mut decoder = Decoder::boxed(capacity);
        let mut model = Model::new(capacity);
        let mut records = Vec::new();
        for (event, id, close_selector) in steps {
            model.add_event(id, event);
            records.extend(decode_chunk(&mut decoder, &mut create_stream(id), &format_line(&event), MIN_ROOM));
            if let Some(&spans) = [Kinds::SPANS, Kinds::FAULT].get(usize::from(close_selector)) {
                model.close(spans, Some(id), UnpairedReason::Loss);
                records.extend(close_spans(&mut decoder, spans, Some(id), UnpairedReason::Loss));
            }
        }
        model.close(Kinds::SPANS, None, UnpairedReason::StillOpen);
        records.extend(close_spans(&mut decoder, Kinds::SPANS, None, UnpairedReason::StillOpen));
        prop_assert_eq!(records, model.records);
        prop_assert_eq!(decoder.open_spans(), 0);
    }
}
