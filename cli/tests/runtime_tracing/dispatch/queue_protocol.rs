//! Unusual uses of the write index and the doorbell, by the program or by another tool.

use rocscope_core::record::{Hook, LossCause};
use rocscope_tests::simulated::Rocm;

use super::{COUNTERS, KERNELS, Options, Run, Scenario};
use crate::commands::create_record_command;
use crate::support::RunCommand;

const CALLS_ONLY: Options = &["--api"];

#[test]
#[ignore = "needs the runtimes"]
fn a_program_may_increment_the_write_index_in_memory() {
    let scenario = Scenario::new("queue_protocol", &["write_index_directly"]);
    scenario.check_runs(&[KERNELS, COUNTERS], |run| run.assert_complete(900));
}

#[test]
#[ignore = "needs the runtimes"]
fn a_program_may_ring_the_doorbell_before_the_header_is_valid() {
    Scenario::new("queue_protocol", &["ring_before_header"]).check_runs(&[KERNELS, COUNTERS], |run| {
        run.assert_complete(10);
        assert!(run.get_records().iter().all(|record| record.launch.thread.tid.0 == record.launch.thread.pid.0));
    });
}

#[test]
#[ignore = "needs the runtimes"]
fn tracing_calls_alone_creates_no_intercept_queue() {
    let scenario = Scenario::new("queue_protocol", &["print_doorbell_kind"]);
    for rocm in Rocm::WITH_HIP {
        assert_eq!(scenario.run_untraced(rocm), "hardware\n");
        assert_eq!(scenario.run_traced(rocm, KERNELS).standard_output, "intercepted\n");
        let run = scenario.run_traced(rocm, CALLS_ONLY);
        assert_eq!(run.standard_output, "hardware\n");
        assert!(run.capture.get_calls().iter().any(|&call| run.capture.get_symbol(call).name == "hsa_queue_create"));
        assert_eq!(run.capture.get_loss_causes(), []);
    }
}

#[test]
#[ignore = "needs the runtimes"]
fn an_earlier_tool_that_shadows_the_write_index_is_reported_and_does_not_hang_the_program() {
    let scenario = Scenario::new("queue_protocol", &["build_backlog", "2", "64", "300", "1"]);
    for rocm in Rocm::WITH_HIP {
        for options in [CALLS_ONLY, KERNELS, COUNTERS] {
            println!("{rocm:?}, with {options:?}");
            let run = scenario.run_after_tool(rocm, options, "tests/hosted/dispatch/interposer.c");
            if options == CALLS_ONLY {
                assert_eq!((run.get_executions().len(), run.capture.get_loss_causes()), (600, vec![]));
            } else {
                run.assert_recorded(600);
                assert_eq!(run.capture.get_loss_causes(), [LossCause::HookConflict(Hook::Queues)]);
            }
        }
    }
}

#[test]
#[ignore = "needs the runtimes"]
fn kernels_that_a_later_tool_inserts_are_recorded_beside_the_programs() {
    let scenario = Scenario::new("queue_protocol", &["build_backlog", "1", "1024", "50", "10"]);
    for rocm in Rocm::WITH_HIP {
        for options in [KERNELS, COUNTERS] {
            let device = scenario.create_device(rocm);
            let mut command = create_record_command(&device, options, scenario.compile_program(&device));
            command.args(&scenario.arguments).env("INSERTED_GRID_OFFSET", "1000");
            let output = command
                .env("HSA_TOOLS_LIB", device.compile_library("tests/hosted/chained.c", &[]))
                .run()
                .expect_success();
            Run::read(device, options, output.stdout).assert_complete(100);
        }
    }
}
