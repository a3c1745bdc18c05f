//! Hardware counters and the metrics derived from them.
//!
//! A [`Catalogue`] defines the names. A [`CounterConfig`] compiles some of them for one GPU, a [`CounterDevice`]
//! counts the config's events, and the config turns each reading into values.
//!
//! ```
//! use rocscope_core::counters::{Catalogue, ConfigStorage, CounterConfig, GpuShape};
//! use rocscope_core::{Agent, GpuId, NodeId, Properties};
//!
//! let arch = "gfx90a".parse()?;
//! let (agent, shape) = (Agent::gpu(NodeId(1), GpuId(7), Properties::NONE), GpuShape::typical(arch)?);
//! let catalogue = Catalogue::built_in(arch)?;
//!
//! // With an allocator, `CounterConfig::new` needs no storage.
//! let mut storage: ConfigStorage = ConfigStorage::default();
//! let config = CounterConfig::new_in(&mut storage, &catalogue, &agent, &shape, ["GPU_UTIL"])?;
//!
//! // An example reading of `config.events()`: busy cycles, and all cycles.
//! let words = [750, 1000];
//! let mut scratch = [0.0; 16];
//! for (counter, values) in config.evaluate(&words, &mut scratch)? {
//!     assert_eq!(catalogue.counter(counter.id).unwrap().to_string(), "GPU_UTIL");
//!     assert_eq!(values, [75.0]);
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![cfg_attr(not(feature = "alloc"), expect(clippy::result_large_err, reason = "errors store names inline"))]

mod builtin;
mod catalogue;
mod compile;
mod config;
mod definition;
mod device;
mod dimensions;
mod error;
mod event;
#[cfg(feature = "std")]
mod firmware;
mod lexer;
#[cfg(feature = "alloc")]
mod packing;
mod perf_counter;
#[cfg(feature = "alloc")]
mod plan;
mod program;
#[cfg(feature = "alloc")]
mod recorded;
mod registers;
mod shape;
mod step;

pub use crate::arch::block::Block;
pub use catalogue::{Catalogue, Counter};
pub use config::{ConfigBuilder, ConfigStorage, ConfiguredCounter, CounterConfig, Saturation};
pub use definition::{Definition, Source};
pub use device::{CounterDevice, LockState, PowerState, ProfileId, ProfilePackets};
pub use dimensions::{Dimension, Dimensions, Position};
pub use error::{CounterError, Problem};
pub use event::{Accumulate, HardwareEvent};
#[cfg(feature = "std")]
pub use firmware::{check_firmware, check_firmware_version};
pub use perf_counter::{PerfCounter, PerfCounterInfo, PerfCounterProfile};
#[cfg(feature = "alloc")]
pub use plan::Plan;
#[cfg(feature = "alloc")]
pub use recorded::{Evaluator, EvaluatorBuilder, Recorded, Recording};
pub use shape::{BlockShape, GpuShape};
