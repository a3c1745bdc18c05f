//! GPU architectures, and the one table of everything that depends on them.
//!
//! ```
//! use rocscope_core::Arch;
//! use rocscope_core::arch::FaultRetry;
//!
//! let mi300 = "gfx942".parse::<Arch>()?.get_info();
//! assert_eq!(mi300.fault_retry, FaultRetry::PerProcess);
//! assert_eq!(mi300.min_cp_firmware_version, Some(186));
//! assert!("gfx1151".parse::<Arch>()?.get_info().is_apu);
//! # Ok::<(), rocscope_core::Error>(())
//! ```

pub(crate) mod block;
mod block_layouts;
pub(crate) mod info;
mod opencl;
mod table;
pub(crate) mod target;

pub(crate) use block::Block;
pub(crate) use block_layouts::{BlockLayout, InstanceCount, Scope};
pub use info::{ArchInfo, FaultRetry};
pub(crate) use info::{BuiltInColumn, CounterHardware, TypicalGeometry};
