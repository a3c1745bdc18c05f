//! Decodes chunks of the driver's byte stream into records.

#[cfg(feature = "alloc")]
use alloc::boxed::Box;
use core::fmt;

use super::pairing::{OpenSpanCursor, Output, Pairing};
use super::reader::ChunkReader;
use super::stream::Stream;
use super::table::{Slot, SpanTable, TableHeader};
use crate::backend::StreamId;
use crate::record::UnpairedReason;
use crate::{Kinds, PageSize, Record, Timestamp};

/// The result of [`Decoder::decode`].
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[must_use = "input bytes may remain"]
pub struct DecodeProgress {
    /// The number of input bytes consumed. If bytes remain, the output was full: pass them to the next call.
    pub consumed: usize,
    /// The number of records written to the output.
    pub produced: usize,
}

/// The result of [`Decoder::close`] or [`Decoder::finish_line`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[must_use = "the operation may be incomplete"]
pub struct CloseProgress {
    /// The number of records written to the output.
    pub produced: usize,
    /// Whether the operation is complete. If it is `false`, the output was full: repeat the call.
    pub done: bool,
}

/// Parses the chunks of any number of [`Stream`]s, and pairs their start and end events into spans. See the
/// [module](super) for an example.
///
/// Open spans are stored in three hash tables, one per event family. `S` is the storage of a table: an array, a
/// borrowed slice or a box of [`Slot`]s. A full table evicts its oldest span, and reports it with
/// [`UnpairedReason::TableFull`].
#[derive(Clone)]
pub struct Decoder<S> {
    page_size: PageSize,
    kinds: Kinds,
    headers: [TableHeader; 3],
    slots: [S; 3],
}

impl Decoder<()> {
    /// Creates a decoder with inline storage for `N` open spans per family.
    pub const fn inline<const N: usize>() -> Decoder<[Slot; N]> {
        Decoder::new([Slot::EMPTY; N], [Slot::EMPTY; N], [Slot::EMPTY; N])
    }

    /// Creates a decoder with heap storage for `capacity` open spans per family. Unused slots are never written, so
    /// they do not become resident.
    #[cfg(feature = "alloc")]
    pub fn boxed(capacity: usize) -> Decoder<Box<[Slot]>> {
        let allocate_slots = || bytemuck::zeroed_slice_box(capacity);
        Decoder::new(allocate_slots(), allocate_slots(), allocate_slots())
    }
}

impl<S> Decoder<S> {
    /// Creates a decoder that uses the caller's storage. The page size is 4 KiB, and [`Kinds::DRIVER`] is selected.
    pub const fn new(migrations: S, faults: S, evictions: S) -> Self {
        let slots = [migrations, faults, evictions];
        Self { page_size: PageSize::DEFAULT, kinds: Kinds::DRIVER, headers: [TableHeader::EMPTY; 3], slots }
    }

    /// Sets the page size, which is the unit of the addresses and lengths in the lines.
    pub const fn set_page_size(&mut self, page_size: PageSize) {
        self.page_size = page_size;
    }

    /// Sets the kinds of record to output. A family whose span kind is not in `kinds` is not paired.
    ///
    /// Before deselecting a span kind, [`close`](Self::close) its open spans. Otherwise they can be paired with the end
    /// of a later span.
    pub const fn select(&mut self, kinds: Kinds) {
        self.kinds = kinds;
    }

    /// Returns the kinds of record that the decoder outputs.
    pub(crate) const fn get_selected_kinds(&self) -> Kinds {
        self.kinds
    }

    /// Returns the number of spans that have started and not ended.
    pub fn open_spans(&self) -> usize {
        self.headers.iter().map(TableHeader::len).sum()
    }
}

impl<S: AsMut<[Slot]>> Decoder<S> {
    /// Decodes `bytes`, the next chunk of `stream`, into `output`. Stops at the end of `bytes`, or when fewer than
    /// [`MIN_ROOM`](super::MIN_ROOM)
    /// elements of `output` are unused.
    ///
    /// A line with no timestamp gets `now`. If `now` is `None`, it gets the timestamp of the stream's last line that
    /// had one.
    pub fn decode(
        &mut self,
        stream: &mut Stream,
        now: Option<Timestamp>,
        bytes: &[u8],
        output: &mut [Record],
    ) -> DecodeProgress {
        let page_size = self.page_size;
        let mut reader = ChunkReader { pairing: self.create_pairing(stream.id(), output), page_size, stream, now };
        DecodeProgress { consumed: reader.decode_chunk(bytes), produced: reader.pairing.output.len }
    }

    /// Decodes the last line of `stream`, if that line has no terminating newline.
    pub fn finish_line(&mut self, stream: &mut Stream, now: Option<Timestamp>, output: &mut [Record]) -> CloseProgress {
        let newline: &[u8] = if stream.is_mid_line() { b"\n" } else { b"" };
        let DecodeProgress { consumed, produced } = self.decode(stream, now, newline, output);
        CloseProgress { produced, done: consumed == newline.len() }
    }

    /// Closes the open spans of the kinds in `spans`, and reports each as unpaired with `reason`. If `stream` is
    /// `None`, the spans of all streams are closed.
    pub fn close(
        &mut self,
        spans: Kinds,
        stream: Option<StreamId>,
        reason: UnpairedReason,
        output: &mut [Record],
    ) -> CloseProgress {
        let mut pairing = self.create_pairing(stream.unwrap_or_default(), output);
        let done = pairing.close(spans, stream, reason);
        CloseProgress { produced: pairing.output.len, done }
    }

    /// Writes the open spans after `cursor` to `output` as unpaired records, without closing them, and returns their
    /// number. The open spans must not change between calls with the same `cursor`.
    pub(crate) fn list_open_spans(&mut self, cursor: &mut OpenSpanCursor, output: &mut [Record]) -> usize {
        let mut pairing = self.create_pairing(StreamId::default(), output);
        pairing.list_open_spans(cursor);
        pairing.output.len
    }

    fn create_pairing<'a>(&'a mut self, stream: StreamId, records: &'a mut [Record]) -> Pairing<'a> {
        let mut slots = self.slots.iter_mut().map(S::as_mut);
        let [migrations, faults, evictions] =
            self.headers.each_mut().map(|header| SpanTable::new(header, slots.next().unwrap_or_default()));
        Pairing { migrations, faults, evictions, stream, output: Output { kinds: self.kinds, records, len: 0 } }
    }
}

impl<S> fmt::Debug for Decoder<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Decoder")
            .field("page_size", &self.page_size)
            .field("kinds", &self.kinds)
            .field("open_spans", &self.open_spans())
            .finish_non_exhaustive()
    }
}
