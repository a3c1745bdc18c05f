//! Calls, ranges and dispatches between their start and their end.

use alloc::boxed::Box;
use alloc::sync::Arc;
use core::convert::identity;
use core::fmt;

use super::context_data::{ContextData, ContextDataMap};
use super::{Activity, CallSite, ExternalIdRequest, Notice, Subscriber, SymbolTable};
use crate::backend::Clock;
use crate::counters::CounterConfig;
use crate::counting::{Selection, is_collective};
use crate::record::{
    Arguments, Call, Correlation, Dispatch, Doubts, Launch, Loss, LossCause, Origin, Phase, Range, RangeStyle, Thread,
};
use crate::{CorrelationId, DispatchId, Error, ErrorKind, Kind, Kinds, LabelId, Result, Symbol, Timestamp};

/// An immutable snapshot of running subscribers. Each stripe has its own, aligned so that no two reference counts share
/// a cache line.
#[repr(align(128))]
pub(super) struct SubscriberList {
    pub(super) subscribers: Box<[Arc<Subscriber>]>,
    /// Whether any subscriber counts dispatches.
    has_counter: bool,
    symbols: Arc<SymbolTable>,
}

impl SubscriberList {
    /// Returns those of `subscribers` that trace one of `kinds`, or `None` if there is none.
    pub(super) fn select_subscribers(
        subscribers: &[Arc<Subscriber>],
        kinds: Kinds,
        symbols: &Arc<SymbolTable>,
    ) -> Option<Self> {
        let subscribers: Box<[_]> =
            subscribers.iter().filter(|subscriber| subscriber.kinds.intersects(kinds)).cloned().collect();
        if subscribers.is_empty() {
            return None;
        }
        let has_counter = subscribers.iter().any(|subscriber| subscriber.config.counter.is_some());
        Some(Self { subscribers, has_counter, symbols: Arc::clone(symbols) })
    }

    /// Notifies the subscribers whose filters accept `activity`, and adds them to `context_data`.
    #[inline(always)]
    fn notify_start(
        &self,
        thread: Thread,
        id: CorrelationId,
        parent: Option<CorrelationId>,
        activity: Activity<'_>,
        context_data: &mut ContextDataMap,
    ) {
        // An attribute on a closure is stable only in an argument.
        let mut notify = identity(
            #[inline(always)]
            |index, subscriber: &Subscriber| {
                if subscriber.accepts_activity(thread, &activity) {
                    let external_id = subscriber.get_external_id(ExternalIdRequest { thread, id, activity });
                    let correlation = Correlation { id, external: external_id };
                    let mut user_data = 0;
                    let notice = Notice { phase: Phase::Start, thread, correlation, parent, activity };
                    subscriber.send_notice(notice, &mut user_data);
                    if let Activity::Dispatch { launch, .. } = activity {
                        subscriber.notify_launch(launch);
                    }
                    context_data.push_entry(index, ContextData { external_id, user_data });
                }
            },
        );
        // One subscriber is the usual case, and its constant index saves instructions on every traced call.
        if let [subscriber] = &*self.subscribers {
            return notify(0, subscriber);
        }
        for (index, subscriber) in self.subscribers.iter().enumerate() {
            notify(index, subscriber);
        }
    }
}

/// The state that open calls, ranges and dispatches have in common.
pub(super) struct OpenActivity {
    list: Arc<SubscriberList>,
    context_data: ContextDataMap,
    thread: Thread,
    id: CorrelationId,
    parent: Option<CorrelationId>,
}

impl OpenActivity {
    #[inline(always)]
    pub(super) fn new(
        list: Arc<SubscriberList>,
        thread: Thread,
        id: CorrelationId,
        parent: Option<CorrelationId>,
    ) -> Self {
        Self { list, context_data: ContextDataMap::default(), thread, id, parent }
    }

    /// Notifies the subscribers of the start of `activity`. Returns `None` if no filter accepts it.
    #[inline(always)]
    pub(super) fn start_activity(
        list: Arc<SubscriberList>,
        thread: Thread,
        id: CorrelationId,
        parent: Option<CorrelationId>,
        activity: Activity<'_>,
    ) -> Option<Self> {
        // `Self` is built afterwards, so that its other fields can stay in registers.
        let mut context_data = ContextDataMap::default();
        list.notify_start(thread, id, parent, activity, &mut context_data);
        if context_data.is_empty() { None } else { Some(Self { list, context_data, thread, id, parent }) }
    }

