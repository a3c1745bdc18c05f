//! Opens the dispatch of a kernel packet, which runs user callbacks.

use std::sync::atomic::Ordering::Relaxed;

use rocscope_core::record::{Launch, Thread};
use rocscope_core::{KernelId, Kind};

use super::super::calls::{Scope, ThreadState};
use super::super::hooks::Hooks;
use super::super::kernels::{find_kernel, identify_kernel};
use super::super::losses::report_queue_conflict;
use super::packet::KernelPacket;
use super::pending::PendingPacket;
use super::permit::PermitPlan;
use super::profiles::ProfileCache;
use super::queue::QueueInfo;
use super::reservations::Submitter;
use super::signals::is_device_resident;

/// What the calling thread is doing, as the origin of packets.
#[inline(always)]
pub(super) fn get_current_submitter(hooks: &Hooks, thread: &ThreadState) -> Submitter {
    let tid = thread.get_ids().tid;
    if thread.scope.get() == Scope::Program && thread.nesting.get().call.is_none() {
        Submitter::new(tid, None, Submitter::PREFERS_DOORBELL_CALL)
    } else {
        get_nested_submitter(hooks, thread)
    }
}

#[inline(never)]
fn get_nested_submitter(hooks: &Hooks, thread: &ThreadState) -> Submitter {
    let mut flags = match thread.scope.get() {
        Scope::Program => 0,
        // Synchronous callbacks launch no kernels, so this is a signal handler that has interrupted the hook.
        Scope::CallHook if hooks.is_synchronous.load(Relaxed) => 0,
        Scope::CallHook | Scope::Profiler | Scope::Dispatch => Submitter::INTERNAL,
    };
    let nesting = thread.nesting.get();
    if nesting.call.is_none() || (nesting.call == nesting.parent && hooks.tracer.is_enabled(Kind::HsaCall)) {
        flags |= Submitter::PREFERS_DOORBELL_CALL;
    }
    Submitter::new(thread.get_ids().tid, nesting.call, flags)
}

/// Opens the dispatch of `pending.packet`, if it is traced. The caller holds no lock.
#[inline(always)]
pub(super) fn open_kernel(hooks: &Hooks, info: &QueueInfo, submitter: Submitter, pending: &mut PendingPacket) {
    let packet = KernelPacket::from_packet(&pending.packet);
    if submitter.has_flag(Submitter::INTERNAL) {
        return;
    }
    let kernel = match find_kernel(packet.kernel_object) {
        Some(kernel) => kernel,
        None if !hooks.tracer.is_enabled(Kind::Dispatch) => return,
        None => {
            report_queue_conflict();
            identify_kernel(packet.kernel_object, info.arch)
        }
    };
    let make_launch = || Launch {
        thread: Thread { pid: info.pid, tid: submitter.get_tid() },
        gpu: info.gpu,
        queue: info.id,
        kernel: kernel.id,
        grid: packet.get_grid(),
        workgroup: packet.workgroup,
        private_segment_bytes: packet.private_segment_bytes,
        group_segment_bytes: packet.group_segment_bytes,
    };
    hooks.tracer.enqueue_into(&mut pending.dispatch, submitter.get_call(), &kernel.symbol, make_launch);
    if pending.dispatch.as_ref().is_some_and(|dispatch| dispatch.is_counting() || packet.completion_signal.0 != 0) {
        plan_extra_packets(pending, kernel.id, info.profiles);
    }
}

#[inline(never)]
fn plan_extra_packets(pending: &mut PendingPacket, kernel: KernelId, profiles: &ProfileCache) {
    if let Some(dispatch) = &pending.dispatch
        && dispatch.is_counting()
    {
        let profile = dispatch.counters().map(|config| profiles.get_profile(config));
        let plan = PermitPlan::new(kernel, dispatch.is_collective(), profile);
        pending.extra_packet_count = plan.count_extra_packets();
        pending.permit_plan = Some(Box::new(plan));
    }
    let application_signal = pending.packet.completion_signal;
    if application_signal.0 != 0 && is_device_resident(application_signal) {
        pending.has_device_resident_signal = true;
        pending.extra_packet_count += 2;
    }
}
