//! The wait counter rules of each GPU generation.

use core::fmt;
use core::str::FromStr;

use super::counter::{Counter, Queues};
use crate::arch::info::Generation;
use crate::{Arch, Error, ErrorKind};

const UNSUPPORTED_ARCH: Error =
    Error::new(ErrorKind::NotSupported, "wait analysis supports only gfx9, gfx10, gfx11 and gfx12");

impl Generation {
    /// Returns the generation whose major version is `major`. A thread trace records only the major version.
    pub const fn from_major(major: u64) -> Result<Self, Error> {
        if major > u8::MAX as u64 {
            return Err(UNSUPPORTED_ARCH);
        }
        Self::from_arch(Arch { major: major as u8, minor: 0, step: 0 })
    }

    const fn from_arch(arch: Arch) -> Result<Self, Error> {
        match arch.get_info().wait_generation {
            Some(generation) => Ok(generation),
            None => Err(UNSUPPORTED_ARCH),
        }
    }

    pub(super) const fn get_rules(self) -> &'static WaitRules {
        match self {
            Self::Gfx9 => &GFX9,
            Self::Gfx10 => &GFX10,
            Self::Gfx11 => &GFX11,
            Self::Gfx12 => &GFX12,
            Self::Gfx1250 => &GFX1250,
        }
    }
}

impl TryFrom<Arch> for Generation {
    type Error = Error;

    fn try_from(arch: Arch) -> Result<Self, Error> {
        Self::from_arch(arch)
    }
}

impl FromStr for Generation {
    type Err = Error;

    /// Parses any name that [`Arch`] accepts, a generation (`gfx11`), or a generic target (`gfx10-3-generic`).
    ///
    /// ```
    /// use rocscope_core::waitcnt::Generation;
    ///
    /// assert_eq!("gfx942".parse(), Ok(Generation::Gfx9));
    /// assert_eq!("gfx11-generic".parse(), Ok(Generation::Gfx11));
    /// assert!("gfx803".parse::<Generation>().is_err());
    /// ```
    fn from_str(name: &str) -> Result<Self, Error> {
        match parse_family_name(name) {
            Some(arch) => Self::from_arch(arch),
            None => Self::from_arch(name.parse()?),
        }
    }
}

/// Parses a generation (`gfx11`) or a generic target (`gfx10-3-generic`) as the first architecture of that family.
fn parse_family_name(name: &str) -> Option<Arch> {
    let mut parts = name.trim().split(['-', ':']);
    let (prefix, major) = parts.next()?.split_at_checked(3)?;
    if !prefix.eq_ignore_ascii_case("gfx") || major.len() > 2 {
        return None;
    }
    let minor = parts.next().and_then(|minor| minor.parse().ok()).unwrap_or(0);
    Some(Arch { major: major.parse().ok()?, minor, step: 0 })
}

impl fmt::Display for Generation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.get_rules().name)
    }
}

