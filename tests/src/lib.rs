//! The conformance suite for rocscope's backends, and shared support for tests that use third-party components.

pub mod conformance;
pub mod parts;
pub mod simulated;

mod wait;

pub use wait::wait_until;

/// Runs the example in the README.
#[cfg(doctest)]
#[doc = include_str!("../../README.md")]
struct Readme;
