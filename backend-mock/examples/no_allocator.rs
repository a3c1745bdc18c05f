//! A profiler in static storage. Only `main` uses `std`; the rest needs `rocscope-core` with no features.
#![no_std]

extern crate std;

use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::Relaxed;

use rocscope_core::backend::{Capabilities, Chunk, StreamId};
use rocscope_core::buffer::StaticBuffer;
use rocscope_core::summary::Totals;
use rocscope_core::{
    Agent, Backend, Buffer, EventMask, EventSource, GpuId, Kinds, NodeId, Profiler, Properties, Result, StaticProfiler,
    Timestamp,
};

/// One GPU, with 8 open spans in each family.
static PROFILER: StaticProfiler<1, 8> = StaticProfiler::new();
static RECORDS: StaticBuffer<16> = StaticBuffer::new();

static AGENTS: [Agent; 1] = [Agent::gpu(NodeId(1), GpuId(0xb3a7), Properties::NONE)];
const MIGRATION: &[u8] = b"5 100 -42 @7f400(200) 0->b3a7 b3a7:ffffffff 0\n6 350 -42 @7f400(200) 0->b3a7 0\n";

/// Simulates a serial port or a mailbox. It delivers the same migration `remaining_count` times.
struct Port {
    remaining_count: AtomicUsize,
}

impl Backend for Port {
    fn agents(&self) -> &[Agent] {
        &AGENTS
    }

    fn now(&self) -> Timestamp {
        Timestamp(400)
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities::MEMORY_EVENTS
    }
}

impl EventSource for Port {
    fn streams_per_gpu(&self) -> usize {
        1
    }

    fn open(&self, _: StreamId, _: GpuId, _: EventMask) -> Result<()> {
        Ok(())
    }

    fn set_mask(&self, _: StreamId, _: EventMask) -> Result<()> {
        Ok(())
    }

    fn close(&self, _: StreamId) {}

    fn read(&self, buffer: &mut [u8]) -> Result<Option<Chunk>> {
        let Some(remaining_count) = self.remaining_count.load(Relaxed).checked_sub(1) else { return Ok(None) };
        self.remaining_count.store(remaining_count, Relaxed);
        buffer[..MIGRATION.len()].copy_from_slice(MIGRATION);
        Ok(Some(Chunk { stream: StreamId(0), len: MIGRATION.len(), capacity: None }))
    }
}

fn start_profiler() -> Result<(Profiler<Port>, Buffer)> {
    let profiler = Profiler::new_static(Port { remaining_count: AtomicUsize::new(1_000) }, &PROFILER)?;
    let buffer = Buffer::builder().build_static(&RECORDS)?;
    profiler.context().events(Kinds::MIGRATION, &buffer).start()?;
    Ok((profiler, buffer))
}

fn read_all_records((profiler, buffer): &(Profiler<Port>, Buffer)) -> Result<Totals> {
    let mut totals = Totals::default();
    loop {
        let polled = profiler.poll(64)?;
        buffer.drain(|batch| totals += Totals::of(batch));
        if polled.is_idle() {
            return Ok(totals);
        }
    }
}

fn main() -> Result<()> {
    std::println!("{:?}", read_all_records(&start_profiler()?)?.migrations);
    Ok(())
}

#[test]
fn it_counts_every_migration_and_allocates_nothing() {
    let mut migrations = None;
    let allocations = allocation_counter::measure(|| {
        migrations = read_all_records(&start_profiler().unwrap()).ok().map(|totals| totals.migrations)
    });
    assert_eq!(migrations.map(|totals| (totals.count, totals.bytes)), Some((1_000, 1_000 * (2 << 20))));
    assert_eq!(allocations.count_total, 0);
}
