//! Reads the recordings of a capture from its intact blocks.
//!
//! Data that a later release wrote and this one does not know is skipped, and reported in loss records at the end of
//! its recording.

use std::io::Read;
use std::mem;

use rocscope_core::record::{Loss, LossCause, Origin, RawRecord, Skipped};
use rocscope_core::{BlobId, Record, Symbols};
use serde::de::DeserializeOwned;

use super::blocks::{BLOB, END, HEADER, RECORDS, SYMBOL, TIME, VERSION};
use super::scanner::{Scanner, Token};
use crate::input_reader::ItemReader;
use crate::metadata::{parse_header, parse_known_value};
use crate::{Ending, Error, Header, Item, Result};

/// The number of records in one item, which fit the first-level cache.
const BATCH_SIZE: usize = 256;

pub(crate) struct Reader<R> {
    scanner: Scanner<R>,
    /// The number of bytes at the end of the scanner's payload that are records still to be unpacked.
    packed_length: usize,
    state: State,
    first_damage_offset: Option<u64>,
    skipped: Skipped,
    header: Header,
    symbols: Symbols,
    records: Vec<Record>,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    BetweenRecordings,
    InRecording,
    /// The recording's losses have been returned, and its end has not.
    BeforeEnd {
        ending: Ending,
        is_last: bool,
    },
    Finished,
}

impl<R: Read> Reader<R> {
    pub(crate) fn new(input: R) -> Self {
        Self {
            scanner: Scanner::new(input),
            packed_length: 0,
            state: State::BetweenRecordings,
            first_damage_offset: None,
            skipped: Skipped::default(),
            header: Header::default(),
            symbols: Symbols::new(),
            records: Vec::new(),
        }
    }

