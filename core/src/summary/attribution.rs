//! Attributes faults, migrations and evictions to the kernels that were running.
//!
//! A dispatch record can arrive long before or after the events that occurred during it. Both are therefore buffered,
//! and joined by time only when a report is built or the capacity is reached. At the capacity, old event groups are
//! merged first, which is exact unless a later dispatch starts or ends inside a group. Only if that frees too little
//! is the oldest time range finalized.

use alloc::collections::BTreeMap;
use alloc::vec::Vec;
use core::mem;
use core::ops::AddAssign;

use hashbrown::{HashMap, HashSet};

use super::event_stats::get_migration_gpu;
use super::limits::is_large_table;
use super::statistics::{Attribution, Load};
use super::totals::{MigrationTotals, Totals, add_saturating};
use super::traced::TracedProcess;
use crate::record::{Dispatch, Eviction};
use crate::{GpuId, Kind, Pid, Record, Timestamp};

const MAX_SPANS: usize = 262_144;
const MAX_EVENT_GROUPS: usize = 131_072;
const MAX_TRACKS: usize = 65_536;

/// Greater than every buffered timestamp.
const TIME_LIMIT: u64 = u64::MAX;

fn clamp_time(time: Timestamp) -> u64 {
    time.0.min(TIME_LIMIT - 1)
}

impl AddAssign for Load {
    fn add_assign(&mut self, other: Self) {
        add_saturating(&mut self.faults, other.faults);
        add_saturating(&mut self.fault_ns, other.fault_ns);
        add_saturating(&mut self.migrated_bytes, other.migrated_bytes);
        add_saturating(&mut self.evicted_ns, other.evicted_ns);
    }
}

impl Load {
    pub(super) fn from_totals(Totals { faults, migrations, evictions, .. }: &Totals) -> Self {
        Self { faults: faults.count, fault_ns: faults.ns, migrated_bytes: migrations.bytes, evicted_ns: evictions.ns }
    }

    /// Returns the increase since `earlier`, a previous value of the same sum.
    pub(super) fn subtract(self, earlier: Self) -> Self {
        Self {
            faults: self.faults - earlier.faults,
            fault_ns: self.fault_ns - earlier.fault_ns,
            migrated_bytes: self.migrated_bytes - earlier.migrated_bytes,
            evicted_ns: self.evicted_ns - earlier.evicted_ns,
        }
    }
}

impl AddAssign for Attribution {
    fn add_assign(&mut self, other: Self) {
        self.one_kernel += other.one_kernel;
        self.several_kernels += other.several_kernels;
        self.no_kernel += other.no_kernel;
        self.other_processes += other.other_processes;
        self.unresolved += other.unresolved;
        self.late_dispatches += other.late_dispatches;
    }
}

/// The faults and migrations that started from `first_time` to `last_time`.
#[derive(Debug, Clone, Copy)]
struct EventGroup {
    first_time: u64,
    last_time: u64,
    record_count: u64,
    load: Load,
}

/// A dispatch, or an eviction if `kernel_index` is `None`.
#[derive(Debug, Clone, Copy)]
struct Span {
    start: u64,
    end: u64,
    kernel_index: Option<u32>,
}

/// The start or the end of a [`Span`]. At equal times, starts sort first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Edge {
    time: u64,
    is_end: bool,
    kernel_index: u32,
}

/// The load of one kernel, as in [`Kernel`](super::Kernel).
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct KernelLoad {
    pub(super) alone: Load,
    pub(super) shared: Load,
}

/// The load whose attribution is final.
#[derive(Debug, Clone, Default)]
pub(super) struct AttributedTotals {
    pub(super) attribution: Attribution,
    /// The key is the kernel's index.
    pub(super) kernels: HashMap<u32, KernelLoad>,
}

/// The buffered records of one process on one GPU.
#[derive(Debug, Clone, Default)]
struct Track {
    groups: Vec<EventGroup>,
    spans: Vec<Span>,
    has_kernels: bool,
    finalized_until: u64,
    /// The finalized load that is outside every kernel.
    idle_load: Load,
}

