//! The entry point for a backend's calls, ranges and dispatches.

use alloc::sync::Arc;
use alloc::vec::Vec;
use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::Relaxed;
use core::{fmt, mem, ops};

use super::open::{OpenActivity, OpenCall, OpenDispatch, OpenRange, SubscriberList};
use super::{Activity, CallSite, Subscriber, SymbolTable};
use crate::backend::Clock;
use crate::record::{Launch, Loss, RangeStyle, Thread};
use crate::sync::{Monitor, Sequence, Stripes};
use crate::{CorrelationId, DispatchId, Kind, Kinds, Symbol};

/// Passes what a backend reports to the running contexts. A profiler gets it from
/// [`RuntimeHooks::attach`](super::RuntimeHooks::attach).
///
/// Its methods run users' callbacks and may wait for a lossless buffer, so hold no lock while calling them. With up to
/// 64 running contexts they allocate only for a new label, at the first completion of a kernel whose id is above 1,023,
/// and where a fifth context attaches an external id or user data.
#[derive(Clone)]
pub struct Tracer(Arc<SharedState>);

/// Number of correlation ids that a stripe reserves at a time.
const ID_BLOCK_LEN: u64 = 1024;
/// Number of bits in a [`Kinds`].
const MAX_KINDS: usize = 8 * size_of::<Kinds>();

struct SharedState {
    /// The low and the high half of a `Kinds`, because some targets have no 64-bit atomics.
    enabled_kinds: [AtomicU32; 2],
    stripes: Stripes<Stripe>,
    correlation_ids: Sequence,
    dispatch_ids: Sequence,
    symbols: Arc<SymbolTable>,
    /// The subscribers of the running contexts, in the order of their starts. The stripes hold copies.
    subscribers: Monitor<Vec<Arc<Subscriber>>>,
}

/// The state that a thread locks to open a call, range or dispatch.
struct Stripe {
    correlation_ids: ops::Range<u64>,
    /// Each kind has its own list, so that an open range does not keep alive a destroyed context that traced only calls.
    subscribers_by_kind: [Option<Arc<SubscriberList>>; MAX_KINDS],
    all_subscribers: Option<Arc<SubscriberList>>,
}

impl Default for Tracer {
    fn default() -> Self {
        let make_stripe = || Stripe {
            correlation_ids: 0..0,
            subscribers_by_kind: [const { None }; MAX_KINDS],
            all_subscribers: None,
        };
        Self(Arc::new(SharedState {
            enabled_kinds: Default::default(),
            stripes: Stripes::new(make_stripe),
            correlation_ids: Sequence::default(),
            dispatch_ids: Sequence::default(),
            symbols: Arc::default(),
            subscribers: Monitor::new(Vec::new()),
        }))
    }
}

impl Tracer {
    pub(crate) fn add_subscriber(&self, subscriber: &Arc<Subscriber>) {
        let mut subscribers = self.0.subscribers.lock();
        subscribers.push(Arc::clone(subscriber));
        self.publish_subscribers(&subscribers, subscriber.kinds);
    }

    /// The caller's reference keeps `subscriber` alive, so no user's closure is dropped under a lock here.
    pub(crate) fn remove_subscriber(&self, subscriber: &Arc<Subscriber>) {
        let mut subscribers = self.0.subscribers.lock();
        if let Some(index) = subscribers.iter().position(|other| Arc::ptr_eq(other, subscriber)) {
            subscribers.remove(index);
            self.publish_subscribers(&subscribers, subscriber.kinds);
        }
    }

    /// Replaces the stripes' lists for `changed_kinds`. What is open keeps the list that it began with.
    fn publish_subscribers(&self, subscribers: &[Arc<Subscriber>], changed_kinds: Kinds) {
        let make_list = |kinds| SubscriberList::select_subscribers(subscribers, kinds, &self.0.symbols).map(Arc::new);
        let changed_kinds = Vec::from_iter(Kind::ALL.iter().copied().filter(|&kind| changed_kinds.has(kind)));
        let all_subscribers = make_list(Kinds::all());
        for mut stripe in self.0.stripes.lock_each() {
            stripe.all_subscribers.clone_from(&all_subscribers);
            for &kind in &changed_kinds {
                stripe.subscribers_by_kind[kind as usize] = make_list(kind.into());
            }
        }
        let enabled_kinds: Kinds = subscribers.iter().map(|subscriber| subscriber.kinds).collect();
        self.0.enabled_kinds[0].store(enabled_kinds.bits() as u32, Relaxed);
        self.0.enabled_kinds[1].store((enabled_kinds.bits() >> 32) as u32, Relaxed);
    }

