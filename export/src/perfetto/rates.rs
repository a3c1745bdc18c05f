//! Converts spans that arrive out of order into a rate over time, in bounded memory.

use std::collections::BTreeMap;

use rocscope_core::Timestamp;
use rocscope_core::summary::spread_over_bins;

/// The interval over which a rate is averaged (1 ms).
pub(super) const BIN_NS: u64 = 1_000_000;

/// The number of steps that late spans can still change. An older span is added to the earliest open bin.
const MAX_OPEN_STEPS: usize = 256;

/// An amount for each bin, stored as the differences between adjacent bins, so that adding a span of any length is O(1).
#[derive(Debug, Default)]
pub(super) struct Rate {
    steps: BTreeMap<u64, i128>,
    /// The most recently updated bin.
    cached_bin: u64,
    /// The amount of `cached_bin` that is not in `steps` yet.
    cached_amount: i128,
    first_open_bin: u64,
    level: i128,
}

impl Rate {
    /// Spreads `amount` evenly from `start` to `end`.
    #[inline]
    pub(super) fn add_span(&mut self, start: Timestamp, end: Timestamp, amount: u64) {
        spread_over_bins(start, end, amount, BIN_NS, |first_bin, bin_count, bin_amount| {
            if bin_count == 1 {
                self.add_to_bin(first_bin, bin_amount.into());
            } else {
                self.add_to_bins(first_bin, bin_count, bin_amount.into());
            }
        });
    }

    /// Removes the oldest step beyond `MAX_OPEN_STEPS`, or any step if `is_final`, and returns its time and new amount.
    #[inline]
    pub(super) fn pop_step(&mut self, is_final: bool) -> Option<(Timestamp, f64)> {
        if is_final {
            self.flush_cached_bin(0);
        }
        while self.steps.len() > if is_final { 0 } else { MAX_OPEN_STEPS } {
            let (bin, step) = self.steps.pop_first()?;
            self.first_open_bin = bin + 1;
            self.level += step;
            if step != 0 {
                return Some((Timestamp(bin.saturating_mul(BIN_NS)), self.level as f64));
            }
        }
        None
    }

    #[inline]
    fn add_to_bin(&mut self, bin: u64, amount: i128) {
        if bin != self.cached_bin {
            self.flush_cached_bin(bin);
        }
        self.cached_amount += amount;
    }

    fn flush_cached_bin(&mut self, next_bin: u64) {
        self.add_to_bins(self.cached_bin, 1, self.cached_amount);
        self.cached_bin = next_bin;
        self.cached_amount = 0;
    }

    fn add_to_bins(&mut self, first: u64, bin_count: u64, amount: i128) {
        if bin_count > 0 && amount != 0 {
            let first = first.max(self.first_open_bin);
            *self.steps.entry(first).or_default() += amount;
            *self.steps.entry(first + bin_count).or_default() -= amount;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn drain_steps(rate: &mut Rate, is_final: bool) -> Vec<(u64, f64)> {
        std::iter::from_fn(|| rate.pop_step(is_final)).map(|(time, level)| (time.0 / BIN_NS, level)).collect()
    }

    #[test]
    fn a_span_is_spread_over_its_bins() {
        let mut rate = Rate::default();
        rate.add_span(Timestamp(BIN_NS / 2), Timestamp(BIN_NS * 17 / 4), 375);
        rate.add_span(Timestamp(2 * BIN_NS), Timestamp(2 * BIN_NS), 7);
        assert_eq!(drain_steps(&mut rate, true), [(0, 50.0), (1, 100.0), (2, 107.0), (3, 100.0), (4, 25.0), (5, 0.0)]);
    }

    #[test]
    fn a_span_older_than_the_open_bins_is_counted() {
        let mut rate = Rate::default();
        let mut steps = Vec::new();
        for bin in (0..2000).step_by(2).chain([0]) {
            rate.add_span(Timestamp(bin * BIN_NS), Timestamp(bin * BIN_NS), 1);
            steps.extend(drain_steps(&mut rate, false));
        }
        steps.extend(drain_steps(&mut rate, true));
        assert!(steps.is_sorted_by(|a, b| a.0 < b.0));
        assert_eq!(steps.windows(2).map(|pair| (pair[1].0 - pair[0].0) as f64 * pair[0].1).sum::<f64>(), 1001.0);
    }
}
