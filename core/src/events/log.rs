//! Reads the driver's lines from a saved log.

#[cfg(feature = "alloc")]
use alloc::boxed::Box;

use super::decoder::Decoder;
use super::stream::Stream;
use super::table::Slot;
use crate::backend::StreamId;
use crate::record::UnpairedReason;
use crate::{Kinds, Record};

/// Number of records in one batch. A batch of this size stays in the L1 cache until the caller has read it.
const BATCH_CAPACITY: usize = 128;

/// Decodes one saved log from chunks with arbitrary boundaries, and delivers its records in batches.
///
/// Line endings, a byte order mark, blank lines, spacing and letter case do not affect the records.
///
/// ```
/// use rocscope_core::events::{Decoder, Log};
/// use rocscope_core::{Kind, Record};
///
/// let mut kinds = Vec::new();
/// let mut collect = |batch: &[Record]| kinds.extend(batch.iter().map(Record::kind));
/// let mut log = Log::with_decoder(Decoder::inline::<16>());
/// log.feed(b"7 100 -42 @7f3a1(b3a7) W\r\n8 350 -42 @7F3A1(B3A7)  u", &mut collect);
/// log.finish(&mut collect);
/// assert_eq!(kinds, [Kind::FaultEvent, Kind::FaultEvent, Kind::Fault]);
/// ```
#[derive(Debug, Clone)]
pub struct Log<S> {
    decoder: Decoder<S>,
    stream: Stream,
    batch: [Record; BATCH_CAPACITY],
    has_seen_line_feed: bool,
}

#[cfg(feature = "alloc")]
impl Log<Box<[Slot]>> {
    /// Maximum number of open spans per family in a reader from [`new`](Self::new).
    const MAX_OPEN_SPANS: usize = 1 << 16;

    /// Creates a reader that outputs `kinds`, for a log from a machine whose pages have `page_size`. It stores up to
    /// 65,536 open spans per family.
    pub fn new(page_size: crate::PageSize, kinds: Kinds) -> Self {
        let mut decoder = Decoder::boxed(Self::MAX_OPEN_SPANS);
        decoder.set_page_size(page_size);
        decoder.select(kinds);
        Self::with_decoder(decoder)
    }
}

impl<S: AsMut<[Slot]>> Log<S> {
    /// Creates a reader with the storage, page size and selected kinds of `decoder`.
    pub const fn with_decoder(decoder: Decoder<S>) -> Self {
        Self {
            decoder,
            stream: Stream::with_optional_gpu(StreamId(0), None),
            batch: [Record::EMPTY; BATCH_CAPACITY],
            has_seen_line_feed: false,
        }
    }

    /// Decodes `bytes`, the next chunk of the log, and calls `consume` with each batch. No batch is empty.
    pub fn feed(&mut self, mut bytes: &[u8], mut consume: impl FnMut(&[Record])) {
        while let batch @ [_, ..] = self.read(&mut bytes) {
            consume(batch);
        }
    }

    /// Decodes a final line that has no newline, and reports the remaining open spans as unpaired.
    pub fn finish(mut self, mut consume: impl FnMut(&[Record])) {
        while let batch @ [_, ..] = self.read_end() {
            consume(batch);
        }
    }

    /// Performs one iteration of [`feed`](Self::feed): consumes a prefix of `bytes` and returns its records. The batch
    /// is empty only if `bytes` is exhausted.
    pub fn read(&mut self, bytes: &mut &[u8]) -> &[Record] {
        let mut produced = 0;
        while produced == 0 && !bytes.is_empty() {
            // After the first line feed, a carriage return does not end a line, because it can be part of a task name.
            let line_end = if self.has_seen_line_feed { None } else { memchr::memchr2(b'\n', b'\r', bytes) };
            let chunk = match line_end {
                None => bytes,
                Some(0) => b"\n".as_slice(),
                Some(end) => &bytes[..end],
            };
            self.has_seen_line_feed |= bytes[0] == b'\n';
            let progress = self.decoder.decode(&mut self.stream, None, chunk, &mut self.batch);
            *bytes = &bytes[progress.consumed..];
            produced = progress.produced;
        }
        &self.batch[..produced]
    }

    /// Performs one iteration of [`finish`](Self::finish). The batch is empty only if no records remain.
    pub fn read_end(&mut self) -> &[Record] {
        let mut produced = self.decoder.finish_line(&mut self.stream, None, &mut self.batch).produced;
        if produced == 0 {
            produced = self.decoder.close(Kinds::SPANS, None, UnpairedReason::StillOpen, &mut self.batch).produced;
        }
        &self.batch[..produced]
    }
}
