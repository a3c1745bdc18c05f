//! Triton, CuPy and JAX. `.ci/tiers/clients --frameworks` installs them.

use rocscope_core::Record;

use super::{Recording, count_by_call, create_device, get_client_path, record_python};

fn trace_script(script: &str, count: usize) -> Recording {
    let device = create_device().with_kernel_ns(200_000, 0);
    let mut command = record_python(&device, "frameworks", script);
    command.arg(count.to_string());
    command.env("LD_LIBRARY_PATH", get_client_path("stubs"));
    command.env("ROCM_HOME", device.rocm.get_prefix());
    let wrappers = get_client_path("wrappers");
    command.env("CC", wrappers.join("cc")).env("PATH", format!("{}:/usr/bin:/bin", wrappers.display()));
    let recording = Recording::run_and_verify(&device, &mut command);
    // The scripts copy data only at startup, so more kernels on other queues would mean that a queue was not traced.
    let untraced_count = device.read_dispatches().len() - recording.kernels.len();
    assert!(untraced_count < 10, "{untraced_count} kernels ran on queues that have no record");
    recording
}

#[test]
#[ignore = "needs the frameworks"]
fn every_kernel_of_triton_is_recorded() {
    let recording = trace_script("triton_launches.py", 40_000);
    assert_eq!(count_by_call(recording.get_client_kernels()), [("hipModuleLaunchKernel", 40_000)]);
}

#[test]
#[ignore = "needs the frameworks"]
fn every_kernel_and_range_of_cupy_is_recorded() {
    let recording = trace_script("cupy_steps.py", 7_000);
    assert_eq!(count_by_call(&recording.kernels), [("hipModuleLaunchKernel", 1 + 3 * 7_000)]);
    assert_eq!(recording.get_client_kernels().count(), 7_000);
    let records = recording.captures.iter().flat_map(|capture| &capture.records);
    assert_eq!(records.filter(|record| matches!(record, Record::Range(_))).count(), 7_000);
}

#[test]
#[ignore = "needs the frameworks"]
fn every_kernel_of_jax_is_recorded() {
    let recording = trace_script("jax_steps.py", 3_000);
    // XLA chooses the number of kernels, but cannot fuse reductions over different axes.
    assert!(recording.kernels.len() >= 6 * 3_000, "{} kernels", recording.kernels.len());
    let calls = count_by_call(&recording.kernels);
    assert!(calls.iter().all(|(name, _)| name.starts_with("hip")), "{calls:?}");
}
