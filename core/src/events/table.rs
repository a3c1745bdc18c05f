//! The open spans of one family: a chained hash table whose entries are also in a doubly linked list, in insertion
//! order.
//!
//! The table uses more of its storage only as it fills, so unused capacity occupies neither cache nor resident memory.

use bytemuck::Zeroable;

use crate::backend::StreamId;

/// The null link. No slot has this index, so the bounds check of a lookup also tests for it.
const NULL_INDEX: u32 = u32::MAX;
const BUCKETS_PER_SLOT: usize = 4;
/// For each entry, the number of slots whose buckets are in use, until the storage is exhausted. The load factor is low
/// because each collision causes a branch misprediction.
const BUCKET_SLOTS_PER_ENTRY: usize = 8;
const MAX_SLOTS: usize = 1 << 28;
const STREAM_GROUP_COUNT: usize = 32;

/// The fields that are equal in a start event and its end event.
#[derive(Debug, Clone, Copy, Zeroable)]
pub(super) struct SpanKey {
    pub(super) addresses: [u64; 2],
    pub(super) locations: u64,
    pub(super) pid: u32,
}

impl SpanKey {
    #[inline(always)]
    fn compute_hash(&self) -> u32 {
        let [start, end] = self.addresses;
        let address_hash = (start ^ end.rotate_left(29)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let owner_hash = (self.locations ^ u64::from(self.pid).rotate_right(48)).wrapping_mul(0xd6e8_feb8_6659_fd93);
        (address_hash.wrapping_add(owner_hash) >> 32) as u32
    }

    #[inline(always)]
    fn matches(&self, other: &Self) -> bool {
        (self.addresses[0] == other.addresses[0])
            & (self.addresses[1] == other.addresses[1])
            & (self.locations == other.locations)
            & (self.pid == other.pid)
    }
}

/// A start event whose end event has not arrived.
#[derive(Debug, Clone, Copy, Zeroable)]
pub(super) struct OpenSpan {
    pub(super) key: SpanKey,
    pub(super) time: u64,
    /// Family-specific fields.
    pub(super) details: [u32; 3],
    pub(super) stream: u16,
}

/// The storage of one open span in a [`Decoder`](super::Decoder). Its initial contents are ignored.
#[derive(Debug, Clone, Copy, Zeroable)]
pub struct Slot {
    open_span: OpenSpan,
    /// The next entry of the same bucket, or the next free slot.
    next: u32,
    bucket: u32,
    older: u32,
    newer: u32,
    /// The heads of `BUCKETS_PER_SLOT` bucket chains. They are unrelated to this slot's own entry.
    buckets: [u32; BUCKETS_PER_SLOT],
}

impl Slot {
    /// A value with which to initialize storage.
    pub const EMPTY: Self = bytemuck::zeroed();
}

impl Default for Slot {
    fn default() -> Self {
        Self::EMPTY
    }
}

/// The state of a table, excluding its slots.
#[derive(Debug, Clone)]
pub(super) struct TableHeader {
    oldest: u32,
    newest: u32,
    free: u32,
    /// The number of slots that have ever held an entry. All later slots are uninitialized.
    initialized_count: u32,
    bucket_count: u32,
    /// The number of entries in each stream group, so that a search for one stream's entries can stop early.
    group_sizes: [u32; STREAM_GROUP_COUNT],
}

impl TableHeader {
    pub(super) const EMPTY: Self = Self {
        oldest: NULL_INDEX,
        newest: NULL_INDEX,
        free: NULL_INDEX,
        initialized_count: 0,
        bucket_count: 0,
        group_sizes: [0; STREAM_GROUP_COUNT],
    };

    pub(super) fn len(&self) -> usize {
        self.group_sizes.iter().sum::<u32>() as usize
    }
}

/// The position of an entry in its bucket chain.
#[derive(Clone, Copy)]
pub(super) struct ChainPosition {
    slot: u32,
    /// The previous entry in the chain, or `NULL_INDEX`.
    previous: u32,
}

pub(super) struct SpanTable<'a> {
    header: &'a mut TableHeader,
    slots: &'a mut [Slot],
}

/// Returns the group of `stream`. The streams of one family have every fourth ID, so the high bits are mixed in to use
/// all groups.
#[inline(always)]
fn get_stream_group(stream: u16) -> usize {
    usize::from(stream ^ stream >> 5) % STREAM_GROUP_COUNT
}

