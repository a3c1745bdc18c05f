//! The builder of a context.

#[cfg(feature = "alloc")]
use alloc::sync::Arc;
use core::{fmt, mem};

use super::context::{Context, EventRoute};
#[cfg(feature = "alloc")]
use super::service::{EndGuard, Service, ServiceList, ServiceSetup};
use super::state::EventSourceCast;
use super::{ContextId, Profiler};
use crate::filter::Filter;
use crate::{Backend, Buffer, Error, ErrorKind, EventSource, GpuId, Kind, Kinds, Pid, Result};

/// Configures a context: its services, and the filters on their records. The filters do not apply to device counting.
///
/// The first error is kept, and returned by [`create`](Self::create) or [`start`](Self::start).
///
/// ```
/// use rocscope_backend_mock::{Mock, Scenario};
/// use rocscope_core::record::EvictionTrigger;
/// use rocscope_core::{Buffer, Kind, Kinds, Profiler};
///
/// let (profiler, buffer) = (Profiler::new(Mock::playing(Scenario::EvictionStorm)), Buffer::new(4096)?);
/// let context = profiler.context().events(Kinds::EVICTION, &buffer);
/// let context = context.operations(Kind::Eviction, [EvictionTrigger::TTM.0]).create()?;
/// profiler.start(context)?;
/// assert!(profiler.poll(100)?.records > 0);
/// profiler.destroy(context)?;
/// assert!(!profiler.is_valid(context));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[must_use = "the context does not exist until `create` or `start` is called"]
pub struct ContextBuilder<'p, B> {
    pub(super) profiler: &'p Profiler<B>,
    filter: Filter,
    events: Option<EventRoute>,
    as_event_source: Option<EventSourceCast<B>>,
    #[cfg(feature = "alloc")]
    pub(super) services: ServiceList<B>,
    result: Result<()>,
}

impl<B: Backend> Profiler<B> {
    /// Returns a builder for a new context.
    #[doc(alias = "create_context")]
    pub fn context(&self) -> ContextBuilder<'_, B> {
        ContextBuilder {
            profiler: self,
            filter: Filter::default(),
            events: None,
            as_event_source: None,
            #[cfg(feature = "alloc")]
            services: ServiceList::default(),
            result: Ok(()),
        }
    }
}

