//! Thread traces from real GPUs, with the results that AMD's tool stored in them.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use rocscope_core::waitcnt::{Program, Step, Tracer};
use rocscope_export::thread_trace::TraceFolder;
use rocscope_tests::parts::get_reference_path;
use serde_json::{Value, json};

fn read_json(path: &Path) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

fn open_traces() -> Vec<(PathBuf, TraceFolder)> {
    let paths = get_reference_path("waitcnt").read_dir().unwrap().map(|entry| entry.unwrap().path());
    let open = |path: PathBuf| (path.clone(), TraceFolder::open(path, None).unwrap());
    let traces: Vec<_> = paths.filter(|path| path.is_dir()).map(open).collect();
    assert!(traces.len() >= 11, "only {} traces were found", traces.len());
    traces
}

#[test]
#[ignore = "needs the recordings"]
fn recorded_waves_match_the_lists_that_amd_stored() {
    let mut wave_count = 0;
    for (path, trace) in open_traces() {
        let mut tracer = Tracer::new(trace.program());
        let compare = |name: &str, steps: &[Step]| {
            let items = tracer.add_wave(steps).retired();
            let actual = items
                .map(|item| json!([item.line, Value::from_iter(item.operations.iter().map(|line| json!([line, 0])))]));
            assert!(Value::from_iter(actual) == read_json(&path.join(name))["wave"]["waitcnt"], "{path:?} {name}");
            wave_count += 1;
        };
        trace.for_each_wave(compare).unwrap();
    }
    assert!(wave_count >= 34, "only {wave_count} waves were compared");
}

#[test]
#[ignore = "needs the recordings"]
fn recorded_dependencies_are_a_subset_of_the_static_ones() {
    for (path, trace) in open_traces() {
        let analysis = trace.program().analyse().unwrap();
        assert_eq!(analysis.unresolved_jumps, [0; 0], "{path:?}");
        let static_pairs =
            analysis.waits.iter().flat_map(|wait| wait.dependencies.iter().map(|&line| (wait.line, line)));
        let (attribution, _) = trace.blame().unwrap();
        let traced_pairs = attribution
            .waits
            .iter()
            .flat_map(|wait| wait.dependencies.iter().map(|dependency| (wait.line, dependency.line)));
        let static_pairs = BTreeSet::from_iter(static_pairs);
        let traced_pairs = BTreeSet::from_iter(traced_pairs);
        assert!(
            !traced_pairs.is_empty() && traced_pairs.is_subset(&static_pairs),
            "{path:?}: {:?}",
            &traced_pairs - &static_pairs
        );
    }
}

#[test]
#[ignore = "needs the recordings"]
fn recorded_stalls_equal_attributed_plus_unexplained_cycles() {
    for (path, trace) in open_traces() {
        let code = read_json(&path.join("code.json"));
        let is_wait = |line: &Value| {
            let mnemonic =
                code["code"][line.as_u64().unwrap() as usize][0].as_str().unwrap().split(' ').next().unwrap();
            mnemonic.starts_with("s_wait") && mnemonic.ends_with("cnt")
        };
        let mut stall = 0;
        let add_stalls = |name: &str, _: &[Step]| {
            let wave = read_json(&path.join(name));
            let waits = wave["wave"]["instructions"].as_array().unwrap().iter().filter(|row| is_wait(&row[4]));
            stall += waits.map(|row| row[2].as_u64().unwrap()).sum::<u64>();
        };
        trace.for_each_wave(add_stalls).unwrap();

        let (attribution, _) = trace.blame().unwrap();
        let attributed: [u64; 4] = [
            attribution.waits.iter().flat_map(|wait| &wait.dependencies).map(|row| row.cost.stall).sum(),
            attribution.operations.iter().map(|row| row.cost.stall).sum(),
            attribution.sources.iter().map(|row| row.cost.stall).sum(),
            attribution.kinds.iter().map(|row| row.cost.stall).sum(),
        ];
        assert_eq!(
            (attribution.stall, attributed.map(|sum| sum + attribution.unexplained)),
            (stall, [stall; 4]),
            "{path:?}"
        );
        assert_eq!((attribution.unknown_instruction_count, attribution.unfinished_wave_count), (0, 0), "{path:?}");
    }
}

/// The cases were written for this project, with model-labelled expected results. Their line numbers start at 0.
#[test]
#[ignore = "needs the recordings"]
fn recorded_cases_give_the_expected_results() {
    let cases = read_json(&get_reference_path("waitcnt/cases.json"));
    assert!(cases.as_array().unwrap().len() >= 26);
    for case in cases.as_array().unwrap() {
        let lines: Vec<_> = case["asm"].as_array().unwrap().iter().map(|line| line.as_str().unwrap()).collect();
        let program = Program::parse(&lines.join("\n"), Some(case["gfx"].as_str().unwrap().parse().unwrap())).unwrap();
        let to_json = |waits: Vec<(u32, Vec<u32>)>| {
            let waits = waits.into_iter().filter(|(_, operations)| !operations.is_empty());
            Value::from_iter(
                waits.map(|(wait, lines)| json!([wait - 1, Value::from_iter(lines.iter().map(|line| line - 1))])),
            )
        };

        let waits = program.analyse().unwrap().waits.into_iter().map(|wait| (wait.line, wait.dependencies));
        assert_eq!(to_json(waits.collect()), case["expected"], "{} statically", case["name"]);

        let mut tracer = Tracer::new(&program);
        tracer.add_wave(&Vec::from_iter(program.lines().map(|line| Step { line: line.number, ..Step::default() })));
        let waits = tracer.blame().waits.into_iter();
        let waits = waits.map(|wait| (wait.line, wait.dependencies.iter().map(|dependency| dependency.line).collect()));
        assert_eq!(to_json(waits.collect()), case["expected"], "{} as a trace", case["name"]);
    }
}
