//! Exits, crashes, children, and the driver's events beside the kernels.

use std::fs;

use rocscope_core::Kinds;
use rocscope_core::record::LossCause;
use rocscope_export::Ending;
use serde_json::json;

use crate::capture::{Capture, OUTPUT, list_capture_paths, read_all_grid_sizes};
use crate::commands::{
    compile_hip_program, compile_scenarios, create_default_device, create_record_command, trace_scenario,
};
use crate::support::{RunCommand, create_device_command};

#[test]
#[ignore = "needs the runtimes"]
fn an_exit_with_work_in_flight_keeps_the_status_the_output_and_the_finished_kernels() {
    let device = create_default_device();
    let output = create_record_command(&device, &["--kernels"], compile_scenarios(&device))
        .arg("exit_in_flight")
        .run()
        .expect_exit_code(7);
    let expected_stderr = "err\nrocscope: 1 kernel has no record, because the queue or the process ended before completion\n\
                rocscope: wrote 1 kernel, 0 calls and 0 events to out.rscap\n";
    assert_eq!((output.stdout.as_str(), output.stderr.as_str()), ("out\n", expected_stderr));
    let capture = Capture::read_output(&device);
    assert_eq!((capture.get_grid_sizes(), capture.ending), (vec![64], Ending::Complete));
}

#[test]
#[ignore = "needs the runtimes"]
fn a_killed_program_has_a_complete_capture() {
    let device = create_default_device();
    let output = create_record_command(&device, &["--kernels"], compile_scenarios(&device))
        .args(["crash", "1", "2"])
        .run()
        .expect_exit_code(128 + 9);
    assert!(output.stderr.contains("wrote 2 kernels"));
    let capture = Capture::read_output(&device);
    assert_eq!((capture.get_grid_sizes(), capture.ending), (vec![1, 2], Ending::Complete));
}

#[test]
#[ignore = "needs the runtimes"]
fn a_forked_child_does_not_change_the_parents_capture() {
    let device = create_default_device();
    let (capture, _) = trace_scenario(&device, &["--kernels", "--api"], &["forking", "5"]);
    assert_eq!(
        (capture.get_grid_sizes(), capture.ending, list_capture_paths(&device).len()),
        (vec![5, 5], Ending::Complete, 1)
    );
}

#[test]
#[ignore = "needs the runtimes"]
fn a_second_start_of_the_runtime_gets_its_own_capture() {
    let device = create_default_device();
    assert_eq!(
        trace_scenario(&device, &["--kernels", "--api", "--pmc", "SQ_WAVES"], &["restart", "2"]).0.get_grid_sizes(),
        [1]
    );
    assert_eq!(read_all_grid_sizes(&device), [[1], [2]]);
}

#[test]
#[ignore = "needs the runtimes"]
fn a_worker_that_is_forked_after_a_shutdown_is_traced_under_its_own_ids() {
    let device = create_default_device();
    let (launcher, _) = trace_scenario(&device, &["--kernels", "--api"], &["fork_later", "3"]);
    assert_eq!(read_all_grid_sizes(&device), [vec![], vec![3]]);
    let worker =
        list_capture_paths(&device).iter().flat_map(|path| Capture::read_file(path).get_dispatches()).next().unwrap();
    assert_eq!(worker.launch.thread.pid.0, device.read_dispatches()[0].pid);
    assert_ne!(worker.launch.thread, launcher.get_calls()[0].thread);
}

#[test]
#[ignore = "needs the runtimes"]
fn each_child_has_its_own_capture_and_its_own_events() {
    let device = create_default_device().with_kernel_ns(800_000, 0).with_faulting_grid(2);
    fs::write(device.get_directory().join(OUTPUT), "an earlier run").unwrap();
    let script = r#"cd /; "$0" kernels 1 2 & "$0" kernels 2 2 3; wait"#;
    create_record_command(&device, &["--kernels"], "sh")
        .args(["-c", script])
        .arg(compile_scenarios(&device))
        .run()
        .expect_success();
    assert_eq!(read_all_grid_sizes(&device), [vec![1, 2], vec![2, 2, 3]]);
    for capture in list_capture_paths(&device).iter().map(|path| Capture::read_file(path)) {
        let fault_count = rocscope_core::summary::Totals::of(&capture.records).faults.count;
        assert_eq!(fault_count as usize, capture.get_grid_sizes().len() - 1);
    }
}

