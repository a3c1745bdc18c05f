//! `Recorder::attach` and `Recording`, on the mock.

#![cfg(feature = "capture")]

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Barrier, mpsc};
use std::time::Duration;
use std::{fs, mem, thread};

use rocscope_backend_mock::{Failure, Kernel, Method, Mock, Scenario};
use rocscope_core::record::{Dropped, LossCause};
use rocscope_core::{BlobId, ErrorKind, Kind, Kinds, PageSize, Pid, Profiler, Reader, Record, Symbols, Timestamp};
use rocscope_export::capture::{Recorder, Recording};
use rocscope_export::{Ending, Header, Input, Item};
use tempfile::TempDir;

const ALL_KINDS: Kinds = Kinds::DRIVER.union(Kinds::RUNTIME);

#[derive(Default)]
struct Capture {
    header: Header,
    records: Vec<Record>,
    /// The symbol name of each record that has a symbol.
    names: Vec<String>,
    blobs: BTreeMap<u64, Vec<u8>>,
    end_time: Option<Timestamp>,
    ending: Option<Ending>,
}

impl Capture {
    /// Panics if a record precedes its symbol.
    fn read_file(path: &Path) -> Self {
        let mut input = Input::open(path, PageSize::DEFAULT).unwrap();
        let mut capture = Self::default();
        let mut symbols = Symbols::new();
        while let Some(item) = input.read().unwrap() {
            match item {
                Item::Begin(header) => capture.header = header.clone(),
                Item::Symbols(new_symbols) => symbols.extend(new_symbols.clone()),
                Item::Records(records) => {
                    let keys = records.iter().filter_map(Record::symbol_key);
                    capture.names.extend(keys.map(|key| symbols[&key].name.clone()));
                    capture.records.extend(records);
                }
                Item::Blob { id, offset, bytes } => {
                    let blob = capture.blobs.entry(id.0).or_default();
                    assert_eq!(offset, blob.len() as u64);
                    blob.extend(bytes);
                }
                Item::Time(time) => capture.end_time = Some(time),
                Item::End(ending) => capture.ending = Some(ending),
                _ => {}
            }
        }
        capture
    }

    fn count_records(&self, kind: Kind) -> u64 {
        self.records.iter().filter(|record| record.kind() == kind).count() as u64
    }

    fn get_loss_causes(&self) -> Vec<LossCause> {
        let get_cause = |record: &Record| if let Record::Loss(loss) = record { Some(loss.cause) } else { None };
        self.records.iter().filter_map(get_cause).collect()
    }
}

/// Returns a profiler on an idle mock, and a path in a new temporary directory.
fn create_fixture() -> (Arc<Profiler<Mock>>, PathBuf, TempDir) {
    let directory = TempDir::new().unwrap();
    (Arc::new(Profiler::new(Mock::new())), directory.path().join("a.rscap"), directory)
}

#[test]
fn calls_ranges_and_kernels_are_named_up_to_the_last_record() {
    let (profiler, path, _directory) = create_fixture();
    let mock = profiler.backend();
    let recording = Recorder::attach(&profiler, &path, ALL_KINDS).unwrap();
    let range = mock.range("step");
    mock.call("hipSetDevice", &[0]).unwrap();
    drop(range);
    // More kernels than the recording's buffer holds.
    for _ in 0..20_000 {
        mock.dispatch(&Kernel::new("fill")).unwrap();
    }
    mock.dispatch(&Kernel::new("last")).unwrap();
    mock.advance(Duration::from_secs(1));
    recording.finish().unwrap();

    let mut capture = Capture::read_file(&path);
    assert_eq!((capture.count_records(Kind::Dispatch), capture.get_loss_causes()), (20_001, vec![]));
    capture.names.dedup();
    assert_eq!(capture.names, ["hipSetDevice", "step", "fill", "last"]);
    assert_eq!((capture.header.requested, capture.ending), (Some(ALL_KINDS), Some(Ending::Complete)));
    assert_eq!(capture.end_time, Some(profiler.now()));
}

