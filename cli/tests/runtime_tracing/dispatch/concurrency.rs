//! Counting beside kernels that run at the same time.

use rocscope_core::record::LossCause;
use rocscope_tests::simulated::Rocm;

use super::{COUNTERS, KERNELS, Options, Scenario, get_code_object_argument};
use crate::dispatch_support::COUNTER;

/// As in `concurrency.c`.
const COLLECTIVE_GRID_SIZE: u32 = 4097;
/// RCCL's kernel, unmangled and mangled, and a kernel whose name does not reveal that it is a collective.
const SYMBOLS: [&str; 3] =
    ["ncclDevKernel_Generic", "_Z21ncclDevKernel_Generic24ncclDevKernelArgsStorageILm4096EE", "exchange"];

#[test]
#[ignore = "needs the runtimes"]
fn a_counted_kernel_runs_before_kernels_that_other_queues_submit_later() {
    const OPTIONS: Options = &["--kernels", "--pmc", COUNTER, "--kernel-name", "0x200"];
    // Each of 4 queues has at most 10 kernels in flight. A second batch of each, 200 ms or more, allows for CPU load.
    const MAX_PRECEDING_COUNT: usize = 2 * 4 * 10;
    let scenario = Scenario::new("concurrency", &["compete_with_busy_queues"])
        .with_device(|device| device.with_kernel_ns(0, 1_000));
    for rocm in Rocm::WITH_HIP {
        let run = scenario.run_traced(rocm, OPTIONS);
        let executions = run.get_executions();
        run.assert_recorded(executions.len());
        assert_eq!(run.find_uncounted_grids().len(), executions.len() - 1);

        let (counted, others) = executions.split_first().unwrap();
        assert_eq!(counted.kernel_object, 0x200);
        let waiting_interval = run.standard_output.trim().parse().unwrap()..counted.start_ns;
        let preceding_count = others.iter().filter(|other| waiting_interval.contains(&other.start_ns)).count();
        assert!(
            preceding_count <= MAX_PRECEDING_COUNT,
            "{preceding_count} kernels started while the counted one waited"
        );
        assert!(others.iter().all(|other| other.end_ns <= counted.start_ns || counted.end_ns <= other.start_ns));
    }
}

/// The two kernels of the collective are traced without values and reported as `cause`. The other ten are counted.
fn check_collective(symbol: &str, cause: fn(u64) -> LossCause) {
    let scenario =
        Scenario::new("concurrency", &["run_collective", &get_code_object_argument(&SYMBOLS), &format!("{symbol}.kd")]);
    scenario.with_device(|device| device.with_collectives(COLLECTIVE_GRID_SIZE.into(), 2)).check_runs(
        &[KERNELS, COUNTERS],
        |run| {
            if run.options == KERNELS {
                return run.assert_complete(12);
            }
            run.assert_recorded(12);
            assert_eq!(run.find_uncounted_grids(), [COLLECTIVE_GRID_SIZE; 2]);
            let causes = run.capture.get_loss_causes();
            assert!(causes == [cause(2)] || causes == [cause(1); 2], "{causes:?}");
        },
    );
}

#[test]
#[ignore = "needs the runtimes"]
fn kernels_with_the_name_of_a_collective_are_traced_without_counters() {
    for symbol in &SYMBOLS[..2] {
        check_collective(symbol, LossCause::UncountedCollectives);
    }
}

#[test]
#[ignore = "needs the runtimes"]
fn other_kernels_that_need_each_other_overlap_after_a_timeout() {
    check_collective(SYMBOLS[2], LossCause::OverlappedCounters);
}