    /// Returns `None` if no context counts on this dispatch's GPU. At most one running context does.
    #[inline(never)]
    fn select_counters(&self, id: DispatchId, launch: &Launch, kernel: &Symbol) -> Option<Selection> {
        for (index, _) in self.context_data.iter() {
            let subscriber = &self.list.subscribers[index];
            if let Some(counter) = &subscriber.config.counter {
                return Some(
                    subscriber.catch_panic(|| counter.select_config(id, launch, kernel)).unwrap_or(Selection::Skipped),
                );
            }
        }
        None
    }

    /// Notifies the subscribers that were notified of the start, and calls `emit_records` for each.
    #[inline(always)]
    fn notify_end(&self, activity: Activity<'_>, mut emit_records: impl FnMut(&Subscriber, Correlation)) {
        let Self { thread, id, parent, .. } = *self;
        let mut notify = identity(
            #[inline(always)]
            |subscriber: &Subscriber, mut data: ContextData| {
                let correlation = Correlation { id, external: data.external_id };
                let notice = Notice { phase: Phase::End, thread, correlation, parent, activity };
                subscriber.send_notice(notice, &mut data.user_data);
                emit_records(subscriber, correlation);
            },
        );
        // An open activity has at least one entry, so a single subscriber has accepted it.
        if let [subscriber] = &*self.list.subscribers {
            return notify(subscriber, self.context_data.get_first_data());
        }
        for (index, data) in self.context_data.iter() {
            notify(&self.list.subscribers[index], data);
        }
    }
}

/// A call that has been entered.
#[must_use = "a call that never exits makes no record"]
pub struct OpenCall {
    pub(super) activity: OpenActivity,
    pub(super) start: Timestamp,
}

impl OpenCall {
    /// Returns the id to pass as the parent of what this call causes.
    #[inline]
    pub fn id(&self) -> CorrelationId {
        self.activity.id
    }

    /// Reports that the function has returned `result`.
    #[inline(always)]
    pub fn exit(self, site: &CallSite<'_>, result: Option<u64>, clock: &(impl Clock + ?Sized)) {
        let start = self.start;
        let end = clock.get_timestamp();
        let OpenActivity { thread, parent, id, .. } = self.activity;
        let CallSite { api, operation, .. } = *site;
        self.activity.list.symbols.add_function(site);
        self.activity.notify_end(
            Activity::Call { site, result },
            #[inline(always)]
            |subscriber, correlation| {
                if !site.function.parameters.is_empty() && subscriber.is_recording(api.kind()) {
                    subscriber.emit_record(Kind::Arguments, || {
                        let mut arguments = Arguments { call: id, values: Default::default() };
                        for (value, argument) in arguments.values.iter_mut().zip(site.arguments(0)) {
                            *value = argument.bits;
                        }
                        arguments.into()
                    });
                }
                subscriber.emit_record(api.kind(), || {
                    Call { start, end, thread, correlation, parent, api, operation, result }.into()
                });
            },
        );
    }
}

/// A range that has begun.
#[must_use = "a range that never ends makes no record"]
pub struct OpenRange {
    pub(super) activity: OpenActivity,
    pub(super) start: Timestamp,
    pub(super) style: RangeStyle,
    pub(super) label: LabelId,
    pub(super) text: Arc<str>,
}

impl OpenRange {
    /// Returns the id to pass as the parent of what happens within this range.
    pub fn id(&self) -> CorrelationId {
        self.activity.id
    }

    /// Reports that the end of the range cannot be observed. Callbacks are notified of an end, and no record is made.
    pub fn abandon(self) {
        self.activity.notify_end(Activity::Range { style: self.style, text: &self.text }, |_, _| {});
    }

    /// Reports the end of the range.
    pub fn end(self, clock: &(impl Clock + ?Sized)) {
        let Self { activity, start, style, label, text } = self;
        let end = if style == RangeStyle::Mark { start } else { clock.get_timestamp() };
        let OpenActivity { thread, parent, .. } = activity;
        activity.notify_end(Activity::Range { style, text: &text }, |subscriber, correlation| {
            let range = Range { start, end, thread, correlation, parent, label, style };
            subscriber.emit_record(Kind::Range, || range.into());
        });
    }
}

