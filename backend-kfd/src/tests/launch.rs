use std::io;
use std::process::{Command, Stdio};

use rocscope_core::backend::StreamId;
use rocscope_core::{ErrorKind, EventMask, EventSource, GpuId};

use super::fake::{FakeDriver, GPU, create_unmap_line, lock_descriptors};
use crate::driver::{Driver, LinuxDriver};
use crate::{Scope, SpawnError};

const UNMAPS: EventMask = EventMask::UNMAP_FROM_GPU;

fn create_shell_command(script: &str) -> Command {
    let mut command = Command::new("sh");
    command.args(["-c", script]).stdout(Stdio::piped());
    command
}

fn get_error_kind(error: SpawnError) -> Result<ErrorKind, io::ErrorKind> {
    match error {
        SpawnError::Events(error) => Ok(error.kind()),
        SpawnError::Command(error) => Err(error.kind()),
    }
}

#[test]
fn child_sets_masks_and_sends_fifos_of_every_partition() {
    let _guard = lock_descriptors();
    let driver = FakeDriver { gpu_count: 16, ..FakeDriver::default() }.with_child_fifos(5);
    let (kfd, driver) = driver.into_backend(Scope::Launched).unwrap();
    for index in 0..16 {
        kfd.open(StreamId(index), GpuId(GPU.0 + u32::from(index)), UNMAPS).unwrap();
    }
    assert!(driver.get_clients().iter().all(|client| client.mask == 0));

    assert_eq!(kfd.spawn(create_shell_command("exit 3")).unwrap().wait().unwrap().code(), Some(3));
    driver.send_event(GpuId(GPU.0 + 15), &create_unmap_line(7));
    let chunks = driver.read_all_chunks(&kfd);
    assert_eq!((chunks.len(), chunks[0].0.stream, &chunks[0].1), (1, StreamId(15), &create_unmap_line(7)));
    assert_eq!(get_error_kind(kfd.spawn(create_shell_command(":")).unwrap_err()), Ok(ErrorKind::Conflict));
}

#[test]
fn the_command_inherits_no_descriptor() {
    let _guard = lock_descriptors();
    let (kfd, _driver) = FakeDriver::default().with_child_fifos(5).into_backend(Scope::Launched).unwrap();
    kfd.open(StreamId(0), GPU, UNMAPS).unwrap();
    let create_list_command = || create_shell_command("exec ls /proc/self/fd");
    let expected = create_list_command().output().unwrap().stdout;
    assert_eq!(kfd.spawn(create_list_command()).unwrap().wait_with_output().unwrap().stdout, expected);
}

#[test]
fn streams_can_be_opened_again_after_the_launch() {
    let _guard = lock_descriptors();
    let (kfd, driver) = FakeDriver::default().with_child_fifos(4).into_backend(Scope::Launched).unwrap();
    kfd.spawn(create_shell_command(":")).unwrap().wait().unwrap();
    for pid in 1..10 {
        kfd.open(StreamId(0), GPU, UNMAPS).unwrap();
        driver.send_event(GPU, &create_unmap_line(pid));
        assert_eq!(driver.read_all_chunks(&kfd)[0].1, create_unmap_line(pid));
        driver.send_event(GPU, &create_unmap_line(99));
        kfd.close(StreamId(0));
        assert!(driver.get_clients().iter().all(|client| client.mask == 0));
    }
    for id in 0..4 {
        kfd.open(StreamId(id), GPU, UNMAPS).unwrap();
    }
    assert_eq!(kfd.open(StreamId(4), GPU, UNMAPS).unwrap_err().kind(), ErrorKind::OutOfResources);
}

#[test]
fn spawn_distinguishes_missing_program_from_failed_subscription() {
    let _guard = lock_descriptors();
    let get_spawn_error = |driver: FakeDriver, scope, program| {
        get_error_kind(driver.into_backend(scope).unwrap().0.spawn(Command::new(program)).unwrap_err())
    };
    let create_driver = || FakeDriver::default().with_child_fifos(4);
    assert_eq!(get_spawn_error(create_driver(), Scope::Launched, "/no/such/program"), Err(io::ErrorKind::NotFound));
    assert_eq!(
        get_spawn_error(FakeDriver { unplugged_gpu: Some(GPU), ..create_driver() }, Scope::Launched, "true"),
        Ok(ErrorKind::DeviceLost)
    );
    assert_eq!(
        get_spawn_error(FakeDriver::default().with_child_fifos(2), Scope::Launched, "true"),
        Ok(ErrorKind::OutOfResources)
    );
    assert_eq!(get_spawn_error(create_driver(), Scope::ThisProcess, "true"), Ok(ErrorKind::Conflict));
}

/// A child calls it between `fork` and `exec`. No GPU has the id 0, so the call fails with or without a driver.
#[test]
fn creating_a_fifo_with_the_real_driver_does_not_allocate() {
    let _guard = lock_descriptors();
    let allocations = allocation_counter::measure(|| assert!(LinuxDriver.create_fifo(GpuId(0), false).is_err()));
    assert_eq!(allocations.count_total, 0);
}
