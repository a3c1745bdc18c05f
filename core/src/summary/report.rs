//! The result of a summary.

use alloc::vec::Vec;

use super::findings::Finding;
use super::missing::Missing;
use super::statistics::{Activity, Attribution, CounterTotals, Gaps, HostReport, HotRange, Kernel, KindTotals, Timing};
use super::totals::Totals;
use crate::Kinds;

/// A snapshot of a [`Summary`](super::Summary). The names in it are untrusted input: display them through
/// [`Printable`](crate::Printable).
#[derive(Debug, Clone, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Report {
    /// The exact totals over all sources.
    pub totals: Totals,
    /// Whether `missing` is empty. A source that cannot detect a loss does not make this `false`.
    pub complete: bool,
    /// The data that is known to be missing from the sources, with one entry for each cause.
    pub missing: Vec<Missing>,
    /// The kinds that at least one source requested, or `None` if a source does not state them.
    pub requested: Option<Kinds>,
    /// The kinds that every source requested. It has no meaning if `requested` is `None`.
    pub requested_by_all: Kinds,
    /// The kinds that have at least one record.
    pub observed: Kinds,
    /// Whether at least one source is a mock.
    pub simulated: bool,
    /// The number of sources.
    pub recordings: u64,
    /// The number of sources that are truncated or damaged.
    pub incomplete_recordings: u64,
    /// The counts of incomplete data that `totals` does not have.
    pub gaps: Gaps,
    /// The activity of all hosts. Its evictions are the sum of each process's union.
    pub activity: Activity,
    /// The hosts, in the order of their first sources.
    pub hosts: Vec<HostReport>,
    /// The 32 address ranges with the most driver time, in descending order.
    pub hottest_ranges: Vec<HotRange>,
    /// The 32 thrashing ranges with the most round trips, in descending order.
    pub thrashing_ranges: Vec<HotRange>,
    /// The kernels by name, in descending order of total duration.
    pub kernels: Vec<Kernel>,
    /// The driver's load by the kernels that were running, in the sources that have kernels.
    pub attribution: Attribution,
    /// The runtime's functions, in descending order of total duration.
    pub calls: Vec<Timing>,
    /// The program's own ranges by label, in descending order of total duration.
    pub labels: Vec<Timing>,
    /// The counters, sorted by host, GPU and name.
    pub counters: Vec<CounterTotals>,
    /// The totals of each kind of record that no other field covers.
    pub other_kinds: Vec<KindTotals>,
    /// The problems, in descending order of severity.
    pub findings: Vec<Finding>,
}
