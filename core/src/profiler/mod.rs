//! The profiler: contexts over one backend.

#[cfg(feature = "alloc")]
mod any;
mod builder;
mod context;
mod control;
#[cfg(feature = "alloc")]
mod counting;
#[cfg(feature = "alloc")]
mod dispatch_counting;
mod engine;
mod poll;
#[cfg(feature = "std")]
mod poll_loop;
#[cfg(feature = "std")]
mod reader;
#[cfg(feature = "alloc")]
mod resolver;
#[cfg(feature = "alloc")]
mod service;
#[cfg(feature = "std")]
mod session;
mod state;
mod storage;
mod streams;
#[cfg(feature = "alloc")]
mod tracing;

#[cfg(feature = "alloc")]
pub use any::AnyBackend;
pub use builder::ContextBuilder;
pub use context::{ContextId, MAX_CONTEXTS};
pub use poll::{PollStatus, Polled};
#[cfg(feature = "std")]
pub use reader::Reader;
#[cfg(feature = "alloc")]
pub use resolver::SymbolResolver;
#[cfg(feature = "std")]
pub use session::Session;
pub use state::Profiler;
use state::State;
pub use storage::StaticProfiler;
