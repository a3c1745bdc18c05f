//! Distributes the amount of a span over time bins.

use crate::Timestamp;

/// Distributes `amount` evenly from `start` to `end` over bins of `bin_ns` nanoseconds, in constant time.
///
/// Bin 0 starts at timestamp 0. `add_to_bins` receives up to three runs of consecutive bins, in order: the index of the
/// first bin, the number of bins, and the amount for each of them. The last bin gets the rounding remainder, so the
/// parts add up to `amount`.
///
/// ```
/// use rocscope_core::Timestamp;
/// use rocscope_core::summary::spread_over_bins;
///
/// let mut runs = Vec::new();
/// spread_over_bins(Timestamp(50), Timestamp(425), 750, 100, |first_bin, bin_count, amount| {
///     runs.push((first_bin, bin_count, amount));
/// });
/// assert_eq!(runs, [(0, 1, 100), (1, 3, 200), (4, 1, 50)]);
/// ```
///
/// # Panics
///
/// If `bin_ns` is 0.
#[inline]
pub fn spread_over_bins(
    start: Timestamp,
    end: Timestamp,
    amount: u64,
    bin_ns: u64,
    mut add_to_bins: impl FnMut(u64, u64, u64),
) {
    let first_bin = start.0 / bin_ns;
    let last_bin = end.0 / bin_ns;
    if first_bin >= last_bin {
        add_to_bins(first_bin, 1, amount);
        return;
    }
    let scale_amount = |ns: u64| (u128::from(amount) * u128::from(ns) / u128::from(end.since(start))) as u64;
    let first_amount = scale_amount(bin_ns - start.0 % bin_ns);
    add_to_bins(first_bin, 1, first_amount);

    let mut remainder = amount - first_amount;
    let inner_bin_count = last_bin - first_bin - 1;
    if inner_bin_count > 0 {
        let inner_amount = scale_amount(bin_ns);
        add_to_bins(first_bin + 1, inner_bin_count, inner_amount);
        remainder -= inner_amount * inner_bin_count;
    }
    add_to_bins(last_bin, 1, remainder);
}
