//! The totals that need no allocator.

use core::iter::Sum;
use core::ops::AddAssign;

use crate::Record;
use crate::record::{Loss, LossCause, Migration};

values! {
    /// The counts of the driver's events and spans, and of incomplete data. Sums saturate at `u64::MAX`.
    ///
    /// ```
    /// use rocscope_core::record::{Eviction, EvictionTrigger};
    /// use rocscope_core::summary::{SpanTotals, Totals};
    /// use rocscope_core::{GpuId, Pid, Record, Timestamp};
    ///
    /// let (start, end, trigger) = (Timestamp(100), Timestamp(350), EvictionTrigger::TTM);
    /// let records = [Record::from(Eviction { start, end, pid: Pid(7), gpu: GpuId(9), trigger, retries: 0 })];
    /// assert_eq!(Totals::of(&records).evictions, SpanTotals { count: 1, ns: 250 });
    /// ```
    #[derive(Default)]
    pub struct Totals {
        /// The driver's well-formed lines of known kinds. A span is not an event, but its start and its end are.
        pub events: u64,
        /// Lines that are not events.
        pub malformed: u64,
        /// Lines with an event id that this release does not know.
        pub unknown: u64,
        /// The sum of the driver's own counts of dropped events.
        pub dropped: u64,
        /// The number of times that a FIFO was nearly full.
        pub possible_loss: u64,
        /// Starts with no end, including those still open at the end. Nested evictions count once.
        pub unpaired_starts: u64,
        /// Ends with no start.
        pub unpaired_ends: u64,
        /// Migration spans.
        pub migrations: MigrationTotals,
        /// Page fault spans.
        pub faults: SpanTotals,
        /// Eviction spans, counted once for each GPU that reported them.
        pub evictions: SpanTotals,
    }

    /// The count and the total duration of spans.
    #[derive(Default)]
    pub struct SpanTotals {
        /// The number of spans.
        pub count: u64,
        /// The sum of their durations.
        pub ns: u64,
    }

    /// The count, the total size and the total duration of migrations.
    #[derive(Default)]
    pub struct MigrationTotals {
        /// The number of migrations, including the failed ones.
        pub count: u64,
        /// The total size of their address ranges, excluding the migrations that have an error code.
        pub bytes: u64,
        /// The sum of their durations.
        pub ns: u64,
    }
}

#[inline]
pub(super) fn add_saturating(sum: &mut u64, addend: u64) {
    *sum = sum.saturating_add(addend);
}

impl Totals {
    /// Returns the totals of `records`.
    pub fn of<'a>(records: impl IntoIterator<Item = &'a Record>) -> Self {
        let mut totals = Self::default();
        for record in records {
            totals.add(record);
        }
        totals
    }

    /// Adds `record`. It ignores the kinds that do not come from the driver.
    #[inline]
    pub fn add(&mut self, record: &Record) {
        match record {
            Record::MigrationEvent(_)
            | Record::FaultEvent(_)
            | Record::QueueEvent(_)
            | Record::Unmap(_)
            | Record::VmFault(_)
            | Record::Throttle(_)
            | Record::Reset(_)
            | Record::Process(_) => add_saturating(&mut self.events, 1),
            Record::Dropped(dropped) => {
                add_saturating(&mut self.events, 1);
                add_saturating(&mut self.dropped, dropped.count);
            }
            Record::Migration(migration) => self.migrations += MigrationTotals::from(migration),
            Record::Fault(fault) => self.faults += SpanTotals::from_duration(fault.end.since(fault.start)),
            Record::Eviction(eviction) => {
                self.evictions += SpanTotals::from_duration(eviction.end.since(eviction.start))
            }
            Record::Loss(Loss { cause: LossCause::FifoNearlyFull(_), .. }) => {
                add_saturating(&mut self.possible_loss, 1)
            }
            Record::Unpaired(unpaired) if unpaired.is_start() => add_saturating(&mut self.unpaired_starts, 1),
            Record::Unpaired(_) => add_saturating(&mut self.unpaired_ends, 1),
            Record::UnknownLine(_) => add_saturating(&mut self.unknown, 1),
            Record::MalformedLine(_) => add_saturating(&mut self.malformed, 1),
            _ => {}
        }
    }
}

impl SpanTotals {
    #[inline]
    pub(super) const fn from_duration(ns: u64) -> Self {
        Self { count: 1, ns }
    }
}

impl MigrationTotals {
    /// Returns `bytes` divided by `ns`, in bytes per second, or `None` if `ns` is 0.
    pub fn get_bandwidth(self) -> Option<f64> {
        (self.ns != 0).then(|| self.bytes as f64 * 1e9 / self.ns as f64)
    }
}

impl From<&Migration> for MigrationTotals {
    #[inline]
    fn from(migration: &Migration) -> Self {
        let bytes = if migration.failed() { 0 } else { migration.range.bytes() };
        Self { count: 1, bytes, ns: migration.end.since(migration.start) }
    }
}

impl AddAssign for SpanTotals {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        add_saturating(&mut self.count, other.count);
        add_saturating(&mut self.ns, other.ns);
    }
}

impl AddAssign for MigrationTotals {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        add_saturating(&mut self.count, other.count);
        add_saturating(&mut self.bytes, other.bytes);
        add_saturating(&mut self.ns, other.ns);
    }
}

impl AddAssign for Totals {
    fn add_assign(&mut self, other: Self) {
        add_saturating(&mut self.events, other.events);
        add_saturating(&mut self.malformed, other.malformed);
        add_saturating(&mut self.unknown, other.unknown);
        add_saturating(&mut self.dropped, other.dropped);
        add_saturating(&mut self.possible_loss, other.possible_loss);
        add_saturating(&mut self.unpaired_starts, other.unpaired_starts);
        add_saturating(&mut self.unpaired_ends, other.unpaired_ends);
        self.migrations += other.migrations;
        self.faults += other.faults;
        self.evictions += other.evictions;
    }
}

macro_rules! impl_sum {
    ($($name:ty)*) => {$(
        impl Sum for $name {
            fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
                let mut sum = Self::default();
                for part in parts {
                    sum += part;
                }
                sum
            }
        }
    )*};
}

impl_sum!(SpanTotals MigrationTotals Totals);
