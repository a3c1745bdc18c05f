//! The schema and the stored form of records.

mod packing;
mod schema;

use proptest::prelude::*;
use rocscope_core::Record;
use rocscope_core::record::RawRecord;

/// Generates records of every kind. Most bytes are 0 or 1, so that nested options and enums are often valid.
fn generate_records() -> impl Strategy<Value = Record> {
    let body = prop::collection::vec(prop_oneof![8 => 0..2u8, 1 => 0..20u8, 1 => any::<u8>()], 94);
    let tags = Vec::from_iter((0x81..=0xff).filter(|&tag| RawRecord::unpack(&mut &[tag, 0][..]).is_some()));
    (prop::sample::select(tags), body).prop_map(|(tag, mut body)| {
        // A shorter body is padded with zeros, which are valid for every field.
        loop {
            if let Some(record) = RawRecord::unpack(&mut &[&[tag, body.len() as u8], &body[..]].concat()[..]) {
                return record;
            }
            body.pop();
        }
    })
}
