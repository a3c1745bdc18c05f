//! The backend for real AMD GPUs: Linux's `amdkfd` driver, through sysfs and `/dev/kfd`.
//!
//! It links to nothing but the C runtime and installs no signal handler. Reading events starts no thread. Tracing
//! starts up to five threads, and counting initializes the HSA runtime, which starts its own. On a machine with no GPU,
//! [`Kfd::new`] returns an error.
//!
//! ```
//! use rocscope_backend_kfd::Kfd;
//! use rocscope_core::Backend;
//!
//! match Kfd::new() {
//!     Ok(kfd) => println!("{} CPUs and GPUs", kfd.agents().len()),
//!     Err(error) => println!("{error}"),
//! }
//! ```

pub mod doctor;
pub mod topology;

mod capabilities;
mod capacity;
mod clock;
mod driver;
mod error;
#[cfg(feature = "hsa")]
mod hsa;
mod kfd;
mod pid_filter;
mod poller;
mod scope;
mod streams;
mod sync;
#[allow(unsafe_code)]
mod sys;
#[cfg(test)]
mod tests;

#[cfg(feature = "hsa")]
pub use hsa::support::CounterSupport;
#[cfg(feature = "hsa")]
pub use hsa::tracing::{ToolGuard, on_load, on_unload};
pub use kfd::{Builder, Kfd, SpawnError};
pub use scope::{Privileges, Scope};
