//! `rocscope demo`: a report from a simulated machine, through the same profiler as a real one.

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use rocscope_backend_mock::{Mock, Preset, Scenario, Workload};
use rocscope_core::summary::Summary;
use rocscope_core::{Kinds, Profiler, Record, Session};
use rocscope_export::{Ending, Format, Header, Item, Sink};

use crate::convert::{create_output_file, describe_output_error};
use crate::report::{Style, print_report};

/// The scenarios without `--scenario`, each with its process count and the milliseconds until the next one starts.
const DEFAULT_SCENARIOS: [(Scenario, usize, u64); 4] = [
    (Scenario::Prefetch, 2, 450),
    (Scenario::FirstTouch, 2, 600),
    (Scenario::PingPong, 1, 600),
    (Scenario::Kernels, 1, 0),
];

#[derive(clap::Args)]
pub(crate) struct Args {
    /// What the simulated programs do [default: several of these]
    #[arg(long, value_name = "NAME", value_parser = create_scenario_parser(), ignore_case = true)]
    scenario: Option<Scenario>,
    /// Varies the addresses and the times
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Also write the recording: a capture (.rscap or no extension), or a .db, .pftrace, .csv or .jsonl file
    #[arg(short, long, value_name = "FILE", value_parser = parse_output_path)]
    output: Option<PathBuf>,
    #[command(flatten)]
    style: Style,
}

pub(crate) fn create_scenario_parser() -> impl TypedValueParser<Value = Scenario> {
    let names = Scenario::ALL.iter().map(|scenario| PossibleValue::new(scenario.name()).help(scenario.description()));
    PossibleValuesParser::new(names).try_map(|name| name.parse::<Scenario>())
}

/// A path with no extension selects a capture, as it does for `record`.
fn select_format(path: &Path) -> rocscope_export::Result<Format> {
    if path.extension().is_none() && path != Path::new("-") { Ok(Format::Capture) } else { Format::from_path(path) }
}

fn parse_output_path(text: &str) -> rocscope_export::Result<PathBuf> {
    select_format(text.as_ref()).map(|_| text.into())
}

pub(crate) fn run_demo(args: &Args) -> anyhow::Result<ExitCode> {
    let mut output = match &args.output {
        Some(path) => Some(create_output_file(path, select_format(path)?)?),
        None => None,
    };
    let mut summary = Summary::default();
    record_scenarios(args, |item| {
        summary.write(item)?;
        if let Some(output) = &mut output {
            output.write(item).map_err(describe_output_error)?;
        }
        Ok(())
    })?;
    if let Some(output) = &mut output {
        output.finish().map_err(describe_output_error)?;
    }
    print_report(&summary, &args.style)?;
    Ok(ExitCode::SUCCESS)
}

/// Plays the scenarios, and passes the recording to `write_item`. It uses one thread, so the result is deterministic.
fn record_scenarios(args: &Args, mut write_item: impl FnMut(Item<'_>) -> anyhow::Result<()>) -> anyhow::Result<()> {
    let (profiler, header) = create_mock_profiler();
    let mut session = Session::new(&profiler)?;
    session.start(|context, buffer| context.events(Kinds::DRIVER, buffer).trace(Kinds::RUNTIME, buffer))?;
    write_item(Item::Begin(&Header { requested: Some(Kinds::DRIVER | Kinds::RUNTIME), ..header }))?;
    let mut resolver = profiler.get_symbol_resolver();
    let mut write_records = |records: &[Record]| {
        let symbols = resolver.resolve_new_symbols(records);
        if !symbols.is_empty() {
            write_item(Item::Symbols(&symbols))?;
        }
        write_item(Item::Records(records))
    };
    let mock = profiler.backend();
    if let Some(scenario) = args.scenario {
        mock.play(Workload::new(scenario).seed(args.seed));
    } else {
        for (scenario, process_count, delay_ms) in DEFAULT_SCENARIOS {
            mock.play(Workload::new(scenario).seed(args.seed).processes(process_count));
            mock.resume_for(Duration::from_millis(delay_ms));
            play_until_idle(mock, &session, &mut write_records)?;
        }
        mock.resume();
    }
    play_until_idle(mock, &session, &mut write_records)?;
    session.stop(&mut write_records)?;
    write_item(Item::End(Ending::Complete))
}

/// Creates a profiler on two simulated MI300X GPUs, and the header of its recording.
pub(crate) fn create_mock_profiler() -> (Profiler<Mock>, Header) {
    let mock = Mock::builder().gpus(Preset::Mi300x, 2).build();
    let header = Header { host: Some("simulated".into()), ..Header::of(&mock) };
    (Profiler::new(mock), header)
}

/// Advances `mock`, and passes the records to `consume`, until the scenarios end or pause.
fn play_until_idle(
    mock: &Mock,
    session: &Session<'_, Mock>,
    consume: impl FnMut(&[Record]) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    let mut has_more_steps = mock.step();
    session.run(consume, |timeout| {
        if !has_more_steps && !timeout.is_zero() {
            return Ok(false);
        }
        has_more_steps = mock.step();
        Ok(true)
    })
}
