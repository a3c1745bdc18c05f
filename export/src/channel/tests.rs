#![allow(unsafe_code, reason = "the tests fork")]

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Write;
use std::os::unix::net::UnixStream;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use std::{mem, thread};

use rocscope_backend_mock::{Kernel, Mock};
use rocscope_core::record::{Correlation, Dropped, Loss, LossCause, Range, RangeStyle, Thread};
use rocscope_core::{
    CorrelationId, Details, Kinds, LabelId, Pid, Profiler, Record, Symbol, SymbolKey, Symbols, Tid, Timestamp,
};

use super::layout::{MAX_RING_CAPACITY, RECORD_RING_COUNT, RING_COUNT, get_mapping_bytes};
use super::{Reader, Writer};
use crate::Header;

const READ_TIMEOUT: Duration = Duration::from_millis(10);

/// A forked child holds a copy of every descriptor, so the tests exclude each other.
fn lock_process() -> MutexGuard<'static, ()> {
    static PROCESS: Mutex<()> = Mutex::new(());
    PROCESS.lock().unwrap_or_else(PoisonError::into_inner)
}

fn connect_channel() -> (Writer, Reader) {
    let (writer, file) = Writer::create().unwrap();
    (writer, Reader::open(file).unwrap())
}

fn make_record(thread_index: u32, sequence_number: u64) -> Record {
    Dropped { time: Timestamp(1), pid: Pid(thread_index), count: sequence_number }.into()
}

fn make_range(label: u32) -> Record {
    Record::Range(Range {
        start: Timestamp(1),
        end: Timestamp(2),
        thread: Thread { pid: Pid(1), tid: Tid(1) },
        correlation: Correlation { id: CorrelationId(1), external: 0 },
        parent: None,
        label: LabelId(label),
        style: RangeStyle::Nested,
    })
}

fn make_label(name: String) -> Symbol {
    Symbol { name, details: Details::Label }
}

#[derive(Default)]
struct Recording {
    symbols: Symbols,
    records: Vec<Record>,
    losses: Vec<LossCause>,
    messages: Vec<String>,
}

/// Reads to the end, and asserts that each record's symbol has come before it.
fn read_recording(reader: &mut Reader) -> Recording {
    let mut recording = Recording::default();
    while let Some(batch) = reader.read_batch(READ_TIMEOUT) {
        recording.symbols.extend(batch.symbols.clone());
        recording.messages.extend_from_slice(&batch.messages);
        for record in &batch.records {
            assert!(record.symbol_key().is_none_or(|key| recording.symbols.contains_key(&key)), "{record:?}");
            match record {
                Record::Loss(loss) => recording.losses.push(loss.cause),
                _ => recording.records.push(*record),
            }
        }
    }
    recording
}

/// Runs `run` in a forked child, and returns the child's wait status.
fn run_in_child(run: impl FnOnce()) -> i32 {
    // SAFETY: the child uses no lock of another thread except the allocator's, which `fork` handles.
    unsafe {
        let child_pid = libc::fork();
        if child_pid == 0 {
            run();
            libc::_exit(0);
        }
        let mut status = 0;
        assert_eq!(libc::waitpid(child_pid, &mut status, 0), child_pid);
        status
    }
}

#[test]
fn header_and_messages_arrive_with_the_records() {
    let _process = lock_process();
    let (writer_socket, reader_socket) = UnixStream::pair().unwrap();
    // The header exceeds the socket's buffer.
    let header = Header { command: vec!["x".repeat(1 << 20)], ..Header::default() };
    let (writer, (mut reader, received_header)) = thread::scope(|scope| {
        let accepting = scope.spawn(|| Reader::accept(&reader_socket).unwrap());
        (Writer::connect(&writer_socket, &header).unwrap(), accepting.join().unwrap())
    });
    writer.write_message("a warning");
    writer.write_record(&make_record(1, 2), |_| None);
    drop(writer);
    let recording = read_recording(&mut reader);
    assert!(received_header == header);
    assert_eq!((recording.messages, recording.records), (vec!["a warning".into()], vec![make_record(1, 2)]));
}

