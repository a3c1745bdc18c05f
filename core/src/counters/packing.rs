//! Bin packing of event groups into passes. Groups in one pass share the register of an event that they both have.
//!
//! Single events fit into any free register, so only groups of several events need a search. It is a
//! depth-first search for one pass fewer than the best plan so far, and restarts with the most-failed group first.

use alloc::boxed::Box;
use alloc::vec;
use alloc::vec::Vec;
use core::cmp::Reverse;

use hashbrown::HashMap;

use super::program::Event;
use super::{Accumulate, Block, GpuShape};

const MAX_PASSES: usize = 1024;
/// The maximum number of attempts to assign a group to a pass: for each target pass count, and in total.
const MAX_TRIALS_PER_TARGET: usize = 200_000;
const MAX_TRIALS: usize = 1_000_000;

/// The events that must share a pass: sorted, distinct, with each accumulator's level, and few enough for one pass.
pub(super) type EventGroup = Vec<Event>;

type PerBlock = [usize; Block::ALL.len()];

pub(super) struct Packing {
    /// The pass index of each group.
    pub(super) pass_indices: Vec<usize>,
    pub(super) lower_bound: usize,
}

/// An event, which takes one register in each pass that has it.
struct EventInfo {
    block: usize,
    /// The other resolution of the same level. In one pass, each needs its own level register.
    other_resolution: Option<usize>,
}

/// The input of the search. A group is a list of indices into `events`.
struct PackingProblem {
    events: Vec<EventInfo>,
    groups: Vec<Vec<usize>>,
    registers: PerBlock,
    event_counts: PerBlock,
}

struct Pass {
    /// The index of each event, and the number of the pass's groups that have it.
    events: Vec<(usize, usize)>,
    used_registers: PerBlock,
}

/// A partial assignment of groups to passes.
struct Assignment<'a> {
    problem: &'a PackingProblem,
    passes: Vec<Pass>,
    pass_indices: Vec<usize>,
    /// The number of passes that have each event.
    pass_counts: Vec<usize>,
    /// The number of registers used over all passes, plus one for each unassigned event.
    demand: PerBlock,
}

enum SearchResult<'a> {
    Found(Box<Assignment<'a>>),
    Impossible,
    /// The trial limit was reached. The value is the position in the order of the group that fit no pass most often.
    LimitReached(usize),
}

/// Returns `None` if `groups` need more than `MAX_PASSES` passes.
pub(super) fn pack_groups(shape: &GpuShape, groups: &[EventGroup]) -> Option<Packing> {
    let problem = PackingProblem::new(shape, groups);
    let mut order: Vec<_> = (0..groups.len()).filter(|&group| groups[group].len() > 1).collect();
    order.sort_by_key(|&group| Reverse(groups[group].len()));

    let mut best = Assignment::new(&problem);
    let mut lower_bound = best.get_pass_count();
    if lower_bound > MAX_PASSES {
        return None;
    }
    for &group in &order {
        let pass = best.list_candidate_passes(group, MAX_PASSES).pop()?;
        best.add_group(group, pass);
    }
    let mut remaining_trials = MAX_TRIALS;
    while best.get_pass_count() > lower_bound {
        let target_count = best.get_pass_count() - 1;
        match problem.search_with_restarts(target_count, &mut order, &mut remaining_trials) {
            SearchResult::Found(better) => best = *better,
            SearchResult::Impossible => lower_bound = target_count + 1,
            SearchResult::LimitReached(_) => break,
        }
    }
    if best.get_pass_count() > MAX_PASSES {
        return None;
    }
    Some(Packing { pass_indices: best.assign_single_events(), lower_bound })
}

