//! Every cause of loss, through every conversion and into the report.

use rocscope_core::record::{Hook, Loss, LossCause, Origin};
use rocscope_core::{EventMask, GpuId, Record, Timestamp};
use rocscope_export::Header;
use rocscope_export::capture::Recorder;
use serde_json::{Value, json};

use crate::support::WorkingDirectory;

/// A cause, its `kind`, `cause` and `count` in the report, and its `reason` in tables.
const CASES: [(LossCause, &str, &str, Option<u64>, &str); 24] = [
    (LossCause::FifoNearlyFull(EventMask::all()), "events", "fifo_nearly_full", None, "FIFO nearly full"),
    (LossCause::StreamFailed(EventMask::all()), "events", "stream_failed", None, "stream failed"),
    (LossCause::EventsNotSubscribed, "events", "events_not_subscribed", None, "events not subscribed"),
    (LossCause::Discarded(2), "records", "discarded", Some(2), "discarded"),
    (LossCause::UnreadRows(7), "records", "unread_rows", Some(7), "unread rows"),
    (LossCause::UnknownRecords(8), "records", "unknown_records", Some(8), "unknown records"),
    (LossCause::UnknownFields(9), "records", "unknown_fields", Some(9), "unknown fields"),
    (LossCause::UnjoinedRecords(10), "records", "unjoined_records", Some(10), "unjoined records"),
    (LossCause::Unknown { code: 200, value: 1 }, "records", "unknown_cause", None, "unknown cause"),
    (LossCause::TracingNotStarted, "records", "tracing_not_started", None, "tracing not started"),
    (LossCause::FailedCounters(11), "counters", "failed_counters", Some(11), "failed counters"),
    (LossCause::SamplingStopped, "counters", "sampling_stopped", None, "sampling stopped"),
    (LossCause::UntracedCalls, "calls", "untraced_calls", None, "untraced calls"),
    (LossCause::UntracedKernels, "kernels", "untraced_kernels", None, "untraced kernels"),
    (LossCause::UnfinishedKernels(50), "kernels", "unfinished_kernels", Some(50), "unfinished kernels"),
    (LossCause::InvalidTimestamps(3), "kernels", "invalid_timestamps", Some(3), "invalid timestamps"),
    (LossCause::HookConflict(Hook::Queues), "kernels", "queue_conflict", None, "queue conflict"),
    (LossCause::UncountedCollectives(4), "counters", "uncounted_collectives", Some(4), "uncounted collectives"),
    (LossCause::OverlappedCounters(5), "counters", "overlapped_counters", Some(5), "overlapped counters"),
    (LossCause::HookConflict(Hook::HipCallback), "hip", "hip_callback_conflict", None, "hip callback conflict"),
    (LossCause::MissingHipDurations, "hip", "missing_hip_durations", None, "missing hip durations"),
    (LossCause::LostRanges(6), "ranges", "lost_ranges", Some(6), "lost ranges"),
    (LossCause::UntracedRanges, "ranges", "untraced_ranges", None, "untraced ranges"),
    (
        LossCause::HookConflict(Hook::RoctxCallback),
        "ranges",
        "roctx_callback_conflict",
        None,
        "roctx callback conflict",
    ),
];

/// Writes the capture `a.rscap`, which has each cause twice: with a time and a GPU, and with neither.
fn write_losses() -> WorkingDirectory {
    let directory = WorkingDirectory::new();
    let header = Header { host: Some("node1".into()), detects_loss: true, ..Header::default() };
    let recorder = Recorder::create(directory.get_file_path("a.rscap"), &header).unwrap();
    for origin in [Origin { time: Some(Timestamp(1000)), gpu: Some(GpuId(9)) }, Origin::default()] {
        recorder.records(&CASES.map(|(cause, ..)| Record::from(Loss { origin, cause }))).unwrap();
    }
    recorder.finish().unwrap();
    directory
}

#[test]
fn the_report_sums_each_cause_after_a_round_trip_through_rocpd() {
    let directory = write_losses();
    directory.run_tool("convert a.rscap -o b.db").expect_success();
    directory.run_tool("convert b.db -o c.rscap").expect_success();
    let expected = CASES.map(|(_, kind, cause, count, _)| json!([kind, cause, count.map(|count| 2 * count)]));
    for input in ["a.rscap", "b.db", "c.rscap"] {
        let report = directory.run_tool(&format!("report --json {input}")).parse_json();
        let missing = report["missing"].as_array().unwrap();
        let missing: Vec<_> = missing.iter().map(|row| json!([row["kind"], row["cause"], row["count"]])).collect();
        assert_eq!((&report["complete"], &missing[..]), (&Value::Bool(false), &expected[..]), "{input}");
    }
}

#[test]
fn json_lines_and_csv_have_the_reason_and_the_count() {
    let directory = write_losses();
    let rows = directory.run_tool("convert a.rscap -o - --format jsonl").parse_json_lines();
    let actual: Vec<_> = rows.iter().map(|row| (row["count"].as_u64(), row["reason"].as_str().unwrap())).collect();
    let expected = CASES.map(|(.., count, reason)| (count, reason)).repeat(2);
    assert_eq!(actual, expected);

    let csv = directory.run_tool("convert a.rscap -o - --format csv").expect_success().stdout;
    let rows: Vec<Vec<_>> = csv.lines().map(|line| line.split(',').collect()).collect();
    let [count, reason] = ["count", "reason"].map(|name| rows[0].iter().position(|&column| column == name).unwrap());
    assert_eq!(Vec::from_iter(rows[1..].iter().map(|row| (row[count].parse().ok(), row[reason]))), expected);
}

#[test]
fn a_perfetto_trace_has_each_reason() {
    let trace = write_losses().run_tool("convert a.rscap -o - --format pftrace").expect_success().stdout_bytes;
    for (.., reason) in CASES {
        assert!(trace.windows(reason.len()).any(|bytes| bytes == reason.as_bytes()), "{reason}");
    }
}

#[test]
fn a_format_that_cannot_store_losses_warns_of_each_cause() {
    let directory = write_losses();
    // The format needs at least one kernel.
    directory.run_tool("demo --scenario kernels -o kernels.rscap").expect_success();
    let output = directory.run_tool("convert kernels.rscap a.rscap -o kernel_trace.csv").expect_success();
    output.assert_stderr_contains("kernel_trace.csv cannot store this loss: 100 kernels have no record");
    assert_eq!(output.stderr.lines().count(), CASES.len(), "{}", output.stderr);
}
