//! Accounts for the pending packets whose completion requires an action by the host.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use super::pending::PendingPacket;
use super::queue::{QueueState, RELAY_WAKEUP, TracedQueue};
use super::signal_references::{add_reference, remove_reference};

/// Keeps the program's signal of `packet` alive, and makes the relay thread wait for `packet` if it is relayed.
pub(super) fn register_host_actions(queue: &TracedQueue, state: &mut QueueState, packet: &PendingPacket) {
    if let Some(signal) = packet.application_signal.get_handle() {
        add_reference(signal);
    }
    if packet.is_relayed() {
        state.permit_count += usize::from(packet.permit.is_some());
        queue.relayed_count.fetch_add(1, SeqCst);
        RELAY_WAKEUP.notify_if_armed();
    }
}

/// Reverses [`register_host_actions`], together with [`release_application_signal`].
#[inline]
pub(super) fn unregister_host_actions(queue: &TracedQueue, state: &mut QueueState, packet: &PendingPacket) {
    if packet.is_relayed() {
        state.permit_count -= usize::from(packet.permit.is_some());
        queue.relayed_count.fetch_sub(1, Relaxed);
    }
}

/// Removes the reference of `packet` to the program's signal.
///
/// It needs no lock of the queue, so it can directly follow the signal's completion. While the reference exists, the
/// program's next store to that signal waits for the queue.
#[inline]
pub(super) fn release_application_signal(packet: &PendingPacket) {
    if let Some(signal) = packet.application_signal.get_handle() {
        remove_reference(signal);
    }
}
