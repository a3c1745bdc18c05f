//! Admission control: the runtime is shown only the packets that it can pass to the hardware ring at once.
//!
//! Its intercept queue loses wake-ups when that ring is full, and some releases overrun a buffer when a batch wraps.
//! Excess packets stay in the program's ring, so the program waits in its own loop for a full queue.

use std::ptr::NonNull;
use std::sync::atomic::Ordering::{Acquire, Relaxed};

use super::super::calls::{Scope, ThreadState, with_thread_state};
use super::super::hooks::Hooks;
use super::super::threads::BlockedSignals;
use super::opening::get_current_submitter;
use super::queue::{ADMISSION_WAKEUP, StateGuard, Submission, TracedQueue};
use super::reservations::Submitter;
use super::scan::scan_packets;
use super::watchdog::wait_for_delivery_until;

/// Bounds the time for which the handler holds the queue's lock.
const MAX_BATCH_PACKETS: u64 = 256;

/// The program has stored `value` in the doorbell of `queue`. With the hook's own ABI, the hook can jump here.
#[inline(never)]
pub(super) extern "C" fn handle_doorbell(hooks: &Hooks, queue: &TracedQueue, value: i64) {
    with_thread_state(
        #[inline(always)]
        |thread| {
            let submitter = get_current_submitter(hooks, thread);
            if queue.is_delivery_full.load(Relaxed) {
                submit_with_full_delivery(hooks, queue, thread, submitter, value);
            } else {
                submit_packets::<false>(hooks, queue, thread, submitter, value);
            }
        },
    );
}

/// Waits for a delivery thread that is slow. If it is blocked, the program runs on, and its kernels are lost.
#[cold]
#[inline(never)]
fn submit_with_full_delivery(
    hooks: &Hooks,
    queue: &TracedQueue,
    thread: &ThreadState,
    submitter: Submitter,
    value: i64,
) {
    if submitter.has_flag(Submitter::INTERNAL) || wait_for_delivery_until(|| !queue.is_delivery_full.load(Relaxed)) {
        submit_packets::<false>(hooks, queue, thread, submitter, value);
    } else {
        submit_packets::<true>(hooks, queue, thread, submitter, value);
    }
}

#[inline(always)]
fn submit_packets<const DISCARDS: bool>(
    hooks: &Hooks,
    queue: &TracedQueue,
    thread: &ThreadState,
    submitter: Submitter,
    value: i64,
) {
    let _blocked = BlockedSignals::new();
    let previous_scope = thread.scope.replace(Scope::Dispatch);
    let mut state = queue.lock_state();
    let submission = &mut state.submission;
    submission.doorbell_submitter = submitter;
    submission.doorbell_index = submission.doorbell_index.max(value.wrapping_add(1).max(0) as u64);
    admit_packets(queue, scan_packets::<DISCARDS>(hooks, queue, state, submitter));
    thread.scope.set(previous_scope);
}

/// The result of [`retry_admission`].
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Backlog {
    Empty,
    Stalled,
    Advancing,
}

/// Publishes what has become possible with no doorbell: the GPU frees slots without an interrupt, and hardware also
/// runs a packet whose header became valid only after its doorbell.
pub(super) fn retry_admission(hooks: &Hooks, queue: &TracedQueue) -> Backlog {
    let mut state = queue.lock_state();
    let Submission { scan_index, published_index, doorbell_submitter, .. } = state.submission;
    let has_unscanned = has_unscanned(queue, &state.submission);
    if state.ring.is_none_or(|ring| ring.load_read_index() >= scan_index && !has_unscanned) {
        return Backlog::Empty;
    }
    // While the scan advances, the producers' own doorbells will find their packets and run the callbacks.
    let is_scan_stalled = state.submission.retry_scan_index.replace(scan_index) == Some(scan_index);
    if has_unscanned && is_scan_stalled && !state.submission.prepared.is_any_opening() {
        state = scan_packets::<false>(hooks, queue, state, doorbell_submitter);
    }
    admit_packets(queue, state);
    if queue.lock_state().submission.published_index > published_index { Backlog::Advancing } else { Backlog::Stalled }
}

/// Whether a doorbell has covered a reserved slot that has not been scanned.
#[inline]
fn has_unscanned(queue: &TracedQueue, submission: &Submission) -> bool {
    submission.scan_index < submission.doorbell_index && submission.scan_index < queue.shadow_index.load(Relaxed)
}

/// Publishes what it can, and leaves the rest to the admission thread. It never waits for another thread that is
/// publishing: that thread goes on to publish these packets too.
#[inline(always)]
fn admit_packets<'a>(queue: &'a TracedQueue, mut state: StateGuard<'a>) {
    loop {
        let Some(ring) = state.ring else { return };
        if queue.publication.request_repeat() {
            return;
        }
        let submission = &mut state.submission;
        let Submission { published_index: start_index, scan_index, has_direct_writes, .. } = *submission;
        let has_unscanned = has_unscanned(queue, submission);
        let mut end_index = start_index;
        // Another tool's packets may have overflowed the hardware ring. Then only the doorbell is repeated.
        if ring.load_read_index() >= start_index {
            // SAFETY: the runtime gave this pointer to the queue's marker.
            let free_slots = unsafe { ring.count_free_slots(NonNull::new(queue.hardware_queue.load(Acquire))) };
            end_index = find_batch_end(submission, ring.size, free_slots);
            if end_index == start_index {
                if start_index < scan_index || has_unscanned {
                    ADMISSION_WAKEUP.notify_if_armed();
                }
                return;
            }
            submission.published_index = end_index;
        }

        queue.publication.begin_publishing();
        drop(state);
        if has_direct_writes {
            ring.publish_packets_by_header(end_index, end_index < scan_index);
        } else {
            ring.publish_packets(end_index);
        }
        let is_runtime_behind = ring.load_read_index() < end_index;
        let is_repeated = queue.publication.end_publishing();
        if is_runtime_behind || has_unscanned {
            ADMISSION_WAKEUP.notify_if_armed();
        }
        if is_runtime_behind || (end_index == scan_index && !is_repeated) {
            return;
        }
        state = queue.lock_state();
    }
}

/// The end of the longest prepared batch that does not wrap, and that fits in `free_slots` once it is rewritten.
#[inline(always)]
fn find_batch_end(submission: &Submission, ring_size: u64, free_slots: u64) -> u64 {
    let start_index = submission.published_index;
    let wrap_index = (start_index | (ring_size - 1)) + 1;
    let end_index = submission.scan_index.min(wrap_index).min(start_index + MAX_BATCH_PACKETS);
    submission.prepared.find_admissible_end(start_index, end_index, free_slots)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_batch_ends_at_the_end_of_the_ring() {
        let make_submission =
            |index| Submission { published_index: index, scan_index: index + 20, ..Submission::default() };
        assert_eq!(find_batch_end(&make_submission(120), 64, 62), 128);
        assert_eq!(find_batch_end(&make_submission(128), 64, 62), 148);
    }
}
