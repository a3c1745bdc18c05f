//! The summary, on records with few ids and with times and sizes at the ends of their ranges.
#![no_main]

use rocscope_core::record::*;
use rocscope_core::summary::{Load, Source, Summary, Totals};
use rocscope_core::*;

/// Small numbers, powers of two and numbers near the greatest.
fn wide(byte: u8) -> u64 {
    match byte {
        0..128 => byte.into(),
        128..192 => 1 << (byte - 128),
        _ => u64::MAX - u64::from(255 - byte),
    }
}

fn record(&[kind, ids, start, end, low, high]: &[u8; 6]) -> Record {
    let (pid, gpu, why) = (Pid((ids & 3).into()), GpuId((ids >> 2 & 3).into()), u32::from(ids >> 4));
    let (start, end, address) = (Timestamp(wide(start)), Timestamp(wide(end)), Address(wide(low)));
    let queue = |phase| QueueEvent { time: start, pid, gpu, phase };
    let evicted = queue(QueuePhase::Evicted(EvictionTrigger(why)));
    match kind % 10 {
        0 => Fault { start, end, pid, gpu, address, access: Access::Read, resolution: Resolution::Migrated }.into(),
        1 | 2 => {
            let places = [Location::System, Location::from_wire(gpu.0)];
            let (from, to) = (places[usize::from(kind % 2)], places[usize::from(1 - kind % 2)]);
            let (range, error) = (AddressRange { start: address, end: Address(wide(high)) }, Some((kind / 200).into()));
            Migration {
                start,
                end,
                pid,
                range,
                from,
                to,
                prefetch: to,
                preferred: to,
                trigger: MigrationTrigger(why),
                error,
            }
            .into()
        }
        3 => Eviction { start, end, pid, gpu, trigger: EvictionTrigger(why), retries: wide(low) as u32 }.into(),
        4 => evicted.into(),
        5 => queue(QueuePhase::Rescheduled).into(),
        6 => queue(QueuePhase::Restored).into(),
        7 => Unpaired { half: Half::Eviction(evicted), reason: UnpairedReason::StillOpen }.into(),
        _ => {
            let launch = Launch {
                thread: Thread { pid, tid: Tid(0) },
                gpu,
                queue: QueueId(0),
                kernel: KernelId(why),
                grid: [1; 3],
                workgroup: [1; 3],
                private_segment_bytes: 0,
                group_segment_bytes: 0,
            };
            let correlation = Correlation { id: CorrelationId(1), external: 0 };
            Dispatch { start, end, id: DispatchId(1), correlation, launch }.into()
        }
    }
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some((&[options, offset], rest)) = bytes.split_first_chunk() else { return };
    let records: Vec<_> = rest.as_chunks().0.iter().map(record).collect();
    let source = |realtime_ns| Source {
        clock: Some(ClockOffsets { monotonic_ns: 0, realtime_ns }),
        kinds: if options & 1 == 0 { Kinds::all() } else { Kinds::DRIVER },
        one_process: options & 2 != 0,
        ..Source::default()
    };
    let mut summary = Summary::new(source(0));
    records.chunks(usize::from(options >> 2) + 1).for_each(|batch| summary.add(batch));

    let report = summary.report();
    assert_eq!(report.totals, Totals::of(&records));
    assert!(report.activity.evicted().ns <= report.totals.evictions.ns);
    if !report.kernels.is_empty() {
        let (parts, mut all) = (report.attribution, Load::default());
        for part in [parts.one_kernel, parts.several_kernels, parts.no_kernel, parts.other_processes, parts.unresolved]
        {
            all += part;
        }
        assert_eq!((all.faults, all.migrated_bytes), (report.totals.faults.count, report.totals.migrations.bytes));
    }

    summary.next_source(source(wide(offset) as i64));
    summary.add(&records);
    summary.report();
    for timeline in summary.timelines(7) {
        assert!(timeline.to_gpu.iter().chain(&timeline.evictions).all(|rate| rate.is_finite() && *rate >= 0.0));
    }
});
