//! The mock as a GPU runtime that a profiler hooks into.

mod activity;
mod memory;
mod program;
mod script;

use alloc::sync::Arc;
use alloc::vec::Vec;

use rocscope_core::record::{Api, Thread};
use rocscope_core::tracing::{Function, RuntimeHooks, Tracer};
use rocscope_core::{Error, ErrorKind, KernelId, Pid, Result, Symbol, Tid};

pub use self::script::{ActiveCall, ActiveRange};
use crate::{Method, Mock};

impl Mock {
    /// The process that scripted calls and kernels belong to.
    pub const PID: Pid = Pid(40_000);

    /// Adds a function that can be [called](Self::call), or replaces the one with this operation number.
    pub fn define_function(&self, api: Api, operation: u32, function: Function) {
        self.lock().runtime.functions.insert((api, operation), function);
    }

    /// Writes to the program's memory, to which the pointer arguments of calls refer.
    pub fn write_memory(&self, address: u64, bytes: &[u8]) {
        self.lock().runtime.memory.extend((address..=u64::MAX).zip(bytes.iter().copied()));
    }
}

impl RuntimeHooks for Mock {
    fn attach(&self) -> Result<Tracer> {
        self.handle_call(Method::Attach.create_log_entry(), |state| match state.runtime.tracer {
            Some(_) => Err(Error::new(ErrorKind::Conflict, "another profiler traces this mock")),
            None => Ok(state.runtime.tracer.insert(Tracer::default()).clone()),
        })
    }

    fn detach(&self) {
        // Both hold users' callbacks, which must not be dropped under the lock.
        let _released = self.modify_state(|state| {
            state.log_call(Method::Detach.create_log_entry());
            state.runtime.parents.clear();
            (
                state.runtime.tracer.take(),
                state.runtime.programs.values_mut().map(|program| program.take_tracer_handles()).collect::<Vec<_>>(),
            )
        });
    }

    /// Threads are numbered from [`Mock::PID`] in the order of their first call. Without `std`, all have the same id.
    fn current_thread(&self) -> Thread {
        #[cfg(feature = "std")]
        let tid = {
            let tids = &mut self.lock().runtime.tids;
            let next = Tid(Self::PID.0 + tids.len() as u32);
            *tids.entry(std::thread::current().id()).or_insert(next)
        };
        #[cfg(not(feature = "std"))]
        let tid = Tid(Self::PID.0);
        Thread { pid: Self::PID, tid }
    }

    fn function(&self, api: Api, operation: u32) -> Option<Function> {
        self.lock().runtime.functions.get(&(api, operation)).copied()
    }

    fn function_count(&self, api: Api) -> u32 {
        let last = self.lock().runtime.functions.range((api, 0)..=(api, u32::MAX)).next_back().map(|(key, _)| key.1);
        last.map_or(0, |operation| operation.saturating_add(1))
    }

    fn kernel(&self, id: KernelId) -> Option<Arc<Symbol>> {
        self.lock().runtime.kernels.get((id.0 as usize).checked_sub(1)?).cloned()
    }
}
