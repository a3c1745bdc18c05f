//! Splits an expression into names, numbers and operators.

/// A token. At the end of the expression, its text is empty.
#[derive(Debug, Clone, Copy)]
pub(super) struct Token<'a> {
    pub(super) text: &'a str,
    /// In bytes from the expression's start.
    pub(super) offset: usize,
}

impl Token<'_> {
    pub(super) fn is_name(&self) -> bool {
        self.text.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
    }

    pub(super) fn parse_number(&self) -> Option<f64> {
        self.text.parse().ok().filter(|number: &f64| number.is_finite())
    }
}

pub(super) struct Lexer<'a> {
    text: &'a str,
    next: Token<'a>,
}

impl<'a> Lexer<'a> {
    pub(super) fn new(text: &'a str) -> Self {
        Self { text, next: read_token(text, 0) }
    }

    pub(super) const fn peek(&self) -> Token<'a> {
        self.next
    }

    pub(super) fn take_token(&mut self) -> Token<'a> {
        let following = read_token(self.text, self.next.offset + self.next.text.len());
        core::mem::replace(&mut self.next, following)
    }

    pub(super) fn take_if_equal(&mut self, text: &str) -> bool {
        let is_next = self.next.text == text;
        if is_next {
            self.take_token();
        }
        is_next
    }
}

fn read_token(text: &str, start: usize) -> Token<'_> {
    let rest = text[start..].trim_start();
    let bytes = rest.as_bytes();
    let find_end =
        |start: usize, predicate: fn(&u8) -> bool| start + bytes[start..].iter().take_while(|b| predicate(b)).count();
    let len = match bytes {
        [] => 0,
        [b'A'..=b'Z' | b'a'..=b'z' | b'_', ..] => {
            let name = find_end(0, |&byte| byte.is_ascii_alphanumeric() || byte == b'_');
            // The `[28]` of `TCC_REQ[28]` is part of the name.
            let index = if bytes.get(name) == Some(&b'[') { find_end(name + 1, u8::is_ascii_digit) } else { name };
            if index > name + 1 && bytes.get(index) == Some(&b']') { index + 1 } else { name }
        }
        [b'0'..=b'9' | b'.', ..] => {
            let number_end = find_end(0, |&byte| byte.is_ascii_alphanumeric() || byte == b'.');
            match bytes[number_end - 1..] {
                [b'e' | b'E', b'+' | b'-', ..] => find_end(number_end + 1, u8::is_ascii_digit),
                _ => number_end,
            }
        }
        _ => rest.chars().next().map_or(0, char::len_utf8),
    };
    Token { text: &rest[..len], offset: text.len() - rest.len() }
}