/// A kernel that has been queued.
#[must_use = "a dispatch that never completes makes no record"]
pub struct OpenDispatch {
    pub(super) activity: OpenActivity,
    pub(super) id: DispatchId,
    pub(super) launch: Launch,
    pub(super) kernel: Arc<Symbol>,
    /// `None` if no context counts on its GPU.
    pub(super) selection: Option<Selection>,
}

impl OpenDispatch {
    /// Notifies the subscribers, and selects the counters. Returns whether any subscriber traces the dispatch.
    #[inline(always)]
    pub(super) fn notify_start(&mut self) -> bool {
        let Self { activity, id, launch, kernel, selection } = self;
        let dispatch = Activity::Dispatch { id: *id, launch, kernel };
        activity.list.notify_start(activity.thread, activity.id, None, dispatch, &mut activity.context_data);
        if activity.context_data.is_empty() {
            return false;
        }
        if activity.list.has_counter {
            *selection = activity.select_counters(*id, launch, kernel);
        }
        true
    }

    /// Returns the config to count while the kernel runs alone on its GPU.
    pub fn counters(&self) -> Option<&Arc<CounterConfig<'static>>> {
        match &self.selection {
            Some(Selection::Counted(config)) if config.gpu() == Some(self.launch.gpu) => Some(config),
            _ => None,
        }
    }

    /// Whether a context counts on this GPU, so that this kernel must not overlap a counted one even if it is skipped.
    #[inline]
    pub fn is_counting(&self) -> bool {
        self.selection.is_some()
    }

    /// Whether the kernel's name is that of a collective, which completes only while its peers run.
    pub fn is_collective(&self) -> bool {
        is_collective(&self.kernel.name)
    }

    /// Reports that the kernel's completion cannot be observed. Callbacks are notified of an end, and no record is made.
    pub fn abandon(self) {
        let Self { activity, id, launch, kernel, .. } = self;
        activity.notify_end(Activity::Dispatch { id, launch: &launch, kernel: &kernel }, |_, _| {});
    }

    /// Reports that the GPU ran the kernel from `start` to `end`, with no counters.
    pub fn complete(self, start: Timestamp, end: Timestamp) {
        let error = match self.counters() {
            Some(_) => Error::new(ErrorKind::NotSupported, "this backend does not count kernels"),
            None => Error::new(ErrorKind::InvalidArgument, "the counter config was made for another GPU"),
        };
        self.complete_counted(start, end, Err(error));
    }

    /// Reports that the GPU ran the kernel from `start` to `end`. `reading` has the words of its
    /// [`counters`](Self::counters), or an error, which becomes a loss record. Its kind is `Conflict` if another kernel
    /// had to run at the same time.
    pub fn complete_counted(self, start: Timestamp, end: Timestamp, reading: Result<(&[u64], Doubts)>) {
        let Self { activity, id, launch, kernel, selection } = self;
        activity.list.symbols.add_kernel(launch.kernel, &kernel);
        activity.notify_end(Activity::Dispatch { id, launch: &launch, kernel: &kernel }, |subscriber, correlation| {
            let dispatch = Dispatch { start, end, id, correlation, launch };
            subscriber.emit_record(Kind::Dispatch, || dispatch.into());
            let loss_cause = match (&subscriber.config.counter, &selection) {
                (Some(counter), Some(Selection::Counted(config))) => {
                    subscriber.catch_panic(|| counter.deliver_values(&dispatch, config, reading.clone())).flatten()
                }
                (Some(_), Some(Selection::SkippedCollective)) => Some(LossCause::UncountedCollectives(1)),
                _ => None,
            };
            if let Some(cause) = loss_cause {
                let origin = Origin { time: Some(end), gpu: Some(launch.gpu) };
                subscriber.emit_loss(Kinds::DISPATCH, Loss { origin, cause });
            }
        });
    }
}

macro_rules! impl_debug_by_id {
    ($($name:ident)*) => {$(
        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_tuple(stringify!($name)).field(&self.activity.id).finish()
            }
        }
    )*};
}

impl_debug_by_id!(OpenCall OpenRange OpenDispatch);
