//! The options for counting all work on a GPU.

use alloc::sync::Arc;
use alloc::vec::Vec;
use core::time::Duration;

use super::values::Config;
use crate::Buffer;
use crate::counters::CounterConfig;

/// The options of the device counting service. By default a sample has the totals since the start.
///
/// Several configs for one GPU are passes, as a [`Plan`](crate::counters::Plan) makes them. Each sample then
/// has the values of one pass since the previous sample, and starts the next pass.
///
/// ```
/// use rocscope_backend_mock::Mock;
/// use rocscope_core::Profiler;
/// use rocscope_core::counters::{Catalogue, CounterConfig, GpuShape};
/// use rocscope_core::counting::DeviceCounting;
///
/// let profiler = Profiler::new(Mock::new());
/// let gpu = &profiler.agents()[1];
/// let catalogue = Catalogue::built_in(gpu.arch().unwrap())?;
/// let config = CounterConfig::new(&catalogue, gpu, &GpuShape::of(gpu)?, ["GPU_UTIL"])?;
/// let context = profiler.context().count_device(DeviceCounting::new([config]).differences()).start()?;
///
/// profiler.backend().advance(std::time::Duration::from_millis(10));
/// let mut values = vec![Default::default(); profiler.sample_len(context)?];
/// assert_eq!(profiler.sample_into(context, 0, &mut values)?[0].value.round(), 80.0);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug, Clone)]
#[must_use]
pub struct DeviceCounting {
    pub(crate) configs: Vec<Config>,
    pub(crate) buffer: Option<Buffer>,
    pub(super) mode: Mode,
}

#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Mode {
    pub(super) differences: bool,
    pub(super) windowed: bool,
}

impl DeviceCounting {
    /// The maximum sampling window (25 ms) in which no 32-bit register saturates. The fastest reported saturation
    /// took 34 ms.
    pub const WINDOW: Duration = Duration::from_millis(25);

    /// Counts these configs, each on the GPU that it was made for.
    pub fn new(configs: impl IntoIterator<Item = impl Into<Arc<CounterConfig<'static>>>>) -> Self {
        Self { configs: configs.into_iter().map(Into::into).collect(), buffer: None, mode: Mode::default() }
    }

    /// Sets the buffer to which [`sample`](crate::Profiler::sample) writes its records.
    pub fn buffer(self, buffer: &Buffer) -> Self {
        Self { buffer: Some(buffer.clone()), ..self }
    }

    /// Makes each sample the difference from the previous sample.
    pub fn differences(mut self) -> Self {
        self.mode.differences = true;
        self
    }

    /// Prevents saturation at 32 bits: each sample and each [`next_window`](crate::Profiler::next_window)
    /// adds the registers to 64-bit totals and zeroes them. The lock stays held. Work in the microseconds
    /// between a read and the restart is not counted. Configs with no such registers are left running.
    pub fn windowed(mut self) -> Self {
        self.mode.windowed = true;
        self
    }
}
