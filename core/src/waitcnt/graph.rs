//! The control-flow graph of a program.

use alloc::vec;
use alloc::vec::Vec;
use core::ops::Range;

use super::instruction::ControlKind;
use super::program::Program;

/// A sequence of entries with no branch into or out of its middle.
pub(super) struct BasicBlock {
    pub(super) entries: Range<usize>,
    pub(super) successors: Vec<usize>,
    pub(super) predecessors: Vec<usize>,
    /// Whether code outside the graph (a caller or an unresolved jump) can enter the block, with any operations
    /// outstanding.
    pub(super) has_unknown_predecessor: bool,
}

pub(super) struct ControlFlowGraph {
    pub(super) blocks: Vec<BasicBlock>,
    /// The indices of the jumps whose target is unknown, excluding returns.
    pub(super) unresolved_jumps: Vec<usize>,
}

impl ControlFlowGraph {
    /// Maximum number of entries in a block. Splitting long blocks lets the solver skip the parts where its state is
    /// empty.
    const MAX_BLOCK_LENGTH: usize = 64;

    pub(super) fn new(program: &Program) -> Self {
        let entries = &program.entries;
        let mut is_leader = vec![false; entries.len() + 1];
        is_leader[entries.len()] = true;
        for function in &program.functions {
            is_leader[function.first_entry] = true;
        }
        for (index, entry) in entries.iter().enumerate() {
            is_leader[index + 1] |=
                entry.get_control_kind() == ControlKind::Branch || !entry.get_control_kind().falls_through();
            if let Some(target) = entry.target {
                is_leader[target] = true;
            }
        }
        let leaders: Vec<usize> =
            (0..=entries.len()).filter(|&index| is_leader[index] || index % Self::MAX_BLOCK_LENGTH == 0).collect();
        let get_block_index = |entry| leaders.partition_point(|&first| first < entry);

        let mut graph = Self { blocks: Vec::with_capacity(leaders.len()), unresolved_jumps: Vec::new() };
        let ends = program.functions.iter().skip(1).map(|next| next.first_entry).chain([entries.len()]);
        for (start, end) in program.functions.iter().map(|function| function.first_entry).zip(ends) {
            let contains = |control| entries[start..end].iter().any(|entry| entry.get_control_kind() == control);
            let is_callee =
                !contains(ControlKind::End) && (contains(ControlKind::SetPc) || contains(ControlKind::Trap));
            let previous_jump_count = graph.unresolved_jumps.len();
            graph.unresolved_jumps.extend((start..end).filter(|&index| match entries[index].get_control_kind() {
                ControlKind::Branch | ControlKind::Jump | ControlKind::AddPc => entries[index].target.is_none(),
                ControlKind::SetPc => entries[index].target.is_none() && !is_callee,
                _ => false,
            }));
            let has_unresolved_jump = graph.unresolved_jumps.len() > previous_jump_count;
            for block in get_block_index(start)..get_block_index(end) {
                let first = leaders[block];
                let next = leaders[block + 1];
                let last = &entries[next - 1];
                let falls_through = last.get_control_kind().falls_through() && next < end;
                graph.blocks.push(BasicBlock {
                    entries: first..next,
                    successors: [falls_through.then_some(block + 1), last.target.map(get_block_index)]
                        .into_iter()
                        .flatten()
                        .collect(),
                    predecessors: Vec::new(),
                    has_unknown_predecessor: has_unresolved_jump || (is_callee && first == start),
                });
            }
        }
        for block in 0..graph.blocks.len() {
            for next in graph.blocks[block].successors.clone() {
                graph.blocks[next].predecessors.push(block);
            }
        }
        graph
    }

    pub(super) fn find_block(&self, entry: usize) -> usize {
        self.blocks.partition_point(|block| block.entries.end <= entry)
    }
}
