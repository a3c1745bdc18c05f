//! Writes the records of one recording as rows.

use rocscope_core::record::*;
use rocscope_core::{CorrelationId, DispatchId, Kind, SymbolKey, Tid, Timestamp};
use rusqlite::Connection;
use serde::Serialize;

use super::blobs;
use super::extensions::{CallExtension, CounterExtension, DispatchExtension, EMPTY_EXTDATA, Extdata, RangeExtension};
use super::generic::PackedRecord;
use super::info::{Info, get_kfd_pmc_id};
use super::kfd::Nodes;
use super::rows::Rows;
use crate::hex::Hex;
use crate::names::Names;
use crate::recent::RecentMap;
use crate::undated::TimestampAssigner;
use crate::{Ending, Header, Item, Result};

/// The event that a dispatch shares with its counters. Whichever is written first allocates the id.
#[derive(Debug, Clone, Copy)]
struct SharedEvent {
    id: u64,
    /// The start and the end of the dispatch, once it and the event's row have been written.
    span: Option<(Timestamp, Timestamp)>,
}

/// The columns that a region and a sample have in common.
#[derive(Clone, Copy)]
struct Region {
    thread: Thread,
    start: Timestamp,
    end: Timestamp,
    name_id: u64,
    event_id: u64,
}

/// The tables of one recording. Event ids increase in the order of the records, which lets the reader restore it.
#[derive(Debug)]
pub(super) struct Partition {
    names: Names,
    nodes: Nodes,
    info: Info,
    events: Rows,
    regions: Rows,
    samples: Rows,
    values: Rows,
    arguments: Rows,
    dispatches: Rows,
    last_event_id: u64,
    shared_events: RecentMap<DispatchId, SharedEvent>,
    /// Whether counters have an event without a dispatch.
    has_unjoined_counters: bool,
    /// The timestamp and the event id of the latest sample of device counters.
    device_sample: Option<(Timestamp, u64)>,
    /// The previous record, if it is `Arguments`. It needs no row of its own if its call is next.
    pending_arguments: Option<Arguments>,
    timestamps: TimestampAssigner,
}

impl Partition {
    pub(super) fn new(guid: String, header: &Header) -> Self {
        let mut names = Names::default();
        names.read_item(Item::Begin(header));
        let mut timestamps = TimestampAssigner::default();
        timestamps.take_ready_records(Item::Begin(header));
        let info = Info::new(guid, header);
        let make_rows = |table, columns, template: &str| Rows::new(&info.get_table_name(table), columns, template);
        let nid = info.nid;
        Self {
            events: make_rows(
                "event",
                "id, category_id, stack_id, parent_stack_id, correlation_id, extdata",
                "?,?,?,?,?,?",
            ),
            regions: make_rows(
                "region",
                "nid, pid, tid, start, end, name_id, event_id, extdata",
                &format!("{nid},?,?,?,?,?,?,?"),
            ),
            samples: make_rows("sample", "track_id, timestamp, event_id, extdata", "?,?,?,?"),
            values: make_rows("pmc_event", "event_id, pmc_id, value, extdata", "?,?,?,?"),
            arguments: make_rows("arg", "event_id, position, type, name, value", "?,?,?,?,?"),
            dispatches: make_rows(
                "kernel_dispatch",
                "nid, stream_id, region_name_id, pid, tid, agent_id, kernel_id, dispatch_id, queue_id, start, end, \
                 event_id, private_segment_size, group_segment_size, workgroup_size_x, workgroup_size_y, \
                 workgroup_size_z, grid_size_x, grid_size_y, grid_size_z, extdata",
                &format!("{nid},0,{}{}", Info::EMPTY_STRING_ID, ",?".repeat(18)),
            ),
            names,
            nodes: Nodes::from_agents(&header.agents),
            info,
            last_event_id: 0,
            shared_events: RecentMap::default(),
            has_unjoined_counters: false,
            device_sample: None,
            pending_arguments: None,
            timestamps,
        }
    }

