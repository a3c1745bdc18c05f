//! The driver's events for one process, in the order of Linux's `kfd_svm.c`, `kfd_migrate.c` and `kfd_process.c`.
//!
//! The delays before a restore are the driver's constants. The other times are estimates.

use alloc::collections::VecDeque;
use alloc::vec::Vec;
use core::ops::Range;

use rocscope_core::record::{
    Access, EvictionTrigger, FaultEvent, FaultPhase, Location, MigrationEvent, MigrationPhase, MigrationTrigger,
    QueueEvent, QueuePhase, Resolution, Unmap, UnmapTrigger,
};
use rocscope_core::summary::{MigrationTotals, SpanTotals};
use rocscope_core::{Address, AddressRange, GpuId, Pid, Record, Timestamp};

use crate::driver::Driver;
use crate::random::Random;
use crate::runtime::{Kernel, ProgramStep};
use crate::timeline::{Action, Step, TotalsDelta};

pub(super) const US: u64 = 1_000;
pub(super) const MS: u64 = 1_000_000;

/// `PROCESS_RESTORE_TIME_MS`.
const TTM_RESTORE_DELAY: u64 = 100 * MS;
/// `AMDGPU_SVM_RANGE_RESTORE_DELAY_MS` and `AMDGPU_USERPTR_RESTORE_DELAY_MS`.
const RESTORE_DELAY: u64 = MS;
const ENOMEM: i32 = 12;

/// The result of a migration.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Outcome {
    Moved,
    Failed,
    /// There was no page to move, so the driver sends no end.
    NothingToMove,
}

pub(super) struct Process {
    pub(super) pid: Pid,
    /// The index and the id of each GPU that it has open. It works on the first.
    gpus: Vec<(usize, GpuId)>,
    pub(super) random: Random,
    driver: Driver,
    pub(super) now: u64,
    pub(super) event_count: u64,
    pub(super) steps: VecDeque<Step>,
    base: u64,
    prefetched_to: Location,
    kernel: Option<&'static str>,
    /// Whether the GPU maps any part of the current range. Only then does a migration unmap.
    pub(super) is_mapped: bool,
}

impl Process {
    pub(super) fn new(pid: Pid, gpus: Vec<(usize, GpuId)>, mut random: Random, driver: Driver, now: u64) -> Self {
        let base = 0x7e00_0000_0000 + (random.generate_in_range(0..1024) << 30);
        let (steps, prefetched_to) = (VecDeque::new(), Location::Unset);
        Self {
            pid,
            gpus,
            random,
            driver,
            now,
            event_count: 0,
            steps,
            base,
            prefetched_to,
            kernel: None,
            is_mapped: false,
        }
    }

    pub(super) fn get_gpu(&self) -> GpuId {
        self.gpus[0].1
    }

    pub(super) fn advance_time(&mut self, nanoseconds: Range<u64>) {
        self.now = self.now.saturating_add(self.random.generate_in_range(nanoseconds));
    }

    /// Returns a range of the process's memory, in units of the 2 MiB that the driver moves for a fault, or in pages if those are larger.
    pub(super) fn get_granules(&self, first: u64, count: u64) -> AddressRange {
        let granule = self.driver.page_size.bytes().max(2 << 20);
        let start = self.base + first % (1 << 19) * granule;
        AddressRange { start: Address(start), end: Address(start + count * granule) }
    }

    fn add_to_totals(&mut self, delta: TotalsDelta) {
        self.push_action(Action::Count(delta, self.kernel));
    }

    pub(super) fn push_program_step(&mut self, program_step: ProgramStep) {
        self.push_action(Action::ProgramStep(self.pid, program_step));
    }

    /// Launches a kernel and waits for it. `run` generates the activity during the kernel.
    pub(super) fn run_kernel(&mut self, name: &'static str, items: u32, run: impl FnOnce(&mut Self)) {
        self.push_program_step(ProgramStep::Enter("hipLaunchKernel"));
        self.advance_time(2 * US..4 * US);
        self.push_program_step(ProgramStep::Enqueue(Kernel::new(name).gpu(self.get_gpu()).grid([items, 1, 1])));
        self.advance_time(US..2 * US);
        self.push_program_step(ProgramStep::Exit);
        self.advance_time(US..2 * US);
        self.push_program_step(ProgramStep::Enter("hipDeviceSynchronize"));
        self.advance_time(3 * US..8 * US);
        self.push_program_step(ProgramStep::BeginKernel);
        let start = self.now;
        self.kernel = Some(name);
        self.advance_time(20 * US..50 * US);
        run(self);
        self.advance_time(20 * US..50 * US);
        self.add_to_totals(TotalsDelta::Dispatch(SpanTotals { count: 1, ns: self.now - start }));
        self.kernel = None;
        self.push_program_step(ProgramStep::EndKernel);
        self.advance_time(5 * US..10 * US);
        self.push_program_step(ProgramStep::Exit);
        self.advance_time(5 * US..20 * US);
    }

    fn push_action(&mut self, action: Action) {
        self.steps.push_back(Step { due: self.now, action });
    }

    pub(super) fn emit_event(&mut self, record: impl Into<Record>) {
        self.emit_event_on(self.gpus[0].0, record.into());
    }

