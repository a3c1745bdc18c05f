//! Starting, stopping and destroying contexts.

use super::context::Stage;
use super::engine::Step;
#[cfg(feature = "alloc")]
use super::service::{Service, ServiceList};
use super::{ContextId, Profiler, State};
use crate::{Buffer, Error, ErrorKind, Result};

impl<B> Profiler<B> {
    /// Starts a context's services, all or none. Starting a running context does nothing.
    ///
    /// If it shares streams with a running context, it may receive events that were already waiting in them.
    ///
    /// # Errors
    /// `Conflict` if a running context counts on one of its GPUs; `BufferFull` if it takes events while a
    /// [`stop`](Self::stop) is blocked by a full buffer; and the backend's.
    #[doc(alias = "start_context")]
    pub fn start(&self, context: ContextId) -> Result<()> {
        loop {
            let control = self.control.lock();
            let mut state = self.state.lock();
            let starting_context = state.contexts.get_context(context)?;
            if starting_context.stage == Stage::Running {
                return Ok(());
            }
            let must_drain = starting_context.events.is_some() && state.engine.is_stopping();
            drop(state);
            if must_drain {
                drop(control);
                self.drain_stopping_contexts(false)?;
                continue;
            }
            let result = self.start_services(context);
            drop(control);
            if result.is_err() {
                // Closes the streams that the failed start has opened.
                _ = self.drain_stopping_contexts(false);
                return result;
            }
            #[cfg(feature = "alloc")]
            self.for_each_service(context, |service| service.after_start(&self.backend));
            return Ok(());
        }
    }

    /// The caller holds the control lock, so the context cannot be destroyed meanwhile.
    fn start_services(&self, context: ContextId) -> Result<()> {
        #[cfg(feature = "alloc")]
        if let Some(services) = self.get_services(context) {
            self.state.lock().check_claimed_gpus(&services)?;
            services.start_all(&self.backend)?;
            let result = self.state.lock().start_events(context, &self.backend);
            if result.is_err() {
                _ = services.stop_all(&self.backend);
                return result;
            }
            for service in services.iter() {
                service.activate();
            }
            return Ok(());
        }
        self.state.lock().start_events(context, &self.backend)
    }

    /// Stops a context, delivers the events that the driver had already sent, and flushes its buffers. Spans that have
    /// not ended are reported to it as still open. Stopping a stopped context does nothing.
    ///
    /// Calls and kernels that are in progress still make their records when they end.
    ///
    /// # Errors
    /// `BufferFull` if the remaining events do not fit in a lossless buffer. The context is stopped nevertheless: drain
    /// the buffer, then stop or poll again.
    #[doc(alias = "stop_context")]
    pub fn stop(&self, context: ContextId) -> Result<()> {
        let mut result = self.stop_services(context);
        #[cfg(feature = "alloc")]
        self.for_each_service(context, |service| service.flush(&self.backend));
        let stage = self.state.lock().contexts.get_context(context)?.stage;
        if matches!(stage, Stage::Stopping | Stage::Closing) {
            result = result.and(self.drain_stopping_contexts(false));
        }
        for index in 0.. {
            let Some(buffer) = self.get_buffer(context, index) else { break };
            // A destroyed buffer has nothing left to deliver, and a blocked callback receives its records when it returns.
            _ = buffer.flush_with_timeout();
        }
        result
    }

    fn stop_services(&self, context: ContextId) -> Result<()> {
        #[cfg(feature = "alloc")]
        self.for_each_service(context, |service| service.before_stop(&self.backend));
        let _control = self.control.lock();
        self.state.lock().stop_events(context, &self.backend)?;
        #[cfg(feature = "alloc")]
        if let Some(services) = self.get_services(context) {
            services.stop_all(&self.backend)?;
        }
        Ok(())
    }

    /// Runs the event path until no context is stopping. With `drop_excess`, the records that a full buffer cannot take
    /// are counted as dropped.
    fn drain_stopping_contexts(&self, drop_excess: bool) -> Result<()> {
        let result = self.step_until_stopped(drop_excess);
        // The steps have read other contexts' events too, and the thread that polls for them may be asleep.
        self.deliver_queued_records();
        result
    }

    fn step_until_stopped(&self, drop_excess: bool) -> Result<()> {
        let mut result = Ok(());
        let mut is_stalled = false;
        loop {
            let mut state = self.state.lock();
            let State { contexts, engine, as_event_source: Some(as_event_source), .. } = &mut *state else {
                return result;
            };
            if !engine.is_stopping() {
                return result;
            }
            let step = engine.run_step(contexts, as_event_source(&self.backend), usize::MAX, is_stalled);
            if step.is_err() {
                engine.skip_drain();
            }
            drop(state);
            is_stalled = false;
            match step {
                Ok(Step::Blocked(full_buffer)) => {
                    let delivered_count = full_buffer.statistics().delivered;
                    _ = full_buffer.flush_with_timeout();
                    let statistics = full_buffer.statistics();
                    is_stalled = statistics.waiting == statistics.capacity
                        && statistics.delivered == delivered_count
                        && !statistics.destroyed;
                    if is_stalled && !drop_excess {
                        return Err(Error::new(ErrorKind::BufferFull, "a stopped context has undelivered records"));
                    }
                }
                Ok(_) => {}
                Err(error) => result = result.and(Err(error)),
            }
        }
    }

