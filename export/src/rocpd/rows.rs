//! Inserts many rows with one statement, so that SQLite opens the table once for all of them.
//!
//! Binding a value costs about as much as storing it, so a column that has the same default value in every row of a
//! statement is written as a literal.

use std::ops::Range;

use hashbrown::HashMap;
use rusqlite::Connection;
use rusqlite::types::ValueRef;
use serde::Serialize;

use crate::Result;

const ROWS_PER_STATEMENT: usize = 128;

#[derive(Debug, PartialEq)]
enum Cell {
    Integer(i64),
    Real(f64),
    Text(Range<usize>),
    EmptyObject,
    /// An id that equals the highest id plus one, which SQLite assigns for `NULL`.
    NextId(i64),
}

/// The pending rows of one table. Push a row's cells in column order, then call [`end_row`](Self::end_row).
#[derive(Debug)]
pub(super) struct Rows {
    insert_prefix: String,
    row_template: String,
    column_count: usize,
    /// The SQL statements, keyed by the row count and the SQL of one row.
    statements: HashMap<(usize, String), String>,
    cells: Vec<Cell>,
    text: Vec<u8>,
    highest_id: u64,
}

impl Cell {
    fn get_literal(&self) -> Option<&'static str> {
        match self {
            Self::Integer(0) => Some("0"),
            Self::EmptyObject => Some("'{}'"),
            Self::NextId(_) => Some("NULL"),
            _ => None,
        }
    }
}

impl Rows {
    /// `row_template` has a `?` for each cell and a literal for each constant column.
    pub(super) fn new(table: &str, columns: &str, row_template: &str) -> Self {
        Self {
            // `OR FAIL` needs no rollback, so SQLite keeps no statement journal.
            insert_prefix: format!("INSERT OR FAIL INTO rocpd_{table} ({columns}) VALUES "),
            row_template: format!("({row_template})"),
            column_count: row_template.matches('?').count(),
            statements: HashMap::new(),
            cells: Vec::new(),
            text: Vec::new(),
            highest_id: 0,
        }
    }

    #[inline]
    pub(super) fn push_id(&mut self, id: u64) -> &mut Self {
        self.cells.push(if id == self.highest_id + 1 { Cell::NextId(id as i64) } else { Cell::Integer(id as i64) });
        self.highest_id = self.highest_id.max(id);
        self
    }

    /// SQLite's integers are signed, so a number of 2^63 or more is stored as the `i64` with the same bits.
    #[inline]
    pub(super) fn push_numbers<const N: usize>(&mut self, numbers: [u64; N]) -> &mut Self {
        self.cells.extend(numbers.map(|number| Cell::Integer(number as i64)));
        self
    }

    /// SQLite stores NaN as NULL.
    #[inline]
    pub(super) fn push_real(&mut self, value: f64) -> &mut Self {
        self.cells.push(Cell::Real(value));
        self
    }

    pub(super) fn push_text(&mut self, text: &str) -> &mut Self {
        self.push_formatted(|bytes| bytes.extend_from_slice(text.as_bytes()))
    }

    #[inline]
    pub(super) fn push_json(&mut self, value: &impl Serialize) -> &mut Self {
        self.push_formatted(|bytes| serde_json::to_writer(bytes, value).expect("serializing to a `Vec` cannot fail"))
    }

    #[inline]
    fn push_formatted(&mut self, write: impl FnOnce(&mut Vec<u8>)) -> &mut Self {
        let start = self.text.len();
        write(&mut self.text);
        self.cells.push(if self.text[start..] == *b"{}" {
            Cell::EmptyObject
        } else {
            Cell::Text(start..self.text.len())
        });
        self
    }

    #[inline]
    pub(super) fn end_row(&mut self, db: &Connection) -> Result<()> {
        debug_assert_eq!(self.cells.len() % self.column_count, 0);
        if self.cells.len() < self.column_count * ROWS_PER_STATEMENT { Ok(()) } else { self.flush(db) }
    }

    pub(super) fn flush(&mut self, db: &Connection) -> Result<()> {
        let rows = self.cells.chunks_exact(self.column_count);
        if rows.len() == 0 {
            return Ok(());
        }
        let mut row_sql = String::new();
        let mut bound_columns = Vec::new();
        for (column, separator) in self.row_template.split('?').enumerate() {
            row_sql += separator;
            if column < self.column_count {
                let literal = self.cells[column]
                    .get_literal()
                    .filter(|&first| rows.clone().all(|row| row[column].get_literal() == Some(first)));
                row_sql += literal.unwrap_or("?");
                if literal.is_none() {
                    bound_columns.push(column);
                }
            }
        }
        let sql = self.statements.entry((rows.len(), row_sql));
        let sql = sql.or_insert_with_key(|(row_count, row_sql)| {
            self.insert_prefix.clone() + &vec![&row_sql[..]; *row_count].join(",")
        });

        let mut insert = db.prepare_cached(sql)?;
        let mut parameter_index = 0usize;
        for row in rows {
            for &column in &bound_columns {
                parameter_index += 1;
                match &row[column] {
                    Cell::Integer(number) | Cell::NextId(number) => insert.raw_bind_parameter(parameter_index, number),
                    Cell::Real(number) => insert.raw_bind_parameter(parameter_index, number),
                    Cell::Text(range) => {
                        insert.raw_bind_parameter(parameter_index, ValueRef::Text(&self.text[range.clone()]))
                    }
                    Cell::EmptyObject => insert.raw_bind_parameter(parameter_index, "{}"),
                }?;
            }
        }
        insert.raw_execute()?;
        self.cells.clear();
        self.text.clear();
        Ok(())
    }
}
