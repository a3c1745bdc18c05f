//! The English text of the findings.

use std::fmt;

use rocscope_core::counters::PowerState;
use rocscope_core::{Arch, ErrorKind, Version};
use rustix::io::Errno;

use super::finding::{Finding, NoGpuCause, Severity};

const CONTAINER_FLAGS: &str = "--device /dev/kfd --device /dev/dri";
const NO_FAULTS: &str = "so there are no GPU page faults, nor migrations caused by them";
const INCOMPLETE_COUNTS: &str = "so other processes' work may be missing from device counts";

impl Finding {
    /// Returns a short name for what was checked, such as `page faults`.
    pub fn get_topic(&self) -> &'static str {
        match self {
            Self::Versions { .. } => "versions",
            Self::Gpus { .. } | Self::NoGpu { .. } | Self::UnreadableTopology(_) => "GPUs",
            Self::Driver(..) | Self::DeviceUnavailable { .. } => "/dev/kfd",
            Self::UnifiedMemory | Self::UnknownUnifiedMemory | Self::NoUnifiedMemory(_) | Self::Apu(_) => "migrations",
            Self::XnackEnabled
            | Self::XnackDisabled(_)
            | Self::FaultRetryNeedsParameter(_)
            | Self::NoFaultRetry { .. } => "page faults",
            Self::AllScopesAvailable | Self::NoOtherProcesses(_) | Self::NoProcessScope(_) => "other processes",
            Self::PidNamespace => "container",
            Self::CounterLibraries { .. }
            | Self::NoCounterLibrary(_)
            | Self::LockNotPermitted
            | Self::NoLock
            | Self::LockQueryFailed(_)
            | Self::GpuCounters { .. } => "counters",
        }
    }

    /// Returns what the user can do about a limit or a failure, if that is known.
    pub fn get_remedy(&self) -> Option<String> {
        if self.get_severity() == Severity::Ok {
            return None;
        }
        let request_device = || format!("start the container with `{CONTAINER_FLAGS}`, or ask the scheduler for a GPU");
        let remedy = match self {
            Self::Gpus { .. } => return Some(request_device() + " (`srun --gpus 1`)"),
            Self::NoGpu { cause: NoGpuCause::Wsl, .. } => "use native Linux",
            Self::NoGpu { cause: NoGpuCause::NoDriver, .. } => {
                "run `sudo modprobe amdgpu` on the host, and read the output of `sudo dmesg | grep -E 'amdgpu|kfd'`"
            }
            Self::NoGpu { .. } => "record on a machine that has one (on a cluster, a compute node)",
            Self::UnreadableTopology(_) => "check the topology's path",
            Self::Driver(..) => "use Linux 6.1 or later, or AMD's amdgpu-dkms",
            Self::DeviceUnavailable { error, group_id: Some(group_id) }
                if error.get_errno() == Some(Errno::ACCESS.raw_os_error()) =>
            {
                return Some(format!(
                    "join the device's group, which is number {group_id} and usually named render: `sudo usermod -aG \
                     {group_id} $USER`, then log in again. For a container: `--group-add {group_id}`"
                ));
            }
            Self::DeviceUnavailable { error, .. } => match error.kind() {
                ErrorKind::NoDevice | ErrorKind::PermissionDenied => return Some(request_device()),
                ErrorKind::Busy => "try again in a moment",
                _ => return None,
            },
            Self::NoUnifiedMemory(_) => "use gfx9 or later, on a kernel built with CONFIG_HSA_AMD_SVM",
            Self::Apu(_) => "none is needed. Evictions and health events are still recorded",
            Self::XnackDisabled(_) => "run the program with HSA_XNACK=1",
            Self::FaultRetryNeedsParameter(_) => "boot with amdgpu.noretry=0, and run the program with HSA_XNACK=1",
            Self::NoFaultRetry { has_other_gpus: true, .. } => {
                "it turns XNACK off for every GPU of a process, so use a container that is not given its /dev/dri node"
            }
            Self::NoFaultRetry { .. } => "none on this GPU. Prefetches and evictions are still recorded",
            Self::NoOtherProcesses(_) => "run as root on the host, or in a container with `--cap-add SYS_ADMIN`",
            Self::NoProcessScope(_) => "record all processes, or start the container with `--pid host`",
            Self::NoCounterLibrary(_) => {
                "install ROCm's hsa-rocr and hsa-amd-aqlprofile, or set ROCM_PATH. Events need neither"
            }
            Self::LockNotPermitted => "run as root, or with that capability",
            Self::GpuCounters { power_state: Ok(_), .. } => "pin its clocks: `sudo amd-smi set -g GPU -l stable_std`",
            _ => return None,
        };
        Some(remedy.into())
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Versions { kernel_release, module_version } => {
                let kernel_release = kernel_release.as_deref().unwrap_or("of unknown release");
                write!(f, "rocscope {}, Linux {kernel_release}", Version::LIBRARY)?;
                if let Some(module_version) = module_version {
                    write!(f, ", AMD's amdgpu {module_version}")?;
                }
                Ok(())
            }
            Self::Gpus { usable_counts, hidden_count } if usable_counts.is_empty() => {
                write!(f, "this container or job may use none of the {hidden_count} here")
            }
            Self::Gpus { usable_counts, hidden_count } => {
                let entries = usable_counts.iter().map(|&(arch, count)| format!("{count} x {}", format_archs(&[arch])));
                f.write_str(&Vec::from_iter(entries).join(", "))?;
                if *hidden_count > 0 {
                    write!(f, ", and {hidden_count} that this container or job may not use")?;
                }
                Ok(())
            }
            Self::NoGpu { cause, topology_path, has_topology } => {
                let cause = match cause {
                    NoGpuCause::Wsl => "WSL reaches the GPU through Windows, with no amdgpu driver",
                    NoGpuCause::NoDriver => {
                        "an AMD GPU is on the PCI bus, but the amdgpu driver does not offer it for compute"
                    }
                    NoGpuCause::NoHardware => "no AMD GPU is on the PCI bus, and no amdgpu driver offers one",
                };
                let evidence = if *has_topology { "lists no GPU" } else { "does not exist" };
                write!(f, "{cause}: {} {evidence}", topology_path.display())
            }
            Self::Driver(Version { major, minor, .. }, _) => {
                let events = match self.get_severity() {
                    Severity::Ok => "migrations, page faults, evictions and health events",
                    Severity::Limit => "only VM faults, throttling and resets",
                    Severity::Failure => "no events",
                };
                write!(f, "KFD {major}.{minor} sends {events}")
            }
            Self::UnreadableTopology(error)
            | Self::DeviceUnavailable { error, .. }
            | Self::NoOtherProcesses(error)
            | Self::NoProcessScope(error)
            | Self::NoCounterLibrary(error)
            | Self::LockQueryFailed(error) => error.fmt(f),
            Self::UnifiedMemory => f.write_str("the driver offers unified memory"),
            Self::UnknownUnifiedMemory => {
                f.write_str("the topology does not state whether the driver offers unified memory")
            }
            Self::NoUnifiedMemory(archs) => {
                let archs = format_archs(archs);
                write!(f, "the driver offers no unified memory on {archs}, so managed memory stays on the host")
            }
            Self::Apu(archs) => {
                let archs = format_archs(archs);
                write!(f, "{archs} is an APU: it shares its memory with the CPU, so nothing migrates to it")
            }
            Self::XnackEnabled => f.write_str("HSA_XNACK=1 is set"),
            Self::XnackDisabled(None) => write!(f, "HSA_XNACK is not set, {NO_FAULTS}"),
            Self::XnackDisabled(Some(value)) => write!(f, "HSA_XNACK is \"{value}\", {NO_FAULTS}"),
            Self::FaultRetryNeedsParameter(archs) => {
                write!(f, "{} may not retry faults (XNACK) unless the driver enables that", format_archs(archs))
            }
            Self::NoFaultRetry { archs, .. } => {
                write!(f, "{} cannot retry a fault (XNACK), {NO_FAULTS}", format_archs(archs))
            }
            Self::AllScopesAvailable => f.write_str("this process has the host's CAP_SYS_ADMIN"),
            Self::PidNamespace => f.write_str(
                "this is a pid namespace: events usually have the host's pids, which `ps` here does not show",
            ),
            Self::CounterLibraries { runtime_path, aqlprofile_path, api_version } => {
                write!(f, "{} and {} (API {api_version})", runtime_path.display(), aqlprofile_path.display())
            }
            Self::LockNotPermitted => write!(f, "the driver's profiler lock needs CAP_PERFMON, {INCOMPLETE_COUNTS}"),
            Self::NoLock => write!(f, "the driver has no profiler lock, {INCOMPLETE_COUNTS}"),
            Self::GpuCounters { node, arch, power_state } => {
                write!(f, "node {node} ({}): ", format_archs(&[*arch]))?;
                match power_state {
                    Ok(PowerState::Unknown) => f.write_str("its power state affects counters, and cannot be read"),
                    Ok(_) => f.write_str("some counters stay at 0 in this power state"),
                    Err(error) => error.fmt(f),
                }
            }
        }
    }
}

fn format_archs(archs: &[Option<Arch>]) -> String {
    let names = archs.iter().map(|arch| arch.map_or("an unknown architecture".into(), |arch| arch.to_string()));
    Vec::from_iter(names).join(", ")
}
