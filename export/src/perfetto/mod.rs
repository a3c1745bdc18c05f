//! Traces for the Perfetto UI and its trace processor, with rows for each process and GPU.

mod messages;
mod packets;
mod rates;
mod rows;
mod titles;
mod tracks;
mod writer;

pub(crate) use writer::Writer;
