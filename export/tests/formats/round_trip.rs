//! Every kind of record through every writer and back. A new kind needs no change here.

use std::collections::BTreeMap;
use std::slice;

use rocscope_core::record::*;
use rocscope_core::{BlobId, CorrelationId, Details, Kind, Kinds, Printable, Symbol, SymbolKey, Timestamp};
use rocscope_export::Format;

use crate::rocpd::Database;
use crate::samples::{
    Recording, assert_same_recordings, encode_recordings, get_sample_call, make_random_recording,
    make_sample_recording, read_recordings,
};
use crate::tables::{export_csv_rows, export_json_lines};
use crate::trace_reader::decode_trace;

/// The values of a record's fields as text, by column name.
type Fields = BTreeMap<String, String>;

const PARAMETER_NAMES: [&str; 10] = ["a", "b", "c", "d", "e", "f", "g", "h", "i", "j"];

/// Returns the hand-written records, followed by generated ones of every kind, with symbols and blobs.
///
/// Calls have unique ids, each `Arguments` is followed by its call, and the timestamps are in Perfetto's range.
fn make_samples() -> Recording {
    let mut recording = make_sample_recording();
    recording.header.traced = None;
    recording.header.requested = Some(Kinds::DISPATCH | Kinds::SPANS);
    recording.blobs =
        BTreeMap::from([(BlobId(1), (0..200_000u32).map(|n| (n % 251) as u8).collect()), (BlobId(u64::MAX), vec![])]);
    for (index, mut record) in (0..).zip(make_random_recording(80 * Kind::ALL.len()).records) {
        for (timestamp, offset) in record.get_timestamps_mut().into_iter().flatten().zip([0, 1 + index % 700]) {
            *timestamp = Timestamp(10_000 + 1000 * index + offset);
        }
        let id = CorrelationId(1_000_000 + index);
        if let Record::Call(call) = &mut record {
            call.correlation.id = id;
        }
        if let Record::Arguments(arguments) = record {
            recording.records.push(Arguments { call: id, ..arguments }.into());
            record = Call { correlation: Correlation { id, external: 0 }, operation: 1234, ..get_sample_call() }.into();
        }
        if let Some(key) = record.symbol_key() {
            let parameters = PARAMETER_NAMES.map(|name| ("long".into(), name.into())).into();
            let details =
                if let SymbolKey::Function(..) = key { Details::Function { parameters } } else { Details::Label };
            recording.symbols.entry(key).or_insert(Symbol { name: format!("symbol {index}"), details });
        }
        recording.records.push(record);
    }
    recording
}

/// Splits the records into groups that make one row each: a record, or arguments and their call.
fn group_records(recording: &Recording) -> impl Iterator<Item = &[Record]> {
    recording.records.chunk_by(|record, _| record.kind() == Kind::Arguments)
}

/// Returns the fields that the schema gives `group`. `format_value` converts each value as the format under test does.
fn get_expected_fields(recording: &Recording, group: &[Record], format_value: fn(Value<'_>) -> String) -> Fields {
    let record = group.last().unwrap();
    let mut fields = Fields::new();
    record.visit_fields(&mut |field: Field, value: Value<'_>| {
        let value = if let Value::Symbol(key) = value { Value::Text(&recording.symbols[&key].name) } else { value };
        fields.insert(field.get_name().into(), format_value(value));
    });
    if let [Record::Arguments(arguments), _] = group {
        let Details::Function { parameters } = &recording.symbols[&record.symbol_key().unwrap()].details else {
            panic!("{record:?} has no parameters")
        };
        let pairs = parameters.iter().zip(arguments.values).map(|((_, name), bits)| format!("{name}={bits:#x}"));
        fields.insert("arguments".into(), Vec::from_iter(pairs).join(" "));
    }
    fields
}

fn format_plain_value(value: Value<'_>) -> String {
    match value {
        Value::Unsigned(number) | Value::Bits(number) | Value::Blob(BlobId(number)) => number.to_string(),
        Value::Signed(number) => number.to_string(),
        Value::Real(number) => number.to_string(),
        Value::Keyword(text) | Value::Text(text) => text.into(),
        Value::Symbol(key) => panic!("{key:?} is not resolved"),
    }
}

fn check_csv(recording: &Recording) {
    let format_value = |value: Value<'_>| match value {
        Value::Bits(bits) => format!("{bits:#x}"),
        Value::Text(text) => {
            let guard = if text.trim_start().starts_with(['=', '+', '-', '@']) { "'" } else { "" };
            format!("{guard}{}", Printable(text).keeping_newlines())
        }
        _ => format_plain_value(value),
    };
    let rows = export_csv_rows(Format::Csv, slice::from_ref(recording));
    assert_eq!(rows.len(), group_records(recording).count());
    for (mut row, group) in rows.into_iter().zip(group_records(recording)) {
        let expected = get_expected_fields(recording, group, format_value);
        assert_eq!(row.remove("host"), recording.header.host);
        for field in Field::ALL.iter().filter(|&&field| field != Field::Host) {
            let mut cell = row.remove(field.get_name()).unwrap();
            if field.get_type() == FieldType::Real && !cell.is_empty() {
                cell = cell.parse::<f64>().unwrap().to_string();
            }
            assert_eq!(cell, expected.get(field.get_name()).map_or("", String::as_str), "{field:?} of {group:?}");
        }
    }
}

