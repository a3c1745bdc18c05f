//! Generates streams in which the events of many GPUs and processes are randomly interleaved.

use rocscope_core::events::Dialect;
use rocscope_core::record::*;
use rocscope_core::{Address, AddressRange, GpuId, PageSize, Pid, Timestamp};

const GPUS: [GpuId; 4] = [GpuId(0xb3a7), GpuId(0x1ea0), GpuId(0x9f2), GpuId(0xfc7d)];
const HEAP_BASE: u64 = 0x7f3a_0000_0000;

#[derive(Clone, Copy)]
pub(crate) struct Workload {
    pub(crate) dialect: Dialect,
    pub(crate) process_count: u32,
    pub(crate) uptime_s: u64,
    pub(crate) lines: usize,
}

impl Workload {
    /// Generates faults, migrations and a few evictions, each with its end event.
    pub(crate) fn generate_mixed(self) -> Vec<u8> {
        let mut random = Random(1);
        let mut events = Vec::new();
        let owners: Vec<_> =
            (0..self.process_count).flat_map(|n| GPUS.map(|gpu| (Pid(152_990 + 7 * n), gpu))).collect();
        for &(pid, gpu) in &owners {
            let mut generator = EventGenerator {
                pid,
                gpu,
                now: self.uptime_s * 1_000_000_000,
                random: &mut random,
                events: Vec::new(),
            };
            while generator.events.len() < self.lines / owners.len() {
                let address = Address(HEAP_BASE + (generator.random.next_below(1 << 20) << 12));
                match generator.random.next_below(100) {
                    0..70 => generator.add_fault(address),
                    70..97 => generator.add_migration(address),
                    _ => generator.add_eviction(),
                }
            }
            events.append(&mut generator.events);
        }
        events.sort_by_key(Record::times);
        self.format_events(events)
    }

    /// Generates fault starts with no end events, so that the table is always full.
    pub(crate) fn generate_unpaired_starts(self) -> Vec<u8> {
        self.format_events((0..self.lines as u64).map(|n| {
            let time = Timestamp(self.uptime_s * 1_000_000_000 + n);
            let phase = FaultPhase::Start(Access::Read);
            FaultEvent { time, pid: Pid(152_990), gpu: GPUS[0], address: Address(HEAP_BASE + (n << 12)), phase }.into()
        }))
    }

    fn format_events(self, events: impl IntoIterator<Item = Record>) -> Vec<u8> {
        let mut text = Vec::new();
        for line in events.into_iter().filter_map(|event| self.dialect.format(&event, PageSize::DEFAULT)) {
            text.extend_from_slice(&line);
        }
        text
    }
}

/// Generates the events of one process on one GPU.
struct EventGenerator<'a> {
    pid: Pid,
    gpu: GpuId,
    now: u64,
    random: &'a mut Random,
    events: Vec<Record>,
}

impl EventGenerator<'_> {
    fn add_event<E: Into<Record>>(&mut self, event: impl FnOnce(Timestamp, Pid, GpuId) -> E) {
        self.now += 1 + self.random.next_below(30_000);
        self.events.push(event(Timestamp(self.now), self.pid, self.gpu).into());
    }

    fn add_fault(&mut self, address: Address) {
        let phase = FaultPhase::Start(self.random.choose([Access::Read, Access::Write]));
        self.add_event(|time, pid, gpu| FaultEvent { time, pid, gpu, address, phase });
        let resolution = self.random.choose([Resolution::Migrated, Resolution::Updated]);
        if resolution == Resolution::Migrated {
            self.add_migration(address);
        }
        self.add_event(|time, pid, gpu| FaultEvent { time, pid, gpu, address, phase: FaultPhase::End(resolution) });
    }

    fn add_migration(&mut self, start: Address) {
        let range =
            AddressRange { start, end: Address(start.0 + (self.random.choose([1, 16, 512, 512, 16_384]) << 12)) };
        let gpu_location = Location::Gpu(self.gpu);
        let trigger = MigrationTrigger(self.random.next_below(4) as u32);
        let (from, to) =
            if trigger.0 < 2 { (Location::System, gpu_location) } else { (gpu_location, Location::System) };
        let prefetch = if trigger == MigrationTrigger::PREFETCH { gpu_location } else { Location::Unset };
        let create_event = |phase| move |time, pid, _| MigrationEvent { time, pid, range, from, to, trigger, phase };
        self.add_event(create_event(MigrationPhase::Start { prefetch, preferred: Location::Unset }));
        if self.random.choose([true, false]) {
            self.add_event(|time, pid, gpu| Unmap { time, pid, gpu, range, trigger: UnmapTrigger::MMU_NOTIFY_MIGRATE });
        }
        self.add_event(create_event(MigrationPhase::End { error: Some(0) }));
    }

    fn add_eviction(&mut self) {
        let depth = self.random.choose([1, 1, 2]);
        let evicted = QueuePhase::Evicted(EvictionTrigger(self.random.next_below(3) as u32));
        for (phase, count) in [(evicted, depth), (QueuePhase::Rescheduled, depth - 1), (QueuePhase::Restored, depth)] {
            for _ in 0..count {
                self.add_event(|time, pid, gpu| QueueEvent { time, pid, gpu, phase });
            }
        }
    }
}

struct Random(u64);

impl Random {
    fn next_below(&mut self, bound: u64) -> u64 {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        ((self.0 >> 32) * bound) >> 32
    }

    fn choose<T: Copy, const N: usize>(&mut self, choices: [T; N]) -> T {
        choices[self.next_below(N as u64) as usize]
    }
}
