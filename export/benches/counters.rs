//! Decoding and evaluating 20 metrics of an MI300X, and loading ROCm's definitions.
//!
//! The inputs are the reference data's `golden/bench20_*`. The baselines are recorded figures for rocprofiler-sdk and
//! aqlprofile of August 2025 on the same metrics and file, and are not measured in this run.
//! Instructions are counted by running this program again under callgrind.

use std::collections::HashMap;
use std::fs::{self, File};
use std::hint::black_box;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};
use std::{env, iter};

use rocscope_core::counters::{Catalogue, CounterConfig, Dimension, GpuShape, Source};
use rocscope_core::{Agent, GpuId, NodeId, Properties, Property};
use rocscope_export::counters::read_definitions;

const SAMPLE_COUNT: u32 = 1000;
const AMD_DECODE_INSTRUCTIONS: f64 = 2_220_000.0;
const AMD_EVALUATE_INSTRUCTIONS: f64 = 224_000.0;
const AMD_LOAD_MS: f64 = 77.0;

fn main() {
    let data = env::var_os("ROCSCOPE_REFERENCE_DATA").map(PathBuf::from);
    let data = data.unwrap_or_else(|| Path::new(env!("CARGO_MANIFEST_DIR")).join("../../shared/data")).join("counters");
    let Ok(metrics) = fs::read_to_string(data.join("golden/bench20_metrics.txt")) else {
        return println!("this needs the reference data, and {} lacks it", data.display());
    };
    let read_golden_file = |name| fs::read_to_string(data.join("golden").join(name)).unwrap();
    let properties = Properties::NONE
        .with(Property::GfxTargetVersion, 90402)
        .with(Property::NumXcc, 8)
        .with(Property::ArrayCount, 32)
        .with(Property::SimdArraysPerEngine, 1)
        .with(Property::SimdCount, 1216)
        .with(Property::SimdPerCu, 4)
        .with(Property::WaveFrontSize, 64);
    let agent = Agent::gpu(NodeId(2), GpuId(1), properties);
    let shape = GpuShape::of(&agent).unwrap();
    let load = || load_catalogue(&data.join("defs/2025-08_counter_defs.yaml"), &shape);
    let catalogue = load();
    let compile = || CounterConfig::new(&catalogue, &agent, &shape, metrics.lines()).unwrap();
    let config = compile();
    assert_eq!((config.counters().len(), config.word_count()), (20, 2544));

    let output = build_output_buffer(&read_golden_file("bench20_input.csv"), &catalogue, &shape, &config);
    let (mut words, mut scratch) = (vec![0; output.len()], vec![0.0; config.scratch_len()]);
    let actual_sum = config.evaluate(&output, &mut scratch).unwrap().flat_map(|(_, values)| values).sum::<f64>();
    let expected = read_golden_file("bench20_expected.csv");
    let expected_sum: f64 =
        expected.lines().skip(1).map(|row| row.rsplit(',').next().unwrap().parse::<f64>().unwrap()).sum();
    assert!(
        (actual_sum / expected_sum - 1.0).abs() < 1e-12,
        "the values add up to {actual_sum}, and AMD's to {expected_sum}"
    );

    let mut sample_repeatedly = || {
        for _ in 0..SAMPLE_COUNT {
            copy_output(black_box(&output), &mut words);
            for values in config.evaluate(black_box(&words), &mut scratch).unwrap() {
                black_box(values);
            }
        }
    };
    if env::args().any(|argument| argument == "--under-callgrind") {
        return sample_repeatedly();
    }

    match ["*copy_output", "*CounterConfig*::decode_words", "*CounterConfig*::compute_values"].map(count_instructions) {
        [Some(copy), Some(convert), Some(evaluate)] => {
            let (decode, amd) = (copy + convert, AMD_DECODE_INSTRUCTIONS);
            println!(
                "decode: {decode:.0} instructions ({copy:.0} to copy), {:.0}x fewer than AMD's {amd}",
                amd / decode
            );
            let amd = AMD_EVALUATE_INSTRUCTIONS;
            println!("evaluate: {evaluate:.0} instructions, {:.0}x fewer than AMD's {amd}", amd / evaluate);
        }
        _ => println!("counting instructions needs valgrind"),
    }
    println!("decode and evaluate: {:.2?}", measure_min_time(sample_repeatedly) / SAMPLE_COUNT);
    println!("compile: {:.0?}", measure_min_time(|| drop(compile())));

    if let Some(instruction_count) = count_instructions("*load_catalogue") {
        println!("load: {:.0} instructions", instruction_count * f64::from(SAMPLE_COUNT));
    }
    let load = measure_min_time(|| drop(load()));
    println!("load: {load:.1?}, {:.1}x faster than AMD's {AMD_LOAD_MS} ms", AMD_LOAD_MS / 1e3 / load.as_secs_f64());
}

/// Reads the definitions and, as AMD's loader does, parses every formula.
#[inline(never)]
fn load_catalogue(path: &Path, shape: &GpuShape) -> Catalogue {
    let mut catalogue = Catalogue::new(shape.arch(), &[]);
    read_definitions(File::open(path).unwrap(), &mut catalogue).unwrap();
    black_box(catalogue.supported(shape).count());
    catalogue
}

/// Lays out rows of `NAME,value value ...` as the GPU would write them.
fn build_output_buffer(rows: &str, catalogue: &Catalogue, shape: &GpuShape, config: &CounterConfig<'_>) -> Vec<u64> {
    let parse_column = |row: &str| {
        let (name, values) = row.split_once(',')?;
        let Source::Hardware { block, event } = catalogue.get(name)?.definition.source else { return None };
        Some(((block, event), values.split(' ').map(|value| value.parse().unwrap()).collect::<Vec<u64>>()))
    };
    let columns: HashMap<_, _> = rows.lines().filter_map(parse_column).collect();
    let words = shape.words(config.events()).map(|(event, position)| {
        let dimensions = shape.block(event.block).unwrap().dimensions;
        let index =
            Dimension::ALL.iter().fold(0, |index, &along| index * dimensions.get_extent(along) + position.get(along));
        columns[&(event.block, event.id)][usize::from(index)]
    });
    words.collect()
}

/// Copies aqlprofile's output as the backend does, which computes its layout when a profile is created.
#[inline(never)]
fn copy_output(output: &[u64], words: &mut [u64]) {
    words.copy_from_slice(output);
    // Without this the copy is a tail call, which callgrind may not count as part of this function.
    black_box(words);
}

fn measure_min_time(mut work: impl FnMut()) -> Duration {
    let measure_time = || {
        let start = Instant::now();
        work();
        start.elapsed()
    };
    iter::repeat_with(measure_time).take(20).min().unwrap()
}

/// Returns the instructions executed in `function` and its callees, divided by `SAMPLE_COUNT`.
fn count_instructions(function: &str) -> Option<f64> {
    let output = tempfile::NamedTempFile::new().unwrap();
    Command::new("valgrind")
        .args(["--tool=callgrind", &format!("--toggle-collect={function}")])
        .arg(format!("--callgrind-out-file={}", output.path().display()))
        .arg(env::current_exe().unwrap())
        .arg("--under-callgrind")
        .output()
        .ok()?;
    let profile = fs::read_to_string(output).unwrap();
    let total: f64 = profile.lines().find_map(|line| line.strip_prefix("totals: ")?.parse().ok()).unwrap();
    assert!(total > 0.0, "callgrind did not find {function}");
    Some(total / f64::from(SAMPLE_COUNT))
}
