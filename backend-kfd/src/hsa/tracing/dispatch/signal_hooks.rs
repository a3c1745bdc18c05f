//! Replaces the functions through which the program rings doorbells, and resets, observes and destroys signals.

use std::ffi::c_void;
use std::hint;
use std::sync::atomic::Ordering::Relaxed;

use rocscope_core::Kind;
use rocscope_core::backend::Clock;

use super::super::address_map::AddressMap;
use super::super::callbacks::check_before_wait;
use super::super::hooks::{Hooks, get_hooks};
use super::super::losses::report_untraced_kernels;
use super::super::table::{Slot, get_original, replace_slots};
use super::super::threads::BlockedSignals;
use super::admission::handle_doorbell;
use super::completion::{enter_dispatch_scope, flush_completions, retire_relayed_packets};
use super::registry::find_by_doorbell;
use super::rewrite::RELAYS_ALL_SIGNALS;
use super::signal_references::{defer_destruction, may_be_referenced};
use super::signals::{destroy_signal, is_hardware_doorbell, load_value};
use crate::hsa::abi::{HsaSignal, Status, WAIT_BLOCKED};

/// For this long the runtime spins before a blocked wait sleeps.
const BLOCKED_SPIN_NS: u64 = 200_000;

/// The doorbells of the program's queues for copy engines, which run no kernels.
pub(super) static COPY_DOORBELLS: AddressMap<()> = AddressMap::new();

pub(super) fn replace_functions() {
    replace_slots!(store_signal: hsa_signal_store_relaxed hsa_signal_store_screlease);
    replace_slots!(store_signal: hsa_signal_silent_store_relaxed hsa_signal_silent_store_screlease);
    replace_slots!(load_signal: hsa_signal_load_relaxed hsa_signal_load_scacquire);
    replace_slots!(wait_for_signal: hsa_signal_wait_relaxed hsa_signal_wait_scacquire);
    replace_slots!(wait_for_group: hsa_signal_group_wait_any_relaxed hsa_signal_group_wait_any_scacquire);
    replace_slots!(wait_for_list: hsa_amd_signal_wait_any hsa_amd_signal_wait_all);
    Slot::hsa_amd_signal_async_handler.replace_function(set_async_handler as _);
    Slot::hsa_amd_signal_value_pointer.replace_function(get_value_pointer as _);
    Slot::hsa_signal_destroy.replace_function(destroy_or_defer_signal as _);
    RELAYS_ALL_SIGNALS.store(false, Relaxed);
}

#[inline]
fn flush_if_hooked() {
    if let Some(hooks) = get_hooks() {
        flush_completions(hooks);
    }
}

/// Runs `observe`, which reads signals. It sees every completion that the GPU would have signalled by now, and the
/// packets that it shows to have completed are retired before this returns.
#[inline]
fn observe_signals<T>(observe: impl FnOnce() -> T) -> T {
    flush_if_hooked();
    let observation = observe();
    flush_if_hooked();
    observation
}

unsafe extern "C" fn store_signal<const SLOT: usize>(signal: HsaSignal, value: i64) {
    if let Some(hooks) = get_hooks() {
        if let Some(queue) = find_by_doorbell(signal) {
            return handle_doorbell(hooks, queue, value);
        }
        // SAFETY: the runtime is about to use the signal too.
        if may_be_referenced(signal) || unsafe { is_hardware_doorbell(signal) } {
            // SAFETY: as above.
            unsafe { prepare_store(hooks, signal) };
        }
    }
    // SAFETY: that is its signature, and the program's arguments.
    unsafe { get_original::<unsafe extern "C" fn(HsaSignal, i64)>(SLOT)(signal, value) }
}

/// # Safety
/// The signal exists, or is 0.
#[cold]
unsafe fn prepare_store(hooks: &Hooks, signal: HsaSignal) {
    // SAFETY: the caller guarantees the validity of the signal.
    if !unsafe { is_hardware_doorbell(signal) } {
        // The GPU would have fired the signal by now, so the host must not do that after the program has reset it.
        enter_dispatch_scope(|| retire_relayed_packets(hooks));
    } else if hooks.tracer.is_enabled(Kind::Dispatch) && COPY_DOORBELLS.get_value(signal.0).is_none() {
        report_untraced_kernels();
    }
}

unsafe extern "C" fn load_signal<const SLOT: usize>(signal: HsaSignal) -> i64 {
    // SAFETY: that is its signature, and the program's argument.
    observe_signals(|| unsafe { get_original::<unsafe extern "C" fn(HsaSignal) -> i64>(SLOT)(signal) })
}

unsafe extern "C" fn wait_for_signal<const SLOT: usize>(
    signal: HsaSignal,
    condition: u32,
    value: i64,
    timeout: u64,
    wait_state: u32,
) -> i64 {
    type Wait = unsafe extern "C" fn(HsaSignal, u32, i64, u64, u32) -> i64;
    check_before_wait();
    let mut timeout = timeout;
    if may_be_referenced(signal)
        && let Some(hooks) = get_hooks()
    {
        let spin_ns = if wait_state == WAIT_BLOCKED { timeout.min(BLOCKED_SPIN_NS) } else { timeout };
        // SAFETY: the runtime is about to use the signal too.
        let elapsed_ns = unsafe { spin_and_retire(hooks, signal, condition, value, spin_ns) };
        if timeout != u64::MAX {
            timeout = timeout.saturating_sub(elapsed_ns);
        }
    }
    // SAFETY: that is its signature, and the program's arguments. The runtime's timestamps count nanoseconds.
    observe_signals(|| unsafe { get_original::<Wait>(SLOT)(signal, condition, value, timeout, wait_state) })
}

