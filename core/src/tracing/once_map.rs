//! An insert-only map whose lookups take no lock.
//!
//! A signal handler may call `exit`, and so make traced calls, on a thread that was interrupted inside the tracer. A
//! lock around the whole map could then deadlock.

use alloc::boxed::Box;
use core::iter;

use spin::Once;

/// Number of slots in each node below the root.
const BRANCH_COUNT: usize = 16;

/// A trie that is indexed by the low bits of the key. Inserting keys below `ROOT_LEN` allocates nothing.
pub(super) struct OnceMap<T, const ROOT_LEN: usize>(Box<[Slot<T>; ROOT_LEN]>);

struct Slot<T> {
    entry: Once<(u64, T)>,
    /// The other keys that map to this slot.
    children: Once<Box<[Slot<T>; BRANCH_COUNT]>>,
}

/// Builds the array on the heap, because the root is too large for a small thread stack.
fn allocate_slots<T, const LEN: usize>() -> Box<[Slot<T>; LEN]> {
    let slots: Box<[_]> = iter::repeat_with(|| Slot { entry: Once::new(), children: Once::new() }).take(LEN).collect();
    let Ok(slots) = slots.try_into() else { unreachable!("`slots` has length `LEN`") };
    slots
}

impl<T, const ROOT_LEN: usize> Default for OnceMap<T, ROOT_LEN> {
    fn default() -> Self {
        Self(allocate_slots())
    }
}

impl<T, const ROOT_LEN: usize> OnceMap<T, ROOT_LEN> {
    /// Inserts the result of `make_value`, unless `key` is present.
    #[inline(always)]
    pub(super) fn insert_with(&self, key: u64, make_value: impl Fn() -> T) {
        if self.get_root_slot(key).entry.get().is_none_or(|(slot_key, _)| *slot_key != key) {
            self.insert_below_root(key, make_value);
        }
    }

    #[cold]
    #[inline(never)]
    fn insert_below_root(&self, key: u64, make_value: impl Fn() -> T) {
        let mut slot = self.get_root_slot(key);
        let mut remaining_bits = key / ROOT_LEN as u64;
        while slot.entry.call_once(|| (key, make_value())).0 != key {
            slot = &slot.children.call_once(allocate_slots)[remaining_bits as usize % BRANCH_COUNT];
            remaining_bits /= BRANCH_COUNT as u64;
        }
    }

    pub(super) fn get_value(&self, key: u64) -> Option<&T> {
        let mut slot = self.get_root_slot(key);
        let mut remaining_bits = key / ROOT_LEN as u64;
        loop {
            let (slot_key, value) = slot.entry.get()?;
            if *slot_key == key {
                return Some(value);
            }
            slot = &slot.children.get()?[remaining_bits as usize % BRANCH_COUNT];
            remaining_bits /= BRANCH_COUNT as u64;
        }
    }

    #[inline(always)]
    fn get_root_slot(&self, key: u64) -> &Slot<T> {
        &self.0[(key % ROOT_LEN as u64) as usize]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn colliding_keys_keep_their_first_values() {
        let map = OnceMap::<u64, 4>::default();
        let keys = || (0..1000).chain((10..64).map(|bit| 1 << bit));
        for key in keys() {
            map.insert_with(key, || !key);
            map.insert_with(key, || 0);
        }
        assert!(keys().all(|key| map.get_value(key) == Some(&!key)));
        assert_eq!((map.get_value(1000), map.get_value(3 << 40)), (None, None));
    }
}
