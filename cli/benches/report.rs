//! Times the report: `cargo bench -p rocscope --bench report [-- STRESS_EVENTS]`.
//!
//! It needs `python3`, `cc`, and the stream generator and the `sscanf` baseline beside the reference data.
#![allow(unsafe_code)]

use std::fs::{self, File};
use std::hint::black_box;
use std::io::{BufRead, BufReader, BufWriter, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::{env, mem};

use anyhow::{Context, Result, ensure};
use rocscope_backend_mock::{Mock, Preset, Scenario, Workload};
use rocscope_core::events::Log;
use rocscope_core::summary::{Source, Summary};
use rocscope_core::{Buffer, Kinds, PageSize, Profiler};
use rocscope_tests::parts::get_reference_path;

const RUN_COUNT: usize = 7;

fn main() -> Result<()> {
    let stress_event_count = env::args().find_map(|argument| argument.parse().ok()).unwrap_or(4_000_000);
    let directory = tempfile::tempdir()?;
    let [baseline_program, one_process_log, eight_process_log, capture] =
        ["baseline", "1.log", "8.log", "8.rscap"].map(|name| directory.path().join(name));
    run_command(
        Command::new("cc")
            .arg("-O2")
            .arg(get_reference_path("../tools/sscanf_yardstick.c"))
            .arg("-o")
            .arg(&baseline_program),
    )?;

    // A child's peak memory starts from its parent's, so these come before anything large is loaded.
    println!("{:<34} {:>12} {:>9} {:>8}", "CPU time, best of 7", "ns per line", "ratio", "peak MB");
    let mut baseline = 0.0;
    for (log, processes) in [(&one_process_log, "1"), (&eight_process_log, "8")] {
        let generator = get_reference_path("../tools/smi_stream.py");
        run_command(Command::new("python3").arg(generator).arg(log).args([
            "--restore",
            "nul",
            "--error-codes",
            "--processes",
            processes,
        ]))?;
        baseline = measure_minimum(|| measure_baseline(&baseline_program, log))?;
        println!("{:<34} {baseline:>12.1}", "baseline");
        measure_report(&format!("report, {processes} in the log"), log, baseline)?;
    }
    run_command(create_command().arg("convert").arg(&eight_process_log).arg("-o").arg(&capture))?;
    measure_report("report, 8 in a capture", &capture, baseline)?;
    let (ns, megabytes) = measure_piped_log(&eight_process_log)?;
    println!(
        "{:<34} {:>12.1} {:>8.1}x {megabytes:>8.1}",
        "report, 10 million lines piped",
        ns / 1e7,
        baseline * 1e7 / ns
    );
    run_stress_test(stress_event_count)?;

    let text = fs::read(&eight_process_log)?;
    let decoding = measure_minimum(|| Ok(measure_decoding(&text, None)))?;
    for (name, kinds) in [("Summary::add", Kinds::DRIVER), ("Summary::add, buffering for kernels", Kinds::all())] {
        let ns = (measure_minimum(|| {
            Ok(measure_decoding(&text, Some(Summary::new(Source { kinds, ..Source::default() }))))
        })? - decoding)
            / 1e6;
        println!("{name:<34} {ns:>12.1} {:>8.1}x", baseline / ns);
    }
    Ok(())
}

fn create_command() -> Command {
    Command::new(env!("CARGO_BIN_EXE_rocscope"))
}

fn run_command(command: &mut Command) -> Result<String> {
    let output = command.stderr(Stdio::inherit()).output().with_context(|| format!("{command:?}"))?;
    ensure!(output.status.success(), "{command:?} failed");
    Ok(String::from_utf8(output.stdout)?)
}

fn measure_minimum(mut measure: impl FnMut() -> Result<f64>) -> Result<f64> {
    let mut minimum = f64::INFINITY;
    for _ in 0..RUN_COUNT {
        minimum = minimum.min(measure()?);
    }
    Ok(minimum)
}

/// Returns the CPU time in nanoseconds and the peak memory in megabytes of `child`, after waiting for it, or else of
/// this process.
fn get_resource_usage(child: Option<Child>) -> (f64, f64) {
    let mut status = 0;
    // SAFETY: the struct is all integers, and both calls only fill in what they are pointed to.
    let usage = unsafe {
        let mut usage: libc::rusage = mem::zeroed();
        match child {
            Some(child) => libc::wait4(child.id() as libc::pid_t, &mut status, 0, &mut usage),
            None => libc::getrusage(libc::RUSAGE_SELF, &mut usage),
        };
        usage
    };
    assert_eq!(status, 0, "a child failed");
    let ns = [usage.ru_utime, usage.ru_stime].map(|time| time.tv_sec as f64 * 1e9 + time.tv_usec as f64 * 1e3);
    (ns[0] + ns[1], usage.ru_maxrss as f64 * 1024.0 / 1e6)
}

/// Returns the lesser of the program's CPU time and the wall time that it prints, which excludes reading the file.
fn measure_baseline(program: &Path, log: &Path) -> Result<f64> {
    let mut child = Command::new(program).arg(log).stdout(Stdio::piped()).spawn()?;
    let printed = std::io::read_to_string(child.stdout.take().context("no pipe")?)?;
    Ok((get_resource_usage(Some(child)).0 / 1e6).min(printed.split(' ').next().unwrap_or("").parse()?))
}

fn measure_report(name: &str, input: &Path, baseline: f64) -> Result<()> {
    let mut megabytes = 0.0;
    let ns = measure_minimum(|| {
        let ns;
        (ns, megabytes) =
            get_resource_usage(Some(create_command().arg("report").arg(input).stdout(Stdio::null()).spawn()?));
        Ok(ns / 1e6)
    })?;
    println!("{name:<34} {ns:>12.1} {:>8.1}x {megabytes:>8.1}", baseline / ns);
    Ok(())
}

/// Pipes the log in ten times, each an hour after the last.
fn measure_piped_log(log: &Path) -> Result<(f64, f64)> {
    let mut child = create_command().args(["report", "-"]).stdin(Stdio::piped()).stdout(Stdio::null()).spawn()?;
    let mut pipe = BufWriter::with_capacity(1 << 16, child.stdin.take().context("no pipe")?);
    for hour in 0..10 {
        for line in BufReader::new(File::open(log)?).lines() {
            let line = line?;
            let (time, rest) = line[2..].split_once(' ').context("a line with no time")?;
            writeln!(pipe, "{}{} {rest}", &line[..2], time.parse::<u64>()? + hour * 3_600_000_000_000)?;
        }
    }
    drop(pipe);
    Ok(get_resource_usage(Some(child)))
}

/// 64 GPUs and 1,000 processes, through a profiler, with every buffer of the summary in use.
fn run_stress_test(events: u64) -> Result<()> {
    let mock = Mock::builder().gpus(Preset::Mi300x, 64).build();
    let (profiler, buffer) = (Profiler::new(mock.clone()), Buffer::new(4096)?);
    let context = profiler.context().events(Kinds::DRIVER, &buffer).start()?;
    for scenario in [Scenario::FirstTouch, Scenario::PingPong, Scenario::Oversubscription, Scenario::EvictionStorm] {
        mock.play(Workload::new(scenario).processes(250).gpus_per_process(8).events(events / 4));
    }
    let (mut summary, mut next_report_count) = (Summary::new(Source::default()), events / 4);
    while mock.step() {
        profiler.poll(2048)?;
        buffer.drain(|batch| summary.add(batch.records()));
        if summary.totals().events >= next_report_count {
            black_box(summary.report());
            println!("{:<57} {:>8.1}", format!("stress, after {next_report_count} events"), get_resource_usage(None).1);
            next_report_count += events / 4;
        }
    }
    profiler.stop(context)?;
    buffer.drain(|batch| summary.add(batch.records()));
    ensure!(summary.report().totals == mock.totals(), "{:?} is not {:?}", summary.totals(), mock.totals());
    Ok(())
}

fn measure_decoding(text: &[u8], mut summary: Option<Summary>) -> f64 {
    let (start, mut log) = (get_resource_usage(None).0, Log::new(PageSize::DEFAULT, Kinds::DRIVER));
    log.feed(text, |batch| {
        if let Some(summary) = &mut summary {
            summary.add(black_box(batch));
        }
    });
    black_box(summary);
    get_resource_usage(None).0 - start
}