    pub(super) fn write_item(&mut self, db: &Connection, item: Item<'_>) -> Result<()> {
        match item {
            Item::Time(time) => self.info.last_time = self.info.last_time.max(Some(time)),
            Item::Blob { id, offset, bytes } => {
                blobs::write_blob(db, &self.info.get_table_name("metadata"), id, offset, bytes)?
            }
            _ => {}
        }
        self.names.read_item(item);
        let (deferred_records, records) = self.timestamps.take_ready_records(item);
        for record in deferred_records.iter().chain(records) {
            if self.pending_arguments.is_some() && !self.has_pending_arguments_as_rows(record) {
                self.flush_arguments(db)?;
            }
            let times = self.timestamps.assign_times(record);
            match record {
                Record::Arguments(arguments) => {
                    self.names.store_arguments(arguments);
                    self.pending_arguments = Some(*arguments);
                }
                Record::Call(call) if can_store_call(call) => self.write_call(db, call)?,
                Record::Range(range) if can_store_range(range) => self.write_range(db, range)?,
                Record::Dispatch(dispatch) => self.write_dispatch(db, dispatch)?,
                Record::Counter(value) => self.write_counter(db, value)?,
                _ => self.write_other_record(db, record, times)?,
            }
        }
        Ok(())
    }

    pub(super) fn finish(mut self, db: &Connection, ending: Ending) -> Result<()> {
        self.write_item(db, Item::End(ending))?;
        self.flush_arguments(db)?;
        while let Some((dispatch, event)) = self.shared_events.pop_oldest() {
            self.close_shared_event(db, dispatch, event)?;
        }
        let Self { events, regions, samples, values, arguments, dispatches, .. } = &mut self;
        for rows in [events, regions, samples, values, arguments, dispatches] {
            rows.flush(db)?;
        }
        if self.has_unjoined_counters {
            self.join_distant_counters(db)?;
        }
        self.info.write_tables(db, &self.names, ending)
    }

    /// Whether `record` is the call of `pending_arguments`, and its `arg` rows will hold every nonzero value.
    fn has_pending_arguments_as_rows(&self, record: &Record) -> bool {
        let (Record::Call(call), Some(arguments)) = (record, &self.pending_arguments) else { return false };
        let row_count = self.names.get_arguments(call).map_or(0, Iterator::count);
        can_store_call(call)
            && call.correlation.id == arguments.call
            && arguments.values[row_count..].iter().all(|&bits| bits == 0)
    }

    fn flush_arguments(&mut self, db: &Connection) -> Result<()> {
        let Some(arguments) = self.pending_arguments.take() else { return Ok(()) };
        let times = self.timestamps.assign_times(&arguments.into());
        self.write_other_record(db, &arguments.into(), times)
    }

    /// Writes a KFD record as AMD's tools do, and any other record in the default layout of its class.
    #[inline]
    fn write_other_record(&mut self, db: &Connection, record: &Record, times: (Timestamp, Timestamp)) -> Result<()> {
        let kind = record.kind();
        let pid = record.pid().unwrap_or_else(|| self.info.get_default_pid());
        let region = Region {
            thread: Thread { pid, tid: Tid(pid.0) },
            start: times.0,
            end: times.1,
            name_id: self.info.get_operation_name_id(record),
            event_id: self.allocate_event_id(),
        };
        let Some((payload, extension)) = self.nodes.split_record(record) else {
            return self.write_generic_record(db, record, region);
        };
        self.write_event(db, region.event_id, kind, [0; 3], &payload)?;
        let value = record.value().unwrap_or_default() as f64;
        let pmc_id = get_kfd_pmc_id(payload.get_index());
        self.values.push_numbers([region.event_id, pmc_id]).push_real(value).push_text("{}").end_row(db)?;
        self.write_region(db, region, &Extdata::from_extension(extension))
    }

    #[inline(never)]
    fn write_generic_record(&mut self, db: &Connection, record: &Record, mut region: Region) -> Result<()> {
        let kind = record.kind();
        let packed_record = PackedRecord::new(record, &self.names);
        if record.pid().is_some()
            && let Some(tid) = packed_record.get_tid()
        {
            region.thread.tid = tid;
        }
        if let Some(key) = record.symbol_key() {
            region.name_id = self.info.intern_string(&self.names.get_name(key));
        }
        let correlation_ids = packed_record.get_correlation_ids();
        self.write_event(db, region.event_id, kind, correlation_ids, &packed_record.into_extdata(kind.name()))?;
        match kind.get_class() {
            Class::Span | Class::Health => self.write_region(db, region, &EMPTY_EXTDATA),
            Class::Instant | Class::Gap => self.write_sample(db, region, &EMPTY_EXTDATA),
        }
    }

