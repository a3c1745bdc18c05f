use proptest::prelude::*;
use rocscope_core::record::*;
use rocscope_core::summary::{Attribution, Load, Report, Source, Summary};

use crate::records::*;

fn get_load_values(load: Load) -> [u64; 3] {
    [load.faults, load.migrated_bytes, load.evicted_ns]
}

fn get_kernel_load(report: &Report, id: u32) -> (Load, Load) {
    let kernel = report.kernels.iter().find(|kernel| kernel.timing.name == format!("kernel {id}"));
    kernel.map(|kernel| (kernel.alone, kernel.shared)).unwrap_or_default()
}

fn get_fault_counts(attribution: Attribution) -> [u64; 5] {
    [
        attribution.one_kernel,
        attribution.several_kernels,
        attribution.no_kernel,
        attribution.other_processes,
        attribution.unresolved,
    ]
    .map(|load| load.faults)
}

fn create_fault_at(time: u64) -> Record {
    create_fault(1, 10, time..time + 1, 0).into()
}

#[test]
fn load_is_attributed_to_the_kernel_of_the_same_process_and_gpu() {
    let report = build_report(&[
        create_fault(1, 10, 150..170, 0).into(),
        create_fault(1, 20, 150..170, 0).into(),
        create_fault(2, 10, 150..170, 0).into(),
        create_dispatch(1, 10, 100..200, 1),
        create_arrival(1, 10, 151..169, 0..4096, MigrationTrigger::GPU_FAULT).into(),
        create_eviction(1, 10, 190..230, EvictionTrigger::TTM),
    ]);
    let (alone, _) = get_kernel_load(&report, 1);
    assert_eq!((get_load_values(alone), alone.fault_ns), ([1, 4096, 10], 20));
    assert_eq!(get_load_values(report.attribution.no_kernel), [1, 0, 30]);
    assert_eq!(get_load_values(report.attribution.other_processes), [1, 0, 0]);
}

#[test]
fn in_a_container_pids_are_matched_only_if_the_source_is_of_one_process() {
    for (one_process, expected) in [(true, [1, 0, 0, 0, 0]), (false, [0, 0, 0, 1, 0])] {
        let mut summary = Summary::new(Source { one_process, ..Source::default() });
        summary.add(&[create_fault(412_007, 10, 150..170, 0).into(), create_dispatch(7, 10, 100..200, 1)]);
        assert_eq!(get_fault_counts(summary.report().attribution), expected);
    }
}

#[test]
fn a_process_record_of_another_process_does_not_change_the_attribution() {
    let mut summary = Summary::new(Source { one_process: true, ..Source::default() });
    let pid = rocscope_core::Pid(999);
    summary.add(&[Process { origin: Origin::default(), phase: Phase::Start, pid, task: "other".into() }.into()]);
    summary.add(&[create_fault(412_007, 10, 150..170, 0).into(), create_dispatch(7, 10, 100..200, 1)]);
    assert_eq!(get_fault_counts(summary.report().attribution), [1, 0, 0, 0, 0]);
}

#[test]
fn an_unrequested_dispatch_leaves_the_earlier_load_unresolved() {
    let mut summary = Summary::new(Source::default());
    summary.add(&[create_fault_at(1)]);
    summary.next_source(Source { kinds: rocscope_core::Kinds::DRIVER, ..Source::default() });
    summary.add(&[create_fault_at(2), create_dispatch(1, 10, 0..10, 1)]);
    summary.add(&[create_fault_at(3)]);
    assert_eq!(get_fault_counts(summary.report().attribution), [1, 0, 0, 0, 1]);
}

#[test]
fn an_intermediate_report_finalizes_nothing() {
    let mut summary = Summary::new(Source::default());
    summary.add(&[create_dispatch(1, 10, 0..10, 1), create_fault_at(50)]);
    assert_eq!(get_fault_counts(summary.report().attribution), [0, 0, 1, 0, 0]);
    summary.add(&[create_dispatch(1, 10, 20..90, 2)]);
    assert_eq!(get_fault_counts(summary.report().attribution), [1, 0, 0, 0, 0]);
}

