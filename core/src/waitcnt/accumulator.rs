//! Attributes each wait's stall cycles to the operations that it retired, and accumulates the totals.

use alloc::collections::{BTreeMap, BTreeSet};
use alloc::vec;
use alloc::vec::Vec;
use core::cmp::Reverse;

use hashbrown::HashMap;

use super::attribution::{Cost, GroupCost, OperationCost, StallAttribution, TracedWait};
use super::counter::Queues;
use super::instruction::MemoryKind;
use super::path::{DependencyResolver, ExecutedAction, PathDependencies, RetiredRange};
use super::program::Program;
use super::step::Step;

/// The additional latency of vector memory over LDS and scalar memory, in cycles, in LLVM's scheduling model of gfx10.
const VECTOR_LATENCY: i64 = 300;

/// Totals over either the executions of a wait that retired an operation, or those that retired none.
#[derive(Clone, Copy, Default)]
struct StallTotals {
    execution_count: u64,
    cycles: u64,
}

impl StallTotals {
    fn add_step(&mut self, step: &Step) {
        self.execution_count += 1;
        self.cycles += u64::from(step.stall);
    }
}

const ATTRIBUTED: usize = 0;
const UNEXPLAINED: usize = 1;

/// The running totals from which a [`StallAttribution`] is built.
#[derive(Default)]
pub(super) struct StallAccumulator {
    /// Only the wave and instruction counts are used.
    counts: StallAttribution,
    unknown_lines: BTreeSet<u32>,
    /// Indexed by action, then by [`ATTRIBUTED`] or [`UNEXPLAINED`].
    waits: Vec<[StallTotals; 2]>,
    costs: CostTable,
}

impl StallAccumulator {
    const MAX_UNKNOWN_LINES: usize = 100;

    pub(super) fn new(resolver: &DependencyResolver) -> Self {
        let action_count = resolver.iter_entries().len();
        let costs = CostTable { current: vec![(u32::MAX, Cost::default()); action_count], evicted: HashMap::new() };
        Self { waits: vec![Default::default(); action_count], costs, ..Self::default() }
    }

    #[inline(never)]
    pub(super) fn add_wave(
        &mut self,
        resolver: &DependencyResolver,
        steps: &[Step],
        dependencies: &PathDependencies,
        is_cache_hit: bool,
        is_finished: bool,
    ) {
        self.counts.wave_count += 1;
        self.counts.cache_hit_count += u64::from(is_cache_hit);
        self.counts.unfinished_wave_count += u64::from(!is_finished);
        self.counts.instruction_count += steps.len() as u64;
        self.counts.unknown_instruction_count += dependencies.unknown_steps.len() as u64;
        for &step in &dependencies.unknown_steps {
            if self.unknown_lines.len() < Self::MAX_UNKNOWN_LINES {
                self.unknown_lines.insert(steps[step as usize].line);
            }
        }

        let waits = &mut self.waits[..];
        for wait in &dependencies.empty_waits {
            waits[wait.action_index as usize][UNEXPLAINED].add_step(&steps[wait.step_index as usize]);
        }
        for ranges in dependencies.iter_waits() {
            let execution = WaitExecution::new(steps, ranges[0].wait);
            waits[execution.wait.action_index as usize][ATTRIBUTED]
                .add_step(&steps[execution.wait.step_index as usize]);
            match ranges {
                [range] => self.costs.attribute_single_queue(&execution, dependencies.get_operations(range)),
                _ => self.costs.attribute_multiple_queues(
                    steps,
                    dependencies,
                    ranges,
                    resolver.has_multi_queue_operations,
                ),
            }
        }
    }

    pub(super) fn build_attribution(&self, program: &Program, resolver: &DependencyResolver) -> StallAttribution {
        let mut attribution =
            StallAttribution { unknown_lines: self.unknown_lines.iter().copied().collect(), ..self.counts.clone() };
        let mut pairs = self.costs.collect_pairs().into_iter().peekable();
        let mut operations = vec![Cost::default(); self.waits.len()];
        let get_entry = |action| &program.entries[resolver.get_entry(action)];
        for (wait, totals) in (0..).zip(&self.waits) {
            let execution_count = totals[ATTRIBUTED].execution_count + totals[UNEXPLAINED].execution_count;
            if execution_count == 0 {
                continue;
            }
            let unexplained = totals[UNEXPLAINED].cycles;
            let stall = totals[ATTRIBUTED].cycles + unexplained;
            let mut dependencies = Vec::new();
            while let Some(((_, operation), cost)) = pairs.next_if(|&((retiring_wait, _), _)| retiring_wait == wait) {
                let entry = get_entry(operation);
                let Some(kind) = entry.instruction.as_ref().and_then(|instruction| instruction.kind()) else {
                    continue;
                };
                operations[operation as usize].merge(&cost);
                dependencies.push(OperationCost { line: entry.number, kind, cost });
            }
            attribution.waits.push(TracedWait {
                line: get_entry(wait).number,
                execution_count,
                stall,
                unexplained,
                dependencies,
            });
            attribution.stall += stall;
            attribution.unexplained += unexplained;
        }

        let mut sources = BTreeMap::<Option<&str>, Cost>::new();
        let mut kinds = BTreeMap::<MemoryKind, Cost>::new();
        for (entry, cost) in resolver.iter_entries().zip(operations).filter(|(_, cost)| cost.hits > 0) {
            let line = program.get_line_at(entry);
            let Some(kind) = line.instruction.and_then(|instruction| instruction.kind()) else { continue };
            sources.entry(line.source.and_then(|chain| chain.split(" -> ").next())).or_default().merge(&cost);
            kinds.entry(kind).or_default().merge(&cost);
            attribution.operations.push(OperationCost { line: line.number, kind, cost });
        }
        attribution
            .sources
            .extend(sources.into_iter().map(|(source, cost)| GroupCost { key: source.map(Into::into), cost }));
        attribution.kinds.extend(kinds.into_iter().map(|(key, cost)| GroupCost { key, cost }));
        attribution.operations.sort_by_key(|operation| Reverse(operation.cost.stall));
        attribution.sources.sort_by_key(|source| Reverse(source.cost.stall));
        attribution.kinds.sort_by_key(|kind| Reverse(kind.cost.stall));
        attribution
    }
}

