//! Tracing of waves: retired operations, totals, stall attribution and the path cache.

use rocscope_core::waitcnt::{
    Counter, DisassemblyRow, Generation, MemoryKind, Problem, Program, StallAttribution, Step, Tracer,
};

use crate::{create_wave, parse_program};

const LOAD: &str = "global_load_dword v0, v9, s[0:1]";

/// Traces one wave through straight-line code. `times` has the time and the stall of each instruction.
fn trace_wave(program: &Program, times: &[(u64, u32)]) -> StallAttribution {
    let steps: Vec<_> = times.iter().zip(1..).map(|(&(time, stall), line)| Step { time, stall, line }).collect();
    let mut tracer = Tracer::new(program);
    tracer.add_wave(&steps);
    tracer.blame()
}

fn compute_stall_shares(code: &str, times: &[(u64, u32)]) -> Vec<u64> {
    trace_wave(&parse_program("gfx942", code), times).waits[0]
        .dependencies
        .iter()
        .map(|dependency| dependency.cost.stall)
        .collect()
}

fn build_program(generation: Generation, texts: &[(&str, &str)]) -> Program {
    let rows = texts.iter().zip(0..).map(|(&(text, source), line)| DisassemblyRow {
        line,
        text,
        source,
        ..DisassemblyRow::default()
    });
    Program::from_rows(generation, rows).unwrap()
}

#[test]
fn stall_shares_are_proportional_to_outstanding_cycles() {
    let two_loads = format!("{LOAD} | {LOAD} | s_waitcnt vmcnt(0)");
    // The loads are outstanding for 400 and 600 of the 600 stall cycles.
    assert_eq!(compute_stall_shares(&two_loads, &[(0, 0), (200, 0), (204, 600)]), [240, 360]);
    // The first load stalled for 200 cycles, so both issued at cycle 200. The last load gets the remainder.
    assert_eq!(compute_stall_shares(&two_loads, &[(0, 200), (200, 0), (204, 601)]), [300, 301]);
    assert_eq!(compute_stall_shares(&two_loads, &[(0, 0), (9000, 0), (9004, 600)]), [0, 600]);
    // The estimated completion is cycle 300 for the load and 100 for the LDS read, so they are outstanding for 300 and
    // 100 of the 300 stall cycles.
    let mixed = format!("{LOAD} | ds_read_b32 v1, v9 | s_waitcnt vmcnt(0) lgkmcnt(0)");
    assert_eq!(compute_stall_shares(&mixed, &[(0, 0), (100, 0), (104, 300)]), [225, 75]);
}

#[test]
fn the_stall_of_a_wait_that_retires_nothing_is_unexplained() {
    let code = "s_load_dwordx2 s[2:3], s[0:1], 0 | s_waitcnt lgkmcnt(1) | v_nop | s_waitcnt lgkmcnt(0) | s_endpgm";
    let attribution = trace_wave(&parse_program("gfx942", code), &[(0, 2), (4, 70), (74, 900), (978, 30), (1008, 500)]);
    assert_eq!((attribution.stall, attribution.unexplained), (100, 70));
    let cost = attribution.operations[0].cost;
    assert_eq!((cost.stall, cost.distance_in_instructions(), cost.distance_in_cycles()), (30, 3.0, 976.0));
}

#[test]
fn costs_are_grouped_by_innermost_source_location_and_by_kind() {
    let program = build_program(
        Generation::Gfx9,
        &[
            ("; kernel", "kernel()"),
            (LOAD, "tile.h:7 -> main.hip:20"),
            ("s_waitcnt vmcnt(0)", "main.hip:21"),
            ("scratch_load_dword v1, off, s2", ""),
            ("s_waitcnt vmcnt(0)", ""),
            (LOAD, "tile.h:7 -> main.hip:30"),
            ("s_waitcnt vmcnt(0)", ""),
        ],
    );
    let attribution = trace_wave(&program, &[(0, 0), (4, 40), (44, 0), (48, 50), (98, 0), (102, 20)]);
    let operations: Vec<_> = attribution.operations.iter().map(|row| (row.line, row.cost.stall)).collect();
    assert_eq!(operations, [(3, 50), (1, 40), (5, 20)]);
    let sources: Vec<_> = attribution.sources.iter().map(|row| (row.key.as_deref(), row.cost.stall)).collect();
    assert_eq!(sources, [(Some("tile.h:7"), 60), (None, 50)]);
    let kinds: Vec<_> = attribution.kinds.iter().map(|row| (row.key, row.cost.stall, row.cost.hits)).collect();
    assert_eq!(kinds, [(MemoryKind::Global, 60, 2), (MemoryKind::Scratch, 50, 1)]);
    assert_eq!(program.line(1).unwrap().function, Some("kernel"));
}

