//! The mock as a source of the driver's events.

use rocscope_core::backend::{Chunk, StreamId};
use rocscope_core::{EventMask, EventSource, GpuId, Result};

use crate::mock::State;
use crate::playback::STEPS_PER_READ;
use crate::{LoggedCall, Method, Mock};

impl EventSource for Mock {
    fn open(&self, stream: StreamId, gpu: GpuId, mask: EventMask) -> Result<()> {
        let call =
            LoggedCall { stream: Some(stream), gpu: Some(gpu), mask: Some(mask), ..Method::Open.create_log_entry() };
        self.handle_call(call, |state| {
            state.streams.open(stream, self.get_gpu_index(gpu)?, mask, self.streams_per_gpu())
        })
    }

    fn set_mask(&self, stream: StreamId, mask: EventMask) -> Result<()> {
        let call = LoggedCall { stream: Some(stream), mask: Some(mask), ..Method::SetMask.create_log_entry() };
        self.handle_call(call, |state| state.streams.set_mask(stream, mask))
    }

    fn close(&self, stream: StreamId) {
        self.modify_state(|state| {
            state.streams.close(stream);
            state.log_call(LoggedCall { stream: Some(stream), ..Method::Close.create_log_entry() });
        });
    }

    fn read(&self, buffer: &mut [u8]) -> Result<Option<Chunk>> {
        let mut try_read = |state: &mut State| {
            let is_playing = !state.streams.has_bytes() && state.streams.has_subscribers();
            if is_playing {
                state.fill_streams();
            }
            let chunk = state.streams.read(buffer, self.shared.settings.max_read_size);
            // With no tracer, a program step runs no callback, so the reading thread may execute it.
            let may_execute = is_playing && chunk.is_none() && !state.runtime.is_traced();
            (chunk, if may_execute { state.begin_program_step(state.get_horizon()) } else { None })
        };
        let mut attempt_result = self.handle_call(Method::Read.create_log_entry(), |state| Ok(try_read(state)))?;
        let mut step_count = 0;
        while let (None, Some(program_step)) = attempt_result {
            self.finish_program_step(program_step);
            if step_count == STEPS_PER_READ {
                return Ok(None);
            }
            step_count += 1;
            attempt_result = self.modify_state(&mut try_read);
        }
        Ok(attempt_result.0)
    }

    fn streams_per_gpu(&self) -> usize {
        self.shared.settings.streams_per_gpu
    }
}

impl Mock {
    /// Returns the number of open streams on all GPUs. It is 0 after a profiler has been dropped.
    pub fn open_streams(&self) -> usize {
        self.lock().streams.count_streams()
    }

    /// Returns the events that the open streams of `gpu` subscribe to.
    pub fn mask(&self, gpu: GpuId) -> EventMask {
        self.get_gpu_index(gpu).map_or(EventMask::empty(), |gpu_index| self.lock().streams.get_mask(gpu_index))
    }

    /// Returns the number of lines that full FIFOs have dropped, which no real driver reports.
    pub fn lost_lines(&self) -> u64 {
        self.lock().streams.get_lost_line_count()
    }
}
