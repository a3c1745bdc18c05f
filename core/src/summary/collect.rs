//! Aggregates records into a summary's tables.

use alloc::collections::BTreeMap;
use alloc::string::String;
use alloc::vec::Vec;
use core::mem;

use super::attribution::{AttributedTotals, Attributor};
use super::event_stats::{get_direction, get_migration_gpu, get_trigger_slot};
use super::missing::Losses;
use super::partition::{Category, PartitionedBatch};
use super::ranges::RangeTable;
use super::runtime::{StatsById, StatsByName};
use super::statistics::{Gaps, KindTotals, Load};
use super::tables::{HostEntry, StatsTables};
use super::timeline::Series;
use super::totals::{MigrationTotals, SpanTotals, Totals, add_saturating};
use crate::record::{
    Class, Dispatch, Eviction, Fault, Half, LossCause, Migration, Phase, Process, QueueEvent, Unpaired, UnpairedReason,
};
use crate::{Agent, ClockOffsets, Kind, Kinds, Record, SymbolKey, Symbols, Timestamp};

/// The maximum difference (1 s) between the clock offsets of two sources from the same boot.
const SAME_BOOT_TOLERANCE_NS: u64 = 1_000_000_000;

/// The number of records of each health kind that a host keeps.
const MAX_HEALTH_EXAMPLES: u64 = 4;

/// The origin of records: a profiler, or one recording in a file. Build it with `..Source::default()`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Source {
    /// The host name. Sources with the same name and boot share their processes and GPUs.
    pub host: String,
    /// The host's clock offsets, which align it with other hosts.
    pub clock: Option<ClockOffsets>,
    /// The host's agents, which give each GPU its node and architecture in the report.
    pub agents: Vec<Agent>,
    /// The kinds that may occur. Without [`Kinds::DISPATCH`], no record is buffered for attribution, which is faster.
    /// If a dispatch occurs nevertheless, the load before it is unresolved.
    pub kinds: Kinds,
    /// Whether `kinds` is what was requested. If not, it is only an upper bound.
    pub are_kinds_requested: bool,
    /// Whether a nearly full FIFO produces a loss record. In a saved log it does not.
    pub detects_loss: bool,
    /// Whether the source records one process. Then the driver's events are attributed to its kernels even if the pids
    /// differ, as they do in a container.
    pub one_process: bool,
    /// Whether the records come from a mock.
    pub simulated: bool,
}

impl Default for Source {
    fn default() -> Self {
        Self {
            host: String::new(),
            clock: None,
            agents: Vec::new(),
            kinds: Kinds::all(),
            are_kinds_requested: false,
            detects_loss: true,
            one_process: false,
            simulated: false,
        }
    }
}

/// The state that is reset for each source.
#[derive(Debug, Clone, Default)]
pub(super) struct SourceState {
    pub(super) host_index: usize,
    pub(super) stats: StatsById,
    attributor: Option<Attributor>,
    /// The number of fault and migration events, minus those that spans and unpaired records account for.
    unmatched_event_balance: i64,
    is_one_process: bool,
    /// The load of all earlier sources.
    initial_load: Load,
}

impl SourceState {
    pub(super) fn compute_attribution(&self) -> AttributedTotals {
        self.attributor.as_ref().map(Attributor::compute_totals).unwrap_or_default()
    }

    pub(super) fn count_unmatched_events(&self) -> u64 {
        self.unmatched_event_balance.max(0) as u64
    }
}

