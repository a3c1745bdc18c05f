//! tinygrad, and the workers of Python's multiprocessing.

use std::collections::BTreeMap;

use rocscope_tests::simulated::{Device, Gpu, Rocm};

use super::{Recording, count_by_call, create_device, record_python};

/// Asserts that the report has every kernel of `tinygrad_steps.py`. Returns how many launches it was ahead of the GPU.
fn trace_tinygrad(arguments: [u32; 3], variables: &[(&str, &str)]) -> usize {
    let device = create_device();
    let mut command = record_python(&device, "tinygrad", "tinygrad_steps.py");
    command.args(arguments.map(|number| number.to_string())).env("DEV", "HIP").envs(variables.iter().copied());
    let recording = Recording::run_and_verify(&device, &mut command);
    let [pending_count, kernel_count] = recording.parse_stdout()[..] else { panic!("{}", recording.stdout) };
    assert_eq!(count_by_call(&recording.kernels), [("hipModuleLaunchKernel", kernel_count)]);
    pending_count
}

#[test]
#[ignore = "needs the clients"]
fn the_report_has_every_kernel_of_tinygrad_40_000_launches_ahead_of_the_gpu() {
    // With its default limits, HIP blocks a launch much earlier.
    let limits = [
        ("ROC_AQL_QUEUE_SIZE", "65536"),
        ("HSA_KERNARG_POOL_SIZE", "67108864"),
        ("DEBUG_CLR_MAX_BATCH_SIZE", "100000"),
    ];
    let pending_count = trace_tinygrad([500, 41_000, 60], &limits);
    assert!(pending_count >= 40_000, "{pending_count}");
}

#[test]
#[ignore = "needs the clients"]
fn the_report_has_every_kernel_of_tinygrad_when_hip_blocks_its_launches() {
    // The pending packets cross the end of HIP's ring of 16,384 slots.
    trace_tinygrad([8_000, 26_000, 1], &[]);
}

fn trace_workers(start_method: &str, mode: &str) {
    for rocm in Rocm::WITH_HIP {
        let device = Device::new(Gpu::Gfx90a, rocm);
        let mut command = record_python(&device, "tinygrad", "workers.py");
        let recording = Recording::run_and_verify(&device, command.args([start_method, mode]));
        let mut kernel_counts = BTreeMap::new();
        for kernel in recording.get_client_kernels() {
            *kernel_counts.entry(kernel.name.as_str()).or_default() += 1;
        }
        let expected = [("client_worker_0", 50), ("client_worker_1", 50), ("client_worker_2", 50)];
        assert_eq!(kernel_counts, BTreeMap::from(expected), "{rocm:?}");
        assert_eq!(count_by_call(recording.get_client_kernels()), [("hipModuleLaunchKernel", 150)], "{rocm:?}");
    }
}

#[test]
#[ignore = "needs the clients"]
fn forked_workers_lose_no_kernel() {
    trace_workers("fork", "processes");
}

#[test]
#[ignore = "needs the clients"]
fn workers_of_a_fork_server_lose_no_kernel() {
    trace_workers("forkserver", "processes");
}

#[test]
#[ignore = "needs the clients"]
fn spawned_workers_lose_no_kernel() {
    trace_workers("spawn", "processes");
}

#[test]
#[ignore = "needs the clients"]
fn workers_that_their_pool_terminates_lose_no_kernel() {
    trace_workers("spawn", "pool");
}
