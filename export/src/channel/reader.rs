//! The recording process's end of a channel. No value in the shared memory is trusted.

use std::fs::File;
use std::ops::ControlFlow;
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::Duration;
use std::{io, mem, thread};

use rocscope_core::record::{Loss, LossCause, Origin, RawRecord};
use rocscope_core::{Record, Symbols};

use super::handshake::receive_greeting;
use super::layout::{
    DEPENDENCY_TAG, Dependency, Fragment, MAX_METADATA_BYTES, Metadata, Padded, RECORD_RING_COUNT, RING_COUNT,
};
use super::mapping::SharedMapping;
use crate::capture::{Recorder, count_accounted_kernels};
use crate::{Header, Result};

/// Maximum time for which [`Reader::copy_to`] leaves a record in the shared memory.
const READ_INTERVAL: Duration = Duration::from_millis(100);

/// Reads what a [`Writer`](super::Writer) in another process writes.
///
/// It adds a loss record for records that were discarded or are corrupt, and at the end for unfinished kernels and
/// open ranges. It has one thread, which sleeps until the writer's memory is unmapped. Do not use it in a forked child.
#[derive(Debug)]
pub struct Reader {
    shared: Arc<Shared>,
    /// The number of slots that have been read from each ring.
    positions: [u64; RING_COUNT],
    /// For each metadata ring, the fragments so far of an incomplete item.
    partial_metadata: [Vec<u8>; RING_COUNT - RECORD_RING_COUNT],
    batch: Batch,
    observed_request_count: u32,
    accounted_kernel_count: u64,
    reported_discard_count: u64,
    corrupt_slot_count: u64,
    is_finished: bool,
}

#[derive(Debug)]
struct Shared {
    mapping: SharedMapping,
    is_writer_unmapped: AtomicBool,
}

/// What was written between two reads.
#[derive(Debug, Default)]
pub(super) struct Batch {
    /// New symbols. With those of earlier batches, they name all of `records`.
    pub(super) symbols: Symbols,
    /// The records.
    pub(super) records: Vec<Record>,
    /// The texts of [`Writer::write_message`](super::Writer::write_message).
    pub(super) messages: Vec<String>,
}

impl Reader {
    /// Waits for a [`Writer`](super::Writer) to connect at the other end of `socket`, and returns its header too.
    pub fn accept(socket: &UnixStream) -> Result<(Self, Header)> {
        let (header, file) = receive_greeting(socket)?;
        Ok((Self::open(file)?, header))
    }

    pub(super) fn open(writer_file: File) -> io::Result<Self> {
        // The writer's lock belongs to the open file description of `writer_file`, so the reader needs its own.
        let file = File::options().read(true).write(true).open(format!("/proc/self/fd/{}", writer_file.as_raw_fd()))?;
        drop(writer_file);
        let shared = Arc::new(Shared { mapping: SharedMapping::map_file(&file)?, is_writer_unmapped: false.into() });
        let weak_shared = Arc::downgrade(&shared);
        thread::Builder::new().name("rocscope-watch".into()).spawn(move || {
            while file.lock().is_err_and(|error| error.kind() == io::ErrorKind::Interrupted) {}
            if let Some(shared) = weak_shared.upgrade() {
                shared.is_writer_unmapped.store(true, Release);
                shared.mapping.get_control().read_request.notify_all();
            }
        })?;
        Ok(Self {
            shared,
            positions: [0; RING_COUNT],
            partial_metadata: Default::default(),
            batch: Batch::default(),
            observed_request_count: 0,
            accounted_kernel_count: 0,
            reported_discard_count: 0,
            corrupt_slot_count: 0,
            is_finished: false,
        })
    }

    /// Adds the symbols and the records to `recorder` until the writer ends.
    ///
    /// `on_messages` is called after each read, at least every 100 ms, with the new texts of
    /// [`Writer::write_message`](super::Writer::write_message). It can return `Break` to end the recording after one
    /// more read.
    ///
    /// # Errors
    /// The first error of `recorder`. Reading continues after it, so that the writer does not wait for free slots.
    pub fn copy_to(
        mut self,
        recorder: &Recorder,
        mut on_messages: impl FnMut(&[String]) -> ControlFlow<()>,
    ) -> Result<()> {
        let mut result = Ok(());
        while let Some(batch) = self.read_batch(READ_INTERVAL) {
            result = result.and(recorder.symbols(&batch.symbols)).and(recorder.records(&batch.records));
            if on_messages(&batch.messages).is_break() {
                self.close();
            }
        }
        result
    }

    /// Waits until the shared memory fills up, the recording ends or `timeout` expires, and returns what has been
    /// written, which may be nothing. Returns `None` after the last batch.
    pub(super) fn read_batch(&mut self, timeout: Duration) -> Option<&Batch> {
        if self.is_finished {
            return None;
        }
        let shared = Arc::clone(&self.shared);
        let control = shared.mapping.get_control();
        let is_ended = || control.is_closed.load(Acquire) != 0 || shared.is_writer_unmapped.load(Acquire);
        if !is_ended() {
            control.read_request.wait_for_change(self.observed_request_count, timeout);
        }
        self.observed_request_count = control.read_request.0.load(Acquire);
        self.is_finished = is_ended();

        self.batch.symbols.clear();
        self.batch.records.clear();
        self.batch.messages.clear();
        let start_positions = self.positions;
        let mut pass = ReadPass { start_positions, is_ring_active: [false; RECORD_RING_COUNT] };
        for ring_index in 0..RECORD_RING_COUNT {
            self.read_records(ring_index, u64::MAX, &mut pass);
        }
        // The metadata is read last, so that it includes the symbol of each record that has been read.
        for ring_index in RECORD_RING_COUNT..RING_COUNT {
            self.read_metadata(ring_index);
        }
        for (tail, &position) in control.tails.iter().zip(&self.positions) {
            tail.store(position, Release);
        }
        if self.positions != start_positions {
            control.read_progress.notify_all();
        }
        self.append_losses();
        Some(&self.batch)
    }

