//! Tests the installed tool and a small profiler. `.ci/checks/packages` installs them from each kind of source.

use std::path::PathBuf;
use std::process::Command;

use rocscope_backend_mock::{Mock, Scenario};
use rocscope_core::Backend;
use rocscope_tests::parts;
use rocscope_tests::simulated::{Device, Gpu, Rocm};
use serde_json::Value;

fn get_installed_path(program: &str) -> PathBuf {
    parts::get_installed_path("ROCSCOPE_INSTALLED").join(program)
}

fn run_command(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{}: {}", output.status, String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[test]
#[ignore = "needs an installed tool"]
fn the_demo_runs_with_an_empty_environment() {
    let report = run_command(Command::new(get_installed_path("rocscope")).env_clear().args(["demo", "--json"]));
    let report: Value = serde_json::from_str(&report).unwrap();
    assert!(report["migrations"]["bytes"].as_u64().unwrap() > 0);
}

#[test]
#[ignore = "needs an installed tool and the runtimes"]
fn tool_traces_a_program_with_its_embedded_library() {
    let device = Device::new(Gpu::Gfx942, Rocm::V6_3).with_kernel_ns(50_000, 0);
    let program = device.compile_program("tests/tests/runtime/programs/hsa_kernels.c", &["hsa-runtime64"]);
    let create_tool_command = || {
        let mut command = device.create_command(get_installed_path("rocscope"));
        command.current_dir(device.get_directory());
        command
    };
    run_command(create_tool_command().args(["record", "--kernels", "-o", "run.rscap", "--"]).arg(program).arg("5"));
    run_command(create_tool_command().args(["convert", "run.rscap", "-o", "kernel_trace.csv"]));

    let table = std::fs::read_to_string(device.get_directory().join("kernel_trace.csv")).unwrap();
    let mut rows = table.lines().map(|line| line.split(',').map(|cell| cell.trim_matches('"')).collect::<Vec<_>>());
    let header = rows.next().unwrap();
    let parse_time =
        |row: &[&str], name| row[header.iter().position(|cell| *cell == name).unwrap()].parse::<u64>().unwrap();
    let durations: Vec<_> =
        rows.map(|row| parse_time(&row, "End_Timestamp") - parse_time(&row, "Start_Timestamp")).collect();
    assert_eq!(durations.len(), 5);
    assert!(durations.iter().all(|duration| duration.abs_diff(50_000) <= 20), "{durations:?}");
}

#[test]
#[ignore = "needs an installed profiler"]
fn a_profiler_reads_the_mock() {
    let gpu_count = Mock::playing(Scenario::PingPong).agents().iter().filter(|agent| agent.gpu_id.is_some()).count();
    assert_eq!(
        run_command(Command::new(get_installed_path("profiler")).arg("mock")),
        format!("gpus={gpu_count} faults=320\n")
    );
}

#[test]
#[ignore = "needs an installed profiler and the runtimes"]
fn a_profiler_opens_the_streams_of_the_driver() {
    let device = Device::new(Gpu::Gfx942, Rocm::V6_3).with_gpu_count(3);
    assert_eq!(run_command(device.create_command(get_installed_path("profiler")).arg("kfd")), "gpus=3 faults=0\n");
}
