//! Reads the machine's configuration.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{env, fs};

use rocscope_core::backend::Capabilities;
use rocscope_core::{Agent, Backend, Result, Version};

use crate::kfd::Kfd;
use crate::scope::Privileges;
use crate::sys::device::DEVICE_PATH;

const AMD_VENDOR_ID: &str = "0x1002";
/// The PCI classes of display controllers and of accelerators.
const GPU_CLASS_PREFIXES: [&str; 2] = ["0x03", "0x12"];

/// The configuration of the machine and of this process that determines which events can be recorded.
#[derive(Debug, Clone)]
pub struct Facts {
    /// The kernel's release.
    pub(crate) kernel_release: Option<String>,
    /// The version of the amdgpu module. Only AMD's own build has one.
    pub(crate) module_version: Option<String>,
    /// The directory from which the agents were read.
    pub(crate) topology_path: PathBuf,
    /// The CPUs and GPUs, or the error of reading the topology.
    pub(crate) agents: Result<Vec<Agent>>,
    /// The driver's version and the backend's capabilities, or the error of opening `/dev/kfd`.
    pub(crate) driver: Result<(Version, Capabilities)>,
    /// The id of the group that owns `/dev/kfd`.
    pub(crate) device_group_id: Option<u32>,
    /// Whether the PCI bus has an AMD GPU.
    pub(crate) has_amd_pci_gpu: bool,
    /// Whether this is the Windows Subsystem for Linux.
    pub(crate) is_wsl: bool,
    /// The value of the module parameter `amdgpu.noretry`.
    pub(crate) noretry: Option<String>,
    /// The value of the environment variable `HSA_XNACK`.
    pub(crate) hsa_xnack: Option<String>,
    /// The privileges of the calling thread.
    pub(crate) privileges: Privileges,
}

impl Facts {
    /// Reads the facts, with the agents from `topology_path`. It opens `/dev/kfd`, which lists this process as a user of
    /// the GPU until it exits.
    pub fn collect(topology_path: impl Into<PathBuf>) -> Self {
        let topology_path = topology_path.into();
        let kfd = Kfd::builder().topology(&topology_path).build();
        let kfd = kfd.as_ref().map_err(Clone::clone);
        Self {
            kernel_release: read_trimmed_file("/proc/sys/kernel/osrelease"),
            module_version: read_trimmed_file("/sys/module/amdgpu/version"),
            topology_path,
            agents: kfd.clone().map(|kfd| kfd.agents().to_vec()),
            driver: kfd.and_then(|kfd| Ok((kfd.connect()?, kfd.capabilities()))),
            device_group_id: fs::metadata(DEVICE_PATH).ok().map(|device| device.gid()),
            has_amd_pci_gpu: fs::read_dir("/sys/bus/pci/devices").into_iter().flatten().flatten().any(is_amd_gpu),
            is_wsl: Path::new("/dev/dxg").exists(),
            noretry: read_trimmed_file("/sys/module/amdgpu/parameters/noretry"),
            hsa_xnack: env::var_os("HSA_XNACK").map(|value| value.to_string_lossy().into_owned()),
            privileges: Privileges::current(),
        }
    }

    /// Whether the driver delivers any events to this process.
    pub fn can_record(&self) -> bool {
        self.driver.as_ref().is_ok_and(|(_, capabilities)| capabilities.contains(Capabilities::HEALTH_EVENTS))
    }

    /// Returns the GPUs that this process may use.
    pub(super) fn get_usable_gpus(&self) -> impl Iterator<Item = &Agent> {
        self.agents.iter().flatten().filter(|agent| agent.gpu_id.is_some())
    }
}

fn is_amd_gpu(device: fs::DirEntry) -> bool {
    let read_attribute = |name| read_trimmed_file(device.path().join(name)).unwrap_or_default();
    read_attribute("vendor") == AMD_VENDOR_ID
        && GPU_CLASS_PREFIXES.iter().any(|prefix| read_attribute("class").starts_with(prefix))
}

fn read_trimmed_file(path: impl AsRef<Path>) -> Option<String> {
    Some(fs::read_to_string(path).ok()?.trim().to_owned())
}
