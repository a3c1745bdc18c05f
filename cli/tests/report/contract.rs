//! The command-line contract of the totals.

use std::fs;

use serde_json::json;

use crate::runner::{assert_totals, report_log, run_tool, run_tool_with_input};

const FAULT: &str = "7 100 -42 @7f3a1(b3a7) W\n8 350 -42 @7f3a1(b3a7) M\n";

#[test]
fn lines_are_events_unknown_or_malformed_and_blank_lines_are_ignored() {
    let log = format!("\n{FAULT}\n  \n1 80:a name\n2 14:3\n3 1\n4 1 \nc 2a app\n3f 1 2 3\nhello there\n7 100 -42\n");
    assert_totals(
        &report_log(log),
        json!({"events": 7, "unknown": 1, "malformed": 2, "faults": {"count": 1, "ns": 250}}),
    );
}

#[test]
fn a_failed_migration_counts_and_takes_time_but_adds_no_bytes() {
    let log = "5 100 -42 @100(10) 0->b3a7 ffffffff:ffffffff 0\n6 130 -42 @100(10) 0->b3a7 0 0\n\
               5 200 -42 @200(20) 0->b3a7 ffffffff:ffffffff 0\n6 205 -42 @200(20) 0->b3a7 0 -12\n";
    assert_totals(&report_log(log), json!({"events": 4, "migrations": {"count": 2, "bytes": 16 * 4096, "ns": 35}}));
    let large_pages = run_tool_with_input(&["report", "--json", "--page-size", "65536", "-"], log).parse_json();
    assert_eq!(large_pages["migrations"]["bytes"], 16 * 65536);
}

#[test]
fn nested_evictions_are_one_span_on_each_gpu() {
    let log = "9 100 -42 a1 1\n9 100 -42 a2 1\n9 110 -42 a1 0\na 150 -42 a1 R\na 200 -42 a1\na 300 -42 a1 0\na 300 -42 a2 \0\n";
    let report = report_log(log);
    assert_totals(&report, json!({"events": 7, "evictions": {"count": 2, "ns": 400}}));
    assert_eq!(report["activity"]["evictions"], json!([{"trigger": 1, "count": 1, "ns": 200}]));
}

#[test]
fn spans_still_open_are_unpaired_starts_and_a_nested_eviction_counts_once() {
    let log =
        "9 100 -42 a1 1\n9 110 -42 a1 0\n7 120 -42 @1(a1) R\n7 130 -42 @1(a1) R\n8 140 -42 @2(a1) U\na 150 -43 a1\n";
    assert_totals(&report_log(log), json!({"events": 6, "unpaired_starts": 3, "unpaired_ends": 2}));
}

#[test]
fn a_lone_rescheduled_restore_is_only_an_event() {
    let report = report_log("a 150 -42 a1 R\n");
    assert_totals(&report, json!({"events": 1}));
    assert_eq!(report["hosts"][0]["processes"][0]["open_eviction"], json!(null));
}

#[test]
fn a_dropped_event_line_is_summed_and_closes_open_evictions() {
    let log = "9 100 -42 a1 1\ne 110 -42 5\na 120 -42 a1\nc 130 -42 2\n9 200 -42 a1 1\na 260 -42 a1\n";
    let expected = json!({"events": 6, "dropped": 7, "unpaired_starts": 1, "unpaired_ends": 1, "evictions": {"count": 1, "ns": 60}});
    assert_totals(&report_log(log), expected);
}

#[test]
fn a_dropped_event_line_in_either_id_closes_every_process_s_evictions_and_no_other_span() {
    for id in ["c", "e"] {
        let log = format!(
            "9 1 -1 a 1\n9 2 -1 a 0\n9 3 -2 b 1\n7 1 -1 @1(a) R\n5 1 -1 @1(1) 0->a 0:0 0\n{id} 5 -3 40\n\
             8 9 -1 @1(a) M\n6 9 -1 @1(1) 0->a 0\na 9 -1 a R\n"
        );
        let expected = json!({
            "events": 9, "dropped": 40, "unpaired_starts": 2,
            "faults": {"count": 1, "ns": 8}, "migrations": {"count": 1, "bytes": 4096, "ns": 8},
        });
        assert_totals(&report_log(log), expected);
    }
}

