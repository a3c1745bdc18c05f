use proptest::prelude::*;
use rocscope_core::record::*;
use rocscope_core::summary::{Problem, Source, SpanTotals, Summary, Totals};
use rocscope_core::*;

use crate::records::*;

fn create_driver_summary() -> Summary {
    Summary::new(Source { kinds: Kinds::DRIVER, ..Source::default() })
}

#[test]
fn processes_past_the_limit_share_a_row_and_totals_stay_exact() {
    let mut summary = create_driver_summary();
    summary.add(&(0..20_000).map(|pid| create_fault(pid, 10, 0..3, 0).into()).collect::<Vec<_>>());
    let report = summary.report();
    let processes = &report.hosts[0].processes;
    assert_eq!((processes.len(), processes[0].pid), (16_385, None));
    assert_eq!(processes[0].activity.faults.get_total().count, 20_000 - 16_384);
    assert_eq!(report.activity.faults.get_total(), SpanTotals { count: 20_000, ns: 60_000 });
}

#[test]
fn thrashing_is_detected_in_a_scan_of_more_ranges_than_the_capacity() {
    let mut summary = create_driver_summary();
    let scan = (0..60_000).map(|page| {
        create_departure(1, 10, 0..1_000, page << 12..(page + 1) << 12, MigrationTrigger::CPU_FAULT).into()
    });
    let scan: Vec<_> = scan.collect();
    for _ in 0..4 {
        summary.add(&scan);
    }
    let report = summary.report();
    assert!(report.gaps.forgotten_ranges > 0);
    assert_eq!((report.findings[0].problem, report.thrashing_ranges[0].round_trips), (Problem::Thrashing, 4));
}

#[test]
fn the_eviction_union_is_exact_past_its_capacity_and_counts_late_evictions() {
    let mut summary = create_driver_summary();
    for batch_index in 0..140 {
        for gpu in [10, 11] {
            let starts = (batch_index * 1_000..(batch_index + 1) * 1_000).map(|index| index * 100 + u64::from(gpu));
            summary.add(
                &starts
                    .map(|start| create_eviction(1, gpu, start..start + 20, EvictionTrigger::SVM))
                    .collect::<Vec<_>>(),
            );
        }
    }
    let report = summary.report();
    assert_eq!(
        (report.activity.evicted(), report.gaps.late_evictions),
        (SpanTotals { count: 140_000, ns: 140_000 * 21 }, 0)
    );
    summary.add(&[create_eviction(1, 12, 10..30, EvictionTrigger::SVM)]);
    assert_eq!(summary.report().gaps.late_evictions, 1);
}

#[test]
fn sums_saturate() {
    let huge = Record::from(create_arrival(1, 10, 0..u64::MAX, 0..u64::MAX, MigrationTrigger::PREFETCH));
    let totals = build_report(&[huge, huge]).totals.migrations;
    assert_eq!((totals.count, totals.bytes, totals.ns), (2, u64::MAX, u64::MAX));
}

fn generate_extreme_record() -> impl Strategy<Value = Record> {
    let generate_u64 = || prop_oneof![0..4u64, u64::MAX - 3..=u64::MAX, Just(1 << 63), any::<u64>()];
    let generate_id = || prop_oneof![0..3u32, Just(u32::MAX)];
    (
        0..9,
        [generate_id(), generate_id(), generate_id()],
        [generate_u64(), generate_u64(), generate_u64(), generate_u64()],
    )
        .prop_map(|(kind, [pid, gpu, trigger], [start, end, low, high])| match kind {
            0 => create_fault(pid, gpu, start..end, low).into(),
            1 => create_arrival(pid, gpu, start..end, low..high, MigrationTrigger(trigger)).into(),
            2 => create_departure(pid, gpu, start..end, low..high, MigrationTrigger(trigger)).into(),
            3 => create_eviction(pid, gpu, start..end, EvictionTrigger(trigger)),
            4 => create_dispatch(pid, gpu, start..end, trigger),
            5 => create_queue_event(pid, gpu, start, QueuePhase::Evicted(EvictionTrigger(trigger))).into(),
            6 => Dropped { time: Timestamp(start), pid: Pid(pid), count: low }.into(),
            7 => FaultEvent {
                time: Timestamp(start),
                pid: Pid(pid),
                gpu: GpuId(gpu),
                address: Address(low),
                phase: FaultPhase::Start(Access::Read),
            }
            .into(),
            _ => CounterValue { value: f64::from_bits(low), ..Default::default() }.into(),
        })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 256, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn extreme_values_give_the_plain_totals_in_any_batches(
        records in prop::collection::vec(generate_extreme_record(), 0..24), batch_size in 1..24usize, realtime_ns in any::<i64>(),
    ) {
        let create_source = |realtime_ns| Source { clock: Some(ClockOffsets { monotonic_ns: 0, realtime_ns }), ..Source::default() };
        let mut summary = Summary::new(create_source(realtime_ns));
        for batch in records.chunks(batch_size) {
            summary.add(batch);
        }
        let (report, single_batch) = (summary.report(), build_report(&records));
        prop_assert_eq!(report.totals, Totals::of(&records));
        prop_assert_eq!((report.activity, report.kernels, report.findings), (single_batch.activity, single_batch.kernels, single_batch.findings));

        summary.next_source(create_source(!realtime_ns));
        summary.add(&records);
        prop_assert!(summary.timelines(7).iter().flat_map(|timeline| &timeline.to_gpu).all(|rate| rate.is_finite() && *rate >= 0.0));
    }
}
