//! Kernels, as a test describes them.

use alloc::borrow::Cow;
use core::time::Duration;

use rocscope_core::summary::{MigrationTotals, SpanTotals};
use rocscope_core::{GpuId, QueueId};

/// A kernel to [dispatch](crate::Mock::dispatch).
///
/// By default it has 1,048,576 work-items in workgroups of 256, and takes 100 µs on queue 1 of the first GPU.
#[derive(Debug, Clone, PartialEq, Eq)]
#[must_use]
pub struct Kernel {
    pub(crate) name: Cow<'static, str>,
    pub(crate) gpu: Option<GpuId>,
    pub(crate) queue: QueueId,
    pub(crate) grid: [u32; 3],
    pub(crate) workgroup: [u16; 3],
    pub(crate) duration: Duration,
}

impl Kernel {
    /// A kernel with this demangled name. Kernels with the same name have the same id.
    pub fn new(name: impl Into<Cow<'static, str>>) -> Self {
        let (grid, workgroup) = ([1 << 20, 1, 1], [256, 1, 1]);
        Self { name: name.into(), gpu: None, queue: QueueId(1), grid, workgroup, duration: Duration::from_micros(100) }
    }

    /// Sets the GPU that runs it.
    pub fn gpu(self, gpu: GpuId) -> Self {
        Self { gpu: Some(gpu), ..self }
    }

    /// Sets the queue that it is submitted to.
    pub fn queue(self, queue: QueueId) -> Self {
        Self { queue, ..self }
    }

    /// Sets the grid's size, in work-items.
    pub fn grid(self, grid: [u32; 3]) -> Self {
        Self { grid, ..self }
    }

    /// Sets a workgroup's size, in work-items.
    pub fn workgroup(self, workgroup: [u16; 3]) -> Self {
        Self { workgroup, ..self }
    }

    /// Sets its execution time.
    pub fn duration(self, duration: Duration) -> Self {
        Self { duration, ..self }
    }

    /// Returns the number of its waves. A workgroup at the grid's edge counts as a whole one.
    pub(crate) fn count_waves(&self, lanes: u64) -> u64 {
        let sizes = self.workgroup.map(|size| u64::from(size.max(1)));
        let groups = self.grid.iter().zip(sizes).map(|(&items, size)| u64::from(items).div_ceil(size));
        groups.fold(sizes.iter().product::<u64>().div_ceil(lanes.max(1)), u64::saturating_mul)
    }
}

/// The activity while the kernels of one name ran in a scenario. See [`Mock::kernel_totals`](crate::Mock::kernel_totals).
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct KernelTotals {
    /// The kernels themselves.
    pub dispatches: SpanTotals,
    /// The page faults of their process on their GPU.
    pub faults: SpanTotals,
    /// The migrations of their process to and from their GPU.
    pub migrations: MigrationTotals,
    /// The evictions of their process on their GPU.
    pub evictions: SpanTotals,
}
