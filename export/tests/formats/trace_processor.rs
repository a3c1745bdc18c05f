//! Traces as Perfetto's own trace processor reads them. `.ci/tiers/exports` installs it.

use std::io::{Seek, Write};
use std::process::Command;

use prost::Message;
use rocscope_core::record::{Call, Migration, Range};
use rocscope_core::{Pid, Record, Timestamp};
use rocscope_export::Format;

use crate::samples::{
    Recording, SPECIAL_NAMES, encode_recordings, make_fault, make_migration, make_named_recording,
    make_overlapping_spans, make_random_recording, make_sample_recording,
};

#[derive(Message)]
struct Stream {
    #[prost(message, repeated, tag = "1")]
    messages: Vec<Rpc>,
}

#[derive(Message)]
struct Rpc {
    #[prost(int64, tag = "1")]
    sequence: i64,
    #[prost(int32, optional, tag = "2")]
    request: Option<i32>,
    #[prost(bytes = "vec", optional, tag = "101")]
    trace: Option<Vec<u8>>,
    #[prost(message, tag = "103")]
    query: Option<Query>,
    #[prost(message, tag = "201")]
    append_result: Option<RpcResult>,
    #[prost(message, tag = "203")]
    query_result: Option<RpcResult>,
}

#[derive(Message)]
struct Query {
    #[prost(string, tag = "1")]
    sql: String,
}

#[derive(Message)]
struct RpcResult {
    #[prost(string, tag = "2")]
    error: String,
    #[prost(message, repeated, tag = "3")]
    batches: Vec<Batch>,
}

#[derive(Message)]
struct Batch {
    #[prost(string, tag = "5")]
    strings: String,
}

/// Returns the rows of each query, which must select one text column. Panics if Perfetto counted any error in the trace.
fn query_trace<const N: usize>(recordings: &[Recording], queries: [&str; N]) -> [Vec<String>; N] {
    let error_query = "SELECT name FROM stats WHERE value > 0 AND (severity != 'info' OR name GLOB '*_end_event')";
    let make_request = |kind| Rpc { request: Some(kind), ..Rpc::default() };
    let mut messages =
        vec![Rpc { trace: Some(encode_recordings(Format::Perfetto, recordings)), ..make_request(1) }, make_request(2)];
    for sql in queries.into_iter().chain([error_query]).flat_map(|sql| [sql, "SELECT 'end of query'"]) {
        messages.push(Rpc { query: Some(Query { sql: sql.into() }), ..make_request(3) });
    }
    for (sequence, message) in (0..).zip(&mut messages) {
        message.sequence = sequence;
    }
    let mut requests = tempfile::tempfile().unwrap();
    requests.write_all(&Stream { messages }.encode_to_vec()).unwrap();
    requests.rewind().unwrap();

    let engine = std::env::var_os("ROCSCOPE_PERFETTO").expect("ROCSCOPE_PERFETTO is not set: see .ci/tiers/exports");
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/formats/trace_processor.js");
    let output = Command::new("node").arg(script).arg(engine).stdin(requests).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));

    let mut cells = Vec::new();
    for result in Stream::decode(&output.stdout[..])
        .unwrap()
        .messages
        .into_iter()
        .filter_map(|reply| reply.query_result.or(reply.append_result))
    {
        assert_eq!(result.error, "");
        cells.extend(result.batches.iter().flat_map(|batch| batch.strings.split_terminator('\0')).map(String::from));
    }
    let results: Vec<_> = cells.split(|cell| cell == "end of query").collect();
    assert_eq!(results[N..], [[""; 0]; 2]);
    std::array::from_fn(|index| results[index].to_vec())
}

#[test]
#[ignore = "needs Perfetto's trace processor"]
fn every_span_has_its_exact_duration() {
    let mut spans = make_overlapping_spans(5000);
    let mut records = Vec::<Record>::new();
    for &(start, end) in &spans {
        records.extend([Record::from(make_fault(start, end)), make_migration(start, end).into()]);
        let (start, end) = (Timestamp(start), Timestamp(end));
        records.extend(make_sample_recording().records.into_iter().filter_map(|record| match record {
            Record::Call(call) => Some(Record::from(Call { start, end, ..call })),
            Record::Range(range) => Some(Range { start, end, ..range }.into()),
            _ => None,
        }));
    }
    let select = |kind| format!("SELECT ts || ' ' || dur FROM slice WHERE category = '{kind}' ORDER BY ts, dur");
    let queries = ["KFD_PAGE_FAULT", "KFD_PAGE_MIGRATE", "HIP_RUNTIME_API", "MARKER_CORE_RANGE_API"].map(select);
    spans.sort();
    let expected: Vec<_> = spans.iter().map(|(start, end)| format!("{start} {}", end - start)).collect();
    for rows in query_trace(&[Recording::from_records(records)], queries.each_ref().map(String::as_str)) {
        assert_eq!(rows, expected);
    }
}

