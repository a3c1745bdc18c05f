//! The settings of a simulated machine, and the commands that run programs on it.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use super::build;
use super::gpu::{self, Gpu};
use super::journal::{self, Dispatch};
use super::rocm::{Aqlprofile, Rocm};

/// The variant of the profiler ioctl that the driver implements.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ProfilerIoctl {
    /// No profiler ioctl, as in the mainline driver before KFD 1.23.
    Absent,
    /// Number 0x86 with 40 bytes, as in AMD's packaged driver.
    Packaged,
    /// Number 0x28 with 16 bytes, from KFD 1.23.
    Mainline,
    /// Number 0x28 with the packaged driver's 40 bytes.
    PackagedAtMainlineNumber,
}

/// A machine with simulated GPUs. Each process that runs on it has its own instance of the GPUs.
#[derive(Debug)]
pub struct Device {
    /// The model of all its GPUs.
    pub gpu: Gpu,
    /// The release of the runtimes.
    pub rocm: Rocm,
    /// The counter library.
    pub aqlprofile: Aqlprofile,
    settings: BTreeMap<&'static str, u64>,
    pub(super) root: PathBuf,
    /// `None` inside [`Device::run_in_subprocess`], where the parent process owns the directory.
    pub(super) temporary_directory: Option<TempDir>,
}

impl Device {
    /// Creates a machine with one GPU in a stable power state, a kernel duration of 1 µs and [`ProfilerIoctl::Packaged`].
    pub fn new(gpu: Gpu, rocm: Rocm) -> Self {
        let directory = TempDir::with_prefix("simulated-device-").unwrap();
        let root = directory.path().to_owned();
        journal::create_journal(&root);
        // A test may run a program as another user.
        for name in ["streams", "masks"] {
            fs::create_dir(root.join(name)).unwrap();
            fs::set_permissions(root.join(name), Permissions::from_mode(0o777)).unwrap();
        }
        Self {
            gpu,
            rocm,
            aqlprofile: Aqlprofile::V2,
            settings: BTreeMap::new(),
            root,
            temporary_directory: Some(directory),
        }
        .with_setting("GENERATION", gpu.get_arch().major.into())
        .with_setting("WAVE_SIZE", gpu.get_wave_size())
        .with_gpu_count(1)
        .with_kernel_ns(1_000, 0)
        .with_profiler_ioctl(ProfilerIoctl::Packaged)
    }

    fn with_setting(mut self, name: &'static str, value: u64) -> Self {
        self.settings.insert(name, value);
        self
    }

    /// Sets the number of GPUs (at most 4). Their ids start at [`FIRST_GPU_ID`](gpu::FIRST_GPU_ID).
    pub fn with_gpu_count(self, gpu_count: u32) -> Self {
        self.gpu.write_sysfs(&self.root, gpu_count, false);
        self.with_setting("GPUS", gpu_count.into())
    }

    /// Like [`with_gpu_count`](Self::with_gpu_count), but the GPUs are partitions of one card and share its profiler lock.
    pub fn with_partition_count(self, gpu_count: u32) -> Self {
        self.gpu.write_sysfs(&self.root, gpu_count, true);
        self.with_setting("GPUS", gpu_count.into()).with_setting("PARTITIONED", 1)
    }

    /// Selects the APIs of the counter library.
    pub fn with_aqlprofile(self, aqlprofile: Aqlprofile) -> Self {
        Self { aqlprofile, ..self }
    }

    /// Sets a kernel's duration to `base_ns + ns_per_work_item * work items`, rounded down to a multiple of 10 ns.
    pub fn with_kernel_ns(self, base_ns: u64, ns_per_work_item: u64) -> Self {
        self.with_setting("KERNEL_NS", base_ns).with_setting("WORK_ITEM_NS", ns_per_work_item)
    }

    /// A queue's read index is between `packet_count` (default 4) and twice that many packets late, until 2 ms have
    /// passed with no completion. With 0, the index is published before each completion signal fires.
    pub fn with_read_index_lag(self, packet_count: u64) -> Self {
        self.with_setting("READ_INDEX_LAG", packet_count)
    }

