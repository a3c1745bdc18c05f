//! Lays out headings, paragraphs and tables. All text passes through here, which escapes its control characters.

use std::fmt::Display;

use console::{Alignment, measure_text_width, pad_str, style};
use rocscope_core::Printable;
use rocscope_core::summary::Quantity;

const INDENT: &str = "  ";
const COLUMN_SEPARATOR: &str = "  ";

/// The minimum width of a truncated name column.
const MIN_NAME_WIDTH: usize = 12;

/// Creates the cells of a row from values that implement `Display`.
macro_rules! cells {
    ($($cell:expr),* $(,)?) => { vec![$($cell.to_string()),*] };
}
pub(super) use cells;

pub(super) struct Page {
    pub(super) lines: Vec<String>,
    pub(super) width: usize,
    /// The row limit of a truncated table.
    pub(super) max_rows: usize,
}

impl Page {
    pub(super) fn new(width: usize, max_rows: usize) -> Self {
        Self { lines: Vec::new(), width, max_rows }
    }

    /// Starts a section. `note` follows the title.
    pub(super) fn add_heading(&mut self, title: &str, note: &str) {
        if !self.lines.is_empty() {
            self.lines.push(String::new());
        }
        let note = truncate_middle(
            &Printable(note).to_string(),
            self.width.saturating_sub(title.len() + COLUMN_SEPARATOR.len()),
        );
        let note = if note.is_empty() { note } else { format!("{COLUMN_SEPARATOR}{}", style(note).dim()) };
        self.lines.push(format!("{}{note}", style(title).bold()));
    }

    pub(super) fn add_paragraph(&mut self, text: impl Display) {
        self.add_labeled_paragraph("", text);
    }

    /// Adds a paragraph that starts with `label` and has a hanging indent.
    pub(super) fn add_labeled_paragraph(&mut self, label: &str, text: impl Display) {
        let initial_indent = format!("{INDENT}{label}");
        let subsequent_indent = " ".repeat(measure_text_width(&initial_indent));
        let options = textwrap::Options::new(self.width).word_splitter(textwrap::WordSplitter::NoHyphenation);
        let text = Printable(text).to_string();
        let lines =
            textwrap::wrap(&text, options.initial_indent(&initial_indent).subsequent_indent(&subsequent_indent));
        self.lines.extend(lines.into_iter().map(String::from));
    }

    /// Adds a table of the first `max_rows` rows, followed by the number of omitted rows.
    pub(super) fn add_truncated_table(
        &mut self,
        columns: &[&str],
        mut rows: impl ExactSizeIterator<Item = Vec<String>>,
    ) {
        let visible_rows = rows.by_ref().take(self.max_rows).collect();
        self.add_table(columns, visible_rows);
        if rows.len() != 0 {
            let footer = format!("and {} more", Quantity::Count(rows.len() as u64));
            self.lines.push(format!("{INDENT}{}", style(footer).dim()));
        }
    }

    /// Adds a table. A column whose title starts with `<` has names: it is left-aligned, and truncated to fit. Empty
    /// columns are omitted.
    pub(super) fn add_table(&mut self, columns: &[&str], mut rows: Vec<Vec<String>>) {
        for cell in rows.iter_mut().flatten() {
            *cell = Printable(&cell).to_string();
        }
        let mut layout = Vec::new();
        for (index, title) in columns.iter().enumerate() {
            let name = title.strip_prefix('<');
            let max_width = rows.iter().map(|row| measure_text_width(&row[index])).max().unwrap_or(0);
            if max_width != 0 {
                let title = name.unwrap_or(title);
                layout.push(Column {
                    index,
                    title,
                    is_name: name.is_some(),
                    width: max_width.max(title.len()).min(self.width),
                });
            }
        }
        let get_width =
            |layout: &[Column<'_>]| layout.iter().map(|column| COLUMN_SEPARATOR.len() + column.width).sum::<usize>();
        while get_width(&layout) > self.width {
            let name_columns = layout.iter_mut().filter(|column| column.is_name && column.width > MIN_NAME_WIDTH);
            match name_columns.max_by_key(|column| column.width) {
                Some(column) => column.width -= 1,
                None => drop(layout.pop()),
            }
        }
        if layout.is_empty() {
            return;
        }
        let titles = join_cells(layout.iter().map(|column| column.format_cell(column.title)));
        self.lines.push(style(titles).cyan().to_string());
        self.lines.extend(
            rows.iter().map(|row| join_cells(layout.iter().map(|column| column.format_cell(&row[column.index])))),
        );
    }
}

struct Column<'a> {
    index: usize,
    title: &'a str,
    is_name: bool,
    width: usize,
}

impl Column<'_> {
    fn format_cell(&self, text: &str) -> String {
        let alignment = if self.is_name { Alignment::Left } else { Alignment::Right };
        pad_str(&truncate_middle(text, self.width), self.width, alignment, None).into()
    }
}

fn join_cells(cells: impl Iterator<Item = String>) -> String {
    format!("{INDENT}{}", cells.collect::<Vec<_>>().join(COLUMN_SEPARATOR)).trim_end().into()
}

/// Removes the middle of `text` to fit `width`, because paths and kernel names often differ only at their ends.
fn truncate_middle(text: &str, width: usize) -> String {
    if measure_text_width(text) <= width {
        return text.into();
    }
    let prefix = take_characters(text.chars(), (width - width / 3).saturating_sub(1));
    let reversed_suffix = take_characters(text.chars().rev(), width / 3);
    prefix.into_iter().chain(['…']).chain(reversed_suffix.into_iter().rev()).collect()
}

/// Returns the first characters whose total display width is at most `max_width`.
fn take_characters(characters: impl Iterator<Item = char>, max_width: usize) -> Vec<char> {
    let mut result = Vec::new();
    let mut width = 0;
    for character in characters {
        width += measure_text_width(character.encode_utf8(&mut [0; 4]));
        if width > max_width {
            break;
        }
        result.push(character);
    }
    result
}

/// Formats `amount` in `unit`, or as a dash if it is 0.
pub(super) fn format_or_dash(unit: fn(u64) -> Quantity, amount: u64) -> String {
    if amount == 0 { "-".into() } else { unit(amount).to_string() }
}

/// Formats `amount` in `unit`, or as an empty string if it is 0, so that a column of zeros is omitted.
pub(super) fn format_or_blank(unit: fn(u64) -> Quantity, amount: u64) -> String {
    if amount == 0 { String::new() } else { unit(amount).to_string() }
}
