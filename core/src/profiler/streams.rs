//! The open event streams and their masks.

use super::context::{ContextId, ContextTable};
use crate::backend::StreamId;
use crate::events::Stream;
use crate::list::SliceList;
use crate::{Error, ErrorKind, EventMask, EventSource, Family, GpuId, Result};

/// An open stream. Its index in the table is its [`StreamId`].
#[derive(Clone)]
pub(super) struct OpenStream {
    pub(super) stream: Stream,
    pub(super) gpu: GpuId,
    /// The events that the driver sends now. Empty while the stream only waits to be drained and closed.
    pub(super) mask: EventMask,
    /// The events that the FIFO may hold: `mask`, and the mask before the stop that is in progress.
    pub(super) buffered_mask: EventMask,
}

pub(super) struct StreamTable {
    pub(super) slots: SliceList<Option<OpenStream>>,
    streams_per_gpu: usize,
}

impl StreamTable {
    pub(super) fn new(slots: SliceList<Option<OpenStream>>) -> Self {
        Self { slots, streams_per_gpu: Family::ALL.len() }
    }

    pub(super) fn count_open_streams(&self) -> usize {
        self.slots.iter().flatten().count()
    }

    pub(super) fn get_stream(&mut self, id: StreamId) -> Option<&mut OpenStream> {
        self.slots.get_mut(usize::from(id.0))?.as_mut()
    }

    pub(super) fn close_stream(&mut self, id: StreamId, source: &dyn EventSource) {
        if self.slots.get_mut(usize::from(id.0)).and_then(Option::take).is_some() {
            source.close(id);
        }
    }

    /// Opens the streams and sets the mask bits that `starting_context` needs. A failed stream that only other contexts
    /// need is not reopened, so that a removed GPU does not prevent starts on the other GPUs.
    pub(super) fn enable_events(
        &mut self,
        starting_context: ContextId,
        contexts: &ContextTable,
        source: &dyn EventSource,
    ) -> Result<()> {
        if self.count_open_streams() == 0 {
            self.streams_per_gpu = source.streams_per_gpu().clamp(1, Family::ALL.len());
        }
        let Some(context) = contexts.iter().find(|context| context.id == starting_context) else { return Ok(()) };
        let streams_per_gpu = self.streams_per_gpu;
        let gpus = source.agents().iter().filter_map(|agent| agent.gpu_id);
        for (index, gpu) in gpus.flat_map(|gpu| core::iter::repeat_n(gpu, streams_per_gpu)).enumerate() {
            let mask = self.get_required_mask(index, gpu, contexts);
            if !context.get_mask(gpu).intersects(mask) {
                continue;
            }
            let (Ok(id), Some(slot)) = (index.try_into().map(StreamId), self.slots.get_mut(index)) else {
                let message = "the backend has more GPUs than the profiler's storage (`GPUS` of a `StaticProfiler`)";
                return Err(Error::new(ErrorKind::OutOfResources, message));
            };
            match slot {
                Some(open_stream) if open_stream.mask == mask => {}
                Some(open_stream) => {
                    source.set_mask(id, mask)?;
                    open_stream.mask = mask;
                    open_stream.buffered_mask = mask;
                }
                None => {
                    source.open(id, gpu, mask)?;
                    *slot = Some(OpenStream { stream: Stream::new(id, gpu), gpu, mask, buffered_mask: mask });
                }
            }
        }
        Ok(())
    }

    /// Clears the mask bits that no running context needs. The streams stay open until they are drained.
    pub(super) fn disable_unused_events(&mut self, contexts: &ContextTable, source: &dyn EventSource) {
        for index in 0..self.slots.len() {
            let Some(OpenStream { gpu, .. }) = self.slots[index] else { continue };
            let required_mask = self.get_required_mask(index, gpu, contexts);
            if let Some(open_stream) = &mut self.slots[index]
                && !required_mask.contains(open_stream.mask)
            {
                open_stream.mask &= required_mask;
                // If this fails, the driver sends events that no context takes, which only costs time.
                _ = source.set_mask(open_stream.stream.id(), open_stream.mask);
            }
        }
    }

    /// Returns the events that running contexts need from the stream at `index`, which belongs to `gpu`.
    fn get_required_mask(&self, index: usize, gpu: GpuId, contexts: &ContextTable) -> EventMask {
        // Evictions have a stream of their own if the GPU has at least two.
        let get_stream_offset = |family| match family {
            Family::Evictions => self.streams_per_gpu - 1,
            _ => (family as usize).min(self.streams_per_gpu.saturating_sub(2)),
        };
        let stream_offset = index % self.streams_per_gpu;
        let families = Family::ALL.into_iter().filter(|&family| get_stream_offset(family) == stream_offset);
        let mask = contexts.get_mask(gpu) & families.map(Family::mask).collect();
        if mask.is_empty() { mask } else { mask | EventMask::DROPPED_EVENTS }
    }
}
