//! The packets and the output buffer that count a set of events on any queue of one GPU.

use std::collections::BTreeMap;
use std::sync::Arc;

use rocscope_core::counters::{Block, GpuShape, HardwareEvent, ProfilePackets};
use rocscope_core::{Error, ErrorKind, Result};

use super::aqlprofile::{Builder, Program};
use super::layout::Layout;
use super::runtime::{Runtime, Signal};

#[derive(Debug)]
pub(crate) struct Profile {
    pub program: Program,
    /// The maximum register value for each word of a reading.
    pub limits: Vec<u64>,
    layout: Layout,
    /// The completion signal for a caller that submits the packets itself.
    signal: Signal,
}

impl Profile {
    /// `events` must have passed `shape.check`.
    pub(crate) fn new(
        runtime: &Arc<Runtime>,
        builder: &Builder,
        shape: &GpuShape,
        events: &[HardwareEvent],
    ) -> Result<Self> {
        let translate_event = |&event| Ok((event, builder.translate_event(event, shape.arch())?));
        let translated: BTreeMap<_, _> = events.iter().map(translate_event).collect::<Result<_>>()?;
        // The library's commands always read these blocks first, but the v2 API decodes in the order of `events`.
        let mut ordered_events = events.to_vec();
        ordered_events.sort_by_key(|event| !matches!(event.block, Block::Atc | Block::Rpb | Block::Sdma));
        let program =
            builder.build_program(&ordered_events.iter().map(|event| translated[event]).collect::<Vec<_>>())?;

        let list_word_events = || shape.words(events).map(|(event, _)| event);
        let layout =
            Layout::new(list_word_events().map(|event| translated[&event]), &program.samples, program.output.size / 8)?;
        let is_saturating = |event: HardwareEvent| shape.block(event.block).is_some_and(|block| block.saturates);
        let limits =
            list_word_events().map(|event| if is_saturating(event) { u32::MAX.into() } else { u64::MAX }).collect();
        Ok(Self { program, limits, layout, signal: Signal::new(runtime, 1)? })
    }

    /// Returns the prefix of `words` that a reading fills.
    pub(crate) fn get_reading_slice<'a>(&self, words: &'a mut [u64]) -> Result<&'a mut [u64]> {
        let (length, word_count) = (words.len(), self.limits.len());
        words.get_mut(..word_count).ok_or_else(|| {
            let message = format!("`words` has length {length}, expected at least {word_count}");
            Error::from(ErrorKind::InvalidArgument).with_message(message)
        })
    }

    /// Copies the reading that the GPU wrote last to `words`.
    pub(crate) fn copy_output(&self, words: &mut [u64]) -> Result<()> {
        let mut remaining = self.get_reading_slice(words)?;
        for range in &self.layout.0 {
            let (destination, tail) = remaining.split_at_mut(range.len());
            self.program.output.read_words(range.start, destination);
            remaining = tail;
        }
        Ok(())
    }

    /// The start packet also enables counting on the queue that runs it.
    pub(crate) fn get_packets(&self) -> ProfilePackets {
        let Program { start, read, stop, .. } = self.program;
        ProfilePackets {
            start: start.to_bytes(),
            read: read.unwrap_or(stop).to_bytes(),
            stop: stop.to_bytes(),
            completion_signal: self.signal.handle.0,
        }
    }
}
