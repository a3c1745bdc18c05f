//! Compares parsed lines with literal expected records.

use rocscope_core::events::{Decoder, Dialect, EventId, parse_line};
use rocscope_core::record::*;
use rocscope_core::{Address, AddressRange, GpuId, Kind, Kinds, PageSize, Pid, Text, Tid, Timestamp};

use crate::support::{GPU, LIVE_ORIGIN, create_stream, decode_chunk, decode_live};

/// The documented limit on the length of an event line.
const MAX_LINE_BYTES: usize = 128;
const TIME: Timestamp = Timestamp(1_734_504_095);
const PID: Pid = Pid(128);
const RANGE: AddressRange = AddressRange { start: Address(0x7f3a_1240_0000), end: Address(0x7f3a_1260_0000) };

/// Parses `line`, and asserts that `parse_line` and a decoder produce the same record.
fn parse_record(line: impl AsRef<[u8]>) -> Record {
    let record = parse_line(line.as_ref(), PageSize::DEFAULT, LIVE_ORIGIN).unwrap();
    assert_eq!(decode_live(&[line.as_ref(), b"\n"].concat(), Kinds::DRIVER - Kinds::SPANS), [record]);
    record
}

fn create_migration(phase: MigrationPhase) -> Record {
    let from = Location::System;
    let to = Location::Gpu(GPU);
    let trigger = MigrationTrigger::GPU_FAULT;
    MigrationEvent { time: TIME, pid: PID, range: RANGE, from, to, trigger, phase }.into()
}

fn create_fault(phase: FaultPhase) -> Record {
    FaultEvent { time: TIME, pid: PID, gpu: GPU, address: RANGE.start, phase }.into()
}

fn create_queue_event(phase: QueuePhase) -> Record {
    QueueEvent { time: TIME, pid: PID, gpu: GPU, phase }.into()
}

#[test]
fn each_event_parses_to_its_record_and_formats_to_its_line() {
    let v6_1 = Dialect::LINUX_6_1;
    let v6_12 = Dialect::LINUX_6_12;
    let amd = Dialect::AMD;
    let origin = LIVE_ORIGIN;
    let time = TIME;
    let pid = PID;
    let start = MigrationPhase::Start { prefetch: Location::Unset, preferred: Location::System };
    let create_reset = |phase, cause: &str| Reset { origin, phase, sequence: 0x1a, cause: cause.into() }.into();
    let create_process = |phase| Process { origin, phase, pid, task: "my app".into() }.into();
    let cases: [(Dialect, &str, Record); 22] = [
        (v6_1, "1 80:train step:3 ", VmFault { origin, tid: Tid(128), task: "train step:3 ".into() }.into()),
        (v6_1, "2 100000004:1f", Throttle { origin, reasons: 0x1_0000_0004, count: 31 }.into()),
        (v6_1, "3 1a", create_reset(Phase::Start, "")),
        (v6_12, "3 1a job hang on ring:gfx_0.0.0", create_reset(Phase::Start, "job hang on ring:gfx_0.0.0")),
        (v6_12, "4 1a ", create_reset(Phase::End, "")),
        (v6_1, "5 1734504095 -128 @7f3a12400(200) 0->b3a7 ffffffff:0 1", create_migration(start)),
        (v6_1, "6 1734504095 -128 @7f3a12400(200) 0->b3a7 1", create_migration(MigrationPhase::End { error: None })),
        (
            amd,
            "6 1734504095 -128 @7f3a12400(200) 0->b3a7 1 0",
            create_migration(MigrationPhase::End { error: Some(0) }),
        ),
        (
            amd,
            "6 1734504095 -128 @7f3a12400(200) 0->b3a7 1 -12",
            create_migration(MigrationPhase::End { error: Some(-12) }),
        ),
        (v6_1, "7 1734504095 -128 @7f3a12400(b3a7) R", create_fault(FaultPhase::Start(Access::Read))),
        (v6_1, "7 1734504095 -128 @7f3a12400(b3a7) W", create_fault(FaultPhase::Start(Access::Write))),
        (v6_1, "8 1734504095 -128 @7f3a12400(b3a7) M", create_fault(FaultPhase::End(Resolution::Migrated))),
        (v6_1, "8 1734504095 -128 @7f3a12400(b3a7) U", create_fault(FaultPhase::End(Resolution::Updated))),
        (v6_1, "9 1734504095 -128 b3a7 2", create_queue_event(QueuePhase::Evicted(EvictionTrigger::TTM))),
        (v6_1, "a 1734504095 -128 b3a7", create_queue_event(QueuePhase::Restored)),
        (v6_12, "a 1734504095 -128 b3a7 0", create_queue_event(QueuePhase::Restored)),
        (amd, "a 1734504095 -128 b3a7 \0", create_queue_event(QueuePhase::Restored)),
        (
            v6_1,
            "b 1734504095 -128 @7f3a12400(200) b3a7 2",
            Unmap { time, pid, gpu: GPU, range: RANGE, trigger: UnmapTrigger::UNMAP_FROM_CPU }.into(),
        ),
        (amd, "c 80 my app", create_process(Phase::Start)),
        (amd, "d 80 my app", create_process(Phase::End)),
        (amd, "e 1734504095 -128 25", Dropped { time, pid, count: 25 }.into()),
        (Dialect { dropped_id: EventId(12), ..amd }, "c 1734504095 -128 25", Dropped { time, pid, count: 25 }.into()),
    ];
    for (dialect, text, record) in cases {
        assert_eq!(parse_record(text), record, "{text}");
        let line = dialect.format(&record, PageSize::DEFAULT).unwrap();
        assert_eq!(*line, *format!("{text}\n").as_bytes());
        assert_eq!(line.id().0, u32::from_str_radix(&text[..1], 16).unwrap());
    }
}

