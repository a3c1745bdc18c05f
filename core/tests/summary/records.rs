//! Constructors of records. Ids are plain numbers and times are ranges of nanoseconds.

use std::ops::Range;

use rocscope_core::record::*;
use rocscope_core::summary::{Report, Source, Summary};
use rocscope_core::*;

pub(crate) const MS: u64 = 1_000_000;
pub(crate) const MIB: u64 = 1 << 20;

pub(crate) fn build_report(records: &[Record]) -> Report {
    let mut summary = Summary::new(Source::default());
    summary.add(records);
    summary.report()
}

pub(crate) fn create_fault(pid: u32, gpu: u32, time: Range<u64>, address: u64) -> Fault {
    Fault {
        start: Timestamp(time.start),
        end: Timestamp(time.end),
        pid: Pid(pid),
        gpu: GpuId(gpu),
        address: Address(address),
        access: Access::Read,
        resolution: Resolution::Migrated,
    }
}

/// Creates a migration to the GPU.
pub(crate) fn create_arrival(
    pid: u32,
    gpu: u32,
    time: Range<u64>,
    range: Range<u64>,
    trigger: MigrationTrigger,
) -> Migration {
    Migration {
        start: Timestamp(time.start),
        end: Timestamp(time.end),
        pid: Pid(pid),
        range: AddressRange { start: Address(range.start), end: Address(range.end) },
        from: Location::System,
        to: Location::Gpu(GpuId(gpu)),
        prefetch: Location::Unset,
        preferred: Location::Unset,
        trigger,
        error: None,
    }
}

pub(crate) fn create_departure(
    pid: u32,
    gpu: u32,
    time: Range<u64>,
    range: Range<u64>,
    trigger: MigrationTrigger,
) -> Migration {
    Migration {
        from: Location::Gpu(GpuId(gpu)),
        to: Location::System,
        ..create_arrival(pid, gpu, time, range, trigger)
    }
}

pub(crate) fn create_eviction(pid: u32, gpu: u32, time: Range<u64>, trigger: EvictionTrigger) -> Record {
    let (start, end) = (Timestamp(time.start), Timestamp(time.end));
    Eviction { start, end, pid: Pid(pid), gpu: GpuId(gpu), trigger, retries: 0 }.into()
}

pub(crate) fn create_queue_event(pid: u32, gpu: u32, time: u64, phase: QueuePhase) -> QueueEvent {
    QueueEvent { time: Timestamp(time), pid: Pid(pid), gpu: GpuId(gpu), phase }
}

pub(crate) const CORRELATION: Correlation = Correlation { id: CorrelationId(1), external: 0 };

pub(crate) fn create_thread(pid: u32) -> Thread {
    Thread { pid: Pid(pid), tid: Tid(pid) }
}

pub(crate) fn create_dispatch(pid: u32, gpu: u32, time: Range<u64>, kernel: u32) -> Record {
    let launch = Launch {
        thread: create_thread(pid),
        gpu: GpuId(gpu),
        queue: QueueId(1),
        kernel: KernelId(kernel),
        grid: [64, 1, 1],
        workgroup: [64, 1, 1],
        private_segment_bytes: 0,
        group_segment_bytes: 0,
    };
    let (start, end) = (Timestamp(time.start), Timestamp(time.end));
    Dispatch { start, end, id: DispatchId(1), correlation: CORRELATION, launch }.into()
}

pub(crate) fn create_symbols(key: SymbolKey, name: &str) -> Symbols {
    [(key, Symbol { name: name.into(), details: Details::Label })].into()
}
