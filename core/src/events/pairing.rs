//! Pairs start and end events into spans.

use super::grammar::EventSink;
use super::table::{OpenSpan, SpanKey, SpanTable};
use crate::backend::StreamId;
use crate::record::{
    Access, Eviction, EvictionTrigger, Fault, FaultEvent, FaultPhase, Half, Location, Migration, MigrationEvent,
    MigrationPhase, MigrationTrigger, QueueEvent, QueuePhase, Unmap, Unpaired, UnpairedReason,
};
use crate::{Address, AddressRange, GpuId, Kind, Kinds, Pid, Record, Timestamp};

/// The minimum free capacity, in records, that a [`Decoder`](super::Decoder) needs in its output to make progress. One
/// line can produce two records: an event and a span.
pub const MIN_ROOM: usize = 2;

/// The caller's output slice, and the number of records written to it.
pub(super) struct Output<'a> {
    pub(super) kinds: Kinds,
    pub(super) records: &'a mut [Record],
    pub(super) len: usize,
}

impl Output<'_> {
    #[inline(always)]
    pub(super) fn get_free_capacity(&self) -> usize {
        self.records.len() - self.len
    }

    /// Appends `record` if `kind` is selected.
    #[inline(always)]
    pub(super) fn push(&mut self, kind: Kind, record: impl Into<Record>) {
        if self.kinds.has(kind) {
            self.records[self.len] = record.into();
            self.len += 1;
        }
    }

    #[inline(always)]
    fn push_unpaired(&mut self, half: Half, reason: UnpairedReason) {
        self.push(Kind::Unpaired, Unpaired { half, reason });
    }
}

/// Pairs the events of one stream. Each event outputs at most [`MIN_ROOM`] records.
pub(super) struct Pairing<'a> {
    pub(super) migrations: SpanTable<'a>,
    pub(super) faults: SpanTable<'a>,
    pub(super) evictions: SpanTable<'a>,
    pub(super) stream: StreamId,
    pub(super) output: Output<'a>,
}

impl EventSink for Pairing<'_> {
    #[inline(always)]
    fn on_migration(&mut self, event: MigrationEvent, route: [u32; 2], hints: [u32; 2]) {
        self.output.push(Kind::MigrationEvent, event);
        if !self.output.kinds.has(Kind::Migration) {
            return;
        }
        let MigrationEvent { time, pid, range, from, to, trigger, phase } = event;
        let locations = u64::from(route[0]) << 32 | u64::from(route[1]);
        let key = SpanKey { addresses: [range.start.0, range.end.0], locations, pid: pid.0 };
        match phase {
            MigrationPhase::Start { .. } => {
                let details = [trigger.0, hints[0], hints[1]];
                let open_span = OpenSpan { key, time: time.0, details, stream: self.stream.0 };
                start_span(&mut self.migrations, open_span, rebuild_migration_start, &mut self.output);
            }
            MigrationPhase::End { error } => match end_span(&mut self.migrations, &key, time) {
                Some((start, [trigger, prefetch, preferred])) => {
                    let prefetch = Location::from_wire(prefetch);
                    let preferred = Location::from_wire(preferred);
                    let trigger = MigrationTrigger(trigger);
                    let span =
                        Migration { start, end: time, pid, range, from, to, prefetch, preferred, trigger, error };
                    self.output.push(Kind::Migration, span);
                }
                None => self.output.push_unpaired(Half::Migration(event), UnpairedReason::NoStart),
            },
        }
    }

    #[inline(always)]
    fn on_fault(&mut self, event: FaultEvent) {
        self.output.push(Kind::FaultEvent, event);
        if !self.output.kinds.has(Kind::Fault) {
            return;
        }
        let FaultEvent { time, pid, gpu, address, phase } = event;
        let key = SpanKey { addresses: [address.0, 0], locations: gpu.0.into(), pid: pid.0 };
        match phase {
            FaultPhase::Start(access) => {
                let open_span = OpenSpan { key, time: time.0, details: [access as u32, 0, 0], stream: self.stream.0 };
                start_span(&mut self.faults, open_span, rebuild_fault_start, &mut self.output);
            }
            FaultPhase::End(resolution) => match end_span(&mut self.faults, &key, time) {
                Some((start, details)) => {
                    let span =
                        Fault { start, end: time, pid, gpu, address, access: decode_access(details), resolution };
                    self.output.push(Kind::Fault, span);
                }
                None => self.output.push_unpaired(Half::Fault(event), UnpairedReason::NoStart),
            },
        }
    }

    #[inline(always)]
    fn on_queue_event(&mut self, event: QueueEvent) {
        self.output.push(Kind::QueueEvent, event);
        if !self.output.kinds.has(Kind::Eviction) {
            return;
        }
        let QueueEvent { time, pid, gpu, phase } = event;
        let key = SpanKey { addresses: [0, 0], locations: gpu.0.into(), pid: pid.0 };
        match (phase, self.evictions.find(&key)) {
            (QueuePhase::Evicted(trigger), None) => {
                let open_span = OpenSpan { key, time: time.0, details: [trigger.0, 1, 0], stream: self.stream.0 };
                insert_span(&mut self.evictions, open_span, rebuild_eviction_start, &mut self.output);
            }
            (QueuePhase::Evicted(_), Some((_, OpenSpan { details: [_, depth, _], .. }))) => {
                *depth = depth.saturating_add(1);
            }
            (QueuePhase::Rescheduled, Some((_, OpenSpan { details: [_, _, retries], .. }))) => {
                *retries = retries.saturating_add(1);
            }
            (QueuePhase::Rescheduled, None) => {}
            (QueuePhase::Restored, Some((position, open_span))) if open_span.time <= time.0 => {
                let start = Timestamp(open_span.time);
                let [trigger, depth, retries] = &mut open_span.details;
                *depth -= 1;
                if *depth == 0 {
                    let trigger = EvictionTrigger(*trigger);
                    let retries = *retries;
                    self.output.push(Kind::Eviction, Eviction { start, end: time, pid, gpu, trigger, retries });
                    self.evictions.remove(position);
                }
            }
            (QueuePhase::Restored, _) => self.output.push_unpaired(Half::Eviction(event), UnpairedReason::NoStart),
        }
    }

    #[inline(always)]
    fn on_unmap(&mut self, event: Unmap) {
        self.output.push(Kind::Unmap, event);
    }
}

