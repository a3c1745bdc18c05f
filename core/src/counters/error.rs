//! The errors of looking up, compiling and planning counters.

use core::fmt::{self, Write};

use super::{Block, Dimension};
use crate::{Arch, Error, ErrorKind, Printable, Property, Text};

/// Longer names are truncated in errors.
const NAME_BYTES: usize = 64;

type Name = Text<NAME_BYTES>;

/// The category of a [`CounterError`], in more detail than its [`kind`](CounterError::kind).
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Problem {
    /// The built-in catalogue does not cover the architecture.
    NotBuiltIn,
    /// The catalogue and the GPU are of different architectures.
    OtherArch(Arch),
    /// No counter was requested.
    NoCounters,
    /// The name is not defined for the architecture.
    UnknownName,
    /// A metric is defined in terms of itself.
    Cycle,
    /// An expression has a syntax error. The value describes the expected token.
    Expected(&'static str),
    /// The operands have these numbers of values, and neither is 1.
    Mismatch(u32, u32),
    /// An index is past the end of a dimension, which has this extent.
    OutOfRange(Dimension, u32),
    /// The GPU has no such block, or this library does not know it.
    NoBlock(Option<Block>),
    /// The driver does not report this constant.
    NoConstant(Property),
    /// Only SQ's hardware counters accumulate, and only up to gfx11.
    CannotAccumulate,
    /// `SQ_ACCUM_PREV` or `SQ_ACCUM_PREV_HIRES` has no counter to accumulate.
    LoneAccumulator,
    /// Together with the previous counters, this counter needs more registers than a block has.
    BlockFull {
        /// The block.
        block: Block,
        /// The block's register count.
        registers: u8,
        /// The number of registers needed.
        needed: u32,
    },
    /// The recorded values lack an input.
    NotRecorded,
    /// The recording has only the sum over instances, and the metric needs each instance's value.
    OnlySums,
    /// The number of recorded values does not match the GPU's dimensions, so their positions are unknown.
    PositionsUnknown,
    /// A documented limit, or the capacity of the caller's storage, is exceeded.
    Limit(&'static str),
}

/// A counter that cannot be counted or evaluated: its name, the cause, and the location in an expression.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct CounterError(ErrorStorage);

/// Boxed if there is an allocator, to keep `Result`s small.
#[cfg(feature = "alloc")]
type ErrorStorage = alloc::boxed::Box<ErrorDetails>;
#[cfg(not(feature = "alloc"))]
type ErrorStorage = ErrorDetails;

#[derive(Debug, Clone, PartialEq, Eq)]
struct ErrorDetails {
    arch: Arch,
    problem: Problem,
    requested: Name,
    /// The name or token that caused the error.
    subject: Name,
    suggestion: Name,
    is_defined_elsewhere: bool,
    /// The metric whose expression has the error, and the column in that expression.
    location: Option<(Name, u32)>,
}

fn truncate_name(text: impl fmt::Display) -> Name {
    struct Prefix(heapless::Vec<u8, NAME_BYTES>);
    impl Write for Prefix {
        fn write_str(&mut self, text: &str) -> fmt::Result {
            for byte in text.bytes() {
                self.0.push(byte).or(Err(fmt::Error))?;
            }
            Ok(())
        }
    }
    let mut prefix = Prefix(heapless::Vec::new());
    // This fails only if the name is truncated.
    let _ = write!(prefix, "{text}");
    Name::new(&prefix.0)
}

impl CounterError {
    pub(super) fn new(arch: Arch, requested: impl fmt::Display, problem: Problem) -> Self {
        let requested = truncate_name(requested);
        let details = ErrorDetails {
            arch,
            problem,
            requested,
            subject: requested,
            suggestion: truncate_name(""),
            is_defined_elsewhere: false,
            location: None,
        };
        #[cfg(feature = "alloc")]
        let details = ErrorStorage::new(details);
        Self(details)
    }

    /// Sets the name or token that caused the error.
    pub(super) fn with_subject(mut self, subject: &str) -> Self {
        self.0.subject = truncate_name(subject);
        self
    }

    /// Suggests the one of `candidates` that is most similar to the unknown `name`.
    pub(super) fn with_suggestion<'a>(
        mut self,
        name: &str,
        candidates: impl Iterator<Item = &'a str>,
        is_defined_elsewhere: bool,
    ) -> Self {
        self.0.suggestion = truncate_name(find_most_similar(name, candidates).unwrap_or_default());
        self.0.is_defined_elsewhere = is_defined_elsewhere;
        self
    }

    pub(super) fn with_location(mut self, metric: &str, column: u32) -> Self {
        self.0.location = Some((truncate_name(metric), column));
        self
    }

    /// Returns the detailed category.
    pub fn problem(&self) -> Problem {
        self.0.problem
    }

    /// Returns the requested name, truncated to 64 bytes.
    pub fn counter(&self) -> &Text<64> {
        &self.0.requested
    }

    /// Returns the category that all of rocscope's errors share.
    pub fn kind(&self) -> ErrorKind {
        match self.0.problem {
            Problem::UnknownName | Problem::NotRecorded => ErrorKind::CounterNotFound,
            Problem::BlockFull { .. } => ErrorKind::ExceedsHardware,
            Problem::Limit(_) => ErrorKind::OutOfResources,
            Problem::NotBuiltIn | Problem::NoBlock(_) | Problem::NoConstant(_) | Problem::CannotAccumulate => {
                ErrorKind::NotSupported
            }
            _ => ErrorKind::InvalidArgument,
        }
    }

    fn write_cause(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let arch = self.0.arch;
        let subject = Printable(self.0.subject);
        match self.0.problem {
            Problem::NotBuiltIn => write!(f, "no counters are built in for {arch}, so it needs ROCm's definition file"),
            Problem::OtherArch(gpu_arch) => write!(f, "the catalogue is for {arch}, but the GPU is a {gpu_arch}"),
            Problem::NoCounters => f.write_str("no counter was requested"),
            Problem::UnknownName => {
                write!(f, "no counter {subject} is defined for {arch}")?;
                if self.0.is_defined_elsewhere {
                    f.write_str(", only for other architectures")?;
                }
                if self.0.suggestion.is_empty() {
                    Ok(())
                } else {
                    write!(f, "; did you mean {}?", Printable(self.0.suggestion))
                }
            }
            Problem::Cycle => write!(f, "{subject} is defined in terms of itself, which is a cycle"),
            Problem::Expected(expected) if self.0.subject.is_empty() => write!(f, "expected {expected}, found the end"),
            Problem::Expected(expected) => write!(f, "expected {expected}, found `{subject}`"),
            Problem::Mismatch(left, right) => {
                write!(f, "`{subject}` cannot pair {left} values with {right}; reduce one side first")
            }
            Problem::OutOfRange(dimension, extent) => {
                write!(f, "{subject} is out of range: {} goes from 0 to {}", dimension.name(), extent - 1)
            }
            Problem::NoBlock(Some(block)) => write!(f, "this {arch} has no {block} block that can be read"),
            Problem::NoBlock(None) => write!(f, "{subject} is counted by a block that this release does not know"),
            Problem::NoConstant(property) => write!(f, "the GPU's {} is not known", property.name()),
            Problem::CannotAccumulate => {
                write!(f, "{subject} cannot be accumulated on {arch}: only SQ's hardware counters can, up to gfx11")
            }
            Problem::LoneAccumulator => {
                write!(f, "{subject} accumulates the SQ counter before it; list one there, or request X_ACCUM")
            }
            Problem::BlockFull { block, registers, needed } => {
                write!(f, "block {block} is full: {arch} has {registers} registers there, and {needed} are needed")
            }
            Problem::NotRecorded => write!(f, "the values do not include {subject}"),
            Problem::OnlySums => {
                write!(f, "`{subject}` needs each instance's value, but only their sum was recorded")
            }
            Problem::PositionsUnknown => {
                write!(
                    f,
                    "`{subject}` needs each value's position, but the value count does not match the GPU's dimensions"
                )
            }
            Problem::Limit(limit) => f.write_str(limit),
        }
    }
}

impl fmt::Display for CounterError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let requested = Printable(self.0.requested);
        match self.0.location {
            Some((metric, column)) if metric == self.0.requested => write!(f, "{requested}, column {column}: ")?,
            Some((metric, column)) => write!(f, "{requested}: in {}, column {column}: ", Printable(metric))?,
            None if self.0.requested.is_empty() => {}
            None => match self.0.problem {
                Problem::BlockFull { .. } | Problem::NoBlock(Some(_)) | Problem::NoConstant(_) | Problem::Limit(_) => {
                    write!(f, "{requested}: ")?;
                }
                _ => {}
            },
        }
        self.write_cause(f)
    }
}

