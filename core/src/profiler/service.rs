//! The trait of every service but events, and the ordered list of a context's services.
//!
//! Events are not a [`Service`], because they work with no allocator.

use alloc::boxed::Box;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::any::Any;

use super::SymbolResolver;
use crate::filter::Filter;
use crate::sync::{Monitor, UserCode};
use crate::{Buffer, GpuId, Kind, Result};

/// Allows a downcast. `Any` as a supertrait would require `B: 'static`, which excludes a borrowed backend.
pub(super) trait AsAny {
    fn as_any(&self) -> &dyn Any;
    fn as_any_mut(&mut self) -> &mut dyn Any;
}

impl<T: Any> AsAny for T {
    fn as_any(&self) -> &dyn Any {
        self
    }

    fn as_any_mut(&mut self) -> &mut dyn Any {
        self
    }
}

/// One service of one context.
///
/// The implementing type is not generic, and its `impl` names the backend trait that it needs, as in
/// `impl<B: CounterDevice> Service<B> for Sampler`. So `Profiler<B>` and other backends need no new bound.
///
/// The methods from `prepare` to `flush` are in the order of their calls. `prepare`, `start`, `activate` and `stop` run
/// under the profiler's control lock, so they must not call or drop a user's closure.
pub(super) trait Service<B>: AsAny + Send + Sync {
    /// Completes the configuration, as the context is created. An error fails the creation.
    fn prepare(&mut self, _setup: &mut ServiceSetup<'_, B>) -> Result<()> {
        Ok(())
    }

    /// Acquires the service's resources, and makes no record yet. After an error it must hold none.
    fn start(&self, _backend: &B) -> Result<()> {
        Ok(())
    }

    /// Begins to make records. It is called only after every service of the context, events included, has started.
    fn activate(&self) {}

    /// Follows a successful start, with no lock held.
    fn after_start(&self, _backend: &B) {}

    /// Precedes `stop`, with no lock held.
    fn before_stop(&self, _backend: &B) {}

    /// Undoes `activate` and `start`. It is also called on a service that is not running.
    fn stop(&self, _backend: &B) -> Result<()> {
        Ok(())
    }

    /// Delivers the pending records after `stop`, with no lock held.
    fn flush(&self, _backend: &B) {}

    /// Returns the buffers that the service writes to. The profiler runs their callbacks, and flushes them at a stop.
    fn get_buffers(&self) -> &[Buffer];

    /// Returns the GPUs whose counters the service needs exclusively while it runs.
    fn get_claimed_gpus(&self) -> &[GpuId];

    /// Whether the backend defines `operation` for `kind`, in addition to [`Kind::operation_name`].
    fn has_operation(&self, _backend: &B, _kind: Kind, _operation: u32) -> bool {
        false
    }
}

/// The arguments of [`Service::prepare`].
pub(super) struct ServiceSetup<'a, B> {
    pub(super) backend: &'a B,
    pub(super) filter: &'a Filter,
    pub(super) resolver: &'a SymbolResolver,
    pub(super) attachments: &'a mut Attachments<B>,
    /// A service whose callbacks can outlive it stores a clone with them, and drops it after them.
    pub(super) end_guard: Option<Arc<EndGuard>>,
}

/// Runs a context's [`on_end`](crate::ContextBuilder::on_end) callback when it is dropped.
pub(super) struct EndGuard(Monitor<Option<Box<dyn FnOnce() + Send>>>);

impl EndGuard {
    pub(super) fn new(callback: impl FnOnce() + Send + 'static) -> Self {
        Self(Monitor::new(Some(Box::new(callback))))
    }
}

impl Drop for EndGuard {
    fn drop(&mut self) {
        let callback = self.0.lock().take();
        if let Some(callback) = callback {
            UserCode::catch_panic(callback);
        }
    }
}

/// A connection to the backend that the services of all contexts share, such as the tracer.
pub(super) trait Attachment<B>: AsAny + Send + Sync {
    /// Called as the profiler is dropped, after every context has stopped.
    fn detach(&self, backend: &B);
}

/// A profiler's attachments, at most one of each type.
pub(super) struct Attachments<B>(Vec<Box<dyn Attachment<B>>>);

impl<B> Default for Attachments<B> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<B> Attachments<B> {
    /// Returns the attachment of type `A`, and calls `attach` if there is none yet.
    pub(super) fn get_or_attach<A: Attachment<B> + Any + Clone>(
        &mut self,
        attach: impl FnOnce() -> Result<A>,
    ) -> Result<A> {
        for attachment in &self.0 {
            if let Some(attachment) = AsAny::as_any(&**attachment).downcast_ref::<A>() {
                return Ok(attachment.clone());
            }
        }
        let attachment = attach()?;
        self.0.push(Box::new(attachment.clone()));
        Ok(attachment)
    }

    pub(super) fn detach_all(self, backend: &B) {
        for attachment in self.0.iter().rev() {
            attachment.detach(backend);
        }
    }
}

/// A context's services, at most one of each type. They start in the order of their addition, and stop in reverse.
pub(super) struct ServiceList<B> {
    services: Vec<Box<dyn Service<B>>>,
    /// Declared last, so that it is dropped after the services' callbacks.
    pub(super) end_guard: Option<Arc<EndGuard>>,
}

impl<B> Default for ServiceList<B> {
    fn default() -> Self {
        Self { services: Vec::new(), end_guard: None }
    }
}

impl<B> ServiceList<B> {
    pub(super) fn is_empty(&self) -> bool {
        self.services.is_empty() && self.end_guard.is_none()
    }

    pub(super) fn iter(&self) -> impl DoubleEndedIterator<Item = &dyn Service<B>> {
        self.services.iter().map(|service| &**service)
    }

    pub(super) fn find_service<S: Any>(&self) -> Option<&S> {
        self.iter().find_map(|service| AsAny::as_any(service).downcast_ref())
    }

    /// Returns the service of type `S`, and appends the result of `make_service` if there is none yet.
    pub(super) fn get_or_insert_with<S: Service<B> + Any>(&mut self, make_service: impl FnOnce() -> S) -> &mut S {
        if self.find_service::<S>().is_none() {
            self.services.push(Box::new(make_service()));
        }
        let service = self.services.iter_mut().find_map(|service| AsAny::as_any_mut(&mut **service).downcast_mut());
        service.expect("the list has a service of type `S`")
    }

    pub(super) fn prepare_all(&mut self, setup: &mut ServiceSetup<'_, B>) -> Result<()> {
        for service in &mut self.services {
            service.prepare(setup)?;
        }
        Ok(())
    }

    /// Starts every service or, after an error, none.
    pub(super) fn start_all(&self, backend: &B) -> Result<()> {
        for (index, service) in self.services.iter().enumerate() {
            if let Err(error) = service.start(backend) {
                for started_service in self.services[..index].iter().rev() {
                    _ = started_service.stop(backend);
                }
                return Err(error);
            }
        }
        Ok(())
    }

    /// Stops every service, and returns the first error.
    pub(super) fn stop_all(&self, backend: &B) -> Result<()> {
        let mut result = Ok(());
        for service in self.iter().rev() {
            result = result.and(service.stop(backend));
        }
        result
    }

    /// Returns the claimed GPUs of all services. A GPU that two of them claim occurs twice.
    pub(super) fn get_claimed_gpus(&self) -> impl Iterator<Item = GpuId> {
        self.iter().flat_map(|service| service.get_claimed_gpus()).copied()
    }
}
