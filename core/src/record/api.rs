//! The runtime's function tables.

use super::packing::pack_open_enum;

values! {
    /// A table of runtime functions.
    #[derive(PartialOrd, Ord)]
    #[cfg_attr(feature = "serde", serde(rename_all = "snake_case"))]
    #[non_exhaustive]
    pub enum Api {
        /// The `hsa_*` functions.
        Hsa,
        /// The `hsa_amd_*` functions.
        HsaAmd,
        /// The `hip*` functions.
        Hip,
        /// A table that a later release defines, with its stored number.
        Unknown(u8),
    }
}

pack_open_enum!(Api { 0 Hsa, 1 HsaAmd, 2 Hip });

impl Api {
    /// Every known table, in the order of their stored numbers.
    pub const ALL: [Self; 3] = [Self::Hsa, Self::HsaAmd, Self::Hip];
}