impl Pairing<'_> {
    /// Processes the record of any line. Returns `false` if the output is full, and the call must be repeated.
    pub(super) fn process_record(&mut self, record: Record) -> bool {
        match record {
            Record::MigrationEvent(event) => {
                let hints = match event.phase {
                    MigrationPhase::Start { prefetch, preferred } => [prefetch, preferred].map(Location::to_wire),
                    MigrationPhase::End { .. } => [0; 2],
                };
                self.on_migration(event, [event.from, event.to].map(Location::to_wire), hints);
            }
            Record::FaultEvent(event) => self.on_fault(event),
            Record::QueueEvent(event) => self.on_queue_event(event),
            Record::Dropped(dropped) => {
                // A dropped restore would leave its eviction open forever. Stale starts in the other families are
                // replaced by the next start.
                if !self.close(Kinds::EVICTION, Some(self.stream), UnpairedReason::Loss)
                    || self.output.get_free_capacity() == 0
                {
                    return false;
                }
                self.output.push(Kind::Dropped, dropped);
            }
            _ => self.output.push(record.kind(), record),
        }
        true
    }

    /// Closes open spans and reports them as unpaired until the output is full. Returns whether all were closed.
    pub(super) fn close(&mut self, spans: Kinds, stream: Option<StreamId>, reason: UnpairedReason) -> bool {
        let output = &mut self.output;
        let tables: [(_, _, RebuildStart); 3] = [
            (Kind::Migration, &mut self.migrations, rebuild_migration_start),
            (Kind::Fault, &mut self.faults, rebuild_fault_start),
            (Kind::Eviction, &mut self.evictions, rebuild_eviction_start),
        ];
        for (kind, table, rebuild_start) in tables {
            if !spans.has(kind) {
                continue;
            }
            let is_drained = table.drain(stream, |open_span| {
                if output.get_free_capacity() == 0 {
                    return false;
                }
                output.push_unpaired(rebuild_start(open_span), reason);
                true
            });
            if !is_drained {
                return false;
            }
        }
        true
    }

    /// Reports the open spans after `cursor` as `StillOpen` until the output is full, without closing them.
    pub(super) fn list_open_spans(&mut self, cursor: &mut OpenSpanCursor) {
        let tables: [(_, RebuildStart); 3] = [
            (&self.migrations, rebuild_migration_start),
            (&self.faults, rebuild_fault_start),
            (&self.evictions, rebuild_eviction_start),
        ];
        for ((table, rebuild_start), last_slot) in tables.into_iter().zip(&mut cursor.0) {
            while self.output.get_free_capacity() > 0
                && let Some((slot, open_span)) = table.get_next_by_age(*last_slot)
            {
                self.output.push_unpaired(rebuild_start(open_span), UnpairedReason::StillOpen);
                *last_slot = Some(slot);
            }
        }
    }
}

