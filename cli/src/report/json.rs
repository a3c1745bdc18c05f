//! The report as JSON.

use rocscope_core::summary::{
    Activity, Attribution, CounterTotals, Finding, Gaps, HostReport, HotRange, Kernel, KindTotals, MigrationTotals,
    Missing, SpanTotals, Timeline, Timing,
};
use rocscope_core::{Kind, Kinds};
use serde::Serialize;

use super::view::View;

const TIMELINE_COLUMN_COUNT: usize = 64;

#[derive(Serialize)]
pub(super) struct JsonReport<'a> {
    events: u64,
    malformed: u64,
    unknown: u64,
    dropped: u64,
    possible_loss: Option<u64>,
    unpaired_starts: u64,
    unpaired_ends: u64,
    migrations: MigrationTotals,
    faults: SpanTotals,
    evictions: SpanTotals,
    complete: bool,
    missing: &'a [Missing],
    requested: Option<Vec<Kind>>,
    observed: Vec<Kind>,
    simulated: bool,
    recordings: u64,
    incomplete_recordings: u64,
    gaps: Gaps,
    findings: &'a [Finding],
    activity: &'a Activity,
    hosts: &'a [HostReport],
    hottest_ranges: &'a [HotRange],
    thrashing_ranges: &'a [HotRange],
    kernels: &'a [Kernel],
    attribution: Option<Attribution>,
    calls: &'a [Timing],
    labels: &'a [Timing],
    counters: &'a [CounterTotals],
    other_kinds: &'a [KindTotals],
    timelines: Vec<Timeline>,
}

impl<'a> JsonReport<'a> {
    pub(super) fn new(View { summary, report }: &'a View<'_>) -> Self {
        let totals = report.totals;
        Self {
            events: totals.events,
            malformed: totals.malformed,
            unknown: totals.unknown,
            dropped: totals.dropped,
            possible_loss: report.gaps.possible_loss,
            unpaired_starts: totals.unpaired_starts,
            unpaired_ends: totals.unpaired_ends,
            migrations: totals.migrations,
            faults: totals.faults,
            evictions: totals.evictions,
            complete: report.complete,
            missing: &report.missing,
            requested: report.requested.map(list_kinds),
            observed: list_kinds(report.observed),
            simulated: report.simulated,
            recordings: report.recordings,
            incomplete_recordings: report.incomplete_recordings,
            gaps: report.gaps,
            findings: &report.findings,
            activity: &report.activity,
            hosts: &report.hosts,
            hottest_ranges: &report.hottest_ranges,
            thrashing_ranges: &report.thrashing_ranges,
            kernels: &report.kernels,
            attribution: (!report.kernels.is_empty()).then_some(report.attribution),
            calls: &report.calls,
            labels: &report.labels,
            counters: &report.counters,
            other_kinds: &report.other_kinds,
            timelines: summary.timelines(TIMELINE_COLUMN_COUNT),
        }
    }
}

fn list_kinds(kinds: Kinds) -> Vec<Kind> {
    Kind::ALL.iter().copied().filter(|&kind| kinds.has(kind)).collect()
}
