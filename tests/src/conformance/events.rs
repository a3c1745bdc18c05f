//! Conformance cases for the driver's events.

use std::os::fd::{AsFd, AsRawFd};
use std::sync::Arc;

use rocscope_core::backend::Wait;
use rocscope_core::record::*;
use rocscope_core::summary::Totals;
use rocscope_core::{
    Address, AddressRange, Backend, Buffer, ErrorKind, Family, GpuId, Kind, Kinds, Pid, PollStatus, Profiler, Reader,
    Text, Tid, Timestamp,
};

use super::support::{Collector, Rig, create_collecting_buffer, list_gpu_ids, run_cases};

/// A test machine whose driver emits events on request. Its FIFO capacity is between 1,024 and 8,192 bytes.
pub trait EventRig: Rig<Backend: Wait + AsFd> {
    /// Returns the pid that the driver reports for this process.
    fn get_pid(&self) -> Pid;

    /// Makes the driver emit `event` on `gpu` synchronously. `event` is a `MigrationEvent`, `FaultEvent`, `QueueEvent`,
    /// `Unmap`, `VmFault`, `Throttle` or `Reset`.
    ///
    /// The driver assigns the timestamp, a VM fault's task name and thread id, a throttle's count, and a reset's
    /// sequence number and cause. Addresses are multiples of 64 KiB, the preferred location is unset, and no migration
    /// fails.
    fn raise_event(&self, gpu: GpuId, event: Record);
}

/// Runs every case of driver events.
pub fn run_event_cases(rig: &impl EventRig) {
    run_cases! { rig;
        every_event_is_delivered_with_its_fields
        start_and_end_events_pair_into_spans_on_backend_clock
        nested_evictions_merge_into_one_span
        context_filters_by_kind_and_operation
        context_filters_by_gpu_and_process
        events_before_start_and_after_stop_are_discarded
        stop_delivers_pending_events_and_open_spans
        destroying_one_context_does_not_affect_another
        fault_fifo_overflow_is_reported_and_drops_no_eviction
        lost_restore_does_not_suppress_later_evictions
        full_lossless_buffer_applies_backpressure
        descriptor_is_readable_while_events_are_pending
        reader_thread_wakes_on_events
        profilers_can_be_created_and_dropped_repeatedly
    }
}

const RANGE: AddressRange = AddressRange { start: Address(0x7f3a_1240_0000), end: Address(0x7f3a_1260_0000) };
const PLACEHOLDER_TIME: Timestamp = Timestamp(0);

/// A profiler on the rig's backend, with methods that raise events on `gpu`.
struct Fixture<'r, R: EventRig> {
    rig: &'r R,
    profiler: Arc<Profiler<R::Backend>>,
    gpu: GpuId,
}

impl<'r, R: EventRig> Fixture<'r, R> {
    fn new(rig: &'r R) -> Self {
        let profiler = Arc::new(Profiler::new(rig.create_backend()));
        Self { rig, gpu: list_gpu_ids(profiler.backend())[0], profiler }
    }

    fn start_context(&self, kinds: Kinds) -> (rocscope_core::ContextId, Collector<Record>) {
        let (buffer, received) = create_collecting_buffer();
        (self.profiler.context().events(kinds, &buffer).start().unwrap(), received)
    }

    fn poll_until_idle(&self) {
        while !self.profiler.poll(1024).unwrap().is_idle() {}
    }

    fn raise_event(&self, event: impl Into<Record>) -> Record {
        let event = event.into();
        self.rig.raise_event(self.gpu, event);
        event
    }

    fn raise_queue_event(&self, phase: QueuePhase) -> Record {
        self.raise_event(QueueEvent { time: PLACEHOLDER_TIME, pid: self.rig.get_pid(), gpu: self.gpu, phase })
    }

    fn raise_eviction_pair(&self, trigger: EvictionTrigger) {
        self.raise_queue_event(QueuePhase::Evicted(trigger));
        self.raise_queue_event(QueuePhase::Restored);
    }

    fn raise_fault_event(&self, page: u64, phase: FaultPhase) -> Record {
        let address = Address(RANGE.start.0 + (page << 16));
        self.raise_event(FaultEvent { time: PLACEHOLDER_TIME, pid: self.rig.get_pid(), gpu: self.gpu, address, phase })
    }

