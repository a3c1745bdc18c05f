//! Polling for a condition that another thread or process makes true.

use std::thread;
use std::time::{Duration, Instant};

/// Long enough for an emulated or overloaded machine.
const TIMEOUT: Duration = Duration::from_secs(120);
const POLL_INTERVAL: Duration = Duration::from_millis(5);

/// Polls `condition` until it is true.
///
/// # Panics
/// If it is still false after 120 s.
#[track_caller]
pub fn wait_until(mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + TIMEOUT;
    while !condition() {
        assert!(Instant::now() < deadline, "`condition` is still false after the timeout of {TIMEOUT:?}");
        thread::sleep(POLL_INTERVAL);
    }
}
