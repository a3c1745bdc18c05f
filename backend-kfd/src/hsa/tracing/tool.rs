//! Loading and unloading as a tool of the HSA runtime.

use std::any::Any;
use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, Once};

use rocscope_core::Kinds;
use rocscope_core::record::LossCause;

use super::borrowed_counters::detach_all_counters;
use super::calls::{self, Scope, run_in_scope, with_thread_state};
use super::hooks::{NOT_HOOKED, create_hooks, disable_hooks, get_hooks};
use super::table::{Slot, Tables, list_next_functions};
use super::threads::{BlockedSignals, run_on_large_stack};
use super::{callbacks, dispatch, kernels, losses, wrappers};
use crate::hsa::abi::Status;
use crate::hsa::library::{Library, find_library_path};
use crate::sync::lock;

/// The result of the tool's `setup`.
static TOOL_STATE: Mutex<Option<Box<dyn Any + Send>>> = Mutex::new(None);

/// Makes a `cdylib` into a tool that the HSA runtime loads, through `HSA_TOOLS_LIB` or because it is loaded already.
///
/// `setup` runs inside the program's first `hsa_init`. What it returns is kept until the runtime shuts down or the
/// program's exit handlers have run, and is then dropped. Before that, its contexts receive loss records for the
/// kernels that have not completed and the ranges that are still open. A child that is forked meanwhile neither traces
/// nor drops it.
///
/// ```no_run
/// use rocscope_backend_kfd::Kfd;
/// use rocscope_core::{Buffer, Kinds, Profiler, Result};
///
/// fn setup() -> Result<Profiler<Kfd>> {
///     let profiler = Profiler::new(Kfd::new()?);
///     let buffer = Buffer::builder().callback(|batch| eprintln!("{batch:#?}")).build(1024)?;
///     profiler.context().trace(Kinds::DISPATCH, &buffer).start()?;
///     Ok(profiler)
/// }
///
/// rocscope_backend_kfd::tool!(|| setup().inspect_err(|error| eprintln!("not tracing: {error}")));
/// ```
#[macro_export]
macro_rules! tool {
    ($setup:expr) => {
        #[allow(unsafe_code, non_snake_case)]
        const _: () = {
            #[unsafe(no_mangle)]
            static HSA_AMD_TOOL_PRIORITY: u32 = 50;

            #[unsafe(no_mangle)]
            unsafe extern "C" fn OnLoad(table: *mut ::core::ffi::c_void) -> bool {
                let setup = $setup;
                let load = move || $crate::ToolGuard::from_setup(setup);
                // SAFETY: the runtime passes its table, and calls `OnUnload` since this returns true.
                unsafe { $crate::on_load(table, load) };
                true
            }

            #[unsafe(no_mangle)]
            extern "C" fn OnUnload() {
                // SAFETY: this is `OnUnload`.
                unsafe { $crate::on_unload() };
            }
        };
    };
}

/// The state of a [`tool!`](crate::tool). Before that is dropped, this reports the work that will get no record.
#[doc(hidden)]
#[derive(Debug)]
pub struct ToolGuard<T>(T);

impl<T> ToolGuard<T> {
    /// Wraps the result of `setup`.
    pub fn from_setup(setup: impl FnOnce() -> T) -> Self {
        Self(setup())
    }
}

impl<T> Drop for ToolGuard<T> {
    fn drop(&mut self) {
        let kernel_count = dispatch::count_pending_kernels();
        if kernel_count > 0 {
            losses::report_loss(Kinds::DISPATCH, None, LossCause::UnfinishedKernels(kernel_count));
        }
        callbacks::report_open_ranges();
    }
}

/// Installs the hooks and runs `setup`, for a library that has its own `OnLoad`. Others use [`tool!`](crate::tool).
///
/// If the runtime's tables are not supported, `setup` still runs, and starting a tracing context returns the reason.
///
/// # Safety
/// Call it from `OnLoad` with the first argument, and call [`on_unload`] from `OnUnload`.
pub unsafe fn on_load<T: Send + 'static>(table: *mut c_void, setup: impl FnOnce() -> T) {
    // Threads that `setup` starts inherit the mask, and so receive none of the program's signals.
    let _blocked = BlockedSignals::new();
    run_on_large_stack(|| {
        create_hooks();
        let Some(hooks) = get_hooks() else { return };
        if lock(&hooks.status).is_ok() {
            return;
        }
        pin_library_and_handle_forks();
        hooks.is_loaded.store(true, Relaxed);
        hooks.is_synchronous.store(false, Relaxed);
        *lock(&hooks.allowed_kinds) = Kinds::RUNTIME;
        losses::reset_losses();
        // SAFETY: the caller guarantees the validity of the table.
        *lock(&hooks.status) = unsafe { Tables::read(table) }.map(drop);
        if let Ok(tool_state) = run_in_scope(Scope::Profiler, || catch_unwind(AssertUnwindSafe(setup))) {
            *lock(&TOOL_STATE) = Some(Box::new(tool_state));
        }
        // SAFETY: as above.
        if let Ok(tables) = unsafe { Tables::read(table) } {
            let allowed_kinds = *lock(&hooks.allowed_kinds);
            install_hooks(tables, table, allowed_kinds);
        }
    });
}

