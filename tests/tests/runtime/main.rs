//! Counting on AMD's real runtimes, on the simulated device. `.ci/tiers/runtime` runs these.
//!
//! ROCm 7.2 has AMD's aqlprofile. Older releases use a stub, or the library in `ROCSCOPE_REAL_AQLPROFILE`.
#![allow(unsafe_code, reason = "some tests call the runtime as a program would")]

mod common;
mod conformance;
mod contract;
mod embedding;
mod layouts;
mod locks;
mod own_queue;
mod resources;
mod rig;
mod service;
mod values;
