//! The statistics in a report, as plain data.

use alloc::string::String;
use alloc::vec::Vec;

use super::totals::{MigrationTotals, SpanTotals, add_saturating};
use crate::record::{Doubts, EvictionTrigger, MigrationTrigger, UnmapTrigger};
use crate::{AddressRange, Arch, GpuId, Kind, NodeId, Pid, Record, Timestamp};

macro_rules! statistics {
    ($($item:item)*) => {$(
        #[derive(Debug, Clone, PartialEq)]
        #[cfg_attr(feature = "serde", derive(serde::Serialize))]
        #[non_exhaustive]
        $item
    )*};
}

values! {
    /// The direction of a migration. A move between two GPUs goes through system memory, so it is one of each.
    #[cfg_attr(feature = "serde", serde(rename_all = "snake_case"))]
    pub enum Direction {
        /// Into a GPU's memory.
        ToGpu,
        /// Into system memory.
        FromGpu,
    }
}

statistics! {
    /// Counts of incomplete data, in the sources or in the summary.
    #[derive(Copy, Default)]
    pub struct Gaps {
        /// The number of times that a FIFO was nearly full. `None` if that is 0 and a source cannot detect it.
        pub possible_loss: Option<u64>,
        /// The number of records that a full buffer discarded.
        pub discarded: u64,
        /// The number of event streams that failed.
        pub failed_streams: u64,
        /// Starts and ends of faults and migrations that are in no span and are not reported as unpaired either: their
        /// source did not record spans, or keeps no unpaired events, or has not ended. No statistic includes them.
        pub unmatched_events: u64,
        /// The number of address ranges discarded to bound memory. If not 0, the statistics of ranges are lower bounds.
        pub forgotten_ranges: u64,
        /// The number of evictions in an already finalized time range. If not 0, evicted times are lower bounds.
        pub late_evictions: u64,
    }

    /// One boot of one host.
    pub struct HostReport {
        /// The host name.
        pub name: String,
        /// The first and the last timestamp, on the host's clock.
        pub times: Option<(Timestamp, Timestamp)>,
        /// The offset from those timestamps to nanoseconds since 1970.
        pub realtime_offset_ns: Option<i64>,
        /// The GPUs, sorted by id.
        pub gpus: Vec<GpuReport>,
        /// The processes, in descending order of [`ProcessReport::get_overhead_ns`].
        pub processes: Vec<ProcessReport>,
        /// Unmaps by trigger.
        pub unmaps: Vec<UnmapTotals>,
        /// VM faults, throttling and resets.
        pub health: Health,
    }

    /// One GPU, over all processes.
    pub struct GpuReport {
        /// `None` for records that name no GPU, and for GPUs past the limit.
        pub gpu: Option<GpuId>,
        /// The GPU's topology node, if the source lists its agents.
        pub node: Option<NodeId>,
        /// The GPU's architecture, if the source states it.
        pub arch: Option<Arch>,
        /// The driver's activity. Its evictions are a sum over processes.
        pub activity: Activity,
    }

    /// One process, over all its GPUs.
    pub struct ProcessReport {
        /// The pid that the driver reported, usually the host's. `None` for all the processes past the limit.
        pub pid: Option<Pid>,
        /// The task name, if the driver reported it.
        pub name: Option<String>,
        /// The time from its first record to its last.
        pub observed_ns: u64,
        /// The driver's activity. Its evictions are the union over its GPUs.
        pub activity: Activity,
        /// An eviction that has not ended. Its time is not in `activity`.
        pub open_eviction: Option<OpenEviction>,
        /// The number of its address ranges that thrash.
        pub thrashing_ranges: u64,
        /// Its totals on each GPU, sorted by id.
        pub gpus: Vec<ProcessGpuReport>,
    }

    /// One process on one GPU.
    #[derive(Copy)]
    pub struct ProcessGpuReport {
        /// As in [`GpuReport`].
        pub gpu: Option<GpuId>,
        /// Migrations into the GPU.
        pub to_gpu: MigrationTotals,
        /// Migrations out of the GPU.
        pub from_gpu: MigrationTotals,
        /// Page faults on the GPU.
        pub faults: SpanTotals,
        /// Evictions on the GPU.
        pub evictions: SpanTotals,
    }

    /// Migrations, faults and evictions.
    pub struct Activity {
        /// Migrations by direction and trigger.
        pub migrations: Vec<MigrationGroup>,
        /// The number of migrations that have an error code.
        pub failed_migrations: u64,
        /// Page faults.
        pub faults: FaultTotals,
        /// Evictions by trigger.
        pub evictions: Vec<EvictionGroup>,
        /// The number of restores that failed and were rescheduled.
        pub retries: u64,
    }

    /// The migrations with one direction and one trigger.
    #[derive(Copy)]
    pub struct MigrationGroup {
        /// The direction.
        pub direction: Direction,
        /// The trigger. `None` for all the triggers that this release does not know.
        pub trigger: Option<MigrationTrigger>,
        /// The count, the bytes and the duration.
        #[cfg_attr(feature = "serde", serde(flatten))]
        pub totals: MigrationTotals,
    }

    /// Page faults.
    #[derive(Copy)]
    pub struct FaultTotals {
        /// The faults that migrated pages.
        pub migrated: SpanTotals,
        /// The faults that only updated the page tables.
        pub updated: SpanTotals,
        /// The number of write faults among both.
        pub writes: u64,
        /// The percentiles of their durations, or `None` if there is no fault.
        pub latency: Option<Latency>,
    }

    /// Percentiles of durations, by nearest rank and within 3.2%.
    #[derive(Copy)]
    pub struct Latency {
        /// The median.
        pub p50_ns: u64,
        /// The 90th percentile.
        pub p90_ns: u64,
        /// The 99th percentile.
        pub p99_ns: u64,
        /// The exact maximum.
        pub max_ns: u64,
    }

    /// The evictions with one trigger.
    #[derive(Copy)]
    pub struct EvictionGroup {
        /// The trigger. `None` for all the triggers that this release does not know.
        pub trigger: Option<EvictionTrigger>,
        /// The count and the duration.
        #[cfg_attr(feature = "serde", serde(flatten))]
        pub totals: SpanTotals,
    }

    /// An eviction that has no final restore so far.
    #[derive(Copy)]
    pub struct OpenEviction {
        /// The start time.
        pub start: Timestamp,
        /// The duration up to the host's last timestamp.
        pub ns: u64,
        /// The trigger.
        pub trigger: EvictionTrigger,
        /// The number of failed restores.
        pub retries: u64,
    }

    /// The unmaps with one trigger.
    #[derive(Copy)]
    pub struct UnmapTotals {
        /// The trigger. `None` for all the triggers that this release does not know.
        pub trigger: Option<UnmapTrigger>,
        /// The number of unmaps, counted once for each GPU that lost the mapping.
        pub count: u64,
        /// The total size of their address ranges.
        pub bytes: u64,
    }

    /// The events that indicate a fault of a program or a GPU.
    #[derive(Default)]
    pub struct Health {
        /// The number of invalid memory accesses.
        pub vm_faults: u64,
        /// The number of throttling events.
        pub throttles: u64,
        /// The number of resets, counted once for each partition that reported them.
        pub resets: u64,
        /// The first four records of each of these kinds.
        pub examples: Vec<Record>,
    }

    /// An address range as the driver migrated it, or the aligned 2 MiB around a fault.
    #[derive(Copy)]
    pub struct HotRange {
        /// The index of its host.
        pub host: usize,
        /// As in [`ProcessReport`].
        pub pid: Option<Pid>,
        /// The addresses.
        pub range: AddressRange,
        /// The number of migrations to a GPU.
        pub arrivals: u64,
        /// The number of migrations from a GPU.
        pub departures: u64,
        /// The number of migrations from a GPU that a fault triggered. Each implies an earlier migration to the GPU.
        pub round_trips: u64,
        /// The number of GPU faults in the range.
        pub faults: u64,
        /// The total duration of its migrations, and of its faults that migrated nothing.
        pub ns: u64,
    }

    /// The calls, ranges or dispatches of one name.
    pub struct Timing {
        /// The name.
        pub name: String,
        /// The number of spans.
        pub count: u64,
        /// The sum of their durations.
        pub ns: u64,
        /// The minimum duration.
        pub min_ns: u64,
        /// The maximum duration.
        pub max_ns: u64,
    }

    /// The dispatches of one kernel, and the driver's load for their process and GPU while they ran.
    pub struct Kernel {
        /// The name and the durations.
        #[cfg_attr(feature = "serde", serde(flatten))]
        pub timing: Timing,
        /// The load while no other kernel ran.
        pub alone: Load,
        /// The load while other kernels also ran. It is included in the `shared` of each of them.
        pub shared: Load,
    }

    /// The driver's work in a time range.
    #[derive(Copy, Default)]
    pub struct Load {
        /// The number of page faults that started.
        pub faults: u64,
        /// The sum of their durations.
        pub fault_ns: u64,
        /// The bytes of the migrations that started.
        pub migrated_bytes: u64,
        /// The evicted time.
        pub evicted_ns: u64,
    }

    /// The driver's load by the kernels that were running. The five parts add up to the total.
    #[derive(Copy, Default)]
    pub struct Attribution {
        /// While one kernel ran: the sum of [`Kernel::alone`].
        pub one_kernel: Load,
        /// While several different kernels ran.
        pub several_kernels: Load,
        /// While no recorded kernel of the process ran on that GPU.
        pub no_kernel: Load,
        /// For pids that no dispatch has.
        pub other_processes: Load,
        /// The load whose records arrived too far from those of its dispatches to be joined with them.
        pub unresolved: Load,
        /// The number of dispatches in an already finalized time range. Their load may be in other kernels' `alone`.
        pub late_dispatches: u64,
    }

    /// The values of one counter on one GPU, over all instances and samples.
    pub struct CounterTotals {
        /// The index of its host.
        pub host: usize,
        /// `None` for all the counters past the limit.
        pub gpu: Option<GpuId>,
        /// The counter's name.
        pub name: String,
        /// The number of finite values. `sum` and `extremes` cover only these.
        pub count: u64,
        /// The number of other values, such as the result of a division by zero.
        pub undefined: u64,
        /// The sum, which is not meaningful for a ratio.
        pub sum: f64,
        /// The minimum and the maximum.
        pub extremes: Option<(f64, f64)>,
        /// The union of the values' accuracy warnings.
        pub doubts: Doubts,
    }

    /// The records of one kind.
    #[derive(Copy)]
    pub struct KindTotals {
        /// The kind.
        pub kind: Kind,
        /// The number of records.
        pub count: u64,
        /// The sum of their durations, or `None` if the kind is not a span.
        pub ns: Option<u64>,
    }

    /// Rates over time, in columns of equal duration.
    pub struct Timeline {
        /// The index of the host, or `None` for all hosts on the wall clock.
        pub host: Option<usize>,
        /// The total duration of the columns.
        pub ns: u64,
        /// Bytes per second into GPUs.
        pub to_gpu: Vec<f64>,
        /// Bytes per second out of GPUs.
        pub from_gpu: Vec<f64>,
        /// Page faults per second.
        pub faults: Vec<f64>,
        /// The mean number of open evictions, counted once for each GPU.
        pub evictions: Vec<f64>,
    }
}