fn check_json_lines(recording: &Recording) {
    let lines = export_json_lines(slice::from_ref(recording));
    let text = String::from_utf8(encode_recordings(Format::JsonLines, slice::from_ref(recording))).unwrap();
    let format_value = |value: Value<'_>| match value {
        Value::Real(number) if !number.is_finite() => "null".into(),
        _ => format_plain_value(value),
    };
    assert_eq!(lines.len(), group_records(recording).count());
    for ((line, text), group) in lines.iter().zip(text.lines()).zip(group_records(recording)) {
        let mut actual = Fields::new();
        for (key, value) in line.as_object().unwrap() {
            let value = match value.as_str() {
                Some(text) => text.into(),
                // serde_json's parser can be off by one bit, and that of the standard library is exact.
                None if value.is_f64() => {
                    let digits = text.split_once(&format!("\"{key}\":")).unwrap().1.split([',', '}']).next().unwrap();
                    digits.parse::<f64>().unwrap().to_string()
                }
                None => value.to_string(),
            };
            actual.insert(key.clone(), value);
        }
        assert_eq!(actual.remove("host"), recording.header.host);
        assert_eq!(actual, get_expected_fields(recording, group, format_value));
    }
}

/// Each group has its own trace, because a trace omits starts and ends that have spans, and sums a counter's instances.
fn check_perfetto(recording: &Recording) {
    for group in group_records(recording) {
        let record = group.last().unwrap();
        let symbols = record.symbol_key().map(|key| (key, recording.symbols[&key].clone())).into_iter().collect();
        let single =
            Recording { header: recording.header.clone(), symbols, records: group.into(), ..Recording::default() };
        let (values, events): (Vec<_>, Vec<_>) = decode_trace(&encode_recordings(Format::Perfetto, &[single]))
            .into_iter()
            .partition(|event| event.counter_value.is_some());
        let mut expected = get_expected_fields(recording, group, format_plain_value);
        if let Record::Counter(counter) = record {
            // A counter is a value on a track. Only one with doubts is an event too.
            let time = if counter.dispatch.is_some() { counter.start } else { counter.end };
            let actual = (&values[0].track_name, values[0].start, &values[0].counter_value.unwrap().to_string());
            assert_eq!(actual, (&format!("GPU {} {}", counter.gpu, expected["name"]), time.0, &expected["value"]));
            if counter.doubts.is_empty() {
                continue;
            }
        }
        let [event] = &events[..] else { panic!("{group:?} gives {events:?}") };
        let class = record.kind().get_class();
        assert!(event.track_name != "loss" || class == Class::Gap || record.kind() == Kind::Counter, "{event:?}");

        let mut actual = event.annotations.clone();
        let mut add_field = |name: &str, value: String| {
            actual.entry(name.into()).or_insert(value);
        };
        add_field("kind", event.category.clone());
        if record.times().is_some() {
            add_field("start_ns", event.start.to_string());
        }
        if class == Class::Span {
            add_field("end_ns", event.end.to_string());
            add_field("duration_ns", (event.end - event.start).to_string());
        }
        if record.symbol_key().is_some() {
            add_field("name", event.name.clone());
        }
        if let Some((pid, name)) = &event.process {
            // A pid that is invalid in Perfetto has a substitute, and is in the process's name.
            let original_pid = name.rsplit_once(" (pid ").and_then(|(_, suffix)| suffix.split(')').next());
            add_field("pid", original_pid.map_or(pid.to_string(), String::from));
        }
        if let Some((gpu, _)) = event.track_name.strip_prefix("GPU ").and_then(|name| name.split_once(' ')) {
            add_field("gpu", gpu.into());
        }
        if Kinds::DRIVER.has(record.kind()) && !actual.contains_key("operation") {
            // The operation of a driver event only repeats its phase, trigger, access and resolution.
            expected.remove("operation");
        }
        assert_eq!(actual, expected, "{group:?}");
    }
}

#[test]
fn every_kind_round_trips_through_every_format() {
    let recordings = [make_samples()];
    for &kind in Kind::ALL {
        assert!(recordings[0].records.iter().any(|record| record.kind() == kind), "there is no sample of {kind}");
    }
    assert_same_recordings(&read_recordings(&encode_recordings(Format::Capture, &recordings)).unwrap(), &recordings);
    assert_same_recordings(&Database::create(&recordings).read_recordings().unwrap(), &recordings);
    check_csv(&recordings[0]);
    check_json_lines(&recordings[0]);
    check_perfetto(&recordings[0]);
}
