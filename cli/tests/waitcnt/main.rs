//! End-to-end tests of `rocscope waitcnt`.

mod assembly;
#[path = "../support/mod.rs"]
mod support;
mod traces;

use std::path::Path;

use serde_json::{Value, json};

use crate::support::{RunCommand, ToolOutput, create_command};

fn run_waitcnt(input: &Path, options: &[&str]) -> ToolOutput {
    create_command(["waitcnt"]).arg(input).args(options).run()
}

/// Returns `[wait, operation, hits, stall]` for each dependency in the JSON output.
#[track_caller]
fn parse_dependencies(output: &ToolOutput) -> Value {
    let mut rows = Vec::new();
    for wait in output.parse_json()["waits"].as_array().unwrap() {
        for dependency in wait["dependencies"].as_array().unwrap() {
            rows.push(json!([wait["line"], dependency["line"], dependency["hits"], dependency["stall"]]));
        }
    }
    rows.into()
}
