//! Tests which processes' events `rocscope record` receives, for each user and namespace.

use std::process::{self, Command, Stdio};

use rocscope_core::Pid;

use super::rig::{
    EVICTION_LINES, Rig, format_raise_command, is_linux_7_3_or_later, is_script_successful, raise_events,
};
use super::tool::{BackgroundProcess, CAPTURE_PATH, Capture, Identity, run_command};

const UNRECORDED_CHILD_HINT: &str = "mpirun rocscope record -- app";

/// Returns a script in which the shell and then a subshell each raise an eviction.
fn format_parent_and_child_script() -> String {
    format!("{0}; ({0}); :", format_raise_command(EVICTION_LINES))
}

#[test]
#[ignore = "runs in the virtual machine"]
fn only_launched_process_is_recorded_for_every_identity() {
    for load_rig in [Rig::load_linux, Rig::load_amd] {
        let _rig = load_rig("");
        for identity in Identity::ALL {
            run_command(&mut identity.create_record_script_command(&format_parent_and_child_script()))
                .assert_exit(0, UNRECORDED_CHILD_HINT);
            let capture = Capture::read_complete();
            let [pid] = capture.list_evicted_pids()[..] else { panic!("{identity:?}: {capture:?}") };
            let is_own_pid = is_linux_7_3_or_later() || matches!(identity, Identity::Root | Identity::User);
            assert_eq!(capture.header.traced == Some(pid), is_own_pid, "{identity:?}");
        }
    }
}

#[test]
#[ignore = "runs in the virtual machine"]
fn recording_continues_across_exec() {
    let _rig = Rig::load_linux("");
    let output = run_command(&mut Identity::User.create_record_command(&[
        "--",
        "env",
        "A=1",
        "sh",
        "-c",
        &format_raise_command(EVICTION_LINES),
    ]))
    .assert_exit(0, "2 events");
    assert!(!output.stderr.contains(UNRECORDED_CHILD_HINT));
}

#[test]
#[ignore = "runs in the virtual machine"]
fn unrecorded_children_are_reported_while_command_runs() {
    let _rig = Rig::load_linux("");
    let mut recorder =
        BackgroundProcess::spawn(Identity::User.create_record_script_command("cat; :").stdin(Stdio::piped()))
            .expect_line(UNRECORDED_CHILD_HINT);
    drop(recorder.child.stdin.take());
    assert!(!recorder.wait_for_exit().assert_exit(0, "wrote 0 events").stderr.contains(UNRECORDED_CHILD_HINT));
}

#[test]
#[ignore = "runs in the virtual machine"]
fn host_root_records_all_processes() {
    let _rig = Rig::load_linux("");
    let recorder =
        BackgroundProcess::spawn(&mut Identity::Root.create_record_command(&["--all"])).expect_line("recording");
    raise_events(EVICTION_LINES);
    assert!(is_script_successful(&format_parent_and_child_script()));
    recorder.send_signal("INT");
    recorder.wait_for_exit().assert_exit(0, "wrote 6 events");
    let evicted_pids = Capture::read_complete().list_evicted_pids();
    assert!(
        evicted_pids[0] == Pid(process::id()) && evicted_pids[0] < evicted_pids[1] && evicted_pids[1] < evicted_pids[2]
    );
}

#[test]
#[ignore = "runs in the virtual machine"]
fn privileged_container_records_host_processes() {
    let _rig = Rig::load_linux("");
    // Closing its input makes the container's first process stop the recorder.
    let script = format!("rocscope record --all -o {CAPTURE_PATH} & read _; kill -INT $!; wait $!");
    let mut container = Identity::PrivilegedContainer.create_command("sh");
    let mut recorder =
        BackgroundProcess::spawn(container.args(["-c", &script]).stdin(Stdio::piped())).expect_line("recording");
    raise_events(EVICTION_LINES);
    drop(recorder.child.stdin.take());
    recorder.wait_for_exit().assert_exit(0, "");
    assert_eq!(Capture::read_complete().list_evicted_pids(), [Pid(process::id())]);
}

#[test]
#[ignore = "runs in the virtual machine"]
fn selected_pid_is_recorded_until_it_exits() {
    let _rig = Rig::load_linux("");
    let script = format!("read _; {}", format_parent_and_child_script());
    let mut target = BackgroundProcess::spawn(Command::new("sh").args(["-c", &script]).stdin(Stdio::piped()));
    let pid = target.child.id();
    let recorder = BackgroundProcess::spawn(&mut Identity::Root.create_record_command(&["--pid", &pid.to_string()]))
        .expect_line("recording");
    raise_events(EVICTION_LINES);
    drop(target.child.stdin.take());
    recorder.wait_for_exit().assert_exit(0, "wrote 2 events");
    assert_eq!(Capture::read_complete().list_evicted_pids(), [Pid(pid)]);
    run_command(&mut Identity::Root.create_record_command(&["--pid", "4000000"]))
        .assert_exit(1, "no process has the pid 4000000");
}

#[test]
#[ignore = "runs in the virtual machine"]
fn container_process_is_selected_by_host_pid() {
    let _rig = Rig::load_linux("");
    let script = format!("echo ready >&2; read _; {}", format_parent_and_child_script());
    let mut container = Identity::PrivilegedContainer.create_command("sh");
    let mut target =
        BackgroundProcess::spawn(container.args(["-c", &script]).stdin(Stdio::piped())).expect_line("ready");
    // The shell is the only child of `unshare`, and has pid 1 in its namespace.
    let children = std::fs::read_to_string(format!("/proc/{0}/task/{0}/children", target.child.id())).unwrap();
    let host_pid = children.trim();
    let recorder = BackgroundProcess::spawn(&mut Identity::Root.create_record_command(&["--pid", host_pid]))
        .expect_line("recording");
    raise_events(EVICTION_LINES);
    drop(target.child.stdin.take());
    recorder.wait_for_exit().assert_exit(0, "wrote 2 events");
    let expected_pid = if is_linux_7_3_or_later() { 1 } else { host_pid.parse().unwrap() };
    assert_eq!(Capture::read_complete().list_evicted_pids(), [Pid(expected_pid)]);
}

#[test]
#[ignore = "runs in the virtual machine"]
fn scope_without_required_privileges_is_rejected() {
    let _rig = Rig::load_linux("");
    for (identity, arguments, reason) in [
        (Identity::User, &["--all"][..], "need CAP_SYS_ADMIN"),
        (Identity::User, &["--pid", "1"], "need CAP_SYS_ADMIN"),
        (Identity::RootlessContainer, &["--all"], "user namespace"),
        (Identity::RootlessContainer, &["--pid", "1"], "user namespace"),
        (Identity::PrivilegedContainer, &["--pid", "1"], "pid namespace"),
    ] {
        run_command(&mut identity.create_record_command(arguments)).assert_exit(1, reason).assert_exit(1, "after `--`");
        assert!(!std::fs::exists(CAPTURE_PATH).unwrap());
    }
}
