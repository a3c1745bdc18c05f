//! The state of the mock's hardware counters.

mod profile;
mod rates;

use alloc::collections::BTreeMap;
use alloc::vec;
use alloc::vec::Vec;

use rocscope_core::counters::{LockState, PowerState, ProfileId};
use rocscope_core::{Error, ErrorKind, Result};

pub(crate) use self::profile::{Profile, Work};

const DEFAULT_LOAD_PERCENT: u8 = 80;

pub(crate) const NO_PROFILE: Error = Error::new(ErrorKind::InvalidArgument, "no such counter profile exists");
pub(crate) const READING: Error = Error::new(ErrorKind::Busy, "a read is pending");

#[derive(Clone, Copy)]
pub(crate) struct Running {
    pub(crate) profile: ProfileId,
    pub(crate) since: Work,
    /// The work that a pending read has latched, and whether `finish_read` has been called for it.
    pub(crate) latched: Option<(Work, bool)>,
}

#[derive(Clone)]
pub(crate) struct Gpu {
    pub(crate) work: Work,
    pub(crate) load_percent: u8,
    kernel_count: u32,
    pub(crate) power: PowerState,
    pub(crate) lock_result: LockState,
    pub(crate) is_locked: bool,
    pub(crate) running: Option<Running>,
}

impl Gpu {
    pub(crate) fn update_work(&mut self, now: u64) -> Work {
        let elapsed = u128::from(now - core::mem::replace(&mut self.work.at, now));
        if self.kernel_count > 0 {
            self.work.kernel_time += elapsed * 100;
        } else {
            self.work.load_time += elapsed * u128::from(self.load_percent);
        }
        self.work
    }

    pub(crate) fn begin_kernel(&mut self, now: u64, waves: u64) {
        self.update_work(now);
        self.work.kernel_waves += u128::from(waves);
        self.kernel_count += 1;
    }

    pub(crate) fn end_kernel(&mut self, now: u64) {
        self.update_work(now);
        self.kernel_count -= 1;
    }

    pub(crate) fn get_running_profile(&mut self, profile: ProfileId) -> Option<&mut Running> {
        self.running.as_mut().filter(|running| running.profile == profile)
    }

    pub(crate) fn get_readable_profile(&mut self, profile: ProfileId) -> Result<&mut Running> {
        let running = self.get_running_profile(profile).ok_or(ErrorKind::ContextNotStarted)?;
        if running.latched.is_some() { Err(READING) } else { Ok(running) }
    }
}

pub(crate) struct Counters {
    pub(crate) gpus: Vec<Gpu>,
    pub(crate) profiles: BTreeMap<ProfileId, Profile>,
    pub(crate) created_count: u32,
}

impl Counters {
    pub(crate) fn new(gpus: usize) -> Self {
        let gpu = Gpu {
            work: Work::default(),
            load_percent: DEFAULT_LOAD_PERCENT,
            kernel_count: 0,
            power: PowerState::Ready,
            lock_result: LockState::Held,
            is_locked: false,
            running: None,
        };
        Self { gpus: vec![gpu; gpus], profiles: BTreeMap::new(), created_count: 0 }
    }

    pub(crate) fn stop_profile(&mut self, id: ProfileId) -> Result<()> {
        let gpu_index = self.profiles.get(&id).ok_or(NO_PROFILE)?.gpu_index;
        if self.gpus[gpu_index].get_running_profile(id).is_some() {
            self.gpus[gpu_index].running = None;
        }
        Ok(())
    }
}
