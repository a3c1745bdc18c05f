//! Runs subcommands of `rocscope counters`.

use std::fs;
use std::process::Command;

use serde_json::Value;

use crate::support::{RunCommand, ToolOutput, WorkingDirectory};

/// Creates a working directory with the files of `data/`.
pub(crate) fn create_directory() -> WorkingDirectory {
    let directory = WorkingDirectory::new().with_variable("ROCM_PATH", "rocm");
    for entry in fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/counters/data")).unwrap() {
        let entry = entry.unwrap();
        directory.write_file(entry.file_name(), fs::read(entry.path()).unwrap());
    }
    // This file is found before any installed ROCm and has an unsupported format, so the built-in catalogue is used.
    directory.write_file("rocm/share/rocprofiler-sdk/basic_counters.xml", "<gfx8 base=\"gfx8\">");
    directory
}

pub(crate) fn create_counters_command(directory: &WorkingDirectory, arguments: &str) -> Command {
    directory.create_command(&format!("counters {arguments}"))
}

pub(crate) fn run_counters(directory: &WorkingDirectory, arguments: &str) -> ToolOutput {
    create_counters_command(directory, arguments).run()
}

#[track_caller]
pub(crate) fn run_json(directory: &WorkingDirectory, arguments: &str) -> Value {
    run_counters(directory, &format!("{arguments} --json")).parse_json()
}

/// Asserts that the result is the same if `file_name` has a byte-order mark and CRLF, in UTF-16 and in UTF-8.
#[track_caller]
pub(crate) fn assert_windows_encodings_match(directory: &WorkingDirectory, file_name: &str, arguments: &str) {
    let expected = run_json(directory, arguments);
    let text = format!("\u{feff}\r\n{}\r\n", directory.read_file(file_name).replace('\n', "\r\n"));
    for bytes in [text.encode_utf16().flat_map(u16::to_le_bytes).collect(), text.into_bytes()] {
        directory.write_file(file_name, bytes);
        assert_eq!(run_json(directory, arguments), expected, "{file_name}");
    }
}
