//! The CPUs and GPUs of a machine.

use core::fmt;

use crate::{Arch, GpuId, NodeId, Properties, Property, Text};

/// `HSA_CAP_SVMAPI_SUPPORTED` in Linux's `kfd_sysfs.h`.
const CAPABILITY_UNIFIED_MEMORY: u64 = 0x0800_0000;

values! {
    /// A node of the driver's topology: a CPU socket, a GPU, or a partition of a GPU.
    ///
    /// ```
    /// use rocscope_core::{Agent, GpuId, NodeId, Properties, Property};
    ///
    /// let properties = Properties::NONE
    ///     .with(Property::GfxTargetVersion, 90402)
    ///     .with(Property::SimdCount, 1216)
    ///     .with(Property::SimdPerCu, 4)
    ///     .with(Property::LocationId, 2561);
    /// let gpu = Agent::gpu(NodeId(2), GpuId(41657), properties);
    /// assert_eq!(gpu.arch().unwrap().to_string(), "gfx942");
    /// assert_eq!(gpu.compute_units(), Some(304));
    /// assert_eq!(gpu.pci().unwrap().to_string(), "0000:0a:00.1");
    /// ```
    pub struct Agent {
        /// The node's index in the topology.
        pub node: NodeId,
        /// Whether the agent is a CPU or a GPU.
        pub kind: AgentKind,
        /// The driver's GPU ID. It is `None` for a CPU, and for a GPU that the process's container cannot access.
        pub gpu_id: Option<GpuId>,
        /// The name that the driver reports, which is often empty or a placeholder.
        pub name: Text<64>,
        /// The other topology properties that the driver reports.
        pub properties: Properties,
    }

    /// The kind of an [`Agent`].
    #[cfg_attr(feature = "serde", serde(rename_all = "snake_case"))]
    pub enum AgentKind {
        /// A CPU socket or NUMA node.
        Cpu,
        /// A GPU or a GPU partition. An older APU, whose CPU and GPU are one node, is a GPU.
        Gpu,
    }

    /// The PCI address of a GPU. The partitions of one GPU differ only in `function`.
    #[derive(PartialOrd, Ord)]
    pub struct PciAddress {
        /// The PCI domain (segment) number.
        pub domain: u32,
        /// The bus number.
        pub bus: u8,
        /// The device number.
        pub device: u8,
        /// The function number.
        pub function: u8,
    }
}

impl Agent {
    /// Creates a CPU agent with an empty name.
    pub const fn cpu(node: NodeId, properties: Properties) -> Self {
        Self { node, kind: AgentKind::Cpu, gpu_id: None, name: Text::new(b""), properties }
    }

    /// Creates a GPU agent with an empty name.
    pub const fn gpu(node: NodeId, gpu_id: GpuId, properties: Properties) -> Self {
        Self { node, kind: AgentKind::Gpu, gpu_id: Some(gpu_id), name: Text::new(b""), properties }
    }

    /// Returns the GPU's architecture, or `None` for a CPU or if the kernel is too old to report it.
    pub fn arch(&self) -> Option<Arch> {
        Arch::from_target_version(self.get_gpu_property(Property::GfxTargetVersion)?)
    }

    /// Returns the GPU's PCI address. Unlike `node` and `gpu_id`, it is stable across reboots.
    pub fn pci(&self) -> Option<PciAddress> {
        let [bus, device_function] = u16::try_from(self.get_gpu_property(Property::LocationId)?).ok()?.to_be_bytes();
        let domain = self.properties.get(Property::Domain).unwrap_or(0).try_into().ok()?;
        Some(PciAddress { domain, bus, device: device_function >> 3, function: device_function & 7 })
    }

    /// Returns the number of compute units.
    pub fn compute_units(&self) -> Option<u64> {
        self.get_gpu_property(Property::SimdCount)?.checked_div(self.get_gpu_property(Property::SimdPerCu)?)
    }

    /// Whether the driver supports unified memory on this GPU.
    pub fn has_unified_memory(&self) -> Option<bool> {
        Some(self.get_gpu_property(Property::Capability)? & CAPABILITY_UNIFIED_MEMORY != 0)
    }

    /// Returns `None` for a CPU, whose node reports the GPU properties as zeros.
    fn get_gpu_property(&self, property: Property) -> Option<u64> {
        if self.kind == AgentKind::Gpu { self.properties.get(property) } else { None }
    }
}

impl fmt::Display for PciAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { domain, bus, device, function } = self;
        crate::text::write_padded(f, format_args!("{domain:04x}:{bus:02x}:{device:02x}.{function:x}"))
    }
}
