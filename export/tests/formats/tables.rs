//! CSV and JSON Lines, read back with independent parsers.

use std::collections::BTreeMap;

use rocscope_core::Record;
use rocscope_core::record::{CounterValue, Dispatch};
use rocscope_core::{DispatchId, Kind};
use rocscope_export::{Format, Item};
use serde_json::{Value, json};

use crate::samples::{
    Recording, SPECIAL_NAMES, encode_recordings, make_named_recording, make_random_recording, make_sample_recording,
};

pub(crate) fn export_csv_rows(format: Format, recordings: &[Recording]) -> Vec<BTreeMap<String, String>> {
    csv::Reader::from_reader(&encode_recordings(format, recordings)[..]).deserialize().map(Result::unwrap).collect()
}

pub(crate) fn export_json_lines(recordings: &[Recording]) -> Vec<Value> {
    let text = String::from_utf8(encode_recordings(Format::JsonLines, recordings)).unwrap();
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn export_text(format: Format, recording: Recording) -> String {
    String::from_utf8(encode_recordings(format, &[recording])).unwrap()
}

#[test]
fn json_lines_have_every_field() {
    let lines = export_json_lines(&[make_sample_recording()]);
    let expected = [
        json!({"kind": "KFD_PAGE_MIGRATE", "operation": "ROCPROFILER_KFD_PAGE_MIGRATE_PAGEFAULT_GPU", "start_ns": 1100,
            "end_ns": 1600, "duration_ns": 500, "pid": 4242, "gpu": 41657, "address": 0x7f00_0000_0000u64,
            "bytes": 2 << 20, "from": "system", "to": "41657", "trigger": "GPU fault", "prefetch": "unset",
            "preferred": "7", "error": 0}),
        json!({"kind": "KFD_QUEUE", "operation": "ROCPROFILER_KFD_QUEUE_EVICT_TTM", "start_ns": 3000, "end_ns": 3900,
            "duration_ns": 900, "pid": 4242, "gpu": 41657, "trigger": "TTM", "retries": 1}),
        json!({"kind": "UNPAIRED", "operation": "ROCPROFILER_KFD_EVENT_PAGE_FAULT_START_READ_FAULT", "start_ns": 4300,
            "pid": 4242, "gpu": 41657, "phase": "start", "address": 0x7f00_0000_0000u64, "access": "read",
            "reason": "loss"}),
        json!({"kind": "LOSS", "start_ns": 4100, "gpu": 41657, "mask": 0xc0, "reason": "FIFO nearly full"}),
        json!({"kind": "MALFORMED_LINE", "name": "5 \u{fffd}"}),
        json!({"kind": "HIP_RUNTIME_API", "start_ns": 6100, "end_ns": 6200, "duration_ns": 100, "pid": 4242, "tid": 4243,
            "name": "hipLaunchKernel", "id": 3, "correlation_id": 2, "external_id": 77, "parent_id": 1, "result": 0,
            "arguments": "function=0x1000 shared=0x200"}),
        json!({"kind": "KERNEL_DISPATCH", "start_ns": 6300, "end_ns": 6900, "duration_ns": 600, "pid": 4242, "tid": 4243,
            "gpu": 41657, "name": "saxpy(float, float*)", "id": 5, "correlation_id": 2, "external_id": 77,
            "dispatch_id": 1, "queue": 1, "grid_x": 1024, "grid_y": 2, "grid_z": 1, "workgroup_x": 256,
            "workgroup_y": 1, "workgroup_z": 1, "private_segment_bytes": 32, "group_segment_bytes": 512}),
        json!({"kind": "COUNTER", "start_ns": 7000, "end_ns": 8000, "duration_ns": 1000, "gpu": 41657,
            "name": "SQ_WAVES", "id": 9, "instance": 0, "value": 0.5, "doubts": "CLAMPED", "user_data": 0}),
    ];
    for mut line in expected {
        line["host"] = "node1".into();
        assert!(lines.contains(&line), "{line} is not in {lines:#?}");
    }
    let kinds = make_sample_recording()
        .records
        .iter()
        .map(Record::kind)
        .filter(|&kind| kind != Kind::Arguments)
        .collect::<Vec<_>>();
    assert!(lines.iter().map(|line| Kind::from_name(line["kind"].as_str().unwrap()).unwrap()).eq(kinds));
}

#[test]
fn csv_and_json_lines_have_the_same_values() {
    let mut other = make_sample_recording();
    other.header.host = None;
    let recordings = [make_sample_recording(), other];
    let (rows, lines) = (export_csv_rows(Format::Csv, &recordings), export_json_lines(&recordings));
    assert_eq!(rows.len(), lines.len());
    for (row, line) in rows.iter().zip(&lines) {
        assert_eq!(row.values().filter(|cell| !cell.is_empty()).count(), line.as_object().unwrap().len());
        for (column, value) in line.as_object().unwrap() {
            match (column.as_str(), value) {
                ("address" | "mask", _) => assert_eq!(row[column], format!("{:#x}", value.as_u64().unwrap())),
                (_, Value::String(text)) => assert_eq!(&row[column], text),
                _ => assert_eq!(row[column].parse().ok(), value.as_f64()),
            }
        }
    }
}

#[test]
fn special_characters_in_names_stay_text() {
    let expected_cells =
        ["'=1+1", "' @SUM(A1)", "a\",\"b", "one\ntwo\\r", "\\u{1b}[2J", "');DROP TABLE x", "back\\slash\\u{0}"];
    for (name, cell) in SPECIAL_NAMES.into_iter().zip(expected_cells) {
        let recordings = [make_named_recording(name)];
        let lines = export_json_lines(&recordings);
        assert_eq!([&lines[0]["host"], &lines[0]["name"]], [name; 2]);
        let rows = export_csv_rows(Format::Csv, &recordings);
        assert_eq!((rows.len(), [&rows[0]["host"], &rows[0]["name"]].map(String::as_str)), (lines.len(), [cell; 2]));
        assert_eq!(export_csv_rows(Format::KernelCsv, &recordings)[0]["Kernel_Name"], cell);
        assert_eq!(export_csv_rows(Format::CounterCsv, &recordings)[0]["Counter_Name"], cell);
        for format in [Format::Csv, Format::KernelCsv, Format::CounterCsv, Format::JsonLines] {
            assert!(
                !encode_recordings(format, &recordings).iter().any(|byte| byte.is_ascii_control() && *byte != b'\n')
            );
        }
    }
}

#[test]
fn kernels_are_in_rocprofv3s_columns() {
    let row = r#""KERNEL_DISPATCH","Agent 2",1,0,4243,1,5,"saxpy(float, float*)",2,6300,6900,512,32,8,"",16,256,1,1,1024,2,1"#;
    assert_eq!(export_text(Format::KernelCsv, make_sample_recording()).lines().skip(1).collect::<Vec<_>>(), [row]);
}

#[test]
fn counters_are_summed_and_joined_to_their_dispatch_in_either_order() {
    let row = r#"2,1,"Agent 2",1,4242,4243,2048,5,"saxpy(float, float*)",256,512,32,8,"",16,"SQ_WAVES",32,6300,6900"#;
    let mut recording = make_sample_recording();
    for _ in 0..2 {
        assert_eq!(export_text(Format::CounterCsv, recording.clone()).lines().skip(1).collect::<Vec<_>>(), [row]);
        recording.records.reverse();
    }
}

#[test]
fn many_counted_dispatches_each_get_their_row() {
    let make_dispatch_records = |id| {
        make_sample_recording().records.into_iter().filter_map(move |record| match record {
            Record::Dispatch(dispatch) => Some(Record::from(Dispatch { id, ..dispatch })),
            Record::Counter(value) => value.dispatch.map(|_| CounterValue { dispatch: Some(id), ..value }.into()),
            _ => None,
        })
    };
    let text = export_text(
        Format::CounterCsv,
        Recording::from_records((1..=9000).map(DispatchId).flat_map(make_dispatch_records)),
    );
    assert_eq!(text.lines().count(), 9001);
    assert!(
        (1..)
            .zip(text.lines().skip(1))
            .all(|(id, row)| row.starts_with(&format!("2,{id},")) && row.contains(",32,6300"))
    );
}

#[test]
fn csv_has_the_exact_value_of_a_counter() {
    let values = [(-3.0, "-3"), (5e12, "5000000000000"), (0.1, "0.1"), (1e300, "1e300"), (f64::NAN, "NaN")];
    let recording = Recording::from_records(values.map(|(value, _)| CounterValue { value, ..Default::default() }));
    assert!(
        export_csv_rows(Format::Csv, &[recording]).iter().map(|row| &row["value"]).eq(values.map(|(_, cell)| cell))
    );
}

#[test]
fn rocprofv3s_tables_reject_no_rows_and_a_second_process() {
    let recording = make_sample_recording();
    let mut writer = Format::KernelCsv.writer(Vec::new()).unwrap();
    assert!(writer.finish().unwrap_err().to_string().contains("no kernels"));
    writer.write(Item::Records(&recording.records)).unwrap();
    writer.write(Item::End(recording.ending)).unwrap();
    writer.write(Item::Begin(&recording.header)).unwrap();
    assert!(writer.write(Item::Records(&recording.records)).unwrap_err().to_string().contains("one process"));
}

#[test]
#[ignore = "needs the reference data"]
fn the_header_rows_match_rocprofv3s_files() {
    let directory = std::path::PathBuf::from(std::env::var_os("ROCSCOPE_REFERENCE_DATA").unwrap()).join("rocprofv3");
    for (format, file) in
        [(Format::KernelCsv, "docs_kernel_trace.csv"), (Format::CounterCsv, "docs_counter_collection.csv")]
    {
        let reference = std::fs::read_to_string(directory.join(file)).unwrap();
        assert_eq!(export_text(format, make_sample_recording()).lines().next(), reference.lines().next());
    }
}

#[test]
fn any_record_makes_one_well_formed_row() {
    let recordings = [make_random_recording(1500)];
    // Arguments have no row, and those without a call are one loss record.
    let count = recordings[0].records.iter().filter(|record| record.kind() != Kind::Arguments).count() + 1;
    assert_eq!((export_csv_rows(Format::Csv, &recordings).len(), export_json_lines(&recordings).len()), (count, count));
    assert!(
        [Format::KernelCsv, Format::CounterCsv]
            .into_iter()
            .all(|format| !export_csv_rows(format, &recordings).is_empty())
    );
}