impl core::error::Error for CounterError {}

/// With `alloc`, the result has the counter's name, and the [`CounterError`] as its source.
impl From<CounterError> for Error {
    fn from(counter_error: CounterError) -> Self {
        let message = match counter_error.0.problem {
            Problem::BlockFull { block, .. } => block.name(),
            Problem::Limit(limit) => limit,
            _ => "",
        };
        let error = Self::new(counter_error.kind(), message);
        #[cfg(feature = "alloc")]
        let error = match counter_error.counter() {
            name if name.is_empty() => error.with_source(counter_error),
            name => error.with_name(alloc::format!("{name}")).with_source(counter_error),
        };
        error
    }
}

/// Returns the candidate with the smallest edit distance from `name`, if that is at most half of `name`'s length.
fn find_most_similar<'a>(name: &str, candidates: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let name = name.as_bytes();
    if name.len() > NAME_BYTES {
        return None;
    }
    let mut best = None;
    let mut distance_limit = name.len() / 2 + 1;
    for candidate in candidates {
        if candidate.len().abs_diff(name.len()) < distance_limit {
            let distance = compute_edit_distance(name, candidate.as_bytes());
            if distance < distance_limit {
                best = Some(candidate);
                distance_limit = distance;
            }
        }
    }
    best
}

/// Returns the Levenshtein distance, ignoring letter case. `name` has at most `NAME_BYTES` bytes.
fn compute_edit_distance(name: &[u8], candidate: &[u8]) -> usize {
    let mut row: [usize; NAME_BYTES + 1] = core::array::from_fn(|column| column);
    for candidate_byte in candidate {
        let mut diagonal = row[0];
        row[0] += 1;
        for (column, name_byte) in name.iter().enumerate() {
            let substitution_cost = diagonal + usize::from(!name_byte.eq_ignore_ascii_case(candidate_byte));
            diagonal = row[column + 1];
            row[column + 1] = substitution_cost.min(diagonal + 1).min(row[column] + 1);
        }
    }
    row[name.len()]
}
