//! The runtime calls of a scenario's processes.

use super::activity::{Call, Dispatch, Range};
use super::kernel::Kernel;

/// One step of a process's only thread.
pub(crate) enum ProgramStep {
    BeginRange(&'static str),
    EndRange,
    Enter(&'static str),
    Exit,
    Enqueue(Kernel),
    BeginKernel,
    EndKernel,
}

/// The open activities of a process.
#[derive(Default)]
pub(crate) struct Program {
    pub(crate) range: Option<Range>,
    pub(crate) call: Option<Call>,
    pub(crate) dispatch: Option<Dispatch>,
}

impl Program {
    /// Removes the handles that belong to a tracer, for the caller to drop. The kernel continues.
    pub(crate) fn take_tracer_handles(&mut self) -> impl Sized + use<> {
        (self.range.take(), self.call.take(), self.dispatch.as_mut().map(|dispatch| dispatch.open.take()))
    }
}
