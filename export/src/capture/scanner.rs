//! Finds the intact blocks of a capture, also those that follow a cut or damage.

use std::io::{self, Read};

use super::blocks::{BLOB, END, FRAME_SIZE, HEADER, MAX_PAYLOAD_SIZE, RECORDS, SYMBOL, TIME, compute_checksum};
use crate::input_reader::CAPTURE_MAGIC;

const READ_SIZE: usize = 128 << 10;

/// The unit that the next bytes form.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Token {
    /// The beginning of a recording, with its version.
    Magic(u32),
    Block([u8; 4]),
    /// The file ends within a block.
    Truncated,
    Corrupt,
    EndOfInput,
}

pub(super) struct Scanner<R> {
    input: R,
    /// The unread bytes are `start..end`.
    buffer: Vec<u8>,
    start: usize,
    end: usize,
    /// The file offset of the unread bytes.
    pub(super) offset: u64,
    /// The size of the last peeked token.
    token_size: usize,
    /// The total size of the payloads whose checksums were wrong.
    rejected_byte_count: u64,
}

impl<R: Read> Scanner<R> {
    pub(super) fn new(input: R) -> Self {
        Self { input, buffer: Vec::new(), start: 0, end: 0, offset: 0, token_size: 0, rejected_byte_count: 0 }
    }

    /// Returns the next token without consuming it.
    pub(super) fn peek_token(&mut self) -> io::Result<Token> {
        let bytes = self.fill_buffer(FRAME_SIZE)?;
        let Some(&frame) = bytes.first_chunk::<FRAME_SIZE>() else {
            return Ok(if bytes.is_empty() { Token::EndOfInput } else { Token::Truncated });
        };
        let ([kind, length, last], []) = frame.as_chunks::<4>() else { unreachable!("a frame is three words") };
        if frame.starts_with(CAPTURE_MAGIC) {
            self.token_size = FRAME_SIZE;
            return Ok(Token::Magic(u32::from_le_bytes(*last)));
        }
        let length = u32::from_le_bytes(*length) as usize;
        if length > MAX_PAYLOAD_SIZE || !kind.iter().all(u8::is_ascii_uppercase) {
            return Ok(Token::Corrupt);
        }
        self.token_size = FRAME_SIZE + length;
        let Some(payload) = self.fill_buffer(FRAME_SIZE + length)?.get(FRAME_SIZE..FRAME_SIZE + length) else {
            return Ok(Token::Truncated);
        };
        if compute_checksum(&frame[..8], payload) == *last {
            return Ok(Token::Block(*kind));
        }
        self.rejected_byte_count += length as u64;
        Ok(Token::Corrupt)
    }

    /// Consumes the last peeked magic or block.
    pub(super) fn consume_token(&mut self) {
        self.skip_bytes(self.token_size);
    }

    /// Returns the payload of the last consumed block.
    pub(super) fn get_payload(&self) -> &[u8] {
        &self.buffer[self.start - self.token_size + FRAME_SIZE..self.start]
    }

    /// Returns whether the next bytes are the magic, or a prefix of it at the end of the file.
    pub(super) fn is_at_magic(&self) -> bool {
        self.buffer[self.start..self.end].iter().zip(CAPTURE_MAGIC).all(|(a, b)| a == b)
    }

    /// Skips a truncated or corrupt token, and peeks at the next recording or intact block.
    pub(super) fn resynchronize_input(&mut self) -> io::Result<Token> {
        // A file of frames with wrong checksums would otherwise take quadratic time.
        while self.rejected_byte_count <= 8 * (MAX_PAYLOAD_SIZE as u64 + self.offset) {
            self.skip_bytes(1);
            let Some(&next) = self.fill_buffer(FRAME_SIZE + 4)?.first_chunk::<{ FRAME_SIZE + 4 }>() else { break };
            let begins_recording = next.starts_with(CAPTURE_MAGIC) && next.ends_with(&HEADER);
            if (begins_recording
                || [HEADER, SYMBOL, RECORDS, BLOB, TIME, END].iter().any(|kind| next.starts_with(kind)))
                && let token @ (Token::Magic(_) | Token::Block(_)) = self.peek_token()?
            {
                return Ok(token);
            }
        }
        Ok(Token::EndOfInput)
    }

    fn skip_bytes(&mut self, byte_count: usize) {
        self.start += byte_count;
        self.offset += byte_count as u64;
    }

    /// Returns the unread bytes, which are at least `minimum_length` unless the file ends first.
    #[inline]
    fn fill_buffer(&mut self, minimum_length: usize) -> io::Result<&[u8]> {
        while self.end - self.start < minimum_length {
            if self.start + minimum_length > self.buffer.len() {
                self.buffer.copy_within(self.start..self.end, 0);
                self.end -= self.start;
                self.start = 0;
                self.buffer.resize(self.buffer.len().max(2 * minimum_length).max(READ_SIZE), 0);
            }
            match self.input.read(&mut self.buffer[self.end..]) {
                Ok(0) => break,
                Ok(len) => self.end += len,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        Ok(&self.buffer[self.start..self.end])
    }
}
