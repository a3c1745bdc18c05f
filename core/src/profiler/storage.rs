//! The memory of the event path and of the table of contexts.

use core::fmt;

use spin::mutex::SpinMutex;

use super::context::Context;
use super::streams::OpenStream;
use crate::backend::MAX_FIFO_BYTES;
use crate::events::Slot;
use crate::list::{BorrowedList, SliceList};
use crate::memory::claim_storage;
use crate::{Family, Record, Result};

const MAX_STREAMS_PER_GPU: usize = Family::ALL.len();

pub(super) struct Storage {
    pub(super) contexts: BorrowedList<'static, Context>,
    pub(super) engine: EngineStorage,
}

pub(super) struct EngineStorage {
    pub(super) streams: SliceList<Option<OpenStream>>,
    pub(super) spans: [SliceList<Slot>; 3],
    pub(super) bytes: SliceList<u8>,
    pub(super) staged: SliceList<Record>,
}

#[cfg(feature = "alloc")]
impl Storage {
    pub(super) fn allocate_on_heap(gpu_count: usize, span_capacity: usize) -> Self {
        use alloc::vec;

        let engine = EngineStorage {
            streams: vec![None; gpu_count * MAX_STREAMS_PER_GPU].into(),
            spans: core::array::from_fn(|_| bytemuck::zeroed_vec(span_capacity).into()),
            bytes: vec![0; MAX_FIFO_BYTES].into(),
            // Large enough to amortize the locks, and small enough to stay in the L1 cache.
            staged: vec![Record::EMPTY; 128].into(),
        };
        Self { contexts: BorrowedList::default(), engine }
    }
}

/// Static storage for a [`Profiler`](super::Profiler) of up to `GPUS` GPUs, with `SPANS` open spans in each family
/// and up to `CONTEXTS` contexts.
///
/// ```
/// use rocscope_core::{Profiler, StaticProfiler};
///
/// static STORAGE: StaticProfiler<1, 64> = StaticProfiler::new();
/// let profiler = Profiler::new_static(rocscope_backend_mock::Mock::new(), &STORAGE)?;
/// assert!(profiler.poll(16)?.is_idle());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct StaticProfiler<const GPUS: usize, const SPANS: usize, const CONTEXTS: usize = 16>(
    SpinMutex<StaticArrays<GPUS, SPANS, CONTEXTS>>,
);

struct StaticArrays<const GPUS: usize, const SPANS: usize, const CONTEXTS: usize> {
    contexts: heapless::Vec<Context, CONTEXTS>,
    streams: [[Option<OpenStream>; MAX_STREAMS_PER_GPU]; GPUS],
    spans: [[Slot; SPANS]; 3],
    bytes: [u8; MAX_FIFO_BYTES],
    staged: [Record; 16],
}

impl<const GPUS: usize, const SPANS: usize, const CONTEXTS: usize> StaticProfiler<GPUS, SPANS, CONTEXTS> {
    /// Creates unused storage.
    pub const fn new() -> Self {
        Self(SpinMutex::new(StaticArrays {
            contexts: heapless::Vec::new(),
            streams: [const { [const { None }; MAX_STREAMS_PER_GPU] }; GPUS],
            spans: [[Slot::EMPTY; SPANS]; 3],
            bytes: [0; MAX_FIFO_BYTES],
            staged: [Record::EMPTY; 16],
        }))
    }

    pub(super) fn claim_storage(&'static self) -> Result<Storage> {
        let StaticArrays { contexts, streams, spans, bytes, staged } = claim_storage(&self.0)?;
        let engine = EngineStorage {
            streams: SliceList::from_storage(streams.as_flattened_mut()),
            spans: spans.each_mut().map(|slots| SliceList::from_storage(slots)),
            bytes: SliceList::from_storage(bytes),
            staged: SliceList::from_storage(staged),
        };
        Ok(Storage { contexts: BorrowedList::from_storage(contexts), engine })
    }
}

impl<const GPUS: usize, const SPANS: usize, const CONTEXTS: usize> Default for StaticProfiler<GPUS, SPANS, CONTEXTS> {
    fn default() -> Self {
        Self::new()
    }
}

impl<const GPUS: usize, const SPANS: usize, const CONTEXTS: usize> fmt::Debug
    for StaticProfiler<GPUS, SPANS, CONTEXTS>
{
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "StaticProfiler<{GPUS}, {SPANS}, {CONTEXTS}>")
    }
}