#[test]
fn a_flood_from_more_threads_than_rings_loses_nothing_and_keeps_each_threads_order() {
    const THREAD_COUNT: u32 = 2 * RECORD_RING_COUNT as u32;
    const RECORD_COUNT: u64 = 10_000;
    let _process = lock_process();
    let (mut writer, mut reader) = connect_channel();
    writer.producer.timeout = Duration::from_secs(300);
    let recording = thread::scope(|scope| {
        let reading = scope.spawn(|| read_recording(&mut reader));
        thread::scope(|scope| {
            for thread_index in 0..THREAD_COUNT {
                let writer = &writer;
                scope.spawn(move || {
                    for sequence_number in 0..RECORD_COUNT {
                        writer.write_record(&make_record(thread_index, sequence_number), |_| None);
                        if sequence_number % 10 == 0 {
                            let label = make_range(sequence_number as u32);
                            writer.write_record(&label, |key| Some(make_label(format!("{key:?}"))));
                        }
                    }
                });
            }
        });
        writer.close();
        reading.join().unwrap()
    });
    let mut counts = BTreeMap::new();
    for record in &recording.records {
        if let Record::Dropped(Dropped { pid, count, .. }) = *record {
            let expected = counts.entry(pid).or_insert(0);
            assert_eq!(count, *expected, "thread {pid}");
            *expected += 1;
        }
    }
    assert_eq!(Vec::from_iter(counts.into_values()), [RECORD_COUNT; THREAD_COUNT as usize]);
    assert_eq!((recording.losses, recording.symbols.len()), (vec![], 1000));
}

#[test]
fn a_thread_that_moves_to_an_earlier_ring_keeps_its_order() {
    let _process = lock_process();
    let (writer, mut reader) = connect_channel();
    for (sequence_number, locked_ring_index) in (0..).zip([0, 1, 0, 1]) {
        let _locked = writer.producer.try_lock_ring(locked_ring_index).unwrap();
        writer.write_record(&make_record(0, sequence_number), |_| None);
    }
    writer.close();
    assert_eq!(read_recording(&mut reader).records, [0, 1, 2, 3].map(|number| make_record(0, number)));
}

#[test]
fn a_write_that_never_finishes_blocks_and_hides_nothing() {
    let _process = lock_process();
    let (writer, mut reader) = connect_channel();
    writer.write_record(&make_range(0), |_| Some(make_label("before".into())));
    // As after a signal whose handler calls `exit`: this thread holds its rings and never releases them.
    mem::forget([0, RECORD_RING_COUNT].map(|ring_index| writer.producer.try_lock_ring(ring_index).unwrap()));
    writer.write_record(&make_range(1), |_| Some(make_label("after".into())));
    writer.close();
    let recording = read_recording(&mut reader);
    assert_eq!((recording.records, recording.losses), (vec![make_range(0), make_range(1)], vec![]));
}

#[test]
fn short_lived_threads_reuse_one_ring() {
    let _process = lock_process();
    let (writer, mut reader) = connect_channel();
    for thread_index in 0..2000 {
        thread::scope(|scope| _ = scope.spawn(|| writer.write_record(&make_record(thread_index, 0), |_| None)));
    }
    let heads = &writer.producer.get_control().unwrap().heads;
    assert_eq!(heads.iter().filter(|head| head.0.load(Relaxed) > 0).count(), 1);
    writer.close();
    assert_eq!(read_recording(&mut reader).records.len(), 2000);
}

