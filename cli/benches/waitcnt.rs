//! Benchmarks wait analysis: `cargo bench -p rocscope --bench waitcnt [-- TRACE_DIRECTORY]`.
//!
//! The time of the whole command is compared with Python's `json.load` of the same files, and the analysis alone is
//! measured in callgrind instructions. The benchmark needs `python3` and `valgrind`.

use std::hint::black_box;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use rocscope_core::waitcnt::{Program, StallAttribution, Step, Tracer};
use rocscope_export::thread_trace::TraceFolder;

/// If this variable is set, the program runs the analysis once and exits, for callgrind. `true` enables the path cache.
const CALLGRIND_VARIABLE: &str = "ROCSCOPE_BENCH_REUSE";
const RUN_COUNT: usize = 9;

fn main() -> Result<()> {
    let data = env::var_os("ROCSCOPE_REFERENCE_DATA").map_or("../../shared/data".into(), PathBuf::from);
    let path_argument = env::args().skip(1).find(|argument| !argument.starts_with('-'));
    let path = path_argument.map_or_else(|| data.join("waitcnt/hk_mi325_gemm_8192"), PathBuf::from);
    let trace = TraceFolder::open(&path, None)?;
    let mut files = vec![path.join("code.json")];
    let mut waves = Vec::new();
    trace.for_each_wave(|name, steps| {
        files.push(path.join(name));
        waves.push(steps.to_vec());
    })?;
    if let Ok(reuse) = env::var(CALLGRIND_VARIABLE) {
        black_box(trace_all(trace.program(), &waves, reuse == "true"));
        return Ok(());
    }

    let temporary_directory = tempfile::tempdir()?;
    let instruction_count = waves.iter().map(Vec::len).sum::<usize>() as f64;
    println!("{} waves, {instruction_count} executed instructions", waves.len());
    for reuse in [false, true] {
        let seconds = measure_min_seconds(|| {
            black_box(trace_all(trace.program(), &waves, reuse));
            Ok(())
        })?;
        let count = |toggles| {
            Ok::<_, anyhow::Error>(
                count_instructions(&path, reuse, toggles, temporary_directory.path())? / instruction_count,
            )
        };
        // The second toggle excludes the accumulation of stalls and distances from the count.
        let total = count(&["*trace_all"][..])?;
        let resolution = count(&["*trace_all", "*StallAccumulator*::add_wave"])?;
        let ns = seconds * 1e9 / instruction_count;
        println!(
            "reuse {reuse:<5}: for each, {ns:.1} ns and {total:.1} instructions, or {resolution:.1} without attribution"
        );
    }
    let command_seconds = measure_min_seconds(|| run_command(&path))?;
    let python_seconds = measure_json_load(&files)?;
    println!(
        "whole command: {:.1} ms; json.load: {:.1} ms; {:.1}x",
        command_seconds * 1e3,
        python_seconds * 1e3,
        python_seconds / command_seconds
    );

    for (name, code) in WORKLOADS {
        let file = temporary_directory.path().join("large.s");
        let repeated_code = code.repeat(100_000 / code.matches('|').count());
        let body =
            format!("top: global_load_dword v9, v0, s[0:1]|{repeated_code}s_cbranch_scc1 top|s_waitcnt vmcnt(62)|");
        let body = body.replace('|', "\n");
        fs::write(&file, format!(".amdgcn_target \"gfx942\"\n{body}"))?;
        println!("100,000 lines of assembly, {name}: {:.0} ms", measure_min_seconds(|| run_command(&file))? * 1e3);
    }
    Ok(())
}

/// The name and code of each synthetic workload. The code is repeated inside one loop.
const WORKLOADS: [(&str, &str); 4] = [
    (
        "pipelined loops",
        "1:|global_load_dword v1, v0, s[0:1]|ds_read_b32 v2, v0|s_cbranch_execz 2f|global_store_dword v0, v4, s[0:1]|2:|\
         s_waitcnt vmcnt(1) lgkmcnt(0)|v_fma_f32 v4, v2, v2, v4|s_cbranch_scc1 1b|s_waitcnt vmcnt(0)|",
    ),
    ("stores that nothing waits for", "global_store_dword v0, v4, s[0:1]|v_add_u32 v0, 4, v0|"),
    ("conditional loads that nothing waits for", "s_cbranch_execz 1f|global_load_dword v1, v0, s[0:1]|1:|"),
    ("conditional waits", "s_cbranch_execz 1f|s_waitcnt vmcnt(0)|1:|"),
];

#[inline(never)]
fn trace_all(program: &Program, waves: &[Vec<Step>], reuse: bool) -> StallAttribution {
    let mut tracer = if reuse { Tracer::new(program) } else { Tracer::new(program).without_reuse() };
    for steps in waves {
        tracer.add_wave(steps);
    }
    tracer.blame()
}

fn measure_min_seconds(mut work: impl FnMut() -> Result<()>) -> Result<f64> {
    let mut min_seconds = f64::MAX;
    for _ in 0..RUN_COUNT {
        let start = Instant::now();
        work()?;
        min_seconds = min_seconds.min(start.elapsed().as_secs_f64());
    }
    Ok(min_seconds)
}

fn run_command(input: &Path) -> Result<()> {
    let mut command = Command::new(env!("CARGO_BIN_EXE_rocscope"));
    ensure!(command.args(["waitcnt", "--json"]).arg(input).stdout(Stdio::null()).status()?.success());
    Ok(())
}

/// Returns the seconds that Python takes to load `files`, excluding interpreter startup.
fn measure_json_load(files: &[PathBuf]) -> Result<f64> {
    let load = "[json.load(open(name)) for name in sys.argv[1:]]";
    let script =
        format!("import json, sys, timeit; print(min(timeit.repeat(lambda: {load}, number=1, repeat={RUN_COUNT})))");
    let output = Command::new("python3").args(["-c", &script]).args(files).output().context("running python3")?;
    Ok(String::from_utf8(output.stdout)?.trim().parse()?)
}

fn count_instructions(trace: &Path, reuse: bool, toggles: &[&str], temporary_directory: &Path) -> Result<f64> {
    let profile = temporary_directory.join("callgrind");
    let mut valgrind = Command::new("valgrind");
    valgrind.args(["-q", "--tool=callgrind"]).args(toggles.iter().map(|name| format!("--toggle-collect={name}")));
    valgrind.arg(format!("--callgrind-out-file={}", profile.display())).arg(env::current_exe()?).arg(trace);
    ensure!(valgrind.env(CALLGRIND_VARIABLE, reuse.to_string()).status().context("running valgrind")?.success());
    let profile = fs::read_to_string(profile)?;
    Ok(profile.lines().find_map(|line| line.strip_prefix("totals: ")).context("no total")?.parse()?)
}
