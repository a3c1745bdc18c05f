use serde_json::{Value, json};

use crate::commands::{
    assert_windows_encodings_match, create_counters_command, create_directory, run_counters, run_json,
};
use crate::support::RunCommand;

const USER_METRIC: &str = "MINE: {architectures: {gfx942: {expression: 2*SQ_WAVES}}}";

fn list_names(list: &Value) -> Vec<&str> {
    list.as_array().unwrap().iter().map(|counter| counter["name"].as_str().unwrap()).collect()
}

#[test]
fn both_layouts_give_the_same_counters() {
    let directory = create_directory();
    let list = run_json(&directory, "list --arch gfx942 --defs rocm7.yaml");
    assert_eq!(list, run_json(&directory, "list --arch gfx942 --defs rocm6.yaml"));
    assert_eq!(list_names(&list), ["WAVES", "HALF"]);
    assert_eq!([&list[0]["derived"], &list[0]["block"], &list[0]["event"]], [&json!(false), &json!("SQ"), &json!(4)]);
    assert_eq!(list[0]["dimensions"], json!({"XCC": 8, "SHADER_ENGINE": 4}));
    let text = run_counters(&directory, "list --arch gfx942 --defs rocm7.yaml --json").expect_success().stdout;
    assert!(text.contains(r#"{"XCC":8,"SHADER_ENGINE":4}"#), "the dimensions are in the order of the values");
    assert_eq!([&list[1]["derived"], &list[1]["expression"]], [&json!(true), &json!("reduce(WAVES,sum)*0.5")]);
    assert_windows_encodings_match(&directory, "rocm7.yaml", "list --arch gfx942 --defs rocm7.yaml");
    assert_windows_encodings_match(&directory, "rocm6.yaml", "list --arch gfx942 --defs rocm6.yaml");
}

#[test]
fn a_search_prints_formulas_and_dimensions() {
    let stdout = run_counters(&create_directory(), "list --arch gfx942 --defs rocm7.yaml half").expect_success().stdout;
    assert_eq!(stdout, "HALF  derived  Half of them\n    formula: reduce(WAVES,sum)*0.5\n    values: 1\n");
}

#[test]
fn an_architecture_with_no_definitions_is_an_error_until_a_file_has_it() {
    let directory = create_directory();
    run_counters(&directory, "list --arch gfx1103").assert_failure(1, "no counters are built in for gfx1103");
    run_counters(&directory, "list --arch gfx950 --defs rocm7.yaml")
        .assert_failure(1, "rocm7.yaml defines nothing for gfx950");
    assert_eq!(list_names(&run_json(&directory, "list --arch gfx1103 --defs rocm7.yaml")), ["WAVES", "HALF"]);
    assert_eq!(run_counters(&directory, "list --arch mi300").status.code(), Some(2));
}

#[test]
fn the_file_of_an_installed_rocm_is_found() {
    let directory = create_directory();
    let output = run_counters(&directory, "list --arch gfx942");
    assert!(output.status.success() && output.stderr.contains("ROCm 6.2's XML-like format"));

    directory.write_file("rocm/share/rocprofiler-sdk/counter_defs.yaml", directory.read_file("rocm6.yaml"));
    assert_eq!(list_names(&run_json(&directory, "list --arch gfx942")), ["WAVES", "HALF"]);
    assert!(list_names(&run_json(&directory, "list --arch gfx950")).contains(&"FETCH_SIZE"));

    std::fs::remove_dir_all(directory.get_file_path("rocm")).unwrap();
    directory.write_file("rocm/core-9.0/share/rocprofiler-sdk/config.yaml", directory.read_file("rocm7.yaml"));
    directory.write_file(
        "rocm/core-10.0/share/rocprofiler-sdk/config.yaml",
        directory.read_file("rocm7.yaml").replace("HALF", "NEW"),
    );
    assert_eq!(list_names(&run_json(&directory, "list --arch gfx942")), ["WAVES", "NEW"]);

    let run_with_metrics_path =
        |path| create_counters_command(&directory, "list --arch gfx942").env("ROCPROFILER_METRICS_PATH", path).run();
    assert!(run_with_metrics_path("rocm/core-9.0/share/rocprofiler-sdk").stdout.contains("HALF"));
    assert!(run_with_metrics_path("nowhere").stderr.contains("ROCPROFILER_METRICS_PATH is nowhere"));
}

#[test]
fn user_metrics_can_use_the_standard_counters() {
    let directory = create_directory();
    directory.write_file("mine.yaml", USER_METRIC);
    directory.write_file("values.json", r#"{"SQ_WAVES": [1, 2]}"#);
    for option in ["--defs", "--extra-defs"] {
        let values = run_json(&directory, &format!("eval --arch gfx942 {option} mine.yaml --values values.json MINE"));
        assert_eq!(values, json!({"MINE": [2.0, 4.0]}));
    }
    assert_eq!(list_names(&run_json(&directory, "list --arch gfx942 --defs mine.yaml")), ["MINE"]);
    let list = run_json(&directory, "list --arch gfx942 --defs rocm7.yaml --extra-defs mine.yaml");
    assert_eq!(list_names(&list), ["WAVES", "HALF", "MINE"]);
    assert!(list[2]["problem"].as_str().unwrap().starts_with("MINE, column 3: no counter SQ_WAVES"));
}

#[test]
fn all_invalid_metrics_are_listed_and_the_first_64_are_checked() {
    let directory = create_directory();
    let define_invalid_metric =
        |index| USER_METRIC.replace("MINE", &format!("M{index}")).replace("SQ_WAVES", "NO_SUCH") + "\n";
    directory.write_file("mine.yaml", (0..100).map(define_invalid_metric).collect::<String>());
    let arguments = "list --arch gfx942 --defs mine.yaml";
    assert_eq!(list_names(&run_json(&directory, arguments)).len(), 100);
    assert!(run_counters(&directory, &format!("{arguments} --json")).stderr.contains("36 counters lack dimensions"));
}

#[test]
fn an_invalid_definition_file_is_an_error_that_names_the_cause() {
    let directory = create_directory();
    let define_counter = |definition| format!("A:\n  architectures:\n    gfx942: {{{definition}}}");
    let cases = [
        (String::new(), "the file is empty"),
        ("# nothing".into(), "the file defines no counters"),
        ("\0\0".into(), "not a text file"),
        ("<gfx9>\n  <metric name=\"A\" block=SQ event=4></metric>".into(), "ROCm 6.2"),
        (
            directory.read_file("jobs.yaml"),
            "not valid as a file of counter definitions: expected mapping start at line 2, column 3, in `- pmc",
        ),
        (directory.read_file("agent_info.csv"), "not valid as a file of counter definitions"),
        (
            directory.read_file("rocm7.yaml").replace("counters-schema-version: 1", "counters-schema-version: 2"),
            "version 2",
        ),
        (define_counter("block: SQ"), "A for gfx942: a definition needs `block` and `event`, or `expression`"),
        (define_counter("block: SQ., event: 1"), "\"SQ.\" is not the name of a block"),
        (define_counter("block: SQ, event: -1"), "the event \"-1\" is not a number"),
        ("A:\n\tarchitectures: {}".into(), "indent with spaces, not tabs"),
        (directory.read_file("rocm7.yaml").replace("block: ", "block:\u{a0}"), "no-break space"),
        (define_counter("<<: {block: SQ}, event: 1"), "merge key"),
        ("#".repeat(5 << 20), "limit of 4 MiB"),
    ];
    for (contents, expected_message) in cases {
        directory.write_file("bad.yaml", contents);
        run_counters(&directory, "list --arch gfx942 --defs bad.yaml").assert_failure(1, expected_message);
    }
    run_counters(&directory, "list --arch gfx942 --defs missing.yaml").assert_failure(1, "missing.yaml: No such file");
}

#[test]
fn yaml_over_a_limit_is_rejected_within_cpu_and_memory_limits() {
    let directory = create_directory();
    let doubled_aliases = (1..40).map(|level| format!("k{level}: &a{level} [*a{0}, *a{0}]\n", level - 1));
    let cases = [
        ("[".repeat(1_000_000), "nested more than 32 deep"),
        ("[\"]\",".repeat(800_000), "nested more than 32 deep"),
        ("{a: # }\n".repeat(400_000), "nested more than 32 deep"),
        ("- ".repeat(2_000_000), "nested more than 32 deep"),
        (format!("[{}]", "a,".repeat(2_000_000)), "more than 250000 values"),
        (format!("k0: &a0 x\n{}", doubled_aliases.collect::<String>()), "more than 250000 values"),
        (format!("- &big {}\n{}", "x".repeat(50_000), "- *big\n".repeat(1000)), "aliases expand to more than 16 MiB"),
        ("&loop [*loop]".into(), "Recursive reference"),
    ];
    for (contents, expected_message) in cases {
        // Both readers ignore the value of this key, so its type does not end the parse.
        directory.write_file("bad.yaml", format!("schema-version:\n {}", contents.replace('\n', "\n ")));
        for arguments in ["list --defs", "plan -i"] {
            let arguments = format!("counters {arguments} bad.yaml --arch gfx942");
            directory
                .create_limited_command(&["-t 10", "-d 40000"], &arguments)
                .run()
                .assert_failure(1, expected_message);
        }
    }
}

#[test]
fn brackets_in_text_are_not_nesting() {
    let directory = create_directory();
    directory
        .write_file("rocm7.yaml", directory.read_file("rocm7.yaml").replace("Half of them", &"[0, 1) ".repeat(100)));
    assert_eq!(list_names(&run_json(&directory, "list --arch gfx942 --defs rocm7.yaml")), ["WAVES", "HALF"]);
}

#[test]
fn fetch_size_counts_the_wide_reads_of_gfx950_and_gfx12_whatever_rocm_is_installed() {
    let directory = create_directory();
    // 16 MiB in reads of one size.
    let values = json!({
        "GL2C_EA_RDREQ_32B": 0, "GL2C_EA_RDREQ_64B": 0, "GL2C_EA_RDREQ_128B": 0, "GL2C_EA_RDREQ_256B": 65_536,
        "TCC_EA0_RDREQ_32B": 0, "TCC_EA0_RDREQ_64B": 0, "TCC_EA0_RDREQ_128B": 131_072, "GRBM_COUNT": 7,
    });
    directory.write_file("values.json", values.to_string());
    let evaluate_fetch_size = |options| {
        run_json(&directory, &format!("eval --values values.json FETCH_SIZE --arch {options}"))["FETCH_SIZE"].clone()
    };
    assert_eq!(["gfx950", "gfx1201"].map(evaluate_fetch_size), [json!([16384.0]), json!([16384.0])]);

    let old_definitions = "GRBM_COUNT: {architectures: {gfx950/gfx1201: {block: GRBM, event: 0}}}\n\
               FETCH_SIZE: {architectures: {gfx950/gfx1201: {expression: GRBM_COUNT}}}";
    directory.write_file("rocm/share/rocprofiler-sdk/counter_defs.yaml", old_definitions);
    assert_eq!(["gfx950", "gfx1201"].map(evaluate_fetch_size), [json!([16384.0]), json!([16384.0])]);
    assert_eq!(evaluate_fetch_size("gfx1201 --defs rocm/share/rocprofiler-sdk/counter_defs.yaml"), json!([7.0]));
}

#[test]
fn an_anchored_list_of_architectures_can_serve_every_counter() {
    let directory = create_directory();
    let mut text = String::from("rocprofiler-sdk:\n  shared: &all [gfx90a, gfx942]\n  counters:\n");
    for index in 0..500 {
        text += &format!("  - {{name: M{index}, definitions: [{{architectures: *all, expression: {index}}}]}}\n");
    }
    directory.write_file("mine.yaml", text);
    assert_eq!(list_names(&run_json(&directory, "list --arch gfx942 --defs mine.yaml")).len(), 500);
}
