//! Calls, ranges and kernels that a test scripts on its own threads.

use core::fmt;
use core::time::Duration;

use rocscope_core::Result;
use rocscope_core::record::RangeStyle;
use rocscope_core::tracing::RuntimeHooks;

use crate::Mock;
use crate::runtime::{Call, Kernel, Range};

const CALL_TIME: Duration = Duration::from_micros(2);

/// A function that has been [entered](Mock::enter). Dropping it returns 0 from the function.
#[must_use = "the function returns when this is dropped"]
pub struct ActiveCall<'a> {
    mock: &'a Mock,
    call: Call,
}

/// A range that has [begun](Mock::range). Dropping it ends the range.
#[must_use = "the range ends when this is dropped"]
pub struct ActiveRange<'a> {
    mock: &'a Mock,
    range: Range,
}

impl Mock {
    /// Calls a runtime function, which takes 2 µs and returns 0. Callbacks run on this thread.
    ///
    /// It knows common HIP and HSA functions, and those of [`define_function`](Self::define_function).
    pub fn call(&self, function: &str, arguments: &[u64]) -> Result<()> {
        let _call = self.enter(function, arguments)?;
        self.advance(CALL_TIME);
        Ok(())
    }

    /// Enters a runtime function. This thread's calls and ranges are nested in it until it returns.
    pub fn enter(&self, function: &str, arguments: &[u64]) -> Result<ActiveCall<'_>> {
        Ok(ActiveCall { mock: self, call: self.begin_call(self.current_thread(), function, arguments)? })
    }

    /// Begins a range, as `roctxRangePush` does. This thread's calls and ranges are nested in it until it ends.
    pub fn range(&self, text: &str) -> ActiveRange<'_> {
        ActiveRange { mock: self, range: self.begin_range(self.current_thread(), RangeStyle::Nested, text) }
    }

    /// Begins a range that any thread may end, as `roctxRangeStart` does.
    pub fn free_range(&self, text: &str) -> ActiveRange<'_> {
        ActiveRange { mock: self, range: self.begin_range(self.current_thread(), RangeStyle::Free, text) }
    }

    /// Records a mark, as `roctxMark` does.
    pub fn mark(&self, text: &str) {
        self.end_range(&mut self.begin_range(self.current_thread(), RangeStyle::Mark, text));
    }

    /// Queues a kernel with no call, and [advances](Self::advance) the clock until it has run.
    pub fn dispatch(&self, kernel: &Kernel) -> Result<()> {
        self.run_kernel(None, kernel)
    }

    /// As [`dispatch`](Self::dispatch), from a call of `hipLaunchKernel` that returns before the kernel begins.
    pub fn launch(&self, kernel: &Kernel) -> Result<()> {
        self.run_kernel(Some(self.enter("hipLaunchKernel", &[])?), kernel)
    }

    fn run_kernel(&self, call: Option<ActiveCall<'_>>, kernel: &Kernel) -> Result<()> {
        let mut dispatch =
            self.enqueue_kernel(self.current_thread(), call.as_ref().map(|active| &active.call), kernel)?;
        if let Some(_call) = call {
            self.advance(CALL_TIME);
        }
        self.begin_kernel(&mut dispatch);
        self.advance(kernel.duration);
        self.end_kernel(dispatch);
        Ok(())
    }
}

impl ActiveCall<'_> {
    /// Returns from the function with this result.
    pub fn exit(mut self, result: u64) {
        self.mock.end_call(&mut self.call, result);
    }
}

impl Drop for ActiveCall<'_> {
    fn drop(&mut self) {
        self.mock.end_call(&mut self.call, 0);
    }
}

impl Drop for ActiveRange<'_> {
    fn drop(&mut self) {
        self.mock.end_range(&mut self.range);
    }
}

impl fmt::Debug for ActiveCall<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ActiveCall").finish_non_exhaustive()
    }
}

impl fmt::Debug for ActiveRange<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ActiveRange").finish_non_exhaustive()
    }
}
