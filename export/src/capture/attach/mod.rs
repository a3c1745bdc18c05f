//! Records a profiler to a capture in the background.

mod events;
mod source;
mod tracing;

use std::io::Write;
use std::path::Path;
use std::sync::Arc;
use std::{fmt, mem};

use rocscope_core::backend::Wait;
use rocscope_core::record::{Loss, LossCause, Origin};
use rocscope_core::tracing::RuntimeHooks;
use rocscope_core::{ErrorKind, Kinds, Profiler, Record};

use super::recorder::{Observer, Recorder};
use crate::{Header, Result};
use events::EventContext;
use source::RecordSource;
use tracing::TracingContext;
#[cfg(all(feature = "channel", target_os = "linux"))]
pub(crate) use tracing::count_accounted_kernels;

/// Contexts whose records are written to a capture in the background, with their symbols.
///
/// [`Recorder::attach`] creates one in a single call. To choose the header or the output, or to observe the records,
/// take the steps yourself:
///
/// ```
/// use std::sync::Arc;
///
/// use rocscope_backend_mock::{Mock, Scenario};
/// use rocscope_core::{Kinds, Profiler};
/// use rocscope_export::Header;
/// use rocscope_export::capture::Recording;
///
/// # let file = tempfile::tempfile()?;
/// let profiler = Arc::new(Profiler::new(Mock::playing(Scenario::FirstTouch)));
/// let mut recording = Recording::with_observer(|records| println!("{} records", records.len()));
/// recording.start_events(&profiler, Kinds::DRIVER)?;
/// recording.set_output(file, Header::of(profiler.backend()))?;
/// recording.finish()?;
/// # Ok::<(), rocscope_export::Error>(())
/// ```
///
/// It keeps its profilers alive. Dropping it does the same as [`finish`](Self::finish), and ignores errors. In a forked
/// child, dropping it does nothing.
#[must_use = "dropping it ends the recording"]
pub struct Recording {
    recorder: Arc<Recorder>,
    sources: Vec<Box<dyn RecordSource>>,
    requested_kinds: Kinds,
    subscription_error: Option<rocscope_core::Error>,
}

impl Recorder {
    /// Records these `kinds` of `profiler` to the file at `path`, which it creates or replaces.
    ///
    /// ```
    /// use std::sync::Arc;
    ///
    /// use rocscope_backend_mock::{Kernel, Mock};
    /// use rocscope_core::{Kinds, Profiler};
    /// use rocscope_export::capture::Recorder;
    ///
    /// # let directory = tempfile::tempdir()?;
    /// # let path = directory.path().join("run.rscap");
    /// let profiler = Arc::new(Profiler::new(Mock::new()));
    ///
    /// let recording = Recorder::attach(&profiler, &path, Kinds::DRIVER | Kinds::RUNTIME)?;
    /// profiler.backend().dispatch(&Kernel::new("gemm"))?;
    /// recording.finish()?;
    /// # assert!(String::from_utf8_lossy(&std::fs::read(path)?).contains("gemm"));
    /// # Ok::<(), rocscope_export::Error>(())
    /// ```
    ///
    /// If the driver refuses the subscription to its events, the capture has a loss record, the other kinds are still
    /// recorded, and [`Recording::get_subscription_error`] returns the reason.
    ///
    /// # Errors
    /// `KindNotFound` unless `kinds` is a non-empty subset of `Kinds::DRIVER | Kinds::RUNTIME`; `Conflict` if it has
    /// driver events and `profiler` has a [`Reader`](rocscope_core::Reader); those of [`Recording::start_tracing`]; and
    /// a failure to create the file.
    pub fn attach<B>(profiler: &Arc<Profiler<B>>, path: impl AsRef<Path>, kinds: Kinds) -> Result<Recording>
    where
        B: Wait + RuntimeHooks + Send + Sync + 'static,
    {
        let has_events = !kinds.event_mask().is_empty();
        let has_tracing = kinds.intersects(Kinds::RUNTIME);
        if !(has_events || has_tracing) || !(Kinds::DRIVER | Kinds::RUNTIME).contains(kinds) {
            let rejected_kinds =
                if has_events || has_tracing { kinds - (Kinds::DRIVER | Kinds::RUNTIME) } else { kinds };
            let message =
                format!("`kinds` has {rejected_kinds:?}, expected driver events, calls, ranges or dispatches");
            return Err(rocscope_core::Error::from(ErrorKind::KindNotFound).with_message(message).into());
        }
        let header = Header::of(profiler.backend()).on_this_host();
        let mut recording = Recording::new();
        if has_events && recording.start_events(profiler, kinds & Kinds::DRIVER).is_ok() {
            recording.start_polling()?;
        }
        if has_tracing {
            recording.start_tracing(profiler, kinds & Kinds::RUNTIME)?;
        }
        // A backend may learn the driver's version only from the subscription.
        let header = Header { driver: profiler.backend().driver_version(), requested: Some(kinds), ..header };
        recording.recorder.create_output(path.as_ref(), &header)?;
        Ok(recording)
    }
}

impl Recording {
    /// Creates a recording with no contexts and no output.
    pub fn new() -> Self {
        Self::from_observer(None)
    }

