//! The file names of the captures of one run.

use std::fs::{self, File};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::{fmt, io};

use anyhow::Context;
use rocscope_core::Pid;

use super::protocol::ProcessReport;

/// The capture of process `pid` beside `output`: `run-PID.rscap` for `run.rscap`, or `run-PID-N.rscap`.
pub(super) fn get_sibling_path(output: &Path, pid: impl fmt::Display, attempt: u64) -> PathBuf {
    let mut name = output.file_stem().unwrap_or_default().to_owned();
    name.push(if attempt == 0 { format!("-{pid}.rscap") } else { format!("-{pid}-{attempt}.rscap") });
    output.with_file_name(name)
}

/// Creates and locks a new capture beside `output`, with no wider permissions than `mode`.
pub(super) fn create_sibling_capture(output: &Path, pid: Pid, mode: u32) -> anyhow::Result<(PathBuf, File)> {
    let mut attempt = 0;
    loop {
        let path = get_sibling_path(output, pid, attempt);
        match File::options().write(true).create_new(true).mode(mode).open(&path) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => attempt += 1,
            result => {
                let file = result.with_context(|| format!("cannot write {}", path.display()))?;
                // Some cluster file systems have no locks.
                _ = file.try_lock();
                return Ok((path, file));
            }
        }
    }
}

/// The permissions for the captures beside `output`.
pub(super) fn get_sibling_mode(output: &Path) -> u32 {
    const DEFAULT_MODE: u32 = 0o666;
    match fs::metadata(output) {
        Ok(metadata) if metadata.is_file() => metadata.permissions().mode() & DEFAULT_MODE,
        _ => DEFAULT_MODE,
    }
}

/// If no capture is named `output`, renames the run's only capture to it, provided that it is finished: a later run
/// may reuse that name. Otherwise it removes `output`, so that an earlier run's capture is not mistaken for this run's.
pub(super) fn assign_output_name(processes: &mut [ProcessReport], output: &Path) {
    let Ok(metadata) = output.symlink_metadata() else { return };
    if !metadata.is_file() || processes.iter().any(|process| process.capture.as_deref() == Some(output)) {
        return;
    }
    let mut with_capture = processes.iter_mut().filter(|process| process.capture.is_some());
    if let (Some(ProcessReport { capture: Some(path), is_finished: true, .. }), None) =
        (with_capture.next(), with_capture.next())
        && fs::rename(&*path, output).is_ok()
    {
        _ = fs::set_permissions(output, metadata.permissions());
        *path = output.into();
    } else {
        _ = fs::remove_file(output);
    }
}
