//! The packets and the output buffer of each counter config.

use std::ops::Range;
use std::sync::{Arc, Mutex, Weak};

use rocscope_core::counters::{CounterConfig, PowerState, ProfileId, ProfilePackets};
use rocscope_core::record::Doubts;
use rocscope_core::{Agent, ErrorKind, GpuId, Result};

use super::super::borrowed_counters::create_counters;
use super::super::hooks::get_hooks;
use super::super::threads::run_on_large_stack;
use crate::hsa::counters::Counters;
use crate::hsa::power::read_power_state;
use crate::hsa::profile::Profile;
use crate::sync::lock;

/// One cache for each GPU that has had a queue.
static CACHES: Mutex<Vec<&'static ProfileCache>> = Mutex::new(Vec::new());

/// The configs whose profiles are created with their GPU's first queue.
static PRELOADED_CONFIGS: Mutex<Vec<Weak<CounterConfig<'static>>>> = Mutex::new(Vec::new());

/// A kernel's counter words, as a range of a vector, or the reason why there are none.
pub(super) type Reading = Result<(Range<usize>, Doubts)>;

/// One serves all dispatches of its config, since they run one at a time.
pub(super) struct CounterProfile {
    counters: Arc<Counters>,
    id: ProfileId,
    profile: Arc<Profile>,
    config: Arc<CounterConfig<'static>>,
    agent: Agent,
    pub packets: ProfilePackets,
}

impl CounterProfile {
    /// Appends to `words` what the GPU last wrote.
    pub(super) fn read_words(&self, words: &mut Vec<u64>) -> Reading {
        let range = words.len()..words.len() + self.config.word_count();
        words.resize(range.end, 0);
        self.profile.copy_output(&mut words[range.clone()])?;
        // Another tool may change the state at any time.
        let is_ready = read_power_state(&self.agent) == PowerState::Ready;
        Ok((range, if is_ready { Doubts::empty() } else { Doubts::POWER_STATE }))
    }
}

impl Drop for CounterProfile {
    fn drop(&mut self) {
        let _ = self.counters.destroy_profile(self.id);
    }
}

pub(super) struct ProfileCache {
    gpu: GpuId,
    profiles: Mutex<Vec<Arc<CounterProfile>>>,
}

pub(super) fn get_profile_cache(gpu: GpuId) -> &'static ProfileCache {
    let mut caches = lock(&CACHES);
    if let Some(cache) = caches.iter().find(|cache| cache.gpu == gpu) {
        return cache;
    }
    let cache = Box::leak(Box::new(ProfileCache { gpu, profiles: Mutex::default() }));
    caches.push(cache);
    cache
}

pub(crate) fn add_preloaded_configs(configs: &[Arc<CounterConfig<'static>>]) {
    let mut preloaded = lock(&PRELOADED_CONFIGS);
    preloaded.retain(|config| config.strong_count() > 0);
    preloaded.extend(configs.iter().map(Arc::downgrade));
}

/// Drops the profiles that no packet refers to.
pub(super) fn clear_profile_caches() {
    for cache in &*lock(&CACHES) {
        lock(&cache.profiles).clear();
    }
}

impl ProfileCache {
    pub(super) fn preload_profiles(&self) {
        let configs = Vec::from_iter(lock(&PRELOADED_CONFIGS).iter().filter_map(Weak::upgrade));
        for config in configs.iter().filter(|config| config.gpu() == Some(self.gpu)) {
            // The first kernel that needs it tries again, and reports the error.
            let _ = self.get_profile(config);
        }
    }

    pub(super) fn get_profile(&self, config: &Arc<CounterConfig<'static>>) -> Result<Arc<CounterProfile>> {
        let find_profile = |profiles: &[Arc<CounterProfile>]| {
            profiles.iter().find(|profile| Arc::ptr_eq(&profile.config, config)).cloned()
        };
        let profiles = lock(&self.profiles);
        if let Some(profile) = find_profile(&profiles) {
            return Ok(profile);
        }
        let counters = profiles.first().map_or_else(create_counters, |profile| Arc::clone(&profile.counters));
        // Loading aqlprofile takes the dynamic loader's lock, whose holder may be about to need this one.
        drop(profiles);
        let created = Arc::new(run_on_large_stack(|| self.create_profile(counters, config))?);

        let mut profiles = lock(&self.profiles);
        // A config that only its profile still holds will never be requested again.
        profiles.retain(|profile| Arc::strong_count(&profile.config) > 1);
        Ok(find_profile(&profiles).unwrap_or_else(|| Arc::clone(profiles.push_mut(created))))
    }

    fn create_profile(&self, counters: Arc<Counters>, config: &Arc<CounterConfig<'static>>) -> Result<CounterProfile> {
        let agents = get_hooks().and_then(|hooks| lock(&hooks.attached_agents).clone()).ok_or(ErrorKind::NotLoaded)?;
        let agent = agents.into_iter().find(|agent| agent.gpu_id == Some(self.gpu)).ok_or(ErrorKind::AgentNotFound)?;
        let id = counters.create_profile(self.gpu, &agent, config.events())?;
        let profile = counters.get_profile(id)?;
        Ok(CounterProfile { packets: profile.get_packets(), counters, id, profile, config: Arc::clone(config), agent })
    }
}
