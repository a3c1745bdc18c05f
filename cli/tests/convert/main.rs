//! `rocscope convert`, run as users run it.

#[path = "../support/mod.rs"]
mod support;

mod losses;

use std::fs::File;
use std::io::{Read, Write};
use std::process::Command;

use rocscope_core::record::*;
use rocscope_core::{ClockOffsets, GpuId, Pid, Timestamp};
use rocscope_export::Header;
use rocscope_export::capture::Recorder;
use serde_json::{Value, json};
use support::{RunCommand, ToolOutput, WorkingDirectory};

const EVERY_KIND: &[u8] = include_bytes!("../../../export/tests/fixtures/version-1.rscap");
const LOG: &str = "5 100 -42 @10(2) 0->b3a7 0:0 1\n6 350 -42 @10(2) 0->b3a7 1\n9 400 -42 b3a7 1\nnoise\n";

/// Asserts that `command` exits with `expected_code` and `message`, and changes no file in `directory`.
#[track_caller]
fn assert_rejected(directory: &WorkingDirectory, command: &mut Command, expected_code: i32, message: &str) {
    let original_files = directory.read_all_files();
    command.run().assert_failure(expected_code, message);
    assert!(directory.read_all_files() == original_files);
}

#[test]
fn totals_survive_every_format_that_can_be_read() {
    let directory = WorkingDirectory::from_files(&[("all.rscap", EVERY_KIND), ("log", LOG.as_bytes())]);
    let cases = [
        (
            "all.rscap",
            json!({"events": 13, "dropped": 12, "possible_loss": 1, "unpaired_starts": 1, "unpaired_ends": 1,
            "unknown": 1, "malformed": 1, "migrations": {"count": 2, "bytes": 2 << 20, "ns": 550},
            "faults": {"count": 1, "ns": 800}, "evictions": {"count": 1, "ns": 900}}),
        ),
        (
            "log",
            json!({"events": 3, "malformed": 1, "possible_loss": null, "unpaired_starts": 1,
            "migrations": {"count": 1, "bytes": 8192, "ns": 250}}),
        ),
    ];
    for (input, totals) in cases {
        directory.run_tool(&format!("convert {input} -o a.db")).expect_success();
        directory.run_tool("convert a.db -o b.rscap").expect_success();
        for file in [input, "a.db", "b.rscap"] {
            let report = directory.run_tool(&format!("report --json {file}")).parse_json();
            for (key, expected) in totals.as_object().unwrap() {
                assert_eq!(&report[key], expected, "{key} of {file}");
            }
        }
    }
}

#[test]
fn hosts_stay_apart_on_one_clock() {
    let directory = WorkingDirectory::new();
    for (host, realtime_ns) in [("late", 9000), ("early", 2000)] {
        let clock = Some(ClockOffsets { monotonic_ns: 0, realtime_ns });
        let header = Header { host: Some(host.into()), clock, ..Header::default() };
        let recorder = Recorder::create(directory.get_file_path(host), &header).unwrap();
        recorder.records(&[Dropped { time: Timestamp(5), pid: Pid(7), count: 1 }.into()]).unwrap();
        recorder.finish().unwrap();
    }
    directory.run_tool("convert late early -o both.rscap").expect_success();
    directory.run_tool("convert late early -o both.db").expect_success();
    for inputs in ["late early", "both.rscap", "both.db"] {
        let lines = directory.run_tool(&format!("convert {inputs} -o - --format jsonl")).parse_json_lines();
        let actual: Value = lines.iter().map(|line| json!([line["host"], line["start_ns"]])).collect();
        assert_eq!(actual, json!([["late", 7005], ["early", 5]]), "{inputs}");
    }
}

#[test]
fn an_open_eviction_lasts_until_recording_stopped() {
    let directory = WorkingDirectory::new();
    let recorder = Recorder::create(directory.get_file_path("a.rscap"), &Header::default()).unwrap();
    let phase = QueuePhase::Evicted(EvictionTrigger::TTM);
    let evicted = QueueEvent { time: Timestamp(1000), pid: Pid(7), gpu: GpuId(1), phase };
    let open = Unpaired { half: Half::Eviction(evicted), reason: UnpairedReason::StillOpen };
    recorder.records(&[evicted.into(), open.into()]).unwrap();
    recorder.time(Timestamp(7_000_001_000)).unwrap();
    recorder.finish().unwrap();
    directory.run_tool("convert a.rscap -o a.db").expect_success();
    for file in ["a.rscap", "a.db"] {
        let report = directory.run_tool(&format!("report --json {file}")).parse_json();
        assert_eq!(report["hosts"][0]["processes"][0]["open_eviction"]["ns"], 7_000_000_000_u64);
    }
}