    /// Stops a context and removes it. If the stop fails, the context stays valid.
    ///
    /// Its callbacks still run for the calls, ranges and kernels that are open.
    /// [`on_end`](crate::ContextBuilder::on_end) reports when they have ended.
    pub fn destroy(&self, context: ContextId) -> Result<()> {
        loop {
            self.stop(context)?;
            let control = self.control.lock();
            let mut state = self.state.lock();
            // Another thread may have started it meanwhile.
            if state.contexts.get_context(context)?.stage != Stage::Stopped {
                continue;
            }
            #[cfg(feature = "alloc")]
            let _services = state.services.extract_if(.., |(id, _)| *id == context).next();
            let _context = state.contexts.remove_context(context);
            // The locks are released first, because dropping the context drops the user's closures and buffers.
            drop((state, control));
            return Ok(());
        }
    }

    /// Whether the context has been started and not stopped.
    #[doc(alias = "context_is_active")]
    pub fn is_active(&self, context: ContextId) -> bool {
        self.state.lock().contexts.is_running(context)
    }

    /// Whether the context is this profiler's, and has not been destroyed.
    #[doc(alias = "context_is_valid")]
    pub fn is_valid(&self, context: ContextId) -> bool {
        self.state.lock().contexts.get_context(context).is_ok()
    }

    /// Calls `action` for each buffer of each context that has a callback. It holds no lock meanwhile, and allocates
    /// nothing.
    pub(super) fn for_each_callback_buffer(&self, mut action: impl FnMut(&Buffer)) {
        /// Number of buffers that are cloned under one lock.
        const BATCH_LEN: usize = 16;

        let mut last_id = ContextId::BEFORE_FIRST;
        // The context and the index of the buffer that did not fit in the previous batch.
        let mut next_buffer = Some((last_id, 0));
        while let Some((first_id, first_index)) = next_buffer.take() {
            let mut buffers = heapless::Vec::<Buffer, BATCH_LEN>::new();
            'contexts: for context in self.state.lock().contexts.iter_after(last_id) {
                for (index, buffer) in context.iter_buffers().enumerate() {
                    if !buffer.has_callback() || (context.id == first_id && index < first_index) {
                        continue;
                    }
                    if buffers.is_full() {
                        next_buffer = Some((context.id, index));
                        break 'contexts;
                    }
                    buffers.extend([buffer.clone()]);
                }
                last_id = context.id;
            }
            for buffer in &buffers {
                action(buffer);
            }
        }
    }

    fn get_buffer(&self, context: ContextId, index: usize) -> Option<Buffer> {
        self.state.lock().contexts.get_context(context).ok()?.iter_buffers().nth(index).cloned()
    }

    /// Calls `action` for each service of `context`, with no lock held.
    #[cfg(feature = "alloc")]
    fn for_each_service(&self, context: ContextId, action: impl Fn(&dyn Service<B>)) {
        if let Some(services) = self.get_services(context) {
            for service in services.iter() {
                action(service);
            }
        }
    }

    /// Calls `action` for each context, with no lock held.
    fn for_each_context(&self, action: impl Fn(ContextId)) {
        let mut last_id = ContextId::BEFORE_FIRST;
        loop {
            let Some(id) = self.state.lock().contexts.iter_after(last_id).next().map(|context| context.id) else {
                return;
            };
            action(id);
            last_id = id;
        }
    }
}

impl<B> State<B> {
    fn start_events(&mut self, id: ContextId, backend: &B) -> Result<()> {
        let context = self.contexts.get_context(id)?;
        context.stage = Stage::Running;
        let (Some(_), Some(as_event_source)) = (&context.events, self.as_event_source) else { return Ok(()) };
        let result = self.engine.enable_events(id, &self.contexts, as_event_source(backend));
        if result.is_err() {
            self.contexts.get_context(id)?.stage = Stage::Stopped;
            self.engine.disable_unused_events(&self.contexts, as_event_source(backend));
        }
        result
    }

    fn stop_events(&mut self, id: ContextId, backend: &B) -> Result<()> {
        let context = self.contexts.get_context(id)?;
        if context.stage != Stage::Running {
            return Ok(());
        }
        if let (Some(_), Some(as_event_source)) = (&context.events, self.as_event_source) {
            context.stage = Stage::Stopping;
            self.engine.disable_unused_events(&self.contexts, as_event_source(backend));
        } else {
            context.stage = Stage::Stopped;
        }
        Ok(())
    }

    /// Fails if a GPU that `starting_services` claim is claimed twice, by them or by a running context.
    #[cfg(feature = "alloc")]
    fn check_claimed_gpus(&self, starting_services: &ServiceList<B>) -> Result<()> {
        let running_services = self.services.iter().filter(|(id, _)| self.contexts.is_running(*id));
        let mut claimed_gpus: alloc::vec::Vec<_> =
            running_services.flat_map(|(_, services)| services.get_claimed_gpus()).collect();
        for gpu in starting_services.get_claimed_gpus() {
            if claimed_gpus.contains(&gpu) {
                let error = Error::new(ErrorKind::Conflict, "another counting service uses the counters of this GPU");
                return Err(error.with_name(alloc::format!("{gpu}")));
            }
            claimed_gpus.push(gpu);
        }
        Ok(())
    }
}

/// Records that a full lossless buffer still cannot take are counted as dropped.
impl<B> Drop for Profiler<B> {
    fn drop(&mut self) {
        // All contexts stop before the drain, so that each receives the spans that are still open.
        self.for_each_context(|context| _ = self.stop_services(context));
        _ = self.drain_stopping_contexts(true);
        self.for_each_context(|context| _ = self.stop(context));
        #[cfg(feature = "alloc")]
        {
            let attachments = core::mem::take(&mut *self.attachments.lock());
            attachments.detach_all(&self.backend);
        }
        // Static storage is never dropped, so its contexts would keep their buffers.
        self.for_each_context(|context| {
            let _context = self.state.lock().contexts.remove_context(context);
        });
    }
}
