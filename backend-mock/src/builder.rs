//! The configuration of a mock.

use alloc::vec;
use alloc::vec::Vec;

use rocscope_core::backend::{Capabilities, MAX_FIFO_BYTES};
use rocscope_core::events::Dialect;
use rocscope_core::{Agent, Family, NodeId, PageSize};

use crate::driver::Driver;
use crate::mock::Settings;
use crate::{Mock, Preset, presets};

/// The maximum node count that presets fill. The driver's own limit is 64.
const MAX_GPUS: usize = 4096;

/// Configures a [`Mock`]. By default it has one CPU, one MI300X and Linux 6.12's driver.
///
/// ```
/// use rocscope_backend_mock::{Mock, Preset};
/// use rocscope_core::Backend;
///
/// let mock = Mock::builder().gpus(Preset::Mi300x, 8).gpus(Preset::Radeon7900Xtx, 1).fifo_bytes(256).build();
/// assert_eq!(mock.agents().len(), 10);
/// assert_eq!(mock.agents()[1].compute_units(), Some(304));
/// ```
#[derive(Debug, Clone)]
#[must_use]
pub struct Builder {
    agents: Option<Vec<Agent>>,
    fifo_bytes: Option<usize>,
    settings: Settings,
}

impl Default for Builder {
    fn default() -> Self {
        let settings = Settings {
            driver: Driver { dialect: Dialect::LINUX_6_12, page_size: PageSize::DEFAULT },
            max_read_size: None,
            streams_per_gpu: Family::ALL.len(),
            capabilities: Capabilities::all(),
        };
        Self { agents: None, fifo_bytes: None, settings }
    }
}

impl Builder {
    /// Adds GPUs, up to 4,096 nodes in all. The first call replaces the default GPU, so 0 gives a machine with none.
    pub fn gpus(mut self, preset: Preset, count: usize) -> Self {
        let agents = self.agents.get_or_insert_with(|| vec![presets::create_cpu()]);
        for node in agents.len()..agents.len().saturating_add(count).min(MAX_GPUS) {
            agents.push(preset.create_agent(NodeId(node as u32), node.saturating_sub(1) as u16));
        }
        self
    }

    /// Replaces all CPUs and GPUs, for example with those of a real machine or a recording.
    pub fn agents(self, agents: impl IntoIterator<Item = Agent>) -> Self {
        Self { agents: Some(agents.into_iter().collect()), ..self }
    }

    /// Sets the driver whose line format is written.
    pub fn dialect(mut self, dialect: Dialect) -> Self {
        self.settings.driver.dialect = dialect;
        self
    }

    /// Sets the size of each FIFO, clamped to between 256 and 8,192 bytes. The default is that of the dialect's driver.
    pub fn fifo_bytes(self, bytes: usize) -> Self {
        Self { fifo_bytes: Some(bytes.clamp(256, MAX_FIFO_BYTES)), ..self }
    }

    /// Limits each read to `bytes`, which splits lines at any offset. Such reads cannot detect a full FIFO.
    pub fn short_reads(mut self, bytes: usize) -> Self {
        self.settings.max_read_size = Some(bytes.max(1));
        self
    }

    /// Allows fewer than four streams on each GPU, as a process with few free descriptors does.
    pub fn streams_per_gpu(mut self, streams: usize) -> Self {
        self.settings.streams_per_gpu = streams.clamp(1, Family::ALL.len());
        self
    }

    /// Sets the unit of the addresses in the lines.
    pub fn page_size(mut self, page_size: PageSize) -> Self {
        self.settings.driver.page_size = page_size;
        self
    }

    /// Sets the capabilities that the backend reports. The default is all.
    pub fn capabilities(mut self, capabilities: Capabilities) -> Self {
        self.settings.capabilities = capabilities;
        self
    }

    /// Creates the mock.
    pub fn build(self) -> Mock {
        let builder = if self.agents.is_some() { self } else { self.gpus(Preset::Mi300x, 1) };
        let fifo_bytes = builder.fifo_bytes.unwrap_or(builder.settings.driver.get_fifo_size());
        Mock::from_parts(builder.settings, builder.agents.unwrap_or_default(), fifo_bytes)
    }
}

impl Mock {
    /// Creates an idle machine with one MI300X.
    pub fn new() -> Self {
        Self::builder().build()
    }

    /// Returns a builder for any other machine.
    pub fn builder() -> Builder {
        Builder::default()
    }
}

impl Default for Mock {
    fn default() -> Self {
        Self::new()
    }
}
