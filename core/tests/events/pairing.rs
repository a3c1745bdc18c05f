//! One test for each pairing rule.

use rocscope_core::events::{DecodeProgress, Decoder, MIN_ROOM, Slot};
use rocscope_core::record::UnpairedReason::{Loss, NoStart, Replaced, StillOpen, TableFull};
use rocscope_core::record::*;
use rocscope_core::{Address, AddressRange, GpuId, Kind, Kinds, Pid, Timestamp};

use crate::support::{NOW, close_spans, create_stream, decode_chunk, decode_live, decode_log};

const PAIRING_KINDS: Kinds = Kinds::SPANS.union(Kinds::UNPAIRED);

#[derive(Debug, PartialEq)]
enum Outcome {
    Span(u64, u64),
    UnpairedEvent(u64, UnpairedReason),
}
use Outcome::{Span, UnpairedEvent};

fn collect_outcomes(records: Vec<Record>) -> Vec<Outcome> {
    let to_outcome = |record: &Record| match (record, record.times().unwrap()) {
        (Record::Unpaired(unpaired), (time, _)) => UnpairedEvent(time.0, unpaired.reason),
        (_, (start, end)) => Span(start.0, end.0),
    };
    records.iter().filter(|record| PAIRING_KINDS.has(record.kind())).map(to_outcome).collect()
}

fn pair_lines(lines: &[&str]) -> Vec<Outcome> {
    collect_outcomes(decode_log(lines.join("\n"), PAIRING_KINDS))
}

#[test]
fn spans_contain_the_fields_of_both_events() {
    let log = "7 10 -2 @5(3) W\n5 11 -2 @4(2) 0->3 3:ffffffff 1\n6 12 -2 @4(2) 0->3 1 -14\n8 13 -2 @5(3) U\n";
    let pid = Pid(2);
    let gpu = GpuId(3);
    let migration = Migration {
        start: Timestamp(11),
        end: Timestamp(12),
        pid,
        range: AddressRange { start: Address(0x4000), end: Address(0x6000) },
        from: Location::System,
        to: Location::Gpu(gpu),
        prefetch: Location::Gpu(gpu),
        preferred: Location::Unset,
        trigger: MigrationTrigger::GPU_FAULT,
        error: Some(-14),
    };
    let start = Timestamp(10);
    let end = Timestamp(13);
    let address = Address(0x5000);
    let fault = Fault { start, end, pid, gpu, address, access: Access::Write, resolution: Resolution::Updated };
    assert_eq!(decode_log(log, PAIRING_KINDS), [migration.into(), fault.into()]);
}

#[test]
fn every_part_of_a_key_must_match() {
    for (start, ends) in [
        ("5 1 -2 @4(2) 0->3 0:0 1", &["6 2 -9 @4(2) 0->3 1", "6 2 -2 @5(1) 0->3 1", "6 2 -2 @4(3) 0->3 1"][..]),
        ("5 1 -2 @4(2) 0->3 0:0 1", &["6 2 -2 @4(2) 9->3 1", "6 2 -2 @4(2) 0->9 1", "6 2 -2 @4(2) 3->0 1"]),
        ("7 1 -2 @4(3) R", &["8 2 -9 @4(3) M", "8 2 -2 @9(3) M", "8 2 -2 @4(9) M"]),
        ("9 1 -2 3 0", &["a 2 -9 3", "a 2 -2 9"]),
    ] {
        for end in ends {
            assert_eq!(pair_lines(&[start, end]), [UnpairedEvent(2, NoStart), UnpairedEvent(1, StillOpen)], "{end}");
        }
    }
}

#[test]
fn a_new_start_replaces_a_stale_one() {
    assert_eq!(
        pair_lines(&["7 1 -2 @4(3) R", "7 5 -2 @4(3) R", "8 6 -2 @4(3) M"]),
        [UnpairedEvent(1, Replaced), Span(5, 6)]
    );
}

#[test]
fn an_end_earlier_than_the_start_leaves_the_span_open() {
    for lines in [
        ["5 5 -2 @4(2) 0->3 0:0 1", "6 4 -2 @4(2) 0->3 1", "6 5 -2 @4(2) 0->3 1"],
        ["7 5 -2 @4(3) R", "8 4 -2 @4(3) M", "8 5 -2 @4(3) M"],
        ["9 5 -2 3 0", "a 4 -2 3", "a 5 -2 3"],
    ] {
        assert_eq!(pair_lines(&lines), [UnpairedEvent(4, NoStart), Span(5, 5)]);
    }
}

