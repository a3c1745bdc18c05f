//! Decodes text files, with a size limit.

use std::fmt;
use std::io::{self, BufRead, BufReader, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::{Error, Result};

/// Eight times the size of ROCm's largest definition file.
const MAX_TEXT_MIB: u64 = 4;

pub(super) fn create_invalid_error(message: impl fmt::Display) -> Error {
    Error::Invalid(message.to_string())
}

/// Decodes UTF-8, or UTF-16 with a byte-order mark. The first `fill_buf` returns up to 4,096 bytes, for format
/// detection.
pub(super) fn decode_text(reader: impl Read) -> io::Result<impl BufRead> {
    let mut head = Vec::new();
    let mut rest = DecodeReaderBytesBuilder::new().strip_bom(true).build(reader);
    rest.by_ref().take(4096).read_to_end(&mut head)?;
    Ok(io::Cursor::new(head).chain(BufReader::new(rest)))
}

/// Reads a whole file. Invalid UTF-8 is replaced, because it is harmless in a comment or a description.
pub(super) fn read_text(reader: impl Read) -> Result<String> {
    let mut bytes = Vec::new();
    decode_text(reader)?.take((MAX_TEXT_MIB << 20) + 1).read_to_end(&mut bytes)?;
    if bytes.trim_ascii().is_empty() {
        return Err(create_invalid_error("the file is empty"));
    }
    if bytes.contains(&0) {
        return Err(create_invalid_error("this is not a text file: it has a NUL byte"));
    }
    if bytes.len() as u64 > MAX_TEXT_MIB << 20 {
        return Err(create_invalid_error(format_args!("the file is larger than the limit of {MAX_TEXT_MIB} MiB")));
    }
    Ok(String::from_utf8(bytes).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned()))
}