impl<'a> SpanTable<'a> {
    #[inline(always)]
    pub(super) fn new(header: &'a mut TableHeader, slots: &'a mut [Slot]) -> Self {
        Self { header, slots }
    }

    #[inline(always)]
    fn get_bucket(&self, key: &SpanKey) -> u32 {
        ((u64::from(key.compute_hash()) * u64::from(self.header.bucket_count)) >> 32) as u32
    }

    #[inline(always)]
    fn get_bucket_head(&mut self, bucket: u32) -> &mut u32 {
        &mut self.slots[bucket as usize / BUCKETS_PER_SLOT].buckets[bucket as usize % BUCKETS_PER_SLOT]
    }

    #[inline(always)]
    pub(super) fn find(&mut self, key: &SpanKey) -> Option<(ChainPosition, &mut OpenSpan)> {
        if self.header.bucket_count == 0 {
            return None;
        }
        let mut position = ChainPosition { slot: *self.get_bucket_head(self.get_bucket(key)), previous: NULL_INDEX };
        loop {
            let slot = self.slots.get(position.slot as usize)?;
            if slot.open_span.key.matches(key) {
                return Some((position, &mut self.slots[position.slot as usize].open_span));
            }
            position = ChainPosition { slot: slot.next, previous: position.slot };
        }
    }

    /// Ensures that [`insert`](Self::insert) has a free slot, by initializing another one if necessary. Returns `false`
    /// if the table is full.
    #[inline(always)]
    pub(super) fn reserve_slot(&mut self) -> bool {
        self.header.free != NULL_INDEX || self.grow()
    }

    /// Inserts an entry whose key is not in the table. A successful [`reserve_slot`](Self::reserve_slot) or a removal
    /// must precede the call.
    #[inline(always)]
    pub(super) fn insert(&mut self, open_span: OpenSpan) {
        let index = self.header.free;
        let bucket = self.get_bucket(&open_span.key);
        let next = core::mem::replace(self.get_bucket_head(bucket), index);
        let older = core::mem::replace(&mut self.header.newest, index);
        let slot = &mut self.slots[index as usize];
        self.header.free = slot.next;
        slot.open_span = open_span;
        slot.next = next;
        slot.bucket = bucket;
        slot.older = older;
        slot.newer = NULL_INDEX;
        *self.get_newer_link(older) = index;
        self.header.group_sizes[get_stream_group(open_span.stream)] += 1;
    }

    #[inline(always)]
    pub(super) fn remove(&mut self, position: ChainPosition) {
        let slot = &mut self.slots[position.slot as usize];
        let Slot { next, bucket, older, newer, .. } = *slot;
        slot.next = core::mem::replace(&mut self.header.free, position.slot);
        self.header.group_sizes[get_stream_group(slot.open_span.stream)] -= 1;
        match self.slots.get_mut(position.previous as usize) {
            Some(previous) => previous.next = next,
            None => *self.get_bucket_head(bucket) = next,
        }
        *self.get_newer_link(older) = newer;
        *self.get_older_link(newer) = older;
    }

    #[inline(always)]
    fn get_newer_link(&mut self, index: u32) -> &mut u32 {
        self.slots.get_mut(index as usize).map_or(&mut self.header.oldest, |slot| &mut slot.newer)
    }

    #[inline(always)]
    fn get_older_link(&mut self, index: u32) -> &mut u32 {
        self.slots.get_mut(index as usize).map_or(&mut self.header.newest, |slot| &mut slot.older)
    }

    /// Returns the slot index and the entry that follow slot `after` in insertion order, or the oldest if `after` is
    /// `None`.
    pub(super) fn get_next_by_age(&self, after: Option<u32>) -> Option<(u32, &OpenSpan)> {
        let index = after.map_or(self.header.oldest, |after| self.slots[after as usize].newer);
        self.slots.get(index as usize).map(|slot| (index, &slot.open_span))
    }

    pub(super) fn take_oldest(&mut self) -> Option<OpenSpan> {
        self.take_entry(self.header.oldest)
    }

    fn take_entry(&mut self, index: u32) -> Option<OpenSpan> {
        let Slot { open_span, bucket, .. } = *self.slots.get(index as usize)?;
        let mut position = ChainPosition { slot: *self.get_bucket_head(bucket), previous: NULL_INDEX };
        while position.slot != index {
            position = ChainPosition { slot: self.slots[position.slot as usize].next, previous: position.slot };
        }
        self.remove(position);
        Some(open_span)
    }

