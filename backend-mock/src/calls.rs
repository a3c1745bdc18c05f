//! The log of backend calls, and the failures that tests inject into them.

use alloc::collections::VecDeque;

use rocscope_core::backend::StreamId;
use rocscope_core::counters::ProfileId;
use rocscope_core::{Error, ErrorKind, EventMask, GpuId, Result, Timestamp};

/// The maximum number of calls in the log.
const LOG_LENGTH: usize = 1024;

macro_rules! methods {
    ($($variant:ident $path:literal,)*) => {
        /// A method of the backend traits that is logged. `CountDispatch` stands for the counting of one kernel.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Method {
            $(#[doc = concat!("`", $path, "`")] $variant,)*
        }

        impl Method {
            /// Every method.
            pub const ALL: &[Self] = &[$(Self::$variant),*];
        }
    };
}

methods! {
    Open "EventSource::open",
    SetMask "EventSource::set_mask",
    Close "EventSource::close",
    Read "EventSource::read",
    Wait "Wait::wait",
    Attach "RuntimeHooks::attach",
    Detach "RuntimeHooks::detach",
    CountDispatch "OpenDispatch::counters",
    CounterShape "CounterDevice::counter_shape",
    PowerState "CounterDevice::power_state",
    LockCounters "CounterDevice::lock_counters",
    UnlockCounters "CounterDevice::unlock_counters",
    CreateProfile "CounterDevice::create_profile",
    DestroyProfile "CounterDevice::destroy_profile",
    StartProfile "CounterDevice::start_profile",
    ReadProfile "CounterDevice::read_profile",
    BeginRead "CounterDevice::begin_read",
    FinishRead "CounterDevice::finish_read",
    StopProfile "CounterDevice::stop_profile",
}

/// A call that the backend received.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct LoggedCall {
    /// The method.
    pub method: Method,
    /// The virtual time of the call.
    pub time: Timestamp,
    /// The GPU argument.
    pub gpu: Option<GpuId>,
    /// The stream argument.
    pub stream: Option<StreamId>,
    /// The mask argument.
    pub mask: Option<EventMask>,
    /// The counter profile argument.
    pub profile: Option<ProfileId>,
    /// The kind of its error, whether injected or not.
    pub error: Option<ErrorKind>,
}

impl Method {
    pub(crate) const fn create_log_entry(self) -> LoggedCall {
        LoggedCall { method: self, time: Timestamp(0), gpu: None, stream: None, mask: None, profile: None, error: None }
    }
}

/// The calls of a method that fail, and their error. See [`Mock::fail`](crate::Mock::fail).
#[derive(Debug, Clone, PartialEq, Eq)]
#[must_use]
pub struct Failure {
    error: Error,
    success_count: u64,
    failure_count: u64,
}

impl Failure {
    /// The next call fails.
    pub fn once(error: impl Into<Error>) -> Self {
        Self::times(1, error)
    }

    /// The next `count` calls fail.
    pub fn times(count: u64, error: impl Into<Error>) -> Self {
        Self { error: error.into(), success_count: 0, failure_count: count }
    }

    /// Every call fails until [`Mock::heal`](crate::Mock::heal).
    pub fn always(error: impl Into<Error>) -> Self {
        Self::times(u64::MAX, error)
    }

    /// Lets the first `calls` calls succeed.
    pub fn after(self, calls: u64) -> Self {
        Self { success_count: calls, ..self }
    }
}

pub(crate) struct CallLog {
    pub(crate) log: VecDeque<LoggedCall>,
    pub(crate) counts: [u64; Method::ALL.len()],
    pub(crate) failures: [Option<Failure>; Method::ALL.len()],
}

impl CallLog {
    pub(crate) fn new() -> Self {
        let log = VecDeque::with_capacity(LOG_LENGTH);
        Self { log, counts: [0; Method::ALL.len()], failures: [const { None }; Method::ALL.len()] }
    }

    /// Counts a call of `method` against its injected failure, and returns the error if this call is to fail.
    pub(crate) fn check_failure(&mut self, method: Method) -> Result<()> {
        let Some(failure) = &mut self.failures[method as usize] else { return Ok(()) };
        if failure.success_count > 0 {
            failure.success_count -= 1;
        } else if failure.failure_count > 0 {
            failure.failure_count -= 1;
            return Err(failure.error.clone());
        }
        Ok(())
    }

    pub(crate) fn add_call(&mut self, call: LoggedCall) {
        let Self { log, counts, .. } = self;
        counts[call.method as usize] += 1;
        // An idle reader would otherwise evict all other calls from the log.
        if matches!(call.method, Method::Read | Method::Wait) && call.error.is_none() {
            return;
        }
        if log.len() == LOG_LENGTH {
            log.pop_front();
        }
        log.push_back(call);
    }
}
