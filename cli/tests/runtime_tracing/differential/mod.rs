//! Random programs, run untraced, traced, and traced with counters. `ROCSCOPE_SEEDS=START..END` selects the seeds.

mod manifest;
mod oracle;

use std::ops::Range;
use std::os::unix::process::ExitStatusExt;
use std::process::Command;
use std::sync::Mutex;
use std::{env, panic, thread};

use rocscope_tests::simulated::{Device, Gpu, Rocm, compile_empty_kernels};

use crate::capture::Capture;
use crate::commands::create_record_command;
use crate::dispatch_support::COUNTER;
use crate::support::RunCommand;

const DEFAULT_SEEDS: Range<u64> = 0..40;
/// A multiple of this selects a HIP program, and any other seed an HSA program.
const HIP_SEED_INTERVAL: u64 = 19;
const MANIFEST: &str = "manifest";

#[derive(Debug, Clone, Copy, PartialEq)]
enum Mode {
    Untraced,
    Traced,
    Counted,
}

/// The exit status as a shell reports it, and the standard output.
type Outcome = (i32, String);

#[derive(Debug, Clone, Copy)]
struct Case {
    seed: u64,
    rocm: Rocm,
    mode: Mode,
}

impl Case {
    fn is_hip(self) -> bool {
        self.seed.is_multiple_of(HIP_SEED_INTERVAL)
    }

    fn has_calls(self) -> bool {
        self.seed.is_multiple_of(2) == (self.mode == Mode::Traced)
    }

    fn get_counted_object(self) -> Option<u64> {
        (self.mode == Mode::Counted && !self.is_hip() && self.seed.is_multiple_of(5)).then_some(0x200)
    }

    fn create_device(self) -> Device {
        let kernel_ns = [1_000, 1_000, 1_000, 5_000, 10_000, 30_000, 60_000][(self.seed % 7) as usize];
        let device = Device::new(Gpu::Gfx90a, self.rocm).with_gpu_count(1 + (self.seed % 3) as u32);
        device.with_kernel_ns(kernel_ns, 0).with_jitter_seed(1 + self.seed)
    }

    fn build_command(self, device: &Device) -> Command {
        let program = if self.is_hip() {
            device.compile_program("tests/hosted/random/random_hip.c", &["amdhip64"])
        } else {
            device.compile_program("tests/hosted/random/random_hsa.c", &["hsa-runtime64"])
        };
        let kernel_name = self.get_counted_object().map(|object| format!("{object:#x}"));
        let mut options = vec!["--kernels"];
        if self.has_calls() {
            options.push("--api");
        }
        if self.mode == Mode::Counted {
            options.extend(["--pmc", COUNTER]);
        }
        if let Some(kernel_name) = &kernel_name {
            options.extend(["--kernel-name", kernel_name]);
        }
        let mut command = if self.mode == Mode::Untraced {
            device.create_command(program)
        } else {
            create_record_command(device, &options, program)
        };
        command.current_dir(device.get_directory()).arg(self.seed.to_string()).arg(MANIFEST);
        if self.is_hip() {
            command.arg(compile_empty_kernels(&["empty"]));
        }
        command
    }

    /// Panics if the outcome differs from `expected`, or the capture from the journal.
    fn run_and_check(self, expected: Option<&Outcome>) -> Outcome {
        let device = self.create_device();
        let output = self.build_command(&device).run();
        let status = output.status.code().unwrap_or_else(|| 128 + output.status.signal().unwrap());
        let outcome = (status, output.stdout);
        let context = format!("{}; standard error: {}", outcome.1.lines().next().unwrap_or(""), output.stderr);
        let is_planned_status = matches!(status, 0 | 2..=9) || [libc::SIGTERM, libc::SIGKILL].contains(&(status - 128));
        assert!(is_planned_status, "status {status}; {context}");
        if let Some(expected) = expected {
            assert_eq!(&outcome, expected, "the outcome differs from the untraced one; {context}");
        }
        if let Err(payload) = panic::catch_unwind(|| self.check_kernels(&device)) {
            eprintln!("{context}");
            panic::resume_unwind(payload);
        }
        outcome
    }

    fn check_kernels(self, device: &Device) {
        let capture = if self.mode == Mode::Untraced { Capture::default() } else { Capture::read_output(device) };
        let packets = manifest::read_kernels(&device.get_directory().join(MANIFEST));
        let kernels = oracle::join_kernels(packets, &device.read_dispatches(), &capture.get_dispatches());
        oracle::check_execution(&kernels);
        if self.mode != Mode::Untraced {
            oracle::check_completeness(&kernels, &capture);
            oracle::check_attribution(&kernels, &capture, self.has_calls());
        }
        if self.mode == Mode::Counted {
            oracle::check_counters(&kernels, &capture, self.get_counted_object());
        }
    }
}

/// Returns the cases of `seed` that failed. Each runs on a thread whose name, in the panic message, identifies it.
fn run_seed(seed: u64) -> Vec<Case> {
    let mut failed_cases = Vec::new();
    for rocm in Rocm::WITH_HIP {
        let mut untraced_outcome = None;
        for mode in [Mode::Untraced, Mode::Traced, Mode::Counted] {
            let (case, expected) = (Case { seed, rocm, mode }, untraced_outcome.clone());
            let builder = thread::Builder::new().name(format!("{case:?}"));
            match builder.spawn(move || case.run_and_check(expected.as_ref())).unwrap().join() {
                Ok(outcome) if mode == Mode::Untraced => untraced_outcome = Some(outcome),
                Ok(_) => {}
                Err(_) => failed_cases.push(case),
            }
        }
    }
    failed_cases
}

fn get_seeds() -> Range<u64> {
    let Ok(range) = env::var("ROCSCOPE_SEEDS") else { return DEFAULT_SEEDS };
    let (start, end) = range.split_once("..").expect("ROCSCOPE_SEEDS has the form START..END");
    start.parse().unwrap()..end.parse().unwrap()
}

#[test]
#[ignore = "needs the runtimes"]
fn random_programs_behave_the_same_traced_and_each_kernel_is_recorded_or_reported_lost() {
    let seeds = get_seeds();
    assert!(!seeds.is_empty(), "ROCSCOPE_SEEDS is the empty range {seeds:?}");
    let (remaining_seeds, failed_cases) = (Mutex::new(seeds), Mutex::new(Vec::new()));
    let take_seed = || remaining_seeds.lock().unwrap().next();
    thread::scope(|scope| {
        // The programs sleep for about half of their time.
        for _ in 0..2 * thread::available_parallelism().unwrap().get() {
            scope.spawn(|| {
                while let Some(seed) = take_seed() {
                    let cases = run_seed(seed);
                    failed_cases.lock().unwrap().extend(cases);
                }
            });
        }
    });
    let failed_cases = failed_cases.into_inner().unwrap();
    assert!(failed_cases.is_empty(), "{} cases failed: {failed_cases:?}", failed_cases.len());
}
