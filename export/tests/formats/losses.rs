//! Losses in every format, and the losses that an export itself causes.

use std::io;

use rocscope_core::record::*;
use rocscope_core::{CorrelationId, DispatchId, Kind};
use rocscope_export::Format;

use crate::rocpd::Database;
use crate::samples::{
    Recording, encode_recordings, get_sample_call, make_sample_recording, read_recordings, write_recordings,
};
use crate::tables::{export_csv_rows, export_json_lines};
use crate::trace_reader::decode_trace;

/// Returns a loss for each stored cause number, with the value 2. Most numbers are unknown causes.
fn make_losses() -> Vec<Loss> {
    let tag = RawRecord::from(Record::from(Loss { origin: Origin::default(), cause: LossCause::UntracedKernels })).0[0];
    let unpack_loss = |code| match RawRecord::unpack(&mut &[tag, 4, 0, 0, code, 2][..]) {
        Some(Record::Loss(loss)) => loss,
        record => panic!("cause {code} gives {record:?}"),
    };
    (0..64).map(unpack_loss).collect()
}

fn list_omitted_losses(format: Format, recording: Recording) -> Vec<LossCause> {
    let mut writer = format.writer(io::sink()).unwrap();
    write_recordings(&mut *writer, &[recording]);
    writer.get_omitted_losses()
}

/// Returns the reason and the count of each loss, after checking that CSV, JSON Lines and Perfetto agree on them.
fn export_losses(recordings: &[Recording]) -> Vec<(String, Option<u64>)> {
    let rows = export_csv_rows(Format::Csv, recordings).into_iter().filter(|row| row["kind"] == "LOSS");
    let csv_losses = Vec::from_iter(rows.map(|row| (row["reason"].clone(), row["count"].parse().ok())));
    let lines = export_json_lines(recordings).into_iter().filter(|line| line["kind"] == "LOSS");
    let json_losses = lines.map(|line| (line["reason"].as_str().unwrap().to_owned(), line["count"].as_u64()));
    assert_eq!(Vec::from_iter(json_losses), csv_losses);

    let mut trace_losses = Vec::new();
    for event in decode_trace(&encode_recordings(Format::Perfetto, recordings)) {
        if event.track_name == "loss" {
            let count = event.annotations.get("count").map(|count| count.parse().unwrap());
            trace_losses.push((event.annotations["reason"].clone(), count));
        }
    }
    let mut sorted_losses = csv_losses.clone();
    sorted_losses.sort();
    trace_losses.sort();
    assert_eq!(trace_losses, sorted_losses);
    csv_losses
}

#[test]
fn every_cause_survives_every_conversion() {
    let losses = make_losses();
    assert!(losses.iter().any(|loss| loss.cause == LossCause::UnreadRows(2)));
    assert!(matches!(losses[63].cause, LossCause::Unknown { .. }), "`make_losses` does not reach the last cause");
    let recordings = [Recording::from_records(losses.clone())];
    let from_capture = read_recordings(&encode_recordings(Format::Capture, &recordings)).unwrap();
    let from_database = Database::create(&from_capture).read_recordings().unwrap();
    assert_eq!(from_database, recordings);
    let exported = export_losses(&from_database);
    assert_eq!(exported.len(), losses.len());
    for ((reason, count), loss) in exported.into_iter().zip(losses) {
        assert_eq!((&*reason.to_lowercase().replace(' ', "_"), count), (loss.cause.get_name(), loss.cause.get_count()));
    }
}

#[test]
fn a_loss_can_be_queried_in_a_database() {
    let loss = Loss { origin: Origin::default(), cause: LossCause::UnfinishedKernels(50) };
    let sql = "SELECT extdata ->> '$.rocscope.fields.reason', extdata ->> '$.rocscope.fields.count' FROM samples";
    assert_eq!(Database::create(&[Recording::from_records([loss])]).query_rows(sql), ["unfinished kernels|50"]);
}

#[test]
fn rocprofv3s_tables_return_the_losses_that_they_omit() {
    let mut recording = make_sample_recording();
    recording.records.retain(|record| record.kind() != Kind::Loss);
    let causes = [LossCause::UnfinishedKernels(2), LossCause::UntracedKernels, LossCause::UnfinishedKernels(3)];
    for format in [Format::KernelCsv, Format::CounterCsv] {
        let mut recording = recording.clone();
        assert_eq!(list_omitted_losses(format, recording.clone()), []);
        recording.records.extend(causes.map(|cause| Record::from(Loss { origin: Origin::default(), cause })));
        assert_eq!(
            list_omitted_losses(format, recording),
            [LossCause::UnfinishedKernels(5), LossCause::UntracedKernels]
        );
    }
}

#[test]
fn arguments_beyond_the_join_window_or_without_a_call_are_a_loss() {
    let sample_call = get_sample_call();
    let make_arguments = |id| Record::from(Arguments { call: CorrelationId(id), values: [id; 10] });
    let make_call =
        |id| Record::from(Call { correlation: Correlation { id: CorrelationId(id), external: 0 }, ..sample_call });
    let adjacent = (1..=8200).flat_map(|id| [make_arguments(id), make_call(id)]);
    // The first 8 are evicted before their calls arrive, and the last has no call.
    let distant = (1..=8200).map(make_arguments).chain((1..8200).map(make_call));
    let recordings = [Recording::from_records(adjacent), Recording::from_records(distant)];
    assert_eq!(export_losses(&recordings), [("unjoined records".into(), Some(9))]);
}

#[test]
fn counters_beyond_the_join_window_are_a_loss() {
    let mut records = Vec::new();
    for record in make_sample_recording().records {
        match record {
            Record::Dispatch(dispatch) => {
                records.extend((1..=8193).map(|id| Record::from(Dispatch { id: DispatchId(id), ..dispatch })))
            }
            Record::Counter(CounterValue { dispatch: Some(DispatchId(1)), .. }) => records.push(record),
            _ => {}
        }
    }
    assert_eq!(
        list_omitted_losses(Format::CounterCsv, Recording::from_records(records)),
        [LossCause::UnjoinedRecords(1)]
    );
}
