//! Finds intercepted queues, with no lock: by address, by doorbell, or all of them.

use std::iter;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;

use super::super::address_map::AddressMap;
use super::prepared::PreparedSlots;
use super::queue::{QueueInfo, Submission, TracedQueue};
use super::reservations::Submitter;
use super::ring::Ring;
use super::signals::Event;
use crate::hsa::abi::{HsaQueue, HsaSignal};

static BY_ADDRESS: AddressMap<TracedQueue> = AddressMap::new();
static BY_DOORBELL: AddressMap<TracedQueue> = AddressMap::new();
/// The list only grows, to the most queues that have existed at once.
static FIRST_NODE: OnceLock<Box<Node>> = OnceLock::new();

struct Node {
    queue: TracedQueue,
    next: OnceLock<Box<Node>>,
}

#[inline]
pub(super) fn find_by_address(queue: *const HsaQueue) -> Option<&'static TracedQueue> {
    BY_ADDRESS.get_value(queue.addr() as u64)
}

#[inline]
pub(super) fn find_by_doorbell(signal: HsaSignal) -> Option<&'static TracedQueue> {
    BY_DOORBELL.get_value(signal.0)
}

/// Those that are closed too.
#[inline]
pub(super) fn list_queues() -> impl Iterator<Item = &'static TracedQueue> {
    iter::successors(FIRST_NODE.get(), |node| node.next.get()).map(|node| &node.queue)
}

/// `ring` is new, and has no packets.
pub(super) fn register_queue(
    ring: Ring,
    info: QueueInfo,
    event: Option<Event>,
    creator: Submitter,
) -> &'static TracedQueue {
    let mut link = &FIRST_NODE;
    let (queue, mut state) = loop {
        let node = link.get_or_init(|| Box::new(Node { queue: TracedQueue::new(info), next: OnceLock::new() }));
        let state = node.queue.lock_state();
        if !state.is_open {
            break (&node.queue, state);
        }
        link = &node.next;
    };
    let index = ring.load_write_index();
    state.info = info;
    state.is_open = true;
    state.ring = Some(ring);
    state.pool.event = event;
    state.submission = Submission {
        doorbell_index: index,
        scan_index: index,
        published_index: index,
        doorbell_submitter: creator,
        prepared: PreparedSlots::new(ring.size),
        ..Submission::default()
    };
    queue.shadow_index.store(index, Relaxed);
    queue.uses_ring_index.store(false, Relaxed);
    queue.hardware_queue.store(std::ptr::null_mut(), Relaxed);
    queue.reservations.reset_entries(index);
    BY_ADDRESS.insert_value(ring.get_address(), queue);
    BY_DOORBELL.insert_value(ring.doorbell.0, queue);
    queue
}

/// Call it before the queue is destroyed, since another thread's new queue may then get the same addresses.
pub(super) fn unregister_ring(ring: Ring) {
    BY_ADDRESS.remove_value(ring.get_address());
    BY_DOORBELL.remove_value(ring.doorbell.0);
}
