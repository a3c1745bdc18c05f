//! Contexts that the calling thread polls and consumes.

use std::fmt;
use std::time::Duration;
use std::vec::Vec;

use super::poll_loop::{MAX_WAIT, POLL_BUDGET};
use super::{ContextBuilder, ContextId, Profiler};
use crate::{Buffer, Error, ErrorKind, EventSource, Record};

/// Number of consecutive failed polls at which [`Session::run`] returns the backend's error.
const MAX_FAILURE_COUNT: u32 = 10;

/// Contexts that share one lossless buffer, whose records the calling thread passes to a consumer.
///
/// The consumer is a `FnMut(&[Record]) -> Result<(), E>`. It is called after each poll, with an empty slice if there
/// are no records, and its first error is returned at once. Dropping the session destroys its contexts and discards
/// their remaining records.
///
/// The buffer holds 2,048 records. To trace other threads at a high rate, use a [`Buffer`] with a callback instead.
///
/// ```
/// use rocscope_backend_mock::{Mock, Scenario};
/// use rocscope_core::summary::Totals;
/// use rocscope_core::{Kinds, Profiler, Record, Result, Session};
///
/// let profiler = Profiler::new(Mock::playing(Scenario::EvictionStorm));
/// let mut totals = Totals::default();
/// let mut consume = |records: &[Record]| -> Result<()> {
///     totals += Totals::of(records);
///     Ok(())
/// };
/// let mut session = Session::new(&profiler)?;
/// session.start(|context, buffer| context.events(Kinds::EVICTION, buffer))?;
/// // Runs until the streams are empty. A monitor would sleep for up to `timeout` here.
/// session.run(&mut consume, |timeout| Ok(timeout.is_zero()))?;
/// session.stop(&mut consume)?;
/// assert_eq!(totals.evictions, profiler.backend().totals().evictions);
/// # Ok::<(), rocscope_core::Error>(())
/// ```
pub struct Session<'p, B: EventSource> {
    profiler: &'p Profiler<B>,
    buffer: Buffer,
    contexts: Vec<ContextId>,
}

impl<'p, B: EventSource> Session<'p, B> {
    /// Creates a session with no contexts.
    pub fn new(profiler: &'p Profiler<B>) -> Result<Self, Error> {
        Ok(Self { profiler, buffer: Buffer::new(POLL_BUDGET)?, contexts: Vec::new() })
    }

    /// Starts a context. `configure` adds its services, and receives the session's buffer for them.
    pub fn start(
        &mut self,
        configure: impl FnOnce(ContextBuilder<'p, B>, &Buffer) -> ContextBuilder<'p, B>,
    ) -> Result<ContextId, Error> {
        let context = configure(self.profiler.context(), &self.buffer).start()?;
        self.contexts.push(context);
        Ok(context)
    }

    /// Polls once without blocking, and passes the records to `consume`. Returns whether every stream was empty.
    pub fn poll<E: From<Error>>(&self, mut consume: impl FnMut(&[Record]) -> Result<(), E>) -> Result<bool, E> {
        let polled = self.profiler.poll(POLL_BUDGET);
        self.drain_buffer(&mut consume)?;
        Ok(polled?.is_idle())
    }

    /// Polls and passes the records to `consume`, until `wait` returns `false`. The contexts keep running.
    ///
    /// `wait` is called after each poll with a timeout: zero if the streams may hold more, otherwise at most 100 ms. It
    /// should sleep for that long, or until the backend has bytes, as [`Wait::wait`](crate::backend::Wait::wait) does.
    ///
    /// # Errors
    /// Those of `consume` and `wait`, and the backend's if 10 consecutive polls fail. A failed poll loses no event, and
    /// is retried after 100 ms.
    pub fn run<E: From<Error>>(
        &self,
        mut consume: impl FnMut(&[Record]) -> Result<(), E>,
        mut wait: impl FnMut(Duration) -> Result<bool, E>,
    ) -> Result<(), E> {
        let mut failure_count = 0;
        let handle_poll = |result: Result<(), Error>| {
            self.drain_buffer(&mut consume)?;
            failure_count = if result.is_ok() { 0 } else { failure_count + 1 };
            if failure_count == MAX_FAILURE_COUNT {
                result?;
            }
            Ok(())
        };
        self.profiler.run_poll_loop(handle_poll, |timeout| wait(timeout.unwrap_or(MAX_WAIT).min(MAX_WAIT)))
    }

    /// Destroys the contexts, and passes their remaining records to `consume`: the events that the driver still holds,
    /// and the spans that are still open.
    ///
    /// # Errors
    /// Those of `consume` and of the backend, and `BufferFull` if a full buffer outside the session blocks the streams.
    /// Calling it again continues with the remaining contexts.
    pub fn stop<E: From<Error>>(&mut self, mut consume: impl FnMut(&[Record]) -> Result<(), E>) -> Result<(), E> {
        while let Some(&context) = self.contexts.last() {
            // Kernels that complete during the stop need free slots.
            self.drain_buffer(&mut consume)?;
            let result = self.profiler.destroy(context);
            if !self.profiler.is_valid(context) {
                self.contexts.pop();
            }
            let record_count = self.drain_buffer(&mut consume)?;
            match result {
                Err(error) if error.kind() == ErrorKind::BufferFull && record_count > 0 => {}
                Err(error) if error.kind() != ErrorKind::ContextNotFound => return Err(error.into()),
                _ => {}
            }
        }
        Ok(())
    }

    /// Calls `consume` exactly once, and returns the number of records.
    fn drain_buffer<E>(&self, consume: &mut impl FnMut(&[Record]) -> Result<(), E>) -> Result<usize, E> {
        let mut result = Ok(());
        let record_count = self.buffer.drain(|batch| result = consume(batch.records()));
        if record_count == 0 {
            result = consume(&[]);
        }
        result.map(|()| record_count)
    }
}

impl<B: EventSource> Drop for Session<'_, B> {
    fn drop(&mut self) {
        // A destroyed buffer accepts no records, so it cannot block the stops.
        _ = self.buffer.destroy();
        for &context in &self.contexts {
            // A backend's error leaves the context stopped, and the second call then removes it.
            if self.profiler.destroy(context).is_err() {
                _ = self.profiler.destroy(context);
            }
        }
    }
}

impl<B: EventSource> fmt::Debug for Session<'_, B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Session").field("contexts", &self.contexts).field("buffer", &self.buffer).finish()
    }
}
