//! Finds the instructions that use a register while a load to it is outstanding.
//!
//! The dataflow analysis runs forward, for a batch of 64 register halves at a time. `state[age]` holds the halves that
//! have an outstanding load of that age on at least one path.

use alloc::collections::BTreeMap;
use alloc::vec::Vec;

use super::counter::{Counter, Queues};
use super::dataflow::{DataflowSolver, Direction, QueueEffect, WorkBudget, increment_ages, union_masks};
use super::error::Problem;
use super::graph::ControlFlowGraph;
use super::program::Program;
use super::registers::{RegisterOperands, RegisterSpan};

/// Returns the index of each entry with an early use, and the lowest affected register half.
pub(super) fn find_early_uses(
    program: &Program,
    graph: &ControlFlowGraph,
    budget: &mut WorkBudget,
) -> Result<BTreeMap<usize, u16>, Problem> {
    let registers = RegisterOperands::new(program);
    let mut early_uses = BTreeMap::new();
    // The queues of address translations and of GDS operand reads do not track result registers.
    for queue in program.collect_queues() - Counter::X.get_queues() - Queues::EXP_GDS {
        let effects = QueueEffect::collect_effects(queue, program);
        let get_result = |entry: usize| if effects[entry].enqueues { registers.get_result(entry) } else { None };
        let mut loads_by_batch = BTreeMap::<u16, Vec<usize>>::new();
        for entry in 0..effects.len() {
            let Some(result) = get_result(entry) else { continue };
            for batch in result.start / 64..result.end.div_ceil(64) {
                loads_by_batch.entry(64 * batch).or_default().push(entry);
            }
        }
        let mut solver = DataflowSolver::new(graph, Direction::Forward, &effects);
        for (first_half, loads) in loads_by_batch {
            solver.solve(loads.into_iter(), budget, |entries, state| {
                let mut outstanding = union_masks(state);
                for entry in entries {
                    let QueueEffect { threshold, drains, enqueues } = effects[entry];
                    if let Some(threshold) = threshold {
                        state[threshold.into()..].fill(0);
                        outstanding = union_masks(state);
                    }
                    let result = get_result(entry).map(|result| compute_span_mask(&result, first_half));
                    if outstanding != 0 {
                        // In an ordered queue, a load can safely overwrite the result of an older load, which completes
                        // first.
                        let (overwritten, used) =
                            registers.get_operands(entry).split_at((result.is_some() && queue.is_ordered()).into());
                        let [overwritten, used] = [overwritten, used].map(|spans| {
                            spans.iter().fold(0, |combined, span| combined | compute_span_mask(span, first_half))
                        });
                        if used & outstanding != 0 {
                            let half = first_half + (used & outstanding).trailing_zeros() as u16;
                            early_uses.entry(entry).and_modify(|lowest| *lowest = half.min(*lowest)).or_insert(half);
                        }
                        let still_outstanding = if drains { 0 } else { outstanding & !(used | overwritten) };
                        if outstanding != still_outstanding {
                            outstanding = still_outstanding;
                            for mask in state.iter_mut() {
                                *mask &= still_outstanding;
                            }
                        }
                        if enqueues {
                            increment_ages(state);
                        }
                    }
                    if let Some(result) = result {
                        // Only the minimum age affects the result. Setting all ages at once saves one loop iteration
                        // per age.
                        for mask in state.iter_mut() {
                            *mask |= result;
                        }
                        outstanding |= result;
                    }
                }
            })?;
        }
    }
    Ok(early_uses)
}

/// Returns the bit mask of the part of `span` within the 64 halves that start at `first_half`.
fn compute_span_mask(span: &RegisterSpan, first_half: u16) -> u64 {
    let mask_below =
        |half: u16| u64::MAX.checked_shl(half.saturating_sub(first_half).into()).map_or(u64::MAX, |rest| !rest);
    mask_below(span.end) & !mask_below(span.start)
}
