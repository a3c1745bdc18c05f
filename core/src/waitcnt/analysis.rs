//! Static analysis: the dependencies of each wait, from the assembly alone.

use alloc::string::String;
use alloc::vec;
use alloc::vec::Vec;

use super::counter::Counter;
use super::dataflow::{WorkBudget, Worklist};
use super::error::{Problem, ProgramError};
use super::graph::ControlFlowGraph;
use super::instruction::{ControlKind, Instruction};
use super::program::Program;
use super::{dependencies, early_use, registers};

/// The result of [`Program::analyse`]. Every number in it is a [`ProgramLine::number`](super::ProgramLine::number).
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Analysis {
    /// Every wait instruction, in line order.
    pub waits: Vec<StaticWait>,
    /// The instructions that use a register before the wait for its load, in line order.
    pub early_uses: Vec<EarlyUse>,
    /// The lines of the jumps that were not followed, because the target is computed or is outside the input.
    pub unresolved_jumps: Vec<u32>,
    /// The lines that were skipped because they are not instructions.
    pub unknown_lines: Vec<u32>,
}

/// The dependencies of one wait instruction, over all control-flow paths that reach it.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct StaticWait {
    /// The line of the wait instruction.
    pub line: u32,
    /// The lines of the operations that the wait retires on at least one path, in ascending order.
    pub dependencies: Vec<u32>,
    /// Whether the wait is redundant: on every path, each counter is already at or below its threshold.
    ///
    /// A wait with no dependencies can still stall: on a caller's operations, or on some of several unordered scalar
    /// loads.
    pub never_waits: bool,
}

/// An instruction that reads or overwrites a register while, on at least one path, a load to it is outstanding.
#[derive(Debug, Clone, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct EarlyUse {
    /// The line of the instruction.
    pub line: u32,
    /// The name of the register, such as `v12`. If several are affected, this is the one with the lowest number.
    pub register: String,
}

impl Program {
    /// Finds the dependencies of each wait along every path of the control-flow graph.
    ///
    /// Each function is analysed separately. As the calling convention specifies, a call completes all outstanding
    /// operations except stores and asynchronous copies.
    pub fn analyse(&self) -> Result<Analysis, ProgramError> {
        let graph = ControlFlowGraph::new(self);
        let budget = &mut WorkBudget::new(self);
        let get_line_number = |entry: usize| self.entries[entry].number;

        let can_stall = find_stalling_waits(self, &graph, budget)?;
        let mut pairs = dependencies::find_dependencies(self, &graph, budget)?.into_iter().peekable();
        let mut analysis = Analysis::default();
        for (index, entry) in self.entries.iter().enumerate() {
            let Some(instruction) = &entry.instruction else {
                analysis.unknown_lines.push(entry.number);
                continue;
            };
            if instruction.wait.is_none() {
                continue;
            }
            let mut dependencies = Vec::new();
            while let Some((_, operation)) = pairs.next_if(|&(wait, _)| wait as usize == index) {
                dependencies.push(get_line_number(operation as usize));
            }
            analysis.waits.push(StaticWait { line: entry.number, dependencies, never_waits: !can_stall[index] });
        }
        for (entry, half) in early_use::find_early_uses(self, &graph, budget)? {
            let register = registers::format_register_name(half);
            analysis.early_uses.push(EarlyUse { line: get_line_number(entry), register });
        }
        analysis.unresolved_jumps = graph.unresolved_jumps.iter().copied().map(get_line_number).collect();
        Ok(analysis)
    }
}

/// The upper bound of each counter at a program point, indexed like [`Counter::ALL`].
type CounterBounds = [u8; Counter::ALL.len()];

/// The bound of a counter whose value is unknown. It exceeds every threshold that a wait can encode.
const MAX_COUNTER_VALUE: u8 = 63;

/// Returns, for each entry, whether it is a wait that some path reaches with a counter above its threshold.
fn find_stalling_waits(
    program: &Program,
    graph: &ControlFlowGraph,
    budget: &mut WorkBudget,
) -> Result<Vec<bool>, Problem> {
    let mut can_stall = vec![false; program.entries.len()];
    let mut entry_bounds: Vec<CounterBounds> = graph
        .blocks
        .iter()
        .map(|block| [if block.has_unknown_predecessor { MAX_COUNTER_VALUE } else { 0 }; _])
        .collect();
    let mut worklist = Worklist::new(graph);
    for block in 0..graph.blocks.len() {
        worklist.push(block);
    }
    while let Some(index) = worklist.pop() {
        let block = &graph.blocks[index];
        budget.consume(block.entries.len())?;
        let mut bounds = entry_bounds[index];
        for entry in block.entries.clone() {
            can_stall[entry] |= update_bounds(program.entries[entry].instruction.as_ref(), &mut bounds);
        }
        for &successor in &block.successors {
            let merged = core::array::from_fn(|counter| bounds[counter].max(entry_bounds[successor][counter]));
            if entry_bounds[successor] != merged {
                entry_bounds[successor] = merged;
                worklist.push(successor);
            }
        }
    }
    Ok(can_stall)
}

/// Applies `instruction` to `bounds`, and returns whether the instruction can stall.
fn update_bounds(instruction: Option<&Instruction>, bounds: &mut CounterBounds) -> bool {
    let Some(instruction) = instruction.filter(|instruction| instruction.control != ControlKind::Call) else {
        bounds.fill(MAX_COUNTER_VALUE);
        return false;
    };
    if instruction.drains.contains(Counter::X.get_queues()) {
        bounds[Counter::X as usize] = 0;
    }
    if !instruction.queues.is_empty() {
        for counter in instruction.raises() {
            bounds[counter as usize] = MAX_COUNTER_VALUE.min(bounds[counter as usize] + instruction.max_increment);
        }
    }
    let Some(wait) = &instruction.wait else { return false };
    let mut can_stall = !wait.is_pure;
    for &(counter, threshold) in &wait.thresholds {
        can_stall |= bounds[counter as usize] > threshold;
        bounds[counter as usize] = bounds[counter as usize].min(threshold);
    }
    can_stall
}
