//! Recorded values, and after a form feed the agent info that goes with them.
#![no_main]

use libfuzzer_sys::fuzz_target;
use rocscope_core::counters::Catalogue;
use rocscope_export::counters::{CounterValues, Evaluation, read_agent_info};

fuzz_target!(|bytes: &[u8]| {
    let mut files = bytes.split(|&byte| byte == 0x0c);
    let Some(Ok(values)) = files.next().map(CounterValues::read) else { return };
    let agents = files.next().and_then(|file| read_agent_info(file).ok()).unwrap_or_default();
    for arch in ["gfx90a", "gfx942"] {
        let catalogue = Catalogue::built_in(arch.parse().unwrap()).unwrap();
        for name in ["OccupancyPercent", "L2CacheHit", "TCC_HIT[1]"] {
            if let Ok(mut evaluation) = Evaluation::new(&catalogue, &values, &agents, &[catalogue.find(name).unwrap()])
            {
                evaluation.for_each(|_, _| Ok(())).unwrap();
            }
        }
    }
});
