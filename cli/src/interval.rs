//! Parses the interval between samples or frames.

use std::ops::RangeInclusive;
use std::time::Duration;

const VALID_SECONDS: RangeInclusive<f64> = 0.001..=86_400.0;

pub(crate) fn parse_interval(text: &str) -> Result<Duration, &'static str> {
    match text.parse() {
        Ok(seconds) if VALID_SECONDS.contains(&seconds) => Ok(Duration::from_secs_f64(seconds)),
        _ => Err("it must be a number from 0.001 to 86400"),
    }
}
