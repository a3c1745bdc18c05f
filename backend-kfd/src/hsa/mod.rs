//! Counters and tracing through AMD's HSA runtime, which is loaded at run time.
#![allow(unsafe_code, reason = "these modules call C libraries")]

mod abi;
mod aqlprofile;
pub(crate) mod counters;
mod layout;
mod library;
pub(crate) mod lock;
mod memory;
pub(crate) mod power;
mod profile;
mod queue;
mod runtime;
mod sampler;
pub(crate) mod support;
pub(crate) mod tracing;
