//! A private AQL queue, for a few packets at a time.

use std::ffi::c_void;
use std::ptr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rocscope_core::{Error, ErrorKind, Result};

use super::abi::{HsaAgent, HsaQueue, Packet, Status};
use super::runtime::{Runtime, Signal};

/// Packets take microseconds, but an evicted queue is stopped until the driver restores it.
const TIMEOUT: Duration = Duration::from_secs(3);
const TIMED_OUT: Error = Error::new(ErrorKind::TimedOut, "the GPU has not run the counter packets within 3 s");

/// The minimum queue size that the runtime allows.
const SLOT_COUNT: u32 = 64;
const SINGLE_PRODUCER: u32 = 1;
const PRIORITY_HIGH: u32 = 2;

/// At most one batch is pending, so the ring cannot fill.
#[derive(Debug)]
pub(crate) struct Queue {
    runtime: Arc<Runtime>,
    queue: *mut HsaQueue,
    completion_signal: Signal,
    deadline: Instant,
}

// SAFETY: an HSA queue belongs to no thread.
unsafe impl Send for Queue {}

impl Queue {
    pub(crate) fn new(runtime: &Arc<Runtime>, gpu: HsaAgent) -> Result<Self> {
        /// Without a callback, the runtime aborts the process on a queue error. With this one, the wait times out.
        extern "C" fn ignore_error(_: Status, _: *mut HsaQueue, _: *mut c_void) {}

        let api = &runtime.api;
        let completion_signal = Signal::new(runtime, 0)?;
        let mut queue = ptr::null_mut();
        // SAFETY: the agent is this runtime's, and the queue is used only once it exists.
        unsafe {
            (api.hsa_queue_create)(
                gpu,
                SLOT_COUNT,
                SINGLE_PRODUCER,
                Some(ignore_error),
                ptr::null_mut(),
                0,
                0,
                &mut queue,
            )
            .into_result("hsa_queue_create")?;
            // A failure only increases the latency of samples.
            let _ = (api.hsa_amd_queue_set_priority)(queue, PRIORITY_HIGH);
        }
        Ok(Self { runtime: runtime.clone(), queue, completion_signal, deadline: Instant::now() })
    }

    /// Waits for the previous batch to complete, then submits aqlprofile's `packets`.
    ///
    /// # Safety
    /// The buffers that `packets` refer to must stay allocated until the queue is idle or dropped.
    pub(crate) unsafe fn submit_packets(&mut self, packets: &[Packet]) -> Result<()> {
        // A batch that timed out may still complete.
        self.extend_deadline();
        self.wait_until_idle()?;

        let ordering_bits = Packet::BARRIER_BIT | Packet::SYSTEM_FENCES;
        // The barrier's release fence is what flushes the values out of the GPU's caches.
        let barrier = Packet {
            completion_signal: self.completion_signal.handle,
            ..Packet::new(Packet::BARRIER_AND | ordering_bits)
        };
        let batch =
            packets.iter().map(|&packet| Packet { header: Packet::VENDOR | ordering_bits, ..packet }).chain([barrier]);
        let api = &self.runtime.api;
        let packet_count = packets.len() as u64 + 1;
        self.completion_signal.set_pending();
        // SAFETY: the queue exists and has one producer. The GPU has finished every packet before these, which are
        // far fewer than the slots.
        unsafe {
            let HsaQueue { base_address, size, doorbell, .. } = *self.queue;
            let first_index = (api.hsa_queue_add_write_index_relaxed)(self.queue, packet_count);
            for (index, packet) in (first_index..).zip(batch) {
                packet.publish_to(base_address.add((index % u64::from(size)) as usize));
            }
            (api.hsa_signal_store_screlease)(doorbell, (first_index + packet_count - 1) as i64);
        }
        self.extend_deadline();
        Ok(())
    }

    /// Sets the deadline of the last batch to [`TIMEOUT`] from now.
    pub(crate) fn extend_deadline(&mut self) {
        self.deadline = Instant::now() + TIMEOUT;
    }

    pub(crate) fn is_idle(&self) -> bool {
        self.completion_signal.is_done()
    }

    /// Returns whether the last batch has completed. Fails if it is still pending after its deadline.
    pub(crate) fn poll_completion(&self) -> Result<bool> {
        let is_past_deadline = Instant::now() > self.deadline;
        let is_idle = self.is_idle();
        if is_past_deadline && !is_idle { Err(TIMED_OUT) } else { Ok(is_idle) }
    }

    /// Blocks until the last batch has completed. Fails at its deadline.
    pub(crate) fn wait_until_idle(&self) -> Result<()> {
        if self.completion_signal.wait_until_done(self.deadline)? { Ok(()) } else { Err(TIMED_OUT) }
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        // SAFETY: the queue exists. This discards its packets before `completion_signal` is dropped.
        let _ = unsafe { (self.runtime.api.hsa_queue_destroy)(self.queue) };
    }
}
