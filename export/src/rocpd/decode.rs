//! Converts the rows that the cursors select to records.

use rocscope_core::record::*;
use rocscope_core::{CorrelationId, DispatchId, KernelId, Kind, Pid, QueueId, Tid, Timestamp};
use rusqlite::types::ValueRef;
use rusqlite::{Connection, Row};

use super::extensions::{CallExtension, CounterExtension, DispatchExtension, Extdata, RangeExtension, parse_extension};
use super::generic::PackedRecord;
use super::lookup::{Category, CounterDefinition, Lookup, Producer};
use crate::{Error, Result};

/// The result of decoding one row.
pub(super) enum Decoded {
    Record(Entry),
    /// Other rows have all of its data.
    Redundant,
    /// It has no record kind, or its `extdata` is invalid.
    Unsupported,
}

pub(super) struct Entry {
    /// The sort key across tables: the order of writing in rocscope's databases, and the end time in others.
    pub(super) order: u64,
    pub(super) record: Record,
    /// Whether the record is a call whose `arg` rows repeat a separately stored `Arguments` record.
    pub(super) has_separate_arguments: bool,
}

/// The columns of a region or a sample.
struct Region<'a> {
    start: Timestamp,
    end: Timestamp,
    thread: Thread,
    correlation: Correlation,
    parent: Option<CorrelationId>,
    name_id: i64,
    event_extdata: &'a str,
    extdata: &'a str,
}

pub(super) fn decode_region(row: &Row<'_>, db: &Connection, lookup: &mut Lookup) -> Result<Decoded> {
    let columns = Columns(row);
    let category = lookup.load_string(db, columns.get_number(9)? as i64)?;
    let (start, end) = columns.get_span()?;
    let region = Region {
        start,
        end,
        thread: columns.get_thread()?,
        correlation: columns.get_correlation()?,
        parent: Some(CorrelationId(columns.get_number(7)?)).filter(|parent| parent.0 != 0),
        name_id: columns.get_number(10)? as i64,
        event_extdata: columns.get_extdata(11)?,
        extdata: columns.get_extdata(12)?,
    };
    lookup.load_string(db, region.name_id)?;
    let mut has_separate_arguments = false;
    let record = match category {
        Category::Kfd => decode_kfd_record(&region, lookup),
        Category::Call(_) | Category::Range if is_generic(&region, lookup) => decode_generic_record(&region, lookup),
        Category::Call(api) => {
            let Some(extension) = parse_extension::<CallExtension>(region.extdata) else {
                return Ok(Decoded::Unsupported);
            };
            has_separate_arguments = extension.has_separate_arguments;
            Some(decode_call(&region, api, &extension, lookup))
        }
        Category::Range => decode_range(&region, lookup),
        // The sample only gives a timestamp to its `pmc_event` rows.
        Category::DeviceCounters => return Ok(Decoded::Redundant),
        Category::Other if columns.get_number(13)? != 0 => return Ok(Decoded::Redundant),
        Category::Other => decode_generic_record(&region, lookup),
    };
    let Some(record) = record else { return Ok(Decoded::Unsupported) };
    Ok(Decoded::Record(Entry { order: columns.get_order(lookup)?, record, has_separate_arguments }))
}

