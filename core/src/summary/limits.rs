//! The rule that selects the tables to shrink when their shared capacity is reached.

/// Whether a table of `length` entries is one of the large ones, which together hold at least half of the
/// `total_length` entries of `table_count` tables.
pub(super) fn is_large_table(length: usize, table_count: usize, total_length: usize) -> bool {
    length != 0 && length.saturating_mul(2 * table_count) >= total_length
}
