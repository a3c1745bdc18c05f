//! The event path, one batch at a time: read, decode, stage, route.
//!
//! Every step can be suspended and resumed, so that a full lossless buffer delays the remaining events and loses none.

use super::context::{ContextId, ContextTable, Stage};
use super::storage::EngineStorage;
use super::streams::StreamTable;
use crate::backend::{Chunk, MAX_EVENT_BYTES, MAX_FIFO_BYTES};
use crate::events::{Decoder, MIN_ROOM, OpenSpanCursor, Slot};
use crate::list::SliceList;
use crate::record::{Loss, LossCause, Origin, UnpairedReason};
use crate::{Buffer, EventMask, EventSource, Kinds, PageSize, Record, Result, Timestamp};

/// The result of [`Engine::run_step`].
pub(super) enum Step {
    /// The number of records that were staged, which may be 0.
    Staged(usize),
    Idle,
    /// This lossless buffer is full.
    Blocked(Buffer),
}

pub(super) struct Engine {
    streams: StreamTable,
    decoder: Decoder<SliceList<Slot>>,
    bytes: SliceList<u8>,
    staged: SliceList<Record>,
    staged_len: usize,
    job: Option<ChunkJob>,
    stop_phase: Option<StopPhase>,
}

/// The unfinished processing of one chunk.
#[derive(Clone, Copy)]
struct ChunkJob {
    chunk: Chunk,
    read_time: Timestamp,
    task: Task,
}

#[derive(Clone, Copy)]
enum Task {
    Decode { offset: usize },
    ReportLoss,
    CloseSpans,
}

/// The phases, in order, that deliver the remaining records of the stopping contexts.
#[derive(Clone, Copy)]
enum StopPhase {
    /// Reads the streams. One that stays enabled may never be empty, so at most `remaining_bytes` are read.
    Drain { remaining_bytes: usize },
    /// Closes the spans and streams that no context follows any more, from `stream_index` on.
    CloseUnused { stream_index: usize },
    /// Reports the open spans that other contexts still follow.
    ListOpenSpans(OpenSpanCursor),
}

impl Engine {
    pub(super) fn new(storage: EngineStorage, page_size: PageSize) -> Self {
        let EngineStorage { streams, spans: [migrations, faults, evictions], bytes, staged } = storage;
        let mut decoder = Decoder::new(migrations, faults, evictions);
        decoder.set_page_size(page_size);
        Self { streams: StreamTable::new(streams), decoder, bytes, staged, staged_len: 0, job: None, stop_phase: None }
    }

    pub(super) fn is_stopping(&self) -> bool {
        self.stop_phase.is_some()
    }

    /// Enables the events of `starting_context`. No stop may be in progress, or a span could pair across the interval
    /// in which its events were disabled.
    pub(super) fn enable_events(
        &mut self,
        starting_context: ContextId,
        contexts: &ContextTable,
        source: &dyn EventSource,
    ) -> Result<()> {
        self.decoder.select(contexts.get_event_kinds());
        self.streams.enable_events(starting_context, contexts, source)
    }

    /// Disables the events that no running context needs, and begins to drain the streams.
    pub(super) fn disable_unused_events(&mut self, contexts: &ContextTable, source: &dyn EventSource) {
        self.streams.disable_unused_events(contexts, source);
        // The span tables must not change during a listing, so the drain follows it.
        if !matches!(self.stop_phase, Some(StopPhase::ListOpenSpans(_))) {
            self.stop_phase = Some(self.make_drain_phase());
        }
    }

    /// Ends the drain phase without reading the rest of the streams.
    pub(super) fn skip_drain(&mut self) {
        if let Some(phase @ StopPhase::Drain { .. }) = &mut self.stop_phase {
            *phase = StopPhase::CloseUnused { stream_index: 0 };
        }
    }

    /// Stages up to about `budget` records and routes them. With `drop_excess`, the records of the previous step that
    /// still do not fit in their buffers are counted as dropped.
    pub(super) fn run_step(
        &mut self,
        contexts: &mut ContextTable,
        source: &dyn EventSource,
        budget: usize,
        drop_excess: bool,
    ) -> Result<Step> {
        let previous_records = &self.staged[..self.staged_len];
        if let Some(full_buffer) =
            contexts.route_records(previous_records, self.decoder.get_selected_kinds(), drop_excess)
        {
            return Ok(Step::Blocked(full_buffer.clone()));
        }
        let capacity = budget.clamp(MIN_ROOM, self.staged.len());
        let mut stages = &[Stage::Running, Stage::Stopping][..];
        let record_count = match (self.stop_phase, self.job) {
            (Some(StopPhase::ListOpenSpans(cursor)), _) => {
                stages = &[Stage::Closing];
                self.list_open_spans(cursor, contexts, capacity)
            }
            (_, Some(job)) => self.process_chunk(job, source, capacity),
            (Some(StopPhase::CloseUnused { stream_index }), None) => {
                self.close_unused(stream_index, contexts, source, capacity)
            }
            (_, None) => match self.read_chunk(source)? {
                Some(job) => self.process_chunk(job, source, capacity),
                None if self.is_stopping() => {
                    self.skip_drain();
                    0
                }
                None => return Ok(Step::Idle),
            },
        };
        self.staged_len = record_count;
        if record_count > 0 {
            contexts.rewind_routes(stages);
            contexts.route_records(&self.staged[..record_count], self.decoder.get_selected_kinds(), false);
        }
        Ok(Step::Staged(record_count))
    }

    fn make_drain_phase(&self) -> StopPhase {
        StopPhase::Drain { remaining_bytes: 2 * self.streams.count_open_streams() * MAX_FIFO_BYTES }
    }