/// One execution of a wait.
///
/// Timestamp arithmetic wraps. Invalid timestamps produce meaningless shares, but the shares still sum to the stall.
struct WaitExecution<'a> {
    steps: &'a [Step],
    wait: ExecutedAction,
    time: u64,
    stall: u64,
}

impl<'a> WaitExecution<'a> {
    #[inline(always)]
    fn new(steps: &'a [Step], wait: ExecutedAction) -> Self {
        let Step { time, stall, .. } = steps[wait.step_index as usize];
        Self { steps, wait, time, stall: stall.into() }
    }

    /// Returns the operations that were outstanding during the stall, each with its weight: the number of stall cycles
    /// for which it was outstanding. An operation whose age is `max_age` completed at the start of the stall.
    #[inline(always)]
    fn iter_outstanding<'b>(
        &self,
        range: &'b [ExecutedAction],
        max_age: i64,
    ) -> impl Iterator<Item = (&'b ExecutedAction, u64)> {
        range.iter().rev().map_while(move |operation| {
            let weight = max_age.wrapping_sub(self.get_age(operation));
            if weight > 0 { Some((operation, weight as u64)) } else { None }
        })
    }

    #[inline(always)]
    fn sum_weights(&self, range: &[ExecutedAction], max_age: i64) -> u64 {
        self.iter_outstanding(range, max_age).fold(0, |sum, (_, weight)| sum.wrapping_add(weight))
    }

    /// Returns the cycles from the issue of `operation` until the wave reached the wait.
    #[inline(always)]
    fn get_age(&self, operation: &ExecutedAction) -> i64 {
        let step = &self.steps[operation.step_index as usize];
        self.time.wrapping_sub(step.time).wrapping_sub(step.stall.into()) as i64
    }
}

/// The action indices of a wait and an operation.
type ActionPair = (u32, u32);

/// The cost of each `(wait, operation)` pair. An operation is nearly always retired by the same wait as in its previous
/// execution, and that case needs no hash lookup.
#[derive(Default)]
struct CostTable {
    /// For each operation, the wait that last retired it, and the cost accumulated since that wait changed.
    current: Vec<(u32, Cost)>,
    evicted: HashMap<ActionPair, Cost>,
}

impl CostTable {
    /// Attributes the stall of a wait that retired operations of a single queue, as [`StallAttribution`] describes.
    #[inline(always)]
    fn attribute_single_queue(&mut self, execution: &WaitExecution<'_>, range: &[ExecutedAction]) {
        let Some((newest, older)) = range.split_last() else { return };
        self.add_hits(execution, range);
        let max_age = execution.get_age(newest).wrapping_add_unsigned(execution.stall);
        let remaining_cycles = match execution.sum_weights(older, max_age) {
            0 => execution.stall,
            older_weight => distribute_stall(
                &mut self.current,
                execution,
                older,
                max_age,
                older_weight.saturating_add(execution.stall),
                execution.stall,
            ),
        };
        self.current[newest.action_index as usize].1.stall += remaining_cycles;
    }

