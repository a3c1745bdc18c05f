//! Builds a program from the disassembly in a thread trace.

use alloc::vec::Vec;

use super::builder::ProgramBuilder;
use super::error::{MAX_UNUSED_LINES, Problem, ProgramError};
use super::instruction::Instruction;
use super::program::Program;
use super::syntax::{split_first_word, starts_with_any};
use crate::arch::info::Generation;

/// One row of the disassembly in a thread trace.
#[derive(Debug, Clone, Copy, Default)]
pub struct DisassemblyRow<'a> {
    /// The line number by which a [`Step`](super::Step) refers to the row.
    pub line: u32,
    /// An instruction, `; NAME` at the start of a kernel, or the empty string if disassembly failed.
    pub text: &'a str,
    /// The source location (`file:line`), or the empty string.
    pub source: &'a str,
    /// The ID of the code object that contains the instruction.
    pub code_object: u64,
    /// The address of the instruction in that code object.
    pub address: u64,
}

impl Program {
    /// Builds a program from the disassembly of a trace. A row that cannot be parsed is kept, with `None` as its
    /// [`ProgramLine::instruction`](super::ProgramLine::instruction).
    ///
    /// A trace records only the major version, so gfx12 code that uses a wait of gfx1250 is parsed as gfx1250.
    pub fn from_rows<'a>(
        mut generation: Generation,
        rows: impl IntoIterator<Item = DisassemblyRow<'a>>,
    ) -> Result<Self, ProgramError> {
        let mut rows = Vec::from_iter(rows);
        rows.sort_by_key(|row| (row.line, !row.text.starts_with(';')));
        if rows.last().is_some_and(|last| last.line as usize > rows.len() + MAX_UNUSED_LINES) {
            return Err(Problem::TooSparse.into());
        }
        if generation == Generation::Gfx12 && rows.iter().any(is_gfx1250_wait) {
            generation = Generation::Gfx1250;
        }

        let mut builder = ProgramBuilder::default();
        for line_rows in rows.chunk_by(|a, b| a.line == b.line) {
            let (labels, rows) = line_rows.split_at(line_rows.partition_point(|row| row.text.starts_with(';')));
            for label in labels {
                builder.start_function(label.text[1..].trim());
            }
            let Some(row) = rows.first() else { continue };
            // If rows with the same line number have different text, the line is ambiguous and is treated as unknown.
            let text = if rows.iter().all(|other| other.text == row.text) { row.text.trim() } else { "" };
            let instruction = match Instruction::classify(generation, text) {
                Err(kind @ Problem::NoSuchWait(_)) => return Err(kind.at_line(row.line)),
                instruction => instruction.ok(),
            };
            builder.set_unit(row.code_object);
            builder.set_source(row.source);
            builder.add_instruction(row.line, text, Some(row.address), instruction)?;
        }
        builder.add_generation(generation);
        builder.finish()
    }
}

fn is_gfx1250_wait(row: &DisassemblyRow<'_>) -> bool {
    starts_with_any(split_first_word(row.text).0, &["s_wait_xcnt", "s_wait_asynccnt", "s_wait_tensorcnt"])
}
