//! Stores blobs as rows of the metadata table, because AMD's strictest reader refuses additional tables.
//!
//! Each row is one chunk. Its value is text: the blob's id, the offset and the bytes in hexadecimal, separated by spaces.

use rocscope_core::BlobId;
use rusqlite::{Connection, OptionalExtension};

use super::extensions::BLOB_TAG;
use super::tables::get_next_id;
use crate::{Item, Result, hex};

/// The maximum number of bytes in one row, which bounds the memory of the writer and of the reader.
const MAX_CHUNK_SIZE: usize = 64 << 10;

/// Inserts at least one row into `rocpd_{table}`, so that an empty blob is stored too.
pub(super) fn write_blob(db: &Connection, table: &str, id: BlobId, offset: u64, bytes: &[u8]) -> Result<()> {
    let mut insert = db.prepare_cached(&format!("INSERT INTO rocpd_{table} (tag, value) VALUES (?, ?)"))?;
    for start in (0..bytes.len().max(1)).step_by(MAX_CHUNK_SIZE) {
        let digits = hex::encode_bytes(&bytes[start..bytes.len().min(start + MAX_CHUNK_SIZE)]);
        insert.execute([BLOB_TAG, &format!("{} {} {digits}", id.0, offset.saturating_add(start as u64))])?;
    }
    Ok(())
}

pub(super) struct Chunk {
    id: BlobId,
    offset: u64,
    bytes: Vec<u8>,
}

impl Chunk {
    fn parse(text: &str) -> Option<Self> {
        let (id, remainder) = text.split_once(' ')?;
        let (offset, digits) = remainder.split_once(' ')?;
        Some(Self { id: BlobId(id.parse().ok()?), offset: offset.parse().ok()?, bytes: hex::decode_bytes(digits)? })
    }

    pub(super) fn as_item(&self) -> Item<'_> {
        Item::Blob { id: self.id, offset: self.offset, bytes: &self.bytes }
    }
}

pub(super) struct BlobReader {
    select: String,
    /// `None` after the last chunk.
    next_id: Option<i64>,
}

impl BlobReader {
    pub(super) fn new(suffix: &str) -> Self {
        let select =
            format!("SELECT id, value FROM rocpd_metadata{suffix} WHERE id >= ? AND tag = ? ORDER BY id LIMIT 1");
        Self { select, next_id: Some(i64::MIN) }
    }

    /// Returns the next valid chunk, and adds the invalid ones before it to `unread_row_count`.
    pub(super) fn read_chunk(&mut self, db: &Connection, unread_row_count: &mut u64) -> Result<Option<Chunk>> {
        while let Some(first_id) = self.next_id.take() {
            let mut select = db.prepare_cached(&self.select)?;
            let row = select.query_row((first_id, BLOB_TAG), |row| <(i64, String)>::try_from(row)).optional()?;
            let Some((id, text)) = row else { break };
            self.next_id = get_next_id(first_id, id);
            match Chunk::parse(&text) {
                Some(chunk) => return Ok(Some(chunk)),
                None => *unread_row_count += 1,
            }
        }
        Ok(None)
    }
}
