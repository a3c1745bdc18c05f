//! Replaces the write-index functions, so that the program moves a shadow index that the runtime does not see.

use std::hint;
use std::ops::Range;
use std::ptr::NonNull;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};

use super::super::calls::with_thread_state;
use super::super::hooks::get_hooks;
use super::super::table::{get_original, replace_slots};
use super::opening::get_current_submitter;
use super::queue::TracedQueue;
use super::registry::find_by_address;
use super::ring::get_write_index;
use crate::hsa::abi::HsaQueue;

pub(super) fn replace_functions() {
    replace_slots!(load_index: hsa_queue_load_write_index_scacquire hsa_queue_load_write_index_relaxed);
    replace_slots!(store_index: hsa_queue_store_write_index_relaxed hsa_queue_store_write_index_screlease);
    replace_slots!(exchange_index: hsa_queue_cas_write_index_scacq_screl hsa_queue_cas_write_index_scacquire);
    replace_slots!(exchange_index: hsa_queue_cas_write_index_relaxed hsa_queue_cas_write_index_screlease);
    replace_slots!(add_index: hsa_queue_add_write_index_scacq_screl hsa_queue_add_write_index_scacquire);
    replace_slots!(add_index: hsa_queue_add_write_index_relaxed hsa_queue_add_write_index_screlease);
}

/// The traced queue at the address `queue`, with the write index that the program sees.
#[inline(always)]
fn find_write_index<'a>(queue: *const HsaQueue) -> Option<(&'static TracedQueue, &'a AtomicU64)> {
    let traced = find_by_address(queue)?;
    // SAFETY: the program is using the queue, which is registered and so not null.
    let ring_index = unsafe { get_write_index(NonNull::new_unchecked(queue.cast_mut())) };
    // Only slots that the shadow index has passed are published, so someone else has moved the ring's index past it.
    if ring_index.load(Acquire) > traced.shadow_index.load(Acquire) || traced.uses_ring_index.load(Relaxed) {
        hint::cold_path();
        traced.uses_ring_index.store(true, Relaxed);
        return Some((traced, ring_index));
    }
    Some((traced, &traced.shadow_index))
}

#[inline(always)]
fn record_reservation(queue: &TracedQueue, slots: Range<u64>) {
    if !slots.is_empty()
        && let Some(hooks) = get_hooks()
    {
        let submitter = with_thread_state(|thread| get_current_submitter(hooks, thread));
        queue.reservations.record_reservation(slots, submitter);
    }
}

unsafe extern "C" fn load_index<const SLOT: usize>(queue: *const HsaQueue) -> u64 {
    match find_write_index(queue) {
        Some((_, index)) => index.load(Acquire),
        // SAFETY: that is its signature, and the program's argument.
        None => unsafe { get_original::<unsafe extern "C" fn(*const HsaQueue) -> u64>(SLOT)(queue) },
    }
}

unsafe extern "C" fn store_index<const SLOT: usize>(queue: *const HsaQueue, value: u64) {
    match find_write_index(queue) {
        Some((traced, index)) => record_reservation(traced, index.swap(value, AcqRel)..value),
        // SAFETY: that is its signature, and the program's arguments.
        None => unsafe { get_original::<unsafe extern "C" fn(*const HsaQueue, u64)>(SLOT)(queue, value) },
    }
}

unsafe extern "C" fn exchange_index<const SLOT: usize>(queue: *const HsaQueue, expected: u64, value: u64) -> u64 {
    let Some((traced, index)) = find_write_index(queue) else {
        // SAFETY: that is its signature, and the program's arguments.
        return unsafe {
            get_original::<unsafe extern "C" fn(*const HsaQueue, u64, u64) -> u64>(SLOT)(queue, expected, value)
        };
    };
    match index.compare_exchange(expected, value, AcqRel, Acquire) {
        Ok(_) => {
            record_reservation(traced, expected..value);
            expected
        }
        Err(current) => current,
    }
}

unsafe extern "C" fn add_index<const SLOT: usize>(queue: *const HsaQueue, count: u64) -> u64 {
    let Some((traced, index)) = find_write_index(queue) else {
        // SAFETY: that is its signature, and the program's arguments.
        return unsafe { get_original::<unsafe extern "C" fn(*const HsaQueue, u64) -> u64>(SLOT)(queue, count) };
    };
    let first_index = index.fetch_add(count, AcqRel);
    record_reservation(traced, first_index..first_index.wrapping_add(count));
    first_index
}
