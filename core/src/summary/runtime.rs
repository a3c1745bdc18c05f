//! Statistics of kernels, calls, ranges and counters. Ids are valid within one source, so sources are merged by name.

use alloc::collections::BTreeMap;
use alloc::string::{String, ToString};
use alloc::vec::Vec;
use core::cmp::Reverse;

use hashbrown::HashMap;

use super::attribution::{AttributedTotals, KernelLoad};
use super::statistics::{Attribution, CounterTotals, Kernel, Timing};
use super::totals::add_saturating;
use crate::record::{CounterValue, Doubts};
use crate::{GpuId, SymbolKey, Symbols, Timestamp};

/// The capacity of each of the four tables.
const MAX_NAMES: usize = 65_536;

/// The name of the row that all entries past `MAX_NAMES` share.
const OVERFLOW_NAME: &str = "(others)";

/// Statistics that can be combined under one name.
trait Merge: Default {
    fn merge(&mut self, other: &Self);
}

#[derive(Debug, Clone, Copy)]
pub(super) struct DurationStats {
    count: u64,
    ns: u64,
    min_ns: u64,
    max_ns: u64,
    load: KernelLoad,
}

impl Default for DurationStats {
    fn default() -> Self {
        Self { count: 0, ns: 0, min_ns: u64::MAX, max_ns: 0, load: KernelLoad::default() }
    }
}

impl DurationStats {
    #[inline]
    fn add_durations(&mut self, count: u64, ns: u64, min_ns: u64, max_ns: u64) {
        self.count += count;
        add_saturating(&mut self.ns, ns);
        self.min_ns = self.min_ns.min(min_ns);
        self.max_ns = self.max_ns.max(max_ns);
    }
}

impl Merge for DurationStats {
    fn merge(&mut self, other: &Self) {
        self.add_durations(other.count, other.ns, other.min_ns, other.max_ns);
        self.load.alone += other.load.alone;
        self.load.shared += other.load.shared;
    }
}

#[derive(Debug, Clone, Copy, Default)]
pub(super) struct ValueStats {
    finite_count: u64,
    undefined_count: u64,
    sum: f64,
    extremes: Option<(f64, f64)>,
    doubts: Doubts,
}

impl Merge for ValueStats {
    fn merge(&mut self, other: &Self) {
        self.finite_count += other.finite_count;
        self.undefined_count += other.undefined_count;
        self.sum = (self.sum + other.sum).clamp(f64::MIN, f64::MAX);
        self.extremes = match (self.extremes, other.extremes) {
            (Some((min, max)), Some((other_min, other_max))) => Some((min.min(other_min), max.max(other_max))),
            (extremes, other_extremes) => extremes.or(other_extremes),
        };
        self.doubts |= other.doubts;
    }
}

/// Statistics for each id. All ids past `MAX_NAMES` share the key `None`.
#[derive(Debug, Clone, Default)]
pub(super) struct IdTable<T> {
    indices: HashMap<Option<SymbolKey>, u32>,
    rows: Vec<(Option<SymbolKey>, T)>,
}

impl<T: Default> IdTable<T> {
    #[inline]
    fn get_row(&mut self, key: SymbolKey) -> (u32, &mut T) {
        let key = if self.rows.len() < MAX_NAMES || self.indices.contains_key(&Some(key)) { Some(key) } else { None };
        let index = *self.indices.entry(key).or_insert_with(|| {
            self.rows.push((key, T::default()));
            self.rows.len() as u32 - 1
        });
        (index, &mut self.rows[index as usize].1)
    }
}

impl IdTable<DurationStats> {
    /// Returns the row's index, which identifies a kernel in [`AttributedTotals`].
    #[inline]
    pub(super) fn add_span(&mut self, key: SymbolKey, start: Timestamp, end: Timestamp) -> u32 {
        let (index, stats) = self.get_row(key);
        let ns = end.since(start);
        stats.add_durations(1, ns, ns, ns);
        index
    }
}

impl IdTable<ValueStats> {
    pub(super) fn add_value(&mut self, &CounterValue { gpu, counter, value, doubts, .. }: &CounterValue) {
        let stats = if value.is_finite() {
            ValueStats { finite_count: 1, undefined_count: 0, sum: value, extremes: Some((value, value)), doubts }
        } else {
            ValueStats { undefined_count: 1, doubts, ..ValueStats::default() }
        };
        self.get_row(SymbolKey::Counter(gpu, counter)).1.merge(&stats);
    }
}

