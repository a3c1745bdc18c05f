//! Derives the findings about events from the facts.

use rocscope_core::arch::FaultRetry;
use rocscope_core::{Agent, AgentKind, Arch, ErrorKind, Pid, Property};

use super::facts::Facts;
use super::finding::{Finding, NoGpuCause};
use crate::scope::Scope;

impl Facts {
    /// Returns one finding for each check. Without a usable GPU, only the versions and the GPUs are checked.
    pub fn run_checks(&self) -> Vec<Finding> {
        let versions = Finding::Versions {
            kernel_release: self.kernel_release.clone(),
            module_version: self.module_version.clone(),
        };
        let mut findings = vec![versions, check_gpus(self)];
        if self.get_usable_gpus().next().is_some() {
            findings.extend([check_device(self), check_migration(self), check_page_faults(self), check_scopes(self)]);
            if self.privileges.is_host_pid_namespace == Some(false) {
                findings.push(Finding::PidNamespace);
            }
        }
        findings
    }
}

fn check_gpus(facts: &Facts) -> Finding {
    let agents = match &facts.agents {
        Ok(agents) => agents,
        Err(error) if error.kind() == ErrorKind::NoDevice => return diagnose_missing_gpu(facts, false),
        Err(error) => return Finding::UnreadableTopology(error.clone()),
    };
    let hidden_count = agents.iter().filter(|agent| agent.kind == AgentKind::Gpu && agent.gpu_id.is_none()).count();
    let count_gpus = |arch| facts.get_usable_gpus().filter(|gpu| gpu.arch() == arch).count();
    let usable_counts = Vec::from_iter(list_archs(facts, |_| true).into_iter().map(|arch| (arch, count_gpus(arch))));
    if usable_counts.is_empty() && hidden_count == 0 {
        return diagnose_missing_gpu(facts, true);
    }
    Finding::Gpus { usable_counts, hidden_count }
}

fn diagnose_missing_gpu(facts: &Facts, has_topology: bool) -> Finding {
    let cause = if facts.is_wsl {
        NoGpuCause::Wsl
    } else if facts.has_amd_pci_gpu {
        NoGpuCause::NoDriver
    } else {
        NoGpuCause::NoHardware
    };
    Finding::NoGpu { cause, topology_path: facts.topology_path.clone(), has_topology }
}

fn check_device(facts: &Facts) -> Finding {
    match facts.driver.clone() {
        Ok((version, capabilities)) => Finding::Driver(version, capabilities),
        Err(error) => Finding::DeviceUnavailable { error, group_id: facts.device_group_id },
    }
}

fn check_migration(facts: &Facts) -> Finding {
    let apu_archs = list_archs(facts, is_apu);
    let unsupported_archs = list_archs(facts, |gpu| gpu.has_unified_memory() == Some(false));
    if !apu_archs.is_empty() {
        Finding::Apu(apu_archs)
    } else if !unsupported_archs.is_empty() {
        Finding::NoUnifiedMemory(unsupported_archs)
    } else if facts.get_usable_gpus().all(|gpu| gpu.has_unified_memory().is_some()) {
        Finding::UnifiedMemory
    } else {
        Finding::UnknownUnifiedMemory
    }
}

fn check_page_faults(facts: &Facts) -> Finding {
    let has_mode = |gpu: &Agent, mode| gpu.arch().is_some_and(|arch| arch.get_info().fault_retry == mode);
    let archs = list_archs(facts, |gpu| has_mode(gpu, FaultRetry::Never));
    if !archs.is_empty() {
        let has_other_gpus = facts.get_usable_gpus().any(|gpu| !has_mode(gpu, FaultRetry::Never));
        return Finding::NoFaultRetry { archs, has_other_gpus };
    }
    let archs = list_archs(facts, |gpu| has_mode(gpu, FaultRetry::ByModuleParameter));
    if !archs.is_empty() && facts.noretry.as_deref() != Some("0") {
        Finding::FaultRetryNeedsParameter(archs)
    } else if facts.hsa_xnack.as_deref() == Some("1") {
        Finding::XnackEnabled
    } else {
        Finding::XnackDisabled(facts.hsa_xnack.clone())
    }
}

fn check_scopes(facts: &Facts) -> Finding {
    if let Err(error) = facts.privileges.check(Scope::AllProcesses) {
        Finding::NoOtherProcesses(error)
    } else if let Err(error) = facts.privileges.check(Scope::Process(Pid(1))) {
        Finding::NoProcessScope(error)
    } else {
        Finding::AllScopesAvailable
    }
}

fn is_apu(gpu: &Agent) -> bool {
    if gpu.properties.get(Property::CpuCoresCount).is_some_and(|core_count| core_count > 0) {
        return true;
    }
    let Some(info) = gpu.arch().map(Arch::get_info) else { return false };
    info.is_apu || gpu.properties.get(Property::DeviceId).is_some_and(|id| info.apu_device_ids.contains(&id))
}

/// Returns the distinct architectures of the usable GPUs that satisfy `predicate`, in the order of their nodes.
fn list_archs(facts: &Facts, predicate: impl Fn(&Agent) -> bool) -> Vec<Option<Arch>> {
    let mut archs = Vec::new();
    for gpu in facts.get_usable_gpus() {
        if predicate(gpu) && !archs.contains(&gpu.arch()) {
            archs.push(gpu.arch());
        }
    }
    archs
}
