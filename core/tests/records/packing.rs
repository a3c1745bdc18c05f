use proptest::prelude::*;
use rocscope_core::record::*;
use rocscope_core::{Address, GpuId, Pid, Record, Timestamp};

use crate::generate_records;

const FAULT: Fault = Fault {
    start: Timestamp(0x0102),
    end: Timestamp(3),
    pid: Pid(4),
    gpu: GpuId(5),
    address: Address(0x6000),
    access: Access::Write,
    resolution: Resolution::Updated,
};
const FAULT_BODY: &[u8] = b"\x02\x01\0\0\0\0\0\0\x03\0\0\0\0\0\0\0\x04\0\0\0\x05\0\0\0\0\x60\0\0\0\0\0\0\x01\x01";

fn pack_record(record: impl Into<Record>) -> Vec<u8> {
    let mut bytes = [0xff; RawRecord::SIZE];
    let length = RawRecord::pack(&record.into(), &mut bytes);
    bytes[..length].to_vec()
}

fn frame_body(tag: u8, body: &[u8]) -> Vec<u8> {
    [&[0x80 | tag, body.len() as u8], body].concat()
}

/// Unpacks one record twice: at the end of the input, and before more input, which is a separate code path.
fn unpack_record(bytes: &[u8]) -> (Option<Record>, u64, u64) {
    let [at_end, before_more] = [0, 200].map(|suffix_length| {
        let input = [bytes, &vec![1; suffix_length]].concat();
        let (mut remainder, mut skipped) = (&input[..], Skipped::default());
        let record = RawRecord::unpack_counting(&mut remainder, &mut skipped);
        assert_eq!(remainder.len(), suffix_length);
        (record, skipped.record_count, skipped.truncated_count)
    });
    assert_eq!(format!("{at_end:?}"), format!("{before_more:?}"));
    at_end
}

#[test]
fn a_fault_has_the_documented_bytes() {
    assert_eq!(pack_record(FAULT), [b"\x87\x22", FAULT_BODY].concat());
}

#[test]
fn a_record_of_version_1_has_no_length() {
    assert_eq!(unpack_record(&[b"\x07", FAULT_BODY].concat()), (Some(FAULT.into()), 0, 0));
}

#[test]
fn an_unknown_tag_is_skipped_and_counted() {
    for length in [0, 34, 94, 95, 255] {
        assert_eq!(unpack_record(&frame_body(127, &vec![9; length])), (None, 1, 0));
    }
}

#[test]
fn unknown_fields_are_skipped_and_counted() {
    for extra_length in [1, 60, 61, 221] {
        let body = [FAULT_BODY, &vec![9; extra_length]].concat();
        assert_eq!(unpack_record(&frame_body(7, &body)), (Some(FAULT.into()), 0, 1));
    }
}

#[test]
fn missing_fields_get_their_defaults() {
    let expected = Fault { access: Access::Read, resolution: Resolution::Migrated, ..FAULT };
    assert_eq!(unpack_record(&frame_body(7, &FAULT_BODY[..32])), (Some(expected.into()), 0, 0));
}

#[test]
fn an_unknown_value_of_a_closed_enum_skips_the_record() {
    assert_eq!(unpack_record(&frame_body(7, &[&FAULT_BODY[..33], &[2]].concat())), (None, 1, 0));
}

#[test]
fn unknown_values_of_open_enums_are_kept() {
    let unpack_with_unknown_byte = |tag, length, offset: usize| {
        let mut body = vec![0; length];
        body[offset] = 200;
        let bytes = frame_body(tag, &body);
        let (record, 0, 0) = unpack_record(&bytes) else { panic!("tag {tag} was not read whole") };
        assert_eq!(pack_record(record.unwrap()), bytes);
        record.unwrap()
    };
    assert!(matches!(
        unpack_with_unknown_byte(13, 11, 2),
        Record::Loss(Loss { cause: LossCause::Unknown { code: 200, .. }, .. })
    ));
    assert!(matches!(unpack_with_unknown_byte(17, 47, 40), Record::Call(Call { api: Api::Unknown(200), .. })));
    assert!(matches!(
        unpack_with_unknown_byte(19, 46, 44),
        Record::Range(Range { style: RangeStyle::Unknown(200), .. })
    ));
    assert!(matches!(
        unpack_with_unknown_byte(8, 32, 24),
        Record::Eviction(Eviction { trigger: EvictionTrigger(200), .. })
    ));
    assert!(matches!(
        unpack_with_unknown_byte(14, 39, 0),
        Record::Unpaired(Unpaired { reason: UnpairedReason::Unknown(200), .. })
    ));
}

#[test]
fn invalid_raw_records_are_rejected() {
    let process = Process { origin: Origin::default(), phase: Phase::End, pid: Pid(1), task: "a".into() };
    let valid = RawRecord::from(Record::from(process));
    // The tag, an option's discriminant, the phase, the name's length, and the padding.
    for (offset, byte) in [(0, 0xff), (2, 2), (4, 2), (9, 17), (95, 1)] {
        let mut invalid = valid;
        invalid.0[offset] = byte;
        assert!(Record::try_from(invalid).is_err(), "offset {offset}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(2000))]

    #[test]
    fn a_packed_record_unpacks_to_itself_and_a_truncated_one_to_nothing(record in generate_records()) {
        let bytes = pack_record(record);
        prop_assert_eq!(format!("{:?}", unpack_record(&bytes)), format!("{:?}", (Some(record), 0, 0)));
        let mut truncated = &bytes[..bytes.len() - 1];
        prop_assert_eq!(RawRecord::unpack_counting(&mut truncated, &mut Skipped::default()), None);
        prop_assert_eq!(truncated.len(), bytes.len() - 1);
    }
}
