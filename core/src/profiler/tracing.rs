//! The tracing service, for a backend with [`RuntimeHooks`].

use alloc::boxed::Box;
use alloc::sync::Arc;
use core::mem;

use super::builder::{check_buffer, set_once};
use super::service::{Attachment, Service, ServiceSetup};
use super::{ContextBuilder, ContextId, Profiler};
use crate::record::{Api, Launch};
use crate::sync::Monitor;
use crate::tracing::{ExternalIdRequest, Notice, RecordSink, RuntimeHooks, Subscriber, SubscriberConfig, Tracer};
use crate::{Buffer, Error, ErrorKind, GpuId, Kind, Kinds, Record, Result, Symbol, SymbolKey};

const NO_TRACING_SERVICE: &str = "the context has no tracing service";

/// Subscribes a context to the backend's tracer while it runs.
#[derive(Default)]
struct TracingService {
    /// The builder's settings, until `prepare` moves them to the subscriber.
    config: SubscriberConfig,
    subscription: Option<(Tracer, Arc<Subscriber>)>,
    /// Keeps a `flush` that races a restart from marking the running subscriber as stopped.
    is_active: Monitor<bool>,
}

impl<B: RuntimeHooks> Attachment<B> for Tracer {
    fn detach(&self, backend: &B) {
        backend.detach();
    }
}

impl<B: RuntimeHooks> Service<B> for TracingService {
    fn prepare(&mut self, setup: &mut ServiceSetup<'_, B>) -> Result<()> {
        let tracer = setup.attachments.get_or_attach(|| setup.backend.attach())?;
        setup.resolver.set_traced_symbols(tracer.get_symbol_table());
        let end_guard = setup.end_guard.clone().map(|guard| guard as Arc<dyn Send + Sync>);
        let subscriber = Subscriber::new(mem::take(&mut self.config), setup.filter.clone(), end_guard);
        self.subscription = Some((tracer, Arc::new(subscriber)));
        Ok(())
    }

    fn activate(&self) {
        if let Some((tracer, subscriber)) = &self.subscription {
            *self.is_active.lock() = true;
            subscriber.set_stopped(false);
            tracer.add_subscriber(subscriber);
        }
    }

    fn after_start(&self, backend: &B) {
        backend.update_hooks();
    }

    fn before_stop(&self, backend: &B) {
        backend.poll_losses();
    }

    fn stop(&self, _: &B) -> Result<()> {
        if let Some((tracer, subscriber)) = &self.subscription {
            tracer.remove_subscriber(subscriber);
            *self.is_active.lock() = false;
        }
        Ok(())
    }

    fn flush(&self, backend: &B) {
        // The kernels that have completed are still delivered without loss.
        backend.flush_completions();
        let is_active = self.is_active.lock();
        if let Some((_, subscriber)) = &self.subscription {
            subscriber.set_stopped(!*is_active);
        }
    }

    fn get_buffers(&self) -> &[Buffer] {
        self.subscription.as_ref().map_or(&[], |(_, subscriber)| subscriber.get_buffers())
    }

    fn get_claimed_gpus(&self) -> &[GpuId] {
        &[]
    }

    fn has_operation(&self, backend: &B, kind: Kind, operation: u32) -> bool {
        get_operation_name(backend, kind, operation).is_some()
    }
}

