//! The evicted time of a process: the union of its evictions over its GPUs, and the eviction that is still open.

use alloc::vec::Vec;
use core::cmp::Reverse;

use super::event_stats::{EvictionsByTrigger, get_trigger_slot};
use super::statistics::OpenEviction;
use super::totals::SpanTotals;
use crate::Timestamp;
use crate::record::{Eviction, EvictionTrigger, QueueEvent, QueuePhase, UnpairedReason};

#[derive(Debug, Clone, Copy)]
struct Interval {
    start: u64,
    end: u64,
    trigger: u32,
}

/// Evictions arrive in any order, so they are buffered and merged in bulk. Only the oldest are finalized.
#[derive(Debug, Clone, Default)]
pub(super) struct EvictionUnion {
    pending: Vec<Interval>,
    finalized_totals: EvictionsByTrigger,
    finalized_until: u64,
}

impl EvictionUnion {
    pub(super) fn count_pending(&self) -> usize {
        self.pending.len()
    }

    /// Whether `eviction` starts in the finalized time range, which makes the union a lower bound.
    pub(super) fn is_late(&self, eviction: &Eviction) -> bool {
        eviction.start.0 < self.finalized_until
    }

    pub(super) fn add(&mut self, eviction: &Eviction) {
        let end = eviction.end.max(eviction.start).0;
        self.pending.push(Interval { start: eviction.start.0, end, trigger: eviction.trigger.0 });
    }

    pub(super) fn merge_overlaps(&mut self) {
        self.pending.sort_by_key(|interval| (interval.start, Reverse(interval.end), interval.trigger));
        self.pending.dedup_by(|next, previous| {
            if next.start < previous.end && next.trigger == previous.trigger {
                previous.end = previous.end.max(next.end);
            }
            next.end <= previous.end
        });
    }

    /// Moves the oldest `count` intervals into the totals. Call [`merge_overlaps`](Self::merge_overlaps) first.
    /// Overlapping time counts for the interval that started first.
    pub(super) fn finalize_oldest(&mut self, count: usize) {
        for Interval { start, end, trigger } in self.pending.drain(..count) {
            let ns = end.saturating_sub(start.max(self.finalized_until));
            let count = u64::from(start >= self.finalized_until);
            *get_trigger_slot(&mut self.finalized_totals, trigger) += SpanTotals { count, ns };
            self.finalized_until = self.finalized_until.max(end);
        }
        self.pending.shrink_to_fit();
    }

    pub(super) fn compute_totals(&self) -> EvictionsByTrigger {
        let mut union = self.clone();
        union.merge_overlaps();
        union.finalize_oldest(union.count_pending());
        union.finalized_totals
    }
}

/// The state of the queues of one process on one GPU. It is updated from events, from spans, or from both.
#[derive(Debug, Clone, Default)]
pub(super) struct QueueState {
    open_eviction: Option<OpenEviction>,
    nesting_depth: u64,
    event_retry_count: u64,
    span_retry_count: u64,
}

impl QueueState {
    pub(super) fn add_event(&mut self, event: &QueueEvent) {
        match event.phase {
            QueuePhase::Evicted(trigger) => {
                self.start_eviction(event.time, trigger);
                self.nesting_depth += 1;
            }
            QueuePhase::Rescheduled => {
                self.event_retry_count += 1;
                if let Some(eviction) = &mut self.open_eviction {
                    eviction.retries += 1;
                }
            }
            QueuePhase::Restored if self.nesting_depth > 1 => self.nesting_depth -= 1,
            QueuePhase::Restored => self.close_eviction(event.time),
        }
    }

    pub(super) fn add_span(&mut self, eviction: &Eviction) {
        self.span_retry_count = self.span_retry_count.saturating_add(eviction.retries.into());
        self.close_eviction(eviction.start);
    }

    pub(super) fn add_unpaired(&mut self, event: &QueueEvent, reason: UnpairedReason) {
        match (event.phase, reason) {
            (QueuePhase::Evicted(trigger), UnpairedReason::StillOpen) => self.start_eviction(event.time, trigger),
            (QueuePhase::Evicted(_), _) => self.close_eviction(event.time),
            _ => {}
        }
    }

    fn start_eviction(&mut self, start: Timestamp, trigger: EvictionTrigger) {
        if self.open_eviction.is_none() {
            self.open_eviction = Some(OpenEviction { start, ns: 0, trigger, retries: 0 });
        }
    }

    /// An eviction that started after `latest_start` stays open, because a file may have all events before its spans.
    fn close_eviction(&mut self, latest_start: Timestamp) {
        if self.open_eviction.is_some_and(|eviction| eviction.start <= latest_start) {
            self.open_eviction = None;
            self.nesting_depth = 0;
        }
    }

    pub(super) fn get_open_eviction(&self, now: Timestamp) -> Option<OpenEviction> {
        self.open_eviction.map(|eviction| OpenEviction { ns: now.since(eviction.start), ..eviction })
    }

    pub(super) fn get_retry_count(&self) -> u64 {
        self.event_retry_count.max(self.span_retry_count)
    }
}
