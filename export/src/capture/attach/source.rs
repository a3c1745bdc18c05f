//! The interface between a recording and its contexts.

use crate::Result;
use crate::capture::recorder::Recorder;

/// A running context that passes its records to a recorder.
pub(super) trait RecordSource: Send + Sync {
    /// Starts the thread that polls for the context, if it needs one and has none yet.
    fn start_polling(&mut self) -> rocscope_core::Result<()>;

    /// Stops the context, and adds its remaining records to `recorder`.
    fn stop(self: Box<Self>, recorder: &Recorder) -> Result<()>;
}
