//! A map from addresses to static values, with lookups that take no lock.

use std::ptr;
use std::sync::Mutex;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU64};

use crate::sync::lock;

/// The key of a node that is free for reuse.
const VACANT: u64 = u64::MAX;

/// Spreads aligned addresses over `2^bit_count` buckets.
#[inline]
pub(super) fn hash_address(address: u64, bit_count: u32) -> usize {
    (address.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (u64::BITS - bit_count)) as usize
}

/// Nodes are reused and never freed, so memory is bounded by each bucket's peak length.
pub(super) struct AddressMap<T: 'static, const BUCKET_COUNT: usize = 256> {
    buckets: [AtomicPtr<Node<T>>; BUCKET_COUNT],
    writer: Mutex<()>,
}

struct Node<T: 'static> {
    key: AtomicU64,
    value: AtomicPtr<T>,
    next: Option<&'static Node<T>>,
}

impl<T: Sync, const BUCKET_COUNT: usize> AddressMap<T, BUCKET_COUNT> {
    pub(super) const fn new() -> Self {
        Self { buckets: [const { AtomicPtr::new(ptr::null_mut()) }; BUCKET_COUNT], writer: Mutex::new(()) }
    }

    /// The result is unspecified while another thread removes the same `key`.
    #[inline]
    pub(super) fn get_value(&self, key: u64) -> Option<&'static T> {
        let node = self.find_node(key, key)?;
        // SAFETY: the pointer came from a static reference, and was stored before the key.
        Some(unsafe { &*node.value.load(Relaxed) })
    }

    /// The map does not have `key` yet.
    pub(super) fn insert_value(&self, key: u64, value: &'static T) {
        let _writer = lock(&self.writer);
        let value = ptr::from_ref(value).cast_mut();
        if let Some(node) = self.find_node(key, VACANT) {
            node.value.store(value, Relaxed);
            node.key.store(key, Release);
            return;
        }
        let node = Box::new(Node { key: key.into(), value: value.into(), next: self.get_first_node(key) });
        self.buckets[hash_address(key, BUCKET_COUNT.ilog2())].store(Box::leak(node), Release);
    }

    pub(super) fn remove_value(&self, key: u64) {
        let _writer = lock(&self.writer);
        if let Some(node) = self.find_node(key, key) {
            node.key.store(VACANT, Relaxed);
        }
    }

    pub(super) fn remove_all(&self) {
        let _writer = lock(&self.writer);
        for bucket in &self.buckets {
            // SAFETY: the pointer is null or a leaked node.
            let mut next = unsafe { bucket.load(Acquire).as_ref() };
            while let Some(node) = next {
                node.key.store(VACANT, Relaxed);
                next = node.next;
            }
        }
    }

    #[inline]
    fn get_first_node(&self, key: u64) -> Option<&'static Node<T>> {
        // SAFETY: the pointer is null or a leaked node.
        unsafe { self.buckets[hash_address(key, BUCKET_COUNT.ilog2())].load(Acquire).as_ref() }
    }

    /// The node with `node_key`, in the bucket of `bucket_key`.
    #[inline]
    fn find_node(&self, bucket_key: u64, node_key: u64) -> Option<&'static Node<T>> {
        let mut node = self.get_first_node(bucket_key)?;
        while node.key.load(Acquire) != node_key {
            node = node.next?;
        }
        Some(node)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_survive_collisions_removal_and_reuse() {
        let (map, values) = (AddressMap::<u64>::new(), Vec::from_iter(0..3000u64).leak());
        for value in &values[..2000] {
            map.insert_value(value * 4096, value);
        }
        for value in (0..2000).step_by(2) {
            map.remove_value(value * 4096);
        }
        for value in &values[2000..] {
            map.insert_value(value * 4096, value);
        }
        for value in 0..3000 {
            let expected = (value >= 2000 || value % 2 == 1).then_some(value);
            assert_eq!(map.get_value(value * 4096).copied(), expected);
        }
        map.remove_all();
        assert_eq!(map.get_value(4096), None);
    }
}
