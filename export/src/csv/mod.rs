//! CSV: one table with every field of every record, and rocprofv3's tables of kernels and of their counters.

mod rocprofv3;
mod rows;

use std::io::Write;

use csv_core::QuoteStyle;
use rocscope_core::Record;
use rocscope_core::record::Field;

pub(crate) use self::rocprofv3::{Rocprofv3Writer, Table};
use self::rows::{Row, Rows};
use crate::fields::{self, FieldWriter};
use crate::hex::Hex;
use crate::names::Names;
use crate::{Item, Result, Sink};

/// Writes recordings as one table with a row for each record.
pub(crate) struct Writer<W: Write> {
    rows: Rows<W>,
    names: Names,
}

impl<W: Write> Writer<W> {
    pub(crate) fn new(out: W) -> Self {
        let rows = Rows::new(out, QuoteStyle::Necessary, Field::ALL.iter().map(|field| field.get_name()));
        Self { rows, names: Names::default() }
    }
}

impl<W: Write> Sink for Writer<W> {
    fn write(&mut self, item: Item<'_>) -> Result<()> {
        let loss = self.names.take_loss(item);
        for record in self.names.read_item(item).iter().chain(&loss) {
            if let Record::Arguments(arguments) = record {
                self.names.store_arguments(arguments);
                continue;
            }
            fields::write_all_fields(record, &self.names, &mut self.rows.row);
            self.rows.row.skip_to_column(Field::ALL.len());
            self.rows.end_row()?;
        }
        Ok(())
    }

    fn finish(&mut self) -> Result<()> {
        self.rows.finish()
    }
}

impl FieldWriter for Row {
    fn write_unsigned(&mut self, field: Field, value: u64) {
        self.skip_to_column(field as usize).write_integer(value);
    }

    fn write_signed(&mut self, field: Field, value: i64) {
        self.skip_to_column(field as usize).write_integer(value);
    }

    fn write_real(&mut self, field: Field, value: f64) {
        self.skip_to_column(field as usize).write_real(value);
    }

    fn write_bits(&mut self, field: Field, value: u64) {
        self.skip_to_column(field as usize).write_keyword(Hex::new(value).as_str());
    }

    fn write_keyword(&mut self, field: Field, value: &str) {
        self.skip_to_column(field as usize).write_keyword(value);
    }

    fn write_text(&mut self, field: Field, value: &str) {
        self.skip_to_column(field as usize).write_text(value);
    }
}
