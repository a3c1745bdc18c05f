use proptest::prelude::*;
use rocscope_core::record::*;
use rocscope_core::summary::Direction::{FromGpu, ToGpu};
use rocscope_core::summary::{MigrationTotals, Source, SpanTotals, Summary};
use rocscope_core::*;

use crate::records::*;

#[test]
fn bytes_and_bandwidth_are_kept_by_process_gpu_direction_and_trigger() {
    let report = build_report(&[
        create_arrival(1, 10, 0..MS, 0..4 * MIB, MigrationTrigger::PREFETCH).into(),
        create_arrival(1, 20, 0..3 * MS, 0..4 * MIB, MigrationTrigger::PREFETCH).into(),
        create_departure(2, 10, 0..100, 0..4096, MigrationTrigger::CPU_FAULT).into(),
        create_departure(2, 10, 0..50, 0..4096, MigrationTrigger(77)).into(),
        Migration { error: Some(-12), ..create_departure(2, 10, 0..7, 0..MIB, MigrationTrigger::CPU_FAULT) }.into(),
    ]);
    let [first, second] = &report.hosts[0].processes[..] else { panic!() };
    let prefetched = first.activity.sum_migrations(ToGpu);
    assert_eq!(prefetched, MigrationTotals { count: 2, bytes: 8 * MIB, ns: 4 * MS });
    assert_eq!(prefetched.get_bandwidth(), Some(2000.0 * MIB as f64));
    assert_eq!(first.gpus.iter().map(|gpu| gpu.to_gpu.ns).collect::<Vec<_>>(), [MS, 3 * MS]);

    let groups: Vec<_> =
        second.activity.migrations.iter().map(|group| (group.direction, group.trigger, group.totals)).collect();
    let known = MigrationTotals { count: 2, bytes: 4096, ns: 107 };
    let unknown = MigrationTotals { count: 1, bytes: 4096, ns: 50 };
    assert_eq!(groups, [(FromGpu, Some(MigrationTrigger::CPU_FAULT), known), (FromGpu, None, unknown)]);
    assert_eq!(second.activity.failed_migrations, 1);

    let gpu = &report.hosts[0].gpus[0];
    assert_eq!(
        (gpu.gpu, gpu.activity.sum_migrations(ToGpu).bytes, gpu.activity.sum_migrations(FromGpu).bytes),
        (Some(GpuId(10)), 4 * MIB, 8192)
    );
}

#[test]
fn overlapping_evictions_are_summed_by_process_gpu_and_trigger() {
    let (ttm, userptr) = (EvictionTrigger::TTM, EvictionTrigger::USERPTR);
    let report = build_report(&[
        create_eviction(1, 20, 102..205, ttm),
        create_eviction(1, 10, 100..200, ttm),
        create_eviction(2, 10, 150..180, ttm),
        create_eviction(1, 10, 300..310, userptr),
    ]);
    let list_evictions = |activity: &summary::Activity| -> Vec<_> {
        activity
            .evictions
            .iter()
            .map(|evicted| (evicted.trigger.unwrap(), evicted.totals.count, evicted.totals.ns))
            .collect()
    };
    assert_eq!(list_evictions(&report.hosts[0].processes[0].activity), [(userptr, 1, 10), (ttm, 1, 105)]);
    assert_eq!(list_evictions(&report.hosts[0].gpus[0].activity), [(userptr, 1, 10), (ttm, 2, 130)]);
    assert_eq!(list_evictions(&report.activity), [(userptr, 1, 10), (ttm, 2, 135)]);
    assert_eq!(report.totals.evictions, SpanTotals { count: 4, ns: 243 });
}

#[test]
fn a_retry_ends_nothing_and_counts_once_for_a_process() {
    let mut summary = Summary::new(Source::default());
    let evicted = QueuePhase::Evicted(EvictionTrigger::USERPTR);
    for (time, phase) in [(10, evicted), (11, evicted), (20, QueuePhase::Rescheduled), (30, QueuePhase::Restored)] {
        summary.add(&[create_queue_event(1, 10, time, phase).into(), create_queue_event(1, 20, time, phase).into()]);
    }
    summary.add_time(Timestamp(110));
    let process = summary.report().hosts[0].processes[0].clone();
    let open = process.open_eviction.unwrap();
    assert_eq!((open.start, open.ns, open.retries, process.activity.retries), (Timestamp(10), 100, 1, 1));

    for gpu in [10, 20] {
        let Record::Eviction(span) = create_eviction(1, gpu, 10..120, EvictionTrigger::USERPTR) else { panic!() };
        summary.add(&[
            create_queue_event(1, gpu, 120, QueuePhase::Restored).into(),
            Eviction { retries: 1, ..span }.into(),
        ]);
    }
    let process = &summary.report().hosts[0].processes[0];
    assert_eq!((process.open_eviction, process.activity.retries, process.activity.evicted().ns), (None, 1, 110));
}

