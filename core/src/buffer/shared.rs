//! A buffer's handles, and the state that its producers and its consumer share.

#[cfg(feature = "alloc")]
use alloc::{boxed::Box, sync::Arc};
use core::ops::Deref;
use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::{AcqRel, Relaxed};
use core::time::Duration;
use core::{fmt, mem, slice};

use crate::Record;
use crate::list::SliceList;
use crate::sync::{Deadline, Guard, Monitor};

values! {
    /// What happens to a record when its buffer is full.
    #[derive(Default)]
    pub enum Policy {
        /// `poll` returns `Blocked`. Other producers wait for the consumer, up to the [timeout](super::Builder::timeout).
        #[default]
        Lossless,
        /// The record is dropped and counted, and the next batch ends with a [`Loss`](crate::record::Loss). Producers
        /// never wait for the consumer.
        Discard,
    }

    /// A buffer's record counts.
    #[non_exhaustive]
    pub struct Statistics {
        /// The maximum number of queued records.
        pub capacity: usize,
        /// The number of queued records.
        pub waiting: usize,
        /// The number of records passed to the consumer, without the buffer's own loss records.
        pub delivered: u64,
        /// The number of records that were dropped because the buffer was full.
        pub dropped: u64,
        /// The number of panics in the callback.
        pub panics: u64,
        /// Whether the buffer was destroyed.
        pub destroyed: bool,
    }
}

/// A handle to a buffer. Clones share it, and dropping the last one [destroys](Self::destroy) it.
///
/// ```
/// use rocscope_core::{Buffer, Record};
///
/// let buffer = Buffer::new(1024)?;
/// let producer = buffer.clone();
/// std::thread::spawn(move || producer.push(&Record::EMPTY)).join().unwrap()?;
/// buffer.drain(|batch| assert_eq!(batch.records(), [Record::EMPTY]));
/// # Ok::<(), rocscope_core::Error>(())
/// ```
pub struct Buffer {
    pub(super) handle: Handle,
    /// `false` for the callback thread's handle, so that the last owner's drop waits for the last batch.
    pub(super) is_owner: bool,
}

#[derive(Clone)]
pub(super) enum Handle {
    Static(&'static Shared),
    #[cfg(feature = "alloc")]
    Counted(Arc<Shared>),
}

pub(super) struct Shared {
    pub(super) state: Monitor<State>,
    pub(super) capacity: usize,
    pub(super) watermark: usize,
    pub(super) policy: Policy,
    pub(super) timeout: Duration,
    pub(super) flush_interval: Duration,
    pub(super) has_callback: bool,
    pub(super) owner_count: AtomicUsize,
    #[cfg(feature = "std")]
    pub(super) local_batches: Option<super::local_batches::LocalBatches>,
    #[cfg(feature = "std")]
    pub(super) thread: Option<Arc<crate::threads::Worker<Buffer>>>,
}

/// Wakes a thread that polls. It is called with the buffer locked.
#[cfg(feature = "std")]
pub(crate) type ConsumerWaker = alloc::sync::Weak<dyn Fn() + Send + Sync>;

/// Aligned, so that writes do not evict the read-only fields of [`Shared`] from other processors' caches.
#[cfg_attr(feature = "std", repr(align(128)))]
#[derive(Default)]
pub(super) struct State {
    /// The half that producers fill.
    pub(super) records: SliceList<Record>,
    pub(super) len: usize,
    /// The slots that local batches may fill. It is 0 while `len` is 0.
    pub(super) reserved_slots: usize,
    /// `None` while a consumer reads a batch.
    pub(super) token: Option<ConsumerToken>,
    /// The end of the oldest record's flush interval.
    pub(super) flush_deadline: Deadline,
    pub(super) is_flush_requested: bool,
    /// A producer's wait has timed out, so producers drop records without waiting.
    pub(super) has_push_timed_out: bool,
    /// A flush has timed out, and no batch has finished since.
    pub(super) has_flush_timed_out: bool,
    pub(super) is_destroyed: bool,
    /// A thread waits in `destroy`, and releases the callback itself before it returns.
    pub(super) has_destroyer: bool,
    /// A notification costs a system call even if no thread sleeps.
    pub(super) has_sleepers: bool,
    pub(super) taken_count: u64,
    pub(super) finished_count: u64,
    pub(super) dropped_count: u64,
    pub(super) reported_drop_count: u64,
    pub(super) panic_count: u64,
    #[cfg(feature = "std")]
    pub(super) wakers: alloc::vec::Vec<ConsumerWaker>,
}

/// The exclusive right to consume, with the half that the consumer reads.
#[derive(Default)]
pub(super) struct ConsumerToken {
    pub(super) records: SliceList<Record>,
    pub(super) callback: Option<Callback>,
    #[cfg(feature = "alloc")]
    pub(super) end_callback: Option<Box<dyn FnOnce() + Send>>,
}

pub(super) enum Callback {
    Function(fn(Batch<'_>)),
    #[cfg(feature = "alloc")]
    Closure(Box<dyn FnMut(Batch<'_>) + Send>),
}

pub(super) type StateGuard<'a> = Guard<'a, State>;

impl Buffer {
    #[inline]
    pub(super) fn get_shared(&self) -> &Shared {
        match &self.handle {
            Handle::Static(shared) => shared,
            #[cfg(feature = "alloc")]
            Handle::Counted(shared) => shared,
        }
    }

    /// Returns the current record counts.
    pub fn statistics(&self) -> Statistics {
        let state = self.get_shared().lock_state();
        Statistics {
            capacity: self.get_shared().capacity,
            waiting: state.len,
            delivered: state.taken_count,
            dropped: state.dropped_count,
            panics: state.panic_count,
            destroyed: state.is_destroyed,
        }
    }
}

impl Shared {
    /// A number that identifies the buffer while it exists. It is never 0.
    pub(super) fn get_id(&self) -> usize {
        core::ptr::from_ref(self).addr()
    }

    /// Locks the state, with every queued record in `records`.
    pub(super) fn lock_state(&self) -> StateGuard<'_> {
        self.merge_local_batches(self.state.lock())
    }

    #[cfg_attr(not(feature = "std"), expect(unused_mut))]
    pub(super) fn merge_local_batches<'a>(&self, mut state: StateGuard<'a>) -> StateGuard<'a> {
        #[cfg(feature = "std")]
        if let Some(local_batches) = &self.local_batches
            && state.reserved_slots > 0
        {
            local_batches.drain_all(|records| state.extend(records));
            state.reserved_slots = 0;
        }
        state
    }

    /// Sleeps until `is_ready` returns `true` or `timeout` expires.
    pub(super) fn sleep_until<'a>(
        &'a self,
        mut state: StateGuard<'a>,
        timeout: Duration,
        is_ready: impl Fn(&State) -> bool,
    ) -> StateGuard<'a> {
        let deadline = Deadline::from_timeout(timeout);
        while !is_ready(&state) && !deadline.has_passed() {
            state.has_sleepers = true;
            state = self.merge_local_batches(self.state.wait(state, deadline.get_timeout()));
        }
        state
    }

