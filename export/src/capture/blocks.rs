//! The layout of a capture, and the encoding of items as blocks.

use std::io::{self, Write};

use rocscope_core::record::RawRecord;
use rocscope_core::{BlobId, Record};
use serde::Serialize;

use crate::input_reader::CAPTURE_MAGIC;
use crate::{Error, Item, Result};

/// The version of the capture format that this release writes, and the newest that it reads.
pub(super) const VERSION: u32 = 2;

/// The size of a block's frame: its kind, length and checksum. The magic and the version have the same size.
pub(super) const FRAME_SIZE: usize = 12;

/// The maximum size of a payload. It bounds the allocation that a corrupt length causes in a reader.
pub(super) const MAX_PAYLOAD_SIZE: usize = 16 << 20;

/// The size at which a block of records or of a blob is closed. It limits the loss from one corrupt block, and the block
/// fits the CPU's cache.
const TARGET_BLOCK_SIZE: usize = 64 << 10;

pub(super) const HEADER: [u8; 4] = *b"HEAD";
pub(super) const SYMBOL: [u8; 4] = *b"SYMB";
pub(super) const RECORDS: [u8; 4] = *b"RECS";
pub(super) const BLOB: [u8; 4] = *b"BLOB";
pub(super) const TIME: [u8; 4] = *b"TIME";
pub(super) const END: [u8; 4] = *b"DONE";

pub(super) fn compute_checksum(kind_and_length: &[u8], payload: &[u8]) -> [u8; 4] {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(kind_and_length);
    hasher.update(payload);
    hasher.finalize().to_le_bytes()
}

/// Encoded blocks that have not been written. `write_to` computes their checksums, possibly on another thread.
#[derive(Debug, Default)]
pub(super) struct Blocks {
    /// Initialized beyond `len`, so that records are packed in place.
    bytes: Vec<u8>,
    len: usize,
    /// The start and end offset of each block.
    bounds: Vec<(usize, usize)>,
}

impl Blocks {
    pub(super) fn len(&self) -> usize {
        self.len
    }

    pub(super) fn push(&mut self, item: Item<'_>) -> Result<()> {
        match item {
            Item::Begin(header) => {
                self.append_bytes(CAPTURE_MAGIC);
                self.append_bytes(&VERSION.to_le_bytes());
                self.append_json(HEADER, header)?;
            }
            Item::Symbols(symbols) => {
                for symbol in symbols {
                    self.append_json(SYMBOL, &symbol)?;
                }
            }
            Item::Records(records) => {
                for chunk in records.chunks(256) {
                    self.append_records(chunk);
                }
            }
            Item::Blob { id, offset, bytes } => self.append_blob(id, offset, bytes),
            Item::Time(time) => self.append_json(TIME, &time)?,
            Item::End(ending) => self.append_json(END, &ending)?,
        }
        Ok(())
    }

    pub(super) fn write_to(&mut self, output: &mut impl Write) -> io::Result<()> {
        for (start, end) in self.bounds.drain(..) {
            let (frame, payload) = self.bytes[start..end].split_at_mut(FRAME_SIZE);
            frame[4..8].copy_from_slice(&(payload.len() as u32).to_le_bytes());
            let checksum = compute_checksum(&frame[..8], payload);
            frame[8..].copy_from_slice(&checksum);
        }
        output.write_all(&self.bytes[..std::mem::take(&mut self.len)])
    }

    fn append_records(&mut self, records: &[Record]) {
        let open_block = self
            .bounds
            .pop_if(|(start, end)| *end - *start < TARGET_BLOCK_SIZE && self.bytes[*start..][..4] == RECORDS);
        let start = match open_block {
            Some((start, _)) => start,
            None => self.append_frame(RECORDS),
        };
        let reserved = self.reserve_bytes(records.len() * RawRecord::SIZE);
        let mut length = 0;
        for record in records {
            let slot = reserved[length..].first_chunk_mut().expect("the maximum size is reserved for each record");
            length += RawRecord::pack(record, slot);
        }
        self.len += length;
        self.bounds.push((start, self.len));
    }

    /// Appends at least one block, so that an empty blob is stored too.
    fn append_blob(&mut self, id: BlobId, mut offset: u64, mut bytes: &[u8]) {
        loop {
            let (chunk, remainder) = bytes.split_at(bytes.len().min(TARGET_BLOCK_SIZE));
            self.append_block(BLOB, &[&id.0.to_le_bytes(), &offset.to_le_bytes(), chunk]);
            if remainder.is_empty() {
                return;
            }
            offset = offset.saturating_add(chunk.len() as u64);
            bytes = remainder;
        }
    }

    fn append_json(&mut self, kind: [u8; 4], value: &impl Serialize) -> Result<()> {
        let payload = serde_json::to_vec(value).map_err(io::Error::from)?;
        if payload.len() > MAX_PAYLOAD_SIZE {
            return Err(Error::Refused(format!(
                "a header or symbol has {} bytes, and a capture allows at most {} MiB",
                payload.len(),
                MAX_PAYLOAD_SIZE >> 20
            )));
        }
        self.append_block(kind, &[&payload]);
        Ok(())
    }

    fn append_block(&mut self, kind: [u8; 4], payload_parts: &[&[u8]]) {
        let start = self.append_frame(kind);
        for part in payload_parts {
            self.append_bytes(part);
        }
        self.bounds.push((start, self.len));
    }

    /// Appends a frame with no length and no checksum yet, and returns its offset.
    fn append_frame(&mut self, kind: [u8; 4]) -> usize {
        self.append_bytes(&kind);
        self.append_bytes(&[0; FRAME_SIZE - 4]);
        self.len - FRAME_SIZE
    }

    fn append_bytes(&mut self, bytes: &[u8]) {
        self.reserve_bytes(bytes.len()).copy_from_slice(bytes);
        self.len += bytes.len();
    }

    fn reserve_bytes(&mut self, byte_count: usize) -> &mut [u8] {
        let end = self.len + byte_count;
        if self.bytes.len() < end {
            self.bytes.resize(end, 0);
        }
        &mut self.bytes[self.len..end]
    }
}
