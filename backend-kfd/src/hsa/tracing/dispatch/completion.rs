//! Retires completed packets: fires the program's signals, and delivers kernels to the contexts.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::{iter, mem};

use rocscope_core::record::LossCause;
use rocscope_core::{GpuId, Kinds};

use super::super::calls::{Scope, run_in_scope, with_thread_state};
use super::super::hooks::{Hooks, get_hooks};
use super::super::losses::report_loss;
use super::super::threads::BlockedSignals;
use super::clock::TickConverter;
use super::host_actions::{release_application_signal, unregister_host_actions};
use super::pending::{ApplicationSignal, PendingPacket, take_completed};
use super::queue::{
    Completion, CompletionBatch, DELIVERY_WAKEUP, MAX_UNDELIVERED_KERNELS, Outcome, QueueInfo, StateGuard, TracedQueue,
};
use super::registry::list_queues;
use super::watchdog::{CALLBACK_TIMEOUT, count_delivery, wait_for_delivery_until};

/// Bounds the time for which taking completed packets holds the queue's lock.
const MAX_RETIRED_PACKETS: usize = 256;

/// Runs `function` as part of the dispatch path, unless the thread is within it already.
pub(super) fn enter_dispatch_scope(function: impl FnOnce()) {
    if with_thread_state(|thread| thread.scope.get()) != Scope::Dispatch {
        let _blocked = BlockedSignals::new();
        run_in_scope(Scope::Dispatch, function);
    }
}

/// Locks the state once no thread is retiring its packets.
pub(super) fn lock_when_retired(queue: &TracedQueue) -> Option<StateGuard<'_>> {
    queue.lock_state_when(CALLBACK_TIMEOUT, |_| !queue.is_retiring.load(Relaxed))
}

/// The program has observed a signal. Retires the packets that it can conclude to have completed.
#[inline]
pub(super) fn flush_completions(hooks: &Hooks) {
    let is_synchronous = hooks.is_synchronous.load(Relaxed);
    let mut queues = list_queues()
        .filter(move |queue| (is_synchronous || queue.relayed_count.load(Relaxed) > 0) && queue.may_have_completions());
    // Entering the scope takes two system calls, so it is entered at most once, and only if there is work.
    if let Some(first_queue) = queues.next() {
        enter_dispatch_scope(move || {
            for queue in iter::once(first_queue).chain(queues) {
                retire_packets(hooks, queue);
            }
        });
    }
}

/// Retires every packet that has completed by now, in the queues where the host has signals to fire.
pub(super) fn retire_relayed_packets(hooks: &Hooks) {
    for queue in list_queues() {
        if queue.relayed_count.load(SeqCst) > 0 {
            retire_packets(hooks, queue);
        }
    }
}

/// Retires every packet of `queue` that has completed by now.
pub(super) fn retire_packets(hooks: &Hooks, queue: &TracedQueue) {
    while let Some(mut state) = lock_when_retired(queue) {
        let (mut packets, mut batch) = mem::take(&mut state.reusable_vectors);
        take_completed(&mut state.pending, MAX_RETIRED_PACKETS, &mut packets);
        let packet_count = packets.len();
        if packet_count > 0 {
            // A thread that sees the new signal must see the flag too.
            queue.is_retiring.store(true, Release);
            queue.update_oldest_signal(&state);
            let QueueInfo { gpu, agent, calibration, .. } = state.info;
            drop(state);

            let is_synchronous = hooks.is_synchronous.load(Relaxed);
            let converter = TickConverter::choose_method(agent, calibration);
            for packet in &mut packets {
                retire_packet(packet, gpu, &converter, is_synchronous, &mut batch);
            }

            state = queue.lock_state();
            for mut boxed in packets.drain(..) {
                let packet = mem::replace(&mut *boxed, PendingPacket::EMPTY);
                state.free_packets.push(boxed);
                unregister_host_actions(queue, &mut state, &packet);
                state.pool.release_signal(packet.proxy_signal);
                if let Some(permit) = packet.permit {
                    permit.release_signals(&mut state.pool);
                }
            }
            append_batch(&mut state.undelivered, &mut batch);
            if state.undelivered.completions.len() >= MAX_UNDELIVERED_KERNELS {
                queue.is_delivery_full.store(true, Relaxed);
            }
            queue.is_retiring.store(false, Release);
            queue.notify_waiters(&state);
        }
        state.reusable_vectors = (packets, batch);
        if packet_count < MAX_RETIRED_PACKETS {
            return;
        }
    }
}

/// With `is_synchronous`, the kernel is delivered before the program's signal fires. Otherwise it is added to `batch`.
fn retire_packet(
    packet: &mut PendingPacket,
    gpu: GpuId,
    converter: &TickConverter,
    is_synchronous: bool,
    batch: &mut CompletionBatch,
) {
    if !is_synchronous {
        complete_application_signal(packet);
    }
    if let Some(dispatch) = packet.dispatch.take() {
        let reading = packet.permit.as_mut().and_then(|permit| permit.take_reading(&mut batch.words));
        let outcome = match converter.read_times(&packet.proxy_signal) {
            Some(times) => Outcome::Completed { times, reading },
            None => Outcome::InvalidTimestamps,
        };
        let completion = Completion { gpu, outcome, dispatch };
        if is_synchronous {
            deliver_completion(completion, &batch.words);
            batch.words.clear();
        } else {
            batch.completions.push(completion);
        }
    }
    if is_synchronous {
        complete_application_signal(packet);
    }
}

