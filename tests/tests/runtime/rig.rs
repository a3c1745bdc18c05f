//! Checks the behaviour of the simulated device that the other tests depend on.

use std::cmp::Ordering;
use std::os::unix::process::ExitStatusExt;
use std::process::Command;

use rocscope_tests::simulated::{Device, Gpu, Rocm, Timestamps};

fn run_and_parse_numbers(command: &mut Command) -> Vec<u64> {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{}: {}", output.status, String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().split_whitespace().map(|word| word.parse().unwrap()).collect()
}

fn run_kernels(device: &Device, count: usize) -> Vec<u64> {
    let program = device.compile_program("tests/tests/runtime/programs/hsa_kernels.c", &["hsa-runtime64"]);
    run_and_parse_numbers(device.create_command(program).arg(count.to_string()))
}

#[test]
#[ignore = "needs the runtimes"]
fn every_runtime_reports_the_times_of_every_gpu() {
    for (gpu, rocm) in Gpu::ALL.into_iter().flat_map(|gpu| Rocm::ALL.map(|rocm| (gpu, rocm))) {
        let device = Device::new(gpu, rocm).with_kernel_ns(50_000, 30);
        let reported = run_kernels(&device, 1);
        let [kernel] = device.read_dispatches()[..] else { panic!("{:?}", device.read_dispatches()) };
        assert_eq!(kernel.get_duration_ns(), 53_000);
        assert!(reported[0].abs_diff(kernel.start_ns) <= 10 && reported[1].abs_diff(kernel.end_ns) <= 10);
    }
}

#[test]
#[ignore = "needs the runtimes"]
fn small_queue_runs_100_000_kernels() {
    let device = Device::new(Gpu::Gfx90a, Rocm::V6_0);
    run_kernels(&device, 100_000);
    assert_eq!(device.read_dispatches().len(), 100_000);
}

#[test]
#[ignore = "needs the runtimes"]
fn hip_runs_a_kernel_on_every_gpu() {
    for (gpu, rocm) in Gpu::ALL.into_iter().flat_map(|gpu| Rocm::WITH_HIP.map(|rocm| (gpu, rocm))) {
        let device = Device::new(gpu, rocm).with_kernel_ns(1_000_000, 0);
        let program = device.compile_program("tests/tests/runtime/programs/hip_kernel.c", &["amdhip64", "hiprtc"]);
        assert!(run_and_parse_numbers(&mut device.create_command(program))[0] >= 999_000);
        assert_eq!(device.read_dispatches().last().unwrap().work_items, 256);
    }
}

fn create_check(device: &Device, arguments: &[&str]) -> Command {
    let program = device.compile_program("tests/tests/runtime/programs/device_checks.c", &["hsa-runtime64"]);
    let mut command = device.create_command(program);
    command.args(arguments).current_dir(device.get_directory());
    command
}

fn run_check(device: &Device, arguments: &[&str]) -> Vec<u64> {
    run_and_parse_numbers(&mut create_check(device, arguments))
}

fn create_device() -> Device {
    Device::new(Gpu::Gfx90a, Rocm::default())
}

#[test]
#[ignore = "needs the runtimes"]
fn the_read_index_is_late_by_default_and_is_published_when_the_queue_is_idle() {
    assert_ne!(run_check(&create_device(), &["count_late_read_indices"]), [0]);
    assert_eq!(run_check(&create_device().with_read_index_lag(0), &["count_late_read_indices"]), [0]);
}

#[test]
#[ignore = "needs the runtimes"]
fn a_packet_runs_only_after_a_doorbell() {
    assert_eq!(run_check(&create_device().with_exact_doorbells(), &["ring_one_doorbell", "0"]), [1]);
    assert_eq!(run_check(&create_device(), &["ring_one_doorbell", "2"]), [3]);
}

#[test]
#[ignore = "needs the runtimes"]
fn a_doorbell_past_the_write_index_aborts() {
    let output = create_check(&create_device(), &["ring_one_doorbell", "3"]).output().unwrap();
    assert_eq!(output.status.signal(), Some(libc::SIGABRT));
    assert!(String::from_utf8_lossy(&output.stderr).contains("doorbell value 3 is not below"), "{output:?}");
}

#[test]
#[ignore = "needs the runtimes"]
fn selected_kernels_have_invalid_timestamps() {
    use Timestamps::{Reversed, Unwritten, Valid};

    let device = create_device().with_unwritten_timestamps_period(3).with_reversed_timestamps_period(2);
    let ticks = run_check(&device, &["print_timestamps"]);
    let classify_ticks = |&[start, end]: &[u64; 2]| match end.cmp(&start) {
        Ordering::Less => Reversed,
        Ordering::Equal => Unwritten,
        Ordering::Greater => Valid,
    };
    let expected = [Valid, Reversed, Unwritten, Reversed, Valid, Unwritten];
    assert_eq!(ticks.as_chunks().0.iter().map(classify_ticks).collect::<Vec<_>>(), expected);
    assert_eq!(device.read_dispatches().iter().map(|kernel| kernel.timestamps).collect::<Vec<_>>(), expected);
}

#[test]
#[ignore = "needs the runtimes"]
fn a_collective_kernel_completes_only_after_its_peer_has_started() {
    let device = create_device().with_collectives(77, 2);
    assert_eq!(run_check(&device, &["run_collective"]), [1]);
    let [_, first, second] = device.read_dispatches()[..] else { panic!("{:?}", device.read_dispatches()) };
    assert!(first.start_ns < second.end_ns && second.start_ns < first.end_ns, "{first:?} {second:?}");
}

#[test]
#[ignore = "needs the runtimes"]
fn the_journal_is_complete_however_a_process_ends() {
    for (ending, signal) in [("kill", Some(libc::SIGKILL)), ("exec", None), ("_exit", None)] {
        let device = create_device();
        assert_eq!(create_check(&device, &["end_abruptly", ending]).status().unwrap().signal(), signal);
        let kernels = device.read_dispatches();
        let kernel_counts: Vec<_> = kernels.chunk_by(|a, b| a.pid == b.pid).map(<[_]>::len).collect();
        assert_eq!(kernel_counts, [100, 100], "{ending}");
    }
}

#[test]
#[ignore = "needs the runtimes"]
fn the_device_does_not_use_descriptors_that_the_program_has_reused() {
    let device = create_device().with_faulting_grid(777);
    assert_eq!(run_check(&device, &["reuse_descriptors", "file"]), [0]);
    assert_eq!(device.read_dispatches().len(), 3);
}

#[test]
#[ignore = "needs the runtimes"]
fn an_event_stream_works_in_another_process_and_outlives_its_creator() {
    assert_eq!(run_check(&create_device().with_faulting_grid(777), &["pass_event_stream"]), [2, 0]);
}

#[test]
#[ignore = "needs the runtimes"]
fn every_runtime_can_be_initialized_again() {
    for rocm in Rocm::ALL {
        run_check(&Device::new(Gpu::Gfx90a, rocm), &["initialize_twice"]);
    }
}
