//! A log-linear histogram of durations, with 16 buckets for each power of two.

use alloc::vec::Vec;
use core::iter;

use super::statistics::Latency;
use super::totals::add_saturating;

const PRECISION_BITS: u32 = 4;

/// Stores only the buckets from the minimum to the maximum duration, which are rarely more than 200.
#[derive(Debug, Clone, Default)]
pub(super) struct Histogram {
    first_bucket: usize,
    counts: Vec<u64>,
    max_ns: u64,
}

#[inline]
fn get_bucket(ns: u64) -> usize {
    let shift = (ns | 1 << PRECISION_BITS).ilog2() - PRECISION_BITS;
    ((shift as usize) << PRECISION_BITS) + (ns >> shift) as usize
}

fn get_midpoint_ns(bucket: usize) -> u64 {
    let shift = (bucket >> PRECISION_BITS).saturating_sub(1);
    (((bucket - (shift << PRECISION_BITS)) as u64) << shift) + (1 << shift) / 2
}

impl Histogram {
    #[inline]
    pub(super) fn add(&mut self, ns: u64) {
        self.max_ns = self.max_ns.max(ns);
        match self.counts.get_mut(get_bucket(ns).wrapping_sub(self.first_bucket)) {
            Some(count) => *count += 1,
            None => *self.allocate_bucket(get_bucket(ns)) += 1,
        }
    }

    /// Extends the stored range to include `bucket`, and returns its count.
    #[cold]
    fn allocate_bucket(&mut self, bucket: usize) -> &mut u64 {
        if self.counts.is_empty() {
            self.first_bucket = bucket;
        } else if bucket < self.first_bucket {
            self.counts.splice(..0, iter::repeat_n(0, self.first_bucket - bucket));
            self.first_bucket = bucket;
        }
        self.counts.resize(self.counts.len().max(bucket - self.first_bucket + 1), 0);
        &mut self.counts[bucket - self.first_bucket]
    }

    pub(super) fn merge(&mut self, other: &Self) {
        self.max_ns = self.max_ns.max(other.max_ns);
        for (bucket, &count) in (other.first_bucket..).zip(&other.counts) {
            add_saturating(self.allocate_bucket(bucket), count);
        }
    }

    pub(super) fn compute_latency(&self) -> Option<Latency> {
        Some(Latency {
            p50_ns: self.compute_percentile(50)?,
            p90_ns: self.compute_percentile(90)?,
            p99_ns: self.compute_percentile(99)?,
            max_ns: self.max_ns,
        })
    }

    fn compute_percentile(&self, percent: u128) -> Option<u64> {
        let total_count: u128 = self.counts.iter().map(|&count| u128::from(count)).sum();
        let rank = (total_count * percent).div_ceil(100);
        let mut cumulative_count = 0;
        for (bucket, &count) in (self.first_bucket..).zip(&self.counts) {
            cumulative_count += u128::from(count);
            if cumulative_count >= rank {
                return Some(if rank == total_count { self.max_ns } else { get_midpoint_ns(bucket).min(self.max_ns) });
            }
        }
        None
    }
}
