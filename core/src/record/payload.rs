//! The interface that every kind of record implements.

use super::schema::{Field, Visitor};
use super::symbol_key::SymbolKey;
use crate::{GpuId, Pid, Timestamp};

values! {
    /// The role of a kind of record. It selects the layout in formats that have none for the kind itself.
    pub enum Class {
        /// An event with one timestamp, or none.
        Instant,
        /// An activity with a start and an end.
        Span,
        /// Evidence that the data is incomplete.
        Gap,
        /// A change in the state of a GPU or a process, such as a reset.
        Health,
    }
}

/// The values by which records of all kinds are filtered, grouped and named.
#[derive(Clone, Copy)]
pub(super) struct Keys {
    pub pid: Option<Pid>,
    pub gpu: Option<GpuId>,
    /// An index into [`Payload::OPERATION_NAMES`], or the number of a call's function.
    pub operation: Option<u32>,
    pub symbol: Option<SymbolKey>,
}

/// The struct of one variant of `Record`. No item has a default, so an incomplete kind fails to compile.
pub(super) trait Payload: Copy {
    const CLASS: Class;
    /// The names of the operations, by number.
    const OPERATION_NAMES: &[&str];
    /// The fields that `visit_details` can give, in ascending order.
    const DETAILS: &[Field];

    /// Returns the start and the end. An instant has only a start.
    fn get_timestamps_mut(&mut self) -> [Option<&mut Timestamp>; 2];

    fn get_keys(&self) -> Keys;

    /// Visits those of `DETAILS` that have a value, in that order.
    fn visit_details(&self, visitor: &mut impl Visitor);
}

/// Expands to rocprofiler-sdk's names for the operations of one KFD kind.
macro_rules! sdk_names {
    ($kind:literal: $($operation:literal)*) => {
        &[$(concat!("ROCPROFILER_KFD_", $kind, "_", $operation)),*]
    };
}
pub(super) use sdk_names;
