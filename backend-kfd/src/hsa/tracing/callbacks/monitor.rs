//! A thread that checks the callback slots while HIP calls are traced.
//!
//! Many HIP functions make no HSA call. If another profiler takes HIP's slot and the program then calls only those,
//! no other code of rocscope runs before the process is killed.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, UNIX_EPOCH};
use std::{process, thread};

use rocscope_core::Kind;

use crate::hsa::tracing::hooks::is_enabled;
use crate::hsa::tracing::threads::WorkerThread;

const CHECK_INTERVAL: Duration = Duration::from_millis(20);

/// The process in which the thread runs, or 0. A forked child inherits this value but not the thread.
static MONITORED_PID: AtomicU32 = AtomicU32::new(0);

/// Starts the thread unless it is running. It calls `check_slots` until no context traces HIP calls.
pub(super) fn start_monitor(check_slots: fn()) {
    let pid = process::id();
    if MONITORED_PID.swap(pid, SeqCst) == pid {
        return;
    }
    let spawned = WorkerThread::spawn_thread(c"rocscope-slots", move || {
        loop {
            while is_enabled(Kind::HipCall) {
                thread::sleep(CHECK_INTERVAL);
                check_slots();
            }
            MONITORED_PID.swap(0, SeqCst);
            // A context that has just started may have found this thread still running.
            if !is_enabled(Kind::HipCall) || MONITORED_PID.swap(pid, SeqCst) == pid {
                return;
            }
        }
    });
    match spawned {
        // A deadline in the past detaches the thread.
        Ok(worker) => worker.join_until(UNIX_EPOCH),
        Err(_) => MONITORED_PID.store(0, SeqCst),
    }
}
