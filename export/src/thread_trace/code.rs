//! Parses `code.json`, the disassembly of a trace.

use std::ops::Range;

use rocscope_core::waitcnt::{DisassemblyRow, Generation, Program};

use super::error::Cause;
use super::json::JsonReader;

/// Parses the contents of `code.json` with the rules of `generation`.
pub fn parse_code(json: &[u8], generation: Generation) -> Result<Program, Cause> {
    let mut json = JsonReader::new(json);
    let mut strings = String::new();
    let mut rows = None;
    json.read_object(|json, key| {
        if key != "code" {
            return json.skip_value();
        }
        let rows = rows.insert(Vec::new());
        json.read_rows(|json| {
            let text = read_string_range(json, &mut strings)?;
            json.advance_column()?;
            json.skip_value()?;
            let line = json.read_next_integer()?;
            json.advance_column()?;
            let source = read_string_range(json, &mut strings)?;
            rows.push((text, line, source, json.read_next_address()?, json.read_next_address()?));
            Ok(())
        })
    })?;
    json.finish()?;

    let rows = rows.ok_or(Cause::MissingField("code"))?;
    if rows.is_empty() {
        return Err(Cause::Empty);
    }
    let rows = rows.into_iter().map(|(text, line, source, code_object, address)| DisassemblyRow {
        line,
        text: &strings[text],
        source: &strings[source],
        code_object,
        address,
    });
    Ok(Program::from_rows(generation, rows)?)
}

/// Appends the next JSON string to `strings`, and returns its byte range there.
fn read_string_range(json: &mut JsonReader<'_>, strings: &mut String) -> Result<Range<usize>, Cause> {
    let start = strings.len();
    json.append_string(strings)?;
    Ok(start..strings.len())
}
