//! Threads that run buffers' callbacks.

use std::sync::Arc;

use super::shared::Buffer;
use crate::Result;
use crate::threads::{ThreadHooks, Worker};

/// A thread that runs the callbacks of its buffers, and sleeps while they are empty.
///
/// It ends when its last handle and its last buffer are dropped.
///
/// ```
/// use rocscope_core::buffer::CallbackThread;
/// use rocscope_core::{Buffer, Record};
///
/// let thread = CallbackThread::spawn()?;
/// let (sender, names) = std::sync::mpsc::channel();
/// let buffer = Buffer::builder()
///     .callback(move |_| sender.send(std::thread::current().name().map(str::to_owned)).unwrap())
///     .thread(&thread)
///     .build(64)?;
/// buffer.push(&Record::EMPTY)?;
/// buffer.flush()?;
/// assert_eq!(names.try_recv().unwrap().unwrap(), "rocscope-buffer");
/// # Ok::<(), rocscope_core::Error>(())
/// ```
#[derive(Clone)]
pub struct CallbackThread(pub(super) Arc<Worker<Buffer>>);

impl CallbackThread {
    /// Starts the thread.
    #[doc(alias = "create_callback_thread")]
    pub fn spawn() -> Result<Self> {
        Self::spawn_with(&())
    }

    /// Starts the thread between the two calls of `hooks`.
    pub fn spawn_with(hooks: &dyn ThreadHooks) -> Result<Self> {
        let worker = Worker::spawn("rocscope-buffer", hooks, |buffer: Buffer| _ = buffer.deliver_if_due(false))?;
        Ok(Self(Arc::new(worker)))
    }
}

impl std::fmt::Debug for CallbackThread {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("CallbackThread")
    }
}
