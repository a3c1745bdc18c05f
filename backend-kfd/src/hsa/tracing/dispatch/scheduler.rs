//! Decides which kernels may run on a GPU where kernels are counted.
//!
//! Permits are granted in the order in which kernels become ready, so none starves. A counted kernel runs alone, and
//! skipped ones share the GPU. That deadlocks kernels which need each other, so a stall is resolved by letting kernels
//! overlap, at the cost of their counters.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use rocscope_core::KernelId;

use super::permit::Request;

/// The stall after which a kernel that is known to need peers joins one that is running.
const JOIN_DELAY: Duration = Duration::from_millis(1);
/// The stall after which any running kernel is suspected of needing a waiting one. A false suspicion doubles it.
const INITIAL_TIMEOUT: Duration = Duration::from_secs(1);
const MAX_TIMEOUT: Duration = Duration::from_secs(64);
/// A suspicion is confirmed if the kernel completes within this fraction of the timeout after another is released.
const PROBE_FRACTION: u32 = 8;

/// The stall after which a kernel that has been persistent before is taken to be so again.
const PERSISTENCE_DELAY: Duration = Duration::from_millis(100);

/// Tests whether stalled kernels need a waiting one, by releasing those one at a time.
struct Probe {
    stalled: Vec<Request>,
    /// Those that were waiting when the probe began, and have not been released.
    candidates: Vec<Request>,
    released: Option<KernelId>,
    deadline: Instant,
}

pub(super) struct GpuScheduler {
    running: Vec<Request>,
    waiting: Vec<Request>,
    /// When a kernel was last granted or completed, or none was waiting.
    progress_time: Instant,
    /// Each join doubles the delay of the next until the GPU is idle, so that joins starve no counted kernel.
    join_delay: Duration,
    timeout: Duration,
    probe: Option<Probe>,
    /// Kernels that a probe has shown to need each other.
    dependent_kernels: HashSet<KernelId>,
    /// The running requests that have outlasted one probe.
    probed: Vec<Request>,
    /// Those that have outlasted two, and so may need any amount of later work. Other kernels run beside them.
    persistent: Vec<Request>,
    persistent_kernels: HashSet<KernelId>,
}

impl GpuScheduler {
    pub(super) fn new(now: Instant) -> Self {
        Self {
            running: Vec::new(),
            waiting: Vec::new(),
            progress_time: now,
            join_delay: JOIN_DELAY,
            timeout: INITIAL_TIMEOUT,
            probe: None,
            dependent_kernels: HashSet::new(),
            probed: Vec::new(),
            persistent: Vec::new(),
            persistent_kernels: HashSet::new(),
        }
    }

    /// Takes the requests that are ready and have not completed, and returns those that may run.
    pub(super) fn schedule_requests(&mut self, ready: &[Request], now: Instant) -> &[Request] {
        let running_count = self.running.len();
        self.running.retain(|request| ready.contains(request));
        for requests in [&mut self.waiting, &mut self.probed, &mut self.persistent] {
            requests.retain(|request| ready.contains(request));
        }
        if self.running.len() < running_count || self.waiting.is_empty() {
            self.progress_time = now;
        }
        if self.running.is_empty() {
            self.join_delay = JOIN_DELAY;
        }
        for request in ready {
            if !self.running.contains(request) && !self.waiting.contains(request) {
                self.waiting.push(*request);
            }
        }

        self.continue_probe(now);
        if now - self.progress_time >= PERSISTENCE_DELAY {
            let known = self.list_blocking().filter(|request| self.persistent_kernels.contains(&request.kernel));
            self.persistent.extend(Vec::from_iter(known));
        }
        while let Some(&next) = self.waiting.first()
            && self.list_blocking().all(|running| !running.is_counted && !next.is_counted)
        {
            self.grant_request(next, now);
        }
        if self.has_waiting() {
            self.resolve_stall(now);
        }
        &self.running
    }

