//! A thread that runs the poll loop.

use std::boxed::Box;
use std::cell::OnceCell;
use std::convert::Infallible;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::time::Duration;

use super::Profiler;
use super::poll_loop::MAX_WAIT;
use crate::backend::Wait;
use crate::sync::{Monitor, SHUTDOWN_TIMEOUT};
use crate::threads::{ThreadHandle, ThreadHooks};
use crate::{Error, ErrorKind, Result};

/// A thread that polls a profiler when its backend has bytes or a delivery is due, and sleeps otherwise.
///
/// Every record reaches its buffer's callback within the [flush interval](crate::buffer::Builder::flush_interval), also
/// below the watermark. Dropping the reader ends the thread, and waits up to 10 s for a callback that runs on it.
///
/// ```
/// use std::sync::{Arc, mpsc};
///
/// use rocscope_backend_mock::{Mock, Scenario};
/// use rocscope_core::{Buffer, Kind, Kinds, Profiler, Reader};
///
/// let profiler = Arc::new(Profiler::new(Mock::playing(Scenario::FirstTouch)));
/// let (sender, kinds) = mpsc::channel();
/// let buffer = Buffer::builder().callback(move |batch| _ = sender.send(batch[0].kind())).build(256)?;
/// profiler.context().events(Kinds::FAULT_EVENT, &buffer).start()?;
/// let reader = Reader::spawn(&profiler)?;
/// assert_eq!(kinds.recv()?, Kind::FaultEvent);
/// reader.stop()?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Reader {
    is_stopping: Arc<AtomicBool>,
    wake: Arc<dyn Fn() + Send + Sync>,
    /// It is disconnected when the thread ends.
    exit_receiver: Monitor<Receiver<Infallible>>,
    thread: ThreadHandle<Result<()>>,
    _guard: Box<dyn Send + Sync>,
}

impl Reader {
    /// Starts the thread. It is `Conflict` if the profiler has a reader, since each could consume the other's wake-up.
    pub fn spawn<B: Wait + Send + Sync + 'static>(profiler: &Arc<Profiler<B>>) -> Result<Self> {
        Self::spawn_with(profiler, &())
    }

    /// Starts the thread between the two calls of `hooks`.
    pub fn spawn_with<B: Wait + Send + Sync + 'static>(
        profiler: &Arc<Profiler<B>>,
        hooks: &dyn ThreadHooks,
    ) -> Result<Self> {
        let wake_target = Arc::new(Monitor::new(Some(Arc::clone(profiler))));
        let shared_target = Arc::clone(&wake_target);
        let wake: Arc<dyn Fn() + Send + Sync> = Arc::new(move || {
            if let Some(profiler) = &*shared_target.lock() {
                profiler.backend.wake();
            }
        });
        let mut state = profiler.state.lock();
        if state.reader_waker.is_some() {
            return Err(Error::new(ErrorKind::Conflict, "the profiler already has a reader"));
        }
        state.reader_waker = Some(Arc::downgrade(&wake));
        drop(state);
        let guard = Box::new(ReaderGuard { wake_target });
        profiler.register_reader_waker();

        let is_stopping = Arc::new(AtomicBool::new(false));
        let (profiler, stop_flag) = (Arc::clone(profiler), Arc::clone(&is_stopping));
        let (exit_sender, exit_receiver) = channel();
        let thread = ThreadHandle::spawn("rocscope-reader", hooks, move || {
            let _exit_sender = exit_sender;
            run_reader(&profiler, &stop_flag)
        })?;
        Ok(Self { is_stopping, wake, exit_receiver: Monitor::new(exit_receiver), thread, _guard: guard })
    }

    /// Ends the thread, and returns its first error. The thread continues after an error.
    ///
    /// Events that are still in the streams stay there, for [`Profiler::stop`] to deliver.
    pub fn stop(mut self) -> Result<()> {
        self.request_stop();
        self.thread.join().unwrap_or(Ok(Ok(())))?
    }

    fn request_stop(&self) {
        if !self.is_stopping.swap(true, Release) {
            (self.wake)();
        }
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        self.request_stop();
        if !self.thread.is_current()
            && self.exit_receiver.lock().recv_timeout(SHUTDOWN_TIMEOUT) == Err(RecvTimeoutError::Disconnected)
        {
            self.thread.join();
        }
    }
}

impl fmt::Debug for Reader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Reader")
    }
}

/// The registration of a profiler's only reader.
struct ReaderGuard<B> {
    /// It is cleared on drop, so that a producer that wakes the reader never becomes the profiler's last owner.
    wake_target: Arc<Monitor<Option<Arc<Profiler<B>>>>>,
}

impl<B> Drop for ReaderGuard<B> {
    fn drop(&mut self) {
        let profiler = self.wake_target.lock().take();
        if let Some(profiler) = profiler {
            profiler.state.lock().reader_waker = None;
        }
    }
}

impl<B> Profiler<B> {
    /// Lets the contexts' buffers wake the reader, if there is one.
    pub(super) fn register_reader_waker(&self) {
        let waker = self.state.lock().reader_waker.clone();
        if let Some(waker) = waker {
            self.for_each_callback_buffer(|buffer| buffer.add_waker(&waker));
        }
    }
}

/// Polls until `is_stopping` is set, and returns the first error.
fn run_reader<B: Wait>(profiler: &Profiler<B>, is_stopping: &AtomicBool) -> Result<()> {
    let first_error = OnceCell::new();
    let handle_poll = |result: Result<()>| {
        if let Err(error) = result {
            _ = first_error.set(error);
        }
        Ok(())
    };
    let wait = |timeout| {
        if timeout != Some(Duration::ZERO)
            && !is_stopping.load(Acquire)
            && let Err(error) = profiler.backend.wait(timeout)
        {
            _ = first_error.set(error);
            std::thread::sleep(MAX_WAIT);
        }
        Ok::<_, Infallible>(!is_stopping.load(Acquire))
    };
    let Ok(()) = profiler.run_poll_loop(handle_poll, wait);
    first_error.into_inner().map_or(Ok(()), Err)
}