    fn read_chunk(&mut self, source: &dyn EventSource) -> Result<Option<ChunkJob>> {
        let Some(mut chunk) = source.read(&mut self.bytes)? else { return Ok(None) };
        chunk.len = chunk.len.min(self.bytes.len());
        if let Some(StopPhase::Drain { remaining_bytes }) = self.stop_phase {
            let is_disabled = self.streams.get_stream(chunk.stream).is_some_and(|stream| stream.mask.is_empty());
            // A read that reports a capacity has emptied its FIFO.
            let drained_bytes = if chunk.capacity.is_some() { MAX_FIFO_BYTES } else { chunk.len.max(1) };
            self.stop_phase = Some(match remaining_bytes.checked_sub(drained_bytes) {
                // A disabled stream with no capacity may hold any amount, but does not grow.
                _ if is_disabled && chunk.capacity.is_none() => self.make_drain_phase(),
                Some(remaining_bytes) => StopPhase::Drain { remaining_bytes },
                None => StopPhase::CloseUnused { stream_index: 0 },
            });
        }
        Ok(Some(ChunkJob { chunk, read_time: source.now(), task: Task::Decode { offset: 0 } }))
    }

    /// Runs the task of `job`, and returns the number of staged records, which is at most `capacity`.
    fn process_chunk(&mut self, job: ChunkJob, source: &dyn EventSource, capacity: usize) -> usize {
        let ChunkJob { chunk, read_time, task } = job;
        self.job = None;
        let Some(open_stream) = self.streams.get_stream(chunk.stream) else { return 0 };
        let output = &mut self.staged[..capacity];
        let time = Some(read_time);
        let has_failed = chunk.len == 0;
        let (record_count, next_task) = match task {
            Task::Decode { .. } if has_failed => {
                let progress = self.decoder.finish_line(&mut open_stream.stream, time, output);
                (progress.produced, Some(if progress.done { Task::ReportLoss } else { task }))
            }
            Task::Decode { offset } => {
                let progress =
                    self.decoder.decode(&mut open_stream.stream, time, &self.bytes[offset..chunk.len], output);
                let offset = offset + progress.consumed;
                let next_task = if offset < chunk.len {
                    Some(Task::Decode { offset })
                } else if chunk.capacity.is_some_and(|fifo_capacity| chunk.len + MAX_EVENT_BYTES > fifo_capacity) {
                    Some(Task::ReportLoss)
                } else {
                    None
                };
                (progress.produced, next_task)
            }
            Task::ReportLoss => {
                let mask = open_stream.buffered_mask - EventMask::DROPPED_EVENTS;
                let cause = if has_failed { LossCause::StreamFailed(mask) } else { LossCause::FifoNearlyFull(mask) };
                output[0] = Loss { origin: Origin { time, gpu: Some(open_stream.gpu) }, cause }.into();
                (1, Some(Task::CloseSpans))
            }
            Task::CloseSpans => {
                let progress = self.decoder.close(Kinds::SPANS, Some(chunk.stream), UnpairedReason::Loss, output);
                if progress.done && has_failed {
                    self.streams.close_stream(chunk.stream, source);
                }
                (progress.produced, if progress.done { None } else { Some(task) })
            }
        };
        self.job = next_task.map(|task| ChunkJob { chunk, read_time, task });
        record_count
    }

    fn list_open_spans(&mut self, mut cursor: OpenSpanCursor, contexts: &mut ContextTable, capacity: usize) -> usize {
        let record_count = self.decoder.list_open_spans(&mut cursor, &mut self.staged[..capacity]);
        self.stop_phase = Some(StopPhase::ListOpenSpans(cursor));
        // The listing ends with an empty batch, because only then has the previous batch been routed.
        if record_count == 0 {
            contexts.advance_stage(Stage::Closing, Stage::Stopped);
            let must_drain = contexts.iter().any(|context| context.stage == Stage::Stopping);
            self.stop_phase = if must_drain { Some(self.make_drain_phase()) } else { None };
        }
        record_count
    }

    /// For the first open stream from `stream_index` on, reports the open spans of the families that it no longer
    /// carries, and closes it if its mask is empty. Returns the number of staged records.
    fn close_unused(
        &mut self,
        stream_index: usize,
        contexts: &mut ContextTable,
        source: &dyn EventSource,
        capacity: usize,
    ) -> usize {
        let Some(open_stream) = self.streams.slots.iter_mut().skip(stream_index).flatten().next() else {
            self.decoder.select(contexts.get_event_kinds());
            let must_list = contexts.advance_stage(Stage::Stopping, Stage::Closing);
            self.stop_phase = if must_list { Some(StopPhase::ListOpenSpans(OpenSpanCursor::default())) } else { None };
            return 0;
        };
        let id = open_stream.stream.id();
        let output = &mut self.staged[..capacity];
        if open_stream.mask.is_empty() && open_stream.stream.is_mid_line() {
            return self.decoder.finish_line(&mut open_stream.stream, Some(source.now()), output).produced;
        }
        let span_kinds = contexts.get_event_kinds() & Kinds::SPANS;
        let used_kinds: Kinds = span_kinds.iter().filter(|kind| open_stream.mask.contains(kind.event_mask())).collect();
        let progress = self.decoder.close(Kinds::SPANS - used_kinds, Some(id), UnpairedReason::StillOpen, output);
        if progress.done {
            open_stream.buffered_mask = open_stream.mask;
            if open_stream.mask.is_empty() {
                self.streams.close_stream(id, source);
            }
            self.stop_phase = Some(StopPhase::CloseUnused { stream_index: usize::from(id.0) + 1 });
        }
        progress.produced
    }
}
