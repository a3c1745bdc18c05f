//! `rocscope waitcnt`: prints the memory operations that each wait depends on, and their stall cycles.

mod json;
mod listing;
mod text;

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::anyhow;
use rocscope_core::Printable;
use rocscope_core::waitcnt::{Generation, Problem, Program};
use rocscope_export::thread_trace::{self, Cause, TraceFolder};

use crate::messages::{format_count, print_message};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A ui_output_* directory from `rocprofv3 --att`, or assembly (`-` for standard input)
    #[arg(value_name = "DIR | FILE.s")]
    input: PathBuf,
    /// The architecture, such as gfx942, for input that does not specify one
    #[arg(long)]
    arch: Option<Generation>,
    /// Print every instruction, with its waits and costs
    #[arg(long, conflicts_with_all = ["json", "top"])]
    annotate: bool,
    /// The maximum number of rows in each table of a trace
    #[arg(long, value_name = "N", default_value_t = 10)]
    top: usize,
    /// Print one JSON value
    #[arg(long)]
    json: bool,
}

pub(crate) fn run(args: &Args) -> anyhow::Result<ExitCode> {
    let mut out = BufWriter::new(io::stdout().lock());
    if args.input.is_dir() { analyse_trace(args, &mut out) } else { analyse_assembly(args, &mut out) }?;
    out.flush()?;
    Ok(ExitCode::SUCCESS)
}

fn analyse_trace(args: &Args, out: &mut impl Write) -> anyhow::Result<()> {
    let trace = TraceFolder::open(&args.input, args.arch).map_err(add_arch_hint)?;
    let program = trace.program();
    let (attribution, wave_errors) = trace.blame()?;
    warn_if_arch_ignored(args, program);
    if let Some(first) = wave_errors.first().map(Printable) {
        print_message(format_args!(
            "{} missing or incomplete; first error: {first}",
            format_count(wave_errors.len(), "wave")
        ));
    }
    if attribution.unfinished_wave_count > 0 {
        print_message(format_args!(
            "the recording ends before s_endpgm in {}",
            format_count(attribution.unfinished_wave_count, "wave")
        ));
    }
    if attribution.unknown_instruction_count > 0 {
        let instructions = format_count(attribution.unknown_instruction_count, "executed instruction");
        let lines = text::format_line_numbers(&attribution.unknown_lines);
        print_message(format_args!("skipped {instructions} with no disassembly, on {lines}"));
    }
    if args.json {
        json::write_trace(out, program, &attribution, &wave_errors)
    } else if args.annotate {
        listing::write_trace(out, program, &attribution)
    } else {
        text::write_trace(out, program, &attribution, args.top)
    }?;
    Ok(())
}

fn analyse_assembly(args: &Args, out: &mut impl Write) -> anyhow::Result<()> {
    let program = thread_trace::read_assembly(&args.input, args.arch).map_err(add_arch_hint)?;
    let analysis = program.analyse().map_err(|error| anyhow!("{}: {error}", args.input.display()))?;
    warn_if_arch_ignored(args, &program);
    if !analysis.unknown_lines.is_empty() {
        let lines = text::format_line_numbers(&analysis.unknown_lines);
        print_message(format_args!("skipped statements that are not instructions, on {lines}"));
    }
    if !analysis.unresolved_jumps.is_empty() {
        let lines = text::format_line_numbers(&analysis.unresolved_jumps);
        print_message(format_args!("did not follow jumps with unresolved targets, on {lines}"));
    }
    if args.json {
        json::write_assembly(out, &program, &analysis)
    } else if args.annotate {
        listing::write_assembly(out, &program, &analysis)
    } else {
        text::write_assembly(out, &program, &analysis)
    }?;
    Ok(())
}

fn add_arch_hint(error: thread_trace::Error) -> anyhow::Error {
    let is_architecture_missing = match error.get_cause() {
        Cause::Program(error) => error.get_problem() == Problem::NoArchitecture,
        cause => matches!(cause, Cause::NoArchitecture),
    };
    if is_architecture_missing { anyhow!("{error}; give it with --arch, as in --arch gfx942") } else { error.into() }
}

fn warn_if_arch_ignored(args: &Args, program: &Program) {
    if let Some(requested) = args.arch
        && !program.generations().contains(&requested)
    {
        print_message(format_args!(
            "the input is for {}, so --arch {requested} is not used",
            text::format_generations(program)
        ));
    }
}
