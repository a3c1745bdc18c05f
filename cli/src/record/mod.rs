//! `rocscope record`.

mod args;
mod children;
mod collector;
mod destination;
mod event_summary;
mod file_name;
mod privileges;
#[allow(unsafe_code)]
mod process;
mod sampled;
pub(crate) mod target;
mod traced;
mod untraced;

use std::process::ExitCode;

pub(crate) use args::Args;

pub(crate) fn run_record(args: Args) -> anyhow::Result<ExitCode> {
    let command = args.target.create_command();
    if args.output.is_stdout() && command.is_some() {
        let message = "the command uses standard output, so `-o -` requires --all or --pid\n";
        clap::Error::raw(clap::error::ErrorKind::ArgumentConflict, message).exit();
    }
    match command {
        Some(command) if !args.tracing.get_kinds().is_empty() => traced::trace_command(&args, command),
        command => untraced::record_events(&args, command),
    }
}