/// Aggregates batches of records in bounded memory, and builds a [`Report`](super::Report) from them.
///
/// It takes records of every kind, and they need to be only approximately in time order. The default value has no
/// source yet: records that are added before [`next_source`](Self::next_source) belong to [`Source::default`].
///
/// ```
/// use rocscope_core::record::{Eviction, EvictionTrigger};
/// use rocscope_core::summary::{Problem, Source, Summary};
/// use rocscope_core::{GpuId, Pid, Record, Timestamp};
///
/// // The driver reports one eviction on each of the process's GPUs.
/// let (start, end, trigger) = (Timestamp(0), Timestamp(50_000_000), EvictionTrigger::TTM);
/// let create_eviction = |gpu| Record::from(Eviction { start, end, pid: Pid(7), gpu: GpuId(gpu), trigger, retries: 0 });
/// let mut summary = Summary::new(Source::default());
/// summary.add(&[create_eviction(1), create_eviction(2)]);
///
/// let report = summary.report();
/// assert!(report.complete);
/// assert_eq!(report.totals.evictions.ns, 100_000_000);
/// assert_eq!(report.hosts[0].processes[0].activity.evicted().ns, 50_000_000);
/// assert_eq!(report.findings[0].problem, Problem::Evictions(Some(trigger)));
/// ```
#[derive(Debug, Clone, Default)]
pub struct Summary {
    pub(super) totals: Totals,
    pub(super) gaps: Gaps,
    pub(super) losses: Losses,
    pub(super) source_count: u64,
    pub(super) is_simulated: bool,
    pub(super) has_source_without_loss_detection: bool,
    pub(super) has_source_without_requested_kinds: bool,
    pub(super) requested_kinds: Kinds,
    /// The kinds that at least one source did not request.
    pub(super) unrequested_kinds: Kinds,
    pub(super) observed_kinds: Kinds,
    /// The kinds that have no aggregator of their own.
    pub(super) other_kinds: BTreeMap<Kind, KindTotals>,
    pub(super) hosts: Vec<HostEntry>,
    pub(super) tables: StatsTables,
    pub(super) ranges: RangeTable,
    /// The runtime statistics of the sources before the current one.
    pub(super) finished_stats: StatsByName,
    pub(super) source: SourceState,
}

impl Summary {
    /// Creates an empty summary for the records of `source`.
    pub fn new(source: Source) -> Self {
        let mut summary = Self::default();
        summary.next_source(source);
        summary
    }

    /// Ends the current source. All later records and symbols belong to `source`.
    pub fn next_source(&mut self, source: Source) {
        let previous = mem::take(&mut self.source);
        self.finished_stats.merge_source(previous.host_index, &previous.stats, &previous.compute_attribution());
        self.gaps.unmatched_events += previous.count_unmatched_events();
        self.tables.clear_host_cache();

        self.source_count += 1;
        self.is_simulated |= source.simulated;
        self.has_source_without_loss_detection |= !source.detects_loss;
        self.has_source_without_requested_kinds |= !source.are_kinds_requested;
        self.requested_kinds |= source.kinds;
        self.unrequested_kinds |= !source.kinds;
        self.source.is_one_process = source.one_process;
        self.source.initial_load = Load::from_totals(&self.totals);
        if source.kinds.has(Kind::Dispatch) {
            self.source.attributor = Some(Attributor::new(source.one_process, Load::default()));
        }

        let is_same_host = |host: &HostEntry| host.name == source.host && is_same_boot(host.clock, source.clock);
        self.source.host_index = self.hosts.iter().position(is_same_host).unwrap_or(self.hosts.len());
        if self.source.host_index == self.hosts.len() {
            self.hosts.push(HostEntry { name: source.host, clock: source.clock, ..HostEntry::default() });
        }
        for agent in &source.agents {
            if let Some(gpu) = agent.gpu_id {
                self.hosts[self.source.host_index].agents.insert(gpu, (agent.node, agent.arch()));
            }
        }
    }

    fn ensure_source(&mut self) {
        if self.source_count == 0 {
            self.next_source(Source::default());
        }
    }

    /// Returns the number of sources so far.
    pub fn get_source_count(&self) -> u64 {
        self.source_count
    }

    /// Names the current source's kernels, calls, ranges and counters, before or after their records are added.
    pub fn add_symbols(&mut self, symbols: &Symbols) {
        self.ensure_source();
        self.source.stats.add_symbols(symbols);
    }

    /// Extends the current source's time range to `time`, so that idle time and open evictions are measured up to it.
    pub fn add_time(&mut self, time: Timestamp) {
        self.ensure_source();
        self.hosts[self.source.host_index].time_range.extend(time, time);
    }

    /// Marks the current source as truncated or damaged: an unknown number of its records is missing.
    pub fn mark_source_incomplete(&mut self) {
        self.losses.incomplete_source_count += 1;
    }

    /// Returns the exact totals so far, without the cost of a report.
    pub fn totals(&self) -> Totals {
        self.totals
    }

