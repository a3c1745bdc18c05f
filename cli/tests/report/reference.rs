//! Independent expected totals: those of a stream generator, and of lines that Linux wrote.

use std::process::Command;

use rocscope_tests::parts::get_reference_path;
use serde_json::{Value, json};

use crate::runner::{assert_totals, run_tool};

fn report_reference_log(name: &str) -> Value {
    run_tool(&["report", "--json", get_reference_path(&format!("kfd/{name}")).to_str().unwrap()]).parse_json()
}

#[test]
#[ignore = "needs python3 and the stream generator beside the reference data"]
fn generated_streams_give_their_totals_in_every_dialect() {
    let directory = tempfile::tempdir().unwrap();
    let [log, capture] =
        ["stream.log", "stream.rscap"].map(|name| directory.path().join(name).to_str().unwrap().to_owned());
    let dialects =
        ["bare", "zero", "nul"].into_iter().flat_map(|restore| [(restore, None), (restore, Some("--error-codes"))]);
    for (seed, (restore, error_codes)) in dialects.enumerate() {
        let mut generator = Command::new("python3");
        generator.arg(get_reference_path("../tools/smi_stream.py")).args([
            &log,
            "--lines",
            "50000",
            "--processes",
            "8",
        ]);
        let output =
            generator.args(["--restore", restore, "--seed", &seed.to_string()]).args(error_codes).output().unwrap();
        let totals: Value = serde_json::from_slice(&output.stdout).unwrap();

        let report = run_tool(&["report", "--json", &log]).parse_json();
        assert_totals(&report, totals.clone());
        let processes = report["hosts"][0]["processes"].as_array().unwrap();
        let gpus = processes.iter().flat_map(|process| process["gpus"].as_array().unwrap());
        let faults: u64 = gpus.map(|gpu| gpu["faults"]["count"].as_u64().unwrap()).sum();
        assert_eq!((processes.len(), &json!(faults)), (8, &totals["faults"]["count"]));

        run_tool(&["convert", &log, "-o", &capture]).get_text();
        assert_totals(&run_tool(&["report", "--json", &capture]).parse_json(), totals);
    }
}

#[test]
#[ignore = "needs the reference data"]
fn the_lines_of_linux_give_their_totals() {
    // The durations are differences of the times in the files.
    let cases = [
        ("linux-6.1.smi", [65_829 + 19_770 + 15_713, 408_163 + 17_817, 111_677]),
        ("linux-6.12.smi", [58_818 + 23_665 + 15_243, 250_105 + 17_626, 120_621]),
    ];
    for (name, [migration_ns, fault_ns, eviction_ns]) in cases {
        let expected = json!({
            "events": 21, "migrations": {"count": 3, "bytes": 71_303_168, "ns": migration_ns},
            "faults": {"count": 2, "ns": fault_ns}, "evictions": {"count": 1, "ns": eviction_ns},
        });
        assert_totals(&report_reference_log(name), expected);
    }
    let get_counts = |name: &str| {
        let report = report_reference_log(name);
        let keys = [
            "events",
            "malformed",
            "unpaired_starts",
            "unpaired_ends",
            "migrations/count",
            "faults/count",
            "evictions/count",
        ];
        keys.map(|key| report.pointer(&format!("/{key}")).unwrap().as_u64().unwrap())
    };
    for (kernel, surviving_faults) in [("6.1.197", 28), ("6.12.122", 27)] {
        assert_eq!(get_counts(&format!("{kernel}/all_events.bin")), [38, 0, 0, 0, 4, 4, 6]);
        assert_eq!(get_counts(&format!("{kernel}/task_names.bin")), [3, 1, 0, 0, 0, 0, 0]);
        assert_eq!(
            get_counts(&format!("{kernel}/overflow.bin")),
            [surviving_faults + 2, 0, surviving_faults, 1, 0, 0, 0]
        );
    }
}

#[test]
#[ignore = "needs the reference data"]
fn the_test_lines_of_amds_sdk_give_their_totals() {
    let expected = json!({
        "events": 11, "dropped": 5, "unpaired_starts": 1, "unpaired_ends": 2,
        "migrations": {"count": 1, "bytes": 0, "ns": 15_202_910_515_905_u64 - 14_601_738_586_508},
        "faults": {"count": 1, "ns": 99_592},
    });
    assert_totals(&report_reference_log("sdk-test-lines.txt"), expected);
}