    fn write_call(&mut self, db: &Connection, call: &Call) -> Result<()> {
        let Call { start, end, thread, correlation, parent, api, operation, result } = *call;
        let event_id = self.allocate_event_id();
        let ids = [correlation.id.0, parent.unwrap_or_default().0, correlation.external];
        self.write_event(db, event_id, api.kind(), ids, &EMPTY_EXTDATA)?;
        let follows_arguments = self.pending_arguments.take().is_some();
        let mut extension = CallExtension { result, operation, has_separate_arguments: false };
        if let Some(arguments) = self.names.get_arguments(call) {
            extension.has_separate_arguments = !follows_arguments;
            for (position, argument) in (0..).zip(arguments) {
                let row = self.arguments.push_numbers([event_id, position]);
                row.push_text(argument.c_type).push_text(argument.name);
                row.push_text(Hex::new(argument.bits).as_str()).end_row(db)?;
            }
        }
        let name_id = self.info.intern_string(&self.names.get_name(SymbolKey::Function(api, operation)));
        let region = Region { thread, start, end, name_id, event_id };
        self.write_region_or_sample(db, region, &Extdata::from_extension(extension))
    }

    fn write_range(&mut self, db: &Connection, range: &Range) -> Result<()> {
        let Range { start, end, thread, correlation, parent, label, .. } = *range;
        let event_id = self.allocate_event_id();
        let ids = [correlation.id.0, parent.unwrap_or_default().0, correlation.external];
        let message = Some(self.names.get_name(SymbolKey::Label(label)).into_owned().into());
        self.write_event(db, event_id, Kind::Range, ids, &Extdata { message, ..EMPTY_EXTDATA })?;
        let name_id = self.info.get_operation_name_id(&(*range).into());
        let region = Region { thread, start, end, name_id, event_id };
        self.write_region_or_sample(db, region, &Extdata::from_extension(RangeExtension { label }))
    }

    fn write_dispatch(&mut self, db: &Connection, dispatch: &Dispatch) -> Result<()> {
        let Dispatch { start, end, id, correlation, launch } = *dispatch;
        let order = self.allocate_event_id();
        let event = self.shared_events.get_or_insert_with(id, || SharedEvent { id: order, span: None });
        if event.span.replace((start, end)).is_some() {
            // A second dispatch with the same id gets a new event.
            event.id = order;
        }
        let event_id = event.id;
        let ids = [correlation.id.0, correlation.id.0, correlation.external];
        self.write_event(db, event_id, Kind::Dispatch, ids, &EMPTY_EXTDATA)?;
        let agent = self.info.add_launch(&launch);
        let extension = DispatchExtension { order: if order == event_id { None } else { Some(order) } };
        self.dispatches
            .push_numbers([launch.thread.pid.0, launch.thread.tid.0, agent.0, launch.kernel.0].map(u64::from))
            .push_numbers([id.0, launch.queue.0.into(), start.0, end.0, event_id])
            .push_numbers([launch.private_segment_bytes, launch.group_segment_bytes].map(u64::from))
            .push_numbers(launch.workgroup.map(u64::from))
            .push_numbers(launch.grid.map(u64::from))
            .push_json(&Extdata::from_extension(extension))
            .end_row(db)?;
        self.evict_shared_event(db)
    }

    fn write_counter(&mut self, db: &Connection, value: &CounterValue) -> Result<()> {
        let event = match value.dispatch {
            Some(dispatch) => *self.shared_events.get_or_insert_with(dispatch, || {
                self.last_event_id += 1;
                SharedEvent { id: self.last_event_id, span: None }
            }),
            None => SharedEvent { id: self.write_device_sample(db, value.end)?, span: None },
        };
        let span = Some((value.start, value.end));
        let missing_dispatch = if event.span.is_none() { value.dispatch } else { None };
        // `join_distant_counters` can change the event of a counter whose dispatch is missing.
        let is_sorted_by_event = event.id == self.last_event_id && missing_dispatch.is_none();
        let extension = CounterExtension {
            instance: value.instance,
            doubts: value.doubts.bits(),
            user_data: value.user_data,
            span: if span == event.span { None } else { span },
            dispatch: missing_dispatch,
            order: if is_sorted_by_event { None } else { Some(self.last_event_id) },
        };
        let pmc_id = self.info.intern_counter(value.gpu, value.counter);
        let row = self.values.push_numbers([event.id, pmc_id]).push_real(value.value);
        row.push_json(&Extdata::from_extension(extension)).end_row(db)?;
        self.evict_shared_event(db)
    }

