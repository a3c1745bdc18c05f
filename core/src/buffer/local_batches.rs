//! Per-thread batches, which let a producer add records without taking the buffer's lock.
//!
//! A local batch fills only slots that the buffer has reserved for it. The buffer never reserves its first slot, nor the
//! one that reaches its watermark or its capacity. Code that needs the exact count drains all local batches first.

use alloc::vec::Vec;
use core::mem;

use crate::Record;
use crate::sync::{Stripes, get_thread_index};

const MAX_RESERVED_SLOTS: usize = if cfg!(loom) { 2 } else { 64 };

/// A smaller buffer would reserve too few slots at a time to justify the memory.
pub(super) const MIN_CAPACITY: usize = if cfg!(loom) { 4 } else { 1024 };

pub(super) struct LocalBatches(Stripes<LocalBatch>);

struct LocalBatch {
    records: Vec<Record>,
    reserved_slots: usize,
}

impl LocalBatches {
    pub(super) fn new() -> Self {
        Self(Stripes::new(|| LocalBatch { records: Vec::with_capacity(MAX_RESERVED_SLOTS), reserved_slots: 0 }))
    }

    /// Returns `false` if this thread's batch has no free slot.
    #[inline]
    pub(super) fn try_push(&self, record: &Record) -> bool {
        let mut batch = self.0.lock(get_thread_index());
        let has_free_slot = batch.records.len() < batch.reserved_slots;
        if has_free_slot {
            batch.records.push(*record);
        }
        has_free_slot
    }

    /// Passes this thread's records to `receive`, and returns the number of reserved slots that this releases.
    pub(super) fn drain_own(&self, receive: impl FnOnce(&[Record])) -> usize {
        let mut batch = self.0.lock(get_thread_index());
        receive(batch.records.drain(..).as_slice());
        mem::take(&mut batch.reserved_slots)
    }

    /// Passes the records of each batch to `receive`, and releases all reserved slots.
    pub(super) fn drain_all(&self, mut receive: impl FnMut(&[Record])) {
        for mut batch in self.0.lock_each() {
            receive(batch.records.drain(..).as_slice());
            batch.reserved_slots = 0;
        }
    }

    /// Reserves up to half of `free_slots` for this thread's batch, which must be drained. Returns their number.
    pub(super) fn reserve_slots(&self, free_slots: usize) -> usize {
        let reserved_slots = MAX_RESERVED_SLOTS.min(free_slots.div_ceil(2));
        self.0.lock(get_thread_index()).reserved_slots = reserved_slots;
        reserved_slots
    }
}
