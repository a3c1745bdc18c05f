//! Tests the event path with lines that Linux's own code wrote, and with generated streams whose totals are known.

use std::fs;
use std::path::Path;
use std::process::Command;

use rocscope_core::events::{Dialect, Log, parse_line};
use rocscope_core::record::{Origin, Record};
use rocscope_core::summary::Totals;
use rocscope_core::{GpuId, Kinds, PageSize};
use rocscope_tests::parts::get_reference_path;
use serde_json::Value;

const KERNELS: [(&str, &str, Dialect); 2] = [
    ("kfd/linux-6.1.smi", "kfd/6.1.197", Dialect::LINUX_6_1),
    ("kfd/linux-6.12.smi", "kfd/6.12.122", Dialect::LINUX_6_12),
];

fn read_records(path: &Path) -> Vec<Record> {
    let mut log = Log::new(PageSize::DEFAULT, Kinds::DRIVER);
    let mut records = Vec::new();
    for chunk in fs::read(path).unwrap().chunks(1024) {
        log.feed(chunk, |batch| records.extend(batch));
    }
    log.finish(|batch| records.extend(batch));
    records
}

/// Returns the counts of: events; migrations, faults and evictions; unpaired starts and ends; malformed and unknown
/// lines.
fn get_counts(totals: Totals) -> (u64, [u64; 3], [u64; 2], [u64; 2]) {
    let spans = [totals.migrations.count, totals.faults.count, totals.evictions.count];
    (totals.events, spans, [totals.unpaired_starts, totals.unpaired_ends], [totals.malformed, totals.unknown])
}

#[test]
#[ignore = "needs the reference data and Python"]
fn generated_streams_of_8_processes_give_their_totals_in_every_dialect() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("stream.smi");
    let dialects =
        ["bare", "zero", "nul"].into_iter().flat_map(|restore| [(restore, None), (restore, Some("--error-codes"))]);
    for (seed, (restore, error_codes)) in dialects.enumerate() {
        let mut generator = Command::new("python3");
        generator.arg(get_reference_path("../tools/smi_stream.py")).arg(&path).args(error_codes);
        generator.args(["--lines", "60000", "--processes", "8", "--restore", restore, "--seed", &seed.to_string()]);
        let expected: Value = serde_json::from_slice(&generator.output().unwrap().stdout).unwrap();

        let totals = Totals::of(&read_records(&path));
        assert!(totals.evictions.count > 100);
        assert!(matches!(get_counts(totals), (_, _, [0, 0], [0, 0])), "{totals:?}");
        let totals = serde_json::to_value(totals).unwrap();
        for key in ["events", "migrations", "faults", "evictions"] {
            assert_eq!(totals[key], expected[key], "{key} with {restore} and {error_codes:?}");
        }
    }
}

#[test]
#[ignore = "needs the reference data"]
fn linux_lines_decode_to_the_events_that_were_raised() {
    // Each duration is the sum of the differences between the timestamps in the file.
    let durations = [[101_312, 425_980, 111_677], [97_726, 267_731, 120_621]];
    for ((log_path, directory, _), ns) in KERNELS.into_iter().zip(durations) {
        let totals = Totals::of(&read_records(&get_reference_path(log_path)));
        assert_eq!((get_counts(totals), totals.migrations.bytes), ((21, [3, 2, 1], [0, 0], [0, 0]), 71_303_168));
        assert_eq!([totals.migrations.ns, totals.faults.ns, totals.evictions.ns], ns);

        let read_counts = |file| get_counts(Totals::of(&read_records(&get_reference_path(directory).join(file))));
        assert_eq!(read_counts("all_events.bin"), (38, [4, 4, 6], [0, 0], [0, 0]));
        assert_eq!(read_counts("task_names.bin"), (3, [0, 0, 0], [0, 0], [1, 0]));

        // The file has the starts that fit in the FIFO, a throttle event, and an end whose start was dropped.
        let overflow = fs::read_to_string(get_reference_path(directory).join("overflow.bin")).unwrap();
        let starts = overflow.lines().filter(|line| line.starts_with("7 ")).count() as u64;
        assert_eq!(read_counts("overflow.bin"), (overflow.lines().count() as u64, [0, 0, 0], [starts, 1], [0, 0]));
    }
}

#[test]
#[ignore = "needs the reference data"]
fn the_formatter_reproduces_linux_lines() {
    let origin = Origin { time: None, gpu: Some(GpuId(1)) };
    for (log_path, directory, dialect) in KERNELS {
        let files =
            ["all_events.bin", "overflow.bin", "task_names.bin"].map(|file| get_reference_path(directory).join(file));
        for path in files.into_iter().chain([get_reference_path(log_path)]) {
            for line in fs::read(path).unwrap().split_inclusive(|byte| *byte == b'\n') {
                let record = parse_line(line, PageSize::DEFAULT, origin).unwrap();
                assert_eq!(*dialect.format(&record, PageSize::DEFAULT).unwrap(), *line);
            }
        }
    }
}

#[test]
#[ignore = "needs the reference data"]
fn all_lines_from_amd_tests_are_events() {
    let totals = Totals::of(&read_records(&get_reference_path("kfd/sdk-test-lines.txt")));
    assert_eq!((get_counts(totals), totals.dropped), ((11, [1, 1, 0], [1, 2], [0, 0]), 5));
    assert_eq!(totals.migrations.bytes, 0, "the migration has error code 75, so no bytes are counted");
}