#[test]
fn driver_events_match_the_totals_of_the_mock() {
    let (profiler, path, _directory) = create_fixture();
    let mock = profiler.backend();
    let recording = Recorder::attach(&profiler, &path, Kinds::SPANS).unwrap();
    mock.play(Scenario::FirstTouch);
    while !mock.is_finished() {
        profiler.poll(4096).unwrap();
    }
    recording.finish().unwrap();

    let capture = Capture::read_file(&path);
    assert!(mock.totals().faults.count > 0);
    assert_eq!(capture.count_records(Kind::Fault), mock.totals().faults.count);
    assert_eq!(capture.count_records(Kind::Migration), mock.totals().migrations.count);
}

#[test]
fn event_reaches_the_observer_before_finish() {
    let (profiler, path, _directory) = create_fixture();
    let (sender, receiver) = mpsc::channel();
    let mut recording = Recording::with_observer(move |records| {
        for &record in records {
            sender.send(record).unwrap();
        }
    });
    recording.start_events(&profiler, Kinds::SPANS).unwrap();
    let record = Record::from(Dropped { time: Timestamp(5), pid: Pid(7), count: 3 });
    profiler.backend().emit_on(profiler.backend().gpu(0), record).unwrap();

    // The event has waited for an output.
    let header = Header { requested: Some(Kinds::COUNTER), ..Header::default() };
    recording.set_output(fs::File::create(&path).unwrap(), header).unwrap();
    assert_eq!(receiver.recv_timeout(Duration::from_secs(60)).unwrap(), record);
    recording.finish().unwrap();
    let capture = Capture::read_file(&path);
    assert_eq!((capture.records[0], capture.header.requested), (record, Some(Kinds::SPANS | Kinds::COUNTER)));
}

#[test]
fn refused_subscription_is_a_loss_record_and_tracing_continues() {
    let (profiler, path, _directory) = create_fixture();
    profiler.backend().fail(Method::Open, Failure::always(ErrorKind::PermissionDenied));
    let recording = Recorder::attach(&profiler, &path, ALL_KINDS).unwrap();
    assert_eq!(recording.get_subscription_error().unwrap().kind(), ErrorKind::PermissionDenied);
    profiler.backend().dispatch(&Kernel::new("fill")).unwrap();
    recording.finish().unwrap();

    let capture = Capture::read_file(&path);
    assert_eq!(capture.get_loss_causes(), [LossCause::EventsNotSubscribed]);
    assert_eq!((capture.names, capture.header.requested), (vec!["fill".into()], Some(ALL_KINDS)));
}

#[test]
fn reader_conflict_after_set_output_is_a_loss_record() {
    let (profiler, path, _directory) = create_fixture();
    let _reader = Reader::spawn(&profiler).unwrap();
    let mut recording = Recording::new();
    recording.set_output(fs::File::create(&path).unwrap(), Header::default()).unwrap();
    assert_eq!(recording.start_events(&profiler, Kinds::DRIVER).unwrap_err().kind(), ErrorKind::Conflict);
    assert_eq!(profiler.backend().open_streams(), 0);
    recording.finish().unwrap();
    assert_eq!(Capture::read_file(&path).get_loss_causes(), [LossCause::EventsNotSubscribed]);
}

#[test]
fn kernel_and_range_that_have_not_ended_are_loss_records() {
    let (profiler, path, _directory) = create_fixture();
    let recording = Recorder::attach(&profiler, &path, Kinds::DISPATCH | Kinds::RANGE).unwrap();
    // A later context suspends the launching thread until the recording has finished.
    let barrier = Arc::new(Barrier::new(2));
    let launch_barrier = Arc::clone(&barrier);
    let context = profiler.context().on_record(Kinds::DISPATCH, |_| {}).on_launch(move |_| {
        launch_barrier.wait();
        launch_barrier.wait();
    });
    context.start().unwrap();
    let _range = profiler.backend().range("open");
    thread::scope(|scope| {
        scope.spawn(|| profiler.backend().dispatch(&Kernel::new("slow")).unwrap());
        barrier.wait();
        let result = recording.finish();
        barrier.wait();
        result.unwrap();
    });
    let expected = [LossCause::LostRanges(1), LossCause::UnfinishedKernels(1)];
    assert_eq!(Capture::read_file(&path).get_loss_causes(), expected);
}

