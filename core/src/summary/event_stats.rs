//! The sums of the driver's events for one process on one GPU.

use alloc::vec::Vec;
use core::hint::select_unpredictable;
use core::ops::AddAssign;

use super::statistics::{Activity, Direction, EvictionGroup, FaultTotals, Latency, MigrationGroup};
use super::totals::{MigrationTotals, SpanTotals, add_saturating};
use crate::GpuId;
use crate::record::{Access, EvictionTrigger, Fault, Migration, MigrationTrigger, Resolution};

/// Each table that is indexed by trigger has one extra slot, which all unknown triggers share.
pub(super) type EvictionsByTrigger = [SpanTotals; EvictionTrigger::KNOWN.len() + 1];

#[inline]
pub(super) fn get_trigger_slot<T>(table: &mut [T], trigger: u32) -> &mut T {
    &mut table[(trigger as usize).min(table.len() - 1)]
}

#[inline]
pub(super) fn get_direction(migration: &Migration) -> Direction {
    if migration.to.gpu().is_some() { Direction::ToGpu } else { Direction::FromGpu }
}

/// Returns the destination GPU, or else the source GPU, or else id 0.
#[inline]
pub(super) fn get_migration_gpu(migration: &Migration) -> GpuId {
    let location = select_unpredictable(migration.to.gpu().is_some(), &migration.to, &migration.from);
    location.gpu().unwrap_or(GpuId(0))
}

fn add_elementwise<T: AddAssign + Copy>(sums: &mut [T], addends: &[T]) {
    for (sum, &addend) in sums.iter_mut().zip(addends) {
        *sum += addend;
    }
}

#[derive(Debug, Clone, Default)]
pub(super) struct EventStats {
    /// Indexed by [`Direction`], then by trigger.
    pub(super) migrations: [[MigrationTotals; MigrationTrigger::KNOWN.len() + 1]; 2],
    failed_migration_count: u64,
    /// Indexed by [`Resolution`].
    pub(super) faults: [SpanTotals; 2],
    write_fault_count: u64,
    pub(super) evictions: EvictionsByTrigger,
    pub(super) retry_count: u64,
}

impl EventStats {
    #[inline]
    pub(super) fn add_migration(&mut self, migration: &Migration) {
        let totals_by_trigger = &mut self.migrations[get_direction(migration) as usize];
        *get_trigger_slot(totals_by_trigger, migration.trigger.0) += migration.into();
        self.failed_migration_count += u64::from(migration.failed());
    }

    #[inline]
    pub(super) fn add_fault(&mut self, fault: &Fault) {
        self.faults[fault.resolution as usize] += SpanTotals::from_duration(fault.end.since(fault.start));
        self.write_fault_count += u64::from(fault.access == Access::Write);
    }

    pub(super) fn merge(&mut self, other: &Self) {
        add_elementwise(self.migrations.as_flattened_mut(), other.migrations.as_flattened());
        add_elementwise(&mut self.faults, &other.faults);
        add_elementwise(&mut self.evictions, &other.evictions);
        add_saturating(&mut self.failed_migration_count, other.failed_migration_count);
        add_saturating(&mut self.write_fault_count, other.write_fault_count);
        add_saturating(&mut self.retry_count, other.retry_count);
    }

    pub(super) fn to_activity(&self, latency: Option<Latency>) -> Activity {
        let mut migrations = Vec::new();
        for direction in [Direction::ToGpu, Direction::FromGpu] {
            for (index, &totals) in self.migrations[direction as usize].iter().enumerate() {
                if totals.count != 0 {
                    let trigger = MigrationTrigger::KNOWN.get(index).copied();
                    migrations.push(MigrationGroup { direction, trigger, totals });
                }
            }
        }
        let mut evictions = Vec::new();
        for (index, &totals) in self.evictions.iter().enumerate() {
            if totals != SpanTotals::default() {
                evictions.push(EvictionGroup { trigger: EvictionTrigger::KNOWN.get(index).copied(), totals });
            }
        }
        Activity {
            migrations,
            failed_migrations: self.failed_migration_count,
            faults: FaultTotals {
                migrated: self.faults[Resolution::Migrated as usize],
                updated: self.faults[Resolution::Updated as usize],
                writes: self.write_fault_count,
                latency,
            },
            evictions,
            retries: self.retry_count,
        }
    }
}
