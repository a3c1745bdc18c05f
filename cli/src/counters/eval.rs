//! `rocscope counters eval`.

use std::collections::HashSet;
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use rocscope_core::Printable;
use rocscope_export::counters::{CounterValues, Evaluation, RecordedDispatch, read_agent_info};
use serde::{Serialize, Serializer};

use super::definitions::find_counters;
use super::format::{format_number, get_column_width};
use super::input::parse_input;
use super::names::Names;
use super::target::Target;
use crate::messages::print_message;

/// Compute metrics from recorded counter values.
#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    target: Target,
    /// JSON such as {"SQ_WAVES": [3, 5], "simd_count": 1216}, or a counter_collection.csv of rocprofv3
    #[arg(long, value_name = "FILE")]
    values: PathBuf,
    /// The agent_info.csv of the same run, for the GPU's constants and dimensions
    #[arg(long, value_name = "FILE")]
    agent_info: Option<PathBuf>,
    /// The metrics
    #[arg(value_name = "NAME", required = true, value_parser = Names::parse)]
    names: Vec<Names>,
}

/// The results of one sample. It is serialized as a map, without the missing metrics.
#[derive(Clone, Copy)]
struct Results<'a> {
    names: &'a [&'a str],
    values: &'a [Option<&'a [f64]>],
}

impl<'a> Results<'a> {
    fn iter_present(self) -> impl Iterator<Item = (&'a str, &'a [f64])> {
        self.names.iter().zip(self.values).filter_map(|(&name, &values)| Some((name, values?)))
    }
}

impl Serialize for Results<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter_present())
    }
}

#[derive(Serialize)]
struct DispatchRow<'a> {
    dispatch: u64,
    kernel: &'a str,
    values: Results<'a>,
}

pub(super) fn run(args: &Args) -> anyhow::Result<()> {
    let loaded = args.target.definitions.load_catalogue(args.target.arch)?;
    let requested_names = Names::join(&args.names);
    let mut seen_names = HashSet::new();
    let names: Vec<_> = requested_names.iter().map(String::as_str).filter(|&name| seen_names.insert(name)).collect();
    let counters = find_counters(&loaded, &names)?;
    let agents = args.agent_info.as_deref().map(|path| parse_input(path, read_agent_info)).transpose()?;
    let values = parse_input(&args.values, CounterValues::read)?;
    let mut evaluation = Evaluation::new(&loaded.catalogue, &values, &agents.unwrap_or_default(), &counters)?;

    let mut output = BufWriter::new(io::stdout().lock());
    let mut sample_count = 0u64;
    let mut incomplete_count = 0u64;
    let result = evaluation.for_each(|dispatch, values| {
        let results = Results { names: &names, values };
        let is_first = sample_count == 0;
        sample_count += 1;
        incomplete_count += u64::from(values.contains(&None));
        Ok(match dispatch {
            _ if args.target.json => write_json(&mut output, dispatch, results, is_first),
            Some(dispatch) => write_row(&mut output, dispatch, results, is_first),
            None => write_lines(&mut output, results),
        }?)
    });
    // The I/O error is unwrapped, so that the caller can recognize a closed pipe.
    result.map_err(|error| match error {
        rocscope_export::Error::Io(error) => anyhow::Error::from(error),
        other => other.into(),
    })?;
    if args.target.json {
        writeln!(output, "{}", if values.has_dispatches() { "]" } else { "" })?;
    }
    output.flush()?;
    if incomplete_count > 0 {
        print_message(format_args!(
            "{incomplete_count} of {sample_count} dispatches lack a metric, since its inputs were not counted there"
        ));
    }
    Ok(())
}

fn write_json(
    output: &mut impl Write,
    dispatch: Option<&RecordedDispatch>,
    values: Results<'_>,
    is_first: bool,
) -> io::Result<()> {
    let Some(dispatch) = dispatch else { return Ok(serde_json::to_writer(output, &values)?) };
    output.write_all(if is_first { b"[" } else { b",\n" })?;
    Ok(serde_json::to_writer(output, &DispatchRow { dispatch: dispatch.id, kernel: &dispatch.kernel, values })?)
}

fn write_row(
    output: &mut impl Write,
    dispatch: &RecordedDispatch,
    results: Results<'_>,
    is_first: bool,
) -> io::Result<()> {
    if is_first {
        write!(output, "dispatch")?;
        for name in results.names {
            write!(output, "  {:>1$}", Printable(name).to_string(), get_column_width(name))?;
        }
        writeln!(output, "  kernel")?;
    }
    write!(output, "{:8}", dispatch.id)?;
    for (name, values) in results.names.iter().zip(results.values) {
        write!(output, "  {:>1$}", values.map_or("-".into(), format_numbers), get_column_width(name))?;
    }
    writeln!(output, "  {}", Printable(&dispatch.kernel))
}

fn write_lines(output: &mut impl Write, results: Results<'_>) -> io::Result<()> {
    let width = results.names.iter().map(|name| name.len()).max().unwrap_or(0).min(64);
    for (name, values) in results.iter_present() {
        writeln!(output, "{:width$}  {}", Printable(name).to_string(), format_numbers(values))?;
    }
    Ok(())
}

fn format_numbers(values: &[f64]) -> String {
    values.iter().copied().map(format_number).collect::<Vec<_>>().join(" ")
}
