//! Writes a database of one or more recordings.

use std::hash::{BuildHasher, RandomState};
use std::path::Path;
use std::time::SystemTime;

use rusqlite::{Connection, OpenFlags};

use super::partition::Partition;
use super::schema;
use crate::{Ending, Error, Header, Item, Result, Sink};

/// The maximum number of recordings in a database. Each adds 20 tables, which SQLite parses when it opens the file.
pub(crate) const MAX_RECORDINGS: usize = 2048;

/// SQLite reads its whole catalogue for each table that it creates, and all of `sqlite_sequence` for each insert, which
/// would make the time quadratic in the recordings. So the entries of finished tables are kept in temporary tables
/// until `finish`.
const HIDE_TABLES: &str = "PRAGMA writable_schema = ON;
    CREATE TEMP TABLE IF NOT EXISTS hidden_schema (type, name, tbl_name, rootpage, sql);
    CREATE TEMP TABLE IF NOT EXISTS hidden_sequence (name, seq);
    INSERT INTO hidden_schema SELECT * FROM main.sqlite_schema WHERE name != 'sqlite_sequence';
    INSERT INTO hidden_sequence SELECT * FROM main.sqlite_sequence;
    DELETE FROM main.sqlite_schema WHERE name != 'sqlite_sequence';
    DELETE FROM main.sqlite_sequence;
    PRAGMA writable_schema = RESET;";

const RESTORE_TABLES: &str = "PRAGMA writable_schema = ON;
    INSERT INTO main.sqlite_sequence SELECT * FROM hidden_sequence;
    INSERT INTO main.sqlite_schema SELECT * FROM hidden_schema;";

/// Writes recordings as a rocpd database. Each has separate tables, as in the databases that AMD's tools merge.
///
/// It keeps no journal, so the file is valid only after [`finish`](Sink::finish). [`Output`](crate::Output)
/// uses a temporary name until then.
#[derive(Debug)]
pub(crate) struct Writer {
    db: Connection,
    suffixes: Vec<String>,
    partition: Option<Box<Partition>>,
}

impl Writer {
    /// Creates a database in the empty file `path`.
    pub(crate) fn create(path: impl AsRef<Path>) -> Result<Self> {
        let flags = OpenFlags::default() - OpenFlags::SQLITE_OPEN_URI;
        let db = Connection::open_with_flags(std::path::absolute(path)?, flags)?;
        db.set_prepared_statement_cache_capacity(32);
        // Referenced rows are written last, so foreign keys are off. The tests check them.
        db.execute_batch(
            "PRAGMA page_size = 4096; PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;
             PRAGMA foreign_keys = OFF; BEGIN",
        )?;
        Ok(Self { db, suffixes: Vec::new(), partition: None })
    }

    fn begin_recording(&mut self, header: &Header) -> Result<Box<Partition>> {
        if self.suffixes.len() == MAX_RECORDINGS {
            return Err(Error::Refused(format!("a database holds at most {MAX_RECORDINGS} recordings")));
        }
        if !self.suffixes.is_empty() {
            self.db.execute_batch(HIDE_TABLES)?;
        }
        let guid = generate_guid();
        self.db.execute_batch(&schema::format_tables(&guid))?;
        self.suffixes.push(schema::make_suffix(&guid));
        Ok(Box::new(Partition::new(guid, header)))
    }

    fn end_recording(&mut self, ending: Ending) -> Result<()> {
        match self.partition.take() {
            Some(partition) => partition.finish(&self.db, ending),
            None => Ok(()),
        }
    }
}

impl Sink for Writer {
    fn write(&mut self, item: Item<'_>) -> Result<()> {
        match (item, &mut self.partition) {
            (Item::Begin(header), _) => {
                self.end_recording(Ending::Complete)?;
                self.partition = Some(self.begin_recording(header)?);
                Ok(())
            }
            (Item::End(ending), _) => self.end_recording(ending),
            (_, Some(partition)) => partition.write_item(&self.db, item),
            (_, None) => Err(Error::Refused("a recording must begin with its header".into())),
        }
    }

    fn finish(&mut self) -> Result<()> {
        if self.suffixes.is_empty() {
            self.write(Item::Begin(&Header::default()))?;
        }
        self.end_recording(Ending::Complete)?;
        let views = schema::format_views(&self.suffixes);
        let sql = if self.suffixes.len() > 1 { [HIDE_TABLES, &views, RESTORE_TABLES].concat() } else { views };
        Ok(self.db.execute_batch(&(sql + "COMMIT"))?)
    }
}

/// Returns a version 7 UUID: the time in milliseconds, and random bits.
fn generate_guid() -> String {
    let unix_ms = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64;
    let [random_a, random_b] = [0, 1].map(|_| RandomState::new().hash_one(unix_ms));
    let time_high = (unix_ms >> 16) as u32;
    let time_low = unix_ms as u16;
    let variant = random_a as u16 >> 2 | 0x8000;
    format!("{time_high:08x}-{time_low:04x}-7{:03x}-{variant:04x}-{:012x}", random_a >> 52, random_b >> 16)
}
