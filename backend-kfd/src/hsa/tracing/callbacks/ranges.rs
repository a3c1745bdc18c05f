//! The open ranges: a stack for each thread, and a table of the ranges that any thread may stop.
//!
//! A range that cannot be recorded is reported as lost here. If the process is killed, an open range is evident only
//! from its start notice.

use std::cell::RefCell;
use std::collections::{BTreeMap, VecDeque};
use std::ffi::c_void;
use std::mem::{self, ManuallyDrop};
use std::ptr;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{LazyLock, Mutex};

use rocscope_core::record::LossCause;
use rocscope_core::tracing::OpenRange;
use rocscope_core::{CorrelationId, Kinds};

use crate::hsa::tracing::calls::{self, Nesting, ThreadState};
use crate::hsa::tracing::losses::report_loss;
use crate::sync::lock;

/// Maximum number of open ranges in a stack or a table. The oldest is then abandoned for each new one.
const MAX_OPEN_RANGES: usize = 65_536;

/// Incremented when pushes and pops may have been missed.
static GENERATION: AtomicU64 = AtomicU64::new(0);

/// Number of traced ranges in all stacks and tables.
static OPEN_RANGE_COUNT: AtomicU64 = AtomicU64::new(0);

struct PushedRange {
    range: OpenRange,
    depth: usize,
    /// The thread's parent id before the push.
    outer_parent: Option<CorrelationId>,
}

struct RangeStack {
    /// Counts every push, so that a pop ends the right range when only some are traced.
    depth: usize,
    ranges: VecDeque<PushedRange>,
    /// The value of [`GENERATION`] when `ranges` were pushed.
    generation: u64,
}

thread_local! {
    // Rust would destroy the main thread's stack before the program's exit handlers, which may still pop.
    static STACK: ManuallyDrop<RefCell<RangeStack>> = const {
        ManuallyDrop::new(RefCell::new(RangeStack { depth: 0, ranges: VecDeque::new(), generation: 0 }))
    };
}

/// Makes each thread abandon its pushed ranges, since the next pop may belong to a push that was missed.
pub(super) fn invalidate_stacks() {
    GENERATION.fetch_add(1, Relaxed);
}

pub(super) fn push_range(state: &ThreadState, begin: impl FnOnce() -> Option<OpenRange>) {
    abandon_stale_ranges(state);
    let range = begin();
    let oldest = STACK.with(|stack| {
        let stack = &mut *stack.borrow_mut();
        stack.depth += 1;
        let range = range?;
        OPEN_RANGE_COUNT.fetch_add(1, Relaxed);
        let outer_parent = replace_parent(state, Some(range.id()));
        if stack.ranges.capacity() == 0 {
            register_thread_destructor();
        }
        let oldest = if stack.ranges.len() == MAX_OPEN_RANGES { stack.ranges.pop_front() } else { None };
        if let Some(oldest) = &oldest {
            stack.ranges[0].outer_parent = oldest.outer_parent;
        }
        stack.ranges.push_back(PushedRange { range, depth: stack.depth, outer_parent });
        oldest
    });
    abandon_ranges(oldest.map(|pushed| pushed.range));
}

/// Returns the range that a pop ends, if it is traced. A pop with no push is reported as a lost range.
pub(super) fn pop_range(state: &ThreadState) -> Option<OpenRange> {
    abandon_stale_ranges(state);
    let (depth, pushed) = STACK.with(|stack| {
        let stack = &mut *stack.borrow_mut();
        let depth = stack.depth;
        stack.depth = depth.saturating_sub(1);
        (depth, stack.ranges.pop_back_if(|pushed| pushed.depth == depth))
    });
    if depth == 0 {
        report_lost_ranges(1);
    }
    let PushedRange { range, outer_parent, .. } = pushed?;
    OPEN_RANGE_COUNT.fetch_sub(1, Relaxed);
    replace_parent(state, outer_parent);
    Some(range)
}

