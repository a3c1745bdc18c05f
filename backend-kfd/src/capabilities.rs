//! The calling thread's Linux capabilities. Every function is async-signal-safe.

use std::io;
use std::marker::PhantomData;

use rustix::thread::{CapabilitySet, CapabilitySets, capabilities, set_capabilities};

/// Whether the calling thread's effective set contains any capability of `set`.
pub(crate) fn has_any_capability(set: CapabilitySet) -> bool {
    capabilities(None).is_ok_and(|sets| sets.effective.intersects(set))
}

/// Restores the thread's capabilities when it is dropped.
pub(crate) struct CapabilityGuard {
    previous_sets: CapabilitySets,
    /// Capabilities are per thread, so the guard must not be `Send`.
    thread_affinity: PhantomData<*const ()>,
}

/// Removes `CAP_SYS_ADMIN` from the effective set until the guard is dropped. Returns `None` if it was not in the set.
pub(crate) fn suspend_sys_admin() -> io::Result<Option<CapabilityGuard>> {
    let previous_sets = capabilities(None)?;
    if !previous_sets.effective.contains(CapabilitySet::SYS_ADMIN) {
        return Ok(None);
    }
    let effective = previous_sets.effective - CapabilitySet::SYS_ADMIN;
    set_capabilities(None, CapabilitySets { effective, ..previous_sets })?;
    Ok(Some(CapabilityGuard { previous_sets, thread_affinity: PhantomData }))
}

impl Drop for CapabilityGuard {
    fn drop(&mut self) {
        // This cannot fail, because the capability is still in the permitted set.
        _ = set_capabilities(None, self.previous_sets);
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    fn read_effective_bits() -> u64 {
        let status = fs::read_to_string("/proc/thread-self/status").unwrap();
        u64::from_str_radix(status.lines().find_map(|line| line.strip_prefix("CapEff:")).unwrap().trim(), 16).unwrap()
    }

    #[test]
    fn capabilities_match_proc_before_during_and_after_suspension() {
        let initial_bits = read_effective_bits();
        for bit in (0..u64::BITS).map(|index| 1 << index) {
            assert_eq!(has_any_capability(CapabilitySet::from_bits_retain(bit)), initial_bits & bit != 0);
        }
        let guard = suspend_sys_admin().unwrap();
        assert_eq!(read_effective_bits(), initial_bits & !(1 << 21));
        drop(guard);
        assert_eq!(read_effective_bits(), initial_bits);
    }
}
