//! The hardware's wait counters, and the queues of outstanding operations that each one counts.

use core::fmt;

macro_rules! counters {
    ($($(#[$doc:meta])* $variant:ident = $name:literal, $($queue:ident)|+;)*) => {
        values! {
            /// A hardware counter of outstanding memory operations. `Display` prints its name in assembly.
            #[derive(PartialOrd, Ord)]
            #[non_exhaustive]
            pub enum Counter {
                $($(#[$doc])* $variant,)*
            }
        }

        impl Counter {
            pub(super) const ALL: &[Self] = &[$(Self::$variant),*];

            /// Returns the name in assembly, such as `vmcnt`.
            pub(super) const fn get_name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }

            pub(super) const fn get_queues(self) -> Queues {
                match self {
                    $(Self::$variant => Queues::empty()$(.union(Queues::$queue))+,)*
                }
            }
        }
    };
}

counters! {
    /// Vector loads up to gfx11, and vector stores on gfx9.
    Vm = "vmcnt", VM | VM_UNORDERED;
    /// Vector stores on gfx10 and gfx11.
    Vs = "vscnt", VS;
    /// LDS, GDS, scalar memory and messages up to gfx11.
    Lgkm = "lgkmcnt", LGKM_LDS | LGKM_GDS | LGKM_MESSAGE | LGKM_UNORDERED;
    /// Exports, register reads by GDS instructions, and LDS parameter loads.
    Exp = "expcnt", EXP_COLOUR | EXP_POSITION | EXP_PARAMETER | EXP_GDS | EXP_LOAD;
    /// Vector loads on gfx12.
    Load = "loadcnt", LOAD;
    /// Vector stores on gfx12.
    Store = "storecnt", STORE;
    /// Image samples on gfx12.
    Sample = "samplecnt", SAMPLE;
    /// Ray intersections on gfx12.
    Bvh = "bvhcnt", BVH;
    /// LDS on gfx12.
    Ds = "dscnt", DS;
    /// Scalar memory and messages on gfx12.
    Km = "kmcnt", KM_MESSAGE | KM_UNORDERED;
    /// Address translations on gfx1250.
    X = "xcnt", X_VECTOR | X_SCALAR;
    /// Copies between memory and LDS on gfx1250.
    Async = "asynccnt", ASYNC;
    /// Tensor copies on gfx1250.
    Tensor = "tensorcnt", TENSOR;
}

impl fmt::Display for Counter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.get_name())
    }
}

bitflags::bitflags! {
    /// A set of queues. A queue holds operations of one counter. They complete in issue order, unless the queue is in
    /// [`UNORDERED`](Self::UNORDERED). Operations in different queues complete in any order.
    #[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
    pub(super) struct Queues: u32 {
        const VM = 1 << 0;
        const VM_UNORDERED = 1 << 1;
        const VS = 1 << 2;
        const LGKM_LDS = 1 << 3;
        const LGKM_GDS = 1 << 4;
        const LGKM_MESSAGE = 1 << 5;
        const LGKM_UNORDERED = 1 << 6;
        const EXP_COLOUR = 1 << 7;
        const EXP_POSITION = 1 << 8;
        const EXP_PARAMETER = 1 << 9;
        const EXP_GDS = 1 << 10;
        const EXP_LOAD = 1 << 11;
        const LOAD = 1 << 12;
        const STORE = 1 << 13;
        const SAMPLE = 1 << 14;
        const BVH = 1 << 15;
        const DS = 1 << 16;
        const KM_MESSAGE = 1 << 17;
        const KM_UNORDERED = 1 << 18;
        const X_VECTOR = 1 << 19;
        const X_SCALAR = 1 << 20;
        const ASYNC = 1 << 21;
        const TENSOR = 1 << 22;
    }
}

impl Queues {
    pub(super) const COUNT: usize = Self::all().bits().count_ones() as usize;

    const UNORDERED: Self =
        Self::VM_UNORDERED.union(Self::LGKM_UNORDERED).union(Self::KM_UNORDERED).union(Self::X_SCALAR);

    /// The queues whose operations can remain outstanding across a call, according to the calling convention.
    pub(super) const OUTSTANDING_ACROSS_CALLS: Self =
        Self::VS.union(Self::STORE).union(Self::ASYNC).union(Self::TENSOR);

    /// The queues of vector memory accesses.
    pub(super) const VECTOR_MEMORY: Self = Counter::Vm
        .get_queues()
        .union(Self::OUTSTANDING_ACROSS_CALLS)
        .union(Self::LOAD)
        .union(Self::SAMPLE)
        .union(Self::BVH);

    pub(super) const fn from_index(index: usize) -> Self {
        Self::from_bits_retain(1 << index)
    }

    pub(super) const fn is_ordered(self) -> bool {
        !self.intersects(Self::UNORDERED)
    }

    /// Returns how many of this queue's newest operations can remain outstanding after a wait for `count`, or `None` if
    /// the wait guarantees the completion of none. This is the only definition of the ordering rule.
    pub(super) const fn get_max_outstanding(self, count: u8) -> Option<u8> {
        if self.is_ordered() || count == 0 { Some(count) } else { None }
    }

    /// Returns the index of each queue in the set. Every index is less than [`COUNT`](Self::COUNT).
    pub(super) fn iter_indices(self) -> impl Iterator<Item = usize> {
        iter_set_bits(self.bits().into())
    }
}

/// Returns the index of each set bit, in ascending order.
pub(super) fn iter_set_bits(mut bits: u64) -> impl Iterator<Item = usize> {
    core::iter::from_fn(move || {
        if bits == 0 {
            return None;
        }
        let lowest = bits.trailing_zeros() as usize;
        bits &= bits - 1;
        Some(lowest)
    })
}
