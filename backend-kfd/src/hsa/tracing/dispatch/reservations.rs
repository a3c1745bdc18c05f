//! Which thread, in which call, reserved each slot of a queue.
//!
//! With several producers, the thread whose doorbell finds a packet is often not the one that wrote it.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};

use rocscope_core::{CorrelationId, Tid};

use super::super::threads::BlockedSignals;
use crate::sync::lock;

/// Reservations that start within this many slots of the scan take no lock.
const WINDOW_SLOTS: usize = 1024;

/// The origin of a packet, in two words.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Submitter {
    /// The thread's id, with the flags above it.
    thread_and_flags: u64,
    /// The id of the outermost traced call, or 0.
    call: u64,
}

impl Submitter {
    /// The call is the reservation itself, if any. The same thread's doorbell is then taken as the launching call.
    pub(super) const PREFERS_DOORBELL_CALL: u64 = 1 << 32;
    /// The profiler's own code submitted the packet.
    pub(super) const INTERNAL: u64 = 1 << 33;

    #[inline]
    pub(super) fn new(tid: Tid, call: Option<CorrelationId>, flags: u64) -> Self {
        Self { thread_and_flags: u64::from(tid.0) | flags, call: call.map_or(0, |call| call.0) }
    }

    #[inline]
    pub(super) fn get_tid(self) -> Tid {
        Tid(self.thread_and_flags as u32)
    }

    #[inline]
    pub(super) fn get_call(self) -> Option<CorrelationId> {
        (self.call != 0).then_some(CorrelationId(self.call))
    }

    #[inline]
    pub(super) fn has_flag(self, flag: u64) -> bool {
        self.thread_and_flags & flag != 0
    }

