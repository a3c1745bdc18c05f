//! What the report claims about missing data, for each kind of input.

use rocscope_core::record::*;
use rocscope_core::*;
use rocscope_export::Header;
use serde_json::{Value, json};

use crate::captures::{create_dispatch, create_fault, create_symbols, write_capture};
use crate::runner::report_log;
use crate::support::WorkingDirectory;

const VERSION_1_CAPTURE: &[u8] = include_bytes!("../../../export/tests/fixtures/version-1.rscap");

const NO_LOSS: &str = "Nothing was lost, and every start has its end.";
const NO_LOSS_DETECTION: &str = "This input cannot tell whether the driver dropped events in silence.";
const NO_REQUESTED_KINDS: &str =
    "The input does not state what was requested: an absent kind may not have been recorded.";
const XNACK_HINT: &str = "The input has no faults or migrations. If you expected some: GPU faults need HSA_XNACK=1";

fn create_header(requested: Option<Kinds>) -> Header {
    Header { host: Some("node1".into()), detects_loss: true, requested, ..Header::default() }
}

fn create_loss(cause: LossCause) -> Record {
    Loss { origin: Origin::default(), cause }.into()
}

/// Returns a directory with the file `name`, in the format of its suffix.
fn write_input(name: &str, header: &Header, records: &[Record]) -> WorkingDirectory {
    let directory = WorkingDirectory::new();
    write_capture(&directory.get_file_path(name), header, &create_symbols("saxpy"), records);
    directory
}

