//! Compiles the C sources of the simulated device and its test programs into the target directory, if they have
//! changed.

use std::env;
use std::ffi::OsString;
use std::fs::{self, File};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::path::{Path, PathBuf};
use std::process::Command;

use super::gpu::Gpu;
use super::rocm::{Aqlprofile, Rocm};
use crate::parts::{get_installed_path, get_repository_root};

const SHARED_LIBRARY_OPTIONS: [&str; 3] = ["-shared", "-fPIC", "-fvisibility=hidden"];

/// Compiles the library that `LD_PRELOAD` loads, and returns its path.
pub(super) fn compile_device() -> PathBuf {
    let directory = get_repository_root().join("tests/device");
    let mut inputs = list_files(&directory);
    inputs.push(get_repository_root().join("tests/hosted/newer.h"));
    compile_c_sources("libsimulated-device.so", &inputs, Rocm::V6_3, SHARED_LIBRARY_OPTIONS.map(String::from))
}

/// Compiles the stand-in for aqlprofile, and returns its path. Like the real library, it links to the HSA runtime and
/// uses the version that the process has loaded.
pub(super) fn compile_aqlprofile(api: Aqlprofile) -> PathBuf {
    let mut inputs = list_files(&get_repository_root().join("tests/aqlprofile"));
    inputs.push(get_repository_root().join("tests/device/pm4.h"));
    let (name, define) = if api == Aqlprofile::V2 { ("v2", "-UV1_ONLY") } else { ("v1", "-DV1_ONLY") };
    let runtime = Rocm::V6_0.get_prefix().join("lib/libhsa-runtime64.so.1").display().to_string();
    // AMD's header defines a constant with external linkage, so each C translation unit has a duplicate definition.
    let options = SHARED_LIBRARY_OPTIONS.into_iter().chain([define, "-Wl,-z,muldefs", &runtime]).map(String::from);
    compile_c_sources(&format!("libaqlprofile-{name}.so"), &inputs, Rocm::V6_3, options)
}

pub(super) fn compile_program(source: &str, rocm: Rocm, libraries: &[&str], extra_options: &[&str]) -> PathBuf {
    let source = get_repository_root().join(source);
    let library_directory = rocm.get_prefix().join("lib");
    let mut options = vec![format!("-L{}", library_directory.display())];
    options.push(format!("-Wl,-rpath,{},--allow-shlib-undefined", library_directory.display()));
    if let Some(interpreter) = rocm.get_interpreter() {
        // Unlike DT_RUNPATH, DT_RPATH also applies to indirect dependencies.
        options.push(format!("-Wl,--dynamic-linker={},--disable-new-dtags", interpreter.display()));
    }
    options.extend(libraries.iter().map(|library| format!("-l{library}")));
    options.extend(extra_options.iter().map(|&option| option.into()));
    // Programs in other directories include the headers in tests/hosted too.
    let mut inputs =
        [list_files(source.parent().unwrap()), list_files(&get_repository_root().join("tests/hosted"))].concat();
    inputs.retain(|file| !is_c_source(file));
    inputs.push(source.clone());
    let name = format!("{}-{rocm:?}", source.file_stem().unwrap().display());
    compile_c_sources(&format!("{}/{name}", hash_to_hex((&source, &options))), &inputs, rocm, options)
}

pub(super) fn compile_hip(source: &str, gpu: Gpu, libraries: &[&str]) -> PathBuf {
    let (hipcc, source) =
        (get_installed_path("ROCSCOPE_CLIENTS").join("wrappers/hipcc"), get_repository_root().join(source));
    let name = format!(
        "{}/{}",
        hash_to_hex((&hipcc, &source, gpu.get_arch(), libraries)),
        source.file_stem().unwrap().display()
    );
    build_if_outdated(&name, &[hipcc.clone(), source.clone()], |output| {
        let mut command = Command::new(&hipcc);
        command.arg(format!("--offload-arch={}", gpu.get_arch())).args(["-O1", "-Wall", "-o"]).arg(output).arg(&source);
        command.args(libraries.iter().map(|library| format!("-l{library}")));
        command
    })
}

