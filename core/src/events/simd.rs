//! Classifies and converts 16 hex digits at a time: with SSE2 on x86-64, and with 64-bit integer arithmetic elsewhere.

#[cfg(not(all(target_arch = "x86_64", target_feature = "sse2")))]
pub(super) use portable::{find_non_digits, parse_hex_digits};
#[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
pub(super) use sse2::{find_non_digits, parse_hex_digits};

#[cfg(any(test, not(all(target_arch = "x86_64", target_feature = "sse2"))))]
mod portable {
    const ONES: u64 = 0x0101_0101_0101_0101;

    #[inline(always)]
    fn split_words(bytes: &[u8; 16]) -> [u64; 2] {
        let value = u128::from_le_bytes(*bytes);
        [value as u64, (value >> 64) as u64]
    }

    /// Returns a mask with one bit set for each byte that is not a lower-case hex digit.
    #[inline(always)]
    pub(in crate::events) fn find_non_digits(bytes: &[u8; 16]) -> u64 {
        let [first, second] = split_words(bytes).map(|word| {
            // The top bit of each byte is cleared, so no addition carries into the next byte.
            let at_least = |min: u8| (word & (0x7f * ONES)) + (0x80 - u64::from(min)) * ONES;
            let digits = (at_least(b'0') & !at_least(b'9' + 1) | at_least(b'a') & !at_least(b'f' + 1)) & !word;
            (!digits & (0x80 * ONES)).wrapping_mul(0x0002_0408_1020_4081) >> 56
        });
        first | second << 8
    }

    /// Parses `bytes` as a 16-digit hex number. A byte that is not a digit affects only its own nibble.
    #[inline(always)]
    pub(in crate::events) fn parse_hex_digits(bytes: &[u8; 16]) -> u64 {
        let [first, second] = split_words(bytes).map(|word| {
            let digits = ((word & (0x0f * ONES)) + (word >> 6 & ONES) * 9) & (0x0f * ONES);
            let pairs = (digits << 4 | digits >> 8) & 0x00ff_00ff_00ff_00ff;
            let quads = (pairs << 8 | pairs >> 16) & 0x0000_ffff_0000_ffff;
            (quads << 16 | quads >> 32) & 0xffff_ffff
        });
        first << 32 | second
    }
}

#[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
#[allow(unsafe_code, reason = "the intrinsics take values, not pointers")]
mod sse2 {
    use core::arch::x86_64::*;

    #[inline(always)]
    pub(in crate::events) fn find_non_digits(bytes: &[u8; 16]) -> u64 {
        let bytes: __m128i = bytemuck::cast(*bytes);
        // SAFETY: the module is compiled only where SSE2 is enabled.
        unsafe {
            // Shifts the range to start at `i8::MIN`, so that one signed comparison tests both bounds.
            let is_outside = |min: u8, count: i8| {
                let shifted = _mm_add_epi8(bytes, _mm_set1_epi8((0x80 - min) as i8));
                _mm_cmpgt_epi8(shifted, _mm_set1_epi8(i8::MIN + count - 1))
            };
            u64::from(_mm_movemask_epi8(_mm_and_si128(is_outside(b'0', 10), is_outside(b'a', 6))) as u32)
        }
    }

    #[inline(always)]
    pub(in crate::events) fn parse_hex_digits(bytes: &[u8; 16]) -> u64 {
        let bytes: __m128i = bytemuck::cast(*bytes);
        // SAFETY: the module is compiled only where SSE2 is enabled.
        unsafe {
            // The minimum is the digit's value: for a decimal digit `as_letter` wraps around, and for a letter
            // `as_decimal` is larger.
            let as_decimal = _mm_sub_epi8(bytes, _mm_set1_epi8(b'0' as i8));
            let as_letter = _mm_sub_epi8(bytes, _mm_set1_epi8(b'a' as i8 - 10));
            let digits = _mm_and_si128(_mm_min_epu8(as_decimal, as_letter), _mm_set1_epi8(0x0f));
            let pairs = _mm_srli_epi16::<8>(_mm_mullo_epi16(digits, _mm_set1_epi16(0x1001)));
            (_mm_cvtsi128_si64(_mm_packus_epi16(pairs, pairs)) as u64).swap_bytes()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_byte_at_every_index_matches_the_standard_library() {
        const DIGITS: [u8; 16] = *b"f0e1d2c3b4a59687";
        for (index, byte) in (0..16).flat_map(|index| (0..=u8::MAX).map(move |byte| (index, byte))) {
            let mut bytes = DIGITS;
            bytes[index] = byte;
            let is_digit = byte.is_ascii_hexdigit() && !byte.is_ascii_uppercase();
            assert_eq!(
                [find_non_digits(&bytes), portable::find_non_digits(&bytes)],
                [u64::from(!is_digit) << index; 2],
                "{bytes:?}"
            );

            let (text, ignored_bits) = if is_digit { (bytes, 0) } else { (DIGITS, 0xf << (60 - 4 * index)) };
            let expected = u64::from_str_radix(str::from_utf8(&text).unwrap(), 16).unwrap();
            assert_eq!(
                [parse_hex_digits(&bytes) | ignored_bits, portable::parse_hex_digits(&bytes) | ignored_bits],
                [expected | ignored_bits; 2]
            );
        }
    }
}
