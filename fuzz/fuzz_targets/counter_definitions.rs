//! Definition files: what loads can be found again, and what a GPU supports can be planned.
#![no_main]

use libfuzzer_sys::fuzz_target;
use rocscope_core::counters::{Catalogue, GpuShape, Plan};
use rocscope_export::counters::read_definitions;

fuzz_target!(|bytes: &[u8]| {
    let arch = "gfx942".parse().unwrap();
    let (mut catalogue, shape) = (Catalogue::new(arch, &[]), GpuShape::typical(arch).unwrap());
    let Ok(ids) = read_definitions(bytes, &mut catalogue) else { return };
    for id in ids {
        let counter = catalogue.counter(id).unwrap();
        assert_eq!(catalogue.find(counter.definition.name), Ok(counter));
    }
    let supported: Vec<_> = catalogue.supported(&shape).map(|(counter, _)| counter).collect();
    if let Ok(plan) = Plan::of(&catalogue, &shape, supported.iter().copied()) {
        assert_eq!(plan.passes().iter().map(Vec::len).sum::<usize>(), supported.len());
    }
});
