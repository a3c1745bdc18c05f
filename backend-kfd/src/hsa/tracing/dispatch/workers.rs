//! The three threads of the dispatch path, which exist from the first intercepted queue until the runtime shuts down.
//!
//! They are separate so that, with asynchronous delivery, an end callback that blocks delays no packet and no signal.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant, SystemTime};

use rocscope_core::{ErrorKind, GpuId, Result};

use super::super::calls::{Scope, run_in_scope};
use super::super::hooks::Hooks;
use super::super::threads::WorkerThread;
use super::admission::{Backlog, retry_admission};
use super::completion::{deliver_undelivered, lock_when_retired, retire_packets, retire_relayed_packets};
use super::driver::Driver;
use super::permit::Request;
use super::queue::{ADMISSION_WAKEUP, CompletionBatch, DELIVERY_WAKEUP, RELAY_WAKEUP, TracedQueue};
use super::registry::list_queues;
use super::scheduler::GpuScheduler;
use super::signals::{Event, create_event_owner, destroy_signal};
use super::watchdog::{CALLBACK_TIMEOUT, is_delivery_blocked, reset_watchdog};
use crate::hsa::abi::HsaSignal;
use crate::sync::lock;

/// The interval of the admission thread doubles from the first to the second while no queue advances.
const MIN_ADMISSION_INTERVAL: Duration = Duration::from_micros(50);
const MAX_ADMISSION_INTERVAL: Duration = Duration::from_millis(1);
/// The interval between polls for kernels whose completion raises no interrupt.
const DELIVERY_INTERVAL: Duration = Duration::from_millis(5);
/// The interval of the relay thread where it has no interrupt.
const RELAY_POLL_INTERVAL: Duration = Duration::from_micros(20);
/// The interval of the relay thread while a kernel waits for its permit.
const SCHEDULE_INTERVAL: Duration = Duration::from_millis(1);
/// A thread that has had no work for this long sleeps until it is notified.
const IDLE_TIMEOUT: Duration = Duration::from_millis(50);

const DELIVERY_THREAD_INDEX: usize = 2;

static WORKERS: Mutex<Option<Workers>> = Mutex::new(None);

struct Workers {
    shared: Arc<Shared>,
    threads: Vec<WorkerThread>,
    event_owner: HsaSignal,
}

struct Shared {
    hooks: &'static Hooks,
    driver: Option<Driver>,
    /// It wakes the relay thread, unless the runtime uses no interrupts.
    event: Option<Event>,
    is_stopping: AtomicBool,
}

impl Shared {
    fn interrupt_relay(&self) {
        if let (Some(driver), Some(event)) = (self.driver, self.event) {
            driver.raise_event(event.id);
        }
    }
}

/// Starts the threads unless they are running, and returns the driver and the event that wake the relay thread.
pub(super) fn start_workers(hooks: &'static Hooks) -> Result<(Option<Driver>, Option<Event>)> {
    let mut running = lock(&WORKERS);
    if let Some(workers) = &*running {
        return Ok((workers.shared.driver, workers.shared.event));
    }
    let (event_owner, event) = create_event_owner()?;
    reset_watchdog();
    let driver = Driver::find_descriptor();
    let shared = Arc::new(Shared { hooks, driver, event, is_stopping: false.into() });
    let mut workers = Workers { shared, threads: Vec::new(), event_owner };
    let functions = [
        (c"rocscope-admit", run_admission as fn(&Shared)),
        (c"rocscope-relay", run_relay),
        (c"rocscope-kernel", run_delivery),
    ];
    for (name, function) in functions {
        let shared = Arc::clone(&workers.shared);
        let Ok(thread) = WorkerThread::spawn_thread(name, move || run_in_scope(Scope::Dispatch, || function(&shared)))
        else {
            workers.stop_threads();
            return Err(ErrorKind::OutOfResources.into());
        };
        workers.threads.push(thread);
    }
    *running = Some(workers);
    Ok((driver, event))
}

pub(super) fn stop_workers() {
    let workers = lock(&WORKERS).take();
    if let Some(workers) = workers {
        workers.stop_threads();
    }
}

/// Makes the relay thread schedule again.
pub(super) fn wake_relay() {
    if let Some(workers) = &*lock(&WORKERS) {
        workers.shared.interrupt_relay();
    }
}

impl Workers {
    /// A thread that is still in a user callback after [`CALLBACK_TIMEOUT`] is detached.
    fn stop_threads(self) {
        self.shared.is_stopping.store(true, SeqCst);
        for wakeup in [&ADMISSION_WAKEUP, &RELAY_WAKEUP, &DELIVERY_WAKEUP] {
            wakeup.notify_worker();
        }
        self.shared.interrupt_relay();
        let deadline = SystemTime::now() + CALLBACK_TIMEOUT;
        for (index, thread) in self.threads.into_iter().enumerate() {
            let is_blocked = index == DELIVERY_THREAD_INDEX && is_delivery_blocked();
            thread.join_until(if is_blocked { SystemTime::now() } else { deadline });
        }
        // SAFETY: no packet has this signal.
        let _ = unsafe { destroy_signal(self.event_owner) };
    }
}