#[test]
fn retired_operations_are_listed_per_counter_in_amd_order() {
    let code = format!("{LOAD} | flat_load_dword v1, v[8:9] | ds_read_b32 v2, v9 | s_waitcnt vmcnt(0) lgkmcnt(0)");
    let list_retired = |arch| -> Vec<_> {
        let program = parse_program(arch, &code);
        let steps = create_wave(1..=4);
        let mut tracer = Tracer::new(&program);
        tracer.add_wave(&steps).retired().map(|item| (item.line, item.counter, item.operations)).collect()
    };
    let vm = (4, Counter::Vm, vec![1, 2]);
    let lgkm = (4, Counter::Lgkm, vec![2, 3]);
    assert_eq!(list_retired("gfx942"), [lgkm.clone(), vm.clone()]);
    assert_eq!(list_retired("gfx1030"), [vm, lgkm]);
}

#[test]
fn a_line_with_no_disassembly_is_reported_and_skipped() {
    let program = build_program(Generation::Gfx9, &[("; k", ""), (LOAD, ""), ("", ""), ("s_waitcnt vmcnt(0)", "")]);
    let mut tracer = Tracer::new(&program);
    tracer.add_wave(&create_wave([1, 2, u32::MAX, 0, 77, 2, 3, 4]));
    let attribution = tracer.blame();
    assert_eq!(
        (attribution.unknown_instruction_count, &attribution.unknown_lines[..]),
        (6, &[0, 2, 4, 77, u32::MAX][..])
    );
    assert_eq!((attribution.waits[0].line, attribution.waits[0].dependencies[0].line), (3, 1));
}

#[test]
fn a_truncated_wave_is_counted_and_does_not_affect_the_next() {
    let program = parse_program("gfx942", &format!("{LOAD} | s_waitcnt vmcnt(0) | s_endpgm"));
    let mut tracer = Tracer::new(&program);
    for lines in [&[1][..], &[], &[2, 3]] {
        tracer.add_wave(&create_wave(lines.iter().copied()));
    }
    let attribution = tracer.blame();
    assert_eq!((attribution.wave_count, attribution.unfinished_wave_count, attribution.operations.len()), (3, 2, 0));
}

#[test]
fn only_an_identical_path_is_a_cache_hit() {
    let program = parse_program("gfx942", &format!("{LOAD} | {LOAD} | s_waitcnt vmcnt(1) | s_endpgm"));
    let mut tracer = Tracer::new(&program);
    // Both paths have the same length, first line, last line and set of lines.
    for (lines, expected_line) in
        [([4, 1, 2, 3, 4], 1), ([4, 2, 1, 3, 4], 2), ([4, 1, 2, 3, 4], 1), ([4, 2, 1, 3, 4], 2)]
    {
        assert_eq!(tracer.add_wave(&create_wave(lines)).retired().next().unwrap().operations, [expected_line]);
    }
    assert_eq!(tracer.blame().cache_hit_count, 2);
}

#[test]
fn a_sparse_line_number_is_rejected_before_allocation() {
    let row = DisassemblyRow { line: 15_000_000, text: LOAD, ..DisassemblyRow::default() };
    assert_eq!(Program::from_rows(Generation::Gfx9, [row]).unwrap_err().get_problem(), Problem::TooSparse);
}

#[test]
fn gfx1250_is_recognised_by_its_waits() {
    let program = build_program(Generation::Gfx12, &[("global_load_b32 v0, v1, s[0:1]", ""), ("s_wait_xcnt 0x0", "")]);
    assert_eq!(program.generations(), [Generation::Gfx1250]);
}