/// `root` is the address of the runtime's table.
fn install_hooks(tables: Tables<'_>, root: *const c_void, allowed_kinds: Kinds) {
    Slot::hsa_init.replace_function(initialize_runtime as _);
    Slot::hsa_shut_down.replace_function(shut_down_runtime as _);
    dispatch::replace_functions(root);
    kernels::replace_functions();
    let hsa_kinds = Kinds::HSA_CALL | Kinds::HSA_AMD_CALL;
    if allowed_kinds.intersects(hsa_kinds) {
        let unwrapped_kinds = if tables.has_unknown_slots { Kinds::HSA_AMD_CALL } else { Kinds::empty() };
        tables.install_functions(&wrappers::list_wrappers());
        losses::report_unwrapped_calls(unwrapped_kinds);
    } else {
        tables.install_functions(&list_next_functions());
        losses::report_unwrapped_calls(hsa_kinds);
    }
}

/// Reports the kernels that have not finished, drops what `setup` returned, and releases the runtime.
///
/// # Safety
/// Call it from `OnUnload` only. It frees signals and counter buffers that the packets of a live queue refer to.
pub unsafe fn on_unload() {
    let Some(hooks) = get_hooks() else { return };
    run_on_large_stack(|| {
        run_in_scope(Scope::Profiler, || dispatch::close_all_queues(hooks));
        if is_outside_hooks() {
            drop_tool_state();
        } else {
            std::mem::forget(lock(&TOOL_STATE).take());
        }
        *lock(&hooks.status) = Err(NOT_HOOKED);
        detach_all_counters();
        kernels::clear_loaded_kernels();
    });
    hooks.is_loaded.store(false, Relaxed);
}

/// It is false if `exit` was called from a callback, or from a signal handler that interrupted one of our hooks. This
/// thread may then hold a lock that the tool's destructors need. Some HIP releases shut the runtime down within `exit`.
fn is_outside_hooks() -> bool {
    with_thread_state(|thread| thread.scope.get()) == Scope::Program
}

fn drop_tool_state() {
    let tool_state = lock(&TOOL_STATE).take();
    let _ = run_in_scope(Scope::Profiler, || catch_unwind(AssertUnwindSafe(|| drop(tool_state))));
}

/// Most programs never shut the runtime down. A library's finalizer runs after the program's exit handlers, which may
/// launch kernels, and after the destructors of the libraries that loaded the runtime.
#[used]
#[unsafe(link_section = ".fini_array")]
static FINALIZER: extern "C" fn() = finalize_tool;

extern "C" fn finalize_tool() {
    if !get_hooks().is_some_and(|hooks| hooks.is_loaded.load(Relaxed)) {
        return;
    }
    if is_outside_hooks() {
        let _blocked = BlockedSignals::new();
        run_on_large_stack(|| {
            dispatch::deliver_completed_kernels();
            drop_tool_state();
        });
    }
}

fn pin_library_and_handle_forks() {
    extern "C" fn handle_fork_in_child() {
        calls::clear_thread_ids();
        // A launcher may start the runtime to count the GPUs, and shut it down before it forks its workers.
        if get_hooks().is_some_and(|hooks| hooks.is_loaded.load(Relaxed)) {
            disable_hooks();
        }
    }
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        // The runtime closes its tools as it shuts down, but HIP and the C library keep pointers to our code.
        if let Some(path) = find_library_path(handle_fork_in_child as _) {
            Library::open_loaded(&path);
        }
        // SAFETY: the handler takes no arguments, and stays loaded.
        unsafe { libc::pthread_atfork(None, None, Some(handle_fork_in_child)) };
    });
}

/// In a program that used HSA first, a later `hsa_init` indicates that HIP may have been loaded.
unsafe extern "C" fn initialize_runtime() -> Status {
    callbacks::check_libraries();
    // SAFETY: that is its signature.
    unsafe { Slot::hsa_init.get_original::<unsafe extern "C" fn() -> Status>()() }
}

/// From ROCm 7, the runtime cannot convert timestamps once its shutdown has begun, which includes `OnUnload`.
unsafe extern "C" fn shut_down_runtime() -> Status {
    dispatch::deliver_completed_kernels();
    // SAFETY: that is its signature.
    unsafe { Slot::hsa_shut_down.get_original::<unsafe extern "C" fn() -> Status>()() }
}
