//! Captures: their layout, truncated and corrupt files, and the recorder.

use std::io::{self, Write};
use std::sync::mpsc;
use std::time::Duration;

use rocscope_core::record::*;
use rocscope_export::capture::Recorder;
use rocscope_export::{Ending, Error, Format, Header};

use crate::samples::{Recording, encode_recordings, make_fault, make_sample_recording, read_recordings};

const VERSION_1: &[u8] = include_bytes!("../fixtures/version-1.rscap");

fn encode_capture(recordings: &[Recording]) -> Vec<u8> {
    encode_recordings(Format::Capture, recordings)
}

fn make_fault_recording(count: u64) -> Recording {
    Recording::from_records((0..count).map(|n| make_fault(n, n + 10)))
}

/// Returns the end offset of each block, according to the documented layout.
fn find_block_ends(bytes: &[u8]) -> Vec<usize> {
    let find_next_end = |&position: &usize| {
        Some(position + 12 + u32::from_le_bytes(*bytes.get(position + 4..)?.first_chunk()?) as usize)
    };
    std::iter::successors(Some(12), find_next_end).skip(1).collect()
}

/// A writer that accepts `free_bytes` bytes, and sends each write to the test.
struct LimitedWriter {
    free_bytes: usize,
    writes: mpsc::Sender<Vec<u8>>,
}

impl Write for LimitedWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let len = bytes.len().min(self.free_bytes);
        if len == 0 {
            return Err(io::ErrorKind::StorageFull.into());
        }
        self.free_bytes -= len;
        self.writes.send(bytes[..len].to_vec()).unwrap();
        Ok(len)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn create_recorder(free_bytes: usize) -> (Recorder, mpsc::Receiver<Vec<u8>>) {
    let (writes, written) = mpsc::channel();
    (Recorder::new(LimitedWriter { free_bytes, writes }, &Header::default()).unwrap(), written)
}

fn read_written_recording(written: &mpsc::Receiver<Vec<u8>>) -> Recording {
    read_recordings(&written.try_iter().flatten().collect::<Vec<_>>()).unwrap().remove(0)
}

#[test]
fn a_version_1_file_is_still_read() {
    assert_eq!(read_recordings(VERSION_1).unwrap(), [make_sample_recording()]);
}

#[test]
fn several_recordings_round_trip() {
    let cut = Recording { ending: Ending::Cut { offset: 99 }, ..make_fault_recording(20_000) };
    let recordings = [make_sample_recording(), cut, Recording::default()];
    assert_eq!(read_recordings(&encode_capture(&recordings)).unwrap(), recordings);
}

#[test]
fn truncation_at_any_byte_keeps_the_complete_blocks() {
    let ends = find_block_ends(VERSION_1);
    let [header, .., records, _] = ends[..] else { panic!() };
    for len in 1..VERSION_1.len() {
        let result = read_recordings(&VERSION_1[..len]);
        if len < header {
            assert!(result.unwrap_err().to_string().contains("cut short within its header"), "{len}");
            continue;
        }
        let recording = result.unwrap().remove(0);
        let offset = *ends.iter().rfind(|&&end| end <= len).unwrap() as u64;
        assert_eq!(recording.ending, Ending::Cut { offset });
        assert_eq!(recording.records, if len < records { vec![] } else { make_sample_recording().records });
    }
}

#[test]
fn a_flipped_bit_is_detected_in_every_byte() {
    for position in 0..VERSION_1.len() {
        let mut bytes = VERSION_1.to_vec();
        bytes[position] ^= 1 << (position % 8);
        assert!(
            !read_recordings(&bytes).is_ok_and(|recordings| recordings[0].ending == Ending::Complete),
            "byte {position}"
        );
    }
}

#[test]
fn the_blocks_after_any_damage_are_read() {
    let original = make_fault_recording(10_000);
    let intact = encode_capture(std::slice::from_ref(&original));
    let ends = find_block_ends(&intact);
    let [start, middle, end] = ends[6..9] else { panic!() };
    // Corrupts a block's kind, two bytes of its length and its payload, and zeroes 4 KiB as a power failure can.
    let zeroed_range = middle - 100..middle + 3996;
    for (bytes, value, resume_offset) in [(0, 0), (4, 1), (6, 0x7f), (100, 0xff)]
        .map(|(position, value)| (start + position..start + position + 1, value, middle))
        .into_iter()
        .chain([(zeroed_range, 0, end)])
    {
        let mut damaged = intact.clone();
        damaged[bytes].fill(value);
        let recording = read_recordings(&damaged).unwrap().remove(0);
        assert_eq!(recording.ending, Ending::Damaged { offset: start as u64 });
        assert_eq!(recording.records.len(), 10_000 - (resume_offset - start) / 36);
        assert_eq!(recording.records.last(), original.records.last());
    }
}

#[test]
fn records_after_a_damaged_header_are_read() {
    let mut bytes = VERSION_1.to_vec();
    bytes[40] ^= 1;
    let expected =
        Recording { header: Header::default(), ending: Ending::Damaged { offset: 12 }, ..make_sample_recording() };
    assert_eq!(read_recordings(&bytes).unwrap(), [expected]);
}

#[test]
fn recordings_after_a_damaged_signature_are_read() {
    let mut bytes = VERSION_1.repeat(3);
    bytes[VERSION_1.len()..][..12].fill(0);
    let damaged = Recording { ending: Ending::Damaged { offset: VERSION_1.len() as u64 }, ..make_sample_recording() };
    assert_eq!(read_recordings(&bytes).unwrap(), [make_sample_recording(), damaged, make_sample_recording()]);
}

