//! Checks the prerequisites of hardware counters.

use rocscope_core::Backend;
use rocscope_core::counters::{CounterDevice, LockState, PowerState};

use super::finding::Finding;
use crate::hsa::support::CounterSupport;
use crate::kfd::Kfd;

/// Checks the libraries, the profiler lock, and each GPU of `kfd`. It loads the libraries and opens `/dev/kfd`.
///
/// Events do not depend on counters, so no finding is a [failure](super::Severity::Failure).
pub fn check_counters(kfd: &Kfd) -> Vec<Finding> {
    let support = CounterSupport::probe();
    let mut findings = match (support.runtime.clone(), support.aqlprofile.clone()) {
        (Ok(runtime_path), Ok((aqlprofile_path, api_version))) => {
            vec![Finding::CounterLibraries { runtime_path, aqlprofile_path, api_version }]
        }
        (Err(error), _) | (_, Err(error)) => return vec![Finding::NoCounterLibrary(error)],
    };
    match support.check() {
        Ok(LockState::Held) => {}
        Ok(LockState::PermissionDenied) => findings.push(Finding::LockNotPermitted),
        Ok(LockState::NotSupported) => findings.push(Finding::NoLock),
        Err(error) => findings.push(Finding::LockQueryFailed(error)),
    }
    for agent in kfd.agents() {
        let Some(gpu) = agent.gpu_id else { continue };
        let power_state = kfd.counter_shape(gpu).and_then(|_| kfd.power_state(gpu));
        if power_state != Ok(PowerState::Ready) {
            findings.push(Finding::GpuCounters { node: agent.node, arch: agent.arch(), power_state });
        }
    }
    findings
}
