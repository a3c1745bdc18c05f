//! The replay of recorded lines.

use alloc::boxed::Box;
use alloc::collections::VecDeque;
use alloc::vec::Vec;

use rocscope_core::backend::MAX_EVENT_BYTES;
use rocscope_core::events::{Dialect, parse_line};
use rocscope_core::record::Origin;
use rocscope_core::{EventMask, GpuId, PageSize, Record};

use crate::Mock;
use crate::timeline::{Action, Step, Track};

struct Replay {
    bytes: Vec<u8>,
    offset: usize,
    gpus: Vec<GpuId>,
    page_size: PageSize,
    /// The offset from a recorded time to the mock's clock.
    time_offset: u64,
    due: u64,
}

fn split_lines(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    bytes.split_inclusive(|&byte| byte == b'\n')
}

fn get_start_time(record: &Record) -> Option<u64> {
    Some(record.times()?.0.0)
}

impl Track for Replay {
    fn generate_steps(&mut self, steps: &mut VecDeque<Step>) {
        let Some(line) = split_lines(&self.bytes[self.offset..]).next() else { return };
        self.offset += line.len();
        let record = parse_line(line, self.page_size, Origin::default());
        let gpu_index =
            self.gpus.iter().position(|&gpu| record.and_then(|record| record.gpu()) == Some(gpu)).unwrap_or(0);
        let formatted = record.and_then(|record| Dialect::AMD.format(&record, self.page_size));
        let events = formatted.map_or(EventMask::empty(), |line| line.id().mask());
        let time = record.as_ref().and_then(get_start_time).map_or(0, |time| time.saturating_add(self.time_offset));
        self.due = self.due.max(time);
        let chunks =
            line.chunks(MAX_EVENT_BYTES).map(|chunk| Action::Recorded { gpu_index, events, bytes: chunk.into() });
        steps.extend(chunks.map(|action| Step { due: self.due, action }));
    }
}

impl Mock {
    /// Plays the driver's lines from a log, byte for byte and at the pace of a [scenario](Self::play).
    ///
    /// A line goes to the streams of its GPU, or of the first if the machine lacks that one. A line that is no event goes to
    /// one stream. The clock jumps to the first line's time if that is later.
    pub fn replay(&self, bytes: impl Into<Vec<u8>>) {
        let (mut bytes, page_size) = (bytes.into(), self.shared.settings.driver.page_size);
        if self.gpus().is_empty() {
            return;
        }
        if !bytes.ends_with(b"\n") {
            bytes.push(b'\n');
        }
        let first_time =
            split_lines(&bytes).find_map(|line| get_start_time(&parse_line(line, page_size, Origin::default())?));
        self.modify_state(|state| {
            state.now = state.now.max(first_time.unwrap_or(0));
            let (time_offset, gpus) = (state.now - first_time.unwrap_or(0), self.gpus().into());
            state.timeline.add_track(Box::new(Replay {
                bytes,
                offset: 0,
                gpus,
                page_size,
                time_offset,
                due: state.now,
            }));
        });
    }
}
