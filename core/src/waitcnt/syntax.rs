//! Tokenizes assembly statements.

/// Splits `text` into its first word and the trimmed remainder.
pub(super) fn split_first_word(text: &str) -> (&str, &str) {
    let (word, rest) = split_while(text.trim(), |c| !c.is_whitespace());
    (word, rest.trim_start())
}

/// Splits `operands` into operands and modifiers, at commas and whitespace.
pub(super) fn split_operands(operands: &str) -> impl Iterator<Item = &str> {
    operands.split(is_separator).filter(|word| !word.is_empty())
}

pub(super) fn is_separator(c: char) -> bool {
    c == ',' || c.is_whitespace()
}

/// Splits `text` into its leading label or symbol name and the remainder.
pub(super) fn split_symbol(text: &str) -> (&str, &str) {
    split_while(text, |c| c.is_alphanumeric() || matches!(c, '_' | '.' | '$'))
}

/// Splits `text` before the first character for which `predicate` is false. The ASCII prefix is scanned without UTF-8
/// decoding.
#[inline]
pub(super) fn split_while(text: &str, predicate: impl Fn(char) -> bool) -> (&str, &str) {
    let ascii_length = text.bytes().take_while(|&byte| byte.is_ascii() && predicate(byte.into())).count();
    if text.as_bytes().get(ascii_length).is_none_or(u8::is_ascii) {
        return text.split_at(ascii_length);
    }
    text.split_at(text[ascii_length..].find(|c| !predicate(c)).map_or(text.len(), |length| ascii_length + length))
}

/// Parses an integer as LLVM's assembler does: decimal, or with the prefix `0x` (hexadecimal), `0b` (binary) or `0`
/// (octal).
pub(super) fn parse_integer(text: &str) -> Option<i64> {
    let text = text.trim();
    let (sign, digits) = text.strip_prefix('-').map_or((1, text), |digits| (-1, digits));
    let (radix, digits) = match digits.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &digits[2..]),
        [b'0', b'b' | b'B', ..] => (2, &digits[2..]),
        [b'0', _, ..] => (8, digits),
        _ => (10, digits),
    };
    Some((u64::from_str_radix(digits, radix).ok()? as i64).wrapping_mul(sign))
}

pub(super) fn starts_with_any(text: &str, prefixes: &[&str]) -> bool {
    prefixes.iter().any(|prefix| text.starts_with(prefix))
}
