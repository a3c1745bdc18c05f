//! A buffer's options and storage.

#[cfg(feature = "alloc")]
use alloc::{boxed::Box, sync::Arc, vec::Vec};
use core::fmt;
use core::time::Duration;

use spin::mutex::SpinMutex;

use super::shared::{Batch, Buffer, Callback, ConsumerToken, Handle, Policy, Shared, State};
use crate::list::SliceList;
use crate::memory::claim_storage;
use crate::sync::Monitor;
use crate::{Error, ErrorKind, Record, Result};

impl Buffer {
    /// The maximum capacity, in records.
    pub const MAX_CAPACITY: usize = 1 << 24;

    /// Creates a lossless buffer for `capacity` records, which you [`drain`](Self::drain).
    #[cfg(feature = "alloc")]
    #[doc(alias = "create_buffer")]
    pub fn new(capacity: usize) -> Result<Self> {
        Self::builder().build(capacity)
    }

    /// Returns a builder, which sets the policy, the watermark, the delivery and the storage.
    pub fn builder() -> Builder {
        Builder::default()
    }
}

/// The options of a [`Buffer`].
///
/// ```
/// use rocscope_core::buffer::Policy;
/// use rocscope_core::{Buffer, Record};
///
/// let (sender, sizes) = std::sync::mpsc::channel();
/// let buffer = Buffer::builder()
///     .policy(Policy::Lossless)
///     .watermark(3)
///     .callback(move |batch| sender.send(batch.len()).unwrap())
///     .build(100)?;
/// for _ in 0..7 {
///     buffer.push(&Record::EMPTY)?;
/// }
/// buffer.destroy()?;
/// assert_eq!(sizes.iter().collect::<Vec<_>>(), [3, 3, 1]);
/// # Ok::<(), rocscope_core::Error>(())
/// ```
#[derive(Default)]
#[must_use]
pub struct Builder {
    policy: Policy,
    watermark: Option<usize>,
    timeout: Option<Duration>,
    flush_interval: Option<Duration>,
    token: ConsumerToken,
    #[cfg(feature = "std")]
    thread: Option<super::thread::CallbackThread>,
}

impl Builder {
    /// Sets what happens when the buffer is full. The default is lossless.
    pub fn policy(self, policy: Policy) -> Self {
        Self { policy, ..self }
    }

    /// Sets the number of queued records at which a delivery is due. The default is half the capacity.
    pub fn watermark(self, record_count: usize) -> Self {
        Self { watermark: Some(record_count), ..self }
    }

