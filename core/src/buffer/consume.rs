//! The consumer's side of a buffer: taking batches, running the callback, flushing and destroying.

use core::mem;
use core::time::Duration;

use super::shared::{Batch, Buffer, Callback, ConsumerToken, State, StateGuard};
use crate::record::{Loss, LossCause, Origin};
use crate::sync::{ConsumerScope, Deadline, SHUTDOWN_TIMEOUT, UserCode};
use crate::{ErrorKind, Result};

impl Buffer {
    /// Passes the queued records to `consume`, if there are any, and returns their number.
    ///
    /// It returns 0 at once while another consumer has a batch.
    pub fn drain(&self, consume: impl FnOnce(Batch<'_>)) -> usize {
        let Ok(guard) = self.take_batch(self.get_shared().lock_state()) else { return 0 };
        let record_count = guard.len;
        consume(Batch { records: &guard.token.records[..guard.len], dropped_count: guard.dropped_count, buffer: self });
        drop(guard);
        // A flush may have left its delivery to this thread.
        self.deliver_if_due(false);
        record_count
    }

    /// Sleeps until the watermark is reached, the buffer is destroyed or `timeout` expires. Returns whether records are
    /// queued.
    #[cfg(feature = "std")]
    pub fn wait(&self, timeout: Duration) -> bool {
        let shared = self.get_shared();
        let mut state = shared.lock_state();
        state.has_push_timed_out = false;
        shared.sleep_until(state, timeout, |state| state.len >= shared.watermark || state.is_destroyed).len > 0
    }

    /// Delivers every record pushed so far to the callback, and waits for that. With no callback it does nothing.
    ///
    /// Inside any buffer's callback, and without `std`, it does not wait for another thread. The delivery still happens.
    #[doc(alias = "flush_buffer")]
    pub fn flush(&self) -> Result<()> {
        self.flush_within(Duration::MAX)
    }

    /// Like [`flush`](Self::flush), but stops waiting if another thread finishes no batch within 10 s.
    pub(crate) fn flush_with_timeout(&self) -> Result<()> {
        self.flush_within(SHUTDOWN_TIMEOUT)
    }

    fn flush_within(&self, timeout: Duration) -> Result<()> {
        let state = self.get_shared().lock_state();
        if state.is_destroyed {
            return Err(ErrorKind::BufferDestroyed.into());
        }
        drop(self.deliver_all(state, timeout));
        Ok(())
    }

    /// Refuses further records, flushes, and drops the callback. With no callback, the queued records can be drained.
    #[doc(alias = "destroy_buffer")]
    pub fn destroy(&self) -> Result<()> {
        self.destroy_within(Duration::MAX)
    }

    pub(super) fn destroy_within(&self, timeout: Duration) -> Result<()> {
        let mut state = self.get_shared().lock_state();
        if mem::replace(&mut state.is_destroyed, true) {
            return Err(ErrorKind::BufferDestroyed.into());
        }
        state.has_destroyer = true;
        self.get_shared().wake_sleepers(&mut state);
        state = self.deliver_all(state, timeout);
        state.has_destroyer = false;
        release_callback_if_ended(state);
        Ok(())
    }

    pub(crate) fn has_callback(&self) -> bool {
        self.get_shared().has_callback
    }

    /// Requests a delivery if one is due, or with `is_forced` if any record is queued. It never waits for another
    /// thread. Returns whether the callback ran on this one.
    pub(crate) fn deliver_if_due(&self, is_forced: bool) -> bool {
        let shared = self.get_shared();
        if !shared.has_callback {
            return false;
        }
        // Local batches never hold the first record, nor the one that reaches the watermark.
        let mut state = shared.state.lock();
        if state.len == 0 || !(is_forced || self.get_delivery_deadline(&state).has_passed()) {
            return false;
        }
        state.is_flush_requested = true;
        if !shared.can_deliver(&state) {
            self.schedule_delivery(&state);
            return false;
        }
        drop(self.deliver_batches(shared.merge_local_batches(state)));
        true
    }

    fn get_delivery_deadline(&self, state: &State) -> Deadline {
        let is_due = state.is_flush_requested || state.len >= self.get_shared().watermark;
        if is_due { Deadline::Passed } else { state.flush_deadline }
    }

    /// Tells the callback thread, or the threads that poll, when the queued records are due.
    #[cfg_attr(not(feature = "std"), expect(unused_variables))]
    pub(super) fn schedule_delivery(&self, state: &State) {
        // A consumer that has the token schedules the next delivery when it returns the token.
        #[cfg(feature = "std")]
        if state.len > 0 && state.token.is_some() {
            if let Some(thread) = &self.get_shared().thread {
                let buffer = Self { handle: self.handle.clone(), is_owner: false };
                thread.schedule_task(self.get_shared().get_id(), self.get_delivery_deadline(state), buffer);
            }
            for wake in state.wakers.iter().filter_map(super::shared::ConsumerWaker::upgrade) {
                wake();
            }
        }
    }

    /// Delivers the queued records. `timeout` limits the wait for each batch on another thread.
    fn deliver_all<'a>(&'a self, mut state: StateGuard<'a>, timeout: Duration) -> StateGuard<'a> {
        let shared = self.get_shared();
        let target_count = state.taken_count + state.len as u64;
        while shared.has_callback && state.finished_count < target_count {
            state.is_flush_requested |= state.taken_count < target_count;
            if shared.can_deliver(&state) {
                state = self.deliver_batches(state);
                continue;
            }
            self.schedule_delivery(&state);
            if ConsumerScope::may_be_active() || (state.has_flush_timed_out && timeout != Duration::MAX) {
                break;
            }
            let finished_count = state.finished_count;
            state = shared.sleep_until(state, timeout, |state| state.finished_count != finished_count);
            state.has_flush_timed_out = state.finished_count == finished_count;
        }
        state
    }

    /// Runs the callback on one batch, and repeats while `is_flush_requested` is set again during the callback.
    pub(super) fn deliver_batches<'a>(&'a self, mut state: StateGuard<'a>) -> StateGuard<'a> {
        loop {
            match self.take_batch(state) {
                Ok(guard) => guard.run_callback(),
                Err(state) => return state,
            }
            state = self.get_shared().lock_state();
            // A callback thread returns to its queue, so that it serves other buffers too.
            #[cfg(feature = "std")]
            if self.get_shared().thread.is_some() {
                return state;
            }
            if !state.is_flush_requested {
                return state;
            }
        }
    }

    /// Swaps the halves and unlocks. Returns the lock if no record is queued, or another consumer has the token.
    fn take_batch<'a>(&'a self, mut state: StateGuard<'a>) -> Result<BatchGuard<'a>, StateGuard<'a>> {
        let shared = self.get_shared();
        let mut len = state.len;
        if len == 0 {
            return Err(state);
        }
        let Some(mut token) = state.token.take() else { return Err(state) };
        mem::swap(&mut token.records, &mut state.records);
        let dropped_count = state.dropped_count - state.reported_drop_count;
        state.reported_drop_count = state.dropped_count;
        state.taken_count += len as u64;
        state.len = 0;
        state.is_flush_requested = false;
        state.flush_deadline = Deadline::Never;
        // A thread that alternately overfills and drains a buffer must not wait in every round.
        state.has_push_timed_out &= dropped_count > 0 && !shared.has_callback;
        #[cfg(feature = "std")]
        if let Some(thread) = &shared.thread {
            thread.cancel_task(shared.get_id());
        }
        shared.wake_sleepers(&mut state);
        drop(state);
        if dropped_count > 0 {
            let origin = Origin { time: token.records[len - 1].times().map(|(_, end)| end), gpu: None };
            token.records[len] = Loss { origin, cause: LossCause::Discarded(dropped_count) }.into();
            len += 1;
        }
        let _scope = ConsumerScope::enter(shared.get_id());
        Ok(BatchGuard { buffer: self, token, len, dropped_count, has_panicked: false, _scope })
    }
}

