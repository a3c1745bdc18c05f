//! The packets that make a kernel wait for its permit to run, and that count it.
//!
//! Two barriers come before the kernel. The first fires when its queue has got that far, and the second waits for the
//! grant. So a permit only ever goes to a kernel that can run.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use rocscope_core::counters::ProfilePackets;
use rocscope_core::{Error, ErrorKind, KernelId, Result};

use super::packet::{KernelPacket, make_barrier};
use super::profiles::{CounterProfile, Reading};
use super::signals::{ProxySignal, SignalPool};
use crate::hsa::abi::{HsaSignal, Packet};

const OVERLAPPED: Error =
    Error::new(ErrorKind::Conflict, "another kernel had to run at the same time as the counted one");

/// What the scheduler needs to know about a kernel.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Request {
    /// Unique in the process.
    pub id: u64,
    pub kernel: KernelId,
    /// It has counter packets, and so needs its GPU alone.
    pub is_counted: bool,
    pub is_collective: bool,
}

/// A kernel on a GPU where a context counts, before it has any signals.
pub(super) struct PermitPlan {
    request: Request,
    /// `None` for a kernel that is skipped, and an error for one that cannot be counted.
    profile: Option<Result<Arc<CounterProfile>>>,
}

impl PermitPlan {
    pub(super) fn new(kernel: KernelId, is_collective: bool, profile: Option<Result<Arc<CounterProfile>>>) -> Self {
        static LAST_ID: AtomicU64 = AtomicU64::new(0);
        let is_counted = matches!(profile, Some(Ok(_)));
        Self { request: Request { id: LAST_ID.fetch_add(1, Relaxed), kernel, is_counted, is_collective }, profile }
    }

    /// The packets that [`DispatchPermit::surround_kernel`] adds.
    pub(super) fn count_extra_packets(&self) -> u32 {
        if self.request.is_counted { 6 } else { 2 }
    }
}

pub(super) struct DispatchPermit {
    plan: PermitPlan,
    ready_signal: ProxySignal,
    grant_signal: ProxySignal,
    /// For a counted kernel. It fires once the counters have been copied out.
    pub read_signal: Option<ProxySignal>,
    pub is_overlapped: bool,
}

impl DispatchPermit {
    /// `None` if the runtime has no more signals.
    pub(super) fn new(plan: PermitPlan, pool: &mut SignalPool) -> Option<Self> {
        let ready_signal = pool.acquire_signal(true)?;
        let grant_signal = pool.acquire_signal(false)?;
        let read_signal = if plan.request.is_counted { Some(pool.acquire_signal(true)?) } else { None };
        Some(Self { plan, ready_signal, grant_signal, read_signal, is_overlapped: false })
    }

    pub(super) fn release_signals(self, pool: &mut SignalPool) {
        for signal in [self.ready_signal, self.grant_signal].into_iter().chain(self.read_signal) {
            pool.release_signal(signal);
        }
    }

    /// The request, once the kernel's queue has reached it.
    pub(super) fn get_ready_request(&self) -> Option<Request> {
        self.ready_signal.has_fired().then_some(self.plan.request)
    }

    pub(super) fn grant_execution(&self) {
        self.grant_signal.fire_signal();
    }

    /// Appends `kernel` to `output`, with the packets before and after it.
    pub(super) fn surround_kernel(&self, mut kernel: Packet, output: &mut Vec<Packet>) {
        const NONE: HsaSignal = HsaSignal(0);
        output.push(make_barrier(0, KernelPacket::from_packet(&kernel).get_dependency(), self.ready_signal.handle));
        output.push(make_barrier(0, self.grant_signal.handle, NONE));
        let (Some(Ok(profile)), Some(read_signal)) = (&self.plan.profile, &self.read_signal) else {
            return output.push(kernel);
        };
        let make_vendor_packet = |bytes: &[u8; 64]| {
            let mut packet = Packet::new(Packet::VENDOR | Packet::BARRIER_BIT);
            packet.body.copy_from_slice(&bytes[2..56]);
            packet
        };
        kernel.header |= Packet::BARRIER_BIT;
        let ProfilePackets { start, read, stop, .. } = &profile.packets;
        output.extend([make_vendor_packet(start), kernel, make_vendor_packet(read), make_vendor_packet(stop)]);
        // The fences make the copied words visible to the host.
        output.push(make_barrier(Packet::SYSTEM_FENCES, NONE, read_signal.handle));
    }

    /// Appends the finished kernel's counters to `words`, and releases its profile. `None` if it was skipped.
    pub(super) fn take_reading(&mut self, words: &mut Vec<u64>) -> Option<Reading> {
        Some(match self.plan.profile.take()? {
            Ok(_) if self.is_overlapped => Err(OVERLAPPED),
            Ok(profile) => profile.read_words(words),
            Err(error) => Err(error),
        })
    }
}
