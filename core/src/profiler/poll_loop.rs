//! The poll loop of `Session` and `Reader`.

use std::time::Duration;

use super::Profiler;
use crate::sync::Deadline;
use crate::{Error, EventSource};

/// Number of records that one iteration polls.
pub(super) const POLL_BUDGET: usize = 2048;
/// Maximum time for which the loop sleeps on a full buffer or after a backend's error.
pub(super) const MAX_WAIT: Duration = Duration::from_millis(100);

impl<B: EventSource> Profiler<B> {
    /// Polls until `wait` returns `false`, or either function fails.
    ///
    /// `handle_poll` receives the result of each poll. `wait` then receives the maximum time for which it may sleep on
    /// the backend, or `None` if only the backend can have more work.
    pub(super) fn run_poll_loop<E>(
        &self,
        mut handle_poll: impl FnMut(Result<(), Error>) -> Result<(), E>,
        mut wait: impl FnMut(Option<Duration>) -> Result<bool, E>,
    ) -> Result<(), E> {
        loop {
            let mut timeout = Some(Duration::ZERO);
            match self.poll_until_blocked(POLL_BUDGET) {
                Ok((polled, full_buffer)) => {
                    handle_poll(Ok(()))?;
                    if let Some(full_buffer) = full_buffer {
                        full_buffer.wait_for_capacity(self.get_delivery_timeout().unwrap_or(MAX_WAIT).min(MAX_WAIT));
                    } else if polled.is_idle() {
                        timeout = self.get_delivery_timeout();
                    }
                }
                Err(error) => {
                    handle_poll(Err(error))?;
                    // The backend is still readable, so `wait` would return at once.
                    std::thread::sleep(MAX_WAIT);
                }
            }
            if !wait(timeout)? {
                return Ok(());
            }
        }
    }

    /// Returns the time until a poll must run a buffer's callback, or `None` if no record awaits that.
    fn get_delivery_timeout(&self) -> Option<Duration> {
        let mut deadline = Deadline::Never;
        self.for_each_callback_buffer(|buffer| deadline = deadline.min(buffer.get_poll_deadline()));
        deadline.get_timeout()
    }
}
