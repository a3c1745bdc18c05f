//! One name of the built-in catalogue, with its definition in each column.

use crate::arch::{Block, BuiltInColumn};
use crate::counters::definition::{Definition, Source};

/// The event number for an architecture that does not have the counter.
pub(super) const NO: u16 = u16::MAX;

pub(in crate::counters) struct Row {
    pub(in crate::counters) name: &'static str,
    pub(super) description: &'static str,
    pub(super) kind: RowKind,
}

pub(super) enum RowKind {
    Hardware(Block, [u16; BuiltInColumn::COUNT]),
    /// The formula of a `_sum` metric, which is defined in each column where the event number is not [`NO`].
    Sum(&'static str, [u16; BuiltInColumn::COUNT]),
    /// Formulas, each with the bit mask of the columns that it applies to.
    Derived(&'static [(u8, &'static str)]),
}

impl Row {
    pub(in crate::counters) fn get_definition(&self, column: BuiltInColumn) -> Option<Definition<'static>> {
        let column = column as usize;
        let source = match self.kind {
            RowKind::Hardware(_, events) | RowKind::Sum(_, events) if events[column] == NO => return None,
            RowKind::Hardware(block, events) => Source::Hardware { block, event: events[column].into() },
            RowKind::Sum(formula, _) => Source::Derived(formula),
            RowKind::Derived(formulas) => {
                Source::Derived(formulas.iter().find(|(column_mask, _)| column_mask >> column & 1 != 0)?.1)
            }
        };
        Some(Definition { name: self.name, description: self.description, source })
    }
}
