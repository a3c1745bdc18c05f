//! The overview in a report: the record counts and the timelines.

use console::style;
use rocscope_core::summary::Quantity::{BytesPerSecond, Count, Nanoseconds, Of, PerSecond};
use rocscope_core::summary::Report;

use super::page::{Page, cells};
use super::view::View;

const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];

/// The width of a timeline's label and peak value together.
const TIMELINE_MARGIN_WIDTH: usize = 30;

pub(super) fn add_title(page: &mut Page, view: &View<'_>, command: &str) {
    let report = &view.report;
    let title = style(format!("rocscope {command}")).bold();
    let warning = style("SIMULATED: from a mock, not a GPU").yellow().bold();
    page.lines.push(if report.simulated { format!("{title}  {warning}") } else { title.to_string() });

    let Report { hosts, totals, .. } = report;
    let span_count = totals.migrations.count + totals.faults.count + totals.evictions.count;
    // A database from AMD's tools may have spans without the events that they were paired from.
    let mut text =
        if totals.events < span_count { Of(span_count, "span") } else { Of(totals.events, "event") }.to_string();
    let process_count = hosts.iter().map(|host| host.processes.len() as u64).sum();
    if process_count != 0 {
        let gpu_count = hosts.iter().flat_map(|host| &host.gpus).filter(|gpu| gpu.gpu.is_some()).count();
        text += &format!(" of {} on {}", Of(process_count, "process"), Of(gpu_count as u64, "GPU"));
    }
    if !report.kernels.is_empty() {
        text += &format!(", {}", Of(report.kernels.iter().map(|kernel| kernel.timing.count).sum(), "kernel dispatch"));
    }
    if !report.calls.is_empty() {
        text += &format!(", {}", Of(report.calls.iter().map(|call| call.count).sum(), "call"));
    }
    if hosts.len() != 1 {
        text += &format!(", from {} of {}", Of(report.recordings, "recording"), Of(hosts.len() as u64, "host"));
    } else if let Some((first, last)) = hosts[0].times {
        text += &format!(", in {}", Nanoseconds(last.since(first)));
    }
    page.add_paragraph(text);
}

/// Adds a table of the kinds that have no section of their own.
pub(super) fn add_other_kinds(page: &mut Page, view: &View<'_>) {
    let rows = view.report.other_kinds.iter().map(|totals| {
        let duration = totals.ns.map(|ns| Nanoseconds(ns).to_string()).unwrap_or_default();
        cells![totals.kind, Count(totals.count), duration]
    });
    if rows.len() != 0 {
        page.add_heading("Other records", "");
        page.add_table(&["<Kind", "Count", "Time"], rows.collect());
    }
}

pub(super) fn add_timelines(page: &mut Page, view: &View<'_>) {
    let column_count = page.width.saturating_sub(TIMELINE_MARGIN_WIDTH);
    for timeline in view.summary.timelines(column_count).iter().take(page.max_rows) {
        page.add_heading(
            "Timeline",
            timeline.host.map_or("all hosts, by their wall clocks", |host| view.get_host_label(host)),
        );
        let series: [(_, _, &dyn Fn(f64) -> String); 4] = [
            ("To GPU", &timeline.to_gpu, &|peak| BytesPerSecond(peak).to_string()),
            ("From GPU", &timeline.from_gpu, &|peak| BytesPerSecond(peak).to_string()),
            ("Faults", &timeline.faults, &|peak| PerSecond(peak).to_string()),
            ("Evictions", &timeline.evictions, &|peak| {
                format!("{peak:.*} open", usize::from(peak < 100.0) + usize::from(peak < 1.0))
            }),
        ];
        for (label, values, format_peak) in series {
            let peak = values.iter().copied().fold(0.0, f64::max);
            let get_bar = |&value: &f64| if value > 0.0 { BARS[(value / peak * 7.0).round() as usize] } else { ' ' };
            if peak > 0.0 {
                let bars = style(values.iter().map(get_bar).collect::<String>()).green();
                page.lines.push(format!("  {label:<9} {bars} peak {}", format_peak(peak)));
            }
        }
        let end_label = format!(" {}", Nanoseconds(timeline.ns));
        page.lines
            .push(style(format!("{:12}0 {end_label:─>1$}", "", column_count.saturating_sub(2))).dim().to_string());
    }
}