impl<B: RuntimeHooks> ContextBuilder<'_, B> {
    /// Puts a record in `buffer` for each call, range or dispatch of `kinds`, from the thread where it ends.
    ///
    /// While a lossless buffer is full, that thread waits for up to the buffer's [timeout](crate::buffer::Builder::timeout),
    /// so give the buffer a callback or drain it from another thread. A stopped context never waits. Records that do not
    /// fit are counted, and reported in a loss record.
    ///
    /// ```
    /// use rocscope_backend_mock::Mock;
    /// use rocscope_core::{Buffer, Kinds, Profiler};
    ///
    /// let (profiler, buffer) = (Profiler::new(Mock::new()), Buffer::new(64)?);
    /// profiler.context().trace(Kinds::CALLS, &buffer).start()?;
    /// profiler.backend().call("hipSetDevice", &[0])?;
    /// let mut symbol = None;
    /// buffer.drain(|batch| symbol = batch[0].symbol_key().and_then(|key| profiler.symbol(key)));
    /// assert_eq!(symbol.unwrap().name, "hipSetDevice");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[doc(alias = "configure_buffer_tracing_service")]
    pub fn trace(self, kinds: Kinds, buffer: &Buffer) -> Self {
        self.configure_tracing(|config| {
            check_traced_kinds(kinds)?;
            check_buffer(buffer)?;
            set_once(&mut config.sink, (kinds, RecordSink::Buffer(buffer.clone())))
        })
    }

    /// Like [`trace`](Self::trace), but with no buffer: `callback` receives each record on the thread where it ends.
    ///
    /// Use it to move records out of the process at once, such as into shared memory. A context has either this or
    /// `trace`.
    ///
    /// ```
    /// use rocscope_backend_mock::Mock;
    /// use rocscope_core::{Kind, Kinds, Profiler};
    ///
    /// let (profiler, (sender, kinds)) = (Profiler::new(Mock::new()), std::sync::mpsc::channel());
    /// profiler.context().on_record(Kinds::CALLS, move |record| sender.send(record.kind()).unwrap()).start()?;
    /// profiler.backend().call("hipSetDevice", &[0])?;
    /// assert_eq!(kinds.try_recv()?, Kind::HipCall);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn on_record(self, kinds: Kinds, callback: impl Fn(&Record) + Send + Sync + 'static) -> Self {
        self.configure_tracing(|config| {
            check_traced_kinds(kinds)?;
            set_once(&mut config.sink, (kinds, RecordSink::Callback(Box::new(callback))))
        })
    }

    /// Calls `callback` as each call, range or dispatch of `kinds` begins and ends.
    ///
    /// Its second argument is user data: 0 at the start, and at the end the value that the callback stored at the start.
    /// The runtime calls that the callback itself makes are not traced.
    ///
    /// ```
    /// use rocscope_backend_mock::Mock;
    /// use rocscope_core::record::Phase;
    /// use rocscope_core::tracing::Activity;
    /// use rocscope_core::{Kinds, Profiler};
    ///
    /// let (profiler, (sender, calls)) = (Profiler::new(Mock::new()), std::sync::mpsc::channel());
    /// let context = profiler.context().on_trace(Kinds::HIP_CALL, move |notice, _| {
    ///     if let (Phase::Start, Activity::Call { site, .. }) = (notice.phase, notice.activity) {
    ///         sender.send(format!("{site:?}")).unwrap();
    ///     }
    /// });
    /// context.start()?;
    /// profiler.backend().call("hipSetDevice", &[3])?;
    /// assert_eq!(calls.try_recv()?, "hipSetDevice[deviceId: 3]");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[doc(alias = "configure_callback_tracing_service")]
    pub fn on_trace(self, kinds: Kinds, callback: impl Fn(&Notice<'_>, &mut u64) + Send + Sync + 'static) -> Self {
        self.configure_tracing(|config| {
            check_traced_kinds(kinds)?;
            set_once(&mut config.on_trace, (kinds, Box::new(callback)))
        })
    }

    /// Calls `callback` as each kernel that this context traces is queued. It costs the launching thread less than
    /// [`on_trace`](Self::on_trace) does.
    ///
    /// ```
    /// use rocscope_backend_mock::{Kernel, Mock};
    /// use rocscope_core::{Buffer, Kinds, Profiler};
    ///
    /// let (profiler, (sender, grids)) = (Profiler::new(Mock::new()), std::sync::mpsc::channel());
    /// let context = profiler.context().trace(Kinds::DISPATCH, &Buffer::new(64)?);
    /// context.on_launch(move |launch| sender.send(launch.grid).unwrap()).start()?;
    /// profiler.backend().dispatch(&Kernel::new("fill").grid([256, 1, 1]))?;
    /// assert_eq!(grids.try_recv()?, [256, 1, 1]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn on_launch(self, callback: impl Fn(&Launch) + Send + Sync + 'static) -> Self {
        self.configure_tracing(|config| set_once(&mut config.on_launch, Box::new(callback)))
    }

    /// Calls `callback` for the external id of each call, range and dispatch that this context traces. If it returns
    /// `None`, the top of the thread's [stack](Profiler::push_external_id) is used.
    #[doc(alias = "configure_external_correlation_id_request_service")]
    pub fn on_external_id(
        self,
        callback: impl Fn(&ExternalIdRequest<'_>) -> Option<u64> + Send + Sync + 'static,
    ) -> Self {
        self.configure_tracing(|config| set_once(&mut config.on_external_id, Box::new(callback)))
    }

    pub(super) fn configure_tracing(self, change: impl FnOnce(&mut SubscriberConfig) -> Result<()>) -> Self {
        self.apply_change(|builder| change(&mut builder.services.get_or_insert_with(TracingService::default).config))
    }
}