impl PackingProblem {
    fn new(shape: &GpuShape, groups: &[EventGroup]) -> Self {
        let mut events: Vec<_> = groups.iter().flatten().copied().collect();
        events.sort_unstable();
        events.dedup();
        let event_indices: HashMap<_, _> = events.iter().copied().zip(0..).collect();
        let describe_event = |event: &Event| {
            let accumulate = match event.accumulate {
                Accumulate::None => None,
                Accumulate::LowRes => Some(Accumulate::HighRes),
                Accumulate::HighRes => Some(Accumulate::LowRes),
            };
            let other_resolution =
                accumulate.and_then(|accumulate| event_indices.get(&Event { accumulate, ..*event }).copied());
            EventInfo { block: event.block.get_register_owner() as usize, other_resolution }
        };
        Self {
            events: events.iter().map(describe_event).collect(),
            groups: groups.iter().map(|group| group.iter().map(|event| event_indices[event]).collect()).collect(),
            registers: core::array::from_fn(|index| {
                shape.block(Block::ALL[index]).map_or(0, |shape| shape.registers.into())
            }),
            event_counts: core::array::from_fn(|index| {
                events.iter().filter(|event| event.block.get_register_owner() as usize == index).count()
            }),
        }
    }

    fn search_with_restarts(
        &self,
        target_count: usize,
        order: &mut [usize],
        remaining_trials: &mut usize,
    ) -> SearchResult<'_> {
        let reserved_trials = remaining_trials.saturating_sub(MAX_TRIALS_PER_TARGET);
        // Enough trials to assign every group a few times. It grows, so that a small problem is searched exhaustively.
        let mut trial_limit = 2 * order.len() * target_count;
        loop {
            let mut trials = trial_limit.min(*remaining_trials - reserved_trials);
            *remaining_trials -= trials;
            match self.search_depth_first(target_count, order, &mut trials) {
                SearchResult::LimitReached(position) if *remaining_trials > reserved_trials => {
                    order[..=position].rotate_right(1)
                }
                result => {
                    *remaining_trials += trials;
                    return result;
                }
            }
            trial_limit += trial_limit / 16 + 1;
        }
    }

    fn search_depth_first(&self, target_count: usize, order: &[usize], trials: &mut usize) -> SearchResult<'_> {
        let mut assignment = Assignment::new(self);
        let mut failure_counts = vec![0usize; order.len()];
        // For each assigned group, the passes not yet tried.
        let mut untried = Vec::<Vec<usize>>::new();
        while let Some(&group) = order.get(untried.len()) {
            let Some(remaining) = trials.checked_sub(assignment.passes.len() + 1) else {
                return SearchResult::LimitReached(
                    (0..order.len()).max_by_key(|&index| failure_counts[index]).unwrap_or(0),
                );
            };
            *trials = remaining;
            let mut candidates = assignment.list_candidate_passes(group, target_count);
            failure_counts[untried.len()] += usize::from(candidates.is_empty());
            let pass = loop {
                if let Some(pass) = candidates.pop() {
                    break pass;
                }
                let Some(earlier) = untried.pop() else { return SearchResult::Impossible };
                assignment.remove_group(order[untried.len()]);
                candidates = earlier;
            };
            assignment.add_group(order[untried.len()], pass);
            untried.push(candidates);
        }
        SearchResult::Found(Box::new(assignment))
    }
}

impl Pass {
    const EMPTY: Self = Self { events: Vec::new(), used_registers: [0; Block::ALL.len()] };

    fn find_event(&self, event: usize) -> Option<usize> {
        self.events.iter().position(|&(other, _)| other == event)
    }

    /// Returns the number of registers that `event` adds to this pass.
    fn get_register_cost(&self, event: &EventInfo) -> usize {
        1 + usize::from(event.other_resolution.is_some_and(|other| self.find_event(other).is_some()))
    }
}

impl<'a> Assignment<'a> {
    fn new(problem: &'a PackingProblem) -> Self {
        let pass_indices = vec![0; problem.groups.len()];
        let pass_counts = vec![0; problem.events.len()];
        Self { problem, passes: Vec::new(), pass_indices, pass_counts, demand: problem.event_counts }
    }

