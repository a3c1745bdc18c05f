//! Locks, deadlines and per-thread state. Waiting sleeps with `std` and spins without. The model tests use loom's types.

#[cfg(feature = "alloc")]
mod sequence;
#[cfg(feature = "alloc")]
mod stripes;
#[cfg_attr(feature = "std", path = "sleeping.rs")]
#[cfg_attr(not(feature = "std"), path = "spinning.rs")]
mod system;

#[cfg(feature = "alloc")]
pub(crate) use sequence::Sequence;
#[cfg(feature = "alloc")]
pub(crate) use stripes::Stripes;
#[cfg(feature = "std")]
pub(crate) use system::get_thread_index;
pub(crate) use system::{ConsumerScope, Deadline, Guard, Monitor, UserCode};

/// Maximum time for which a stop or a drop waits for a callback that does not return.
pub(crate) const SHUTDOWN_TIMEOUT: core::time::Duration = core::time::Duration::from_secs(10);
