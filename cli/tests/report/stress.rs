//! Large inputs, large machines, and failing outputs.

use std::fs::{self, File};
use std::io::{self, Write};
use std::process::Stdio;

use rocscope_backend_mock::{Mock, Preset, Scenario, Workload};
use rocscope_core::{Buffer, Kinds, Profiler};
use rocscope_export::{Ending, Header, Item, Output, Sink};
use serde_json::json;
use tempfile::TempDir;

use crate::runner::{assert_totals, run_tool};
use crate::support::{RunCommand, WorkingDirectory, create_command};

/// Every command that writes to standard output and needs no driver. They use the files of [`create_inputs`].
const PRINTING_COMMANDS: [&str; 17] = [
    "demo --scenario prefetch",
    "demo --scenario prefetch --json",
    "report log",
    "report log --json",
    "top --mock prefetch -d 0.01 -n 1",
    "agents",
    "agents --json",
    "convert log -o - --format rscap",
    "convert log -o - --format pftrace",
    "convert log -o - --format csv",
    "convert log -o - --format jsonl",
    "counters list --arch gfx942",
    "counters plan --arch gfx942 SQ_WAVES",
    "counters eval --arch gfx942 --values values.json GRBM_COUNT",
    "counters watch --mock -d 0.01 -n 1 GPU_UTIL",
    "waitcnt kernel.s --arch gfx942",
    "waitcnt kernel.s --arch gfx942 --json",
];

const OUTPUT_NAMES: [&str; 5] = ["old.rscap", "old.db", "old.pftrace", "old.csv", "old.jsonl"];

