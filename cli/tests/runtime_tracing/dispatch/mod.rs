//! Programs that a tool on the dispatch path can crash or hang, or whose kernels it can lose. They are in
//! `tests/hosted/dispatch`.

mod backlog;
mod concurrency;
mod lifetime;
mod queue_protocol;
mod signals;

use std::collections::HashMap;
use std::path::PathBuf;

use rocscope_core::record::Dispatch;
use rocscope_tests::simulated::{self, Device, Gpu, Rocm, Timestamps};

use crate::capture::{Capture, assert_same_times, list_capture_paths};
use crate::commands::create_record_command;
use crate::dispatch_support::{COUNTER, COUNTER_STEP};
use crate::support::RunCommand;

type Options = &'static [&'static str];

const KERNELS: Options = &["--kernels"];
const CALLS: Options = &["--kernels", "--api"];
const COUNTERS: Options = &["--kernels", "--pmc", COUNTER];
const CALLS_AND_COUNTERS: Options = &["--kernels", "--api", "--pmc", COUNTER];

/// A program with its arguments, which must exit with status 0 untraced and traced, on each of [`Rocm::WITH_HIP`].
struct Scenario {
    program_name: &'static str,
    arguments: Vec<String>,
    configure_device: fn(Device) -> Device,
}

/// A traced run that has finished.
struct Run {
    device: Device,
    options: Options,
    /// The records of all captures of the run.
    capture: Capture,
    standard_output: String,
}

impl Scenario {
    fn new(program_name: &'static str, arguments: &[&str]) -> Self {
        Self {
            program_name,
            arguments: arguments.iter().map(ToString::to_string).collect(),
            configure_device: |device| device,
        }
    }

    fn with_device(self, configure_device: fn(Device) -> Device) -> Self {
        Self { configure_device, ..self }
    }

    fn create_device(&self, rocm: Rocm) -> Device {
        (self.configure_device)(Device::new(Gpu::Gfx90a, rocm))
    }

    fn compile_program(&self, device: &Device) -> PathBuf {
        let library = if self.program_name.starts_with("hip_") { "amdhip64" } else { "hsa-runtime64" };
        device.compile_program(&format!("tests/hosted/dispatch/{}.c", self.program_name), &[library])
    }

    /// Returns the standard output.
    fn run_untraced(&self, rocm: Rocm) -> String {
        println!("{:?} on {rocm:?}, untraced", self.arguments);
        let device = self.create_device(rocm);
        device.create_command(self.compile_program(&device)).args(&self.arguments).run().expect_success().stdout
    }

    fn run_traced(&self, rocm: Rocm, options: Options) -> Run {
        println!("{:?} on {rocm:?}, with {options:?}", self.arguments);
        let device = self.create_device(rocm);
        let output = create_record_command(&device, options, self.compile_program(&device))
            .args(&self.arguments)
            .run()
            .expect_success();
        Run::read(device, options, output.stdout)
    }

    /// Runs with the tool of `tool_source` loaded before rocscope. Its path is the program's last argument.
    fn run_after_tool(&self, rocm: Rocm, options: Options, tool_source: &str) -> Run {
        let device = self.create_device(rocm);
        let mut command = create_record_command(&device, options, "sh");
        command.args(["-c", r#"HSA_TOOLS_LIB="$0 $HSA_TOOLS_LIB" exec "$@" "$0""#]);
        command.arg(device.compile_library(tool_source, &[]));
        let output = command.arg(self.compile_program(&device)).args(&self.arguments).run().expect_success();
        Run::read(device, options, output.stdout)
    }

    /// On each runtime, runs the program untraced, and then passes a run with each of `option_sets` to `check`.
    fn check_runs(&self, option_sets: &[Options], check: impl Fn(&Run)) {
        for rocm in Rocm::WITH_HIP {
            self.run_untraced(rocm);
        }
        for rocm in Rocm::WITH_HIP {
            for options in option_sets {
                check(&self.run_traced(rocm, options));
            }
        }
    }
}

impl Run {
    fn read(device: Device, options: Options, standard_output: String) -> Self {
        let mut capture = Capture::default();
        for path in list_capture_paths(&device) {
            let part = Capture::read_file(&path);
            capture.records.extend(part.records);
            capture.symbols.extend(part.symbols);
        }
        Self { device, options, capture, standard_output }
    }

    /// The program's kernels in the journal, by grid size and start. The runtimes' own kernels have even grid sizes.
    fn get_executions(&self) -> Vec<simulated::Dispatch> {
        let mut executions = self.device.read_dispatches();
        executions.retain(|execution| execution.work_items % 2 == 1);
        executions.sort_by_key(|execution| (execution.work_items, execution.start_ns));
        executions
    }

    /// The program's kernels in the capture, in the order of [`get_executions`](Self::get_executions).
    fn get_records(&self) -> Vec<Dispatch> {
        let mut records = self.capture.get_dispatches();
        records.retain(|record| record.launch.grid[0] % 2 == 1);
        records.sort_by_key(|record| (record.launch.grid[0], record.start));
        records
    }

    /// The device ran `kernel_count` kernels, and each with valid timestamps is recorded once, with those timestamps.
    #[track_caller]
    fn assert_recorded(&self, kernel_count: usize) {
        let (mut executions, records) = (self.get_executions(), self.get_records());
        assert_eq!(executions.len(), kernel_count, "kernels in the journal");
        executions.retain(|execution| execution.timestamps == Timestamps::Valid);
        assert_eq!(records.len(), executions.len(), "kernels in the capture");
        for (record, execution) in records.iter().zip(executions) {
            assert_eq!(u64::from(record.launch.grid[0]), execution.work_items);
            assert_same_times(record, execution.start_ns, execution.end_ns);
        }
    }

    /// Asserts that each counter value is its own kernel's. Returns the grid sizes of the kernels that have none.
    #[track_caller]
    fn find_uncounted_grids(&self) -> Vec<u32> {
        let counters = self.capture.get_counter_values();
        let values: HashMap<_, _> = counters.iter().map(|value| (value.dispatch, value.value)).collect();
        let mut uncounted_grids = Vec::new();
        for record in self.get_records() {
            let grid_size = record.launch.grid[0];
            match values.get(&Some(record.id)) {
                Some(&value) => {
                    assert_eq!(value, (COUNTER_STEP * u64::from(grid_size.div_ceil(64))) as f64, "{record:?}")
                }
                None => uncounted_grids.push(grid_size),
            }
        }
        uncounted_grids
    }

    /// As [`assert_recorded`](Self::assert_recorded), with no loss record, and with every requested counter value.
    #[track_caller]
    fn assert_complete(&self, kernel_count: usize) {
        self.assert_recorded(kernel_count);
        assert_eq!(self.capture.get_loss_causes(), []);
        if self.options.contains(&"--pmc") {
            assert_eq!(self.find_uncounted_grids(), [0; 0]);
        }
    }
}

/// The path of a code object that has a kernel for each of `symbols`.
fn get_code_object_argument(symbols: &[&str]) -> String {
    simulated::compile_empty_kernels(symbols).into_os_string().into_string().unwrap()
}
