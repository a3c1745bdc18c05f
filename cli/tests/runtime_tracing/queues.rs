//! Many kernels, small queues, and the program's own signals.

use rocscope_tests::simulated::{Device, Gpu, Rocm};

use crate::capture::Capture;
use crate::commands::{compile_scenarios, create_default_device, create_record_command, trace_scenario};
use crate::support::RunCommand;

#[test]
#[ignore = "needs the runtimes"]
fn four_threads_lose_none_of_100_000_kernels() {
    for rocm in [Rocm::V6_0, Rocm::default()] {
        let device = Device::new(Gpu::Gfx90a, rocm);
        let (capture, stderr) = trace_scenario(&device, &["--kernels"], &["flood", "100000"]);
        capture.assert_matches_journal(&device);
        assert_eq!(stderr, "rocscope: wrote 100000 kernels, 0 calls and 0 events to out.rscap\n");
    }
}

#[test]
#[ignore = "needs the runtimes"]
fn the_programs_signals_fire_in_order() {
    for options in [&["--kernels"][..], &["--kernels", "--pmc", "SQ_WAVES"]] {
        assert_eq!(trace_scenario(&create_default_device(), options, &["order"]).0.get_dispatches().len(), 500);
    }
}

#[test]
#[ignore = "needs the runtimes"]
fn destroying_a_queue_with_work_in_it_is_safe_and_reported() {
    for options in [&["--kernels"][..], &["--kernels", "--pmc", "SQ_WAVES"]] {
        let (capture, stderr) = trace_scenario(&create_default_device(), options, &["shut_down_in_flight", "192"]);
        assert_eq!(capture.get_grid_sizes(), [64, 192]);
        assert!(stderr.contains("1 kernel has no record, because the queue or the process ended"), "{stderr}");
    }
}

#[test]
#[ignore = "needs the runtimes"]
fn signals_are_forwarded_where_the_runtime_uses_no_interrupts() {
    let device = create_default_device();
    let mut command = create_record_command(&device, &["--kernels", "--pmc", "SQ_WAVES"], compile_scenarios(&device));
    command.arg("dependent").env("HSA_ENABLE_INTERRUPT", "0").run().expect_success();
    Capture::read_output(&device).assert_matches_journal(&device);
}

#[test]
#[ignore = "needs the runtimes"]
fn many_packets_behind_one_doorbell_overflow_the_ring_and_none_is_lost() {
    for (rocm, options) in [(Rocm::V6_0, &["--kernels"][..]), (Rocm::default(), &["--kernels", "--pmc", "SQ_WAVES"])] {
        let device = Device::new(Gpu::Gfx90a, rocm);
        let (capture, _) = trace_scenario(&device, options, &["batches"]);
        assert_eq!(capture.get_grid_sizes(), Vec::from_iter(1..=600));
        capture.assert_matches_journal(&device);
    }
}
