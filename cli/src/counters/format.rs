//! Formats counter values for tables.

const MIN_COLUMN_WIDTH: usize = 16;
const MAX_COLUMN_WIDTH: usize = 64;

/// Formats an integer in full, and any other `value` with six decimals, as rocprofv3 does.
pub(super) fn format_number(value: f64) -> String {
    match value.abs() {
        magnitude if magnitude.fract() == 0.0 => format!("{value}"),
        magnitude if magnitude < 1e-3 => format!("{value:.6e}"),
        _ => format!("{value:.6}"),
    }
}

pub(super) fn get_column_width(counter_name: &str) -> usize {
    counter_name.len().clamp(MIN_COLUMN_WIDTH, MAX_COLUMN_WIDTH)
}
