//! AMD GPU profiling that needs neither ROCm nor `std`.
//!
//! A [`Profiler`] takes raw data from a backend and puts typed [`Record`]s in your [`Buffer`]s. The backend for
//! real machines is `rocscope-backend-kfd`, and `rocscope-backend-mock` is one for tests.
//!
//! ```
//! use rocscope_backend_mock::{Mock, Scenario};
//! use rocscope_core::summary::Totals;
//! use rocscope_core::{Buffer, Kinds, Profiler};
//!
//! let profiler = Profiler::new(Mock::playing(Scenario::EvictionStorm));
//! let buffer = Buffer::new(1024)?;
//! profiler.context().events(Kinds::EVICTION, &buffer).start()?;
//!
//! let (mut totals, mut is_idle) = (Totals::default(), false);
//! while !is_idle {
//!     is_idle = profiler.poll(1024)?.is_idle();
//!     buffer.drain(|batch| totals += Totals::of(batch));
//! }
//! assert_eq!(totals.evictions, profiler.backend().totals().evictions);
//! # Ok::<(), rocscope_core::Error>(())
//! ```
//!
//! | To | See |
//! |---|---|
//! | Choose events, calls, kernels or counters | [`ContextBuilder`] |
//! | Parse the driver's lines yourself | [`events`] |
//! | Evaluate counters by name | [`counters`] |
//! | Aggregate records into a report | [`summary`] |
//! | Write a backend | [`backend`] |
//!
//! | Feature | Adds |
//! |---|---|
//! | none | Records, parsing, pairing, buffers, a profiler and counter configs, in storage that you size |
//! | `alloc` | Heap storage, the tracing and counting services, and the pass planner |
//! | `std` (default) | Blocking locks, callback and reader threads, and the catching of callbacks' panics |
//! | `summary` (default) | The report: [`summary::Summary`] and its findings. Implies `alloc` |
//! | `waitcnt` (default) | Wait analysis. Implies `alloc` |
//! | `serde` | `Serialize` and `Deserialize` for records, agents and reports |
#![no_std]

#[cfg(feature = "alloc")]
extern crate alloc;
#[cfg(any(feature = "std", test))]
extern crate std;

#[macro_use]
mod macros;

pub mod arch;
pub mod backend;
pub mod buffer;
pub mod counters;
#[cfg(feature = "alloc")]
pub mod counting;
pub mod events;
pub mod record;
#[cfg(feature = "std")]
pub mod rocm;
pub mod summary;
#[cfg(feature = "alloc")]
pub mod tracing;
#[cfg(feature = "waitcnt")]
pub mod waitcnt;

mod address;
mod agent;
mod error;
mod filter;
mod ids;
mod list;
mod mask;
mod memory;
mod profiler;
mod properties;
#[cfg(feature = "alloc")]
mod symbols;
mod sync;
mod text;
#[cfg(feature = "std")]
mod threads;
mod time;

pub use address::{Address, AddressRange, PageSize};
pub use agent::{Agent, AgentKind, PciAddress};
pub use arch::target::Arch;
pub use backend::{Backend, EventSource, Version};
pub use buffer::Buffer;
pub use error::{Error, ErrorKind, Result};
pub use ids::{BlobId, CorrelationId, CounterId, DispatchId, GpuId, KernelId, LabelId, NodeId, Pid, QueueId, Tid};
pub use mask::{EventMask, Family};
#[cfg(feature = "alloc")]
pub use profiler::{AnyBackend, SymbolResolver};
pub use profiler::{ContextBuilder, ContextId, MAX_CONTEXTS, PollStatus, Polled, Profiler, StaticProfiler};
#[cfg(feature = "std")]
pub use profiler::{Reader, Session};
pub use properties::{Properties, Property};
pub use record::{Kind, Kinds, Record, SymbolKey};
#[cfg(feature = "alloc")]
pub use symbols::{Details, KernelDetails, Symbol, Symbols};
pub use text::{Printable, Text};
#[cfg(feature = "std")]
pub use threads::ThreadHooks;
pub use time::{ClockOffsets, Timestamp};
