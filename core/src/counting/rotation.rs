//! Choosing which kernels to count, and with which pass.

use alloc::boxed::Box;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::fmt;
use core::ops::RangeInclusive;
use core::sync::atomic::Ordering::Relaxed;

use hashbrown::HashMap;

use super::collectives::is_collective;
use super::dispatch::DispatchRequest;
use super::values::Config;
use crate::counters::CounterConfig;
use crate::sync::Monitor;
use crate::{GpuId, KernelId};

type NameFilter = Box<dyn Fn(&str) -> bool + Send + Sync>;

/// Selects configs for [`count_dispatches`](crate::ContextBuilder::count_dispatches): each kernel's dispatches use
/// their GPU's passes in round-robin order. Kernels on a GPU with no pass are skipped.
///
/// Collectives, such as RCCL's kernels, cannot run alone. They are skipped too, each with a loss record, unless
/// [`kernels`](Self::kernels) selects them.
///
/// ```
/// use rocscope_backend_mock::{Kernel, Mock};
/// use rocscope_core::Profiler;
/// use rocscope_core::counters::{Catalogue, CounterConfig, GpuShape};
/// use rocscope_core::counting::Rotation;
///
/// let profiler = Profiler::new(Mock::new());
/// let gpu = &profiler.agents()[1];
/// let catalogue = Catalogue::built_in(gpu.arch().unwrap())?;
/// let config = CounterConfig::new(&catalogue, gpu, &GpuShape::of(gpu)?, ["SQ_WAVES_sum"])?;
/// let rotation = Rotation::new([config]).kernels(|name| name.contains("gemm"));
///
/// let (sender, waves) = std::sync::mpsc::channel();
/// let context = profiler.context().count_dispatches(
///     move |request| rotation.pick(request),
///     move |_, values| sender.send(values.map(|values| values[0].value)).unwrap(),
/// );
/// context.start()?;
/// profiler.backend().dispatch(&Kernel::new("sgemm").grid([1024, 1, 1]))?;
/// assert_eq!(waves.try_recv()?, Ok(16.0));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[must_use]
pub struct Rotation {
    passes: Vec<Config>,
    name_filter: Option<NameFilter>,
    iterations: Option<Vec<RangeInclusive<u64>>>,
    dispatch_indices: Monitor<HashMap<(GpuId, KernelId), usize>>,
}

impl Rotation {
    /// Counts every kernel with these configs, each on the GPU that it was made for.
    pub fn new(passes: impl IntoIterator<Item = impl Into<Arc<CounterConfig<'static>>>>) -> Self {
        let passes = passes.into_iter().map(Into::into).collect();
        Self { passes, name_filter: None, iterations: None, dispatch_indices: Monitor::new(HashMap::new()) }
    }

    /// Counts only the kernels whose demangled name `filter` accepts.
    pub fn kernels(self, filter: impl Fn(&str) -> bool + Send + Sync + 'static) -> Self {
        Self { name_filter: Some(Box::new(filter)), ..self }
    }

    /// Counts only these dispatches of each kernel. The first is 1.
    pub fn iterations(self, ranges: impl IntoIterator<Item = RangeInclusive<u64>>) -> Self {
        Self { iterations: Some(ranges.into_iter().collect()), ..self }
    }

    /// Returns the config for a dispatch, or `None` to skip it.
    pub fn pick(&self, request: &DispatchRequest<'_>) -> Option<Arc<CounterConfig<'static>>> {
        let DispatchRequest { launch, kernel, iteration, .. } = request;
        let is_in_range =
            self.iterations.as_ref().is_none_or(|ranges| ranges.iter().any(|range| range.contains(iteration)));
        if !is_in_range || !self.name_filter.as_ref().is_none_or(|filter| filter(&kernel.name)) {
            return None;
        }
        if self.name_filter.is_none() && is_collective(&kernel.name) {
            request.is_skipped_collective.store(true, Relaxed);
            return None;
        }
        let dispatch_index = *self
            .dispatch_indices
            .lock()
            .entry((launch.gpu, launch.kernel))
            .and_modify(|dispatch_index| *dispatch_index += 1)
            .or_insert(0);
        let mut passes = self.passes.iter().filter(|config| config.gpu() == Some(launch.gpu));
        passes.nth(dispatch_index.checked_rem(passes.clone().count())?).cloned()
    }
}

impl fmt::Debug for Rotation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Rotation").field("passes", &self.passes.len()).finish_non_exhaustive()
    }
}
