//! The per-thread tracing state, and the tracing of an HSA call.

use std::cell::Cell;
use std::{mem, process, ptr};

use rocscope_core::record::Thread;
use rocscope_core::tracing::{CallSite, Memory, OpenCall, Scalar};
use rocscope_core::{CorrelationId, Pid, Tid};

use super::hooks::{Hooks, get_hooks};
use super::table::{ENTRIES, Slot};

const MAX_ARGUMENTS: usize = 10;

#[derive(Clone, Copy)]
pub(super) struct Nesting {
    /// The innermost call or range.
    pub parent: Option<CorrelationId>,
    /// The outermost call. Kernels are attributed to it.
    pub call: Option<CorrelationId>,
}

pub(super) struct ThreadState {
    ids: Cell<Option<Thread>>,
    pub nesting: Cell<Nesting>,
    pub scope: Cell<Scope>,
}

/// The kind of code that a thread is running. Only the program's calls are traced, so that callbacks do not recurse.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Scope {
    Program,
    /// The report of a call or a range. A signal handler that interrupts it runs in this scope too.
    CallHook,
    /// A tool's setup and teardown, or the report of a loss.
    Profiler,
    /// The submission or the completion of kernels, with asynchronous signals blocked.
    Dispatch,
}

thread_local! {
    // It has no destructor, so it is accessible for as long as the thread runs.
    static STATE: ThreadState = const {
        ThreadState {
            ids: Cell::new(None),
            nesting: Cell::new(Nesting { parent: None, call: None }),
            scope: Cell::new(Scope::Program),
        }
    };
}

impl ThreadState {
    #[inline]
    pub(super) fn get_ids(&self) -> Thread {
        self.ids.get().unwrap_or_else(|| self.read_ids())
    }

    #[cold]
    fn read_ids(&self) -> Thread {
        let tid = rustix::thread::gettid().as_raw_pid();
        let thread = Thread { pid: Pid(process::id()), tid: Tid(tid as u32) };
        self.ids.set(Some(thread));
        thread
    }
}

pub(crate) fn get_current_thread() -> Thread {
    STATE.with(ThreadState::get_ids)
}

/// Clears the cached pid and tid, which change in a forked child.
pub(super) fn clear_thread_ids() {
    STATE.with(|state| state.ids.set(None));
}

#[inline(always)]
pub(super) fn with_thread_state<R>(function: impl FnOnce(&ThreadState) -> R) -> R {
    // Unlike `STATE.with(function)`, this inlines `function`, which saves copies of its captures and its result.
    // SAFETY: `STATE` has no destructor, so it lasts as long as the thread.
    function(unsafe { &*STATE.with(ptr::from_ref) })
}

/// Runs `function` in `scope`, or in the current scope if that is higher.
#[inline(always)]
pub(super) fn run_in_scope<R>(scope: Scope, function: impl FnOnce() -> R) -> R {
    with_thread_state(|state| {
        let previous_scope = state.scope.replace(scope.max(state.scope.get()));
        let result = function();
        state.scope.set(previous_scope);
        result
    })
}

/// Runs `function` in [`Scope::CallHook`]. Returns `None` without running it if the thread is in profiler code.
#[inline(always)]
pub(super) fn run_call_hook<R>(function: impl FnOnce(&Hooks, &ThreadState) -> Option<R>) -> Option<R> {
    let hooks = get_hooks()?;
    with_thread_state(
        #[inline(always)]
        |state| {
            if state.scope.get() != Scope::Program {
                return None;
            }
            state.scope.set(Scope::CallHook);
            let result = function(hooks, state);
            state.scope.set(Scope::Program);
            result
        },
    )
}

/// Restores the thread's nesting when a call returns or unwinds.
pub(super) struct NestingGuard {
    /// Saves two lookups of the thread-local, and makes this type `!Send`.
    state: *const ThreadState,
    outer_nesting: Nesting,
}

impl NestingGuard {
    #[inline(always)]
    fn get_state(&self) -> &ThreadState {
        // SAFETY: it is this thread's `STATE`.
        unsafe { &*self.state }
    }
}

