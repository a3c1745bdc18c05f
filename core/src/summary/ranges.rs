//! Statistics for each address range, which identify the most expensive ranges and those that thrash.
//!
//! Pages reach a GPU's memory only by migration. A range that leaves a GPU n times has therefore made n round trips,
//! whatever the sizes of the migrations to the GPU. Counting departures needs neither record order nor overlap tests.

use alloc::vec::Vec;
use core::hash::{Hash, Hasher};

use hashbrown::HashMap;

use super::event_stats::get_direction;
use super::statistics::{Direction, HotRange};
use super::totals::add_saturating;
use crate::record::{Fault, Migration, MigrationTrigger, Resolution};
use crate::{Address, AddressRange, Pid};

/// The capacity of a hash table with 65,536 slots.
const MAX_RANGES: usize = 57_344;

/// The driver's default migration granularity for one fault.
const GRANULE_BYTES: u64 = 2 << 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct RangeKey {
    pub(super) process_index: usize,
    pub(super) range: AddressRange,
}

impl Hash for RangeKey {
    /// Hashing two words costs half as much as three. `process_index` goes into bits that are zero in real addresses.
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.range.start.0, self.range.end.0 ^ (self.process_index as u64).rotate_right(8)).hash(state);
    }
}

#[derive(Debug, Clone, Copy, Default)]
pub(super) struct RangeStats {
    /// Indexed by [`Direction`].
    migration_counts: [u64; 2],
    round_trip_count: u64,
    fault_count: u64,
    ns: u64,
}

impl RangeStats {
    pub(super) fn to_hot_range(self, host: usize, pid: Option<Pid>, range: AddressRange) -> HotRange {
        let Self { migration_counts: [arrivals, departures], round_trip_count, fault_count, ns } = self;
        HotRange { host, pid, range, arrivals, departures, round_trips: round_trip_count, faults: fault_count, ns }
    }
}

#[derive(Debug, Clone, Default)]
pub(super) struct RangeTable {
    pub(super) entries: HashMap<RangeKey, RangeStats>,
    pub(super) discarded_count: u64,
}

impl RangeTable {
    #[inline]
    pub(super) fn add_migration(&mut self, process_index: usize, migration: &Migration) {
        let direction = get_direction(migration);
        let has_succeeded = !migration.failed();
        let is_for_fault = matches!(migration.trigger, MigrationTrigger::GPU_FAULT | MigrationTrigger::CPU_FAULT);
        self.update_entry(RangeKey { process_index, range: migration.range }, |stats| {
            stats.migration_counts[direction as usize] += u64::from(has_succeeded);
            stats.round_trip_count += u64::from(has_succeeded & is_for_fault & (direction == Direction::FromGpu));
            add_saturating(&mut stats.ns, migration.end.since(migration.start));
        });
    }

    #[inline]
    pub(super) fn add_fault(&mut self, process_index: usize, fault: &Fault) {
        let start = fault.address.0 & !(GRANULE_BYTES - 1);
        let range = AddressRange { start: Address(start), end: Address(start.saturating_add(GRANULE_BYTES)) };
        // Nearly all the time of a fault that migrates is the migration's, which `add_migration` counts.
        let ns = fault.end.since(fault.start) * u64::from(fault.resolution == Resolution::Updated);
        self.update_entry(RangeKey { process_index, range }, |stats| {
            stats.fault_count += 1;
            add_saturating(&mut stats.ns, ns);
        });
    }

    #[inline]
    fn update_entry(&mut self, key: RangeKey, update: impl FnOnce(&mut RangeStats)) {
        match self.entries.get_mut(&key) {
            Some(stats) => update(stats),
            None => update(self.insert_entry(key)),
        }
    }

    #[cold]
    fn insert_entry(&mut self, key: RangeKey) -> &mut RangeStats {
        if self.entries.len() >= MAX_RANGES {
            self.discard_cheapest_entries();
        }
        self.entries.entry(key).or_default()
    }

    /// Keeps the quarter with the most time. In a repeated scan of more than `MAX_RANGES` ranges, the same ranges are
    /// kept each time, so their round trips are still counted.
    fn discard_cheapest_entries(&mut self) {
        let mut entries: Vec<_> = self.entries.drain().collect();
        let kept_count = MAX_RANGES / 4;
        entries.select_nth_unstable_by(kept_count, |(left_key, left), (right_key, right)| {
            right.ns.cmp(&left.ns).then_with(|| left_key.cmp(right_key))
        });
        self.discarded_count += (entries.len() - kept_count) as u64;
        self.entries.extend(&entries[..kept_count]);
    }
}
