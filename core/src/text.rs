//! Untrusted text, which can contain arbitrary bytes.

use core::fmt::{self, Write};

/// Up to `N` bytes, at most 255, stored inline. They need not be UTF-8: a task's name can contain any bytes.
///
/// It displays with `U+FFFD` for invalid sequences. Wrap it in [`Printable`] for a terminal.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Text<const N: usize> {
    bytes: [u8; N],
    len: u8,
}

impl<const N: usize> Text<N> {
    /// Stores the first `N` bytes of `text`.
    pub const fn new(text: &[u8]) -> Self {
        const { assert!(N <= u8::MAX as usize) };
        let len = if text.len() < N { text.len() } else { N };
        let mut bytes = [0; N];
        bytes.split_at_mut(len).0.copy_from_slice(text.split_at(len).0);
        Self { bytes, len: len as u8 }
    }

    /// Returns the stored bytes.
    pub const fn as_bytes(&self) -> &[u8] {
        self.bytes.split_at(self.len as usize).0
    }

    /// Returns whether there are no bytes.
    pub const fn is_empty(&self) -> bool {
        self.len == 0
    }
}

impl<const N: usize> Default for Text<N> {
    fn default() -> Self {
        Self::new(b"")
    }
}

impl<const N: usize> From<&str> for Text<N> {
    fn from(text: &str) -> Self {
        Self::new(text.as_bytes())
    }
}

impl<const N: usize> fmt::Display for Text<N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Ok(text) = str::from_utf8(self.as_bytes()) {
            return f.pad(text);
        }
        for chunk in self.as_bytes().utf8_chunks() {
            f.write_str(chunk.valid())?;
            if !chunk.invalid().is_empty() {
                f.write_char(char::REPLACEMENT_CHARACTER)?;
            }
        }
        Ok(())
    }
}

impl<const N: usize> fmt::Debug for Text<N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\"{}\"", self.as_bytes().escape_ascii())
    }
}

/// Displays a value with its control characters escaped, so that a terminal does not interpret them.
///
/// ```
/// use rocscope_core::Printable;
///
/// assert_eq!(Printable("café\x1b[2J\n").to_string(), r"café\u{1b}[2J\n");
/// ```
#[derive(Debug, Clone, Copy)]
pub struct Printable<T>(pub T);

impl<T: fmt::Display> Printable<T> {
    /// Escapes every control character except the line feed.
    pub fn keeping_newlines(self) -> impl fmt::Display {
        Escaped { value: self.0, keep_newlines: true }
    }
}

impl<T: fmt::Display> fmt::Display for Printable<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_padded(f, format_args!("{}", Escaped { value: &self.0, keep_newlines: false }))
    }
}

struct Escaped<T> {
    value: T,
    keep_newlines: bool,
}

impl<T: fmt::Display> fmt::Display for Escaped<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut escape = CharacterWriter(|character: char| {
            let reorders_text = matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
            if reorders_text || (character.is_control() && !(self.keep_newlines && character == '\n')) {
                write!(f, "{}", character.escape_default())
            } else {
                f.write_char(character)
            }
        });
        write!(escape, "{}", self.value)
    }
}

struct CharacterWriter<F>(F);

impl<F: FnMut(char) -> fmt::Result> Write for CharacterWriter<F> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        for character in text.chars() {
            (self.0)(character)?;
        }
        Ok(())
    }
}

/// Writes `text` at the formatter's width and alignment, with no buffer.
pub(crate) fn write_padded(f: &mut fmt::Formatter<'_>, text: fmt::Arguments<'_>) -> fmt::Result {
    let Some(mut padding) = f.width() else { return f.write_fmt(text) };
    let count = |_| {
        padding = padding.saturating_sub(1);
        Ok(())
    };
    CharacterWriter(count).write_fmt(text)?;
    let before = match f.align() {
        Some(fmt::Alignment::Right) => padding,
        Some(fmt::Alignment::Center) => padding / 2,
        _ => 0,
    };
    write!(f, "{:before$}{text}{:after$}", "", "", after = padding - before)
}

#[cfg(feature = "serde")]
mod serialization {
    use core::fmt;

    use serde::de::{Error, SeqAccess, Visitor};
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    use super::Text;

    impl<const N: usize> Serialize for Text<N> {
        fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
            match str::from_utf8(self.as_bytes()) {
                Ok(text) if serializer.is_human_readable() => serializer.serialize_str(text),
                _ => serializer.serialize_bytes(self.as_bytes()),
            }
        }
    }

    impl<'de, const N: usize> Deserialize<'de> for Text<N> {
        fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
            if deserializer.is_human_readable() {
                deserializer.deserialize_any(TextVisitor)
            } else {
                deserializer.deserialize_bytes(TextVisitor)
            }
        }
    }

    struct TextVisitor<const N: usize>;

    impl<'de, const N: usize> Visitor<'de> for TextVisitor<N> {
        type Value = Text<N>;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            write!(f, "at most {N} bytes of text")
        }

        fn visit_str<E: Error>(self, text: &str) -> Result<Text<N>, E> {
            self.visit_bytes(text.as_bytes())
        }

        fn visit_bytes<E: Error>(self, bytes: &[u8]) -> Result<Text<N>, E> {
            if bytes.len() > N { Err(E::invalid_length(bytes.len(), &self)) } else { Ok(Text::new(bytes)) }
        }

        fn visit_seq<A: SeqAccess<'de>>(self, mut sequence: A) -> Result<Text<N>, A::Error> {
            let mut bytes = heapless::Vec::<u8, N>::new();
            while let Some(byte) = sequence.next_element()? {
                bytes.push(byte).map_err(|_| A::Error::invalid_length(N + 1, &self))?;
            }
            Ok(Text::new(&bytes))
        }
    }
}
