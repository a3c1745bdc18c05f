//! `rocscope waitcnt` on thread trace directories.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::support::{ToolOutput, WorkingDirectory};
use crate::{parse_dependencies, run_waitcnt};

const WAVE_FILE_NAMES: [&str; 2] = ["se0_sm0_sl0_wv0.json", "se0_sm1_sl0_wv0.json"];

/// A trace directory as rocprofv3 writes it. Each of its two waves stalls for 500 cycles on a load and for 40 on LDS.
struct Trace {
    parent: WorkingDirectory,
    path: PathBuf,
}

fn create_code_json() -> Value {
    json!({"version": "3.0.0", "code": [
        ["; copy", 0, 0, "copy()", 1, 256, 0, 0, 0, 0],
        ["global_load_dword v1, v0, s[0:1]", 0, 1, "copy.hip:7", 1, 256, 2, 8, 0, 0],
        ["s_waitcnt vmcnt(0)", 0, 2, "copy.hip:8", 1, 264, 2, 1000, 1000, 0],
        ["ds_write_b32 v0, v1", 0, 3, "copy.hip:8", 1, 268, 2, 8, 0, 0],
        ["s_waitcnt lgkmcnt(0)", 0, 4, "", 1, 276, 2, 80, 80, 0],
        ["s_endpgm", 0, 5, "", 1, 280, 2, 8, 0, 0],
    ]})
}

fn create_listing_json(gfxip: u32, waves: &[&str]) -> Value {
    let simds = waves.iter().enumerate().map(|(simd, name)| (simd.to_string(), json!({"0": {"0": [name, 100, 660]}})));
    json!({"gfxip": gfxip, "version": "3.0.0", "wave_filenames": {"0": Value::from_iter(simds)}})
}

fn create_wave_json() -> Value {
    let steps = [[100, 3, 0, 4, 1], [104, 9, 500, 500, 2], [604, 5, 0, 4, 3], [608, 9, 40, 40, 4], [648, 11, 0, 4, 5]];
    json!({"num_insts": 5, "num_stitched": 5, "wave": {"instructions": steps, "timeline": [[2, 4]], "waitcnt": []}})
}

fn compute_expected_dependencies(wave_count: u32) -> Value {
    json!([[2, 1, wave_count, 500 * wave_count], [4, 3, wave_count, 40 * wave_count]])
}

impl Trace {
    fn new() -> Self {
        let parent = WorkingDirectory::new();
        let trace = Self { path: parent.get_file_path("ui_output_agent_1_dispatch_1"), parent };
        fs::create_dir(&trace.path).unwrap();
        trace
            .with_file("code.json", create_code_json())
            .with_file("filenames.json", create_listing_json(9, &WAVE_FILE_NAMES))
            .with_file(WAVE_FILE_NAMES[0], create_wave_json())
            .with_file(WAVE_FILE_NAMES[1], create_wave_json())
    }

    fn with_file(self, name: &str, contents: impl ToString) -> Self {
        fs::write(self.path.join(name), contents.to_string()).unwrap();
        self
    }

    fn without_file(self, name: &str) -> Self {
        fs::remove_file(self.path.join(name)).unwrap();
        self
    }

    fn run_with_json(&self) -> ToolOutput {
        run_waitcnt(&self.path, &["--json"])
    }
}

#[test]
fn hits_and_stalls_are_summed_over_waves() {
    let output = Trace::new().run_with_json();
    assert_eq!((parse_dependencies(&output), output.stderr.as_str()), (compute_expected_dependencies(2), ""));
    assert_eq!(
        (&output.parse_json()["stall"], &output.parse_json()["kinds"][1]["kind"]),
        (&json!(1080), &json!("lds"))
    );
}

#[test]
fn text_lists_the_top_operations_with_their_source_locations() {
    let trace = Trace::new();
    let summary = run_waitcnt(&trace.path, &["--top", "1"]);
    summary.assert_line("1000 92.6% 2 1.0 4 1 global_load_dword v1, v0, s[0:1] ; copy.hip:7");
    summary.assert_line("80 7.4% 2 1.0 4 LDS");
    assert!(!summary.stdout.contains("ds_write_b32"));
    run_waitcnt(&trace.path, &["--annotate"])
        .assert_line("2 s_waitcnt vmcnt(0) ; stalled 1000 cycles in 2 runs; for line 1");
}