    /// Removes the entries of `stream`, newest first, or, if `stream` is `None`, all entries, oldest first. Stops and
    /// returns `false` if `accept` returns `false` for an entry.
    pub(super) fn drain(&mut self, stream: Option<StreamId>, mut accept: impl FnMut(&OpenSpan) -> bool) -> bool {
        let Some(StreamId(stream)) = stream else {
            while let Some(slot) = self.slots.get(self.header.oldest as usize) {
                if !accept(&slot.open_span) {
                    return false;
                }
                self.take_oldest();
            }
            return true;
        };
        let mut index = self.header.newest;
        let mut remaining = self.header.group_sizes[get_stream_group(stream)];
        while remaining > 0 {
            let Slot { ref open_span, older, .. } = self.slots[index as usize];
            remaining -= u32::from(get_stream_group(open_span.stream) == get_stream_group(stream));
            if open_span.stream == stream {
                if !accept(open_span) {
                    return false;
                }
                self.take_entry(index);
            }
            index = older;
        }
        true
    }

    #[cold]
    fn grow(&mut self) -> bool {
        let index = self.header.initialized_count as usize;
        let capacity = self.slots.len().min(MAX_SLOTS);
        if index == capacity {
            return false;
        }
        self.slots[index].next = NULL_INDEX;
        self.header.free = index as u32;
        self.header.initialized_count = index as u32 + 1;
        let bucket_slot_count = (index + 1).next_power_of_two().saturating_mul(BUCKET_SLOTS_PER_ENTRY).min(capacity);
        if bucket_slot_count * BUCKETS_PER_SLOT > self.header.bucket_count as usize {
            self.rehash(bucket_slot_count);
        }
        true
    }

    fn rehash(&mut self, bucket_slot_count: usize) {
        for slot in &mut self.slots[..bucket_slot_count] {
            slot.buckets = [NULL_INDEX; BUCKETS_PER_SLOT];
        }
        self.header.bucket_count = (bucket_slot_count * BUCKETS_PER_SLOT) as u32;
        let mut index = self.header.oldest;
        while let Some(slot) = self.slots.get(index as usize) {
            let bucket = self.get_bucket(&slot.open_span.key);
            let next = core::mem::replace(self.get_bucket_head(bucket), index);
            let slot = &mut self.slots[index as usize];
            slot.next = next;
            slot.bucket = bucket;
            index = slot.newer;
        }
    }
}

#[cfg(test)]
mod tests {
    use std::vec;

    use super::*;

    #[test]
    fn keys_with_a_regular_stride_are_evenly_distributed() {
        const KEY_COUNT: u64 = 1 << 13;
        let patterns: [fn(u64, u32) -> SpanKey; 5] = [
            |n, stride| SpanKey { addresses: [0x7f3a_0000_0000 + (n << (12 + stride)), 0], locations: 0xb3a7, pid: 42 },
            |n, stride| SpanKey { addresses: [n, n + 1].map(|n| n << (12 + stride)), locations: 0xb3a7 << 32, pid: 42 },
            |n, stride| SpanKey { addresses: [0x7f3a_0000_0000, (n + 1) << (12 + stride)], locations: 0xb3a7, pid: 42 },
            |n, stride| SpanKey { addresses: [(n / 64) << (12 + stride), 0], locations: 0xb3a7, pid: n as u32 % 64 },
            |n, stride| SpanKey { addresses: [0, 0], locations: n % 64 * u64::from(stride + 1), pid: n as u32 / 64 },
        ];
        for (pattern_index, pattern) in patterns.into_iter().enumerate() {
            for stride in 0..24 {
                let mut buckets = vec![0u32; KEY_COUNT as usize * BUCKETS_PER_SLOT];
                let bucket_count = buckets.len() as u64;
                for n in 0..KEY_COUNT {
                    buckets[((u64::from(pattern(n, stride).compute_hash()) * bucket_count) >> 32) as usize] += 1;
                }
                let longest = buckets.into_iter().max().unwrap();
                assert!(longest <= 8, "pattern {pattern_index}, stride {stride}: a chain has {longest} entries");
            }
        }
    }
}
