//! `record --kernels --api`: an injected library sends the records of the command's processes to a collector.

use std::env;
use std::ffi::OsString;
use std::path::{self, Path, PathBuf};
use std::process::{Command, ExitCode};

use anyhow::{Context, ensure};
use regex_lite::Regex;
use rocscope_inject::{Counting, SETTINGS_VARIABLE, Settings};

use super::args::Args;
use super::collector::Collector;
use super::destination::Destination;
use super::{privileges, target};
use crate::machine;
use crate::messages::print_message;

static LIBRARY: &[u8] = rocscope_embed::shared_library!(rocscope_inject);

pub(super) fn trace_command(args: &Args, mut command: Command) -> anyhow::Result<ExitCode> {
    ensure!(!LIBRARY.is_empty(), "this build cannot trace a program, because its target has no shared libraries");
    privileges::drop_file_capabilities(&mut command).context("dropping the tool's capabilities")?;
    let counting = plan_counting(args)?;
    // The file stays locked against another rocscope, and keeps an earlier capture until a process writes a new one.
    let destination = Destination::reserve_file(&args.output)?;
    let output = path::absolute(&args.output.path)?;
    ensure!(output.to_str().is_some(), "tracing needs paths in UTF-8");
    let collector = Collector::start(LIBRARY, destination, output).context("starting the collector")?;
    let settings = Settings { socket: collector.socket_path.clone(), kinds: args.tracing.get_kinds(), counting };
    inject_library(&mut command, &collector.library_path, &settings)?;

    let running = match target::start_traced_command(command)? {
        Ok(running) => running,
        Err(exit_code) => {
            collector.cancel_recording();
            return Ok(exit_code);
        }
    };
    collector.announce_command(running.get_pid());
    let exit_code = running.wait_for_exit_code()?;
    let is_recorded = collector.finish_recording();
    Ok(if exit_code == ExitCode::SUCCESS && !is_recorded { ExitCode::FAILURE } else { exit_code })
}

/// Validates the topology and `--pmc` in the tool, so that an error is reported before the command starts.
fn plan_counting(args: &Args) -> anyhow::Result<Option<Counting>> {
    let kfd = machine::open_backend(Default::default())?;
    if args.pmc.is_empty() {
        return Ok(None);
    }
    ensure!(args.tracing.kernels, "with --api, --pmc counts each kernel, and so needs --kernels");
    let files = args.definitions.get_files()?;
    let names = crate::counters::Names::join(&args.pmc);
    for (gpu, reason) in files.passes(&kfd, &names)?.skipped {
        print_message(format_args!("not counting on GPU {gpu}: {reason}"));
    }
    let make_absolute = |paths: &[PathBuf]| paths.iter().map(path::absolute).collect::<Result<_, _>>();
    Ok(Some(Counting {
        names,
        definitions: make_absolute(&files.definitions)?,
        extra: make_absolute(&files.extra)?,
        directories: make_absolute(&files.directories)?,
        kernel_pattern: args.tracing.kernel_name.as_ref().map(Regex::to_string),
        iterations: args.tracing.iterations.clone(),
    }))
}

fn inject_library(command: &mut Command, library: &Path, settings: &Settings) -> anyhow::Result<()> {
    let other_tools = env::var_os("HSA_TOOLS_LIB").filter(|other_tools| !other_tools.is_empty());
    // The first tool is closest to the GPU. Later ones can intercept the same queues, and earlier ones would lose them.
    let tools: Vec<OsString> = [library.into()].into_iter().chain(other_tools).collect();
    command.env("HSA_TOOLS_LIB", tools.join(" ".as_ref()));
    // Without this the runtime silently skips such tools when another, as in PyTorch, uses rocprofiler-register.
    command.env("HSA_TOOLS_ROCPROFILER_V1_TOOLS", "1");
    command.env(SETTINGS_VARIABLE, serde_json::to_string(settings).context("tracing needs paths in UTF-8")?);
    Ok(())
}
