//! End-to-end tests of `rocscope counters list`, `plan`, `eval` and `watch`.

mod commands;
mod definitions;
mod eval;
mod plan;
#[path = "../support/mod.rs"]
mod support;
mod watch;
