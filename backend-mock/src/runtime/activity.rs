//! Calls, ranges and dispatches between their start and their end.

use rocscope_core::Timestamp;
use rocscope_core::record::{Api, Thread};
use rocscope_core::tracing::{CallSite, Function, Memory, OpenCall, OpenDispatch, OpenRange};

/// The capacity of an `Arguments` record.
pub(crate) const MAX_ARGUMENTS: usize = 10;

pub(crate) struct Call {
    pub(crate) thread: Thread,
    pub(crate) api: Api,
    pub(crate) operation: u32,
    pub(crate) function: Function,
    pub(crate) values: [u64; MAX_ARGUMENTS],
    pub(crate) open: Option<OpenCall>,
}

impl Call {
    pub(crate) fn get_site<'a>(&'a self, memory: &'a dyn Memory) -> CallSite<'a> {
        let values = &self.values[..self.function.parameters.len()];
        CallSite { api: self.api, operation: self.operation, function: self.function, values, memory }
    }
}

pub(crate) struct Range {
    pub(crate) thread: Thread,
    pub(crate) open: Option<OpenRange>,
}

pub(crate) struct Dispatch {
    pub(crate) gpu_index: usize,
    pub(crate) waves: u64,
    pub(crate) start: Option<Timestamp>,
    pub(crate) open: Option<OpenDispatch>,
}
