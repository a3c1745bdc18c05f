use rocscope_export::counters::{PmcFormat, PmcInput};
use serde_json::json;

use crate::commands::{
    assert_windows_encodings_match, create_counters_command, create_directory, run_counters, run_json,
};
use crate::support::RunCommand;

#[test]
fn every_form_of_input_gives_the_same_plan() {
    let directory = create_directory();
    let jobs = json!({"jobs": [{"pmc": ["SQ_WAVES", "FETCH_SIZE"]}, {"pmc": "WRITE_SIZE TCC_HIT[3]"}]});
    directory.write_file("jobs.JSON", jobs.to_string());
    let expected = json!([["SQ_WAVES", "FETCH_SIZE", "TCC_HIT[3]"], ["WRITE_SIZE"]]);
    assert_eq!(
        run_json(&directory, "plan --arch gfx942 SQ_WAVES,FETCH_SIZE WRITE_SIZE TCC_HIT[3] SQ_WAVES")["passes"],
        expected
    );
    for file in ["pmc.txt", "jobs.yaml", "jobs.JSON"] {
        let arguments = format!("plan --arch gfx942 -i {file}");
        assert_eq!(run_json(&directory, &arguments)["passes"], expected, "{file}");
        assert_windows_encodings_match(&directory, file, &arguments);
    }
}

#[test]
fn filters_are_parsed_and_the_plan_warns_that_it_omits_them() {
    let directory = create_directory();
    let jobs = PmcInput::read(directory.read_file("jobs.yaml").as_bytes(), PmcFormat::Yaml).unwrap().jobs;
    assert_eq!(jobs[0].kernel_iterations, [1..=2, 5..=5]);
    assert_eq!((jobs[0].kernel_include_regex.as_deref(), jobs[1].group_interval), (Some("gemm.*"), Some(2)));
    let text = PmcInput::read(directory.read_file("pmc.txt").as_bytes(), PmcFormat::Text).unwrap();
    assert_eq!((text.gpus.len(), text.range.as_deref()), (2, Some("1 : 4")));
    assert!(run_counters(&directory, "plan --arch gfx942 -i pmc.txt").stderr.contains("without the choice of kernels"));
}

#[test]
fn an_accumulator_follows_its_level_and_the_plan_round_trips() {
    let directory = create_directory();
    directory.write_file(
        "in.txt",
        "pmc: SQ_WAVES SQ_LEVEL_WAVES SQ_ACCUM_PREV_HIRES\nPMC: SQ_INST_LEVEL_LDS SQ_ACCUM_PREV_HIRES SQ_IFETCH_LEVEL_ACCUM",
    );
    let plan = run_counters(&directory, "plan --arch gfx90a -i in.txt").expect_success().stdout;
    let names =
        "SQ_WAVES SQ_LEVEL_WAVES SQ_ACCUM_PREV_HIRES SQ_INST_LEVEL_LDS SQ_ACCUM_PREV_HIRES SQ_IFETCH_LEVEL_ACCUM";
    assert_eq!(plan, format!("pmc: {names}\n"));
    directory.write_file("out.txt", &plan);
    assert_eq!(run_counters(&directory, "plan --arch gfx90a -i out.txt").expect_success().stdout, plan);
}

#[test]
fn unusable_input_gives_an_error_or_a_warning() {
    let directory = create_directory();
    run_counters(&directory, "plan --arch gfx1100 SQ_WAVES TCC_HIT")
        .assert_failure(1, "no counter TCC_HIT is defined for gfx1100");
    directory.write_file("wrapped.txt", "pmc: SQ_WAVES\n  GRBM_COUNT\n");
    assert!(
        run_counters(&directory, "plan --arch gfx942 -i wrapped.txt")
            .stderr
            .contains("line 2 does not start with `pmc:`")
    );
    let cases = [
        ("a.txt", "# pmc: SQ_WAVES", "no line starts with `pmc:`"),
        ("a.txt", "pmc: SQ_WAVES\npmc:\n", "line 2: no counter follows"),
        ("a.yml", "jobs: [{hip_trace: true}]", "no job has `pmc`"),
        ("a.yml", "pmc: SQ_WAVES", "missing field `jobs`"),
        ("a.json", r#"{"jobs": [{"pmc": "SQ_WAVES", "kernel_iteration_range": "[3-1]"}]}"#, "job 1: kernel_iteration"),
    ];
    for (name, contents, expected_message) in cases {
        directory.write_file(name, contents);
        run_counters(&directory, &format!("plan --arch gfx942 -i {name}")).assert_failure(1, expected_message);
    }
    for usage in ["plan --arch gfx942", "plan --arch gfx942 -i pmc.txt SQ_WAVES"] {
        assert_eq!(run_counters(&directory, usage).status.code(), Some(2));
    }
}

#[test]
fn names_may_be_separated_by_commas_or_spaces() {
    let directory = create_directory();
    let output =
        create_counters_command(&directory, "plan --arch gfx942 SQ_WAVES,").arg(" GPU_UTIL  CU_NUM, GRBM_COUNT").run();
    assert_eq!(output.stdout, "pmc: SQ_WAVES GPU_UTIL CU_NUM GRBM_COUNT\n");
    for (names, expected_message) in
        [(",", "the argument has no name"), ("accumulate(SQ_LEVEL_WAVES,HIGH_RES)", "is X_ACCUM")]
    {
        let output = run_counters(&directory, &format!("plan --arch gfx942 {names}"));
        assert!(output.status.code() == Some(2) && output.stderr.contains(expected_message), "{output:?}");
    }
    run_counters(&directory, "plan --arch gfx942 CPC_ME1_BUSY_FOR_PACKET_DECODE")
        .assert_failure(1, "only the common counters are built in");
}

#[test]
fn device_suffixes_empty_filters_and_merge_keys_are_accepted() {
    let directory = create_directory();
    directory.write_file("in.txt", "pmc: SQ_WAVES GRBM_COUNT:device=1\nrange:\ngpu:\nkernels:\n");
    let output = run_counters(&directory, "plan --arch gfx942 -i in.txt");
    assert_eq!(output.stdout, "pmc: SQ_WAVES GRBM_COUNT:device=1\n");
    assert!(!output.stderr.contains("in.txt"), "{output:?}");
    directory.write_file("in.yaml", "shared: &shared {pmc: [SQ_WAVES]}\njobs:\n- <<: *shared\n- pmc: [GRBM_COUNT]");
    assert_eq!(
        run_counters(&directory, "plan --arch gfx942 -i in.yaml").expect_success().stdout,
        "pmc: SQ_WAVES GRBM_COUNT\n"
    );
}
