//! The state of one FIFO between reads.

use super::line_buffer::LineBuffer;
use crate::backend::StreamId;
use crate::{GpuId, Timestamp};

/// The state of one FIFO or saved log: its ID, its GPU, and the incomplete line at the end of the last chunk.
#[derive(Debug, Clone)]
pub struct Stream {
    id: StreamId,
    gpu: Option<GpuId>,
    pub(super) last_time: Option<Timestamp>,
    pub(super) line_buffer: LineBuffer,
}

impl Stream {
    /// Creates the state of a live FIFO of `gpu`.
    pub const fn new(id: StreamId, gpu: GpuId) -> Self {
        Self::with_optional_gpu(id, Some(gpu))
    }

    pub(super) const fn with_optional_gpu(id: StreamId, gpu: Option<GpuId>) -> Self {
        Self { id, gpu, last_time: None, line_buffer: LineBuffer::new() }
    }

    /// Returns the stream's ID.
    pub const fn id(&self) -> StreamId {
        self.id
    }

    /// Returns the stream's GPU, or `None` for a saved log.
    pub(crate) const fn gpu(&self) -> Option<GpuId> {
        self.gpu
    }

    /// Whether the last chunk ended in the middle of a line.
    pub(crate) fn is_mid_line(&self) -> bool {
        !self.line_buffer.as_bytes().is_empty()
    }
}
