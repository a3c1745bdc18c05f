//! The options of `rocscope record`.

use std::ops::RangeInclusive;
use std::time::Duration;

use anyhow::ensure;
use regex_lite::Regex;
use rocscope_core::Kinds;

use super::file_name::FileName;
use super::target::Target;
use crate::counters::{Definitions, Names};

/// Record a GPU's events, and a program's kernels, calls and counters, to a capture
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The capture to write. {host}, {pid} and {rank} are filled in; - is standard output
    #[arg(short, long, value_name = "FILE", default_value = "rocscope-{host}-{pid}.rscap")]
    pub(super) output: FileName,
    #[command(flatten)]
    pub(super) tracing: TracingArgs,
    /// Hardware counters to record: for each kernel with --kernels, and otherwise sampled over time
    #[arg(long, value_name = "NAME", num_args = 1.., value_parser = Names::parse)]
    pub(super) pmc: Vec<Names>,
    /// The seconds between samples of the counters
    #[arg(long, value_name = "SECONDS", default_value = "0.1", value_parser = crate::interval::parse_interval, requires = "pmc", conflicts_with = "kernels")]
    pub(super) pmc_interval: Duration,
    #[command(flatten)]
    pub(super) definitions: Definitions,
    #[command(flatten)]
    pub(super) target: Target,
}

#[derive(clap::Args)]
pub(super) struct TracingArgs {
    /// Trace the command's kernels and roctx ranges. Each of its processes writes a capture of its own
    #[arg(long, requires = "command")]
    pub(super) kernels: bool,
    /// Trace its HSA and HIP calls and roctx ranges
    #[arg(long, requires = "command")]
    api: bool,
    /// Count only the kernels whose name matches
    #[arg(long, value_name = "REGEX", requires_all = ["kernels", "pmc"])]
    pub(super) kernel_name: Option<Regex>,
    /// Count only these dispatches of each kernel, such as 1,5-8
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = parse_iterations, requires_all = ["kernels", "pmc"])]
    pub(super) iterations: Vec<RangeInclusive<u64>>,
}

impl TracingArgs {
    pub(super) fn get_kinds(&self) -> Kinds {
        let mut kinds = Kinds::empty();
        if self.kernels {
            kinds |= Kinds::DISPATCH | Kinds::RANGE;
        }
        if self.api {
            kinds |= Kinds::CALLS | Kinds::ARGUMENTS | Kinds::RANGE;
        }
        kinds
    }
}

fn parse_iterations(text: &str) -> anyhow::Result<RangeInclusive<u64>> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    let range = first.trim().parse()?..=last.trim().parse()?;
    ensure!(!range.is_empty() && !range.contains(&0), "expected N or FIRST-LAST, with 1 <= FIRST <= LAST");
    Ok(range)
}
