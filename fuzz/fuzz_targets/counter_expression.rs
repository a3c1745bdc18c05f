//! Each line defines one of the metrics `A` to `H`. Whatever compiles must plan, fit the GPU and evaluate.
#![no_main]

use libfuzzer_sys::fuzz_target;
use rocscope_core::counters::{
    Catalogue, ConfigStorage, CounterConfig, Definition, Evaluator, GpuShape, Plan, Recorded, Recording, Source,
};
use rocscope_core::{Agent, GpuId, NodeId, Properties, Property};

const NAMES: [&str; 8] = ["A", "B", "C", "D", "E", "F", "G", "H"];

fuzz_target!(|text: &str| {
    let arch = if text.len().is_multiple_of(4) { "gfx1100" } else { "gfx942" }.parse().unwrap();
    let (mut catalogue, shape) = (Catalogue::built_in(arch).unwrap(), GpuShape::typical(arch).unwrap());
    let agent = Agent::gpu(NodeId(1), GpuId(1), Properties::NONE.with(Property::SimdCount, 8));
    let names = &NAMES[..text.lines().count().min(NAMES.len())];
    for (name, expression) in names.iter().zip(text.lines()) {
        catalogue.define(Definition { name, description: "", source: Source::Derived(expression) }).unwrap();
    }

    let mut valid = Vec::new();
    for name in names {
        match CounterConfig::new(&catalogue, &agent, &shape, [name]) {
            Ok(_) => valid.push(name),
            Err(error) => drop(error.to_string()),
        }
    }
    if !valid.is_empty() {
        for config in Plan::new(&catalogue, &shape, &valid).unwrap().configs(&catalogue, &agent, &shape).unwrap() {
            assert_eq!(shape.check(config.events()), Ok(config.word_count()));
            let words: Vec<_> = (0..config.word_count() as u64).collect();
            for (counter, values) in config.evaluate(&words, &mut vec![0.0; config.scratch_len()]).unwrap() {
                assert_eq!(values.len(), counter.dimensions.count());
            }
        }
    }
    let _ = CounterConfig::new_in(&mut ConfigStorage::<4, 8, 32>::default(), &catalogue, &agent, &shape, names);

    let columns = [("SQ_WAVES", Recorded::Sum), ("GRBM_COUNT", Recorded::Instances(3))];
    let columns = columns.map(|(name, recorded)| (catalogue.find(name).unwrap().id, recorded));
    let recording = Recording { columns: &columns, shape: Some(&shape), constants: &agent.properties };
    let mut builder = Evaluator::builder(&catalogue, recording);
    let added = names.iter().filter(|name| builder.add(catalogue.find(name).unwrap()).is_ok()).count();
    assert_eq!(builder.finish().evaluate(|column| &[1.0, 2.0, 3.0][..1 + 2 * column]).unwrap().len(), added);
});