fn complete_application_signal(packet: &PendingPacket) {
    if let ApplicationSignal::Forwarded(signal) = packet.application_signal {
        // SAFETY: the packet's reference keeps the signal alive, and only host signals are forwarded.
        unsafe { packet.proxy_signal.forward_completion(signal) };
    }
    release_application_signal(packet);
}

fn append_batch(destination: &mut CompletionBatch, source: &mut CompletionBatch) {
    let word_offset = destination.words.len();
    for completion in &mut source.completions {
        if let Outcome::Completed { reading: Some(Ok((range, _))), .. } = &mut completion.outcome {
            *range = range.start + word_offset..range.end + word_offset;
        }
    }
    destination.completions.append(&mut source.completions);
    destination.words.append(&mut source.words);
}

/// Runs user callbacks.
#[inline]
fn deliver_completion(Completion { gpu, outcome, dispatch }: Completion, words: &[u64]) {
    let loss_cause = match outcome {
        Outcome::Completed { times: [start, end], reading: None } => return dispatch.complete(start, end),
        Outcome::Completed { times: [start, end], reading: Some(reading) } => {
            return dispatch.complete_counted(start, end, reading.map(|(range, doubts)| (&words[range], doubts)));
        }
        Outcome::InvalidTimestamps => {
            dispatch.abandon();
            LossCause::InvalidTimestamps(1)
        }
        Outcome::Unfinished => {
            dispatch.abandon();
            LossCause::UnfinishedKernels(1)
        }
    };
    report_loss(Kinds::DISPATCH, Some(gpu), loss_cause);
}

/// Delivers what awaits the delivery thread, with the empty `batch` as its memory. Returns whether `queue` has work
/// left.
pub(super) fn deliver_undelivered(queue: &TracedQueue, batch: &mut CompletionBatch) -> bool {
    let mut state = queue.lock_state();
    let completion_count = state.undelivered.completions.len() as u64;
    let discarded_count = mem::take(&mut state.discarded_count);
    let gpu = state.info.gpu;
    mem::swap(&mut state.undelivered, batch);
    state.taken_count += completion_count;
    queue.is_delivery_full.store(false, Relaxed);
    let has_work = completion_count > 0 || !state.pending.is_empty() || queue.is_retiring.load(Relaxed);
    drop(state);

    for completion in batch.completions.drain(..) {
        deliver_completion(completion, &batch.words);
        count_delivery();
    }
    batch.words.clear();
    if discarded_count > 0 {
        report_loss(Kinds::DISPATCH, Some(gpu), LossCause::Discarded(discarded_count));
    }
    queue.delivered_count.fetch_add(completion_count, Release);
    has_work
}

/// Waits until every kernel that has completed by now has been delivered, unless the delivery thread is blocked.
pub(crate) fn deliver_completed_kernels() {
    let Some(hooks) = get_hooks() else { return };
    enter_dispatch_scope(|| {
        for queue in list_queues() {
            retire_packets(hooks, queue);
            wait_for_delivery(queue);
        }
    });
}

/// Waits until the delivery thread has delivered the completions that `queue` has for it now, unless it is blocked.
pub(super) fn wait_for_delivery(queue: &TracedQueue) {
    let state = queue.lock_state();
    let expected_count = state.taken_count + state.undelivered.completions.len() as u64;
    drop(state);
    let is_delivered = || queue.delivered_count.load(Acquire) >= expected_count;
    if !is_delivered() {
        DELIVERY_WAKEUP.notify_worker();
        wait_for_delivery_until(is_delivered);
    }
}

/// The queue is gone. Retires what has completed, reports the rest as unfinished, and makes `queue` free for reuse.
pub(super) fn abandon_packets(hooks: &Hooks, queue: &TracedQueue) {
    retire_packets(hooks, queue);
    let mut state = queue.lock_state();
    for packet in mem::take(&mut state.pending) {
        unregister_host_actions(queue, &mut state, &packet);
        release_application_signal(&packet);
        state.abandon_packet(packet);
    }
    for packet in mem::take(&mut state.submission.prepared).into_packets() {
        state.abandon_packet(packet);
    }
    queue.update_oldest_signal(&state);
    state.is_open = false;
}

/// The kernels that were submitted, and have neither been seen to complete nor been reported as unfinished.
pub(in super::super) fn count_pending_kernels() -> u64 {
    if get_hooks().is_none() {
        return 0;
    }
    let _blocked = BlockedSignals::new();
    let mut kernel_count = 0;
    for queue in list_queues() {
        let state = queue.lock_state();
        let packets = state.submission.prepared.list_packets().chain(state.pending.iter().map(Box::as_ref));
        kernel_count += packets.filter(|packet| packet.dispatch.is_some()).count();
        kernel_count += state.discarded_count as usize;
        let completions = state.undelivered.completions.iter();
        kernel_count += completions.filter(|completion| matches!(completion.outcome, Outcome::Unfinished)).count();
    }
    kernel_count as u64
}
