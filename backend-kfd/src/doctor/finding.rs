//! The results of the checks.

use std::path::PathBuf;

use rocscope_core::backend::Capabilities;
use rocscope_core::counters::PowerState;
use rocscope_core::{Arch, Error, NodeId, Result, Version};

/// The effect of a [`Finding`] on recording.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Severity {
    /// It prevents nothing.
    Ok,
    /// Something cannot be recorded, but the rest can.
    Limit,
    /// No event can be recorded.
    Failure,
}

/// The likely reason why the machine has no GPU for compute.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum NoGpuCause {
    /// The Windows Subsystem for Linux has no amdgpu driver.
    Wsl,
    /// The PCI bus has an AMD GPU that the driver does not list.
    NoDriver,
    /// The PCI bus has no AMD GPU.
    NoHardware,
}

/// The result of one check. `Display` describes it. In a list of architectures, `None` is an unknown one.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Finding {
    /// The versions of the kernel and the driver.
    Versions {
        /// The kernel's release.
        kernel_release: Option<String>,
        /// The version of AMD's own build of the amdgpu module.
        module_version: Option<String>,
    },
    /// The topology lists GPUs.
    Gpus {
        /// The number of usable GPUs of each architecture. It may be empty.
        usable_counts: Vec<(Option<Arch>, usize)>,
        /// The number of GPUs that this container or job may not use.
        hidden_count: usize,
    },
    /// There is no GPU.
    NoGpu {
        /// The likely reason.
        cause: NoGpuCause,
        /// The topology's directory.
        topology_path: PathBuf,
        /// Whether that directory exists.
        has_topology: bool,
    },
    /// The topology cannot be read.
    UnreadableTopology(Error),
    /// The driver has this version, and these capabilities.
    Driver(Version, Capabilities),
    /// `/dev/kfd` cannot be used.
    DeviceUnavailable {
        /// The error of opening it.
        error: Error,
        /// The id of the group that owns it.
        group_id: Option<u32>,
    },
    /// The driver offers unified memory on every GPU.
    UnifiedMemory,
    /// The topology does not state whether the driver offers unified memory.
    UnknownUnifiedMemory,
    /// The driver offers no unified memory on GPUs of these architectures.
    NoUnifiedMemory(Vec<Option<Arch>>),
    /// GPUs of these architectures are APUs, to which nothing migrates.
    Apu(Vec<Option<Arch>>),
    /// `HSA_XNACK` is 1, so GPU page faults occur.
    XnackEnabled,
    /// `HSA_XNACK` is unset, or has this other value than 1.
    XnackDisabled(Option<String>),
    /// GPUs of these architectures retry faults only with the module parameter `amdgpu.noretry=0`.
    FaultRetryNeedsParameter(Vec<Option<Arch>>),
    /// Some GPUs cannot retry a fault.
    NoFaultRetry {
        /// Their architectures.
        archs: Vec<Option<Arch>>,
        /// Whether there are other GPUs too, for which they disable XNACK.
        has_other_gpus: bool,
    },
    /// Every [`Scope`](crate::Scope) is available.
    AllScopesAvailable,
    /// No other process's events can be received.
    NoOtherProcesses(Error),
    /// The events of all processes can be received, but not those of one process by its pid.
    NoProcessScope(Error),
    /// This process is in a pid namespace, so events have other pids than it sees.
    PidNamespace,
    /// The libraries for counting are installed.
    CounterLibraries {
        /// The HSA runtime's file.
        runtime_path: PathBuf,
        /// aqlprofile's file.
        aqlprofile_path: PathBuf,
        /// The version of aqlprofile's API that would be used.
        api_version: u8,
    },
    /// A library for counting cannot be loaded.
    NoCounterLibrary(Error),
    /// The driver's profiler lock needs `CAP_PERFMON`, which this thread lacks.
    LockNotPermitted,
    /// The driver has no profiler lock.
    NoLock,
    /// The query for the profiler lock failed.
    LockQueryFailed(Error),
    /// A GPU cannot count, or its counts may be wrong.
    GpuCounters {
        /// The GPU's node.
        node: NodeId,
        /// Its architecture.
        arch: Option<Arch>,
        /// Its power state, which is not `Ready`, or the reason why it cannot count.
        power_state: Result<PowerState>,
    },
}

impl Finding {
    /// Returns the effect on recording.
    pub fn get_severity(&self) -> Severity {
        match self {
            Self::Gpus { usable_counts, .. } if usable_counts.is_empty() => Severity::Failure,
            Self::NoGpu { .. } | Self::UnreadableTopology(_) | Self::DeviceUnavailable { .. } => Severity::Failure,
            Self::Driver(_, capabilities) if capabilities.contains(Capabilities::MEMORY_EVENTS) => Severity::Ok,
            Self::Driver(_, capabilities) if capabilities.contains(Capabilities::HEALTH_EVENTS) => Severity::Limit,
            Self::Driver(..) => Severity::Failure,
            Self::Versions { .. }
            | Self::Gpus { .. }
            | Self::UnifiedMemory
            | Self::XnackEnabled
            | Self::AllScopesAvailable
            | Self::PidNamespace
            | Self::CounterLibraries { .. } => Severity::Ok,
            Self::UnknownUnifiedMemory
            | Self::NoUnifiedMemory(_)
            | Self::Apu(_)
            | Self::XnackDisabled(_)
            | Self::FaultRetryNeedsParameter(_)
            | Self::NoFaultRetry { .. }
            | Self::NoOtherProcesses(_)
            | Self::NoProcessScope(_)
            | Self::NoCounterLibrary(_)
            | Self::LockNotPermitted
            | Self::NoLock
            | Self::LockQueryFailed(_)
            | Self::GpuCounters { .. } => Severity::Limit,
        }
    }
}
