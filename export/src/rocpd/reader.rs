//! Reads a database as recordings, merging the tables of each into one sequence.

use std::io::{self, Read};
use std::mem;
use std::path::Path;

use rocscope_core::record::{Loss, LossCause, Origin};
use rocscope_core::{Record, Symbols};
use rusqlite::{Connection, OpenFlags};
use tempfile::NamedTempFile;

use super::arguments::ArgumentReader;
use super::blobs::{BlobReader, Chunk};
use super::cursors::Cursor;
use super::lookup::Lookup;
use super::tables::TableSet;
use crate::input_reader::{ItemReader, Progress};
use crate::{Item, Result};

const RECORDS_PER_BATCH: usize = 256;

pub(crate) struct Reader {
    db: Connection,
    /// The recordings that have not begun yet.
    remaining_table_sets: std::vec::IntoIter<TableSet>,
    recording_count: usize,
    recording: Option<Recording>,
    progress: Progress,
    blob_chunk: Option<Chunk>,
    symbols: Symbols,
    records: Vec<Record>,
    /// Whether `records` has not been yielded yet, because its symbols were yielded first.
    has_pending_records: bool,
}

/// The state of reading one recording.
struct Recording {
    lookup: Lookup,
    cursors: Vec<Cursor>,
    arguments: ArgumentReader,
    blobs: BlobReader,
    estimated_row_count: u64,
    read_row_count: u64,
}

impl Reader {
    /// Opens `file` or, because SQLite reads only files, a temporary copy of `stream`. The copy is unlinked once it is
    /// open, so that a killed process leaves no file.
    pub(crate) fn open(file: Option<&Path>, mut stream: impl Read, progress: Progress) -> Result<Self> {
        let mut copy = None;
        let path = match file {
            Some(path) => path,
            None => {
                let copy = copy.insert(NamedTempFile::new()?);
                io::copy(&mut stream, copy.as_file_mut())?;
                copy.path()
            }
        };
        let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let db = Connection::open_with_flags(std::path::absolute(path)?, flags)?;
        // A single transaction avoids locking the file for each page.
        db.execute_batch("PRAGMA trusted_schema = OFF; BEGIN")?;
        let table_sets = TableSet::find_all(&db)?;
        Ok(Self {
            db,
            recording_count: table_sets.len(),
            remaining_table_sets: table_sets.into_iter(),
            recording: None,
            progress,
            blob_chunk: None,
            symbols: Symbols::new(),
            records: Vec::new(),
            has_pending_records: false,
        })
    }

    fn read_batch(&mut self) -> Result<()> {
        self.records.clear();
        let Some(recording) = &mut self.recording else { return Ok(()) };
        recording.merge_tables(&self.db, &mut self.records)?;
        self.symbols = mem::take(&mut recording.lookup.new_symbols);
        if let Some(file_size) = self.progress.get_total_bytes() {
            let fraction = (recording.read_row_count as f64 / recording.estimated_row_count as f64).min(1.0);
            let finished_count = self.recording_count - self.remaining_table_sets.len() - 1;
            let file_fraction = (finished_count as f64 + fraction) / self.recording_count as f64;
            self.progress.set_read_bytes((file_size as f64 * file_fraction) as u64);
        }
        Ok(())
    }
}

impl Recording {
    fn open(db: &Connection, table_set: TableSet) -> Result<Self> {
        let unsupported_row_count = table_set.count_unsupported_rows(db)?;
        let mut lookup = Lookup::new(db, table_set.suffix)?;
        lookup.unread_row_count += unsupported_row_count;
        let (cursors, estimated_row_count) = Cursor::open_all(db, &lookup)?;
        let arguments = ArgumentReader::new(db, &lookup)?;
        let blobs = BlobReader::new(&lookup.suffix);
        Ok(Self { lookup, cursors, arguments, blobs, estimated_row_count, read_row_count: 0 })
    }

    /// Appends a batch of records to `records`, taking each from the table with the lowest sort key.
    fn merge_tables(&mut self, db: &Connection, records: &mut Vec<Record>) -> Result<()> {
        while records.len() < RECORDS_PER_BATCH {
            for cursor in &mut self.cursors {
                if cursor.page.is_empty() {
                    self.read_row_count += cursor.fill_page(db, &mut self.lookup)?;
                }
            }
            self.cursors.retain(|cursor| !cursor.page.is_empty());
            let next_cursor = self.cursors.iter_mut().min_by_key(|cursor| cursor.page[0].order);
            let Some(entry) = next_cursor.and_then(|cursor| cursor.page.pop_front()) else {
                self.append_losses(records);
                break;
            };
            if let Record::Call(call) = &entry.record
                && let Some(arguments) = self.arguments.read_arguments(db, &mut self.lookup, call, entry.order)?
                && !entry.has_separate_arguments
            {
                records.push(arguments.into());
            }
            records.push(entry.record);
        }
        Ok(())
    }

    /// Appends loss records for the rows and the fields that were not read, and resets their counts.
    fn append_losses(&mut self, records: &mut Vec<Record>) {
        let row_count = mem::take(&mut self.lookup.unread_row_count) + mem::take(&mut self.arguments.unread_row_count);
        let truncated_count = mem::take(&mut self.lookup.skipped).truncated_count;
        for cause in [LossCause::UnreadRows(row_count), LossCause::UnknownFields(truncated_count)] {
            if cause.get_count() != Some(0) {
                records.push(Loss { origin: Origin::default(), cause }.into());
            }
        }
    }
}

impl ItemReader for Reader {
    fn read(&mut self) -> Result<Option<Item<'_>>> {
        if self.recording.is_none() {
            let Some(table_set) = self.remaining_table_sets.next() else { return Ok(None) };
            let recording = self.recording.insert(Recording::open(&self.db, table_set)?);
            return Ok(Some(Item::Begin(&recording.lookup.header)));
        }
        if let Some(Recording { blobs, lookup, .. }) = &mut self.recording
            && let Some(chunk) = blobs.read_chunk(&self.db, &mut lookup.unread_row_count)?
        {
            return Ok(Some(self.blob_chunk.insert(chunk).as_item()));
        }
        if !mem::take(&mut self.has_pending_records) {
            self.read_batch()?;
            if !self.symbols.is_empty() {
                self.has_pending_records = true;
                return Ok(Some(Item::Symbols(&self.symbols)));
            }
        }
        if !self.records.is_empty() {
            return Ok(Some(Item::Records(&self.records)));
        }
        if let Some(time) = self.recording.as_mut().and_then(|recording| recording.lookup.last_time.take()) {
            return Ok(Some(Item::Time(time)));
        }
        Ok(self.recording.take().map(|recording| Item::End(recording.lookup.ending)))
    }
}
