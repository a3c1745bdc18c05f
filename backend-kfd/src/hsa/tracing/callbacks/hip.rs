//! HIP calls, through `hipRegisterTracerCallback`.

use std::cell::UnsafeCell;
use std::ffi::{CStr, c_char, c_int, c_void};
use std::mem::{self, ManuallyDrop, MaybeUninit};
use std::ops::Range;
use std::ptr;
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use rocscope_core::record::{Api, Hook, LossCause};
use rocscope_core::tracing::{CallSite, Function, OpenCall};
use rocscope_core::{Kind, Kinds};

use super::libraries::LoadedLibrary;
use super::slot::{CallbackSlot, NOT_TRACED, Setter, Takeover};
use crate::hsa::library::Library;
use crate::hsa::tracing::calls::{self, Nesting, NestingGuard};
use crate::hsa::tracing::hooks::is_enabled;
use crate::hsa::tracing::losses::report_loss;

/// Above the ids of every release so far, which end near 500.
pub(in crate::hsa::tracing) const MAX_HIP_FUNCTIONS: u32 = 1024;
/// `ACTIVITY_DOMAIN_HIP_API`.
const DOMAIN: u32 = 3;
/// The result of a callback that has initialized the [`TraceData`].
const TRACED: c_int = 0;

/// The id and the name of the function with the largest arguments in HIP 6.0 to 7.2.
const LARGEST_FUNCTION: (usize, &str) = (365, "hipChooseDeviceR0600");
/// `HIP_API_ID_LAST` of HIP 7.2, the newest release whose [`TraceData`] has been verified.
const LAST_VERIFIED_ID: usize = 449;

type PhaseCallback = Option<unsafe extern "C" fn(u32, *mut TraceData)>;

/// `hip_api_trace_data_t`, on the stack of the HIP function.
#[repr(C)]
struct TraceData {
    correlation_id: u64,
    /// The phase, the union of all functions' arguments, and three words of roctracer's.
    _unused: MaybeUninit<[u64; 191]>,
    enter: PhaseCallback,
    exit: PhaseCallback,
}

const _: () = assert!(mem::offset_of!(TraceData, enter) == 1536);

struct Hip {
    names: Vec<Option<&'static str>>,
    has_verified_layout: bool,
    setter: Setter,
    zeroed_data: Range<usize>,
}

static HIP: OnceLock<Hip> = OnceLock::new();
/// The process has a second copy of HIP, or one with no tracer callback.
static HAS_UNTRACED_COPY: AtomicBool = AtomicBool::new(false);
static SLOT: CallbackSlot = CallbackSlot::new();

impl Hip {
    fn load(loaded: &LoadedLibrary) -> Option<Self> {
        let library = Library::open_loaded(&loaded.path)?;
        let (setter, get_name) = (library.find_symbol("hipRegisterTracerCallback"), library.find_symbol("hipApiName"));
        if setter.is_null() || get_name.is_null() {
            return None;
        }
        // SAFETY: these are the two functions' signatures. The names are static, and the library stays loaded.
        unsafe {
            let get_name = mem::transmute::<*const c_void, unsafe extern "C" fn(u32) -> *const c_char>(get_name);
            let get_text = |id| get_name(id).as_ref().and_then(|text| CStr::from_ptr(text).to_str().ok());
            let names: Vec<_> =
                (0..MAX_HIP_FUNCTIONS).map(|id| get_text(id).filter(|&name| name != "unknown")).collect();
            Some(Self {
                has_verified_layout: has_verified_layout(&names),
                names,
                setter: mem::transmute::<*const c_void, Setter>(setter),
                zeroed_data: loaded.zeroed_data.clone(),
            })
        }
    }

    #[inline]
    fn get_function(&self, operation: u32) -> Option<Function> {
        Some(Function { name: (*self.names.get(operation as usize)?)?, parameters: &[] })
    }
}

/// Whether a library with the functions `names` has our [`TraceData`].
///
/// HIP generates the ids and the argument union from one list of functions. It keeps ids between releases, and gives
/// a function a new id when a structure that it takes changes. So the ids identify the API version, and the size of
/// the union with it. `hipRuntimeGetVersion` is unusable here: it initializes HIP, which deadlocks inside `OnLoad`,
/// and it resets the thread's last error.
fn has_verified_layout(names: &[Option<&str>]) -> bool {
    let (id, name) = LARGEST_FUNCTION;
    names[id] == Some(name) && names[LAST_VERIFIED_ID + 1..].iter().all(Option::is_none)
}

