//! `rocscope counters watch`.

use std::io::{self, BufWriter, Write};
use std::num::NonZeroU64;
use std::time::Duration;

use anyhow::ensure;
use rocscope_backend_kfd::Scope;
use rocscope_core::counters::CounterDevice;
use rocscope_core::{GpuId, Printable, Profiler, Timestamp};
use rocscope_export::counters::Reading;
use serde::Serialize;

use super::definitions::Definitions;
use super::format::{format_number, get_column_width};
use super::names::Names;
use super::sampling::{WarningPrinter, plan_passes, start_sampler};
use crate::signals::SignalReceiver;
use crate::{demo, machine};

/// Show counters of whole GPUs, live.
#[derive(clap::Args)]
pub(super) struct Args {
    /// The counters and metrics
    #[arg(value_name = "NAME", required = true, value_parser = Names::parse)]
    names: Vec<Names>,
    /// The seconds between rows
    #[arg(short = 'd', long, value_name = "SECONDS", default_value = "1", value_parser = crate::interval::parse_interval)]
    interval: Duration,
    /// Stop after this many intervals
    #[arg(short = 'n', long, value_name = "N")]
    count: Option<NonZeroU64>,
    /// Watch only the GPUs with these ids, as `rocscope agents` shows them
    #[arg(long, value_name = "ID", value_delimiter = ',')]
    gpu: Vec<u32>,
    /// Watch a simulated machine
    #[arg(long)]
    mock: bool,
    #[command(flatten)]
    definitions: Definitions,
    /// Print JSON, with a value for each instance
    #[arg(long)]
    json: bool,
}

pub(super) fn run(args: &Args) -> anyhow::Result<()> {
    // The runtime's threads inherit the signal mask, so it is set before they start.
    let signals = SignalReceiver::block_signals()?;
    let wait = |timeout| Ok(!signals.wait_for_stop_request(timeout)?);
    if !args.mock {
        return watch_counters(args, &Profiler::new(machine::open_backend(Scope::ThisProcess)?), wait);
    }
    let (profiler, _) = demo::create_mock_profiler();
    watch_counters(args, &profiler, |timeout| {
        profiler.backend().advance(timeout);
        wait(timeout)
    })
}

/// `wait` sleeps for at most the given duration, and returns `false` to stop.
fn watch_counters<B: CounterDevice>(
    args: &Args,
    profiler: &Profiler<B>,
    mut wait: impl FnMut(Duration) -> anyhow::Result<bool>,
) -> anyhow::Result<()> {
    let mut passes = plan_passes(profiler.backend(), &args.definitions, &Names::join(&args.names))?;
    for &gpu in &args.gpu {
        let has_counters = passes.configs.iter().any(|config| config.gpu() == Some(GpuId(gpu)));
        ensure!(has_counters, "no GPU {gpu} has these counters");
    }
    if !args.gpu.is_empty() {
        passes.configs.retain(|config| config.gpu().is_some_and(|gpu| args.gpu.contains(&gpu.0)));
    }
    let mut sampler = start_sampler(profiler, passes, args.interval)?;
    let start_time = profiler.backend().now();

    let mut output = BufWriter::new(io::stdout().lock());
    let mut warnings = WarningPrinter::default();
    if args.json {
        output.write_all(b"[")?;
    }
    for interval_index in 0..args.count.map_or(u64::MAX, NonZeroU64::get) {
        let Some(readings) = sampler.try_read_interval(&mut wait)? else { break };
        warnings.print_new_warnings(readings.iter().map(|reading| reading.doubts));
        if args.json {
            write_json(&mut output, readings, interval_index == 0)?;
        } else {
            write_rows(&mut output, readings, start_time, interval_index == 0)?;
        }
        output.flush()?;
    }
    if args.json {
        output.write_all(b"]\n")?;
    }
    Ok(output.flush()?)
}

#[derive(Serialize)]
struct JsonReading<'a> {
    gpu: GpuId,
    name: &'a str,
    start: Timestamp,
    end: Timestamp,
    values: &'a [f64],
    share: f64,
    doubts: Vec<String>,
}

fn write_json(output: &mut impl Write, readings: &[Reading], is_first_interval: bool) -> io::Result<()> {
    for (index, &Reading { gpu, ref name, start, end, ref values, share, doubts, .. }) in readings.iter().enumerate() {
        output.write_all(if is_first_interval && index == 0 { b"\n" } else { b"," })?;
        let doubts = doubts.iter_names().map(|(name, _)| name.to_ascii_lowercase()).collect();
        serde_json::to_writer(&mut *output, &JsonReading { gpu, name, start, end, values, share, doubts })?;
        writeln!(output)?;
    }
    Ok(())
}

/// Writes a row for each GPU, with each counter's sum over its instances, and `?` after a sum that may be too low.
fn write_rows(
    output: &mut impl Write,
    readings: &[Reading],
    start_time: Timestamp,
    is_first_interval: bool,
) -> io::Result<()> {
    for (index, row) in readings.chunk_by(|left, right| left.gpu == right.gpu).enumerate() {
        if is_first_interval && index == 0 {
            write!(output, " seconds     gpu")?;
            for reading in row {
                write!(output, "  {:>1$}", Printable(&reading.name).to_string(), get_column_width(&reading.name))?;
            }
            writeln!(output)?;
        }
        let elapsed_ns = row.iter().map(|reading| reading.end.since(start_time)).max().unwrap_or(0);
        write!(output, "{:8.2}  {:>6}", elapsed_ns as f64 / 1e9, row[0].gpu)?;
        for reading in row {
            let text = format_number(reading.sum) + if reading.doubts.is_empty() { "" } else { "?" };
            write!(output, "  {text:>0$}", get_column_width(&reading.name))?;
        }
        writeln!(output)?;
    }
    Ok(())
}
