//! Reads a log of the driver's lines as a recording.

use std::io::{BufRead, BufReader, Read};

use encoding_rs_io::{DecodeReaderBytes, DecodeReaderBytesBuilder};
use rocscope_core::events::{Log, Slot};
use rocscope_core::{Kinds, PageSize, Record};

use crate::input_reader::ItemReader;
use crate::{Ending, Error, Header, Item, Result};

const READ_BUFFER_BYTES: usize = 64 << 10;
/// An input with no event in this many bytes (64 MiB) is not a log, and may be endless.
const MAX_BYTES_BEFORE_FIRST_EVENT: usize = 64 << 20;

pub(crate) struct Reader<R> {
    input: BufReader<DecodeReaderBytes<R, Vec<u8>>>,
    header: Header,
    stage: Stage,
    /// Allocated at the first line, so that reading only the header is cheap.
    log: Option<Log<Box<[Slot]>>>,
    has_line: bool,
    has_event: bool,
    read_byte_count: usize,
}

#[derive(PartialEq)]
enum Stage {
    Header,
    Lines,
    OpenSpans,
    Ending,
    Finished,
}

impl<R: Read> Reader<R> {
    pub(crate) fn new(input: R, page_size: PageSize) -> Self {
        let decoder = DecodeReaderBytesBuilder::new().utf8_passthru(true).build(input);
        Self {
            input: BufReader::with_capacity(READ_BUFFER_BYTES, decoder),
            // A log can have only the driver's kinds. It does not detect loss, so an absent kind may still have occurred.
            header: Header { page_size, requested: Some(Kinds::DRIVER), ..Header::default() },
            stage: Stage::Header,
            log: None,
            has_line: false,
            has_event: false,
            read_byte_count: 0,
        }
    }
}

impl<R: Read + Send> ItemReader for Reader<R> {
    fn read(&mut self) -> Result<Option<Item<'_>>> {
        match self.stage {
            Stage::Header => {
                self.stage = Stage::Lines;
                return Ok(Some(Item::Begin(&self.header)));
            }
            Stage::Lines if !self.has_event && self.read_byte_count > MAX_BYTES_BEFORE_FIRST_EVENT => {
                let message = "not a capture or a rocpd database, and its first 64 MiB hold no event of the driver";
                return Err(Error::Invalid(message.into()));
            }
            Stage::Lines | Stage::OpenSpans => {}
            Stage::Ending if self.has_line && !self.has_event => {
                let message = "not a capture or a rocpd database, and none of its lines is an event of the driver";
                return Err(Error::Invalid(message.into()));
            }
            Stage::Ending => {
                self.stage = Stage::Finished;
                return Ok(Some(Item::End(Ending::Complete)));
            }
            Stage::Finished => return Ok(None),
        }

        let log = self.log.get_or_insert_with(|| Log::new(self.header.page_size, Kinds::DRIVER));
        let mut bytes = if self.stage == Stage::Lines { self.input.fill_buf()? } else { &[] };
        let records = if let length @ 1.. = bytes.len() {
            let records = log.read(&mut bytes);
            let consumed_length = length - bytes.len();
            self.input.consume(consumed_length);
            self.read_byte_count = self.read_byte_count.saturating_add(consumed_length);
            records
        } else {
            let records = log.read_end();
            self.stage = if records.is_empty() { Stage::Ending } else { Stage::OpenSpans };
            records
        };
        let is_event = |record: &Record| !matches!(record, Record::MalformedLine(_) | Record::UnknownLine(_));
        self.has_line |= !records.is_empty();
        self.has_event = self.has_event || records.iter().any(is_event);
        Ok(Some(Item::Records(records)))
    }
}
