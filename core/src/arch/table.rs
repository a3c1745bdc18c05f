//! The architecture table. No other module compares an architecture's version numbers.

use super::block_layouts::{self as blocks, BlockLayout};
use super::info::{
    AgprLayout, ArchInfo, BuiltInColumn, CounterHardware, FaultRetry, Generation, RegisterAllocation, TypicalGeometry,
};
use super::opencl;
use super::target::Arch;

impl Arch {
    /// Looks the architecture up in the table. For one that this release does not know, the optional facts are `None`.
    pub const fn get_info(self) -> &'static ArchInfo {
        // The first row that matches applies. The APUs are those in LLVM's list of AMDGPU processors.
        match (self.major, self.minor, self.step) {
            (..=7, _, _) => &GFX7,
            (8, _, _) => &GFX8,

            (9, 0, 0x2 | 0x9 | 0xc) => &ArchInfo { is_apu: true, ..VEGA },
            (9, 0, 0x8) => &MI100,
            (9, 0, 0xa) => &MI200,
            (9, 0, _) => &VEGA,
            (9, 1..=3, _) => &GFX9,
            (9, 4, 0..=2) => &MI300,
            (9, 4, _) => &GFX94X,
            (9, 5, 0) => &ArchInfo { built_in_column: Some(BuiltInColumn::Mi350), ..GFX95X },
            (9, 5, _) => &GFX95X,
            (9, _, _) => &GFX9_UNIFIED,

            (10, 3, 0..=2) => &ArchInfo { built_in_column: Some(BuiltInColumn::Rdna2), ..GFX10 },
            (10, 1, 3) | (10, 3, 3 | 5..=7) => &ArchInfo { is_apu: true, ..GFX10 },
            (10, _, _) => &GFX10,

            (11, 0, 0..=2) => &ArchInfo { built_in_column: Some(BuiltInColumn::Rdna3), ..GFX11 },
            (11, 0, 3) => &ArchInfo { is_apu: true, ..GFX11 },
            (11, 5, 0..=3) => &ArchInfo { is_apu: true, ..GFX115X },
            (11, 5, _) => &GFX115X,
            (11, _, _) => &GFX11,

            (12, 0, 0) => &ArchInfo { built_in_column: Some(BuiltInColumn::Rdna4), ..GFX120X },
            (12, 0, 1) => &GFX1201,
            (12, 0, _) => &GFX120X,
            (12, 1..=4, _) => &GFX12,
            (12, 5, _) => &ArchInfo { wait_generation: Some(Generation::Gfx1250), ..UNKNOWN },
            (12, _, _) => &ArchInfo { wait_generation: Some(Generation::Gfx12), ..UNKNOWN },

            _ => &UNKNOWN,
        }
    }
}

/// `geometry` is the XCC count, shader engines per XCC, shader arrays per engine, compute units per XCC, and SIMDs per
/// compute unit.
const fn define_counters(
    block_lists: &'static [&'static [BlockLayout]],
    geometry: [u64; 5],
) -> Option<CounterHardware> {
    let [xccs, engines, arrays, compute_units, simds] = geometry;
    Some(CounterHardware { block_lists, typical: TypicalGeometry { xccs, engines, arrays, compute_units, simds } })
}

/// An architecture that is newer than this release.
const UNKNOWN: ArchInfo = ArchInfo {
    is_apu: false,
    apu_device_ids: &[],
    fault_retry: FaultRetry::ByModuleParameter,
    register_allocation: None,
    wait_generation: None,
    needs_stable_power_state: true,
    min_cp_firmware_version: None,
    cycles_per_wave_time_unit: 1,
    formula_errata: &[],
    counter_hardware: None,
    built_in_column: None,
    low_resolution_accumulator: None,
    high_resolution_accumulator: None,
    opencl_block_indices: &[],
};

const GFX7: ArchInfo = ArchInfo { fault_retry: FaultRetry::Never, needs_stable_power_state: false, ..UNKNOWN };

const GFX8: ArchInfo = ArchInfo { opencl_block_indices: &[opencl::GFX8_AND_GFX9, opencl::GFX8], ..GFX7 };

const GFX9: ArchInfo = ArchInfo {
    register_allocation: Some(RegisterAllocation::new(None, [4, 4], AgprLayout::Absent)),
    wait_generation: Some(Generation::Gfx9),
    needs_stable_power_state: false,
    cycles_per_wave_time_unit: 4,
    low_resolution_accumulator: Some(1),
    opencl_block_indices: &[opencl::GFX8_AND_GFX9, opencl::GFX9],
    ..UNKNOWN
};

const VEGA: ArchInfo = ArchInfo {
    counter_hardware: define_counters(&[blocks::COMMON, blocks::GFX9, blocks::VEGA_MEMORY], [1, 4, 1, 64, 4]),
    high_resolution_accumulator: Some(158),
    ..GFX9
};

