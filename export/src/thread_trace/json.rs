//! A pull parser for JSON. A trace consists mostly of rows of small integers, which have a fast path.

use std::fmt::Display;

use jiter::{Jiter, JiterError, LinePosition, NumberInt, Peek};

use super::error::Cause;

pub(super) struct JsonReader<'a> {
    bytes: &'a [u8],
    /// The offset in `bytes` at which `parser` starts.
    parser_offset: usize,
    parser: Jiter<'a>,
}

impl<'a> JsonReader<'a> {
    pub(super) fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, parser_offset: 0, parser: Jiter::new(bytes) }
    }

    /// Enters an object and returns its first key.
    pub(super) fn read_first_key(&mut self) -> Result<Option<String>, Cause> {
        self.parser.next_object().map(|key| key.map(Into::into)).map_err(|error| self.convert_error(&error))
    }

    pub(super) fn read_next_key(&mut self) -> Result<Option<String>, Cause> {
        self.parser.next_key().map(|key| key.map(Into::into)).map_err(|error| self.convert_error(&error))
    }

    /// Parses an object. `read` is called with each key and must consume its value.
    pub(super) fn read_object(
        &mut self,
        mut read: impl FnMut(&mut Self, &str) -> Result<(), Cause>,
    ) -> Result<(), Cause> {
        let mut next = self.read_first_key()?;
        while let Some(key) = next {
            read(self, &key)?;
            next = self.read_next_key()?;
        }
        Ok(())
    }

    /// Parses an array of rows. `read` must consume the leading columns of each row.
    pub(super) fn read_rows(&mut self, mut read: impl FnMut(&mut Self) -> Result<(), Cause>) -> Result<(), Cause> {
        self.read_array(|json| json.read_row(&mut read))
    }

    /// Parses an array of rows, and calls `consume` with the first `N` columns of each, which must be integers.
    /// `consume` can reject a row with an error message.
    pub(super) fn read_integer_rows<const N: usize>(
        &mut self,
        mut consume: impl FnMut([i64; N]) -> Result<(), &'static str>,
    ) -> Result<(), Cause> {
        self.read_array(|json| {
            let mut rest = &json.bytes[json.parser_offset + json.parser.current_index()..];
            // A rejected row is parsed again below, so that the error has its position.
            while let Some((columns, after)) = parse_compact_row(rest)
                && consume(columns).is_ok()
            {
                rest = after;
            }
            json.parser_offset = json.bytes.len() - rest.len();
            json.parser = Jiter::new(rest);

            let mut columns = [0; N];
            json.read_row(|json| {
                columns[0] = json.read_integer()?;
                for column in &mut columns[1..] {
                    *column = json.read_next_integer()?;
                }
                Ok(())
            })?;
            consume(columns).map_err(|message| json.create_error(message))
        })
    }

    /// Parses an array, or `null` for an empty one. `read` must consume at least one element per call.
    fn read_array(&mut self, mut read: impl FnMut(&mut Self) -> Result<(), Cause>) -> Result<(), Cause> {
        if self.consume_null()? {
            return Ok(());
        }
        let mut next = self.parser.next_array().map_err(|error| self.convert_error(&error))?;
        while next.is_some() {
            read(self)?;
            next = self.parser.array_step().map_err(|error| self.convert_error(&error))?;
        }
        Ok(())
    }

    /// Parses a row. `read` must consume its leading columns. The rest are skipped, because newer formats add columns.
    pub(super) fn read_row(&mut self, read: impl FnOnce(&mut Self) -> Result<(), Cause>) -> Result<(), Cause> {
        self.parser
            .next_array()
            .map_err(|error| self.convert_error(&error))?
            .ok_or_else(|| self.create_error("a row is empty"))?;
        read(self)?;
        while self.parser.array_step().map_err(|error| self.convert_error(&error))?.is_some() {
            self.skip_value()?;
        }
        Ok(())
    }

    /// Advances to the next column of a row, and parses it as an integer.
    pub(super) fn read_next_integer<T: TryFrom<i64>>(&mut self) -> Result<T, Cause> {
        let peek = self.advance_column()?;
        self.read_peeked_integer(peek)
    }

    pub(super) fn advance_column(&mut self) -> Result<Peek, Cause> {
        self.parser
            .array_step()
            .map_err(|error| self.convert_error(&error))?
            .ok_or_else(|| self.create_error("a row has too few columns"))
    }

    pub(super) fn read_integer<T: TryFrom<i64>>(&mut self) -> Result<T, Cause> {
        let peek = self.peek()?;
        self.read_peeked_integer(peek)
    }

    fn read_peeked_integer<T: TryFrom<i64>>(&mut self, peek: Peek) -> Result<T, Cause> {
        match self.parser.known_int(peek) {
            Ok(NumberInt::Int(integer)) => integer.try_into().ok(),
            #[allow(unreachable_patterns, reason = "another crate can enable jiter's big integers")]
            Ok(_) => None,
            Err(error) => return Err(self.convert_error(&error)),
        }
        .ok_or_else(|| self.create_error("a number is out of range"))
    }

    /// Advances to the next column of a row, and parses it as an unsigned 64-bit integer.
    pub(super) fn read_next_address(&mut self) -> Result<u64, Cause> {
        let peek = self.advance_column()?;
        let address = self.parser.known_number_bytes(peek).map(|digits| str::from_utf8(digits).ok()?.parse().ok());
        address
            .map_err(|error| self.convert_error(&error))?
            .ok_or_else(|| self.create_error("expected an unsigned integer"))
    }

    /// Appends the next string to `text`. `null` is treated as the empty string.
    pub(super) fn append_string(&mut self, text: &mut String) -> Result<(), Cause> {
        if self.consume_null()? {
            return Ok(());
        }
        match self.parser.next_str() {
            Ok(string) => text.push_str(string),
            Err(error) => return Err(self.convert_error(&error)),
        }
        Ok(())
    }

    pub(super) fn skip_value(&mut self) -> Result<(), Cause> {
        self.parser.next_skip().map_err(|error| self.convert_error(&error))
    }

    /// Consumes the next value if it is `null`, and returns whether it was.
    pub(super) fn consume_null(&mut self) -> Result<bool, Cause> {
        if self.peek()? != Peek::Null {
            return Ok(false);
        }
        self.parser.known_null().map(|()| true).map_err(|error| self.convert_error(&error))
    }

    pub(super) fn is_empty_array(&self) -> bool {
        matches!(self.parser.clone().next_array(), Ok(None))
    }

    pub(super) fn peek(&mut self) -> Result<Peek, Cause> {
        self.parser.peek().map_err(|error| self.convert_error(&error))
    }

    /// Checks that only whitespace remains.
    pub(super) fn finish(mut self) -> Result<(), Cause> {
        self.parser.finish().map_err(|error| self.convert_error(&error))
    }

    #[cold]
    fn convert_error(&self, error: &JiterError) -> Cause {
        self.create_error_at(error.index, &error.error_type)
    }

    #[cold]
    fn create_error(&self, message: &str) -> Cause {
        self.create_error_at(self.parser.current_index(), &message)
    }

    fn create_error_at(&self, index: usize, message: &dyn Display) -> Cause {
        let LinePosition { line, column } = LinePosition::find(self.bytes, self.parser_offset + index);
        Cause::Json { message: message.to_string(), line, column }
    }
}

/// Parses a leading `[1,2,3],` without whitespace, as rocprofv3 writes it. This is much faster than the general parser.
#[inline]
fn parse_compact_row<const N: usize>(bytes: &[u8]) -> Option<([i64; N], &[u8])> {
    /// Any number with this many digits fits in an `i64`.
    const MAX_DIGITS: usize = 18;
    let mut columns = [0_i64; N];
    let mut rest = bytes.strip_prefix(b"[")?;
    for (index, column) in columns.iter_mut().enumerate() {
        let mut digits = 0;
        while let digit @ 0..=9 = rest.get(digits)?.wrapping_sub(b'0') {
            *column = column.wrapping_mul(10).wrapping_add(digit.into());
            digits += 1;
        }
        if !(1..=MAX_DIGITS).contains(&digits) || rest[digits] != if index + 1 < N { b',' } else { b']' } {
            return None;
        }
        rest = &rest[digits + 1..];
    }
    Some((columns, rest.strip_prefix(b",")?))
}
