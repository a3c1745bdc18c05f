//! Moves records out of a process through shared memory, so that they survive `_exit`, `exec` and SIGKILL.
//!
//! The traced process has a [`Writer`], which keeps no descriptor and no thread. Another process has the [`Reader`],
//! and usually copies the records to a [`Recorder`](crate::capture::Recorder). A Unix socket connects the two, and can
//! be closed afterwards.
//!
//! ```
//! use std::ops::ControlFlow;
//! use std::os::unix::net::UnixStream;
//! use std::sync::Arc;
//!
//! use rocscope_backend_mock::{Kernel, Mock};
//! use rocscope_core::{Kinds, Profiler};
//! use rocscope_export::Header;
//! use rocscope_export::capture::Recorder;
//! use rocscope_export::channel::{Reader, Writer};
//!
//! # let directory = tempfile::tempdir()?;
//! # let path = directory.path().join("run.rscap");
//! let (writer_socket, reader_socket) = UnixStream::pair()?;
//!
//! // In the traced process.
//! let profiler = Profiler::new(Mock::new());
//! let header = Header { requested: Some(Kinds::DISPATCH), ..Header::of(profiler.backend()) };
//! let writer = Arc::new(Writer::connect(&writer_socket, &header)?);
//! writer.attach(&profiler, Kinds::DISPATCH).start()?;
//! profiler.backend().dispatch(&Kernel::new("gemm"))?;
//! writer.close();
//!
//! // In the recording process.
//! let (reader, header) = Reader::accept(&reader_socket)?;
//! let recorder = Recorder::create(&path, &header)?;
//! reader.copy_to(&recorder, |_| ControlFlow::Continue(()))?;
//! recorder.finish()?;
//! # assert!(String::from_utf8_lossy(&std::fs::read(path)?).contains("gemm"));
//! # Ok::<(), rocscope_export::Error>(())
//! ```

mod handshake;
mod layout;
#[allow(unsafe_code)]
mod mapping;
mod producer;
mod reader;
#[cfg(test)]
mod tests;
mod writer;

pub use reader::Reader;
pub use writer::Writer;
