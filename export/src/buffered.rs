//! The output buffer of the Perfetto and JSON Lines writers.

use std::io::{self, Write};

/// The size in bytes at which the buffer is flushed. It amortizes the system calls and fits in the L2 cache.
const FLUSH_THRESHOLD: usize = 128 << 10;

#[derive(Debug)]
pub(crate) struct Buffered<W> {
    pub(crate) bytes: Vec<u8>,
    output: W,
}

impl<W: Write> Buffered<W> {
    pub(crate) fn new(output: W) -> Self {
        Self { bytes: Vec::new(), output }
    }

    /// Flushes the buffer if it has reached `FLUSH_THRESHOLD`. Call it between records.
    #[inline]
    pub(crate) fn write_if_full(&mut self) -> io::Result<()> {
        if self.bytes.len() < FLUSH_THRESHOLD { Ok(()) } else { self.flush() }
    }

    pub(crate) fn flush(&mut self) -> io::Result<()> {
        let result = self.output.write_all(&self.bytes);
        self.bytes.clear();
        result?;
        self.output.flush()
    }
}
