//! The primitives without `std`, where there is no clock, no thread-local storage and no unwinding.

use core::time::Duration;

use spin::mutex::{SpinMutex, SpinMutexGuard};

pub(crate) type Guard<'a, T> = SpinMutexGuard<'a, T>;

pub(crate) struct Monitor<T>(SpinMutex<T>);

impl<T: Default> Default for Monitor<T> {
    fn default() -> Self {
        Self::new(T::default())
    }
}

impl<T> Monitor<T> {
    pub(crate) fn new(value: T) -> Self {
        Self(SpinMutex::new(value))
    }

    #[inline]
    pub(crate) fn lock(&self) -> Guard<'_, T> {
        self.0.lock()
    }

    pub(crate) fn wait<'a>(&'a self, guard: Guard<'a, T>, _timeout: Option<Duration>) -> Guard<'a, T> {
        drop(guard);
        core::hint::spin_loop();
        self.lock()
    }

    pub(crate) fn notify(&self) {}
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Deadline {
    Passed,
    #[default]
    Never,
}

impl Deadline {
    pub(crate) fn from_timeout(_timeout: Duration) -> Self {
        Self::Never
    }

    pub(crate) fn get_timeout(self) -> Option<Duration> {
        self.has_passed().then_some(Duration::ZERO)
    }

    pub(crate) fn has_passed(self) -> bool {
        self == Self::Passed
    }
}

pub(crate) struct ConsumerScope;

impl ConsumerScope {
    pub(crate) fn enter(_buffer_id: usize) -> Self {
        Self
    }

    pub(crate) fn is_active_for(_buffer_id: usize) -> bool {
        false
    }

    pub(crate) fn may_be_active() -> bool {
        true
    }
}

pub(crate) struct UserCode;

impl UserCode {
    #[inline]
    pub(crate) fn catch_panic<R>(callback: impl FnOnce() -> R) -> Option<R> {
        Some(callback())
    }
}
