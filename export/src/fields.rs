//! The fields of a record, with its symbols, arguments and host resolved.

use rocscope_core::Record;
use rocscope_core::record::{Field, Value, Visitor};

use crate::hex::Hex;
use crate::names::Names;

/// Receives the fields that have a value, in ascending order.
pub(crate) trait FieldWriter {
    fn write_unsigned(&mut self, field: Field, value: u64);
    fn write_signed(&mut self, field: Field, value: i64);
    fn write_real(&mut self, field: Field, value: f64);
    /// Receives an address or a mask.
    fn write_bits(&mut self, field: Field, value: u64);
    /// Receives text that rocscope defines, which needs no escaping for a terminal or a spreadsheet.
    fn write_keyword(&mut self, field: Field, value: &str);
    /// Receives text from the program or the driver.
    fn write_text(&mut self, field: Field, value: &str);
}

/// Writes the host and every field of `record`.
#[cfg(any(feature = "csv", feature = "jsonl"))]
#[inline]
pub(crate) fn write_all_fields(record: &Record, names: &Names, writer: &mut impl FieldWriter) {
    if let Some(host) = &names.header.host {
        writer.write_text(Field::Host, host);
    }
    record.visit_fields(&mut Resolver { names, writer });
    write_arguments(record, names, writer);
}

/// Writes the fields that are particular to the kind of `record`.
#[cfg(any(feature = "perfetto", feature = "rocpd"))]
#[inline]
pub(crate) fn write_details(record: &Record, names: &Names, writer: &mut impl FieldWriter) {
    record.visit_details(&mut Resolver { names, writer });
    write_arguments(record, names, writer);
}

/// Writes the arguments of a call as `NAME=VALUE` pairs. They follow all of the call's own fields.
#[inline]
fn write_arguments(record: &Record, names: &Names, writer: &mut impl FieldWriter) {
    if let Record::Call(call) = record
        && let Some(arguments) = names.get_arguments(call)
    {
        let mut list = names.scratch.borrow_mut();
        list.clear();
        for argument in arguments {
            list.extend([" ", argument.name, "=", Hex::new(argument.bits).as_str()]);
        }
        writer.write_text(Field::Arguments, list.trim_start());
    }
}

struct Resolver<'a, W> {
    names: &'a Names,
    writer: &'a mut W,
}

impl<W: FieldWriter> Visitor for Resolver<'_, W> {
    #[inline(always)]
    fn visit_field(&mut self, field: Field, value: Value<'_>) {
        match value {
            Value::Unsigned(number) => self.writer.write_unsigned(field, number),
            Value::Signed(number) => self.writer.write_signed(field, number),
            Value::Real(number) => self.writer.write_real(field, number),
            Value::Bits(bits) => self.writer.write_bits(field, bits),
            Value::Keyword(keyword) => self.writer.write_keyword(field, keyword),
            Value::Text(text) => self.writer.write_text(field, text),
            Value::Symbol(key) => self.writer.write_text(field, &self.names.get_name(key)),
            Value::Blob(id) => self.writer.write_unsigned(field, id.0),
        }
    }
}
