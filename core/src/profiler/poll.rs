//! Polling the event streams.

use super::Profiler;
use super::engine::Step;
use crate::{Buffer, EventSource, Result};

/// The result of a [`poll`](Profiler::poll).
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Polled {
    /// The number of records that it decoded, before the contexts' filters.
    pub records: usize,
    /// Why it returned.
    pub status: PollStatus,
}

/// Why a [`poll`](Profiler::poll) returned. Only after `Idle` is it safe to sleep on the backend's descriptor.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PollStatus {
    /// Every stream is empty.
    Idle,
    /// The `budget` is exhausted. Poll again.
    More,
    /// A lossless buffer is full. Drain it and poll again: the unread bytes are kept.
    Blocked,
}

impl Polled {
    /// Whether every stream was empty.
    pub fn is_idle(self) -> bool {
        self.status == PollStatus::Idle
    }
}

impl<B: EventSource> Profiler<B> {
    /// Reads the streams in turn and fills the contexts' buffers, until it has decoded about `budget` records. It never
    /// waits, but it runs the callbacks of buffers that are due and have no callback thread.
    pub fn poll(&self, budget: usize) -> Result<Polled> {
        Ok(self.poll_until_blocked(budget)?.0)
    }

    /// Like [`poll`](Self::poll), and also returns the full buffer if the status is `Blocked`.
    pub(super) fn poll_until_blocked(&self, budget: usize) -> Result<(Polled, Option<Buffer>)> {
        let mut records = 0;
        let mut remaining_budget = budget.max(1);
        while remaining_budget > 0 {
            let step = {
                let state = &mut *self.state.lock();
                state.engine.run_step(&mut state.contexts, &self.backend, remaining_budget, false)
            };
            let mut has_delivered = false;
            self.for_each_callback_buffer(|buffer| has_delivered |= buffer.deliver_if_due(false));
            match step? {
                Step::Staged(record_count) => {
                    records += record_count;
                    remaining_budget = remaining_budget.saturating_sub(record_count.max(1));
                }
                Step::Idle => return Ok((Polled { records, status: PollStatus::Idle }, None)),
                Step::Blocked(_) if has_delivered => remaining_budget -= 1,
                Step::Blocked(buffer) => return Ok((Polled { records, status: PollStatus::Blocked }, Some(buffer))),
            }
        }
        Ok((Polled { records, status: PollStatus::More }, None))
    }
}

impl<B> Profiler<B> {
    /// Requests the delivery of all queued records, also below the watermarks, without waiting for other threads.
    pub(super) fn deliver_queued_records(&self) {
        self.for_each_callback_buffer(|buffer| _ = buffer.deliver_if_due(true));
    }
}
