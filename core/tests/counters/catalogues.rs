use rocscope_core::counters::{Block, Catalogue, Definition, GpuShape, Problem, Source};
use rocscope_core::{CounterId, ErrorKind};

use crate::gpu::Gpu;

#[test]
fn every_built_in_counter_can_be_counted_and_is_described() {
    for arch in ["gfx90a", "gfx942", "gfx950", "gfx1030", "gfx1100", "gfx1201"] {
        let arch = arch.parse().unwrap();
        let (catalogue, shape) = (Catalogue::built_in(arch).unwrap(), GpuShape::typical(arch).unwrap());
        assert!(catalogue.supported(&shape).count() > 50, "{arch}");
        for counter in catalogue.counters() {
            let problem = catalogue.dimensions(counter, &shape).err().map(|error| error.problem());
            let is_accumulator = counter.definition.name.starts_with("SQ_ACCUM_PREV");
            assert_eq!(problem, is_accumulator.then_some(Problem::LoneAccumulator), "{counter} on {arch}");
            assert_eq!(catalogue.find(counter.definition.name), Ok(counter));
            assert!(!counter.definition.description.is_empty());
        }
    }
}

#[test]
fn an_unknown_name_is_an_error_that_names_it_and_the_architecture() {
    let radeon = Gpu::new("gfx1100", 1, 12, 2, 96);
    assert_eq!(
        radeon.get_error_message(&["SQ_WAVES", "TCC_HIT"]),
        "no counter TCC_HIT is defined for gfx1100, only for other architectures; did you mean GL2C_HIT?"
    );
    assert_eq!(
        radeon.get_error_message(&["fetch_size"]),
        "no counter fetch_size is defined for gfx1100; did you mean FETCH_SIZE?"
    );
    assert_eq!(radeon.get_error_message(&["\x1b[2Jzzzzzz"]), r"no counter \u{1b}[2Jzzzzzz is defined for gfx1100");
    assert_eq!(radeon.build_config(&[&"é".repeat(100)]).unwrap_err().kind(), ErrorKind::CounterNotFound);
}

#[test]
fn an_unknown_architecture_is_an_error_and_not_an_empty_list() {
    let error = Catalogue::built_in("gfx1103".parse().unwrap()).unwrap_err();
    assert_eq!(error.to_string(), "no counters are built in for gfx1103, so it needs ROCm's definition file");
    assert_eq!(GpuShape::typical("gfx1300".parse().unwrap()).unwrap_err().kind(), ErrorKind::NotSupported);
}

#[test]
fn an_id_resolves_to_the_requested_name() {
    let catalogue = Gpu::new_small().catalogue;
    for name in ["SQ_WAVES", "TCC_HIT[31]", "SQ_LEVEL_WAVES_ACCUM", "SQ_LEVEL_WAVES_ACCUM_LOW_RES[1]", "simd_count"] {
        assert_eq!(catalogue.counter(catalogue.find(name).unwrap().id).unwrap().to_string(), name);
    }
    assert_eq!(catalogue.counter(CounterId(u32::MAX)), None);
    assert!(catalogue.find("TCC_HIT_ACCUM").is_err() && catalogue.find("TCC_HIT[70000]").is_err());
}

#[test]
fn ids_are_the_same_across_architectures_and_after_additions() {
    let get_id = |gpu: Gpu| gpu.catalogue.find("FETCH_SIZE").unwrap().id;
    assert_eq!(get_id(Gpu::new_small()), get_id(Gpu::new("gfx1100", 1, 12, 2, 96).with_metric("MINE", "1")));
}

#[test]
fn an_accumulator_applies_to_the_previous_sq_counter() {
    let catalogue = Gpu::new_small().catalogue;
    let resolve_last_name =
        |names: &[&str]| catalogue.find_all(names).last().unwrap().map(|counter| counter.to_string());
    assert_eq!(
        resolve_last_name(&["SQ_WAVES", "SQ_LEVEL_WAVES", "GRBM_COUNT", "SQ_ACCUM_PREV_HIRES"]).unwrap(),
        "SQ_LEVEL_WAVES_ACCUM"
    );
    assert_eq!(resolve_last_name(&["SQ_LEVEL_WAVES", "SQ_ACCUM_PREV"]).unwrap(), "SQ_LEVEL_WAVES_ACCUM_LOW_RES");
    assert_eq!(resolve_last_name(&["GRBM_COUNT", "SQ_ACCUM_PREV"]).unwrap_err().problem(), Problem::LoneAccumulator);
    assert_eq!(
        resolve_last_name(&["SQ_WAVES", "SQ_LEVL_WAVES", "SQ_ACCUM_PREV"]).unwrap_err().problem(),
        Problem::LoneAccumulator
    );
}

#[test]
fn a_catalogue_can_be_a_static_table() {
    static DEFINITIONS: [Definition<'_>; 3] = [
        Definition { name: "TICKS", description: "", source: Source::Hardware { block: Block::Grbm, event: 0 } },
        Definition { name: "HALF", description: "", source: Source::Derived("TICKS/2") },
        Definition { name: "NEW", description: "", source: Source::UnknownBlock("GL9X") },
    ];
    let gpu = Gpu { catalogue: Catalogue::new("gfx942".parse().unwrap(), &DEFINITIONS), ..Gpu::new_small() };
    assert_eq!(gpu.evaluate_counters(&["HALF"], |_, _| 5), [[2.5, 2.5]]);
    assert_eq!(gpu.get_error_message(&["NEW"]), "NEW is counted by a block that this release does not know");
}

#[test]
fn a_strix_halo_has_eight_l2_channels() {
    let shape = GpuShape::typical("gfx1151".parse().unwrap()).unwrap();
    assert_eq!(shape.block(rocscope_core::counters::Block::Gl2c).unwrap().instances(), 8);
}