impl Drop for NestingGuard {
    #[inline(always)]
    fn drop(&mut self) {
        self.get_state().nesting.set(self.outer_nesting);
    }
}

#[inline(always)]
pub(super) fn enter_call(site: &CallSite<'_>) -> Option<(OpenCall, NestingGuard)> {
    run_call_hook(
        #[inline(always)]
        |hooks, state| {
            let outer_nesting = state.nesting.get();
            let open = hooks.tracer.enter(state.get_ids(), outer_nesting.parent, site, &hooks.clock)?;
            state.nesting.set(Nesting { parent: Some(open.id()), call: outer_nesting.call.or(Some(open.id())) });
            Some((open, NestingGuard { state, outer_nesting }))
        },
    )
}

#[inline(always)]
pub(super) fn exit_call(open: OpenCall, nesting_guard: NestingGuard, site: &CallSite<'_>, result: Option<u64>) {
    let Some(hooks) = get_hooks() else {
        // The call forked, and this is the child.
        return mem::forget(open);
    };
    let scope = &nesting_guard.get_state().scope;
    let previous_scope = scope.replace(Scope::CallHook);
    open.exit(site, result, &hooks.clock);
    scope.set(previous_scope);
}

/// Calls the function of `slot`, and reports the call to the contexts that trace it.
///
/// # Safety
/// `values` must be valid arguments for the function.
#[inline(never)]
pub(super) unsafe fn trace_call(slot: Slot, values: &[u64]) -> u64 {
    let entry = &ENTRIES[slot as usize];
    let site = CallSite {
        api: slot.get_api(),
        operation: slot.get_operation(),
        function: entry.function,
        values,
        memory: &ProcessMemory,
    };
    let nesting_guard = enter_call(&site);
    let [a, b, c, d, e, f, g, h, i, j]: [u64; MAX_ARGUMENTS] = std::array::from_fn(|n| *values.get(n).unwrap_or(&0));
    type Next = unsafe extern "C-unwind" fn(u64, u64, u64, u64, u64, u64, u64, u64, u64, u64) -> u64;
    // SAFETY: on x86-64 and AArch64, the caller cleans up the stack, so the callee ignores additional arguments.
    let raw_result =
        unsafe { mem::transmute::<*mut std::ffi::c_void, Next>(slot.get_next())(a, b, c, d, e, f, g, h, i, j) };
    if let Some((open, nesting_guard)) = nesting_guard {
        let result = match entry.result {
            Scalar::Opaque => None,
            Scalar::Unsigned(4) => Some(u64::from(raw_result as u32)),
            _ => Some(raw_result),
        };
        exit_call(open, nesting_guard, &site, result);
    }
    raw_result
}

/// Reads this process's memory with `process_vm_readv`, so that an invalid pointer is an error instead of a fault.
struct ProcessMemory;

impl Memory for ProcessMemory {
    fn read(&self, address: u64, destination: &mut [u8]) -> bool {
        let local = libc::iovec { iov_base: destination.as_mut_ptr().cast(), iov_len: destination.len() };
        let remote = libc::iovec { iov_base: address as _, iov_len: destination.len() };
        // SAFETY: `local` is the slice, and the kernel checks `remote`.
        unsafe { libc::process_vm_readv(process::id() as _, &local, 1, &remote, 1, 0) == destination.len() as isize }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn invalid_pointer_is_rejected_and_valid_pointer_is_read() {
        let value = 0x0102_0304_u32;
        let mut bytes = [0; 4];
        assert!(ProcessMemory.read(&raw const value as u64, &mut bytes));
        assert_eq!(bytes, value.to_ne_bytes());
        assert!(!ProcessMemory.read(8, &mut bytes));
    }

    #[test]
    fn max_arguments_matches_the_longest_parameter_list() {
        assert_eq!(ENTRIES.iter().map(|entry| entry.function.parameters.len()).max(), Some(MAX_ARGUMENTS));
    }
}
