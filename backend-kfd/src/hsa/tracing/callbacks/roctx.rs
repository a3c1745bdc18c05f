//! The program's own ranges and marks, through `roctxRegisterTracerCallback`.
//!
//! We never load roctx ourselves: the loader would bind later requests for its soname to our copy, whatever the
//! program's search path.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::{mem, ptr};

use rocscope_core::record::{Hook, LossCause, RangeStyle};
use rocscope_core::{Kind, Kinds};

use super::libraries::LoadedLibrary;
use super::ranges::{self, FreeRanges};
use super::slot::{Callback, CallbackSlot, NOT_TRACED, Setter, Takeover};
use crate::hsa::library::Library;
use crate::hsa::tracing::calls;
use crate::hsa::tracing::hooks::is_enabled;
use crate::hsa::tracing::losses::report_loss;

/// `ACTIVITY_DOMAIN_ROCTX`, and its `roctx_api_id_t`.
const DOMAIN: u32 = 6;
const MARK: u32 = 0;
const PUSH: u32 = 1;
const POP: u32 = 2;
const START: u32 = 3;
const STOP: u32 = 4;

const LIBRARY_STEM: &str = "libroctx64";

/// `roctx_api_data_t`.
#[repr(C)]
struct Data {
    message: *const c_char,
    id: u64,
}

/// One copy of the library. A process has several if, for example, a Python wheel brings its own.
struct Instance {
    /// Identifies the copy.
    data_address: OnceLock<usize>,
    slot: CallbackSlot,
    free_ranges: FreeRanges,
}

/// One for each of [`INSTANCES`], because a callback receives nothing that identifies its library.
const CALLBACKS: [Callback; 4] = [handle_call::<0>, handle_call::<1>, handle_call::<2>, handle_call::<3>];

static INSTANCES: [Instance; CALLBACKS.len()] =
    [const { Instance { data_address: OnceLock::new(), slot: CallbackSlot::new(), free_ranges: FreeRanges::new() } };
        _];

/// `librocprofiler-sdk-roctx` exports the same functions and has no callback. Calls that bind to it are not seen.
static HAS_SDK_LIBRARY: AtomicBool = AtomicBool::new(false);
/// The process has more copies of roctx than [`INSTANCES`], or one with no tracer callback.
static HAS_UNTRACED_COPY: AtomicBool = AtomicBool::new(false);

/// Takes the slot of each roctx library among `libraries`, if ranges are traced. Returns whether a library is new.
pub(super) fn install_callbacks(libraries: &[LoadedLibrary]) -> bool {
    if !is_enabled(Kind::Range) {
        return false;
    }
    let has_sdk_library = libraries.iter().any(|library| library.has_stem("librocprofiler-sdk-roctx"));
    let is_sdk_library_new = has_sdk_library && !HAS_SDK_LIBRARY.swap(true, Relaxed);
    take_slots(libraries) || is_sdk_library_new
}

/// Reports a loss and returns `true` if ranges are traced and one of `libraries` is a copy of roctx whose slot has not
/// been taken. It may have made ranges already.
pub(super) fn report_new_copy(libraries: &[LoadedLibrary]) -> bool {
    let has_new_copy = is_enabled(Kind::Range) && libraries.iter().any(is_new_copy);
    if has_new_copy {
        report_loss(Kinds::RANGE, None, LossCause::UntracedRanges);
    }
    has_new_copy
}

fn is_new_copy(library: &LoadedLibrary) -> bool {
    library.has_stem(LIBRARY_STEM)
        && INSTANCES.iter().all(|instance| instance.data_address.get() != Some(&library.zeroed_data.start))
}

/// Returns whether one of `libraries` is a new copy of roctx.
fn take_slots(libraries: &[LoadedLibrary]) -> bool {
    let mut has_new_copy = false;
    for loaded in libraries.iter().filter(|library| is_new_copy(library)) {
        let address = loaded.zeroed_data.start;
        let library = Library::open_loaded(&loaded.path);
        let setter = library.map_or(ptr::null(), |library| library.find_symbol("roctxRegisterTracerCallback"));
        if setter.is_null() {
            has_new_copy |= !HAS_UNTRACED_COPY.swap(true, Relaxed);
            continue;
        }
        let claim = |instance: &Instance| *instance.data_address.get_or_init(|| address) == address;
        has_new_copy |= match INSTANCES.iter().position(claim) {
            // SAFETY: that is the signature of `setter`, and `Library::open_loaded` has pinned the library.
            Some(index) => unsafe {
                let setter = mem::transmute::<*const c_void, Setter>(setter);
                INSTANCES[index].slot.register_callback(setter, loaded.zeroed_data.clone(), CALLBACKS[index])
            },
            None => !HAS_UNTRACED_COPY.swap(true, Relaxed),
        };
    }
    has_new_copy
}

pub(super) fn report_limitations() {
    if HAS_SDK_LIBRARY.load(Relaxed) || INSTANCES.iter().any(|instance| instance.slot.has_conflict()) {
        report_conflict();
    }
    if HAS_UNTRACED_COPY.load(Relaxed) {
        report_loss(Kinds::RANGE, None, LossCause::UntracedRanges);
    }
}

pub(super) fn check_slots() {
    for Instance { slot, .. } in &INSTANCES {
        if slot.is_displaced()
            && is_enabled(Kind::Range)
            && slot.restore_callback(ranges::invalidate_stacks) == Some(Takeover::New)
        {
            report_conflict();
        }
    }
}

fn report_conflict() {
    report_loss(Kinds::RANGE, None, LossCause::HookConflict(Hook::RoctxCallback));
}

unsafe extern "C" fn handle_call<const INDEX: usize>(domain: u32, operation: u32, data: *mut c_void) -> c_int {
    // SAFETY: these are roctx's arguments.
    unsafe { INSTANCES[INDEX].handle_call(domain, operation, data) }
}

impl Instance {
    #[inline(never)]
    unsafe fn handle_call(&self, domain: u32, operation: u32, data: *mut c_void) -> c_int {
        // SAFETY: these are roctx's arguments.
        let Some(other_result) = (unsafe { self.slot.forward_call(domain, operation, data) }) else {
            return NOT_TRACED;
        };
        if domain != DOMAIN || data.is_null() {
            return other_result;
        }
        // SAFETY: roctx passes a zero-initialized union with a message or an id, or with both for `START`.
        let Data { message, id } = unsafe { data.cast::<Data>().read() };
        calls::run_call_hook(|hooks, state| {
            let begin = |style| {
                if !is_enabled(Kind::Range) {
                    return None;
                }
                // SAFETY: the message of an operation that begins a range is null or a C string.
                let text = if message.is_null() { c"" } else { unsafe { CStr::from_ptr(message) } }.to_string_lossy();
                hooks.tracer.begin_range(state.get_ids(), state.nesting.get().parent, style, &text, &hooks.clock)
            };
            match operation {
                MARK => begin(RangeStyle::Mark)?.end(&hooks.clock),
                PUSH => ranges::push_range(state, || begin(RangeStyle::Nested)),
                POP => ranges::pop_range(state)?.end(&hooks.clock),
                START => self.free_ranges.insert_range(id, begin(RangeStyle::Free)),
                STOP => self.free_ranges.remove_range(id)?.end(&hooks.clock),
                _ => {}
            }
            Some(())
        });
        0
    }
}
