//! Runs the built tool, and reads its captures.

use std::fs;
use std::io::{BufRead, BufReader, Read};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, ChildStderr, Command, Stdio};

use rocscope_core::summary::Totals;
use rocscope_core::{PageSize, Pid, Record};
use rocscope_export::{Ending, Header, Input, Item};
use rocscope_tests::wait_until;

pub(super) const CAPTURE_PATH: &str = "out.rscap";

/// The user and the namespaces in which a program runs.
#[derive(Debug, Clone, Copy)]
pub(super) enum Identity {
    Root,
    User,
    /// The root of new user and pid namespaces, as in a rootless container.
    RootlessContainer,
    /// The host's root in a new pid namespace.
    PrivilegedContainer,
}

impl Identity {
    pub(super) const ALL: [Self; 4] = [Self::Root, Self::User, Self::RootlessContainer, Self::PrivilegedContainer];

    pub(super) fn create_command(self, program: &str) -> Command {
        let unshare_prefix: &[_] = match self {
            Self::Root | Self::User => &[],
            Self::RootlessContainer => &["unshare", "--map-root-user", "--pid", "--fork", "--mount-proc"],
            Self::PrivilegedContainer => &["unshare", "--pid", "--fork", "--mount-proc"],
        };
        let command_line = [unshare_prefix, &[program]].concat();
        let mut command = Command::new(command_line[0]);
        command.args(&command_line[1..]);
        if matches!(self, Self::User | Self::RootlessContainer) {
            command.uid(1000).gid(1000);
        }
        command
    }

    /// Removes [`CAPTURE_PATH`], and returns a `rocscope record` command that writes it.
    pub(super) fn create_record_command(self, arguments: &[&str]) -> Command {
        _ = fs::remove_file(CAPTURE_PATH);
        let mut command = self.create_command("rocscope");
        command.args(["record", "-o", CAPTURE_PATH]).args(arguments);
        command
    }

    pub(super) fn create_record_script_command(self, script: &str) -> Command {
        self.create_record_command(&["--", "sh", "-c", script])
    }
}

#[derive(Debug)]
pub(super) struct ProcessOutput {
    pub(super) status: Option<i32>,
    pub(super) stdout: String,
    pub(super) stderr: String,
}

impl ProcessOutput {
    #[track_caller]
    pub(super) fn assert_exit(self, status: i32, message: &str) -> Self {
        assert!(
            self.status == Some(status) && self.stderr.contains(message),
            "expected exit status {status} and {message:?} in stderr, found {self:#?}"
        );
        self
    }
}

pub(super) fn run_command(command: &mut Command) -> ProcessOutput {
    let output = command.output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    ProcessOutput { status: output.status.code(), stdout, stderr }
}

/// A child process that runs concurrently with the test, and is killed on drop.
pub(super) struct BackgroundProcess {
    pub(super) child: Child,
    stderr: BufReader<ChildStderr>,
}

impl BackgroundProcess {
    pub(super) fn spawn(command: &mut Command) -> Self {
        let mut child = command.stderr(Stdio::piped()).spawn().unwrap();
        Self { stderr: BufReader::new(child.stderr.take().unwrap()), child }
    }

    /// Reads the next line of standard error, and asserts that it contains `message`.
    #[track_caller]
    pub(super) fn expect_line(mut self, message: &str) -> Self {
        let mut line = String::new();
        self.stderr.read_line(&mut line).unwrap();
        assert!(line.contains(message), "expected {message:?} in the line {line:?}");
        self
    }

    pub(super) fn send_signal(&self, name: &str) {
        assert!(super::rig::is_script_successful(&format!("kill -{name} {}", self.child.id())));
    }

    pub(super) fn wait_for_exit(mut self) -> ProcessOutput {
        wait_until(|| self.child.try_wait().unwrap().is_some());
        let mut stderr = String::new();
        self.stderr.read_to_string(&mut stderr).unwrap();
        ProcessOutput { status: self.child.wait().unwrap().code(), stdout: String::new(), stderr }
    }
}

impl Drop for BackgroundProcess {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

#[derive(Debug, Default)]
pub(super) struct Capture {
    pub(super) header: Header,
    pub(super) records: Vec<Record>,
    pub(super) ending: Ending,
}

impl Capture {
    /// Reads [`CAPTURE_PATH`], and asserts that it is complete.
    #[track_caller]
    pub(super) fn read_complete() -> Self {
        let capture = Self::read(CAPTURE_PATH);
        assert_eq!(capture.ending, Ending::Complete);
        capture
    }

    pub(super) fn read(path: impl AsRef<Path>) -> Self {
        let mut input = Input::open(path, PageSize::DEFAULT).unwrap();
        let mut capture = Self::default();
        while let Some(item) = input.read().unwrap() {
            match item {
                Item::Begin(header) => capture.header = header.clone(),
                Item::Records(records) => capture.records.extend_from_slice(records),
                Item::End(ending) => capture.ending = ending,
                _ => {}
            }
        }
        capture
    }

    pub(super) fn compute_totals(&self) -> Totals {
        Totals::of(&self.records)
    }

    /// Returns the pid of each paired eviction.
    pub(super) fn list_evicted_pids(&self) -> Vec<Pid> {
        self.records.iter().filter(|record| matches!(record, Record::Eviction(_))).filter_map(Record::pid).collect()
    }
}
