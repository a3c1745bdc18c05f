//! Any text is analysed or refused, and a wave that runs straight through finds nothing that the analysis missed.
#![no_main]

use libfuzzer_sys::fuzz_target;
use rocscope_core::waitcnt::{Generation, Program, Step, Tracer};

const GENERATIONS: [Generation; 5] =
    [Generation::Gfx9, Generation::Gfx10, Generation::Gfx11, Generation::Gfx12, Generation::Gfx1250];

fuzz_target!(|bytes: &[u8]| {
    let text = String::from_utf8_lossy(bytes);
    let Ok(program) = Program::parse(&text, Some(GENERATIONS[bytes.len() % GENERATIONS.len()])) else { return };
    let Ok(analysis) = program.analyse() else { return };
    assert!(analysis.waits.iter().all(|wait| !wait.never_waits || wait.dependencies.is_empty()));

    // Without scalar instructions other than waits, labels or directives, the lines are sure to run in order.
    let is_straight = |line: &str| {
        let line = line.to_ascii_lowercase().replace("s_wait", "").replace("ds_", "");
        !["s_", ":", ".", "bundle", "disassembly", "format"].iter().any(|part| line.contains(part))
    };
    let straight = text.split(['\n', '\r']).take_while(|line| is_straight(line)).count() as u32;
    let lines = program.lines().map(|line| line.number).take_while(|&line| line <= straight && !text.contains('\r'));
    let mut tracer = Tracer::new(&program);
    tracer.add_wave(&lines.map(|line| Step { line, ..Step::default() }).collect::<Vec<_>>());
    for (traced, wait) in tracer.blame().waits.iter().zip(&analysis.waits) {
        assert_eq!(traced.line, wait.line);
        assert!(traced.dependencies.iter().all(|on| wait.dependencies.contains(&on.line)));
    }
});
