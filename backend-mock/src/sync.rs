//! A lock that sleeps where there is an operating system, and spins elsewhere.

#[cfg(not(feature = "std"))]
pub(crate) use spin::{Mutex, MutexGuard};
#[cfg(feature = "std")]
pub(crate) use std::sync::{Mutex, MutexGuard};

#[cfg(feature = "std")]
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}

#[cfg(not(feature = "std"))]
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock()
}
