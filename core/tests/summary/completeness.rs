use rocscope_core::record::*;
use rocscope_core::summary::{MissingKind, Source, Summary};
use rocscope_core::*;

use crate::records::*;

#[test]
fn each_form_of_loss_makes_the_report_incomplete() {
    let origin = Origin::default();
    let create_loss = |cause| Record::from(Loss { origin, cause });
    let cases = [
        (
            Dropped { time: Timestamp(1), pid: Pid(1), count: 12 }.into(),
            MissingKind::Events,
            "dropped_by_driver",
            Some(12),
        ),
        (MalformedLine { origin, text: "x".into() }.into(), MissingKind::Events, "malformed_lines", Some(1)),
        (UnknownLine { origin, id: 63, text: "3f".into() }.into(), MissingKind::Events, "unknown_lines", Some(1)),
        (create_loss(LossCause::UntracedKernels), MissingKind::Kernels, "untraced_kernels", None),
        (create_loss(LossCause::UnreadRows(1000)), MissingKind::Records, "unread_rows", Some(1000)),
        (create_loss(LossCause::UnknownRecords(2)), MissingKind::Records, "unknown_records", Some(2)),
        (create_loss(LossCause::UnknownFields(3)), MissingKind::Records, "unknown_fields", Some(3)),
        (create_loss(LossCause::Unknown { code: 200, value: 5 }), MissingKind::Records, "unknown_cause", None),
    ];
    for (record, kind, cause, count) in cases {
        let report = build_report(&[record]);
        let actual: Vec<_> =
            report.missing.iter().map(|missing| (missing.kind, missing.cause, missing.count)).collect();
        assert_eq!((report.complete, actual), (false, vec![(kind, cause, count)]));
    }
}

#[test]
fn a_truncated_source_makes_the_report_incomplete() {
    let mut summary = Summary::new(Source::default());
    assert!(summary.report().complete);
    summary.mark_source_incomplete();
    summary.next_source(Source::default());
    let report = summary.report();
    assert_eq!((report.complete, report.recordings, report.incomplete_recordings), (false, 2, 1));
    assert_eq!(report.missing[0].cause, "incomplete_recording");
}

#[test]
fn requested_kinds_are_known_only_if_every_source_states_them() {
    let create_source = |kinds| Source { kinds, are_kinds_requested: true, ..Source::default() };
    let mut summary = Summary::new(create_source(Kinds::FAULT));
    summary.next_source(create_source(Kinds::DISPATCH));
    assert_eq!(summary.report().requested, Some(Kinds::FAULT | Kinds::DISPATCH));
    summary.next_source(Source::default());
    assert_eq!(summary.report().requested, None);
}

#[test]
fn the_observed_kinds_are_those_of_the_records() {
    let (time, pid, gpu, address) = (Timestamp(0), Pid(1), GpuId(10), Address(0));
    let cases = [
        (create_fault(1, 10, 0..1, 0).into(), Kinds::FAULT),
        (create_arrival(1, 10, 0..1, 0..4096, MigrationTrigger::PREFETCH).into(), Kinds::MIGRATION),
        (FaultEvent { time, pid, gpu, address, phase: FaultPhase::Start(Access::Read) }.into(), Kinds::FAULT_EVENT),
        (create_dispatch(1, 10, 0..1, 1), Kinds::DISPATCH),
    ];
    for (record, expected) in cases {
        assert_eq!(build_report(&[record]).observed, expected);
    }
}

#[test]
fn a_kind_with_no_analysis_is_counted() {
    let arguments = Record::from(Arguments { call: CorrelationId(1), values: [0; 10] });
    let report = build_report(&[arguments, create_dispatch(1, 10, 0..1, 1), arguments]);
    let actual: Vec<_> = report.other_kinds.iter().map(|totals| (totals.kind, totals.count, totals.ns)).collect();
    assert_eq!(actual, [(Kind::Arguments, 2, None)]);
}

#[test]
fn a_default_summary_has_no_host_until_it_gets_records() {
    let mut summary = Summary::default();
    assert_eq!((summary.report().hosts.len(), summary.timelines(8).len()), (0, 0));
    summary.add(&[create_fault(1, 10, 0..5, 0).into()]);
    assert_eq!((summary.report().recordings, summary.totals().faults.ns), (1, 5));
}
