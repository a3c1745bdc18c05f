//! A bit-parallel dataflow solver that iterates over the control-flow graph to a fixed point.

use alloc::collections::BinaryHeap;
use alloc::vec;
use alloc::vec::Vec;
use core::cmp::Reverse;
use core::ops::Range;

use super::counter::Queues;
use super::error::Problem;
use super::graph::ControlFlowGraph;
use super::instruction::ControlKind;
use super::program::Program;

/// The remaining work limit of an analysis, in instruction visits.
pub(super) struct WorkBudget(usize);

impl WorkBudget {
    pub(super) fn new(program: &Program) -> Self {
        Self(program.entries.len().saturating_mul(1000).max(200_000_000))
    }

    pub(super) fn consume(&mut self, visit_count: usize) -> Result<(), Problem> {
        self.0 = self.0.checked_sub(visit_count).ok_or(Problem::TooComplex)?;
        Ok(())
    }
}

/// The blocks that need a visit. They are returned in ascending sweeps, so each sweep visits a whole loop body.
pub(super) struct Worklist {
    pending: BinaryHeap<Reverse<(u32, u32)>>,
    is_pending: Vec<bool>,
    /// The sweep number and block index of the latest visit.
    position: (u32, u32),
}

impl Worklist {
    pub(super) fn new(graph: &ControlFlowGraph) -> Self {
        Self { pending: BinaryHeap::new(), is_pending: vec![false; graph.blocks.len()], position: (0, 0) }
    }

    pub(super) fn push(&mut self, block: usize) {
        if !core::mem::replace(&mut self.is_pending[block], true) {
            let (sweep, latest_block) = self.position;
            self.pending.push(Reverse((sweep + u32::from((block as u32) < latest_block), block as u32)));
        }
    }

    pub(super) fn pop(&mut self) -> Option<usize> {
        let next = self.pending.pop();
        self.position = next.unwrap_or_default().0;
        let block = next?.0.1 as usize;
        self.is_pending[block] = false;
        Some(block)
    }
}

/// The effect of an instruction on one queue. The fields apply in the order of declaration.
#[derive(Clone, Copy, Default)]
pub(super) struct QueueEffect {
    /// For a wait, the number of newest operations that can remain outstanding. The wait retires all older ones.
    pub(super) threshold: Option<u8>,
    /// Whether all outstanding operations complete without an explicit wait.
    pub(super) drains: bool,
    /// Whether the instruction adds an operation to the queue.
    pub(super) enqueues: bool,
}

impl QueueEffect {
    /// Returns the effect of each entry of `program` on `queue`.
    pub(super) fn collect_effects(queue: Queues, program: &Program) -> Vec<Self> {
        let effects = program.entries.iter().map(|entry| {
            let instruction = entry.instruction.as_ref()?;
            let wait = instruction
                .waits()
                .and_then(|counts| counts.iter().find(|(counter, _)| counter.get_queues().contains(queue)));
            let callee_waits =
                instruction.control == ControlKind::Call && !Queues::OUTSTANDING_ACROSS_CALLS.contains(queue);
            Some(Self {
                threshold: wait.and_then(|&(_, count)| queue.get_max_outstanding(count)),
                drains: callee_waits || instruction.drains.contains(queue),
                enqueues: instruction.queues.contains(queue),
            })
        });
        effects.map(Option::unwrap_or_default).collect()
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Direction {
    Forward,
    Backward,
}

/// Tracks up to 64 items in one queue, with one bit per item.
///
/// Whether a wait retires an outstanding operation depends only on the operation's age: the number of operations
/// enqueued after it. The state at a program point is therefore one bit mask per age, and the join of two states is
/// their bitwise OR. The last mask also covers all greater ages, which no wait distinguishes.
pub(super) struct DataflowSolver<'a> {
    graph: &'a ControlFlowGraph,
    direction: Direction,
    worklist: Worklist,
    state: Vec<u64>,
    /// For each block that the analysis has reached, the offset of its entry state in `entry_states`.
    state_offsets: Vec<Option<usize>>,
    reached_blocks: Vec<usize>,
    entry_states: Vec<u64>,
}

impl<'a> DataflowSolver<'a> {
    pub(super) fn new(graph: &'a ControlFlowGraph, direction: Direction, effects: &[QueueEffect]) -> Self {
        let max_threshold = effects.iter().filter_map(|effect| effect.threshold).max().unwrap_or(0);
        let state = vec![0; usize::from(max_threshold) + 1];
        let state_offsets = vec![None; graph.blocks.len()];
        Self {
            graph,
            direction,
            worklist: Worklist::new(graph),
            state,
            state_offsets,
            reached_blocks: vec![],
            entry_states: vec![],
        }
    }

    /// Iterates to a fixed point, starting with an empty state at the blocks that contain the entries in `origins`.
    /// `transfer` applies a range of entries to the state.
    pub(super) fn solve(
        &mut self,
        origins: impl Iterator<Item = usize>,
        budget: &mut WorkBudget,
        mut transfer: impl FnMut(Range<usize>, &mut [u64]),
    ) -> Result<(), Problem> {
        let graph = self.graph;
        let direction = self.direction;
        let age_count = self.state.len();
        let to_visit_order =
            |block| if direction == Direction::Forward { block } else { graph.blocks.len() - 1 - block };
        for entry in origins {
            self.worklist.push(to_visit_order(graph.find_block(entry)));
        }
        while let Some(index) = self.worklist.pop().map(to_visit_order) {
            let block = &graph.blocks[index];
            budget.consume(block.entries.len() + age_count / 8)?;
            match self.state_offsets[index] {
                Some(offset) => self.state.copy_from_slice(&self.entry_states[offset..offset + age_count]),
                None => self.state.fill(0),
            }
            transfer(block.entries.clone(), &mut self.state);
            if union_masks(&self.state) != 0 {
                let neighbours = if direction == Direction::Forward { &block.successors } else { &block.predecessors };
                for &neighbour in neighbours {
                    if self.merge_into(neighbour) {
                        self.worklist.push(to_visit_order(neighbour));
                    }
                }
            }
        }
        for block in self.reached_blocks.drain(..) {
            self.state_offsets[block] = None;
        }
        self.entry_states.clear();
        Ok(())
    }

    /// Merges the current state into the entry state of `block`, and returns whether that changed it.
    fn merge_into(&mut self, block: usize) -> bool {
        let Some(offset) = self.state_offsets[block] else {
            self.state_offsets[block] = Some(self.entry_states.len());
            self.reached_blocks.push(block);
            self.entry_states.extend_from_slice(&self.state);
            return true;
        };
        let mut new_bits = 0;
        for (entry_mask, &mask) in self.entry_states[offset..].iter_mut().zip(&self.state) {
            new_bits |= mask & !*entry_mask;
            *entry_mask |= mask;
        }
        new_bits != 0
    }
}

pub(super) fn union_masks(masks: &[u64]) -> u64 {
    masks.iter().fold(0, |combined, mask| combined | mask)
}

/// Increments the age of every item in `state`. An unordered queue has a single mask, which is unchanged.
pub(super) fn increment_ages(state: &mut [u64]) {
    if let [.., second_last, last] = state {
        *second_last |= *last;
        state.copy_within(..state.len() - 1, 1);
        state[0] = 0;
    }
}
