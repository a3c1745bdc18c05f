//! Statistics and findings computed from records.
//!
//! [`Totals`] needs no allocator. With the feature `summary`, a `Summary` aggregates batches of records in bounded
//! memory, and builds a `Report` on request.

mod bins;
mod totals;
mod traced;

pub use bins::spread_over_bins;
pub use totals::{MigrationTotals, SpanTotals, Totals};
pub use traced::TracedProcess;

#[cfg(feature = "summary")]
mod attribution;
#[cfg(feature = "summary")]
mod build_report;
#[cfg(feature = "summary")]
mod collect;
#[cfg(feature = "summary")]
mod event_stats;
#[cfg(feature = "summary")]
mod evictions;
#[cfg(feature = "summary")]
mod findings;
#[cfg(feature = "summary")]
mod histogram;
#[cfg(feature = "summary")]
mod limits;
#[cfg(feature = "summary")]
mod missing;
#[cfg(feature = "summary")]
mod partition;
#[cfg(feature = "summary")]
mod ranges;
#[cfg(feature = "summary")]
mod report;
#[cfg(feature = "summary")]
mod runtime;
#[cfg(feature = "summary")]
mod statistics;
#[cfg(feature = "summary")]
mod tables;
#[cfg(feature = "summary")]
mod timeline;
#[cfg(feature = "summary")]
mod units;

#[cfg(feature = "summary")]
pub use {
    collect::{Source, Summary},
    findings::{Evidence, Finding, Problem},
    missing::{Missing, MissingKind},
    report::Report,
    statistics::{
        Activity, Attribution, CounterTotals, Direction, EvictionGroup, FaultTotals, Gaps, GpuReport, Health,
        HostReport, HotRange, Kernel, KindTotals, Latency, Load, MigrationGroup, OpenEviction, ProcessGpuReport,
        ProcessReport, Timeline, Timing, UnmapTotals,
    },
    units::Quantity,
};
