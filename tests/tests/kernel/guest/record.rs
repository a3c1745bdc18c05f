//! Tests the contents and the paths of the captures that `rocscope record` writes.

use std::collections::BTreeSet;
use std::fs;
use std::process::{Command, Stdio};

use rocscope_core::record::*;
use rocscope_core::{Address, Backend, GpuId, Kind, Pid, Tid, Version};
use serde_json::Value;

use super::rig::{
    EVICTION_LINES, GPU, Rig, format_first_touch_lines, format_raise_command, is_linux_7_3_or_later, raise_events,
    read_linux_release,
};
use super::tool::{BackgroundProcess, CAPTURE_PATH, Capture, Identity, run_command};

fn list_file_names() -> Vec<String> {
    fs::read_dir(".").unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
}

#[test]
#[ignore = "runs in the virtual machine"]
fn every_event_kind_is_recorded_from_command_start() {
    let _rig = Rig::load_linux("");
    let lines = format_first_touch_lines(1)
        + "evict b3a1 1\nevict b3a1 0\nreschedule b3a1\nrestore b3a1\nrestore b3a1\n\
               vm_fault b3a1\nthrottle b3a0 14\nreset b3a1 0\nreset b3a1 1";
    let backend = rocscope_backend_kfd::Kfd::new().unwrap();
    let start_time = backend.now();
    let script = format!("printf 'train: step 3' >/proc/self/comm; {}; echo $$", format_raise_command(&lines));
    let output =
        run_command(&mut Identity::User.create_record_script_command(&script)).assert_exit(0, "wrote 14 events");
    assert_eq!(output.stderr.lines().count(), 1, "{output:?}");

    let capture = Capture::read_complete();
    let pid = Pid(output.stdout.trim().parse().unwrap());
    let second_gpu = GpuId(GPU.0 + 1);
    let is_6_1 = read_linux_release() == (6, 1);
    let header_minor_version = fs::read_to_string("/sys/module/rig/parameters/minor").unwrap().trim().parse().unwrap();
    assert_eq!(capture.header.driver, Some(Version::new(1, header_minor_version, 0)));
    assert_eq!((capture.header.traced, capture.header.agents.len()), (Some(pid), 3));
    let mut recorded_kinds = BTreeSet::new();
    for record in &capture.records {
        let (start, end) = record.times().unwrap();
        assert!(
            [start_time, start, end, backend.now()].is_sorted()
                && record.pid().is_none_or(|record_pid| record_pid == pid)
        );
        recorded_kinds.insert(record.kind());
        match *record {
            Record::Migration(migration) => assert_eq!(
                (
                    migration.range.start,
                    migration.range.bytes(),
                    migration.from,
                    migration.to,
                    migration.prefetch,
                    migration.trigger
                ),
                (
                    Address(0x7f3a_1240_0000),
                    2 << 20,
                    Location::System,
                    Location::Gpu(GPU),
                    Location::Unset,
                    MigrationTrigger::GPU_FAULT
                )
            ),
            Record::Fault(fault) => {
                assert_eq!((fault.gpu, fault.access, fault.resolution), (GPU, Access::Write, Resolution::Migrated))
            }
            Record::Unmap(unmap) => {
                assert_eq!((unmap.range.bytes(), unmap.trigger), (2 << 20, UnmapTrigger::MMU_NOTIFY_MIGRATE))
            }
            Record::Eviction(eviction) => assert_eq!(
                (eviction.gpu, eviction.trigger, eviction.retries),
                (second_gpu, EvictionTrigger::USERPTR, 1)
            ),
            Record::VmFault(vm_fault) => {
                assert_eq!(
                    (vm_fault.origin.gpu, vm_fault.tid, vm_fault.task),
                    (Some(second_gpu), Tid(pid.0), "train: step 3".into())
                )
            }
            Record::Throttle(throttle) => {
                assert_eq!((throttle.origin.gpu, throttle.reasons, throttle.count), (Some(GPU), 0x14, 1))
            }
            Record::Reset(reset) => {
                let cause = if is_6_1 || reset.phase == Phase::End { "" } else { "job hang on ring:comp_1.0.0" };
                assert_eq!((reset.origin.gpu, reset.sequence, reset.cause), (Some(second_gpu), 1, cause.into()));
            }
            _ => {}
        }
    }
    let events = [
        Kind::MigrationEvent,
        Kind::FaultEvent,
        Kind::QueueEvent,
        Kind::Unmap,
        Kind::VmFault,
        Kind::Throttle,
        Kind::Reset,
    ];
    assert_eq!(recorded_kinds, events.into_iter().chain([Kind::Migration, Kind::Fault, Kind::Eviction]).collect());

    let report = run_command(Command::new("rocscope").args(["report", "--json", CAPTURE_PATH])).assert_exit(0, "");
    let report: Value = serde_json::from_str(&report.stdout).unwrap();
    let json_pointers = ["/events", "/migrations/bytes", "/faults/count", "/evictions/count", "/possible_loss"];
    assert_eq!(json_pointers.map(|path| report.pointer(path).unwrap().as_u64().unwrap()), [14, 2 << 20, 1, 1, 0]);
}

