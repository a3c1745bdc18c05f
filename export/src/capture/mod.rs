//! The capture file, `.rscap`: every record, in checksummed blocks that survive a crash.
//!
//! A live profiler writes with a [`Recorder`], and a conversion with an [`Output`](crate::Output).
//! [`Input`](crate::Input) reads.
//!
//! ```
//! use rocscope_core::record::Dropped;
//! use rocscope_core::{PageSize, Pid, Record, Timestamp};
//! use rocscope_export::capture::Recorder;
//! use rocscope_export::{Header, Input, Item};
//!
//! # let directory = tempfile::tempdir()?;
//! # let path = directory.path().join("run.rscap");
//! let record = Record::from(Dropped { time: Timestamp(5), pid: Pid(7), count: 3 });
//! let recorder = Recorder::create(&path, &Header::default().on_this_host())?;
//! recorder.records(&[record])?;
//! recorder.finish()?;
//!
//! let mut input = Input::open(&path, PageSize::DEFAULT)?;
//! while let Some(item) = input.read()? {
//!     if let Item::Records(records) = item {
//!         assert_eq!(records, [record]);
//!     }
//! }
//! # Ok::<(), rocscope_export::Error>(())
//! ```

mod attach;
mod blocks;
mod reader;
mod recorder;
mod scanner;
mod writer;

pub use attach::Recording;
#[cfg(all(feature = "channel", target_os = "linux"))]
pub(crate) use attach::count_accounted_kernels;
pub(crate) use reader::Reader;
pub use recorder::Recorder;
pub(crate) use writer::Writer;
