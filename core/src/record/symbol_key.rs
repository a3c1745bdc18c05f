//! The ids in records that have names.

use core::fmt;

use super::api::Api;
use crate::{CounterId, GpuId, KernelId, LabelId};

values! {
    /// An id in a record that stands for a symbol.
    #[derive(PartialOrd, Ord)]
    #[cfg_attr(feature = "serde", serde(rename_all = "snake_case"))]
    pub enum SymbolKey {
        /// The function of a call, by its operation number.
        Function(Api, u32),
        /// The text of a range.
        Label(LabelId),
        /// The kernel of a dispatch.
        Kernel(KernelId),
        /// A counter of a GPU.
        Counter(GpuId, CounterId),
    }
}

/// The fallback name for an id that has no symbol, such as `kernel 3`.
impl fmt::Display for SymbolKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Function(api, operation) => write!(f, "{} {operation}", api.kind()),
            Self::Label(id) => write!(f, "range {id}"),
            Self::Kernel(id) => write!(f, "kernel {id}"),
            Self::Counter(_, id) => write!(f, "counter {id}"),
        }
    }
}
