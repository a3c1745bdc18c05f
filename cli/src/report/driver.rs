//! The tables of migrations, faults and evictions.

use std::cmp::Reverse;
use std::fmt::Display;

use rocscope_core::summary::Quantity::{self, Bytes, BytesPerSecond, Count, Nanoseconds};
use rocscope_core::summary::{
    Activity, Direction, GpuReport, HotRange, MigrationGroup, MigrationTotals, ProcessReport, SpanTotals,
};

use super::page::{Page, cells, format_or_blank, format_or_dash};
use super::view::{View, format_gpu, format_pid};

fn format_trigger(trigger: Option<impl Display>) -> String {
    trigger.map_or("unknown".into(), |trigger| trigger.to_string())
}

fn format_bandwidth(totals: MigrationTotals) -> String {
    totals.get_bandwidth().filter(|&rate| rate > 0.0).map_or("-".into(), |rate| BytesPerSecond(rate).to_string())
}

fn format_migrations(&MigrationGroup { direction, trigger, totals, .. }: &MigrationGroup) -> Vec<String> {
    let direction = if direction == Direction::ToGpu { "to GPU" } else { "from GPU" };
    let MigrationTotals { count, bytes, ns } = totals;
    cells![direction, format_trigger(trigger), Count(count), Bytes(bytes), Nanoseconds(ns), format_bandwidth(totals)]
}

const MIGRATION_COLUMNS: [&str; 6] = ["<Direction", "<Trigger", "Count", "Bytes", "Time", "Bandwidth"];

pub(super) fn add_totals(page: &mut Page, view: &View<'_>) {
    let activity = &view.report.activity;
    if !activity.migrations.is_empty() {
        let failed_count = Count(activity.failed_migrations);
        let note = if activity.failed_migrations == 0 {
            String::new()
        } else {
            format!("{failed_count} failed: their time counts, their bytes do not")
        };
        page.add_heading("Migrations", &note);
        page.add_table(&MIGRATION_COLUMNS, activity.migrations.iter().map(format_migrations).collect());
    }
    if let Some(latency) = activity.faults.latency {
        let faults = activity.faults;
        let total = faults.get_total();
        let shares = [faults.writes, faults.migrated.count].map(|part| Quantity::share(part, total.count));
        let times = [total.ns, latency.p50_ns, latency.p90_ns, latency.p99_ns, latency.max_ns].map(Nanoseconds);
        let row = [Count(total.count)].iter().chain(&shares).chain(&times).map(Quantity::to_string).collect();
        page.add_heading("GPU page faults", "");
        page.add_table(&["Count", "Writes", "Migrated", "Time", "p50", "p90", "p99", "Longest"], vec![row]);
    }
    if !activity.evictions.is_empty() {
        let rows = activity.evictions.iter().map(|group| {
            let SpanTotals { count, ns } = group.totals;
            cells![format_trigger(group.trigger), Count(count), Nanoseconds(ns), Nanoseconds(ns / count.max(1))]
        });
        page.add_heading("Queue evictions", "a process that is stopped on several GPUs counts once");
        page.add_table(&["<Trigger", "Count", "Time", "Mean"], rows.collect());
    }
}

const ACTIVITY_COLUMNS: [&str; 8] =
    ["To GPU", "From GPU", "Bandwidth", "Faults", "p99", "Evicted", "<Mostly", "Retries"];

fn format_activity(activity: &Activity) -> Vec<String> {
    let to_gpu = activity.sum_migrations(Direction::ToGpu);
    let from_gpu = activity.sum_migrations(Direction::FromGpu);
    let longest = activity.evictions.iter().max_by_key(|group| group.totals.ns);
    cells![
        format_or_dash(Bytes, to_gpu.bytes),
        format_or_dash(Bytes, from_gpu.bytes),
        format_bandwidth([to_gpu, from_gpu].into_iter().sum()),
        format_or_dash(Count, activity.faults.get_total().count),
        format_or_dash(Nanoseconds, activity.faults.latency.map_or(0, |latency| latency.p99_ns)),
        format_or_dash(Nanoseconds, activity.evicted().ns),
        longest.map(|group| format_trigger(group.trigger)).unwrap_or_default(),
        format_or_blank(Count, activity.retries),
    ]
}

