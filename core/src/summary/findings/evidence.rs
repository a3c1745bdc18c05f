//! The typed contents of a finding.

use crate::Record;
use crate::record::EvictionTrigger;
use crate::summary::statistics::{EvictionGroup, HotRange, OpenEviction};
use crate::summary::totals::{MigrationTotals, SpanTotals};

values! {
    /// The category of a [`Finding`](super::Finding).
    #[cfg_attr(feature = "serde", serde(rename_all = "snake_case", tag = "problem", content = "trigger"))]
    #[non_exhaustive]
    pub enum Problem {
        /// Faults migrate the same address ranges back and forth.
        Thrashing,
        /// Pages are evicted from a GPU's memory because it is full.
        Oversubscription,
        /// A GPU fetches its data one fault at a time.
        GpuDemandPaging,
        /// The CPU fetches results one fault at a time.
        CpuDemandPaging,
        /// A GPU faults on pages that only need a page table update.
        MappingFaults,
        /// Migrations end with an error code.
        FailedMigrations,
        /// Queues are evicted with this trigger, or with one that this release does not know.
        Evictions(Option<EvictionTrigger>),
        /// An eviction has had no restore for at least a second.
        StillEvicted,
        /// Restores fail repeatedly.
        RestoreRetries,
        /// A GPU accessed an unmapped address, or violated the permissions of a mapping.
        VmFault,
        /// A GPU was reset.
        Reset,
        /// A GPU was throttled.
        Throttling,
        /// Records are missing, or may be.
        Loss,
    }
}

/// The measurements behind a [`Finding`](super::Finding). Each variant belongs to the [`Problem`] of the same name.
#[derive(Debug, Clone, Copy, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize), serde(untagged))]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's comment describes its fields")]
pub enum Evidence {
    /// The number of thrashing ranges, their migrated bytes and time, and the range with the most round trips.
    Thrashing { range_count: u64, bytes: u64, ns: u64, worst_range: HotRange },
    /// The migrations that TTM eviction triggered, and the bytes of all migrations to a GPU.
    Oversubscription { evicted: MigrationTotals, to_gpu_bytes: u64 },
    /// The GPU faults that migrated pages, the bytes that they migrated, and the prefetched bytes.
    GpuDemandPaging { faults: SpanTotals, bytes: u64, prefetched_bytes: u64 },
    /// The migrations that CPU faults triggered.
    CpuDemandPaging(MigrationTotals),
    /// The GPU faults that migrated nothing.
    MappingFaults(SpanTotals),
    /// The number of migrations with an error code.
    FailedMigrations { count: u64 },
    /// The evictions with one trigger.
    Evictions(EvictionGroup),
    /// The open eviction.
    StillEvicted(OpenEviction),
    /// The number of failed restores, and the number of evictions that ended.
    RestoreRetries { retry_count: u64, eviction_count: u64 },
    /// For VM faults, resets and throttling: the number of events on all hosts, and the first record.
    Health { count: u64, first_record: Record },
    /// The counts of the same names in [`Totals`](crate::summary::Totals) and [`Gaps`](crate::summary::Gaps).
    Loss { possible_loss: u64, dropped: u64, discarded: u64, failed_streams: u64 },
}
