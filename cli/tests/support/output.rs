//! The output of a finished command, and assertions on it.

use std::process::{ExitStatus, Output};

use serde_json::Value;

/// The exit status and the captured output of a command.
#[derive(Debug)]
pub(crate) struct ToolOutput {
    pub(crate) status: ExitStatus,
    /// Standard output, with invalid UTF-8 replaced.
    pub(crate) stdout: String,
    /// Standard output, unmodified.
    pub(crate) stdout_bytes: Vec<u8>,
    /// Standard error, with invalid UTF-8 replaced.
    pub(crate) stderr: String,
}

impl From<Output> for ToolOutput {
    fn from(output: Output) -> Self {
        Self {
            status: output.status,
            stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
            stdout_bytes: output.stdout,
            stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
        }
    }
}

impl ToolOutput {
    /// Asserts that the exit code is `expected_code`.
    #[track_caller]
    pub(crate) fn expect_exit_code(self, expected_code: i32) -> Self {
        self.assert_exit_code(expected_code);
        self
    }

    /// Asserts that the exit code is 0.
    #[track_caller]
    pub(crate) fn expect_success(self) -> Self {
        self.expect_exit_code(0)
    }

    /// Returns standard output, and asserts that it is valid UTF-8 and that the exit code is 0.
    #[track_caller]
    pub(crate) fn get_text(&self) -> &str {
        self.assert_exit_code(0);
        str::from_utf8(&self.stdout_bytes).unwrap()
    }

    /// Parses standard output as one JSON value, and asserts that the exit code is 0.
    #[track_caller]
    pub(crate) fn parse_json(&self) -> Value {
        serde_json::from_str(self.get_text()).unwrap()
    }

    /// Parses standard output as a sequence of JSON values, and asserts that the exit code is 0.
    #[track_caller]
    pub(crate) fn parse_json_lines(&self) -> Vec<Value> {
        serde_json::Deserializer::from_str(self.get_text()).into_iter().map(Result::unwrap).collect()
    }

    /// Asserts that the exit code is `expected_code`, standard output is empty and standard error contains `message`.
    #[track_caller]
    pub(crate) fn assert_failure(&self, expected_code: i32, message: &str) {
        self.assert_exit_code(expected_code);
        assert_eq!(self.stdout, "", "{}", self.stderr);
        self.assert_stderr_contains(message);
    }

    #[track_caller]
    pub(crate) fn assert_stderr_contains(&self, message: &str) {
        assert!(self.stderr.contains(message), "standard error does not contain {message:?}:\n{}", self.stderr);
    }

    /// Asserts that a line of standard output equals `expected`, with each run of whitespace read as one space.
    #[track_caller]
    pub(crate) fn assert_line(&self, expected: &str) {
        assert!(self.normalize_lines().any(|line| line == expected), "no line {expected:?} in\n{}", self.stdout);
    }

    /// Asserts that the exit code is 0 and that a line of standard output starts with `prefix`, with each run of
    /// whitespace read as one space.
    #[track_caller]
    pub(crate) fn assert_line_prefix(&self, prefix: &str) {
        self.assert_exit_code(0);
        assert!(self.normalize_lines().any(|line| line.starts_with(prefix)), "no line {prefix:?} in\n{}", self.stdout);
    }

    /// Asserts that the exit code is 0, and that no line of standard output exceeds 100 columns or has a control
    /// character.
    #[track_caller]
    pub(crate) fn assert_fits_terminal(&self) {
        for line in self.get_text().split('\n') {
            assert!(console::measure_text_width(line) <= 100 && !line.contains(char::is_control), "{line:?}");
        }
    }

    #[track_caller]
    fn assert_exit_code(&self, expected_code: i32) {
        assert_eq!(self.status.code(), Some(expected_code), "{}\n{}{}", self.status, self.stdout, self.stderr);
    }

    fn normalize_lines(&self) -> impl Iterator<Item = String> {
        self.stdout.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" "))
    }
}
