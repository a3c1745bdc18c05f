//! Reads the `arg` rows of a database that rocscope wrote, where they are sorted by event id.

use std::collections::VecDeque;

use rocscope_core::record::{Arguments, Call};
use rocscope_core::{Details, SymbolKey};
use rusqlite::Connection;

use super::lookup::{Lookup, Producer};
use super::tables::{count_rows, get_next_id};
use crate::Result;

const ROWS_PER_PAGE: u64 = 512;

struct ArgumentRow {
    event_id: u64,
    position: i64,
    /// `None` if the text is not a hexadecimal number.
    bits: Option<u64>,
    /// The C type and the name. They are read only if the database has no symbols.
    parameter: Option<(String, String)>,
}

pub(super) struct ArgumentReader {
    select: String,
    /// `None` after the last page.
    next_id: Option<i64>,
    page: VecDeque<ArgumentRow>,
    /// The number of rows that no call has used.
    pub(super) unread_row_count: u64,
}

impl ArgumentReader {
    /// rocprofv3 stores a value as formatted text, such as an enumerator's name, so its rows all stay unread.
    pub(super) fn new(db: &Connection, lookup: &Lookup) -> Result<Self> {
        let table = format!("rocpd_arg{}", lookup.suffix);
        let parameter_columns = if lookup.producer == Producer::RocscopeVersion1 { ", type, name" } else { "" };
        Ok(Self {
            select: format!(
                "SELECT id, event_id, position, value{parameter_columns} FROM {table} \
                 WHERE id >= ? ORDER BY id LIMIT {ROWS_PER_PAGE}"
            ),
            next_id: if lookup.producer == Producer::Other { None } else { Some(i64::MIN) },
            page: VecDeque::new(),
            unread_row_count: count_rows(db, &table)?,
        })
    }

    /// Returns the arguments of `call`, whose event is `event_id`. Successive calls must have increasing event ids.
    pub(super) fn read_arguments(
        &mut self,
        db: &Connection,
        lookup: &mut Lookup,
        call: &Call,
        event_id: u64,
    ) -> Result<Option<Arguments>> {
        let mut arguments = Arguments { call: call.correlation.id, values: Default::default() };
        let mut parameters = Vec::new();
        let mut value_count = 0;
        loop {
            if self.page.is_empty() {
                self.read_page(db, lookup.producer)?;
            }
            let Some(row) = self.page.pop_front_if(|row| row.event_id <= event_id) else { break };
            if row.event_id == event_id
                && row.position == value_count as i64
                && let Some(bits) = row.bits
                && let Some(value) = arguments.values.get_mut(value_count)
            {
                *value = bits;
                value_count += 1;
                parameters.extend(row.parameter);
            }
        }
        self.unread_row_count = self.unread_row_count.saturating_sub(value_count as u64);
        if !parameters.is_empty() {
            lookup.set_details(SymbolKey::Function(call.api, call.operation), Details::Function { parameters });
        }
        Ok(if value_count == 0 { None } else { Some(arguments) })
    }

    fn read_page(&mut self, db: &Connection, producer: Producer) -> Result<()> {
        let Some(first_id) = self.next_id.take() else { return Ok(()) };
        let mut select = db.prepare_cached(&self.select)?;
        let mut rows = select.query([first_id])?;
        while let Some(row) = rows.next()? {
            let digits = row.get_ref(3)?.as_str().ok().and_then(|text| text.strip_prefix("0x"));
            self.page.push_back(ArgumentRow {
                event_id: row.get::<_, i64>(1)? as u64,
                position: row.get(2)?,
                bits: digits.and_then(|digits| u64::from_str_radix(digits, 16).ok()),
                parameter: if producer == Producer::RocscopeVersion1 { Some((row.get(4)?, row.get(5)?)) } else { None },
            });
            self.next_id = get_next_id(first_id, row.get(0)?);
        }
        Ok(())
    }
}