#[test]
fn binary_data_is_an_error_and_between_events_it_is_counted() {
    let binary_data: Vec<u8> = (0..40_000u32).map(|n| (n.wrapping_mul(2_654_435_761) >> 24) as u8).collect();
    for bytes in [&binary_data[..], &[0; 4096], b"\x1f\x8b\x08\0", b"\x89RSC", b"SQLite format 3\0"] {
        run_tool_with_input(&["report", "-", "--json"], bytes).assert_failure(1, "standard input");
    }
    let one_line: Vec<u8> = binary_data.into_iter().filter(|&byte| byte != b'\n').collect();
    let log = [FAULT.as_bytes(), &one_line, b"\n", FAULT.as_bytes()].concat();
    assert_totals(&report_log(log), json!({"events": 4, "malformed": 1, "faults": {"count": 2, "ns": 500}}));
}

#[test]
fn inputs_of_every_kind_add_up_and_one_invalid_input_is_an_error() {
    let directory = tempfile::tempdir().unwrap();
    let paths = ["demo", "demo.db", "empty", "prose"].map(|name| directory.path().join(name));
    let [capture, database, empty, prose] = paths.each_ref().map(|path| path.to_str().unwrap());
    let [demo, _] = [capture, database]
        .map(|path| run_tool(&["demo", "--scenario", "first-touch", "--json", "-o", path]).parse_json());
    fs::write(empty, "").unwrap();
    fs::write(prose, "Not an event\n").unwrap();

    assert_eq!(run_tool(&["report", "--json", capture, database]).parse_json()["possible_loss"], 0);
    let report = run_tool_with_input(&["report", "--json", capture, empty, "-", database], FAULT).parse_json();
    let double_value = |value: &serde_json::Value| 2 * value.as_u64().unwrap();
    assert_eq!(
        [&report["events"], &report["faults"]["ns"]],
        [double_value(&demo["events"]) + 2, double_value(&demo["faults"]["ns"]) + 250]
    );
    assert_eq!(report["possible_loss"], json!(null));
    run_tool(&["report", "--json", capture, prose]).assert_failure(1, prose);
}

#[test]
fn a_last_line_with_no_newline_counts_if_it_parses() {
    assert_totals(&report_log(FAULT.trim_end()), json!({"events": 2, "faults": {"count": 1, "ns": 250}}));
    assert_totals(&report_log(&FAULT[..FAULT.len() - 6]), json!({"events": 1, "malformed": 1, "unpaired_starts": 1}));
}

#[test]
fn each_input_is_paired_by_itself() {
    let directory = tempfile::tempdir().unwrap();
    let (path, (start, end)) = (directory.path().join("start.log"), FAULT.split_once('\n').unwrap());
    fs::write(&path, start).unwrap();
    let report = run_tool_with_input(&["report", path.to_str().unwrap(), "-", "--json"], end).parse_json();
    assert_totals(&report, json!({"events": 2, "unpaired_starts": 1, "unpaired_ends": 1}));
}

#[test]
fn blank_text_is_an_empty_report_and_other_text_with_no_event_is_an_error() {
    assert_totals(&report_log(""), json!({}));
    assert_totals(&report_log(" \r\n\n"), json!({}));
    for text in ["Not an event\n", "3f 1 2 3\n", "{\"events\": 1}"] {
        run_tool_with_input(&["report", "-", "--json"], text).assert_failure(1, "standard input");
    }
}

#[test]
fn a_log_as_an_editor_saves_it_gives_the_same_report() {
    let saved = format!("\u{feff}{}", FAULT.to_uppercase().replace('\n', " \r\n\r\n"));
    let utf16: Vec<u8> = saved.encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!([report_log(saved), report_log(utf16)], [report_log(FAULT), report_log(FAULT)]);
}

#[test]
fn sums_saturate_at_64_bits() {
    let report = report_log("9 0 -1 a1 1\na 9223372036854775807 -1 a1\n".repeat(3));
    assert_eq!(report["evictions"], json!({"count": 3, "ns": u64::MAX}));
}

#[test]
fn a_failure_exits_with_1_and_a_usage_error_with_2() {
    run_tool(&["report", "no-such-file.rscap"]).assert_failure(1, "no-such-file.rscap: No such file");
    assert!(
        run_tool(&["--version"]).get_text().starts_with("rocscope 0.")
            && run_tool(&["--help"]).get_text().contains("report")
    );
    let invalid_arguments: [&[_]; 10] = [
        &["report", "-", "-"],
        &[],
        &["nothing"],
        &["demo", "--seed", "x"],
        &["demo", "-o", "-"],
        &["report"],
        &["report", "-", "--page-size", "5000"],
        &["demo", "--scenario", "nothing"],
        &["demo", "-o", "picture.png"],
        &["top", "--mock", "--interval", "0"],
    ];
    assert_eq!(invalid_arguments.map(|arguments| run_tool(arguments).status.code()), [Some(2); 10]);
}
