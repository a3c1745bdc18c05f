//! The sections of health events and findings.

use console::style;
use rocscope_core::Record;
use rocscope_core::summary::Quantity::Nanoseconds;

use super::page::{Page, cells, format_or_blank};
use super::view::{View, format_pid};

pub(super) fn add_health(page: &mut Page, view: &View<'_>) {
    let mut rows = Vec::new();
    for (host_index, report) in view.report.hosts.iter().enumerate() {
        for record in &report.health.examples {
            let (event_name, detail) = match record {
                Record::VmFault(fault) => ("VM fault", format!("thread {} ({})", fault.tid, fault.task)),
                Record::Throttle(throttle) => ("throttling", format!("reason bits {:#x}", throttle.reasons)),
                Record::Reset(reset) => ("reset", format!("number {} {}", reset.sequence, reset.cause)),
                _ => continue,
            };
            let offset = record
                .times()
                .zip(report.times)
                .map(|((time, _), (first, _))| Nanoseconds(time.since(first)).to_string());
            let gpu = record.gpu().map(|gpu| gpu.to_string());
            rows.push(cells![
                view.get_host_label(host_index),
                offset.unwrap_or_default(),
                gpu.unwrap_or_default(),
                event_name,
                detail
            ]);
        }
    }
    if !rows.is_empty() {
        page.add_heading("Health", "the first few of each kind");
        page.add_truncated_table(&["<Host", "After", "<GPU", "<Event", "<Detail"], rows.into_iter());
    }
}

pub(super) fn add_findings(page: &mut Page, view: &View<'_>) {
    page.add_heading("Findings", "");
    if view.report.findings.is_empty() {
        page.add_paragraph("None: no rule matches the records in the input.");
    }
    for (number, finding) in (1..).zip(&view.report.findings) {
        let label = format!("{number}. ");
        let indent = " ".repeat(label.len());
        if number > 1 {
            page.lines.push(String::new());
        }
        page.lines.push(format!("  {label}{}", style(finding.title).bold().yellow()));
        match finding.host.map_or("", |host| view.get_host_label(host)) {
            "" => page.add_labeled_paragraph(&indent, &finding.evidence),
            host => page.add_labeled_paragraph(&indent, format_args!("On {host}: {}", finding.evidence)),
        }
        page.add_labeled_paragraph(&format!("{indent}Try: "), finding.remedy);
    }
}

/// Adds a table with one row for each finding.
pub(super) fn add_finding_titles(page: &mut Page, view: &View<'_>) {
    if !view.report.findings.is_empty() {
        let rows = view.report.findings.iter().map(|finding| {
            let pid = if finding.processes == 0 { String::new() } else { format_pid(finding.pid) };
            cells![finding.title, pid, format_or_blank(Nanoseconds, finding.ns)]
        });
        page.add_heading("Findings", "");
        page.add_truncated_table(&["<Problem", "Worst", "Time"], rows);
    }
}