    /// Ends the recording from this side: the next batch is the last.
    pub(super) fn close(&self) {
        self.shared.mapping.get_control().close();
    }

    /// The head of a ring. A head that is not within one capacity after `start_position` is corrupt: the ring is then
    /// skipped up to it, and the result is `None`.
    fn load_head(&mut self, ring_index: usize, start_position: u64) -> Option<u64> {
        let mapping = &self.shared.mapping;
        let head = mapping.get_control().heads[ring_index].0.load(Acquire);
        if head < self.positions[ring_index] || head - start_position > mapping.get_ring_capacity() {
            self.corrupt_slot_count += 1;
            self.positions[ring_index] = head;
            return None;
        }
        Some(head)
    }

    /// Reads a record ring up to `end_position` or its head, and first the slots of other rings that those depend on.
    fn read_records(&mut self, ring_index: usize, end_position: u64, pass: &mut ReadPass) {
        // A valid dependency on an active ring refers to slots that have been read.
        if ring_index >= RECORD_RING_COUNT || mem::replace(&mut pass.is_ring_active[ring_index], true) {
            return;
        }
        // A corrupt ring stays active, which excludes it from the rest of the pass.
        let Some(head) = self.load_head(ring_index, pass.start_positions[ring_index]) else { return };
        while self.positions[ring_index] < end_position.min(head) {
            let slot = self.shared.mapping.read_slot(ring_index, self.positions[ring_index]);
            self.positions[ring_index] += 1;
            if slot[0] == DEPENDENCY_TAG {
                let dependency: Dependency = bytemuck::cast(slot);
                self.read_records(dependency.ring_index.into(), dependency.head, pass);
            } else if let Some(record) = RawRecord::unpack(&mut &slot[..]) {
                self.accounted_kernel_count =
                    self.accounted_kernel_count.saturating_add(count_accounted_kernels(&record));
                self.batch.records.push(record);
            } else {
                self.corrupt_slot_count += 1;
            }
        }
        pass.is_ring_active[ring_index] = false;
    }

    fn read_metadata(&mut self, ring_index: usize) {
        let Some(head) = self.load_head(ring_index, self.positions[ring_index]) else { return };
        let json = &mut self.partial_metadata[ring_index - RECORD_RING_COUNT];
        for position in mem::replace(&mut self.positions[ring_index], head)..head {
            let fragment: Fragment = bytemuck::cast(self.shared.mapping.read_slot(ring_index, position));
            if fragment.is_first != 0 || json.len() > MAX_METADATA_BYTES {
                json.clear();
            }
            json.extend_from_slice(fragment.bytes.get(..fragment.length.into()).unwrap_or_default());
            if fragment.is_last != 0 {
                match serde_json::from_slice(&mem::take(json)) {
                    Ok(Metadata::Symbol(key, symbol)) => _ = self.batch.symbols.insert(key, symbol.into_owned()),
                    Ok(Metadata::Message(message)) => self.batch.messages.push(message.into_owned()),
                    Err(_) => self.corrupt_slot_count += 1,
                }
            }
        }
    }

    fn append_losses(&mut self) {
        let control = self.shared.mapping.get_control();
        let mut append_loss = |cause| self.batch.records.push(Loss { origin: Origin::default(), cause }.into());

        let discard_count = control.discarded_record_count.load(Relaxed).saturating_add(self.corrupt_slot_count);
        if discard_count > self.reported_discard_count {
            append_loss(LossCause::Discarded(discard_count - self.reported_discard_count));
            self.reported_discard_count = discard_count;
        }
        if self.is_finished {
            let submitted_kernel_count = control.submitted_kernel_count.0.load(Relaxed);
            let mut open_range_count = 0_i64;
            for Padded(count) in &control.open_range_counts {
                open_range_count = open_range_count.wrapping_add(count.load(Relaxed));
            }
            if open_range_count > 0 {
                append_loss(LossCause::LostRanges(open_range_count.cast_unsigned()));
            }
            let unfinished_count = submitted_kernel_count
                .saturating_sub(self.accounted_kernel_count)
                .saturating_sub(control.discarded_kernel_count.load(Relaxed));
            if unfinished_count > 0 {
                append_loss(LossCause::UnfinishedKernels(unfinished_count));
            }
        }
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        self.close();
    }
}

/// The state of one read of all record rings.
struct ReadPass {
    /// The writer sees the new positions after the pass, so no ring yields more than its capacity in it.
    start_positions: [u64; RING_COUNT],
    is_ring_active: [bool; RECORD_RING_COUNT],
}