/// The statistics of one source.
#[derive(Debug, Clone, Default)]
pub(super) struct StatsById {
    pub(super) kernels: IdTable<DurationStats>,
    pub(super) calls: IdTable<DurationStats>,
    pub(super) labels: IdTable<DurationStats>,
    pub(super) counters: IdTable<ValueStats>,
    names: HashMap<SymbolKey, String>,
}

impl StatsById {
    pub(super) fn add_symbols(&mut self, symbols: &Symbols) {
        for (key, symbol) in symbols {
            self.names.entry(*key).or_insert_with(|| symbol.name.clone());
        }
    }

    fn get_name(&self, key: Option<SymbolKey>) -> String {
        let Some(key) = key else { return OVERFLOW_NAME.into() };
        self.names.get(&key).cloned().unwrap_or_else(|| key.to_string())
    }
}

/// The statistics of several sources.
#[derive(Debug, Clone, Default)]
pub(super) struct StatsByName {
    kernels: BTreeMap<String, DurationStats>,
    calls: BTreeMap<String, DurationStats>,
    labels: BTreeMap<String, DurationStats>,
    /// The key is the host's index, the GPU and the counter's name.
    counters: BTreeMap<(usize, Option<GpuId>, String), ValueStats>,
    pub(super) attribution: Attribution,
}

fn merge_row<K: Ord, T: Merge>(table: &mut BTreeMap<K, T>, key: K, get_overflow_key: impl FnOnce() -> K, stats: &T) {
    let key = if table.len() < MAX_NAMES || table.contains_key(&key) { key } else { get_overflow_key() };
    table.entry(key).or_default().merge(stats);
}

/// Returns the rows in descending order of total duration.
fn sort_by_duration(table: &BTreeMap<String, DurationStats>) -> impl Iterator<Item = (Timing, KernelLoad)> {
    let mut rows: Vec<_> = table.iter().collect();
    rows.sort_by_key(|(_, stats)| Reverse(stats.ns));
    rows.into_iter().map(|(name, &DurationStats { count, ns, min_ns, max_ns, load })| {
        (Timing { name: name.clone(), count, ns, min_ns, max_ns }, load)
    })
}

impl StatsByName {
    pub(super) fn merge_source(&mut self, host_index: usize, source: &StatsById, totals: &AttributedTotals) {
        self.attribution += totals.attribution;
        for (index, &(key, stats)) in (0..).zip(&source.kernels.rows) {
            let stats = DurationStats { load: totals.kernels.get(&index).copied().unwrap_or_default(), ..stats };
            merge_row(&mut self.kernels, source.get_name(key), || OVERFLOW_NAME.into(), &stats);
        }
        for (table, rows) in [(&mut self.calls, &source.calls.rows), (&mut self.labels, &source.labels.rows)] {
            for (key, stats) in rows {
                merge_row(table, source.get_name(*key), || OVERFLOW_NAME.into(), stats);
            }
        }
        for (key, stats) in &source.counters.rows {
            let gpu = if let Some(SymbolKey::Counter(gpu, _)) = key { Some(*gpu) } else { None };
            let get_overflow_key = || (host_index, None, OVERFLOW_NAME.into());
            merge_row(&mut self.counters, (host_index, gpu, source.get_name(*key)), get_overflow_key, stats);
        }
    }

    pub(super) fn list_kernels(&self) -> Vec<Kernel> {
        let rows = sort_by_duration(&self.kernels);
        rows.map(|(timing, KernelLoad { alone, shared })| Kernel { timing, alone, shared }).collect()
    }

    pub(super) fn list_calls(&self) -> Vec<Timing> {
        sort_by_duration(&self.calls).map(|(timing, _)| timing).collect()
    }

    pub(super) fn list_labels(&self) -> Vec<Timing> {
        sort_by_duration(&self.labels).map(|(timing, _)| timing).collect()
    }

    pub(super) fn list_counters(&self) -> Vec<CounterTotals> {
        let rows = self.counters.iter().map(|(&(host, gpu, ref name), stats)| CounterTotals {
            host,
            gpu,
            name: name.clone(),
            count: stats.finite_count,
            undefined: stats.undefined_count,
            sum: stats.sum,
            extremes: stats.extremes,
            doubts: stats.doubts,
        });
        rows.collect()
    }
}
