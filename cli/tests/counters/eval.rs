use serde_json::json;

use crate::commands::{assert_windows_encodings_match, create_directory, run_counters, run_json};

const FROM_CSV: &str = "eval --arch gfx90a --values counter_collection.csv";
const WITH_AGENTS: &str = "eval --arch gfx90a --values counter_collection.csv --agent-info agent_info.csv";

#[test]
fn json_values_give_each_instance() {
    let directory = create_directory();
    let values = json!({"SQ_INSTS_VALU_MFMA_MOPS_F16": [1, 0, 2], "simd_count": 1216, "simd_per_cu": [4], "other": 0});
    directory.write_file("values.json", format!("\n\n    {values}"));
    let arguments = "eval --arch gfx942 --values values.json MfmaFlopsF16 CU_NUM";
    assert_eq!(run_json(&directory, arguments), json!({"MfmaFlopsF16": [512.0, 0.0, 1024.0], "CU_NUM": [304.0]}));
    assert_eq!(
        run_counters(&directory, arguments).expect_success().stdout,
        "MfmaFlopsF16  512 0 1024\nCU_NUM        304\n"
    );
    run_counters(&directory, "eval --arch gfx942 --values values.json GPU_UTIL")
        .assert_failure(1, "the values do not include GRBM_GUI_ACTIVE");
    assert_windows_encodings_match(&directory, "values.json", arguments);
}

