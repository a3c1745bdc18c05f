//! The section that states what is missing, and what the input cannot show.

use rocscope_core::summary::Quantity::Of;
use rocscope_core::summary::{MissingKind, Report};
use rocscope_core::{Kind, Kinds};

use super::page::Page;

const FAULT_KINDS: Kinds = Kinds::FAULT.union(Kinds::FAULT_EVENT);
const MIGRATION_KINDS: Kinds = Kinds::MIGRATION.union(Kinds::MIGRATION_EVENT);

/// The names of groups of kinds. Any other kind is listed by its own name.
const KIND_GROUPS: [(Kinds, &str); 8] = [
    (MIGRATION_KINDS, "migrations"),
    (FAULT_KINDS, "faults"),
    (Kinds::EVICTION.union(Kinds::QUEUE_EVENT), "evictions"),
    (Kinds::DISPATCH, "kernels"),
    (Kinds::HIP_CALL, "HIP calls"),
    (Kinds::HSA_CALL.union(Kinds::HSA_AMD_CALL), "HSA calls"),
    (Kinds::RANGE, "marked ranges"),
    (Kinds::COUNTER, "counters"),
];

/// The kinds that accompany others, or that are normally absent.
const UNLISTED_KINDS: Kinds =
    Kinds::GAPS.union(Kinds::HEALTH).union(Kinds::UNMAP).union(Kinds::ARGUMENTS).union(Kinds::UNKNOWN_CALL);

pub(super) fn add_completeness(page: &mut Page, report: &Report) {
    page.add_heading("Completeness", "");
    let mut sentences = list_defects(report);
    let detects_loss = report.gaps.possible_loss.is_some();
    let may_have_events = report.requested.is_none_or(|kinds| !kinds.event_mask().is_empty());
    if !detects_loss && may_have_events {
        sentences.push("This input cannot tell whether the driver dropped events in silence.".into());
    }
    match report.requested {
        Some(requested) => {
            if detects_loss && sentences.is_empty() {
                sentences.push(if requested.intersects(Kinds::CALLS) {
                    "Nothing was lost, except any call that had not returned when the recording ended.".into()
                } else {
                    "Nothing was lost, and every start has its end.".into()
                });
            }
            sentences.extend(describe_absent_kinds(report, requested));
        }
        None => {
            // Such an input may come from a program that does not record the losses of tracing.
            if detects_loss && sentences.is_empty() {
                sentences.push("The input reports no loss, and no start without an end.".into());
            }
            sentences
                .push("The input does not state what was requested: an absent kind may not have been recorded.".into());
        }
    }
    if needs_xnack_hint(report) {
        sentences.push(
            "The input has no faults or migrations. If you expected some: GPU faults need HSA_XNACK=1 and a GPU that \
             supports it, and an APU such as the MI300A migrates nothing. `rocscope doctor` checks the machine."
                .into(),
        );
    }
    for sentence in sentences {
        page.add_paragraph(sentence);
    }
}

/// Returns a sentence for each cause of missing data, and for each kind of record that no statistic includes.
fn list_defects(report: &Report) -> Vec<String> {
    let mut sentences = Vec::new();
    for missing in &report.missing {
        let mut sentence = missing.description.clone();
        if let Some(first_letter) = sentence.get_mut(..1) {
            first_letter.make_ascii_uppercase();
        }
        sentences.push(sentence);
    }
    let Report { totals, gaps, .. } = report;
    let counts = [
        (totals.unpaired_starts, "start", "with no end: still open, lost, or abandoned by the driver"),
        (totals.unpaired_ends, "end", "with no start"),
        (gaps.unmatched_events, "event", "of faults or migrations with no span in the input, and so in no figure"),
        (gaps.forgotten_ranges, "range", "discarded to bound memory, so the figures of ranges are lower bounds"),
        (gaps.late_evictions, "eviction", "too far out of order, so a process's evicted time is a lower bound"),
    ];
    for (count, noun, explanation) in counts {
        if count != 0 {
            sentences.push(format!("{} {explanation}", Of(count, noun)));
        }
    }
    sentences
}

/// Returns up to three sentences on the kinds that have no record, by how much the input shows about them.
fn describe_absent_kinds(report: &Report, requested: Kinds) -> Vec<String> {
    let grouped_kinds: Kinds = KIND_GROUPS.iter().map(|&(kinds, _)| kinds).collect();
    let other_kinds = Kind::ALL.iter().filter(|&&kind| !(grouped_kinds | UNLISTED_KINDS).has(kind));
    // An unpaired record shows that a span occurred, although no record of the span's kind exists.
    let is_conclusive = report.complete && report.gaps.possible_loss.is_some() && !report.observed.has(Kind::Unpaired);
    // A call that has not returned leaves neither a record nor a loss.
    let conclusive_kinds = if is_conclusive { report.requested_by_all - Kinds::CALLS } else { Kinds::empty() };
    let mut nonoccurring_names = Vec::new();
    let mut requested_names = Vec::new();
    let mut unrequested_names = Vec::new();
    for (kinds, name) in KIND_GROUPS.into_iter().chain(other_kinds.map(|&kind| (kind.into(), kind.name()))) {
        if report.observed.intersects(kinds) {
            continue;
        }
        let name = if kinds.intersects(grouped_kinds) { name.into() } else { name.to_lowercase().replace('_', " ") };
        if conclusive_kinds.intersects(kinds) {
            nonoccurring_names.push(name);
        } else if requested.intersects(kinds) {
            requested_names.push(name);
        } else {
            unrequested_names.push(name);
        }
    }
    let mut sentences = Vec::new();
    for (label, names) in [
        ("Recorded, and none occurred", nonoccurring_names),
        ("Not in the input", requested_names),
        ("Not recorded", unrequested_names),
    ] {
        if !names.is_empty() {
            sentences.push(format!("{label}: {}.", names.join(", ")));
        }
    }
    sentences
}

/// Whether the input has no fault or migration, and neither a loss nor the requested kinds explain that.
fn needs_xnack_hint(report: &Report) -> bool {
    let memory_kinds = FAULT_KINDS | MIGRATION_KINDS;
    let may_lack_events =
        report.missing.iter().any(|missing| matches!(missing.kind, MissingKind::Events | MissingKind::Records));
    report.requested.is_none_or(|kinds| kinds.intersects(memory_kinds))
        && !report.observed.intersects(memory_kinds | Kinds::UNPAIRED)
        && !may_lack_events
}
