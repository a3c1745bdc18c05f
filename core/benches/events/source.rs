//! A backend with one GPU and one stream, which replays text from memory.

use std::cell::Cell;

use rocscope_core::backend::{Capabilities, Chunk, StreamId};
use rocscope_core::{Agent, Backend, EventMask, EventSource, GpuId, NodeId, Properties, Result, Timestamp};

pub(crate) struct MemorySource<'a> {
    agents: [Agent; 1],
    stream: Cell<Option<StreamId>>,
    reads: Cell<&'a [&'a [u8]]>,
}

impl<'a> MemorySource<'a> {
    pub(crate) fn new(reads: &'a [&'a [u8]]) -> Self {
        let agents = [Agent::gpu(NodeId(0), GpuId(1), Properties::default())];
        Self { agents, stream: Cell::new(None), reads: Cell::new(reads) }
    }
}

impl Backend for MemorySource<'_> {
    fn agents(&self) -> &[Agent] {
        &self.agents
    }

    fn now(&self) -> Timestamp {
        Timestamp(0)
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities::HEALTH_EVENTS | Capabilities::MEMORY_EVENTS
    }
}

impl EventSource for MemorySource<'_> {
    fn open(&self, stream: StreamId, _: GpuId, _: EventMask) -> Result<()> {
        self.stream.set(Some(stream));
        Ok(())
    }

    fn set_mask(&self, _: StreamId, _: EventMask) -> Result<()> {
        Ok(())
    }

    fn close(&self, _: StreamId) {
        self.stream.set(None);
    }

    fn read(&self, buffer: &mut [u8]) -> Result<Option<Chunk>> {
        let (Some(stream), [bytes, rest @ ..]) = (self.stream.get(), self.reads.get()) else { return Ok(None) };
        self.reads.set(rest);
        buffer[..bytes.len()].copy_from_slice(bytes);
        Ok(Some(Chunk { stream, len: bytes.len(), capacity: None }))
    }

    fn streams_per_gpu(&self) -> usize {
        1
    }
}
