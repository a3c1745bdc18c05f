//! Tests the termination of `rocscope record`: exit statuses, signals and write errors.

use std::fs::{self, File};
use std::io::Write;
use std::os::fd::{FromRawFd, OwnedFd};
use std::process::{Command, Stdio};
use std::ptr;

use rocscope_export::Ending;
use rocscope_tests::wait_until;

use super::rig::{
    EVICTION_LINES, Rig, format_first_touch_lines, format_raise_command, is_script_successful, raise_events,
};
use super::tool::{BackgroundProcess, CAPTURE_PATH, Capture, Identity, run_command};

/// A script that prints "ready", and then blocks on standard input without forking. Each signal interrupts one `read`.
const WAIT_SCRIPT: &str = "echo ready >&2; read _";

#[allow(unsafe_code, reason = "calls openpty")]
fn open_pseudoterminal() -> (File, OwnedFd) {
    let (mut master, mut slave) = (0, 0);
    // SAFETY: `openpty` stores two new descriptors, and accepts null for its other parameters.
    unsafe {
        assert_eq!(libc::openpty(&mut master, &mut slave, ptr::null_mut(), ptr::null(), ptr::null()), 0);
        (File::from_raw_fd(master), OwnedFd::from_raw_fd(slave))
    }
}

#[test]
#[ignore = "runs in the virtual machine"]
fn command_exit_status_and_output_are_forwarded() {
    let _rig = Rig::load_linux("");
    assert_eq!(
        run_command(&mut Identity::User.create_record_script_command("echo out; exit 42"))
            .assert_exit(42, "wrote")
            .stdout,
        "out\n"
    );
    run_command(
        &mut Identity::User
            .create_record_script_command(&format!("{}; kill -KILL $$", format_raise_command(EVICTION_LINES))),
    )
    .assert_exit(137, "2 events");
    assert_eq!(Capture::read_complete().list_evicted_pids().len(), 1);
}

#[test]
#[ignore = "runs in the virtual machine"]
fn stop_signal_drains_driver_and_reports_open_spans() {
    let _rig = Rig::load_linux("");
    for signal in ["INT", "TERM", "HUP"] {
        let recorder =
            BackgroundProcess::spawn(&mut Identity::Root.create_record_command(&["--all"])).expect_line("recording");
        recorder.send_signal("STOP");
        raise_events(&(format_first_touch_lines(2) + "evict b3a0 1"));
        recorder.send_signal(signal);
        recorder.send_signal("CONT");
        recorder.wait_for_exit().assert_exit(0, "wrote 11 events");
        let totals = Capture::read_complete().compute_totals();
        assert_eq!((totals.migrations.count, totals.unpaired_starts), (2, 1));
    }
}

#[test]
#[ignore = "runs in the virtual machine"]
fn signal_is_forwarded_and_command_cleanup_is_recorded() {
    let _rig = Rig::load_linux("");
    let script =
        format!("cleanup() {{ {}; exit 9; }}; trap cleanup TERM; {WAIT_SCRIPT}", format_raise_command(EVICTION_LINES));
    for (signal, status, eviction_count) in [("TERM", 9, 1), ("INT", 130, 0)] {
        let recorder =
            BackgroundProcess::spawn(Identity::User.create_record_script_command(&script).stdin(Stdio::piped()))
                .expect_line("ready");
        recorder.send_signal(signal);
        recorder.wait_for_exit().assert_exit(status, "wrote");
        assert_eq!(Capture::read_complete().list_evicted_pids().len(), eviction_count);
    }
}

#[test]
#[ignore = "runs in the virtual machine"]
fn terminal_interrupt_is_delivered_to_command_once() {
    let _rig = Rig::load_linux("");
    let (mut master, slave) = open_pseudoterminal();
    let script = format!(
        "trap 'echo interrupted >&2' INT; trap 'echo signalled >&2; exit 5' USR1; {WAIT_SCRIPT}; read _; read _"
    );
    let mut command = Command::new("setsid");
    command.args(["-c", "rocscope", "record", "-o", CAPTURE_PATH, "--", "sh", "-c", &script]).stdin(slave);
    let recorder = BackgroundProcess::spawn(&mut command).expect_line("ready");
    // A stopped recorder cannot forward SIGINT while the terminal's SIGINT is pending, which would coalesce the two.
    recorder.send_signal("STOP");
    master.write_all(b"\x03").unwrap();
    let recorder = recorder.expect_line("interrupted");
    recorder.send_signal("CONT");
    recorder.send_signal("USR1");
    recorder.expect_line("signalled").wait_for_exit().assert_exit(5, "wrote");
    Capture::read_complete();
}