impl Activity {
    /// Sums the migrations in `direction` over all triggers.
    pub fn sum_migrations(&self, direction: Direction) -> MigrationTotals {
        self.migrations.iter().filter(|group| group.direction == direction).map(|group| group.totals).sum()
    }

    /// Returns the migrations in `direction` that have `trigger`.
    pub(super) fn get_migrations(&self, direction: Direction, trigger: MigrationTrigger) -> MigrationTotals {
        let group = self.migrations.iter().find(|group| group.direction == direction && group.trigger == Some(trigger));
        group.map(|group| group.totals).unwrap_or_default()
    }

    /// Returns the summed duration of faults, of evictions, and of the migrations that no GPU fault triggered. These
    /// may overlap in time.
    pub fn get_overhead_ns(&self) -> u64 {
        let mut ns = self.faults.get_total().ns.saturating_add(self.evicted().ns);
        for group in &self.migrations {
            if group.trigger != Some(MigrationTrigger::GPU_FAULT) {
                add_saturating(&mut ns, group.totals.ns);
            }
        }
        ns
    }

    /// Sums the evictions over all triggers.
    pub fn evicted(&self) -> SpanTotals {
        self.evictions.iter().map(|group| group.totals).sum()
    }
}

impl FaultTotals {
    /// Returns the sum of `migrated` and `updated`.
    pub fn get_total(&self) -> SpanTotals {
        [self.migrated, self.updated].into_iter().sum()
    }
}

impl ProcessReport {
    /// Returns [`Activity::get_overhead_ns`] plus the duration of `open_eviction`.
    pub fn get_overhead_ns(&self) -> u64 {
        self.activity.get_overhead_ns().saturating_add(self.open_eviction.map_or(0, |eviction| eviction.ns))
    }
}

impl HotRange {
    const MIN_THRASHING_ROUND_TRIPS: u64 = 4;

    pub(super) const fn is_thrashing(&self) -> bool {
        self.round_trips >= Self::MIN_THRASHING_ROUND_TRIPS
    }

    /// Returns the bytes that were migrated in both directions.
    pub const fn get_migrated_bytes(&self) -> u64 {
        self.range.bytes().saturating_mul(self.arrivals.saturating_add(self.departures))
    }
}