    /// Adds a batch of records. Large batches are faster.
    pub fn add(&mut self, records: &[Record]) {
        self.ensure_source();
        for chunk in records.chunks(PartitionedBatch::MAX_RECORDS) {
            let batch = PartitionedBatch::new(chunk);
            let count_records = |category| batch.iter_category(category).len() as i64;
            let span_event_count = count_records(Category::SpanEvent);
            let span_count = count_records(Category::Fault) + count_records(Category::Migration);
            add_saturating(&mut self.totals.events, (span_event_count + count_records(Category::Unmap)) as u64);
            self.source.unmatched_event_balance += span_event_count - 2 * span_count;
            self.observed_kinds |= batch.find_new_kinds(self.observed_kinds);

            for record in batch.iter_category(Category::Fault) {
                if let Record::Fault(fault) = record {
                    self.add_fault(fault);
                }
            }
            for record in batch.iter_category(Category::Migration) {
                if let Record::Migration(migration) = record {
                    self.add_migration(migration);
                }
            }
            let host = &mut self.hosts[self.source.host_index];
            for record in batch.iter_category(Category::Unmap) {
                if let Record::Unmap(unmap) = record {
                    let (count, bytes) = get_trigger_slot(&mut host.unmaps, unmap.trigger.0);
                    *count += 1;
                    add_saturating(bytes, unmap.range.bytes());
                    host.time_range.extend(unmap.time, unmap.time);
                }
            }
            if let Some(attributor) = &mut self.source.attributor {
                batch.visit_faults_and_migrations(|record| attributor.add_memory_span(record));
            }
            for record in batch.iter_category(Category::Other) {
                self.add_other(record);
            }
        }
    }

    #[inline]
    fn add_fault(&mut self, fault: &Fault) {
        let ns = fault.end.since(fault.start);
        self.totals.faults += SpanTotals::from_duration(ns);
        let pair_index = self.tables.get_pair_index(self.source.host_index, fault.pid, fault.gpu);
        let pair = &mut self.tables.pairs[pair_index];
        pair.stats.add_fault(fault);
        self.tables.gpus[pair.gpu_index].fault_latencies.add(ns);
        let process = &mut self.tables.processes[pair.process_index];
        process.fault_latencies.add(ns);
        process.time_range.extend(fault.start, fault.end);
        self.ranges.add_fault(pair.process_index, fault);
        self.hosts[self.source.host_index].bins.add(Series::Faults, fault.start, fault.start, 1);
    }

    #[inline]
    fn add_migration(&mut self, migration: &Migration) {
        let totals = MigrationTotals::from(migration);
        self.totals.migrations += totals;
        let host_index = self.source.host_index;
        let pair_index = self.tables.get_pair_index(host_index, migration.pid, get_migration_gpu(migration));
        let pair = &mut self.tables.pairs[pair_index];
        pair.stats.add_migration(migration);
        self.tables.processes[pair.process_index].time_range.extend(migration.start, migration.end);
        self.ranges.add_migration(pair.process_index, migration);
        self.hosts[host_index].bins.add(get_direction(migration).into(), migration.start, migration.end, totals.bytes);
    }

    fn add_eviction(&mut self, eviction: &Eviction) {
        let ns = eviction.end.since(eviction.start);
        let pair_index = self.tables.get_pair_index(self.source.host_index, eviction.pid, eviction.gpu);
        let pair = &mut self.tables.pairs[pair_index];
        *get_trigger_slot(&mut pair.stats.evictions, eviction.trigger.0) += SpanTotals::from_duration(ns);
        pair.queue_state.add_span(eviction);
        let process_index = pair.process_index;
        self.tables.processes[process_index].time_range.extend(eviction.start, eviction.end);
        self.tables.add_to_eviction_union(process_index, eviction);
        self.hosts[self.source.host_index].bins.add(Series::EvictedTime, eviction.start, eviction.end, ns);
        if let Some(attributor) = &mut self.source.attributor {
            attributor.add_eviction(eviction);
        }
    }

    fn add_queue_event(&mut self, event: &QueueEvent, unpaired_reason: Option<UnpairedReason>) {
        let pair_index = self.tables.get_pair_index(self.source.host_index, event.pid, event.gpu);
        let pair = &mut self.tables.pairs[pair_index];
        match unpaired_reason {
            Some(reason) => pair.queue_state.add_unpaired(event, reason),
            None => pair.queue_state.add_event(event),
        }
        self.tables.processes[pair.process_index].time_range.extend(event.time, event.time);
    }