/// Where the runtime would spin, this thread forwards the signal itself, which saves the wake-up of the relay thread.
/// Returns the nanoseconds that have passed.
///
/// # Safety
/// The signal exists.
unsafe fn spin_and_retire(hooks: &Hooks, signal: HsaSignal, condition: u32, compare_value: i64, limit_ns: u64) -> u64 {
    let start = hooks.clock.get_timestamp();
    loop {
        flush_completions(hooks);
        // SAFETY: the caller guarantees the validity of the signal.
        let value = unsafe { load_value(signal) };
        // `hsa_signal_condition_t`. The runtime rejects any other.
        let is_satisfied = match condition {
            0 => value == compare_value,
            1 => value != compare_value,
            2 => value < compare_value,
            3 => value >= compare_value,
            _ => true,
        };
        let elapsed_ns = hooks.clock.get_timestamp().0.saturating_sub(start.0);
        if is_satisfied || elapsed_ns >= limit_ns || !may_be_referenced(signal) {
            return elapsed_ns;
        }
        hint::spin_loop();
    }
}

unsafe extern "C" fn wait_for_group<const SLOT: usize>(a: u64, b: u64, c: u64, d: u64, e: u64, f: u64) -> Status {
    check_before_wait();
    // SAFETY: the function takes six integers and pointers, and these are the program's.
    observe_signals(|| unsafe {
        get_original::<unsafe extern "C" fn(u64, u64, u64, u64, u64, u64) -> Status>(SLOT)(a, b, c, d, e, f)
    })
}

unsafe extern "C" fn wait_for_list<const SLOT: usize>(a: u64, b: u64, c: u64, d: u64, e: u64, f: u64, g: u64) -> u32 {
    type Wait = unsafe extern "C" fn(u64, u64, u64, u64, u64, u64, u64) -> u32;
    check_before_wait();
    // SAFETY: the function takes seven integers and pointers, and these are the program's.
    observe_signals(|| unsafe { get_original::<Wait>(SLOT)(a, b, c, d, e, f, g) })
}

type AsyncHandler = unsafe extern "C-unwind" fn(i64, *mut c_void) -> bool;

unsafe extern "C" fn set_async_handler(
    signal: HsaSignal,
    condition: u32,
    value: i64,
    handler: Option<AsyncHandler>,
    argument: *mut c_void,
) -> Status {
    /// The runtime calls a handler again only if it has returned `true`.
    unsafe extern "C-unwind" fn call_handler(value: i64, closure: *mut c_void) -> bool {
        flush_if_hooked();
        let closure = closure.cast::<(AsyncHandler, *mut c_void)>();
        // SAFETY: this is the box from below, with the program's handler and its argument.
        unsafe {
            let (handler, argument) = *closure;
            let is_repeated = handler(value, argument);
            if !is_repeated {
                drop(Box::from_raw(closure));
            }
            is_repeated
        }
    }
    type SetHandler = unsafe extern "C" fn(HsaSignal, u32, i64, Option<AsyncHandler>, *mut c_void) -> Status;
    // SAFETY: that is its signature. The arguments are the program's, or a handler with its own box.
    unsafe {
        let set_handler = Slot::hsa_amd_signal_async_handler.get_original::<SetHandler>();
        let is_synchronous = get_hooks().is_some_and(|hooks| hooks.is_synchronous.load(Relaxed));
        let (true, Some(handler)) = (is_synchronous, handler) else {
            return set_handler(signal, condition, value, handler, argument);
        };
        let closure = Box::into_raw(Box::new((handler, argument)));
        let status = set_handler(signal, condition, value, Some(call_handler), closure.cast());
        if status != Status::SUCCESS {
            drop(Box::from_raw(closure));
        }
        status
    }
}

unsafe extern "C" fn get_value_pointer(signal: HsaSignal, pointer: *mut *mut i64) -> Status {
    if get_hooks().is_some_and(|hooks| hooks.is_synchronous.load(Relaxed)) {
        RELAYS_ALL_SIGNALS.store(true, Relaxed);
    }
    type GetPointer = unsafe extern "C" fn(HsaSignal, *mut *mut i64) -> Status;
    // SAFETY: that is its signature, and the program's arguments.
    unsafe { Slot::hsa_amd_signal_value_pointer.get_original::<GetPointer>()(signal, pointer) }
}

unsafe extern "C" fn destroy_or_defer_signal(signal: HsaSignal) -> Status {
    if may_be_referenced(signal) && get_hooks().is_some() {
        let _blocked = BlockedSignals::new();
        if defer_destruction(signal) {
            return Status::SUCCESS;
        }
    }
    // SAFETY: the program has asked for this.
    unsafe { destroy_signal(signal) }
}
