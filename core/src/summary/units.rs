//! Human-readable formatting of numbers.

use alloc::format;
use alloc::string::{String, ToString};
use core::fmt;

/// A number with its unit. It displays with three significant digits, or in full if it is a count.
///
/// ```
/// use rocscope_core::summary::Quantity;
///
/// assert_eq!(Quantity::Count(1_234_567).to_string(), "1,234,567");
/// assert_eq!(Quantity::Of(2, "dispatch").to_string(), "2 dispatches");
/// assert_eq!(Quantity::Bytes(3 << 29).to_string(), "1.50 GiB");
/// assert_eq!(Quantity::Nanoseconds(999_700).to_string(), "1.00 ms");
/// assert_eq!(Quantity::share(1, 8).to_string(), "12.5%");
/// ```
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub enum Quantity {
    /// A count.
    Count(u64),
    /// A count, and the singular English noun for its items.
    Of(u64, &'static str),
    /// A size.
    Bytes(u64),
    /// A duration.
    Nanoseconds(u64),
    /// A bandwidth.
    BytesPerSecond(f64),
    /// A frequency.
    PerSecond(f64),
    /// A fraction, which displays as a percentage.
    Share(f64),
}

impl Quantity {
    /// Returns `part` as a fraction of `whole`.
    pub fn share(part: u64, whole: u64) -> Self {
        Self::Share(part as f64 / whole.max(1) as f64)
    }

    /// Returns the frequency of `count` events in `ns` nanoseconds.
    pub fn from_count_and_duration(count: u64, ns: u64) -> Self {
        Self::PerSecond(count as f64 * 1e9 / ns.max(1) as f64)
    }
}

/// The suffix of each unit, and the factor to the next unit.
type UnitScale = [(&'static str, f64)];

const BYTE_UNITS: &UnitScale = &[
    (" B", 1024.0),
    (" KiB", 1024.0),
    (" MiB", 1024.0),
    (" GiB", 1024.0),
    (" TiB", 1024.0),
    (" PiB", 1024.0),
    (" EiB", f64::INFINITY),
];
const TIME_UNITS: &UnitScale =
    &[(" ns", 1e3), (" µs", 1e3), (" ms", 1e3), (" s", 60.0), (" min", 60.0), (" h", 24.0), (" d", f64::INFINITY)];
const SI_PREFIXES: &UnitScale = &[("", 1e3), ("k", 1e3), ("M", 1e3), ("G", f64::INFINITY)];

fn format_scaled(mut value: f64, units: &UnitScale) -> String {
    let mut unit_index = 0;
    while value >= 999.5 && unit_index + 1 < units.len() {
        value /= units[unit_index].1;
        unit_index += 1;
    }
    let is_integer = unit_index == 0 && value == value as u64 as f64;
    let decimals = if is_integer { 0 } else { usize::from(value < 99.95) + usize::from(value < 9.995) };
    format!("{value:.decimals$}{}", units[unit_index].0)
}

fn format_grouped(count: u64) -> String {
    match count {
        0..1000 => count.to_string(),
        _ => format!("{},{:03}", format_grouped(count / 1000), count % 1000),
    }
}

impl fmt::Display for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&match *self {
            Self::Count(count) => format_grouped(count),
            Self::Of(1, noun) => format!("1 {noun}"),
            Self::Of(count, noun) if noun.ends_with('s') || noun.ends_with("ch") => {
                format!("{} {noun}es", format_grouped(count))
            }
            Self::Of(count, noun) => format!("{} {noun}s", format_grouped(count)),
            Self::Bytes(bytes) => format_scaled(bytes as f64, BYTE_UNITS),
            Self::Nanoseconds(ns) => format_scaled(ns as f64, TIME_UNITS),
            Self::BytesPerSecond(rate) => format_scaled(rate, BYTE_UNITS) + "/s",
            Self::PerSecond(rate) => format_scaled(rate, SI_PREFIXES) + "/s",
            Self::Share(share) => format!("{:.1}%", share * 100.0),
        })
    }
}
