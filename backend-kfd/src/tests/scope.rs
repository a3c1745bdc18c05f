use std::process;

use rocscope_core::backend::{Capabilities, StreamId};
use rocscope_core::{Backend, ErrorKind, EventMask, EventSource, Pid};

use super::fake::{FakeDriver, GPU, ROOT_PRIVILEGES, create_unmap_line};
use crate::pid_filter::PidFilter;
use crate::{Privileges, Scope};

const UNMAPS: EventMask = EventMask::UNMAP_FROM_GPU;

#[test]
fn scope_without_required_privileges_is_rejected() {
    let denied = Some(ErrorKind::PermissionDenied);
    for (privileges, expected_for_all, expected_for_one) in [
        (ROOT_PRIVILEGES, None, None),
        (Privileges { has_sys_admin: false, ..ROOT_PRIVILEGES }, denied, denied),
        (Privileges { is_host_user_namespace: Some(false), ..ROOT_PRIVILEGES }, denied, denied),
        (Privileges { is_host_user_namespace: None, ..ROOT_PRIVILEGES }, denied, denied),
        (Privileges { is_host_pid_namespace: Some(false), ..ROOT_PRIVILEGES }, None, Some(ErrorKind::NotSupported)),
    ] {
        let create_backend =
            |scope| FakeDriver { privileges: privileges.into(), ..FakeDriver::default() }.into_backend(scope);
        let get_error_kind = |scope| create_backend(scope).err().map(|error| error.kind());
        assert_eq!(get_error_kind(Scope::AllProcesses), expected_for_all);
        assert_eq!(get_error_kind(Scope::Process(Pid(process::id()))), expected_for_one);
        assert_eq!([Scope::ThisProcess, Scope::Launched].map(get_error_kind), [None, None]);
        let capabilities = create_backend(Scope::ThisProcess).unwrap().0.capabilities();
        assert_eq!(capabilities.contains(Capabilities::ALL_PROCESSES), expected_for_all.is_none());
    }
}

#[test]
fn privilege_dropped_after_build_is_detected() {
    let (kfd, driver) = FakeDriver::default().into_backend(Scope::AllProcesses).unwrap();
    driver.privileges.lock().unwrap().has_sys_admin = false;
    assert_eq!(kfd.open(StreamId(0), GPU, UNMAPS).unwrap_err().kind(), ErrorKind::PermissionDenied);
}

#[test]
fn only_multi_process_scopes_subscribe_with_privilege() {
    for (scope, expected) in [(Scope::ThisProcess, (0x400, false)), (Scope::AllProcesses, (1 << 63 | 0x400, true))] {
        let (kfd, driver) = FakeDriver::default().into_backend(scope).unwrap();
        kfd.open(StreamId(0), GPU, EventMask::VM_FAULT).unwrap();
        kfd.set_mask(StreamId(0), UNMAPS).unwrap();
        assert_eq!(driver.get_clients().last().map(|client| (client.mask, client.is_privileged)), Some(expected));
    }
}

#[test]
fn own_events_are_not_filtered_by_pid() {
    let (kfd, driver) = FakeDriver::default().into_backend(Scope::ThisProcess).unwrap();
    kfd.open(StreamId(0), GPU, UNMAPS).unwrap();
    driver.send_event(GPU, &create_unmap_line(process::id() + 1));
    assert_eq!(driver.read_all_chunks(&kfd)[0].1, create_unmap_line(process::id() + 1));
}

#[test]
fn filtered_lines_count_towards_loss_detection() {
    let pid = process::id();
    let (kfd, driver) = FakeDriver::default().into_backend(Scope::Process(Pid(pid))).unwrap();
    kfd.open(StreamId(0), GPU, UNMAPS | EventMask::PRE_RESET).unwrap();
    let send_burst = |lines: &[String]| {
        for line in lines {
            driver.send_event(GPU, line);
        }
        let (chunk, text) = driver.read_all_chunks(&kfd).remove(0);
        (text, chunk.capacity.unwrap() - chunk.len)
    };
    let mixed = [create_unmap_line(pid * 10), create_unmap_line(pid), "3 1\n".into(), create_unmap_line(pid + 1)];
    assert_eq!(send_burst(&mixed), (create_unmap_line(pid) + "3 1\n", 1024 - 154));
    assert_eq!(send_burst(&vec![create_unmap_line(pid + 1); 30]), ("\n".into(), 24));
}

#[test]
fn nonexistent_pid_is_rejected() {
    let error = FakeDriver::default().into_backend(Scope::Process(Pid(u32::MAX))).unwrap_err();
    assert_eq!((error.kind(), error.get_path()), (ErrorKind::InvalidArgument, None));
}

#[test]
fn filter_matches_host_pid_and_namespace_pid() {
    let list_retained_pids = |is_gpu_user: fn(Pid) -> bool| {
        let filter = PidFilter::from_status(Pid(901), "Tgid:\t900\nPid:\t901\nNStgid:\t900\t40\t7\n", is_gpu_user);
        let is_retained = |&pid: &u32| filter.retain_lines(&mut create_unmap_line(pid).into_bytes()) > 0;
        [7, 40, 900, 901].into_iter().filter(is_retained).collect::<Vec<_>>()
    };
    assert_eq!(list_retained_pids(|pid| pid == Pid(900)), [7, 900]);
    assert_eq!(list_retained_pids(|_| true), [900]);
}
