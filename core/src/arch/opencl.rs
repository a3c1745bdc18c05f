//! The block indices of `cl_amd_perfcounter` in AMD's OpenCL runtime.
//!
//! The indices that are not listed belong to graphics blocks, which aqlprofile cannot count.

use super::block::Block::{self, *};

/// A block, the index of its first instance, and its instance count.
pub(crate) type BlockIndexRange = (Block, u32, u16);

pub(super) const GFX8_AND_GFX9: &[BlockIndexRange] = &[
    (Cpf, 4, 1),
    (Grbm, 9, 1),
    (GrbmSe, 10, 1),
    (Spi, 13, 1),
    (Sq, 14, 1),
    (SqCs, 21, 1),
    (Sx, 22, 1),
    (Ta, 23, 16),
    (Tca, 39, 2),
    (Tcc, 41, 16),
    (Td, 57, 16),
    (Tcp, 73, 16),
    (Gds, 89, 1),
];
pub(super) const GFX8: &[BlockIndexRange] = &[(McSeq, 92, 1), (Srbm, 93, 1), (Cpc, 96, 1)];
pub(super) const GFX9: &[BlockIndexRange] = &[(Cpc, 94, 1), (Atc, 95, 1), (AtcL2, 96, 1), (McVmL2, 97, 1)];
pub(super) const GFX10: &[BlockIndexRange] = &[
    (Cpf, 4, 1),
    (Grbm, 9, 1),
    (GrbmSe, 10, 1),
    (Spi, 14, 1),
    (Sq, 15, 1),
    (SqCs, 22, 1),
    (Sx, 23, 1),
    (Ta, 24, 16),
    (Td, 40, 16),
    (Tcp, 56, 16),
    (Gds, 72, 1),
    (Cpc, 74, 1),
    (Atc, 75, 1),
    (AtcL2, 76, 1),
    (McVmL2, 77, 1),
];
