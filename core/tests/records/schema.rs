use proptest::prelude::*;
use rocscope_core::record::{Class, Field, FieldType, RawRecord, Value};
use rocscope_core::{Kind, Record, Timestamp};

use crate::generate_records;

fn get_value_type(value: Value<'_>) -> FieldType {
    match value {
        Value::Unsigned(_) => FieldType::Unsigned,
        Value::Signed(_) => FieldType::Signed,
        Value::Real(_) => FieldType::Real,
        Value::Bits(_) => FieldType::Bits,
        Value::Keyword(_) | Value::Text(_) | Value::Symbol(_) => FieldType::Text,
        Value::Blob(_) => FieldType::Blob,
    }
}

#[test]
fn the_released_columns_keep_their_order() {
    let released = "host,kind,operation,start_ns,end_ns,duration_ns,pid,gpu,tid,name,phase,address,bytes,from,to,trigger,\
        prefetch,preferred,error,access,resolution,retries,count,mask,id,reason,correlation_id,external_id,parent_id,\
        result,arguments,dispatch_id,queue,grid_x,grid_y,grid_z,workgroup_x,workgroup_y,workgroup_z,\
        private_segment_bytes,group_segment_bytes,instance,value,doubts,user_data";
    let names = Vec::from_iter(Field::ALL.iter().map(|field| field.get_name()));
    assert!(names.join(",").starts_with(released), "{names:?}");
}

#[test]
fn the_fields_of_every_kind_are_strictly_ascending() {
    for kind in Kind::ALL {
        assert!(kind.get_fields().is_sorted_by(|first, second| first < second), "{kind}");
    }
}

#[test]
fn every_span_has_two_timestamps_and_no_other_class_has() {
    for tag in 0x81..=0xff {
        if let Some(mut record) = RawRecord::unpack(&mut &[tag, 0][..]) {
            let is_span = record.kind().get_class() == Class::Span;
            assert_eq!(record.get_timestamps_mut()[1].is_some(), is_span, "{record:?}");
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(3000))]

    #[test]
    fn a_record_visits_its_declared_fields_in_order_and_with_their_types(record in generate_records()) {
        let mut declared_fields = record.kind().get_fields();
        record.visit_fields(&mut |field: Field, value: Value<'_>| {
            assert!(declared_fields.any(|declared| declared == field), "{field:?} is undeclared or out of order");
            assert_eq!(get_value_type(value), field.get_type(), "{field:?}");
        });
    }

    /// `Debug` prints every field, so it shows a timestamp that `get_timestamps_mut` omits.
    #[test]
    fn every_timestamp_of_a_record_can_be_modified(mut record in generate_records()) {
        for timestamp in Record::get_timestamps_mut(&mut record).into_iter().flatten() {
            *timestamp = Timestamp(424_242);
        }
        let text = format!("{record:?}");
        prop_assert_eq!(text.matches("Timestamp(").count(), text.matches("Timestamp(424242)").count(), "{}", text);
    }
}
