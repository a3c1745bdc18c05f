//! Passes calls, ranges and dispatches to a recorder, with their symbols.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicI64, AtomicU64};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rocscope_core::buffer::CallbackThread;
use rocscope_core::record::{Loss, LossCause, Origin, Phase};
use rocscope_core::tracing::RuntimeHooks;
use rocscope_core::{Buffer, ContextId, Kinds, Profiler, Record, SymbolResolver};

use super::source::RecordSource;
use crate::Result;
use crate::capture::recorder::Recorder;

const BUFFER_CAPACITY: usize = 8192;

/// A running context that traces.
pub(super) struct TracingContext<B> {
    profiler: Arc<Profiler<B>>,
    id: ContextId,
    buffer: Buffer,
    shared: Arc<Shared>,
}

/// The state of the context's callbacks. It has no reference to the profiler.
struct Shared {
    launch_count: AtomicU64,
    open_range_count: AtomicI64,
    /// `None` once the context has stopped. An unfinished kernel can keep the callbacks alive for longer.
    consumer: Mutex<Option<BatchConsumer>>,
}

struct BatchConsumer {
    recorder: Arc<Recorder>,
    resolver: SymbolResolver,
    accounted_kernel_count: u64,
    /// The first error of the recorder.
    result: Result<()>,
}

impl<B: RuntimeHooks> TracingContext<B> {
    pub(super) fn start(
        profiler: &Arc<Profiler<B>>,
        kinds: Kinds,
        recorder: &Arc<Recorder>,
    ) -> rocscope_core::Result<Self> {
        let consumer = BatchConsumer {
            recorder: Arc::clone(recorder),
            resolver: profiler.get_symbol_resolver(),
            accounted_kernel_count: 0,
            result: Ok(()),
        };
        let shared = Arc::new(Shared {
            launch_count: AtomicU64::new(0),
            open_range_count: AtomicI64::new(0),
            consumer: Mutex::new(Some(consumer)),
        });

        let batch_shared = Arc::clone(&shared);
        let builder = Buffer::builder().callback(move |batch| {
            if let Some(consumer) = &mut *batch_shared.lock_consumer() {
                consumer.write_batch(&batch);
            }
        });
        let buffer = builder.thread(&CallbackThread::spawn()?).build(BUFFER_CAPACITY)?;
        let mut context = profiler.context().trace(kinds, &buffer);
        if kinds.contains(Kinds::DISPATCH) {
            let shared = Arc::clone(&shared);
            context = context.on_launch(move |_| _ = shared.launch_count.fetch_add(1, Relaxed));
        }
        if kinds.contains(Kinds::RANGE) {
            let shared = Arc::clone(&shared);
            context = context.on_trace(Kinds::RANGE, move |notice, _| {
                shared.open_range_count.fetch_add(if notice.phase == Phase::Start { 1 } else { -1 }, Relaxed);
            });
        }
        Ok(Self { id: context.start()?, profiler: Arc::clone(profiler), buffer, shared })
    }
}

impl<B: RuntimeHooks + Send + Sync> RecordSource for TracingContext<B> {
    fn start_polling(&mut self) -> rocscope_core::Result<()> {
        Ok(())
    }

    fn stop(self: Box<Self>, recorder: &Recorder) -> Result<()> {
        let stop_result = self.profiler.destroy(self.id);
        // A range that ends after this load is counted as lost, even if its record is still written.
        let open_range_count = self.shared.open_range_count.load(Relaxed);
        _ = self.buffer.destroy();
        let Some(consumer) = self.shared.lock_consumer().take() else { return Ok(stop_result?) };

        // The discarded records have their own loss record, and may have been dispatches.
        let ended_kernel_count = consumer.accounted_kernel_count + self.buffer.statistics().dropped;
        let unfinished_count = self.shared.launch_count.load(Relaxed).saturating_sub(ended_kernel_count);
        let now = self.profiler.now();
        let write_loss =
            |cause| recorder.records(&[Loss { origin: Origin { time: Some(now), gpu: None }, cause }.into()]);
        if open_range_count > 0 {
            write_loss(LossCause::LostRanges(open_range_count.cast_unsigned()))?;
        }
        if unfinished_count > 0 {
            write_loss(LossCause::UnfinishedKernels(unfinished_count))?;
        }
        recorder.time(now)?;
        consumer.result?;
        Ok(stop_result?)
    }
}

impl Shared {
    fn lock_consumer(&self) -> MutexGuard<'_, Option<BatchConsumer>> {
        self.consumer.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl BatchConsumer {
    fn write_batch(&mut self, records: &[Record]) {
        self.accounted_kernel_count += records.iter().map(count_accounted_kernels).sum::<u64>();
        let symbols_result = self.recorder.symbols(&self.resolver.resolve_new_symbols(records));
        let records_result = self.recorder.records(records);
        if self.result.is_ok() {
            self.result = symbols_result.and(records_result);
        }
    }
}

/// Returns the number of submitted kernels whose outcome `record` reports.
pub(crate) fn count_accounted_kernels(record: &Record) -> u64 {
    match *record {
        Record::Dispatch(_) => 1,
        Record::Loss(Loss {
            cause: LossCause::UnfinishedKernels(count) | LossCause::InvalidTimestamps(count), ..
        }) => count,
        _ => 0,
    }
}