#[test]
fn the_constants_among_the_values_set_the_dimensions() {
    let directory = create_directory();
    directory
        .write_file("mine.yaml", "M: {architectures: {gfx942: {expression: 'reduce(SQ_WAVES,sum,[DIMENSION_XCC])'}}}");
    let arguments = "eval --arch gfx942 --extra-defs mine.yaml --values values.json M";
    for geometry in [r#""num_xcc": 2"#, r#""array_count": 8, "simd_count": 304"#] {
        directory.write_file("values.json", format!(r#"{{"SQ_WAVES": [1, 2, 3, 4, 10, 20, 30, 40], {geometry}}}"#));
        assert_eq!(run_json(&directory, arguments), json!({"M": [11.0, 22.0, 33.0, 44.0]}));
    }
    directory.write_file("values.json", r#"{"SQ_WAVES": [1, 2, 3, 4, 10, 20, 30, 40]}"#);
    run_counters(&directory, arguments).assert_failure(1, "the value count does not match the GPU's dimensions");
}

#[test]
fn each_dispatch_gets_the_constants_of_its_own_gpu_and_only_the_metrics_that_it_counted() {
    let directory = create_directory();
    let arguments = format!("{WITH_AGENTS} OccupancyPercent L2CacheHit");
    let expected = json!([
        {"dispatch": 1, "kernel": "copy(float*, int)", "values": {"OccupancyPercent": [50.0], "L2CacheHit": [75.0]}},
        {"dispatch": 2, "kernel": "scale", "values": {"OccupancyPercent": [25.0]}},
    ]);
    assert_eq!(run_json(&directory, &arguments), expected);
    assert!(run_counters(&directory, &arguments).stderr.contains("1 of 2 dispatches lack a metric"));
    assert!(
        run_counters(&directory, &arguments)
            .expect_success()
            .stdout
            .lines()
            .last()
            .unwrap()
            .split_whitespace()
            .eq(["2", "25", "-", "scale"])
    );
    assert_windows_encodings_match(&directory, "agent_info.csv", &arguments);
    assert_windows_encodings_match(&directory, "counter_collection.csv", &arguments);
}

#[test]
fn metrics_that_the_csv_does_not_determine_are_rejected() {
    let directory = create_directory();
    run_counters(&directory, &format!("{FROM_CSV} OccupancyPercent"))
        .assert_failure(1, "simd_count is not known; the run's agent_info.csv");
    run_counters(&directory, &format!("{WITH_AGENTS} L2CacheHit").replace("gfx90a", "gfx942"))
        .assert_failure(1, "agent 1 is not a gfx942");
    directory.write_file(
        "agent_info.csv",
        directory.read_file("agent_info.csv").replace("gfx90a", "gfx942").replace(",1,8,", ",2,8,"),
    );
    run_counters(&directory, &format!("{WITH_AGENTS} OccupancyPercent").replace("gfx90a", "gfx942"))
        .assert_failure(1, "`max` needs each instance's value");
}

#[test]
fn inputs_from_two_passes_are_not_mixed() {
    let directory = create_directory();
    let csv = directory.read_file("counter_collection.csv");
    let second_pass = csv.replace(",40,", ",41,").replace("TCC_HIT", "TCC_REQ");
    directory.write_file("counter_collection.csv", csv.replace("TCC_MISS", "TCC_READ") + ",,,,,,\n" + &second_pass);
    run_counters(&directory, &format!("{FROM_CSV} L2CacheHit")).assert_failure(1, "the values do not include TCC_MISS");
    assert_eq!(run_json(&directory, &format!("{FROM_CSV} TCC_MISS_sum"))[2]["values"], json!({"TCC_MISS_sum": [10.0]}));
}

#[test]
fn rows_may_come_in_any_order() {
    let directory = create_directory();
    let arguments = format!("{WITH_AGENTS} OccupancyPercent");
    let csv = directory.read_file("counter_collection.csv");
    let expected = run_json(&directory, &arguments);
    let lines = csv.lines().collect::<Vec<_>>();
    directory.write_file("counter_collection.csv", [0, 2, 6, 1, 5].map(|line| lines[line]).join("\n"));
    assert_eq!(run_json(&directory, &arguments), expected);
}

#[test]
fn files_from_a_spreadsheet_give_the_same_result_or_name_the_cell() {
    let directory = create_directory();
    let arguments = format!("{WITH_AGENTS} OccupancyPercent");
    let agents = directory.read_file("agent_info.csv");
    let expected = run_json(&directory, &arguments);
    for separator in [";", "\t"] {
        directory.write_file(
            "agent_info.csv",
            agents.replace("416", "4.16E+02").replace("\n1,", "\n1.0,").replace(',', separator),
        );
        assert_eq!(run_json(&directory, &arguments), expected);
    }
    directory.write_file("agent_info.csv", agents.replacen("\"GPU\"", "GPU.", 1));
    run_counters(&directory, &arguments).assert_failure(1, "line 3: Agent_Type is \"GPU.\"");
}

#[test]
fn invalid_values_are_errors_that_name_the_line_or_counter() {
    let directory = create_directory();
    let csv = directory.read_file("counter_collection.csv");
    let cases = [
        (String::new(), "the file is empty"),
        (csv.lines().next().unwrap().into(), "a header, but no values"),
        (directory.read_file("agent_info.csv"), "no column Counter_Name"),
        (csv.replace("30.000000", "\"30,5\""), "line 4: Counter_Value is \"30,5\""),
        (csv.replace("30.000000", "30,5"), "line 4: the row has 8 fields, but there are 7 columns"),
        (csv.replace("30.000000", "nan"), "line 4: Counter_Value is NaN"),
        (csv.replace("TCC_MISS", "TCC_HIT"), "TCC_HIT is given twice for dispatch 1"),
        (format!("{csv}\"{}", "x".repeat(5 << 20)), "longer than the limit of 4 MiB"),
        (r#"{"TCC_HIT": [1, null]}"#.into(), "TCC_HIT is not a number or a list of numbers"),
        (r#"{"TCC_HIT": 1, "TCC_HIT": 2}"#.into(), "TCC_HIT is given twice"),
        ("[1]".into(), "not valid as JSON with values by name"),
    ];
    for (contents, expected_message) in cases {
        directory.write_file("bad", contents);
        run_counters(&directory, "eval --arch gfx90a --values bad TCC_HIT_sum").assert_failure(1, expected_message);
    }
}

#[test]
fn lines_above_the_header_are_skipped_and_still_counted() {
    let directory = create_directory();
    let arguments = format!("{FROM_CSV} L2CacheHit");
    let csv = directory.read_file("counter_collection.csv").replace("Counter_Value", "Counter value");
    directory.write_file("counter_collection.csv", format!("sep=,\nRun 3; second try\n{csv}"));
    assert_eq!(run_json(&directory, &arguments)[0]["values"], json!({"L2CacheHit": [75.0]}));
    directory.write_file("counter_collection.csv", format!("Run 3\n{}", csv.replace("30.000000", "n/a")));
    run_counters(&directory, &arguments).assert_failure(1, "line 5: Counter_Value is \"n/a\"");
}