/// Finds HIP among `libraries`, and takes its slot if HIP calls are traced. Returns whether this call took the
/// slot, or found a copy of HIP that cannot be traced.
pub(super) fn install_callback(libraries: &[LoadedLibrary]) -> bool {
    let list_copies = || libraries.iter().filter(|library| library.has_stem("libamdhip64"));
    if HIP.get().is_none()
        && let Some(hip) = list_copies().find_map(Hip::load)
    {
        _ = HIP.set(hip);
    }
    let has_untraced_copy = list_copies().count() > usize::from(HIP.get().is_some());
    let is_untraced_copy_new = has_untraced_copy && !HAS_UNTRACED_COPY.swap(true, Relaxed);
    let Some(hip) = HIP.get() else { return is_untraced_copy_new };
    let callback = if hip.has_verified_layout { enter_call } else { report_entry };
    // SAFETY: `Hip::load` has pinned the library.
    let is_slot_new =
        is_enabled(Kind::HipCall) && unsafe { SLOT.register_callback(hip.setter, hip.zeroed_data.clone(), callback) };
    is_slot_new || is_untraced_copy_new
}

pub(super) fn report_limitations() {
    if SLOT.has_conflict() {
        report_conflict();
    }
    if HAS_UNTRACED_COPY.load(Relaxed) {
        report_loss(Kinds::HIP_CALL, None, LossCause::UntracedCalls);
    }
    if HIP.get().is_some_and(|hip| !hip.has_verified_layout) {
        report_loss(Kinds::HIP_CALL, None, LossCause::MissingHipDurations);
    }
}

pub(super) fn has_slot() -> bool {
    SLOT.is_taken()
}

#[inline]
pub(super) fn is_displaced() -> bool {
    SLOT.is_displaced()
}

pub(super) fn check_slot() {
    if SLOT.is_displaced() && is_enabled(Kind::HipCall) && SLOT.restore_callback(|| {}) == Some(Takeover::New) {
        report_conflict();
    }
}

fn report_conflict() {
    report_loss(Kinds::HIP_CALL, None, LossCause::HookConflict(Hook::HipCallback));
}

#[inline]
pub(in crate::hsa::tracing) fn get_hip_function(operation: u32) -> Option<Function> {
    HIP.get()?.get_function(operation)
}