    fn raise_fault_pair(&self, page: u64) {
        self.raise_fault_event(page, FaultPhase::Start(Access::Write));
        self.raise_fault_event(page, FaultPhase::End(Resolution::Migrated));
    }

    fn raise_migration_event(&self, trigger: MigrationTrigger, is_start: bool) -> Record {
        let (gpu, pid) = (Location::Gpu(self.gpu), self.rig.get_pid());
        let (from, to) = if trigger.0 < 2 { (Location::System, gpu) } else { (gpu, Location::System) };
        let start = MigrationPhase::Start { prefetch: to, preferred: Location::Unset };
        let phase = if is_start { start } else { MigrationPhase::End { error: None } };
        self.raise_event(MigrationEvent { time: PLACEHOLDER_TIME, pid, range: RANGE, from, to, trigger, phase })
    }

    fn raise_unmap(&self, trigger: UnmapTrigger) -> Record {
        self.raise_event(Unmap {
            time: PLACEHOLDER_TIME,
            pid: self.rig.get_pid(),
            gpu: self.gpu,
            range: RANGE,
            trigger,
        })
    }
}

/// Replaces the fields that the driver assigns with the placeholders that the cases pass to the rig.
fn normalize_driver_fields(mut record: Record) -> Record {
    match &mut record {
        Record::MigrationEvent(event) => {
            event.time = PLACEHOLDER_TIME;
            if let MigrationPhase::End { error } = &mut event.phase
                && *error == Some(0)
            {
                *error = None;
            }
        }
        Record::FaultEvent(FaultEvent { time, .. })
        | Record::QueueEvent(QueueEvent { time, .. })
        | Record::Unmap(Unmap { time, .. }) => *time = PLACEHOLDER_TIME,
        Record::VmFault(fault) => {
            fault.origin.time = None;
            fault.tid = Tid(1);
            fault.task = Text::new(b"task");
        }
        Record::Throttle(throttle) => {
            throttle.origin.time = None;
            throttle.count = 1;
        }
        Record::Reset(reset) => {
            reset.origin.time = None;
            reset.sequence = 1;
            reset.cause = Text::new(b"");
        }
        _ => {}
    }
    record
}

fn list_kinds(records: &[Record]) -> Vec<Kind> {
    records.iter().map(Record::kind).collect()
}

fn every_event_is_delivered_with_its_fields(rig: &impl EventRig) {
    let fixture = Fixture::new(rig);
    let (_, received) = fixture.start_context(Kinds::EVENTS | Kinds::HEALTH);
    let assert_delivered = |expected: Record| {
        fixture.poll_until_idle();
        assert_eq!(received.take_items().into_iter().map(normalize_driver_fields).collect::<Vec<_>>(), [expected]);
    };
    for &trigger in MigrationTrigger::KNOWN {
        assert_delivered(fixture.raise_migration_event(trigger, true));
        assert_delivered(fixture.raise_migration_event(trigger, false));
    }
    for (access, resolution) in [(Access::Read, Resolution::Migrated), (Access::Write, Resolution::Updated)] {
        assert_delivered(fixture.raise_fault_event(3, FaultPhase::Start(access)));
        assert_delivered(fixture.raise_fault_event(3, FaultPhase::End(resolution)));
    }
    for &trigger in EvictionTrigger::KNOWN {
        assert_delivered(fixture.raise_queue_event(QueuePhase::Evicted(trigger)));
    }
    assert_delivered(fixture.raise_queue_event(QueuePhase::Rescheduled));
    assert_delivered(fixture.raise_queue_event(QueuePhase::Restored));
    for &trigger in UnmapTrigger::KNOWN {
        assert_delivered(fixture.raise_unmap(trigger));
    }
    let origin = Origin { time: None, gpu: Some(fixture.gpu) };
    assert_delivered(fixture.raise_event(VmFault { origin, tid: Tid(1), task: Text::new(b"task") }));
    assert_delivered(fixture.raise_event(Throttle { origin, reasons: 0x14, count: 1 }));
    for phase in [Phase::Start, Phase::End] {
        assert_delivered(fixture.raise_event(Reset { origin, phase, sequence: 1, cause: Text::new(b"") }));
    }
}