#[test]
fn an_eviction_is_not_open_after_a_loss_or_an_exit() {
    let start = create_queue_event(1, 10, 5, QueuePhase::Evicted(EvictionTrigger::TTM));
    let unpaired = |reason| Record::from(Unpaired { half: Half::Eviction(start), reason });
    let origin = Origin { time: Some(Timestamp(9)), gpu: None };
    let exit = Process { origin, phase: Phase::End, pid: Pid(1), task: "app".into() }.into();
    let is_open = |records: &[Record]| build_report(records).hosts[0].processes[0].open_eviction.is_some();
    assert!(is_open(&[unpaired(UnpairedReason::StillOpen)]));
    assert!(!is_open(&[start.into(), unpaired(UnpairedReason::Loss)]));
    assert!(!is_open(&[start.into(), exit, unpaired(UnpairedReason::StillOpen)]));
}

#[test]
fn ranges_rank_by_time_and_belong_to_their_process() {
    let report = build_report(&[
        create_arrival(1, 10, 0..60, 0..2 * MIB, MigrationTrigger::GPU_FAULT).into(),
        create_fault(1, 10, 0..70, 0x3000).into(),
        Fault { resolution: Resolution::Updated, ..create_fault(1, 10, 80..85, 0x4000) }.into(),
        create_arrival(2, 10, 0..90, 0..2 * MIB, MigrationTrigger::PREFETCH).into(),
    ]);
    let rows: Vec<_> = report
        .hottest_ranges
        .iter()
        .map(|range| (range.pid.unwrap().0, range.ns, range.faults, range.get_migrated_bytes()))
        .collect();
    assert_eq!(rows, [(2, 90, 0, 2 * MIB), (1, 65, 2, 2 * MIB)]);
}

fn create_source(host: &str, realtime_ns: i64) -> Source {
    Source { host: host.into(), clock: Some(ClockOffsets { monotonic_ns: 0, realtime_ns }), ..Source::default() }
}

#[test]
fn hosts_and_boots_are_kept_apart_and_sources_of_one_boot_are_merged() {
    let mut summary = Summary::new(create_source("a", 0));
    summary.add(&[create_eviction(1, 10, 0..100, EvictionTrigger::TTM)]);
    for source in [create_source("b", 0), create_source("a", 300), create_source("a", 86_400_000_000_000)] {
        summary.next_source(source);
        summary.add(&[create_eviction(1, 20, 50..150, EvictionTrigger::TTM)]);
    }
    let report = summary.report();
    let hosts: Vec<_> =
        report.hosts.iter().map(|host| (&*host.name, host.processes[0].activity.evicted().ns)).collect();
    assert_eq!(hosts, [("a", 150), ("b", 100), ("a", 100)]);
}

#[test]
fn the_timeline_aligns_hosts_by_their_wall_clocks() {
    const UNIT: u64 = 1 << 20;
    // The second host booted 1,000 units later, so its span follows the first's.
    let mut summary = Summary::new(create_source("early", 0));
    summary.add(&[create_arrival(1, 10, 1_000 * UNIT..1_001 * UNIT, 0..UNIT, MigrationTrigger::PREFETCH).into()]);
    summary.next_source(create_source("late", 1_000 * UNIT as i64));
    summary.add(&[create_departure(1, 10, 3 * UNIT..4 * UNIT, 0..2 * UNIT, MigrationTrigger::PREFETCH).into()]);
    let [timeline] = &summary.timelines(4)[..] else { panic!() };
    assert_eq!((timeline.host, timeline.ns), (None, 4 * UNIT));
    assert_eq!((&timeline.to_gpu[..], &timeline.from_gpu[..]), (&[1e9, 0.0, 0.0, 0.0][..], &[0.0, 0.0, 0.0, 2e9][..]));

    summary.next_source(Source { host: "no clock".into(), ..Source::default() });
    assert_eq!(summary.timelines(4).iter().map(|timeline| timeline.host).collect::<Vec<_>>(), [Some(0), Some(1)]);
}

#[test]
fn loss_is_unknown_and_not_zero_if_a_source_cannot_detect_it() {
    let mut summary = Summary::new(Source::default());
    assert_eq!(summary.report().gaps.possible_loss, Some(0));
    summary.next_source(Source { detects_loss: false, ..Source::default() });
    assert_eq!(summary.report().gaps.possible_loss, None);
    summary.next_source(Source::default());
    summary.add(&[Loss { origin: Origin::default(), cause: LossCause::FifoNearlyFull(EventMask::all()) }.into()]);
    assert_eq!(summary.report().gaps.possible_loss, Some(1));
}

