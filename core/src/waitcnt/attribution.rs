//! The result of tracing waves: stall cycles attributed to memory operations.

use alloc::string::String;
use alloc::vec::Vec;

use super::instruction::MemoryKind;

macro_rules! result_types {
    ($($item:item)*) => {$(
        #[derive(Debug, Clone, PartialEq, Eq)]
        #[cfg_attr(feature = "serde", derive(serde::Serialize))]
        #[non_exhaustive]
        $item
    )*};
}

result_types! {
    /// The stall cycles of a trace's waits, attributed to the operations that the waits retired.
    ///
    /// A trace does not record when an operation completes, so each stall is divided by an estimate. The estimated
    /// completion time of a retired operation is its issue time, plus 300 cycles on a vector memory counter. All
    /// estimates are shifted so that the latest coincides with the end of the stall. Each operation's share is
    /// proportional to the stall cycles during which it was outstanding, and the latest operation gets the remainder.
    ///
    /// `unexplained` plus the stall cycles of `operations`, of `sources` or of `kinds` equals `stall` exactly.
    #[derive(Default)]
    pub struct StallAttribution {
        /// The number of waves that were added.
        pub wave_count: u64,
        /// The number of waves whose execution path was in the tracer's cache.
        pub cache_hit_count: u64,
        /// The number of waves whose recording ends before `s_endpgm`.
        pub unfinished_wave_count: u64,
        /// The number of executed instructions.
        pub instruction_count: u64,
        /// The number of executed instructions on lines that have no disassembly.
        pub unknown_instruction_count: u64,
        /// The first 100 distinct executed lines that have no disassembly, in ascending order.
        pub unknown_lines: Vec<u32>,
        /// The stall cycles of all waits.
        pub stall: u64,
        /// The part of `stall` from wait executions that retired no operation.
        pub unexplained: u64,
        /// Every executed wait, in line order.
        pub waits: Vec<TracedWait>,
        /// Every retired operation with its cost over all waits, in descending order of stall cycles.
        pub operations: Vec<OperationCost>,
        /// The costs grouped by source location (`file:line`), in descending order of stall cycles.
        ///
        /// Inlined code counts toward its innermost location. The key `None` groups all code with no debug information.
        pub sources: Vec<GroupCost<Option<String>>>,
        /// The costs grouped by memory kind, in descending order of stall cycles.
        pub kinds: Vec<GroupCost<MemoryKind>>,
    }

    /// The totals over all executions of one wait instruction.
    pub struct TracedWait {
        /// The line of the wait instruction.
        pub line: u32,
        /// The number of executions.
        pub execution_count: u64,
        /// The stall cycles of all executions.
        pub stall: u64,
        /// The part of `stall` from executions that retired no operation.
        pub unexplained: u64,
        /// The operations that the wait retired, each with its cost at this wait, in line order.
        pub dependencies: Vec<OperationCost>,
    }

    /// The cost of one memory instruction.
    pub struct OperationCost {
        /// The line of the instruction.
        pub line: u32,
        /// The kind of memory that it accesses.
        pub kind: MemoryKind,
        /// The totals over its executions.
        pub cost: Cost,
    }

    /// The total cost of the operations that have the same `key`.
    pub struct GroupCost<K> {
        /// The source location or memory kind of the operations.
        pub key: K,
        /// The totals over their executions.
        pub cost: Cost,
    }

    /// Totals over the times that a wait retired an operation.
    #[derive(Copy, Default)]
    pub struct Cost {
        /// The number of times that a wait retired the operation.
        pub hits: u64,
        /// The stall cycles attributed to the operation.
        pub stall: u64,
        /// The sum of the distances from the operation to the wait, in instructions. Adjacent ones have distance 1.
        pub(super) total_instructions: u64,
        /// The sum of the cycles from the operation's issue until the wave reached the wait.
        pub(super) total_cycles: u64,
    }
}

impl Cost {
    /// Returns the mean distance from the operation to the wait, in executed instructions.
    pub fn distance_in_instructions(&self) -> f64 {
        self.total_instructions as f64 / self.hits.max(1) as f64
    }

    /// Returns the mean distance from the operation to the wait, in cycles. This is the latency that other work hid.
    pub fn distance_in_cycles(&self) -> f64 {
        self.total_cycles as f64 / self.hits.max(1) as f64
    }

    pub(super) fn merge(&mut self, other: &Self) {
        self.hits += other.hits;
        self.stall += other.stall;
        self.total_instructions += other.total_instructions;
        self.total_cycles = self.total_cycles.wrapping_add(other.total_cycles);
    }
}
