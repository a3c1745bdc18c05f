//! Converts the driver's byte stream to paired records, and records back to lines, with no allocator.
//!
//! A [`Decoder`] parses chunks with arbitrary boundaries, and pairs start events with end events. Each FIFO has a
//! [`Stream`].
//!
//! ```
//! use rocscope_core::backend::StreamId;
//! use rocscope_core::events::{Decoder, Stream};
//! use rocscope_core::{GpuId, Kinds, Record, Timestamp};
//!
//! let mut decoder = Decoder::inline::<16>();
//! decoder.select(Kinds::SPANS | Kinds::GAPS);
//! let mut stream = Stream::new(StreamId(0), GpuId(0xb3a7));
//! let now = Some(Timestamp(400));
//! let mut out = [Record::EMPTY; 8];
//!
//! assert_eq!(decoder.decode(&mut stream, now, b"9 100 -42 b3a7 1\na 35", &mut out).produced, 0);
//! assert_eq!(decoder.decode(&mut stream, now, b"0 -42 b3a7\n", &mut out).produced, 1);
//! assert_eq!(out[0].times(), Some((Timestamp(100), Timestamp(350))));
//! ```
//!
//! [`Log`] reads a saved log, [`parse_line`] parses one line, and [`Dialect::format`] formats a record as a driver
//! would.

mod decoder;
mod format;
mod grammar;
mod id;
mod line;
mod line_buffer;
mod log;
mod pairing;
mod reader;
mod scan;
mod simd;
mod stream;
mod table;
mod uvm;
mod window;

pub use decoder::{CloseProgress, DecodeProgress, Decoder};
pub use format::{Dialect, FormattedLine, RestoreSuffix};
pub use id::EventId;
pub use line::parse_line;
pub use log::Log;
pub use pairing::MIN_ROOM;
pub(crate) use pairing::OpenSpanCursor;
pub use stream::Stream;
pub use table::Slot;
pub use uvm::{UvmEvent, UvmOperation};