    /// If so, a stall may begin, and the caller must schedule again within [`JOIN_DELAY`].
    pub(super) fn has_waiting(&self) -> bool {
        !self.waiting.is_empty()
    }

    fn grant_request(&mut self, request: Request, now: Instant) {
        self.waiting.retain(|waiting| *waiting != request);
        self.running.push(request);
        self.progress_time = now;
    }

    /// The running requests that others may have to wait for.
    fn list_blocking(&self) -> impl Iterator<Item = Request> {
        self.running.iter().copied().filter(|request| !self.persistent.contains(request))
    }

    fn needs_peers(&self, request: &Request) -> bool {
        request.is_collective || self.dependent_kernels.contains(&request.kernel)
    }

    fn resolve_stall(&mut self, now: Instant) {
        let stall = now - self.progress_time;
        if stall >= self.join_delay && self.running.iter().any(|request| self.needs_peers(request)) {
            let peers = Vec::from_iter(self.waiting.iter().copied().filter(|request| self.needs_peers(request)));
            if !peers.is_empty() {
                self.join_delay = self.join_delay.saturating_mul(2);
                for peer in peers {
                    self.grant_request(peer, now);
                }
                return;
            }
        }
        if stall >= self.timeout && self.probe.is_none() {
            let (stalled, candidates) = (self.list_blocking().collect(), self.waiting.clone());
            self.probe = Some(Probe { stalled, candidates, released: None, deadline: now });
            self.continue_probe(now);
        }
    }

    fn continue_probe(&mut self, now: Instant) {
        let Some(mut probe) = self.probe.take() else { return };
        if let Some(completed) = probe.stalled.iter().find(|request| !self.running.contains(request)) {
            if now <= probe.deadline + JOIN_DELAY {
                self.dependent_kernels.insert(completed.kernel);
                self.dependent_kernels.extend(probe.released);
            }
            return;
        }
        if now >= probe.deadline {
            probe.candidates.retain(|request| self.waiting.contains(request));
            let Some(&candidate) = probe.candidates.first() else {
                return self.end_failed_probe(&probe.stalled, now);
            };
            self.grant_request(candidate, now);
            probe.released = Some(candidate.kernel);
            probe.deadline = now + self.timeout / PROBE_FRACTION;
        }
        self.probe = Some(probe);
    }

