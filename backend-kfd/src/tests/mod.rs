//! The backend on a fake driver.

mod fake;
mod header;
mod launch;
mod processes;
mod profiler;
mod scope;
mod streams;
mod topology;
