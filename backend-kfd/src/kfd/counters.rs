//! The [`CounterDevice`] implementation.

use std::sync::TryLockError;

use rocscope_core::counters::{
    CounterDevice, GpuShape, HardwareEvent, LockState, PowerState, ProfileId, ProfilePackets, check_firmware,
};
use rocscope_core::{Agent, ErrorKind, GpuId, Result};

use super::Kfd;
use crate::hsa::counters::get_counter_shape;
use crate::hsa::power::read_power_state;
use crate::sync::lock;

impl Kfd {
    fn find_agent(&self, gpu: GpuId) -> Result<&Agent> {
        self.agents.iter().find(|agent| agent.gpu_id == Some(gpu)).ok_or(ErrorKind::AgentNotFound.into())
    }
}

impl CounterDevice for Kfd {
    fn counter_shape(&self, gpu: GpuId) -> Result<GpuShape> {
        get_counter_shape(self.find_agent(gpu)?)
    }

    fn power_state(&self, gpu: GpuId) -> Result<PowerState> {
        Ok(read_power_state(self.find_agent(gpu)?))
    }

    fn lock_counters(&self, gpu: GpuId) -> Result<LockState> {
        let mut locks = self.counters.get_locks()?;
        let agent = self.find_agent(gpu)?;
        check_firmware(agent)?;
        locks.acquire_lock(gpu, agent)
    }

    fn unlock_counters(&self, gpu: GpuId) -> Result<()> {
        let mut locks = self.counters.get_locks()?;
        self.find_agent(gpu)?;
        locks.release_lock(gpu)
    }

    fn create_profile(&self, gpu: GpuId, events: &[HardwareEvent]) -> Result<ProfileId> {
        self.counters.create_profile(gpu, self.find_agent(gpu)?, events)
    }

    fn destroy_profile(&self, id: ProfileId) -> Result<()> {
        self.counters.destroy_profile(id)
    }

    fn start_profile(&self, id: ProfileId) -> Result<()> {
        self.counters.with_profile(id, |sampler, profile| lock(sampler).start_profile(profile))
    }

    fn read_profile(&self, id: ProfileId, words: &mut [u64]) -> Result<()> {
        self.counters.with_profile(id, |sampler, profile| lock(sampler).read_profile(profile, words))
    }

    fn begin_read(&self, id: ProfileId) -> Result<()> {
        self.counters.with_profile(id, |sampler, profile| lock(sampler).begin_read(profile))
    }

    fn finish_read(&self, id: ProfileId, words: &mut [u64]) -> Result<bool> {
        self.counters.with_profile(id, |sampler, profile| match sampler.try_lock() {
            Ok(mut sampler) => sampler.finish_read(profile, words),
            Err(TryLockError::Poisoned(sampler)) => sampler.into_inner().finish_read(profile, words),
            Err(TryLockError::WouldBlock) => Ok(false),
        })
    }

    fn stop_profile(&self, id: ProfileId) -> Result<()> {
        self.counters.with_profile(id, |sampler, profile| lock(sampler).stop_profile(profile))
    }

    fn profile_packets(&self, id: ProfileId) -> Result<ProfilePackets> {
        self.counters.with_profile(id, |_, profile| Ok(profile.get_packets()))
    }

    fn profile_output(&self, id: ProfileId, words: &mut [u64]) -> Result<()> {
        self.counters.with_profile(id, |_, profile| profile.copy_output(words))
    }
}
