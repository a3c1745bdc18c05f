//! A fixed-capacity buffer for one line of any length.

/// Maximum length of an event line, with each run of whitespace counted as one byte. A driver writes at most 96 bytes.
pub(super) const MAX_LINE_BYTES: usize = 128;

#[derive(Debug, Clone)]
pub(super) struct LineBuffer {
    bytes: heapless::Vec<u8, MAX_LINE_BYTES, u8>,
    state: State,
}

/// How much of the line is stored.
#[derive(Debug, Clone, Copy, PartialEq)]
enum State {
    Verbatim,
    /// Runs of whitespace are collapsed to one byte.
    Collapsed,
    /// Only a prefix is stored.
    Truncated,
}

impl LineBuffer {
    pub(super) const fn new() -> Self {
        Self { bytes: heapless::Vec::new(), state: State::Verbatim }
    }

    pub(super) fn as_bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Whether the whole line is stored, except for repeated whitespace.
    pub(super) fn is_complete(&self) -> bool {
        self.state != State::Truncated
    }

    /// Appends `bytes` to the line. The stored bytes do not depend on the chunk boundaries.
    pub(super) fn extend(&mut self, bytes: &[u8]) {
        if self.state == State::Verbatim {
            if self.bytes.extend_from_slice(bytes).is_ok() {
                return;
            }
            self.state = State::Collapsed;
            let stored = core::mem::take(&mut self.bytes);
            self.extend(&stored);
        }
        for &byte in bytes {
            if self.state == State::Truncated {
                break;
            }
            let is_whitespace = byte.is_ascii_whitespace();
            let is_repeated = is_whitespace && self.bytes.last().is_some_and(u8::is_ascii_whitespace);
            if !is_repeated && self.bytes.push(byte).is_err() && !is_whitespace {
                self.state = State::Truncated;
            }
        }
    }

    pub(super) fn clear(&mut self) {
        self.bytes.clear();
        self.state = State::Verbatim;
    }
}
