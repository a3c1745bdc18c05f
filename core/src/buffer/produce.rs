//! The producers' side of a buffer: adding records, and handling a full buffer.

use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::Relaxed;

use super::shared::{Buffer, Policy, State, StateGuard};
use crate::sync::{ConsumerScope, Deadline};
use crate::{Error, ErrorKind, Record, Result};

impl Buffer {
    /// Adds a record. If the buffer is full, its [`Policy`] applies.
    ///
    /// # Errors
    /// `BufferDestroyed`; or `BufferFull` if a lossless buffer is still full after its
    /// [timeout](super::Builder::timeout), or is full in its own callback. That record counts as dropped. Without `std`
    /// there is no timeout, and both cases spin until another thread drains the buffer.
    #[inline]
    pub fn push(&self, record: &Record) -> Result<()> {
        static NEVER_CANCELLED: AtomicBool = AtomicBool::new(false);
        self.push_cancellable(record, &NEVER_CANCELLED)
    }

    /// Like [`push`](Self::push), but does not wait while `is_cancelled` is set. Call `wake_producers` after setting it.
    #[inline]
    pub(crate) fn push_cancellable(&self, record: &Record, is_cancelled: &AtomicBool) -> Result<()> {
        #[cfg(feature = "std")]
        if self.get_shared().local_batches.as_ref().is_some_and(|local_batches| local_batches.try_push(record)) {
            return Ok(());
        }
        self.push_under_lock(record, is_cancelled)
    }

    #[cfg(feature = "alloc")]
    pub(crate) fn wake_producers(&self) {
        self.get_shared().wake_sleepers(&mut self.get_shared().state.lock());
    }

    fn push_under_lock(&self, record: &Record, is_cancelled: &AtomicBool) -> Result<()> {
        let shared = self.get_shared();
        let mut state = shared.state.lock();
        #[cfg(feature = "std")]
        if let Some(local_batches) = &shared.local_batches {
            let released_slots = local_batches.drain_own(|records| state.extend(records));
            state.reserved_slots -= released_slots;
        }
        let is_due = state.len >= shared.watermark;
        let limit = if is_due { shared.capacity } else { shared.watermark };
        // The slots up to and including this record's. The slot that reaches `limit` needs the exact count.
        let used_slots = state.len + state.reserved_slots + 1;
        let must_deliver = is_due && shared.policy == Policy::Lossless && shared.can_deliver(&state);
        if state.len == 0 || used_slots >= limit || state.is_destroyed || must_deliver {
            return self.push_at_limit(shared.merge_local_batches(state), record, is_cancelled);
        }
        state.append(record);
        #[cfg(feature = "std")]
        if let Some(local_batches) = &shared.local_batches {
            state.reserved_slots += local_batches.reserve_slots(limit - used_slots - 1);
        }
        Ok(())
    }

    /// Adds a record that may be the first, reach the watermark, or exceed the capacity.
    fn push_at_limit<'a>(
        &'a self,
        mut state: StateGuard<'a>,
        record: &Record,
        is_cancelled: &AtomicBool,
    ) -> Result<()> {
        let shared = self.get_shared();
        while state.len == shared.capacity && !state.is_destroyed {
            if shared.policy == Policy::Discard {
                state.dropped_count += 1;
                return Ok(());
            }
            state = match self.make_progress(state, is_cancelled) {
                Ok(state) => state,
                Err(mut state) => {
                    state.dropped_count += 1;
                    return Err(Error::new(
                        ErrorKind::BufferFull,
                        "the consumer took no batch, so the record was dropped",
                    ));
                }
            };
        }
        if state.is_destroyed {
            return Err(ErrorKind::BufferDestroyed.into());
        }
        let previous_len = state.len;
        state.append(record);
        if state.len < shared.watermark || shared.policy == Policy::Discard || !shared.is_delivery_thread() {
            self.notify_consumer(&mut state, previous_len);
        } else if state.token.is_some() {
            drop(self.deliver_batches(state));
        } else if state.len == shared.watermark && ConsumerScope::may_be_active() {
            // In the buffer's own callback, this request could repeat for ever.
            state.is_flush_requested |= cfg!(feature = "std") && !ConsumerScope::is_active_for(shared.get_id());
        } else if state.len == shared.watermark {
            // The producer that made the batch due delivers it. Otherwise the thread that is in the callback now would
            // stay there for as long as others produce.
            if let Err(mut state) = self.make_progress(state, is_cancelled) {
                state.is_flush_requested = true;
            }
        }
        Ok(())
    }

    /// Waits until a consumer has taken the queued records, or delivers them on this thread. Returns the lock as an error
    /// if the wait is cancelled or times out, or this thread is the consumer.
    fn make_progress<'a>(
        &'a self,
        mut state: StateGuard<'a>,
        is_cancelled: &AtomicBool,
    ) -> Result<StateGuard<'a>, StateGuard<'a>> {
        let shared = self.get_shared();
        let taken_count = state.taken_count;
        let is_done = |state: &State| state.taken_count != taken_count || state.is_destroyed;
        let is_ready = |state: &State| {
            is_done(state) || shared.can_deliver(state) || state.has_push_timed_out || is_cancelled.load(Relaxed)
        };
        if !ConsumerScope::is_active_for(shared.get_id()) {
            state = shared.sleep_until(state, shared.timeout, is_ready);
            state.has_push_timed_out |= !is_ready(&state);
        }
        if is_done(&state) {
            Ok(state)
        } else if shared.can_deliver(&state) {
            Ok(self.deliver_batches(state))
        } else {
            Err(state)
        }
    }

    /// Adds the records that `filter` accepts, without waiting or running a callback, and returns the index of the first
    /// that did not fit. With `is_final`, the rest counts as dropped under either policy.
    pub(crate) fn offer_records(
        &self,
        records: &[Record],
        filter: Option<impl Fn(&Record) -> bool>,
        is_final: bool,
    ) -> usize {
        let shared = self.get_shared();
        let mut state = shared.lock_state();
        if state.is_destroyed {
            return records.len();
        }
        let previous_len = state.len;
        let mut next_index = records.len().min(shared.capacity - previous_len);
        if let Some(filter) = &filter {
            let mut accepted = records.iter().enumerate().filter(|(_, record)| filter(record));
            for (_, record) in accepted.by_ref().take(shared.capacity - previous_len) {
                state.append(record);
            }
            next_index = accepted.next().map_or(records.len(), |(index, _)| index);
        } else {
            state.extend(&records[..next_index]);
        }
        if shared.policy == Policy::Discard || is_final {
            let rest =
                records[next_index..].iter().filter(|record| filter.as_ref().is_none_or(|filter| filter(record)));
            state.dropped_count += rest.count() as u64;
            next_index = records.len();
        }
        self.notify_consumer(&mut state, previous_len);
        next_index
    }

    /// Schedules a delivery if the records added since `previous_len` reached the watermark or include the first.
    fn notify_consumer(&self, state: &mut State, previous_len: usize) {
        let shared = self.get_shared();
        if previous_len < shared.watermark && state.len >= shared.watermark {
            self.schedule_delivery(state);
            shared.wake_sleepers(state);
        } else if previous_len == 0 && state.len > 0 && shared.has_callback {
            state.flush_deadline = Deadline::from_timeout(shared.flush_interval);
            self.schedule_delivery(state);
        }
    }

    #[cfg(feature = "std")]
    pub(crate) fn wait_for_capacity(&self, timeout: core::time::Duration) {
        let shared = self.get_shared();
        drop(
            shared.sleep_until(shared.lock_state(), timeout, |state| state.len < shared.capacity || state.is_destroyed),
        );
    }
}
