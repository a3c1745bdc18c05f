//! The mock as a device with hardware counters.

use alloc::vec;
use alloc::vec::Vec;

use rocscope_core::counters::{CounterDevice, GpuShape, HardwareEvent, LockState, PowerState, ProfileId};
use rocscope_core::record::Doubts;
use rocscope_core::{Agent, Error, ErrorKind, GpuId, Result};

use crate::counters::{Counters, Gpu, NO_PROFILE, Profile, READING, Running, Work};
use crate::mock::State;
use crate::{LoggedCall, Method, Mock};

impl Mock {
    /// Sets the utilization of `gpu`, in percent, for the time in which no kernel is [dispatched](Self::dispatch). It starts at 80.
    /// Counters grow with the virtual clock, so [`advance`](Self::advance) it between samples.
    pub fn set_load(&self, gpu: GpuId, percent: u8) -> Result<()> {
        let (gpu_index, mut state) = (self.get_gpu_index(gpu)?, self.lock());
        let State { now, counters, .. } = &mut *state;
        counters.gpus[gpu_index].update_work(*now);
        counters.gpus[gpu_index].load_percent = percent.min(100);
        Ok(())
    }

    /// Sets a GPU's power state, which starts `Ready`. While it is `Unstable`, only cycles and waves are counted.
    pub fn set_power_state(&self, gpu: GpuId, power: PowerState) -> Result<()> {
        let gpu_index = self.get_gpu_index(gpu)?;
        self.lock().counters.gpus[gpu_index].power = power;
        Ok(())
    }

    /// Sets the result of a request for the profiler lock, which starts as `Held`. For a lock that another process
    /// holds, [`fail`](Self::fail) [`Method::LockCounters`] with `Busy`.
    pub fn set_lock_answer(&self, gpu: GpuId, lock_state: LockState) -> Result<()> {
        let gpu_index = self.get_gpu_index(gpu)?;
        self.lock().counters.gpus[gpu_index].lock_result = lock_state;
        Ok(())
    }

    /// Returns whether the code under test holds a GPU's profiler lock.
    pub fn is_locked(&self, gpu: GpuId) -> bool {
        self.get_gpu_index(gpu).is_ok_and(|gpu_index| self.lock().counters.gpus[gpu_index].is_locked)
    }

    /// Returns the number of counter profiles. It is 0 after a profiler has been dropped.
    pub fn open_profiles(&self) -> usize {
        self.lock().counters.profiles.len()
    }

    /// Returns the register words for a kernel that ran alone on its GPU.
    pub(crate) fn count_kernel(
        &self,
        gpu: GpuId,
        events: &[HardwareEvent],
        ns: u64,
        waves: u64,
    ) -> Result<(Vec<u64>, Doubts)> {
        self.handle_gpu_call(Method::CountDispatch, gpu, |counters, gpu_index| {
            let (profile, power) =
                (Profile::new(gpu_index, self.get_agent(gpu)?, events)?, counters.gpus[gpu_index].power);
            let work = Work { at: ns, load_time: 0, kernel_time: u128::from(ns) * 100, kernel_waves: waves.into() };
            let mut words = vec![0; profile.get_word_count()];
            profile.read_registers(Work::default(), work, power != PowerState::Unstable, &mut words);
            Ok((words, if power == PowerState::Ready { Doubts::empty() } else { Doubts::POWER_STATE }))
        })
    }

    pub(crate) fn get_agent(&self, gpu: GpuId) -> Result<&Agent> {
        Ok(self.shared.agents.iter().find(|agent| agent.gpu_id == Some(gpu)).ok_or(ErrorKind::AgentNotFound)?)
    }

    fn handle_gpu_call<T>(
        &self,
        method: Method,
        gpu: GpuId,
        handler: impl FnOnce(&mut Counters, usize) -> Result<T>,
    ) -> Result<T> {
        self.handle_call(LoggedCall { gpu: Some(gpu), ..method.create_log_entry() }, |state| {
            let gpu_index = self.get_gpu_index(gpu)?;
            state.streams.check_present(gpu_index)?;
            handler(&mut state.counters, gpu_index)
        })
    }

    fn handle_profile_call<T>(
        &self,
        method: Method,
        id: ProfileId,
        handler: impl FnOnce(&Profile, &mut Gpu, Work) -> Result<T>,
    ) -> Result<T> {
        self.handle_call(LoggedCall { profile: Some(id), ..method.create_log_entry() }, |state| {
            let profile = state.counters.profiles.get(&id).ok_or(NO_PROFILE)?;
            state.streams.check_present(profile.gpu_index)?;
            let gpu = &mut state.counters.gpus[profile.gpu_index];
            let work = gpu.update_work(state.now);
            handler(profile, gpu, work)
        })
    }
}

