//! `rocscope counters`.

mod definitions;
mod eval;
mod format;
mod input;
mod list;
mod names;
mod plan;
pub(crate) mod sampling;
mod target;
mod watch;

use std::process::ExitCode;

pub(crate) use definitions::Definitions;
pub(crate) use names::Names;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    List(list::Args),
    Plan(plan::Args),
    Eval(eval::Args),
    Watch(watch::Args),
}

pub(crate) fn run(args: Args) -> anyhow::Result<ExitCode> {
    match args.command {
        Command::List(args) => list::run(&args)?,
        Command::Plan(args) => plan::run(&args)?,
        Command::Eval(args) => eval::run(&args)?,
        Command::Watch(args) => watch::run(&args)?,
    }
    Ok(ExitCode::SUCCESS)
}
