//! Exclusive write access to one ring at a time, with no wait for another thread's lock.

use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::{Duration, Instant};
use std::{fs, io};

use bytemuck::Zeroable;

use super::layout::{Control, Padded, RING_COUNT, Slot};
use super::mapping::{SharedMapping, WipeOnFork};

/// The longest wait for a free slot. After it expires, no thread waits until the reader has made progress.
pub(super) const READER_TIMEOUT: Duration = Duration::from_secs(2);
/// The interval between two attempts, since the release of a ring notifies nobody.
const RETRY_INTERVAL: Duration = Duration::from_millis(1);

/// The writing side of the rings.
pub(super) struct Producer {
    mapping: SharedMapping,
    state: WipeOnFork<State>,
    /// [`READER_TIMEOUT`], except in tests whose result must not depend on the load of the machine.
    pub(super) timeout: Duration,
    /// The count of `read_progress` when `timeout` last expired, or `u64::MAX`.
    stalled_progress: AtomicU64,
}

/// All zeroes in a forked child, which has no mapping: it is not the owner, and no ring is available.
#[derive(Zeroable)]
struct State {
    is_owner: AtomicBool,
    rings: [Padded<RingState>; RING_COUNT],
}

#[derive(Zeroable)]
struct RingState {
    is_available: AtomicBool,
    head: AtomicU64,
    /// The head at which to check the reader's position again.
    checkpoint: AtomicU64,
}

/// Exclusive write access to a ring.
pub(super) struct RingGuard<'a> {
    producer: &'a Producer,
    state: &'a RingState,
    pub(super) ring_index: usize,
}

impl Producer {
    pub(super) fn new(file: &fs::File) -> io::Result<Self> {
        let mapping = SharedMapping::map_file(file)?;
        let state = WipeOnFork::<State>::new()?;
        state.is_owner.store(true, Relaxed);
        for Padded(ring) in &state.rings {
            ring.is_available.store(true, Relaxed);
        }
        Ok(Self { mapping, state, timeout: READER_TIMEOUT, stalled_progress: AtomicU64::new(u64::MAX) })
    }

    /// `None` in a forked child.
    #[inline]
    pub(super) fn get_control(&self) -> Option<&Control> {
        self.state.is_owner.load(Relaxed).then(|| self.mapping.get_control())
    }

    #[inline]
    pub(super) fn try_lock_ring(&self, ring_index: usize) -> Option<RingGuard<'_>> {
        let Padded(state) = self.state.rings.get(ring_index)?;
        if !state.is_available.swap(false, Acquire) {
            return None;
        }
        Some(RingGuard { producer: self, state, ring_index })
    }

    /// Locks the first available ring of `ring_indices`. The order keeps the pages of unneeded rings unallocated.
    pub(super) fn lock_any_ring(&self, ring_indices: Range<usize>) -> Option<RingGuard<'_>> {
        self.retry_until_timeout(|| ring_indices.clone().find_map(|ring_index| self.try_lock_ring(ring_index)))
    }

    /// Repeats `attempt` until it succeeds, the channel is closed, or `timeout` expires.
    fn retry_until_timeout<T>(&self, mut attempt: impl FnMut() -> Option<T>) -> Option<T> {
        let control = self.get_control()?;
        let mut waited = Duration::ZERO;
        loop {
            let progress = control.read_progress.0.load(Acquire);
            if let Some(result) = attempt() {
                return Some(result);
            }
            if control.is_closed.load(Relaxed) != 0 || self.stalled_progress.load(Relaxed) == u64::from(progress) {
                return None;
            }
            if waited >= self.timeout {
                self.stalled_progress.store(progress.into(), Relaxed);
                return None;
            }
            let start = Instant::now();
            control.read_request.notify_all();
            control.read_progress.wait_for_change(progress, RETRY_INTERVAL);
            // A suspension of the whole job, reader included, must not use up the timeout.
            waited += start.elapsed().min(self.timeout / 10);
        }
    }
}

impl RingGuard<'_> {
    /// Appends the slot that `fill` writes. Returns `false` if the ring stayed full.
    #[inline]
    #[allow(unsafe_code)]
    pub(super) fn push_slot(&mut self, fill: impl FnOnce(&mut Slot)) -> bool {
        let head = self.state.head.load(Relaxed);
        if head >= self.state.checkpoint.load(Relaxed) && !self.reserve_slots(head) {
            return false;
        }
        let mapping = &self.producer.mapping;
        // SAFETY: only the holder of a ring's guard accesses the ring's slots through the producer's mapping.
        unsafe { mapping.write_slot(self.ring_index, head, fill) };
        self.state.head.store(head + 1, Relaxed);
        mapping.get_control().heads[self.ring_index].0.store(head + 1, Release);
        true
    }

    /// Advances the checkpoint by at most a quarter of the ring, and wakes the reader if that much is unread.
    #[cold]
    fn reserve_slots(&self, head: u64) -> bool {
        let control = self.producer.mapping.get_control();
        let capacity = self.producer.mapping.get_ring_capacity();
        let unread_count = self.producer.retry_until_timeout(|| {
            Some(head.wrapping_sub(control.tails[self.ring_index].load(Acquire))).filter(|&count| count < capacity)
        });
        let Some(unread_count) = unread_count else { return false };
        if unread_count >= capacity / 4 {
            control.read_request.notify_all();
        }
        self.state.checkpoint.store(head + (capacity - unread_count).min(capacity / 4), Relaxed);
        true
    }
}

impl Drop for RingGuard<'_> {
    #[inline]
    fn drop(&mut self) {
        self.state.is_available.store(true, Release);
    }
}
