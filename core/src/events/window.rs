//! The fast path, for lines in the exact format that drivers write.
//!
//! One pass over a line builds a bit mask of its non-digit bytes, and each number is then converted with no per-digit
//! loop. Any other line is rejected here, and parsed with the same grammar by
//! [`ByteScanner`](super::scan::ByteScanner).

use super::grammar::{self, EventSink};
use super::id::EventId;
use super::scan::Scanner;
use super::simd;
use crate::{PageSize, Timestamp};

/// The number of bytes that must be readable from the start of a line, regardless of the line's length.
pub(super) const WINDOW_BYTES: usize = 160;

const ID_BYTES: usize = 2;

/// Parses the line at the start of `bytes`, if it is a unified-memory event. Returns its timestamp and its length in
/// bytes.
#[inline(always)]
pub(super) fn parse_window(
    bytes: &[u8; WINDOW_BYTES],
    page_size: PageSize,
    sink: &mut impl EventSink,
) -> Option<(Timestamp, usize)> {
    let id = match bytes[..ID_BYTES] {
        [digit, b' '] => EventId(HEX_DIGIT_VALUES[usize::from(digit)].into()),
        _ => return None,
    };
    let mut window = WindowScanner { bytes, position: ID_BYTES, non_digit_mask: 0 };
    window.classify_blocks::<4>()?;
    let time = grammar::parse_uvm_event(id, &mut window, page_size, sink)?;
    Some((time, window.position + 1))
}

/// Maps a hex digit to its value. A branch between decimal digits and letters would often be mispredicted.
static HEX_DIGIT_VALUES: [u8; 256] = {
    let mut values = [0; 256];
    let mut id = 0;
    while id < 16 {
        values[b"0123456789abcdef"[id] as usize] = id as u8;
        id += 1;
    }
    values
};

struct WindowScanner<'a> {
    bytes: &'a [u8; WINDOW_BYTES],
    position: usize,
    /// Bit `n` is set if the byte at `position + n` is known not to be a hex digit.
    non_digit_mask: u64,
}

impl<'a> WindowScanner<'a> {
    #[inline(always)]
    fn peek<const N: usize>(&self, offset: usize) -> Option<&'a [u8; N]> {
        self.bytes.get(self.position + offset..)?.first_chunk()
    }

    #[inline(always)]
    fn classify_blocks<const BLOCK_COUNT: usize>(&mut self) -> Option<()> {
        self.non_digit_mask = 0;
        for block in 0..BLOCK_COUNT {
            self.non_digit_mask |= simd::find_non_digits(self.peek(16 * block)?) << (16 * block);
        }
        Some(())
    }

    #[inline(always)]
    fn skip(&mut self, count: usize) {
        self.position += count;
        self.non_digit_mask >>= count;
    }

    /// Returns the number of hex digits at `position`, if it is between 1 and `max_digits`.
    #[inline(always)]
    fn count_digits(&self, max_digits: usize) -> Option<usize> {
        let count = self.non_digit_mask.trailing_zeros() as usize;
        (1..=max_digits).contains(&count).then_some(count)
    }

    #[inline(always)]
    fn parse_hex_digits(&mut self, max_digits: usize) -> Option<u64> {
        let count = self.count_digits(max_digits)?;
        let value = simd::parse_hex_digits(self.peek(0)?) >> (64 - 4 * count);
        self.skip(count);
        Some(value)
    }

    /// Consumes `count` hex digits, between 1 and 8, and returns their decimal value. Fails if any of them is a letter.
    #[inline(always)]
    fn parse_decimal_digits(&mut self, count: usize) -> Option<u64> {
        let word = u64::from_le_bytes(*self.peek(0)?) << (64 - 8 * count);
        if word & 0x4040_4040_4040_4040 != 0 {
            return None;
        }
        self.skip(count);
        let pairs = (word & 0x0f0f_0f0f_0f0f_0f0f).wrapping_mul(10 << 8 | 1) >> 8;
        let quads = (pairs & 0x00ff_00ff_00ff_00ff).wrapping_mul(100 << 16 | 1) >> 16;
        Some((quads & 0x0000_ffff_0000_ffff).wrapping_mul(10_000 << 32 | 1) >> 32)
    }
}

impl Scanner for WindowScanner<'_> {
    #[inline(always)]
    fn parse_decimal(&mut self) -> Option<u64> {
        const EIGHT_DIGITS: u64 = 100_000_000;
        Some(match self.count_digits(19)? {
            count @ 9..=16 => self.parse_decimal_digits(count - 8)? * EIGHT_DIGITS + self.parse_decimal_digits(8)?,
            count @ 17.. => {
                (self.parse_decimal_digits(count - 16)? * EIGHT_DIGITS + self.parse_decimal_digits(8)?) * EIGHT_DIGITS
                    + self.parse_decimal_digits(8)?
            }
            count => self.parse_decimal_digits(count)?,
        })
    }

    #[inline(always)]
    fn parse_decimal_u32(&mut self) -> Option<u32> {
        self.parse_decimal_digits(self.count_digits(8)?).map(|value| value as u32)
    }

    #[inline(always)]
    fn parse_code(&mut self) -> Option<u32> {
        if let [digit @ b'0'..=b'9', 0..b'0'] = *self.peek(0)? {
            self.skip(1);
            return Some(u32::from(digit - b'0'));
        }
        self.classify_blocks::<1>()?;
        self.parse_decimal_u32()
    }

    #[inline(always)]
    fn parse_hex(&mut self) -> Option<u64> {
        self.parse_hex_digits(16)
    }

    #[inline(always)]
    fn parse_hex_u32(&mut self) -> Option<u32> {
        self.parse_hex_digits(8).map(|value| value as u32)
    }

    #[inline(always)]
    fn expect_literal<const N: usize>(&mut self, text: &[u8; N]) -> Option<()> {
        if self.peek(0)? != text {
            return None;
        }
        self.skip(N);
        Some(())
    }

    #[inline(always)]
    fn parse_last_byte(&mut self) -> Option<u8> {
        let [byte] = *self.peek(0)?;
        self.skip(1);
        self.expect_end().and(Some(byte))
    }

    /// Leaves `position` at the newline.
    #[inline(always)]
    fn is_at_end(&mut self) -> bool {
        self.peek(0) == Some(b"\n") || self.peek(0) == Some(b"\r\n") && self.expect_literal(b"\r").is_some()
    }

    #[inline(always)]
    fn extend_lookahead(&mut self) -> Option<()> {
        self.classify_blocks::<2>()
    }
}