#[test]
fn a_nul_suffix_in_a_restore_does_not_affect_the_next_line() {
    let records = decode_live(b"a 1734504095 -128 b3a7 \0\na 1734504095 -128 b3a7 R\n", Kinds::QUEUE_EVENT);
    assert_eq!(records, [create_queue_event(QueuePhase::Restored), create_queue_event(QueuePhase::Rescheduled)]);
}

#[test]
fn unknown_gpus_and_triggers_are_preserved() {
    let Record::MigrationEvent(event) = parse_record("5 1 -2 @3(4) dead->0 fffffffe:ffffffff 77") else { panic!() };
    assert_eq!((event.from, event.to), (Location::Gpu(GpuId(0xdead)), Location::System));
    assert_eq!(event.phase, MigrationPhase::Start { prefetch: Location::Gpu(GpuId(!1)), preferred: Location::Unset });
    assert_eq!(event.trigger, MigrationTrigger(77));
}

#[test]
fn addresses_are_scaled_by_the_page_size() {
    let mut decoder = Decoder::inline::<1>();
    decoder.set_page_size(PageSize::new(65536).unwrap());
    let [Record::Unmap(unmap)] = decode_chunk(&mut decoder, &mut create_stream(0), b"b 1 -2 @7f(3) 4 0\n", 2)[..]
    else {
        panic!()
    };
    assert_eq!(unmap.range, AddressRange { start: Address(0x7f_0000), end: Address(0x82_0000) });
}

#[test]
fn numbers_are_parsed_up_to_their_maximum() {
    let line = "6 18446744073709551615 -4294967295 @ffffffffffffe(1) ffffffff->0 4294967295 -2147483648";
    let Record::MigrationEvent(event) = parse_record(line) else { panic!() };
    assert_eq!((event.time.0, event.pid.0, event.trigger.0), (u64::MAX, u32::MAX, u32::MAX));
    assert_eq!((event.range.end.0, event.phase), (!0xfff, MigrationPhase::End { error: Some(i32::MIN) }));
}

#[test]
fn malformed_lines_become_records_and_the_next_line_still_parses() {
    let oversized_line = format!("9 1 -2 3 {}", "0".repeat(100_000));
    for line in [
        "9 18446744073709551616 -2 3 0",
        "9 1 -4294967296 3 0",
        "9 1 -2 100000000 0",
        "9 1 -2 3 4294967296",
        "9 1a -2 3 0",
        "9 1 -2a 3 0",
        "9 1 -2 3 a",
        "9 -1 -2 3 0",
        "9 1 2 3 0",
        "9 1 -2 3",
        "9 1 -2 3 0 0",
        "9",
        "7 1 -2 @10000000000000(3) R",
        "7 1 -2 @1(3) M",
        "7 1 -2 @1(3) RW",
        "8 1 -2 @1(3) R",
        "8 1 -2 @(3) M",
        "b 1 -2 @fffffffffffff(1) 3 0",
        "b 1 -2 @ffffffffffffffff(2) 3 0",
        "6 1 -2 @1(1) 0->3 0 2147483648",
        "6 1 -2 @1(1) 0->3 0 -",
        "a 1 -2 3 X",
        "a 1 -2 3 \u{fffd}",
        "e 1 -2 b3a7",
        "1 80",
        "2 4",
        "3 reset",
        "100000000 1",
        "hello",
        "\0\0\0",
        &oversized_line,
    ] {
        let expected = MalformedLine { origin: LIVE_ORIGIN, text: line.into() }.into();
        let records = decode_live(format!("{line}\na 1734504095 -128 b3a7 R\n").as_bytes(), Kinds::DRIVER);
        assert_eq!(records, [expected, create_queue_event(QueuePhase::Rescheduled)], "{line}");
    }
}

#[test]
fn a_line_with_an_unknown_id_is_unknown_regardless_of_its_fields() {
    for (line, id) in [("f 1 -2 3", 15), ("0 x", 0), ("2a", 42), (&format!("40 {}", "x".repeat(999)), 64)] {
        assert_eq!(parse_record(line), UnknownLine { origin: LIVE_ORIGIN, id, text: line.into() }.into());
    }
}

#[test]
fn a_line_may_be_as_long_as_the_limit() {
    let format_line = |len: usize| format!("9 1 -2 3 {:0>1$}", 1, len - 9);
    assert_eq!(parse_record(format_line(MAX_LINE_BYTES)).kind(), Kind::QueueEvent);
    assert_eq!(parse_record(format_line(MAX_LINE_BYTES + 1)).kind(), Kind::MalformedLine);
}

#[test]
fn a_task_name_may_contain_any_byte_and_a_newline_splits_the_line() {
    let create_vm_fault = |name: &[u8]| VmFault { origin: LIVE_ORIGIN, tid: Tid(0x52), task: Text::new(name) }.into();
    let rest = MalformedLine { origin: LIVE_ORIGIN, text: "lines".into() }.into();
    assert_eq!(
        decode_live(b"1 52: \xff\0:\r\n1 52:two\nlines\n", Kinds::DRIVER),
        [create_vm_fault(b" \xff\0:\r"), create_vm_fault(b"two"), rest]
    );
}
