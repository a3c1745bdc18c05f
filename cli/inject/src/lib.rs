//! The library that `rocscope record --kernels` has the HSA runtime load into a program, and its protocol with the
//! tool. Each process that starts the runtime sends its records to the tool's collector, and prints nothing.

#[allow(unsafe_code)]
mod entry_points;
mod protocol;
mod recording;

pub use protocol::{Counting, Diagnostic, SETTINGS_VARIABLE, Settings, TOPOLOGY_VARIABLE};
