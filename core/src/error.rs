//! The error that every backend and service shares.

#[cfg(feature = "alloc")]
use alloc::{boxed::Box, string::String, sync::Arc};
use core::fmt;
#[cfg(feature = "std")]
use std::path::{Path, PathBuf};

/// A result with rocscope's [`Error`].
pub type Result<T, E = Error> = core::result::Result<T, E>;

macro_rules! error_kinds {
    ($($name:ident = $sentence:literal,)*) => {
        values! {
            /// The category of an error. Every crate and every backend uses the same ones.
            #[non_exhaustive]
            pub enum ErrorKind {
                $(#[doc = $sentence] $name,)*
            }
        }

        impl ErrorKind {
            #[cfg(test)]
            const ALL: &[Self] = &[$(Self::$name),*];

            /// A sentence that explains the kind.
            #[doc(alias = "get_status_string")]
            pub const fn description(self) -> &'static str {
                match self {
                    $(Self::$name => $sentence,)*
                }
            }
        }
    };
}

error_kinds! {
    NoDevice = "no AMD GPU or driver is present",
    PermissionDenied = "the process lacks a permission",
    IncompatibleDriver = "the kernel driver is too old for this",
    IncompatibleRuntime = "the runtime has a version or layout that is not supported",
    NotLoaded = "a runtime library is not loaded",
    NotSupported = "the backend or the GPU cannot do this",
    Busy = "another operation or process holds the resource",
    TimedOut = "the device did not answer in time",
    DeviceLost = "the GPU has gone away",
    OutOfResources = "a table, a buffer or a system limit is full",
    InvalidArgument = "an argument is not valid",
    ContextNotFound = "the context was destroyed, or belongs to another profiler",
    ContextNotStarted = "the context is not running",
    Conflict = "the request conflicts with a service that is configured or running",
    BufferDestroyed = "the buffer was destroyed",
    BufferFull = "a lossless buffer is full, and must be drained first",
    AgentNotFound = "no such GPU is present",
    KindNotFound = "no such kind of record exists",
    OperationNotFound = "the kind has no such operation",
    CounterNotFound = "no such counter is defined for this GPU",
    ExceedsHardware = "the counters need more registers than a block has",
    Io = "a system call failed",
    InvalidData = "the input is not valid",
}

impl fmt::Display for ErrorKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.description())
    }
}