    /// Attributes the stall of a wait that retired operations of any number of queues. `ranges` yields the retired
    /// operations and the latency of each queue.
    fn attribute_ranges<'a>(
        &mut self,
        execution: &WaitExecution<'_>,
        ranges: impl Iterator<Item = (&'a [ExecutedAction], i64)> + Clone,
    ) {
        for (range, _) in ranges.clone() {
            self.add_hits(execution, range);
        }
        let newest = ranges.clone().filter_map(|(range, latency)| Some((range.last()?, latency)));
        let completions = newest
            .map(|(last, latency)| (latency.wrapping_sub(execution.get_age(last)), last.step_index, last.action_index));
        let Some((latest_completion, _, latest_action)) = completions.max() else { return };
        let ranges = ranges.map(|(range, latency)| {
            (range, latency.wrapping_sub(latest_completion).wrapping_add_unsigned(execution.stall))
        });
        let total_weight = ranges
            .clone()
            .map(|(range, max_age)| execution.sum_weights(range, max_age))
            .fold(0, u64::wrapping_add)
            .max(1);
        let mut remaining_cycles = execution.stall;
        for (range, max_age) in ranges {
            remaining_cycles =
                distribute_stall(&mut self.current, execution, range, max_age, total_weight, remaining_cycles);
        }
        self.current[latest_action as usize].1.stall += remaining_cycles;
    }

    /// Adds one hit and the distances to the wait for each operation in `range`.
    #[inline(always)]
    fn add_hits(&mut self, execution: &WaitExecution<'_>, range: &[ExecutedAction]) {
        let Self { current, evicted } = self;
        let current = &mut current[..];
        for operation in range {
            let slot = &mut current[operation.action_index as usize];
            if slot.0 != execution.wait.action_index {
                evict_slot(evicted, operation.action_index, slot, execution.wait.action_index);
            }
            slot.1.hits += 1;
            slot.1.total_instructions += u64::from(execution.wait.step_index) - u64::from(operation.step_index);
            slot.1.total_cycles = slot.1.total_cycles.wrapping_add_signed(execution.get_age(operation));
        }
    }

    #[inline(never)]
    fn attribute_multiple_queues(
        &mut self,
        steps: &[Step],
        dependencies: &PathDependencies,
        ranges: &[RetiredRange],
        may_have_duplicates: bool,
    ) {
        let execution = &WaitExecution::new(steps, ranges[0].wait);
        let get_latency = |range: &RetiredRange| if range.is_in(Queues::VECTOR_MEMORY) { VECTOR_LATENCY } else { 0 };
        if !may_have_duplicates {
            return self.attribute_ranges(
                execution,
                ranges.iter().map(|range| (dependencies.get_operations(range), get_latency(range))),
            );
        }
        // An operation on two counters, such as a flat access, is counted once, in the queue with the longer latency.
        let get_rank = |index: usize| (get_latency(&ranges[index]), index);
        let mut distinct = Vec::with_capacity(ranges.len());
        for (index, range) in ranges.iter().enumerate() {
            let is_duplicate = |operation: &ExecutedAction| {
                (0..ranges.len()).filter(|&other| get_rank(other) > get_rank(index)).any(|other| {
                    dependencies
                        .get_operations(&ranges[other])
                        .binary_search_by_key(&operation.step_index, |other| other.step_index)
                        .is_ok()
                })
            };
            let operations: Vec<_> = dependencies
                .get_operations(range)
                .iter()
                .copied()
                .filter(|operation| !is_duplicate(operation))
                .collect();
            distinct.push((operations, get_latency(range)));
        }
        self.attribute_ranges(execution, distinct.iter().map(|(range, latency)| (&range[..], *latency)));
    }

    /// Returns the cost of each pair, sorted by wait and then by operation.
    fn collect_pairs(&self) -> Vec<(ActionPair, Cost)> {
        let current = (0..).zip(&self.current).map(|(operation, &(wait, cost))| ((wait, operation), cost));
        let evicted = self.evicted.iter().map(|(&pair, &cost)| (pair, cost));
        let mut pairs: Vec<_> = current.filter(|(_, cost)| cost.hits > 0).chain(evicted).collect();
        pairs.sort_by_key(|&(pair, _)| pair);
        pairs.dedup_by(|(pair, cost), (previous_pair, sum)| {
            let is_duplicate = pair == previous_pair;
            if is_duplicate {
                sum.merge(cost);
            }
            is_duplicate
        });
        // A sum of ages is negative only if timestamps decrease.
        for (_, cost) in &mut pairs {
            cost.total_cycles = (cost.total_cycles as i64).max(0) as u64;
        }
        pairs
    }
}

#[cold]
fn evict_slot(evicted: &mut HashMap<ActionPair, Cost>, operation: u32, slot: &mut (u32, Cost), next_wait: u32) {
    let (wait, cost) = core::mem::replace(slot, (next_wait, Cost::default()));
    if cost.hits > 0 {
        evicted.entry((wait, operation)).or_default().merge(&cost);
    }
}

/// Adds each operation's share of the stall to `current`, and returns `remaining_cycles` minus those shares.
#[inline(always)]
fn distribute_stall(
    current: &mut [(u32, Cost)],
    execution: &WaitExecution<'_>,
    range: &[ExecutedAction],
    max_age: i64,
    total_weight: u64,
    mut remaining_cycles: u64,
) -> u64 {
    for (operation, weight) in execution.iter_outstanding(range, max_age) {
        let share = remaining_cycles.min(execution.stall.wrapping_mul(weight) / total_weight);
        current[operation.action_index as usize].1.stall += share;
        remaining_cycles -= share;
    }
    remaining_cycles
}
