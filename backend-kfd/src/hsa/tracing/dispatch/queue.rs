//! The state of one intercepted queue.

use std::cell::UnsafeCell;
use std::collections::VecDeque;
use std::mem;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU8, AtomicU32, AtomicU64};
use std::time::Duration;

use rocscope_core::tracing::OpenDispatch;
use rocscope_core::{Arch, GpuId, Pid, QueueId, Timestamp};
use rustix_futex_sync::{Condvar, Mutex, MutexGuard};

use super::super::threads::Wakeup;
use super::clock::Calibration;
use super::pending::{PacketList, PendingPacket};
use super::prepared::PreparedSlots;
use super::profiles::{ProfileCache, Reading};
use super::reservations::{Reservation, Reservations, Submitter};
use super::ring::Ring;
use super::signals::{SignalPool, load_value};
use crate::hsa::abi::{HsaAgent, HsaQueue, HsaSignal, Packet};

/// A queue's launches wait while a callback or a full buffer holds up this many of its kernels.
pub(super) const MAX_UNDELIVERED_KERNELS: usize = 65_536;

/// Wakes the thread that publishes packets for which the hardware ring had no free slots.
pub(super) static ADMISSION_WAKEUP: Wakeup = Wakeup::new();
/// Wakes the thread that forwards signals and grants permits.
pub(super) static RELAY_WAKEUP: Wakeup = Wakeup::new();
/// Wakes the thread that polls for completed kernels and delivers them.
pub(super) static DELIVERY_WAKEUP: Wakeup = Wakeup::new();

pub(super) type StateGuard<'a> = MutexGuard<'a, QueueState>;

/// What never changes about a queue.
#[derive(Clone, Copy)]
pub(super) struct QueueInfo {
    pub id: QueueId,
    pub pid: Pid,
    pub gpu: GpuId,
    pub agent: HsaAgent,
    pub arch: Option<Arch>,
    pub calibration: Option<Calibration>,
    pub profiles: &'static ProfileCache,
}

/// It is reused for later queues and never freed, so any thread may refer to it at any time.
pub(super) struct TracedQueue {
    /// The write index that the program sees.
    pub shadow_index: AtomicU64,
    /// The program or its kernels also move the ring's own write index, so the hooks use that one.
    pub uses_ring_index: AtomicBool,
    pub reservations: Reservations,
    pub publication: Publication,
    /// Null until the runtime has been given the first packet.
    pub hardware_queue: AtomicPtr<HsaQueue>,
    /// The final signal of the oldest pending packet, or 0. Like the next three, it is written under the lock.
    oldest_signal: AtomicU64,
    /// The packets that are relayed, and pending or being retired.
    pub relayed_count: AtomicU32,
    /// A thread has taken completed packets, and is acting on them outside the lock. Only one does at a time.
    pub is_retiring: AtomicBool,
    /// So many kernels await delivery that launches must wait.
    pub is_delivery_full: AtomicBool,
    /// The completions that the delivery thread has delivered.
    pub delivered_count: AtomicU64,
    /// The packets that replace a batch. The runtime calls one queue's handler on one thread at a time.
    pub rewritten: UnsafeCell<Vec<Packet>>,
    /// Each launch locks it three times, and the mutex of `std` would double the cost with its checks for poisoning.
    state: Mutex<QueueState>,
    changed: Condvar,
}

// SAFETY: only the queue's handler uses `rewritten`, under the runtime's lock for that queue.
unsafe impl Sync for TracedQueue {}

pub(super) struct QueueState {
    pub info: QueueInfo,
    /// `false` once the queue has been destroyed.
    pub is_open: bool,
    /// `None` once its destruction has begun.
    pub ring: Option<Ring>,
    pub submission: Submission,
    pub pool: SignalPool,
    /// Each is [`PendingPacket::EMPTY`].
    pub free_packets: PacketList,
    pub pending: VecDeque<Box<PendingPacket>>,
    pub permit_count: usize,
    /// Empty vectors, kept for their capacity.
    pub reusable_vectors: (PacketList, CompletionBatch),
    /// For the delivery thread.
    pub undelivered: CompletionBatch,
    /// The completions that the delivery thread has taken from `undelivered`.
    pub taken_count: u64,
    /// The kernels that were left untraced because the delivery thread was blocked, and are still to be reported.
    pub discarded_count: u64,
    waiter_count: u32,
}