impl<B: Backend> ContextBuilder<'_, B> {
    /// Applies `change`, unless an earlier one has failed.
    pub(super) fn apply_change(mut self, change: impl FnOnce(&mut Self) -> Result<()>) -> Self {
        if self.result.is_ok() {
            self.result = change(&mut self);
        }
        self
    }

    /// Appends `service`. It fails with `Conflict` if the context has one of that type.
    #[cfg(feature = "alloc")]
    pub(super) fn add_service<S: Service<B> + core::any::Any>(&mut self, service: S) -> Result<()> {
        if self.services.find_service::<S>().is_some() {
            return Err(DUPLICATE_SERVICE);
        }
        self.services.get_or_insert_with(|| service);
        Ok(())
    }

    /// Takes only the records of `gpus`, and opens no stream on other GPUs. Records with no GPU are still delivered.
    pub fn gpus(self, gpus: impl IntoIterator<Item = GpuId>) -> Self {
        self.apply_change(|builder| {
            builder.filter.gpus.add_values(gpus)?;
            for &gpu in builder.filter.gpus.as_slice() {
                if !builder.profiler.agents().iter().any(|agent| agent.gpu_id == Some(gpu)) {
                    let error = Error::from(ErrorKind::AgentNotFound);
                    #[cfg(feature = "alloc")]
                    let error = error.with_name(alloc::format!("{gpu}"));
                    return Err(error);
                }
            }
            Ok(())
        })
    }

    /// Takes only the records of the processes `pids`. Records with no pid are still delivered.
    ///
    /// The driver's pids are usually the host's, so inside a container your own pid matches nothing. To see one
    /// process, choose that scope on the backend and set no filter.
    pub fn pids(self, pids: impl IntoIterator<Item = Pid>) -> Self {
        self.apply_change(|builder| builder.filter.pids.add_values(pids))
    }

    /// Takes only these `operations` of `kind`. Other kinds are not affected.
    pub fn operations(self, kind: Kind, operations: impl IntoIterator<Item = u32>) -> Self {
        self.apply_change(|builder| builder.filter.allow_operations(kind, operations))
    }

    /// Calls `callback` exactly once, after the context's other callbacks have returned for the last time and have been
    /// dropped. Free the data that they use there.
    ///
    /// That is during [`destroy`](Profiler::destroy), the profiler's drop or a failed creation, unless a call, range
    /// or kernel of a kind that the context traces is still open. Then it is on the thread where the last of those ends.
    /// A buffer's callback may run later, and has its own [`on_end`](crate::buffer::Builder::on_end).
    ///
    /// ```
    /// use rocscope_backend_mock::Mock;
    /// use rocscope_core::{Kinds, Profiler};
    ///
    /// let profiler = Profiler::new(Mock::new());
    /// let (sender, receiver) = std::sync::mpsc::channel();
    /// let context = profiler.context().on_trace(Kinds::RANGE, |notice, _| println!("{notice:?}"));
    /// let context = context.on_end(move || sender.send(()).unwrap()).start()?;
    /// let range = profiler.backend().range("step");
    /// profiler.destroy(context)?;
    /// assert!(receiver.try_recv().is_err());
    /// drop(range);
    /// assert!(receiver.try_recv().is_ok());
    /// # Ok::<(), rocscope_core::Error>(())
    /// ```
    #[cfg(feature = "alloc")]
    pub fn on_end(mut self, callback: impl FnOnce() + Send + 'static) -> Self {
        // The guard is stored after an earlier error too, so that it is dropped after the other callbacks.
        let previous_guard = self.services.end_guard.take();
        self.services.end_guard = Some(Arc::new(EndGuard::new(move || {
            callback();
            drop(previous_guard);
        })));
        self
    }

    /// Creates the context, stopped.
    pub fn create(mut self) -> Result<ContextId> {
        self.result.clone()?;
        for &(kind, operation) in self.filter.get_operations() {
            if !self.has_operation(kind, operation) {
                let error = Error::from(ErrorKind::OperationNotFound);
                #[cfg(feature = "alloc")]
                let error = error.with_name(alloc::format!("{} operation {operation}", kind.name()));
                return Err(error);
            }
        }
        let control = self.profiler.control.lock();
        self.profiler.state.lock().contexts.check_capacity()?;
        #[cfg(feature = "alloc")]
        self.prepare_services()?;
        // The id is generated under the control lock, which keeps the table sorted.
        let context = Context::new(mem::take(&mut self.filter), self.events.take());
        #[cfg(feature = "alloc")]
        let context = self.add_service_buffers(context);
        let id = context.id;
        let mut state = self.profiler.state.lock();
        if let Some(rejected_context) = state.contexts.insert_context(context) {
            drop((state, control, rejected_context));
            return Err(Error::new(ErrorKind::OutOfResources, "the table of contexts cannot be allocated"));
        }
        state.as_event_source = state.as_event_source.or(self.as_event_source);
        #[cfg(feature = "alloc")]
        if !self.services.is_empty() {
            state.services.push((id, Arc::new(self.services)));
        }
        drop((state, control));
        #[cfg(feature = "std")]
        self.profiler.register_reader_waker();
        Ok(id)
    }

    /// Creates the context and starts it. If it cannot start, it is destroyed.
    pub fn start(self) -> Result<ContextId> {
        let profiler = self.profiler;
        let context = self.create()?;
        if let Err(error) = profiler.start(context) {
            _ = profiler.destroy(context);
            return Err(error);
        }
        Ok(context)
    }

    #[cfg(feature = "alloc")]
    fn prepare_services(&mut self) -> Result<()> {
        if self.services.is_empty() {
            return Ok(());
        }
        let resolver = self.profiler.get_symbol_resolver();
        self.services.prepare_all(&mut ServiceSetup {
            backend: &self.profiler.backend,
            filter: &self.filter,
            resolver: &resolver,
            attachments: &mut self.profiler.attachments.lock(),
            end_guard: self.services.end_guard.clone(),
        })
    }

    #[cfg(feature = "alloc")]
    fn add_service_buffers(&self, mut context: Context) -> Context {
        context.service_buffers.extend(self.services.iter().flat_map(|service| service.get_buffers()).cloned());
        context
    }

    fn has_operation(&self, kind: Kind, operation: u32) -> bool {
        #[cfg(feature = "alloc")]
        if self.services.iter().any(|service| service.has_operation(&self.profiler.backend, kind, operation)) {
            return true;
        }
        kind.operation_name(operation).is_some()
    }
}

impl<B: EventSource> ContextBuilder<'_, B> {
    /// Puts the driver's records of `kinds` in `buffer`, as [`poll`](Profiler::poll) reads them.
    ///
    /// The [`Kinds::GAPS`] that concern them are delivered too, so that every loss is reported.
    #[doc(alias = "configure_buffer_tracing_service")]
    pub fn events(self, kinds: Kinds, buffer: &Buffer) -> Self {
        self.apply_change(|builder| {
            if kinds.event_mask().is_empty() || !Kinds::DRIVER.contains(kinds) {
                let message = "`kinds` must be a subset of `Kinds::DRIVER`, with an event, span or health kind";
                return Err(Error::new(ErrorKind::KindNotFound, message));
            }
            if builder.profiler.agents().iter().all(|agent| agent.gpu_id.is_none()) {
                return Err(Error::new(ErrorKind::NoDevice, "found no GPU that this process may use"));
            }
            check_buffer(buffer)?;
            builder.as_event_source = Some(|backend| backend);
            set_once(&mut builder.events, EventRoute::new(kinds, buffer.clone()))
        })
    }
}

const DUPLICATE_SERVICE: Error =
    Error::new(ErrorKind::Conflict, "the context already has this service; create another context");

/// Fails if `buffer` has been destroyed.
pub(super) fn check_buffer(buffer: &Buffer) -> Result<()> {
    if buffer.statistics().destroyed { Err(ErrorKind::BufferDestroyed.into()) } else { Ok(()) }
}

pub(super) fn set_once<T>(slot: &mut Option<T>, value: T) -> Result<()> {
    if slot.is_some() {
        return Err(DUPLICATE_SERVICE);
    }
    *slot = Some(value);
    Ok(())
}

impl<B> fmt::Debug for ContextBuilder<'_, B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ContextBuilder").field("filter", &self.filter).finish_non_exhaustive()
    }
}
