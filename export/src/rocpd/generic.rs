//! The event of a record that AMD's schema has no columns for, derived from the record's schema alone.
//!
//! It stores the record's packed form, as a capture does, and its fields under the column names of CSV, for queries.

use rocscope_core::record::{Field, RawRecord, Skipped};
use rocscope_core::{Record, Tid};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::extensions::Extdata;
use crate::fields::{self, FieldWriter};
use crate::hex;
use crate::names::Names;

/// The extension of the event.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct PackedRecord {
    /// The bytes, in hexadecimal.
    packed: String,
    #[serde(skip_deserializing)]
    fields: Map<String, Value>,
}

impl PackedRecord {
    pub(super) fn new(record: &Record, names: &Names) -> Self {
        let mut bytes = [0; RawRecord::SIZE];
        let length = RawRecord::pack(record, &mut bytes);
        let mut packed_record = Self { packed: hex::encode_bytes(&bytes[..length]), fields: Map::new() };
        if let Some(gpu) = record.gpu() {
            packed_record.write_unsigned(Field::Gpu, gpu.0.into());
        }
        fields::write_details(record, names, &mut packed_record);
        packed_record
    }

    /// Returns the record, or `None` if the bytes are invalid or have a tag that this release does not know.
    pub(super) fn unpack(&self, skipped: &mut Skipped) -> Option<Record> {
        RawRecord::unpack_counting(&mut &hex::decode_bytes(&self.packed)?[..], skipped)
    }

    pub(super) fn get_tid(&self) -> Option<Tid> {
        Some(Tid(self.get_unsigned(Field::Tid)?.try_into().ok()?))
    }

    /// Returns the internal correlation id, that of the parent, and the external one, with 0 for an absent field.
    pub(super) fn get_correlation_ids(&self) -> [u64; 3] {
        [Field::Correlation, Field::Parent, Field::External].map(|field| self.get_unsigned(field).unwrap_or(0))
    }

    pub(super) fn into_extdata(self, message: &str) -> Extdata<'_, Self> {
        Extdata { message: Some(message.into()), rocscope: Some(self) }
    }

    fn get_unsigned(&self, field: Field) -> Option<u64> {
        self.fields.get(field.get_name())?.as_u64()
    }

    fn insert_field(&mut self, field: Field, value: impl Into<Value>) {
        self.fields.insert(field.get_name().into(), value.into());
    }
}

impl FieldWriter for PackedRecord {
    fn write_unsigned(&mut self, field: Field, value: u64) {
        self.insert_field(field, value);
    }

    fn write_signed(&mut self, field: Field, value: i64) {
        self.insert_field(field, value);
    }

    fn write_real(&mut self, field: Field, value: f64) {
        self.insert_field(field, value);
    }

    fn write_bits(&mut self, field: Field, value: u64) {
        self.insert_field(field, value);
    }

    fn write_keyword(&mut self, field: Field, value: &str) {
        self.insert_field(field, value);
    }

    fn write_text(&mut self, field: Field, value: &str) {
        self.insert_field(field, value);
    }
}
