//! Messages on standard error.

use std::fmt;
use std::io::{self, Write};

use rocscope_core::Printable;

/// Prints on standard error in one write, so that the lines of several ranks do not interleave. A failure is ignored,
/// because a closed terminal must not end a recording.
pub(crate) fn print_message(message: fmt::Arguments<'_>) {
    _ = io::stderr().write_all(format!("rocscope: {}\n", Printable(message).keeping_newlines()).as_bytes());
}

/// Formats `number` and `noun`, as in `1 wave` and `2000 waves`. It does not group the digits.
pub(crate) fn format_count(number: impl fmt::Display, noun: &str) -> String {
    let number = number.to_string();
    format!("{number} {noun}{}", if number == "1" { "" } else { "s" })
}

/// Whether `error` is a write to a closed pipe. That is not a failure, as in `rocscope report x | head`.
pub(crate) fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.chain().any(|cause| {
        let io_kind = cause.downcast_ref::<io::Error>().map(io::Error::kind);
        let kind = io_kind.or_else(|| cause.downcast_ref::<serde_json::Error>()?.io_error_kind());
        kind == Some(io::ErrorKind::BrokenPipe)
    })
}
