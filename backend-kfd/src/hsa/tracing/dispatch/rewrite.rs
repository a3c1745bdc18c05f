//! The handler of an intercept queue, which replaces the program's packets on their way to the hardware ring.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::{mem, ptr, slice};

use super::super::calls::{Scope, run_in_scope};
use super::super::hooks::{Hooks, get_hooks};
use super::host_actions::register_host_actions;
use super::opening::open_kernel;
use super::packet::{FENCE_BITS, FORMAT_INTERCEPT_MARKER, KernelPacket, PacketKind, classify_packet, make_barrier};
use super::pending::{ApplicationSignal, PendingPacket};
use super::permit::DispatchPermit;
use super::queue::{DELIVERY_WAKEUP, QueueState, StateGuard, Submission, TracedQueue};
use super::signals::{ProxySignal, is_device_resident};
use crate::hsa::abi::{HsaQueue, HsaSignal, Packet};

/// Delivery is synchronous, and the program may poll a signal's memory, where no hook sees its wait.
pub(super) static RELAYS_ALL_SIGNALS: AtomicBool = AtomicBool::new(false);

pub(super) type Writer = unsafe extern "C" fn(*const Packet, u64);

/// `amd_aql_intercept_marker_t`.
#[repr(C)]
struct Marker {
    header: u16,
    format: u8,
    reserved: [u8; 5],
    callback: unsafe extern "C" fn(*const Marker, *mut HsaQueue, u64),
    queue: *const TracedQueue,
    unused: [u64; 5],
}

/// A packet for which the runtime tells `queue` the address of its hardware queue.
#[cold]
fn make_marker(queue: &'static TracedQueue) -> Packet {
    unsafe extern "C" fn callback(marker: *const Marker, hardware_queue: *mut HsaQueue, _index: u64) {
        // SAFETY: the runtime passes the marker, whose queue is static.
        unsafe { &*(*marker).queue }.hardware_queue.store(hardware_queue, Release);
    }
    let format = FORMAT_INTERCEPT_MARKER;
    let marker = Marker {
        header: Packet::VENDOR,
        format,
        reserved: [0; 5],
        callback,
        queue: ptr::from_ref(queue),
        unused: [0; 5],
    };
    // SAFETY: both are 64 bytes with no padding.
    unsafe { mem::transmute(marker) }
}

/// Runs under the runtime's lock for the queue, normally on the thread that publishes.
pub(super) unsafe extern "C" fn rewrite_packets(
    packets: *const Packet,
    count: u64,
    first_index: u64,
    queue: &'static TracedQueue,
    write: Writer,
) {
    let Some(hooks) = get_hooks() else {
        // SAFETY: they are the packets that came.
        return unsafe { write(packets, count) };
    };
    // SAFETY: the runtime passes that many packets, and its lock makes this the only use of `rewritten`.
    let (packets, output) = unsafe { (slice::from_raw_parts(packets, count as usize), &mut *queue.rewritten.get()) };
    output.clear();
    if queue.hardware_queue.load(Relaxed).is_null() {
        output.push(make_marker(queue));
    }

    let mut state = queue.lock_state();
    for packet in packets {
        match classify_packet(packet) {
            PacketKind::Kernel => match take_prepared(&mut state.submission, first_index, packet) {
                Some(pending) => rewrite_kernel(queue, &mut state, packet, pending, output),
                None => state = rewrite_unscanned_kernel(hooks, queue, state, packet, output),
            },
            PacketKind::Signalling => rewrite_untraced(queue, &mut state, packet, output),
            PacketKind::Marker | PacketKind::Unknown => output.push(*packet),
        }
    }
    drop(state);
    DELIVERY_WAKEUP.notify_if_armed();
    // SAFETY: the vector has that many packets. The runtime takes a batch's replacement in one piece only.
    unsafe { write(output.as_ptr(), output.len() as u64) }
}

/// The next prepared kernel of the batch that starts at `first_index`, if `packet` is that kernel.
///
/// A tool that sees the packets first may add some, so indices do not identify them. It may also replace a kernel's
/// code.
#[inline(always)]
fn take_prepared(submission: &mut Submission, first_index: u64, packet: &Packet) -> Option<Box<PendingPacket>> {
    let kernel = KernelPacket::from_packet(packet);
    let mut index = first_index.max(submission.rewrite_index);
    while index < submission.published_index {
        let slot = submission.prepared.get_slot_mut(index);
        if let Some(pending) = &slot.packet {
            let KernelPacket { kernel_object, arguments, .. } = *KernelPacket::from_packet(&pending.packet);
            if kernel_object != kernel.kernel_object && (arguments != kernel.arguments || arguments == 0) {
                return None;
            }
            submission.rewrite_index = index + 1;
            return slot.packet.take();
        }
        index += 1;
    }
    None
}

