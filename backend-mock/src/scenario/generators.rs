//! The activity of a process in each scenario. A step is one activity, and a round is a fixed number of steps.

use alloc::collections::VecDeque;

use rocscope_core::record::{
    self, EvictionTrigger, MigrationTrigger, Origin, Phase, Reset, Resolution, Throttle, UnmapTrigger, VmFault,
};
use rocscope_core::{Text, Tid};

use super::catalogue::Scenario;
use super::length::Length;
use super::process::{MS, Outcome, Process, US};
use crate::runtime::ProgramStep;
use crate::timeline::{Step, Track};

pub(super) struct Generator {
    generate_step: fn(&mut Process, u64),
    steps_per_round: u64,
    step: u64,
    length: Length,
    start: u64,
    process: Process,
}

impl Generator {
    pub(super) fn new(scenario: Scenario, length: Length, mut process: Process) -> Self {
        let (generate_step, steps_per_round): (fn(&mut Process, u64), _) = match scenario {
            Scenario::FirstTouch => (generate_first_touch, 512),
            Scenario::Prefetch => (generate_prefetch, 2 * BUFFER_COUNT),
            Scenario::PingPong => (generate_ping_pong, 40 * SHARED_GRANULES),
            Scenario::Oversubscription => (generate_oversubscription, 4 * RANGE_COUNT * RANGE_GRANULES),
            Scenario::EvictionStorm => (generate_eviction_storm, 40),
            Scenario::Kernels => (generate_kernels, 20),
            Scenario::Mixed => (generate_mixed, 10 * MIXED_STEP_COUNT),
        };
        let start = process.now;
        process.advance_time(10 * US..MS);
        Self { generate_step, steps_per_round, step: 0, length, start, process }
    }

    fn is_finished(&self) -> bool {
        match self.length {
            Length::Rounds(rounds) => self.step / self.steps_per_round >= rounds,
            Length::Events(events) => self.process.event_count >= events,
            Length::Nanoseconds(nanoseconds) => self.process.now - self.start >= nanoseconds,
        }
    }
}

impl Track for Generator {
    fn generate_steps(&mut self, steps: &mut VecDeque<Step>) {
        if !self.is_finished() && self.process.now < u64::MAX {
            (self.generate_step)(&mut self.process, self.step);
            self.step += 1;
            core::mem::swap(steps, &mut self.process.steps);
        }
    }
}

/// Each round faults in a new buffer of 1 GiB.
fn generate_first_touch(process: &mut Process, step: u64) {
    process.is_mapped &= !step.is_multiple_of(512);
    process.fault_in_range(process.get_granules(step, 1));
    process.advance_time(20 * US..60 * US);
}

const BUFFER_COUNT: u64 = 6;

/// Each round prefetches new buffers of 256 MiB, computes on them, fetches the result back and frees the others.
fn generate_prefetch(process: &mut Process, step: u64) {
    let (round, buffer) = (step / (2 * BUFFER_COUNT), step % BUFFER_COUNT);
    let range = process.get_granules((round * BUFFER_COUNT + buffer) * 128, 128);
    process.is_mapped = step % (2 * BUFFER_COUNT) >= BUFFER_COUNT;
    if !process.is_mapped {
        process.migrate_range(range, true, MigrationTrigger::PREFETCH, Outcome::Moved);
        process.advance_time(300 * MS..500 * MS);
    } else if buffer == 0 {
        process.migrate_range(range, false, MigrationTrigger::PREFETCH, Outcome::Moved);
    } else {
        process.advance_time(200 * US..900 * US);
        process.unmap_range(range, UnmapTrigger::UNMAP_FROM_CPU);
    }
}

const SHARED_GRANULES: u64 = 16;

/// A kernel and then the CPU access the same 32 MiB, 20 times in a round.
fn generate_ping_pong(process: &mut Process, step: u64) {
    let range = process.get_granules(step % SHARED_GRANULES, 1);
    if (step / SHARED_GRANULES).is_multiple_of(2) {
        process.fault_in_range(range);
        process.advance_time(10 * US..40 * US);
    } else {
        process.migrate_range(range, false, MigrationTrigger::CPU_FAULT, Outcome::Moved);
        process.advance_time(60 * US..150 * US);
    }
}

const RANGE_COUNT: u64 = 12;
const RESIDENT_RANGE_COUNT: u64 = 8;
const RANGE_GRANULES: u64 = 16;

/// Four sweeps a round over more ranges than fit. The first fault in a range evicts the whole of the oldest
/// range.
fn generate_oversubscription(process: &mut Process, step: u64) {
    let (visit, granule) = (step / RANGE_GRANULES, step % RANGE_GRANULES);
    let faulted_range = process.get_granules(visit % RANGE_COUNT * RANGE_GRANULES + granule, 1);
    process.handle_fault(faulted_range, Resolution::Migrated, |process| {
        if granule == 0 {
            if let Some(oldest) = visit.checked_sub(RESIDENT_RANGE_COUNT) {
                let victim = process.get_granules(oldest % RANGE_COUNT * RANGE_GRANULES, RANGE_GRANULES);
                process.migrate_range(victim, false, MigrationTrigger::TTM_EVICTION, Outcome::Moved);
                process.advance_time(20 * US..80 * US);
            }
            process.is_mapped = false;
        }
        process.migrate_range(faulted_range, true, MigrationTrigger::GPU_FAULT, Outcome::Moved);
    });
    process.advance_time(20 * US..60 * US);
}