    /// Seeds the delays between a packet's end and its completion signal (default 1). Seed 0 disables the delays.
    /// They do not change a kernel's duration.
    pub fn with_jitter_seed(self, seed: u64) -> Self {
        self.with_setting("JITTER_SEED", seed)
    }

    /// No packet above the largest doorbell value that the device has read ever runs. Use this only if one thread at a
    /// time rings each hardware queue: the device polls, so it can miss a value that a smaller one overwrites. By
    /// default, packets that were already in the ring at the last doorbell run after 100 ms.
    pub fn with_exact_doorbells(self) -> Self {
        self.with_setting("EXACT_DOORBELLS", 1)
    }

    /// Every `kernel_count`th kernel of a process leaves the timestamps in its signal unchanged.
    pub fn with_unwritten_timestamps_period(self, kernel_count: u64) -> Self {
        self.with_setting("UNWRITTEN_TIMESTAMPS_PERIOD", kernel_count)
    }

    /// Every `kernel_count`th kernel of a process writes an end timestamp 1 µs before its start timestamp.
    pub fn with_reversed_timestamps_period(self, kernel_count: u64) -> Self {
        self.with_setting("REVERSED_TIMESTAMPS_PERIOD", kernel_count)
    }

    /// Kernels of exactly `work_items` form collectives of `kernel_count` kernels, in the order in which they start on
    /// any queue, GPU or process. None completes until all kernels of its collective have started.
    pub fn with_collectives(self, work_items: u64, kernel_count: u64) -> Self {
        self.with_setting("COLLECTIVE_GRID", work_items).with_setting("COLLECTIVE_SIZE", kernel_count)
    }

    /// Selects the driver's profiler ioctl and the corresponding KFD version.
    pub fn with_profiler_ioctl(self, form: ProfilerIoctl) -> Self {
        let (kfd_minor_version, request) = match form {
            ProfilerIoctl::Absent => (14, 0),
            ProfilerIoctl::Packaged => (17, 0xC028_4B86),
            ProfilerIoctl::Mainline => (23, 0xC010_4B28),
            ProfilerIoctl::PackagedAtMainlineNumber => (23, 0xC028_4B28),
        };
        self.with_setting("KFD_MINOR", kfd_minor_version).with_setting("LOCK_REQUEST", request)
    }

    /// Makes lock requests fail with `errno`: `EPERM` for a missing `CAP_PERFMON`, `EBUSY` for a lock that another
    /// process holds.
    pub fn with_lock_error(self, errno: i32) -> Self {
        self.with_setting("LOCK_ERRNO", errno as u64)
    }

    /// Makes the ioctl that opens an event stream fail with `errno`.
    pub fn with_event_stream_error(self, errno: i32) -> Self {
        self.with_setting("EVENTS_ERRNO", errno as u64)
    }

    /// Simulates other processes that run `wave_count * (GPU index + 1)` waves before each counter read. These waves
    /// are counted only while the profiler lock is held.
    pub fn with_waves_per_read(self, wave_count: u64) -> Self {
        self.with_setting("WORK_PER_READ", wave_count)
    }

    /// Makes each kernel of exactly `work_items` raise events. In eighths of its duration, these are a fault from 1 to
    /// 4, a migration of 512 pages to the GPU from 2 to 3, and an eviction from 5 to 7. They are written to the streams
    /// that its process opened, and to root's streams that request all processes.
    pub fn with_faulting_grid(self, work_items: u64) -> Self {
        self.with_setting("FAULTING_GRID", work_items)
    }

    /// Adds `offset` to the pid in events, as if the program ran in a container.
    pub fn with_pid_offset(self, offset: u32) -> Self {
        self.with_setting("PID_OFFSET", offset.into())
    }

    /// Sets `power_dpm_force_performance_level` of the first GPU. It also works while a program runs.
    pub fn set_power_level(&self, level: &str) {
        gpu::write_power_level(&self.root, 0, level);
    }

    /// Sets the first GPU's `fw_version`, for programs that start after this.
    pub fn set_firmware(&self, version: u32) {
        gpu::write_firmware(&self.root, version);
    }

    /// Returns a temporary directory for the test's files, which is removed when the device is dropped.
    pub fn get_directory(&self) -> &Path {
        &self.root
    }

