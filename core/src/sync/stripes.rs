//! State that is split by thread, so that threads on a hot path share no cache line.

use alloc::boxed::Box;

#[cfg(not(loom))]
use spin::mutex::SpinMutex as Lock;
#[cfg(not(loom))]
use spin::mutex::SpinMutexGuard as StripeGuard;

#[cfg(loom)]
use super::system::Guard as StripeGuard;
#[cfg(loom)]
use super::system::Monitor as Lock;

const STRIPE_COUNT: usize = if cfg!(loom) { 2 } else { 16 };

/// Aligned to two cache lines, since processors prefetch them in pairs.
#[repr(align(128))]
struct Stripe<T>(Lock<T>);

/// Values behind locks that cost one atomic operation. Hold one for a few instructions, and never while waiting.
pub(crate) struct Stripes<T>(Box<[Stripe<T>; STRIPE_COUNT]>);

impl<T> Stripes<T> {
    pub(crate) fn new(mut create_value: impl FnMut() -> T) -> Self {
        Self(Box::new(core::array::from_fn(|_| Stripe(Lock::new(create_value())))))
    }

    /// Locks the stripe of the thread with the index `thread`.
    #[inline]
    pub(crate) fn lock(&self, thread: usize) -> StripeGuard<'_, T> {
        let Stripe(lock) = &self.0[thread % STRIPE_COUNT];
        #[cfg(all(feature = "std", not(loom)))]
        return lock.try_lock().unwrap_or_else(|| lock_with_backoff(lock));
        #[cfg(not(all(feature = "std", not(loom))))]
        lock.lock()
    }

    /// Locks the stripe of `thread` or, if that is locked, another. It is for values that are interchangeable, and it
    /// makes progress when a signal handler has interrupted the holder of a stripe and never returns.
    #[inline(always)]
    pub(crate) fn lock_any(&self, thread: usize) -> StripeGuard<'_, T> {
        #[cfg(not(loom))]
        if let Some(guard) = self.0[thread % STRIPE_COUNT].0.try_lock() {
            return guard;
        }
        self.lock_other(thread)
    }

    #[cold]
    fn lock_other(&self, thread: usize) -> StripeGuard<'_, T> {
        #[cfg(not(loom))]
        for offset in 1..STRIPE_COUNT {
            if let Some(guard) = self.0[thread.wrapping_add(offset) % STRIPE_COUNT].0.try_lock() {
                return guard;
            }
        }
        self.lock(thread)
    }

    /// Locks each stripe in turn.
    pub(crate) fn lock_each(&self) -> impl Iterator<Item = StripeGuard<'_, T>> {
        (0..STRIPE_COUNT).map(|index| self.lock(index))
    }
}

/// Spins briefly and then sleeps, since a thread that holds the lock for longer has been preempted.
#[cfg(all(feature = "std", not(loom)))]
#[cold]
fn lock_with_backoff<T>(lock: &Lock<T>) -> StripeGuard<'_, T> {
    loop {
        for _ in 0..100 {
            if !lock.is_locked()
                && let Some(guard) = lock.try_lock()
            {
                return guard;
            }
            core::hint::spin_loop();
        }
        std::thread::sleep(core::time::Duration::from_micros(20));
    }
}
