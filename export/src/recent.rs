//! A bounded map for joining records that arrive close together, in either order.

use std::collections::VecDeque;
use std::hash::Hash;

use hashbrown::HashMap;

/// The maximum number of calls or dispatches between two records that are joined.
const CAPACITY: usize = 8192;

/// A map that evicts its entries in insertion order.
#[derive(Debug)]
pub(crate) struct RecentMap<K, V> {
    values: HashMap<K, V>,
    insertion_order: VecDeque<K>,
}

impl<K, V> Default for RecentMap<K, V> {
    fn default() -> Self {
        Self { values: HashMap::new(), insertion_order: VecDeque::new() }
    }
}

impl<K: Copy + Eq + Hash, V> RecentMap<K, V> {
    #[cfg(any(feature = "csv", feature = "rocpd"))]
    pub(crate) fn get_or_insert_with(&mut self, key: K, make_value: impl FnOnce() -> V) -> &mut V {
        self.values.entry(key).or_insert_with(|| {
            self.insertion_order.push_back(key);
            make_value()
        })
    }

    /// Returns the previous value of `key`, whose position in the eviction order stays the same.
    pub(crate) fn insert(&mut self, key: K, value: V) -> Option<V> {
        let previous_value = self.values.insert(key, value);
        if previous_value.is_none() {
            self.insertion_order.push_back(key);
        }
        previous_value
    }

    pub(crate) fn get(&self, key: K) -> Option<&V> {
        self.values.get(&key)
    }

    pub(crate) fn pop_oldest(&mut self) -> Option<(K, V)> {
        self.values.remove_entry(&self.insertion_order.pop_front()?)
    }

    /// Removes the oldest entry if the map has more than `CAPACITY` entries.
    pub(crate) fn pop_excess(&mut self) -> Option<(K, V)> {
        if self.insertion_order.len() > CAPACITY { self.pop_oldest() } else { None }
    }
}