fn rank_processes<'a>(view: &'a View<'_>) -> Vec<(usize, &'a ProcessReport)> {
    let hosts = view.report.hosts.iter().enumerate();
    let mut entries: Vec<_> = hosts
        .flat_map(|(host_index, report)| report.processes.iter().map(move |process| (host_index, process)))
        .collect();
    entries.sort_by_cached_key(|(_, process)| Reverse(process.get_overhead_ns()));
    entries
}

fn rank_gpus<'a>(view: &'a View<'_>) -> Vec<(usize, &'a GpuReport)> {
    let hosts = view.report.hosts.iter().enumerate();
    let mut entries: Vec<_> =
        hosts.flat_map(|(host_index, report)| report.gpus.iter().map(move |gpu| (host_index, gpu))).collect();
    entries.sort_by_cached_key(|(_, gpu)| Reverse(gpu.activity.get_overhead_ns()));
    entries
}

fn format_process(process: &ProcessReport) -> String {
    let pid = format_pid(process.pid);
    process.name.as_ref().map_or(pid.clone(), |name| format!("{pid} {name}"))
}

pub(super) fn add_processes(page: &mut Page, view: &View<'_>) {
    let entries = rank_processes(view);
    if entries.is_empty() {
        return;
    }
    let rows = entries.iter().map(|&(host_index, process)| {
        [cells![view.get_host_label(host_index), format_process(process)], format_activity(&process.activity)].concat()
    });
    page.add_heading("Processes", "");
    page.add_truncated_table(&[&["<Host", "<Process"], &ACTIVITY_COLUMNS[..]].concat(), rows);
}

pub(super) fn add_open_evictions(page: &mut Page, view: &View<'_>, min_ns: u64) {
    let entries = rank_processes(view).into_iter();
    let mut open: Vec<_> =
        entries.filter_map(|(host_index, process)| Some((host_index, process, process.open_eviction?))).collect();
    open.retain(|(.., open)| open.ns >= min_ns);
    open.sort_by_key(|(.., open)| Reverse(open.ns));
    if !open.is_empty() {
        let rows = open.iter().map(|(host_index, process, open)| {
            let rate = if open.retries == 0 {
                String::new()
            } else {
                Quantity::from_count_and_duration(open.retries, open.ns).to_string()
            };
            cells![
                view.get_host_label(*host_index),
                format_process(process),
                open.trigger,
                Nanoseconds(open.ns),
                Count(open.retries),
                rate
            ]
        });
        page.add_heading("Evictions still open", "");
        page.add_truncated_table(&["<Host", "<Process", "<Trigger", "So far", "Retries", "Rate"], rows);
    }
}

pub(super) fn add_gpus(page: &mut Page, view: &View<'_>) {
    let entries = rank_gpus(view);
    if entries.is_empty() {
        return;
    }
    let rows = entries.iter().map(|&(host_index, gpu)| {
        // The host column takes the width of these two.
        let (node, arch) = if view.report.hosts.len() > 1 { (None, None) } else { (gpu.node, gpu.arch) };
        let node = node.map(|node| node.to_string()).unwrap_or_default();
        let arch = arch.map(|arch| arch.to_string()).unwrap_or_default();
        [cells![view.get_host_label(host_index), format_gpu(gpu.gpu), node, arch], format_activity(&gpu.activity)]
            .concat()
    });
    page.add_heading("GPUs", "");
    page.add_truncated_table(&[&["<Host", "<GPU", "Node", "<Arch"], &ACTIVITY_COLUMNS[..]].concat(), rows);
}

