//! Traces, decoded with a general protobuf library. The `trace_processor` tests use Perfetto's own reader.

use rocscope_core::record::{Fault, Origin, Phase, Process};
use rocscope_core::{Kind, Kinds, Pid, Record};
use rocscope_export::{Ending, Format, Header, Item};

use crate::samples::{
    Recording, encode_recordings, make_fault, make_named_recording, make_overlapping_spans, make_sample_recording,
};
use crate::trace_reader::decode_trace;

fn export_slices(recording: Recording) -> Vec<(u64, u64, String)> {
    decode_slices(&encode_recordings(Format::Perfetto, &[recording]))
}

/// Returns the start, end and name of each slice and instant event.
fn decode_slices(trace: &[u8]) -> Vec<(u64, u64, String)> {
    let events = decode_trace(trace).into_iter().filter(|event| event.counter_value.is_none());
    events.map(|event| (event.start, event.end, event.name)).collect()
}

#[test]
fn overlapping_spans_keep_their_durations() {
    let concurrent_spans = (0..1500).map(|n| (100_000 + n, 200_000 + n));
    let mut spans: Vec<_> = make_overlapping_spans(2000).into_iter().chain(concurrent_spans).collect();
    let slices = export_slices(Recording::from_records(spans.iter().map(|&(start, end)| make_fault(start, end))));
    spans.sort();
    assert_eq!(slices.iter().map(|&(start, end, _)| (start, end)).collect::<Vec<_>>(), spans);
}

#[test]
fn starts_and_ends_are_shown_only_where_there_are_no_spans() {
    let count_events =
        |recording| export_slices(recording).iter().filter(|(.., name)| name == "migration event").count();
    assert_eq!(count_events(make_sample_recording()), 0);
    let events = make_sample_recording().records.into_iter().filter(|record| record.kind() == Kind::MigrationEvent);
    assert_eq!(count_events(Recording::from_records(events.clone())), 2);
    assert_eq!(count_events(Recording::from_records(events.cycle().take(20_000))), 20_000);
}

#[test]
fn loss_and_health_records_are_instant_events() {
    let records =
        make_sample_recording().records.into_iter().filter(|record| (Kinds::GAPS | Kinds::HEALTH).has(record.kind()));
    let names: Vec<_> = export_slices(Recording::from_records(records))
        .into_iter()
        .map(|(time, _, name)| format!("{time} {name}"))
        .collect();
    let expected = "900 process starts, 4000 events dropped, 4100 possible loss, 4200 records lost, 4300 fault event, \
        4400 eviction event, 5000 VM fault, 5100 throttled, 5200 reset begins, 5300 malformed line, 5300 unknown line";
    assert_eq!(names.join(", "), expected);
}

#[test]
fn a_long_name_is_kept() {
    let name = "x".repeat(200_000);
    assert!(export_slices(make_named_recording(&name)).contains(&(6300, 6900, name)));
}

#[test]
fn records_without_a_timestamp_get_that_of_a_neighbour() {
    let undated =
        make_sample_recording().records.into_iter().find(|record| record.kind() == Kind::MalformedLine).unwrap();
    let mut trace = Vec::new();
    let mut writer = Format::Perfetto.writer(&mut trace).unwrap();
    writer.write(Item::Begin(&Header::default())).unwrap();
    for record in [undated, make_fault(5000, 6000).into(), undated] {
        writer.write(Item::Records(&[record])).unwrap();
    }
    writer.finish().unwrap();
    drop(writer);
    let times: Vec<_> = decode_slices(&trace).into_iter().map(|(start, end, _)| (start, end)).collect();
    assert_eq!(times, [(5000, 5000), (5000, 6000), (6000, 6000)]);
}

/// Returns the track name, pid and process name of each event, for a recording of `./myapp` with pid `traced_pid`.
fn list_event_processes(traced_pid: u32, driver_pid: u32, process_starts: &[(u32, &str)]) -> Vec<String> {
    let mut records = Vec::<Record>::new();
    for &(pid, task) in process_starts {
        records
            .push(Process { origin: Origin::default(), phase: Phase::Start, pid: Pid(pid), task: task.into() }.into());
    }
    records.push(Fault { pid: Pid(driver_pid), ..make_fault(10, 20) }.into());
    let header = Header { traced: Some(Pid(traced_pid)), command: vec!["./myapp".into()], ..Header::default() };
    let events =
        decode_trace(&encode_recordings(Format::Perfetto, &[Recording { header, records, ..Recording::default() }]));
    let events = events.into_iter().filter(|event| event.counter_value.is_none());
    events
        .map(|event| {
            let (pid, name) = event.process.unwrap_or_default();
            format!("{}|{pid}|{name}", event.track_name)
        })
        .collect()
}

#[test]
fn the_start_of_another_process_does_not_rename_the_traced_one() {
    assert_eq!(
        list_event_processes(4242, 4242, &[(999, "stranger")]),
        ["start and end|999|stranger", "GPU 41657 page faults|4242|myapp"]
    );
}

#[test]
fn a_process_in_a_container_is_shown_under_its_own_pid() {
    // On the host, the traced process has pid 412007, and pid 7 is another process.
    assert_eq!(
        list_event_processes(7, 412_007, &[(412_007, "worker"), (7, "stranger")]),
        ["start and end|7|worker", "health|0|", "GPU 41657 page faults|7|worker"]
    );
}

#[test]
fn a_truncated_capture_is_marked_on_the_loss_track() {
    let recording =
        Recording { ending: Ending::Cut { offset: 99 }, ..Recording::from_records([make_fault(1000, 2000)]) };
    let events = decode_trace(&encode_recordings(Format::Perfetto, &[recording]));
    let marker = events.iter().find(|event| event.track_name == "loss").unwrap();
    assert_eq!(marker.start, 2000);
    assert!(marker.name.contains("byte 99"), "{marker:?}");
}
