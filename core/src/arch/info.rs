//! The columns of the architecture table.

use super::block::Block;
use super::block_layouts::BlockLayout;
use super::opencl::BlockIndexRange;

/// The facts about one architecture, from [`Arch::get_info`](crate::Arch::get_info).
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct ArchInfo {
    /// Whether every product of this architecture is an APU, which shares its memory with the CPU.
    pub is_apu: bool,
    /// The PCI device ids of the APUs, where the architecture also has discrete GPUs.
    pub apu_device_ids: &'static [u64],
    /// Whether the GPU can retry an access that caused a page fault (XNACK).
    pub fault_retry: FaultRetry,
    /// How a kernel descriptor encodes register counts, or `None` if that is unknown.
    pub(super) register_allocation: Option<RegisterAllocation>,
    /// The family whose wait counters this architecture has, or `None` if they are unknown.
    #[cfg_attr(not(feature = "waitcnt"), expect(dead_code, reason = "only `waitcnt` reads it"))]
    pub(crate) wait_generation: Option<Generation>,
    /// Whether a block stops counting while its clock is gated, so that counting needs a `profile_*` performance
    /// level.
    pub needs_stable_power_state: bool,
    /// The lowest command processor firmware version with which counting cannot reset the GPU.
    pub min_cp_firmware_version: Option<u64>,
    /// The number of clock cycles in one unit of SQ's wave time counters, such as `SQ_WAVE_CYCLES`.
    pub cycles_per_wave_time_unit: u32,
    /// The metrics whose formulas are wrong in older ROCm releases. Each entry is the metric's name, and a substring
    /// that only the corrected formula contains once its spaces are removed.
    pub formula_errata: &'static [(&'static str, &'static str)],
    pub(crate) counter_hardware: Option<CounterHardware>,
    pub(crate) built_in_column: Option<BuiltInColumn>,
    /// The SQ event that adds the previous register's level every fourth cycle.
    pub(crate) low_resolution_accumulator: Option<u32>,
    /// The SQ event that adds the previous register's level every cycle.
    pub(crate) high_resolution_accumulator: Option<u32>,
    /// Empty where AMD's OpenCL runtime has no table.
    pub(crate) opencl_block_indices: &'static [&'static [BlockIndexRange]],
}

impl ArchInfo {
    /// Decodes a 64-byte kernel descriptor into the numbers of SGPRs, VGPRs and AGPRs that a wave is allocated.
    /// Returns `None` if the encoding of this architecture is unknown.
    pub fn decode_register_counts(&self, descriptor: &[u32; 16]) -> Option<[u32; 3]> {
        Some(self.register_allocation?.decode_register_counts(descriptor))
    }
}

/// How retries of faulting accesses (XNACK) are enabled, as in Linux's `kfd_process_xnack_mode`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FaultRetry {
    /// Each process selects the mode, with `HSA_XNACK`.
    PerProcess,
    /// The driver must be loaded with `amdgpu.noretry=0`.
    ByModuleParameter,
    /// The GPU cannot retry.
    Never,
}

/// The allocation granularity of a wave's registers, as in LLVM's description of the kernel descriptor.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct RegisterAllocation {
    /// The number of SGPRs that every wave has, or `None` if the descriptor gives it.
    fixed_sgpr_count: Option<u32>,
    /// The number of vector registers in one block, for waves of 32 lanes and of 64 lanes.
    vgpr_block_sizes: [u32; 2],
    agpr_layout: AgprLayout,
}

/// Where the accumulation registers (AGPRs) are.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum AgprLayout {
    Absent,
    /// In their own register file. A wave has as many AGPRs as VGPRs.
    SeparateFile,
    /// In the same allocation as the VGPRs, from the descriptor's `ACCUM_OFFSET` on.
    UnifiedFile,
}

impl RegisterAllocation {
    pub(super) const fn new(
        fixed_sgpr_count: Option<u32>,
        vgpr_block_sizes: [u32; 2],
        agpr_layout: AgprLayout,
    ) -> Self {
        Self { fixed_sgpr_count, vgpr_block_sizes, agpr_layout }
    }

    fn decode_register_counts(self, descriptor: &[u32; 16]) -> [u32; 3] {
        let rsrc3 = descriptor[11];
        let rsrc1 = descriptor[12];
        let is_wave64 = descriptor[14] & 1 << 10 == 0;
        let sgpr_count = self.fixed_sgpr_count.unwrap_or(((rsrc1 >> 6 & 0xf) / 2 + 1) * 16);
        let vector_count = ((rsrc1 & 0x3f) + 1) * self.vgpr_block_sizes[usize::from(is_wave64)];
        match self.agpr_layout {
            AgprLayout::Absent => [sgpr_count, vector_count, 0],
            AgprLayout::SeparateFile => [sgpr_count, vector_count, vector_count],
            AgprLayout::UnifiedFile => {
                let vgpr_count = ((rsrc3 & 0x3f) + 1) * 4;
                [sgpr_count, vgpr_count, vector_count.saturating_sub(vgpr_count)]
            }
        }
    }
}

values! {
    /// A family of GPUs that have the same wait counters.
    #[derive(PartialOrd, Ord)]
    #[non_exhaustive]
    #[cfg_attr(feature = "serde", serde(rename_all = "lowercase"))]
    #[cfg_attr(not(feature = "waitcnt"), allow(unreachable_pub, reason = "only `waitcnt` exports it"))]
    pub enum Generation {
        /// Vega, and CDNA 1 to 4.
        Gfx9,
        /// RDNA 1 and 2.
        Gfx10,
        /// RDNA 3.
        Gfx11,
        /// RDNA 4.
        Gfx12,
        /// The gfx125x GPUs, which add `xcnt`, `asynccnt` and `tensorcnt`.
        Gfx1250,
    }
}

/// The counter blocks of an architecture.
#[derive(Debug, Clone, Copy)]
pub(crate) struct CounterHardware {
    /// Lists of blocks. A block appears in at most one of them.
    pub(super) block_lists: &'static [&'static [BlockLayout]],
    pub(crate) typical: TypicalGeometry,
}

impl CounterHardware {
    pub(crate) fn find_block(&self, block: Block) -> Option<&'static BlockLayout> {
        self.block_lists.iter().copied().flatten().find(|layout| layout.block == block)
    }
}

/// The unit counts of a well-known product, for use without a GPU.
#[derive(Debug, Clone, Copy)]
pub(crate) struct TypicalGeometry {
    pub(crate) xccs: u64,
    /// Shader engines per XCC.
    pub(crate) engines: u64,
    /// Shader arrays per shader engine.
    pub(crate) arrays: u64,
    /// Compute units per XCC.
    pub(crate) compute_units: u64,
    /// SIMDs per compute unit.
    pub(crate) simds: u64,
}

/// The column of the built-in catalogue that holds an architecture's event numbers and formulas.
#[derive(Debug, Clone, Copy)]
pub(crate) enum BuiltInColumn {
    Mi200,
    Mi300,
    Mi350,
    Rdna2,
    Rdna3,
    Rdna4,
}

impl BuiltInColumn {
    pub(crate) const COUNT: usize = Self::Rdna4 as usize + 1;
}
