//! The tables of kernels, calls, ranges and counters.

use rocscope_core::Kinds;
use rocscope_core::record::Doubts;
use rocscope_core::summary::Quantity::{Bytes, Count, Nanoseconds, Of};
use rocscope_core::summary::{Load, Report, Timing};

use super::page::{Page, cells, format_or_blank, format_or_dash};
use super::view::{View, format_gpu};

pub(super) fn add_runtime_tables(page: &mut Page, view: &View<'_>) {
    add_kernels(page, &view.report);
    add_timings(page, "Calls", "<Function", &view.report.calls);
    add_timings(page, "Marked ranges", "<Label", &view.report.labels);
    add_counters(page, view);
}

fn add_timings(page: &mut Page, title: &str, name_column: &str, timings: &[Timing]) {
    if timings.is_empty() {
        return;
    }
    let rows = timings
        .iter()
        .map(|timing| [format_timing(timing), cells![Nanoseconds(timing.min_ns), Nanoseconds(timing.max_ns)]].concat());
    page.add_heading(title, "");
    page.add_truncated_table(&[name_column, "Count", "Time", "Mean", "Shortest", "Longest"], rows);
}

fn format_timing(timing: &Timing) -> Vec<String> {
    cells![timing.name, Count(timing.count), Nanoseconds(timing.ns), Nanoseconds(timing.ns / timing.count.max(1))]
}

const TIMING_COLUMNS: [&str; 4] = ["<Kernel", "Count", "Time", "Mean"];
const LOAD_COLUMNS: [&str; 4] = ["Faults", "In faults", "Migrated", "Evicted"];

fn format_load(load: Load) -> Vec<String> {
    cells![
        format_or_dash(Count, load.faults),
        format_or_dash(Nanoseconds, load.fault_ns),
        format_or_dash(Bytes, load.migrated_bytes),
        format_or_dash(Nanoseconds, load.evicted_ns),
    ]
}

fn add_kernels(page: &mut Page, report: &Report) {
    if report.kernels.is_empty() {
        return;
    }
    // Columns of dashes would claim that the driver did nothing, although its events may not have been recorded.
    if !report.observed.intersects(Kinds::SPANS) {
        page.add_heading("Kernels", "");
        page.add_truncated_table(&TIMING_COLUMNS, report.kernels.iter().map(|kernel| format_timing(&kernel.timing)));
        return;
    }
    let rows = report.kernels.iter().map(|kernel| {
        let mut load = kernel.alone;
        load += kernel.shared;
        [format_timing(&kernel.timing), format_load(load)].concat()
    });
    page.add_heading("Kernels", "with the driver's recorded work for the same process and GPU while each ran");
    page.add_truncated_table(&[TIMING_COLUMNS, LOAD_COLUMNS].concat(), rows);

    let attribution = report.attribution;
    let mut rows = Vec::new();
    for (description, load) in [
        ("while different kernels overlapped (counted for each)", attribution.several_kernels),
        ("while no recorded kernel ran", attribution.no_kernel),
        ("for pids that no kernel has", attribution.other_processes),
        ("too far out of order to tell", attribution.unresolved),
    ] {
        if load != Load::default() {
            rows.push([cells![description], format_load(load)].concat());
        }
    }
    if !rows.is_empty() {
        page.add_heading("Not attributed to one kernel", "");
        page.add_table(&[&["<When"], &LOAD_COLUMNS[..]].concat(), rows);
    }
    if attribution.late_dispatches != 0 {
        let count = Of(attribution.late_dispatches, "dispatch");
        page.add_paragraph(format_args!("{count} arrived too late for a complete attribution."));
    }
}

fn format_value(value: f64) -> String {
    match value.abs() {
        1e15.. => format!("{value:.3e}"),
        _ if value >= 0.0 && (value >= 1e4 || value.fract() == 0.0) => Count(value.round() as u64).to_string(),
        ..0.01 => format!("{value:.2e}"),
        _ => format!("{value:.2}"),
    }
}

fn add_counters(page: &mut Page, view: &View<'_>) {
    let counters = &view.report.counters;
    if counters.is_empty() {
        return;
    }
    let rows = counters.iter().map(|counter| {
        let statistics = match counter.extremes {
            Some((_, max)) => [counter.sum, counter.sum / counter.count as f64, max].map(format_value).into(),
            None => cells!["-", "-", "-"],
        };
        let name = format!("{}{}", counter.name, if counter.doubts.is_empty() { "" } else { " *" });
        let identity = cells![view.get_host_label(counter.host), format_gpu(counter.gpu), name, Count(counter.count)];
        [identity, statistics, cells![format_or_blank(Count, counter.undefined)]].concat()
    });
    page.add_heading("Counters", "over all instances and samples; for a ratio, read the mean");
    // Counters are requested by name, so this table shows more rows than the others.
    let default_max_rows = page.max_rows;
    page.max_rows = default_max_rows.saturating_mul(8);
    page.add_truncated_table(&["<Host", "<GPU", "<Counter", "Values", "Sum", "Mean", "Greatest", "Undefined"], rows);
    page.max_rows = default_max_rows;

    let doubts: Doubts = counters.iter().map(|counter| counter.doubts).collect();
    let reasons = [
        (Doubts::CLAMPED, "a 32-bit register reached its limit"),
        (Doubts::UNLOCKED, "the driver's profiler lock was not held"),
        (Doubts::POWER_STATE, "the GPU was not in a stable power state"),
    ];
    for (doubt, reason) in reasons {
        if doubts.contains(doubt) {
            page.add_labeled_paragraph("* ", format_args!("May be too low: {reason}."));
        }
    }
}
