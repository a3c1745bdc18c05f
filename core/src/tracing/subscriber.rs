//! The tracing state of one context: its callbacks, its filter and its stacks of external ids.

use alloc::boxed::Box;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::slice;
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicBool, AtomicUsize};

use super::{Activity, ExternalIdRequest, Notice};
use crate::counting::DispatchCounter;
use crate::filter::Filter;
use crate::record::{Launch, Loss, Thread};
use crate::sync::{Stripes, UserCode};
use crate::{Buffer, Kind, Kinds, Record, Tid};

type NoticeCallback = Box<dyn Fn(&Notice<'_>, &mut u64) + Send + Sync>;
type LaunchCallback = Box<dyn Fn(&Launch) + Send + Sync>;
type RecordCallback = Box<dyn Fn(&Record) + Send + Sync>;
type ExternalIdCallback = Box<dyn Fn(&ExternalIdRequest<'_>) -> Option<u64> + Send + Sync>;

/// The destination of a context's records.
pub(crate) enum RecordSink {
    Buffer(Buffer),
    Callback(RecordCallback),
}

/// The tracing settings of a context's builder.
#[derive(Default)]
pub(crate) struct SubscriberConfig {
    pub(crate) sink: Option<(Kinds, RecordSink)>,
    pub(crate) on_trace: Option<(Kinds, NoticeCallback)>,
    pub(crate) on_launch: Option<LaunchCallback>,
    pub(crate) on_external_id: Option<ExternalIdCallback>,
    pub(crate) counter: Option<DispatchCounter>,
}

impl SubscriberConfig {
    fn get_kinds(&self) -> Kinds {
        let mut traced_kinds = Kinds::empty();
        if let Some((kinds, _)) = self.sink {
            traced_kinds |= kinds;
        }
        if let Some((kinds, _)) = self.on_trace {
            traced_kinds |= kinds;
        }
        if self.counter.is_some() {
            traced_kinds |= Kinds::DISPATCH;
        }
        traced_kinds
    }
}

pub(crate) struct Subscriber {
    pub(super) config: SubscriberConfig,
    pub(super) kinds: Kinds,
    filter: Filter,
    accepts_all: bool,
    /// The stacks of a stripe's threads in one list, so that an empty stack takes no memory.
    external_ids: Stripes<Vec<(Tid, u64)>>,
    /// Whether the context has an `on_external_id` callback, or an external id was ever pushed.
    has_external_ids: AtomicBool,
    panic_count: AtomicUsize,
    /// While it is set, a record that finds the buffer full is dropped without waiting.
    is_stopped: AtomicBool,
    /// Declared last, so that it is dropped after the callbacks in `config`.
    _end_guard: Option<Arc<dyn Send + Sync>>,
}

impl Subscriber {
    pub(crate) fn new(config: SubscriberConfig, filter: Filter, end_guard: Option<Arc<dyn Send + Sync>>) -> Self {
        Self {
            kinds: config.get_kinds(),
            accepts_all: filter.accepts_all(),
            has_external_ids: AtomicBool::new(config.on_external_id.is_some()),
            config,
            filter,
            external_ids: Stripes::new(Vec::new),
            panic_count: AtomicUsize::new(0),
            is_stopped: AtomicBool::new(false),
            _end_guard: end_guard,
        }
    }

    pub(crate) fn get_buffers(&self) -> &[Buffer] {
        match &self.config.sink {
            Some((_, RecordSink::Buffer(buffer))) => slice::from_ref(buffer),
            _ => &[],
        }
    }

    pub(crate) fn set_stopped(&self, is_stopped: bool) {
        self.is_stopped.store(is_stopped, Relaxed);
        for buffer in self.get_buffers() {
            buffer.wake_producers();
        }
    }

    pub(crate) fn push_external_id(&self, tid: Tid, value: u64) {
        self.external_ids.lock(tid.0 as usize).push((tid, value));
        if !self.has_external_ids.load(Relaxed) {
            self.has_external_ids.store(true, Relaxed);
        }
    }

    pub(crate) fn pop_external_id(&self, tid: Tid) -> Option<u64> {
        let mut ids = self.external_ids.lock(tid.0 as usize);
        let top_index = ids.iter().rposition(|&(owner, _)| owner == tid)?;
        Some(ids.remove(top_index).1)
    }

    pub(crate) fn get_panic_count(&self) -> u64 {
        self.panic_count.load(Relaxed) as u64
    }

    /// Whether the filter accepts `activity`, whose kind must be in `kinds`.
    #[inline(always)]
    pub(super) fn accepts_activity(&self, thread: Thread, activity: &Activity<'_>) -> bool {
        self.accepts_all
            || (self.filter.accepts_operation(activity.kind(), activity.operation())
                && self.filter.pids.is_allowed(thread.pid)
                && !matches!(activity, Activity::Dispatch { launch, .. } if !self.filter.gpus.is_allowed(launch.gpu)))
    }

    /// `request` is taken by value, so that it is written to memory only if the context uses external ids.
    #[inline(always)]
    pub(super) fn get_external_id(&self, request: ExternalIdRequest<'_>) -> u64 {
        if !self.has_external_ids.load(Relaxed) {
            return 0;
        }
        self.find_external_id(&{ request })
    }

    fn find_external_id(&self, request: &ExternalIdRequest<'_>) -> u64 {
        if let Some(callback) = &self.config.on_external_id
            && let Some(Some(external_id)) = self.catch_panic(|| callback(request))
        {
            return external_id;
        }
        let tid = request.thread.tid;
        let ids = self.external_ids.lock(tid.0 as usize);
        ids.iter().rfind(|&&(owner, _)| owner == tid).map_or(0, |&(_, value)| value)
    }

    /// `notice` is taken by value, so that it is written to memory only if the callback runs.
    #[inline(always)]
    pub(super) fn send_notice(&self, notice: Notice<'_>, user_data: &mut u64) {
        if let Some((kinds, callback)) = &self.config.on_trace
            && kinds.has(notice.activity.kind())
        {
            self.catch_panic(move || callback(&{ notice }, user_data));
        }
    }

    #[inline(always)]
    pub(super) fn notify_launch(&self, launch: &Launch) {
        if let Some(callback) = &self.config.on_launch {
            self.catch_panic(|| callback(launch));
        }
    }

    #[inline]
    pub(super) fn is_recording(&self, kind: Kind) -> bool {
        self.config.sink.as_ref().is_some_and(|(kinds, _)| kinds.has(kind))
    }

    /// Delivers the result of `make_record` if this context records `kind`.
    #[inline]
    pub(super) fn emit_record(&self, kind: Kind, make_record: impl FnOnce() -> Record) {
        if let Some((kinds, sink)) = &self.config.sink
            && kinds.has(kind)
        {
            self.write_record(sink, &make_record());
        }
    }

    /// Delivers `loss` if this context traces one of `affected_kinds` on the GPU of the loss.
    pub(super) fn emit_loss(&self, affected_kinds: Kinds, loss: Loss) {
        if let Some((_, sink)) = &self.config.sink
            && self.kinds.intersects(affected_kinds)
            && loss.origin.gpu.is_none_or(|gpu| self.filter.gpus.is_allowed(gpu))
        {
            self.write_record(sink, &loss.into());
        }
    }

    #[inline]
    fn write_record(&self, sink: &RecordSink, record: &Record) {
        match sink {
            // A destroyed buffer accepts no records, and a full one has counted the drop.
            RecordSink::Buffer(buffer) => _ = buffer.push_cancellable(record, &self.is_stopped),
            RecordSink::Callback(callback) => _ = self.catch_panic(|| callback(record)),
        }
    }

    /// Runs `callback`, and returns `None` if it panics. A panic must not unwind into the runtime, nor skip the
    /// callbacks of other contexts.
    #[inline]
    pub(super) fn catch_panic<R>(&self, callback: impl FnOnce() -> R) -> Option<R> {
        let result = UserCode::catch_panic(callback);
        if result.is_none() {
            self.panic_count.fetch_add(1, Relaxed);
        }
        result
    }
}
