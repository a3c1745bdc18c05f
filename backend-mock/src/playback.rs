//! The playback of scenarios in virtual time.

use alloc::collections::BTreeMap;
use core::time::Duration;

use rocscope_core::Pid;
use rocscope_core::summary::{SpanTotals, Totals};

use crate::mock::State;
use crate::runtime::ProgramStep;
use crate::timeline::{Action, Step, TotalsDelta};
use crate::{KernelTotals, Mock};

/// The maximum number of steps in one read. It bounds a read of an endless scenario whose events no stream subscribes to.
pub(crate) const STEPS_PER_READ: usize = 1 << 20;

pub(crate) fn to_nanoseconds(duration: Duration) -> u64 {
    duration.as_nanos().try_into().unwrap_or(u64::MAX)
}

/// The policy for a line whose FIFO is full.
#[derive(Clone, Copy, PartialEq)]
enum OverflowPolicy {
    Wait,
    Drop,
}

impl State {
    /// Plays steps until the next line would make a FIFO nearly full.
    pub(crate) fn fill_streams(&mut self) {
        let horizon = self.get_horizon();
        for _ in 0..STEPS_PER_READ {
            if !self.play_step(horizon, OverflowPolicy::Wait) {
                break;
            }
        }
        if !self.timeline.is_executing && self.timeline.get_due_step(horizon).is_none() {
            self.now = self.now.max(self.timeline.horizon.unwrap_or(0));
        }
    }

    #[cfg(feature = "std")]
    pub(crate) fn is_readable(&self) -> bool {
        let can_read = |step: &Step| !matches!(step.action, Action::ProgramStep(..)) || !self.runtime.is_traced();
        self.streams.has_bytes()
            || self.timeline.get_due_step(self.get_horizon()).is_some_and(can_read) && self.streams.has_subscribers()
    }

    pub(crate) fn get_horizon(&self) -> u64 {
        self.timeline.horizon.unwrap_or(u64::MAX)
    }

    /// Removes the next step if it is a program step that is due. The caller must pass it to
    /// [`Mock::finish_program_step`].
    pub(crate) fn begin_program_step(&mut self, until: u64) -> Option<(Pid, ProgramStep)> {
        if !matches!(self.timeline.get_due_step(until)?.action, Action::ProgramStep(..)) {
            return None;
        }
        let Step { due, action: Action::ProgramStep(pid, program_step) } = self.timeline.pop_step()? else {
            return None;
        };
        self.now = self.now.max(due);
        self.timeline.is_executing = true;
        Some((pid, program_step))
    }

    /// Plays the next step, unless it is not due, is a program step or must wait. Returns whether it was played.
    fn play_step(&mut self, until: u64, overflow_policy: OverflowPolicy) -> bool {
        let Some(step) = self.timeline.get_due_step(until) else { return false };
        let streams = &mut self.streams;
        let mut send = |gpu_index, events, line: &[u8]| {
            let events = streams.route_line(gpu_index, events);
            let is_accepted =
                overflow_policy == OverflowPolicy::Drop || streams.has_capacity(gpu_index, events, line.len());
            if is_accepted {
                streams.write(gpu_index, events, line);
            }
            is_accepted
        };
        match &step.action {
            Action::Event { gpu_index, record } => {
                if let Some(line) = self.driver.format_line(record) {
                    if !send(*gpu_index, line.id().mask(), &line) {
                        return false;
                    }
                    self.totals.events += 1;
                }
            }
            Action::Recorded { gpu_index, events, bytes } => {
                if !send(*gpu_index, *events, bytes) {
                    return false;
                }
            }
            &Action::Count(delta, kernel) => {
                add_to_totals(delta, &mut self.totals, kernel.map(|name| self.kernel_totals.entry(name).or_default()));
            }
            Action::ProgramStep(..) => return false,
        }
        self.now = self.now.max(step.due);
        self.timeline.pop_step();
        true
    }
}