    /// Compiles the C file `source`, which is relative to the repository root, and links it to the runtime's
    /// `libraries`. Returns the executable's path.
    pub fn compile_program(&self, source: &str, libraries: &[&str]) -> PathBuf {
        build::compile_program(source, self.rocm, libraries, &[])
    }

    /// Like [`compile_program`](Self::compile_program), but builds a shared library.
    pub fn compile_library(&self, source: &str, libraries: &[&str]) -> PathBuf {
        build::compile_program(source, self.rocm, libraries, &["-shared", "-fPIC"])
    }

    /// Builds a HIP program for this GPU with the hipcc that `.ci/tiers/clients` installs. It runs on [`Rocm::V7_2`].
    pub fn compile_hip(&self, source: &str, libraries: &[&str]) -> PathBuf {
        build::compile_hip(source, self.gpu, libraries)
    }

    /// Returns the path of the roctx library: the real one for [`Rocm::V7_2`], and otherwise a stand-in with the same
    /// soname.
    pub fn get_roctx_path(&self) -> PathBuf {
        if self.rocm == Rocm::V7_2 {
            return self.rocm.get_prefix().join("lib/libroctx64.so.4");
        }
        build::compile_program(
            "tests/hosted/roctx.c",
            self.rocm,
            &[],
            &["-shared", "-fPIC", "-Wl,-soname,libroctx64.so.4"],
        )
    }

    /// Returns the path of the aqlprofile library.
    pub fn get_aqlprofile_path(&self) -> PathBuf {
        self.rocm.get_real_aqlprofile().unwrap_or_else(|| build::compile_aqlprofile(self.aqlprofile))
    }

    /// Returns an equivalent of the executable `program` that can load the runtimes. [`Rocm::V7_2`] needs a newer C
    /// library than the system's, so for it this is a copy with another ELF interpreter and library path.
    pub fn adapt_executable(&self, program: impl AsRef<Path>) -> PathBuf {
        build::adapt_executable(program.as_ref(), self.rocm)
    }

    /// Returns a command that preloads the device into `program` and its children, with `ROCM_PATH` set to the
    /// runtimes. A `program` that Cargo built is passed through [`adapt_executable`](Self::adapt_executable).
    pub fn create_command(&self, program: impl AsRef<OsStr>) -> Command {
        let program = Path::new(&program);
        let is_from_cargo = build::is_built_by_cargo(program);
        let mut command = Command::new(if is_from_cargo { self.adapt_executable(program) } else { program.into() });
        command
            .env("LD_PRELOAD", build::compile_device())
            .env("ROCM_PATH", self.rocm.get_prefix())
            .env("AQLPROFILE_READ_API", if self.aqlprofile == Aqlprofile::V1WithoutRead { "0" } else { "1" })
            .env("SIMULATED_ROOT", &self.root)
            // The device has no copy engines.
            .env("HSA_ENABLE_SDMA", "0")
            .envs(self.settings.iter().map(|(name, value)| (format!("SIMULATED_{name}"), value.to_string())));
        // A library that is installed beside the runtime must be found without the variable.
        if !self.get_aqlprofile_path().starts_with(self.rocm.get_prefix()) {
            command.env("ROCSCOPE_AQLPROFILE", self.get_aqlprofile_path());
        }
        if self.aqlprofile != Aqlprofile::V2 {
            // The runtime fills the v1 table from the library that the loader finds under this name.
            let link = self.root.join("libhsa-amd-aqlprofile64.so");
            if !link.exists() {
                symlink(self.get_aqlprofile_path(), link).unwrap();
            }
            command.env("LD_LIBRARY_PATH", &self.root);
            if self.rocm.get_real_aqlprofile().is_some() {
                command.env("ROCSCOPE_AQLPROFILE_API", "1");
            }
        }
        command
    }

    /// Returns the completed kernels of all processes, including the runtime's internal kernels. A kernel is recorded
    /// before its completion signal fires, and remains however its process ends. Its wave count is `work_items / wave
    /// size`, rounded up.
    pub fn read_dispatches(&self) -> Vec<Dispatch> {
        journal::read_dispatches(&self.root)
    }

    /// Returns the GPU id and the new state (`true` for locked) of each profiler lock change, in order.
    pub fn read_lock_changes(&self) -> Vec<(u32, bool)> {
        journal::read_lock_changes(&self.root)
    }
}
