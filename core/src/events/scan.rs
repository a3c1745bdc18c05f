//! Tokenizes the fields of a line from left to right.

/// The tokens of the grammar. A failed `expect_literal` consumes nothing.
pub(super) trait Scanner {
    /// Consumes a decimal number.
    fn parse_decimal(&mut self) -> Option<u64>;

    /// Consumes a hex number.
    fn parse_hex(&mut self) -> Option<u64>;

    /// Consumes exactly `text`, which must contain no digit.
    fn expect_literal<const N: usize>(&mut self, text: &[u8; N]) -> Option<()>;

    /// Consumes the rest of the line, if it is exactly one byte.
    fn parse_last_byte(&mut self) -> Option<u8>;

    /// Whether the whole line has been consumed.
    fn is_at_end(&mut self) -> bool;

    /// Consumes a decimal number that fits in 32 bits.
    #[inline(always)]
    fn parse_decimal_u32(&mut self) -> Option<u32> {
        self.parse_decimal()?.try_into().ok()
    }

    /// Consumes a trigger or error code: a 32-bit decimal number that nearly always has one digit.
    #[inline(always)]
    fn parse_code(&mut self) -> Option<u32> {
        self.parse_decimal_u32()
    }

    /// Prepares for two more numbers that can be beyond the first 64 bytes of the line.
    #[inline(always)]
    fn extend_lookahead(&mut self) -> Option<()> {
        Some(())
    }

    /// Consumes a hex number that fits in 32 bits.
    #[inline(always)]
    fn parse_hex_u32(&mut self) -> Option<u32> {
        self.parse_hex()?.try_into().ok()
    }

    /// Succeeds only at the end of the line.
    #[inline(always)]
    fn expect_end(&mut self) -> Option<()> {
        self.is_at_end().then_some(())
    }
}

/// The slow path. It scans one byte at a time, so it accepts numbers with any number of digits.
pub(super) struct ByteScanner<'a>(pub(super) &'a [u8]);

impl ByteScanner<'_> {
    fn parse_number(&mut self, radix: u32) -> Option<u64> {
        let to_digit = |byte: &u8| char::from(*byte).to_digit(radix);
        let mut value = u64::from(to_digit(self.0.split_off_first()?)?);
        while let Some(digit) = self.0.first().and_then(to_digit) {
            value = value.checked_mul(radix.into())?.checked_add(digit.into())?;
            self.0 = &self.0[1..];
        }
        Some(value)
    }
}

impl Scanner for ByteScanner<'_> {
    fn parse_decimal(&mut self) -> Option<u64> {
        self.parse_number(10)
    }

    fn parse_hex(&mut self) -> Option<u64> {
        self.parse_number(16)
    }

    fn expect_literal<const N: usize>(&mut self, text: &[u8; N]) -> Option<()> {
        self.0 = self.0.strip_prefix(text)?;
        Some(())
    }

    fn parse_last_byte(&mut self) -> Option<u8> {
        if let [byte] = *self.0 { Some(byte) } else { None }
    }

    fn is_at_end(&mut self) -> bool {
        self.0.is_empty()
    }
}