fn start_and_end_events_pair_into_spans_on_backend_clock(rig: &impl EventRig) {
    let fixture = Fixture::new(rig);
    let (_, received) = fixture.start_context(Kinds::SPANS);
    let start_time = fixture.profiler.now();
    fixture.raise_fault_event(0, FaultPhase::Start(Access::Read));
    fixture.raise_migration_event(MigrationTrigger::GPU_FAULT, true);
    fixture.raise_migration_event(MigrationTrigger::GPU_FAULT, false);
    fixture.raise_fault_event(0, FaultPhase::End(Resolution::Migrated));
    let end_time = fixture.profiler.now();
    fixture.poll_until_idle();
    let mut records = received.take_items();
    records.sort_by_key(Record::kind);
    let [Record::Migration(migration), Record::Fault(fault)] = records[..] else { panic!("{records:?}") };
    assert!(
        [start_time, fault.start, migration.start, migration.end, fault.end, end_time].is_sorted()
            && fault.start < fault.end
    );
    assert_eq!((migration.pid, migration.range, migration.to), (rig.get_pid(), RANGE, Location::Gpu(fixture.gpu)));
    assert_eq!((fault.address, fault.access, fault.resolution), (RANGE.start, Access::Read, Resolution::Migrated));
}

fn nested_evictions_merge_into_one_span(rig: &impl EventRig) {
    let fixture = Fixture::new(rig);
    let (_, received) = fixture.start_context(Kinds::EVICTION);
    fixture.raise_queue_event(QueuePhase::Evicted(EvictionTrigger::USERPTR));
    fixture.raise_eviction_pair(EvictionTrigger::SVM);
    fixture.raise_queue_event(QueuePhase::Rescheduled);
    fixture.poll_until_idle();
    assert_eq!(received.take_items(), []);
    fixture.raise_queue_event(QueuePhase::Restored);
    fixture.poll_until_idle();
    let records = received.take_items();
    let [Record::Eviction(eviction)] = records[..] else { panic!("{records:?}") };
    assert_eq!((eviction.trigger, eviction.retries, eviction.gpu), (EvictionTrigger::USERPTR, 1, fixture.gpu));
}

fn context_filters_by_kind_and_operation(rig: &impl EventRig) {
    let fixture = Fixture::new(rig);
    let (_, faults) = fixture.start_context(Kinds::FAULT);
    let (_, events) = fixture.start_context(Kinds::FAULT_EVENT);
    let (buffer, ttm_evictions) = create_collecting_buffer();
    let ttm_builder = fixture.profiler.context().operations(Kind::Eviction, [EvictionTrigger::TTM.0]);
    ttm_builder.events(Kinds::EVICTION, &buffer).start().unwrap();
    fixture.raise_fault_pair(0);
    fixture.raise_unmap(UnmapTrigger::MMU_NOTIFY);
    fixture.raise_eviction_pair(EvictionTrigger::SVM);
    fixture.raise_eviction_pair(EvictionTrigger::TTM);
    fixture.poll_until_idle();
    assert_eq!(list_kinds(&faults.take_items()), [Kind::Fault]);
    assert_eq!(list_kinds(&events.take_items()), [Kind::FaultEvent; 2]);
    assert!(matches!(
        ttm_evictions.take_items()[..],
        [Record::Eviction(Eviction { trigger: EvictionTrigger::TTM, .. })]
    ));
}

