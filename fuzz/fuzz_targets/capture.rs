//! The capture reader, and the writers behind it.
//!
//! Mutation rarely keeps a checksum right, so each input is read a second time with its checksums mended.
#![no_main]

use std::io::{self, Cursor};

use rocscope_core::PageSize;
use rocscope_export::{Format, Input, Item, Timeline};

fn mend_checksums(mut bytes: &mut [u8]) -> Option<()> {
    loop {
        let (frame, rest) = bytes.split_first_chunk_mut::<12>()?;
        let length = u32::from_le_bytes(*frame[4..].first_chunk()?) as usize;
        if frame.starts_with(b"\x89RSCAP\r\n") {
            bytes = rest;
            continue;
        }
        let payload;
        (payload, bytes) = rest.split_at_mut_checked(length)?;
        let sum = crc32fast::hash(&[&frame[..8], payload].concat());
        frame[8..].copy_from_slice(&sum.to_le_bytes());
    }
}

/// Writes `bytes` in every streaming format, and returns them as a capture if they were read to the end.
fn convert(bytes: Vec<u8>) -> Option<Vec<u8>> {
    let mut input = Input::from_reader(Cursor::new(bytes), PageSize::DEFAULT).ok()?;
    let mut capture = Vec::new();
    let mut copy = Format::Capture.writer(&mut capture).unwrap();
    let mut others = [Format::Perfetto, Format::Csv, Format::KernelCsv, Format::CounterCsv, Format::JsonLines]
        .map(|format| format.writer(io::sink()).unwrap());
    let (mut timeline, mut inside) = (Timeline::default(), false);
    while let Some(item) = input.read().ok()? {
        assert_eq!(inside, !matches!(item, Item::Begin(_)));
        inside = !matches!(item, Item::End(_));
        copy.write(item).unwrap();
        let aligned = timeline.align(item).unwrap_or(item);
        others.iter_mut().for_each(|writer| drop(writer.write(aligned)));
    }
    assert!(!inside);
    others.iter_mut().for_each(|writer| drop(writer.finish()));
    copy.finish().unwrap();
    drop(copy);
    Some(capture)
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut mended = bytes.to_vec();
    mend_checksums(&mut mended);
    convert(bytes.to_vec());
    if let Some(capture) = convert(mended) {
        assert_eq!(convert(capture.clone()).expect("what was written can be read").len(), capture.len());
    }
});
