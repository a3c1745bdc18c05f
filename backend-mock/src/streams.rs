//! The driver's FIFOs.

use alloc::collections::VecDeque;
use alloc::vec::Vec;

use rocscope_core::backend::{Chunk, MAX_EVENT_BYTES, StreamId};
use rocscope_core::{Error, ErrorKind, EventMask, Family, Result};

struct Stream {
    id: StreamId,
    mask: EventMask,
    fifo: Vec<u8>,
    has_failed: bool,
    /// Whether it is in [`Streams::ready_streams`].
    is_ready: bool,
}

impl Stream {
    fn is_subscribed(&self, events: EventMask) -> bool {
        self.mask.intersects(events) && !self.has_failed
    }

    fn mark_ready(&mut self, gpu_index: usize, ready_streams: &mut VecDeque<(usize, StreamId)>) {
        if !core::mem::replace(&mut self.is_ready, true) {
            ready_streams.push_back((gpu_index, self.id));
        }
    }
}

#[derive(Default)]
struct Gpu {
    streams: Vec<Stream>,
    is_removed: bool,
}

pub(crate) struct Streams {
    gpus: Vec<Gpu>,
    capacity: usize,
    /// The streams that have bytes or a failure to deliver, each with its GPU's index, in read order.
    ready_streams: VecDeque<(usize, StreamId)>,
    lost_line_count: u64,
}

impl Streams {
    pub(crate) fn new(gpus: usize, capacity: usize) -> Self {
        let ready_streams = VecDeque::with_capacity(4 * gpus);
        Self { gpus: (0..gpus).map(|_| Gpu::default()).collect(), capacity, ready_streams, lost_line_count: 0 }
    }

    pub(crate) fn open(&mut self, id: StreamId, gpu_index: usize, mask: EventMask, limit: usize) -> Result<()> {
        self.check_present(gpu_index)?;
        if self.find_stream(id).is_some() {
            return Err(Error::new(ErrorKind::InvalidArgument, "`stream` is already open"));
        }
        let streams = &mut self.gpus[gpu_index].streams;
        if limit < Family::ALL.len() && streams.len() >= limit {
            return Err(Error::new(ErrorKind::OutOfResources, "the GPU has reached `streams_per_gpu`"));
        }
        streams.push(Stream { id, mask, fifo: Vec::with_capacity(self.capacity), has_failed: false, is_ready: false });
        Ok(())
    }

    pub(crate) fn set_mask(&mut self, id: StreamId, mask: EventMask) -> Result<()> {
        self.find_stream(id).ok_or(Error::new(ErrorKind::InvalidArgument, "`stream` is not open"))?.mask = mask;
        Ok(())
    }

    pub(crate) fn close(&mut self, id: StreamId) {
        for gpu in &mut self.gpus {
            gpu.streams.retain(|stream| stream.id != id);
        }
        self.ready_streams.retain(|&(_, other)| other != id);
    }

    fn find_stream(&mut self, id: StreamId) -> Option<&mut Stream> {
        self.gpus.iter_mut().flat_map(|gpu| &mut gpu.streams).find(|stream| stream.id == id)
    }

    /// Reads the first ready stream. A failed one delivers its remaining bytes, and then an empty chunk.
    pub(crate) fn read(&mut self, buffer: &mut [u8], max_size: Option<usize>) -> Option<Chunk> {
        let (gpu_index, id) = self.ready_streams.pop_front()?;
        let stream = self.gpus[gpu_index].streams.iter_mut().find(|stream| stream.id == id)?;
        let len = stream.fifo.len().min(buffer.len()).min(max_size.unwrap_or(usize::MAX));
        buffer[..len].copy_from_slice(&stream.fifo[..len]);
        stream.fifo.drain(..len);
        stream.is_ready = false;
        if !stream.fifo.is_empty() || stream.has_failed && len > 0 {
            stream.mark_ready(gpu_index, &mut self.ready_streams);
        }
        Some(Chunk { stream: id, len, capacity: max_size.is_none().then_some(self.capacity) })
    }

