//! The traced process's end of a channel.

use std::borrow::Cow;
use std::cell::Cell;
use std::fs::File;
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64};
use std::{fmt, io};

use bytemuck::Zeroable;
use rocscope_core::record::{Api, Phase, RawRecord};
use rocscope_core::tracing::{Activity, Notice, RuntimeHooks};
use rocscope_core::{ContextBuilder, Kinds, Profiler, Record, Symbol, SymbolKey};

use super::handshake::send_greeting;
use super::layout::{
    Control, DEPENDENCY_TAG, Dependency, FRAGMENT_BYTES, Fragment, Metadata, Padded, RECORD_RING_COUNT, RING_COUNT,
};
use super::mapping::{WipeOnFork, create_memory_file};
use super::producer::{Producer, RingGuard};
use crate::capture::count_accounted_kernels;
use crate::{Header, Result};

/// One bit for each id below 4,194,304. A symbol with a higher id is written before each of its records.
type SymbolBitmap = [AtomicU64; 1 << 16];

thread_local! {
    /// The id of the writer, and the index of the ring, to which this thread last wrote a record.
    static CURRENT_RING: Cell<(u32, u32)> = const { Cell::new((0, 0)) };
}

/// Writes records to shared memory, from any number of threads. What a call has written outlives the process.
///
/// - The records of one thread are read in their order, and a symbol is read before its records.
/// - No thread waits for another, so a thread that is interrupted for good in a call blocks and hides nothing.
/// - If the reader falls behind, a call waits for at most 2 s. From then on records are discarded without waiting until
///   the reader resumes, and the reader reports their count.
/// - It uses at most 32 MiB, and under 1 MiB for each thread that writes at the same time as others.
/// - In a forked child, every method does nothing.
pub struct Writer {
    id: u32,
    pub(super) producer: Producer,
    /// For kernels, labels and the functions of each API.
    written_symbols: WipeOnFork<[SymbolBitmap; 2 + Api::ALL.len()]>,
}

impl Writer {
    /// Creates the shared memory, and sends it with `header` to the [`Reader`](super::Reader) at the other end of
    /// `socket`. It does not wait for a reply. If there is no memory, the reader gets the error too.
    pub fn connect(socket: &UnixStream, header: &Header) -> Result<Self> {
        match Self::create() {
            Ok((writer, file)) => {
                send_greeting(socket, Ok((header, &file)))?;
                Ok(writer)
            }
            Err(error) => {
                send_greeting(socket, Err(error.to_string()))?;
                Err(error.into())
            }
        }
    }

    pub(super) fn create() -> io::Result<(Self, File)> {
        static NEXT_ID: AtomicU32 = AtomicU32::new(1);

        let file = create_memory_file()?;
        // The mapping keeps the open file description, and so this lock, until the process exits or calls `exec`.
        file.lock()?;
        let producer = Producer::new(&file)?;
        Ok((Self { id: NEXT_ID.fetch_add(1, Relaxed), producer, written_symbols: WipeOnFork::new()? }, file))
    }

