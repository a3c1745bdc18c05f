//! GPUs with the properties that their drivers publish.

use rocscope_core::{Agent, GpuId, NodeId, Properties, Property, Text};

/// A GPU model for the mock.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Preset {
    /// An Instinct MI300X, not partitioned: gfx942, with 304 compute units on 8 dies.
    Mi300x,
    /// An Instinct MI210: gfx90a, with 104 compute units.
    Mi210,
    /// A Radeon RX 7900 XTX: gfx1100, with 96 compute units. Its counters saturate, and need a stable power state.
    Radeon7900Xtx,
}

const CPU_MHZ: u64 = 2750;

/// A column for each [`Preset`], in its order.
const PROPERTIES: &[(Property, [u64; 3])] = &[
    (Property::CpuCoresCount, [0; 3]),
    (Property::SimdCount, [1216, 416, 192]),
    (Property::MemBanksCount, [1; 3]),
    (Property::MaxWavesPerSimd, [8, 8, 16]),
    (Property::LdsSizeInKb, [64; 3]),
    (Property::GdsSizeInKb, [0; 3]),
    (Property::NumGws, [64; 3]),
    (Property::WaveFrontSize, [64, 64, 32]),
    (Property::ArrayCount, [32, 8, 12]),
    (Property::SimdArraysPerEngine, [1, 1, 2]),
    (Property::CuPerSimdArray, [10, 14, 8]),
    (Property::SimdPerCu, [4, 4, 2]),
    (Property::MaxSlotsScratchCu, [32; 3]),
    (Property::GfxTargetVersion, [90402, 90010, 110_000]),
    (Property::VendorId, [0x1002; 3]),
    (Property::DeviceId, [0x74a1, 0x740f, 0x744c]),
    (Property::NumSdmaEngines, [2; 3]),
    (Property::NumSdmaXgmiEngines, [14, 3, 0]),
    (Property::NumSdmaQueuesPerEngine, [8, 8, 6]),
    (Property::NumCpQueues, [24, 24, 8]),
    (Property::MaxEngineClkFcompute, [2100, 1700, 2482]),
    (Property::LocalMemSize, [0; 3]),
    (Property::FwVersion, [186, 92, 2140]),
    (Property::Capability, [0xac77_a280, 0x2c77_a280, 0x2807_a280]),
    (Property::DebugProp, [1511, 470, 1495]),
    (Property::SdmaFwVersion, [24, 9, 20]),
    (Property::NumXcc, [8, 1, 1]),
    (Property::MaxEngineClkCcompute, [CPU_MHZ; 3]),
];

impl Preset {
    /// Every preset.
    pub const ALL: &[Self] = &[Self::Mi300x, Self::Mi210, Self::Radeon7900Xtx];

    /// Returns the properties that the driver publishes for this model.
    pub fn properties(self) -> Properties {
        PROPERTIES.iter().map(|(property, values)| (*property, values[self as usize])).collect()
    }

    /// Creates the GPU with `gpu_index`, from which its id and PCI address are derived.
    pub(crate) fn create_agent(self, node: NodeId, gpu_index: u16) -> Agent {
        let index = u64::from(gpu_index);
        let properties = (self.properties())
            .with(Property::LocationId, (0x05 + index % 8 * 0x20) << 8)
            .with(Property::Domain, index / 8)
            .with(Property::DrmRenderMinor, 128 + index);
        // The driver's ids are 16-bit hashes. 65,521 is prime, so these are all different, and none is 0.
        let id = GpuId(1 + (45_990 + u32::from(gpu_index) * 12_347) % 65_521);
        Agent { name: Text::new(b"ip discovery"), ..Agent::gpu(node, id, properties) }
    }
}

pub(crate) fn create_cpu() -> Agent {
    let properties = (Properties::NONE)
        .with(Property::CpuCoresCount, 96)
        .with(Property::SimdCount, 0)
        .with(Property::MaxEngineClkCcompute, CPU_MHZ);
    Agent::cpu(NodeId(0), properties)
}