const MI100: ArchInfo = ArchInfo {
    register_allocation: Some(RegisterAllocation::new(None, [4, 4], AgprLayout::SeparateFile)),
    counter_hardware: define_counters(&[blocks::COMMON, blocks::GFX9, blocks::MI100_MEMORY], [1, 8, 1, 120, 4]),
    ..VEGA
};

/// CDNA 2 and later, which have one register file for VGPRs and AGPRs.
const GFX9_UNIFIED: ArchInfo = ArchInfo {
    fault_retry: FaultRetry::PerProcess,
    register_allocation: Some(RegisterAllocation::new(None, [8, 8], AgprLayout::UnifiedFile)),
    ..GFX9
};

const MI200: ArchInfo = ArchInfo {
    counter_hardware: define_counters(&[blocks::COMMON, blocks::GFX9, blocks::MI100_MEMORY], [1, 8, 1, 104, 4]),
    built_in_column: Some(BuiltInColumn::Mi200),
    high_resolution_accumulator: Some(185),
    ..GFX9_UNIFIED
};

const GFX94X: ArchInfo = ArchInfo {
    // The old formula has the operands of this subtraction swapped.
    formula_errata: &[("BANDWIDTH_EA", "TCC_EA0_RDREQ_sum-TCC_BUBBLE_sum")],
    counter_hardware: define_counters(&[blocks::COMMON, blocks::GFX9, blocks::MI300_MEMORY], [8, 4, 1, 38, 4]),
    high_resolution_accumulator: Some(184),
    ..GFX9_UNIFIED
};

const MI300: ArchInfo = ArchInfo {
    // The MI300A.
    apu_device_ids: &[0x74a0],
    // From ROCm's `config.yaml`, which the installations with older firmware do not have.
    min_cp_firmware_version: Some(186),
    built_in_column: Some(BuiltInColumn::Mi300),
    ..GFX94X
};

const GFX95X: ArchInfo = ArchInfo {
    // The old formulas use TCC_BUBBLE, which counts 128-byte reads on gfx94x only.
    formula_errata: &[("FETCH_SIZE", "TCC_EA0_RDREQ_128B"), ("BANDWIDTH_EA", "TCC_EA0_RDREQ_128B")],
    counter_hardware: define_counters(&[blocks::COMMON, blocks::GFX9, blocks::MI300_MEMORY], [8, 4, 1, 32, 4]),
    high_resolution_accumulator: Some(200),
    ..GFX9_UNIFIED
};

const RDNA_REGISTERS: RegisterAllocation = RegisterAllocation::new(Some(128), [8, 4], AgprLayout::Absent);

const GFX10: ArchInfo = ArchInfo {
    fault_retry: FaultRetry::Never,
    register_allocation: Some(RDNA_REGISTERS),
    wait_generation: Some(Generation::Gfx10),
    needs_stable_power_state: false,
    counter_hardware: define_counters(
        &[blocks::COMMON, blocks::GFX10_AND_GFX11, blocks::GFX10, blocks::GFX10_AND_GFX11_L2],
        [1, 4, 2, 80, 2],
    ),
    low_resolution_accumulator: Some(1),
    high_resolution_accumulator: Some(1),
    opencl_block_indices: &[opencl::GFX10],
    ..UNKNOWN
};

const GFX11: ArchInfo = ArchInfo {
    wait_generation: Some(Generation::Gfx11),
    needs_stable_power_state: true,
    counter_hardware: define_counters(
        &[blocks::COMMON, blocks::GFX10_AND_GFX11, blocks::GFX11, blocks::GFX10_AND_GFX11_L2],
        [1, 6, 2, 96, 2],
    ),
    opencl_block_indices: &[],
    ..GFX10
};

const GFX115X: ArchInfo = ArchInfo {
    counter_hardware: define_counters(
        &[blocks::COMMON, blocks::GFX10_AND_GFX11, blocks::GFX11, blocks::GFX115X_L2],
        [1, 6, 2, 96, 2],
    ),
    ..GFX11
};

const GFX12: ArchInfo =
    ArchInfo { fault_retry: FaultRetry::Never, wait_generation: Some(Generation::Gfx12), ..UNKNOWN };

const GFX120X: ArchInfo = ArchInfo {
    register_allocation: Some(RDNA_REGISTERS),
    // The old formula omits 256-byte reads, which are nearly all reads, so it evaluates to about 0.
    formula_errata: &[("FETCH_SIZE", "GL2C_EA_RDREQ_256B")],
    counter_hardware: define_counters(&[blocks::COMMON, blocks::GFX12, blocks::GFX1200_MEMORY], [1, 4, 2, 64, 2]),
    ..GFX12
};

const GFX1201: ArchInfo = ArchInfo {
    counter_hardware: define_counters(&[blocks::COMMON, blocks::GFX12, blocks::GFX1201_MEMORY], [1, 4, 2, 64, 2]),
    built_in_column: Some(BuiltInColumn::Rdna4),
    ..GFX120X
};