fn run_admission(shared: &Shared) {
    let mut interval = MIN_ADMISSION_INTERVAL;
    let mut is_armed = false;
    while !shared.is_stopping.load(SeqCst) {
        let backlog = list_queues().map(|queue| retry_admission(shared.hooks, queue)).max().unwrap_or(Backlog::Empty);
        interval = if backlog == Backlog::Advancing {
            MIN_ADMISSION_INTERVAL
        } else {
            MAX_ADMISSION_INTERVAL.min(interval * 2)
        };
        if backlog != Backlog::Empty || interval < MAX_ADMISSION_INTERVAL {
            is_armed = false;
            ADMISSION_WAKEUP.wait_for_notification(Some(interval));
        } else if is_armed {
            is_armed = false;
            ADMISSION_WAKEUP.wait_for_notification(None);
            interval = MIN_ADMISSION_INTERVAL;
        } else {
            is_armed = true;
            ADMISSION_WAKEUP.arm_notification();
        }
    }
}

fn run_delivery(shared: &Shared) {
    let mut batch = CompletionBatch::default();
    let mut work_time = Instant::now();
    loop {
        let is_stopping = shared.is_stopping.load(SeqCst);
        let is_idle = work_time.elapsed() >= IDLE_TIMEOUT;
        if is_idle {
            DELIVERY_WAKEUP.arm_notification();
        }
        let mut has_work = false;
        for queue in list_queues() {
            retire_packets(shared.hooks, queue);
            has_work |= deliver_undelivered(queue, &mut batch);
        }
        if is_stopping {
            return;
        }
        DELIVERY_WAKEUP.wait_for_notification((has_work || !is_idle).then_some(DELIVERY_INTERVAL));
        if has_work || is_idle {
            work_time = Instant::now();
        }
    }
}

fn run_relay(shared: &Shared) {
    let mut schedulers = BTreeMap::new();
    let mut interrupt = shared.driver.zip(shared.event);
    let has_work = || list_queues().any(|queue| queue.relayed_count.load(SeqCst) > 0);
    while !shared.is_stopping.load(SeqCst) {
        retire_relayed_packets(shared.hooks);
        let has_waiting_permits = grant_permits(&mut schedulers);
        let timeout = if has_waiting_permits { SCHEDULE_INTERVAL } else { IDLE_TIMEOUT };
        match interrupt.map(|(driver, event)| driver.wait_for_event(event.id, timeout)) {
            Some(Ok(true)) => continue,
            Some(Ok(false)) => {}
            // The program has closed the descriptor.
            Some(Err(_)) => interrupt = None,
            None => thread::sleep(RELAY_POLL_INTERVAL),
        }
        if !has_work() {
            RELAY_WAKEUP.arm_notification();
            if !has_work() {
                RELAY_WAKEUP.wait_for_notification(None);
            }
        }
    }
}

/// Returns whether any kernel is still waiting for its permit.
fn grant_permits(schedulers: &mut BTreeMap<GpuId, GpuScheduler>) -> bool {
    let mut ready: Vec<(&TracedQueue, GpuId, Request)> = Vec::new();
    for queue in list_queues().filter(|queue| queue.relayed_count.load(Relaxed) > 0) {
        // A kernel's counters are read as it is retired, and the next counted kernel overwrites them.
        let Some(state) = lock_when_retired(queue) else { return true };
        if state.permit_count > 0
            && let Some(permit) = state.pending.iter().find_map(|packet| packet.permit.as_ref())
            && let Some(request) = permit.get_ready_request()
        {
            ready.push((queue, state.info.gpu, request));
        }
    }
    if ready.is_empty() && schedulers.is_empty() {
        return false;
    }

    let now = Instant::now();
    for &(_, gpu, _) in &ready {
        schedulers.entry(gpu).or_insert_with(|| GpuScheduler::new(now));
    }
    for (&gpu, scheduler) in &mut *schedulers {
        let ready_on_gpu = || ready.iter().filter(|(_, request_gpu, _)| *request_gpu == gpu);
        let running = scheduler.schedule_requests(&Vec::from_iter(ready_on_gpu().map(|&(.., request)| request)), now);
        // Those that already run come first, so each is marked as overlapped before the next starts.
        for request in running {
            if let Some(&(queue, ..)) = ready_on_gpu().find(|(.., ready_request)| ready_request == request)
                && let Some(mut state) = lock_when_retired(queue)
                && let Some(permit) = state.pending.iter_mut().find_map(|packet| packet.permit.as_mut())
                && permit.get_ready_request() == Some(*request)
            {
                permit.is_overlapped |= request.is_counted && running.len() > 1;
                permit.grant_execution();
            }
        }
    }
    schedulers.values().any(GpuScheduler::has_waiting)
}
