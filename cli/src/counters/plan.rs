//! `rocscope counters plan`.

use std::collections::{HashMap, HashSet};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use rocscope_core::counters::{Accumulate, Counter, GpuShape, Plan};
use rocscope_core::{CounterId, Printable};
use rocscope_export::counters::{PmcFormat, PmcInput};

use super::definitions::find_counters;
use super::input::parse_input;
use super::names::Names;
use super::target::Target;
use crate::messages::print_message;

/// Split counters into the fewest passes, and print them as an input file for rocprofv3.
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("counters").required(true).args(["input", "names"]))]
pub(super) struct Args {
    #[command(flatten)]
    target: Target,
    /// Take the counters from an input file of rocprofv3 or rocprof (.txt, .yaml or .json)
    #[arg(short, long, value_name = "FILE")]
    input: Option<PathBuf>,
    /// The counters and metrics
    #[arg(value_name = "NAME", value_parser = Names::parse)]
    names: Vec<Names>,
}

pub(super) fn run(Args { target, input, names }: &Args) -> anyhow::Result<()> {
    let loaded = target.definitions.load_catalogue(target.arch)?;
    let names = Names::join(names);
    let shape = GpuShape::typical(target.arch).map_err(|error| anyhow::anyhow!("{}: {error}", target.arch))?;
    let input = input.as_deref().map(read_input).transpose()?;
    let groups = input.as_ref().map_or_else(|| vec![names.as_slice()], |input| input.groups().collect());

    let mut counters = Vec::new();
    let mut spellings = Spellings::default();
    for group in groups {
        for (name, counter) in
            group.iter().zip(find_counters(&loaded, group.iter().map(|name| strip_device_suffix(name)))?)
        {
            spellings.add(counter, name);
            counters.push(counter);
        }
    }
    let plan = Plan::of(&loaded.catalogue, &shape, counters)?;
    let passes: Vec<_> =
        plan.passes().iter().map(|pass| spellings.get_pass_names(pass)).filter(|pass| !pass.is_empty()).collect();

    let mut output = BufWriter::new(io::stdout().lock());
    if target.json {
        writeln!(output, "{}", serde_json::json!({ "passes": passes, "lower_bound": plan.lower_bound() }))?;
    } else {
        for pass in &passes {
            writeln!(output, "pmc: {}", Printable(pass.join(" ")))?;
        }
    }
    output.flush()?;
    if passes.len() > plan.lower_bound() {
        print_message(format_args!(
            "the search stopped at {} passes; no plan has under {}",
            passes.len(),
            plan.lower_bound()
        ));
    }
    Ok(())
}

/// Removes the suffix `:device=N`. rocprofv3 counts `X:device=1` on that GPU alone. The plan keeps the spelling.
fn strip_device_suffix(name: &str) -> &str {
    name.split_once(":device=").filter(|(_, gpu)| gpu.parse::<u32>().is_ok()).map_or(name, |(counter, _)| counter)
}

fn read_input(path: &Path) -> anyhow::Result<PmcInput> {
    let input = parse_input(path, |file| PmcInput::read(file, PmcFormat::from_path(path)))?;
    let path = Printable(path.display());
    match input.ignored_lines[..] {
        [] => {}
        [line] => print_message(format_args!("{path}: line {line} does not start with `pmc:`, and is ignored")),
        [line, ref more @ ..] => {
            print_message(format_args!(
                "{path}: line {line} and {} more do not start with `pmc:`, and are ignored",
                more.len()
            ));
        }
    }
    if input.has_filters() {
        print_message(format_args!("{path}: the plan has the counters only, without the choice of kernels or GPUs"));
    }
    Ok(input)
}

/// The names by which each counter was requested.
#[derive(Default)]
struct Spellings<'a> {
    names: HashMap<CounterId, Vec<&'a str>>,
    /// The counters that are printed before their accumulator, and therefore not separately.
    levels: HashSet<CounterId>,
}

impl<'a> Spellings<'a> {
    /// `SQ_ACCUM_PREV_HIRES` accumulates the name before it, so the two are kept together.
    fn add(&mut self, counter: Counter<'a>, name: &'a str) {
        let level = counter.definition.name;
        let follows_level = counter.accumulate != Accumulate::None && name.starts_with("SQ_ACCUM_PREV");
        let spelling = if follows_level { vec![level, name] } else { vec![name] };
        if follows_level {
            self.levels.insert(counter.get_base().id);
        }
        let names = self.names.entry(counter.id).or_default();
        if !names.contains(&name) {
            names.extend(spelling);
        }
    }

    fn get_pass_names(&self, pass: &[CounterId]) -> Vec<&'a str> {
        pass.iter().filter(|id| !self.levels.contains(id)).flat_map(|id| &self.names[id]).copied().collect()
    }
}