/// Whether the region's event has a packed record. A quote in a JSON string is escaped, so a label cannot match.
fn is_generic(region: &Region<'_>, lookup: &Lookup) -> bool {
    lookup.producer == Producer::Rocscope && region.event_extdata.contains(r#""rocscope":"#)
}

fn decode_generic_record(region: &Region<'_>, lookup: &mut Lookup) -> Option<Record> {
    match lookup.producer {
        Producer::Rocscope => {
            parse_extension::<Option<PackedRecord>>(region.event_extdata)??.unpack(&mut lookup.skipped)
        }
        Producer::RocscopeVersion1 => parse_extension::<Option<Record>>(region.event_extdata)?,
        Producer::Other => None,
    }
}

fn decode_kfd_record(region: &Region<'_>, lookup: &Lookup) -> Option<Record> {
    let payload = serde_json::from_str(region.event_extdata).ok()?;
    let extension = parse_extension(region.extdata)?;
    // rocprofv3 stores the driver's pid as the thread, within the process that it profiled.
    let pid = Pid(region.thread.tid.0);
    lookup.nodes.join_record(payload, extension, lookup.get_string(region.name_id), pid, (region.start, region.end))
}

fn decode_call(region: &Region<'_>, api: Api, extension: &CallExtension, lookup: &mut Lookup) -> Record {
    let Region { start, end, thread, correlation, parent, .. } = *region;
    let operation = match lookup.producer {
        Producer::Rocscope => extension.operation,
        Producer::RocscopeVersion1 | Producer::Other => lookup.intern_function(api, region.name_id),
    };
    Call { start, end, thread, correlation, parent, api, operation, result: extension.result }.into()
}

fn decode_range(region: &Region<'_>, lookup: &mut Lookup) -> Option<Record> {
    let Region { start, end, thread, correlation, parent, .. } = *region;
    let name = lookup.get_string(region.name_id);
    let has_name = |style: &RangeStyle| Kind::Range.operation_name(style.get_code().into()) == Some(name);
    let style = [RangeStyle::Mark, RangeStyle::Free].into_iter().find(has_name).unwrap_or(RangeStyle::Nested);
    let label = match lookup.producer {
        Producer::Rocscope => parse_extension::<RangeExtension>(region.extdata)?.label,
        Producer::RocscopeVersion1 | Producer::Other => {
            let message = serde_json::from_str::<Extdata<'_, ()>>(region.event_extdata).ok()?.message;
            let text = message.unwrap_or(name.into()).into_owned();
            lookup.intern_label(text)
        }
    };
    Some(Range { start, end, thread, correlation, parent, label, style }.into())
}

pub(super) fn decode_dispatch(row: &Row<'_>, lookup: &Lookup) -> Result<Decoded> {
    let columns = Columns(row);
    let get_u32 = |column| columns.get_number(column).map(|number| number as u32);
    let launch = Launch {
        thread: columns.get_thread()?,
        gpu: lookup.get_gpu(get_u32(10)?),
        queue: QueueId(get_u32(11)?),
        kernel: KernelId(get_u32(12)?),
        grid: [get_u32(13)?, get_u32(14)?, get_u32(15)?],
        workgroup: [get_u32(16)?, get_u32(17)?, get_u32(18)?].map(|size| size as u16),
        private_segment_bytes: get_u32(19)?,
        group_segment_bytes: get_u32(20)?,
    };
    let (start, end) = columns.get_span()?;
    let id = DispatchId(columns.get_number(9)?);
    let record = Dispatch { start, end, id, correlation: columns.get_correlation()?, launch }.into();
    let extension = parse_extension::<DispatchExtension>(columns.get_extdata(21)?).unwrap_or_default();
    let order = extension.order.unwrap_or(columns.get_order(lookup)?);
    Ok(Decoded::Record(Entry { order, record, has_separate_arguments: false }))
}

/// Decodes `pmc_event` rows. In AMD's databases, a value's instance is its index among the rows of its event and counter.
#[derive(Default)]
pub(super) struct CounterDecoder {
    /// The event id and the `pmc_id` of the previous row.
    previous_key: Option<(u64, i64)>,
    instance: u32,
}

impl CounterDecoder {
    pub(super) fn decode_counter(&mut self, row: &Row<'_>, lookup: &Lookup) -> Result<Decoded> {
        let columns = Columns(row);
        let pmc_id = columns.get_number(5)? as i64;
        let (gpu, counter) = match lookup.counters.get(&pmc_id) {
            Some(&CounterDefinition::Gpu(gpu, counter)) => (gpu, counter),
            Some(CounterDefinition::Kfd) => return Ok(Decoded::Redundant),
            None => return Ok(Decoded::Unsupported),
        };
        let extension = if lookup.producer == Producer::Other {
            let key = Some((columns.get_number(1)?, pmc_id));
            self.instance = if key == self.previous_key { self.instance.wrapping_add(1) } else { 0 };
            self.previous_key = key;
            Some(CounterExtension { instance: self.instance, ..Default::default() })
        } else {
            parse_extension(columns.get_extdata(7)?)
        };
        let Some(extension) = extension else { return Ok(Decoded::Unsupported) };
        let (start, end) = extension.span.unwrap_or(columns.get_span()?);
        let record = Record::Counter(CounterValue {
            start,
            end,
            gpu,
            counter,
            instance: extension.instance,
            doubts: Doubts::from_bits_retain(extension.doubts),
            value: row.get::<_, Option<f64>>(6)?.unwrap_or(f64::NAN),
            dispatch: extension.dispatch.or(row.get::<_, Option<i64>>(4)?.map(|id| DispatchId(id as u64))),
            user_data: extension.user_data,
        });
        let order = extension.order.unwrap_or(columns.get_order(lookup)?);
        Ok(Decoded::Record(Entry { order, record, has_separate_arguments: false }))
    }
}

/// A row whose first columns are its id, its event's id, the start and the end.
struct Columns<'a>(&'a Row<'a>);

impl<'a> Columns<'a> {
    /// rocprofv3 binds a number of 2^63 or more as text, which the column's affinity converts to a float.
    #[inline]
    fn get_number(&self, column: usize) -> Result<u64> {
        match self.0.get_ref(column)? {
            ValueRef::Integer(number) => Ok(number as u64),
            ValueRef::Real(number) => Ok(number as u64),
            ValueRef::Null => Ok(0),
            _ => Err(self.make_type_error(column, "a number")),
        }
    }

    #[inline]
    fn get_extdata(&self, column: usize) -> Result<&'a str> {
        match self.0.get_ref(column)?.as_str_or_null() {
            Ok(text) => Ok(text.unwrap_or("{}")),
            Err(_) => Err(self.make_type_error(column, "UTF-8 text")),
        }
    }

    #[cold]
    fn make_type_error(&self, column: usize, expected: &str) -> Error {
        let name = self.0.as_ref().column_name(column).unwrap_or_default();
        let id = self.0.get::<_, i64>(0).unwrap_or_default();
        Error::Invalid(format!("the column `{name}` of the row with id {id} is not {expected}"))
    }

    fn get_order(&self, lookup: &Lookup) -> Result<u64> {
        self.get_number(if lookup.producer == Producer::Other { 3 } else { 1 })
    }

    fn get_span(&self) -> Result<(Timestamp, Timestamp)> {
        Ok((Timestamp(self.get_number(2)?), Timestamp(self.get_number(3)?)))
    }

    fn get_thread(&self) -> Result<Thread> {
        Ok(Thread { pid: Pid(self.get_number(4)? as u32), tid: Tid(self.get_number(5)? as u32) })
    }

    fn get_correlation(&self) -> Result<Correlation> {
        Ok(Correlation { id: CorrelationId(self.get_number(6)?), external: self.get_number(8)? })
    }
}
