use rocscope_core::record::*;
use rocscope_core::summary::{Evidence, Problem, SpanTotals};
use rocscope_core::*;

use crate::records::*;

const GPU_FAULT: MigrationTrigger = MigrationTrigger::GPU_FAULT;
const CPU_FAULT: MigrationTrigger = MigrationTrigger::CPU_FAULT;
const PREFETCH: MigrationTrigger = MigrationTrigger::PREFETCH;

fn list_problems(records: &[Record]) -> Vec<Problem> {
    build_report(records).findings.iter().map(|finding| finding.problem).collect()
}

/// Calls `create_records` with the index and the time range (1 ms) of each of `count` steps.
fn generate_steps<const N: usize>(
    count: u64,
    create_records: impl Fn(u64, std::ops::Range<u64>) -> [Record; N],
) -> Vec<Record> {
    (0..count).flat_map(|index| create_records(index, index * MS..(index + 1) * MS)).collect()
}

#[test]
fn a_range_thrashes_from_four_round_trips() {
    let trips = |count| {
        generate_steps(count, |_, time| {
            [
                create_arrival(1, 10, time.clone(), 0..MIB, GPU_FAULT).into(),
                create_departure(1, 10, time, 0..MIB, CPU_FAULT).into(),
            ]
        })
    };
    assert_eq!(list_problems(&trips(3)), []);
    let report = build_report(&trips(4));
    assert_eq!(report.thrashing_ranges[0].round_trips, 4);
    assert_eq!(
        report.findings[0].evidence,
        "Process 1 moved 8.00 MiB back and forth in 1 range, which took 8.00 ms in total. \
         The worst, 1.00 MiB at 0x0, made 4 round trips."
    );
}

#[test]
fn thrashing_is_detected_between_gpus_and_when_the_directions_differ_in_size() {
    let between_gpus = generate_steps(6, |index, time| {
        let (from, to) = (10 + index as u32 % 2, 11 - index as u32 % 2);
        [
            create_departure(1, from, time.clone(), 0..MIB, GPU_FAULT).into(),
            create_arrival(1, to, time, 0..MIB, GPU_FAULT).into(),
        ]
    });
    let unequal = generate_steps(6, |_, time| {
        [
            create_arrival(1, 10, time.clone(), 0..64 * MIB, PREFETCH).into(),
            create_departure(1, 10, time, MIB..2 * MIB, CPU_FAULT).into(),
        ]
    });
    assert_eq!([list_problems(&between_gpus), list_problems(&unequal)], [[Problem::Thrashing]; 2]);
}

#[test]
fn deliberate_failed_or_unrelated_migrations_are_not_thrashing() {
    let prefetches = generate_steps(20, |_, time| {
        [
            create_arrival(1, 10, time.clone(), 0..MIB, PREFETCH).into(),
            create_departure(1, 10, time, 0..MIB, PREFETCH).into(),
        ]
    });
    let of_many_processes =
        generate_steps(20, |index, time| [create_departure(index as u32, 10, time, 0..MIB, CPU_FAULT).into()]);
    let failed = generate_steps(20, |_, time| {
        [Migration { error: Some(-12), ..create_departure(1, 10, time, 0..MIB, CPU_FAULT) }.into()]
    });
    assert_eq!([list_problems(&prefetches), list_problems(&of_many_processes)], [[]; 2]);
    assert_eq!(list_problems(&failed), [Problem::FailedMigrations]);
}

#[test]
fn each_form_of_demand_paging_is_detected() {
    let page = |index: u64| index * 4096..(index + 1) * 4096;
    let by_gpu = |count| {
        generate_steps(count, |index, time| {
            [
                create_fault(1, 10, time.clone(), index * 4096).into(),
                create_arrival(1, 10, time, page(index), GPU_FAULT).into(),
            ]
        })
    };
    let by_cpu = generate_steps(32, |index, time| [create_departure(1, 10, time, page(index), CPU_FAULT).into()]);
    let mapping = generate_steps(32, |index, time| {
        [Fault { resolution: Resolution::Updated, ..create_fault(1, 10, time, index * 4096) }.into()]
    });
    assert_eq!(list_problems(&by_gpu(31)), []);
    assert_eq!(list_problems(&[by_gpu(32), by_cpu].concat()), [Problem::CpuDemandPaging, Problem::GpuDemandPaging]);
    assert_eq!(list_problems(&mapping), [Problem::MappingFaults]);
}

