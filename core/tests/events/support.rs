use rocscope_core::backend::StreamId;
use rocscope_core::events::{Decoder, Log, Slot, Stream};
use rocscope_core::record::{Origin, UnpairedReason};
use rocscope_core::{GpuId, Kinds, PageSize, Record, Timestamp};

pub(crate) const GPU: GpuId = GpuId(0xb3a7);
pub(crate) const NOW: Option<Timestamp> = Some(Timestamp(777));
pub(crate) const LIVE_ORIGIN: Origin = Origin { time: NOW, gpu: Some(GPU) };

pub(crate) fn create_stream(id: u16) -> Stream {
    Stream::new(StreamId(id), GPU)
}

/// Decodes `bytes` with an output of `capacity` records, and returns all records.
pub(crate) fn decode_chunk<S: AsMut<[Slot]>>(
    decoder: &mut Decoder<S>,
    stream: &mut Stream,
    mut bytes: &[u8],
    capacity: usize,
) -> Vec<Record> {
    let mut records = Vec::new();
    let mut output = vec![Record::EMPTY; capacity];
    while !bytes.is_empty() {
        let progress = decoder.decode(stream, NOW, bytes, &mut output);
        assert!(progress.consumed + progress.produced > 0, "the decoder made no progress at {}", bytes.escape_ascii());
        records.extend(&output[..progress.produced]);
        bytes = &bytes[progress.consumed..];
    }
    records
}

/// Closes spans with an output of one record, and returns all records.
pub(crate) fn close_spans<S: AsMut<[Slot]>>(
    decoder: &mut Decoder<S>,
    spans: Kinds,
    stream: Option<u16>,
    reason: UnpairedReason,
) -> Vec<Record> {
    let mut records = Vec::new();
    let mut output = [Record::EMPTY];
    loop {
        let progress = decoder.close(spans, stream.map(StreamId), reason, &mut output);
        records.extend(&output[..progress.produced]);
        if progress.done {
            return records;
        }
    }
}

/// Decodes `bytes` as a live stream, and returns the records of `kinds`.
pub(crate) fn decode_live(bytes: &[u8], kinds: Kinds) -> Vec<Record> {
    let mut decoder = Decoder::inline::<8>();
    decoder.select(kinds);
    decode_chunk(&mut decoder, &mut create_stream(0), bytes, 64)
}

/// Decodes `bytes` as a saved log in chunks of `chunk_size` bytes, and returns the records of `kinds`.
pub(crate) fn decode_log_in_chunks(bytes: &[u8], kinds: Kinds, chunk_size: usize) -> Vec<Record> {
    let mut log = Log::new(PageSize::DEFAULT, kinds);
    let mut records = Vec::new();
    for chunk in bytes.chunks(chunk_size) {
        log.feed(chunk, |batch| records.extend(batch));
    }
    log.finish(|batch| records.extend(batch));
    records
}

pub(crate) fn decode_log(bytes: impl AsRef<[u8]>, kinds: Kinds) -> Vec<Record> {
    decode_log_in_chunks(bytes.as_ref(), kinds, usize::MAX)
}
