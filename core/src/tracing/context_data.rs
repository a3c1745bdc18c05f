//! The contexts that follow an open call, range or dispatch, and the data that each has attached to it.

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::iter;

/// Number of entries stored inline. It is small because an open call is moved several times.
const INLINE_CAPACITY: usize = 4;

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct ContextData {
    pub external_id: u64,
    pub user_data: u64,
}

/// Maps the index of a subscriber to its data. It allocates only for an index above 63, or for nonzero data of a fifth
/// or later entry.
#[derive(Default)]
pub(super) struct ContextDataMap {
    /// One bit for the index of each entry that is not spilled.
    index_bits: u64,
    /// The data of the lowest bits of `index_bits`. The other bits have the default data.
    inline: [ContextData; INLINE_CAPACITY],
    #[expect(clippy::box_collection, reason = "one pointer keeps an open call small")]
    spilled: Option<Box<Vec<(usize, ContextData)>>>,
}

impl ContextDataMap {
    /// `index` must exceed those of the earlier entries.
    #[inline(always)]
    pub(super) fn push_entry(&mut self, index: usize, data: ContextData) {
        if index >= u64::BITS as usize {
            return self.spill_entry(index, data);
        }
        if data != ContextData::default() {
            match self.inline.get_mut(self.index_bits.count_ones() as usize) {
                Some(slot) => *slot = data,
                None => return self.spill_entry(index, data),
            }
        }
        self.index_bits |= 1 << index;
    }

    #[cold]
    fn spill_entry(&mut self, index: usize, data: ContextData) {
        self.spilled.get_or_insert_default().push((index, data));
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.index_bits == 0 && self.spilled.is_none()
    }

    /// Returns the data of the entry with index 0, which must exist.
    #[inline(always)]
    pub(super) fn get_first_data(&self) -> ContextData {
        self.inline[0]
    }

    /// Iterates over the entries, with the spilled ones last.
    #[inline(always)]
    pub(super) fn iter(&self) -> impl Iterator<Item = (usize, ContextData)> {
        let mut remaining_bits = self.index_bits;
        let mut entry_count = 0;
        iter::from_fn(move || {
            let rank = entry_count;
            entry_count += 1;
            if remaining_bits == 0 {
                return self.spilled.as_ref()?.get(rank - self.index_bits.count_ones() as usize).copied();
            }
            let index = remaining_bits.trailing_zeros() as usize;
            remaining_bits &= remaining_bits - 1;
            Some((index, self.inline.get(rank).copied().unwrap_or_default()))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_index_maps_to_its_data() {
        let make_data = |index: usize| ContextData { external_id: index as u64 % 5, user_data: index as u64 % 2 };
        for (first_index, step) in [(0, 1), (0, 2), (1, 3), (64, 1)] {
            let expected = Vec::from_iter((first_index..200).step_by(step).map(|index| (index, make_data(index))));
            let mut map = ContextDataMap::default();
            for &(index, data) in &expected {
                map.push_entry(index, data);
            }
            let mut entries = Vec::from_iter(map.iter());
            entries.sort_by_key(|&(index, _)| index);
            assert!(!map.is_empty() && entries == expected);
        }
    }

    #[test]
    fn sixty_four_entries_with_default_data_allocate_nothing() {
        let mut map = ContextDataMap::default();
        for index in 0..64 {
            map.push_entry(index, ContextData::default());
        }
        assert!(map.spilled.is_none() && map.iter().count() == 64);
    }
}