impl Mock {
    /// Returns the totals of the scenarios' activity so far, whether or not a stream received it.
    ///
    /// They are summed from the activities as those are generated, and never from the lines. A reader that gets every kind
    /// and loses nothing has the same totals once it has stopped. Scripted and replayed lines are not counted.
    pub fn totals(&self) -> Totals {
        self.lock().totals
    }

    /// Returns the same totals for the time that kernels ran, by kernel name.
    pub fn kernel_totals(&self) -> BTreeMap<&'static str, KernelTotals> {
        self.lock().kernel_totals.clone()
    }

    /// Returns whether every scenario and replay has ended, and the streams are empty.
    pub fn is_finished(&self) -> bool {
        let state = self.lock();
        state.timeline.is_finished() && !state.streams.has_bytes()
    }

    /// Stops reads from advancing the scenarios.
    pub fn pause(&self) {
        self.modify_state(|state| state.timeline.horizon = Some(state.now));
    }

    /// Lets reads advance the scenarios, which is the default.
    pub fn resume(&self) {
        self.modify_state(|state| state.timeline.horizon = None);
    }

    /// Lets reads advance the scenarios by `duration`, with no loss, and then pauses.
    pub fn resume_for(&self, duration: Duration) {
        self.modify_state(|state| {
            let from = state.timeline.horizon.unwrap_or(0).max(state.now);
            state.timeline.horizon = Some(from.saturating_add(to_nanoseconds(duration)));
        });
    }

    /// Advances the clock by `duration` at once, as happens while a reader sleeps. Lines that do not fit their FIFO are lost.
    pub fn advance(&self, duration: Duration) {
        let until = self.lock().now.saturating_add(to_nanoseconds(duration));
        let play = |state: &mut State| {
            while state.play_step(until, OverflowPolicy::Drop) {}
            let program_step = state.begin_program_step(until);
            if program_step.is_none() {
                state.now = state.now.max(until);
            }
            program_step
        };
        while let Some(program_step) = self.modify_state(play) {
            self.finish_program_step(program_step);
        }
    }

    /// Runs the scenarios' programs on this thread for one step, with no loss. Returns `false` when they have
    /// ended or are paused, and the streams are empty.
    ///
    /// `while mock.step() { /* poll and drain */ }` plays any scenario. One whose calls and kernels are traced needs
    /// it, since a profiler's callbacks belong on the program's thread and not within a read.
    pub fn step(&self) -> bool {
        let (is_busy, program_step) = self.modify_state(|state| {
            if state.streams.has_bytes() {
                return (true, None);
            }
            let is_busy = state.timeline.is_executing || state.timeline.get_due_step(state.get_horizon()).is_some();
            state.fill_streams();
            (is_busy, state.begin_program_step(state.get_horizon()))
        });
        if let Some(program_step) = program_step {
            self.finish_program_step(program_step);
        }
        is_busy
    }

    pub(crate) fn finish_program_step(&self, (pid, program_step): (Pid, ProgramStep)) {
        self.execute_program_step(pid, program_step);
        self.modify_state(|state| state.timeline.is_executing = false);
    }
}

fn add_to_totals(delta: TotalsDelta, totals: &mut Totals, kernel: Option<&mut KernelTotals>) {
    let mut unattributed = KernelTotals::default();
    let kernel = kernel.unwrap_or(&mut unattributed);
    match delta {
        TotalsDelta::Migration(migration) => {
            totals.migrations += migration;
            kernel.migrations += migration;
        }
        TotalsDelta::Fault(fault) => {
            totals.faults += fault;
            kernel.faults += fault;
        }
        TotalsDelta::Eviction(eviction, gpus) => {
            totals.evictions += SpanTotals { count: gpus, ns: gpus * eviction.ns };
            kernel.evictions += eviction;
        }
        TotalsDelta::Dispatch(dispatch) => kernel.dispatches += dispatch,
        TotalsDelta::UnpairedStart => totals.unpaired_starts += 1,
    }
}
