//! Tests of parsing, pairing and formatting the driver's events.

mod allocation;
mod lines;
mod logs;
mod model;
mod pairing;
mod properties;
#[cfg(feature = "serde")]
mod serialization;
mod support;
mod uvm;
