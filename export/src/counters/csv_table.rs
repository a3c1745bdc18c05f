//! Reads CSV files by column name.

use std::fmt;
use std::io::{self, BufRead, Read};

use csv::StringRecord;

use super::text::create_invalid_error;
use crate::Result;

/// A row contains a kernel's name, which can be tens of kilobytes long for C++ templates.
const MAX_ROW_MIB: u64 = 4;

/// A CSV file with a header.
pub(super) struct CsvTable<R> {
    /// The limit of its outer `Take` is reset before each row.
    reader: csv::Reader<io::Take<io::Chain<io::Take<io::Repeat>, R>>>,
    header: StringRecord,
    file_description: &'static str,
}

impl<R: BufRead> CsvTable<R> {
    /// Reads the header. Lines above the first one that contains `key_column`, such as a title, are skipped.
    pub(super) fn new(mut text: R, key_column: &str, file_description: &'static str) -> Result<Self> {
        let skipped_line_count = skip_to_header(&mut text, key_column)?;
        // A spreadsheet may have saved it with another separator.
        let delimiter =
            text.fill_buf()?.trim_ascii_start().iter().find(|byte| b",;\t".contains(byte)).map_or(b',', |&byte| byte);
        // Empty lines replace the skipped ones, so that line numbers stay correct.
        let text = io::repeat(b'\n').take(skipped_line_count).chain(text);
        let reader =
            csv::ReaderBuilder::new().delimiter(delimiter).has_headers(false).flexible(true).from_reader(text.take(0));
        let mut table = Self { reader, header: StringRecord::new(), file_description };
        let mut header = StringRecord::new();
        if !table.read_nonempty_row(&mut header)? {
            return Err(create_invalid_error("the file is empty"));
        }
        header.trim();
        Ok(Self { header, ..table })
    }

    pub(super) fn get_header(&self) -> &StringRecord {
        &self.header
    }

    pub(super) fn find_column(&self, name: &str) -> Option<usize> {
        self.header.iter().position(|title| normalize_title(title) == normalize_title(name))
    }

    pub(super) fn require_column(&self, name: &str) -> Result<usize> {
        let describe_missing = || format!("not {}: its header has no column {name}", self.file_description);
        self.find_column(name).ok_or_else(|| create_invalid_error(describe_missing()))
    }

    /// Reads the next row, which must have a field for each column. Repeated headers, from concatenated files, are
    /// skipped.
    pub(super) fn read_row(&mut self, row: &mut StringRecord) -> Result<bool> {
        while self.read_nonempty_row(row)? {
            let field_count = row.len();
            let column_count = self.header.len();
            if field_count < column_count || row.iter().skip(column_count).any(|field| !field.trim().is_empty()) {
                return Err(create_row_error(
                    row,
                    format_args!("the row has {field_count} fields, but there are {column_count} columns"),
                ));
            }
            if !row.iter().zip(&self.header).all(|(field, title)| field.trim() == title) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn read_nonempty_row(&mut self, row: &mut StringRecord) -> Result<bool> {
        loop {
            self.reader.get_mut().set_limit(MAX_ROW_MIB << 20);
            let has_row = self.reader.read_record(row).map_err(create_invalid_error)?;
            if self.reader.get_ref().limit() == 0 {
                return Err(create_row_error(
                    row,
                    format_args!("the row is longer than the limit of {MAX_ROW_MIB} MiB"),
                ));
            }
            if !has_row || row.iter().any(|field| !field.trim().is_empty()) {
                return Ok(has_row);
            }
        }
    }
}

/// Converts `Counter Name` and `Counter_Name` to `counter_name`.
pub(super) fn normalize_title(title: &str) -> String {
    title.to_ascii_lowercase().replace(' ', "_")
}

/// Consumes the lines before the first buffered line that contains `key_column`, if any does, and returns their count.
fn skip_to_header(text: &mut impl BufRead, key_column: &str) -> io::Result<u64> {
    let key = normalize_title(key_column);
    let mut offset = 0;
    for (line, line_index) in text.fill_buf()?.split_inclusive(|&byte| byte == b'\n').zip(0..) {
        if normalize_title(&String::from_utf8_lossy(line)).contains(&key) {
            text.consume(offset);
            return Ok(line_index);
        }
        offset += line.len();
    }
    Ok(0)
}

pub(super) fn create_row_error(row: &StringRecord, message: impl fmt::Display) -> crate::Error {
    create_invalid_error(format_args!("line {}: {message}", row.position().map_or(0, csv::Position::line)))
}

/// Parses the field in `column`. An error names the line and the column's `title`.
pub(super) fn parse_number<T: std::str::FromStr>(row: &StringRecord, column: usize, title: &str) -> Result<T> {
    let field = row[column].trim();
    field
        .parse()
        .map_err(|_| create_row_error(row, format_args!("{title} is \"{field:.40}\", which is not a plain number")))
}

/// Parses an integer, also in a spreadsheet's form (`12.0`, `1.2E+01`). Returns `None` for a fraction, a negative
/// number, or a number near 2^53 or above in that form, which has lost digits.
pub(super) fn parse_integer(row: &StringRecord, column: usize, title: &str) -> Result<Option<u64>> {
    if let Ok(integer) = row[column].trim().parse() {
        return Ok(Some(integer));
    }
    let number: f64 = parse_number(row, column, title)?;
    Ok(if (0.0..9e15).contains(&number) && number.fract() == 0.0 { Some(number as u64) } else { None })
}

/// Parses an integer that must fit `T`.
pub(super) fn parse_id<T: TryFrom<u64>>(row: &StringRecord, column: usize, title: &str) -> Result<T> {
    let id = parse_integer(row, column, title)?.and_then(|id| id.try_into().ok());
    id.ok_or_else(|| create_row_error(row, format_args!("{title} is out of range")))
}
