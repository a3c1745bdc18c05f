//! Reads the rows of one table, a page at a time.

use std::collections::VecDeque;

use rusqlite::Connection;

use super::decode::{self, CounterDecoder, Decoded, Entry};
use super::lookup::{Lookup, Producer};
use super::tables::get_next_id;
use crate::Result;

const ROWS_PER_PAGE: u64 = 512;

/// The columns of a cursor's query.
enum RowLayout {
    /// Regions, and samples, which are selected with the same columns.
    Region,
    Dispatch,
    Counter(CounterDecoder),
}

pub(super) struct Cursor {
    layout: RowLayout,
    /// Selects one page, starting at the id that is its parameter. The first column is the row's id.
    select: String,
    /// `None` after the last page.
    next_id: Option<i64>,
    pub(super) page: VecDeque<Entry>,
}

impl Cursor {
    /// Returns the cursors of a recording, and an estimate of the number of rows that they will read.
    ///
    /// The cursor of counters is last, so that a counter follows the record that has the same sort key.
    pub(super) fn open_all(db: &Connection, lookup: &Lookup) -> Result<(Vec<Self>, u64)> {
        let suffix = &lookup.suffix;
        let query_number = |sql: String| db.query_row(&sql, [], |row| row.get::<_, Option<i64>>(0));
        let join_event = format!("LEFT JOIN rocpd_event{suffix} e ON e.id = r.event_id");
        let ids = "e.stack_id, e.parent_stack_id, e.correlation_id";
        let has_counters = if lookup.producer == Producer::Other && lookup.has_counters {
            create_counter_event_index(db, suffix)?;
            "coalesce(r.event_id IN temp.counter_events, 0)"
        } else {
            "0"
        };
        let select_regions = format!(
            "SELECT r.id, r.event_id, r.start, r.end, r.pid, r.tid, {ids}, e.category_id, r.name_id, e.extdata, \
             r.extdata, 0 FROM rocpd_region{suffix} r {join_event} WHERE"
        );
        let select_samples = format!(
            "SELECT r.id, r.event_id, r.timestamp, r.timestamp, t.pid, t.tid, {ids}, e.category_id, t.name_id, \
             e.extdata, r.extdata, {has_counters} FROM rocpd_sample{suffix} r {join_event} \
             LEFT JOIN rocpd_track{suffix} t ON t.id = r.track_id WHERE"
        );
        let select_dispatches = format!(
            "SELECT r.id, r.event_id, r.start, r.end, r.pid, r.tid, {ids}, dispatch_id, agent_id, queue_id, kernel_id, \
             grid_size_x, grid_size_y, grid_size_z, workgroup_size_x, workgroup_size_y, workgroup_size_z, \
             private_segment_size, group_segment_size, r.extdata FROM rocpd_kernel_dispatch{suffix} r {join_event} WHERE"
        );
        let mut cursors =
            vec![Self::new(RowLayout::Dispatch, &select_dispatches), Self::new(RowLayout::Region, &select_samples)];
        let mut tables = vec!["kernel_dispatch", "sample", "region"];

        // rocprofv3 writes the KFD regions after all others, so they are a separate sorted sequence.
        let mut first_kfd_id = None;
        if lookup.producer == Producer::Other {
            first_kfd_id = query_number(format!(
                "SELECT min(r.id) FROM rocpd_region{suffix} r {join_event} \
                 WHERE e.category_id IN (SELECT id FROM rocpd_string{suffix} WHERE string GLOB 'KFD_*')"
            ))?;
        }
        match first_kfd_id {
            Some(id) => {
                cursors.push(Self::new(RowLayout::Region, &format!("{select_regions} r.id < {id} AND")));
                cursors.push(Self { next_id: Some(id), ..Self::new(RowLayout::Region, &select_regions) });
            }
            None => cursors.push(Self::new(RowLayout::Region, &select_regions)),
        }

        if lookup.has_counters {
            create_event_span_index(db, suffix)?;
            let select_counters = format!(
                "SELECT r.id, r.event_id, s.start, s.end, s.dispatch_id, r.pmc_id, r.value, r.extdata \
                 FROM rocpd_pmc_event{suffix} r LEFT JOIN temp.event_spans s USING (event_id) WHERE"
            );
            cursors.push(Self::new(RowLayout::Counter(CounterDecoder::default()), &select_counters));
            tables.push("pmc_event");
        }
        let mut row_count = 0u64;
        for table in tables {
            let max_id = query_number(format!("SELECT max(id) FROM rocpd_{table}{suffix}"))?;
            row_count = row_count.saturating_add_signed(max_id.unwrap_or(0));
        }
        Ok((cursors, row_count))
    }

    fn new(layout: RowLayout, select_where: &str) -> Self {
        let select = format!("{select_where} r.id >= ? ORDER BY r.id LIMIT {ROWS_PER_PAGE}");
        Self { layout, select, next_id: Some(i64::MIN), page: VecDeque::new() }
    }

    /// Reads until `page` has an entry or the table ends, and returns the number of rows that it read.
    pub(super) fn fill_page(&mut self, db: &Connection, lookup: &mut Lookup) -> Result<u64> {
        let mut row_count = 0;
        while self.page.is_empty()
            && let Some(first_id) = self.next_id.take()
        {
            let mut select = db.prepare_cached(&self.select)?;
            let mut rows = select.query([first_id])?;
            while let Some(row) = rows.next()? {
                let decoded = match &mut self.layout {
                    RowLayout::Region => decode::decode_region(row, db, lookup)?,
                    RowLayout::Dispatch => decode::decode_dispatch(row, lookup)?,
                    RowLayout::Counter(decoder) => decoder.decode_counter(row, lookup)?,
                };
                match decoded {
                    Decoded::Record(entry) => self.page.push_back(entry),
                    Decoded::Redundant => {}
                    Decoded::Unsupported => lookup.unread_row_count += 1,
                }
                self.next_id = get_next_id(first_id, row.get(0)?);
                row_count += 1;
            }
        }
        Ok(row_count)
    }
}

/// Creates the index from an event to its dispatch or sample, which the schema lacks.
fn create_event_span_index(db: &Connection, suffix: &str) -> Result<()> {
    Ok(db.execute_batch(&format!(
        "DROP TABLE IF EXISTS temp.event_spans;
         CREATE TEMP TABLE event_spans (event_id INTEGER PRIMARY KEY, start, \"end\", dispatch_id);
         INSERT OR IGNORE INTO temp.event_spans SELECT event_id, start, \"end\", dispatch_id
         FROM rocpd_kernel_dispatch{suffix} WHERE event_id IS NOT NULL;
         INSERT OR IGNORE INTO temp.event_spans SELECT event_id, timestamp, timestamp, NULL
         FROM rocpd_sample{suffix} WHERE event_id IS NOT NULL"
    ))?)
}

/// Creates the set of the events that have `pmc_event` rows.
fn create_counter_event_index(db: &Connection, suffix: &str) -> Result<()> {
    Ok(db.execute_batch(&format!(
        "DROP TABLE IF EXISTS temp.counter_events;
         CREATE TEMP TABLE counter_events (event_id INTEGER PRIMARY KEY);
         INSERT OR IGNORE INTO temp.counter_events
         SELECT event_id FROM rocpd_pmc_event{suffix} WHERE event_id IS NOT NULL"
    ))?)
}