#[cfg(feature = "std")]
impl Buffer {
    /// Registers a thread that polls, if the buffer has a callback and no callback thread.
    pub(crate) fn add_waker(&self, waker: &super::shared::ConsumerWaker) {
        if self.has_callback() && self.get_shared().thread.is_none() {
            let mut state = self.get_shared().state.lock();
            state.wakers.retain(|other| other.strong_count() > 0 && !other.ptr_eq(waker));
            state.wakers.push(waker.clone());
            self.schedule_delivery(&state);
        }
    }

    /// The time at which a thread that polls must call [`deliver_if_due`](Self::deliver_if_due).
    pub(crate) fn get_poll_deadline(&self) -> Deadline {
        let state = self.get_shared().state.lock();
        if self.get_shared().can_deliver(&state) { self.get_delivery_deadline(&state) } else { Deadline::Never }
    }
}

/// Drops the callback of a destroyed buffer after its last batch, and runs the end callback. Both are user code.
fn release_callback_if_ended(mut state: StateGuard<'_>) {
    let is_ended = state.is_destroyed && state.len == 0 && !state.has_destroyer;
    if is_ended && let Some(token) = &mut state.token {
        let callback = token.callback.take();
        #[cfg(feature = "alloc")]
        let end_callback = token.end_callback.take();
        drop(state);
        #[cfg_attr(not(feature = "alloc"), expect(clippy::drop_non_drop))]
        UserCode::catch_panic(move || drop(callback));
        #[cfg(feature = "alloc")]
        if let Some(end_callback) = end_callback {
            UserCode::catch_panic(end_callback);
        }
    }
}

/// Holds the token while a consumer reads a batch. Dropping it, also in a panic, returns the token.
struct BatchGuard<'a> {
    buffer: &'a Buffer,
    token: ConsumerToken,
    len: usize,
    dropped_count: u64,
    has_panicked: bool,
    _scope: ConsumerScope,
}

impl BatchGuard<'_> {
    fn run_callback(mut self) {
        let Self { buffer, len, dropped_count, .. } = self;
        let batch = Batch { records: &self.token.records[..len], dropped_count, buffer };
        let result = UserCode::catch_panic(|| match &mut self.token.callback {
            Some(Callback::Function(callback)) => callback(batch),
            #[cfg(feature = "alloc")]
            Some(Callback::Closure(callback)) => callback(batch),
            None => {}
        });
        self.has_panicked = result.is_none();
    }
}

impl Drop for BatchGuard<'_> {
    fn drop(&mut self) {
        let shared = self.buffer.get_shared();
        let mut state = shared.state.lock();
        state.token = Some(mem::take(&mut self.token));
        state.finished_count = state.taken_count;
        state.has_flush_timed_out = false;
        state.panic_count += u64::from(self.has_panicked);
        self.buffer.schedule_delivery(&state);
        shared.wake_sleepers(&mut state);
        release_callback_if_ended(state);
    }
}