#[test]
fn truncated_captures_can_be_concatenated() {
    let ends = find_block_ends(VERSION_1);
    for len in 1..VERSION_1.len() {
        let cut_last = read_recordings(&[VERSION_1, &VERSION_1[..len]].concat()).unwrap();
        assert!(
            matches!(&cut_last[..], [original, Recording { ending: Ending::Cut { .. }, .. }] if *original == make_sample_recording())
        );
        if len >= 12 {
            let cut_first = read_recordings(&[&VERSION_1[..len], VERSION_1].concat()).unwrap();
            let offset = ends.iter().rfind(|&&end| end <= len).map_or(12, |&end| end as u64);
            assert_eq!(
                (cut_first[0].ending, &cut_first[1..]),
                (Ending::Cut { offset }, &[make_sample_recording()][..]),
                "{len}"
            );
        }
    }
}

#[test]
fn resynchronization_stops_after_many_invalid_frames() {
    let header = find_block_ends(VERSION_1)[0];
    let bytes = [&VERSION_1[..header], &b"RECS\0\0\x10\0".repeat(300_000)].concat();
    assert_eq!(read_recordings(&bytes).unwrap()[0].ending, Ending::Damaged { offset: header as u64 });
}

/// The fixture has only some variants of each enum. The tags of the others must not change either.
#[test]
fn every_variant_keeps_its_tag() {
    let format_unpacked = |overrides: &[(usize, u8)]| {
        let mut bytes = [0; RawRecord::SIZE];
        for &(position, byte) in overrides {
            bytes[position] = byte;
        }
        format!("{:?}", RawRecord::unpack(&mut &bytes[..]).unwrap())
    };
    let enums: [(u8, usize, &[&str]); 8] = [
        (7, 34, &["Migrated", "Updated"]),
        (12, 3, &["Start", "End"]),
        (13, 3, &["FifoNearlyFull", "StreamFailed", "Discarded"]),
        (14, 1, &["NoStart", "Replaced", "TableFull", "Loss", "StillOpen"]),
        (14, 2, &["Migration(", "Fault(", "Eviction("]),
        (17, 41, &["Hsa,", "HsaAmd", "Hip"]),
        (19, 45, &["Mark", "Nested", "Free"]),
        (3, 17, &["Evicted", "Rescheduled", "Restored"]),
    ];
    for (record, position, variants) in enums {
        for (tag, variant) in (0..).zip(variants) {
            let debug_text = format_unpacked(&[(0, record), (position, tag)]);
            assert!(debug_text.contains(&format!(": {variant}")), "{debug_text} is not {variant}");
        }
    }
}

#[test]
fn a_newer_version_is_refused() {
    let mut bytes = VERSION_1.to_vec();
    bytes[8] = 3;
    let error = read_recordings(&bytes).unwrap_err();
    assert!(matches!(error, Error::NewerVersion { found: 3, supported: 2, .. }), "{error}");
}

#[test]
fn other_data_after_a_capture_is_an_error() {
    let error = read_recordings(&[VERSION_1, b"7 1 -2 @3(4) R\n"].concat()).unwrap_err();
    assert_eq!(error.to_string(), format!("something else follows the capture, from byte {}", VERSION_1.len()));
}

#[test]
fn the_recorder_flushes_periodically() {
    let (recorder, written) = create_recorder(usize::MAX);
    let header = written.try_recv().unwrap();
    recorder.records(&[make_fault(1, 2).into()]).unwrap();
    let bytes = [header, written.recv_timeout(Duration::from_secs(30)).unwrap()].concat();
    let recording = read_recordings(&bytes).unwrap().remove(0);
    assert_eq!(recording.records, [make_fault(1, 2).into()]);
    assert_eq!(recording.ending, Ending::Cut { offset: bytes.len() as u64 });
}

#[test]
fn the_recorder_keeps_each_threads_records_in_order() {
    let (recorder, written) = create_recorder(usize::MAX);
    let make_thread_records = |thread| (0..20_000).map(move |n| Record::from(make_fault(n, thread)));
    std::thread::scope(|scope| {
        for thread in 0..3 {
            let recorder = &recorder;
            scope.spawn(move || {
                for record in make_thread_records(thread) {
                    recorder.records(&[record]).unwrap();
                }
            });
        }
    });
    recorder.finish().unwrap();
    assert!(recorder.records(&[]).is_err());
    let recording = read_written_recording(&written);
    assert_eq!(recording.ending, Ending::Complete);
    for thread in 0..3 {
        let records = recording.records.iter().copied();
        assert!(records.filter(|record| record.times().unwrap().1.0 == thread).eq(make_thread_records(thread)));
    }
}

#[test]
fn a_full_disk_is_reported_and_the_written_blocks_are_read() {
    let (recorder, written) = create_recorder(100_000);
    let original = make_fault_recording(5000);
    recorder.records(&original.records).unwrap();
    for result in [recorder.flush(), recorder.records(&[]), recorder.finish()] {
        assert!(matches!(result, Err(Error::Io(error)) if error.kind() == io::ErrorKind::StorageFull));
    }
    let recording = read_written_recording(&written);
    assert!(matches!(recording.ending, Ending::Cut { .. }));
    assert!(recording.records.len() > 1000 && original.records.starts_with(&recording.records));
}

#[test]
fn a_dropped_recorder_writes_its_records_without_an_ending() {
    let (recorder, written) = create_recorder(usize::MAX);
    recorder.records(&make_sample_recording().records).unwrap();
    drop(recorder);
    let recording = read_written_recording(&written);
    assert_eq!(recording.records, make_sample_recording().records);
    assert!(matches!(recording.ending, Ending::Cut { .. }));
}
