//! The error of reading and writing files.

use std::io;
use std::path::{Path, PathBuf};

use rocscope_core::ErrorKind;

/// A result with this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure to read or write a file.
///
/// ```
/// use rocscope_core::{ErrorKind, PageSize};
/// use rocscope_export::Input;
///
/// let error = Input::open("/absent/run.rscap", PageSize::DEFAULT).unwrap_err();
/// assert_eq!((error.kind(), error.get_errno()), (ErrorKind::Io, Some(2)));
/// assert_eq!(error.get_path(), Some("/absent/run.rscap".as_ref()));
/// ```
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A read or a write failed. A full disk is [`io::ErrorKind::StorageFull`].
    #[error(transparent)]
    Io(#[from] io::Error),
    /// The file has a format version that a later release introduced.
    #[error("this is a {format} of version {found}, and this release reads up to version {supported}: update rocscope")]
    NewerVersion {
        /// The name of the format.
        format: &'static str,
        /// The file's version.
        found: u32,
        /// The newest version that this release reads.
        supported: u32,
    },
    /// The file is not in a supported format, or its contents are invalid.
    #[error("{0}")]
    Invalid(String),
    /// The request is invalid, such as an output that is also an input.
    #[error("{0}")]
    Refused(String),
    /// SQLite failed. The value is a `rusqlite::Error`.
    #[error("SQLite: {0}")]
    Database(Box<dyn std::error::Error + Send + Sync>),
    /// The profiler or its backend failed.
    #[error(transparent)]
    Core(#[from] rocscope_core::Error),
    /// A counter is not defined, or cannot be counted or evaluated.
    #[error(transparent)]
    Counter(#[from] rocscope_core::counters::CounterError),
    /// Another error, with the file that it concerns.
    #[error("{}: {error}", path.display())]
    File {
        /// The file's path.
        path: PathBuf,
        /// The failure.
        error: Box<Self>,
    },
}

impl Error {
    /// Returns the category.
    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::Io(error) => match error.kind() {
                io::ErrorKind::PermissionDenied => ErrorKind::PermissionDenied,
                io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => ErrorKind::OutOfResources,
                _ => ErrorKind::Io,
            },
            Self::NewerVersion { .. } => ErrorKind::NotSupported,
            Self::Invalid(_) => ErrorKind::InvalidData,
            Self::Refused(_) => ErrorKind::InvalidArgument,
            Self::Database(_) => ErrorKind::Io,
            Self::Core(error) => error.kind(),
            Self::Counter(error) => error.kind(),
            Self::File { error, .. } => error.kind(),
        }
    }

    /// Sets the file that the error concerns, unless the error has one.
    #[must_use]
    pub(crate) fn with_path(self, path: impl Into<PathBuf>) -> Self {
        if self.get_path().is_some() { self } else { Self::File { path: path.into(), error: Box::new(self) } }
    }

    /// Returns the file that the error concerns.
    pub fn get_path(&self) -> Option<&Path> {
        match self {
            Self::File { path, .. } => Some(path),
            Self::Core(error) => error.get_path(),
            _ => None,
        }
    }

    /// Returns the `errno`, if a system call failed.
    pub fn get_errno(&self) -> Option<i32> {
        match self {
            Self::Io(error) => error.raw_os_error(),
            Self::Core(error) => error.get_errno(),
            Self::File { error, .. } => error.get_errno(),
            _ => None,
        }
    }

    pub(crate) fn not_built(feature: &str) -> Self {
        Self::Refused(format!("this format needs the feature `{feature}` of rocscope-export"))
    }
}
