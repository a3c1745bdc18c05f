//! The `Profiler` type, its state and its constructors.

#[cfg(feature = "alloc")]
use alloc::sync::Arc;
use core::fmt;

use super::context::ContextTable;
use super::engine::Engine;
#[cfg(feature = "alloc")]
use super::service::{Attachments, ServiceList};
use super::storage::{StaticProfiler, Storage};
#[cfg(feature = "alloc")]
use super::{ContextId, SymbolResolver};
use crate::sync::Monitor;
use crate::{Agent, Backend, EventSource, Result, Timestamp};

/// Turns a backend's raw data into records for its contexts.
///
/// It has the services that the backend's traits allow, and is `Send` and `Sync` if the backend is. It runs no thread
/// of its own, and never runs your code under one of its locks. Dropping it stops every context.
///
/// The crate's front page has an example.
pub struct Profiler<B> {
    pub(super) backend: B,
    /// Serializes starts and stops, which may wait for a device, without blocking `poll`. Locked before `state`.
    pub(super) control: Monitor<()>,
    pub(super) state: Monitor<State<B>>,
    /// Locked after `control`, and never together with `state`.
    #[cfg(feature = "alloc")]
    pub(super) attachments: Monitor<Attachments<B>>,
}

/// Converts a backend to its [`EventSource`] in code that has no such bound on `B`, such as `Drop`.
pub(super) type EventSourceCast<B> = fn(&B) -> &dyn EventSource;

pub(super) struct State<B> {
    pub(super) contexts: ContextTable,
    pub(super) engine: Engine,
    /// Set by the first context that takes events.
    pub(super) as_event_source: Option<EventSourceCast<B>>,
    /// Set while the profiler has a `Reader`.
    #[cfg(feature = "std")]
    pub(super) reader_waker: Option<crate::buffer::ConsumerWaker>,
    /// The services of each context that has any. They are outside `contexts`, so that the event path is not generic.
    #[cfg(feature = "alloc")]
    pub(super) services: alloc::vec::Vec<(ContextId, Arc<ServiceList<B>>)>,
    /// Created on first use, so that a static profiler allocates nothing.
    #[cfg(feature = "alloc")]
    resolver: Option<SymbolResolver>,
}

impl<B: Backend> Profiler<B> {
    /// A profiler with no contexts, and a capacity of 16,384 open spans for each family. It opens no stream yet.
    #[cfg(feature = "alloc")]
    pub fn new(backend: B) -> Self {
        Self::with_open_spans(backend, 16_384)
    }

    /// A profiler that keeps up to `capacity` open spans of each family. Beyond that the oldest is reported as unpaired.
    #[cfg(feature = "alloc")]
    pub fn with_open_spans(backend: B, capacity: usize) -> Self {
        let gpu_count = backend.agents().iter().filter(|agent| agent.gpu_id.is_some()).count();
        Self::with_storage(backend, Storage::allocate_on_heap(gpu_count, capacity))
    }

    /// A profiler that needs no allocator. It fails with `Conflict` if `storage` has been used before.
    pub fn new_static<const GPUS: usize, const SPANS: usize, const CONTEXTS: usize>(
        backend: B,
        storage: &'static StaticProfiler<GPUS, SPANS, CONTEXTS>,
    ) -> Result<Self> {
        Ok(Self::with_storage(backend, storage.claim_storage()?))
    }

    fn with_storage(backend: B, storage: Storage) -> Self {
        let state = State {
            contexts: ContextTable::new(storage.contexts),
            engine: Engine::new(storage.engine, backend.page_size()),
            as_event_source: None,
            #[cfg(feature = "std")]
            reader_waker: None,
            #[cfg(feature = "alloc")]
            services: alloc::vec::Vec::new(),
            #[cfg(feature = "alloc")]
            resolver: None,
        };
        Self {
            backend,
            control: Monitor::new(()),
            state: Monitor::new(state),
            #[cfg(feature = "alloc")]
            attachments: Monitor::new(Attachments::default()),
        }
    }

    /// Returns the CPUs and GPUs.
    pub fn agents(&self) -> &[Agent] {
        self.backend.agents()
    }

    /// Returns the current time, on the clock of the records.
    #[doc(alias = "get_timestamp")]
    pub fn now(&self) -> Timestamp {
        self.backend.now()
    }
}

impl<B> Profiler<B> {
    /// Returns the backend.
    pub fn backend(&self) -> &B {
        &self.backend
    }

    /// Returns a handle that resolves the symbols of this profiler's records, for use in callbacks.
    #[cfg(feature = "alloc")]
    pub fn get_symbol_resolver(&self) -> SymbolResolver {
        self.state.lock().resolver.get_or_insert_with(SymbolResolver::new).clone()
    }

    /// Returns the services of `context`, or `None` if it has none or does not exist.
    #[cfg(feature = "alloc")]
    pub(super) fn get_services(&self, context: ContextId) -> Option<Arc<ServiceList<B>>> {
        let state = self.state.lock();
        state.services.iter().find(|(id, _)| *id == context).map(|(_, services)| Arc::clone(services))
    }

    /// Calls `action` with the service of type `S` of `context`, with no lock held.
    ///
    /// It fails with `InvalidArgument` and `missing_message` if the context has no such service.
    #[cfg(feature = "alloc")]
    pub(super) fn call_service<S: core::any::Any, R>(
        &self,
        context: ContextId,
        missing_message: &'static str,
        action: impl FnOnce(&S) -> Result<R>,
    ) -> Result<R> {
        let services = self.get_services(context);
        if let Some(service) = services.as_ref().and_then(|services| services.find_service()) {
            return action(service);
        }
        self.state.lock().contexts.get_context(context)?;
        Err(crate::Error::new(crate::ErrorKind::InvalidArgument, missing_message))
    }
}

impl<B> fmt::Debug for Profiler<B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let context_count = self.state.lock().contexts.iter().count();
        f.debug_struct("Profiler").field("context_count", &context_count).finish_non_exhaustive()
    }
}