fn abandon_stale_ranges(state: &ThreadState) {
    let generation = GENERATION.load(Relaxed);
    if STACK.with(|stack| mem::replace(&mut stack.borrow_mut().generation, generation)) != generation {
        abandon_stack(state);
    }
}

/// Abandons the thread's pushed ranges. The depth stays, so that their pops are not reported again.
fn abandon_stack(state: &ThreadState) {
    let ranges = STACK.with(|stack| mem::take(&mut stack.borrow_mut().ranges));
    if let Some(outermost) = ranges.front() {
        replace_parent(state, outermost.outer_parent);
    }
    abandon_ranges(ranges.into_iter().rev().map(|pushed| pushed.range));
}

/// Calls [`abandon_stack`] when this thread ends. The destructor of a key runs after those of C++'s `thread_local`
/// objects, and not at `exit`.
fn register_thread_destructor() {
    extern "C" fn destroy_stack(_: *mut c_void) {
        calls::run_call_hook(|_, state| {
            abandon_stack(state);
            Some(())
        });
    }
    static KEY: LazyLock<Option<libc::pthread_key_t>> = LazyLock::new(|| {
        let mut key = 0;
        // SAFETY: `key` is writable, and this library is never unloaded.
        (unsafe { libc::pthread_key_create(&mut key, Some(destroy_stack)) } == 0).then_some(key)
    });
    if let Some(key) = *KEY {
        // SAFETY: the key exists. Its value only has to be non-null.
        unsafe { libc::pthread_setspecific(key, ptr::dangling()) };
    }
}

fn replace_parent(state: &ThreadState, parent: Option<CorrelationId>) -> Option<CorrelationId> {
    state.nesting.replace(Nesting { parent, ..state.nesting.get() }).parent
}

/// The started ranges of one roctx library, whose ids ascend from 1.
pub(super) struct FreeRanges {
    ranges: Mutex<BTreeMap<u64, OpenRange>>,
    /// The lowest id whose start was seen.
    first_id: AtomicU64,
}

impl FreeRanges {
    pub(super) const fn new() -> Self {
        Self { ranges: Mutex::new(BTreeMap::new()), first_id: AtomicU64::new(u64::MAX) }
    }

    /// Notes the start of `id`. `range` is `None` if it is not traced.
    pub(super) fn insert_range(&self, id: u64, range: Option<OpenRange>) {
        if id < self.first_id.load(Relaxed) {
            self.first_id.fetch_min(id, Relaxed);
        }
        let Some(range) = range else { return };
        OPEN_RANGE_COUNT.fetch_add(1, Relaxed);
        let mut ranges = lock(&self.ranges);
        let mut evicted = ranges.insert(id, range);
        if ranges.len() > MAX_OPEN_RANGES {
            evicted = ranges.pop_first().map(|(_, range)| range);
        }
        drop(ranges);
        abandon_ranges(evicted);
    }

    /// Returns the range `id`, if it is traced. One that started before the callback was registered is reported as
    /// lost.
    pub(super) fn remove_range(&self, id: u64) -> Option<OpenRange> {
        if (1..self.first_id.load(Relaxed)).contains(&id) {
            report_lost_ranges(1);
        }
        let range = lock(&self.ranges).remove(&id)?;
        OPEN_RANGE_COUNT.fetch_sub(1, Relaxed);
        Some(range)
    }
}

fn abandon_ranges(ranges: impl IntoIterator<Item = OpenRange>) {
    let mut range_count = 0;
    for range in ranges {
        range.abandon();
        range_count += 1;
    }
    if range_count > 0 {
        OPEN_RANGE_COUNT.fetch_sub(range_count, Relaxed);
        report_lost_ranges(range_count);
    }
}

/// Reports the ranges that are open on any thread as lost. Call it when tracing ends.
pub(in crate::hsa::tracing) fn report_open_ranges() {
    let range_count = OPEN_RANGE_COUNT.load(Relaxed);
    if range_count > 0 {
        report_lost_ranges(range_count);
    }
}

fn report_lost_ranges(range_count: u64) {
    report_loss(Kinds::RANGE, None, LossCause::LostRanges(range_count));
}