    /// A recording whose header is lost gets the default header, and the cause becomes its ending.
    fn begin_recording(&mut self) -> Result<Option<Item<'_>>> {
        let start = self.scanner.offset;
        let mut token = self.scanner.peek_token()?;
        if matches!(token, Token::Truncated | Token::Corrupt) && !self.scanner.is_at_magic() {
            self.first_damage_offset = Some(start);
            token = self.scanner.resynchronize_input()?;
        }
        match token {
            Token::EndOfInput if self.first_damage_offset.is_none() => return Ok(None),
            Token::Magic(1..=VERSION) => self.scanner.consume_token(),
            Token::Magic(0) => return Err(Error::Invalid("the capture is damaged: it has no version".into())),
            Token::Magic(found) => return Err(Error::NewerVersion { format: "capture", found, supported: VERSION }),
            Token::Truncated => {}
            Token::Block(_) => self.first_damage_offset = Some(start),
            _ => return Err(Error::Invalid(format!("something else follows the capture, from byte {start}"))),
        }
        self.header = Header::default();
        match self.scanner.peek_token()? {
            Token::Block(HEADER) => {
                self.scanner.consume_token();
                self.header = self.parse_header()?;
            }
            Token::Truncated | Token::EndOfInput if start == 0 => {
                return Err(Error::Invalid("the capture is cut short within its header, so it holds nothing".into()));
            }
            Token::Block(_) if self.first_damage_offset.is_none() => {
                self.first_damage_offset = Some(self.scanner.offset)
            }
            _ => {}
        }
        self.state = State::InRecording;
        Ok(Some(Item::Begin(&self.header)))
    }

    fn read_in_recording(&mut self) -> Result<Item<'_>> {
        while self.packed_length == 0 {
            let offset = self.scanner.offset;
            let first_token = self.scanner.peek_token()?;
            let is_intact = !matches!(first_token, Token::Truncated | Token::Corrupt);
            let token = if is_intact { first_token } else { self.scanner.resynchronize_input()? };
            let kind = match token {
                Token::Block(kind) if kind != HEADER => kind,
                Token::Block(_) | Token::Magic(_) => return Ok(self.end_recording(Ending::Cut { offset }, false)),
                _ if first_token == Token::Corrupt => return Ok(self.end_recording(Ending::Damaged { offset }, true)),
                _ => return Ok(self.end_recording(Ending::Cut { offset }, true)),
            };
            if !is_intact {
                self.first_damage_offset.get_or_insert(offset);
            }
            self.scanner.consume_token();
            match kind {
                RECORDS => self.packed_length = self.scanner.get_payload().len(),
                SYMBOL => {
                    if let Some(symbol) = self.parse_known_json()? {
                        self.symbols = Symbols::from([symbol]);
                        return Ok(Item::Symbols(&self.symbols));
                    }
                }
                BLOB => return self.parse_blob(),
                TIME => return Ok(Item::Time(self.parse_json()?)),
                END => {
                    let ending = self.parse_known_json()?.unwrap_or_default();
                    return Ok(self.end_recording(ending, false));
                }
                _ => self.skipped.record_count += 1,
            }
        }
        self.unpack_records()
    }

    fn unpack_records(&mut self) -> Result<Item<'_>> {
        let payload = self.scanner.get_payload();
        let mut remainder = &payload[payload.len() - self.packed_length..];
        self.records.resize(BATCH_SIZE, Record::EMPTY);
        let mut record_count = 0;
        for slot in &mut self.records {
            let Some(record) = RawRecord::unpack_counting(&mut remainder, &mut self.skipped) else { break };
            *slot = record;
            record_count += 1;
        }
        if remainder.len() == self.packed_length {
            let offset = self.scanner.offset - remainder.len() as u64;
            return Err(Error::Invalid(format!("the capture has no valid record at byte {offset}")));
        }
        self.packed_length = remainder.len();
        Ok(Item::Records(&self.records[..record_count]))
    }

    /// Returns the loss records for the skipped data, if there is any, and otherwise the end.
    fn end_recording(&mut self, ending: Ending, is_last: bool) -> Item<'_> {
        let Skipped { record_count, truncated_count, .. } = mem::take(&mut self.skipped);
        self.records.clear();
        for cause in [LossCause::UnknownRecords(record_count), LossCause::UnknownFields(truncated_count)] {
            if cause.get_count() != Some(0) {
                self.records.push(Loss { origin: Origin::default(), cause }.into());
            }
        }
        if !self.records.is_empty() {
            self.state = State::BeforeEnd { ending, is_last };
            return Item::Records(&self.records);
        }
        self.state = if is_last { State::Finished } else { State::BetweenRecordings };
        match self.first_damage_offset.take() {
            Some(offset) => Item::End(Ending::Damaged { offset }),
            None => Item::End(ending),
        }
    }

    fn parse_header(&mut self) -> Result<Header> {
        parse_header(self.scanner.get_payload(), &mut self.skipped).map_err(|error| self.create_block_error(error))
    }

    fn parse_blob(&self) -> Result<Item<'_>> {
        if let Some((id, remainder)) = self.scanner.get_payload().split_first_chunk()
            && let Some((offset, bytes)) = remainder.split_first_chunk()
        {
            return Ok(Item::Blob { id: BlobId(u64::from_le_bytes(*id)), offset: u64::from_le_bytes(*offset), bytes });
        }
        Err(self.create_block_error("a blob lacks its id or its offset"))
    }

    fn parse_known_json<T: DeserializeOwned>(&mut self) -> Result<Option<T>> {
        parse_known_value(self.scanner.get_payload(), &mut self.skipped).map_err(|error| self.create_block_error(error))
    }

    fn parse_json<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_slice(self.scanner.get_payload()).map_err(|error| self.create_block_error(error))
    }

    fn create_block_error(&self, cause: impl std::fmt::Display) -> Error {
        let offset = self.scanner.offset - self.scanner.get_payload().len() as u64;
        Error::Invalid(format!("the capture has an invalid block at byte {offset}: {cause}"))
    }
}

impl<R: Read + Send> ItemReader for Reader<R> {
    fn read(&mut self) -> Result<Option<Item<'_>>> {
        match self.state {
            State::BetweenRecordings => self.begin_recording(),
            State::InRecording => self.read_in_recording().map(Some),
            State::BeforeEnd { ending, is_last } => Ok(Some(self.end_recording(ending, is_last))),
            State::Finished => Ok(None),
        }
    }
}
