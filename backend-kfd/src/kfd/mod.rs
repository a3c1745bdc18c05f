//! The backend type. The submodules add its methods for events, counters and tracing.

#[cfg(feature = "hsa")]
mod counters;
mod events;
mod launch;
#[cfg(feature = "hsa")]
mod tracing;
mod transfer;

use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock};

pub use launch::SpawnError;
use rocscope_core::backend::{Capabilities, Clock};
use rocscope_core::{Agent, Backend, ClockOffsets, GpuId, PageSize, Result, Timestamp, Version};

use crate::clock::HostClock;
use crate::driver::{Driver, LinuxDriver, get_event_capabilities};
use crate::pid_filter::PidFilter;
use crate::poller::Poller;
use crate::scope::Scope;
use crate::streams::Streams;
use crate::topology;

/// The backend for the machine that this process runs on.
///
/// Creating one reads only sysfs. `/dev/kfd` is first opened by [`connect`](Self::connect) or for the first stream. The
/// driver then lists the process as a user of the GPU until it exits, which prevents repartitioning the GPU and
/// unloading the driver. A long-lived monitor can avoid that by reading in a child process.
///
/// Its descriptor ([`AsFd`](std::os::fd::AsFd)) is readable while any stream has events, for `poll`, `epoll` or an
/// async runtime. It holds no descriptor until that one is requested, a stream is opened, or `wait` or `wake` is
/// called. Every descriptor is closed on `exec` and on drop.
///
/// The descriptors belong to the process that created them. A forked child may drop its copy of the backend, or of its
/// profiler, with no effect on the parent. Opening, changing or reading a stream there fails with
/// [`Conflict`](rocscope_core::ErrorKind::Conflict).
#[derive(Debug)]
pub struct Kfd {
    agents: Vec<Agent>,
    clock: HostClock,
    version: OnceLock<Version>,
    max_fifos_per_gpu: OnceLock<usize>,
    pid_filter: Option<PidFilter>,
    streams: Mutex<Streams>,
    poller: OnceLock<Poller>,
    scope: Scope,
    driver: Arc<dyn Driver>,
    #[cfg(feature = "hsa")]
    counters: Arc<crate::hsa::counters::Counters>,
}

/// The options of a [`Kfd`].
///
/// ```no_run
/// use rocscope_backend_kfd::{Kfd, Scope};
///
/// let kfd = Kfd::builder().scope(Scope::AllProcesses).build()?;
/// # Ok::<(), rocscope_core::Error>(())
/// ```
#[derive(Debug, Clone)]
#[must_use]
pub struct Builder {
    topology_root: PathBuf,
    scope: Scope,
}

impl Builder {
    /// Reads the agents from the directory `root` instead of [`topology::DEFAULT_ROOT`].
    pub fn topology(self, root: impl Into<PathBuf>) -> Self {
        Self { topology_root: root.into(), ..self }
    }

    /// Selects the processes whose events are received. The default is [`Scope::ThisProcess`].
    pub fn scope(self, scope: Scope) -> Self {
        Self { scope, ..self }
    }

    /// Reads the topology and checks the scope.
    ///
    /// # Errors
    /// [`NoDevice`](rocscope_core::ErrorKind::NoDevice) if the driver is not loaded, and the errors of
    /// [`topology::read_agents`] and [`Privileges::check`](crate::Privileges::check). An error of the topology has a
    /// [path](rocscope_core::Error::get_path) at or below its root, and no other error does.
    pub fn build(self) -> Result<Kfd> {
        Kfd::with_driver(topology::read_agents(&self.topology_root)?, self.scope, Arc::new(LinuxDriver))
    }
}

impl Kfd {
    /// Creates a backend that receives the events of this process. See [`Builder::build`].
    pub fn new() -> Result<Self> {
        Self::builder().build()
    }

    /// Returns a builder, which selects the scope and the topology.
    pub fn builder() -> Builder {
        Builder { topology_root: topology::DEFAULT_ROOT.into(), scope: Scope::default() }
    }

    pub(crate) fn with_driver(agents: Vec<Agent>, scope: Scope, driver: Arc<dyn Driver>) -> Result<Self> {
        driver.get_privileges().check(scope)?;
        Ok(Self {
            agents,
            clock: HostClock::new(),
            version: OnceLock::new(),
            max_fifos_per_gpu: OnceLock::new(),
            pid_filter: if let Scope::Process(pid) = scope { Some(PidFilter::new(pid)?) } else { None },
            streams: Mutex::new(Streams::new()),
            poller: OnceLock::new(),
            scope,
            driver,
            #[cfg(feature = "hsa")]
            counters: crate::hsa::tracing::create_counters(),
        })
    }

    /// Opens `/dev/kfd` and queries the driver's version, which makes [`capabilities`](Backend::capabilities) exact.
    ///
    /// # Errors
    /// [`NoDevice`](rocscope_core::ErrorKind::NoDevice),
    /// [`PermissionDenied`](rocscope_core::ErrorKind::PermissionDenied), or [`Busy`](rocscope_core::ErrorKind::Busy)
    /// during a GPU reset.
    pub fn connect(&self) -> Result<Version> {
        if let Some(&version) = self.version.get() {
            return Ok(version);
        }
        let version = self.driver.get_version()?;
        Ok(*self.version.get_or_init(|| version))
    }

    fn list_gpus(&self) -> impl Iterator<Item = GpuId> {
        self.agents.iter().filter_map(|agent| agent.gpu_id)
    }
}

impl Backend for Kfd {
    fn agents(&self) -> &[Agent] {
        &self.agents
    }

    #[inline]
    fn now(&self) -> Timestamp {
        self.clock.get_timestamp()
    }

    /// Until the driver's version is known, the newest version is assumed.
    fn capabilities(&self) -> Capabilities {
        if self.list_gpus().next().is_none() {
            return Capabilities::empty();
        }
        let mut capabilities = get_event_capabilities(self.driver_version().unwrap_or(Version::new(u32::MAX, 0, 0)));
        if self.driver.get_privileges().check(Scope::AllProcesses).is_err() {
            capabilities.remove(Capabilities::ALL_PROCESSES);
        }
        if cfg!(feature = "hsa") {
            capabilities.insert(Capabilities::COUNTERS | Capabilities::TRACING);
        }
        capabilities
    }

    fn clock_offsets(&self) -> ClockOffsets {
        self.clock.measure_offsets()
    }

    fn page_size(&self) -> PageSize {
        PageSize::new(rustix::param::page_size() as u64).unwrap_or_default()
    }

    fn driver_version(&self) -> Option<Version> {
        self.version.get().copied()
    }
}
