//! Measures the overhead of `rocscope record` on ROCm 7.2 and the simulated device. `tests/benches/record/run` starts
//! it.
//!
//! usage: record [instructions | startup | latency]... TOOL...

use std::ffi::OsStr;
use std::path::{self, Path, PathBuf};
use std::process::Command;
use std::time::Instant;
use std::{env, fs};

use rocscope_tests::parts::get_repository_root;
use rocscope_tests::simulated::{Device, Gpu, Rocm, compile_empty_kernels};

type PrintSection = fn(&[PathBuf]);

const SECTIONS: [(&str, PrintSection); 3] =
    [("instructions", print_instructions), ("startup", print_startup), ("latency", print_latency)];
const OPTION_SETS: [&[&str]; 2] = [&["--kernels"], &["--kernels", "--api"]];
/// The warm-up, then the two counts whose difference is measured.
const OPERATION_COUNTS: [u64; 3] = [1_000, 1_000, 9_000];
const STARTUP_ROUND_COUNT: usize = 201;
const LATENCY_ROUND_COUNT: usize = 7;
const LATENCY_KERNEL_COUNT: usize = 500;

/// A way to run a program: untraced, or under a build of the tool with some options.
#[derive(Clone, Copy)]
struct Configuration<'a> {
    tool: Option<&'a Path>,
    options: &'a [&'a str],
}

impl Configuration<'_> {
    fn get_label(self) -> String {
        let Some(tool) = self.tool else { return "untraced".into() };
        format!("{} {}", tool.strip_prefix(get_repository_root()).unwrap_or(tool).display(), self.options.join(" "))
    }

    fn create_command(self, device: &Device, program: impl AsRef<OsStr>) -> Command {
        let Some(tool) = self.tool else { return device.create_command(program) };
        let mut command = device.create_command(device.adapt_executable(tool));
        let capture = device.get_directory().join("out.rscap");
        _ = fs::remove_file(&capture);
        command.arg("record").arg("-o").arg(capture).args(self.options).arg("--").arg(program);
        command
    }
}

/// The untraced configuration comes first.
fn list_configurations<'a>(tools: &'a [PathBuf], option_sets: &[&'a [&'a str]]) -> Vec<Configuration<'a>> {
    let mut configurations = vec![Configuration { tool: None, options: &[] }];
    for tool in tools {
        configurations.extend(option_sets.iter().map(|options| Configuration { tool: Some(tool), options }));
    }
    configurations
}

fn create_device(kernel_ns: u64) -> Device {
    Device::new(Gpu::Gfx90a, Rocm::V7_2).with_kernel_ns(kernel_ns, 0).with_jitter_seed(0)
}

fn compile_hip_program(device: &Device) -> PathBuf {
    device.compile_program("tests/benches/record/hip_cost.c", &["amdhip64"])
}

/// Returns the standard output.
fn run_command(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}\n{}", output.status, String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn get_median(mut samples: Vec<f64>) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}

