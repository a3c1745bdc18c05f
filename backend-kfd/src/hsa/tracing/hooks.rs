//! The state that all hooks share. It is global because the runtime's functions take no user pointer.

use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr};
use std::sync::{Mutex, Once};

use rocscope_core::tracing::Tracer;
use rocscope_core::{Agent, Error, ErrorKind, Kind, Kinds, Result};

use crate::clock::HostClock;

pub(super) const NOT_HOOKED: Error = Error::new(
    ErrorKind::NotLoaded,
    "tracing begins in the HSA runtime's OnLoad; see `rocscope_backend_kfd::tool!` and HSA_TOOLS_LIB",
);

/// Null before the first `OnLoad`, and in a child that was forked while the hooks were loaded. There our threads do not
/// exist, and our locks may never be released.
static HOOKS: AtomicPtr<Hooks> = AtomicPtr::new(ptr::null_mut());

pub(super) struct Hooks {
    pub tracer: Tracer,
    pub clock: HostClock,
    /// `Ok` between `OnLoad` and `OnUnload`; otherwise the reason why the hooks are not installed.
    pub status: Mutex<Result<()>>,
    /// The agents of the backend that is attached to the tracer.
    pub attached_agents: Mutex<Option<Vec<Agent>>>,
    /// From the start of `OnLoad` to the end of `OnUnload`.
    pub is_loaded: AtomicBool,
    /// See [`Kfd::set_synchronous_delivery`](crate::Kfd::set_synchronous_delivery).
    pub is_synchronous: AtomicBool,
    /// See [`Kfd::restrict_hooks`](crate::Kfd::restrict_hooks).
    pub allowed_kinds: Mutex<Kinds>,
}

/// Whether a running context traces `kind`.
#[inline]
pub(super) fn is_enabled(kind: Kind) -> bool {
    get_hooks().is_some_and(|hooks| hooks.tracer.is_enabled(kind))
}

#[inline]
pub(super) fn get_hooks() -> Option<&'static Hooks> {
    // SAFETY: the pointer is null or a leaked box.
    unsafe { HOOKS.load(Acquire).as_ref() }
}

/// Only the first call has an effect.
pub(super) fn create_hooks() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| HOOKS.store(Box::into_raw(Box::new(Hooks::new())), Release));
}

/// Disables the hooks permanently.
pub(super) fn disable_hooks() {
    HOOKS.store(ptr::null_mut(), Relaxed);
}

impl Hooks {
    fn new() -> Self {
        Self {
            tracer: Tracer::default(),
            clock: HostClock::new(),
            status: Mutex::new(Err(NOT_HOOKED)),
            attached_agents: Mutex::default(),
            is_loaded: false.into(),
            is_synchronous: false.into(),
            allowed_kinds: Mutex::new(Kinds::RUNTIME),
        }
    }
}
