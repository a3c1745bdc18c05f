//! The hardware blocks that have counter registers.

use core::fmt;

macro_rules! blocks {
    ($($variant:ident = $name:literal, $id:expr, $description:literal;)*) => {
        values! {
            /// A part of the GPU with counter registers of its own.
            #[derive(PartialOrd, Ord)]
            #[non_exhaustive]
            pub enum Block {
                $(#[doc = concat!("`", $name, "`: ", $description, ".")] $variant,)*
            }
        }

        impl Block {
            /// Every block.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// The name in definition files and in aqlprofile.
            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }

            /// The number in `hsa_ven_amd_aqlprofile_block_name_t`. The blocks that gfx12 introduced have no
            /// number that is stable between releases, so look them up in the library by [`name`](Self::name).
            pub const fn get_aqlprofile_id(self) -> Option<u32> {
                match self {
                    $(Self::$variant => $id,)*
                }
            }
        }
    };
}

blocks! {
    Cpc = "CPC", Some(0), "the command processor's compute engine";
    Cpf = "CPF", Some(1), "the command processor's fetcher";
    Gds = "GDS", Some(2), "the global data share";
    Grbm = "GRBM", Some(3), "the register bus manager, which reports busy states";
    GrbmSe = "GRBM_SE", Some(4), "the register bus manager of a shader engine";
    Spi = "SPI", Some(5), "the workgroup launcher";
    Sq = "SQ", Some(6), "the wave sequencer, with its instruction and scalar caches";
    SqCs = "SQ_CS", Some(7), "the sequencer, for compute waves only";
    Srbm = "SRBM", Some(8), "the system register bus manager";
    Sx = "SX", Some(9), "the shader export unit";
    Ta = "TA", Some(10), "the address unit of vector memory";
    Tca = "TCA", Some(11), "the arbiter of the L2 cache";
    Tcc = "TCC", Some(12), "the L2 cache up to gfx9";
    Tcp = "TCP", Some(13), "the first-level vector cache";
    Td = "TD", Some(14), "the data return unit of vector memory";
    McSeq = "MCSEQ", Some(18), "the memory controller's sequencer";
    McVmL2 = "MCVML2", Some(19), "the L2 cache of page tables";
    Atc = "ATC", Some(21), "the address translation cache";
    AtcL2 = "ATCL2", Some(22), "the second level of the address translation cache";
    Gcea = "GCEA", Some(23), "the arbiter between the L2 cache and the fabric";
    Rpb = "RPB", Some(24), "the path to the PCIe bus";
    Sdma = "SDMA", Some(25), "the copy engines";
    Gl1a = "GL1A", Some(26), "the arbiter of the L1 cache";
    Gl1c = "GL1C", Some(27), "the L1 cache of a shader array";
    Gl2a = "GL2A", Some(28), "the arbiter of the L2 cache";
    Gl2c = "GL2C", Some(29), "the L2 cache from gfx10";
    Gcr = "GCR", Some(30), "the cache flush and invalidation unit";
    Gus = "GUS", Some(31), "the path to uncached memory";
    Cpg = "CPG", None, "the command processor's graphics engine";
    Rlc = "RLC", None, "the run list controller";
    Cha = "CHA", None, "the arbiter of the cache hub";
    Chc = "CHC", None, "the cache hub";
    GcUtcl1 = "GC_UTCL1", None, "the first-level translation cache";
    GcUtcl2 = "GC_UTCL2", None, "the second-level translation cache";
    GcVmL2 = "GC_VML2", None, "the L2 cache of page tables";
    GceaSe = "GCEA_SE", None, "the fabric arbiter of a shader engine";
    Grbmh = "GRBMH", None, "the register bus hub of a shader engine";
    Sqg = "SQG", None, "the sequencer's part that a shader engine shares";
}

impl Block {
    /// The block with this name, in any letter case.
    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|block| block.name().eq_ignore_ascii_case(name))
    }

    /// Returns the block whose registers this block uses. `SQ_CS` is a filter on SQ's registers.
    pub(crate) const fn get_register_owner(self) -> Self {
        if matches!(self, Self::SqCs) { Self::Sq } else { self }
    }
}

impl fmt::Display for Block {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
