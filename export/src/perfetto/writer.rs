//! Converts records to slices, instant events and counter values.

use std::io::Write;
use std::mem;

use hashbrown::HashMap;
use rocscope_core::record::*;
use rocscope_core::summary::TracedProcess;
use rocscope_core::{Kind, Kinds, Pid, Timestamp};

use super::packets::{EventContents, PacketWriter, Sequence};
use super::rows::Row;
use super::titles::Title;
use super::tracks::Tracks;
use crate::buffered::Buffered;
use crate::names::Names;
use crate::undated::TimestampAssigner;
use crate::{Ending, Item, Result, Sink};

/// The number of start and end events without a span after which a recording is assumed to have no spans.
const MAX_DEFERRED_EVENTS: usize = 1 << 14;

const MIGRATION_FAMILY: usize = 0;
const FAULT_FAMILY: usize = 1;
const EVICTION_FAMILY: usize = 2;

/// Writes recordings as a Perfetto trace. The output is buffered.
#[derive(Debug)]
pub(crate) struct Writer<W> {
    output: Buffered<W>,
    sequence: Sequence,
    names: Names,
    tracks: Tracks,
    title_ids: HashMap<Title, u64>,
    /// The state of migration, fault and eviction events, indexed by the `*_FAMILY` constants.
    span_events: [SpanEvents; 3],
    /// The sum of the instances of the current counter value.
    counter_sum: Option<CounterValue>,
    timestamps: TimestampAssigner,
    traced_process: TracedProcess,
    /// The `Process` records and their times. They wait for a driver event that identifies the traced process.
    deferred_processes: Vec<(Process, Timestamp)>,
    /// Makes flow ids unique across recordings.
    flow_id_base: u64,
}

/// Whether a family's start and end events are written. Its spans and unpaired events make them redundant.
#[derive(Debug)]
enum SpanEvents {
    /// No span has arrived yet.
    Deferred(Vec<Record>),
    Redundant,
    Written,
}

impl Default for SpanEvents {
    fn default() -> Self {
        Self::Deferred(Vec::new())
    }
}

impl<W: Write> Writer<W> {
    pub(crate) fn new(output: W) -> Self {
        let mut output = Buffered::new(output);
        let mut sequence = Sequence::default();
        PacketWriter { bytes: &mut output.bytes, sequence: &mut sequence }.write_preamble();
        Self {
            output,
            sequence,
            names: Names::default(),
            tracks: Tracks::default(),
            title_ids: HashMap::new(),
            span_events: Default::default(),
            counter_sum: None,
            timestamps: TimestampAssigner::default(),
            traced_process: TracedProcess::default(),
            deferred_processes: Vec::new(),
            flow_id_base: 0,
        }
    }

    #[inline]
    fn add_record(&mut self, record: &Record) {
        match record {
            Record::QueueEvent(QueueEvent { phase: QueuePhase::Rescheduled, .. }) => self.write_record(record),
            Record::MigrationEvent(_) => self.add_span_event(MIGRATION_FAMILY, record),
            Record::FaultEvent(_) => self.add_span_event(FAULT_FAMILY, record),
            Record::QueueEvent(_) => self.add_span_event(EVICTION_FAMILY, record),
            Record::Migration(_) | Record::Unpaired(Unpaired { half: Half::Migration(_), .. }) => {
                self.add_span(MIGRATION_FAMILY, record)
            }
            Record::Fault(_) | Record::Unpaired(Unpaired { half: Half::Fault(_), .. }) => {
                self.add_span(FAULT_FAMILY, record)
            }
            Record::Eviction(_) | Record::Unpaired(_) => self.add_span(EVICTION_FAMILY, record),
            Record::Arguments(arguments) => self.names.store_arguments(arguments),
            Record::Counter(value) => self.add_counter_instance(value),
            Record::Process(process)
                if self.names.header.traced.is_some() && self.deferred_processes.len() < MAX_DEFERRED_EVENTS =>
            {
                self.deferred_processes.push((*process, self.timestamps.assign_times(record).0));
            }
            _ => self.write_record(record),
        }
    }

    #[inline]
    fn add_span_event(&mut self, family: usize, record: &Record) {
        match &mut self.span_events[family] {
            SpanEvents::Redundant => {}
            SpanEvents::Deferred(deferred_records) if deferred_records.len() < MAX_DEFERRED_EVENTS => {
                deferred_records.push(*record)
            }
            _ => {
                self.flush_span_events(family);
                self.write_record(record);
            }
        }
    }

    #[inline]
    fn add_span(&mut self, family: usize, record: &Record) {
        self.span_events[family] = SpanEvents::Redundant;
        self.write_record(record);
    }

    fn flush_span_events(&mut self, family: usize) {
        if let SpanEvents::Deferred(deferred_records) = mem::replace(&mut self.span_events[family], SpanEvents::Written)
        {
            for record in &deferred_records {
                self.write_record(record);
            }
        }
    }

    fn add_counter_instance(&mut self, value: &CounterValue) {
        match &mut self.counter_sum {
            Some(sum) if sum.is_same_measurement(value) => sum.add_instance(value),
            _ => {
                self.flush_counter_sum();
                self.counter_sum = Some(*value);
            }
        }
    }

