//! The loop over the lines of a chunk. It is not generic, so it is compiled once, at this crate's optimization level.

use super::line;
use super::pairing::{MIN_ROOM, Pairing};
use super::stream::Stream;
use super::window::{self, WINDOW_BYTES};

use crate::record::Origin;
use crate::{Kinds, PageSize, Timestamp};

pub(super) struct ChunkReader<'a> {
    pub(super) pairing: Pairing<'a>,
    pub(super) page_size: PageSize,
    pub(super) stream: &'a mut Stream,
    pub(super) now: Option<Timestamp>,
}

impl ChunkReader<'_> {
    /// Decodes `bytes` until the output is full, and returns the number of bytes consumed.
    pub(super) fn decode_chunk(&mut self, bytes: &[u8]) -> usize {
        let mut rest = bytes;
        loop {
            if !self.stream.is_mid_line() {
                rest = &rest[self.decode_fast_lines(rest)..];
                if (1..WINDOW_BYTES).contains(&rest.len()) {
                    rest = &rest[self.decode_fast_lines(&pad_window(rest))..];
                }
            }
            if rest.is_empty() || self.pairing.output.get_free_capacity() < MIN_ROOM {
                break;
            }
            let (line, newline) = rest.split_at(memchr::memchr(b'\n', rest).unwrap_or(rest.len()));
            let spans_chunks = self.stream.is_mid_line();
            self.stream.line_buffer.extend(line);
            rest = newline;
            // If the output is full, the newline stays unconsumed, so that the next call retries the line.
            if rest.is_empty()
                || !(spans_chunks && self.decode_buffered_line_fast() || self.decode_buffered_line_slow())
            {
                break;
            }
            self.stream.line_buffer.clear();
            rest = &rest[1..];
        }
        bytes.len() - rest.len()
    }

    /// Decodes lines while they match the fast path, the output has capacity, and at least [`WINDOW_BYTES`] bytes
    /// remain. Returns the number of bytes consumed.
    #[inline(never)]
    fn decode_fast_lines(&mut self, bytes: &[u8]) -> usize {
        let mut rest = bytes;
        let mut last_time = Timestamp(0);
        while self.pairing.output.get_free_capacity() >= MIN_ROOM
            && let Some(line) = rest.first_chunk()
            && let Some((time, len)) = window::parse_window(line, self.page_size, &mut self.pairing)
        {
            rest = &rest[len..];
            last_time = time;
        }
        if rest.len() < bytes.len() {
            self.stream.last_time = Some(last_time);
        }
        bytes.len() - rest.len()
    }

    fn decode_buffered_line_fast(&mut self) -> bool {
        let line = self.stream.line_buffer.as_bytes();
        let mut bytes = pad_window(line);
        bytes[line.len()] = b'\n';
        self.stream.line_buffer.is_complete() && self.decode_fast_lines(&bytes[..WINDOW_BYTES]) > 0
    }

    /// Decodes the buffered line on the slow path. Returns `false` if the output is full.
    fn decode_buffered_line_slow(&mut self) -> bool {
        let origin = Origin { time: self.now.or(self.stream.last_time), gpu: self.stream.gpu() };
        let Some(record) = line::parse_buffered_line(&self.stream.line_buffer, self.page_size, origin) else {
            return true;
        };
        if (Kinds::EVENTS | Kinds::DROPPED).has(record.kind()) {
            self.stream.last_time = record.times().map(|(time, _)| time);
        }
        self.pairing.process_record(record)
    }
}

/// Pads `bytes`, which has at most [`WINDOW_BYTES`] bytes, with zeros, so that a full window is readable at every
/// offset. The padding has no newline.
#[inline(always)]
fn pad_window(bytes: &[u8]) -> [u8; 2 * WINDOW_BYTES] {
    let mut padded = [0; 2 * WINDOW_BYTES];
    padded[..bytes.len()].copy_from_slice(bytes);
    padded
}
