//! Files in and out of rocscope.
//!
//! [`Input`] streams the recordings in a capture, a rocpd database or a log of the driver's lines as [`Item`]s. An
//! [`Output`] writes them to a file in the format that its name asks for, and [`Format::writer`] to a stream. [`Inputs`]
//! merges many files into a report or into one output. Every format is a feature, and only `capture` and `report` are on
//! by default.

#[cfg(feature = "capture")]
pub mod capture;
#[cfg(all(feature = "channel", target_os = "linux"))]
pub mod channel;
#[cfg(feature = "counters")]
pub mod counters;
#[cfg(feature = "rocpd")]
pub mod rocpd;
#[cfg(feature = "waitcnt")]
pub mod thread_trace;

#[cfg(any(feature = "jsonl", feature = "perfetto"))]
mod buffered;
#[cfg(feature = "csv")]
mod csv;
mod error;
#[cfg(any(feature = "csv", feature = "jsonl", feature = "perfetto", feature = "rocpd"))]
mod fields;
#[cfg(any(feature = "csv", feature = "jsonl", feature = "perfetto", feature = "rocpd"))]
mod hex;
mod input;
mod input_reader;
#[cfg(feature = "jsonl")]
mod jsonl;
mod merge;
#[cfg(any(feature = "capture", feature = "rocpd"))]
mod metadata;
#[cfg(any(feature = "csv", feature = "jsonl", feature = "perfetto", feature = "rocpd"))]
mod names;
mod output;
#[cfg(feature = "perfetto")]
mod perfetto;
#[cfg(any(feature = "csv", feature = "jsonl", feature = "perfetto", feature = "rocpd"))]
mod recent;
mod recording;
#[cfg(feature = "report")]
mod report;
mod text;
mod timeline;
#[cfg(any(feature = "perfetto", feature = "rocpd"))]
mod undated;

pub use error::{Error, Result};
pub use input::Input;
pub use merge::{InputEvent, Inputs};
pub use output::{Format, Output};
pub use recording::{Ending, Header, Item, Sink};
pub use timeline::Timeline;