/// The bits of one counter in the immediate of `s_waitcnt`, as `(first bit, width)` ranges, least significant first.
pub(super) type ImmediateField = (Counter, &'static [(u32, u32)]);

/// The queues of each class of operation, and the wait instructions of a generation.
pub(super) struct WaitRules {
    name: &'static str,
    /// Each counter with its maximum value, in the order in which AMD's tools list the counters of one wait.
    pub(super) counters: &'static [(Counter, u8)],
    /// Empty if `s_waitcnt` ignores its operand and waits for all counters.
    pub(super) waitcnt_fields: &'static [ImmediateField],
    /// The mnemonic prefix of the instructions that wait for a single counter.
    pub(super) single_wait_prefix: Option<&'static str>,
    pub(super) load: Queues,
    pub(super) store: Queues,
    pub(super) sample: Queues,
    pub(super) bvh: Queues,
    pub(super) flat_load: Queues,
    pub(super) flat_store: Queues,
    pub(super) lds: Queues,
    pub(super) gds: Queues,
    pub(super) scalar: Queues,
    pub(super) message: Queues,
    /// Whether address translations are counted.
    pub(super) counts_translations: bool,
    /// Whether compilers access scratch memory with `buffer_*` instructions.
    pub(super) uses_buffers_for_scratch: bool,
    /// Whether `v_interp_*` instructions include a wait for `expcnt`.
    pub(super) has_interpolation_waits: bool,
}

const GFX9: WaitRules = WaitRules {
    name: "gfx9",
    counters: &[(Counter::Lgkm, 15), (Counter::Vm, 63), (Counter::Exp, 7)],
    waitcnt_fields: &[(Counter::Vm, &[(0, 4), (14, 2)]), (Counter::Exp, &[(4, 3)]), (Counter::Lgkm, &[(8, 4)])],
    single_wait_prefix: None,
    load: Queues::VM,
    store: Queues::VM,
    sample: Queues::VM,
    bvh: Queues::VM,
    // A flat access increments both counters, and the counter of the memory that it does not access is decremented
    // early.
    flat_load: Queues::VM_UNORDERED.union(Queues::LGKM_UNORDERED),
    flat_store: Queues::VM_UNORDERED.union(Queues::LGKM_UNORDERED),
    lds: Queues::LGKM_LDS,
    gds: Queues::LGKM_GDS.union(Queues::EXP_GDS),
    scalar: Queues::LGKM_UNORDERED,
    message: Queues::LGKM_MESSAGE,
    counts_translations: false,
    uses_buffers_for_scratch: true,
    has_interpolation_waits: false,
};

const GFX10: WaitRules = WaitRules {
    name: "gfx10",
    counters: &[(Counter::Vs, 63), (Counter::Vm, 63), (Counter::Lgkm, 63), (Counter::Exp, 7)],
    waitcnt_fields: &[(Counter::Vm, &[(0, 4), (14, 2)]), (Counter::Exp, &[(4, 3)]), (Counter::Lgkm, &[(8, 6)])],
    single_wait_prefix: Some("s_waitcnt_"),
    store: Queues::VS,
    flat_load: Queues::VM.union(Queues::LGKM_LDS),
    flat_store: Queues::VS.union(Queues::LGKM_LDS),
    ..GFX9
};

const GFX11: WaitRules = WaitRules {
    name: "gfx11",
    waitcnt_fields: &[(Counter::Exp, &[(0, 3)]), (Counter::Lgkm, &[(4, 6)]), (Counter::Vm, &[(10, 6)])],
    uses_buffers_for_scratch: false,
    has_interpolation_waits: true,
    ..GFX10
};

const GFX12: WaitRules = WaitRules {
    name: "gfx12",
    counters: &[
        (Counter::Bvh, 7),
        (Counter::Exp, 7),
        (Counter::Sample, 63),
        (Counter::Km, 31),
        (Counter::Store, 63),
        (Counter::Load, 63),
        (Counter::Ds, 63),
    ],
    waitcnt_fields: &[],
    single_wait_prefix: Some("s_wait_"),
    load: Queues::LOAD,
    store: Queues::STORE,
    sample: Queues::SAMPLE,
    bvh: Queues::BVH,
    flat_load: Queues::LOAD.union(Queues::DS),
    flat_store: Queues::STORE.union(Queues::DS),
    lds: Queues::DS,
    gds: Queues::DS,
    scalar: Queues::KM_UNORDERED,
    message: Queues::KM_MESSAGE,
    ..GFX11
};

const GFX1250: WaitRules = WaitRules {
    name: "gfx1250",
    counters: &[
        (Counter::Km, 31),
        (Counter::Store, 63),
        (Counter::Load, 63),
        (Counter::Ds, 63),
        (Counter::X, 63),
        (Counter::Async, 63),
        (Counter::Tensor, 63),
    ],
    counts_translations: true,
    has_interpolation_waits: false,
    ..GFX12
};
