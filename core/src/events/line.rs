//! Parses one complete line of any kind, either in the driver's exact format or as modified by an editor.

use super::grammar;
use super::id::EventId;
use super::line_buffer::{LineBuffer, MAX_LINE_BYTES};
use super::scan::{ByteScanner, Scanner};

use crate::record::{MalformedLine, Origin, Phase, Process, Reset, Throttle, UnknownLine, VmFault};
use crate::{PageSize, Pid, Record, Text, Tid};

const ESCAPE: u8 = 0x1b;

/// Parses `line` without pairing it. Returns `None` if it is blank.
///
/// A line that is not an event yields [`Record::UnknownLine`] or [`Record::MalformedLine`]. An `origin` with no GPU
/// denotes a saved log, where whitespace around a task name or a reset cause is trimmed.
///
/// ```
/// use rocscope_core::events::parse_line;
/// use rocscope_core::record::Origin;
/// use rocscope_core::{Kind, PageSize};
///
/// let parse = |line: &str| parse_line(line.as_bytes(), PageSize::DEFAULT, Origin::default());
/// assert_eq!(parse("b 17 -42 @7f000(2) b3a7 1\n").unwrap().value(), Some(8192));
/// assert_eq!(parse("b 17 -42").unwrap().kind(), Kind::MalformedLine);
/// assert_eq!(parse(" \r\n"), None);
/// ```
pub fn parse_line(line: &[u8], page_size: PageSize, origin: Origin) -> Option<Record> {
    let mut buffer = LineBuffer::new();
    buffer.extend(line.strip_suffix(b"\n").unwrap_or(line));
    parse_buffered_line(&buffer, page_size, origin)
}

pub(super) fn parse_buffered_line(buffer: &LineBuffer, page_size: PageSize, origin: Origin) -> Option<Record> {
    let parse = |line| parse_plain_line(line, buffer.is_complete(), page_size, origin);
    let line = buffer.as_bytes().strip_prefix("\u{feff}".as_bytes()).unwrap_or(buffer.as_bytes());
    let record = parse(line)?;
    if let Record::MalformedLine(_) = record
        && line.iter().any(|byte| *byte == ESCAPE || !byte.is_ascii())
    {
        let plain = strip_decorations(line);
        return parse(&plain).map(|reparsed| if let Record::MalformedLine(_) = reparsed { record } else { reparsed });
    }
    Some(record)
}

/// If `is_complete` is `false`, the line was truncated, and is never parsed as an event.
fn parse_plain_line(line: &[u8], is_complete: bool, page_size: PageSize, origin: Origin) -> Option<Record> {
    let line = line.trim_ascii_start();
    if line.is_empty() && is_complete {
        return None;
    }
    let get_text = || Text::new(line.trim_ascii_end());
    let record = match split_number(line, b' ').map(|(id, rest)| (EventId(id), rest)) {
        Some((id, _)) if id.mask().is_empty() => Some(UnknownLine { origin, id: id.0, text: get_text() }.into()),
        Some((id, rest)) if is_complete => parse_numeric_event(id, rest, page_size, origin)
            .or_else(|| parse_numeric_event(id, &normalize_line(rest)?, page_size, origin))
            .or_else(|| parse_text_event(id, rest.trim_ascii_start(), origin)),
        _ => None,
    };
    Some(record.unwrap_or_else(|| MalformedLine { origin, text: get_text() }.into()))
}

/// Parses an event whose fields are all numeric.
fn parse_numeric_event(id: EventId, rest: &[u8], page_size: PageSize, origin: Origin) -> Option<Record> {
    let scanner = &mut ByteScanner(rest);
    match id {
        // One driver patch reports dropped events with the ID that Linux uses for a process start.
        EventId::DROPPED_EVENTS | EventId::PROCESS_START => grammar::parse_dropped(scanner).map(Record::from),
        EventId::THERMAL_THROTTLE => {
            grammar::parse_throttle(scanner).map(|(reasons, count)| Throttle { origin, reasons, count }.into())
        }
        _ => {
            let mut record = Record::EMPTY;
            grammar::parse_uvm_event(id, scanner, page_size, &mut record)?;
            Some(record)
        }
    }
}

/// Parses an event that has one number followed by free text.
fn parse_text_event(id: EventId, rest: &[u8], origin: Origin) -> Option<Record> {
    let (number, text) = split_number(rest, if id == EventId::VM_FAULT { b':' } else { b' ' })?;
    let text = if origin.gpu.is_some() { text } else { text.trim_ascii() };
    let create_reset = |phase| Reset { origin, phase, sequence: number, cause: Text::new(text) }.into();
    let create_process = |phase| Process { origin, phase, pid: Pid(number), task: Text::new(text) }.into();
    Some(match id {
        EventId::VM_FAULT => VmFault { origin, tid: Tid(number), task: Text::new(text) }.into(),
        EventId::PRE_RESET => create_reset(Phase::Start),
        EventId::POST_RESET => create_reset(Phase::End),
        EventId::PROCESS_START => create_process(Phase::Start),
        EventId::PROCESS_END => create_process(Phase::End),
        _ => return None,
    })
}

/// Splits `text` into a hex number and the bytes after `separator`. A space as `separator` matches any whitespace byte
/// or the end of the line.
fn split_number(text: &[u8], separator: u8) -> Option<(u32, &[u8])> {
    let mut scanner = ByteScanner(text);
    let number = scanner.parse_hex_u32()?;
    match (separator, scanner.0) {
        (b' ', []) => Some((number, &[])),
        (b' ', [byte, rest @ ..]) if byte.is_ascii_whitespace() => Some((number, rest)),
        (b' ', _) => None,
        (_, rest) => Some((number, rest.trim_ascii_start().strip_prefix(&[separator])?)),
    }
}

/// Converts a numeric line to the driver's spacing and letter case.
#[cold]
fn normalize_line(text: &[u8]) -> Option<heapless::Vec<u8, MAX_LINE_BYTES>> {
    let mut normalized = heapless::Vec::new();
    for word in text.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty()) {
        let is_suffix = matches!(word, [b'(' | b')' | b':', ..] | [b'-', b'>', ..]);
        if !is_suffix && !matches!(normalized.last(), None | Some(b'@' | b'(' | b':' | b'-' | b'>')) {
            normalized.push(b' ').ok()?;
        }
        for byte in word {
            normalized
                .push(if byte.is_ascii_hexdigit() { byte.to_ascii_lowercase() } else { byte.to_ascii_uppercase() })
                .ok()?;
        }
    }
    Some(normalized)
}

/// Removes byte order marks and ANSI escape sequences, and replaces no-break spaces with spaces. Editors, web pages and
/// terminals insert them.
#[cold]
fn strip_decorations(mut text: &[u8]) -> heapless::Vec<u8, MAX_LINE_BYTES> {
    let mut plain = heapless::Vec::new();
    loop {
        match text {
            [0xef, 0xbb, 0xbf, rest @ ..] => text = rest,
            [0xc2, 0xa0, rest @ ..] => {
                plain.extend(*b" ");
                text = rest;
            }
            [ESCAPE, b'[', rest @ ..] => {
                let Some(end) = rest.iter().position(u8::is_ascii_alphabetic) else { return plain };
                text = &rest[end + 1..];
            }
            [byte, rest @ ..] => {
                plain.extend([*byte]);
                text = rest;
            }
            [] => return plain,
        }
    }
}