/// A kernel that another tool has inserted, or whose doorbell another kernel has rung.
#[cold]
#[inline(never)]
fn rewrite_unscanned_kernel<'a>(
    hooks: &Hooks,
    queue: &'a TracedQueue,
    mut state: StateGuard<'a>,
    packet: &Packet,
    output: &mut Vec<Packet>,
) -> StateGuard<'a> {
    if !state.is_open {
        output.push(*packet);
        return state;
    }
    let mut pending = queue.acquire_packet(&mut state);
    let (info, submitter) = (state.info, state.submission.doorbell_submitter);
    drop(state);
    pending.packet = *packet;
    run_in_scope(Scope::Dispatch, || open_kernel(hooks, &info, submitter, &mut pending));
    let mut state = queue.lock_state();
    rewrite_kernel(queue, &mut state, packet, pending, output);
    state
}

#[inline(always)]
fn rewrite_kernel(
    queue: &TracedQueue,
    state: &mut QueueState,
    packet: &Packet,
    pending: Box<PendingPacket>,
    output: &mut Vec<Packet>,
) {
    if pending.dispatch.is_none() {
        state.free_packets.push(pending);
        rewrite_untraced(queue, state, packet, output);
    } else if packet.completion_signal.0 != 0 || pending.permit_plan.is_some() {
        rewrite_awaited_kernel(queue, state, packet, pending, output);
    } else if let Some(proxy_signal) = state.pool.acquire_signal(false) {
        output.push_mut(*packet).completion_signal = proxy_signal.handle;
        push_pending(queue, state, pending, proxy_signal, packet.header);
    } else {
        state.abandon_packet(pending);
        output.push(*packet);
    }
}

/// A traced kernel that has a signal of the program's, or needs a permit.
#[inline(never)]
fn rewrite_awaited_kernel(
    queue: &TracedQueue,
    state: &mut QueueState,
    packet: &Packet,
    mut pending: Box<PendingPacket>,
    output: &mut Vec<Packet>,
) {
    let has_device_resident_signal = pending.has_device_resident_signal;
    let is_forwarded = packet.completion_signal.0 != 0 && !has_device_resident_signal;
    let needs_permit = pending.permit_plan.is_some();
    pending.permit =
        pending.permit_plan.take().and_then(|plan| DispatchPermit::new(*plan, &mut state.pool)).map(Box::new);
    let interrupts = match &pending.permit {
        Some(permit) => permit.read_signal.is_none(),
        None => is_forwarded,
    };
    let proxy_signal =
        if needs_permit == pending.permit.is_some() { state.pool.acquire_signal(interrupts) } else { None };
    let Some(proxy_signal) = proxy_signal else {
        state.abandon_packet(pending);
        return output.push(*packet);
    };

    let mut kernel = Packet { completion_signal: proxy_signal.handle, ..*packet };
    if let Some(permit) = &pending.permit {
        permit.surround_kernel(kernel, output);
        kernel.header |= Packet::BARRIER_BIT;
    } else {
        output.push(kernel);
    }
    if is_forwarded {
        pending.application_signal = ApplicationSignal::Forwarded(packet.completion_signal);
    }
    register_host_actions(queue, state, &pending);
    push_pending(queue, state, pending, proxy_signal, kernel.header);
    if has_device_resident_signal {
        append_signal_barrier(queue, state, packet, output);
    }
}

/// Has the GPU fire the device-resident signal of `kernel`. A second barrier shows when that has happened.
fn append_signal_barrier(queue: &TracedQueue, state: &mut QueueState, kernel: &Packet, output: &mut Vec<Packet>) {
    output.push(make_barrier(kernel.header & FENCE_BITS, HsaSignal(0), kernel.completion_signal));
    if let Some(proxy_signal) = state.pool.acquire_signal(false) {
        output.push(make_barrier(0, HsaSignal(0), proxy_signal.handle));
        let mut pending = queue.acquire_packet(state);
        pending.application_signal = ApplicationSignal::DeviceResident(kernel.completion_signal);
        register_host_actions(queue, state, &pending);
        push_pending(queue, state, pending, proxy_signal, Packet::BARRIER_BIT);
    }
}

/// A signal behind one that the host is still to fire takes the same way, so that the two fire in order.
#[inline(never)]
fn rewrite_untraced(queue: &TracedQueue, state: &mut QueueState, packet: &Packet, output: &mut Vec<Packet>) {
    let signal = packet.completion_signal;
    if signal.0 != 0
        && state.is_open
        && (queue.relayed_count.load(Relaxed) > 0 || RELAYS_ALL_SIGNALS.load(Relaxed))
        && !is_device_resident(signal)
        && let Some(proxy_signal) = state.pool.acquire_signal(true)
    {
        output.push(Packet { completion_signal: proxy_signal.handle, ..*packet });
        let mut pending = queue.acquire_packet(state);
        pending.application_signal = ApplicationSignal::Forwarded(signal);
        register_host_actions(queue, state, &pending);
        push_pending(queue, state, pending, proxy_signal, packet.header);
    } else {
        output.push(*packet);
    }
}

/// `header` is that of the packet which has `proxy_signal`.
#[inline(always)]
fn push_pending(
    queue: &TracedQueue,
    state: &mut QueueState,
    mut pending: Box<PendingPacket>,
    proxy_signal: ProxySignal,
    header: u16,
) {
    pending.proxy_signal = proxy_signal;
    pending.is_ordered = header & Packet::BARRIER_BIT != 0;
    state.pending.push_back(pending);
    if state.pending.len() == 1 {
        queue.update_oldest_signal(state);
    }
}
