//! A runtime with one function, on the real backend's clock.
#![allow(unsafe_code, reason = "it calls the C library")]

use std::sync::Arc;

use rocscope_core::backend::Capabilities;
use rocscope_core::record::{Api, Thread};
use rocscope_core::tracing::{Function, Parameter, RuntimeHooks, Scalar, Tracer};
use rocscope_core::{Agent, Backend, KernelId, Pid, Result, Symbol, Tid, Timestamp};

pub(crate) const FUNCTION: Function = Function {
    name: "hsa_signal_store_screlease",
    parameters: &[
        Parameter { name: "signal", type_name: "hsa_signal_t", scalar: Scalar::Handle },
        Parameter { name: "value", type_name: "hsa_signal_value_t", scalar: Scalar::Signed(8) },
    ],
};

#[derive(Default)]
pub(crate) struct Hooks {
    pub(crate) tracer: Tracer,
}

#[inline]
fn read_clock_ns(clock: libc::clockid_t) -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is valid for writing.
    assert_eq!(unsafe { libc::clock_gettime(clock, &mut time) }, 0);
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

/// Returns the calling thread's CPU time, which excludes the time in which it is preempted.
pub(crate) fn get_thread_time_ns() -> f64 {
    read_clock_ns(libc::CLOCK_THREAD_CPUTIME_ID) as f64
}

pub(crate) fn get_process_time_ns() -> f64 {
    read_clock_ns(libc::CLOCK_PROCESS_CPUTIME_ID) as f64
}

impl Backend for Hooks {
    fn agents(&self) -> &[Agent] {
        &[]
    }

    #[inline]
    fn now(&self) -> Timestamp {
        Timestamp(read_clock_ns(libc::CLOCK_BOOTTIME))
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities::TRACING
    }
}

impl RuntimeHooks for Hooks {
    fn attach(&self) -> Result<Tracer> {
        Ok(self.tracer.clone())
    }

    fn detach(&self) {}

    fn current_thread(&self) -> Thread {
        Thread { pid: Pid(1), tid: Tid(0) }
    }

    fn function(&self, api: Api, operation: u32) -> Option<Function> {
        (api == Api::Hsa && operation == 0).then_some(FUNCTION)
    }

    fn function_count(&self, api: Api) -> u32 {
        u32::from(api == Api::Hsa)
    }

    fn kernel(&self, _: KernelId) -> Option<Arc<Symbol>> {
        None
    }
}