    pub(crate) fn get_symbol_table(&self) -> &Arc<SymbolTable> {
        &self.0.symbols
    }

    /// Whether `kind` is enabled in any running context. It costs one load, so call it before gathering arguments.
    #[inline]
    pub fn is_enabled(&self, kind: Kind) -> bool {
        self.0.enabled_kinds[kind as usize / 32].load(Relaxed) >> (kind as u32 % 32) & 1 != 0
    }

    /// Reports the entry of a function, within the call or range `parent`. Returns `None` if no context traces it.
    #[inline(always)]
    pub fn enter(
        &self,
        thread: Thread,
        parent: Option<CorrelationId>,
        site: &CallSite<'_>,
        clock: &(impl Clock + ?Sized),
    ) -> Option<OpenCall> {
        let (subscribers, id) = self.issue_id(site.api.kind(), thread)?;
        let activity =
            OpenActivity::start_activity(subscribers, thread, id, parent, Activity::Call { site, result: None })?;
        Some(OpenCall { start: clock.get_timestamp(), activity })
    }

    /// Reports the start of a range, or a mark, which the backend must end at once. Returns `None` if no context traces
    /// it.
    pub fn begin_range(
        &self,
        thread: Thread,
        parent: Option<CorrelationId>,
        style: RangeStyle,
        text: &str,
        clock: &(impl Clock + ?Sized),
    ) -> Option<OpenRange> {
        let (subscribers, id) = self.issue_id(Kind::Range, thread)?;
        let activity = OpenActivity::start_activity(subscribers, thread, id, parent, Activity::Range { style, text })?;
        let (label, text) = self.0.symbols.intern_label(text);
        Some(OpenRange { start: clock.get_timestamp(), activity, style, label, text })
    }

    /// Reports a kernel that is about to be queued, by the traced `call` if there is one. Returns `None` if no context
    /// traces it.
    pub fn enqueue(&self, launch: Launch, call: Option<CorrelationId>, kernel: Arc<Symbol>) -> Option<OpenDispatch> {
        let mut dispatch = None;
        self.enqueue_into(&mut dispatch, call, &kernel, || launch);
        dispatch
    }

    /// Like [`enqueue`](Self::enqueue), but builds the result in `destination`, which saves copies. That must be `None`,
    /// or its value is leaked.
    #[inline(always)]
    pub fn enqueue_into(
        &self,
        destination: &mut Option<OpenDispatch>,
        call: Option<CorrelationId>,
        kernel: &Arc<Symbol>,
        make_launch: impl Fn() -> Launch,
    ) {
        let thread = make_launch().thread;
        let Some((subscribers, own_id)) = self.issue_id(Kind::Dispatch, thread) else { return };
        let id = DispatchId(self.0.dispatch_ids.issue_numbers(1));
        let activity = OpenActivity::new(subscribers, thread, call.unwrap_or(own_id), None);
        let kernel = Arc::clone(kernel);
        mem::forget(destination.replace(OpenDispatch { activity, id, launch: make_launch(), kernel, selection: None }));
        if let Some(dispatch) = destination
            && !dispatch.notify_start()
        {
            *destination = None;
        }
    }

    /// Delivers `loss` as a record to each running context that traces one of `affected_kinds`.
    pub fn report_loss(&self, affected_kinds: Kinds, loss: Loss) {
        let list = self.0.stripes.lock_any(0).all_subscribers.clone();
        if let Some(list) = list {
            for subscriber in &list.subscribers {
                subscriber.emit_loss(affected_kinds, loss);
            }
        }
    }

    /// Returns the subscribers of `kind` and a new correlation id, or `None` if no context traces `kind`.
    #[inline(always)]
    fn issue_id(&self, kind: Kind, thread: Thread) -> Option<(Arc<SubscriberList>, CorrelationId)> {
        if !self.is_enabled(kind) {
            return None;
        }
        let mut stripe = self.0.stripes.lock_any(thread.tid.0 as usize);
        if stripe.correlation_ids.is_empty() {
            stripe.correlation_ids = self.reserve_ids();
        }
        let id = CorrelationId(stripe.correlation_ids.next()?);
        Some((stripe.subscribers_by_kind[kind as usize].clone()?, id))
    }

    #[cold]
    fn reserve_ids(&self) -> ops::Range<u64> {
        let first_id = self.0.correlation_ids.issue_numbers(ID_BLOCK_LEN);
        first_id..first_id + ID_BLOCK_LEN
    }
}

impl fmt::Debug for Tracer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tracer").finish_non_exhaustive()
    }
}
