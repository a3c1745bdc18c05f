//! `rocscope record --kernels --api --pmc` on unmodified programs, AMD's runtimes and the simulated device.

mod capture;
mod clients;
mod collector;
mod commands;
mod counting;
mod differential;
mod dispatch;
mod dispatch_support;
mod hip;
mod hip_callback;
mod other_tools;
mod processes;
mod queues;
mod ranges;
#[path = "../support/mod.rs"]
mod support;