#[test]
fn an_input_is_never_overwritten() {
    let directory = WorkingDirectory::from_files(&[("a.rscap", EVERY_KIND), ("log", LOG.as_bytes())]);
    std::os::unix::fs::symlink("a.rscap", directory.get_file_path("link.csv")).unwrap();
    for arguments in ["convert a.rscap -o a.rscap", "convert log a.rscap -o ./link.csv", "convert - -o a.rscap"] {
        let stdin = File::open(directory.get_file_path("a.rscap")).unwrap();
        assert_rejected(&directory, directory.create_command(arguments).stdin(stdin), 1, "also an input");
    }
}

#[test]
fn standard_output_is_appended_to_under_any_name_unless_it_is_an_input() {
    let directory = WorkingDirectory::from_files(&[("a.rscap", EVERY_KIND), ("all", b"old\n")]);
    let open_for_append = |name| File::options().append(true).open(directory.get_file_path(name)).unwrap();
    for output in ["-", "/dev/stdout"] {
        let mut command = directory.create_command(&format!("convert a.rscap -o {output} --format jsonl"));
        assert_rejected(&directory, command.stdout(open_for_append("a.rscap")), 1, "also an input");
        assert!(command.stdout(open_for_append("all")).status().unwrap().success());
    }
    assert_eq!(directory.read_file("all").lines().count(), 1 + 2 * 29);
}

#[test]
fn logs_are_distinguished_by_their_names() {
    let directory = WorkingDirectory::from_files(&[("a", LOG.as_bytes()), ("b", LOG.as_bytes())]);
    for (inputs, expected) in [("a b", json!(["a", "b"])), ("a", json!([null]))] {
        let lines = directory.run_tool(&format!("convert {inputs} -o - --format jsonl")).parse_json_lines();
        let mut hosts: Vec<_> = lines.iter().map(|line| line["host"].clone()).collect();
        hosts.dedup();
        assert_eq!(Value::from(hosts), expected);
    }
}

#[test]
fn too_many_inputs_for_a_database_are_refused_before_any_is_read() {
    let directory = WorkingDirectory::new();
    assert_rejected(
        &directory,
        &mut directory.create_command(&format!("convert {}-o a.db", "absent ".repeat(2049))),
        1,
        "at most 2048",
    );
}

#[test]
fn a_failure_leaves_the_old_output() {
    let directory = WorkingDirectory::from_files(&[
        ("log", LOG.repeat(2000).as_bytes()),
        ("notes", b"hello\n"),
        ("a.csv", b"good"),
        ("a.db", b"good"),
    ]);
    for output in ["a.csv", "a.db"] {
        assert_rejected(
            &directory,
            &mut directory.create_command(&format!("convert log notes -o {output}")),
            1,
            "notes: not a capture",
        );
        assert_rejected(
            &directory,
            &mut directory.create_command(&format!("convert log absent -o {output}")),
            1,
            "absent: No such file",
        );
        let mut command = directory.create_limited_command(&["-f 20"], &format!("convert log -o {output}"));
        assert_rejected(&directory, &mut command, 1, &format!("cannot write {output}"));
    }
    assert_rejected(&directory, &mut directory.create_command("convert - - -o a.csv"), 2, "only once");
    assert_rejected(&directory, &mut directory.create_command("convert log -o a.json"), 2, ".pftrace");
    assert_rejected(&directory, &mut directory.create_command("convert log -o - --format db"), 1, "regular file");
}

#[test]
fn a_signal_leaves_no_file() {
    let directory = WorkingDirectory::new();
    let mut child = directory.create_command("convert - -o a.csv").spawn_piped();
    // The input exceeds the pipe's capacity, so the conversion has started when the write returns.
    let mut stdin = child.stdin.take().unwrap();
    stdin.write_all(LOG.repeat(5000).as_bytes()).unwrap();
    assert_eq!(directory.read_all_files().len(), 1);
    assert!(Command::new("sh").args(["-c", &format!("kill {}", child.id())]).status().unwrap().success());
    assert_eq!((child.wait().unwrap().code(), directory.read_all_files().len()), (None, 0));
}

#[test]
fn a_truncated_capture_is_converted_with_a_warning_and_stays_incomplete() {
    let directory = WorkingDirectory::from_files(&[("cut.rscap", &EVERY_KIND[..EVERY_KIND.len() - 3])]);
    for arguments in ["convert cut.rscap -o a.db", "convert a.db -o a.jsonl"] {
        directory.run_tool(arguments).expect_success().assert_stderr_contains("cut short");
    }
    assert_eq!(directory.read_file("a.jsonl").lines().count(), 29);
}

#[test]
fn a_closed_pipe_is_no_failure() {
    let directory = WorkingDirectory::from_files(&[("log", LOG.repeat(5000).as_bytes())]);
    let mut child = directory.create_command("convert log -o - --format csv").spawn_piped();
    child.stdout.take().unwrap().read_exact(&mut [0; 4]).unwrap();
    assert_eq!(ToolOutput::from(child.wait_with_output().unwrap()).expect_success().stderr, "");
}
