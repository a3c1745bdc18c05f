//! The collector: abrupt exits, descendants that outlive the command, limits and privileges.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use rocscope_core::record::LossCause;
use rocscope_export::Ending;
use rocscope_tests::simulated::{Device, Gpu, Rocm};
use rocscope_tests::wait_until;
use rustix::process::{Pid, Signal, kill_process};

use crate::capture::{Capture, OUTPUT, list_capture_paths, read_all_grid_sizes};
use crate::commands::{create_default_device, create_record_command};
use crate::support::{RunCommand, ToolOutput, get_tool_path};

fn compile_lifetimes(device: &Device) -> PathBuf {
    device.compile_program("tests/hosted/lifetimes.c", &["hsa-runtime64"])
}

/// Records `script`, in which `$0` is the program `lifetimes.c`.
fn record_script(device: &Device, script: &str) -> Command {
    let mut command = create_record_command(device, &["--kernels"], "sh");
    command.args(["-c", script]).arg(compile_lifetimes(device));
    command
}

/// Runs `script` as root of new user and mount namespaces. `$0` is the tool, and `$1` the program `lifetimes.c`.
fn run_in_namespaces(device: &Device, script: &str, expected_code: i32) -> ToolOutput {
    let mut command = device.create_command("unshare");
    command.args(["--map-root-user", "--mount", "sh", "-c", script]).current_dir(device.get_directory());
    command.arg(device.adapt_executable(get_tool_path())).arg(compile_lifetimes(device));
    command.run().expect_exit_code(expected_code)
}

fn create_file(device: &Device, name: &str) {
    File::create(device.get_directory().join(name)).unwrap();
}

fn is_unlocked(path: &Path) -> bool {
    File::open(path).unwrap().try_lock().is_ok()
}

/// Waits until the background process that the tool names in `stderr` has exited.
fn wait_for_background_process(stderr: &str) {
    let pid = stderr.split_once("background process ").expect(stderr).1.split(' ').next().unwrap();
    wait_until(|| fs::read_to_string(format!("/proc/{pid}/stat")).map_or(true, |stat| stat.contains(") Z ")));
}

fn list_children(pid: u32) -> Vec<u32> {
    let pids = fs::read_to_string(format!("/proc/{pid}/task/{pid}/children")).unwrap();
    pids.split_whitespace().map(|pid| pid.parse().unwrap()).collect()
}

/// The pid of the collector's one worker. The tool's first child is the collector's server.
fn wait_for_worker(tool: &Child) -> Pid {
    let server_pid = list_children(tool.id())[0];
    wait_until(|| !list_children(server_pid).is_empty());
    Pid::from_raw(list_children(server_pid)[0] as i32).unwrap()
}

fn count_clock_queries(capture: &Capture) -> usize {
    capture.get_calls().into_iter().filter(|&call| capture.get_symbol(call).name == "hsa_system_get_info").count()
}

#[test]
#[ignore = "needs the runtimes"]
fn the_capture_is_complete_on_return_however_the_process_ends() {
    for rocm in Rocm::WITH_HIP {
        for (ending, status) in [("return", 0), ("_exit", 0), ("sigterm", 128 + 15), ("sigkill", 128 + 9)] {
            let device = Device::new(Gpu::Gfx90a, rocm);
            let mut command = create_record_command(&device, &["--kernels"], compile_lifetimes(&device));
            let stderr = command.args(["end_after_kernels", "500", "2", ending]).run().expect_exit_code(status).stderr;
            assert!(stderr.ends_with("wrote 500 kernels, 0 calls and 0 events to out.rscap\n"), "{ending}: {stderr}");
            let capture = Capture::read_output(&device);
            assert_eq!((capture.get_dispatches().len(), capture.get_loss_causes()), (500, vec![]), "{rocm:?} {ending}");
            assert_eq!(capture.ending, Ending::Complete);
        }
    }
}

#[test]
#[ignore = "needs the runtimes"]
fn the_kernels_of_a_library_destructor_are_recorded() {
    for rocm in Rocm::WITH_HIP {
        for options in [&["--kernels"][..], &["--kernels", "--api", "--pmc", "SQ_WAVES"]] {
            let device = Device::new(Gpu::Gfx90a, rocm);
            let library = device.compile_library("tests/hosted/finalizing_library.c", &["hsa-runtime64"]);
            create_record_command(&device, options, compile_lifetimes(&device))
                .arg("load_library")
                .arg(library)
                .run()
                .expect_success();
            let capture = Capture::read_output(&device);
            assert_eq!(
                (capture.get_grid_sizes(), capture.get_loss_causes()),
                (vec![3; 5], vec![]),
                "{rocm:?} {options:?}"
            );
        }
    }
}