    pub(super) fn wake_sleepers(&self, state: &mut State) {
        if mem::take(&mut state.has_sleepers) {
            self.state.notify();
        }
    }

    /// Whether the calling thread may run the callback now.
    pub(super) fn can_deliver(&self, state: &State) -> bool {
        state.token.is_some() && self.is_delivery_thread()
    }

    pub(super) fn is_delivery_thread(&self) -> bool {
        #[cfg(feature = "std")]
        if let Some(thread) = &self.thread {
            return thread.is_current();
        }
        self.has_callback
    }
}

impl State {
    #[inline]
    pub(super) fn append(&mut self, record: &Record) {
        self.records[self.len] = *record;
        self.len += 1;
    }

    pub(super) fn extend(&mut self, records: &[Record]) {
        self.records[self.len..][..records.len()].copy_from_slice(records);
        self.len += records.len();
    }
}

impl Clone for Buffer {
    fn clone(&self) -> Self {
        self.get_shared().owner_count.fetch_add(1, Relaxed);
        Self { handle: self.handle.clone(), is_owner: true }
    }
}

/// The last handle waits for a callback on another thread, but gives up if no batch finishes within 10 s.
impl Drop for Buffer {
    fn drop(&mut self) {
        if self.is_owner && self.get_shared().owner_count.fetch_sub(1, AcqRel) == 1 {
            _ = self.destroy_within(crate::sync::SHUTDOWN_TIMEOUT);
        }
    }
}

impl fmt::Debug for Buffer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Buffer").field(&self.statistics()).finish()
    }
}

/// The records that a consumer receives, in each producer's order. It dereferences to a slice that is never empty.
#[derive(Clone, Copy)]
pub struct Batch<'a> {
    pub(super) records: &'a [Record],
    pub(super) dropped_count: u64,
    pub(super) buffer: &'a Buffer,
}

impl<'a> Batch<'a> {
    /// Returns the records.
    pub fn records(&self) -> &'a [Record] {
        self.records
    }

    /// Returns the number of records that were dropped after these. If it is not 0, the last record is a loss record.
    pub fn dropped(&self) -> u64 {
        self.dropped_count
    }

    /// Returns the buffer, so that a callback need not own a handle to it.
    pub fn buffer(&self) -> &'a Buffer {
        self.buffer
    }
}

impl Deref for Batch<'_> {
    type Target = [Record];

    fn deref(&self) -> &[Record] {
        self.records
    }
}

impl<'a> IntoIterator for Batch<'a> {
    type Item = &'a Record;
    type IntoIter = slice::Iter<'a, Record>;

    fn into_iter(self) -> Self::IntoIter {
        self.records.iter()
    }
}

impl fmt::Debug for Batch<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.records.fmt(f)
    }
}
