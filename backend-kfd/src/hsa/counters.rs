//! The state of counter collection. The libraries are loaded when the first profile is created.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::ffi::c_void;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, RwLock, RwLockWriteGuard};
use std::{mem, process};

use rocscope_core::counters::{GpuShape, HardwareEvent, ProfileId, check_firmware};
use rocscope_core::{Agent, Error, ErrorKind, GpuId, Result};

use super::aqlprofile::{Aqlprofile, Builder};
use super::lock::Locks;
use super::memory::Allocator;
use super::profile::Profile;
use super::runtime::{Api, Runtime};
use super::sampler::Sampler;
use crate::sync::lock;

const PROFILE_NOT_FOUND: Error = Error::new(ErrorKind::InvalidArgument, "no profile has this id");

/// The profiles, queues and profiler locks of one backend.
#[derive(Debug)]
pub(crate) struct Counters {
    /// Starts, reads and stops take the read lock, so that a wait for one GPU does not block another.
    state: RwLock<State>,
    locks: Mutex<Locks>,
    /// The program's runtime, between `OnLoad` and `OnUnload`. It is outside `state` because `hsa_init` calls `OnLoad`.
    attached_api: Mutex<Option<Api>>,
    /// A forked child inherits this struct, but none of the queues and locks.
    owner_pid: u32,
}

#[derive(Debug, Default)]
struct State {
    gpus: BTreeMap<GpuId, GpuState>,
    profiles: BTreeMap<ProfileId, (GpuId, Arc<Profile>)>,
    libraries: Option<(Arc<Runtime>, Aqlprofile)>,
    next_profile_id: u32,
}

#[derive(Debug)]
struct GpuState {
    sampler: Mutex<Sampler>,
    builder: Builder,
}

impl Default for Counters {
    fn default() -> Self {
        Self {
            state: RwLock::default(),
            locks: Mutex::default(),
            attached_api: Mutex::default(),
            owner_pid: process::id(),
        }
    }
}

impl Counters {
    /// Uses the program's runtime from now on, without initializing it. Call this from `OnLoad`.
    ///
    /// # Safety
    /// `lookup` must return null or the runtime's function with that name, and `OnUnload` must call
    /// [`detach_runtime`](Self::detach_runtime).
    pub(crate) unsafe fn attach_runtime(&self, lookup: impl Fn(&str) -> *const c_void) -> Result<()> {
        // SAFETY: the caller guarantees the validity of `lookup`.
        *lock(&self.attached_api) = Some(unsafe { Api::resolve_functions(lookup) }?);
        Ok(())
    }

    /// Destroys every profile before the program's runtime shuts down. None of their packets may be pending.
    pub(crate) fn detach_runtime(&self) {
        *lock(&self.attached_api) = None;
        let mut state = self.lock_for_writing();
        *state = State { next_profile_id: state.next_profile_id, ..State::default() };
    }

    fn lock_for_writing(&self) -> RwLockWriteGuard<'_, State> {
        self.state.write().unwrap_or_else(PoisonError::into_inner)
    }

    fn check_owner(&self) -> Result<()> {
        if self.owner_pid != process::id() {
            let message = "after a fork, only the parent can use the backend's counters";
            return Err(Error::new(ErrorKind::NotSupported, message));
        }
        Ok(())
    }

    /// Returns the profiler locks. Fails in a forked child.
    pub(crate) fn get_locks(&self) -> Result<MutexGuard<'_, Locks>> {
        self.check_owner()?;
        Ok(lock(&self.locks))
    }

    fn load_libraries(&self) -> Result<(Arc<Runtime>, Aqlprofile)> {
        let attached_api = *lock(&self.attached_api);
        let api = attached_api.map_or_else(Api::load, Ok)?;
        let aqlprofile = Aqlprofile::load(api.hsa_init as _)?;
        let runtime = if attached_api.is_some() {
            // SAFETY: `detach_runtime` drops an attached runtime before it shuts down.
            unsafe { Runtime::from_initialized(api) }
        } else {
            Runtime::initialize(api)?
        };
        Ok((Arc::new(runtime), aqlprofile))
    }

    pub(crate) fn create_profile(&self, gpu: GpuId, agent: &Agent, events: &[HardwareEvent]) -> Result<ProfileId> {
        self.check_owner()?;
        let shape = get_counter_shape(agent)?;
        shape.check(events)?;
        let State { gpus, profiles, libraries, next_profile_id } = &mut *self.lock_for_writing();
        let (runtime, aqlprofile) = match libraries {
            Some(libraries) => libraries,
            none => none.insert(self.load_libraries()?),
        };
        let GpuState { builder, .. } = match gpus.entry(gpu) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                let hsa_agent = runtime.find_gpu(gpu)?;
                let builder = aqlprofile.create_builder(runtime, agent, Allocator::new(runtime, hsa_agent)?)?;
                entry.insert(GpuState { sampler: Mutex::new(Sampler::new(runtime, hsa_agent)), builder })
            }
        };
        let profile = Arc::new(Profile::new(runtime, builder, &shape, events)?);
        let id = ProfileId(*next_profile_id);
        *next_profile_id = next_profile_id.checked_add(1).ok_or(ErrorKind::OutOfResources)?;
        profiles.insert(id, (gpu, profile));
        Ok(id)
    }

    /// The profile's buffers stay allocated until the result is dropped.
    pub(super) fn get_profile(&self, id: ProfileId) -> Result<Arc<Profile>> {
        self.with_profile(id, |_, profile| Ok(Arc::clone(profile)))
    }

    pub(crate) fn destroy_profile(&self, id: ProfileId) -> Result<()> {
        let stop_result = self.with_profile(id, |sampler, profile| Ok(lock(sampler).release_profile(profile)))?;
        let State { gpus, profiles, .. } = &mut *self.lock_for_writing();
        let (gpu, profile) = profiles.remove(&id).ok_or(PROFILE_NOT_FOUND)?;
        if let Some(GpuState { sampler, .. }) = gpus.get(&gpu) {
            // The stop above blocked no other GPU. This one handles a start by another thread since then.
            let mut sampler = lock(sampler);
            sampler.release_profile(&profile)?;
            if profiles.values().all(|&(other, _)| other != gpu) {
                sampler.release_queue();
            }
        }
        stop_result
    }

    /// Calls `action` with the profile `id` and the sampler of its GPU.
    pub(crate) fn with_profile<T>(
        &self,
        id: ProfileId,
        action: impl FnOnce(&Mutex<Sampler>, &Arc<Profile>) -> Result<T>,
    ) -> Result<T> {
        self.check_owner()?;
        let state = self.state.read().unwrap_or_else(PoisonError::into_inner);
        let (gpu, profile) = state.profiles.get(&id).ok_or(PROFILE_NOT_FOUND)?;
        action(&state.gpus.get(gpu).ok_or(PROFILE_NOT_FOUND)?.sampler, profile)
    }
}

impl Drop for Counters {
    fn drop(&mut self) {
        if self.check_owner().is_err() {
            mem::forget((mem::take(&mut self.state), mem::take(&mut self.locks)));
        }
    }
}

/// Returns the counter topology of `gpu`. Fails if its firmware makes counting unsafe.
pub(crate) fn get_counter_shape(gpu: &Agent) -> Result<GpuShape> {
    check_firmware(gpu)?;
    GpuShape::of(gpu)
}
