//! One trait for a backend that is chosen at run time.

use crate::backend::Wait;
use crate::counters::CounterDevice;
use crate::tracing::RuntimeHooks;

/// A backend with events, counters and runtime hooks. Use `Profiler<Box<dyn AnyBackend>>` to choose one at run time.
///
/// Later releases add no supertrait, so a backend that implements this trait today always will.
///
/// ```
/// use rocscope_backend_mock::Mock;
/// use rocscope_core::{AnyBackend, Profiler};
///
/// fn select_backend(real: Option<impl AnyBackend + 'static>) -> Box<dyn AnyBackend> {
///     match real {
///         Some(real) => Box::new(real),
///         None => Box::new(Mock::new()),
///     }
/// }
///
/// let profiler = Profiler::new(select_backend(None::<Mock>));
/// assert!(profiler.poll(64)?.is_idle());
/// # Ok::<(), rocscope_core::Error>(())
/// ```
pub trait AnyBackend: Wait + CounterDevice + RuntimeHooks + Send + Sync {}

impl<B: Wait + CounterDevice + RuntimeHooks + Send + Sync> AnyBackend for B {}