pub(super) fn add_details(page: &mut Page, view: &View<'_>) {
    let hosts = view.report.hosts.iter().enumerate();
    let unmaps = hosts.flat_map(|(host_index, report)| report.unmaps.iter().map(move |unmaps| (host_index, unmaps)));
    let rows: Vec<_> = unmaps
        .map(|(host_index, unmaps)| {
            cells![
                view.get_host_label(host_index),
                format_trigger(unmaps.trigger),
                Count(unmaps.count),
                Bytes(unmaps.bytes)
            ]
        })
        .collect();
    if !rows.is_empty() {
        page.add_heading("Unmaps", "");
        page.add_truncated_table(&["<Host", "<Trigger", "Count", "Bytes"], rows.into_iter());
    }
    for (host_index, process) in rank_processes(view).into_iter().take(page.max_rows) {
        page.add_heading(
            "Process",
            format!("{} {}", format_process(process), view.get_host_label(host_index)).trim_end(),
        );
        add_breakdown(page, &process.activity);
        let rows = process.gpus.iter().map(|gpu| {
            cells![
                format_gpu(gpu.gpu),
                format_or_dash(Bytes, gpu.to_gpu.bytes),
                format_or_dash(Bytes, gpu.from_gpu.bytes),
                format_or_dash(Count, gpu.faults.count),
                format_or_dash(Nanoseconds, gpu.evictions.ns),
            ]
        });
        page.add_truncated_table(&["<GPU", "To GPU", "From GPU", "Faults", "Evicted"], rows);
    }
    for (host_index, gpu) in rank_gpus(view).into_iter().take(page.max_rows) {
        page.add_heading("GPU", format!("{} {}", format_gpu(gpu.gpu), view.get_host_label(host_index)).trim_end());
        add_breakdown(page, &gpu.activity);
    }
}

fn add_breakdown(page: &mut Page, activity: &Activity) {
    let evictions = activity.evictions.iter().map(|group| {
        cells![
            "evicted",
            format_trigger(group.trigger),
            Count(group.totals.count),
            "",
            Nanoseconds(group.totals.ns),
            ""
        ]
    });
    let columns = [&["<What"], &MIGRATION_COLUMNS[1..]].concat();
    page.add_table(&columns, activity.migrations.iter().map(format_migrations).chain(evictions).collect());
    if let Some(latency) = activity.faults.latency {
        let [p50, p90, p99, max] = [latency.p50_ns, latency.p90_ns, latency.p99_ns, latency.max_ns].map(Nanoseconds);
        page.add_paragraph(format_args!("Fault latency: p50 {p50}, p90 {p90}, p99 {p99}, longest {max}"));
    }
}

pub(super) fn add_ranges(page: &mut Page, view: &View<'_>) {
    let report = &view.report;
    let thrashing_count =
        report.hosts.iter().flat_map(|host| &host.processes).map(|process| process.thrashing_ranges).sum();
    let note = format!("{} in all that faults move back and forth", Count(thrashing_count));
    let tables = [
        ("Hottest ranges", "by the driver's time", &report.hottest_ranges),
        ("Thrashing ranges", &note, &report.thrashing_ranges),
    ];
    let format_row = |hot_range: &HotRange| {
        let counts = [hot_range.arrivals, hot_range.departures, hot_range.faults]
            .map(|count| format_or_dash(Count, count))
            .into();
        let location = cells![
            view.get_host_label(hot_range.host),
            format_pid(hot_range.pid),
            hot_range.range.start,
            Bytes(hot_range.range.bytes())
        ];
        let cost = cells![
            format_or_dash(Bytes, hot_range.get_migrated_bytes()),
            Nanoseconds(hot_range.ns),
            format_or_blank(Count, hot_range.round_trips)
        ];
        [location, counts, cost].concat()
    };
    let row_count = page.max_rows.div_ceil(2);
    for (title, note, ranges) in tables {
        let is_duplicate =
            title != tables[0].0 && report.hottest_ranges.iter().take(row_count).eq(ranges.iter().take(row_count));
        if !ranges.is_empty() && !is_duplicate {
            page.add_heading(title, note);
            let columns = ["<Host", "<Process", "Address", "Size", "In", "Out", "Faults", "Moved", "Time", "Trips"];
            page.add_table(&columns, ranges.iter().take(row_count).map(format_row).collect());
        }
    }
}
