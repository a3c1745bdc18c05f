//! Builds a report from a summary's tables.

use alloc::collections::BTreeMap;
use alloc::string::ToString;
use alloc::vec;
use alloc::vec::Vec;
use core::cmp::Reverse;

use super::collect::Summary;
use super::event_stats::EventStats;
use super::findings::{FindingCollector, ThrashingStats};
use super::histogram::Histogram;
use super::report::Report;
use super::statistics::{
    Gaps, GpuReport, Health, HostReport, HotRange, OpenEviction, ProcessGpuReport, ProcessReport, Timeline, UnmapTotals,
};
use super::tables::{HostEntry, ProcessEntry, ProcessGpuEntry};
use super::timeline::{HostBins, build_timeline};
use crate::Timestamp;
use crate::record::UnmapTrigger;

const MAX_LISTED_RANGES: usize = 32;

impl Summary {
    /// Builds the report of the records so far. More records can be added afterwards.
    pub fn report(&self) -> Report {
        let tables = &self.tables;
        let host_times = self.hosts.iter().zip(self.compute_host_times());
        let mut hosts: Vec<_> = host_times.map(|(host, times)| build_host_report(host, times)).collect();

        let mut gpu_stats = vec![EventStats::default(); tables.gpus.len()];
        let mut process_pairs = vec![Vec::new(); tables.processes.len()];
        for pair in &tables.pairs {
            let mut stats = pair.stats.clone();
            stats.retry_count = pair.queue_state.get_retry_count();
            gpu_stats[pair.gpu_index].merge(&stats);
            process_pairs[pair.process_index].push(pair);
        }
        let mut fault_latencies = Histogram::default();
        for (gpu, stats) in tables.gpus.iter().zip(gpu_stats) {
            fault_latencies.merge(&gpu.fault_latencies);
            let agent = gpu.id.and_then(|id| self.hosts[gpu.host_index].agents.get(&id));
            hosts[gpu.host_index].gpus.push(GpuReport {
                gpu: gpu.id,
                node: agent.map(|&(node, _)| node),
                arch: agent.and_then(|&(_, arch)| arch),
                activity: stats.to_activity(gpu.fault_latencies.compute_latency()),
            });
        }

        let mut total_stats = EventStats::default();
        let mut findings = FindingCollector::default();
        for ((process, pairs), thrashing) in tables.processes.iter().zip(process_pairs).zip(self.compute_thrashing()) {
            if pairs.is_empty() {
                continue;
            }
            let host = &mut hosts[process.host_index];
            let stats = sum_process_stats(process, &pairs);
            let report = ProcessReport {
                pid: process.pid,
                name: process.name.map(|name| name.to_string()),
                observed_ns: process.time_range.get_bounds().map_or(0, |(first, last)| last.since(first)),
                activity: stats.to_activity(process.fault_latencies.compute_latency()),
                open_eviction: find_open_eviction(process, &pairs, host.times.unwrap_or_default().1),
                thrashing_ranges: thrashing.range_count,
                gpus: self.list_process_gpus(&pairs),
            };
            total_stats.merge(&stats);
            findings.add_process(process.host_index, &report, &thrashing);
            host.processes.push(report);
        }
        for host in &mut hosts {
            host.gpus.sort_by_key(|gpu| (gpu.gpu.is_none(), gpu.gpu));
            host.processes.sort_by_cached_key(|process| (Reverse(process.get_overhead_ns()), process.pid));
        }

        let mut runtime_stats = self.finished_stats.clone();
        runtime_stats.merge_source(self.source.host_index, &self.source.stats, &self.source.compute_attribution());
        let gaps = self.compute_gaps();
        let missing = self.losses.list_missing(&self.totals);
        Report {
            totals: self.totals,
            complete: missing.is_empty(),
            missing,
            requested: (!self.has_source_without_requested_kinds).then_some(self.requested_kinds),
            requested_by_all: self.requested_kinds - self.unrequested_kinds,
            observed: self.observed_kinds,
            simulated: self.is_simulated,
            recordings: self.source_count,
            incomplete_recordings: self.losses.incomplete_source_count,
            gaps,
            activity: total_stats.to_activity(fault_latencies.compute_latency()),
            findings: findings.into_findings(&hosts, &self.totals, &gaps),
            hosts,
            hottest_ranges: self.list_top_ranges(|range| Some((range.ns, 0))),
            thrashing_ranges: self
                .list_top_ranges(|range| range.is_thrashing().then_some((range.round_trips, range.ns))),
            kernels: runtime_stats.list_kernels(),
            attribution: runtime_stats.attribution,
            calls: runtime_stats.list_calls(),
            labels: runtime_stats.list_labels(),
            counters: runtime_stats.list_counters(),
            other_kinds: self.other_kinds.values().copied().collect(),
        }
    }

    /// Builds the rates over time, in `column_count` columns: one timeline for all hosts if each has a wall clock, and
    /// otherwise one for each host. A host with no span has none.
    pub fn timelines(&self, column_count: usize) -> Vec<Timeline> {
        let hosts =
            self.hosts.iter().zip(self.compute_host_times()).enumerate().filter_map(|(index, (host, times))| {
                let offset_ns = host.clock.unwrap_or_default().realtime_ns;
                Some((index, HostBins { bins: &host.bins, times: times?, offset_ns }))
            });
        if self.hosts.len() > 1 && self.hosts.iter().all(|host| host.clock.is_some()) {
            let host_bins: Vec<_> = hosts.map(|(_, bins)| bins).collect();
            build_timeline(None, &host_bins, column_count).into_iter().collect()
        } else {
            hosts.filter_map(|(index, bins)| build_timeline(Some(index), &[bins], column_count)).collect()
        }
    }