#[test]
fn every_layout_gives_the_same_result() {
    let mut eight_columns = create_code_json();
    for row in eight_columns["code"].as_array_mut().unwrap() {
        row.as_array_mut().unwrap().truncate(8);
    }
    let indented = format!("\u{feff}{:#}", create_wave_json()).replace('\n', "\r\n");
    let count_last = format!(r#"{{"wave": {}, "num_insts": 5}}"#, create_wave_json()["wave"]);
    let output = Trace::new()
        .with_file("code.json", eight_columns)
        .with_file(WAVE_FILE_NAMES[0], indented)
        .with_file(WAVE_FILE_NAMES[1], count_last)
        .run_with_json();
    assert_eq!((parse_dependencies(&output), output.stderr.as_str()), (compute_expected_dependencies(2), ""));
}

#[test]
fn line_numbers_come_from_the_line_column_of_code_json() {
    let mut reversed = create_code_json();
    reversed["code"].as_array_mut().unwrap().reverse();
    assert_eq!(
        parse_dependencies(&Trace::new().with_file("code.json", reversed).run_with_json()),
        compute_expected_dependencies(2)
    );
}

#[test]
fn missing_and_empty_waves_do_not_affect_the_others() {
    let output = Trace::new().without_file(WAVE_FILE_NAMES[1]).run_with_json();
    assert_eq!(
        (parse_dependencies(&output), output.parse_json()["damaged_waves"].as_array().unwrap().len()),
        (compute_expected_dependencies(1), 1)
    );
    assert!(output.stderr.contains(WAVE_FILE_NAMES[1]));
    let empty = json!({"num_insts": 0, "wave": {"instructions": null, "timeline": null, "waitcnt": null}});
    assert_eq!(
        parse_dependencies(&Trace::new().with_file(WAVE_FILE_NAMES[0], empty).run_with_json()),
        compute_expected_dependencies(1)
    );
    let output = Trace::new().with_file(WAVE_FILE_NAMES[0], create_code_json()).run_with_json();
    assert!(
        parse_dependencies(&output) == compute_expected_dependencies(1)
            && output.stderr.contains("missing field `instructions`")
    );
}

#[test]
fn truncated_and_partly_decoded_waves_are_reported() {
    let wave_text = create_wave_json().to_string();
    let output =
        Trace::new().with_file(WAVE_FILE_NAMES[1], &wave_text[..wave_text.find("[608").unwrap() + 9]).run_with_json();
    assert_eq!(parse_dependencies(&output), json!([[2, 1, 2, 1000], [4, 3, 1, 40]]));
    assert_eq!(
        (&output.parse_json()["unfinished_waves"], &output.parse_json()["instructions"]),
        (&json!(1), &json!(8))
    );
    assert!(output.parse_json()["damaged_waves"][0].as_str().unwrap().contains("EOF"));

    let output = Trace::new()
        .with_file(WAVE_FILE_NAMES[1], wave_text.replace(r#""num_insts":5"#, r#""num_insts":9"#))
        .run_with_json();
    assert!(output.parse_json()["damaged_waves"][0].as_str().unwrap().contains("only 5 of the wave's 9 instructions"));
}

#[test]
fn a_truncated_number_is_not_parsed() {
    let output = Trace::new()
        .with_file(WAVE_FILE_NAMES[1], r#"{"wave": {"instructions": [[100, 3, 0, 4, 1], [104, 9, 7, 7, 2"#)
        .run_with_json();
    assert_eq!(parse_dependencies(&output), compute_expected_dependencies(1));
}

#[test]
fn a_non_compact_row_is_parsed_or_rejected_with_its_position() {
    let run_with_row = |row| {
        Trace::new()
            .with_file(WAVE_FILE_NAMES[1], create_wave_json().to_string().replace("[604,5,0,4,3]", row))
            .run_with_json()
    };
    for row in ["\n[604, 5,0,4,3] ", "[604,-1,0,4,3]", "[604,5,0,4,3,[7]]"] {
        let output = run_with_row(row);
        assert_eq!(
            (parse_dependencies(&output), output.stderr.as_str()),
            (compute_expected_dependencies(2), ""),
            "{row}"
        );
    }
    // The row starts at column 89.
    for (row, message) in [
        ("[604,5,0,4]", "too few columns at line 1 column 100"),
        ("[604,5,4294967296,4,3]", "the stall exceeds 32 bits at line 1 column 111"),
        ("[604,5,18446744073709551616,4,3]", "out of range"),
        ("[604,5,,4,3]", "expected value at line 1 column 96"),
    ] {
        let output = run_with_row(row);
        assert!(
            output.parse_json()["instructions"] == 7 && output.stderr.contains(message),
            "{row}: {}",
            output.stderr
        );
    }
}

#[test]
fn an_address_can_have_64_bits() {
    let mut code = create_code_json();
    code["code"][5][5] = u64::MAX.into();
    assert_eq!(
        parse_dependencies(&Trace::new().with_file("code.json", code).run_with_json()),
        compute_expected_dependencies(2)
    );
}

#[test]
fn a_line_with_no_disassembly_is_reported() {
    let output = Trace::new()
        .with_file("code.json", create_code_json().to_string().replace("global_load_dword v1, v0, s[0:1]", ""))
        .run_with_json();
    assert_eq!(parse_dependencies(&output), json!([[4, 3, 2, 80]]));
    assert_eq!(
        (&output.parse_json()["unknown_lines"], &output.parse_json()["unexplained"]),
        (&json!([1]), &json!(1000))
    );
    assert!(output.stderr.contains("2 executed instructions with no disassembly, on line 1"));
}

#[test]
fn an_empty_trace_is_an_error_that_states_the_cause() {
    let create_trace_without_waves = || Trace::new().without_file(WAVE_FILE_NAMES[0]).without_file(WAVE_FILE_NAMES[1]);
    let empty_listing = json!({"gfxip": 0, "wave_filenames": null});
    create_trace_without_waves()
        .with_file("filenames.json", empty_listing)
        .run_with_json()
        .assert_failure(1, "no wave of this dispatch was recorded");
    Trace::new().with_file("code.json", json!({"code": null})).run_with_json().assert_failure(1, "the trace is empty");
    create_trace_without_waves().run_with_json().assert_failure(1, "no wave can be read");
    Trace::new().with_file("code.json", "{}").run_with_json().assert_failure(1, "code.json: missing field `code`");
}

#[test]
fn the_error_for_an_undecoded_directory_names_the_expected_files() {
    let directory = WorkingDirectory::from_files(&[("1_shader_engine_0_1.att", &[0; 8])]);
    let output = run_waitcnt(directory.as_path(), &[]);
    output.assert_failure(1, "neither code.json nor ui_output_*/code.json");
    output.assert_failure(1, "trace decoder");
}

#[test]
fn a_parent_directory_with_one_trace_is_accepted() {
    let trace = Trace::new();
    assert_eq!(parse_dependencies(&run_waitcnt(trace.parent.as_path(), &["--json"])), compute_expected_dependencies(2));
    fs::create_dir(trace.parent.as_path().join("ui_output_agent_1_dispatch_2")).unwrap();
    run_waitcnt(trace.parent.as_path(), &[]).assert_failure(1, "the directory contains 2 traces");
}

#[test]
fn a_trace_needs_a_known_generation() {
    Trace::new()
        .with_file("filenames.json", create_listing_json(13, &WAVE_FILE_NAMES))
        .run_with_json()
        .assert_failure(1, "the trace is of gfx13");
    for unlisted in [Trace::new().without_file("filenames.json"), Trace::new().with_file("filenames.json", "")] {
        unlisted.run_with_json().assert_failure(1, "give it with --arch");
        assert_eq!(
            parse_dependencies(&run_waitcnt(&unlisted.path, &["--json", "--arch", "gfx90a"])),
            compute_expected_dependencies(2)
        );
    }
}

#[test]
fn a_listing_cannot_refer_to_files_outside_the_directory() {
    let outside_path = Path::new("..").join("elsewhere.json");
    let outside_path = outside_path.to_str().unwrap();
    let output = Trace::new()
        .with_file(outside_path, create_wave_json())
        .with_file("filenames.json", create_listing_json(9, &[WAVE_FILE_NAMES[0], outside_path]))
        .run_with_json();
    assert!(
        parse_dependencies(&output) == compute_expected_dependencies(1)
            && output.stderr.contains("a file in the trace directory")
    );
}
