//! The device counting service of one context, over all its GPUs.

use alloc::vec::Vec;
use core::mem;

use super::device::{DeviceCounting, Mode};
use super::gpu_session::GpuSession;
use super::values::{Config, ValueBuffer};
use crate::counters::CounterDevice;
use crate::record::CounterValue;
use crate::sync::{Guard, Monitor};
use crate::{Agent, Buffer, Error, ErrorKind, GpuId, Result};

pub(crate) struct DeviceCounter {
    pub(crate) gpus: Vec<GpuId>,
    pub(crate) buffer: Option<Buffer>,
    /// The maximum number of values in a sample.
    pub(crate) max_value_count: usize,
    configs: Vec<Config>,
    mode: Mode,
    state: Monitor<State>,
}

#[derive(Default)]
struct State {
    /// Empty while the context is stopped.
    sessions: Vec<GpuSession>,
    value_buffer: ValueBuffer,
    /// The user data of a sample that was begun.
    pending_user_data: Option<u64>,
}

impl DeviceCounter {
    pub(crate) fn new(DeviceCounting { configs, buffer, mode }: DeviceCounting, agents: &[Agent]) -> Result<Self> {
        let get_gpu_configs = |gpu| configs.iter().filter(move |config| config.gpu() == Some(gpu));
        let gpus: Vec<_> =
            agents.iter().filter_map(|agent| agent.gpu_id).filter(|&gpu| get_gpu_configs(gpu).count() > 0).collect();
        if configs.is_empty() {
            return Err(Error::new(ErrorKind::InvalidArgument, "device counting needs a counter config"));
        }
        if gpus.iter().flat_map(|&gpu| get_gpu_configs(gpu)).count() < configs.len() {
            return Err(Error::new(ErrorKind::AgentNotFound, "a counter config was made for another GPU"));
        }
        let max_value_count =
            gpus.iter().filter_map(|&gpu| get_gpu_configs(gpu).map(|config| config.get_value_count()).max()).sum();
        Ok(Self { gpus, buffer, max_value_count, configs, mode, state: Monitor::new(State::default()) })
    }

    pub(crate) fn start(&self, device: &dyn CounterDevice) -> Result<()> {
        let mut state = self.state.lock();
        for &gpu in &self.gpus {
            match GpuSession::start(device, gpu, &self.configs, self.mode) {
                Ok(session) => state.sessions.push(session),
                Err(error) => {
                    _ = state.stop(device);
                    return Err(error);
                }
            }
        }
        Ok(())
    }

    pub(crate) fn stop(&self, device: &dyn CounterDevice) -> Result<()> {
        self.state.lock().stop(device)
    }

    pub(crate) fn next_window(&self, device: &dyn CounterDevice) -> Result<()> {
        if !self.mode.windowed {
            return Err(Error::new(ErrorKind::InvalidArgument, "the device counting service is not windowed"));
        }
        for session in &mut self.lock_idle_state()?.sessions {
            if session.needs_windows() {
                session.read_registers(device)?;
            }
        }
        Ok(())
    }

    pub(crate) fn sample(&self, device: &dyn CounterDevice, user_data: u64) -> Result<()> {
        let buffer = self.get_buffer()?;
        let mut state = self.lock_idle_state()?;
        for session in &mut state.sessions {
            session.read_registers(device)?;
        }
        self.deliver_sample(state, device, user_data, buffer)
    }

    pub(crate) fn sample_into<'v>(
        &self,
        device: &dyn CounterDevice,
        user_data: u64,
        values: &'v mut [CounterValue],
    ) -> Result<&'v [CounterValue]> {
        if values.len() < self.max_value_count {
            return Err(Error::new(ErrorKind::OutOfResources, "`values` is shorter than `sample_len`"));
        }
        let mut state = self.lock_idle_state()?;
        for session in &mut state.sessions {
            session.read_registers(device)?;
        }
        state.evaluate_sample(device, user_data)?;
        let values = &mut values[..state.value_buffer.values.len()];
        values.copy_from_slice(&state.value_buffer.values);
        Ok(values)
    }

    pub(crate) fn begin_sample(&self, device: &dyn CounterDevice, user_data: u64) -> Result<()> {
        self.get_buffer()?;
        let mut state = self.lock_idle_state()?;
        // If this fails on one GPU, the next call keeps the reads that have begun.
        for session in &mut state.sessions {
            session.begin_read(device)?;
        }
        state.pending_user_data = Some(user_data);
        Ok(())
    }

    pub(crate) fn finish_sample(&self, device: &dyn CounterDevice) -> Result<bool> {
        let buffer = self.get_buffer()?;
        let mut state = self.lock_running_state()?;
        let user_data = state.pending_user_data.ok_or(Error::new(ErrorKind::InvalidArgument, "no sample was begun"))?;
        let mut is_complete = true;
        for session in &mut state.sessions {
            is_complete &= session.finish_read(device)?;
        }
        if !is_complete {
            return Ok(false);
        }
        state.pending_user_data = None;
        self.deliver_sample(state, device, user_data, buffer)?;
        Ok(true)
    }

    fn deliver_sample(
        &self,
        mut state: Guard<'_, State>,
        device: &dyn CounterDevice,
        user_data: u64,
        buffer: &Buffer,
    ) -> Result<()> {
        state.evaluate_sample(device, user_data)?;
        // A push may wait or run a callback, so the lock is released during it.
        let values = mem::take(&mut state.value_buffer.values);
        drop(state);
        // Every value is pushed even after a failure, so that the buffer counts each lost record.
        let mut result = Ok(());
        for &value in &values {
            result = result.and(buffer.push(&value.into()));
        }
        self.state.lock().value_buffer.values = values;
        result
    }

    fn get_buffer(&self) -> Result<&Buffer> {
        self.buffer.as_ref().ok_or(Error::new(ErrorKind::InvalidArgument, "the device counting service has no buffer"))
    }

    fn lock_running_state(&self) -> Result<Guard<'_, State>> {
        let state = self.state.lock();
        if state.sessions.is_empty() {
            return Err(ErrorKind::ContextNotStarted.into());
        }
        Ok(state)
    }

    fn lock_idle_state(&self) -> Result<Guard<'_, State>> {
        let state = self.lock_running_state()?;
        if state.pending_user_data.is_some() {
            return Err(Error::new(ErrorKind::Busy, "a sample was begun and not finished"));
        }
        Ok(state)
    }
}

impl State {
    fn stop(&mut self, device: &dyn CounterDevice) -> Result<()> {
        self.pending_user_data = None;
        let mut result = Ok(());
        for session in self.sessions.drain(..) {
            result = result.and(session.stop(device));
        }
        result
    }

    fn evaluate_sample(&mut self, device: &dyn CounterDevice, user_data: u64) -> Result<()> {
        self.value_buffer.values.clear();
        for session in &mut self.sessions {
            session.append_values(device, user_data, &mut self.value_buffer)?;
        }
        // This follows the first loop, so that one GPU's failure leaves the counts of the others for the next sample.
        for session in &mut self.sessions {
            session.prepare_next_sample(device);
        }
        Ok(())
    }
}
