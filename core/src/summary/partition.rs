//! Partitions a batch of records by category without branching.
//!
//! The order of kinds in a batch is unpredictable, and a branch misprediction costs more than the arithmetic for a
//! record. After the partition, each category has its own loop.

use crate::{Kinds, Record};

#[derive(Debug, Clone, Copy)]
pub(super) enum Category {
    Other,
    Fault,
    Migration,
    Unmap,
    /// The start or the end of a fault or a migration.
    SpanEvent,
}

const CATEGORY_COUNT: usize = Category::SpanEvent as usize + 1;

pub(super) struct PartitionedBatch<'a> {
    records: &'a [Record],
    /// For each category, the indices of its records.
    indices: [[u8; 256]; CATEGORY_COUNT],
    /// The number of records in each category. One byte each, so that all fit in one register.
    packed_counts: u64,
}

impl<'a> PartitionedBatch<'a> {
    pub(super) const MAX_RECORDS: usize = u8::MAX as usize;

    #[inline]
    pub(super) fn new(records: &'a [Record]) -> Self {
        // As a separate loop, this match compiles to a table lookup. Inside the next loop it compiles to a branch.
        let mut categories = [Category::Other; 256];
        for (category, record) in categories.iter_mut().zip(records) {
            *category = match record {
                Record::Fault(_) => Category::Fault,
                Record::Migration(_) => Category::Migration,
                Record::Unmap(_) => Category::Unmap,
                Record::FaultEvent(_) | Record::MigrationEvent(_) => Category::SpanEvent,
                _ => Category::Other,
            };
        }
        let mut indices = [[0; 256]; CATEGORY_COUNT];
        let mut packed_counts = 0;
        for (index, category) in categories[..records.len()].iter().map(|&category| category as usize).enumerate() {
            indices[category][usize::from((packed_counts >> (8 * category)) as u8)] = index as u8;
            packed_counts += 1u64 << (8 * category);
        }
        Self { records, indices, packed_counts }
    }

    #[inline]
    fn get_indices(&self, category: Category) -> &[u8] {
        &self.indices[category as usize][..usize::from(self.packed_counts.to_le_bytes()[category as usize])]
    }

    #[inline]
    pub(super) fn iter_category(&self, category: Category) -> impl ExactSizeIterator<Item = &'a Record> {
        self.get_indices(category).iter().map(|&index| &self.records[usize::from(index)])
    }

    /// Returns the kinds of the records outside `Category::Other`. It may omit the kinds in `known_kinds`.
    #[inline]
    pub(super) fn find_new_kinds(&self, known_kinds: Kinds) -> Kinds {
        let mut kinds = Kinds::empty();
        kinds.set(Kinds::FAULT, !self.get_indices(Category::Fault).is_empty());
        kinds.set(Kinds::MIGRATION, !self.get_indices(Category::Migration).is_empty());
        kinds.set(Kinds::UNMAP, !self.get_indices(Category::Unmap).is_empty());
        if !known_kinds.contains(Kinds::FAULT_EVENT | Kinds::MIGRATION_EVENT) {
            for record in self.iter_category(Category::SpanEvent) {
                kinds |=
                    if matches!(record, Record::FaultEvent(_)) { Kinds::FAULT_EVENT } else { Kinds::MIGRATION_EVENT };
            }
        }
        kinds
    }

    /// Calls `visit` with each fault and migration, in the order of the batch.
    #[inline]
    pub(super) fn visit_faults_and_migrations(&self, mut visit: impl FnMut(&'a Record)) {
        let mut bitmap = [0u64; 4];
        for &index in self.get_indices(Category::Fault).iter().chain(self.get_indices(Category::Migration)) {
            bitmap[usize::from(index / 64)] |= 1 << (index % 64);
        }
        for (mut word, records) in bitmap.into_iter().zip(self.records.chunks(64)) {
            while let Some(record) = records.get(word.trailing_zeros() as usize) {
                word &= word - 1;
                visit(record);
            }
        }
    }
}
