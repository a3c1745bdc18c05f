//! One function for each problem, which decides whether it is present. `docs/report.md` gives the basis of each.

use core::cmp::Reverse;

use super::evidence::{Evidence, Problem};
use crate::Kind;
use crate::record::MigrationTrigger;
use crate::summary::statistics::Direction::{FromGpu, ToGpu};
use crate::summary::statistics::{Gaps, Health, HostReport, HotRange, ProcessReport};
use crate::summary::totals::{SpanTotals, Totals, add_saturating};

/// The minimum significant duration (1 ms). It must also be 1% of the process's observed time.
const MIN_SIGNIFICANT_NS: u64 = 1_000_000;
/// The duration (1 s) that is significant regardless of the process's observed time.
const ALWAYS_SIGNIFICANT_NS: u64 = 1_000_000_000;
/// The minimum number of faults that justifies a prefetch.
const MIN_FAULT_COUNT: u64 = 32;
const MIN_RETRY_COUNT: u64 = 100;

/// The result of a rule that found its problem.
#[derive(Debug, Clone, Copy)]
pub(super) struct Detection {
    pub(super) problem: Problem,
    /// The time that the problem cost, or 0 if it is not measured in time.
    pub(super) ns: u64,
    pub(super) evidence: Evidence,
}

/// The sums over the thrashing ranges of one process.
#[derive(Debug, Clone, Default)]
pub(in crate::summary) struct ThrashingStats {
    pub(in crate::summary) range_count: u64,
    bytes: u64,
    ns: u64,
    worst_range: Option<HotRange>,
}

impl ThrashingStats {
    pub(in crate::summary) fn add_range(&mut self, range: HotRange) {
        self.range_count += 1;
        add_saturating(&mut self.bytes, range.get_migrated_bytes());
        add_saturating(&mut self.ns, range.ns);
        let get_score = |range: HotRange| (range.round_trips, range.ns, Reverse(range.range));
        if self.worst_range.is_none_or(|worst_range| get_score(range) >= get_score(worst_range)) {
            self.worst_range = Some(range);
        }
    }
}

/// Applies every rule that concerns one process.
pub(super) fn detect_process_problems(
    process: &ProcessReport,
    thrashing_stats: &ThrashingStats,
) -> impl Iterator<Item = Detection> {
    let thrashing = detect_thrashing(process, thrashing_stats);
    let oversubscription = detect_oversubscription(process);
    let detections = [
        thrashing,
        oversubscription,
        detect_gpu_demand_paging(process, thrashing.is_some() || oversubscription.is_some()),
        detect_mapping_faults(process),
        detect_cpu_demand_paging(process, thrashing.is_some()),
        detect_failed_migrations(process),
        detect_open_eviction(process),
        detect_restore_retries(process),
    ];
    detections.into_iter().flatten().chain(detect_evictions(process))
}

fn is_significant(process: &ProcessReport, ns: u64) -> bool {
    ns >= ALWAYS_SIGNIFICANT_NS || (ns >= MIN_SIGNIFICANT_NS && ns >= process.observed_ns / 100)
}

fn detect_thrashing(process: &ProcessReport, stats: &ThrashingStats) -> Option<Detection> {
    let ThrashingStats { range_count, bytes, ns, worst_range } = *stats;
    let evidence = Evidence::Thrashing { range_count, bytes, ns, worst_range: worst_range? };
    is_significant(process, ns).then_some(Detection { problem: Problem::Thrashing, ns, evidence })
}

fn detect_oversubscription(process: &ProcessReport) -> Option<Detection> {
    let evicted = process.activity.get_migrations(FromGpu, MigrationTrigger::TTM_EVICTION);
    if !is_significant(process, evicted.ns) {
        return None;
    }
    let evidence = Evidence::Oversubscription { evicted, to_gpu_bytes: process.activity.sum_migrations(ToGpu).bytes };
    Some(Detection { problem: Problem::Oversubscription, ns: evicted.ns, evidence })
}

/// `has_forced_departures` is whether the process thrashes or is oversubscribed.
fn detect_gpu_demand_paging(process: &ProcessReport, has_forced_departures: bool) -> Option<Detection> {
    let activity = &process.activity;
    let migrations = activity.get_migrations(ToGpu, MigrationTrigger::GPU_FAULT);
    // If pages are forced out, most faults only fetch them again, and a prefetch would not help.
    let is_refetching = has_forced_departures && activity.sum_migrations(FromGpu).bytes >= migrations.bytes / 2;
    let count = activity.faults.migrated.count.max(migrations.count);
    let ns = activity.faults.migrated.ns.max(migrations.ns);
    if count < MIN_FAULT_COUNT || !is_significant(process, ns) || is_refetching {
        return None;
    }
    let evidence = Evidence::GpuDemandPaging {
        faults: SpanTotals { count, ns },
        bytes: migrations.bytes,
        prefetched_bytes: activity.get_migrations(ToGpu, MigrationTrigger::PREFETCH).bytes,
    };
    Some(Detection { problem: Problem::GpuDemandPaging, ns, evidence })
}

