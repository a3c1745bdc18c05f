//! The device counting service, for a backend with a [`CounterDevice`].

use super::builder::check_buffer;
use super::service::Service;
use super::{ContextBuilder, ContextId, Profiler};
use crate::counters::CounterDevice;
use crate::counting::{DeviceCounter, DeviceCounting};
use crate::record::CounterValue;
use crate::{Buffer, GpuId, Result};

impl<B: CounterDevice> Service<B> for DeviceCounter {
    fn start(&self, backend: &B) -> Result<()> {
        DeviceCounter::start(self, backend)
    }

    fn stop(&self, backend: &B) -> Result<()> {
        DeviceCounter::stop(self, backend)
    }

    fn get_buffers(&self) -> &[Buffer] {
        self.buffer.as_slice()
    }

    fn get_claimed_gpus(&self) -> &[GpuId] {
        &self.gpus
    }
}

impl<B: CounterDevice> ContextBuilder<'_, B> {
    /// Counts all activity on the GPUs of `counting`'s configs, from the context's start. [`Profiler::sample`] reads the
    /// counters.
    #[doc(alias = "configure_device_counting_service")]
    pub fn count_device(self, counting: DeviceCounting) -> Self {
        self.apply_change(|builder| {
            if let Some(buffer) = &counting.buffer {
                check_buffer(buffer)?;
            }
            let resolver = builder.profiler.get_symbol_resolver();
            for config in &counting.configs {
                resolver.add_counter_symbols(config);
            }
            builder.add_service(DeviceCounter::new(counting, builder.profiler.agents())?)
        })
    }
}

impl<B: CounterDevice> Profiler<B> {
    /// Reads the context's counters into its buffer, waiting for the GPUs. Each record carries `user_data`.
    ///
    /// # Errors
    /// `ContextNotStarted`; `Busy` while a sample that was [begun](Self::begin_sample) is not finished;
    /// `InvalidArgument` if the service has no buffer; and the backend's.
    #[doc(alias = "sample_device_counting_service")]
    pub fn sample(&self, context: ContextId, user_data: u64) -> Result<()> {
        self.call_sampler(context, |sampler| sampler.sample(&self.backend, user_data))
    }

    /// Like [`sample`](Self::sample), but writes to `values` and returns the filled prefix. If `values` is shorter than
    /// [`sample_len`](Self::sample_len), it fails with `OutOfResources` and reads nothing.
    pub fn sample_into<'v>(
        &self,
        context: ContextId,
        user_data: u64,
        values: &'v mut [CounterValue],
    ) -> Result<&'v [CounterValue]> {
        self.call_sampler(context, |sampler| sampler.sample_into(&self.backend, user_data, values))
    }

    /// Returns the maximum number of values in one sample.
    pub fn sample_len(&self, context: ContextId) -> Result<usize> {
        self.call_sampler(context, |sampler| Ok(sampler.max_value_count))
    }

    /// Requests a sample from the GPUs, and does not wait for it.
    pub fn begin_sample(&self, context: ContextId, user_data: u64) -> Result<()> {
        self.call_sampler(context, |sampler| sampler.begin_sample(&self.backend, user_data))
    }

    /// Returns `false` while the requested sample is in progress, and then `true`, with its records in the buffer. It
    /// waits for a GPU only to restart its counters, when the service is windowed or has several passes.
    pub fn finish_sample(&self, context: ContextId) -> Result<bool> {
        self.call_sampler(context, |sampler| sampler.finish_sample(&self.backend))
    }

    /// Adds the registers to the 64-bit totals and zeroes them, with no sample. Call it every
    /// [`DeviceCounting::WINDOW`] between the samples of a [windowed](DeviceCounting::windowed) service.
    pub fn next_window(&self, context: ContextId) -> Result<()> {
        self.call_sampler(context, |sampler| sampler.next_window(&self.backend))
    }

    fn call_sampler<R>(&self, context: ContextId, action: impl FnOnce(&DeviceCounter) -> Result<R>) -> Result<R> {
        self.call_service(context, "the context has no device counting service", action)
    }
}
