use rocscope_core::counters::{
    Accumulate, Block, ConfigBuilder, ConfigStorage, CounterConfig, Dimension, GpuShape, HardwareEvent, Problem,
};
use rocscope_core::{Agent, ErrorKind, Property};

use crate::gpu::Gpu;

#[test]
fn too_many_counters_are_an_error_that_names_the_block() {
    let error = Gpu::new_small().build_config(&["SQ_WAVES", "FETCH_SIZE", "WRITE_SIZE"]).unwrap_err();
    assert_eq!(error.to_string(), "WRITE_SIZE: block TCC is full: gfx942 has 4 registers there, and 5 are needed");
    assert_eq!(rocscope_core::Error::from(error).kind(), ErrorKind::ExceedsHardware);
}

#[test]
fn gfx12_has_eight_sq_registers_and_cannot_accumulate() {
    let gpu = Gpu::new("gfx1201", 1, 8, 2, 64);
    let names = ["WAVES", "BUSY_CYCLES", "WAVE_CYCLES", "WAIT_ANY", "WAIT_INST_ANY", "INSTS_VALU", "INSTS_SALU"];
    let names = names.iter().chain(&["INSTS_LDS", "INSTS_FLAT"]).map(|name| format!("SQ_{name}"));
    let error = CounterConfig::new(&gpu.catalogue, &gpu.agent, &gpu.shape, names).unwrap_err();
    assert_eq!(error.problem(), Problem::BlockFull { block: Block::Sq, registers: 8, needed: 9 });
    assert_eq!(gpu.build_config(&["SQ_INST_LEVEL_LDS_ACCUM"]).unwrap_err().problem(), Problem::CannotAccumulate);
}

#[test]
fn all_l2_channels_of_the_larger_gfx12_are_counted() {
    let count_hits = |arch| Gpu::new(arch, 1, 8, 2, 64).evaluate_counters(&["GL2C_HIT_sum"], |_, _| 1);
    assert_eq!([count_hits("gfx1200"), count_hits("gfx1201")], [[[16.0]], [[32.0]]]);
}

#[test]
fn a_lenient_config_lists_skipped_counters_and_omits_their_events() {
    let gpu = Gpu::new_small();
    let lenient = |names: &[&str]| CounterConfig::lenient(&gpu.catalogue, &gpu.agent, &gpu.shape, names);
    let (config, skipped) = lenient(&["FETCH_SIZE", "NO_SUCH", "WRITE_SIZE", "TCC_HIT", "TCC_HIT"]).unwrap();
    assert!(skipped.iter().map(|error| error.counter().to_string()).eq(["NO_SUCH", "WRITE_SIZE"]));
    assert_eq!(config.counters().len(), 2);
    assert_eq!(config.events(), gpu.build_config(&["FETCH_SIZE", "TCC_HIT"]).unwrap().events());
    assert_eq!(lenient(&["NO_SUCH"]).unwrap_err().problem(), Problem::UnknownName);
    assert_eq!(lenient(&[]).unwrap_err().problem(), Problem::NoCounters);
}

#[test]
fn words_of_several_dies_are_grouped_by_counter() {
    let gpu = Gpu::new_small();
    let config = gpu.build_config(&["GRBM_COUNT", "SQ_WAVES"]).unwrap();
    let mut scratch = [0.0; 8];
    let values: Vec<_> = config.evaluate(&[1, 2, 3, 4, 5, 6, 7, u64::MAX], &mut scratch).unwrap().collect();
    assert_eq!(values[0].1, [1.0, 5.0]);
    assert_eq!(values[1].1, [2.0, 3.0, 4.0, 6.0, 7.0, 2f64.powi(64)]);
    assert_eq!((config.word_count(), config.get_value_count()), (8, 8));
    assert!(config.evaluate(&[0; 7], &mut [0.0; 8]).is_err() && config.evaluate(&[0; 8], &mut [0.0; 7]).is_err());
}

#[test]
fn every_instance_of_a_harvested_gpu_keeps_its_value_and_position() {
    // 42 workgroup processors in 12 arrays: some have three, and some four.
    let gpu = Gpu::new("gfx1100", 1, 12, 2, 84);
    let dimensions = gpu.build_config(&["SQ_WAVES"]).unwrap().counters()[0].dimensions;
    assert_eq!(dimensions.to_string(), "SHADER_ENGINE=6 SHADER_ARRAY=2 WGP=4");
    let busy_position = "SHADER_ENGINE=4 SHADER_ARRAY=1 WGP=3";
    let values = gpu
        .evaluate_counters(&["SQ_WAVES", "Wavefronts"], |_, position| u64::from(position.to_string() == busy_position));
    assert_eq!((values[0].iter().position(|&waves| waves == 1.0), &values[1]), (Some(39), &vec![1.0]));
    assert_eq!(dimensions.position(39).unwrap().to_string(), busy_position);
    assert_eq!(dimensions.position(48), None);
}

