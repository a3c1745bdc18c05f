//! The future steps, merged by time from tracks that generate them lazily.

use alloc::boxed::Box;
use alloc::collections::binary_heap::PeekMut;
use alloc::collections::{BinaryHeap, VecDeque};
use core::cmp::Ordering;

use rocscope_core::summary::{MigrationTotals, SpanTotals};
use rocscope_core::{EventMask, Pid, Record};

use crate::runtime::ProgramStep;

pub(crate) struct Step {
    pub(crate) due: u64,
    pub(crate) action: Action,
}

pub(crate) enum Action {
    /// The driver reports an event on a GPU.
    Event { gpu_index: usize, record: Record },
    /// A recorded line, or a chunk of a long one.
    Recorded { gpu_index: usize, events: EventMask, bytes: Box<[u8]> },
    /// An activity is complete. The name is that of the kernel that runs at the time.
    Count(TotalsDelta, Option<&'static str>),
    /// A process calls the runtime.
    ProgramStep(Pid, ProgramStep),
}

/// An activity's contribution to the totals.
#[derive(Clone, Copy)]
pub(crate) enum TotalsDelta {
    Migration(MigrationTotals),
    Fault(SpanTotals),
    /// An eviction on one GPU, and the number of GPUs that report it.
    Eviction(SpanTotals, u64),
    Dispatch(SpanTotals),
    UnpairedStart,
}

/// A source of steps: a process or a replay.
pub(crate) trait Track: Send {
    /// Appends the next steps in the order of their times, or none if the track has ended.
    fn generate_steps(&mut self, steps: &mut VecDeque<Step>);
}

struct ActiveTrack {
    /// The time of the next step, and the track's number to break ties.
    order: (u64, u64),
    cursor: Box<(VecDeque<Step>, Box<dyn Track>)>,
}

pub(crate) struct Timeline {
    tracks: BinaryHeap<ActiveTrack>,
    track_count: u64,
    /// The latest time to which reads advance the scenarios.
    pub(crate) horizon: Option<u64>,
    /// Whether a thread is executing a [`ProgramStep`] outside the lock. No other step is played during that.
    pub(crate) is_executing: bool,
}

impl Timeline {
    pub(crate) fn new() -> Self {
        Self { tracks: BinaryHeap::new(), track_count: 0, horizon: None, is_executing: false }
    }

    /// Returns the number of tracks that were ever added.
    pub(crate) fn get_track_count(&self) -> u64 {
        self.track_count
    }

    pub(crate) fn add_track(&mut self, mut track: Box<dyn Track>) {
        let mut steps = VecDeque::new();
        track.generate_steps(&mut steps);
        self.track_count += 1;
        if let Some(first) = steps.front() {
            self.tracks.push(ActiveTrack { order: (first.due, self.track_count), cursor: Box::new((steps, track)) });
        }
    }

    pub(crate) fn is_finished(&self) -> bool {
        self.tracks.is_empty() && !self.is_executing
    }

    /// Returns the next step, if it can be played by the time `until`.
    pub(crate) fn get_due_step(&self, until: u64) -> Option<&Step> {
        self.tracks.peek()?.cursor.0.front().filter(|step| step.due <= until && !self.is_executing)
    }

    pub(crate) fn pop_step(&mut self) -> Option<Step> {
        let mut active_track = self.tracks.peek_mut()?;
        let (steps, track) = &mut *active_track.cursor;
        let step = steps.pop_front();
        if steps.is_empty() {
            track.generate_steps(steps);
        }
        match steps.front() {
            Some(next) => active_track.order.0 = next.due,
            None => drop(PeekMut::pop(active_track)),
        }
        step
    }
}

impl Ord for ActiveTrack {
    fn cmp(&self, other: &Self) -> Ordering {
        other.order.cmp(&self.order)
    }
}

impl PartialOrd for ActiveTrack {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for ActiveTrack {
    fn eq(&self, other: &Self) -> bool {
        self.order == other.order
    }
}

impl Eq for ActiveTrack {}
