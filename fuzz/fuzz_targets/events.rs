//! The parser with pairing. The first four bytes choose the chunks, the room, the tables and the page size.
#![no_main]

use rocscope_core::backend::StreamId;
use rocscope_core::events::{Decoder, Dialect, Log, MIN_ROOM, Stream, parse_line};
use rocscope_core::record::{FaultPhase, Half, MigrationPhase, Origin, UnpairedReason};
use rocscope_core::{GpuId, Kind, Kinds, PageSize, Record, Timestamp};

const ORIGIN: Origin = Origin { time: Some(Timestamp(1)), gpu: Some(GpuId(2)) };

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let &[chunk, room, capacity, page_shift, ref text @ ..] = data else { return };
    let (chunk, room, capacity) =
        (usize::from(chunk) + 1, usize::from(room % 4) + MIN_ROOM, usize::from(capacity % 16));
    let page = PageSize::new(1 << (page_shift % 31)).unwrap();
    let decoder = || {
        let mut decoder = Decoder::boxed(capacity);
        decoder.set_page_size(page);
        decoder
    };

    let live = |chunk, room| {
        let (mut decoder, mut stream) = (decoder(), Stream::new(StreamId(0), GpuId(2)));
        let (mut records, mut out) = (Vec::<Record>::new(), vec![Record::EMPTY; room]);
        for mut bytes in text.chunks(chunk).chain([&b"\n"[..]]) {
            while !bytes.is_empty() {
                let progress = decoder.decode(&mut stream, ORIGIN.time, bytes, &mut out);
                records.extend(&out[..progress.produced]);
                bytes = &bytes[progress.consumed..];
            }
        }
        while decoder.open_spans() > 0 {
            let closed = decoder.close(Kinds::SPANS, Some(stream.id()), UnpairedReason::StillOpen, &mut out);
            records.extend(&out[..closed.produced]);
        }
        records
    };
    let records = live(usize::MAX, 64);
    assert_eq!(records, live(chunk, room));
    check_accounts(&records);

    let lines = text.split(|byte| *byte == b'\n').filter_map(|line| parse_line(line, page, ORIGIN));
    assert!(lines.eq(records.iter().copied().filter(|record| !(Kinds::SPANS | Kinds::UNPAIRED).has(record.kind()))));
    for event in records.iter().filter(|record| Kinds::EVENTS.has(record.kind())) {
        let reads_back =
            |dialect: Dialect| parse_line(&dialect.format(event, page).unwrap(), page, ORIGIN) == Some(*event);
        assert!(Dialect::ALL.into_iter().any(reads_back));
    }

    let saved = |chunk| {
        let (mut log, mut records) = (Log::with_decoder(decoder()), Vec::<Record>::new());
        text.chunks(chunk).for_each(|bytes| log.feed(bytes, |batch| records.extend(batch)));
        log.finish(|batch| records.extend(batch));
        records
    };
    assert_eq!(saved(usize::MAX), saved(chunk));
});

/// No span runs backwards, and each start and end of a migration or a fault is in a span or reported as unpaired.
fn check_accounts(records: &[Record]) {
    let mut owed = [[0i32; 2]; 2];
    for record in records {
        assert!(record.times().is_none_or(|(start, end)| start <= end));
        match *record {
            Record::MigrationEvent(event) => {
                owed[0][usize::from(matches!(event.phase, MigrationPhase::Start { .. }))] += 1
            }
            Record::FaultEvent(event) => owed[1][usize::from(matches!(event.phase, FaultPhase::Start(_)))] += 1,
            Record::Migration(_) | Record::Fault(_) => {
                owed[usize::from(record.kind() == Kind::Fault)].iter_mut().for_each(|count| *count -= 1);
            }
            Record::Unpaired(unpaired) if !matches!(unpaired.half, Half::Eviction(_)) => {
                owed[usize::from(matches!(unpaired.half, Half::Fault(_)))][usize::from(unpaired.is_start())] -= 1;
            }
            _ => {}
        }
    }
    assert_eq!(owed, [[0; 2]; 2]);
}