#[test]
fn an_index_counts_instances_across_dies_and_shares_the_register() {
    let gpu = Gpu::new_small();
    let encode_position = |event: HardwareEvent, position: rocscope_core::counters::Position| {
        u64::from(1000 * position.get(Dimension::Xcc) + 10 * event.instance + position.get(Dimension::ShaderEngine))
    };
    let values = gpu.evaluate_counters(&["TCC_HIT[3]", "TCC_HIT[17]", "TA_TA_BUSY[4]"], encode_position);
    assert_eq!(values, [vec![30.0], vec![1010.0], vec![1010.0, 1011.0, 1012.0]]);
    assert_eq!(gpu.build_config(&["TCC_HIT[3]", "TCC_HIT[17]", "TCC_HIT"]).unwrap().events().len(), 16);
    assert_eq!(gpu.get_error_message(&["TCC_HIT[32]"]), "TCC_HIT[32] is out of range: INSTANCE goes from 0 to 31");
}

#[test]
fn a_saturated_register_flags_the_metrics_that_use_it() {
    let gpu = Gpu::new("gfx1100", 1, 12, 2, 96);
    let config = gpu.build_config(&["GPU_UTIL", "Wavefronts", "OccupancyPercent"]).unwrap();
    let Some(&wave_cycles) = config.events().last() else { panic!("no events") };
    let get_saturation_flags = |limit: u64| {
        let words =
            gpu.generate_words(
                &config,
                |event, _| if event == wave_cycles || event.block == Block::Grbm { limit } else { 1 },
            );
        let saturation = config.get_saturation(&words);
        config.counters().iter().map(|counter| counter.is_saturated(saturation)).collect::<Vec<_>>()
    };
    assert_eq!(get_saturation_flags(u32::MAX.into()), [false, false, true]);
    assert_eq!(get_saturation_flags(u64::from(u32::MAX) - 1), [false; 3]);
    assert!(config.can_saturate() && !Gpu::new_small().build_config(&["OccupancyPercent"]).unwrap().can_saturate());
}

#[test]
fn constants_alone_still_make_a_profile() {
    assert_eq!(Gpu::new_small().evaluate_counters(&["CU_NUM", "simd_count"], |_, _| 7), [[12.0], [48.0]]);
}

#[test]
fn a_counter_that_exceeds_the_config_storage_is_an_error() {
    let gpu = Gpu::new_small();
    let mut storage = ConfigStorage::<4, 4, 16>::default();
    let mut builder = ConfigBuilder::new_in(&mut storage, &gpu.catalogue, &gpu.agent, &gpu.shape);
    let mut add = |name| builder.add(gpu.catalogue.find(name).unwrap()).map_err(|error| error.kind());
    assert_eq!([add("GPU_UTIL"), add("TCC_HIT"), add("SQ_WAVES")], [Ok(()), Err(ErrorKind::OutOfResources), Ok(())]);
    let config = builder.finish().unwrap();
    let mut scratch = [0.0; 32];
    let mut values = config.evaluate(&[1, 4, 0, 0, 0, 2, 4, 0, 0, 0], &mut scratch).unwrap();
    assert_eq!(values.next().unwrap().1, [50.0]);
    std::thread::scope(|scope| scope.spawn(|| assert_eq!(config.events().len(), 3)).join()).unwrap();
}

#[test]
fn a_catalogue_of_another_architecture_is_refused() {
    let gpu = Gpu { catalogue: Gpu::new("gfx90a", 1, 8, 1, 104).catalogue, ..Gpu::new_small() };
    assert_eq!(gpu.get_error_message(&["SQ_WAVES"]), "the catalogue is for gfx90a, but the GPU is a gfx942");
}

#[test]
fn out_of_range_properties_are_an_error() {
    let agent = Gpu::new_small().agent;
    for property in [Property::ArrayCount, Property::SimdArraysPerEngine, Property::SimdCount, Property::SimdPerCu] {
        for value in [0, u64::MAX] {
            let properties = agent.properties.with(property, value);
            assert!(GpuShape::of(&Agent { properties, ..agent }).is_err(), "{property:?} = {value}");
        }
    }
}

#[test]
fn events_are_checked_against_the_shape() {
    let shape = Gpu::new_small().shape;
    let check = |events: &[HardwareEvent]| shape.check(events).map_err(|error| error.kind());
    let (level, create_tcc_event) =
        (HardwareEvent::new(Block::Sq, 0, 5), |instance| HardwareEvent::new(Block::Tcc, instance, 60_000));
    let accumulator = HardwareEvent { accumulate: Accumulate::HighRes, ..level };
    assert_eq!(check(&[level, accumulator, create_tcc_event(15)]), Ok(14));
    assert_eq!(
        check(&[
            create_tcc_event(0),
            create_tcc_event(0),
            create_tcc_event(0),
            create_tcc_event(0),
            create_tcc_event(1)
        ]),
        Ok(10)
    );
    assert_eq!(check(&[create_tcc_event(0); 5]), Err(ErrorKind::ExceedsHardware));
    assert_eq!(check(&[create_tcc_event(16)]), Err(ErrorKind::InvalidArgument));
    assert_eq!(check(&[level, create_tcc_event(0), accumulator]), Err(ErrorKind::InvalidArgument));
    assert_eq!(check(&[HardwareEvent::new(Block::Gl2c, 0, 1)]), Err(ErrorKind::NotSupported));
}
