//! Opens the input files of the counter commands.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use anyhow::Context;

/// Calls `parse` on the file at `path`, or on standard input for `-`. An error names the file.
pub(super) fn parse_input<T>(
    path: &Path,
    parse: impl FnOnce(Box<dyn Read>) -> rocscope_export::Result<T>,
) -> anyhow::Result<T> {
    if path == Path::new("-") {
        return parse(Box::new(io::stdin())).context("standard input");
    }
    let file = File::open(path).with_context(|| path.display().to_string())?;
    parse(Box::new(file)).with_context(|| path.display().to_string())
}
