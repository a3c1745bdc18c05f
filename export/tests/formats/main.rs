//! The formats of recordings, written and read through the public API.

mod capture;
mod files;
mod losses;
mod perfetto;
mod released;
mod rocpd;
mod rocprofv3;
mod round_trip;
mod samples;
mod tables;
mod trace_processor;
mod trace_reader;
