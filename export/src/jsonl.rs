//! JSON Lines: one flat object for each record, with the keys that its kind has.

use std::io::Write;

use rocscope_core::Record;
use rocscope_core::record::Field;
use serde::Serialize;

use crate::buffered::Buffered;
use crate::fields::{self, FieldWriter};
use crate::names::Names;
use crate::{Item, Result, Sink};

pub(crate) struct Writer<W> {
    output: Buffered<W>,
    names: Names,
}

impl<W: Write> Writer<W> {
    pub(crate) fn new(output: W) -> Self {
        Self { output: Buffered::new(output), names: Names::default() }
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
            let mut object = ObjectWriter { bytes: &mut self.output.bytes, separator: b'{' };
            // Every record has the field `kind`, so the object is never empty.
            fields::write_all_fields(record, &self.names, &mut object);
            self.output.bytes.extend_from_slice(b"}\n");
            self.output.write_if_full()?;
        }
        Ok(())
    }

    fn finish(&mut self) -> Result<()> {
        Ok(self.output.flush()?)
    }
}

/// Writes the members of one object. Field names need no escaping, so they are copied without a scan.
struct ObjectWriter<'a> {
    bytes: &'a mut Vec<u8>,
    /// The byte before the next key: `{` or `,`.
    separator: u8,
}

impl ObjectWriter<'_> {
    #[inline]
    fn write_member(&mut self, field: Field, value: &(impl Serialize + ?Sized)) {
        self.bytes.extend_from_slice(&[self.separator, b'"']);
        self.bytes.extend_from_slice(field.get_name().as_bytes());
        self.bytes.extend_from_slice(b"\":");
        serde_json::to_writer(&mut *self.bytes, value).expect("serializing to a `Vec` cannot fail");
        self.separator = b',';
    }
}

impl FieldWriter for ObjectWriter<'_> {
    fn write_unsigned(&mut self, field: Field, value: u64) {
        self.write_member(field, &value);
    }

    fn write_signed(&mut self, field: Field, value: i64) {
        self.write_member(field, &value);
    }

    fn write_real(&mut self, field: Field, value: f64) {
        self.write_member(field, &value);
    }

    fn write_bits(&mut self, field: Field, value: u64) {
        self.write_member(field, &value);
    }

    fn write_keyword(&mut self, field: Field, value: &str) {
        self.write_member(field, value);
    }

    fn write_text(&mut self, field: Field, value: &str) {
        self.write_member(field, value);
    }
}
