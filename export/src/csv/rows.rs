//! The formatting of cells and rows, for every CSV table.
//!
//! It quotes with `csv_core`, because `csv` has a cost for each cell and most of our cells are empty.

use std::fmt::Write as _;
use std::io::{BufWriter, Write};
use std::mem;

use csv_core::{QuoteStyle, WriterBuilder};
use rocscope_core::Printable;

use crate::Result;

/// A table being written. Its header is written with the first row or at the end, so that a refused table has no output.
pub(super) struct Rows<W: Write> {
    output: BufWriter<W>,
    header: Option<Vec<u8>>,
    pub(super) row: Row,
}

impl<W: Write> Rows<W> {
    pub(super) fn new<'a>(output: W, quoting: QuoteStyle, header: impl Iterator<Item = &'a str>) -> Self {
        let quoting = WriterBuilder::new().quote_style(quoting).build();
        let mut row = Row { line: Vec::new(), cell_count: 0, quoting, scratch: String::new() };
        for name in header {
            row.write_keyword(name);
        }
        row.end_line();
        Self { output: BufWriter::with_capacity(128 << 10, output), header: Some(mem::take(&mut row.line)), row }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.header.is_some()
    }

    #[inline]
    pub(super) fn end_row(&mut self) -> Result<()> {
        self.write_header()?;
        self.row.end_line();
        let written = self.output.write_all(&self.row.line);
        self.row.line.clear();
        Ok(written?)
    }

    pub(super) fn finish(&mut self) -> Result<()> {
        self.write_header()?;
        Ok(self.output.flush()?)
    }

    #[inline]
    fn write_header(&mut self) -> Result<()> {
        if let Some(header) = self.header.take() {
            self.output.write_all(&header)?;
        }
        Ok(())
    }
}

pub(super) struct Row {
    /// The completed cells, each with a comma after it.
    line: Vec<u8>,
    cell_count: usize,
    quoting: csv_core::Writer,
    scratch: String,
}

impl Row {
    /// Leaves the cells before `column` empty.
    #[inline]
    pub(super) fn skip_to_column(&mut self, column: usize) -> &mut Self {
        self.line.resize(self.line.len() + column.saturating_sub(self.cell_count), b',');
        self.cell_count = self.cell_count.max(column);
        self
    }

    #[inline]
    pub(super) fn write_keyword(&mut self, word: &str) {
        if self.quoting.should_quote(word.as_bytes()) {
            // The buffer is filled with quotes, so the escaped text has one on each side.
            let start = self.line.len() + 1;
            self.line.resize(start + 2 * word.len() + 1, b'"');
            let (_, _, written) = csv_core::quote(word.as_bytes(), &mut self.line[start..], b'"', b'\\', true);
            self.line.truncate(start + written + 1);
            self.write_unquoted("");
        } else {
            self.write_unquoted(word);
        }
    }

    #[inline]
    pub(super) fn write_integer(&mut self, number: impl itoa::Integer) {
        self.write_unquoted(itoa::Buffer::new().format(number));
    }

    /// Writes the shortest digits that parse to `value`. Most counters are whole numbers, which get no decimal point.
    pub(super) fn write_real(&mut self, value: f64) {
        if value.abs() < 1e16 && value as i64 as f64 == value {
            self.write_integer(value as i64);
        } else {
            self.write_formatted(format_args!("{value:?}"));
        }
    }

    /// Writes untrusted text so that no spreadsheet or terminal interprets it.
    pub(super) fn write_text(&mut self, text: &str) {
        let guard = if text.trim_start().starts_with(['=', '+', '-', '@']) { "'" } else { "" };
        // With no early exit this is vectorised, and a kernel's name can run to thousands of bytes.
        if text.bytes().fold(guard.is_empty(), |plain, byte| plain & matches!(byte, b' '..=b'~')) {
            self.write_keyword(text);
        } else {
            self.write_formatted(format_args!("{guard}{}", Printable(text).keeping_newlines()));
        }
    }

    pub(super) fn write_formatted(&mut self, text: std::fmt::Arguments<'_>) {
        let mut scratch = mem::take(&mut self.scratch);
        scratch.clear();
        scratch.write_fmt(text).expect("writing to a `String` cannot fail");
        self.write_keyword(&scratch);
        self.scratch = scratch;
    }

    #[inline]
    fn write_unquoted(&mut self, cell: &str) {
        self.line.extend_from_slice(cell.as_bytes());
        self.line.push(b',');
        self.cell_count += 1;
    }

    fn end_line(&mut self) {
        self.line.pop();
        self.line.push(b'\n');
        self.cell_count = 0;
    }
}
