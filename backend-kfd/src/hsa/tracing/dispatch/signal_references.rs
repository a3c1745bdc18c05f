//! Keeps each of the program's signals alive while a completion is still to be written to it.
//!
//! Tracing fires such a signal later than the GPU would have. A program that learns of a kernel's end from memory may
//! destroy the signal in between, so the destruction is deferred.

use std::sync::Mutex;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Release};

use super::super::address_map::hash_address;
use super::signals::destroy_signal;
use crate::hsa::abi::HsaSignal;
use crate::sync::lock;

const SHARD_BITS: u32 = 10;

static SHARDS: [Shard; 1 << SHARD_BITS] =
    [const { Shard { length: AtomicUsize::new(0), references: Mutex::new(Vec::new()) } }; 1 << SHARD_BITS];

struct Shard {
    /// That of `references`.
    length: AtomicUsize,
    references: Mutex<Vec<Reference>>,
}

struct Reference {
    signal: HsaSignal,
    packet_count: u32,
    is_destroyed: bool,
}

#[inline]
fn get_shard(signal: HsaSignal) -> &'static Shard {
    &SHARDS[hash_address(signal.0, SHARD_BITS)]
}

/// `false` if no pending packet refers to `signal`. It takes no lock, and may be `true` for another signal.
#[inline]
pub(super) fn may_be_referenced(signal: HsaSignal) -> bool {
    get_shard(signal).length.load(Acquire) != 0
}

pub(super) fn add_reference(signal: HsaSignal) {
    let shard = get_shard(signal);
    let mut references = lock(&shard.references);
    match references.iter_mut().find(|reference| reference.signal == signal) {
        Some(reference) => reference.packet_count += 1,
        None => references.push(Reference { signal, packet_count: 1, is_destroyed: false }),
    }
    shard.length.store(references.len(), Release);
}

/// Destroys `signal` if this was the last reference and the program has asked for that.
pub(super) fn remove_reference(signal: HsaSignal) {
    let shard = get_shard(signal);
    let mut references = lock(&shard.references);
    let Some(index) = references.iter().position(|reference| reference.signal == signal) else { return };
    references[index].packet_count -= 1;
    if references[index].packet_count > 0 {
        return;
    }
    let is_destroyed = references.swap_remove(index).is_destroyed;
    shard.length.store(references.len(), Release);
    drop(references);
    if is_destroyed {
        // SAFETY: neither the program nor a packet uses it any more.
        let _ = unsafe { destroy_signal(signal) };
    }
}

/// Leaves the destruction of `signal` to its last reference. `false` if it has none.
pub(super) fn defer_destruction(signal: HsaSignal) -> bool {
    let mut references = lock(&get_shard(signal).references);
    let Some(reference) = references.iter_mut().find(|reference| reference.signal == signal) else { return false };
    reference.is_destroyed = true;
    true
}
