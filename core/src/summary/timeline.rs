//! Amounts over time, in a bounded number of bins whose width doubles as the time range grows.

use alloc::vec;
use alloc::vec::Vec;

use super::bins::spread_over_bins;
use super::statistics::{Direction, Timeline};
use super::totals::add_saturating;
use crate::Timestamp;

const MAX_BINS: u64 = 256;

#[derive(Debug, Clone, Copy)]
pub(super) enum Series {
    BytesToGpu,
    BytesFromGpu,
    Faults,
    EvictedTime,
}

const SERIES_COUNT: usize = Series::EvictedTime as usize + 1;

impl From<Direction> for Series {
    #[inline]
    fn from(direction: Direction) -> Self {
        match direction {
            Direction::ToGpu => Self::BytesToGpu,
            Direction::FromGpu => Self::BytesFromGpu,
        }
    }
}

/// The minimum and the maximum of a set of timestamps.
#[derive(Debug, Clone, Copy)]
pub(super) struct TimeRange {
    first: Timestamp,
    last: Timestamp,
}

impl Default for TimeRange {
    fn default() -> Self {
        Self { first: Timestamp(u64::MAX), last: Timestamp(0) }
    }
}

impl TimeRange {
    #[inline]
    pub(super) fn extend(&mut self, start: Timestamp, end: Timestamp) {
        self.first = self.first.min(start);
        self.last = self.last.max(end.max(start));
    }

    /// Returns `None` if the range is empty.
    pub(super) fn get_bounds(self) -> Option<(Timestamp, Timestamp)> {
        (self.first <= self.last).then_some((self.first, self.last))
    }
}

#[derive(Debug, Clone, Default)]
pub(super) struct TimeBins {
    /// The base-2 logarithm of a bin's width in nanoseconds.
    shift: u32,
    /// The index of `amounts[0]`, where bin 0 starts at timestamp 0.
    first_bin: u64,
    amounts: Vec<[u64; SERIES_COUNT]>,
}

impl TimeBins {
    /// Distributes `amount` evenly from `start` to `end`.
    #[inline]
    pub(super) fn add(&mut self, series: Series, start: Timestamp, end: Timestamp, amount: u64) {
        let bin = start.0 >> self.shift;
        if let Ok(index) = usize::try_from(bin.wrapping_sub(self.first_bin))
            && let Some(amounts) = self.amounts.get_mut(index)
            && end.0 >> self.shift == bin
        {
            add_saturating(&mut amounts[series as usize], amount);
        } else {
            self.add_across_bins(series, start, end.max(start), amount);
        }
    }

    #[cold]
    fn add_across_bins(&mut self, series: Series, start: Timestamp, end: Timestamp, amount: u64) {
        self.extend_range(start.0, end.0);
        spread_over_bins(start, end, amount, 1 << self.shift, |first_bin, bin_count, bin_amount| {
            for amounts in &mut self.amounts[(first_bin - self.first_bin) as usize..][..bin_count as usize] {
                add_saturating(&mut amounts[series as usize], bin_amount);
            }
        });
    }

    /// Adds and widens bins until they cover the timestamps from `start` to `end`.
    fn extend_range(&mut self, mut start: u64, mut end: u64) {
        if !self.amounts.is_empty() {
            let last_bin = self.first_bin + (self.amounts.len() as u64 - 1);
            if start >> self.shift >= self.first_bin && end >> self.shift <= last_bin {
                return;
            }
            start = start.min(self.first_bin << self.shift);
            end = end.max(last_bin << self.shift);
        }
        let mut shift = self.shift;
        while (end >> shift) - (start >> shift) >= MAX_BINS {
            shift += 1;
        }
        let first_bin = start >> shift;
        let mut amounts = vec![[0; SERIES_COUNT]; ((end >> shift) - first_bin) as usize + 1];
        for (index, old_amounts) in self.amounts.iter().enumerate() {
            let new_bin = (self.first_bin + index as u64) >> (shift - self.shift);
            for (sum, &amount) in amounts[(new_bin - first_bin) as usize].iter_mut().zip(old_amounts) {
                add_saturating(sum, amount);
            }
        }
        *self = Self { shift, first_bin, amounts };
    }
}

/// One host's contribution to a timeline.
pub(super) struct HostBins<'a> {
    pub(super) bins: &'a TimeBins,
    pub(super) times: (Timestamp, Timestamp),
    /// The offset from the host's clock to the timeline's.
    pub(super) offset_ns: i64,
}

impl HostBins<'_> {
    /// Clamps `time` to the host's time range, and converts it to the timeline's clock.
    fn convert_time(&self, time: u64) -> i128 {
        i128::from(time.clamp(self.times.0.0, self.times.1.0)) + i128::from(self.offset_ns)
    }
}

/// Resamples the bins of `hosts` into `column_count` columns, and sums them. A bin that overlaps several columns is
/// divided in proportion to the overlaps.
pub(super) fn build_timeline(host: Option<usize>, hosts: &[HostBins<'_>], column_count: usize) -> Option<Timeline> {
    let start = hosts.iter().map(|host| host.convert_time(0)).min()?;
    let ns = hosts.iter().map(|host| host.convert_time(u64::MAX)).max()? - start;
    if ns == 0 || column_count == 0 || hosts.iter().all(|host| host.bins.amounts.is_empty()) {
        return None;
    }
    let column_ns = ns as f64 / column_count as f64;
    let mut rates = [(); SERIES_COUNT].map(|()| vec![0.0; column_count]);
    for host in hosts {
        let TimeBins { shift, first_bin, ref amounts } = *host.bins;
        let get_position = |time| (host.convert_time(time) - start) as f64 / column_ns;
        for (index, bin_amounts) in amounts.iter().enumerate() {
            let bin_start = (first_bin + index as u64) << shift;
            let left = get_position(bin_start);
            let right = get_position(bin_start.saturating_add(1 << shift));
            let first_column = (left as usize).min(column_count - 1);
            let last_column = (right as usize).min(column_count - 1);
            for column in first_column..=last_column {
                let overlap = right.min(column as f64 + 1.0) - left.max(column as f64);
                let fraction = if first_column == last_column { 1.0 } else { overlap / (right - left) };
                for (series, (rates, &amount)) in rates.iter_mut().zip(bin_amounts).enumerate() {
                    let scale = if series == Series::EvictedTime as usize { 1.0 } else { 1e9 };
                    rates[column] += amount as f64 * fraction / column_ns * scale;
                }
            }
        }
    }
    let [to_gpu, from_gpu, faults, evictions] = rates;
    Some(Timeline { host, ns: u64::try_from(ns).unwrap_or(u64::MAX), to_gpu, from_gpu, faults, evictions })
}