    fn flush_counter_sum(&mut self) {
        let Some(sum) = self.counter_sum.take() else { return };
        let packets = &mut PacketWriter { bytes: &mut self.output.bytes, sequence: &mut self.sequence };
        let track = self.tracks.get_track(Row::Counter(sum.gpu, sum.counter), &self.names, packets);
        if sum.dispatch.is_some() {
            packets.write_counter_value(track, sum.start, sum.value);
            packets.write_counter_value(track, sum.end, 0.0);
        } else {
            packets.write_counter_value(track, sum.end, sum.value);
        }
        if !sum.doubts.is_empty() {
            self.write_record(&sum.into());
        }
    }

    #[inline]
    fn write_record(&mut self, record: &Record) {
        let (start, end) = self.timestamps.assign_times(record);
        self.write_event(record, start, end.max(start));
    }

    fn write_event(&mut self, record: &Record, start: Timestamp, end: Timestamp) {
        let process = self.resolve_process(record);
        let row = Row::from_record(record, process);
        let Self { names, tracks, .. } = self;
        let packets = &mut PacketWriter { bytes: &mut self.output.bytes, sequence: &mut self.sequence };
        let title_id = *self
            .title_ids
            .entry(Title::from_record(record))
            .or_insert_with_key(|title| packets.intern_title(&title.format_text(names)));
        let flow_id = match get_correlation_id(record) {
            0 => None,
            id => Some(self.flow_id_base ^ id),
        };
        let needs_keys = row.is_mixed() || record.kind() == Kind::Range;
        let contents = EventContents { record, names, title_id, flow_id, needs_keys };
        let is_mark = matches!(record, Record::Range(Range { style: RangeStyle::Mark, .. })) && start == end;
        if record.kind().get_class() == Class::Span && !is_mark {
            let track = tracks.allocate_lane(row, (start, end), names, packets);
            packets.write_slice(track, start, end, &contents);
        } else {
            let track = tracks.get_track(row, names, packets);
            packets.write_instant(track, start, &contents);
        }

        let Some(pid) = process else { return };
        match record {
            Record::Fault(fault) => {
                tracks.add_to_rate(Row::FaultRate(pid, fault.gpu), (start, start), 1, names, packets)
            }
            Record::Migration(migration) if !migration.failed() => {
                let byte_count = migration.range.bytes();
                if let Some(gpu) = migration.to.gpu() {
                    tracks.add_to_rate(Row::Inflow(pid, gpu), (start, end), byte_count, names, packets);
                }
                if let Some(gpu) = migration.from.gpu() {
                    tracks.add_to_rate(Row::Outflow(pid, gpu), (start, end), byte_count, names, packets);
                }
            }
            Record::Process(process) => tracks.set_task_name(pid, process.task),
            _ => {}
        }
    }

    /// Returns the process under which `record` is shown, or `None` for the host.
    #[inline]
    fn resolve_process(&mut self, record: &Record) -> Option<Pid> {
        let kind = record.kind();
        let pid = record.pid()?;
        // The pid of `Dropped` is the subscriber's, which can be another process.
        if !Kinds::DRIVER.has(kind) || kind == Kind::Dropped {
            return Some(pid);
        }
        match self.traced_process.resolve_pid(kind, pid) {
            // Another process of the host has the pid that the traced process has in its container.
            None if self.names.header.traced == Some(pid) => None,
            traced_pid => Some(traced_pid.unwrap_or(pid)),
        }
    }

    fn end_recording(&mut self, ending: Ending) {
        for family in 0..self.span_events.len() {
            self.flush_span_events(family);
        }
        self.flush_counter_sum();
        for (process, time) in mem::take(&mut self.deferred_processes) {
            self.write_event(&process.into(), time, time);
        }
        if let Some(loss) = self.names.take_loss(Item::End(ending)) {
            self.write_record(&loss);
        }
        let packets = &mut PacketWriter { bytes: &mut self.output.bytes, sequence: &mut self.sequence };
        if ending != Ending::Complete {
            let track = self.tracks.get_track(Row::Gaps, &self.names, packets);
            packets.write_marker(track, self.timestamps.get_current_time(), &ending.to_string());
        }
        self.tracks.end_recording(&self.names.header, packets);
    }
}

/// Returns the id that links `record` to a call or a range, or 0 if it has none.
#[inline]
fn get_correlation_id(record: &Record) -> u64 {
    let mut correlation_id = 0;
    // The driver's records have none, and are too frequent to visit twice.
    if !Kinds::DRIVER.has(record.kind()) {
        record.visit_details(&mut |field, value: Value<'_>| {
            if let (Field::Correlation, Value::Unsigned(id)) = (field, value) {
                correlation_id = id;
            }
        });
    }
    correlation_id
}

impl<W: Write> Sink for Writer<W> {
    fn write(&mut self, item: Item<'_>) -> Result<()> {
        if let Item::Begin(header) = item {
            self.write(Item::End(Ending::Complete))?;
            self.tracks.begin_recording(header);
            self.title_ids.clear();
            self.traced_process = TracedProcess::new(header.traced);
            self.span_events = Default::default();
            self.flow_id_base = self.flow_id_base.wrapping_add(1 << 44);
        }
        self.names.read_item(item);
        let (deferred_records, records) = self.timestamps.take_ready_records(item);
        for record in deferred_records.iter().chain(records) {
            self.add_record(record);
            self.output.write_if_full()?;
        }
        if let Item::End(ending) = item {
            self.end_recording(ending);
        }
        Ok(self.output.write_if_full()?)
    }

    fn finish(&mut self) -> Result<()> {
        self.write(Item::End(Ending::Complete))?;
        Ok(self.output.flush()?)
    }
}
