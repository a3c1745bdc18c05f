use std::io::{BufRead, BufReader, Read};
use std::process::{Command, Stdio};

use serde_json::Value;

use crate::commands::{create_counters_command, create_directory, run_counters, run_json};
use crate::support::RunCommand;

#[test]
fn each_interval_gives_a_row_for_each_gpu() {
    let stdout =
        run_counters(&create_directory(), "watch --mock -n 2 -d 0.01 GPU_UTIL GRBM_COUNT").expect_success().stdout;
    let rows: Vec<Vec<_>> = stdout.lines().map(|line| line.split_whitespace().collect()).collect();
    assert_eq!(rows[0], ["seconds", "gpu", "GPU_UTIL", "GRBM_COUNT"]);
    // Eight dies at 2100 MHz.
    let expected = ["0.01", "0.01", "0.02", "0.02"].map(|seconds| [seconds, "80", "168000000"]);
    assert_eq!(rows[1..].iter().map(|row| [row[0], row[2], row[3]]).collect::<Vec<_>>(), expected);
}

#[test]
fn passes_divide_an_interval_and_a_message_reports_it() {
    let directory = create_directory();
    let arguments = "watch --mock -n 1 -d 0.02 FETCH_SIZE WRITE_SIZE SQ_WAVES";
    assert!(run_counters(&directory, arguments).stderr.contains("2 passes in turn, so each value covers 10ms of 20ms"));
    let gpu = run_json(&directory, arguments)[0]["gpu"].clone();
    let readings = run_json(&directory, &format!("{arguments} --gpu {gpu}"));
    let summarize_reading = |reading: &Value| {
        let [start, end] = ["start", "end"].map(|key| reading[key].as_u64().unwrap());
        format!("{} {} {}", reading["name"], end - start, reading["values"].as_array().unwrap().len())
    };
    let summaries: Vec<_> = readings.as_array().unwrap().iter().map(summarize_reading).collect();
    assert_eq!(summaries, [r#""FETCH_SIZE" 10000000 1"#, r#""WRITE_SIZE" 10000000 1"#, r#""SQ_WAVES" 10000000 32"#]);
    assert_eq!(readings[0]["end"], readings[1]["start"]);
    assert_eq!(readings[0]["share"], 0.5);
}

#[test]
fn an_unknown_counter_or_gpu_is_refused() {
    run_counters(&create_directory(), "watch --mock GPU_UTILS").assert_failure(1, "did you mean GPU_UTIL?");
    run_counters(&create_directory(), "watch --mock --gpu 7 GPU_UTIL").assert_failure(1, "no GPU 7 has these counters");
}

#[test]
fn ctrl_c_leaves_valid_json() {
    let directory = create_directory();
    let mut child = create_counters_command(&directory, "watch --mock -d 0.01 --json GPU_UTIL")
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut stdout = BufReader::new(child.stdout.take().unwrap());
    let mut text = String::new();
    stdout.read_line(&mut text).unwrap();
    Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())]).status().unwrap();
    stdout.read_to_string(&mut text).unwrap();
    assert!(child.wait().unwrap().success());
    assert_eq!(serde_json::from_str::<Value>(&text).unwrap()[0]["values"][0], 80.0);
}

#[test]
fn a_gpu_below_the_firmware_minimum_of_the_definitions_is_not_counted() {
    let directory = create_directory();
    let arguments = "watch --mock -n 1 -d 0.01 --defs rocm7.yaml WAVES";
    run_counters(&directory, arguments).expect_success();
    let raised_minimum = directory.read_file("rocm7.yaml").replace("min_version: 186", "min_version: 187");
    for unrelated in ["affected_architectures: [gfx950]", "feature: pc_sampling"] {
        directory.write_file("rocm7.yaml", raised_minimum.replace("affected_architectures: [gfx942]", unrelated));
        run_counters(&directory, arguments).expect_success();
    }
    directory.write_file("rocm7.yaml", raised_minimum);
    run_counters(&directory, arguments).assert_failure(1, "CP firmware version 186 is below version 187");
    assert!(
        create_counters_command(&directory, arguments).env("ROCSCOPE_ALLOW_OLD_FIRMWARE", "1").run().status.success()
    );
}
