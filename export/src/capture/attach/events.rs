//! Passes the driver's events to a recorder.

use std::sync::Arc;

use rocscope_core::backend::Wait;
use rocscope_core::record::{Loss, LossCause, Origin};
use rocscope_core::{Buffer, ContextId, Kinds, Profiler, Reader};

use super::source::RecordSource;
use crate::Result;
use crate::capture::recorder::Recorder;

/// The callback runs on the polling thread, so the buffer only has to batch the records.
const BUFFER_CAPACITY: usize = 2048;

/// A running context for the driver's events, and the thread that polls for it.
pub(super) struct EventContext<B> {
    profiler: Arc<Profiler<B>>,
    id: ContextId,
    kinds: Kinds,
    buffer: Buffer,
    reader: Option<Reader>,
}

impl<B: Wait + Send + Sync + 'static> EventContext<B> {
    pub(super) fn start(
        profiler: &Arc<Profiler<B>>,
        kinds: Kinds,
        recorder: &Arc<Recorder>,
    ) -> rocscope_core::Result<Self> {
        let recorder = Arc::clone(recorder);
        // The recorder keeps a write error, and `finish` returns it.
        let buffer = Buffer::builder().callback(move |batch| _ = recorder.records(&batch)).build(BUFFER_CAPACITY)?;
        let id = profiler.context().events(kinds, &buffer).start()?;
        Ok(Self { profiler: Arc::clone(profiler), id, kinds, buffer, reader: None })
    }

    /// Destroys the context, for a recording that continues without it.
    pub(super) fn cancel(self) {
        _ = self.profiler.destroy(self.id);
    }
}

impl<B: Wait + Send + Sync + 'static> RecordSource for EventContext<B> {
    fn start_polling(&mut self) -> rocscope_core::Result<()> {
        if self.reader.is_none() {
            self.reader = Some(Reader::spawn(&self.profiler)?);
        }
        Ok(())
    }

    fn stop(self: Box<Self>, recorder: &Recorder) -> Result<()> {
        // A failed poll leaves its events in the driver. If the failure persists, `destroy` returns it.
        drop(self.reader);
        let result = self.profiler.destroy(self.id);
        _ = self.buffer.destroy();
        let now = self.profiler.now();
        if result.is_err() {
            // The first call has stopped the context, and the second removes it.
            _ = self.profiler.destroy(self.id);
            let cause = LossCause::StreamFailed(self.kinds.event_mask());
            recorder.records(&[Loss { origin: Origin { time: Some(now), gpu: None }, cause }.into()])?;
        }
        recorder.time(now)?;
        Ok(result?)
    }
}
