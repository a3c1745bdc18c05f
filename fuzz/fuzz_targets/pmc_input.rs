//! rocprofv3's input files in each syntax: every pass that is planned from them fits the GPU.
#![no_main]

use libfuzzer_sys::fuzz_target;
use rocscope_core::counters::{Catalogue, ConfigBuilder, GpuShape, Plan, Problem};
use rocscope_core::{Agent, GpuId, NodeId, Properties};
use rocscope_export::counters::{PmcFormat, PmcInput};

fuzz_target!(|bytes: &[u8]| {
    let arch = "gfx90a".parse().unwrap();
    let (catalogue, shape) = (Catalogue::built_in(arch).unwrap(), GpuShape::typical(arch).unwrap());
    let agent = Agent::gpu(NodeId(1), GpuId(1), Properties::NONE);
    for format in [PmcFormat::Text, PmcFormat::Yaml, PmcFormat::Json] {
        let Ok(input) = PmcInput::read(bytes, format) else { continue };
        let counters = input.groups().flat_map(|names| catalogue.find_all(names)).flatten();
        let Ok(plan) = Plan::of(&catalogue, &shape, counters) else { continue };
        assert!(plan.passes().len() >= plan.lower_bound());
        for pass in plan.passes() {
            let mut builder = ConfigBuilder::new(&catalogue, &agent, &shape);
            for error in pass.iter().filter_map(|&id| builder.add(catalogue.counter(id).unwrap()).err()) {
                assert!(matches!(error.problem(), Problem::NoConstant(_)), "{error}");
            }
        }
    }
});
