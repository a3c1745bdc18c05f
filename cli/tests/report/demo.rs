use std::fs;

use rocscope_backend_mock::{Mock, Preset, Scenario, Workload};
use rocscope_core::{Buffer, Kinds, Profiler};
use serde_json::{Value, json};

use crate::runner::{assert_totals, run_tool};

fn run_demo(scenario: &str) -> Value {
    run_tool(&["demo", "--scenario", scenario, "--json"]).parse_json()
}

#[test]
fn the_demo_is_labeled_as_simulated_and_fits_100_columns() {
    let plain = run_tool(&["demo"]);
    assert!(plain.get_text().lines().next().unwrap().contains("SIMULATED"));
    plain.assert_fits_terminal();
    plain.assert_line_prefix("2. Pages thrash");
    for scenario in Scenario::ALL {
        run_tool(&["demo", "--details", "--scenario", scenario.name()]).assert_fits_terminal();
    }
}

#[test]
fn each_scenario_yields_its_own_finding_and_the_healthy_one_none() {
    let cases: [(_, &[_]); 5] = [
        ("prefetch", &[]),
        ("first-touch", &["gpu_demand_paging"]),
        ("ping-pong", &["thrashing"]),
        ("oversubscription", &["oversubscription"]),
        ("eviction-storm", &["evictions"]),
    ];
    for (scenario, expected) in cases {
        for seed in ["0", "1", "77"] {
            let report = run_tool(&["demo", "--scenario", scenario, "--seed", seed, "--json"]).parse_json();
            let mut problems: Vec<_> =
                report["findings"].as_array().unwrap().iter().map(|finding| &finding["problem"]).collect();
            problems.dedup();
            assert_eq!(problems, expected, "{scenario} with seed {seed}");
        }
    }
}

/// Plays `scenario` to its end on a mock with the demo's GPUs.
fn play_scenario(scenario: Scenario) -> Mock {
    let mock = Mock::builder().gpus(Preset::Mi300x, 2).build();
    let (profiler, buffer) = (Profiler::new(mock.clone()), Buffer::new(4096).unwrap());
    profiler.context().events(Kinds::DRIVER, &buffer).start().unwrap();
    mock.play(Workload::new(scenario));
    while mock.step() {
        profiler.poll(1024).unwrap();
        buffer.drain(|_| ());
    }
    mock
}

#[test]
fn the_totals_are_those_that_the_mock_generated() {
    for &scenario in Scenario::ALL {
        assert_totals(&run_demo(scenario.name()), json!(play_scenario(scenario).totals()));
    }
}

#[test]
fn each_kernel_has_the_load_that_the_mock_generated_during_it() {
    let (report, expected) = (run_demo("kernels"), play_scenario(Scenario::Kernels).kernel_totals());
    let kernels = report["kernels"].as_array().unwrap();
    assert_eq!(kernels.len(), 3);
    for kernel in kernels {
        let totals = expected[kernel["name"].as_str().unwrap()];
        assert_eq!([&kernel["count"], &kernel["ns"]], [totals.dispatches.count, totals.dispatches.ns]);
        let load = json!({
            "faults": totals.faults.count, "fault_ns": totals.faults.ns,
            "migrated_bytes": totals.migrations.bytes, "evicted_ns": totals.evictions.ns,
        });
        assert_eq!(kernel["alone"], load);
    }
}

#[test]
fn a_seed_determines_the_report() {
    let run_with_seed = |seed| run_tool(&["demo", "--json", "--scenario", "mixed", "--seed", seed]).stdout;
    assert_eq!(run_with_seed("5"), run_with_seed("5"));
    assert_ne!(run_with_seed("5"), run_with_seed("6"));
}

#[test]
fn its_capture_gives_the_same_report_and_a_truncated_one_is_reported() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("demo.rscap");
    let path = path.to_str().unwrap();
    assert_eq!(run_tool(&["demo", "-o", path]).get_text(), run_tool(&["report", path]).get_text());

    let bytes = fs::read(path).unwrap();
    fs::write(path, &bytes[..bytes.len() / 2]).unwrap();
    run_tool(&["report", path]).assert_line_prefix("1 recording cut short or damaged");
}