#[test]
#[ignore = "needs the runtimes"]
fn the_one_program_in_a_script_gets_the_requested_file_name() {
    let device = create_default_device();
    create_record_command(&device, &["--kernels"], "sh")
        .args(["-c", r#""$0" kernels 9; true"#])
        .arg(compile_scenarios(&device))
        .run()
        .expect_success();
    assert_eq!((Capture::read_output(&device).get_grid_sizes(), list_capture_paths(&device).len()), (vec![9], 1));
}

#[test]
#[ignore = "needs the runtimes"]
fn a_hook_that_never_ran_is_a_failure_and_keeps_an_earlier_capture() {
    let device = create_default_device();
    fs::write(device.get_directory().join(OUTPUT), "an earlier run").unwrap();
    let mut command = create_record_command(&device, &["--kernels"], "env");
    let stderr = command
        .args(["-u", "HSA_TOOLS_LIB"])
        .arg(compile_scenarios(&device))
        .args(["kernels", "1"])
        .run()
        .expect_exit_code(1)
        .stderr;
    assert!(stderr.contains("nothing was traced"), "{stderr}");
    create_record_command(&device, &["--kernels"], "no-such-program").run().expect_exit_code(127);
    assert_eq!(fs::read_to_string(device.get_directory().join(OUTPUT)).unwrap(), "an earlier run");
}

#[test]
#[ignore = "needs the runtimes"]
fn tracing_continues_when_the_driver_refuses_events() {
    let (capture, stderr) = trace_scenario(
        &create_default_device().with_event_stream_error(libc::EPERM),
        &["--kernels"],
        &["kernels", "1"],
    );
    assert!(capture.get_grid_sizes() == [1] && stderr.contains("without the driver's events"), "{stderr}");
    assert_eq!(capture.get_loss_causes(), [LossCause::EventsNotSubscribed]);
    assert_eq!(capture.header.requested, Some(Kinds::DRIVER | Kinds::DISPATCH | Kinds::RANGE));
}

#[test]
#[ignore = "needs the runtimes"]
fn the_report_attributes_events_to_the_running_kernel_also_in_a_container() {
    for pid_offset in [0, 1_000_000] {
        let device =
            create_default_device().with_kernel_ns(8_000_000, 0).with_faulting_grid(512).with_pid_offset(pid_offset);
        let program = compile_hip_program(&device);
        create_record_command(&device, &["--kernels", "--api", "--pmc", "SQ_WAVES"], program)
            .arg("code")
            .run()
            .expect_success();
        let report = create_device_command(&device, ["report", "--json", OUTPUT]).run().parse_json();
        let find_kernel =
            |name| report["kernels"].as_array().unwrap().iter().find(|kernel| kernel["name"] == name).unwrap();
        let get_attributed_totals =
            |name| json!(["faults", "migrated_bytes", "evicted_ns"].map(|key| &find_kernel(name)["alone"][key]));
        assert_eq!(get_attributed_totals("void scale<64>(float*)"), json!([1, 512 * 4096, 2_000_000]));
        assert_eq!(get_attributed_totals("fill"), json!([0, 0, 0]));
        for name in ["out.db", "out.pftrace", "out_kernel_trace.csv", "out_counter_collection.csv"] {
            create_device_command(&device, ["convert", OUTPUT, "-o", name]).run().expect_success();
            let exported = fs::read(device.get_directory().join(name)).unwrap();
            assert!(String::from_utf8_lossy(&exported).contains("void scale<64>(float*)"), "{name}");
        }
    }
}