/// An [`ErrorKind`] with the facts of one failure: a message, an error code and, with `alloc`, the name or path that it
/// concerns and its source.
///
/// ```
/// use rocscope_core::{Error, ErrorKind};
///
/// let error = Error::new(ErrorKind::PermissionDenied, "opening the device").with_path("/dev/kfd").with_code(13);
/// assert_eq!((error.kind(), error.get_errno()), (ErrorKind::PermissionDenied, Some(13)));
/// assert_eq!(error.get_path(), Some("/dev/kfd".as_ref()));
/// assert_eq!(error.to_string(), "the process lacks a permission: opening the device: /dev/kfd (code 13)");
/// ```
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Error {
    kind: ErrorKind,
    message: &'static str,
    code: Option<Code>,
    #[cfg(feature = "alloc")]
    facts: Option<Box<Facts>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Code {
    Errno(i32),
    HsaStatus(u32),
}

/// The parts of an error that need the heap.
#[cfg(feature = "alloc")]
#[derive(Debug, Clone, Default, PartialEq, Eq)]
struct Facts {
    message: Option<String>,
    name: Option<String>,
    #[cfg(feature = "std")]
    path: Option<PathBuf>,
    source: Option<Source>,
}

#[cfg(feature = "alloc")]
#[derive(Debug, Clone)]
struct Source(Arc<dyn core::error::Error + Send + Sync>);

/// An arbitrary error has no equality, so two sources are equal if their messages are.
#[cfg(feature = "alloc")]
impl PartialEq for Source {
    fn eq(&self, other: &Self) -> bool {
        use alloc::string::ToString;
        self.0.to_string() == other.0.to_string()
    }
}

#[cfg(feature = "alloc")]
impl Eq for Source {}

impl Error {
    /// Creates an error whose `message` names the operation that failed, or the remedy.
    pub const fn new(kind: ErrorKind, message: &'static str) -> Self {
        Self {
            kind,
            message,
            code: None,
            #[cfg(feature = "alloc")]
            facts: None,
        }
    }

    /// Sets the `errno` of the system call that failed.
    #[must_use]
    pub const fn with_code(mut self, errno: i32) -> Self {
        self.code = Some(Code::Errno(errno));
        self
    }

    /// Sets the `hsa_status_t` of the runtime call that failed.
    #[must_use]
    pub const fn with_hsa_status(mut self, status: u32) -> Self {
        self.code = Some(Code::HsaStatus(status));
        self
    }

    /// Returns the category.
    pub const fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// Returns the `errno` or the HSA status, whichever is set.
    pub const fn code(&self) -> Option<i32> {
        match self.code {
            Some(Code::Errno(errno)) => Some(errno),
            Some(Code::HsaStatus(status)) => Some(status.cast_signed()),
            None => None,
        }
    }

    /// Returns the `errno`, if a system call failed.
    pub const fn get_errno(&self) -> Option<i32> {
        if let Some(Code::Errno(errno)) = self.code { Some(errno) } else { None }
    }

    /// Returns the `hsa_status_t`, if a runtime call failed.
    pub const fn get_hsa_status(&self) -> Option<u32> {
        if let Some(Code::HsaStatus(status)) = self.code { Some(status) } else { None }
    }
}

#[cfg(feature = "alloc")]
impl Error {
    /// Replaces the message with one that contains values.
    #[must_use]
    pub fn with_message(mut self, message: impl Into<String>) -> Self {
        self.message = "";
        self.facts.get_or_insert_default().message = Some(message.into());
        self
    }

    /// Sets the name of the counter, function, symbol or library that the error concerns.
    #[must_use]
    pub fn with_name(mut self, name: impl Into<String>) -> Self {
        self.facts.get_or_insert_default().name = Some(name.into());
        self
    }

    /// Sets the underlying error, which [`source`](core::error::Error::source) returns and `Display` omits.
    #[must_use]
    pub fn with_source(mut self, source: impl core::error::Error + Send + Sync + 'static) -> Self {
        self.facts.get_or_insert_default().source = Some(Source(Arc::new(source)));
        self
    }

    /// Returns the name of the counter, function, symbol or library that the error concerns.
    pub fn get_name(&self) -> Option<&str> {
        self.facts.as_ref()?.name.as_deref()
    }
}

#[cfg(feature = "std")]
impl Error {
    /// Sets the file or directory that the error concerns.
    #[must_use]
    pub fn with_path(mut self, path: impl Into<PathBuf>) -> Self {
        self.facts.get_or_insert_default().path = Some(path.into());
        self
    }

    /// Returns the file or directory that the error concerns.
    pub fn get_path(&self) -> Option<&Path> {
        self.facts.as_ref()?.path.as_deref()
    }
}

impl From<ErrorKind> for Error {
    fn from(kind: ErrorKind) -> Self {
        Self::new(kind, "")
    }
}

/// Writes `KIND: MESSAGE: NAME: PATH (CODE)`, without the parts that are not set.
impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.kind.description())?;
        if !self.message.is_empty() {
            write!(f, ": {}", self.message)?;
        }
        #[cfg(feature = "alloc")]
        if let Some(facts) = &self.facts {
            for part in [&facts.message, &facts.name].into_iter().flatten() {
                write!(f, ": {part}")?;
            }
            #[cfg(feature = "std")]
            if let Some(path) = &facts.path {
                write!(f, ": {}", path.display())?;
            }
        }
        match self.code {
            Some(Code::Errno(errno)) => write!(f, " (code {errno})"),
            Some(Code::HsaStatus(status)) => write!(f, " (HSA status {status:#x})"),
            None => Ok(()),
        }
    }
}

impl core::error::Error for Error {
    #[cfg(feature = "alloc")]
    fn source(&self) -> Option<&(dyn core::error::Error + 'static)> {
        Some(&*self.facts.as_ref()?.source.as_ref()?.0)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::ErrorKind;

    #[test]
    fn each_error_kind_has_a_distinct_description() {
        let descriptions =
            ErrorKind::ALL.iter().map(|kind| kind.description()).filter(|description| description.contains(' '));
        assert_eq!(HashSet::<_>::from_iter(descriptions).len(), ErrorKind::ALL.len());
    }
}
