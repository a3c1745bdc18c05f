//! Tells a slow delivery thread from one that a callback or a full buffer has blocked, so that the program is never
//! kept waiting for the latter.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::{Duration, Instant};

/// The longest wait for a thread that runs user callbacks, since one of those may be waiting for the caller.
pub(super) const CALLBACK_TIMEOUT: Duration = Duration::from_secs(5);
const POLL_INTERVAL: Duration = Duration::from_micros(200);

/// The kernels that the delivery thread has delivered.
static DELIVERED_COUNT: AtomicU64 = AtomicU64::new(0);
/// The value of `DELIVERED_COUNT` when a wait last timed out.
static BLOCKED_COUNT: AtomicU64 = AtomicU64::new(u64::MAX);

/// Only the delivery thread calls it.
#[inline]
pub(super) fn count_delivery() {
    DELIVERED_COUNT.store(DELIVERED_COUNT.load(Relaxed) + 1, Relaxed);
}

/// A new delivery thread has started.
pub(super) fn reset_watchdog() {
    BLOCKED_COUNT.store(u64::MAX, Relaxed);
}

/// Whether a wait has timed out, and no kernel has been delivered since.
pub(super) fn is_delivery_blocked() -> bool {
    BLOCKED_COUNT.load(Relaxed) == DELIVERED_COUNT.load(Relaxed)
}

/// Waits until `condition` is true. Returns `false` once no kernel has been delivered for [`CALLBACK_TIMEOUT`].
pub(super) fn wait_for_delivery_until(condition: impl Fn() -> bool) -> bool {
    let mut delivered_count = DELIVERED_COUNT.load(Relaxed);
    let mut delivery_time = Instant::now();
    while !condition() {
        if is_delivery_blocked() {
            return false;
        }
        thread::sleep(POLL_INTERVAL);
        if DELIVERED_COUNT.load(Relaxed) != delivered_count {
            delivered_count = DELIVERED_COUNT.load(Relaxed);
            delivery_time = Instant::now();
        } else if delivery_time.elapsed() >= CALLBACK_TIMEOUT {
            BLOCKED_COUNT.store(delivered_count, Relaxed);
        }
    }
    true
}
