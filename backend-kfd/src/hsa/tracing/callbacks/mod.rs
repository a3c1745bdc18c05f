//! HIP calls and roctx ranges, which arrive through the tracer callbacks of those libraries.
//!
//! Each library has one callback slot, shared with other profilers, and no notification when a library is loaded or a
//! slot changes. So the rest of the backend calls the functions here at points where either may have happened. They
//! may report a loss, which runs user callbacks: the caller must hold no lock.

mod hip;
mod libraries;
mod monitor;
mod ranges;
mod roctx;
mod slot;

use std::time::{Duration, SystemTime};

pub(super) use hip::{MAX_HIP_FUNCTIONS, get_hip_function};
pub(super) use ranges::report_open_ranges;
use rocscope_core::Kind;

use super::calls::{Scope, with_thread_state};
use super::hooks::{get_hooks, is_enabled};
use super::threads::{WorkerThread, run_on_large_stack};

/// The longest wait for the thread that opens a new roctx library. It needs the dynamic loader's lock, which a
/// library's constructor may hold until the calling thread has finished.
const LOADER_TIMEOUT: Duration = Duration::from_millis(500);

/// Reads the names of HIP's functions, and takes the slots that the running contexts need. Reports the conflicts that
/// still apply, for a context that has just started.
pub(super) fn install_callbacks() {
    if get_hooks().is_none() {
        return;
    }
    let libraries = libraries::list_libraries();
    hip::install_callback(&libraries);
    roctx::install_callbacks(&libraries);
    check_slots();
    start_hip_tracing();
    roctx::report_limitations();
}

/// Looks for libraries that were loaded since the last call, and for slots that another profiler has taken.
pub(crate) fn check_libraries() {
    if get_hooks().is_none() {
        return;
    }
    if libraries::has_new_libraries() {
        run_on_large_stack(|| {
            let libraries = libraries::list_libraries();
            if hip::install_callback(&libraries) {
                start_hip_tracing();
            }
            if roctx::report_new_copy(&libraries)
                && let Ok(installer) = WorkerThread::spawn_thread(c"rocscope-roctx", install_late_roctx)
            {
                installer.join_until(SystemTime::now() + LOADER_TIMEOUT);
            } else {
                install_late_roctx();
            }
        });
    }
    check_slots();
}

/// Calls [`check_libraries`] if the program itself is about to wait for the GPU, and ranges or HIP calls are traced.
#[inline]
pub(super) fn check_before_wait() {
    if (is_enabled(Kind::Range) || is_enabled(Kind::HipCall)) && is_in_program() {
        check_libraries();
    }
}

/// Takes back HIP's slot if another profiler has replaced or cleared it. Otherwise it costs three loads.
#[inline]
pub(super) fn check_hip_slot() {
    if hip::is_displaced() && is_in_program() {
        hip::check_slot();
    }
}

fn install_late_roctx() {
    if roctx::install_callbacks(&libraries::list_libraries()) {
        roctx::report_limitations();
    }
}

fn is_in_program() -> bool {
    with_thread_state(|state| state.scope.get()) == Scope::Program
}

fn start_hip_tracing() {
    if is_enabled(Kind::HipCall) {
        hip::report_limitations();
        if hip::has_slot() {
            monitor::start_monitor(check_slots);
        }
    }
}

fn check_slots() {
    hip::check_slot();
    roctx::check_slots();
}
