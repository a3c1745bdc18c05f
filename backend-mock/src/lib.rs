//! A deterministic machine with AMD GPUs, for tests.
//!
//! [`Mock`] is a backend like the real one: it hands the core the driver's bytes through FIFOs that overflow, so the
//! code under test meets the same parser, pairing and loss. Time is virtual, and the same seed gives the same bytes
//! on every platform. Without the feature `std` it needs only an allocator.
//!
//! ```
//! use rocscope_backend_mock::{Mock, Scenario};
//! use rocscope_core::summary::Totals;
//! use rocscope_core::{Buffer, Kinds, Profiler};
//!
//! let mock = Mock::playing(Scenario::PingPong);
//! let (profiler, buffer) = (Profiler::new(mock.clone()), Buffer::new(1024)?);
//! profiler.context().events(Kinds::DRIVER, &buffer).start()?;
//!
//! let mut totals = Totals::default();
//! while mock.step() {
//!     profiler.poll(1024)?;
//!     buffer.drain(|batch| totals += Totals::of(batch));
//! }
//! assert_eq!(totals, mock.totals());
//! assert_eq!(totals.faults.count, 320);
//! # Ok::<(), rocscope_core::Error>(())
//! ```
#![no_std]

extern crate alloc;
#[cfg(feature = "std")]
extern crate std;

mod builder;
mod calls;
mod counter_device;
mod counters;
mod driver;
mod events;
mod hooks;
mod injection;
mod mock;
mod playback;
mod presets;
mod random;
mod replay;
mod runtime;
mod scenario;
mod script;
mod streams;
mod sync;
mod timeline;
#[cfg(feature = "std")]
mod wait;

pub use builder::Builder;
pub use calls::{Failure, LoggedCall, Method};
pub use hooks::{ActiveCall, ActiveRange};
pub use mock::Mock;
pub use presets::Preset;
pub use runtime::{Kernel, KernelTotals};
pub use scenario::{Scenario, Workload};
