//! Records as a profiler delivers them.

use rocscope_core::record::*;
use rocscope_core::*;
use rocscope_export::Header;

const START_NS: u64 = 1_071_420_107_592_003;
const GPUS: [GpuId; 4] = [GpuId(41657), GpuId(19304), GpuId(39656), GpuId(5231)];

pub(crate) fn make_header() -> Header {
    let gpus = (1..).zip(GPUS).map(|(node, gpu)| Agent::gpu(NodeId(node), gpu, Properties::NONE));
    let agents = [Agent::cpu(NodeId(0), Properties::NONE)].into_iter().chain(gpus).collect();
    Header { host: Some("node1".into()), agents, ..Header::default() }
}

#[derive(Clone, Copy, serde::Serialize, serde::Deserialize)]
pub(crate) enum Workload {
    /// This many of the driver's events from eight processes on four GPUs, and their spans.
    Driver(u64),
    /// This many records of a traced program: calls with their arguments, kernels, and counters.
    Kernels(u64),
}

impl Workload {
    pub(crate) fn generate_batches(self, write_batch: impl FnMut(&[Record])) {
        match self {
            Self::Driver(events) => generate_driver_batches(events, write_batch),
            Self::Kernels(records) => generate_kernel_batches(records, write_batch),
        }
    }
}

pub(crate) fn make_symbols() -> Symbols {
    let parameters = ["function", "blocks", "threads", "arguments", "shared", "stream"];
    let parameters = parameters.map(|name| ("void*".into(), name.into())).into();
    let kernel = format!("void gemm<{}>(Arguments)", ["tile::sequence<256, 256, 64>"; 6].join(", "));
    let counter = Details::Counter { description: String::new(), block: None, expression: None };
    let symbols = [
        (SymbolKey::Function(Api::Hip, 0), "hipLaunchKernel".into(), Details::Function { parameters }),
        (SymbolKey::Kernel(KernelId(0)), kernel, Details::Kernel(KernelDetails::default())),
        (SymbolKey::Counter(GPUS[0], CounterId(0)), "SQ_WAVES".into(), counter),
    ];
    symbols.into_iter().map(|(key, name, details)| (key, Symbol { name, details })).collect()
}

fn generate_kernel_batches(records: u64, mut write_batch: impl FnMut(&[Record])) {
    let (thread, gpu, mut batch) = (Thread { pid: Pid(21_000), tid: Tid(21_001) }, GPUS[0], Vec::new());
    let launch = Launch {
        thread,
        gpu,
        queue: QueueId(1),
        kernel: KernelId(0),
        grid: [65536, 128, 1],
        workgroup: [256, 1, 1],
        private_segment_bytes: 0,
        group_segment_bytes: 65536,
    };
    for n in 1..=records / 7 {
        let make_timestamp = |ns| Timestamp(START_NS + n * 20_000 + ns);
        let (correlation, id) = (Correlation { id: CorrelationId(n), external: 0 }, DispatchId(n));
        let mut values = [0; 10];
        values[..6].fill(0x7f00_0000_0000 + n);
        batch.push(Arguments { call: correlation.id, values }.into());
        let (api, parent, result) = (Api::Hip, None, Some(0));
        batch.push(
            Call {
                start: make_timestamp(0),
                end: make_timestamp(3000),
                thread,
                correlation,
                parent,
                api,
                operation: 0,
                result,
            }
            .into(),
        );
        let (start, end) = (make_timestamp(5000), make_timestamp(19_000));
        batch.push(Dispatch { start, end, id, correlation, launch }.into());
        let value = CounterValue { start, end, gpu, value: n as f64, dispatch: Some(id), ..Default::default() };
        batch.extend((0..4).map(|instance| Record::from(CounterValue { instance, ..value })));
        if n % 128 == 0 {
            write_batch(&batch);
            batch.clear();
        }
    }
    write_batch(&batch);
}

fn generate_driver_batches(events: u64, mut write_batch: impl FnMut(&[Record])) {
    let (mut state, mut now, mut batch) = (1u64, START_NS, Vec::new());
    for _ in 0..events / 2 {
        let mut next_random = |limit: u64| {
            state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
            (state >> 33) % limit
        };
        now += next_random(8000);
        let (start, end) = (Timestamp(now), Timestamp(now + 2000 + next_random(400_000)));
        let (pid, gpu) = (Pid(21_000 + next_random(8) as u32), GPUS[next_random(4) as usize]);
        let address = Address(0x7f00_0000_0000 + (next_random(1 << 20) << 12));
        let range = AddressRange { start: address, end: Address(address.0 + (4096 << next_random(10))) };
        match next_random(100) {
            0..50 => {
                let (access, resolution) =
                    ([Access::Read, Access::Write][next_random(2) as usize], Resolution::Migrated);
                let make_event = |time, phase| Record::from(FaultEvent { time, pid, gpu, address, phase });
                let span = Fault { start, end, pid, gpu, address, access, resolution };
                batch.extend([
                    make_event(start, FaultPhase::Start(access)),
                    make_event(end, FaultPhase::End(resolution)),
                    span.into(),
                ]);
            }
            50..90 => {
                let trigger = MigrationTrigger(next_random(4) as u32);
                let mut route = [Location::System, Location::Gpu(gpu)];
                route.rotate_left(trigger.0 as usize / 2);
                let ([from, to], prefetch, preferred, error) = (route, Location::Unset, Location::Gpu(gpu), Some(0));
                let make_event =
                    |time, phase| Record::from(MigrationEvent { time, pid, range, from, to, trigger, phase });
                batch.push(make_event(start, MigrationPhase::Start { prefetch, preferred }));
                batch.push(make_event(end, MigrationPhase::End { error }));
                batch.push(Migration { start, end, pid, range, from, to, prefetch, preferred, trigger, error }.into());
            }
            90..97 => {
                let trigger = UnmapTrigger::MMU_NOTIFY_MIGRATE;
                batch.extend([start, end].map(|time| Record::from(Unmap { time, pid, gpu, range, trigger })));
            }
            _ => {
                let trigger = EvictionTrigger(next_random(3) as u32);
                let make_event = |time, phase| Record::from(QueueEvent { time, pid, gpu, phase });
                let span = Eviction { start, end, pid, gpu, trigger, retries: 0 };
                batch.extend([
                    make_event(start, QueuePhase::Evicted(trigger)),
                    make_event(end, QueuePhase::Restored),
                    span.into(),
                ]);
            }
        }
        if batch.len() >= 1000 {
            write_batch(&batch);
            batch.clear();
        }
    }
    write_batch(&batch);
}