    fn add_process_event(&mut self, event: &Process) {
        let process_index = self.tables.get_process_index(self.source.host_index, Some(event.pid));
        let process = &mut self.tables.processes[process_index];
        if process.pid.is_some() {
            process.name = Some(event.task);
        }
        if event.phase == Phase::End {
            process.end_time = event.origin.time;
        }
    }

    fn add_loss(&mut self, cause: LossCause) {
        self.losses.add(cause);
        match cause {
            LossCause::Discarded(count) => add_saturating(&mut self.gaps.discarded, count),
            LossCause::StreamFailed(_) => self.gaps.failed_streams += 1,
            _ => {}
        }
    }

    fn add_dispatch(&mut self, dispatch: &Dispatch) {
        let source = &mut self.source;
        let key = SymbolKey::Kernel(dispatch.launch.kernel);
        let kernel_index = source.stats.kernels.add_span(key, dispatch.start, dispatch.end);
        let attributor = source.attributor.get_or_insert_with(|| {
            Attributor::new(source.is_one_process, Load::from_totals(&self.totals).subtract(source.initial_load))
        });
        attributor.add_dispatch(dispatch, kernel_index);
    }

    /// Counts a record whose kind has no aggregator of its own.
    fn add_generic(&mut self, record: &Record) {
        let kind = record.kind();
        let totals = self.other_kinds.entry(kind).or_insert(KindTotals { kind, count: 0, ns: None });
        add_saturating(&mut totals.count, 1);
        if kind.get_class() == Class::Span
            && let Some((start, end)) = record.times()
        {
            add_saturating(totals.ns.get_or_insert(0), end.since(start));
        }
    }

    fn add_other(&mut self, record: &Record) {
        self.totals.add(record);
        self.observed_kinds |= record.kind().into();
        let host = &mut self.hosts[self.source.host_index];
        if let Some((start, end)) = record.times() {
            host.time_range.extend(start, end);
        }
        let mut count_health_event = |count: &mut u64| {
            *count += 1;
            if *count <= MAX_HEALTH_EXAMPLES {
                host.health.examples.push(*record);
            }
        };
        match record {
            Record::Eviction(eviction) => self.add_eviction(eviction),
            Record::QueueEvent(event) => self.add_queue_event(event, None),
            Record::Unpaired(Unpaired { half: Half::Eviction(event), reason }) => {
                self.add_queue_event(event, Some(*reason));
            }
            Record::Unpaired(_) => self.source.unmatched_event_balance -= 1,
            Record::VmFault(_) => count_health_event(&mut host.health.vm_faults),
            Record::Throttle(_) => count_health_event(&mut host.health.throttles),
            Record::Reset(reset) if reset.phase == Phase::Start => count_health_event(&mut host.reset_start_count),
            Record::Reset(_) if host.reset_start_count == 0 => count_health_event(&mut host.reset_end_count),
            Record::Reset(_) => host.reset_end_count += 1,
            Record::Process(event) => self.add_process_event(event),
            Record::Loss(loss) => self.add_loss(loss.cause),
            Record::Call(call) => {
                self.source.stats.calls.add_span(SymbolKey::Function(call.api, call.operation), call.start, call.end);
            }
            Record::Range(range) => {
                self.source.stats.labels.add_span(SymbolKey::Label(range.label), range.start, range.end);
            }
            Record::Dispatch(dispatch) => self.add_dispatch(dispatch),
            Record::Counter(value) => self.source.stats.counters.add_value(value),
            // `totals` has counted these.
            Record::Dropped(_) | Record::UnknownLine(_) | Record::MalformedLine(_) => {}
            _ => self.add_generic(record),
        }
    }
}

fn is_same_boot(first: Option<ClockOffsets>, second: Option<ClockOffsets>) -> bool {
    let (Some(first), Some(second)) = (first, second) else { return first == second };
    first.realtime_ns.abs_diff(second.realtime_ns) <= SAME_BOOT_TOLERANCE_NS
        && first.monotonic_ns.abs_diff(second.monotonic_ns) <= SAME_BOOT_TOLERANCE_NS
}