fn detect_mapping_faults(process: &ProcessReport) -> Option<Detection> {
    let faults = process.activity.faults.updated;
    let migrating_ns = process.activity.faults.migrated.ns;
    if faults.count < MIN_FAULT_COUNT || !is_significant(process, faults.ns) || faults.ns <= migrating_ns {
        return None;
    }
    Some(Detection { problem: Problem::MappingFaults, ns: faults.ns, evidence: Evidence::MappingFaults(faults) })
}

fn detect_cpu_demand_paging(process: &ProcessReport, is_thrashing: bool) -> Option<Detection> {
    let migrations = process.activity.get_migrations(FromGpu, MigrationTrigger::CPU_FAULT);
    if migrations.count < MIN_FAULT_COUNT || !is_significant(process, migrations.ns) || is_thrashing {
        return None;
    }
    let evidence = Evidence::CpuDemandPaging(migrations);
    Some(Detection { problem: Problem::CpuDemandPaging, ns: migrations.ns, evidence })
}

fn detect_failed_migrations(process: &ProcessReport) -> Option<Detection> {
    let count = process.activity.failed_migrations;
    let evidence = Evidence::FailedMigrations { count };
    (count != 0).then_some(Detection { problem: Problem::FailedMigrations, ns: 0, evidence })
}

/// Yields one detection for each trigger whose evicted time is significant.
fn detect_evictions(process: &ProcessReport) -> impl Iterator<Item = Detection> {
    let groups = process.activity.evictions.iter().filter(|group| is_significant(process, group.totals.ns));
    groups.map(|&group| Detection {
        problem: Problem::Evictions(group.trigger),
        ns: group.totals.ns,
        evidence: Evidence::Evictions(group),
    })
}

fn detect_open_eviction(process: &ProcessReport) -> Option<Detection> {
    let eviction = process.open_eviction?;
    if eviction.ns < ALWAYS_SIGNIFICANT_NS {
        return None;
    }
    Some(Detection { problem: Problem::StillEvicted, ns: eviction.ns, evidence: Evidence::StillEvicted(eviction) })
}

fn detect_restore_retries(process: &ProcessReport) -> Option<Detection> {
    let retry_count = process.activity.retries;
    let eviction_count = process.activity.evicted().count;
    if retry_count < MIN_RETRY_COUNT || retry_count / 2 <= eviction_count {
        return None;
    }
    let evidence = Evidence::RestoreRetries { retry_count, eviction_count };
    Some(Detection { problem: Problem::RestoreRetries, ns: 0, evidence })
}

/// Yields a detection for resets, VM faults and throttling, each with the index of the first host that has one.
pub(super) fn detect_health_problems(hosts: &[HostReport]) -> impl Iterator<Item = (usize, Detection)> {
    let detections = [
        detect_health_events(hosts, Problem::Reset, Kind::Reset, |health| health.resets),
        detect_health_events(hosts, Problem::VmFault, Kind::VmFault, |health| health.vm_faults),
        detect_health_events(hosts, Problem::Throttling, Kind::Throttle, |health| health.throttles),
    ];
    detections.into_iter().flatten()
}

fn detect_health_events(
    hosts: &[HostReport],
    problem: Problem,
    kind: Kind,
    get_count: fn(&Health) -> u64,
) -> Option<(usize, Detection)> {
    let host_index = hosts.iter().position(|host| get_count(&host.health) != 0)?;
    let first_record = *hosts[host_index].health.examples.iter().find(|record| record.kind() == kind)?;
    let count = hosts.iter().map(|host| get_count(&host.health)).sum();
    Some((host_index, Detection { problem, ns: 0, evidence: Evidence::Health { count, first_record } }))
}

pub(super) fn detect_loss(totals: &Totals, gaps: &Gaps) -> Option<Detection> {
    let Totals { possible_loss, dropped, .. } = *totals;
    let Gaps { discarded, failed_streams, .. } = *gaps;
    if [possible_loss, dropped, discarded, failed_streams] == [0; 4] {
        return None;
    }
    let evidence = Evidence::Loss { possible_loss, dropped, discarded, failed_streams };
    Some(Detection { problem: Problem::Loss, ns: 0, evidence })
}