#[test]
#[ignore = "runs in the virtual machine"]
fn ignored_sighup_does_not_stop_recording() {
    let _rig = Rig::load_linux("");
    let script = format!("trap '' HUP; exec rocscope record --all -o {CAPTURE_PATH}");
    let recorder = BackgroundProcess::spawn(Command::new("sh").args(["-c", &script])).expect_line("recording");
    recorder.send_signal("HUP");
    raise_events(EVICTION_LINES);
    wait_until(|| Capture::read(CAPTURE_PATH).list_evicted_pids().len() == 1);
    raise_events(EVICTION_LINES);
    recorder.send_signal("INT");
    recorder.wait_for_exit().assert_exit(0, "wrote 4 events");
}

#[test]
#[ignore = "runs in the virtual machine"]
fn flushed_records_survive_sigkill() {
    let _rig = Rig::load_linux("");
    let recorder =
        BackgroundProcess::spawn(&mut Identity::Root.create_record_command(&["--all"])).expect_line("recording");
    raise_events(EVICTION_LINES);
    wait_until(|| Capture::read(CAPTURE_PATH).list_evicted_pids().len() == 1);
    recorder.send_signal("KILL");
    assert_eq!(recorder.wait_for_exit().status, None);
    let capture = Capture::read(CAPTURE_PATH);
    assert!(capture.list_evicted_pids().len() == 1 && matches!(capture.ending, Ending::Cut { .. }));
}

#[test]
#[ignore = "runs in the virtual machine"]
fn full_disk_fails_recording_but_not_command() {
    let _rig = Rig::load_linux("");
    assert!(is_script_successful("mkdir disk && mount -t tmpfs -o size=16k none disk"));
    let script = format!(
        "{0}; {WAIT_SCRIPT}; until [ -e go ]; do {0}; read -t 0.01 _; done; >finished",
        format_raise_command(&format_first_touch_lines(4))
    );
    let mut command = Command::new("rocscope");
    command.args(["record", "-o", "disk/full.rscap", "--", "sh", "-c", &script]).stdin(Stdio::piped());
    let mut recorder = BackgroundProcess::spawn(&mut command).expect_line("ready");
    wait_until(|| {
        fs::metadata("disk/full.rscap").unwrap().len() > 0
            && Capture::read("disk/full.rscap").compute_totals().events == 20
    });
    recorder.child.stdin.as_mut().unwrap().write_all(b"\n").unwrap();
    let recorder = recorder.expect_line("No space left");
    fs::write("go", "").unwrap();
    recorder.wait_for_exit().assert_exit(1, "");

    let capture = Capture::read("disk/full.rscap");
    assert!(fs::exists("finished").unwrap() && capture.compute_totals().events >= 20);
    assert!(matches!(capture.ending, Ending::Cut { .. }));
    run_command(Command::new("rocscope").args(["record", "-o", "disk/next.rscap", "--", "touch", "ran"]))
        .assert_exit(1, "No space");
    assert!(!fs::exists("ran").unwrap() && is_script_successful("umount disk"));
}

#[test]
#[ignore = "runs in the virtual machine"]
fn closed_pipe_is_an_error_for_record_but_not_for_top() {
    let _rig = Rig::load_linux("");
    let mut command = Command::new("rocscope");
    command.args(["record", "--all", "-o", "-"]).stdout(Stdio::piped());
    let mut recorder = BackgroundProcess::spawn(&mut command).expect_line("standard output");
    drop(recorder.child.stdout.take());
    raise_events(EVICTION_LINES);
    recorder.wait_for_exit().assert_exit(1, "Broken pipe");

    let mut command = Command::new("rocscope");
    command.args(["top", "--", "true"]).stdout(std::io::pipe().unwrap().1);
    let output = BackgroundProcess::spawn(&mut command).wait_for_exit();
    assert_eq!((output.status, &*output.stderr), (Some(0), ""));
}
