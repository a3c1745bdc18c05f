//! The arguments of synchronous tracing callbacks.

use super::CallSite;
use crate::record::{Correlation, Launch, Phase, RangeStyle, Thread};
use crate::{CorrelationId, DispatchId, Kind, Symbol};

/// The notification that a call, range or dispatch begins or ends. Every notice of a start is followed by one of the
/// end, even if the context is stopped in between.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct Notice<'a> {
    /// Whether it begins or ends.
    pub phase: Phase,
    /// The thread that began it. That thread runs the callback, except at the end of a dispatch or of a free range.
    pub thread: Thread,
    /// Its internal and external correlation ids.
    pub correlation: Correlation,
    /// The call or range that it began within.
    pub parent: Option<CorrelationId>,
    /// The call, range or dispatch.
    pub activity: Activity<'a>,
}

/// The subject of a [`Notice`].
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub enum Activity<'a> {
    /// A function is entered, or returns.
    Call {
        /// The function and its arguments.
        site: &'a CallSite<'a>,
        /// On exit, the bits of the return value, if there is one and the backend can read it.
        result: Option<u64>,
    },
    /// A user range begins or ends. A mark does both.
    Range {
        /// Whether it is a mark, a nested range or a free range.
        style: RangeStyle,
        /// Its label.
        text: &'a str,
    },
    /// A kernel is queued, or has finished.
    Dispatch {
        /// Its id.
        id: DispatchId,
        /// The launch's GPU, queue and geometry.
        launch: &'a Launch,
        /// The kernel's symbol.
        kernel: &'a Symbol,
    },
}

impl Activity<'_> {
    /// Returns the kind of the resulting record.
    #[inline]
    pub fn kind(&self) -> Kind {
        match self {
            Self::Call { site, .. } => site.api.kind(),
            Self::Range { .. } => Kind::Range,
            Self::Dispatch { .. } => Kind::Dispatch,
        }
    }

    /// Returns the operation of the resulting record.
    #[inline]
    pub fn operation(&self) -> Option<u32> {
        match self {
            Self::Call { site, .. } => Some(site.operation),
            Self::Range { style, .. } => Some(style.get_code().into()),
            Self::Dispatch { .. } => None,
        }
    }
}

/// A request for the external id of a call, range or dispatch that begins.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct ExternalIdRequest<'a> {
    /// The calling thread.
    pub thread: Thread,
    /// The internal id.
    pub id: CorrelationId,
    /// The call, range or dispatch.
    pub activity: Activity<'a>,
}