    /// A callback that launches a kernel shares its thread with the program, but is a different origin.
    #[inline]
    pub(super) fn has_same_origin(self, other: Self) -> bool {
        (self.thread_and_flags ^ other.thread_and_flags) & !Self::PREFERS_DOORBELL_CALL == 0
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Reservation {
    pub end_index: u64,
    pub submitter: Submitter,
}

#[derive(Default)]
struct Entry {
    /// One more than the index of the first slot. It is stored last.
    tag: AtomicU64,
    end_index: AtomicU64,
    call: AtomicU64,
    thread_and_flags: AtomicU64,
}

pub(super) struct Reservations {
    /// The `thread_and_flags` of the first thread to reserve slots outside a traced call, or 0. Most queues have no
    /// other producer, so such reservations of that thread get no entry.
    primary: AtomicU64,
    has_entries: AtomicBool,
    window: Box<[Entry; WINDOW_SLOTS]>,
    /// The scan has taken the reservations that start before this index.
    scan_index: AtomicU64,
    /// Those that start past the window, by their first index.
    overflow: Mutex<BTreeMap<u64, Reservation>>,
    has_overflow: AtomicBool,
}

impl Default for Reservations {
    fn default() -> Self {
        // Built on the heap, since the program's thread may have a small stack.
        let entries: Box<[Entry]> = (0..WINDOW_SLOTS).map(|_| Entry::default()).collect();
        let Ok(window) = entries.try_into() else { unreachable!("`entries` has {WINDOW_SLOTS} elements") };
        Self {
            primary: 0.into(),
            has_entries: false.into(),
            window,
            scan_index: 0.into(),
            overflow: Mutex::default(),
            has_overflow: false.into(),
        }
    }
}

impl Reservations {
    /// Prepares for a new queue.
    pub(super) fn reset_entries(&self, first_index: u64) {
        for entry in &*self.window {
            entry.tag.store(0, Relaxed);
        }
        lock(&self.overflow).clear();
        self.primary.store(0, Relaxed);
        self.has_entries.store(false, Relaxed);
        self.scan_index.store(first_index, Relaxed);
    }

    /// Call it before any of the `slots` becomes valid.
    #[inline]
    pub(super) fn record_reservation(&self, slots: Range<u64>, submitter: Submitter) {
        if submitter.call != 0 || submitter.thread_and_flags != self.primary.load(Relaxed) {
            self.record_entry(slots, submitter);
        }
    }

    #[inline(never)]
    fn record_entry(&self, slots: Range<u64>, submitter: Submitter) {
        if submitter.call == 0 && self.primary.compare_exchange(0, submitter.thread_and_flags, Relaxed, Relaxed).is_ok()
        {
            return;
        }
        self.has_entries.store(true, Relaxed);
        if slots.start.wrapping_sub(self.scan_index.load(Acquire)) >= WINDOW_SLOTS as u64 {
            return self.record_overflow(slots, submitter);
        }
        let entry = &self.window[slots.start as usize % WINDOW_SLOTS];
        entry.end_index.store(slots.end, Relaxed);
        entry.call.store(submitter.call, Relaxed);
        entry.thread_and_flags.store(submitter.thread_and_flags, Relaxed);
        entry.tag.store(slots.start + 1, Release);
    }

    #[cold]
    fn record_overflow(&self, slots: Range<u64>, submitter: Submitter) {
        let _blocked = BlockedSignals::new();
        lock(&self.overflow).insert(slots.start, Reservation { end_index: slots.end, submitter });
        self.has_overflow.store(true, Release);
    }

    /// The origin of the slots that have no reservation.
    #[inline]
    pub(super) fn get_primary_submitter(&self) -> Option<Submitter> {
        let thread_and_flags = self.primary.load(Relaxed);
        (thread_and_flags != 0).then_some(Submitter { thread_and_flags, call: 0 })
    }

    /// The reservation that starts at `index`. The scan calls this for every valid slot, in order.
    #[inline]
    pub(super) fn take_reservation(&self, index: u64) -> Option<Reservation> {
        let reservation = if self.has_entries.load(Relaxed) { self.take_entry(index) } else { None };
        self.scan_index.store(index + 1, Release);
        reservation
    }

    #[inline]
    fn take_entry(&self, index: u64) -> Option<Reservation> {
        let entry = &self.window[index as usize % WINDOW_SLOTS];
        if entry.tag.load(Acquire) != index + 1 {
            return if self.has_overflow.load(Acquire) { self.take_overflow(index) } else { None };
        }
        let submitter =
            Submitter { thread_and_flags: entry.thread_and_flags.load(Relaxed), call: entry.call.load(Relaxed) };
        Some(Reservation { end_index: entry.end_index.load(Relaxed), submitter })
    }

    #[cold]
    fn take_overflow(&self, index: u64) -> Option<Reservation> {
        let mut overflow = lock(&self.overflow);
        while let Some(entry) = overflow.first_entry()
            && *entry.key() < index
        {
            entry.remove();
        }
        overflow.remove(&index)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_callback_and_the_program_on_one_thread_are_different_origins() {
        let program = Submitter::new(Tid(7), None, Submitter::PREFERS_DOORBELL_CALL);
        let callback = Submitter::new(Tid(7), None, Submitter::PREFERS_DOORBELL_CALL | Submitter::INTERNAL);
        assert!(program.has_same_origin(Submitter::new(Tid(7), Some(CorrelationId(1)), 0)));
        assert!(!program.has_same_origin(callback));
        assert!(!program.has_same_origin(Submitter::new(Tid(8), None, Submitter::PREFERS_DOORBELL_CALL)));
    }

    #[test]
    fn every_reservation_is_found_however_far_ahead_it_is() {
        let reservations = Reservations::default();
        let make_submitter =
            |index: u64| Submitter::new(Tid(index as u32), Some(CorrelationId(index + 1)), (index % 4) << 32);
        for index in (0..9000).step_by(3) {
            reservations.record_reservation(index..index + 3, make_submitter(index));
        }
        for index in 0..9000 {
            let expected = Reservation { end_index: index + 3, submitter: make_submitter(index) };
            assert_eq!(reservations.take_reservation(index), (index % 3 == 0).then_some(expected));
        }
    }

    #[test]
    fn slots_with_no_entry_belong_to_the_first_thread_that_reserved_outside_a_call() {
        let reservations = Reservations::default();
        let in_call = Submitter::new(Tid(7), Some(CorrelationId(1)), 0);
        let [first, second] = [7, 8].map(|tid| Submitter::new(Tid(tid), None, Submitter::PREFERS_DOORBELL_CALL));
        for (index, submitter) in (0..).zip([in_call, first, second, first]) {
            reservations.record_reservation(index..index + 1, submitter);
        }
        let found = [0, 1, 2, 3].map(|index| reservations.take_reservation(index).map(|found| found.submitter));
        assert_eq!(found, [Some(in_call), None, Some(second), None]);
        assert_eq!(reservations.get_primary_submitter(), Some(first));
    }
}