#[test]
fn faults_past_the_capacity_are_attributed_to_their_kernel() {
    let mut summary = Summary::new(Source::default());
    summary.add(&(0..400_000).map(create_fault_at).collect::<Vec<_>>());
    summary.add(&[create_dispatch(1, 10, 1_003..390_000, 1)]);
    let [during, _, outside, _, unresolved] = get_fault_counts(summary.report().attribution);
    assert_eq!(during + outside + unresolved, 400_000);
    assert!(during <= 388_997 && outside <= 11_003 && unresolved < 100, "{during} {outside} {unresolved}");
}

#[test]
fn a_long_run_of_short_kernels_is_exact_whichever_stream_lags() {
    // Two of three kernels have a fault, and the streams are 20,000 kernels apart.
    for dispatches_first in [true, false] {
        let mut summary = Summary::new(Source::default());
        for flush in 0..15 {
            let indices = flush * 20_000..(flush + 1) * 20_000;
            let kernels = indices
                .clone()
                .map(|index| create_dispatch(1, 10, index * 10..index * 10 + 8, index as u32 % 3))
                .collect();
            let faults = indices.filter(|index| index % 3 != 0).map(|index| create_fault_at(index * 10 + 4)).collect();
            let batches: [Vec<_>; 2] = if dispatches_first { [kernels, faults] } else { [faults, kernels] };
            for batch in &batches {
                summary.add(batch);
            }
        }
        let report = summary.report();
        assert_eq!([0, 1, 2].map(|id| get_kernel_load(&report, id).0.faults), [0, 100_000, 100_000]);
    }
}

#[test]
fn records_in_a_finalized_time_range_are_unresolved() {
    let mut summary = Summary::new(Source::default());
    summary.add(&[create_fault_at(9)]);
    summary.add(&(0..270_000).map(|index| create_dispatch(1, 10, index * 10..index * 10 + 8, 1)).collect::<Vec<_>>());
    summary.add(&[
        create_fault_at(4),
        create_dispatch(1, 10, 0..10, 2),
        create_eviction(1, 10, 0..5, EvictionTrigger::TTM),
    ]);
    let attribution = summary.report().attribution;
    assert_eq!(
        (get_fault_counts(attribution), attribution.unresolved.evicted_ns, attribution.late_dispatches),
        ([0, 0, 0, 0, 2], 5, 1)
    );
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 128, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn attribution_equals_a_brute_force_scan_of_every_nanosecond(items in prop::collection::vec((0..5u32, 0..200u64, 0..60u64), 0..40)) {
        const FAULT: u32 = 3;
        const EVICTION: u32 = 4;
        let records = items.iter().map(|&(item_kind, start, ns)| match item_kind {
            FAULT => create_fault_at(start),
            EVICTION => create_eviction(1, 10, start..start + ns, EvictionTrigger::TTM),
            kernel => create_dispatch(1, 10, start..start + ns, kernel),
        });
        let report = build_report(&records.chain([create_dispatch(1, 10, 900..901, 9)]).collect::<Vec<_>>());

        let (mut kernels, mut idle, mut several) = ([[[0; 3]; 2]; 3], [0; 3], [0; 3]);
        for time in 0..260 {
            let count_open = |kind| items.iter().filter(|&&(item_kind, start, ns)| item_kind == kind && (start..start + ns).contains(&time)).count() as u64;
            let faults = items.iter().filter(|item| (item.0, item.1) == (FAULT, time)).count() as u64;
            let add = |sum: &mut [u64; 3]| *sum = [sum[0] + faults, 0, sum[2] + count_open(EVICTION)];
            let running: Vec<_> = (0..3).filter(|&kernel| count_open(kernel) != 0).collect();
            for &kernel in &running {
                add(&mut kernels[kernel as usize][usize::from(running.len() > 1)]);
            }
            match running.len() {
                0 => add(&mut idle),
                1 => {}
                _ => add(&mut several),
            }
        }
        prop_assert_eq!([0, 1, 2].map(|id| <[Load; 2]>::from(get_kernel_load(&report, id)).map(get_load_values)), kernels);
        prop_assert_eq!([report.attribution.no_kernel, report.attribution.several_kernels].map(get_load_values), [idle, several]);
    }
}