/// How far the program's packets have got. Of the indices, `published_index` is at most `scan_index`.
#[derive(Default)]
pub(super) struct Submission {
    /// One more than the highest doorbell value.
    pub doorbell_index: u64,
    /// The first packet that has not been scanned.
    pub scan_index: u64,
    /// The first packet that the runtime has not been shown.
    pub published_index: u64,
    /// The `scan_index` at the last retry of admission.
    pub retry_scan_index: Option<u64>,
    /// The reservation that the scan is in.
    pub reservation: Reservation,
    /// The origin of the last doorbell.
    pub doorbell_submitter: Submitter,
    pub prepared: PreparedSlots,
    /// The handler has received the prepared kernels before this index.
    pub rewrite_index: u64,
    /// The program stores the ring's write index itself, past the shadow index.
    pub has_direct_writes: bool,
}

/// Whether a thread is ringing the runtime's doorbell, which it does outside the lock.
#[derive(Default)]
pub(super) struct Publication(AtomicU8);

impl Publication {
    const IDLE: u8 = 0;
    const ACTIVE: u8 = 1;
    const ACTIVE_AND_REPEATED: u8 = 2;

    #[inline]
    pub(super) fn is_active(&self) -> bool {
        self.0.load(Acquire) != Self::IDLE
    }

    /// If a thread is publishing, has it look for more packets afterwards, and returns `true`.
    #[inline]
    pub(super) fn request_repeat(&self) -> bool {
        self.is_active()
            && self.0.compare_exchange(Self::ACTIVE, Self::ACTIVE_AND_REPEATED, AcqRel, Acquire) != Err(Self::IDLE)
    }

    /// The caller holds the queue's lock, and no thread is publishing.
    #[inline]
    pub(super) fn begin_publishing(&self) {
        self.0.store(Self::ACTIVE, Release);
    }

    /// Returns whether a repeat was requested.
    #[inline]
    pub(super) fn end_publishing(&self) -> bool {
        self.0.swap(Self::IDLE, AcqRel) == Self::ACTIVE_AND_REPEATED
    }
}

#[derive(Default)]
pub(super) struct CompletionBatch {
    pub completions: Vec<Completion>,
    /// The counter words that the readings refer to.
    pub words: Vec<u64>,
}

pub(super) struct Completion {
    pub gpu: GpuId,
    pub outcome: Outcome,
    pub dispatch: OpenDispatch,
}

pub(super) enum Outcome {
    Completed {
        times: [Timestamp; 2],
        reading: Option<Reading>,
    },
    InvalidTimestamps,
    /// Its end will never be seen.
    Unfinished,
}

impl TracedQueue {
    pub(super) fn new(info: QueueInfo) -> Self {
        let state = QueueState {
            info,
            is_open: false,
            ring: None,
            submission: Submission::default(),
            pool: SignalPool::default(),
            free_packets: Vec::new(),
            pending: VecDeque::new(),
            permit_count: 0,
            reusable_vectors: Default::default(),
            undelivered: CompletionBatch::default(),
            taken_count: 0,
            discarded_count: 0,
            waiter_count: 0,
        };
        Self {
            shadow_index: 0.into(),
            uses_ring_index: false.into(),
            reservations: Reservations::default(),
            publication: Publication::default(),
            hardware_queue: AtomicPtr::default(),
            oldest_signal: 0.into(),
            relayed_count: 0.into(),
            is_retiring: false.into(),
            is_delivery_full: false.into(),
            delivered_count: 0.into(),
            rewritten: UnsafeCell::default(),
            state: Mutex::new(state),
            changed: Condvar::new(),
        }
    }