fn create_inputs() -> WorkingDirectory {
    let directory = WorkingDirectory::from_files(&[
        ("log", b"7 100 -42 @7f3a1(b3a7) W\n8 350 -42 @7f3a1(b3a7) M\n"),
        ("values.json", br#"{"GRBM_COUNT": [5]}"#),
        ("kernel.s", b"copy:\n global_load_dword v1, v0, s[0:1]\n s_waitcnt vmcnt(0)\n s_endpgm\n"),
        ("nodes/0/properties", b"cpu_cores_count 8\n"),
    ]);
    for name in OUTPUT_NAMES {
        directory.write_file(name, "old");
    }
    directory.with_variable("ROCSCOPE_TOPOLOGY", ".")
}

fn create_closed_pipe() -> Stdio {
    io::pipe().unwrap().1.into()
}

fn open_full_device() -> Stdio {
    File::options().write(true).open("/dev/full").unwrap().into()
}

/// Generates starts of faults, migrations and evictions, no two with the same key.
fn generate_starts(numbers: std::ops::Range<u32>) -> String {
    let format_lines = |n| format!("7 {n} -1 @{n:x}(a) R\n5 {n} -1 @{n:x}(1) 0->a 0:0 1\n9 {n} -{} a 1\n", n % 1000);
    numbers.map(format_lines).collect()
}

#[test]
fn many_starts_with_no_end_are_counted_in_constant_memory() {
    let mut report = create_command(["report", "--json", "-"]).spawn_piped();
    let (mut input, status) = (report.stdin.take().unwrap(), format!("/proc/{}/status", report.id()));
    let mut write_and_measure_peak_kib = |numbers| {
        input.write_all(generate_starts(numbers).as_bytes()).unwrap();
        let status = fs::read_to_string(&status).unwrap();
        status.split("VmHWM:").nth(1).unwrap().split_whitespace().next().unwrap().parse::<u64>().unwrap()
    };
    // The tables are full after the first part. Keeping the second would take several megabytes.
    let first_peak_kib = write_and_measure_peak_kib(0..70_000);
    let second_peak_kib = write_and_measure_peak_kib(70_000..140_000);
    assert!(second_peak_kib < first_peak_kib + 1024, "from {first_peak_kib} KiB to {second_peak_kib}");
    input.write_all(b"7 200000 -2 @1(a) R\n8 200009 -2 @1(a) M\n").unwrap();
    drop(input);
    let totals = serde_json::from_slice(&report.wait_with_output().unwrap().stdout).unwrap();
    assert_totals(&totals, json!({"events": 420_002, "unpaired_starts": 281_000, "faults": {"count": 1, "ns": 9}}));
}

#[test]
fn a_thousand_processes_on_64_gpus_keep_their_rows_and_totals() {
    let (directory, mock) = (TempDir::new().unwrap(), Mock::builder().gpus(Preset::Mi300x, 64).build());
    let (profiler, buffer) = (Profiler::new(mock.clone()), Buffer::new(8192).unwrap());
    let path = directory.path().join("large.rscap");
    let mut output = Output::create(&path).unwrap();
    output.write(Item::Begin(&Header::of(&mock))).unwrap();
    let context = profiler.context().events(Kinds::DRIVER, &buffer).start().unwrap();
    let mut write_batch = || buffer.drain(|batch| output.write(Item::Records(batch.records())).unwrap());
    mock.play(Workload::new(Scenario::Mixed).processes(1000).gpus_per_process(4).events(40_000));
    while mock.step() | !profiler.poll(1024).unwrap().is_idle() {
        write_batch();
    }
    profiler.stop(context).unwrap();
    write_batch();
    output.write(Item::End(Ending::Complete)).unwrap();
    output.finish().unwrap();

    let report = run_tool(&["report", "--json", path.to_str().unwrap()]).parse_json();
    assert_totals(&report, json!(mock.totals()));
    assert_eq!(report["gaps"]["unmatched_events"], 0);
    for (table, row_count) in [("processes", 1000), ("gpus", 64)] {
        assert_eq!(report["hosts"][0][table].as_array().unwrap().len(), row_count);
    }
    run_tool(&["report", "--details", path.to_str().unwrap()]).assert_fits_terminal();
}

#[test]
fn a_closed_pipe_is_no_failure_of_any_command_and_a_full_disk_is() {
    let directory = create_inputs();
    for arguments in PRINTING_COMMANDS {
        let output = directory.create_command(arguments).stdout(create_closed_pipe()).run();
        assert!(output.status.success() && !output.stderr.contains("pipe"), "{arguments}: {output:?}");
        let output = directory.create_command(arguments).stdout(open_full_device()).run();
        assert!(output.status.code() == Some(1) && output.stderr.contains("No space left"), "{arguments}: {output:?}");
    }
}

#[test]
fn a_closed_pipe_does_not_change_the_exit_code_of_doctor() {
    let output = create_inputs().create_command("doctor").stdout(create_closed_pipe()).run();
    assert_eq!(output.expect_exit_code(1).stderr, "");
}

#[test]
fn a_failed_write_to_standard_error_does_not_change_the_exit_code() {
    let directory = create_inputs();
    let failures = [("report absent", 1), ("record -- true", 1), ("report", 2)];
    for (arguments, expected_code) in PRINTING_COMMANDS.map(|arguments| (arguments, 0)).into_iter().chain(failures) {
        let output = directory.create_command(arguments).stderr(open_full_device()).run();
        assert_eq!(output.status.code(), Some(expected_code), "{arguments}");
    }
}

#[test]
fn an_output_past_the_file_size_limit_leaves_the_old_file_and_no_other() {
    let directory = create_inputs();
    directory.write_file("log", generate_starts(0..500));
    let count_entries = || fs::read_dir(directory.as_path()).unwrap().count();
    let expected_count = count_entries();
    for name in OUTPUT_NAMES {
        for command in ["demo --scenario first-touch", "convert log"] {
            let output = directory.create_limited_command(&["-f 1"], &format!("{command} -o {name}")).run();
            output.assert_failure(1, &format!("cannot write {name}: "));
            assert_eq!(output.stderr.matches(name).count(), 1, "{}", output.stderr);
            assert_eq!((directory.read_file(name), count_entries()), ("old".into(), expected_count));
        }
    }
}

#[test]
fn sigkill_leaves_the_old_file() {
    let directory = create_inputs();
    let log = generate_starts(0..2000);
    for name in OUTPUT_NAMES {
        let mut convert = directory.create_command(&format!("convert - -o {name}")).spawn_piped();
        // `log` exceeds the pipe's capacity, so the output has been created when this returns.
        convert.stdin.as_mut().unwrap().write_all(log.as_bytes()).unwrap();
        convert.kill().unwrap();
        assert_eq!(convert.wait().unwrap().code(), None);
        assert_eq!(directory.read_file(name), "old");
    }
}