    /// Writes `line` to each stream that subscribes to `events`, or drops it whole where it does not fit.
    pub(crate) fn write(&mut self, gpu_index: usize, events: EventMask, line: &[u8]) {
        for stream in self.gpus[gpu_index].streams.iter_mut().filter(|stream| stream.is_subscribed(events)) {
            if stream.fifo.len() + line.len() > self.capacity {
                self.lost_line_count += 1;
            } else if !line.is_empty() {
                stream.fifo.extend_from_slice(line);
                stream.mark_ready(gpu_index, &mut self.ready_streams);
            }
        }
    }

    /// Returns whether a line of `len` bytes leaves none of its FIFOs nearly full.
    pub(crate) fn has_capacity(&self, gpu_index: usize, events: EventMask, len: usize) -> bool {
        let mut subscribers = self.gpus[gpu_index].streams.iter().filter(|stream| stream.is_subscribed(events));
        subscribers.all(|stream| stream.fifo.is_empty() || stream.fifo.len() + len + MAX_EVENT_BYTES < self.capacity)
    }

    /// Returns the mask of the streams for a line of `events`. A line of no family, such as a malformed one or a count of dropped events, arrives
    /// once: in the stream of the evictions, or else in any.
    pub(crate) fn route_line(&self, gpu_index: usize, events: EventMask) -> EventMask {
        let family_events = !EventMask::DROPPED_EVENTS;
        if events.intersects(family_events) {
            return events;
        }
        let find_subscriber =
            |events| self.gpus[gpu_index].streams.iter().find(move |stream| stream.is_subscribed(events));
        find_subscriber(Family::Evictions.mask())
            .or(find_subscriber(family_events))
            .map_or(events, |stream| stream.mask & family_events)
    }

    /// Fills the FIFOs of `events` completely with blank lines.
    pub(crate) fn fill_fifos(&mut self, gpu_index: usize, events: EventMask) {
        for stream in self.gpus[gpu_index].streams.iter_mut().filter(|stream| stream.is_subscribed(events)) {
            stream.fifo.resize(self.capacity, b'\n');
            stream.mark_ready(gpu_index, &mut self.ready_streams);
        }
    }

    pub(crate) fn fail_streams(&mut self, gpu_index: usize, events: EventMask) {
        for stream in self.gpus[gpu_index].streams.iter_mut().filter(|stream| stream.is_subscribed(events)) {
            stream.has_failed = true;
            stream.mark_ready(gpu_index, &mut self.ready_streams);
        }
    }

    pub(crate) fn remove_gpu(&mut self, gpu_index: usize) {
        self.fail_streams(gpu_index, EventMask::all());
        self.gpus[gpu_index].is_removed = true;
    }

    pub(crate) fn check_present(&self, gpu_index: usize) -> Result<()> {
        if self.gpus[gpu_index].is_removed { Err(ErrorKind::DeviceLost.into()) } else { Ok(()) }
    }

    pub(crate) fn get_mask(&self, gpu_index: usize) -> EventMask {
        self.gpus[gpu_index].streams.iter().map(|stream| stream.mask).collect()
    }

    pub(crate) fn has_bytes(&self) -> bool {
        !self.ready_streams.is_empty()
    }

    pub(crate) fn count_streams(&self) -> usize {
        self.gpus.iter().map(|gpu| gpu.streams.len()).sum()
    }

    /// Returns whether any stream subscribes to an event. One that is only being drained does not.
    pub(crate) fn has_subscribers(&self) -> bool {
        self.gpus.iter().flat_map(|gpu| &gpu.streams).any(|stream| stream.is_subscribed(EventMask::all()))
    }

    pub(crate) fn get_lost_line_count(&self) -> u64 {
        self.lost_line_count
    }
}
