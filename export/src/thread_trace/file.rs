//! Reads text files, with a size limit.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use encoding_rs_io::DecodeReaderBytes;
use rocscope_core::waitcnt::{Generation, Program};

use super::error::{Cause, Error};

/// Maximum size of one file.
const MAX_FILE_BYTES: u64 = 1 << 30;
/// Number of leading bytes that are searched for a NUL byte, which identifies a binary file.
const BINARY_CHECK_BYTES: u64 = 1024;

/// Reads the assembly file at `path` and parses it with [`Program::parse`]. The path `-` means standard input.
pub fn read_assembly(path: impl AsRef<Path>, generation: Option<Generation>) -> Result<Program, Error> {
    let path = path.as_ref();
    let mut bytes = Vec::new();
    let result =
        if path == Path::new("-") { read_text(std::io::stdin(), &mut bytes) } else { read_file(path, &mut bytes) };
    result.map_err(|cause| cause.with_path(path))?;
    Program::parse(&String::from_utf8_lossy(&bytes), generation).map_err(|error| Cause::Program(error).with_path(path))
}

/// Replaces the contents of `bytes` with the text of the file at `path`.
pub(super) fn read_file(path: &Path, bytes: &mut Vec<u8>) -> Result<(), Cause> {
    let file = File::open(path)?;
    let length = file.metadata()?.len();
    if length > MAX_FILE_BYTES {
        return Err(Cause::TooLarge);
    }
    bytes.clear();
    bytes.try_reserve(length as usize).map_err(std::io::Error::from)?;
    read_text(file, bytes)
}

/// Replaces the contents of `bytes` with the text from `reader`. Text with a UTF-16 byte order mark becomes UTF-8.
fn read_text(reader: impl Read, bytes: &mut Vec<u8>) -> Result<(), Cause> {
    let mut reader = DecodeReaderBytes::new(reader);
    bytes.clear();
    reader.by_ref().take(BINARY_CHECK_BYTES).read_to_end(bytes)?;
    if bytes.contains(&0) {
        return Err(if bytes.starts_with(b"\x7fELF") { Cause::CodeObject } else { Cause::NotText });
    }
    reader.take(MAX_FILE_BYTES + 1 - BINARY_CHECK_BYTES).read_to_end(bytes)?;
    if bytes.len() as u64 > MAX_FILE_BYTES { Err(Cause::TooLarge) } else { Ok(()) }
}
