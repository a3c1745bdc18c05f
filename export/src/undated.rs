//! Assigns a timestamp to the records that have none, such as a log's health events and malformed lines.

use std::mem;

use rocscope_core::{Record, Timestamp};

use crate::Item;

/// The maximum number of records that are deferred until a recording's first timestamp.
const MAX_DEFERRED_RECORDS: usize = 1 << 14;

/// A record with no timestamp gets the end of the previous record or, at the start of a recording, the first timestamp
/// that follows. Timestamp 0 would extend the timeline back to the boot.
#[derive(Debug, Default)]
pub(crate) struct TimestampAssigner {
    previous_end: Option<Timestamp>,
    deferred_records: Vec<Record>,
}

impl TimestampAssigner {
    /// Returns the records that can be written now: the deferred ones, and then those of `item`.
    pub(crate) fn take_ready_records<'a>(&mut self, item: Item<'a>) -> (Vec<Record>, &'a [Record]) {
        match item {
            Item::Begin(header) => self.previous_end = header.started,
            Item::Records(records) => {
                if self.previous_end.is_none() {
                    self.previous_end = records.iter().find_map(Record::times).map(|(start, _)| start);
                }
                if self.previous_end.is_some() || self.deferred_records.len() + records.len() > MAX_DEFERRED_RECORDS {
                    return (mem::take(&mut self.deferred_records), records);
                }
                self.deferred_records.extend_from_slice(records);
            }
            Item::End(_) => return (mem::take(&mut self.deferred_records), &[]),
            _ => {}
        }
        Default::default()
    }

    /// Returns the timestamp that a record without one would get now.
    #[inline]
    pub(crate) fn get_current_time(&self) -> Timestamp {
        self.previous_end.unwrap_or_default()
    }

    /// Returns the start and the end of `record`, or the assigned timestamp twice.
    #[inline]
    pub(crate) fn assign_times(&mut self, record: &Record) -> (Timestamp, Timestamp) {
        let previous_end = self.get_current_time();
        let Some((start, end)) = record.times() else { return (previous_end, previous_end) };
        self.previous_end = Some(end);
        (start, end)
    }
}