impl Track {
    /// Returns the sorted edges before `cutoff` of the spans that `is_selected` accepts.
    fn list_edges(&self, cutoff: u64, is_selected: impl Fn(&Span) -> bool) -> Vec<Edge> {
        let mut edges = Vec::new();
        // All starts precede all ends, which gives the sort two nearly sorted runs.
        for is_end in [false, true] {
            for span in &self.spans {
                let time = if is_end { span.end } else { span.start };
                if time < cutoff && is_selected(span) {
                    edges.push(Edge { time, is_end, kernel_index: span.kernel_index.unwrap_or(0) });
                }
            }
        }
        edges.sort();
        edges
    }

    /// Attributes the events before timestamp `cutoff` to kernels, adds their load to `totals`, and removes them.
    fn finalize_until(&mut self, cutoff: u64, totals: &mut AttributedTotals) {
        self.groups.sort_by_key(|group| group.first_time);
        let kernel_edges = self.list_edges(cutoff, |span| span.kernel_index.is_some());
        let mut eviction_edges = self.list_edges(cutoff, |span| span.kernel_index.is_none()).into_iter().peekable();
        let group_count = self.groups.partition_point(|group| group.first_time < cutoff);
        let mut groups = self.groups.drain(..group_count).peekable();
        // For each running kernel: its number of running dispatches, and the value of `shared_load` at its start.
        let mut running_kernels = BTreeMap::<u32, (usize, Load)>::new();
        let mut shared_load = Load::default();
        let mut current_time = 0;
        let mut open_eviction_count = 0u64;

        for kernel_edge in kernel_edges.into_iter().map(Some).chain([None]) {
            let interval_end = kernel_edge.map_or(cutoff, |edge| edge.time);
            let mut load = Load::default();
            while let Some(group) = groups.next_if(|group| group.first_time < interval_end) {
                if group.last_time < interval_end {
                    load += group.load;
                } else {
                    totals.attribution.unresolved += group.load;
                }
            }
            while let Some(edge) = eviction_edges.next_if(|edge| edge.time < interval_end) {
                add_saturating(&mut load.evicted_ns, open_eviction_count.saturating_mul(edge.time - current_time));
                current_time = edge.time;
                open_eviction_count = if edge.is_end { open_eviction_count - 1 } else { open_eviction_count + 1 };
            }
            add_saturating(&mut load.evicted_ns, open_eviction_count.saturating_mul(interval_end - current_time));
            current_time = interval_end;

            if load != Load::default() {
                match running_kernels.first_key_value() {
                    None => self.idle_load += load,
                    Some((&kernel_index, _)) if running_kernels.len() == 1 => {
                        totals.attribution.one_kernel += load;
                        totals.kernels.entry(kernel_index).or_default().alone += load;
                    }
                    Some(_) => shared_load += load,
                }
            }
            let Some(Edge { is_end, kernel_index, .. }) = kernel_edge else { break };
            let (dispatch_count, initial_load) = running_kernels.entry(kernel_index).or_insert((0, shared_load));
            *dispatch_count = if is_end { *dispatch_count - 1 } else { *dispatch_count + 1 };
            if *dispatch_count == 0 {
                totals.kernels.entry(kernel_index).or_default().shared += shared_load.subtract(*initial_load);
                running_kernels.remove(&kernel_index);
            }
        }
        drop(groups);
        for (kernel_index, (_, initial_load)) in running_kernels {
            totals.kernels.entry(kernel_index).or_default().shared += shared_load.subtract(initial_load);
        }
        totals.attribution.several_kernels += shared_load;
        self.spans.retain_mut(|span| {
            span.start = span.start.max(cutoff);
            span.start < span.end
        });
        self.finalized_until = self.finalized_until.max(cutoff);
        self.spans.shrink_to_fit();
        self.groups.shrink_to_fit();
    }

    /// Removes at least half of the spans.
    fn compact_spans(&mut self, totals: &mut AttributedTotals) {
        self.spans.sort_by_key(|span| span.end);
        self.finalize_until(self.spans[(self.spans.len() - 1) / 2].end, totals);
    }