#[test]
#[ignore = "needs the runtimes"]
fn a_signal_handler_that_interrupts_a_wait_may_fork() {
    let device = create_default_device();
    record_script(&device, r#"exec "$0" fork_in_signal_handler 30"#).run().expect_success();
    assert_eq!(Capture::read_output(&device).get_grid_sizes(), [1]);
}

#[test]
#[ignore = "needs the runtimes"]
fn exec_ends_a_capture_and_the_next_programs_events_go_to_its_own() {
    for rocm in Rocm::WITH_HIP {
        let device = Device::new(Gpu::Gfx90a, rocm).with_kernel_ns(20_000_000, 0).with_faulting_grid(9);
        let mut command = create_record_command(&device, &["--kernels"], compile_lifetimes(&device));
        let stderr = command.args(["end_after_kernels", "2", "1", "exec"]).run().expect_success().stderr;
        // Each kernel with a grid of 9 raises 6 events.
        assert!(stderr.contains("wrote 5 kernels, 0 calls and 18 events"), "{stderr}");
        assert_eq!(
            (Capture::read_output(&device).get_grid_sizes(), read_all_grid_sizes(&device)),
            (vec![1; 2], vec![vec![1; 2], vec![9; 3]])
        );
    }
}

#[test]
#[ignore = "needs the runtimes"]
fn sigkill_to_the_process_group_of_the_tool_keeps_every_kernel() {
    for rocm in Rocm::WITH_HIP {
        let device = Device::new(Gpu::Gfx90a, rocm);
        let mut command = create_record_command(&device, &["--kernels"], compile_lifetimes(&device));
        let output = command.args(["end_after_kernels", "500", "2", "kill_group"]).process_group(0).run();
        assert_eq!(output.status.signal(), Some(9));
        wait_until(|| is_unlocked(&device.get_directory().join(OUTPUT)));
        let capture = Capture::read_output(&device);
        assert_eq!((capture.get_dispatches().len(), capture.ending), (500, Ending::Complete));
    }
}

#[test]
#[ignore = "needs the runtimes"]
fn a_child_that_outlives_the_command_keeps_its_own_capture() {
    for rocm in Rocm::WITH_HIP {
        let device = Device::new(Gpu::Gfx90a, rocm);
        let script =
            r#""$0" pause_between_kernels 5 ready resume >/dev/null 2>&1 & until [ -e ready ]; do sleep 0.01; done"#;
        // `run` returns only when no process holds the tool's standard output and error.
        let stderr = record_script(&device, script).run().expect_success().stderr;
        assert!(stderr.contains("still running") && stderr.contains("keeps recording to out-"), "{stderr}");

        record_script(&device, r#"exec "$0" end_after_kernels 3 1 return"#).run().expect_success();
        create_file(&device, "resume");
        wait_for_background_process(&stderr);
        assert_eq!(
            (Capture::read_output(&device).get_grid_sizes(), read_all_grid_sizes(&device)),
            (vec![1; 3], vec![vec![1; 3], vec![5; 2]])
        );
        assert!(list_capture_paths(&device).iter().all(|path| Capture::read_file(path).ending == Ending::Complete));
    }
}

#[test]
#[ignore = "needs the runtimes"]
fn a_daemon_that_starts_the_runtime_after_the_tool_has_returned_is_recorded() {
    for rocm in Rocm::WITH_HIP {
        let device = Device::new(Gpu::Gfx90a, rocm);
        let stderr = record_script(&device, r#"exec "$0" start_as_daemon resume"#).run().expect_exit_code(1).stderr;
        assert!(stderr.contains("nothing was traced so far") && stderr.contains("out-PID.rscap"), "{stderr}");
        create_file(&device, "resume");
        wait_for_background_process(&stderr);
        assert_eq!(read_all_grid_sizes(&device), [[7; 4]]);
    }
}

#[test]
#[ignore = "needs the runtimes"]
fn the_library_is_complete_when_the_command_opens_it_at_once() {
    let device = create_default_device();
    let script = r#"exec 3<"$HSA_TOOLS_LIB"; read -r start <&3; case $start in ?ELF*) echo complete;; esac"#;
    for _ in 0..10 {
        assert_eq!(record_script(&device, script).run().expect_exit_code(1).stdout, "complete\n");
    }
}

#[test]
#[ignore = "needs the runtimes"]
fn an_orphan_that_exits_is_reaped_while_the_command_runs() {
    let device = create_default_device();
    let script = r#"pid=$(sleep 0.1 & echo $!); timeout 60 sh -c "while kill -0 $pid; do sleep 0.01; done" || exit 9
        exec "$0" end_after_kernels 1 1 return"#;
    assert!(!record_script(&device, script).run().expect_success().stderr.contains("still running"));
}

#[test]
#[ignore = "needs the runtimes"]
fn recording_adds_no_descriptor_and_calls_add_no_thread() {
    for rocm in Rocm::WITH_HIP {
        let device = Device::new(Gpu::Gfx90a, rocm).with_gpu_count(2);
        let program = compile_lifetimes(&device);
        let count_lines =
            |command: &mut Command| command.arg("print_resources").run().expect_success().stdout.lines().count();
        let untraced_count = count_lines(&mut device.create_command(&program));
        assert_eq!(count_lines(&mut create_record_command(&device, &["--api"], &program)), untraced_count);
    }
}

#[test]
#[ignore = "needs the runtimes"]
fn a_program_that_reuses_every_descriptor_keeps_its_files_and_its_kernels_and_events() {
    for rocm in Rocm::WITH_HIP {
        let device = Device::new(Gpu::Gfx90a, rocm).with_kernel_ns(20_000_000, 0).with_faulting_grid(1);
        let stderr = record_script(&device, r#"exec "$0" reuse_descriptors"#).run().expect_success().stderr;
        assert!(stderr.contains("wrote 20 kernels, 0 calls and 120 events"), "{stderr}");
        assert_eq!(fs::metadata(device.get_directory().join("own_file")).unwrap().len(), 0);
    }
}

#[test]
#[ignore = "needs the runtimes"]
fn a_flood_of_calls_and_thousands_of_threads_lose_nothing() {
    for (round_count, thread_count, call_count) in [(1, 4, 50_000), (500, 8, 5)] {
        let device = create_default_device();
        let mut command = create_record_command(&device, &["--api"], compile_lifetimes(&device));
        command
            .arg("flood_calls")
            .args([round_count, thread_count, call_count].map(|n| n.to_string()))
            .run()
            .expect_success();
        let capture = Capture::read_output(&device);
        assert_eq!(count_clock_queries(&capture), round_count * thread_count * call_count);
        assert_eq!(capture.get_loss_causes(), []);
    }
}

#[test]
#[ignore = "needs the runtimes"]
fn a_stopped_or_killed_collector_does_not_stop_the_program_and_is_reported() {
    for signal in [Signal::STOP, Signal::KILL] {
        let device = create_default_device();
        let stdout_path = device.get_directory().join("stdout");
        let mut command = create_record_command(&device, &["--api"], compile_lifetimes(&device));
        command.args(["flood_calls", "1", "1", "50000", "ready", "resume"]);
        let tool = command.stdout(File::create(&stdout_path).unwrap()).stderr(Stdio::piped()).spawn().unwrap();
        wait_until(|| device.get_directory().join("ready").exists());
        let worker_pid = wait_for_worker(&tool);
        kill_process(worker_pid, signal).unwrap();
        create_file(&device, "resume");
        wait_until(|| fs::read_to_string(&stdout_path).unwrap() == "done\n");

        if signal == Signal::STOP {
            kill_process(worker_pid, Signal::CONT).unwrap();
        }
        let output = ToolOutput::from(tool.wait_with_output().unwrap());
        let stderr = output.stderr;
        if signal == Signal::STOP {
            let capture = Capture::read_output(&device);
            let [LossCause::Discarded(discarded_count)] = capture.get_loss_causes()[..] else { panic!("{stderr}") };
            // Each query has a record for its arguments too.
            assert!((2 * count_clock_queries(&capture) as u64 + discarded_count).abs_diff(100_000) <= 1);
            assert!(output.status.success() && stderr.contains(&format!("{discarded_count} records")), "{stderr}");
        } else {
            assert!(output.status.code() == Some(1) && stderr.contains("a capture is incomplete"), "{stderr}");
        }
    }
}

#[test]
#[ignore = "needs the runtimes"]
fn sixty_four_processes_on_four_gpus_fit_a_limit_of_128_descriptors() {
    let device = create_default_device().with_gpu_count(4);
    let script = r#"ulimit -n 128; "$0" record --kernels -o out.rscap -- sh -c '
        for grid in $(seq 64); do "$0" pause_between_kernels $grid ready$grid resume & done
        for grid in $(seq 64); do until [ -e ready$grid ]; do sleep 0.1; done; done
        touch resume; wait' "$1""#;
    let stderr = run_in_namespaces(&device, script, 0).stderr;
    let messages = Vec::from_iter(stderr.lines().filter(|line| line.starts_with("rocscope:")));
    assert!(matches!(messages[..], [message] if message.contains("wrote 128 kernels")), "{stderr}");
    assert_eq!(read_all_grid_sizes(&device), Vec::from_iter((1..=64).map(|grid| [grid; 2])));
}

#[test]
#[ignore = "needs the runtimes"]
fn a_full_disk_is_a_failure_with_the_count_of_what_was_written() {
    let device = create_default_device();
    let script = r#"mkdir small; mount -t tmpfs -o size=256k tmpfs small
        "$0" record --kernels -o small/out.rscap -- "$1" end_after_kernels 10000 1 _exit
        status=$?; cp small/out.rscap .; exit $status"#;
    let stderr = run_in_namespaces(&device, script, 1).stderr;
    let written_count = Capture::read_output(&device).get_grid_sizes().len();
    assert!((1..10_000).contains(&written_count), "{written_count}");
    assert!(stderr.contains("No space left") && stderr.contains(&format!("wrote {written_count} kernels")), "{stderr}");
}

#[test]
#[ignore = "needs the runtimes"]
fn a_tool_with_file_capabilities_traces_for_an_ordinary_user() {
    for rocm in Rocm::WITH_HIP {
        let device = Device::new(Gpu::Gfx90a, rocm);
        // The loader removes `LD_PRELOAD` from the tool's environment, and the program needs it for the device.
        let script = r#"set -e; mkdir bin; mount -t tmpfs tmpfs bin; cp "$0" bin/rocscope; cp "$(command -v grep)" bin
            PATH=$PATH:/usr/sbin:/sbin setcap cap_perfmon+ep bin/rocscope cap_perfmon+ep bin/grep
            export ROCSCOPE_TOPOLOGY=$SIMULATED_ROOT/sys/class/kfd/kfd/topology
            as_user="unshare --map-user=1000 --map-group=1000"
            $as_user bin/grep CapEff /proc/self/status
            $as_user bin/rocscope record --kernels -o out.rscap -- "$1" end_after_kernels 3 1 return"#;
        assert_eq!(run_in_namespaces(&device, script, 0).stdout, "CapEff:\t0000004000000000\n");
        assert_eq!(Capture::read_output(&device).get_grid_sizes(), [1; 3]);
    }
}

#[test]
#[ignore = "needs the runtimes"]
fn a_process_in_another_network_namespace_is_recorded() {
    let device = create_default_device();
    let script = r#""$0" record --kernels -o out.rscap -- unshare --net "$1" end_after_kernels 3 1 return"#;
    run_in_namespaces(&device, script, 0);
    assert_eq!(Capture::read_output(&device).get_grid_sizes(), [1; 3]);
}

#[test]
#[ignore = "needs the runtimes"]
fn captures_get_the_permissions_of_the_file_that_they_replace() {
    let kernel = r#""$0" end_after_kernels 1 1 return;"#;
    for process_count in [1, 2] {
        let device = create_default_device();
        create_file(&device, OUTPUT);
        fs::set_permissions(device.get_directory().join(OUTPUT), Permissions::from_mode(0o600)).unwrap();
        record_script(&device, &(kernel.repeat(process_count) + "true")).run().expect_success();
        let get_mode = |path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
        assert_eq!(Vec::from_iter(list_capture_paths(&device).iter().map(get_mode)), vec![0o600; process_count]);
    }
}
