//! Real clients of HIP, from `tests/clients`. `.ci/tiers/clients` installs them.

mod frameworks;
mod hipcc;
mod python;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Debug;
use std::path::PathBuf;
use std::process::Command;
use std::str::FromStr;

use rocscope_core::record::{Dispatch, LossCause};
use rocscope_tests::parts::{get_installed_path, get_repository_root};
use rocscope_tests::simulated::{self, Device, Gpu, Rocm};

use crate::capture::{Capture, assert_same_times, list_capture_paths};
use crate::commands::create_record_command;
use crate::support::{RunCommand, create_device_command};

const KERNELS_AND_CALLS: &[&str] = &["--kernels", "--api"];

fn create_device() -> Device {
    Device::new(Gpu::Gfx90a, Rocm::V7_2).with_kernel_ns(20_000, 0)
}

fn get_client_path(relative_path: &str) -> PathBuf {
    get_installed_path("ROCSCOPE_CLIENTS").join(relative_path)
}

/// Returns `rocscope record --kernels --api -- python3 SCRIPT`, with the packages in the directory `packages`.
fn record_python(device: &Device, packages: &str, script: &str) -> Command {
    let mut command = create_record_command(device, KERNELS_AND_CALLS, get_client_path("usr/bin/python3"));
    command.arg(get_repository_root().join("tests/clients").join(script));
    command.env("PYTHONPATH", get_client_path(packages)).env("PYTHONPYCACHEPREFIX", get_client_path("bytecode"));
    // The clients cache compiled kernels under these directories.
    command.env("HOME", device.get_directory()).env("XDG_CACHE_HOME", device.get_directory());
    command
}

/// A recorded kernel, with the names that its capture gives to it and to the call that launched it.
#[derive(Debug)]
struct Kernel {
    dispatch: Dispatch,
    name: String,
    call_name: Option<String>,
}

/// The output of a command, and the captures of all its processes.
struct Recording {
    stdout: String,
    capture_paths: Vec<PathBuf>,
    captures: Vec<Capture>,
    kernels: Vec<Kernel>,
}

impl Recording {
    /// Runs `command`, which must succeed, and reads every capture in the device's directory.
    #[track_caller]
    fn run_command(device: &Device, command: &mut Command) -> Self {
        let output = command.run().expect_success();
        eprint!("{}", output.stderr);
        let capture_paths = list_capture_paths(device);
        let captures: Vec<_> = capture_paths.iter().map(|path| Capture::read_file(path)).collect();
        let kernels = captures.iter().flat_map(read_kernels).collect();
        Self { stdout: output.stdout, capture_paths, captures, kernels }
    }

    /// Runs `command`, and asserts that the captures and the report have exactly the kernels of the device's journal.
    #[track_caller]
    fn run_and_verify(device: &Device, command: &mut Command) -> Self {
        let recording = Self::run_command(device, command);
        assert_eq!(recording.get_losses(), []);
        let unrecorded = recording.find_unrecorded_kernels(device);
        assert!(unrecorded.is_empty(), "{} kernels have no record, such as {:?}", unrecorded.len(), unrecorded[0]);

        let report =
            create_device_command(device, ["report", "--json"]).args(&recording.capture_paths).run().parse_json();
        let counts = report["kernels"].as_array().unwrap().iter().map(|kernel| kernel["count"].as_u64().unwrap());
        assert_eq!(counts.sum::<u64>(), recording.kernels.len() as u64);
        assert_eq!(report["incomplete_recordings"], 0);
        recording
    }

    fn parse_stdout<T: FromStr<Err: Debug>>(&self) -> Vec<T> {
        self.stdout.split_whitespace().map(|word| word.parse().unwrap()).collect()
    }

    fn get_losses(&self) -> Vec<LossCause> {
        self.captures.iter().flat_map(Capture::sum_losses).collect()
    }

    /// Asserts that each record matches a different kernel of the journal in process, GPU, grid and times. Returns the
    /// journal's other kernels on the same hardware queues. HSA's own copy kernels run on a queue that is not traced.
    #[track_caller]
    fn find_unrecorded_kernels(&self, device: &Device) -> Vec<simulated::Dispatch> {
        let get_key = |kernel: &simulated::Dispatch| (kernel.pid, kernel.gpu_id, kernel.work_items, kernel.start_ns);
        let mut journal: BTreeMap<_, _> =
            device.read_dispatches().into_iter().map(|kernel| ((get_key(&kernel), kernel.queue), kernel)).collect();
        let mut traced_queues = BTreeSet::new();
        for kernel in &self.kernels {
            let (launch, start_ns) = (kernel.dispatch.launch, kernel.dispatch.start.0);
            let work_items = launch.grid.map(u64::from).iter().product();
            let create_bound = |ns| ((launch.thread.pid.0, launch.gpu.0, work_items, ns), 0);
            let candidates = journal.range(create_bound(start_ns - 1_000)..create_bound(start_ns + 1_000));
            let (&key, &expected) = candidates
                .min_by_key(|(_, candidate)| candidate.start_ns.abs_diff(start_ns))
                .unwrap_or_else(|| panic!("the journal has no further kernel that matches {kernel:?}"));
            assert_same_times(&kernel.dispatch, expected.start_ns, expected.end_ns);
            traced_queues.insert((expected.pid, expected.queue));
            journal.remove(&key);
        }
        journal.into_values().filter(|kernel| traced_queues.contains(&(kernel.pid, kernel.queue))).collect()
    }

    /// Returns the kernels that are defined in `tests/clients`.
    fn get_client_kernels(&self) -> impl Iterator<Item = &Kernel> {
        self.kernels.iter().filter(|kernel| kernel.name.contains("client_"))
    }
}

fn read_kernels(capture: &Capture) -> Vec<Kernel> {
    let calls: BTreeMap<_, _> = capture.get_calls().into_iter().map(|call| (call.correlation.id, call)).collect();
    let create_kernel = |dispatch: Dispatch| Kernel {
        dispatch,
        name: capture.get_symbol(dispatch).name.clone(),
        call_name: calls.get(&dispatch.correlation.id).map(|&call| capture.get_symbol(call).name.clone()),
    };
    capture.get_dispatches().into_iter().map(create_kernel).collect()
}

/// Returns the number of `kernels` that each function launched, sorted by name.
fn count_by_call<'a>(kernels: impl IntoIterator<Item = &'a Kernel>) -> Vec<(&'a str, usize)> {
    let mut counts = BTreeMap::new();
    for kernel in kernels {
        *counts.entry(kernel.call_name.as_deref().unwrap_or("no call")).or_default() += 1;
    }
    counts.into_iter().collect()
}