/// For each table, the slot index of the last span that was listed.
#[derive(Clone, Copy, Default)]
pub(crate) struct OpenSpanCursor([Option<u32>; 3]);

/// Reconstructs the start event of an open span.
type RebuildStart = fn(&OpenSpan) -> Half;

/// Opens a span. An open span with the same key is removed and reported as `Replaced`.
#[inline(always)]
fn start_span(table: &mut SpanTable<'_>, open_span: OpenSpan, rebuild_start: RebuildStart, output: &mut Output<'_>) {
    if let Some((position, stale)) = table.find(&open_span.key) {
        output.push_unpaired(rebuild_start(stale), UnpairedReason::Replaced);
        table.remove(position);
    }
    insert_span(table, open_span, rebuild_start, output);
}

#[inline(always)]
fn insert_span(table: &mut SpanTable<'_>, open_span: OpenSpan, rebuild_start: RebuildStart, output: &mut Output<'_>) {
    if !table.reserve_slot() {
        let Some(oldest) = table.take_oldest() else {
            return output.push_unpaired(rebuild_start(&open_span), UnpairedReason::TableFull);
        };
        output.push_unpaired(rebuild_start(&oldest), UnpairedReason::TableFull);
    }
    table.insert(open_span);
}

/// Removes the span with `key`, and returns its start time and details. A span that started after `time` belongs to a
/// later end event, and stays open.
#[inline(always)]
fn end_span(table: &mut SpanTable<'_>, key: &SpanKey, time: Timestamp) -> Option<(Timestamp, [u32; 3])> {
    let (position, open_span) = table.find(key).filter(|(_, open_span)| open_span.time <= time.0)?;
    let start = (Timestamp(open_span.time), open_span.details);
    table.remove(position);
    Some(start)
}

#[inline(always)]
fn decode_access([access, ..]: [u32; 3]) -> Access {
    if access == Access::Read as u32 { Access::Read } else { Access::Write }
}

#[inline]
fn rebuild_migration_start(&OpenSpan { key, time, details: [trigger, prefetch, preferred], .. }: &OpenSpan) -> Half {
    let [prefetch, preferred] = [prefetch, preferred].map(Location::from_wire);
    Half::Migration(MigrationEvent {
        time: Timestamp(time),
        pid: Pid(key.pid),
        range: AddressRange { start: Address(key.addresses[0]), end: Address(key.addresses[1]) },
        from: Location::from_wire((key.locations >> 32) as u32),
        to: Location::from_wire(key.locations as u32),
        trigger: MigrationTrigger(trigger),
        phase: MigrationPhase::Start { prefetch, preferred },
    })
}

#[inline]
fn rebuild_fault_start(&OpenSpan { key, time, details, .. }: &OpenSpan) -> Half {
    let gpu = GpuId(key.locations as u32);
    let address = Address(key.addresses[0]);
    let phase = FaultPhase::Start(decode_access(details));
    Half::Fault(FaultEvent { time: Timestamp(time), pid: Pid(key.pid), gpu, address, phase })
}

#[inline]
fn rebuild_eviction_start(&OpenSpan { key, time, details: [trigger, ..], .. }: &OpenSpan) -> Half {
    let gpu = GpuId(key.locations as u32);
    let phase = QueuePhase::Evicted(EvictionTrigger(trigger));
    Half::Eviction(QueueEvent { time: Timestamp(time), pid: Pid(key.pid), gpu, phase })
}
