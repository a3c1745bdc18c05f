//! `rocscope report`, `demo` and `top`, run as users run them.

#[path = "../support/mod.rs"]
mod support;

mod captures;
mod completeness;
mod contract;
mod demo;
mod reference;
mod runner;
mod stress;
mod text;
mod top;
