//! Reads `filenames.json`, `code.json` and waves, one on each line. Whatever they hold, no stalled cycle is lost.
#![no_main]

use libfuzzer_sys::fuzz_target;
use rocscope_core::waitcnt::{Generation, Tracer};
use rocscope_export::thread_trace::{Listing, parse_code, parse_wave};

fuzz_target!(|bytes: &[u8]| {
    let mut files = bytes.split(|&byte| byte == b'\n');
    let listing = Listing::parse(files.next().unwrap_or_default()).unwrap_or_default();
    let generation = Generation::from_major(listing.major).unwrap_or(Generation::Gfx9);
    let Ok(program) = parse_code(files.next().unwrap_or_default(), generation) else { return };
    program.analyse().ok();

    let (mut reusing, mut afresh) = (Tracer::new(&program), Tracer::new(&program).without_reuse());
    let (mut steps, mut stall) = (Vec::new(), 0);
    for wave in files {
        parse_wave(wave, &mut steps).ok();
        assert!(reusing.add_wave(&steps).retired().eq(afresh.add_wave(&steps).retired()));
        let waits = steps.iter().filter(|step| program.line(step.line).and_then(|l| l.instruction?.waits()).is_some());
        stall += waits.map(|step| u64::from(step.stall)).sum::<u64>();
    }
    let blame = reusing.blame();
    assert_eq!(blame.waits, afresh.blame().waits);
    assert_eq!(blame.operations.iter().map(|row| row.cost.stall).sum::<u64>() + blame.unexplained, stall);
});