#[test]
fn nested_evictions_make_one_span_and_a_rescheduled_restore_is_only_a_retry() {
    let log = "a 1 -2 3 R\n9 2 -2 3 1\n9 3 -2 3 2\na 4 -2 3 R\na 5 -2 3\na 6 -2 3 R\na 7 -2 3\n";
    let start = Timestamp(2);
    let end = Timestamp(7);
    let trigger = EvictionTrigger::USERPTR;
    assert_eq!(
        decode_log(log, PAIRING_KINDS),
        [Eviction { start, end, pid: Pid(2), gpu: GpuId(3), trigger, retries: 2 }.into()]
    );
    assert_eq!(pair_lines(&["9 2 -2 3 1", "9 3 -2 3 2"]), [UnpairedEvent(2, StillOpen)]);
}

#[test]
fn a_dropped_restore_does_not_merge_later_evictions() {
    let lines = ["7 1 -2 @4(3) R", "9 2 -2 3 0", "e 3 -2 1", "9 4 -2 3 0", "a 5 -2 3", "8 6 -2 @4(3) M"];
    assert_eq!(pair_lines(&lines), [UnpairedEvent(2, Loss), Span(4, 5), Span(1, 6)]);
}

#[test]
fn a_loss_closes_only_the_spans_of_its_stream() {
    let mut decoder = Decoder::inline::<8>();
    let [mut first, mut second] = [0, 1].map(create_stream);
    decode_chunk(&mut decoder, &mut first, b"9 1 -2 3 0\n9 2 -5 3 0\n9 3 -6 3 0\n7 4 -2 @4(3) R\n", 8);
    decode_chunk(&mut decoder, &mut second, b"9 5 -2 4 0\n7 6 -2 @4(4) R\n", 8);

    let records = decode_chunk(&mut decoder, &mut first, b"e 7 -2 1\n", MIN_ROOM);
    assert_eq!(records.last().map(Record::kind), Some(Kind::Dropped));
    assert_eq!(collect_outcomes(records), [UnpairedEvent(3, Loss), UnpairedEvent(2, Loss), UnpairedEvent(1, Loss)]);
    assert_eq!(collect_outcomes(close_spans(&mut decoder, Kinds::FAULT, Some(1), Loss)), [UnpairedEvent(6, Loss)]);
    assert_eq!(
        collect_outcomes(close_spans(&mut decoder, Kinds::SPANS, None, StillOpen)),
        [UnpairedEvent(4, StillOpen), UnpairedEvent(5, StillOpen)]
    );
}

#[test]
fn a_full_table_evicts_its_oldest_span_and_affects_no_other_family() {
    let mut fault_slots = [Slot::EMPTY; 2];
    let mut eviction_slots = [Slot::EMPTY];
    let mut decoder = Decoder::new(&mut [][..], &mut fault_slots, &mut eviction_slots);
    let log = b"9 1 -2 3 0\n7 2 -2 @a(3) R\n7 3 -2 @b(3) R\n7 4 -2 @c(3) R\n8 5 -2 @a(3) M\n8 6 -2 @b(3) M\n\
        5 7 -2 @4(2) 0->3 0:0 1\na 8 -2 3\n";
    assert_eq!(
        collect_outcomes(decode_chunk(&mut decoder, &mut create_stream(0), log, 8)),
        [UnpairedEvent(2, TableFull), UnpairedEvent(5, NoStart), Span(3, 6), UnpairedEvent(7, TableFull), Span(1, 8)]
    );
}

#[test]
fn the_previous_contents_of_storage_are_ignored() {
    let mut slots = [Slot::EMPTY; 4];
    for (line, expected) in [(b"7 1 -2 @a(3) R\n", &[][..]), (b"8 2 -2 @a(3) M\n", &[UnpairedEvent(2, NoStart)])] {
        let mut decoder = Decoder::new(&mut [][..], &mut slots, &mut []);
        decode_chunk(&mut decoder, &mut create_stream(0), b"7 1 -2 @b(3) R\n", 8);
        assert_eq!(collect_outcomes(decode_chunk(&mut decoder, &mut create_stream(0), line, 8)), expected);
    }
}

#[test]
fn events_and_spans_are_selected_independently() {
    let log = b"7 1 -2 @a(3) R\n8 2 -2 @a(3) M\n8 3 -2 @a(3) M\n";
    let decode_kinds = |selected| decode_live(log, selected).iter().map(Record::kind).collect::<Vec<_>>();
    assert_eq!(decode_kinds(Kinds::FAULT), [Kind::Fault]);
    assert_eq!(decode_kinds(Kinds::FAULT_EVENT | Kinds::UNPAIRED), [Kind::FaultEvent; 3]);
    assert_eq!(decode_kinds(Kinds::FAULT | Kinds::UNPAIRED), [Kind::Fault, Kind::Unpaired]);
}

#[test]
fn nothing_is_consumed_without_output_capacity() {
    let progress = Decoder::inline::<1>().decode(&mut create_stream(0), NOW, b"9 1 -2 3 0\n", &mut [Record::EMPTY]);
    assert_eq!(progress, DecodeProgress::default());
}