    /// Returns the pass count after the single events have filled the free registers.
    fn get_pass_count(&self) -> usize {
        let blocks = self.demand.iter().zip(self.problem.registers);
        blocks.map(|(demand, registers)| demand.div_ceil(registers.max(1))).fold(self.passes.len().max(1), usize::max)
    }

    /// Assigns `group` to `pass`, which may be one past the last, and returns the number of registers that this adds.
    fn add_group(&mut self, group: usize, pass: usize) -> usize {
        if pass == self.passes.len() {
            self.passes.push(Pass::EMPTY);
        }
        self.pass_indices[group] = pass;
        let pass = &mut self.passes[pass];
        let mut added_registers = 0;
        for &event_index in &self.problem.groups[group] {
            if let Some(position) = pass.find_event(event_index) {
                pass.events[position].1 += 1;
                continue;
            }
            let event = &self.problem.events[event_index];
            let cost = pass.get_register_cost(event);
            pass.events.push((event_index, 1));
            pass.used_registers[event.block] += cost;
            self.demand[event.block] += cost - usize::from(self.pass_counts[event_index] == 0);
            self.pass_counts[event_index] += 1;
            added_registers += cost;
        }
        added_registers
    }

    /// Undoes the last [`add_group`](Self::add_group).
    fn remove_group(&mut self, group: usize) {
        let pass = &mut self.passes[self.pass_indices[group]];
        for &event_index in &self.problem.groups[group] {
            let Some(position) = pass.find_event(event_index) else { continue };
            pass.events[position].1 -= 1;
            if pass.events[position].1 == 0 {
                pass.events.swap_remove(position);
                let event = &self.problem.events[event_index];
                let cost = pass.get_register_cost(event);
                pass.used_registers[event.block] -= cost;
                self.pass_counts[event_index] -= 1;
                self.demand[event.block] -= cost - usize::from(self.pass_counts[event_index] == 0);
            }
        }
        if pass.events.is_empty() {
            self.passes.pop();
        }
    }

    /// Lists the passes that fit `group` and leave capacity for all single events in `target_count` passes, the
    /// cheapest last.
    fn list_candidate_passes(&mut self, group: usize, target_count: usize) -> Vec<usize> {
        let PackingProblem { events, groups, registers, .. } = self.problem;
        let mut candidates = Vec::new();
        for pass in 0..target_count.min(self.passes.len() + 1) {
            let added_registers = self.add_group(group, pass);
            let fits = groups[group].iter().map(|&event| events[event].block).all(|block| {
                self.passes[pass].used_registers[block] <= registers[block]
                    && self.demand[block] <= target_count * registers[block]
            });
            self.remove_group(group);
            if added_registers == 0 {
                return vec![pass];
            }
            if fits {
                candidates.push((added_registers, pass));
            }
        }
        candidates.sort_unstable();
        candidates.into_iter().rev().map(|(_, pass)| pass).collect()
    }

    /// Assigns the single events, and returns the pass index of every group.
    fn assign_single_events(mut self) -> Vec<usize> {
        let PackingProblem { events, groups, registers, .. } = self.problem;
        let mut first_passes = vec![None; events.len()];
        for (index, pass) in self.passes.iter().enumerate().rev() {
            for &(event, _) in &pass.events {
                first_passes[event] = Some(index);
            }
        }
        let mut first_free: PerBlock = [0; Block::ALL.len()];
        for (group, event_indices) in groups.iter().enumerate() {
            let &[event] = event_indices.as_slice() else { continue };
            let block = events[event].block;
            let free_pass = &mut first_free[block];
            while self.passes.get(*free_pass).is_some_and(|pass| pass.used_registers[block] >= registers[block]) {
                *free_pass += 1;
            }
            self.add_group(group, first_passes[event].unwrap_or(*free_pass));
        }
        self.pass_indices
    }
}
