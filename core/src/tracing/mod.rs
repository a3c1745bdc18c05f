//! API calls, users' ranges and kernel dispatches, traced on the program's own threads.
//!
//! A context selects them on a [`ContextBuilder`](crate::ContextBuilder): as records with `trace`, or as
//! synchronous [`Notice`]s with `on_trace`. A backend implements [`RuntimeHooks`] and reports to the [`Tracer`].

mod arguments;
mod context_data;
mod labels;
mod notice;
mod once_map;
mod open;
mod subscriber;
mod symbol_table;
mod tracer;

use alloc::sync::Arc;
use core::ops::Deref;

pub use arguments::{Argument, CallSite, Function, Memory, Parameter, Scalar};
pub use notice::{Activity, ExternalIdRequest, Notice};
pub use open::{OpenCall, OpenDispatch, OpenRange};
pub(crate) use subscriber::{RecordSink, Subscriber, SubscriberConfig};
pub(crate) use symbol_table::SymbolTable;
pub use tracer::Tracer;

use crate::record::{Api, Thread};
use crate::{Backend, KernelId, Result, Symbol};

/// A backend that intercepts a program's use of the GPU runtime.
pub trait RuntimeHooks: Backend {
    /// Returns the tracer that this backend reports to. It fails with `Conflict` while another profiler is attached.
    fn attach(&self) -> Result<Tracer>;

    /// Releases the tracer. No context is running on it any more.
    fn detach(&self);

    /// Reports the kernels that have finished and are not reported yet. Each stop calls it.
    fn flush_completions(&self) {}

    /// A context has started, so [`Tracer::is_enabled`] may be true for more kinds. A backend installs the hooks here that
    /// only some kinds need. The caller holds no lock.
    fn update_hooks(&self) {}

    /// A context is about to stop. A backend that has to poll for losses reports them here. The caller holds no lock.
    fn poll_losses(&self) {}

    /// Returns the ids of the calling thread.
    fn current_thread(&self) -> Thread;

    /// Returns the function number `operation` of `api`. The numbers may have gaps.
    fn function(&self, api: Api, operation: u32) -> Option<Function>;

    /// Returns one more than the highest operation number of `api`.
    fn function_count(&self, api: Api) -> u32;

    /// Returns the symbol of kernel `id`. It outlives the code object, since records about it may still be in a buffer.
    fn kernel(&self, id: KernelId) -> Option<Arc<Symbol>>;
}

impl<P: Deref<Target: RuntimeHooks>> RuntimeHooks for P {
    fn attach(&self) -> Result<Tracer> {
        (**self).attach()
    }

    fn flush_completions(&self) {
        (**self).flush_completions();
    }

    fn update_hooks(&self) {
        (**self).update_hooks();
    }

    fn poll_losses(&self) {
        (**self).poll_losses();
    }

    fn detach(&self) {
        (**self).detach();
    }

    fn current_thread(&self) -> Thread {
        (**self).current_thread()
    }

    fn function(&self, api: Api, operation: u32) -> Option<Function> {
        (**self).function(api, operation)
    }

    fn function_count(&self, api: Api) -> u32 {
        (**self).function_count(api)
    }

    fn kernel(&self, id: KernelId) -> Option<Arc<Symbol>> {
        (**self).kernel(id)
    }
}