/// After `begin_read`, the first `finish_read` reports that the read is pending, and the second completes it.
impl CounterDevice for Mock {
    fn counter_shape(&self, gpu: GpuId) -> Result<GpuShape> {
        self.handle_gpu_call(Method::CounterShape, gpu, |_, _| GpuShape::of(self.get_agent(gpu)?))
    }

    fn power_state(&self, gpu: GpuId) -> Result<PowerState> {
        self.handle_gpu_call(Method::PowerState, gpu, |counters, gpu_index| Ok(counters.gpus[gpu_index].power))
    }

    fn lock_counters(&self, gpu: GpuId) -> Result<LockState> {
        self.handle_gpu_call(Method::LockCounters, gpu, |counters, gpu_index| {
            let gpu = &mut counters.gpus[gpu_index];
            gpu.is_locked = gpu.lock_result == LockState::Held;
            Ok(gpu.lock_result)
        })
    }

    fn unlock_counters(&self, gpu: GpuId) -> Result<()> {
        let call = LoggedCall { gpu: Some(gpu), ..Method::UnlockCounters.create_log_entry() };
        self.handle_call(call, |state| {
            state.counters.gpus[self.get_gpu_index(gpu)?].is_locked = false;
            Ok(())
        })
    }

    fn create_profile(&self, gpu: GpuId, events: &[HardwareEvent]) -> Result<ProfileId> {
        self.handle_gpu_call(Method::CreateProfile, gpu, |counters, gpu_index| {
            let profile = Profile::new(gpu_index, self.get_agent(gpu)?, events)?;
            counters.created_count = counters.created_count.checked_add(1).ok_or(ErrorKind::OutOfResources)?;
            counters.profiles.insert(ProfileId(counters.created_count), profile);
            Ok(ProfileId(counters.created_count))
        })
    }

    fn destroy_profile(&self, id: ProfileId) -> Result<()> {
        self.handle_call(LoggedCall { profile: Some(id), ..Method::DestroyProfile.create_log_entry() }, |state| {
            state.counters.stop_profile(id)?;
            state.counters.profiles.remove(&id);
            Ok(())
        })
    }

    fn start_profile(&self, id: ProfileId) -> Result<()> {
        self.handle_profile_call(Method::StartProfile, id, |_, gpu, since| {
            match gpu.running {
                Some(other) if other.profile != id => {
                    return Err(Error::new(ErrorKind::Busy, "another profile is running on the GPU"));
                }
                Some(Running { latched: Some(_), .. }) => return Err(READING),
                _ => gpu.running = Some(Running { profile: id, since, latched: None }),
            }
            Ok(())
        })
    }

    fn read_profile(&self, id: ProfileId, words: &mut [u64]) -> Result<()> {
        self.handle_profile_call(Method::ReadProfile, id, |profile, gpu, work| {
            profile.check_word_count(words)?;
            profile.read_registers(gpu.get_readable_profile(id)?.since, work, gpu.power != PowerState::Unstable, words);
            Ok(())
        })
    }

    fn begin_read(&self, id: ProfileId) -> Result<()> {
        self.handle_profile_call(Method::BeginRead, id, |_, gpu, work| {
            gpu.get_readable_profile(id)?.latched = Some((work, false));
            Ok(())
        })
    }

    fn finish_read(&self, id: ProfileId, words: &mut [u64]) -> Result<bool> {
        self.handle_profile_call(Method::FinishRead, id, |profile, gpu, _| {
            profile.check_word_count(words)?;
            let has_power = gpu.power != PowerState::Unstable;
            let create_error = || Error::new(ErrorKind::InvalidArgument, "`begin_read` has not been called");
            let running = gpu.get_running_profile(id).ok_or_else(create_error)?;
            let (work, was_polled) = running.latched.take().ok_or_else(create_error)?;
            if was_polled {
                profile.read_registers(running.since, work, has_power, words);
            } else {
                running.latched = Some((work, true));
            }
            Ok(was_polled)
        })
    }

    fn stop_profile(&self, id: ProfileId) -> Result<()> {
        self.handle_call(LoggedCall { profile: Some(id), ..Method::StopProfile.create_log_entry() }, |state| {
            state.counters.stop_profile(id)
        })
    }
}