#[test]
#[ignore = "runs in the virtual machine"]
fn migration_has_error_code_if_driver_reports_one() {
    let _rig = Rig::load_linux("");
    let get_lines =
        |errno| format!("migrate_start b3a0 1000 200 0 b3a0 0 b3a0\nmigrate_end b3a0 1000 200 0 b3a0 0 {errno:x}\n");
    run_command(
        &mut Identity::User
            .create_record_script_command(&format_raise_command(&(get_lines(0) + &get_lines(libc::ENOMEM)))),
    )
    .assert_exit(0, "wrote 4 events");
    let capture = Capture::read_complete();
    let mut errors = Vec::new();
    for record in &capture.records {
        if let Record::Migration(migration) = record {
            errors.push(migration.error);
        }
    }
    let (expected_errors, expected_bytes) =
        if is_linux_7_3_or_later() { ([Some(0), Some(-libc::ENOMEM)], 2 << 20) } else { ([None; 2], 4 << 20) };
    assert_eq!(errors, expected_errors);
    assert_eq!(capture.compute_totals().migrations.bytes, expected_bytes);
}

#[test]
#[ignore = "runs in the virtual machine"]
fn process_events_are_recorded_if_the_driver_has_them() {
    let _rig = Rig::load_linux("");
    let script = format!(
        "printf 'rank 0' >/proc/self/comm; {}; echo $$",
        format_raise_command("process b3a0 1\nprocess b3a0 0")
    );
    let pid = Pid(run_command(&mut Identity::User.create_record_script_command(&script))
        .assert_exit(0, "")
        .stdout
        .trim()
        .parse()
        .unwrap());
    let mut events = Vec::new();
    for record in Capture::read_complete().records {
        let Record::Process(process) = record else { panic!("expected a process event, found {record:?}") };
        assert_eq!((process.origin.gpu, process.pid, process.task), (Some(GPU), pid, "rank 0".into()));
        events.push(process.phase);
    }
    let expected_events: &[Phase] = if is_linux_7_3_or_later() { &[Phase::Start, Phase::End] } else { &[] };
    assert_eq!(events, expected_events);
}

#[test]
#[ignore = "runs in the virtual machine"]
fn sixty_four_partitions_are_recorded_under_any_descriptor_limit() {
    let _rig = Rig::load_linux("gpus=64");
    let lines: String = (GPU.0..GPU.0 + 64).map(|gpu| format!("evict {gpu:x} 0\nrestore {gpu:x}\n")).collect();
    let record_with_limit = |limit: u32| {
        let script = format!("ulimit -n {limit}; exec rocscope record -o {CAPTURE_PATH} -- sh -c \"$0\"");
        run_command(Identity::User.create_command("sh").args(["-c", &script, &format_raise_command(&lines)]))
    };
    for limit in [1024, 256, 100] {
        record_with_limit(limit).assert_exit(0, "wrote 128 events");
        assert_eq!(Capture::read_complete().list_evicted_pids().len(), 64);
    }
    assert_eq!(record_with_limit(50).assert_exit(1, "limit").stdout, "");
}

#[test]
#[ignore = "runs in the virtual machine"]
fn command_inherits_no_descriptor_or_signal_state() {
    let _rig = Rig::load_linux("");
    let script = "ls /proc/self/fd; exec grep -E '^(SigBlk|SigIgn|CapEff)' /proc/self/status";
    assert_eq!(
        run_command(&mut Identity::Root.create_record_script_command(script)).stdout,
        run_command(Command::new("sh").args(["-c", script])).stdout
    );
}

