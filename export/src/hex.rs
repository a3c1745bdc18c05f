//! Hexadecimal text without the overhead of `fmt`.

const DIGITS: &[u8; 16] = b"0123456789abcdef";

/// A number in the format `{:#x}`.
pub(crate) struct Hex {
    bytes: [u8; 18],
    start: usize,
}

impl Hex {
    #[inline]
    pub(crate) fn new(value: u64) -> Self {
        let mut bytes = [0; 18];
        bytes[2..].copy_from_slice(&std::array::from_fn::<_, 16, _>(|index| {
            DIGITS[(value >> (60 - 4 * index)) as usize & 15]
        }));
        let start = (value | 1).leading_zeros() as usize / 4;
        bytes[start..][..2].copy_from_slice(b"0x");
        Self { bytes, start }
    }

    #[inline]
    pub(crate) fn as_str(&self) -> &str {
        str::from_utf8(&self.bytes[self.start..]).expect("the digits are ASCII")
    }
}

/// Returns two digits for each of `bytes`.
#[cfg(feature = "rocpd")]
pub(crate) fn encode_bytes(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(2 * bytes.len());
    for byte in bytes {
        text.extend([byte >> 4, byte & 15].map(|digit| char::from(DIGITS[usize::from(digit)])));
    }
    text
}

/// Returns the bytes of `text`, or `None` if it is not an even number of digits.
#[cfg(feature = "rocpd")]
pub(crate) fn decode_bytes(text: &str) -> Option<Vec<u8>> {
    let (pairs, []) = text.as_bytes().as_chunks() else { return None };
    let decode_digit = |digit: u8| char::from(digit).to_digit(16);
    pairs.iter().map(|&[high, low]| Some((decode_digit(high)? << 4 | decode_digit(low)?) as u8)).collect()
}

#[cfg(test)]
#[test]
fn hex_matches_fmt() {
    for value in (0..64).flat_map(|shift| [1 << shift, u64::MAX >> shift, 0xfedc_ba98_7654_3210 >> shift]).chain([0]) {
        assert_eq!(Hex::new(value).as_str(), format!("{value:#x}"));
    }
}