#[test]
fn calls_and_counters_are_joined_across_sources_by_name() {
    let call = |operation, ns| {
        let (start, end, thread) = (Timestamp(0), Timestamp(ns), create_thread(1));
        Call { start, end, thread, correlation: CORRELATION, parent: None, api: Api::Hip, operation, result: None }
            .into()
    };
    let value = |id, value, doubts| {
        CounterValue { gpu: GpuId(10), counter: CounterId(id), value, doubts, ..Default::default() }.into()
    };
    let mut summary = Summary::new(Source::default());
    for (id, ns, values, doubts) in [(1, 10, [3.0, f64::NAN], Doubts::empty()), (2, 30, [1.5, 8.0], Doubts::CLAMPED)] {
        summary.next_source(Source::default());
        summary.add(&[call(id, ns), call(9, 1), value(id, values[0], doubts), value(id, values[1], doubts)]);
        summary.add_symbols(&create_symbols(SymbolKey::Function(Api::Hip, id), "hipMemcpy"));
        summary.add_symbols(&create_symbols(SymbolKey::Counter(GpuId(10), CounterId(id)), "SQ_WAVES"));
    }
    let report = summary.report();
    let calls: Vec<_> =
        report.calls.iter().map(|call| (&*call.name, call.count, call.ns, call.min_ns, call.max_ns)).collect();
    assert_eq!(calls, [("hipMemcpy", 2, 40, 10, 30), ("HIP_RUNTIME_API 9", 2, 2, 1, 1)]);
    let [waves] = &report.counters[..] else { panic!() };
    assert_eq!((&*waves.name, waves.count, waves.undefined, waves.sum), ("SQ_WAVES", 3, 1, 12.5));
    assert_eq!((waves.extremes, waves.doubts), (Some((1.5, 8.0)), Doubts::CLAMPED));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 128, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn percentiles_are_close_to_those_of_the_sorted_durations(
        mut durations in prop::collection::vec((any::<u64>(), 0..64u32).prop_map(|(bits, shift)| bits >> shift), 1..300),
    ) {
        let records: Vec<_> = (0..).zip(&durations).map(|(index, &ns)| create_fault(1, 1 + index % 3, 0..ns, 0).into()).collect();
        let report = build_report(&records);
        let latency = report.activity.faults.latency.unwrap();
        prop_assert_eq!(report.hosts[0].processes[0].activity.faults.latency, Some(latency));
        durations.sort();
        prop_assert_eq!(latency.max_ns, durations[durations.len() - 1]);
        for (percent, actual) in [(50, latency.p50_ns), (90, latency.p90_ns), (99, latency.p99_ns)] {
            let expected = durations[(durations.len() * percent).div_ceil(100) - 1];
            prop_assert!(actual.abs_diff(expected) <= expected / 32, "p{percent}: {actual} instead of {expected}");
        }
    }

    #[test]
    fn evicted_time_is_the_union_in_any_order(spans in prop::collection::vec((1..5u32, 0..400u64, 0..60u64, 0..8u32), 1..30)) {
        let records: Vec<_> = spans.iter().map(|&(gpu, start, ns, trigger)| create_eviction(1, gpu, start..start + ns, EvictionTrigger(trigger))).collect();
        let stopped = (0..500).filter(|time| spans.iter().any(|&(_, start, ns, _)| (start..start + ns).contains(time)));
        prop_assert_eq!(build_report(&records).hosts[0].processes[0].activity.evicted().ns, stopped.count() as u64);
    }

    #[test]
    fn the_timeline_holds_every_byte(spans in prop::collection::vec((0..1u64 << 40, 1..1u64 << 30, 1..1u64 << 30), 1..30), columns in 1..90usize) {
        let mut summary = Summary::new(Source::default());
        for &(start, ns, bytes) in &spans {
            summary.add(&[create_arrival(1, 1, start..start + ns, 0..bytes, MigrationTrigger::PREFETCH).into()]);
        }
        let timeline = &summary.timelines(columns)[0];
        let timeline_bytes = timeline.to_gpu.iter().sum::<f64>() * timeline.ns as f64 / columns as f64 / 1e9;
        let expected_bytes = spans.iter().map(|span| span.2).sum::<u64>() as f64;
        prop_assert!((timeline_bytes / expected_bytes - 1.0).abs() < 1e-6, "{timeline_bytes} of {expected_bytes}");
    }
}
