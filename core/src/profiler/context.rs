//! The table of contexts, and the routing of the driver's records to them.

use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::Relaxed;

use crate::filter::Filter;
use crate::list::BorrowedList;
use crate::record::{Half, Loss, LossCause};
use crate::{Buffer, Error, ErrorKind, EventMask, GpuId, Kind, Kinds, Record, Result};

/// Maximum number of contexts that a profiler has at once. A [`StaticProfiler`](crate::StaticProfiler) sets its own,
/// lower limit.
pub const MAX_CONTEXTS: usize = 1024;

/// A handle to a context. It is never reused, so a stale one, or one of another profiler, is `ContextNotFound`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct ContextId(usize);

impl ContextId {
    /// Precedes the id of every context.
    pub(super) const BEFORE_FIRST: Self = Self(0);

    fn generate_id() -> Self {
        static LAST_ID: AtomicUsize = AtomicUsize::new(0);
        Self(LAST_ID.fetch_add(1, Relaxed) + 1)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Stage {
    Stopped,
    Running,
    /// The driver sends no new events for the context, and those in the streams are being delivered.
    Stopping,
    /// The context has received its last event, and is receiving the open spans that other contexts still follow.
    Closing,
}

pub(super) struct Context {
    pub(super) id: ContextId,
    pub(super) stage: Stage,
    filter: Filter,
    pub(super) events: Option<EventRoute>,
    /// The buffers of the context's other services.
    #[cfg(feature = "alloc")]
    pub(super) service_buffers: alloc::vec::Vec<Buffer>,
}

/// The kinds of the driver's records that a context takes, and their destination.
pub(super) struct EventRoute {
    kinds: Kinds,
    mask: EventMask,
    buffer: Buffer,
    /// Index of the first staged record that has not been offered to `buffer`.
    next_index: Option<usize>,
}

impl EventRoute {
    pub(super) fn new(kinds: Kinds, buffer: Buffer) -> Self {
        Self { kinds: kinds | Kinds::GAPS, mask: kinds.event_mask(), buffer, next_index: None }
    }

    /// A gap is accepted only if it concerns a family that the context follows.
    #[inline]
    fn accepts_record(&self, record: &Record) -> bool {
        match record {
            Record::Unpaired(unpaired) => self.kinds.has(match unpaired.half {
                Half::Migration(_) => Kind::Migration,
                Half::Fault(_) => Kind::Fault,
                Half::Eviction(_) => Kind::Eviction,
            }),
            Record::Loss(Loss { cause: LossCause::FifoNearlyFull(mask) | LossCause::StreamFailed(mask), .. }) => {
                self.mask.intersects(*mask)
            }
            _ => self.kinds.has(record.kind()),
        }
    }
}

impl Context {
    /// A stopped context with a new id.
    pub(super) fn new(filter: Filter, events: Option<EventRoute>) -> Self {
        Self {
            id: ContextId::generate_id(),
            stage: Stage::Stopped,
            filter,
            events,
            #[cfg(feature = "alloc")]
            service_buffers: alloc::vec::Vec::new(),
        }
    }

    /// Returns the events that the context needs from `gpu`.
    pub(super) fn get_mask(&self, gpu: GpuId) -> EventMask {
        match &self.events {
            Some(route) if self.filter.gpus.is_allowed(gpu) => route.mask,
            _ => EventMask::empty(),
        }
    }

    pub(super) fn iter_buffers(&self) -> impl Iterator<Item = &Buffer> {
        let buffers = self.events.iter().map(|route| &route.buffer);
        #[cfg(feature = "alloc")]
        let buffers = buffers.chain(&self.service_buffers);
        buffers
    }
}

/// The contexts of a profiler, in ascending order of their ids.
pub(super) struct ContextTable(BorrowedList<'static, Context>);

impl ContextTable {
    pub(super) fn new(storage: BorrowedList<'static, Context>) -> Self {
        Self(storage)
    }

    pub(super) fn check_capacity(&self) -> Result<()> {
        if self.0.len() >= self.0.capacity().min(MAX_CONTEXTS) {
            let message = "the profiler already has `MAX_CONTEXTS` contexts, or `CONTEXTS` of its `StaticProfiler`";
            return Err(Error::new(ErrorKind::OutOfResources, message));
        }
        Ok(())
    }

    /// Returns `context` if it does not fit, so that the caller can drop it with no lock held.
    pub(super) fn insert_context(&mut self, context: Context) -> Option<Context> {
        self.0.push(context).err()
    }

    pub(super) fn remove_context(&mut self, id: ContextId) -> Result<Context> {
        let index = self.find_index(id)?;
        Ok(self.0.remove(index))
    }

    pub(super) fn get_context(&mut self, id: ContextId) -> Result<&mut Context> {
        let index = self.find_index(id)?;
        Ok(&mut self.0[index])
    }

    fn find_index(&self, id: ContextId) -> Result<usize> {
        self.0.binary_search_by_key(&id.0, |context| context.id.0).map_err(|_| ErrorKind::ContextNotFound.into())
    }

    pub(super) fn is_running(&self, id: ContextId) -> bool {
        self.find_index(id).is_ok_and(|index| self.0[index].stage == Stage::Running)
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &Context> {
        self.0.iter()
    }

    /// Iterates over the contexts that were created after `id`, which need not exist any more.
    pub(super) fn iter_after(&self, id: ContextId) -> impl Iterator<Item = &Context> {
        self.0[self.0.partition_point(|context| context.id.0 <= id.0)..].iter()
    }

    fn iter_running(&self) -> impl Iterator<Item = &Context> {
        self.iter().filter(|context| context.stage == Stage::Running)
    }

    /// Returns the kinds of the driver's records that running contexts take.
    pub(super) fn get_event_kinds(&self) -> Kinds {
        self.iter_running().flat_map(|context| &context.events).map(|route| route.kinds).collect()
    }

    /// Returns the events that running contexts need from `gpu`.
    pub(super) fn get_mask(&self, gpu: GpuId) -> EventMask {
        self.iter_running().map(|context| context.get_mask(gpu)).collect()
    }

    /// Moves every context at stage `from` to stage `to`. Returns whether there was any.
    pub(super) fn advance_stage(&mut self, from: Stage, to: Stage) -> bool {
        let mut has_advanced = false;
        for context in self.0.iter_mut() {
            if context.stage == from {
                context.stage = to;
                has_advanced = true;
            }
        }
        has_advanced
    }

    /// Addresses a new batch of staged records to the contexts at `stages`.
    pub(super) fn rewind_routes(&mut self, stages: &[Stage]) {
        for context in self.0.iter_mut() {
            if stages.contains(&context.stage)
                && let Some(route) = &mut context.events
            {
                route.next_index = Some(0);
            }
        }
    }

    /// Offers `staged`, whose kinds are all in `staged_kinds`, to the contexts. Returns a buffer that was too full.
    ///
    /// With `drop_excess`, the records that do not fit are counted as dropped, whatever the buffer's policy.
    pub(super) fn route_records(
        &mut self,
        staged: &[Record],
        staged_kinds: Kinds,
        drop_excess: bool,
    ) -> Option<&Buffer> {
        let mut full_buffer = None;
        for Context { events, filter, .. } in self.0.iter_mut() {
            let Some(route) = events else { continue };
            let Some(start_index) = route.next_index else { continue };
            let accepts_all = route.kinds.contains(staged_kinds) && filter.accepts_all();
            let predicate = |record: &Record| route.accepts_record(record) && filter.accepts_record(record);
            let predicate = if accepts_all { None } else { Some(predicate) };
            let next_index = start_index + route.buffer.offer_records(&staged[start_index..], predicate, drop_excess);
            if next_index < staged.len() {
                route.next_index = Some(next_index);
                full_buffer = Some(&route.buffer);
            } else {
                route.next_index = None;
            }
        }
        full_buffer
    }
}