    /// Returns a context of `profiler` that writes the calls, ranges and dispatches of these `kinds` with their symbols,
    /// each from the thread where it ends. Add filters or counting to the context, and start it.
    ///
    /// The context also counts what has begun, so that the reader reports the unfinished kernels and ranges as losses.
    pub fn attach<'p, B: RuntimeHooks>(
        self: &Arc<Self>,
        profiler: &'p Profiler<B>,
        kinds: Kinds,
    ) -> ContextBuilder<'p, B> {
        let writer = Arc::clone(self);
        let resolver = profiler.get_symbol_resolver();
        let mut context = profiler
            .context()
            .on_record(kinds, move |record| writer.write_record(record, |key| resolver.get_symbol(key)));
        if kinds.contains(Kinds::DISPATCH) {
            let writer = Arc::clone(self);
            context = context.on_launch(move |_| writer.count_launch());
        }
        if kinds.contains(Kinds::RANGE) {
            let writer = Arc::clone(self);
            context = context.on_trace(Kinds::RANGE, move |notice, _| writer.count_range(notice));
        }
        context
    }

    /// Writes `record`. Before the first record of a kernel, label or function, it writes what `get_symbol` returns for
    /// its key. Write the symbols of counters with [`write_symbol`](Self::write_symbol).
    #[inline]
    pub fn write_record(&self, record: &Record, get_symbol: impl FnOnce(SymbolKey) -> Option<Symbol>) {
        if let Some(key) = record.symbol_key()
            && !matches!(key, SymbolKey::Counter(..))
            && !self.is_symbol_written(key)
            && !self.resolve_symbol(key, get_symbol)
        {
            return self.discard_record(record);
        }
        let (writer_id, ring_index) = CURRENT_RING.get();
        let ring = if writer_id == self.id { self.producer.try_lock_ring(ring_index as usize) } else { None };
        let Some(mut ring) = ring.or_else(|| self.change_ring()) else { return self.discard_record(record) };
        if !ring.push_slot(|slot| _ = RawRecord::pack(record, slot)) {
            self.discard_record(record);
        }
    }

    /// Writes a symbol, unless it is a kernel, label or function that has been written before.
    #[inline]
    pub fn write_symbol(&self, key: SymbolKey, symbol: &Symbol) {
        if !self.is_symbol_written(key) {
            self.write_new_symbol(key, symbol);
        }
    }

    /// Writes text for the reading process, such as an error. It is no part of the recording.
    pub fn write_message(&self, message: &str) {
        self.write_metadata(&Metadata::Message(message.into()));
    }

    /// At the end, the reader reports a loss for the counted kernels that have neither a record nor a loss record.
    #[inline]
    pub(super) fn count_launch(&self) {
        if let Some(control) = self.producer.get_control() {
            control.submitted_kernel_count.0.fetch_add(1, Relaxed);
        }
    }

    /// Counts the start or the end of a range. At the end, the reader reports a loss for the ranges that are still open.
    #[inline]
    fn count_range(&self, notice: &Notice<'_>) {
        if let (Some(control), Activity::Range { .. }) = (self.producer.get_control(), notice.activity) {
            let Padded(count) =
                &control.open_range_counts[notice.thread.tid.0 as usize % control.open_range_counts.len()];
            count.fetch_add(if notice.phase == Phase::Start { 1 } else { -1 }, Relaxed);
        }
    }

    /// Ends the recording, as dropping the writer or the end of the process does. Later records may be ignored.
    pub fn close(&self) {
        if let Some(control) = self.producer.get_control() {
            control.close();
        }
    }

    /// Locks a record ring for a thread whose last ring is in use, or that has none.
    #[cold]
    fn change_ring(&self) -> Option<RingGuard<'_>> {
        let control = self.producer.get_control()?;
        let mut ring = self.producer.lock_any_ring(0..RECORD_RING_COUNT)?;
        for ring_index in 0..RECORD_RING_COUNT {
            let head = control.heads[ring_index].0.load(Acquire);
            if ring_index != ring.ring_index && head != control.tails[ring_index].load(Relaxed) {
                let dependency =
                    Dependency { tag: DEPENDENCY_TAG, ring_index: ring_index as u8, head, ..Dependency::zeroed() };
                if !ring.push_slot(|slot| *slot = bytemuck::cast(dependency)) {
                    return None;
                }
            }
        }
        CURRENT_RING.set((self.id, ring.ring_index as u32));
        Some(ring)
    }

    /// `None` in a forked child, and once the recording has ended.
    fn get_open_control(&self) -> Option<&Control> {
        self.producer.get_control().filter(|control| control.is_closed.load(Acquire) == 0)
    }

    #[cold]
    fn discard_record(&self, record: &Record) {
        if let Some(control) = self.get_open_control() {
            control.discarded_record_count.fetch_add(1, Relaxed);
            control.discarded_kernel_count.fetch_add(count_accounted_kernels(record), Relaxed);
        }
    }

    /// The word of `written_symbols` for `key`, and the mask of its bit.
    #[inline]
    fn get_symbol_bit(&self, key: SymbolKey) -> Option<(&AtomicU64, u64)> {
        let (bitmap_index, id) = match key {
            SymbolKey::Kernel(id) => (0, u64::from(id.0)),
            SymbolKey::Label(id) => (1, u64::from(id.0)),
            SymbolKey::Function(api, operation) => (2 + usize::from(api.get_code()), u64::from(operation)),
            SymbolKey::Counter(..) => return None,
        };
        Some((self.written_symbols.get(bitmap_index)?.get((id / 64) as usize)?, 1 << (id % 64)))
    }

    #[inline]
    fn is_symbol_written(&self, key: SymbolKey) -> bool {
        self.get_symbol_bit(key).is_some_and(|(word, mask)| word.load(Acquire) & mask != 0)
    }

    /// Returns `false` if a record with `key` must not be written, because it would lack its symbol.
    #[cold]
    fn resolve_symbol(&self, key: SymbolKey, get_symbol: impl FnOnce(SymbolKey) -> Option<Symbol>) -> bool {
        // In a forked child, `get_symbol` might wait for a lock whose holder does not exist.
        if self.get_open_control().is_none() {
            return false;
        }
        match get_symbol(key) {
            Some(symbol) => self.write_new_symbol(key, &symbol),
            // The channel may have been closed meanwhile.
            None => self.get_open_control().is_some(),
        }
    }

    /// Two threads may write the same symbol at once, so that neither waits for the other.
    #[cold]
    fn write_new_symbol(&self, key: SymbolKey, symbol: &Symbol) -> bool {
        let is_written = self.write_metadata(&Metadata::Symbol(key, Cow::Borrowed(symbol)));
        if is_written && let Some((word, mask)) = self.get_symbol_bit(key) {
            word.fetch_or(mask, Release);
        }
        is_written
    }

    fn write_metadata(&self, metadata: &Metadata<'_>) -> bool {
        let Ok(json) = serde_json::to_vec(metadata) else { return false };
        let Some(mut ring) = self.producer.lock_any_ring(RECORD_RING_COUNT..RING_COUNT) else { return false };
        let fragment_count = json.len().div_ceil(FRAGMENT_BYTES);
        for (index, bytes) in json.chunks(FRAGMENT_BYTES).enumerate() {
            let mut fragment = Fragment {
                is_first: u8::from(index == 0),
                is_last: u8::from(index + 1 == fragment_count),
                length: bytes.len() as u8,
                bytes: [0; FRAGMENT_BYTES],
            };
            fragment.bytes[..bytes.len()].copy_from_slice(bytes);
            if !ring.push_slot(|slot| *slot = bytemuck::cast(fragment)) {
                return false;
            }
        }
        true
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        self.close();
    }
}

impl fmt::Debug for Writer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Writer").field("id", &self.id).finish_non_exhaustive()
    }
}
