//! The definition of a counter or metric.

use crate::Property;
use crate::arch::Block;

/// Where a counter's values come from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Source<'a> {
    /// Registers of a block count it.
    Hardware {
        /// The block.
        block: Block,
        /// The event's number.
        event: u32,
    },
    /// It is computed by this expression.
    Derived(&'a str),
    /// It is a property of the GPU.
    Constant(Property),
    /// It is counted by a block with this name, which is newer than this library.
    UnknownBlock(&'a str),
}

/// An entry of a [`Catalogue`](super::Catalogue).
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Definition<'a> {
    /// The name. Letter case matters.
    pub name: &'a str,
    /// What it measures.
    pub description: &'a str,
    /// Where its values come from.
    pub source: Source<'a>,
}
