//! The requirements for every backend, tested through a [`Profiler`](rocscope_core::Profiler).
//!
//! Each module has a rig trait, through which its test cases generate activity on the machine, and a function that runs
//! the cases.

pub mod counting;
pub mod events;
pub mod tracing;

mod support;

pub use support::Rig;