#[test]
fn a_stopped_reader_costs_counted_records_and_recording_resumes_with_it() {
    let _process = lock_process();
    let (writer, mut reader) = connect_channel();
    // With one timeout for each excess record, this would take more than two days.
    for sequence_number in 0..MAX_RING_CAPACITY + 100_000 {
        writer.write_record(&make_record(0, sequence_number), |_| None);
    }
    let records = &reader.read_batch(READ_TIMEOUT).unwrap().records;
    assert_eq!(records.len() as u64, MAX_RING_CAPACITY + 1);
    assert!(matches!(records.last(), Some(Record::Loss(Loss { cause: LossCause::Discarded(100_000), .. }))));

    let recording = thread::scope(|scope| {
        let reading = scope.spawn(|| read_recording(&mut reader));
        for sequence_number in 0..100_000 {
            writer.write_record(&make_record(0, sequence_number), |_| None);
        }
        writer.close();
        reading.join().unwrap()
    });
    assert_eq!((recording.records.len(), recording.losses), (100_000, vec![]));
}

#[test]
fn a_symbol_larger_than_a_ring_arrives_once_and_whole() {
    let _process = lock_process();
    let (writer, mut reader) = connect_channel();
    let symbol = make_label("ü\"".repeat(1 << 19));
    let recording = thread::scope(|scope| {
        let reading = scope.spawn(|| read_recording(&mut reader));
        writer.write_record(&make_range(7), |_| Some(symbol.clone()));
        writer.write_record(&make_range(7), |_| unreachable!("the symbol has been written"));
        writer.close();
        reading.join().unwrap()
    });
    assert!(recording.symbols[&SymbolKey::Label(LabelId(7))] == symbol);
    assert_eq!(recording.records.len(), 2);
}

#[test]
fn a_record_whose_symbol_is_gone_after_the_close_is_neither_read_nor_a_loss() {
    let _process = lock_process();
    let (writer, mut reader) = connect_channel();
    writer.write_record(&make_range(1), |_| {
        writer.close();
        None
    });
    writer.write_record(&make_range(2), |_| None);
    let recording = read_recording(&mut reader);
    assert_eq!((recording.records, recording.losses), (vec![], vec![]));
}

#[test]
fn sigkill_keeps_the_records_and_ends_the_recording() {
    let _process = lock_process();
    let (writer_socket, reader_socket) = UnixStream::pair().unwrap();
    let status = run_in_child(|| {
        let writer = Writer::connect(&writer_socket, &Header::default()).unwrap();
        writer.write_record(&make_record(0, 5), |_| None);
        // SAFETY: it takes no pointer.
        unsafe { libc::raise(libc::SIGKILL) };
    });
    assert_eq!(status, libc::SIGKILL);
    assert_eq!(read_recording(&mut Reader::accept(&reader_socket).unwrap().0).records, [make_record(0, 5)]);
}

#[test]
fn a_forked_child_neither_writes_nor_closes() {
    let _process = lock_process();
    let (writer, mut reader) = connect_channel();
    writer.write_record(&make_record(0, 0), |_| None);
    let status = run_in_child(|| {
        writer.write_record(&make_record(1, 0), |_| None);
        writer.write_record(&make_range(1), |_| Some(make_label("child".into())));
        writer.write_message("child");
        writer.close();
    });
    assert_eq!(status, 0);
    assert_eq!(reader.read_batch(Duration::ZERO).unwrap().records, [make_record(0, 0)]);
    writer.write_record(&make_record(0, 1), |_| None);
    writer.close();
    let recording = read_recording(&mut reader);
    assert_eq!((recording.records, recording.losses, recording.messages), (vec![make_record(0, 1)], vec![], vec![]));
}

