//! Tests the KFD backend against Linux's event code.

use std::process::{self, Command};
use std::{env, fs};

use rocscope_backend_kfd::{Kfd, Privileges};
use rocscope_core::record::*;
use rocscope_core::{AddressRange, Buffer, GpuId, Kinds, Pid, Profiler};
use rocscope_tests::conformance::{self, events::EventRig};

use super::rig::{EVICTION_LINES, Rig, format_raise_command, is_script_successful, raise_events};
use super::tool::{Identity, run_command};

impl conformance::Rig for Rig {
    type Backend = Kfd;

    fn create_backend(&self) -> Kfd {
        Kfd::new().unwrap()
    }
}

impl EventRig for Rig {
    fn get_pid(&self) -> Pid {
        Pid(process::id())
    }

    fn raise_event(&self, gpu: GpuId, event: Record) {
        let convert_to_pages = |range: AddressRange| [range.start.0 >> 12, range.bytes() >> 12];
        let (name, arguments): (_, Vec<u64>) = match event {
            Record::MigrationEvent(MigrationEvent { range, from, to, trigger, phase, .. }) => {
                let (name, prefetch) = match phase {
                    MigrationPhase::Start { prefetch, .. } => ("migrate_start", prefetch.to_wire()),
                    MigrationPhase::End { .. } => ("migrate_end", 0),
                };
                (
                    name,
                    [&convert_to_pages(range)[..], &[from.to_wire(), to.to_wire(), trigger.0, prefetch].map(u64::from)]
                        .concat(),
                )
            }
            Record::FaultEvent(FaultEvent { address, phase, .. }) => match phase {
                FaultPhase::Start(access) => ("fault_start", vec![address.0 >> 12, (access == Access::Write).into()]),
                FaultPhase::End(resolution) => {
                    ("fault_end", vec![address.0 >> 12, (resolution == Resolution::Migrated).into()])
                }
            },
            Record::QueueEvent(QueueEvent { phase, .. }) => match phase {
                QueuePhase::Evicted(trigger) => ("evict", vec![trigger.0.into()]),
                QueuePhase::Rescheduled => ("reschedule", vec![]),
                QueuePhase::Restored => ("restore", vec![]),
            },
            Record::Unmap(unmap) => ("unmap", [&convert_to_pages(unmap.range)[..], &[unmap.trigger.0.into()]].concat()),
            Record::VmFault(_) => ("vm_fault", vec![]),
            Record::Throttle(throttle) => ("throttle", vec![throttle.reasons]),
            Record::Reset(reset) => ("reset", vec![(reset.phase == Phase::End).into()]),
            other => panic!("the driver does not send {other:?}"),
        };
        let mut line = format!("{name} {:x}", gpu.0);
        for argument in arguments {
            line += &format!(" {argument:x}");
        }
        raise_events(&line);
    }
}

fn read_status_line(name: &str) -> String {
    let status = fs::read_to_string("/proc/thread-self/status").unwrap();
    status.lines().find(|line| line.starts_with(name)).unwrap().to_owned()
}

fn assert_only_own_events_are_received() {
    let privileges = Privileges::current();
    let profiler = Profiler::new(Kfd::new().unwrap());
    let buffer = Buffer::new(16).unwrap();
    let context = profiler.context().events(Kinds::EVICTION, &buffer).start().unwrap();
    assert!(is_script_successful(&format_raise_command(EVICTION_LINES)));
    let start_time = profiler.now();
    raise_events(EVICTION_LINES);
    let end_time = profiler.now();
    profiler.stop(context).unwrap();
    let mut records = Vec::new();
    buffer.drain(|batch| records.extend_from_slice(batch.records()));
    let [Record::Eviction(eviction)] = records[..] else { panic!("{records:?}") };
    assert!([start_time, eviction.start, eviction.end, end_time].is_sorted());
    assert_eq!(Privileges::current(), privileges);
}

#[test]
#[ignore = "runs in the virtual machine"]
fn backend_conforms_on_mainline_driver() {
    conformance::events::run_event_cases(&Rig::load_linux(""));
}

#[test]
#[ignore = "runs in the virtual machine"]
fn backend_conforms_with_amd_driver_edits() {
    conformance::events::run_event_cases(&Rig::load_amd(""));
}

#[test]
#[ignore = "runs in the virtual machine"]
fn process_receives_only_own_events_on_own_clock_in_any_namespace() {
    const CHILD_VARIABLE: &str = "ROCSCOPE_TEST_CHILD";
    if env::var_os(CHILD_VARIABLE).is_some() {
        return assert_only_own_events_are_received();
    }
    let test_arguments = ["--ignored", "--exact", std::thread::current().name().unwrap()].map(String::from);
    for load_rig in [Rig::load_linux, Rig::load_amd] {
        let _rig = load_rig("");
        let mut time_namespace_command = Command::new("unshare");
        time_namespace_command.args(["--time", "--boottime", "86400", "--fork", "kernel-tests"]);
        for mut command in Identity::ALL
            .map(|identity| identity.create_command("kernel-tests"))
            .into_iter()
            .chain([time_namespace_command])
        {
            let output = run_command(command.args(&test_arguments).env(CHILD_VARIABLE, "1"));
            assert!(output.stdout.contains(" 1 passed"), "{command:?}\n{}", output.stdout);
        }
    }
}

#[test]
#[ignore = "runs in the virtual machine"]
fn backend_leaks_no_descriptor_thread_or_signal_handler() {
    let _rig = Rig::load_linux("");
    let count_descriptors = || fs::read_dir("/proc/self/fd").unwrap().count();
    let read_process_state = || ["Threads", "SigCgt", "SigBlk", "SigIgn", "CapEff"].map(read_status_line);
    let initial_descriptor_count = count_descriptors();
    let initial_state = read_process_state();
    let buffer = Buffer::new(16).unwrap();
    for _ in 0..50 {
        let profiler = Profiler::new(Kfd::new().unwrap());
        profiler.context().events(Kinds::DRIVER, &buffer).start().unwrap();
        assert_eq!(read_process_state(), initial_state);
    }
    assert_eq!((count_descriptors(), read_process_state()), (initial_descriptor_count, initial_state));
}
