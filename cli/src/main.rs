//! The `rocscope` tool: arguments, signals, launching and text layout, over the public API of the libraries.

// The printing macros panic if the output is a closed pipe or a full disk.
#![warn(clippy::print_stdout, clippy::print_stderr)]

mod agents;
mod convert;
mod counters;
mod demo;
mod doctor;
mod inputs;
mod interval;
mod machine;
mod messages;
mod poll;
mod record;
mod report;
#[allow(unsafe_code)]
mod signals;
mod top;
mod waitcnt;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// Profile AMD GPUs: unified-memory events, kernels, counters and waits.
#[derive(Parser)]
#[command(name = "rocscope", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Print a report from a simulated machine; needs no GPU
    Demo(demo::Args),
    Record(record::Args),
    /// Summarise recordings and name the problems in them
    Report(report::Args),
    /// Show migrations, faults and evictions live; by default those of every process
    Top(top::Args),
    /// Write recordings as a capture, a rocpd database, a Perfetto trace, CSV or JSON Lines
    Convert(convert::Args),
    /// List hardware counters, plan passes, and work out metrics
    Counters(counters::Args),
    /// Find the memory operations that a kernel waits for, from a thread trace or assembly
    Waitcnt(waitcnt::Args),
    Agents(agents::Args),
    Doctor(doctor::Args),
}

fn run_command(command: Command) -> anyhow::Result<ExitCode> {
    match command {
        Command::Doctor(args) => doctor::run_doctor(args),
        Command::Demo(args) => demo::run_demo(&args),
        Command::Record(args) => record::run_record(args),
        Command::Agents(args) => agents::run_agents(args),
        Command::Report(args) => report::run(&args),
        Command::Top(args) => top::run(&args),
        Command::Convert(args) => convert::run(args),
        Command::Counters(args) => counters::run(args),
        Command::Waitcnt(args) => waitcnt::run(&args),
    }
}

fn main() -> ExitCode {
    match run_command(Cli::parse().command) {
        Ok(exit_code) => exit_code,
        Err(error) if messages::is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            messages::print_message(format_args!("{error:#}"));
            ExitCode::FAILURE
        }
    }
}