    /// Like [`new`](Self::new), and passes each batch of records to `observer` before it is written. Several threads
    /// may call `observer` at once, and a batch may be empty.
    pub fn with_observer(observer: impl Fn(&[Record]) + Send + Sync + 'static) -> Self {
        Self::from_observer(Some(Box::new(observer)))
    }

    fn from_observer(observer: Option<Observer>) -> Self {
        let recorder = Arc::new(Recorder::without_output(observer));
        Self { recorder, sources: Vec::new(), requested_kinds: Kinds::empty(), subscription_error: None }
    }

    /// Subscribes to the driver's records of these `kinds`. Once the recording has an output, a
    /// [`Reader`](rocscope_core::Reader) polls for all of the profiler's contexts.
    ///
    /// # Errors
    /// Those of starting the context or the reader. The recording then has a loss record, and can continue without the
    /// events.
    pub fn start_events<B>(&mut self, profiler: &Arc<Profiler<B>>, kinds: Kinds) -> rocscope_core::Result<()>
    where
        B: Wait + Send + Sync + 'static,
    {
        self.requested_kinds |= kinds;
        match self.start_event_context(profiler, kinds) {
            Ok(context) => {
                self.sources.push(Box::new(context));
                Ok(())
            }
            Err(error) => {
                let origin = Origin { time: Some(profiler.now()), gpu: None };
                // The recorder keeps a write error, and `finish` returns it.
                _ = self.recorder.records(&[Loss { origin, cause: LossCause::EventsNotSubscribed }.into()]);
                self.subscription_error = Some(error.clone());
                Err(error)
            }
        }
    }

    /// Traces the calls, ranges and dispatches of these `kinds`, and starts a thread that encodes them.
    ///
    /// # Errors
    /// Those of starting the context, such as `NotLoaded` outside a tool library of the HSA runtime.
    pub fn start_tracing<B>(&mut self, profiler: &Arc<Profiler<B>>, kinds: Kinds) -> rocscope_core::Result<()>
    where
        B: RuntimeHooks + Send + Sync + 'static,
    {
        let context = TracingContext::start(profiler, kinds, &self.recorder)?;
        self.requested_kinds |= kinds;
        self.sources.push(Box::new(context));
        Ok(())
    }

    /// Writes `header` and from then on the records to `output`, which needs no buffer. The kinds that have been
    /// started so far are added to [`Header::requested`].
    ///
    /// Until this call, [`start_events`](Self::start_events) starts no thread and the driver queues the events. So a
    /// command can be launched after the subscription, and `header` can have its pid.
    ///
    /// # Errors
    /// A failed write, and `Conflict` if a profiler with driver events has a [`Reader`](rocscope_core::Reader) already.
    pub fn set_output(&mut self, output: impl Write + Send + 'static, header: Header) -> Result<()> {
        self.start_polling()?;
        let requested = Some(header.requested.unwrap_or_default() | self.requested_kinds);
        self.recorder.set_output(output, &Header { requested, ..header })
    }

    /// Returns the recorder, to add records from another source or to check for a failed write.
    pub fn get_recorder(&self) -> &Recorder {
        &self.recorder
    }

    /// Returns the reason why the driver's events are not recorded, if the subscription failed.
    pub fn get_subscription_error(&self) -> Option<&rocscope_core::Error> {
        self.subscription_error.as_ref()
    }

    /// Stops the contexts, writes their remaining records, and marks the capture as complete. Kernels and ranges that
    /// have not ended are counted in loss records.
    ///
    /// # Errors
    /// The first failed write of the whole recording, or a failure to stop a context.
    pub fn finish(mut self) -> Result<()> {
        self.stop_and_flush()
    }

    fn start_event_context<B>(
        &self,
        profiler: &Arc<Profiler<B>>,
        kinds: Kinds,
    ) -> rocscope_core::Result<EventContext<B>>
    where
        B: Wait + Send + Sync + 'static,
    {
        let mut context = EventContext::start(profiler, kinds, &self.recorder)?;
        if self.recorder.has_output()
            && let Err(error) = context.start_polling()
        {
            context.cancel();
            return Err(error);
        }
        Ok(context)
    }

    fn start_polling(&mut self) -> rocscope_core::Result<()> {
        for source in &mut self.sources {
            source.start_polling()?;
        }
        Ok(())
    }

    fn stop_and_flush(&mut self) -> Result<()> {
        self.recorder.fail_if_without_output();
        let mut stop_result = Ok(());
        for source in self.sources.drain(..).rev() {
            stop_result = stop_result.and(source.stop(&self.recorder));
        }
        self.recorder.finish().and(stop_result)
    }
}

impl Default for Recording {
    fn default() -> Self {
        Self::new()
    }
}

impl Drop for Recording {
    fn drop(&mut self) {
        if self.recorder.is_owner_process() {
            _ = self.stop_and_flush();
        } else {
            // The contexts' threads exist only in the parent, and may have held locks at the fork.
            mem::forget(mem::take(&mut self.sources));
        }
    }
}

impl fmt::Debug for Recording {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Recording").field("requested_kinds", &self.requested_kinds).finish_non_exhaustive()
    }
}
