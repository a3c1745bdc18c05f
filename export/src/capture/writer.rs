//! Writes a capture on the caller's thread.

use std::io::Write;

use super::blocks::Blocks;
use crate::{Item, Result, Sink};

const BUFFER_SIZE: usize = 256 << 10;

/// Writes recordings as a capture. It has its own buffer.
#[derive(Debug)]
pub(crate) struct Writer<W> {
    output: W,
    blocks: Blocks,
}

impl<W: Write> Writer<W> {
    pub(crate) fn new(output: W) -> Self {
        Self { output, blocks: Blocks::default() }
    }

    fn push_item(&mut self, item: Item<'_>) -> Result<()> {
        self.blocks.push(item)?;
        if self.blocks.len() >= BUFFER_SIZE {
            self.blocks.write_to(&mut self.output)?;
        }
        Ok(())
    }
}

impl<W: Write> Sink for Writer<W> {
    fn write(&mut self, item: Item<'_>) -> Result<()> {
        let Item::Records(records) = item else { return self.push_item(item) };
        for chunk in records.chunks(1024) {
            self.push_item(Item::Records(chunk))?;
        }
        Ok(())
    }

    fn finish(&mut self) -> Result<()> {
        self.blocks.write_to(&mut self.output)?;
        Ok(self.output.flush()?)
    }
}