#[test]
fn faults_with_no_recorded_migration_give_typed_evidence_and_no_byte_count() {
    let report = build_report(&generate_steps(40, |index, time| [create_fault(1, 10, time, index * 4096).into()]));
    let faults = SpanTotals { count: 40, ns: 40 * MS };
    assert_eq!(report.findings[0].evidence_data, Evidence::GpuDemandPaging { faults, bytes: 0, prefetched_bytes: 0 });
    assert_eq!(
        report.findings[0].evidence,
        "Process 1 fetched pages through 40 GPU faults, which took 40.0 ms of the 40.0 ms that it was observed for."
    );
}

#[test]
fn every_eviction_trigger_has_a_remedy_of_its_own() {
    let triggers = EvictionTrigger::KNOWN.iter().copied().chain([EvictionTrigger(99)]);
    let records: Vec<_> = (0..)
        .zip(triggers)
        .map(|(index, trigger)| create_eviction(1, 10, index * 9 * MS..(index * 9 + 8) * MS, trigger))
        .collect();
    let remedies: std::collections::HashSet<_> =
        build_report(&records).findings.iter().map(|finding| finding.remedy).collect();
    assert_eq!(remedies.len(), 7);
}

#[test]
fn time_is_significant_from_a_hundredth_of_the_run_or_from_a_second() {
    let stopped = |ns, run| {
        list_problems(&[create_eviction(1, 10, 0..ns, EvictionTrigger::TTM), create_fault(1, 10, run..run, 0).into()])
            .len()
    };
    assert_eq!([stopped(MS - 1, MS), stopped(MS, MS)], [0, 1]);
    assert_eq!([stopped(9 * MS, 1_000 * MS), stopped(10 * MS, 1_000 * MS)], [0, 1]);
    assert_eq!([stopped(999 * MS, 1_000_000 * MS), stopped(1_000 * MS, 1_000_000 * MS)], [0, 1]);
}

#[test]
fn restores_that_always_fail_are_detected() {
    let retries: Vec<Record> =
        (1..=500).map(|index| create_queue_event(7, 10, index * 4 * MS, QueuePhase::Rescheduled).into()).collect();
    // The recording started after the eviction.
    assert_eq!(list_problems(&retries), [Problem::RestoreRetries]);

    let report = build_report(
        &[&[create_queue_event(7, 10, 0, QueuePhase::Evicted(EvictionTrigger::USERPTR)).into()], &retries[..]].concat(),
    );
    let evidence: Vec<_> = report.findings.iter().map(|finding| &*finding.evidence).collect();
    let stopped = "Process 7 was stopped (userptr) 2.00 s before the end. Since then, 500 failed restores and no successful one \
         were recorded.";
    assert_eq!(evidence, [stopped, "Process 7 had 500 restores fail (250/s), with 0 completed evictions recorded."]);
}

#[test]
fn one_finding_covers_all_processes_and_names_the_worst() {
    let records = [(1, 5), (2, 9), (3, 7)].map(|(pid, ms)| create_eviction(pid, 10, 0..ms * MS, EvictionTrigger::TTM));
    let [finding] = &build_report(&records).findings[..] else { panic!() };
    assert_eq!((finding.pid, finding.processes, finding.ns), (Some(Pid(2)), 3, 21 * MS));
    assert!(matches!(finding.evidence_data, Evidence::Evictions(group) if group.totals.ns == 9 * MS));
    assert!(finding.evidence.ends_with("The problem also affects 2 other processes."), "{}", finding.evidence);
}

#[test]
fn health_comes_first_and_loss_last_and_names_are_escaped() {
    let origin = Origin::default();
    let reset = |phase| Record::from(Reset { origin, phase, sequence: 1, cause: "".into() });
    let report = build_report(&[
        Loss { origin, cause: LossCause::Discarded(3) }.into(),
        create_eviction(1, 10, 0..MS, EvictionTrigger::SVM),
        VmFault { origin, tid: Tid(4), task: "\x1b[2J".into() }.into(),
        reset(Phase::Start),
        reset(Phase::End),
    ]);
    let evidence: Vec<_> = report.findings.iter().map(|finding| &*finding.evidence).collect();
    let expected = [
        "The driver reported 1 reset with no cause given.",
        r"The driver reported 1 VM fault in thread 4 (\u{1b}[2J).",
        "Process 1 was stopped 1 time, for 1.00 ms of the 1.00 ms that it was observed for.",
        "A full buffer discarded 3 records.",
    ];
    assert_eq!(evidence, expected);
}
