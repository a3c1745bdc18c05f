//! Finds the operations that each wait retires on at least one path.
//!
//! The dataflow analysis tracks a batch of 64 operations (forward) or 64 waits (backward), whichever the queue has
//! fewer of. Many stores with no wait, or many waits for one load, therefore need only a few passes.

use alloc::vec;
use alloc::vec::Vec;

use super::counter::iter_set_bits;
use super::dataflow::{DataflowSolver, Direction, QueueEffect, WorkBudget, increment_ages, union_masks};
use super::error::Problem;
use super::graph::ControlFlowGraph;
use super::program::Program;

/// Maximum number of `(wait, operation)` pairs in one analysis.
const MAX_DEPENDENCIES: usize = 8_000_000;

/// Returns the sorted `(wait, operation)` pairs, as entry indices.
pub(super) fn find_dependencies(
    program: &Program,
    graph: &ControlFlowGraph,
    budget: &mut WorkBudget,
) -> Result<Vec<(u32, u32)>, Problem> {
    let mut pairs = Vec::new();
    // For each entry, its bit in the current batch, or 0 if it is not in the batch.
    let mut batch_bits = vec![0; program.entries.len()];
    // For each entry, the mask of the batch members that it is paired with.
    let mut pair_masks = vec![0; program.entries.len()];
    // The entries whose element of `pair_masks` is not 0.
    let mut paired_entries = Vec::new();
    for queue in program.collect_queues() {
        let effects = QueueEffect::collect_effects(queue, program);
        let waits: Vec<_> = (0..effects.len()).filter(|&entry| effects[entry].threshold.is_some()).collect();
        let operations: Vec<_> = (0..effects.len()).filter(|&entry| effects[entry].enqueues).collect();
        let is_forward = operations.len() < waits.len();
        let (direction, origins) =
            if is_forward { (Direction::Forward, operations) } else { (Direction::Backward, waits) };
        let mut solver = DataflowSolver::new(graph, direction, &effects);
        for batch in origins.chunks(64) {
            for (bit, &entry) in batch.iter().enumerate() {
                batch_bits[entry] = 1 << bit;
            }
            let mut add_pairs = |entry: usize, mask: u64| {
                if pair_masks[entry] == 0 && mask != 0 {
                    paired_entries.push(entry);
                }
                pair_masks[entry] |= mask;
            };
            solver.solve(batch.iter().copied(), budget, |entries, state| {
                if is_forward {
                    for entry in entries {
                        add_pairs(entry, transfer_forward(effects[entry], batch_bits[entry], state));
                    }
                } else {
                    for entry in entries.rev() {
                        add_pairs(entry, transfer_backward(effects[entry], batch_bits[entry], state));
                    }
                }
            })?;
            for &entry in batch {
                batch_bits[entry] = 0;
            }
            for entry in paired_entries.drain(..) {
                for bit in iter_set_bits(core::mem::take(&mut pair_masks[entry])) {
                    let origin = batch[bit] as u32;
                    pairs.push(if is_forward { (entry as u32, origin) } else { (origin, entry as u32) });
                }
            }
            if pairs.len() > MAX_DEPENDENCIES {
                return Err(Problem::TooComplex);
            }
        }
    }
    pairs.sort_unstable_by_key(|&(wait, operation)| u64::from(wait) << 32 | u64::from(operation));
    pairs.dedup();
    Ok(pairs)
}

/// The forward transfer function. `state[age]` holds the operations that can be outstanding with that age. Returns the
/// operations that this entry retires.
fn transfer_forward(QueueEffect { threshold, drains, enqueues }: QueueEffect, bit: u64, state: &mut [u64]) -> u64 {
    let retired_operations = threshold.map_or(0, |threshold| union_masks(&state[threshold.into()..]));
    if drains {
        state.fill(0);
    } else if let Some(threshold) = threshold {
        state[threshold.into()..].fill(0);
    }
    if enqueues {
        increment_ages(state);
        state[0] |= bit;
    }
    retired_operations
}

/// The backward transfer function. `state[age]` holds the waits that can retire an operation that has that age at this
/// point. Returns the waits that retire this entry.
fn transfer_backward(QueueEffect { threshold, drains, enqueues }: QueueEffect, bit: u64, state: &mut [u64]) -> u64 {
    let retiring_waits = if enqueues { state[0] } else { 0 };
    if enqueues {
        state.copy_within(1.., 0);
    }
    if drains {
        state.fill(0);
    }
    if let Some(threshold) = threshold {
        state[threshold.into()..].fill(bit);
    }
    retiring_waits
}
