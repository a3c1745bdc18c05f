//! Reads the inputs of wait analysis: the `ui_output_*` directories of `rocprofv3 --att`, and assembly files.
//!
//! ```no_run
//! use rocscope_export::thread_trace::TraceFolder;
//!
//! let trace = TraceFolder::open("ui_output_agent_6426_dispatch_608", None)?;
//! let (attribution, wave_errors) = trace.blame()?;
//! for operation in attribution.operations.iter().take(3) {
//!     let line = trace.program().line(operation.line).unwrap();
//!     println!("{} cycles: {}", operation.cost.stall, line.text);
//! }
//! for error in wave_errors {
//!     eprintln!("{error}");
//! }
//! # Ok::<(), rocscope_export::thread_trace::Error>(())
//! ```

mod code;
mod directory;
mod error;
mod file;
mod json;
mod listing;
mod wave;

pub use code::parse_code;
pub use directory::TraceFolder;
pub use error::{Cause, Error};
pub use file::read_assembly;
pub use listing::Listing;
pub use wave::parse_wave;
