//! Runs the tool, and checks a report's totals.

use serde_json::{Value, json};

use crate::support::{RunCommand, ToolOutput, create_command};

pub(crate) fn run_tool(arguments: &[&str]) -> ToolOutput {
    create_command(arguments).run()
}

pub(crate) fn run_tool_with_input(arguments: &[&str], input: impl AsRef<[u8]>) -> ToolOutput {
    create_command(arguments).run_with_input(input)
}

/// Returns the JSON report of `log`.
#[track_caller]
pub(crate) fn report_log(log: impl AsRef<[u8]>) -> Value {
    run_tool_with_input(&["report", "-", "--json"], log).parse_json()
}

/// Checks every total of the command-line contract. A key that `expected` omits must have its value for an empty log.
#[track_caller]
pub(crate) fn assert_totals(report: &Value, expected: Value) {
    let defaults = json!({
        "events": 0, "malformed": 0, "unknown": 0, "dropped": 0, "possible_loss": null,
        "unpaired_starts": 0, "unpaired_ends": 0, "migrations": {"count": 0, "bytes": 0, "ns": 0},
        "faults": {"count": 0, "ns": 0}, "evictions": {"count": 0, "ns": 0},
    });
    for (key, default) in defaults.as_object().unwrap() {
        assert_eq!(report.get(key), Some(expected.get(key).unwrap_or(default)), "{key}");
    }
}