#[test]
#[ignore = "runs in the virtual machine"]
fn output_path_expands_host_pid_and_rank() {
    let _rig = Rig::load_linux("");
    let recorder = BackgroundProcess::spawn(Command::new("rocscope").args(["record", "--", "true"]));
    let pid = recorder.child.id();
    recorder.wait_for_exit().assert_exit(0, "rocscope doctor");
    assert_eq!(list_file_names(), [format!("rocscope-guest-{pid}.rscap")]);

    run_command(
        Command::new("rocscope").args(["record", "-o", "{host}/{rank}.rscap", "--", "true"]).env("PMI_RANK", "7"),
    )
    .assert_exit(0, "guest/7.rscap");
    assert_eq!(Capture::read("guest/7.rscap").header.command, ["true"]);
}

#[test]
#[ignore = "runs in the virtual machine"]
fn two_recorders_cannot_write_one_file() {
    let _rig = Rig::load_linux("");
    let first =
        BackgroundProcess::spawn(&mut Identity::Root.create_record_command(&["--all"])).expect_line("recording");
    run_command(Command::new("rocscope").args(["record", "-o", CAPTURE_PATH, "--", "true"])).assert_exit(1, "{rank}");
    first.send_signal("TERM");
    first.wait_for_exit().assert_exit(0, "wrote 0 events");
    Capture::read_complete();
}

#[test]
#[ignore = "runs in the virtual machine"]
fn failed_launch_leaves_output_directory_unchanged() {
    let _rig = Rig::load_linux("");
    let run_recorder =
        |output, program| run_command(Command::new("rocscope").args(["record", "-o", output, "--", program, "ran"]));
    fs::write("old.rscap", [7; 100_000]).unwrap();
    run_recorder("old.rscap", "no-such-program").assert_exit(127, "no-such-program");
    run_recorder("new.rscap", "./old.rscap").assert_exit(126, "Permission denied");
    run_recorder("absent/new.rscap", "touch").assert_exit(1, "absent/new.rscap");
    run_recorder("/dev/full", "touch").assert_exit(1, "No space left");
    assert_eq!((list_file_names(), fs::read("old.rscap").unwrap()), (vec!["old.rscap".into()], vec![7; 100_000]));
    run_recorder("old.rscap", "true").assert_exit(0, "");
    assert_eq!(Capture::read("old.rscap").ending, rocscope_export::Ending::Complete);
}

#[test]
#[ignore = "runs in the virtual machine"]
fn old_driver_records_supported_events_with_warning() {
    let rig = Rig::load_linux("minor=6");
    run_command(
        &mut Identity::User
            .create_record_script_command(&format_raise_command(&format!("{EVICTION_LINES}throttle b3a0 1"))),
    )
    .assert_exit(0, "needs 1.10");
    assert_eq!(Capture::read_complete().compute_totals().events, 1);
    drop(rig);
    let _rig = Rig::load_linux("minor=2");
    run_command(&mut Identity::User.create_record_script_command(":")).assert_exit(1, "too old");
}

#[test]
#[ignore = "runs in the virtual machine"]
fn removed_gpu_fails_recording_before_command_starts() {
    let _rig = Rig::load_linux("unplugged=0xb3a1");
    run_command(&mut Identity::User.create_record_script_command(">ran")).assert_exit(1, "gone away");
    assert_eq!(list_file_names(), [""; 0]);
}

#[test]
#[ignore = "runs in the virtual machine"]
fn piped_capture_and_top_report_same_counts() {
    let _rig = Rig::load_linux("");
    let parse_counts = |json: &str| {
        let report: Value = serde_json::from_str(json).unwrap();
        ["/events", "/migrations/count"].map(|path| report.pointer(path).unwrap().as_u64().unwrap())
    };
    let script = format_raise_command(&format_first_touch_lines(3));
    let top = run_command(Identity::User.create_command("rocscope").args(["top", "--json", "--", "sh", "-c", &script]))
        .assert_exit(0, "");
    assert_eq!(parse_counts(&top.stdout), [15, 3]);

    let mut command = Command::new("rocscope");
    command.args(["record", "--all", "-o", "-"]).stdout(Stdio::piped());
    let mut recorder = BackgroundProcess::spawn(&mut command).expect_line("standard output");
    raise_events(&format_first_touch_lines(3));
    recorder.send_signal("INT");
    let capture_pipe = recorder.child.stdout.take().unwrap();
    assert_eq!(
        parse_counts(&run_command(Command::new("rocscope").args(["report", "--json", "-"]).stdin(capture_pipe)).stdout),
        [15, 3]
    );
    recorder.wait_for_exit().assert_exit(0, "wrote 15 events");
}
