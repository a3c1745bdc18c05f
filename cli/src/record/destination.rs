//! The capture's file. It is opened before the command starts, and truncated only after that.

use std::fmt;
use std::fs::{self, File, TryLockError};
use std::io::{self, IsTerminal, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use anyhow::{Context, bail};

use super::file_name::FileName;

pub(super) struct Destination {
    file: File,
    /// `None` for standard output.
    path: Option<PathBuf>,
    /// Whether this run created the file and has not written it. Such a file is removed on drop.
    is_unused: bool,
}

impl Destination {
    /// Opens and locks the file, and checks that it is writable.
    pub(super) fn reserve_file(name: &FileName) -> anyhow::Result<Self> {
        let destination = if name.is_stdout() {
            Self { file: io::stdout().as_fd().try_clone_to_owned()?.into(), path: None, is_unused: false }
        } else {
            Self::open_file(name).with_context(|| format!("cannot write {}", name.path.display()))?
        };
        if destination.file.is_terminal() {
            bail!("a capture is binary, and {destination} is a terminal");
        }
        Ok(destination)
    }

    fn open_file(name: &FileName) -> anyhow::Result<Self> {
        let path = &name.path;
        if name.has_directory_placeholder
            && let Some(directory) = path.parent()
        {
            fs::create_dir_all(directory)?;
        }
        let is_new = path.symlink_metadata().is_err();
        let mut file = File::options().write(true).create(true).truncate(false).open(path)?;
        let metadata = file.metadata()?;
        if !metadata.is_file() {
            _ = file.write(&[])?;
            return Ok(Self { file, path: Some(path.clone()), is_unused: false });
        }
        // Some cluster file systems have no locks, so only a lock that another process holds is an error.
        if let Err(TryLockError::WouldBlock) = file.try_lock() {
            bail!("another rocscope is writing it; put {{rank}}, or {{host}} and {{pid}}, in the name");
        }
        let destination = Self { file, path: Some(path.clone()), is_unused: is_new };
        if metadata.len() == 0 {
            // This detects a full disk before the command starts.
            destination.file.write_all_at(&[0], 0)?;
            destination.file.set_len(0)?;
        }
        Ok(destination)
    }

    /// Prevents the removal of the file, which another process has written.
    pub(super) fn keep_file(&mut self) {
        self.is_unused = false;
    }

    /// In a forked child, closes the inherited descriptor, so that the child no longer holds the lock.
    pub(super) fn close_file(&mut self) {
        if let Ok(null) = File::open("/dev/null") {
            self.file = null;
        }
    }

    /// Truncates the file, and returns a handle for writing the capture.
    pub(super) fn truncate_file(&mut self) -> io::Result<File> {
        self.is_unused = false;
        if self.path.is_some() && self.file.metadata()?.len() > 0 {
            self.file.set_len(0)?;
        }
        self.file.try_clone()
    }
}

impl AsFd for Destination {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.file.as_fd()
    }
}

impl Drop for Destination {
    fn drop(&mut self) {
        if self.is_unused
            && let Some(path) = &self.path
        {
            _ = fs::remove_file(path);
        }
    }
}

impl fmt::Display for Destination {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.path {
            Some(path) => path.display().fmt(f),
            None => f.write_str("standard output"),
        }
    }
}
