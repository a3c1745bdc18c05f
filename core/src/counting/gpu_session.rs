//! The state of device counting on one GPU.

use alloc::sync::Arc;
use alloc::vec::Vec;
use core::mem;

use super::device::Mode;
use super::values::{Config, ValueBuffer};
use crate::counters::{CounterDevice, LockState, PowerState, ProfileId, Saturation};
use crate::record::{CounterValue, Doubts};
use crate::{Error, ErrorKind, GpuId, Result, Timestamp};

/// The profiles and the running totals of one GPU, from the start of counting to its stop.
pub(super) struct GpuSession {
    gpu: GpuId,
    mode: Mode,
    passes: Vec<(Config, ProfileId)>,
    pass_index: usize,
    doubts: Doubts,
    /// The result of the last query of the power state.
    is_power_unstable: bool,
    words: Vec<u64>,
    /// The previous reading, or zeros after a restart.
    previous_words: Vec<u64>,
    /// The counts between `start_time` and `read_time`.
    sums: Vec<u64>,
    saturation: Saturation,
    start_time: Timestamp,
    read_time: Timestamp,
    is_reading: bool,
    /// Whether the last read was asynchronous, so that the registers have not been restarted since.
    needs_restart: bool,
    /// The error from starting the next pass after the last sample.
    pass_switch_error: Option<Error>,
}

impl GpuSession {
    /// On failure, everything is released.
    pub(super) fn start(device: &dyn CounterDevice, gpu: GpuId, configs: &[Config], mode: Mode) -> Result<Self> {
        let configs = configs.iter().filter(|config| config.gpu() == Some(gpu));
        let zeros = alloc::vec![0; configs.clone().map(|config| config.word_count()).max().unwrap_or(0)];
        let mut doubts = Doubts::empty();
        doubts.set(Doubts::UNLOCKED, device.lock_counters(gpu)? != LockState::Held);
        let mut session = Self {
            gpu,
            mode,
            passes: Vec::new(),
            pass_index: 0,
            doubts,
            is_power_unstable: false,
            words: zeros.clone(),
            previous_words: zeros.clone(),
            sums: zeros,
            saturation: Saturation::default(),
            start_time: Timestamp(0),
            read_time: Timestamp(0),
            is_reading: false,
            needs_restart: false,
            pass_switch_error: None,
        };
        let prepare = || {
            for config in configs {
                session.passes.push((Arc::clone(config), device.create_profile(gpu, config.events())?));
            }
            session.begin_pass(device, 0)
        };
        match prepare() {
            Ok(()) => Ok(session),
            Err(error) => {
                let _ = session.stop(device);
                Err(error)
            }
        }
    }

    /// Destroys every profile and releases the lock, also after a failure, and returns the first error.
    pub(super) fn stop(self, device: &dyn CounterDevice) -> Result<()> {
        let mut result = Ok(());
        for &(_, profile) in &self.passes {
            result = result.and(device.destroy_profile(profile));
        }
        result.and(device.unlock_counters(self.gpu))
    }

    fn get_current_profile(&self) -> ProfileId {
        self.passes[self.pass_index].1
    }

    pub(super) fn needs_windows(&self) -> bool {
        self.mode.windowed && self.passes[self.pass_index].0.can_saturate()
    }

    pub(super) fn read_registers(&mut self, device: &dyn CounterDevice) -> Result<()> {
        self.retry_pass_switch(device)?;
        // A read is still pending if `begin_sample` failed on a later GPU.
        if !self.finish_read(device)? {
            return Err(Error::new(ErrorKind::Busy, "a read is in progress"));
        }
        device.read_profile(self.get_current_profile(), &mut self.words)?;
        self.read_time = device.now();
        self.needs_restart = false;
        self.accumulate_words();
        if self.needs_windows() {
            device.start_profile(self.get_current_profile())?;
            self.previous_words.fill(0);
        }
        Ok(())
    }

    pub(super) fn begin_read(&mut self, device: &dyn CounterDevice) -> Result<()> {
        self.retry_pass_switch(device)?;
        if !self.is_reading {
            device.begin_read(self.get_current_profile())?;
            // The registers are latched now, however late the words are fetched.
            self.is_reading = true;
            self.read_time = device.now();
        }
        Ok(())
    }

    /// Returns `true` if no read is in progress any more.
    pub(super) fn finish_read(&mut self, device: &dyn CounterDevice) -> Result<bool> {
        if self.is_reading && device.finish_read(self.get_current_profile(), &mut self.words)? {
            self.is_reading = false;
            self.needs_restart = self.needs_windows();
            self.accumulate_words();
        }
        Ok(!self.is_reading)
    }

    fn accumulate_words(&mut self) {
        self.saturation |= self.passes[self.pass_index].0.get_saturation(&self.words);
        for ((sum, previous_words), &word) in self.sums.iter_mut().zip(&mut self.previous_words).zip(&self.words) {
            *sum = sum.saturating_add(word.saturating_sub(mem::replace(previous_words, word)));
        }
    }

    /// Appends the values as of the last read.
    pub(super) fn append_values(
        &mut self,
        device: &dyn CounterDevice,
        user_data: u64,
        value_buffer: &mut ValueBuffer,
    ) -> Result<()> {
        // Another tool may have changed the power state since the start.
        self.is_power_unstable = device.power_state(self.gpu)? != PowerState::Ready;
        if self.is_power_unstable {
            self.doubts |= Doubts::POWER_STATE;
        }
        let template = CounterValue {
            start: self.start_time,
            end: self.read_time,
            gpu: self.gpu,
            doubts: self.doubts,
            user_data,
            ..CounterValue::default()
        };
        value_buffer.append(&self.passes[self.pass_index].0, &self.sums, self.saturation, template)
    }

    /// Prepares the next sample. The next sample returns any error from this, so that the current sample is not lost.
    pub(super) fn prepare_next_sample(&mut self, device: &dyn CounterDevice) {
        if self.passes.len() > 1 {
            self.pass_switch_error = self.switch_to_next_pass(device).err();
            return;
        }
        if self.mode.differences {
            self.reset_sums(self.read_time);
        }
        if self.needs_restart {
            // If this fails, the registers keep counting, and the next read includes those counts.
            let _ = self.read_registers(device);
        }
    }

    /// Retries a failed pass switch. Nothing has been counted since, so it returns that error instead of zeros.
    fn retry_pass_switch(&mut self, device: &dyn CounterDevice) -> Result<()> {
        let Some(error) = self.pass_switch_error.clone() else { return Ok(()) };
        self.switch_to_next_pass(device)?;
        self.pass_switch_error = None;
        Err(error)
    }

    fn switch_to_next_pass(&mut self, device: &dyn CounterDevice) -> Result<()> {
        device.stop_profile(self.get_current_profile())?;
        self.begin_pass(device, (self.pass_index + 1) % self.passes.len())
    }

    fn begin_pass(&mut self, device: &dyn CounterDevice, pass: usize) -> Result<()> {
        self.is_power_unstable = device.power_state(self.gpu)? != PowerState::Ready;
        device.start_profile(self.passes[pass].1)?;
        self.pass_index = pass;
        self.words.fill(0);
        self.previous_words.fill(0);
        self.reset_sums(device.now());
        Ok(())
    }

    fn reset_sums(&mut self, start_time: Timestamp) {
        self.sums.fill(0);
        self.doubts.set(Doubts::POWER_STATE, self.is_power_unstable);
        self.saturation = Saturation::default();
        self.start_time = start_time;
    }
}
