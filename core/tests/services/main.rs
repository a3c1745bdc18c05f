//! Contexts, buffers, delivery, tracing and counting, on the mock.

mod buffers;
mod context_end;
mod contexts;
mod delivery;
mod delivery_interval;
mod delivery_shutdown;
mod device_counting;
mod dispatch_counting;
mod many_contexts;
mod names;
mod producers;
mod reader;
mod resources;
mod session;
mod stops;
mod support;
mod symbols;
mod tracing;