    /// Removes more than an eighth of the event groups. It tries the steps in the order of their loss of accuracy.
    fn compact_groups(&mut self, totals: &mut AttributedTotals) {
        let length_limit = self.groups.len() - self.groups.len() / 8;
        self.groups.sort_by_key(|group| group.first_time);
        let median_time = self.groups[self.groups.len() / 2].first_time + 1;
        self.merge_older_groups();
        let last_kernel_end = self.spans.iter().filter(|span| span.kernel_index.is_some()).map(|span| span.end).max();
        if let Some(end) = last_kernel_end
            && end < median_time
            && self.groups.len() >= length_limit
        {
            self.finalize_until(end, totals);
        }
        if self.groups.len() >= length_limit {
            self.finalize_until(median_time, totals);
        }
        self.groups.shrink_to_fit();
    }

    /// Merges adjacent groups in the older half that no known dispatch separates, up to four times their mean size.
    fn merge_older_groups(&mut self) {
        let older_count = self.groups.len() / 2;
        let record_count: u64 = self.groups[..older_count].iter().map(|group| group.record_count).sum();
        let max_record_count = record_count.div_ceil(older_count.max(1) as u64) * 4;
        let cutoff = self.groups[older_count].first_time + 1;
        let mut edges = self.list_edges(cutoff, |span| span.kernel_index.is_some()).into_iter().peekable();
        let mut index = 0;
        self.groups.dedup_by(|next, previous| {
            index += 1;
            if index >= older_count || previous.record_count + next.record_count > max_record_count {
                return false;
            }
            while edges.next_if(|edge| edge.time <= previous.first_time).is_some() {}
            let last_time = previous.last_time.max(next.last_time);
            let is_merged = edges.peek().is_none_or(|edge| edge.time > last_time);
            if is_merged {
                previous.last_time = last_time;
                previous.record_count += next.record_count;
                previous.load += next.load;
            }
            is_merged
        });
    }
}

/// Joins the driver's events of one source with its dispatches.
#[derive(Debug, Clone, Default)]
pub(super) struct Attributor {
    traced_process: TracedProcess,
    tracks: HashMap<(Pid, GpuId), Track>,
    group_count: usize,
    span_count: usize,
    totals: AttributedTotals,
}

impl Attributor {
    /// `unresolved` is the load of the source's earlier records, which were not buffered.
    pub(super) fn new(is_one_process: bool, unresolved: Load) -> Self {
        // A pid is only a key of `tracks` here, so its value does not matter.
        let traced_process = TracedProcess::new(is_one_process.then_some(Pid(0)));
        let attribution = Attribution { unresolved, ..Attribution::default() };
        Self { traced_process, totals: AttributedTotals { attribution, kernels: HashMap::new() }, ..Self::default() }
    }

    /// Returns the track of a record, and the finalized totals. Past `MAX_TRACKS`, the track is a shared one whose
    /// whole time range is finalized.
    #[inline]
    fn get_track(&mut self, kind: Kind, pid: Pid, gpu: GpuId) -> (&mut Track, &mut Attribution) {
        let mut key = (self.traced_process.resolve_pid(kind, pid).unwrap_or(pid), gpu);
        if self.tracks.len() >= MAX_TRACKS && !self.tracks.contains_key(&key) {
            key = (Pid(u32::MAX), GpuId(u32::MAX));
            self.tracks.entry(key).or_default().finalized_until = TIME_LIMIT;
        }
        (self.tracks.entry(key).or_default(), &mut self.totals.attribution)
    }

    /// Adds `record` if it is a fault or a migration.
    #[inline]
    pub(super) fn add_memory_span(&mut self, record: &Record) {
        match record {
            Record::Fault(fault) => {
                let load = Load { faults: 1, fault_ns: fault.end.since(fault.start), ..Load::default() };
                self.add_event(Kind::Fault, fault.pid, fault.gpu, fault.start, load);
            }
            Record::Migration(migration) => {
                let load = Load { migrated_bytes: MigrationTotals::from(migration).bytes, ..Load::default() };
                self.add_event(Kind::Migration, migration.pid, get_migration_gpu(migration), migration.start, load);
            }
            _ => {}
        }
    }

