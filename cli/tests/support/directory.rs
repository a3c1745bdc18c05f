//! A temporary working directory for the tool.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use super::command::{RunCommand, create_command, create_limited_command};
use super::output::ToolOutput;

/// A temporary directory in which the tool runs. Its methods split `arguments` at spaces.
pub(crate) struct WorkingDirectory {
    directory: TempDir,
    variables: Vec<(String, String)>,
}

impl WorkingDirectory {
    pub(crate) fn new() -> Self {
        Self { directory: TempDir::new().unwrap(), variables: Vec::new() }
    }

    /// Creates a directory that contains `files`, given as names and contents.
    pub(crate) fn from_files(files: &[(&str, &[u8])]) -> Self {
        let directory = Self::new();
        for (name, contents) in files {
            directory.write_file(name, contents);
        }
        directory
    }

    /// Sets the environment variable `name` in every command.
    pub(crate) fn with_variable(mut self, name: &str, value: &str) -> Self {
        self.variables.push((name.to_owned(), value.to_owned()));
        self
    }

    pub(crate) fn as_path(&self) -> &Path {
        self.directory.path()
    }

    pub(crate) fn get_file_path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.as_path().join(name)
    }

    #[track_caller]
    pub(crate) fn read_file(&self, name: impl AsRef<Path>) -> String {
        fs::read_to_string(self.get_file_path(name)).unwrap()
    }

    /// Writes the file `name`, and creates its parent directories.
    pub(crate) fn write_file(&self, name: impl AsRef<Path>, contents: impl AsRef<[u8]>) {
        let path = self.get_file_path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
    }

    /// Returns the contents of each file by name. The directory must have no subdirectory.
    pub(crate) fn read_all_files(&self) -> BTreeMap<String, Vec<u8>> {
        let entries = fs::read_dir(self.as_path()).unwrap().map(Result::unwrap);
        entries.map(|entry| (entry.file_name().into_string().unwrap(), fs::read(entry.path()).unwrap())).collect()
    }

    pub(crate) fn create_command(&self, arguments: &str) -> Command {
        self.configure_command(create_command(arguments.split(' ')))
    }

    /// Creates a command that runs under `limits`, which are options of `ulimit` such as `-f 20`.
    pub(crate) fn create_limited_command(&self, limits: &[&str], arguments: &str) -> Command {
        self.configure_command(create_limited_command(limits, arguments.split(' ')))
    }

    pub(crate) fn run_tool(&self, arguments: &str) -> ToolOutput {
        self.create_command(arguments).run()
    }

    fn configure_command(&self, mut command: Command) -> Command {
        command.current_dir(self.as_path()).envs(self.variables.iter().cloned());
        command
    }
}