fn context_filters_by_gpu_and_process(rig: &impl EventRig) {
    let mut fixture = Fixture::new(rig);
    let gpu_ids = list_gpu_ids(fixture.profiler.backend());
    let create_builder = || fixture.profiler.context();
    let [(last_gpu_buffer, last_gpu_records), (own_pid_buffer, own_pid_records), (other_pid_buffer, other_pid_records)] =
        [(); 3].map(|()| create_collecting_buffer());
    create_builder().gpus(gpu_ids.last().copied()).events(Kinds::UNMAP, &last_gpu_buffer).start().unwrap();
    create_builder().pids([rig.get_pid()]).events(Kinds::UNMAP, &own_pid_buffer).start().unwrap();
    create_builder().pids([Pid(rig.get_pid().0 + 1)]).events(Kinds::UNMAP, &other_pid_buffer).start().unwrap();
    let unknown_gpu_result = create_builder().gpus([GpuId(u32::MAX - 1)]).events(Kinds::UNMAP, &own_pid_buffer).start();
    assert_eq!(unknown_gpu_result.unwrap_err().kind(), ErrorKind::AgentNotFound);
    for &gpu in &gpu_ids {
        fixture.gpu = gpu;
        fixture.raise_unmap(UnmapTrigger::UNMAP_FROM_CPU);
        fixture.poll_until_idle();
    }
    let take_record_gpus =
        |received: Collector<Record>| received.take_items().iter().filter_map(Record::gpu).collect::<Vec<_>>();
    assert_eq!(
        [last_gpu_records, own_pid_records, other_pid_records].map(take_record_gpus),
        [vec![fixture.gpu], gpu_ids, vec![]]
    );
}

fn events_before_start_and_after_stop_are_discarded(rig: &impl EventRig) {
    let fixture = Fixture::new(rig);
    let (buffer, received) = create_collecting_buffer();
    let context = fixture.profiler.context().events(Kinds::FAULT, &buffer).create().unwrap();
    for page in [0, 2] {
        fixture.raise_fault_pair(page);
        fixture.profiler.start(context).unwrap();
        fixture.raise_fault_pair(page + 1);
        fixture.profiler.stop(context).unwrap();
    }
    fixture.raise_fault_pair(4);
    fixture.poll_until_idle();
    let pages: Vec<_> =
        received.take_items().iter().map(|fault| (fault.value().unwrap() - RANGE.start.0) >> 16).collect();
    assert_eq!(pages, [1, 3]);
}

fn stop_delivers_pending_events_and_open_spans(rig: &impl EventRig) {
    let fixture = Fixture::new(rig);
    let (context, received) = fixture.start_context(Kinds::SPANS);
    fixture.raise_fault_pair(0);
    fixture.raise_fault_event(1, FaultPhase::End(Resolution::Updated));
    fixture.raise_migration_event(MigrationTrigger::PREFETCH, true);
    fixture.raise_queue_event(QueuePhase::Evicted(EvictionTrigger::TTM));
    fixture.profiler.stop(context).unwrap();
    let totals = Totals::of(&received.take_items());
    assert_eq!((totals.faults.count, totals.unpaired_ends, totals.unpaired_starts), (1, 1, 2));
}

fn destroying_one_context_does_not_affect_another(rig: &impl EventRig) {
    let fixture = Fixture::new(rig);
    let (_, received) = fixture.start_context(Kinds::EVICTION);
    let (destroyed_context, _) = fixture.start_context(Kinds::DRIVER);
    fixture.raise_queue_event(QueuePhase::Evicted(EvictionTrigger::TTM));
    fixture.profiler.destroy(destroyed_context).unwrap();
    fixture.raise_queue_event(QueuePhase::Restored);
    fixture.poll_until_idle();
    assert_eq!(list_kinds(&received.take_items()), [Kind::Eviction]);
    // The event mask no longer includes faults, so these cannot overflow a FIFO.
    for page in 0..200 {
        fixture.raise_fault_pair(page);
    }
    assert_eq!(fixture.profiler.poll(1024).unwrap().records, 0);
}

fn fault_fifo_overflow_is_reported_and_drops_no_eviction(rig: &impl EventRig) {
    let fixture = Fixture::new(rig);
    let (_, received) = fixture.start_context(Kinds::SPANS);
    for page in 0..200 {
        fixture.raise_fault_pair(page);
    }
    fixture.raise_eviction_pair(EvictionTrigger::TTM);
    fixture.poll_until_idle();
    let records = received.take_items();
    let totals = Totals::of(&records);
    assert!((10..200).contains(&totals.faults.count), "{totals:?}");
    assert_eq!((totals.evictions.count, totals.possible_loss, totals.malformed), (1, 1, 0));
    let Some(Record::Loss(loss)) = records.iter().find(|record| record.kind() == Kind::Loss) else { unreachable!() };
    assert!(matches!(loss.cause, LossCause::FifoNearlyFull(events) if events.contains(Family::Faults.mask())));
    assert_eq!(loss.origin.gpu, Some(fixture.gpu));
}

