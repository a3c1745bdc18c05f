//! Tests of wait analysis on synthetic programs.
#![cfg(feature = "waitcnt")]

mod assembly;
mod attribution;
mod control_flow;
mod model;
mod rules;

use rocscope_core::waitcnt::{Analysis, Program, Step};

/// Parses `statements`, which are separated by `|` and numbered from 1.
fn parse_program(arch: &str, statements: &str) -> Program {
    Program::parse(&statements.replace('|', "\n"), Some(arch.parse().unwrap())).unwrap()
}

fn analyse(arch: &str, statements: &str) -> Analysis {
    parse_program(arch, statements).analyse().unwrap()
}

/// Formats each wait and its operations, as in `3: 1 2, 5: 4`. Waits with no operations are omitted.
fn format_waits(waits: impl IntoIterator<Item = (u32, Vec<u32>)>) -> String {
    let waits = waits.into_iter().filter(|(_, operations)| !operations.is_empty());
    let format_wait = |(wait, operations): (u32, Vec<u32>)| {
        operations.iter().fold(format!("{wait}:"), |text, operation| format!("{text} {operation}"))
    };
    waits.map(format_wait).collect::<Vec<_>>().join(", ")
}

fn format_dependencies(analysis: &Analysis) -> String {
    format_waits(analysis.waits.iter().map(|wait| (wait.line, wait.dependencies.clone())))
}

fn list_redundant_waits(analysis: &Analysis) -> Vec<u32> {
    analysis.waits.iter().filter(|wait| wait.never_waits).map(|wait| wait.line).collect()
}

/// Creates a wave that executes `lines` at intervals of 4 cycles, with no stalls.
fn create_wave(lines: impl IntoIterator<Item = u32>) -> Vec<Step> {
    lines.into_iter().zip(0..).map(|(line, step)| Step { time: 4 * step, stall: 0, line }).collect()
}