    /// Writes the sample of the device counters at `time`, unless it is the latest one, and returns its event id.
    fn write_device_sample(&mut self, db: &Connection, time: Timestamp) -> Result<u64> {
        if let Some((sample_time, event_id)) = self.device_sample
            && sample_time == time
        {
            return Ok(event_id);
        }
        let event_id = self.allocate_event_id();
        self.write_event(db, event_id, Kind::Counter, [0; 3], &EMPTY_EXTDATA)?;
        let pid = self.info.get_default_pid();
        let name_id = self.info.get_category_id(Kind::Counter);
        let region = Region { thread: Thread { pid, tid: Tid(pid.0) }, start: time, end: time, name_id, event_id };
        self.write_sample(db, region, &EMPTY_EXTDATA)?;
        self.device_sample = Some((time, event_id));
        Ok(event_id)
    }

    fn evict_shared_event(&mut self, db: &Connection) -> Result<()> {
        match self.shared_events.pop_excess() {
            Some((dispatch, event)) => self.close_shared_event(db, dispatch, event),
            None => Ok(()),
        }
    }

    /// Writes the row of `event` if no dispatch has. Its extension is the dispatch id, as `kernel_dispatch` stores it.
    fn close_shared_event(&mut self, db: &Connection, dispatch: DispatchId, event: SharedEvent) -> Result<()> {
        if event.span.is_some() {
            return Ok(());
        }
        self.has_unjoined_counters = true;
        let extdata = Extdata { message: None, rocscope: Some(dispatch.0 as i64) };
        self.write_event(db, event.id, Kind::Counter, [0; 3], &extdata)
    }

    /// Moves the counters that were too distant from their dispatch for `shared_events` to the dispatch's event.
    fn join_distant_counters(&self, db: &Connection) -> Result<()> {
        let [values, events, dispatches] =
            ["pmc_event", "event", "kernel_dispatch"].map(|table| self.info.get_table_name(table));
        let category_id = self.info.get_category_id(Kind::Counter);
        Ok(db.execute_batch(&format!(
            "CREATE TEMP TABLE dispatch_events (dispatch_id INTEGER PRIMARY KEY, event_id);
             INSERT OR IGNORE INTO dispatch_events SELECT dispatch_id, event_id FROM rocpd_{dispatches};
             UPDATE rocpd_{values} AS v SET event_id = d.event_id FROM rocpd_{events} e, dispatch_events d
             WHERE e.id = v.event_id AND e.category_id = {category_id} AND d.dispatch_id = e.extdata ->> '$.rocscope';
             DROP TABLE dispatch_events"
        ))?)
    }

    #[inline]
    fn allocate_event_id(&mut self) -> u64 {
        self.last_event_id += 1;
        self.last_event_id
    }

    /// `correlation_ids` are the internal correlation id, that of the parent, and the external one.
    #[inline]
    fn write_event(
        &mut self,
        db: &Connection,
        id: u64,
        kind: Kind,
        correlation_ids: [u64; 3],
        extdata: &impl Serialize,
    ) -> Result<()> {
        let row = self.events.push_id(id).push_numbers([self.info.get_category_id(kind)]);
        row.push_numbers(correlation_ids).push_json(extdata).end_row(db)
    }

    /// Writes a sample if the duration is zero, as rocprofv3 does, and a region otherwise.
    fn write_region_or_sample(&mut self, db: &Connection, region: Region, extdata: &impl Serialize) -> Result<()> {
        if region.start == region.end {
            self.write_sample(db, region, extdata)
        } else {
            self.write_region(db, region, extdata)
        }
    }

    fn write_sample(&mut self, db: &Connection, region: Region, extdata: &impl Serialize) -> Result<()> {
        let track_id = self.info.intern_track(region.thread, region.name_id);
        self.samples.push_numbers([track_id, region.start.0, region.event_id]).push_json(extdata).end_row(db)
    }

    #[inline]
    fn write_region(&mut self, db: &Connection, region: Region, extdata: &impl Serialize) -> Result<()> {
        let Region { thread, start, end, name_id, event_id } = region;
        self.info.add_thread(thread);
        let cells = [thread.pid.0.into(), thread.tid.0.into(), start.0, end.0, name_id, event_id];
        self.regions.push_numbers(cells).push_json(extdata).end_row(db)
    }
}

/// Whether AMD's columns can hold `call`. They have no category for an unknown API, and parent 0 means no parent.
fn can_store_call(call: &Call) -> bool {
    Api::ALL.contains(&call.api) && call.parent != Some(CorrelationId(0))
}

/// Whether AMD's columns can hold `range`. They have no name for an unknown style, and parent 0 means no parent.
fn can_store_range(range: &Range) -> bool {
    matches!(range.style, RangeStyle::Mark | RangeStyle::Nested | RangeStyle::Free)
        && range.parent != Some(CorrelationId(0))
}