#[test]
fn kernels_without_a_record_are_reported_as_unfinished() {
    let _process = lock_process();
    let (writer, mut reader) = connect_channel();
    let (profiler, writer) = (Profiler::new(Mock::new()), std::sync::Arc::new(writer));
    let (launch_writer, record_writer) = (writer.clone(), writer.clone());
    let context = profiler.context().on_launch(move |_| launch_writer.count_launch());
    // The process ends before the kernels with a grid of 128 are delivered.
    let context = context.on_record(Kinds::DISPATCH, move |record| {
        if matches!(record, Record::Dispatch(dispatch) if dispatch.launch.grid[0] == 64) {
            record_writer.write_record(record, |_| Some(make_label("fill".into())));
        }
    });
    context.start().unwrap();
    for grid in [64, 128, 128, 128] {
        profiler.backend().dispatch(&Kernel::new("fill").grid([grid, 1, 1])).unwrap();
    }
    writer.write_record(&Loss { origin: Default::default(), cause: LossCause::InvalidTimestamps(1) }.into(), |_| None);
    writer.close();
    let recording = read_recording(&mut reader);
    assert_eq!(recording.records.len(), 1);
    assert_eq!(recording.losses, [LossCause::InvalidTimestamps(1), LossCause::UnfinishedKernels(2)]);
}

#[test]
fn arbitrary_bytes_in_the_shared_memory_are_a_loss() {
    use std::os::unix::fs::FileExt;

    let _process = lock_process();
    for seed in 1..=20_u64 {
        let (writer, file) = Writer::create().unwrap();
        let mut reader = Reader::open(file.try_clone().unwrap()).unwrap();
        let mut state = seed.wrapping_mul(0x9E37_79B9_7F4A_7C15);
        let mut next_random = || {
            state ^= state << 13;
            state ^= state >> 7;
            state ^= state << 17;
            state
        };
        // These bytes make many valid tags, ring indices and lengths.
        let bytes = Vec::from_iter((0..1 << 20).map(|_| [0, 0, 1, 1, 2, 13, 20, 255][next_random() as usize % 8]));
        for offset in (0..get_mapping_bytes(MAX_RING_CAPACITY) - (1 << 20)).step_by(1 << 20) {
            file.write_all_at(&bytes, offset).unwrap();
        }
        for head in &writer.producer.get_control().unwrap().heads {
            head.0.store(if next_random() % 4 == 0 { next_random() } else { next_random() % 200 }, Relaxed);
        }
        writer.close();
        let records = &reader.read_batch(Duration::ZERO).unwrap().records;
        assert!(records.len() <= RING_COUNT * 200);
        assert!(
            records.iter().any(|record| matches!(record, Record::Loss(Loss { cause: LossCause::Discarded(_), .. })))
        );
        assert!(reader.read_batch(Duration::ZERO).is_none());
    }
}

#[test]
fn memory_that_can_shrink_and_an_oversized_header_are_refused() {
    let _process = lock_process();
    let file = File::from(rustix::fs::memfd_create(c"unsealed", rustix::fs::MemfdFlags::CLOEXEC).unwrap());
    file.set_len(get_mapping_bytes(MAX_RING_CAPACITY)).unwrap();
    assert!(Reader::open(file).unwrap_err().to_string().contains("F_SEAL_SHRINK"));

    let (mut writer_socket, reader_socket) = UnixStream::pair().unwrap();
    writer_socket.write_all(&u64::MAX.to_le_bytes()).unwrap();
    assert!(Reader::accept(&reader_socket).unwrap_err().to_string().contains("expected at most"));
}

#[test]
fn a_file_size_limit_shrinks_the_memory_or_is_reported_and_raises_no_signal() {
    let _process = lock_process();
    for (size_limit, is_sufficient) in [(1 << 20, true), (1 << 10, false)] {
        let (writer_socket, reader_socket) = UnixStream::pair().unwrap();
        let status = run_in_child(|| {
            let limit = rustix::process::Rlimit { current: Some(size_limit), maximum: Some(size_limit) };
            rustix::process::setrlimit(rustix::process::Resource::Fsize, limit).unwrap();
            if let Ok(writer) = Writer::connect(&writer_socket, &Header::default()) {
                writer.write_record(&make_record(0, 0), |_| None);
            }
        });
        assert_eq!(status, 0);
        match Reader::accept(&reader_socket) {
            Ok((mut reader, _)) => assert!(is_sufficient && read_recording(&mut reader).records.len() == 1),
            Err(error) => assert!(!is_sufficient && error.to_string().contains("1024 bytes"), "{error}"),
        }
    }
}