#[test]
fn dropping_a_recording_completes_the_capture_and_frees_the_profiler() {
    let (profiler, path, _directory) = create_fixture();
    let recording = Recorder::attach(&profiler, &path, ALL_KINDS).unwrap();
    profiler.backend().dispatch(&Kernel::new("fill")).unwrap();
    assert!(profiler.backend().open_streams() > 0);
    drop(recording);
    assert_eq!((profiler.backend().open_streams(), Arc::strong_count(&profiler)), (0, 1));
    let capture = Capture::read_file(&path);
    assert_eq!((capture.names, capture.ending), (vec!["fill".into()], Some(Ending::Complete)));
}

#[test]
fn empty_and_large_blobs_are_read_back() {
    let (_, path, _directory) = create_fixture();
    let blobs = BTreeMap::from([(1, Vec::new()), (2, Vec::from_iter((0..1_200_001).map(|index| (index % 251) as u8)))]);
    let recorder = Recorder::create(&path, &Header::default()).unwrap();
    for (&id, bytes) in &blobs {
        recorder.add_blob(BlobId(id), bytes).unwrap();
    }
    recorder.finish().unwrap();
    assert!(Capture::read_file(&path).blobs == blobs);
}

/// Accepts one write, which is the header, and then fails with `ENOSPC`.
struct FullDisk {
    is_full: bool,
}

impl Write for FullDisk {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if mem::replace(&mut self.is_full, true) {
            Err(io::Error::from_raw_os_error(libc::ENOSPC))
        } else {
            Ok(bytes.len())
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[test]
fn finish_returns_a_write_error_with_its_errno() {
    let (profiler, ..) = create_fixture();
    let mut recording = Recording::new();
    recording.start_tracing(&profiler, Kinds::DISPATCH).unwrap();
    recording.set_output(FullDisk { is_full: false }, Header::default()).unwrap();
    profiler.backend().dispatch(&Kernel::new("fill")).unwrap();
    assert_eq!(recording.finish().unwrap_err().get_errno(), Some(libc::ENOSPC));
}

#[test]
fn finish_without_an_output_is_an_error() {
    let (profiler, ..) = create_fixture();
    let mut recording = Recording::new();
    recording.start_events(&profiler, Kinds::DRIVER).unwrap();
    assert!(recording.finish().unwrap_err().to_string().contains("no output"));
    assert_eq!(profiler.backend().open_streams(), 0);
}

#[test]
fn failed_attach_keeps_the_existing_file_and_leaves_no_stream() {
    let (profiler, path, directory) = create_fixture();
    fs::write(&path, "old").unwrap();
    let get_error_kind = |kinds| Recorder::attach(&profiler, &path, kinds).unwrap_err().kind();
    for kinds in [Kinds::empty(), Kinds::LOSS, Kinds::ARGUMENTS, Kinds::DISPATCH | Kinds::COUNTER] {
        assert_eq!(get_error_kind(kinds), ErrorKind::KindNotFound, "{kinds:?}");
    }
    profiler.backend().fail(Method::Attach, Failure::once(ErrorKind::NotLoaded));
    assert_eq!(get_error_kind(ALL_KINDS), ErrorKind::NotLoaded);
    let reader = Reader::spawn(&profiler).unwrap();
    assert_eq!(get_error_kind(Kinds::DRIVER), ErrorKind::Conflict);
    drop(reader);
    assert_eq!(fs::read_to_string(&path).unwrap(), "old");

    let invalid_path = directory.path().join("absent/a.rscap");
    let error = Recorder::attach(&profiler, &invalid_path, ALL_KINDS).unwrap_err();
    assert_eq!((error.get_path(), error.get_errno()), (Some(&*invalid_path), Some(libc::ENOENT)));
    assert_eq!(profiler.backend().open_streams(), 0);
}
