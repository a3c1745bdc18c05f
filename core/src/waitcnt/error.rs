//! The errors of parsing and analysing a program.

use core::fmt;

use crate::ErrorKind;
use crate::arch::info::Generation;

/// Maximum line number of a program.
pub(super) const MAX_LINES: u32 = 16_000_000;
/// Maximum number of unused line numbers in the disassembly of a trace.
pub(super) const MAX_UNUSED_LINES: usize = 1_000_000;

/// The cause of a [`ProgramError`]. It is also the error type of
/// [`Instruction::classify`](super::Instruction::classify).
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Problem {
    /// Half or more of the statements are not AMD GPU instructions.
    NotAssembly,
    /// The line is not an AMD GPU instruction.
    NotAnInstruction,
    /// Neither the input nor the caller specifies the architecture.
    NoArchitecture,
    /// The input specifies an architecture whose wait counters are not supported.
    UnknownArchitecture,
    /// The wait instruction, one of its counters or one of its counts is invalid in this generation.
    NoSuchWait(Generation),
    /// The count of a wait is not an integer literal.
    UnreadableCount,
    /// The input uses assembler macros, repetitions or conditionals, or C preprocessor conditionals.
    Unexpanded,
    /// A branch target is a relative offset, but the instruction has no address.
    NoAddresses,
    /// The program has more than 16,000,000 lines.
    TooLong,
    /// The disassembly of a trace leaves more than 1,000,000 line numbers unused.
    TooSparse,
    /// The analysis exceeded 8,000,000 dependencies, or its limit on instruction visits.
    TooComplex,
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const DISASSEMBLY_HINT: &str = "assemble the file and use the output of llvm-objdump -d";
        match self {
            Self::NotAssembly => {
                f.write_str("the input is not AMD GPU assembly: at most half of its statements are instructions")
            }
            Self::NotAnInstruction => f.write_str("the statement is not an AMD GPU instruction"),
            Self::NoArchitecture => f.write_str("the assembly does not specify its architecture"),
            Self::UnknownArchitecture => f.write_str("unsupported target: expected gfx9, gfx10, gfx11 or gfx12"),
            Self::NoSuchWait(generation) => write!(f, "the wait is not valid on {generation}; check the architecture"),
            Self::UnreadableCount => write!(f, "the count of the wait is not an integer literal; {DISASSEMBLY_HINT}"),
            Self::Unexpanded => write!(f, "macros, repetitions and conditionals are not supported; {DISASSEMBLY_HINT}"),
            Self::NoAddresses => {
                write!(f, "the branch target is an offset, but the line has no address; {DISASSEMBLY_HINT}")
            }
            Self::TooLong => write!(f, "the program exceeds the limit of {MAX_LINES} lines"),
            Self::TooSparse => write!(f, "more than {MAX_UNUSED_LINES} line numbers have no instruction"),
            Self::TooComplex => f.write_str("too many operations are outstanding across too many branches to analyse"),
        }
    }
}

impl core::error::Error for Problem {}

/// An error in a program: its cause and, if it concerns one line, the line number.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ProgramError {
    problem: Problem,
    line: Option<u32>,
}

impl ProgramError {
    /// Returns the category.
    pub const fn kind(&self) -> ErrorKind {
        self.problem.kind()
    }

    /// Returns the specific cause.
    pub const fn get_problem(&self) -> Problem {
        self.problem
    }

    /// Returns the number of the line that caused the error, or `None` if the error concerns the whole program.
    pub const fn get_line(&self) -> Option<u32> {
        self.line
    }
}

impl Problem {
    /// Returns the category.
    pub const fn kind(self) -> ErrorKind {
        match self {
            Self::NotAssembly | Self::NotAnInstruction | Self::NoSuchWait(_) | Self::NoAddresses | Self::TooSparse => {
                ErrorKind::InvalidData
            }
            Self::NoArchitecture => ErrorKind::InvalidArgument,
            Self::UnknownArchitecture | Self::UnreadableCount | Self::Unexpanded => ErrorKind::NotSupported,
            Self::TooLong | Self::TooComplex => ErrorKind::OutOfResources,
        }
    }

    pub(super) const fn at_line(self, line: u32) -> ProgramError {
        ProgramError { problem: self, line: Some(line) }
    }
}

impl From<Problem> for ProgramError {
    fn from(problem: Problem) -> Self {
        Self { problem, line: None }
    }
}

impl fmt::Display for ProgramError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(line) = self.line {
            write!(f, "line {line}: ")?;
        }
        self.problem.fmt(f)
    }
}

impl core::error::Error for ProgramError {}
