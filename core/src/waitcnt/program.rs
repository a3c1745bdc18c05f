//! A sequence of classified instructions.

use alloc::string::String;
use alloc::vec::Vec;
use core::ops::Range;

use super::counter::Queues;
use super::instruction::{ControlKind, Instruction};
use crate::arch::info::Generation;

/// The classified instructions of one or more kernels.
#[derive(Debug, Clone, Default)]
pub struct Program {
    /// Sorted by line number. The numbers are distinct.
    pub(super) entries: Vec<Entry>,
    pub(super) functions: Vec<Section>,
    pub(super) generations: Vec<Generation>,
    /// The target processors that the assembly specifies.
    pub(super) targets: Vec<Section>,
    /// The storage of all strings. The ranges in the other fields are byte ranges in it.
    pub(super) strings: String,
}

#[derive(Debug, Clone)]
pub(super) struct Entry {
    pub(super) number: u32,
    pub(super) text: Range<usize>,
    pub(super) source: Range<usize>,
    /// `None` if the line has no disassembly.
    pub(super) instruction: Option<Instruction>,
    /// For a branch, the index of the target entry, if it was resolved.
    pub(super) target: Option<usize>,
}

impl Entry {
    pub(super) fn get_control_kind(&self) -> ControlKind {
        self.instruction.as_ref().map_or(ControlKind::Next, |instruction| instruction.control)
    }
}

/// A name that applies from `first_entry` up to the next section in the same list.
#[derive(Debug, Clone)]
pub(super) struct Section {
    pub(super) first_entry: usize,
    pub(super) name: Range<usize>,
}

/// One instruction of a [`Program`].
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct ProgramLine<'a> {
    /// The line number: 1-based in an assembly file, or the number in a trace's disassembly.
    pub number: u32,
    /// The instruction, without its label or comment.
    pub text: &'a str,
    /// The source location (`file:line`), if there is debug information. In a trace, the call sites of inlined code
    /// follow, each after ` -> `.
    pub source: Option<&'a str>,
    /// The name of the enclosing kernel or function.
    pub function: Option<&'a str>,
    /// The target processor, such as `gfx942`, if the assembly specifies it.
    pub target: Option<&'a str>,
    /// The classification, or `None` if `text` is not an instruction.
    pub instruction: Option<&'a Instruction>,
}

impl Program {
    /// Returns the GPU generations of the code. An offload bundle from `hipcc -S` can contain several.
    pub fn generations(&self) -> &[Generation] {
        &self.generations
    }

    /// Returns every instruction, in line order.
    pub fn lines(&self) -> impl ExactSizeIterator<Item = ProgramLine<'_>> {
        (0..self.entries.len()).map(|index| self.get_line_at(index))
    }

    /// Returns the instruction whose line number is `number`.
    pub fn line(&self, number: u32) -> Option<ProgramLine<'_>> {
        self.entries.binary_search_by_key(&number, |entry| entry.number).ok().map(|index| self.get_line_at(index))
    }

    pub(super) fn get_line_at(&self, index: usize) -> ProgramLine<'_> {
        let entry = &self.entries[index];
        let get_non_empty = |range: &Range<usize>| Some(&self.strings[range.clone()]).filter(|text| !text.is_empty());
        let find_section_name = |sections: &[Section]| {
            get_non_empty(&sections[..sections.partition_point(|section| section.first_entry <= index)].last()?.name)
        };
        ProgramLine {
            number: entry.number,
            text: self.get_text(index),
            source: get_non_empty(&entry.source),
            function: find_section_name(&self.functions),
            target: find_section_name(&self.targets),
            instruction: entry.instruction.as_ref(),
        }
    }

    pub(super) fn get_text(&self, index: usize) -> &str {
        &self.strings[self.entries[index].text.clone()]
    }

    /// Returns the entry index and classification of each entry that is an instruction.
    pub(super) fn iter_instructions(&self) -> impl Iterator<Item = (usize, &Instruction)> {
        self.entries.iter().enumerate().filter_map(|(index, entry)| Some((index, entry.instruction.as_ref()?)))
    }

    /// Returns the queues that at least one instruction adds an operation to.
    pub(super) fn collect_queues(&self) -> Queues {
        self.iter_instructions().map(|(_, instruction)| instruction.queues).collect()
    }
}
