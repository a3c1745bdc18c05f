//! The register and instance counts of each counter block, as aqlprofile programs them.

use Scope::{Array, Die, Engine, Wgp};

use super::block::Block::{self, *};

/// One block in one architecture.
#[derive(Debug, Clone, Copy)]
pub(crate) struct BlockLayout {
    pub(super) block: Block,
    pub(crate) register_count: u8,
    pub(crate) instance_count: InstanceCount,
    pub(crate) scope: Scope,
    /// Whether the registers are 32 bits wide and saturate at `u32::MAX`.
    pub(crate) saturates: bool,
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum InstanceCount {
    Fixed(u16),
    /// One instance for each compute unit of a shader array.
    PerComputeUnit,
}

/// The innermost unit of the GPU that has its own copy of a block's instances.
#[derive(Debug, Clone, Copy, PartialEq, PartialOrd)]
pub(crate) enum Scope {
    Die,
    Engine,
    Array,
    Wgp,
}

const fn define_block(block: Block, register_count: u8, instance_count: u16, scope: Scope) -> BlockLayout {
    BlockLayout { block, register_count, instance_count: InstanceCount::Fixed(instance_count), scope, saturates: false }
}

const fn define_compute_unit_block(block: Block, register_count: u8) -> BlockLayout {
    BlockLayout { instance_count: InstanceCount::PerComputeUnit, ..define_block(block, register_count, 1, Engine) }
}

/// SQ on gfx11 and gfx12. aqlprofile reports 16 registers on gfx12, but reads past its tables at the ninth.
const SATURATING_SQ: BlockLayout = BlockLayout { saturates: true, ..define_block(Sq, 8, 1, Wgp) };

pub(super) const COMMON: &[BlockLayout] = &[
    define_block(Cpc, 2, 1, Die),
    define_block(Cpf, 2, 1, Die),
    define_block(Grbm, 2, 1, Die),
    define_block(Spi, 6, 1, Engine),
];

pub(super) const GFX9: &[BlockLayout] = &[
    define_block(Gds, 4, 1, Die),
    define_block(Sx, 4, 1, Engine),
    define_block(Sq, 8, 1, Engine),
    define_block(SqCs, 8, 1, Engine),
    define_block(GrbmSe, 4, 1, Die),
    define_compute_unit_block(Ta, 2),
    define_compute_unit_block(Td, 2),
    define_compute_unit_block(Tcp, 4),
    define_block(McVmL2, 8, 1, Die),
    define_block(AtcL2, 2, 1, Die),
];

pub(super) const VEGA_MEMORY: &[BlockLayout] = &[
    define_block(Tca, 4, 2, Die),
    define_block(Tcc, 4, 16, Die),
    define_block(Gcea, 2, 16, Die),
    define_block(Atc, 4, 1, Die),
    define_block(Rpb, 4, 1, Die),
];

pub(super) const MI100_MEMORY: &[BlockLayout] = &[
    define_block(Tca, 4, 32, Die),
    define_block(Tcc, 4, 32, Die),
    define_block(Gcea, 2, 32, Die),
    define_block(Atc, 4, 1, Die),
    define_block(Rpb, 4, 1, Die),
];

/// ATC and RPB are left out: they are on the I/O dies, where aqlprofile writes and reads different registers.
pub(super) const MI300_MEMORY: &[BlockLayout] =
    &[define_block(Tca, 4, 32, Die), define_block(Tcc, 4, 16, Die), define_block(Gcea, 2, 32, Die)];

pub(super) const GFX10_AND_GFX11: &[BlockLayout] = &[
    define_block(Gds, 4, 1, Die),
    define_block(Sx, 4, 1, Engine),
    define_block(Ta, 2, 16, Engine),
    define_block(Gcea, 2, 16, Die),
    define_block(Gus, 2, 1, Die),
    define_block(Gcr, 2, 1, Die),
];

pub(super) const GFX10: &[BlockLayout] =
    &[define_block(Sq, 8, 1, Engine), define_block(Gl1a, 4, 8, Array), define_block(Gl1c, 4, 8, Array)];

pub(super) const GFX11: &[BlockLayout] =
    &[SATURATING_SQ, define_block(Gl1a, 4, 4, Array), define_block(Gl1c, 4, 4, Array), define_block(Tcp, 4, 16, Array)];

pub(super) const GFX10_AND_GFX11_L2: &[BlockLayout] = &[define_block(Gl2a, 4, 32, Die), define_block(Gl2c, 4, 32, Die)];

pub(super) const GFX115X_L2: &[BlockLayout] = &[define_block(Gl2a, 4, 4, Die), define_block(Gl2c, 4, 8, Die)];

pub(super) const GFX12: &[BlockLayout] = &[
    SATURATING_SQ,
    define_block(Gcr, 2, 1, Die),
    define_block(Gl1c, 4, 4, Array),
    define_block(Ta, 2, 2, Wgp),
    define_block(Td, 2, 2, Wgp),
    define_block(Tcp, 4, 2, Wgp),
    define_block(Gl1a, 4, 1, Array),
    define_block(Gl2a, 4, 4, Die),
    define_block(Rpb, 4, 1, Die),
    define_block(Cha, 4, 1, Die),
    define_block(GcUtcl2, 4, 1, Die),
    define_block(Sdma, 2, 2, Die),
    define_block(Cpg, 2, 1, Die),
    define_block(Rlc, 2, 1, Die),
    define_block(GcUtcl1, 4, 2, Engine),
    define_block(GcVmL2, 8, 1, Die),
    define_block(Grbmh, 2, 1, Engine),
    define_block(Sqg, 8, 1, Engine),
];

pub(super) const GFX1200_MEMORY: &[BlockLayout] = &[
    define_block(Gcea, 2, 18, Die),
    define_block(Gl2c, 4, 16, Die),
    define_block(Chc, 4, 2, Die),
    define_block(GceaSe, 2, 8, Engine),
];

/// gfx1201 has twice the memory channels of gfx1200. Some releases of aqlprofile's v2 API report gfx1200's counts.
pub(super) const GFX1201_MEMORY: &[BlockLayout] = &[
    define_block(Gcea, 2, 36, Die),
    define_block(Gl2c, 4, 32, Die),
    define_block(Chc, 4, 4, Die),
    define_block(GceaSe, 2, 4, Engine),
];
