//! The interface between [`Input`](crate::Input) and the readers of the formats.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crate::{Item, Result};

/// The first byte is not ASCII, and a transfer that converts line endings would alter the last two.
pub(crate) const CAPTURE_MAGIC: &[u8; 8] = b"\x89RSCAP\r\n";

/// The reader of one format.
pub(crate) trait ItemReader: Send {
    fn read(&mut self) -> Result<Option<Item<'_>>>;
}

/// A shared count of the bytes of an input that have been read.
#[derive(Debug, Clone, Default)]
pub(crate) struct Progress {
    read_bytes: Arc<AtomicU64>,
    total_bytes: Option<u64>,
}

impl Progress {
    pub(crate) fn new(total_bytes: Option<u64>) -> Self {
        Self { read_bytes: Arc::default(), total_bytes }
    }

    pub(crate) fn get_read_bytes(&self) -> u64 {
        self.read_bytes.load(Relaxed)
    }

    pub(crate) fn set_read_bytes(&self, read_bytes: u64) {
        self.read_bytes.store(read_bytes, Relaxed);
    }

    /// Returns the size of the input, or `None` for a stream.
    pub(crate) fn get_total_bytes(&self) -> Option<u64> {
        self.total_bytes
    }
}
