//! `agents`, `doctor` and `record` without a driver. `tests/tests/kernel` tests them with one.

#[path = "../support/mod.rs"]
mod support;

use std::path::Path;

use rocscope_tests::parts::get_reference_path;
use serde_json::{Value, json};
use support::{RunCommand, ToolOutput, WorkingDirectory, create_command};

/// The contents of a topology node's `gpu_id`, `name` and `properties` files.
type NodeFiles = [&'static str; 3];

const CPU_NODE: NodeFiles = ["0\n", "\n", "cpu_cores_count 8\nsimd_count 0\nlocation_id 0\n"];
const GPU_NODE: NodeFiles =
    ["7\n", "\x1b[2Jnavi\n", "simd_count 192\nsimd_per_cu 2\ngfx_target_version 110000\nlocation_id 768\n"];

/// Runs the tool in an empty directory, and asserts that it creates no file there.
fn run_with_topology(topology_path: &Path, arguments: &[&str]) -> ToolOutput {
    let directory = WorkingDirectory::new();
    let mut command = create_command(arguments);
    let output = command.env_clear().env("ROCSCOPE_TOPOLOGY", topology_path).current_dir(directory.as_path()).run();
    assert!(directory.read_all_files().is_empty());
    output
}

fn create_topology(nodes: &[NodeFiles]) -> WorkingDirectory {
    let topology = WorkingDirectory::new();
    for (node_id, files) in nodes.iter().enumerate() {
        for (name, contents) in ["gpu_id", "name", "properties"].iter().zip(files) {
            topology.write_file(format!("nodes/{node_id}/{name}"), contents);
        }
    }
    topology
}

/// Returns the values of the documented keys for each agent in the output of `agents --json`.
fn parse_agent_rows(output: &ToolOutput) -> Vec<Value> {
    let keys = ["node_id", "gpu_id", "kind", "arch", "pci", "compute_units"];
    let agents = output.parse_json();
    agents.as_array().unwrap().iter().map(|agent| json!(keys.map(|key| agent.get(key).unwrap()))).collect()
}

#[test]
fn agents_reads_the_selected_topology() {
    let topology = create_topology(&[CPU_NODE, GPU_NODE]);
    let path = topology.as_path();
    let expected = [json!([0, null, "cpu", null, null, null]), json!([1, 7, "gpu", "gfx1100", "0000:03:00.0", 96])];
    assert_eq!(parse_agent_rows(&run_with_topology(path, &["agents", "--json"])), expected);
    let output = run_with_topology(Path::new("/absent"), &["agents", "--json", "--topology", path.to_str().unwrap()]);
    assert_eq!(parse_agent_rows(&output), expected);
    let table = run_with_topology(path, &["agents"]).stdout;
    assert!(table.contains("gfx1100  0000:03:00.0   96") && !table.contains('\x1b'), "{table}");
}

#[test]
fn invalid_topology_directory_is_an_error_for_every_command() {
    let empty_directory = WorkingDirectory::new();
    for path in [empty_directory.as_path(), &empty_directory.get_file_path("absent")] {
        for arguments in [&["agents", "--json"][..], &["doctor"], &["record", "--all"], &["record", "--", "/bin/true"]]
        {
            let output = run_with_topology(path, arguments).expect_exit_code(1);
            let text = output.stdout + &output.stderr;
            assert!(text.contains(path.to_str().unwrap()), "{arguments:?}: {text}");
        }
    }
}

#[test]
fn topology_without_a_gpu_is_reported_by_every_command() {
    let topology = create_topology(&[CPU_NODE]);
    let agents = run_with_topology(topology.as_path(), &["agents", "--json"]);
    assert_eq!(parse_agent_rows(&agents).len(), 1);
    agents.assert_stderr_contains("no AMD GPU");
    let doctor = run_with_topology(topology.as_path(), &["doctor", "--self-test"]).expect_exit_code(1);
    assert!(doctor.stdout.contains("Remedy") && doctor.stdout.contains("not run"), "{}", doctor.stdout);
    run_with_topology(topology.as_path(), &["record", "--", "/bin/echo", "ran"]).assert_failure(1, "rocscope doctor");
}

#[test]
fn usage_error_of_record_has_exit_code_2() {
    for (arguments, message) in [
        (&["record"][..], "--all"),
        (&["record", "--all", "--", "true"], "cannot be used with"),
        (&["record", "--all", "--pid", "1"], "cannot be used with"),
        (&["record", "--pid", "0"], "not in"),
        (&["record", "--all", "-o", "x.db"], "rocscope convert"),
        (&["record", "--all", "-o", "{rank}.rscap"], "SLURM_PROCID"),
        (&["record", "-o", "-", "--", "true"], "standard output"),
    ] {
        run_with_topology(Path::new("/absent"), arguments).assert_failure(2, message);
    }
}

#[test]
#[ignore = "needs the reference data"]
fn recorded_topology_of_32_partitions_is_read() {
    let rows = parse_agent_rows(&run_with_topology(
        &get_reference_path("topology/mi308-32-partitions"),
        &["agents", "--json"],
    ));
    assert_eq!(rows.len(), 34);
    assert_eq!(rows[3], json!([3, 41657, "gpu", "gfx942", "0000:0a:00.1", 20]));
    for (node_id, row) in rows.iter().enumerate() {
        let expected =
            if node_id < 2 { json!([node_id, "cpu", null, null]) } else { json!([node_id, "gpu", "gfx942", 20]) };
        assert_eq!(json!([row[0], row[2], row[3], row[5]]), expected);
    }
}