#[test]
#[ignore = "needs Perfetto's trace processor"]
fn every_kind_is_on_its_track() {
    let [spans, calls, markers, flows, arguments, counter] = query_trace(
        &[make_sample_recording()],
        [
            "SELECT printf('%s|%d|%s|%s|%d', p.name, pid, t.name, s.name, dur) FROM slice s
             JOIN process_track t ON t.id = track_id JOIN process p USING (upid) WHERE dur > 0 ORDER BY ts",
            "SELECT tid || ' ' || s.name FROM slice s JOIN thread_track t ON t.id = track_id JOIN thread USING (utid) ORDER BY ts",
            "SELECT s.name FROM slice s JOIN track t ON t.id = track_id WHERE t.name = 'health' ORDER BY ts",
            "SELECT a.name || ' > ' || b.name FROM flow JOIN slice a ON a.id = slice_out JOIN slice b ON b.id = slice_in",
            "SELECT key || '=' || display_value FROM slice JOIN args USING (arg_set_id)
             WHERE name GLOB '*failed' AND key IN ('debug.bytes', 'debug.error', 'debug.from') ORDER BY key",
            "SELECT ts || ' ' || value FROM counter JOIN counter_track t ON t.id = track_id
             WHERE name = 'GPU 41657 SQ_WAVES' ORDER BY ts",
        ],
    );
    let rows = [
        "page faults|write fault, migrated|800",
        "migrations|to GPU: GPU fault|500",
        "migrations|to system: GPU fault, failed|50",
        "evictions|evicted: TTM|900",
        "queue 1|saxpy(float, float*)|600",
    ];
    assert_eq!(spans, rows.map(|row| format!("node1: saxpy (simulated)|4242|GPU 41657 {row}")));
    assert_eq!(calls, ["4243 step 1", "4243 hipLaunchKernel"]);
    assert_eq!(markers, ["VM fault", "throttled", "reset begins"]);
    assert_eq!(flows, ["hipLaunchKernel > saxpy(float, float*)"]);
    assert_eq!(arguments, ["debug.bytes=2097152", "debug.error=-14", "debug.from=41657"]);
    assert_eq!(counter, ["6300 32.0", "6900 0.0", "8000 0.5"]);
}

#[test]
#[ignore = "needs Perfetto's trace processor"]
fn rates_are_computed_from_the_spans() {
    let ms = 1_000_000;
    let faults = (0..30).map(|n| Record::from(make_fault(5 * ms + n, 5 * ms + n + 1)));
    let failed = Migration { error: Some(-12), ..make_migration(ms, 2 * ms) };
    let [rows] = query_trace(
        &[Recording::from_records(faults.chain([make_migration(2 * ms, 4 * ms).into(), failed.into()]))],
        [
            "SELECT printf('%s|%d|%.6f', name, ts, value) FROM counter JOIN process_counter_track t ON t.id = track_id ORDER BY ts",
        ],
    );
    let expected = [
        "in, GB/s|2000000|1.048576",
        "in, GB/s|4000000|0.000000",
        "faults/s|5000000|30000.000000",
        "faults/s|6000000|0.000000",
    ];
    assert_eq!(rows, expected.map(|row| format!("GPU 41657 {row}")));
}

#[test]
#[ignore = "needs Perfetto's trace processor"]
fn hosts_with_the_same_pid_have_separate_processes() {
    // The replies cannot carry a NUL.
    let names = &SPECIAL_NAMES[..6];
    let mut recordings: Vec<_> = names.iter().copied().map(make_named_recording).collect();
    // In a container the program's own pid differs from the driver's.
    recordings[5].header.traced = Some(Pid(1));
    recordings[5].records.retain(|record| record.symbol_key().is_none());
    let [processes, flows] = query_trace(
        &recordings,
        [
            "SELECT p.name || '|' || count(*) FROM slice s JOIN process_track t ON t.id = track_id JOIN process p USING (upid)
             WHERE category = 'KFD_PAGE_FAULT' GROUP BY upid ORDER BY min(s.id)",
            "SELECT '' || count(*) FROM flow",
        ],
    );
    let get_pid_suffix = |index| if index == 0 || index == 5 { "" } else { " (pid 4242)" };
    let expected =
        names.iter().enumerate().map(|(index, name)| format!("{name}: {name}{} (simulated)|1", get_pid_suffix(index)));
    assert_eq!((processes, flows), (expected.collect(), vec!["5".into()]));
}

#[test]
#[ignore = "needs Perfetto's trace processor"]
fn random_records_are_imported_without_errors() {
    let recording = make_random_recording(3000);
    let faults = recording.records.iter().filter(|record| matches!(record, Record::Fault(_))).count();
    let [count] = query_trace(&[recording], ["SELECT '' || count(*) FROM slice WHERE category = 'KFD_PAGE_FAULT'"]);
    assert_eq!(count, [faults.to_string()]);
}
