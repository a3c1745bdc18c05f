//! SplitMix64. It is implemented here because the bytes of a seed must not change with a dependency's version.

use core::ops::Range;

#[derive(Debug, Clone)]
pub(crate) struct Random(u64);

impl Random {
    /// Creates the generator with index `sequence`. Those of one `seed` are independent.
    pub(crate) fn new(seed: u64, sequence: u64) -> Self {
        Self(Self(seed).generate_u64() ^ Self(!sequence).generate_u64())
    }

    pub(crate) fn generate_u64(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ mixed >> 31
    }

    pub(crate) fn generate_in_range(&mut self, range: Range<u64>) -> u64 {
        range.start + ((u128::from(self.generate_u64()) * u128::from(range.end - range.start)) >> 64) as u64
    }

    pub(crate) fn is_one_in(&mut self, odds: u64) -> bool {
        self.generate_in_range(0..odds) == 0
    }
}
