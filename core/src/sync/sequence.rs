//! A 64-bit counter that needs no lock where the target has 64-bit atomics.

#[cfg(target_has_atomic = "64")]
use core::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// Issues consecutive numbers, from 1.
#[derive(Default)]
pub(crate) struct Sequence {
    #[cfg(target_has_atomic = "64")]
    issued_count: AtomicU64,
    #[cfg(not(target_has_atomic = "64"))]
    issued_count: spin::mutex::SpinMutex<u64>,
}

impl Sequence {
    /// Issues `count` numbers, and returns the first.
    #[inline]
    pub(crate) fn issue_numbers(&self, count: u64) -> u64 {
        #[cfg(target_has_atomic = "64")]
        return self.issued_count.fetch_add(count, Relaxed) + 1;
        #[cfg(not(target_has_atomic = "64"))]
        {
            let mut issued_count = self.issued_count.lock();
            *issued_count += count;
            *issued_count - count + 1
        }
    }
}
