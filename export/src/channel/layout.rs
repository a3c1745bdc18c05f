//! The contents of the shared memory: a [`Control`] block, then [`RING_COUNT`] rings of fixed-size slots.
//!
//! A ring has one producer at a time, which publishes a slot by advancing the ring's head. A producer that never
//! finishes its slot therefore hides nothing, and other producers use other rings.

use std::borrow::Cow;
use std::sync::atomic::Ordering::Release;
use std::sync::atomic::{AtomicI64, AtomicU32, AtomicU64};
use std::time::Duration;

use bytemuck::{Pod, Zeroable};
use rocscope_core::record::RawRecord;
use rocscope_core::{Symbol, SymbolKey};
use rustix::thread::futex;
use serde::{Deserialize, Serialize};

/// The rings below this index hold records. The others hold fragments of [`Metadata`].
pub(super) const RECORD_RING_COUNT: usize = 32;
pub(super) const RING_COUNT: usize = RECORD_RING_COUNT + 8;

pub(super) const CONTROL_BYTES: usize = 16 << 10;
pub(super) const SLOT_BYTES: usize = RawRecord::SIZE;
/// The limits of the number of slots in a ring, which is a power of two.
pub(super) const MAX_RING_CAPACITY: u64 = 8192;
pub(super) const MIN_RING_CAPACITY: u64 = 64;

/// The first byte of a [`Dependency`]. No record has this tag.
pub(super) const DEPENDENCY_TAG: u8 = u8::MAX;
pub(super) const FRAGMENT_BYTES: usize = SLOT_BYTES - 3;
/// The limit of a serialized header or [`Metadata`], which is that of a capture's block.
pub(super) const MAX_METADATA_BYTES: usize = 16 << 20;

pub(super) type Slot = [u8; SLOT_BYTES];

/// A value with a cache line of its own.
#[derive(Debug, Zeroable)]
#[repr(C, align(128))]
pub(super) struct Padded<T>(pub(super) T);

#[derive(Debug, Zeroable)]
#[repr(C)]
pub(super) struct Control {
    /// Notified when the reader should read before its timeout.
    pub(super) read_request: EventCount,
    /// Notified when the reader has freed slots.
    pub(super) read_progress: EventCount,
    /// Not 0 once either side has closed the channel.
    pub(super) is_closed: AtomicU32,
    pub(super) discarded_record_count: AtomicU64,
    /// The kernels that the discarded records accounted for.
    pub(super) discarded_kernel_count: AtomicU64,
    /// What has started, for the losses that the reader reports at the end. The ranges are striped by thread id.
    pub(super) submitted_kernel_count: Padded<AtomicU64>,
    pub(super) open_range_counts: [Padded<AtomicI64>; 16],
    /// The number of slots that have been written to each ring.
    pub(super) heads: [Padded<AtomicU64>; RING_COUNT],
    /// The number of slots that have been read from each ring.
    pub(super) tails: [AtomicU64; RING_COUNT],
}

const _: () = assert!(size_of::<Control>() <= CONTROL_BYTES);

/// A futex that counts notifications, between processes.
#[derive(Debug, Zeroable)]
#[repr(transparent)]
pub(super) struct EventCount(pub(super) AtomicU32);

/// A slot of a record ring: the later slots are to be read after ring `ring_index` has been read up to `head`.
///
/// It keeps the order of a thread's records when the thread changes its ring.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, packed)]
pub(super) struct Dependency {
    pub(super) tag: u8,
    pub(super) ring_index: u8,
    pub(super) head: u64,
    pub(super) padding: [u8; SLOT_BYTES - 10],
}

/// A slot of a metadata ring: `length` bytes of the JSON of one [`Metadata`].
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Fragment {
    pub(super) is_first: u8,
    pub(super) is_last: u8,
    pub(super) length: u8,
    pub(super) bytes: [u8; FRAGMENT_BYTES],
}

/// Data of variable length.
#[derive(Serialize, Deserialize)]
pub(super) enum Metadata<'a> {
    Symbol(SymbolKey, Cow<'a, Symbol>),
    Message(Cow<'a, str>),
}

impl Control {
    pub(super) fn close(&self) {
        self.is_closed.store(1, Release);
        self.read_request.notify_all();
    }
}

impl EventCount {
    pub(super) fn notify_all(&self) {
        self.0.fetch_add(1, Release);
        _ = futex::wake(&self.0, futex::Flags::empty(), i32::MAX as u32);
    }

    /// Sleeps while the count equals `observed_count`, for at most `timeout`.
    pub(super) fn wait_for_change(&self, observed_count: u32, timeout: Duration) {
        _ = futex::wait(&self.0, futex::Flags::empty(), observed_count, timeout.try_into().ok().as_ref());
    }
}

/// The size of the shared memory for rings of `ring_capacity` slots.
pub(super) const fn get_mapping_bytes(ring_capacity: u64) -> u64 {
    CONTROL_BYTES as u64 + (RING_COUNT * SLOT_BYTES) as u64 * ring_capacity
}

/// The valid ring capacities, in descending order.
pub(super) fn list_ring_capacities() -> impl Iterator<Item = u64> {
    (MIN_RING_CAPACITY.ilog2()..=MAX_RING_CAPACITY.ilog2()).rev().map(|exponent| 1 << exponent)
}
