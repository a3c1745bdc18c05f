//! The injection of failures into backend calls, and the inspection of their log.

use alloc::vec::Vec;

use rocscope_core::{Error, Result, Timestamp};

use crate::calls::{Failure, LoggedCall, Method};
use crate::mock::{Mock, State};

impl Mock {
    /// Makes calls of a method fail, and replaces any earlier failure of it. A failed call has no other effect.
    /// [`Method::Close`] and [`Method::Detach`] cannot fail.
    ///
    /// ```
    /// use rocscope_backend_mock::{Failure, Method, Mock};
    /// use rocscope_core::backend::StreamId;
    /// use rocscope_core::{ErrorKind, EventMask, EventSource};
    ///
    /// let mock = Mock::new();
    /// mock.fail(Method::Open, Failure::once(ErrorKind::Busy));
    /// let open = || mock.open(StreamId(0), mock.gpu(0), EventMask::VM_FAULT);
    /// assert_eq!(open().unwrap_err().kind(), ErrorKind::Busy);
    /// assert!(open().is_ok());
    /// assert_eq!(mock.call_count(Method::Open), 2);
    /// ```
    pub fn fail(&self, method: Method, failure: Failure) {
        self.lock().calls.failures[method as usize] = Some(failure);
    }

    /// Removes every injected failure.
    pub fn heal(&self) {
        self.lock().calls.failures.fill(None);
    }

    /// Returns the last 1,024 calls, oldest first. Reads and waits that succeed are only [counted](Self::call_count).
    pub fn calls(&self) -> Vec<LoggedCall> {
        self.lock().calls.log.iter().copied().collect()
    }

    /// Returns the number of calls of `method`, failures included.
    pub fn call_count(&self, method: Method) -> u64 {
        self.lock().calls.counts[method as usize]
    }

    /// Runs `handler` unless a failure is injected for `call`, and logs the call.
    pub(crate) fn handle_call<T>(&self, call: LoggedCall, handler: impl FnOnce(&mut State) -> Result<T>) -> Result<T> {
        self.modify_state(|state| {
            let result = state.calls.check_failure(call.method).and_then(|()| handler(state));
            state.log_call(LoggedCall { error: result.as_ref().err().map(Error::kind), ..call });
            result
        })
    }
}

impl State {
    pub(crate) fn log_call(&mut self, call: LoggedCall) {
        self.calls.add_call(LoggedCall { time: Timestamp(self.now), ..call });
    }
}
