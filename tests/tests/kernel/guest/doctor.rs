//! Tests `rocscope agents` and `rocscope doctor` against the module's sysfs topology and device.

use std::process::Command;

use serde_json::{Value, json};

use super::rig::{Rig, is_script_successful};
use super::tool::{Identity, run_command};

#[track_caller]
fn assert_doctor_output(command: &mut Command, status: i32, phrases: &[&str]) -> String {
    let text = run_command(command).assert_exit(status, "").stdout.split_whitespace().collect::<Vec<_>>().join(" ");
    for phrase in phrases {
        assert!(text.contains(phrase), "{phrase:?} is not in: {text}");
    }
    text
}

#[test]
#[ignore = "runs in the virtual machine"]
fn agents_needs_no_device_and_lists_hidden_gpus() {
    let _rig = Rig::load_linux("gpus=1 hidden=1");
    assert!(is_script_successful("chmod 0 /dev/kfd"));
    let agents =
        run_command(Identity::User.create_command("rocscope").args(["agents", "--json"])).assert_exit(0, "").stdout;
    let agents: Vec<Value> = serde_json::from_str(&agents).unwrap();
    let rows: Vec<_> = agents.iter().map(|agent| json!([agent["kind"], agent["gpu_id"], agent["arch"]])).collect();
    assert_eq!(json!(rows), json!([["cpu", null, null], ["gpu", 0xb3a0, "gfx90a"], ["gpu", null, null]]));
}

#[test]
#[ignore = "runs in the virtual machine"]
fn doctor_reports_missing_prerequisites() {
    let create_doctor_command = |identity: Identity| {
        let mut command = identity.create_command("rocscope");
        command.arg("doctor");
        command
    };
    let rig = Rig::load_linux("hidden=1");
    assert_doctor_output(
        &mut create_doctor_command(Identity::Root),
        0,
        &["2 x gfx90a, and 1 that", "HSA_XNACK is not set", "ok --all"],
    );
    assert_doctor_output(
        &mut create_doctor_command(Identity::RootlessContainer),
        0,
        &["user namespace", "host's pids"],
    );
    assert!(is_script_successful("chown 0:109 /dev/kfd && chmod 660 /dev/kfd"));
    assert_doctor_output(&mut create_doctor_command(Identity::User), 1, &["FAIL /dev/kfd", "usermod -aG 109"]);
    run_command(&mut Identity::User.create_record_script_command(":")).assert_exit(1, "rocscope doctor");
    assert!(is_script_successful("rm /dev/kfd"));
    assert_doctor_output(&mut create_doctor_command(Identity::Root), 1, &["FAIL /dev/kfd", "--device /dev/kfd"]);
    drop(rig);
    assert_doctor_output(&mut create_doctor_command(Identity::Root), 1, &["no AMD GPU"]);
}

#[test]
#[ignore = "runs in the virtual machine"]
fn self_test_receives_its_prefetch_events() {
    let _rig = Rig::load_linux("");
    let mut command = Identity::User.create_command("rocscope");
    command.args(["doctor", "--self-test"]).env("ROCM_PATH", "/hip");
    let expected_phrases =
        ["ok test: streams", "ok test: launch", "ok test: prefetch", "2 migrations of 8388608 bytes"];
    assert!(
        !assert_doctor_output(&mut command, 0, &expected_phrases).contains("guest"),
        "the output contains the host name `guest`"
    );
}
