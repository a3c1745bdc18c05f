//! A backend in one page. It gets the driver's lines from a channel, as from an agent on another host.

use std::sync::Mutex;
use std::sync::mpsc::{self, Receiver};
use std::time::Instant;

use rocscope_core::backend::{Capabilities, Chunk, StreamId};
use rocscope_core::summary::Totals;
use rocscope_core::{
    Agent, Backend, Buffer, EventMask, EventSource, GpuId, Kinds, NodeId, Profiler, Properties, Result, Timestamp,
};

struct Remote {
    agents: [Agent; 1],
    start_time: Instant,
    /// Single bytes keep this short. The core accepts chunks that split lines at any offset.
    bytes: Mutex<Receiver<u8>>,
    stream: Mutex<Option<StreamId>>,
}

impl Backend for Remote {
    fn agents(&self) -> &[Agent] {
        &self.agents
    }

    fn now(&self) -> Timestamp {
        Timestamp(self.start_time.elapsed().as_nanos() as u64)
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities::MEMORY_EVENTS
    }
}

/// The masks can be ignored, since the core drops the events that no context has enabled.
impl EventSource for Remote {
    fn streams_per_gpu(&self) -> usize {
        1
    }

    fn open(&self, stream: StreamId, _: GpuId, _: EventMask) -> Result<()> {
        *self.stream.lock().unwrap() = Some(stream);
        Ok(())
    }

    fn set_mask(&self, _: StreamId, _: EventMask) -> Result<()> {
        Ok(())
    }

    fn close(&self, _: StreamId) {
        *self.stream.lock().unwrap() = None;
    }

    fn read(&self, buffer: &mut [u8]) -> Result<Option<Chunk>> {
        let Some(stream) = *self.stream.lock().unwrap() else { return Ok(None) };
        let mut len = 0;
        for byte in self.bytes.lock().unwrap().try_iter().take(buffer.len()) {
            buffer[len] = byte;
            len += 1;
        }
        // The channel drops nothing, so it has no capacity to report.
        Ok((len > 0).then_some(Chunk { stream, len, capacity: None }))
    }
}

fn profile_lines(lines: &str) -> Result<Totals> {
    let (sender, bytes) = mpsc::channel();
    let agents = [Agent::gpu(NodeId(1), GpuId(0xb3a7), Properties::NONE)];
    let profiler =
        Profiler::new(Remote { agents, start_time: Instant::now(), bytes: bytes.into(), stream: None.into() });
    let (buffer, mut totals) = (Buffer::new(64)?, Totals::default());
    let context = profiler.context().events(Kinds::SPANS, &buffer).start()?;
    for byte in lines.bytes() {
        sender.send(byte).unwrap();
    }
    profiler.stop(context)?;
    buffer.drain(|batch| totals += Totals::of(batch));
    Ok(totals)
}

const LINES: &str = "7 1000 -42 @7f3a1(b3a7) W\n9 1200 -42 b3a7 2\n8 1500 -42 @7f3a1(b3a7) U\na 9200 -42 b3a7\n";

fn main() -> Result<()> {
    println!("{:#?}", profile_lines(LINES)?);
    Ok(())
}

#[test]
fn its_lines_become_spans() {
    let totals = profile_lines(LINES).unwrap();
    assert_eq!((totals.faults.ns, totals.evictions.ns, totals.unpaired_starts), (500, 8000, 0));
}
