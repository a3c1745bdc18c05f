//! A machine with one stream, which holds the lines that it is made with.

use std::sync::Mutex;

use rocscope_core::backend::{Capabilities, Chunk, StreamId};
use rocscope_core::{Agent, Backend, EventMask, EventSource, GpuId, NodeId, Properties, Result, Timestamp};

pub const FAULT_START: &str = "7 10 -7 @1(1) R\n";
pub const FAULT_END: &str = "8 20 -7 @1(1) M\n";

pub struct OneStream {
    agents: [Agent; 1],
    /// The open stream, and what it has yet to give.
    state: Mutex<(Option<StreamId>, &'static [&'static str])>,
}

impl OneStream {
    pub fn new(lines: &'static [&'static str]) -> Self {
        Self { agents: [Agent::gpu(NodeId(0), GpuId(1), Properties::default())], state: Mutex::new((None, lines)) }
    }

    pub fn is_open(&self) -> bool {
        self.state.lock().unwrap().0.is_some()
    }
}

impl Backend for OneStream {
    fn agents(&self) -> &[Agent] {
        &self.agents
    }

    fn now(&self) -> Timestamp {
        Timestamp(0)
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities::MEMORY_EVENTS
    }
}

impl EventSource for OneStream {
    fn open(&self, stream: StreamId, _: GpuId, _: EventMask) -> Result<()> {
        assert_eq!(self.state.lock().unwrap().0.replace(stream), None);
        Ok(())
    }

    fn set_mask(&self, _: StreamId, _: EventMask) -> Result<()> {
        assert!(self.is_open());
        Ok(())
    }

    fn close(&self, stream: StreamId) {
        assert_eq!(self.state.lock().unwrap().0.take(), Some(stream));
    }

    fn read(&self, buffer: &mut [u8]) -> Result<Option<Chunk>> {
        let mut state = self.state.lock().unwrap();
        let (Some(stream), [line, rest @ ..]) = *state else { return Ok(None) };
        state.1 = rest;
        buffer[..line.len()].copy_from_slice(line.as_bytes());
        Ok(Some(Chunk { stream, len: line.len(), capacity: None }))
    }

    fn streams_per_gpu(&self) -> usize {
        1
    }
}