    /// The `stalled` kernels did not need those that were waiting. They are only long, or they need later ones.
    fn end_failed_probe(&mut self, stalled: &[Request], now: Instant) {
        self.progress_time = now;
        self.timeout = MAX_TIMEOUT.min(self.timeout * 2);
        for &request in stalled {
            if self.probed.contains(&request) {
                self.persistent.push(request);
                self.persistent_kernels.insert(request.kernel);
                self.timeout = INITIAL_TIMEOUT;
            } else {
                self.probed.push(request);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    struct Simulation {
        scheduler: GpuScheduler,
        start: Instant,
    }

    impl Simulation {
        fn new() -> Self {
            let start = Instant::now();
            Self { scheduler: GpuScheduler::new(start), start }
        }

        /// The ids that may run at `time_ms`.
        fn schedule(&mut self, time_ms: u64, ready: &[Request]) -> Vec<u64> {
            let now = self.start + Duration::from_millis(time_ms);
            self.scheduler.schedule_requests(ready, now).iter().map(|request| request.id).collect()
        }
    }

    fn make_skipped(id: u64) -> Request {
        Request { id, kernel: KernelId(id as u32 % 10), is_counted: false, is_collective: false }
    }

    fn make_counted(id: u64) -> Request {
        Request { is_counted: true, ..make_skipped(id) }
    }

    fn make_collective(id: u64) -> Request {
        Request { is_collective: true, ..make_skipped(id) }
    }

    #[test]
    fn a_counted_kernel_runs_alone_and_before_later_skipped_ones() {
        let (mut gpu, [a, b, c], counted) = (Simulation::new(), [1, 2, 3].map(make_skipped), make_counted(4));
        assert_eq!(gpu.schedule(0, &[a, b, counted]), [1, 2]);
        assert_eq!(gpu.schedule(30, &[c, b, counted]), [2]);
        assert_eq!(gpu.schedule(60, &[c, counted]), [4]);
        assert_eq!(gpu.schedule(90, &[c]), [3]);
    }

    #[test]
    fn a_collective_joins_its_peer_ahead_of_a_counted_kernel() {
        let (mut gpu, ready) = (Simulation::new(), [make_collective(1), make_counted(2), make_collective(3)]);
        assert_eq!(gpu.schedule(0, &ready), [1]);
        assert_eq!(gpu.schedule(1, &ready), [1, 3]);
        assert_eq!(gpu.schedule(2, &ready[1..2]), [2]);
    }

    #[test]
    fn overlapping_collectives_do_not_starve_a_counted_kernel() {
        let (mut gpu, counted) = (Simulation::new(), make_counted(0));
        // Two queues run collectives of 30 ms back to back. Each has a request, and its start time once it is granted.
        let mut queues = [(make_collective(1), None), (make_collective(2), None)];
        for time_ms in 0..1000 {
            for (request, start_ms) in &mut queues {
                if start_ms.take_if(|start_ms| time_ms >= *start_ms + 30).is_some() {
                    *request = make_collective(request.id + 2);
                }
            }
            let running = gpu.schedule(time_ms, &[queues[0].0, counted, queues[1].0]);
            if running.contains(&0) {
                return assert_eq!(running, [0]);
            }
            for (request, start_ms) in &mut queues {
                if running.contains(&request.id) {
                    start_ms.get_or_insert(time_ms);
                }
            }
        }
        panic!("the counted kernel was not granted within 1000 ms");
    }

    #[test]
    fn kernels_that_need_each_other_wait_for_the_timeout_only_once() {
        let (mut gpu, first, second) = (Simulation::new(), [1, 2].map(make_counted), [11, 12].map(make_counted));
        assert_eq!(gpu.schedule(0, &first), [1]);
        assert_eq!(gpu.schedule(999, &first), [1]);
        assert_eq!(gpu.schedule(1000, &first), [1, 2]);
        assert_eq!(gpu.schedule(1010, &second), [11]);
        assert_eq!(gpu.schedule(1011, &second), [11, 12]);
    }

    #[test]
    fn a_kernel_that_is_only_long_raises_the_timeout() {
        let (mut gpu, [long, a, b]) = (Simulation::new(), [1, 2, 3].map(make_counted));
        assert_eq!(gpu.schedule(0, &[long, a]), [1]);
        assert_eq!(gpu.schedule(1000, &[long, a]), [1, 2]);
        assert_eq!(gpu.schedule(1001, &[long, b]), [1]);
        assert_eq!(gpu.schedule(1200, &[long, b]), [1]);
        assert_eq!(gpu.schedule(1500, &[]), []);
        let ready = [11, 12].map(make_counted);
        assert_eq!(gpu.schedule(2000, &ready), [11]);
        assert_eq!(gpu.schedule(3500, &ready), [11]);
    }

    #[test]
    fn a_kernel_that_needs_any_number_of_later_ones_delays_them_once() {
        let mut gpu = Simulation::new();
        let mut time_ms = 0;
        // Each round is a kernel that runs until 100 kernels of 1 ms on another queue have completed.
        let mut run_round = |first_id: u64| {
            let start_ms = time_ms;
            for later in (1..=100).map(|index| make_counted(first_id + 1 + 10 * index)) {
                while !gpu.schedule(time_ms, &[make_counted(first_id), later]).contains(&later.id) {
                    time_ms += 1;
                }
                time_ms += 1;
            }
            time_ms - start_ms
        };
        assert!((3000..4000).contains(&run_round(1)));
        assert!((200..250).contains(&run_round(10_001)));
    }
}
