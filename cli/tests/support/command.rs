//! Builds and runs commands.

use std::env;
use std::ffi::OsStr;
use std::io::{ErrorKind, Write};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::thread;

use rocscope_tests::simulated::Device;

use super::output::ToolOutput;

/// Variables of the developer's environment that would change the tool's output.
const REMOVED_VARIABLES: [&str; 2] = ["CLICOLOR_FORCE", "ROCPROFILER_METRICS_PATH"];

/// Returns the executable under test. `ROCSCOPE_TESTED_TOOL` selects another build, such as a release build.
pub(crate) fn get_tool_path() -> PathBuf {
    env::var_os("ROCSCOPE_TESTED_TOOL").unwrap_or_else(|| env!("CARGO_BIN_EXE_rocscope").into()).into()
}

/// Creates a command that runs the tool with `arguments`.
pub(crate) fn create_command(arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> Command {
    let mut command = create_clean_command(get_tool_path());
    command.args(arguments);
    command
}

/// Creates a command that runs the tool with `arguments` under `limits`, which are options of `ulimit` such as `-f 20`.
pub(crate) fn create_limited_command(limits: &[&str], arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> Command {
    let ulimit_commands: String = limits.iter().map(|limit| format!("ulimit {limit}; ")).collect();
    let mut command = create_clean_command("sh");
    command.arg("-c").arg(ulimit_commands + r#"exec "$0" "$@""#).arg(get_tool_path()).args(arguments);
    command
}

/// Creates a command that runs the tool with `arguments` on the simulated `device`, in the device's directory.
pub(crate) fn create_device_command(device: &Device, arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> Command {
    let mut command = device.create_command(device.adapt_executable(get_tool_path()));
    command.args(arguments).current_dir(device.get_directory());
    command
}

fn create_clean_command(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    for name in REMOVED_VARIABLES {
        command.env_remove(name);
    }
    command
}

/// Runs a [`Command`] and captures its output.
pub(crate) trait RunCommand {
    /// Runs the command until it exits. Standard streams that the caller has redirected stay redirected.
    fn run(&mut self) -> ToolOutput;

    /// Runs the command until it exits, with `input` as its standard input.
    fn run_with_input(&mut self, input: impl AsRef<[u8]>) -> ToolOutput;

    /// Starts the command with a pipe for each standard stream.
    fn spawn_piped(&mut self) -> Child;
}

impl RunCommand for Command {
    fn run(&mut self) -> ToolOutput {
        self.output().unwrap().into()
    }

    fn run_with_input(&mut self, input: impl AsRef<[u8]>) -> ToolOutput {
        let input = input.as_ref();
        let mut child = self.spawn_piped();
        let mut stdin = child.stdin.take().unwrap();
        thread::scope(|scope| {
            // A separate thread writes, because the child can fill its output pipes before it has read all of `input`.
            scope.spawn(move || {
                if let Err(error) = stdin.write_all(input) {
                    assert_eq!(error.kind(), ErrorKind::BrokenPipe);
                }
            });
            child.wait_with_output().unwrap().into()
        })
    }

    fn spawn_piped(&mut self) -> Child {
        self.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    }
}