fn check_traced_kinds(kinds: Kinds) -> Result<()> {
    if !Kinds::RUNTIME.contains(kinds) || (kinds - Kinds::ARGUMENTS).is_empty() {
        let message = "`kinds` must be a subset of `Kinds::RUNTIME`, with a kind other than `ARGUMENTS`";
        return Err(Error::new(ErrorKind::KindNotFound, message));
    }
    Ok(())
}

fn find_api(kind: Kind) -> Option<Api> {
    Api::ALL.into_iter().find(|api| api.kind() == kind)
}

fn get_operation_name(hooks: &dyn RuntimeHooks, kind: Kind, operation: u32) -> Option<&'static str> {
    match find_api(kind) {
        Some(api) => Some(hooks.function(api, operation)?.name),
        None => kind.operation_name(operation),
    }
}

impl<B: RuntimeHooks> Profiler<B> {
    /// Returns the name of `operation` of `kind`.
    #[doc(alias = "query_callback_op_name", alias = "query_buffer_op_name")]
    pub fn operation_name(&self, kind: Kind, operation: u32) -> Option<&'static str> {
        get_operation_name(&self.backend, kind, operation)
    }

    /// Iterates over the operations of `kind`, with their names.
    pub fn operations(&self, kind: Kind) -> impl Iterator<Item = (u32, &'static str)> {
        let count = find_api(kind).map_or(kind.operation_names().len() as u32, |api| self.backend.function_count(api));
        (0..count).filter_map(move |operation| Some((operation, self.operation_name(kind, operation)?)))
    }

    /// Returns the symbol for a record's [key](crate::Record::symbol_key). A callback uses a
    /// [`SymbolResolver`](crate::SymbolResolver) instead.
    pub fn symbol(&self, key: SymbolKey) -> Option<Symbol> {
        match key {
            SymbolKey::Function(api, operation) => self.backend.function(api, operation).map(Symbol::from),
            SymbolKey::Kernel(id) => self.backend.kernel(id).map(Arc::unwrap_or_clone),
            _ => self.get_symbol_resolver().get_symbol(key),
        }
    }

    /// Pushes `value` on the calling thread's stack of external ids in `context`. New records get the top of the stack.
    pub fn push_external_id(&self, context: ContextId, value: u64) -> Result<()> {
        let tid = self.backend.current_thread().tid;
        self.call_subscriber(context, |subscriber| subscriber.push_external_id(tid, value))
    }

    /// Pops and returns the value of the calling thread's last [`push_external_id`](Self::push_external_id).
    pub fn pop_external_id(&self, context: ContextId) -> Result<Option<u64>> {
        let tid = self.backend.current_thread().tid;
        self.call_subscriber(context, |subscriber| subscriber.pop_external_id(tid))
    }

    /// Returns the number of panics that were caught in the context's tracing and counting callbacks.
    pub fn panics(&self, context: ContextId) -> Result<u64> {
        self.call_subscriber(context, Subscriber::get_panic_count)
    }

    fn call_subscriber<R>(&self, context: ContextId, action: impl FnOnce(&Subscriber) -> R) -> Result<R> {
        self.call_service(context, NO_TRACING_SERVICE, |service: &TracingService| match &service.subscription {
            Some((_, subscriber)) => Ok(action(subscriber)),
            None => Err(Error::new(ErrorKind::InvalidArgument, NO_TRACING_SERVICE)),
        })
    }
}
