//! Converts the errors of system calls to the core's [`Error`].

use std::io;

use rocscope_core::{Error, ErrorKind};
use rustix::io::Errno;

/// Converts `cause` by the usual meaning of its `errno`. `operation` names what failed.
pub(crate) fn convert_os_error(cause: impl Into<io::Error>, operation: &'static str) -> Error {
    let cause = cause.into();
    let kind = match Errno::from_io_error(&cause) {
        Some(Errno::ACCESS | Errno::PERM) => ErrorKind::PermissionDenied,
        Some(Errno::MFILE | Errno::NFILE | Errno::NOMEM | Errno::NOSPC | Errno::TOOMANYREFS) => {
            ErrorKind::OutOfResources
        }
        Some(Errno::NODEV) => ErrorKind::DeviceLost,
        _ => ErrorKind::Io,
    };
    attach_cause(Error::new(kind, operation), cause)
}

/// Adds the `errno` of `cause` to `error`. A `cause` with no `errno` becomes the source.
pub(crate) fn attach_cause(error: Error, cause: io::Error) -> Error {
    match cause.raw_os_error() {
        Some(errno) => error.with_code(errno),
        None => error.with_source(cause),
    }
}
