//! The clock of the driver's timestamps.

use std::fs;

use rocscope_core::backend::Clock;
use rocscope_core::{ClockOffsets, Timestamp};
use rustix::time::{ClockId, clock_gettime};

const NANOSECONDS_PER_SECOND: i64 = 1_000_000_000;
/// Number of measurements of the offset between two clocks. The shortest one is used.
const OFFSET_SAMPLE_COUNT: usize = 3;

/// The host's `CLOCK_BOOTTIME`. A time namespace shifts the process's readings, but not the driver's.
#[derive(Debug, Clone, Copy)]
pub(crate) struct HostClock {
    namespace_offset_ns: i64,
}

impl HostClock {
    pub(crate) fn new() -> Self {
        // rustix locates the vDSO on its first call, which takes the dynamic loader's lock. A hook or a worker thread
        // must not be the first caller, because the holder of that lock may be waiting for it.
        read_clock_ns(ClockId::Boottime);
        let offsets = fs::read_to_string("/proc/self/timens_offsets").unwrap_or_default();
        Self { namespace_offset_ns: parse_boottime_offset(&offsets).unwrap_or(0) }
    }

    pub(crate) fn measure_offsets(self) -> ClockOffsets {
        ClockOffsets {
            monotonic_ns: self.measure_offset(ClockId::Monotonic),
            realtime_ns: self.measure_offset(ClockId::Realtime),
        }
    }

    #[inline]
    fn read_boottime_ns(self) -> i64 {
        read_clock_ns(ClockId::Boottime) - self.namespace_offset_ns
    }

    /// Returns `other_clock` minus this clock, from a reading of it between two readings of this clock.
    fn measure_offset(self, other_clock: ClockId) -> i64 {
        let mut best_duration_ns = i64::MAX;
        let mut best_offset_ns = 0;
        for _ in 0..OFFSET_SAMPLE_COUNT {
            let start_ns = self.read_boottime_ns();
            let other_ns = read_clock_ns(other_clock);
            let end_ns = self.read_boottime_ns();
            if end_ns - start_ns < best_duration_ns {
                best_duration_ns = end_ns - start_ns;
                best_offset_ns = other_ns - start_ns.midpoint(end_ns);
            }
        }
        best_offset_ns
    }
}

impl Clock for HostClock {
    #[inline]
    fn get_timestamp(&self) -> Timestamp {
        Timestamp(self.read_boottime_ns().max(0) as u64)
    }
}

#[inline]
fn read_clock_ns(clock: ClockId) -> i64 {
    let time = clock_gettime(clock);
    time.tv_sec * NANOSECONDS_PER_SECOND + time.tv_nsec
}

/// Parses the line `boottime SECONDS NANOSECONDS` of `/proc/self/timens_offsets`.
fn parse_boottime_offset(offsets: &str) -> Option<i64> {
    let mut fields = offsets.lines().find_map(|line| line.strip_prefix("boottime"))?.split_whitespace();
    let seconds: i64 = fields.next()?.parse().ok()?;
    let nanoseconds: i64 = fields.next()?.parse().ok()?;
    seconds.checked_mul(NANOSECONDS_PER_SECOND)?.checked_add(nanoseconds)
}
