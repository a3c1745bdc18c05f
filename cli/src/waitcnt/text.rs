//! The default output: a human-readable summary.

use std::fmt::Display;
use std::io::{self, Write};

use rocscope_core::Printable;
use rocscope_core::waitcnt::{Analysis, Cost, Program, StallAttribution};

use crate::messages::format_count;

/// Maximum number of line numbers in one message.
const MAX_LISTED_LINES: usize = 12;
/// Maximum number of dependencies of one wait that are printed with their instruction text.
const MAX_SHOWN_DEPENDENCIES: usize = 8;

pub(super) fn write_trace(
    out: &mut impl Write,
    program: &Program,
    attribution: &StallAttribution,
    top: usize,
) -> io::Result<()> {
    let waves = format_count(attribution.wave_count, "wave");
    let instructions = format_count(attribution.instruction_count, "instruction");
    writeln!(out, "{}: {waves}, {instructions}", format_generations(program))?;
    writeln!(
        out,
        "Waits stalled for {}: {} charged to operations, {} at waits that proved nothing finished.",
        format_count(attribution.stall, "cycle"),
        attribution.stall - attribution.unexplained,
        attribution.unexplained
    )?;
    if attribution.operations.is_empty() {
        return Ok(());
    }
    let header = format!("{:>12} {:>6} {:>9} {:>8} {:>9}", "stall", "share", "hits", "ahead", "cycles");
    let format_cost = |cost: &Cost| {
        let share = 100.0 * cost.stall as f64 / attribution.stall.max(1) as f64;
        let distance = cost.distance_in_instructions();
        let cycles = cost.distance_in_cycles();
        format!("{:>12} {share:>5.1}% {:>9} {distance:>8.1} {cycles:>9.0}", cost.stall, cost.hits)
    };

    writeln!(out, "\nOperations that cost most\n{header} {:>6}  instruction", "line")?;
    for operation in attribution.operations.iter().take(top) {
        writeln!(
            out,
            "{} {:>6}  {}",
            format_cost(&operation.cost),
            operation.line,
            format_instruction(program, operation.line)
        )?;
    }
    if attribution.sources.iter().any(|group| group.key.is_some()) {
        writeln!(out, "\nBy source line\n{header}  source")?;
        for group in attribution.sources.iter().take(top) {
            let source = group.key.as_deref().unwrap_or("(no debug information)");
            writeln!(out, "{}  {}", format_cost(&group.cost), Printable(source))?;
        }
    }
    writeln!(out, "\nBy kind\n{header}  kind")?;
    for group in &attribution.kinds {
        writeln!(out, "{}  {}", format_cost(&group.cost), group.key)?;
    }
    writeln!(out, "\n`ahead` and `cycles` are the mean distance to the wait, in instructions and in cycles.")
}

pub(super) fn write_assembly(out: &mut impl Write, program: &Program, analysis: &Analysis) -> io::Result<()> {
    let redundant_waits: Vec<_> = analysis.waits.iter().filter(|wait| wait.never_waits).map(|wait| wait.line).collect();
    let instructions = format_count(program.lines().len(), "instruction");
    let waits = format_count(analysis.waits.len(), "wait");
    writeln!(out, "{}: {instructions}, {waits}", format_generations(program))?;

    let mut function = None;
    for wait in &analysis.waits {
        let name = program.line(wait.line).map(|line| (line.function.unwrap_or("(unnamed)"), line.target));
        if let Some((function_name, target)) = name
            && function != name
        {
            function = name;
            writeln!(out, "\n{}", format_function_label(function_name, target))?;
        }
        writeln!(out, "{:>7}  {}", wait.line, format_instruction(program, wait.line))?;
        let (shown, rest) = wait.dependencies.split_at(wait.dependencies.len().min(MAX_SHOWN_DEPENDENCIES));
        for &line in shown {
            writeln!(out, "{:9}for {line}  {}", "", format_instruction(program, line))?;
        }
        if !rest.is_empty() {
            writeln!(out, "{:9}and for {}", "", format_line_numbers(rest))?;
        }
        if shown.is_empty() {
            writeln!(out, "{:9}{}", "", describe_wait_without_dependencies(wait.never_waits))?;
        }
    }
    if !redundant_waits.is_empty() {
        writeln!(
            out,
            "\n{} can never wait for anything: {}.",
            format_count(redundant_waits.len(), "wait"),
            format_line_numbers(&redundant_waits)
        )?;
    }
    if !analysis.early_uses.is_empty() {
        writeln!(out, "\nRegisters used before a wait proves them loaded:")?;
    }
    for early_use in &analysis.early_uses {
        writeln!(
            out,
            "{:>7}  {} in {}",
            early_use.line,
            early_use.register,
            format_instruction(program, early_use.line)
        )?;
    }
    Ok(())
}

/// Formats a function's label. It includes `target`, because a bundle contains each function once per target.
pub(super) fn format_function_label(function: &str, target: Option<&str>) -> impl Display {
    Printable(target.map_or_else(|| format!("{function}:"), |target| format!("{function}:  ; {target}")))
}

pub(super) fn describe_wait_without_dependencies(never_waits: bool) -> &'static str {
    if never_waits { "can never wait for anything" } else { "proves no operation of this function finished" }
}

/// Formats the instruction on line `number`, with its source location as a comment.
fn format_instruction(program: &Program, number: u32) -> impl Display {
    let line = program.line(number);
    let text = line.map_or("", |line| line.text).replace('\t', " ");
    Printable(match line.and_then(|line| line.source) {
        Some(source) => format!("{text}  ; {source}"),
        None => text,
    })
}

pub(super) fn format_generations(program: &Program) -> String {
    program.generations().iter().map(ToString::to_string).collect::<Vec<_>>().join(", ")
}

/// Formats `numbers` as `line 3` or `lines 3, 5`, truncated after [`MAX_LISTED_LINES`] numbers.
pub(super) fn format_line_numbers(numbers: &[u32]) -> String {
    let listed: Vec<_> = numbers.iter().take(MAX_LISTED_LINES).map(u32::to_string).collect();
    let omitted = numbers.len() - listed.len();
    let omitted = if omitted > 0 { format!(" and {omitted} more") } else { String::new() };
    format!("line{} {}{omitted}", if numbers.len() == 1 { "" } else { "s" }, listed.join(", "))
}