/// Prints the first configuration's figures, and what each other one adds to them.
fn print_table<const N: usize>(title: &str, columns: [&str; N], rows: &[(Configuration<'_>, [f64; N])]) {
    println!("\n{title:56}{}", columns.map(|column| format!("{column:>16}")).concat());
    let untraced = rows[0].1;
    println!("{:56}{}", rows[0].0.get_label(), untraced.map(|value| format!("{value:16.1}")).concat());
    for (configuration, values) in &rows[1..] {
        let cells: String =
            values.iter().zip(untraced).map(|(value, base)| format!("{:+16.1}", value - base)).collect();
        println!("{:56}{cells}", configuration.get_label());
    }
}

/// Returns the instructions of a call and of a launch. The dumps go to `profile_path`, with the suffixes .1 to .6.
fn count_instructions(configuration: Configuration<'_>, profile_path: &Path) -> [f64; 2] {
    let device = create_device(1_000);
    let mut command = configuration.create_command(&device, "valgrind");
    command.args(["--tool=callgrind", "--fair-sched=yes", "--instr-atstart=no", "--collect-atstart=no"]);
    command.arg(format!("--callgrind-out-file={}", profile_path.display()));
    command.arg(compile_hip_program(&device)).arg(compile_empty_kernels(&["empty"]));
    run_command(command.args(OPERATION_COUNTS.map(|count| count.to_string())));
    let read_total = |dump_number: usize| -> f64 {
        let dump = fs::read_to_string(profile_path.with_added_extension(dump_number.to_string())).unwrap();
        dump.lines().find_map(|line| line.strip_prefix("totals: ")).unwrap().parse().unwrap()
    };
    let count_difference = (OPERATION_COUNTS[2] - OPERATION_COUNTS[1]) as f64;
    [3, 4].map(|dump_number| (read_total(dump_number + 2) - read_total(dump_number)) / count_difference)
}

fn print_instructions(tools: &[PathBuf]) {
    let profile_directory = Path::new(env!("CARGO_TARGET_TMPDIR")).join("callgrind");
    fs::create_dir_all(&profile_directory).unwrap();
    let mut rows = Vec::new();
    for (row_index, configuration) in list_configurations(tools, &OPTION_SETS).into_iter().enumerate() {
        rows.push((
            configuration,
            count_instructions(configuration, &profile_directory.join(format!("row{row_index}"))),
        ));
    }
    print_table("Instructions on the launching thread", ["HIP call", "launch"], &rows);
    println!("Profiles: {}/rowN.5 (calls) and rowN.6 (launches), with N from 0", profile_directory.display());
}

/// Runs the configurations in turn `round_count` times, so that a change of load affects all alike. Returns the medians.
fn measure_medians<'a, const N: usize>(
    configurations: Vec<Configuration<'a>>,
    round_count: usize,
    measure: impl Fn(Configuration<'a>) -> [f64; N],
) -> Vec<(Configuration<'a>, [f64; N])> {
    let mut samples = vec![Vec::new(); configurations.len()];
    for _ in 0..round_count {
        for (samples, &configuration) in samples.iter_mut().zip(&configurations) {
            samples.push(measure(configuration));
        }
    }
    configurations.into_iter().zip(samples.iter().map(|samples| get_column_medians(samples))).collect()
}

fn get_column_medians<const N: usize>(samples: &[[f64; N]]) -> [f64; N] {
    std::array::from_fn(|column| get_median(samples.iter().map(|sample| sample[column]).collect()))
}

fn print_startup(tools: &[PathBuf]) {
    let device = create_device(1_000);
    let (program, code_object) = (compile_hip_program(&device), compile_empty_kernels(&["empty"]));
    let rows = measure_medians(list_configurations(tools, &OPTION_SETS), STARTUP_ROUND_COUNT, |configuration| {
        let mut command = configuration.create_command(&device, &program);
        let start = Instant::now();
        run_command(command.arg(&code_object));
        [start.elapsed().as_secs_f64() * 1e3]
    });
    print_table("Start and exit of a HIP program with one kernel", ["wall ms"], &rows);
}

fn print_latency(tools: &[PathBuf]) {
    // The runtime spins for 200 µs before it sleeps, so the second wait ends by an interrupt.
    for kernel_us in [1, 500] {
        let device = create_device(kernel_us * 1_000);
        let program = device.compile_program("tests/benches/record/signal_latency.c", &["hsa-runtime64"]);
        let rows =
            measure_medians(list_configurations(tools, &OPTION_SETS[..1]), LATENCY_ROUND_COUNT, |configuration| {
                let output =
                    run_command(configuration.create_command(&device, &program).arg(LATENCY_KERNEL_COUNT.to_string()));
                let times_us: Vec<f64> = output.split_whitespace().map(|ns| ns.parse::<f64>().unwrap() / 1e3).collect();
                get_column_medians::<2>(times_us.as_chunks().0)
            });
        let title = format!("Wait for a kernel of {kernel_us} µs with its own signal");
        print_table(&title, ["µs from launch", "µs from end"], &rows);
    }
}

fn main() {
    let is_section = |argument: &String| SECTIONS.iter().any(|(name, _)| name == argument);
    let (sections, tools): (Vec<_>, Vec<_>) =
        env::args().skip(1).filter(|argument| argument != "--bench").partition(is_section);
    assert!(!tools.is_empty(), "expected the path of at least one build of rocscope; run tests/benches/record/run");
    let tools: Vec<_> = tools.iter().map(|tool| path::absolute(get_repository_root().join(tool)).unwrap()).collect();
    for (name, print_section) in SECTIONS {
        if sections.is_empty() || sections.iter().any(|section| section == name) {
            print_section(&tools);
        }
    }
}
