//! Writes each format to a temporary file, and reads back those that can be.
//!
//! `cargo bench -p rocscope-export --all-features --bench formats -- [EVENTS...] [CASE...] [kernels]`
//!
//! Each case runs in a separate process, which isolates its peak memory. Generating the records is not timed.

mod baseline;
mod workload;

use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use rocscope_core::PageSize;
use rocscope_export::capture::Recorder;
use rocscope_export::{Ending, Input, Item, Output, Sink};

use crate::workload::Workload;

/// Each case and its file. A case that reads follows the one that writes its file.
const CASES: [(&str, &str); 9] = [
    ("rocpd-baseline", "baseline.db"),
    ("rocpd", "a.db"),
    ("rocpd-read", "a.db"),
    ("capture", "a.rscap"),
    ("capture-read", "a.rscap"),
    ("capture-recorder", "live.rscap"),
    ("perfetto", "a.pftrace"),
    ("csv", "a.csv"),
    ("jsonl", "a.jsonl"),
];

fn main() -> Result<()> {
    let arguments: Vec<_> = env::args().skip(1).filter(|argument| argument != "--bench").collect();
    if let [flag, case, path, workload] = &arguments[..]
        && flag == "--case"
    {
        return run_case(case, path.as_ref(), serde_json::from_str(workload)?);
    }
    let (sizes, mut case_filters): (Vec<_>, Vec<_>) =
        arguments.into_iter().partition(|argument| argument.parse::<u64>().is_ok());
    let is_kernel_workload = case_filters.extract_if(.., |argument| argument == "kernels").count() > 0;
    for events in if sizes.is_empty() { vec!["1000000".into(), "10000000".into()] } else { sizes } {
        let mut record_count = 0;
        let workload =
            if is_kernel_workload { Workload::Kernels(events.parse()?) } else { Workload::Driver(events.parse()?) };
        let description = serde_json::to_string(&workload)?;
        workload.generate_batches(|batch| record_count += batch.len());
        println!("\n{description}: {record_count} records");
        println!("{:18}{:>14}{:>14}{:>10}{:>12}", "", "M records/s", "bytes/record", "peak MB", "x baseline");
        let directory = tempfile::tempdir()?;
        let mut baseline = f64::NAN;
        for (index, (case, file)) in CASES.into_iter().enumerate() {
            if is_kernel_workload && index == 0
                || !case_filters.is_empty() && !case_filters.iter().any(|prefix| case.starts_with(prefix))
            {
                continue;
            }
            let path = directory.path().join(file);
            let output =
                Command::new(env::current_exe()?).args(["--case", case]).arg(&path).arg(&description).output()?;
            ensure!(output.status.success(), "{case}: {}", String::from_utf8_lossy(&output.stderr));
            let (seconds, peak_mb): (f64, f64) = serde_json::from_slice(&output.stdout)?;
            if index == 0 {
                baseline = seconds;
            }
            let (rate, size) =
                (record_count as f64 / seconds / 1e6, fs::metadata(&path)?.len() as f64 / record_count as f64);
            println!("{case:18}{rate:14.2}{size:14.0}{peak_mb:10.1}{:12.1}", baseline / seconds);
            if CASES.get(index + 1).is_none_or(|(_, next)| *next != file) {
                fs::remove_file(path)?;
            }
        }
    }
    Ok(())
}

fn run_case(case: &str, path: &Path, workload: Workload) -> Result<()> {
    let elapsed = match case {
        "rocpd-baseline" => baseline::measure_write(path, workload)?,
        "rocpd-read" | "capture-read" => measure_read(path)?,
        "capture-recorder" => measure_recorder(path, workload)?,
        _ => measure_write(path, workload)?,
    };
    let status = fs::read_to_string("/proc/self/status")?;
    let peak = status.split("VmHWM:").nth(1).and_then(|rest| rest.split_whitespace().next()).context("no VmHWM")?;
    println!("[{}, {}]", elapsed.as_secs_f64(), peak.parse::<f64>()? / 1024.0);
    Ok(())
}

fn measure_write(path: &Path, workload: Workload) -> Result<Duration> {
    let mut output = Output::create(path)?;
    let mut elapsed = Duration::ZERO;
    let mut write_timed = |item: Item<'_>| {
        let start_time = Instant::now();
        output.write(item).unwrap();
        elapsed += start_time.elapsed();
    };
    write_timed(Item::Begin(&workload::make_header()));
    write_timed(Item::Symbols(&workload::make_symbols()));
    workload.generate_batches(|records| write_timed(Item::Records(records)));
    write_timed(Item::End(Ending::Complete));
    let start_time = Instant::now();
    output.finish()?;
    Ok(elapsed + start_time.elapsed())
}

/// The recorder's thread runs while records are generated, so this measurement includes their generation.
fn measure_recorder(path: &Path, workload: Workload) -> Result<Duration> {
    let start_time = Instant::now();
    let recorder = Recorder::create(path, &workload::make_header())?;
    workload.generate_batches(|records| recorder.records(records).unwrap());
    recorder.finish()?;
    Ok(start_time.elapsed())
}

fn measure_read(path: &Path) -> Result<Duration> {
    let start_time = Instant::now();
    let mut input = Input::open(path, PageSize::DEFAULT)?;
    while let Some(item) = input.read()? {
        std::hint::black_box(item);
    }
    Ok(start_time.elapsed())
}
