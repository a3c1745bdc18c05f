//! Starts, reads and stops the profiles of one GPU, on a private queue.

use std::sync::Arc;

use rocscope_core::{Error, ErrorKind, Result};

use super::abi::{HsaAgent, Packet};
use super::profile::Profile;
use super::queue::Queue;
use super::runtime::Runtime;

const READ_IN_PROGRESS: Error = Error::new(ErrorKind::Busy, "a read of the counters is in progress");
const NO_READ_IN_PROGRESS: Error = Error::new(ErrorKind::InvalidArgument, "no read of this profile is in progress");

#[derive(Debug)]
pub(crate) struct Sampler {
    /// Created at the first start. It is the first field, so that it is dropped before the buffers of its packets.
    queue: Option<Queue>,
    /// The profile of the last packets. Its buffers must stay allocated while they may be pending.
    submitted: Option<Arc<Profile>>,
    state: State,
    /// The sum of the readings since the start, if the library can read only by stopping the counters.
    totals: Vec<u64>,
    runtime: Arc<Runtime>,
    gpu: HsaAgent,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum State {
    Stopped,
    Running,
    Reading,
    /// A read timed out. Its packets may still run, and it can be finished or begun again.
    ReadTimedOut,
}

impl Sampler {
    pub(crate) fn new(runtime: &Arc<Runtime>, gpu: HsaAgent) -> Self {
        Self { queue: None, submitted: None, state: State::Stopped, totals: Vec::new(), runtime: runtime.clone(), gpu }
    }

    fn is_current(&self, profile: &Arc<Profile>) -> bool {
        self.submitted.as_ref().is_some_and(|submitted| Arc::ptr_eq(submitted, profile))
    }

    fn get_state(&self, profile: &Arc<Profile>) -> State {
        if self.is_current(profile) { self.state } else { State::Stopped }
    }

    fn submit_packets(&mut self, profile: &Arc<Profile>, packets: &[Packet]) -> Result<&Queue> {
        let queue = match &mut self.queue {
            Some(queue) => queue,
            none => none.insert(Queue::new(&self.runtime, self.gpu)?),
        };
        // SAFETY: `submitted` keeps the buffers allocated. It changes only after a submission, which waits for the
        // previous one, and in `release_profile`, which drops a queue that is not idle.
        unsafe { queue.submit_packets(packets) }?;
        self.submitted = Some(profile.clone());
        Ok(queue)
    }

    pub(crate) fn start_profile(&mut self, profile: &Arc<Profile>) -> Result<()> {
        if self.state != State::Stopped && !self.is_current(profile) {
            return Err(Error::new(ErrorKind::Busy, "another profile is running on the GPU"));
        }
        if self.state == State::Reading {
            return Err(READ_IN_PROGRESS);
        }
        // Once submitted, the packet runs even if this wait times out.
        let start_result = self.submit_packets(profile, &[profile.program.start])?.wait_until_idle();
        self.state = State::Running;
        self.totals.clear();
        if profile.program.read.is_none() {
            self.totals.resize(profile.limits.len(), 0);
        }
        start_result
    }

    pub(crate) fn begin_read(&mut self, profile: &Arc<Profile>) -> Result<()> {
        match self.get_state(profile) {
            State::Stopped => return Err(Error::new(ErrorKind::ContextNotStarted, "the profile is not running")),
            State::Reading => return Err(READ_IN_PROGRESS),
            // The pending read runs when the queue is restored. Another read could reset counts that were never copied.
            State::ReadTimedOut => {
                if let Some(queue) = &mut self.queue {
                    queue.extend_deadline();
                }
            }
            State::Running => {
                let program = &profile.program;
                match program.read {
                    Some(read) => self.submit_packets(profile, &[read])?,
                    None => self.submit_packets(profile, &[program.stop, program.start])?,
                };
            }
        }
        self.state = State::Reading;
        Ok(())
    }

    pub(crate) fn finish_read(&mut self, profile: &Arc<Profile>, words: &mut [u64]) -> Result<bool> {
        self.collect_reading(profile, words, Queue::poll_completion)
    }

    pub(crate) fn read_profile(&mut self, profile: &Arc<Profile>, words: &mut [u64]) -> Result<()> {
        profile.get_reading_slice(words)?;
        self.begin_read(profile)?;
        self.collect_reading(profile, words, |queue| queue.wait_until_idle().map(|()| true))?;
        Ok(())
    }

    fn collect_reading(
        &mut self,
        profile: &Arc<Profile>,
        words: &mut [u64],
        is_done: fn(&Queue) -> Result<bool>,
    ) -> Result<bool> {
        profile.get_reading_slice(words)?;
        let (State::Reading | State::ReadTimedOut, Some(queue)) = (self.get_state(profile), &self.queue) else {
            return Err(NO_READ_IN_PROGRESS);
        };
        match is_done(queue) {
            Ok(true) => {}
            Ok(false) => return Ok(false),
            Err(error) => {
                self.state = State::ReadTimedOut;
                return Err(error);
            }
        }
        self.state = State::Running;
        profile.copy_output(words)?;
        for ((total, word), &limit) in self.totals.iter_mut().zip(words).zip(&profile.limits) {
            *total = total.saturating_add(*word).min(limit);
            *word = *total;
        }
        Ok(true)
    }

    pub(crate) fn stop_profile(&mut self, profile: &Arc<Profile>) -> Result<()> {
        if self.get_state(profile) == State::Stopped {
            return Ok(());
        }
        self.state = State::Stopped;
        self.submit_packets(profile, &[profile.program.stop])?.wait_until_idle()
    }

    /// Stops `profile` and drops the reference to it, even if the stop times out.
    pub(crate) fn release_profile(&mut self, profile: &Arc<Profile>) -> Result<()> {
        let stop_result = self.stop_profile(profile);
        if self.is_current(profile) {
            self.queue.take_if(|queue| !queue.is_idle());
            self.submitted = None;
        }
        stop_result
    }

    /// Destroys the hardware queue. Call it when the GPU has no profile left.
    pub(crate) fn release_queue(&mut self) {
        self.queue = None;
    }
}

impl Drop for Sampler {
    fn drop(&mut self) {
        // Running counters keep the GPU's clock gating off.
        if let Some(profile) = self.submitted.clone() {
            let _ = self.stop_profile(&profile);
        }
    }
}