/// Returns `program`, or a copy of it that uses the C library of `rocm`.
pub(super) fn adapt_executable(program: &Path, rocm: Rocm) -> PathBuf {
    let Some(interpreter) = rocm.get_interpreter() else { return program.into() };
    let name = format!("{}/{}", hash_to_hex((program, &interpreter)), program.file_name().unwrap().display());
    build_if_outdated(&name, &[program.into()], |output| {
        let mut command = Command::new("patchelf");
        command.arg("--set-interpreter").arg(interpreter);
        command.args(["--force-rpath", "--set-rpath"]).arg(rocm.get_prefix().join("lib"));
        command.arg("--output").arg(output).arg(program);
        command
    })
}

pub(super) fn is_built_by_cargo(program: &Path) -> bool {
    program.starts_with(get_target_directory()) && !program.starts_with(get_output_directory())
}

fn get_target_directory() -> PathBuf {
    get_repository_root().join(env::var_os("CARGO_TARGET_DIR").unwrap_or_else(|| "target".into()))
}

fn get_output_directory() -> PathBuf {
    get_target_directory().join("simulated")
}

pub(super) fn hash_to_hex(value: impl Hash) -> String {
    format!("{:016x}", BuildHasherDefault::<DefaultHasher>::default().hash_one(value))
}

fn list_files(directory: &Path) -> Vec<PathBuf> {
    fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path()).filter(|path| path.is_file()).collect()
}

fn is_c_source(file: &Path) -> bool {
    file.extension().is_some_and(|extension| extension == "c")
}

/// Compiles the C files among `inputs` with the headers of `rocm`.
fn compile_c_sources(name: &str, inputs: &[PathBuf], rocm: Rocm, options: impl IntoIterator<Item = String>) -> PathBuf {
    build_if_outdated(name, inputs, |output| {
        let include_directory = rocm.get_include_directory();
        let mut command = Command::new(env::var_os("CC").unwrap_or(OsString::from("cc")));
        command.args(["-O2", "-g", "-Wall", "-pthread", "-o"]).arg(output);
        command.args(["-idirafter".into(), include_directory.join("libdrm"), "-idirafter".into(), include_directory]);
        command.arg("-idirafter").arg(get_repository_root().join("tests/device/include"));
        command.args(inputs.iter().filter(|file| is_c_source(file))).args(options);
        command
    })
}

/// Returns the path of the output `name`. Unless it is newer than all `inputs`, first runs the command that
/// `create_command` returns for an output path.
pub(super) fn build_if_outdated(
    name: &str,
    inputs: &[PathBuf],
    create_command: impl FnOnce(&Path) -> Command,
) -> PathBuf {
    let output = get_output_directory().join(name);
    fs::create_dir_all(output.parent().unwrap()).unwrap();
    // Tests in other threads and processes need the same file.
    let lock_file = File::create(output.with_added_extension("lock")).unwrap();
    lock_file.lock().unwrap();

    let get_modification_time = |path: &PathBuf| fs::metadata(path).and_then(|metadata| metadata.modified()).ok();
    if get_modification_time(&output) <= inputs.iter().filter_map(get_modification_time).max() {
        // A running process may have the previous output mapped.
        let temporary_path = output.with_added_extension("tmp");
        let mut command = create_command(&temporary_path);
        let result = command.env_remove("LD_PRELOAD").output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
        assert!(result.status.success(), "building {name}:\n{}", String::from_utf8_lossy(&result.stderr));
        fs::rename(temporary_path, &output).unwrap();
    }
    // Closing the file does not release the lock while a child that another thread has forked still has it open.
    lock_file.unlock().unwrap();
    output
}