    /// Sets how long a producer waits for the consumer of a full lossless buffer to take a batch. The default is 2 s.
    ///
    /// After a timeout, records that do not fit are dropped at once, and reported in a loss record. Producers wait
    /// again when the callback takes a batch, a thread calls [`Buffer::wait`], or a drained batch has no drops.
    #[cfg(feature = "std")]
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout: Some(timeout), ..self }
    }

    /// Sets the age at which a record is due for the callback, also below the watermark. The default is 100 ms.
    ///
    /// The [callback thread](Self::thread) or the profiler's [`Reader`](crate::Reader) delivers it then. With neither,
    /// the next [`poll`](crate::Profiler::poll) does.
    #[cfg(feature = "std")]
    pub fn flush_interval(self, interval: Duration) -> Self {
        Self { flush_interval: Some(interval), ..self }
    }

    /// Delivers batches to `callback`, one at a time. With `std`, a panic in it is caught and counted.
    #[cfg(feature = "alloc")]
    pub fn callback(mut self, callback: impl FnMut(Batch<'_>) + Send + 'static) -> Self {
        self.token.callback = Some(Callback::Closure(Box::new(callback)));
        self
    }

    /// Delivers batches to a function pointer, which needs no allocator.
    pub fn callback_fn(mut self, callback: fn(Batch<'_>)) -> Self {
        self.token.callback = Some(Callback::Function(callback));
        self
    }

    /// Calls `end_callback` once, when the buffer is destroyed, has delivered its last batch and has dropped its callback.
    #[cfg(feature = "alloc")]
    pub fn on_end(mut self, end_callback: impl FnOnce() + Send + 'static) -> Self {
        self.token.end_callback = Some(Box::new(end_callback));
        self
    }

    /// Runs the callback on `thread`. Buffers that share a thread are served in turn.
    #[cfg(feature = "std")]
    #[doc(alias = "assign_callback_thread")]
    pub fn thread(self, thread: &super::thread::CallbackThread) -> Self {
        Self { thread: Some(thread.clone()), ..self }
    }

    /// Creates a buffer for `capacity` queued records, and allocates twice that many. From 1,024 records on, it allocates
    /// another 1,024, which let threads push without sharing a lock.
    #[cfg(feature = "alloc")]
    pub fn build(self, capacity: usize) -> Result<Buffer> {
        self.check_options(capacity)?;
        let allocate_half = || {
            let mut records = Vec::new();
            if records.try_reserve_exact(capacity + 1).is_err() {
                return Err(Error::new(ErrorKind::OutOfResources, "not enough memory for a buffer of this `capacity`"));
            }
            records.resize(capacity + 1, Record::EMPTY);
            Ok(SliceList::from(records))
        };
        let shared = self.into_shared(allocate_half()?, allocate_half()?);
        Ok(Buffer { handle: Handle::Counted(Arc::new(shared)), is_owner: true })
    }

    /// Creates a buffer in `storage`. Its capacity is one less than half the length.
    #[cfg(feature = "alloc")]
    pub fn build_in(self, storage: &'static mut [Record]) -> Result<Buffer> {
        Ok(Buffer { handle: Handle::Counted(Arc::new(self.split_storage(storage)?)), is_owner: true })
    }

    /// Creates a buffer with no allocator. Each `storage` can be used once.
    pub fn build_static<const N: usize>(self, storage: &'static StaticBuffer<N>) -> Result<Buffer> {
        self.check_options(N.saturating_sub(1))?;
        let shared = self.split_storage(claim_storage(&storage.records)?.as_flattened_mut())?;
        Ok(Buffer { handle: Handle::Static(claim_storage(&storage.shared)?.insert(shared)), is_owner: true })
    }

    fn split_storage(self, storage: &'static mut [Record]) -> Result<Shared> {
        let half_len = storage.len() / 2;
        self.check_options(half_len.saturating_sub(1))?;
        let (first, second) = storage[..2 * half_len].split_at_mut(half_len);
        Ok(self.into_shared(SliceList::from_storage(first), SliceList::from_storage(second)))
    }

    fn into_shared(mut self, records: SliceList<Record>, consumer_records: SliceList<Record>) -> Shared {
        // The last slot is for the loss record.
        let capacity = records.len() - 1;
        self.token.records = consumer_records;
        Shared {
            capacity,
            watermark: self.watermark.unwrap_or(capacity / 2).max(1),
            policy: self.policy,
            timeout: self.timeout.unwrap_or(Duration::from_secs(2)),
            flush_interval: self.flush_interval.unwrap_or(Duration::from_millis(100)),
            has_callback: self.token.callback.is_some(),
            owner_count: 1.into(),
            #[cfg(feature = "std")]
            local_batches: (matches!(records, SliceList::Heap(_)) && capacity >= super::local_batches::MIN_CAPACITY)
                .then(super::local_batches::LocalBatches::new),
            #[cfg(feature = "std")]
            thread: self.thread.map(|thread| thread.0),
            state: Monitor::new(State { records, token: Some(self.token), ..State::default() }),
        }
    }

    fn check_options(&self, capacity: usize) -> Result<()> {
        let fail = |detail| Err(Error::new(ErrorKind::InvalidArgument, detail));
        if !(1..=Buffer::MAX_CAPACITY).contains(&capacity) {
            return fail("a buffer's `capacity` must be from 1 to 16,777,216 records");
        }
        if self.watermark.is_some_and(|watermark| watermark > capacity) {
            return fail("a buffer's `watermark` must not exceed its `capacity`");
        }
        #[cfg(feature = "std")]
        if self.token.callback.is_none() && (self.thread.is_some() || self.token.end_callback.is_some()) {
            return fail("a buffer with `thread` or `on_end` needs a `callback`");
        }
        Ok(())
    }
}

impl fmt::Debug for Builder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder")
            .field("policy", &self.policy)
            .field("watermark", &self.watermark)
            .finish_non_exhaustive()
    }
}

/// Static storage for a [`Buffer`] whose batches hold up to `N` records. One slot is reserved for a loss record.
///
/// ```
/// use rocscope_core::Buffer;
/// use rocscope_core::buffer::StaticBuffer;
///
/// static STORAGE: StaticBuffer<64> = StaticBuffer::new();
/// let buffer = Buffer::builder().build_static(&STORAGE)?;
/// assert_eq!(buffer.statistics().capacity, 63);
/// # Ok::<(), rocscope_core::Error>(())
/// ```
pub struct StaticBuffer<const N: usize> {
    records: SpinMutex<[[Record; N]; 2]>,
    shared: SpinMutex<Option<Shared>>,
}

impl<const N: usize> StaticBuffer<N> {
    /// Creates unused storage.
    pub const fn new() -> Self {
        Self { records: SpinMutex::new([[Record::EMPTY; N]; 2]), shared: SpinMutex::new(None) }
    }
}

impl<const N: usize> Default for StaticBuffer<N> {
    fn default() -> Self {
        Self::new()
    }
}

impl<const N: usize> fmt::Debug for StaticBuffer<N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "StaticBuffer<{N}>")
    }
}