fn lost_restore_does_not_suppress_later_evictions(rig: &impl EventRig) {
    let fixture = Fixture::new(rig);
    let (_, received) = fixture.start_context(Kinds::EVICTION);
    fixture.raise_queue_event(QueuePhase::Evicted(EvictionTrigger::USERPTR));
    for _ in 0..500 {
        fixture.raise_queue_event(QueuePhase::Rescheduled);
    }
    // A restore line can be shorter than the lines that filled the FIFO, but two restore lines do not fit.
    fixture.raise_queue_event(QueuePhase::Evicted(EvictionTrigger::SVM));
    fixture.raise_queue_event(QueuePhase::Restored);
    fixture.raise_queue_event(QueuePhase::Restored);
    fixture.poll_until_idle();
    assert_eq!(Totals::of(&received.take_items()).possible_loss, 1);
    fixture.raise_eviction_pair(EvictionTrigger::TTM);
    fixture.poll_until_idle();
    assert!(matches!(received.take_items()[..], [Record::Eviction(Eviction { trigger: EvictionTrigger::TTM, .. })]));
}

fn full_lossless_buffer_applies_backpressure(rig: &impl EventRig) {
    let fixture = Fixture::new(rig);
    let buffer = Buffer::new(2).unwrap();
    fixture.profiler.context().events(Kinds::FAULT, &buffer).start().unwrap();
    for page in 0..7 {
        fixture.raise_fault_pair(page);
    }
    assert_eq!(fixture.profiler.poll(1024).unwrap().status, PollStatus::Blocked);
    let mut addresses = Vec::new();
    while buffer.drain(|batch| addresses.extend(batch.iter().filter_map(Record::value))) > 0 {
        fixture.profiler.poll(1024).unwrap();
    }
    assert_eq!(addresses, Vec::from_iter((0..7).map(|page| RANGE.start.0 + (page << 16))));
}

#[allow(unsafe_code, reason = "calls poll")]
fn is_readable(backend: &impl AsFd) -> bool {
    let mut descriptor = libc::pollfd { fd: backend.as_fd().as_raw_fd(), events: libc::POLLIN, revents: 0 };
    // SAFETY: `descriptor` is a valid `pollfd`, and the count is 1.
    unsafe { libc::poll(&mut descriptor, 1, 0) == 1 }
}

fn descriptor_is_readable_while_events_are_pending(rig: &impl EventRig) {
    let fixture = Fixture::new(rig);
    assert!(!is_readable(fixture.profiler.backend()));
    fixture.start_context(Kinds::SPANS);
    fixture.raise_unmap(UnmapTrigger::MMU_NOTIFY);
    for page in 0..2 {
        assert!(!is_readable(fixture.profiler.backend()));
        fixture.raise_fault_pair(page);
        assert!(is_readable(fixture.profiler.backend()));
        fixture.poll_until_idle();
    }
}

fn reader_thread_wakes_on_events(rig: &impl EventRig) {
    let fixture = Fixture::new(rig);
    let reader = Reader::spawn(&fixture.profiler).unwrap();
    let (_, received) = fixture.start_context(Kinds::FAULT);
    for page in 0..3 {
        fixture.raise_fault_pair(page);
        assert_eq!(list_kinds(&received.wait_for_items(1)), [Kind::Fault]);
    }
    reader.stop().unwrap();
}

fn profilers_can_be_created_and_dropped_repeatedly(rig: &impl EventRig) {
    for page in 0..20 {
        let fixture = Fixture::new(rig);
        let (_, received) = fixture.start_context(Kinds::FAULT);
        assert!(fixture.profiler.backend().driver_version().is_some());
        fixture.raise_fault_pair(page);
        drop(fixture);
        assert_eq!(list_kinds(&received.take_items()), [Kind::Fault]);
    }
}
