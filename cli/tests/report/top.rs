use std::io::{BufRead, BufReader, Read};
use std::process::Command;

use crate::runner::run_tool;
use crate::support::{RunCommand, create_command};

#[test]
fn into_a_pipe_it_prints_plain_frames_and_then_the_report() {
    let top = run_tool(&["top", "--mock", "ping-pong", "--interval", "0.05", "--frames", "3"]);
    top.assert_fits_terminal();
    let titles: Vec<_> =
        top.stdout.lines().filter_map(|line| line.strip_prefix("rocscope ")?.split(' ').next()).collect();
    assert_eq!(titles, ["top", "top", "top", "report"]);
}

#[test]
fn with_json_it_prints_one_value() {
    let report = run_tool(&["top", "--mock", "--json", "-d", "0.1", "-n", "1"]).parse_json();
    assert_eq!((&report["simulated"], &report["possible_loss"]), (&true.into(), &0.into()));
}

#[test]
fn an_interrupt_ends_it_with_the_report() {
    let mut top = create_command(["top", "--mock", "ping-pong", "-d", "0.05"]).spawn_piped();
    let mut stdout = BufReader::new(top.stdout.take().unwrap());
    assert!(stdout.by_ref().lines().any(|line| line.unwrap().contains("Pages thrash")));
    assert!(Command::new("sh").args(["-c", &format!("kill -INT {}", top.id())]).status().unwrap().success());
    let mut rest = String::new();
    stdout.read_to_string(&mut rest).unwrap();
    assert!(top.wait().unwrap().success() && rest.contains("1. Pages thrash"), "{rest}");
}

#[test]
fn a_closed_pipe_ends_it_quietly() {
    let mut top = create_command(["top", "--mock", "-d", "0.01"]).spawn_piped();
    drop(top.stdout.take());
    let output = top.wait_with_output().unwrap();
    assert_eq!((output.status.code(), &output.stderr[..]), (Some(0), &b""[..]));
}

#[test]
fn with_no_gpu_it_fails_and_suggests_doctor() {
    let directory = tempfile::tempdir().unwrap();
    let mut command = create_command(["top"]);
    command.env("ROCSCOPE_TOPOLOGY", directory.path().join("absent")).run().assert_failure(1, "rocscope doctor");
}
