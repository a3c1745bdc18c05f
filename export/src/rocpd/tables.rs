//! Finds the tables of each recording in a database.

use std::collections::BTreeSet;

use rusqlite::Connection;

use super::schema;
use crate::{Error, Result};

/// The tables of schema 3.0.0 whose rows have no record kind.
const UNSUPPORTED_TABLES: [&str; 2] = ["memory_copy", "memory_allocate"];

/// The tables of one recording.
pub(super) struct TableSet {
    pub(super) suffix: String,
    /// The full names of the tables whose rows have no record kind, including those that later schemas add.
    unsupported_tables: Vec<String>,
}

impl TableSet {
    /// Returns the table sets in the order of their creation.
    ///
    /// It accepts only ordinary tables, because reading a view or a virtual table would run SQL from the file.
    pub(super) fn find_all(db: &Connection) -> Result<Vec<Self>> {
        let mut select =
            db.prepare("SELECT name FROM sqlite_schema WHERE type = 'table' AND rootpage > 0 ORDER BY rowid")?;
        let names: Vec<String> = select.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?;
        let mut unassigned_names: BTreeSet<_> = names.iter().map(String::as_str).collect();
        let mut table_sets = Vec::new();
        for suffix in names.iter().filter_map(|name| name.strip_prefix("rocpd_metadata")) {
            if !suffix.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_') {
                continue;
            }
            for table in schema::get_table_names() {
                if !unassigned_names.remove(format!("rocpd_{table}{suffix}").as_str()) {
                    return Err(Error::Invalid(format!(
                        "this database is not of rocpd's schema 3: it has no rocpd_{table}"
                    )));
                }
            }
            let unsupported_tables = UNSUPPORTED_TABLES.map(|table| format!("rocpd_{table}{suffix}")).into();
            table_sets.push(Self { suffix: suffix.to_owned(), unsupported_tables });
        }
        if table_sets.is_empty() {
            return Err(Error::Invalid("this SQLite database does not have the tables of rocpd's schema 3".into()));
        }
        for name in unassigned_names {
            // An `info` table describes the rows of other tables, and has no events.
            if name.starts_with("rocpd_") && !name.starts_with("rocpd_info_") {
                let index = table_sets.iter().position(|table_set| name.ends_with(&table_set.suffix));
                table_sets[index.unwrap_or(0)].unsupported_tables.push(name.to_owned());
            }
        }
        Ok(table_sets)
    }

    pub(super) fn count_unsupported_rows(&self, db: &Connection) -> Result<u64> {
        self.unsupported_tables.iter().map(|table| count_rows(db, table)).sum()
    }
}

pub(super) fn count_rows(db: &Connection, table: &str) -> Result<u64> {
    let sql = format!("SELECT count(*) FROM \"{}\"", table.replace('"', "\"\""));
    Ok(db.query_row(&sql, [], |row| row.get::<_, i64>(0))? as u64)
}

/// Returns the id at which to continue after reading the row `last_id` of a page that began at `first_id`.
///
/// In a corrupt file the ids can decrease. The result is then `None`, which prevents an infinite loop.
#[inline]
pub(super) fn get_next_id(first_id: i64, last_id: i64) -> Option<i64> {
    last_id.checked_add(1).filter(|&next_id| next_id > first_id)
}