    fn compute_gaps(&self) -> Gaps {
        let can_detect_loss = !self.has_source_without_loss_detection && !self.losses.has_refused_subscription();
        let possible_loss = self.totals.possible_loss;
        Gaps {
            possible_loss: (possible_loss != 0 || can_detect_loss).then_some(possible_loss),
            unmatched_events: self.gaps.unmatched_events + self.source.count_unmatched_events(),
            forgotten_ranges: self.ranges.discarded_count,
            late_evictions: self.tables.late_eviction_count,
            ..self.gaps
        }
    }

    /// Returns the first and the last timestamp of each host.
    fn compute_host_times(&self) -> impl Iterator<Item = Option<(Timestamp, Timestamp)>> {
        let mut time_ranges: Vec<_> = self.hosts.iter().map(|host| host.time_range).collect();
        for process in &self.tables.processes {
            if let Some((first, last)) = process.time_range.get_bounds() {
                time_ranges[process.host_index].extend(first, last);
            }
        }
        time_ranges.into_iter().map(|time_range| time_range.get_bounds())
    }

    fn list_process_gpus(&self, pairs: &[&ProcessGpuEntry]) -> Vec<ProcessGpuReport> {
        let mut gpus = Vec::with_capacity(pairs.len());
        for ProcessGpuEntry { gpu_index, stats, .. } in pairs {
            let [to_gpu, from_gpu] = stats.migrations.map(|totals| totals.into_iter().sum());
            let faults = stats.faults.into_iter().sum();
            let evictions = stats.evictions.into_iter().sum();
            gpus.push(ProcessGpuReport { gpu: self.tables.gpus[*gpu_index].id, to_gpu, from_gpu, faults, evictions });
        }
        gpus.sort_by_key(|report| (report.gpu.is_none(), report.gpu));
        gpus
    }

    /// Yields each address range with the index of its process.
    fn iter_ranges(&self) -> impl Iterator<Item = (usize, HotRange)> {
        self.ranges.entries.iter().map(|(key, stats)| {
            let ProcessEntry { host_index, pid, .. } = self.tables.processes[key.process_index];
            (key.process_index, stats.to_hot_range(host_index, pid, key.range))
        })
    }

    /// Returns the thrashing ranges of each process, summed.
    fn compute_thrashing(&self) -> Vec<ThrashingStats> {
        let mut stats = vec![ThrashingStats::default(); self.tables.processes.len()];
        for (process_index, range) in self.iter_ranges() {
            if range.is_thrashing() {
                stats[process_index].add_range(range);
            }
        }
        stats
    }

    /// Returns the ranges with the highest scores, in descending order. Ranges with no score are omitted.
    fn list_top_ranges(&self, get_score: impl Fn(&HotRange) -> Option<(u64, u64)>) -> Vec<HotRange> {
        let mut top_ranges = BTreeMap::new();
        for (_, range) in self.iter_ranges() {
            if let Some(score) = get_score(&range) {
                top_ranges.insert((Reverse(score), range.host, range.pid, range.range), range);
            }
            if top_ranges.len() > MAX_LISTED_RANGES {
                top_ranges.pop_last();
            }
        }
        top_ranges.into_values().collect()
    }
}

fn sum_process_stats(process: &ProcessEntry, pairs: &[&ProcessGpuEntry]) -> EventStats {
    let mut stats = EventStats::default();
    for pair in pairs {
        stats.merge(&pair.stats);
    }
    // Each GPU reports the same eviction and the same retry. The overflow entry mixes processes, so it keeps the sum.
    stats.retry_count = pairs.iter().map(|pair| pair.queue_state.get_retry_count()).max().unwrap_or(0);
    if process.pid.is_some() {
        stats.evictions = process.evictions.compute_totals();
    }
    stats
}

/// Returns the process's oldest eviction that is open at timestamp `now`.
fn find_open_eviction(process: &ProcessEntry, pairs: &[&ProcessGpuEntry], now: Timestamp) -> Option<OpenEviction> {
    process.pid?;
    pairs
        .iter()
        .filter_map(|pair| pair.queue_state.get_open_eviction(now))
        .filter(|eviction| process.end_time.is_none_or(|end_time| end_time < eviction.start))
        .min_by_key(|eviction| (eviction.start, eviction.trigger, Reverse(eviction.retries)))
}

fn build_host_report(host: &HostEntry, times: Option<(Timestamp, Timestamp)>) -> HostReport {
    let mut unmaps = Vec::new();
    for (index, &(count, bytes)) in host.unmaps.iter().enumerate() {
        if count != 0 {
            unmaps.push(UnmapTotals { trigger: UnmapTrigger::KNOWN.get(index).copied(), count, bytes });
        }
    }
    HostReport {
        name: host.name.clone(),
        times,
        realtime_offset_ns: host.clock.map(|clock| clock.realtime_ns),
        gpus: Vec::new(),
        processes: Vec::new(),
        unmaps,
        health: Health { resets: host.reset_start_count.max(host.reset_end_count), ..host.health.clone() },
    }
}
