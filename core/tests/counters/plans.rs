use proptest::prelude::*;
use rocscope_core::counters::{Block, Definition, Plan, Problem, Source};

use crate::gpu::Gpu;

/// Plans, and checks that every pass makes a config and that every name is in one.
fn create_plan(gpu: &Gpu, names: &[impl AsRef<str>]) -> Plan {
    let plan = Plan::new(&gpu.catalogue, &gpu.shape, names).unwrap();
    let configs = plan.configs(&gpu.catalogue, &gpu.agent, &gpu.shape).unwrap();
    let mut planned: Vec<_> = configs.iter().flat_map(|config| config.counters()).map(|counter| counter.id).collect();
    let mut requested: Vec<_> = gpu.catalogue.find_all(names).map(|counter| counter.unwrap().id).collect();
    planned.sort();
    requested.sort();
    requested.dedup();
    assert_eq!(planned, requested);
    plan
}

/// `T0`, `T1`, ... are events of TCC, which has four registers, and `G0`, `G1`, ... of GRBM, which has two.
fn create_gpu_with_events(count: u32) -> Gpu {
    let mut gpu = Gpu::new_small();
    for (event, (letter, block)) in (0..count).flat_map(|n| [(n, ('T', Block::Tcc)), (n, ('G', Block::Grbm))]) {
        let source = Source::Hardware { block, event };
        gpu.catalogue.define(Definition { name: &format!("{letter}{event}"), description: "", source }).unwrap();
    }
    gpu
}

#[test]
fn a_metric_keeps_its_inputs_in_one_pass_even_if_that_takes_more() {
    let gpu =
        create_gpu_with_events(8).with_metric("A", "T0+T1+T2").with_metric("B", "T3+T4+T5").with_metric("C", "T6+T7");
    let plan = create_plan(&gpu, &["A", "B", "C"]);
    assert_eq!((plan.passes().len(), plan.lower_bound()), (3, 3));
}

#[test]
fn blocks_are_independent_and_shared_events_use_one_register() {
    let names =
        ["FETCH_SIZE", "TCC_BUBBLE", "TCC_HIT[0]", "TCC_HIT[9]", "GPU_UTIL", "GRBM_COUNT", "VmemLatency", "CU_NUM"];
    assert_eq!(create_plan(&Gpu::new_small(), &names).passes().len(), 1);
}

#[test]
fn both_resolutions_of_a_level_take_four_registers() {
    let names = ["SQ_LEVEL_WAVES_ACCUM", "SQ_LEVEL_WAVES_ACCUM_LOW_RES", "SQ_LEVEL_WAVES", "SQ_WAVES", "SQ_INSTS"];
    let eight_registers = [&names[..], &["SQ_CYCLES", "SQ_IFETCH"]].concat();
    assert_eq!(create_plan(&Gpu::new_small(), &eight_registers).passes().len(), 1);
    assert_eq!(create_plan(&Gpu::new_small(), &[&eight_registers[..], &["SQ_INSTS_LDS"]].concat()).passes().len(), 2);
}

#[test]
fn sq_cs_competes_for_the_registers_of_sq() {
    let mut gpu = Gpu::new_small();
    let source = Source::Hardware { block: Block::SqCs, event: 4 };
    gpu.catalogue.define(Definition { name: "COMPUTE_WAVES", description: "", source }).unwrap();
    let names = ["TOTAL_32_OPS", "SQ_WAVES", "SQ_INSTS", "COMPUTE_WAVES"];
    assert_eq!(create_plan(&gpu, &names).passes().len(), 2);
    assert_eq!(
        gpu.build_config(&names).unwrap_err().problem(),
        Problem::BlockFull { block: Block::Sq, registers: 8, needed: 9 }
    );
    let events =
        [gpu.build_config(&names[..3]).unwrap().events(), gpu.build_config(&names[3..]).unwrap().events()].concat();
    assert!(gpu.shape.check(&events).is_err());
}

#[test]
fn a_metric_that_fits_no_pass_is_an_error() {
    let gpu = create_gpu_with_events(3).with_metric("WIDE", "G0+G1+G2");
    let error = Plan::new(&gpu.catalogue, &gpu.shape, ["WIDE"]).unwrap_err();
    assert_eq!(error.problem(), Problem::BlockFull { block: Block::Grbm, registers: 2, needed: 3 });
}

#[test]
fn the_whole_built_in_catalogue_is_planned_at_the_lower_bound() {
    for gpu in [Gpu::new_small(), Gpu::new("gfx90a", 1, 8, 1, 104), Gpu::new("gfx1100", 1, 12, 2, 96)] {
        let names = gpu.catalogue.counters().map(|counter| counter.to_string());
        let plan = create_plan(&gpu, &names.filter(|name| !name.starts_with("SQ_ACCUM")).collect::<Vec<_>>());
        assert_eq!(plan.passes().len(), plan.lower_bound());
    }
}

#[test]
fn too_many_passes_are_refused() {
    let gpu = create_gpu_with_events(2049);
    let create_plan = |count| Plan::new(&gpu.catalogue, &gpu.shape, (0..count).map(|n| format!("G{n}")));
    assert_eq!(create_plan(2048).unwrap().passes().len(), 1024);
    assert_eq!(create_plan(2049).unwrap_err().to_string(), "a plan has at most 1024 passes");
}

/// The fewest passes, by trying every split. Each metric is its TCC events and its GRBM events, as bits.
fn find_min_pass_count(metrics: &[(u8, u8)]) -> usize {
    let fits = |subset: usize| {
        let members = metrics.iter().enumerate().filter(|(index, _)| subset >> index & 1 != 0);
        let (tcc, grbm) = members.fold((0, 0), |all, (_, metric)| (all.0 | metric.0, all.1 | metric.1));
        tcc.count_ones() <= 4 && grbm.count_ones() <= 2
    };
    let mut best = vec![0];
    for set in 1usize..1 << metrics.len() {
        let passes = (1..=set).filter(|&subset| subset & !set == 0 && fits(subset));
        best.push(1 + passes.map(|subset| best[set & !subset]).min().unwrap());
    }
    best[best.len() - 1]
}

fn generate_event_mask(event_count: u8, count: std::ops::RangeInclusive<usize>) -> impl Strategy<Value = u8> {
    prop::collection::vec(0..event_count, count)
        .prop_map(|events| events.iter().fold(0, |bits, event| bits | 1 << event))
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(200))]

    #[test]
    fn small_plans_are_the_shortest_possible(
        metrics in prop::collection::vec((generate_event_mask(8, 1..=3), generate_event_mask(3, 0..=1)), 1..9),
    ) {
        let (mut gpu, mut names) = (create_gpu_with_events(8), Vec::new());
        for (index, &(tcc, grbm)) in metrics.iter().enumerate() {
            let terms = |letter, bits: u8| (0..8).filter(move |n| bits >> n & 1 != 0).map(move |n| format!("{letter}{n}[0]"));
            names.push(format!("M{index}"));
            gpu = gpu.with_metric(&names[index], &terms('T', tcc).chain(terms('G', grbm)).collect::<Vec<_>>().join("+"));
        }
        let (plan, min_pass_count) = (create_plan(&gpu, &names), find_min_pass_count(&metrics));
        prop_assert_eq!((plan.passes().len(), plan.lower_bound()), (min_pass_count, min_pass_count));
    }
}