#[inline(always)]
fn create_site(operation: u32, name: &'static str) -> CallSite<'static> {
    CallSite { api: Api::Hip, operation, function: Function { name, parameters: &[] }, values: &[], memory: &() }
}

/// A traced call between its entry and its exit.
struct Frame {
    call: OpenCall,
    nesting_guard: NestingGuard,
    name: &'static str,
    /// The phase callbacks of the profiler that we forward to.
    other_enter: PhaseCallback,
    other_exit: PhaseCallback,
}

/// The frames of a thread. It has no destructor, because exit handlers make HIP calls too. Frames are initialized in
/// place, because moving them is a large part of the cost of a call.
struct FrameStack {
    depth: usize,
    outermost: MaybeUninit<Frame>,
    /// Few HIP functions call others. The allocation is freed when the last nested call ends.
    nested: ManuallyDrop<Vec<MaybeUninit<Frame>>>,
}

thread_local! {
    static FRAMES: UnsafeCell<FrameStack> = const {
        let nested = ManuallyDrop::new(Vec::new());
        UnsafeCell::new(FrameStack { depth: 0, outermost: MaybeUninit::uninit(), nested })
    };
}

impl FrameStack {
    /// Returns the calling thread's stack. A reference to it must not be used after a callback, which may call HIP.
    #[inline(always)]
    fn get_current() -> *mut Self {
        FRAMES.with(UnsafeCell::get)
    }

    /// Adds a frame, which the caller must initialize.
    #[inline(always)]
    fn push(&mut self) -> &mut MaybeUninit<Frame> {
        self.depth += 1;
        if self.depth == 1 { &mut self.outermost } else { self.nested.push_mut(MaybeUninit::uninit()) }
    }

    /// Removes the innermost frame, which the caller must have moved out.
    #[inline(always)]
    fn pop(&mut self) {
        self.depth -= 1;
        match self.depth {
            0 => {}
            1 => *self.nested = Vec::new(),
            depth => self.nested.truncate(depth - 1),
        }
    }

    #[inline(always)]
    fn get_innermost(&mut self) -> Option<&mut Frame> {
        let frame = if self.depth == 1 { &mut self.outermost } else { self.nested.last_mut()? };
        // SAFETY: the caller of `push` has initialized it.
        Some(unsafe { frame.assume_init_mut() })
    }
}

/// The tracer callback for a release with a verified [`TraceData`].
unsafe extern "C" fn enter_call(domain: u32, operation: u32, data: *mut c_void) -> c_int {
    // SAFETY: these are HIP's arguments.
    let Some(other_result) = (unsafe { SLOT.forward_call(domain, operation, data) }) else { return NOT_TRACED };
    if domain != DOMAIN || data.is_null() {
        return other_result;
    }
    let Some(Function { name, .. }) = get_hip_function(operation) else { return other_result };
    let Some((call, nesting_guard)) = calls::enter_call(&create_site(operation, name)) else { return other_result };
    let data = data.cast::<TraceData>();
    // SAFETY: `data` is a `TraceData` that lasts until HIP has called `exit`. It is uninitialized unless the other
    // profiler returned `TRACED`.
    unsafe {
        let (mut other_enter, mut other_exit) = (None, None);
        if other_result == TRACED {
            other_enter = (*data).enter;
            other_exit = (*data).exit;
        } else {
            (*data).correlation_id = 0;
        }
        (*data).enter = if other_enter.is_some() { Some(forward_enter_phase) } else { None };
        (*data).exit = Some(exit_call);
        let frame = (*FrameStack::get_current()).push().as_mut_ptr();
        (&raw mut (*frame).call).write(call);
        (&raw mut (*frame).nesting_guard).write(nesting_guard);
        (&raw mut (*frame).name).write(name);
        (&raw mut (*frame).other_enter).write(other_enter);
        (&raw mut (*frame).other_exit).write(other_exit);
    }
    TRACED
}

/// Runs the other profiler's `enter`. roctracer chooses its `exit` there, which would replace rocscope's.
unsafe extern "C" fn forward_enter_phase(operation: u32, data: *mut TraceData) {
    // SAFETY: HIP passes the data that `enter_call` and the other profiler have initialized. The frame is looked up
    // again after the other profiler's code, which may make HIP calls.
    unsafe {
        let frame = (*FrameStack::get_current()).get_innermost();
        let Some(&mut Frame { other_enter: Some(other_enter), other_exit, .. }) = frame else { return };
        let own_exit = mem::replace(&mut (*data).exit, other_exit);
        other_enter(operation, data);
        let other_exit = mem::replace(&mut (*data).exit, own_exit);
        if let Some(frame) = (*FrameStack::get_current()).get_innermost() {
            frame.other_exit = other_exit;
        }
    }
}

unsafe extern "C" fn exit_call(operation: u32, data: *mut TraceData) {
    // SAFETY: `pop` discards the frame whose fields are moved out. HIP would have called `other_exit` with `data`.
    unsafe {
        let frames = FrameStack::get_current();
        let Some(frame) = (*frames).get_innermost() else { return };
        let (site, other_exit) = (create_site(operation, frame.name), frame.other_exit);
        calls::exit_call(ptr::read(&frame.call), ptr::read(&frame.nesting_guard), &site, None);
        (*frames).pop();
        if let Some(other_exit) = other_exit {
            other_exit(operation, data);
        }
    }
}

/// The tracer callback for any other release. It never accesses `data`, so it sees no exit: a call has no duration,
/// and a kernel belongs to the latest HIP call of its thread, if that was traced.
unsafe extern "C" fn report_entry(domain: u32, operation: u32, data: *mut c_void) -> c_int {
    // SAFETY: these are HIP's arguments.
    let Some(other_result) = (unsafe { SLOT.forward_call(domain, operation, data) }) else { return NOT_TRACED };
    if domain == DOMAIN {
        let mut call = None;
        if let Some(site) = get_hip_function(operation).map(|function| create_site(operation, function.name))
            && let Some((open, nesting_guard)) = calls::enter_call(&site)
        {
            call = Some(open.id());
            calls::exit_call(open, nesting_guard, &site, None);
        }
        calls::run_call_hook(|_, state| Some(state.nesting.replace(Nesting { call, ..state.nesting.get() })));
    }
    other_result
}