/// Only the workers for registered and unified memory report rescheduled restores.
fn generate_eviction_storm(process: &mut Process, _step: u64) {
    let retries = process.random.generate_in_range(0..4);
    match process.random.generate_in_range(0..10) {
        0..3 => process.evict_queues(EvictionTrigger::TTM, 0, None),
        3 => process.evict_queues(EvictionTrigger::TTM, 0, Some(EvictionTrigger::USERPTR)),
        4 => process.evict_queues(EvictionTrigger::USERPTR, retries, Some(EvictionTrigger::SVM)),
        5..8 => process.evict_queues(EvictionTrigger::USERPTR, retries, None),
        _ => process.evict_queues(EvictionTrigger::SVM, retries, None),
    }
    process.advance_time(5 * MS..60 * MS);
}

/// Twenty steps a round. The CPU writes a batch of 8 MiB, which the first kernel faults in. The second is evicted in
/// every fourth step, and the third is never delayed.
fn generate_kernels(process: &mut Process, step: u64) {
    let batch = [0, 1, 2, 3].map(|granule| process.get_granules(granule, 1));
    process.push_program_step(ProgramStep::BeginRange("train step"));
    if step > 0 {
        for range in batch {
            process.migrate_range(range, false, MigrationTrigger::CPU_FAULT, Outcome::Moved);
            process.advance_time(60 * US..150 * US);
        }
    }
    process.run_kernel("embed(float*, int const*)", 1 << 21, |process| {
        for range in batch {
            process.fault_in_range(range);
            process.advance_time(10 * US..40 * US);
        }
    });
    process.run_kernel("gemm(float*, float const*, float const*)", 1 << 22, |process| {
        process.advance_time(MS..1_200 * US);
        if step % 4 == 3 {
            process.evict_queues(EvictionTrigger::USERPTR, 1, None);
        }
        process.advance_time(MS..1_200 * US);
    });
    process
        .run_kernel("adam_update(float*, float const*)", 1 << 20, |process| process.advance_time(300 * US..350 * US));
    process.push_program_step(ProgramStep::EndRange);
    process.advance_time(20 * US..50 * US);
}

const MIXED_STEP_COUNT: u64 = 16;

/// It produces every kind of event, for testing readers. No real program does.
fn generate_mixed(process: &mut Process, step: u64) {
    let (cycle, origin, task) = (step / MIXED_STEP_COUNT, Origin::default(), Text::new(b"train step:3"));
    let (granule, buffer) = (process.get_granules(cycle % 64, 1), process.get_granules(64 + cycle % 8 * 8, 8));
    let (pid, sequence) = (process.pid, cycle as u32);
    match step % MIXED_STEP_COUNT {
        0 => process.handle_fault(buffer, Resolution::Updated, |_| ()),
        1 => process.fault_in_range(granule),
        2 => process.migrate_range(granule, false, MigrationTrigger::CPU_FAULT, Outcome::Moved),
        3 => process.migrate_range(buffer, true, MigrationTrigger::PREFETCH, Outcome::Failed),
        4 => process.migrate_range(buffer, true, MigrationTrigger::PREFETCH, Outcome::Moved),
        5 => process.migrate_range(buffer, true, MigrationTrigger::PREFETCH, Outcome::NothingToMove),
        6 => process.migrate_range(buffer, false, MigrationTrigger::TTM_EVICTION, Outcome::Moved),
        7 => process.unmap_range(granule, UnmapTrigger::MMU_NOTIFY),
        8 => process.unmap_range(buffer, UnmapTrigger::UNMAP_FROM_CPU),
        9 => process.evict_queues(EvictionTrigger::USERPTR, 2, Some(EvictionTrigger::SVM)),
        10 => process.evict_queues(
            EvictionTrigger::KNOWN[(cycle % EvictionTrigger::KNOWN.len() as u64) as usize],
            0,
            None,
        ),
        11 => process.emit_event(Throttle { origin, reasons: 0x14, count: cycle + 1 }),
        12 => process.emit_event(VmFault { origin, tid: Tid(pid.0), task }),
        13 => process.emit_event(Reset {
            origin,
            phase: Phase::Start,
            sequence,
            cause: Text::new(b"job hang on ring:comp_1.0.0"),
        }),
        14 => process.emit_event(Reset { origin, phase: Phase::End, sequence, cause: Text::new(b"") }),
        _ => {
            // A short-lived child.
            let pid = rocscope_core::Pid(pid.0.wrapping_add(1_000_000));
            process.emit_event(record::Process { origin, phase: Phase::Start, pid, task });
            process.advance_time(MS..2 * MS);
            process.emit_event(record::Process { origin, phase: Phase::End, pid, task });
        }
    }
    process.advance_time(50 * US..500 * US);
}