/// Returns the Completeness section of the report of `inputs`, as one line.
#[track_caller]
fn read_section(directory: &WorkingDirectory, inputs: &str) -> String {
    let output = directory.run_tool(&format!("report {inputs}"));
    output.assert_fits_terminal();
    let (_, section) = output.get_text().split_once("\nCompleteness\n").unwrap();
    section.split_once("\n\n").unwrap().0.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[track_caller]
fn report_capture(header: &Header, records: &[Record]) -> String {
    read_section(&write_input("a.rscap", header, records), "a.rscap")
}

/// Returns `complete`, and the `kind`, `cause` and `count` of each entry of `missing`.
fn extract_missing(report: &Value) -> Value {
    let rows = report["missing"].as_array().unwrap().iter().map(|row| json!([row["kind"], row["cause"], row["count"]]));
    json!([report["complete"], Vec::from_iter(rows)])
}

#[test]
fn kinds_that_did_not_occur_differ_from_kinds_that_were_not_recorded() {
    let header = create_header(Some(Kinds::DRIVER | Kinds::DISPATCH));
    let directory = write_input("a.rscap", &header, &[create_fault(7, 0)]);
    let section = read_section(&directory, "a.rscap");
    let expected = format!(
        "{NO_LOSS} Recorded, and none occurred: migrations, evictions, kernels. \
         Not recorded: HIP calls, HSA calls, marked ranges, counters, memory copy"
    );
    assert!(section.starts_with(&expected), "{section}");

    let report = directory.run_tool("report --json a.rscap").parse_json();
    assert!(report["requested"].as_array().unwrap().contains(&json!("dispatch")));
    assert_eq!((&report["observed"], extract_missing(&report)), (&json!(["fault"]), json!([true, []])));
}

#[test]
fn a_capture_of_only_kernels_claims_nothing_about_the_driver() {
    let directory = write_input("a.rscap", &create_header(Some(Kinds::DISPATCH)), &[create_dispatch()]);
    let output = directory.run_tool("report a.rscap");
    output.assert_line("Kernel Count Time Mean");
    output.assert_line_prefix("Not recorded: migrations, faults, evictions");
    assert!(!output.stdout.contains("XNACK") && !output.stdout.contains("driver"), "{}", output.stdout);
}

#[test]
fn after_a_loss_an_absent_kind_may_have_occurred() {
    let causes = [LossCause::UnfinishedKernels(20), LossCause::LostRanges(1), LossCause::UnfinishedKernels(30)];
    let section = report_capture(&create_header(Some(Kinds::DISPATCH | Kinds::RANGE)), &causes.map(create_loss));
    assert!(section.starts_with("50 kernels have no record"), "{section}");
    assert!(section.contains("1 range has no record") && section.contains("Not in the input: kernels, marked ranges."));
    assert!(!section.contains("Nothing was lost") && !section.contains("none occurred"), "{section}");
}

#[test]
fn a_refused_subscription_gives_no_xnack_hint() {
    let header = create_header(Some(Kinds::DRIVER));
    let directory = write_input("a.rscap", &header, &[create_loss(LossCause::EventsNotSubscribed)]);
    let section = read_section(&directory, "a.rscap");
    assert!(section.starts_with("Driver events were not recorded"), "{section}");
    assert!(["XNACK", "Nothing was lost", "none occurred"].iter().all(|text| !section.contains(text)), "{section}");
    assert!(directory.run_tool("report --json a.rscap").parse_json()["possible_loss"].is_null());
}

#[test]
fn a_log_cannot_show_that_nothing_was_lost() {
    let directory = WorkingDirectory::from_files(&[("empty", b""), ("start", b"7 0 -42 @7(a) W\n")]);
    let section = read_section(&directory, "empty");
    let expected =
        format!("{NO_LOSS_DETECTION} Not in the input: migrations, faults, evictions. Not recorded: kernels");
    assert!(section.starts_with(&expected) && section.contains(XNACK_HINT), "{section}");

    let section = read_section(&directory, "start");
    assert!(section.starts_with("1 start with no end") && !section.contains("XNACK"), "{section}");
}

#[test]
fn dropped_events_and_unreadable_lines_of_a_log_are_missing() {
    let expected =
        json!([["events", "dropped_by_driver", 12], ["events", "malformed_lines", 1], ["events", "unknown_lines", 2]]);
    let report = report_log("7 0 -42 @7(a) W\ne 5 -42 12\nnoise\n3f 1\n3e 1\n");
    assert_eq!(extract_missing(&report), json!([false, expected]));
}

#[test]
fn a_capture_with_no_requested_kinds_cannot_show_that_nothing_was_lost() {
    let expected = format!("The input reports no loss, and no start without an end. {NO_REQUESTED_KINDS}");
    assert_eq!(report_capture(&create_header(None), &[create_fault(7, 0)]), expected);

    let directory = WorkingDirectory::from_files(&[("old.rscap", VERSION_1_CAPTURE)]);
    let section = read_section(&directory, "old.rscap");
    assert!(section.contains("12 events dropped by the driver") && section.ends_with(NO_REQUESTED_KINDS), "{section}");
    let report = directory.run_tool("report --json old.rscap").parse_json();
    assert_eq!((&report["complete"], &report["requested"]), (&json!(false), &Value::Null));
}

#[test]
fn a_kind_that_only_one_input_requested_is_not_claimed_to_be_absent() {
    let directory = write_input("events.rscap", &create_header(Some(Kinds::FAULT | Kinds::RANGE)), &[]);
    let header = create_header(Some(Kinds::DISPATCH | Kinds::RANGE));
    write_capture(&directory.get_file_path("kernels.rscap"), &header, &Symbols::new(), &[]);
    let section = read_section(&directory, "events.rscap kernels.rscap");
    assert!(section.contains("none occurred: marked ranges. Not in the input: faults, kernels."), "{section}");
}

#[test]
fn calls_that_have_not_returned_limit_the_claims() {
    let section = report_capture(&create_header(Some(Kinds::HIP_CALL)), &[]);
    let expected = "Nothing was lost, except any call that had not returned when the recording ended. \
        Not in the input: HIP calls.";
    assert!(section.starts_with(expected), "{section}");
}

#[test]
fn one_input_with_no_requested_kinds_limits_the_claims_about_all() {
    let directory = write_input("new.rscap", &create_header(Some(Kinds::DRIVER)), &[create_fault(7, 0)]);
    write_capture(&directory.get_file_path("old.rscap"), &create_header(None), &Symbols::new(), &[]);
    assert!(read_section(&directory, "new.rscap").starts_with(NO_LOSS));
    let section = read_section(&directory, "new.rscap old.rscap");
    assert!(!section.contains(NO_LOSS) && section.ends_with(NO_REQUESTED_KINDS), "{section}");
}

#[test]
fn a_database_with_only_rocprofv3s_metadata_claims_nothing_and_counts_its_unread_rows() {
    let header = Header { traced: Some(Pid(7)), ..create_header(Some(Kinds::all())) };
    let directory = write_input("a.db", &header, &[create_dispatch()]);
    let database = rusqlite::Connection::open(directory.get_file_path("a.db")).unwrap();
    let suffix: String =
        database.query_row("SELECT value FROM rocpd_metadata WHERE tag = 'uuid'", [], |row| row.get(0)).unwrap();
    let sql = format!("DELETE FROM rocpd_metadata{suffix} WHERE tag NOT IN ('schema_version', 'uuid', 'guid')");
    database.execute_batch(&sql).unwrap();
    let section = read_section(&directory, "a.db");
    assert!(section.starts_with(&format!("{NO_LOSS_DETECTION} {NO_REQUESTED_KINDS}")), "{section}");

    let sql = format!(
        "PRAGMA foreign_keys = OFF;
         INSERT INTO rocpd_memory_allocate{suffix} (nid, pid, start, end, size) VALUES (1, 7, 1, 2, 64), (1, 7, 3, 4, 64)"
    );
    database.execute_batch(&sql).unwrap();
    directory.run_tool("convert a.db -o b.rscap").expect_success();
    for input in ["a.db", "b.rscap"] {
        assert!(read_section(&directory, input).starts_with("2 rows have not been read"));
        let report = directory.run_tool(&format!("report --json {input}")).parse_json();
        assert_eq!(extract_missing(&report), json!([false, [["records", "unread_rows", 2]]]));
    }
}

#[test]
fn events_with_no_span_are_counted() {
    let (time, pid, gpu, address) = (Timestamp(0), Pid(7), GpuId(9), Address(0));
    let [start, end] = [FaultPhase::Start(Access::Read), FaultPhase::End(Resolution::Migrated)]
        .map(|phase| Record::from(FaultEvent { time, pid, gpu, address, phase }));
    let header = create_header(Some(Kinds::DRIVER));
    let section = report_capture(&header, &[start, end, create_fault(7, 0), start]);
    assert!(section.starts_with("1 event of faults or migrations with no span"), "{section}");
    let section = report_capture(&header, &[start, end]);
    assert!(section.starts_with("2 events of faults or migrations with no span"), "{section}");
    assert!(!section.contains("XNACK") && !section.contains(NO_LOSS), "{section}");
}

#[test]
fn a_truncated_or_damaged_capture_is_incomplete() {
    let directory = write_input("a.rscap", &create_header(Some(Kinds::DRIVER)), &[create_fault(7, 0); 20]);
    let mut bytes = directory.read_all_files().remove("a.rscap").unwrap();
    directory.write_file("truncated.rscap", &bytes[..bytes.len() - 1]);
    // The 20 faults take more than 500 bytes, and the final block less than 100.
    let record_offset = bytes.len() - 200;
    bytes[record_offset] ^= 1;
    directory.write_file("damaged.rscap", bytes);
    for input in ["truncated.rscap", "damaged.rscap"] {
        let report = directory.run_tool(&format!("report --json {input}")).parse_json();
        assert_eq!(extract_missing(&report), json!([false, [["records", "incomplete_recording", null]]]));
        let section = read_section(&directory, input);
        assert!(section.starts_with("1 recording cut short or damaged Not in the input"), "{section}");
    }
}
