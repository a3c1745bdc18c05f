//! The memory of an intercept queue, and of the hardware queue behind it.

use std::ptr::NonNull;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU16, AtomicU64};

use super::super::table::Slot;
use super::packet::{TYPE_INVALID, is_valid_header};
use crate::hsa::abi::{HsaQueue, HsaSignal, Packet};

/// The offsets of `write_dispatch_id` and `read_dispatch_id` in `amd_queue_t`.
const WRITE_INDEX_OFFSET: usize = 56;
const READ_INDEX_OFFSET: usize = 128;
/// The runtime keeps a slot for its retry barrier, and may have one such barrier in the ring.
const RESERVED_SLOTS: u64 = 2;

/// # Safety
/// `queue` exists for `'a`, and `offset` is that of an index.
#[inline]
unsafe fn get_index<'a>(queue: NonNull<HsaQueue>, offset: usize) -> &'a AtomicU64 {
    // SAFETY: every queue is an `amd_queue_t`, whose indices are aligned and accessed atomically.
    unsafe { AtomicU64::from_ptr(queue.as_ptr().byte_add(offset).cast()) }
}

/// The write index that the runtime sees.
///
/// # Safety
/// `queue` exists for `'a`.
#[inline]
pub(super) unsafe fn get_write_index<'a>(queue: NonNull<HsaQueue>) -> &'a AtomicU64 {
    // SAFETY: the caller guarantees the validity of the queue.
    unsafe { get_index(queue, WRITE_INDEX_OFFSET) }
}

/// The ring that the program writes to.
#[derive(Clone, Copy)]
pub(super) struct Ring {
    queue: NonNull<HsaQueue>,
    packets: *mut Packet,
    pub doorbell: HsaSignal,
    /// In packets, and a power of two.
    pub size: u64,
}

// SAFETY: queues are made for use by any thread.
unsafe impl Send for Ring {}

impl Ring {
    /// # Safety
    /// `queue` is an intercept queue, and neither the result nor a copy is used once its destruction has begun.
    pub(super) unsafe fn new(queue: NonNull<HsaQueue>) -> Self {
        // SAFETY: the queue exists, and these fields never change.
        let HsaQueue { base_address, doorbell, size, .. } = *unsafe { queue.as_ref() };
        Self { queue, packets: base_address, doorbell, size: size.into() }
    }

    pub(super) fn get_address(&self) -> u64 {
        self.queue.addr().get() as u64
    }

    /// The runtime has taken the packets before this index, and invalidated their slots.
    #[inline]
    pub(super) fn load_read_index(&self) -> u64 {
        // SAFETY: the queue exists.
        unsafe { get_index(self.queue, READ_INDEX_OFFSET) }.load(Acquire)
    }

    /// The write index that the runtime sees.
    #[inline]
    pub(super) fn load_write_index(&self) -> u64 {
        // SAFETY: the queue exists.
        unsafe { get_write_index(self.queue) }.load(Acquire)
    }

    #[inline]
    fn get_slot(&self, index: u64) -> *mut Packet {
        self.packets.wrapping_add((index & (self.size - 1)) as usize)
    }

    #[inline]
    fn get_header(&self, index: u64) -> &AtomicU16 {
        // SAFETY: the slot is within the ring, and producers store its header atomically.
        unsafe { AtomicU16::from_ptr(self.get_slot(index).cast()) }
    }

    /// The packet at `index`, if the program has finished writing it.
    ///
    /// # Safety
    /// `index` is within one ring of the read index, and is not published while the result is in use.
    #[inline]
    pub(super) unsafe fn get_packet(&self, index: u64) -> Option<&Packet> {
        // SAFETY: the slot is within the ring, and its producer released the body with the header.
        is_valid_header(self.get_header(index).load(Acquire)).then(|| unsafe { &*self.get_slot(index) })
    }

    /// Has the runtime take the packets before `end_index`. It calls the queue's handlers on this thread.
    #[inline]
    pub(super) fn publish_packets(&self, end_index: u64) {
        // SAFETY: the queue exists.
        unsafe { get_write_index(self.queue) }.store(end_index, Release);
        self.ring_doorbell(end_index);
    }

    /// The same for a queue whose write index the program stores itself, so that it may be past `end_index`.
    ///
    /// The runtime stops at the first invalid header. So the packet at `end_index` is hidden meanwhile, if it
    /// `is_written`.
    #[cold]
    pub(super) fn publish_packets_by_header(&self, end_index: u64, is_written: bool) {
        // SAFETY: the queue exists.
        unsafe { get_write_index(self.queue) }.fetch_max(end_index, AcqRel);
        let hidden_header =
            if is_written { Some(self.get_header(end_index).swap(TYPE_INVALID, Relaxed)) } else { None };
        self.ring_doorbell(end_index);
        if let Some(header) = hidden_header {
            self.get_header(end_index).store(header, Release);
        }
    }

    #[inline]
    fn ring_doorbell(&self, end_index: u64) {
        type Store = unsafe extern "C" fn(HsaSignal, i64);
        // SAFETY: that is its signature, and the queue exists. The runtime acquires the write index.
        unsafe { Slot::hsa_signal_store_relaxed.get_original::<Store>()(self.doorbell, end_index as i64 - 1) };
    }

    /// The slots of the `hardware` queue that the runtime can fill without overflow. `None` is one that is still empty.
    ///
    /// # Safety
    /// `hardware` is the queue behind this one.
    #[inline]
    pub(super) unsafe fn count_free_slots(&self, hardware: Option<NonNull<HsaQueue>>) -> u64 {
        let used_slots = hardware.map_or(0, |queue| {
            // SAFETY: the hardware queue exists as long as this one.
            let (read_index, write_index) = unsafe { (get_index(queue, READ_INDEX_OFFSET), get_write_index(queue)) };
            // The GPU publishes its read index late, which only delays admission.
            let read_index = read_index.load(Acquire);
            write_index.load(Relaxed).saturating_sub(read_index)
        });
        self.size.saturating_sub(used_slots.saturating_add(RESERVED_SLOTS))
    }
}