    fn emit_event_on(&mut self, gpu_index: usize, record: Record) {
        self.event_count += 1;
        self.push_action(Action::Event { gpu_index, record });
    }

    fn get_time(&self) -> Timestamp {
        Timestamp(self.now)
    }

    pub(super) fn unmap_range(&mut self, range: AddressRange, trigger: UnmapTrigger) {
        self.emit_event(Unmap { time: self.get_time(), pid: self.pid, gpu: self.get_gpu(), range, trigger });
    }

    pub(super) fn migrate_range(
        &mut self,
        range: AddressRange,
        to_gpu: bool,
        trigger: MigrationTrigger,
        outcome: Outcome,
    ) {
        let gpu = Location::Gpu(self.get_gpu());
        let (from, to) = if to_gpu { (Location::System, gpu) } else { (gpu, Location::System) };
        if trigger == MigrationTrigger::PREFETCH {
            self.prefetched_to = to;
        }
        let phase = MigrationPhase::Start { prefetch: self.prefetched_to, preferred: Location::Unset };
        let start = MigrationEvent { time: self.get_time(), pid: self.pid, range, from, to, trigger, phase };
        self.emit_event(start);
        self.advance_time(2 * US..5 * US);
        // `migrate_vma_setup` calls the MMU notifiers before it looks at the pages.
        if self.is_mapped {
            self.unmap_range(range, UnmapTrigger::MMU_NOTIFY_MIGRATE);
        }
        if outcome == Outcome::NothingToMove {
            return self.add_to_totals(TotalsDelta::UnpairedStart);
        }
        // Between 8 and 12 GB/s: the work for each page costs more than the copy.
        let bytes = range.bytes();
        self.advance_time(10 * US + bytes / 12..20 * US + bytes / 8);
        let failed = outcome == Outcome::Failed;
        let phase = MigrationPhase::End { error: Some(if failed { -ENOMEM } else { 0 }) };
        self.emit_event(MigrationEvent { time: self.get_time(), phase, ..start });
        let bytes = if failed && self.driver.dialect.error_codes { 0 } else { bytes };
        self.add_to_totals(TotalsDelta::Migration(MigrationTotals { count: 1, bytes, ns: self.now - start.time.0 }));
    }

    /// The GPU faults somewhere in `range`, and `handle` generates the driver's activity before it maps the pages.
    pub(super) fn handle_fault(&mut self, range: AddressRange, resolution: Resolution, handle: impl FnOnce(&mut Self)) {
        let page = self.driver.page_size.bytes();
        let address = Address(range.start.0 + self.random.generate_in_range(0..range.bytes() / page) * page);
        let access = if self.random.is_one_in(3) { Access::Write } else { Access::Read };
        let (time, pid, gpu) = (self.get_time(), self.pid, self.get_gpu());
        let start = FaultEvent { time, pid, gpu, address, phase: FaultPhase::Start(access) };
        // The start has the time at which handling began, and is sent once the range has been found.
        self.advance_time(US..6 * US);
        self.emit_event(start);
        self.advance_time(US..4 * US);
        handle(self);
        self.advance_time(15 * US..40 * US);
        self.is_mapped = true;
        self.emit_event(FaultEvent { time: self.get_time(), phase: FaultPhase::End(resolution), ..start });
        self.add_to_totals(TotalsDelta::Fault(SpanTotals { count: 1, ns: self.now - time.0 }));
    }

    /// The GPU faults on pages in system memory, which the driver migrates to it.
    pub(super) fn fault_in_range(&mut self, range: AddressRange) {
        self.handle_fault(range, Resolution::Migrated, |process| {
            process.migrate_range(range, true, MigrationTrigger::GPU_FAULT, Outcome::Moved);
        });
    }

    /// Stops the queues until the restore worker has succeeded. A second cause may nest within the first.
    pub(super) fn evict_queues(&mut self, trigger: EvictionTrigger, retries: u64, nested: Option<EvictionTrigger>) {
        let start = self.now;
        self.emit_on_every_gpu(QueuePhase::Evicted(trigger));
        if let Some(inner) = nested {
            self.advance_time(50 * US..400 * US);
            self.emit_on_every_gpu(QueuePhase::Evicted(inner));
            self.await_restore(inner);
            self.emit_on_every_gpu(QueuePhase::Restored);
        }
        for _ in 0..retries {
            self.await_restore(trigger);
            self.emit_on_every_gpu(QueuePhase::Rescheduled);
        }
        self.await_restore(trigger);
        self.emit_on_every_gpu(QueuePhase::Restored);
        self.add_to_totals(TotalsDelta::Eviction(
            SpanTotals { count: 1, ns: self.now - start },
            self.gpus.len() as u64,
        ));
    }

    fn await_restore(&mut self, trigger: EvictionTrigger) {
        match trigger {
            EvictionTrigger::TTM => self.advance_time(TTM_RESTORE_DELAY..TTM_RESTORE_DELAY + 20 * MS),
            _ => self.advance_time(RESTORE_DELAY..RESTORE_DELAY + 3 * MS),
        }
    }

    fn emit_on_every_gpu(&mut self, phase: QueuePhase) {
        for index in 0..self.gpus.len() {
            let (gpu_index, gpu) = self.gpus[index];
            self.emit_event_on(gpu_index, QueueEvent { time: self.get_time(), pid: self.pid, gpu, phase }.into());
        }
    }
}
