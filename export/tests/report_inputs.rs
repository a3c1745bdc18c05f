//! Summarizing and converting many inputs through the library.

use std::fs;
use std::path::{Path, PathBuf};

use rocscope_core::record::{Dropped, Eviction, EvictionTrigger};
use rocscope_core::summary::{Report, Summary};
use rocscope_core::{ClockOffsets, ErrorKind, GpuId, Kinds, PageSize, Pid, Record, Timestamp};
use rocscope_export::{Ending, Header, InputEvent, Inputs, Item, Output, Sink};
use tempfile::TempDir;

/// One migration of 2 pages and 250 ns.
const LOG: &str = "5 100 -42 @10(2) 0->b3a7 0:0 1\n6 350 -42 @10(2) 0->b3a7 1\n";
const VERSION_1_CAPTURE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/version-1.rscap");

fn write_file(directory: &TempDir, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
    let path = directory.path().join(name);
    fs::write(&path, contents).unwrap();
    path
}

fn write_recording(sink: &mut dyn Sink, header: &Header, records: &[Record]) {
    for item in [Item::Begin(header), Item::Records(records), Item::End(Ending::Complete)] {
        sink.write(item).unwrap();
    }
}

fn write_capture(directory: &TempDir, name: &str, header: &Header, records: &[Record]) -> PathBuf {
    let path = directory.path().join(name);
    let mut output = Output::create(&path).unwrap();
    write_recording(&mut output, header, records);
    output.finish().unwrap();
    path
}

fn build_report(paths: &[&Path]) -> Report {
    Inputs::from_files(paths).summarize().unwrap().report()
}

fn create_eviction() -> Record {
    let trigger = EvictionTrigger::TTM;
    Eviction { start: Timestamp(0), end: Timestamp(100), pid: Pid(7), gpu: GpuId(9), trigger, retries: 0 }.into()
}

#[test]
fn files_and_streams_are_summed_and_each_log_is_a_host() {
    let directory = TempDir::new().unwrap();
    let path = write_file(&directory, "a.log", LOG);
    let inputs = Inputs::from_files([&path, &path]).with_stream("pipe", LOG.as_bytes());
    let report = inputs.with_page_size(PageSize::new(65536).unwrap()).summarize().unwrap().report();
    assert_eq!((report.totals.migrations.bytes, report.recordings), (3 * 2 * 65536, 3));
    let names: Vec<_> = report.hosts.iter().map(|host| host.name.clone()).collect();
    assert_eq!(names, [path.display().to_string(), format!("{} #2", path.display()), "pipe".into()]);
}

#[test]
fn recordings_with_no_host_name_stay_apart_in_a_summary() {
    let mut summary = Summary::default();
    for _ in 0..2 {
        write_recording(&mut summary, &Header::default(), &[create_eviction()]);
    }
    // On one host, the two equal evictions of pid 7 would have a union of 100 ns.
    assert_eq!(summary.report().activity.evicted().ns, 200);
}

#[test]
fn the_requested_kinds_come_from_the_header_and_survive_conversion() {
    let directory = TempDir::new().unwrap();
    let header = Header { requested: Some(Kinds::DISPATCH), ..Header::default() };
    let cases = [
        (write_file(&directory, "a.log", LOG), Some(Kinds::DRIVER)),
        (write_capture(&directory, "kernels.rscap", &header, &[]), Some(Kinds::DISPATCH)),
        (write_capture(&directory, "default.rscap", &Header::default(), &[]), None),
        (VERSION_1_CAPTURE.into(), None),
    ];
    let converted_path = directory.path().join("converted.db");
    for (path, expected) in cases {
        Inputs::from_files([&path]).convert(&mut Output::create(&converted_path).unwrap()).unwrap();
        for path in [&path, &converted_path] {
            assert_eq!(build_report(&[path]).requested, expected, "{}", path.display());
        }
    }
}

#[test]
fn a_truncated_capture_is_incomplete_and_the_observer_is_notified() {
    let directory = TempDir::new().unwrap();
    let bytes = fs::read(write_capture(&directory, "a.rscap", &Header::default(), &[create_eviction()])).unwrap();
    let paths = [write_file(&directory, "cut.rscap", &bytes[..bytes.len() - 1]), write_file(&directory, "a.log", LOG)];
    let mut incomplete_names = Vec::new();
    let mut last_progress = None;
    let inputs = Inputs::from_files(&paths).with_observer(|event| match event {
        InputEvent::IncompleteRecording { name, ending: Ending::Cut { .. } } => incomplete_names.push(name.to_owned()),
        InputEvent::Progress { read_bytes, total_bytes } => last_progress = Some((read_bytes, total_bytes)),
        _ => panic!("unexpected {event:?}"),
    });
    let report = inputs.summarize().unwrap().report();
    assert_eq!((report.complete, report.missing[0].cause), (false, "incomplete_recording"));
    assert_eq!(report.totals.evictions.count, 1);
    assert_eq!(incomplete_names, paths[..1]);
    let size = (bytes.len() - 1 + LOG.len()) as u64;
    assert_eq!(last_progress, Some((size, Some(size))));
}

#[test]
fn hosts_are_moved_to_the_clock_of_the_earliest_boot() {
    let directory = TempDir::new().unwrap();
    let paths = [("late", 9000), ("early", 2000)].map(|(host, realtime_ns)| {
        let clock = Some(ClockOffsets { monotonic_ns: 0, realtime_ns });
        let header = Header { host: Some(host.into()), clock, ..Header::default() };
        let dropped = Dropped { time: Timestamp(5), pid: Pid(7), count: 1 };
        write_capture(&directory, &format!("{host}.rscap"), &header, &[dropped.into()])
    });
    let mut summary = Summary::default();
    Inputs::from_files(paths).write_to(&mut summary).unwrap();
    let first_times: Vec<_> = summary.report().hosts.iter().map(|host| host.times.unwrap().0).collect();
    assert_eq!(first_times, [Timestamp(7005), Timestamp(5)]);
}

#[test]
fn an_error_has_the_path_of_the_input_that_failed() {
    let directory = TempDir::new().unwrap();
    let valid_path = write_file(&directory, "a.log", LOG);
    let cases = [
        (directory.path().join("absent"), ErrorKind::Io, Some(libc::ENOENT)),
        (write_file(&directory, "notes.txt", "hello\n"), ErrorKind::InvalidData, None),
    ];
    for (path, kind, errno) in cases {
        let error = Inputs::from_files([&valid_path, &path]).summarize().unwrap_err();
        assert_eq!((error.get_path(), error.kind(), error.get_errno()), (Some(path.as_path()), kind, errno));
    }
}

#[test]
fn conversion_does_not_overwrite_an_input() {
    let directory = TempDir::new().unwrap();
    let path = write_file(&directory, "a.jsonl", LOG);
    let error = Inputs::from_files([&path]).convert(&mut Output::create(&path).unwrap()).unwrap_err();
    assert_eq!((error.get_path(), error.kind()), (Some(path.as_path()), ErrorKind::InvalidArgument));
    assert_eq!(fs::read_to_string(&path).unwrap(), LOG);
}
