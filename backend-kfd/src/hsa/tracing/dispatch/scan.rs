//! Finds the kernels that the program has written since the last doorbell, and prepares them.

use std::sync::atomic::Ordering::{AcqRel, Acquire};

use rocscope_core::Kind;

use super::super::hooks::Hooks;
use super::super::losses::{mark_queue_conflict, report_queue_conflict, report_untraced_kernels};
use super::opening::open_kernel;
use super::packet::{PacketKind, classify_packet};
use super::queue::{StateGuard, Submission, TracedQueue};
use super::reservations::Submitter;
use super::ring::Ring;

/// Scans up to the first slot that is not valid. Several threads may scan at once, each taking the next packet.
///
/// With `DISCARDS`, kernels are left untraced, and counted for a loss record.
#[inline(always)]
pub(super) fn scan_packets<'a, const DISCARDS: bool>(
    hooks: &Hooks,
    queue: &'a TracedQueue,
    mut state: StateGuard<'a>,
    doorbell_submitter: Submitter,
) -> StateGuard<'a> {
    let Some(ring) = state.ring else { return state };
    let info = state.info;
    let submission = &mut state.submission;
    if ring.load_write_index() > submission.published_index || submission.has_direct_writes {
        adopt_direct_writes(queue, submission, ring);
        // The runtime may be taking packets that have not been scanned.
        if queue.publication.is_active() {
            return state;
        }
    }
    let reserved_index = queue.shadow_index.load(Acquire);
    // The doorbell counts too, since a tool that was loaded later may keep the write index to itself.
    let end_index = reserved_index.max(submission.doorbell_index).min(ring.load_read_index() + ring.size);

    while state.submission.scan_index < end_index {
        let index = state.submission.scan_index;
        // SAFETY: `state.ring` is still this ring, and `index` is within one ring of its read index.
        let Some(packet) = (unsafe { ring.get_packet(index) }) else { break };
        state.submission.scan_index += 1;
        let submitter = find_submitter(queue, &mut state.submission, index, doorbell_submitter);
        let kind = classify_packet(packet);
        if kind == PacketKind::Kernel {
            let mut pending = queue.acquire_packet(&mut state);
            pending.packet = *packet;
            let removed = state.submission.prepared.begin_opening(index);
            state.abandon_removed(removed);
            state.discarded_count += u64::from(DISCARDS && hooks.tracer.is_enabled(Kind::Dispatch));
            drop(state);
            if !DISCARDS {
                open_kernel(hooks, &info, submitter, &mut pending);
            }
            state = queue.lock_state();
            if !state.has_ring_of(info.id) {
                state.abandon_packet(pending);
                break;
            }
            state.submission.prepared.finish_opening(index, pending);
        } else {
            let removed = state.submission.prepared.get_slot_mut(index).packet.take();
            state.abandon_removed(removed);
        }
        if kind == PacketKind::Unknown || index >= reserved_index {
            drop(state);
            report_anomaly(kind);
            state = queue.lock_state();
            if !state.has_ring_of(info.id) {
                break;
            }
        }
    }
    state
}

#[cold]
fn report_anomaly(kind: PacketKind) {
    if kind == PacketKind::Unknown {
        report_untraced_kernels();
    } else {
        mark_queue_conflict();
        report_queue_conflict();
    }
}

/// The program, or one of its kernels, has stored the write index of `ring` itself.
#[cold]
fn adopt_direct_writes(queue: &TracedQueue, submission: &mut Submission, ring: Ring) {
    submission.has_direct_writes = true;
    queue.shadow_index.fetch_max(ring.load_write_index(), AcqRel);
    // A doorbell that a kernel rings goes straight to the runtime.
    let read_index = ring.load_read_index();
    submission.published_index = submission.published_index.max(read_index);
    submission.scan_index = submission.scan_index.max(read_index);
}

#[inline(always)]
fn find_submitter(queue: &TracedQueue, submission: &mut Submission, index: u64, doorbell: Submitter) -> Submitter {
    if let Some(reservation) = queue.reservations.take_reservation(index) {
        submission.reservation = reservation;
    }
    let reserver = if index < submission.reservation.end_index {
        submission.reservation.submitter
    } else {
        match queue.reservations.get_primary_submitter() {
            Some(primary) if !primary.has_same_origin(doorbell) && !submission.has_direct_writes => primary,
            _ => return doorbell,
        }
    };
    if reserver.has_flag(Submitter::PREFERS_DOORBELL_CALL) && reserver.has_same_origin(doorbell) {
        doorbell
    } else {
        reserver
    }
}
