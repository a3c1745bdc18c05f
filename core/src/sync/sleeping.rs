//! The primitives with `std`.

use core::cell::Cell;
use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::Relaxed;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::PoisonError;
use std::time::{Duration, Instant};
#[cfg(not(loom))]
use std::{sync, thread_local};

#[cfg(loom)]
use loom::{sync, thread_local};

pub(crate) type Guard<'a, T> = sync::MutexGuard<'a, T>;

/// A mutex with a condition variable.
pub(crate) struct Monitor<T> {
    mutex: sync::Mutex<T>,
    condition: sync::Condvar,
}

impl<T: Default> Default for Monitor<T> {
    fn default() -> Self {
        Self::new(T::default())
    }
}

impl<T> Monitor<T> {
    pub(crate) fn new(value: T) -> Self {
        Self { mutex: sync::Mutex::new(value), condition: sync::Condvar::new() }
    }

    #[inline]
    pub(crate) fn lock(&self) -> Guard<'_, T> {
        self.mutex.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// May wake spuriously.
    pub(crate) fn wait<'a>(&'a self, guard: Guard<'a, T>, timeout: Option<Duration>) -> Guard<'a, T> {
        match timeout {
            Some(timeout) => self.condition.wait_timeout(guard, timeout).unwrap_or_else(PoisonError::into_inner).0,
            None => self.condition.wait(guard).unwrap_or_else(PoisonError::into_inner),
        }
    }

    pub(crate) fn notify(&self) {
        self.condition.notify_all();
    }
}

/// The time at which a wait ends. Earlier deadlines compare as less.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Deadline {
    Passed,
    At(Instant),
    #[default]
    Never,
}

impl Deadline {
    /// A model must be deterministic, so under loom no timeout expires.
    pub(crate) fn from_timeout(timeout: Duration) -> Self {
        if cfg!(loom) { Self::Never } else { Instant::now().checked_add(timeout).map_or(Self::Never, Self::At) }
    }

    /// Returns the remaining time, or `None` if it is unlimited.
    pub(crate) fn get_timeout(self) -> Option<Duration> {
        match self {
            Self::Passed => Some(Duration::ZERO),
            Self::At(time) => Some(time.saturating_duration_since(Instant::now())),
            Self::Never => None,
        }
    }

    pub(crate) fn has_passed(self) -> bool {
        self.get_timeout() == Some(Duration::ZERO)
    }
}

#[cfg(not(loom))]
static THREAD_COUNT: AtomicUsize = AtomicUsize::new(0);
#[cfg(loom)]
loom::lazy_static! {
    static ref THREAD_COUNT: AtomicUsize = AtomicUsize::new(0);
}

thread_local! {
    /// The id of the innermost buffer whose batch this thread is reading, or 0.
    #[allow(clippy::missing_const_for_thread_local, reason = "loom's macro has no const form")]
    static CONSUMED_BUFFER_ID: Cell<usize> = Cell::new(0);
    static THREAD_INDEX: usize = THREAD_COUNT.fetch_add(1, Relaxed);
}

/// Returns this thread's index. Indices are consecutive, so that a few threads get a stripe each.
#[inline]
pub(crate) fn get_thread_index() -> usize {
    THREAD_INDEX.with(|&index| index)
}

/// Marks this thread as reading a batch, until it is dropped. It detects reentrant calls.
pub(crate) struct ConsumerScope {
    outer_buffer_id: usize,
}

impl ConsumerScope {
    pub(crate) fn enter(buffer_id: usize) -> Self {
        Self { outer_buffer_id: CONSUMED_BUFFER_ID.with(|id| id.replace(buffer_id)) }
    }

    pub(crate) fn is_active_for(buffer_id: usize) -> bool {
        CONSUMED_BUFFER_ID.with(Cell::get) == buffer_id
    }

    /// Whether this thread may be in a buffer's callback, where waiting for another callback could deadlock.
    pub(crate) fn may_be_active() -> bool {
        !Self::is_active_for(0)
    }
}

impl Drop for ConsumerScope {
    fn drop(&mut self) {
        CONSUMED_BUFFER_ID.with(|id| id.set(self.outer_buffer_id));
    }
}

/// Runs users' callbacks.
pub(crate) struct UserCode;

impl UserCode {
    /// Returns `None` if `callback` panics.
    #[inline]
    pub(crate) fn catch_panic<R>(callback: impl FnOnce() -> R) -> Option<R> {
        catch_unwind(AssertUnwindSafe(callback)).map_err(drop_panic_payload).ok()
    }
}

/// The destructor of `payload` is user code too, and may panic again.
#[cold]
fn drop_panic_payload(payload: std::boxed::Box<dyn core::any::Any + Send>) {
    if let Err(second_payload) = catch_unwind(AssertUnwindSafe(|| drop(payload))) {
        core::mem::forget(second_payload);
    }
}