    /// The thread's asynchronous signals must be blocked.
    #[inline]
    pub(super) fn lock_state(&self) -> StateGuard<'_> {
        self.state.lock()
    }

    /// Locks the state once `condition` is true. `None` if it is still false after `timeout`.
    #[inline]
    pub(super) fn lock_state_when(
        &self,
        timeout: Duration,
        condition: impl Fn(&QueueState) -> bool,
    ) -> Option<StateGuard<'_>> {
        let mut state = self.lock_state();
        if !condition(&state) {
            state.waiter_count += 1;
            state = self.changed.wait_timeout_while(state, timeout, |state| !condition(state)).0;
            state.waiter_count -= 1;
            if !condition(&state) {
                return None;
            }
        }
        Some(state)
    }

    /// Call it after a change that [`lock_state_when`](Self::lock_state_when) may be waiting for.
    #[inline]
    pub(super) fn notify_waiters(&self, state: &QueueState) {
        if state.waiter_count > 0 {
            self.changed.notify_all();
        }
    }

    #[inline]
    pub(super) fn acquire_packet(&self, state: &mut QueueState) -> Box<PendingPacket> {
        state.free_packets.pop().unwrap_or_else(|| self.allocate_packet(state))
    }

    /// Kernels with no signal stay pending while the delivery thread is in a callback, since only it retires them.
    #[cold]
    fn allocate_packet(&self, state: &QueueState) -> Box<PendingPacket> {
        if state.pending.len() >= MAX_UNDELIVERED_KERNELS + state.ring.map_or(0, |ring| ring.size as usize) {
            self.is_delivery_full.store(true, Relaxed);
        }
        Box::new(PendingPacket::EMPTY)
    }

    /// Call it after the front of `state.pending` has changed.
    #[inline]
    pub(super) fn update_oldest_signal(&self, state: &QueueState) {
        let handle = state.pending.front().map_or(0, |packet| packet.get_final_signal().handle.0);
        self.oldest_signal.store(handle, Release);
    }

    /// `false` only if the oldest pending packet is still running and all before it are retired. It takes no lock.
    #[inline]
    pub(super) fn may_have_completions(&self) -> bool {
        let handle = self.oldest_signal.load(Acquire);
        // SAFETY: proxy signals exist until the runtime shuts down, which clears the handle first.
        let has_fired = handle != 0 && unsafe { load_value(HsaSignal(handle)) } < 1;
        // If the handle has changed, the signal may have been reset for reuse before its value was loaded.
        has_fired || self.oldest_signal.load(Acquire) != handle || self.is_retiring.load(Acquire)
    }
}

impl QueueState {
    /// `false` if the queue with this `id` has been destroyed while the lock was released. Another may have replaced
    /// it.
    #[inline]
    pub(super) fn has_ring_of(&self, id: QueueId) -> bool {
        self.ring.is_some() && self.info.id == id
    }

    /// Abandons a prepared kernel that never reached the handler, because a tool that sees packets first removed it.
    #[inline]
    pub(super) fn abandon_removed(&mut self, removed: Option<Box<PendingPacket>>) {
        if let Some(packet) = removed {
            self.abandon_packet(packet);
        }
    }

    /// Queues the report that the dispatch of `packet`, if it has one, will never be seen to end.
    #[cold]
    pub(super) fn abandon_packet(&mut self, mut packet: Box<PendingPacket>) {
        if let Some(dispatch) = packet.dispatch.take() {
            self.undelivered.completions.push(Completion {
                gpu: self.info.gpu,
                outcome: Outcome::Unfinished,
                dispatch,
            });
            DELIVERY_WAKEUP.notify_worker();
        }
        // A queue outlives `hsa_shut_down`, and an earlier tool may report its destruction without doing it. So the GPU
        // may still write to the packet's signals and to its profile's buffers, which are never reused or freed.
        mem::forget(packet.permit.take());
    }
}
