//! Loads the test kernel module, and formats the command lines that make it raise events.

use std::path::Path;
use std::process::Command;
use std::{env, fs, thread};

use rocscope_core::GpuId;
use tempfile::TempDir;

pub(super) const GPU: GpuId = GpuId(0xb3a0);

/// The command lines of one eviction and its restore.
pub(super) const EVICTION_LINES: &str = "evict b3a0 2\nrestore b3a0\n";

/// The loaded module, and an empty, world-writable working directory.
///
/// Dropping it unloads the module, which fails if any process has left a stream open.
pub(super) struct Rig {
    _directory: TempDir,
}

impl Rig {
    /// Loads the module with Linux's unmodified event code.
    pub(super) fn load_linux(parameters: &str) -> Self {
        Self::load_module("/linux/rig.ko", parameters)
    }

    /// Loads the module with the FIFO size and the privilege rule of AMD's packaged driver.
    pub(super) fn load_amd(parameters: &str) -> Self {
        Self::load_module("/amd/rig.ko", parameters)
    }

    fn load_module(module: &str, parameters: &str) -> Self {
        assert!(Path::new(module).exists(), "{module} does not exist: this test runs only in the virtual machine");
        let directory = TempDir::new().unwrap();
        env::set_current_dir(&directory).unwrap();
        assert!(is_script_successful(&format!("chmod 777 . && insmod {module} {parameters}")));
        Self { _directory: directory }
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        env::set_current_dir("/").unwrap();
        assert!(
            is_script_successful("rmmod rig") || thread::panicking(),
            "`rmmod rig` failed: a descriptor of the module is still open"
        );
    }
}

pub(super) fn is_script_successful(script: &str) -> bool {
    Command::new("sh").args(["-c", script]).status().unwrap().success()
}

/// Raises the events in `lines` for this process.
pub(super) fn raise_events(lines: &str) {
    fs::write("/dev/rig", lines).unwrap();
}

/// Returns a shell command that raises the events in `lines` for the shell's own process, without forking.
pub(super) fn format_raise_command(lines: &str) -> String {
    format!("echo '{lines}' >/dev/rig")
}

/// Returns the command lines of `fault_count` page faults. Each has five events and migrates 2 MiB to the GPU.
pub(super) fn format_first_touch_lines(fault_count: u64) -> String {
    let format_fault = |page: u64| {
        format!(
            "fault_start b3a0 {page:x} 1\nmigrate_start b3a0 {page:x} 200 0 b3a0 1 ffffffff\nunmap b3a0 {page:x} 200 1\n\
             migrate_end b3a0 {page:x} 200 0 b3a0 1\nfault_end b3a0 {page:x} 1\n"
        )
    };
    (0..fault_count).map(|index| format_fault(0x7_f3a1_2400 + index * 0x200)).collect()
}

/// Returns the kernel's major and minor version, such as (6, 12).
pub(super) fn read_linux_release() -> (u32, u32) {
    let release = fs::read_to_string("/proc/sys/kernel/osrelease").unwrap();
    let mut numbers =
        release.split(|character: char| !character.is_ascii_digit()).map(|number| number.parse().unwrap());
    (numbers.next().unwrap(), numbers.next().unwrap())
}

/// Returns whether the kernel has the event code of Linux 7.3 or later: a FIFO of 8,192 bytes, pids in each process's
/// own namespace, migration error codes and process events.
pub(super) fn is_linux_7_3_or_later() -> bool {
    read_linux_release() >= (7, 3)
}

/// Returns the FIFO size of `Rig::load_linux` in KiB.
pub(super) fn get_fifo_size_kib() -> u64 {
    if is_linux_7_3_or_later() { 8 } else { 1 }
}
