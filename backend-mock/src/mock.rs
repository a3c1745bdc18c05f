//! The mock's shared state, and its handle.

use alloc::collections::BTreeMap;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::fmt;

use rocscope_core::backend::Capabilities;
use rocscope_core::summary::Totals;
use rocscope_core::{Agent, Backend, ClockOffsets, ErrorKind, GpuId, PageSize, Result, Timestamp, Version};

use crate::KernelTotals;
use crate::calls::CallLog;
use crate::counters::Counters;
use crate::driver::Driver;
use crate::runtime::Runtime;
use crate::streams::Streams;
use crate::sync::{Mutex, MutexGuard, lock};
use crate::timeline::Timeline;

/// The clock starts an hour after boot, so that lines have the length of real ones.
const START_NS: u64 = 3_600_000_000_000;

/// The clock starts at 2026-01-01 00:00 UTC.
const START_SINCE_1970_NS: i64 = 1_767_225_600_000_000_000;

/// A machine with AMD GPUs that a test scripts.
///
/// A clone is a handle to the same machine: give one to the code under test, and keep one to script and inspect it.
#[derive(Clone)]
pub struct Mock {
    pub(crate) shared: Arc<Shared>,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Settings {
    pub(crate) driver: Driver,
    pub(crate) max_read_size: Option<usize>,
    pub(crate) streams_per_gpu: usize,
    pub(crate) capabilities: Capabilities,
}

pub(crate) struct Shared {
    pub(crate) settings: Settings,
    pub(crate) agents: Vec<Agent>,
    pub(crate) gpus: Vec<GpuId>,
    state: Mutex<State>,
    #[cfg(feature = "std")]
    pub(crate) changed: std::sync::Condvar,
    #[cfg(all(feature = "std", unix))]
    pub(crate) pipe: std::sync::OnceLock<(std::io::PipeReader, std::io::PipeWriter)>,
}

pub(crate) struct State {
    pub(crate) now: u64,
    pub(crate) driver: Driver,
    pub(crate) streams: Streams,
    pub(crate) timeline: Timeline,
    pub(crate) totals: Totals,
    pub(crate) kernel_totals: BTreeMap<&'static str, KernelTotals>,
    pub(crate) runtime: Runtime,
    pub(crate) calls: CallLog,
    pub(crate) counters: Counters,
    #[cfg(feature = "std")]
    pub(crate) waiters: Waiters,
}

#[cfg(feature = "std")]
#[derive(Default)]
pub(crate) struct Waiters {
    pub(crate) count: usize,
    pub(crate) is_woken: bool,
    /// Whether the pipe contains its one byte.
    #[cfg(unix)]
    pub(crate) is_pipe_readable: bool,
}

impl Mock {
    /// Returns the ids of the GPUs, in the order of their nodes.
    pub fn gpus(&self) -> &[GpuId] {
        &self.shared.gpus
    }

    /// Returns the id of the GPU with `index`, which counts from 0.
    ///
    /// # Panics
    /// If the machine has no such GPU.
    pub fn gpu(&self, index: usize) -> GpuId {
        self.gpus()[index]
    }

    pub(crate) fn from_parts(settings: Settings, agents: Vec<Agent>, fifo_bytes: usize) -> Self {
        let gpus: Vec<_> = agents.iter().filter_map(|agent| agent.gpu_id).collect();
        let state = Mutex::new(State {
            now: START_NS,
            driver: settings.driver,
            streams: Streams::new(gpus.len(), fifo_bytes),
            timeline: Timeline::new(),
            totals: Totals::default(),
            kernel_totals: BTreeMap::new(),
            runtime: Runtime::new(),
            calls: CallLog::new(),
            counters: Counters::new(gpus.len()),
            #[cfg(feature = "std")]
            waiters: Default::default(),
        });
        let shared = Shared {
            settings,
            agents,
            gpus,
            state,
            #[cfg(feature = "std")]
            changed: Default::default(),
            #[cfg(all(feature = "std", unix))]
            pipe: Default::default(),
        };
        Self { shared: Arc::new(shared) }
    }

    /// Returns the index of `gpu` in [`gpus`](Self::gpus), which identifies it within this crate.
    pub(crate) fn get_gpu_index(&self, gpu: GpuId) -> Result<usize> {
        Ok(self.gpus().iter().position(|&other| other == gpu).ok_or(ErrorKind::AgentNotFound)?)
    }

    pub(crate) fn lock(&self) -> MutexGuard<'_, State> {
        lock(&self.shared.state)
    }

    /// Runs `modify` under the lock, and then notifies the waiting threads if a stream is readable.
    pub(crate) fn modify_state<T>(&self, modify: impl FnOnce(&mut State) -> T) -> T {
        let mut state = self.lock();
        let result = modify(&mut state);
        #[cfg(feature = "std")]
        self.notify_waiters(&mut state);
        result
    }
}

impl fmt::Debug for Mock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Mock").field("gpus", &self.gpus()).field("now", &self.now()).finish_non_exhaustive()
    }
}

impl Backend for Mock {
    fn agents(&self) -> &[Agent] {
        &self.shared.agents
    }

    fn now(&self) -> Timestamp {
        Timestamp(self.lock().now)
    }

    fn capabilities(&self) -> Capabilities {
        self.shared.settings.capabilities
    }

    fn is_simulated(&self) -> bool {
        true
    }

    fn clock_offsets(&self) -> ClockOffsets {
        ClockOffsets { monotonic_ns: 0, realtime_ns: START_SINCE_1970_NS - START_NS as i64 }
    }

    fn page_size(&self) -> PageSize {
        self.shared.settings.driver.page_size
    }

    fn driver_version(&self) -> Option<Version> {
        Some(self.shared.settings.driver.get_version())
    }
}
