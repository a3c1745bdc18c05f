//! rocpd, the SQLite database of AMD's tools, at schema 3.0.0.
//!
//! [`Output`](crate::Output) writes a database, and [`Input`](crate::Input) reads those of rocscope and rocprofv3.
//! [`Payload`] is for programs that query a database themselves.

mod agents;
mod arguments;
mod blobs;
mod cursors;
mod decode;
mod extensions;
mod generic;
mod info;
mod kfd;
mod lookup;
mod partition;
mod payload;
mod reader;
mod rows;
mod schema;
mod tables;
mod writer;

use std::io;

pub use payload::{DroppedData, FaultData, MigrationData, Payload, QueueData, UnmapData};
pub(crate) use reader::Reader;
pub(crate) use writer::MAX_RECORDINGS;
pub(crate) use writer::Writer;

use crate::Error;

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(rusqlite::ErrorCode::DiskFull) => Self::Io(io::Error::new(io::ErrorKind::StorageFull, error)),
            _ => Self::Database(error.into()),
        }
    }
}
