//! Builds the test module for a kernel, packs it into an initrd with the tool and these tests, and boots the kernel.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use rocscope_tests::parts::{get_installed_path, get_repository_root};
use tempfile::TempDir;

const TIMEOUT_SECONDS: &str = "600";

/// Source replacements for the two differences of AMD's packaged driver that the backend must handle: a larger FIFO,
/// and the delivery of every process's events to a privileged subscriber that did not request them.
pub(crate) const AMD_EDITS: &[(&str, &str)] = &[
    ("MAX_KFIFO_SIZE\t1024", "MAX_KFIFO_SIZE\t8192"),
    ("(client->suser && (events & all))", "(client->suser && all)"),
];

/// Boots the kernel in the directory `linux_directory`. `amd_edits` are the replacements in `kfd_smi_events.c` for `Rig::amd`.
pub(crate) fn run_guest_tests(linux_directory: &Path, amd_edits: &[(&str, &str)]) {
    let working_directory = TempDir::new().unwrap();
    let root = working_directory.path().join("root");
    let event_source = fs::read_to_string(linux_directory.join("source/kfd_smi_events.c")).unwrap();
    let mut edited_source = event_source.clone();
    for (from, to) in amd_edits {
        assert!(edited_source.contains(from), "kfd_smi_events.c does not contain {from:?}");
        edited_source = edited_source.replace(from, to);
    }
    for (name, event_source) in [("linux", event_source), ("amd", edited_source)] {
        copy_file(
            &build_module(linux_directory, &event_source, &working_directory.path().join(name)),
            &root.join(name).join("rig.ko"),
        );
    }
    add_programs(&root);
    let pack_script = "chmod -R a+rX . && find . | cpio --quiet -o -H newc -R 0:0 > ../initrd";
    run_command(Command::new("sh").args(["-c", pack_script]).current_dir(&root));

    let test_prefix = env::var("ROCSCOPE_GUEST_TESTS").unwrap_or_default();
    let console_output = run_command(
        Command::new("timeout")
            .args([
                TIMEOUT_SECONDS,
                "qemu-system-x86_64",
                "-accel",
                "tcg",
                "-m",
                "512",
                "-nodefaults",
                "-display",
                "none",
            ])
            .args(["-serial", "stdio", "-no-reboot", "-kernel"])
            .arg(linux_directory.join("vmlinuz"))
            .args([
                "-initrd",
                "initrd",
                "-append",
                &format!("console=ttyS0 quiet no_timer_check panic=-1 oops=panic test_prefix={test_prefix}"),
            ])
            .current_dir(working_directory.path()),
    );
    println!("{}", console_output.replace('\r', ""));
    assert!(
        console_output.contains("guest status: 0") && !console_output.contains(" 0 passed"),
        "the guest tests failed, or none matched the prefix {test_prefix:?}"
    );
}

fn build_module(linux_directory: &Path, event_source: &str, module_directory: &Path) -> PathBuf {
    for name in ["rig.c", "driver.h"] {
        copy_file(&get_source_path(name), &module_directory.join(name));
    }
    for name in ["kfd_smi_events.h", "kfd_ioctl.h"] {
        copy_file(&linux_directory.join("source").join(name), &module_directory.join(name));
    }
    fs::write(module_directory.join("kfd_smi_events.c"), event_source).unwrap();
    for name in ["amdgpu.h", "amdgpu_vm.h", "amdgpu_reset.h", "kfd_priv.h"] {
        fs::write(module_directory.join(name), "#include \"driver.h\"\n").unwrap();
    }
    fs::write(module_directory.join("Kbuild"), "obj-m := rig.o\n").unwrap();
    run_command(create_make_command(linux_directory, module_directory).args(["-s", "modules"]).env_remove("MAKEFLAGS"));
    module_directory.join("rig.ko")
}

/// Returns the kbuild command for `module_directory`. It runs in the kernel's `sysroot` directory if that exists.
fn create_make_command(linux_directory: &Path, module_directory: &Path) -> Command {
    let sysroot = linux_directory.join("sysroot");
    if !sysroot.exists() {
        let mut command = Command::new("make");
        command.arg("-C").arg(linux_directory.join("build")).arg(format!("M={}", module_directory.display()));
        return command;
    }
    let build_link = fs::read_link(linux_directory.join("build")).unwrap();
    let build_directory = Path::new("/").join(build_link.strip_prefix("sysroot").unwrap());
    let mut command = Command::new("bwrap");
    command.arg("--ro-bind").arg(sysroot.join("usr")).arg("/usr");
    for name in ["bin", "lib", "lib64"] {
        command.args(["--symlink", &format!("usr/{name}"), &format!("/{name}")]);
    }
    command
        .args(["--dev", "/dev", "--proc", "/proc", "--tmpfs", "/tmp", "--bind"])
        .arg(module_directory)
        .arg("/module");
    command.args(["--clearenv", "--setenv", "PATH", "/usr/bin", "make", "M=/module", "-C"]).arg(build_directory);
    command
}

fn add_programs(root: &Path) {
    let test_executable = env::current_exe().unwrap();
    let tool = get_installed_path("ROCSCOPE_TOOL");
    copy_file(&get_source_path("init"), &root.join("init"));
    copy_file(Path::new("/bin/busybox"), &root.join("bin/busybox"));
    fs::create_dir_all(root.join("usr/bin")).unwrap();
    for (program, name) in
        [(test_executable, "kernel-tests"), (tool, "rocscope"), ("/usr/bin/unshare".into(), "unshare")]
    {
        run_command(Command::new("strip").arg(&program).arg("-o").arg(root.join("usr/bin").join(name)));
        for library in run_command(Command::new("ldd").arg(&program)).split_whitespace() {
            if let Some(relative_path) = library.strip_prefix('/') {
                copy_file(Path::new(library), &root.join(relative_path));
            }
        }
    }
    fs::create_dir_all(root.join("hip/lib")).unwrap();
    let hip_library = root.join("hip/lib/libamdhip64.so");
    run_command(Command::new("cc").args(["-shared", "-fPIC", "-o"]).arg(hip_library).arg(get_source_path("hip.c")));
}

fn get_source_path(name: &str) -> PathBuf {
    get_repository_root().join("tests/kernel").join(name)
}

fn copy_file(from: &Path, to: &Path) {
    fs::create_dir_all(to.parent().unwrap()).unwrap();
    fs::copy(from, to).unwrap_or_else(|error| panic!("copying {}: {error}", from.display()));
}

fn run_command(command: &mut Command) -> String {
    let output = command.stdin(Stdio::null()).output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes).into_owned());
    assert!(output.status.success(), "{command:?}: {}\n{stdout}{stderr}", output.status);
    stdout
}
