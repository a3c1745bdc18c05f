//! Reporting what tracing could not obtain. Each report runs user callbacks, so the caller must hold no lock.

use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use rocscope_core::backend::Clock;
use rocscope_core::record::{Hook, Loss, LossCause, Origin};
use rocscope_core::{GpuId, Kind, Kinds};

use super::calls::{Scope, run_in_scope};
use super::hooks::{get_hooks, is_enabled};
use crate::sync::lock;

static HAS_REPORTED_UNTRACED_KERNELS: AtomicBool = AtomicBool::new(false);
static HAS_QUEUE_CONFLICT: AtomicBool = AtomicBool::new(false);
static HAS_REPORTED_QUEUE_CONFLICT: AtomicBool = AtomicBool::new(false);
/// The kinds of call for which some functions have no wrapper.
static UNWRAPPED_KINDS: Mutex<Kinds> = Mutex::new(Kinds::empty());

/// Call it when the runtime is initialized. The losses of an earlier initialization belong to another trace.
pub(super) fn reset_losses() {
    for flag in [&HAS_REPORTED_UNTRACED_KERNELS, &HAS_QUEUE_CONFLICT, &HAS_REPORTED_QUEUE_CONFLICT] {
        flag.store(false, Relaxed);
    }
    *lock(&UNWRAPPED_KINDS) = Kinds::empty();
}

/// Call it when a context has started, because it has not received the losses that are reported only once.
pub(super) fn repeat_loss_reports() {
    HAS_REPORTED_UNTRACED_KERNELS.store(false, Relaxed);
    if HAS_REPORTED_QUEUE_CONFLICT.swap(false, Relaxed) {
        report_queue_conflict();
    }
    let unwrapped_kinds = *lock(&UNWRAPPED_KINDS);
    report_unwrapped_calls(unwrapped_kinds);
}

/// Reports, now and to every later context, that some functions of `kinds` have no wrapper.
pub(super) fn report_unwrapped_calls(kinds: Kinds) {
    *lock(&UNWRAPPED_KINDS) = kinds;
    if !kinds.is_empty() {
        report_loss(kinds, None, LossCause::UntracedCalls);
    }
}

/// Delivers a loss record to the contexts that trace one of `affected_kinds`.
#[cold]
pub(super) fn report_loss(affected_kinds: Kinds, gpu: Option<GpuId>, cause: LossCause) {
    let Some(hooks) = get_hooks() else { return };
    let loss = Loss { origin: Origin { time: Some(hooks.clock.get_timestamp()), gpu }, cause };
    run_in_scope(Scope::Profiler, || hooks.tracer.report_loss(affected_kinds, loss));
}

/// Reports, once after each start of a context, that work has bypassed the interception while kernels are traced.
pub(super) fn report_untraced_kernels() {
    if is_enabled(Kind::Dispatch) && !HAS_REPORTED_UNTRACED_KERNELS.swap(true, Relaxed) {
        report_loss(Kinds::DISPATCH, None, LossCause::UntracedKernels);
    }
}

/// Records that another tool hooks queues, for [`report_queue_conflict`].
pub(super) fn mark_queue_conflict() {
    HAS_QUEUE_CONFLICT.store(true, Relaxed);
}

/// Reports a recorded conflict, once, if kernels are traced.
pub(super) fn report_queue_conflict() {
    if HAS_QUEUE_CONFLICT.load(Relaxed)
        && is_enabled(Kind::Dispatch)
        && !HAS_REPORTED_QUEUE_CONFLICT.swap(true, Relaxed)
    {
        report_loss(Kinds::DISPATCH, None, LossCause::HookConflict(Hook::Queues));
    }
}