    #[inline]
    fn add_event(&mut self, kind: Kind, pid: Pid, gpu: GpuId, time: Timestamp, load: Load) {
        let (track, attribution) = self.get_track(kind, pid, gpu);
        let time = clamp_time(time);
        if time < track.finalized_until {
            attribution.unresolved += load;
            return;
        }
        // A fault arrives right after the migration that it contains. Swapping them here keeps the groups nearly sorted.
        let mut group = EventGroup { first_time: time, last_time: time, record_count: 1, load };
        if let Some(previous) = track.groups.last_mut()
            && previous.first_time > time
        {
            mem::swap(previous, &mut group);
        }
        track.groups.push(group);
        self.group_count += 1;
        if self.group_count >= MAX_EVENT_GROUPS {
            self.compact_tracks(|track| track.groups.len(), Track::compact_groups);
        }
    }

    pub(super) fn add_eviction(&mut self, eviction: &Eviction) {
        let (track, attribution) = self.get_track(Kind::Eviction, eviction.pid, eviction.gpu);
        let start = clamp_time(eviction.start);
        let end = clamp_time(eviction.end);
        add_saturating(&mut attribution.unresolved.evicted_ns, end.min(track.finalized_until).saturating_sub(start));
        let start = start.max(track.finalized_until);
        if start < end {
            track.spans.push(Span { start, end, kernel_index: None });
            self.count_span();
        }
    }

    pub(super) fn add_dispatch(&mut self, dispatch: &Dispatch, kernel_index: u32) {
        let (track, attribution) = self.get_track(Kind::Dispatch, dispatch.launch.thread.pid, dispatch.launch.gpu);
        track.has_kernels = true;
        if dispatch.start.0 < track.finalized_until {
            // The load that was finalized as idle may belong to this kernel.
            attribution.late_dispatches += 1;
            attribution.unresolved += mem::take(&mut track.idle_load);
        }
        let start = clamp_time(dispatch.start).max(track.finalized_until);
        let end = clamp_time(dispatch.end);
        if start < end {
            track.spans.push(Span { start, end, kernel_index: Some(kernel_index) });
            self.count_span();
        }
    }

    fn count_span(&mut self) {
        self.span_count += 1;
        if self.span_count >= MAX_SPANS {
            self.compact_tracks(|track| track.spans.len(), Track::compact_spans);
        }
    }

    /// Compacts only the large tracks, so that a busy GPU does not reduce the accuracy of an idle one.
    #[cold]
    fn compact_tracks(&mut self, get_length: fn(&Track) -> usize, compact: fn(&mut Track, &mut AttributedTotals)) {
        let total_length = self.tracks.values().map(get_length).sum();
        let table_count = self.tracks.values().filter(|track| get_length(track) != 0).count();
        for track in self.tracks.values_mut() {
            if is_large_table(get_length(track), table_count, total_length) {
                compact(track, &mut self.totals);
            }
        }
        self.group_count = self.tracks.values().map(|track| track.groups.len()).sum();
        self.span_count = self.tracks.values().map(|track| track.spans.len()).sum();
    }

    /// Returns the totals that would result if no more records were added.
    pub(super) fn compute_totals(&self) -> AttributedTotals {
        let pids_with_kernels: HashSet<Pid> =
            self.tracks.iter().filter(|(_, track)| track.has_kernels).map(|(&(pid, _), _)| pid).collect();
        if pids_with_kernels.is_empty() {
            return AttributedTotals::default();
        }
        let mut totals = self.totals.clone();
        for ((pid, _), track) in &self.tracks {
            let mut track = track.clone();
            track.finalize_until(TIME_LIMIT, &mut totals);
            if pids_with_kernels.contains(pid) {
                totals.attribution.no_kernel += track.idle_load;
            } else {
                totals.attribution.other_processes += track.idle_load;
            }
        }
        totals
    }
}
