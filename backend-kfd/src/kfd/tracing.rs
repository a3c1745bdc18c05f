//! The tracing methods of [`Kfd`].

use std::sync::Arc;

use rocscope_core::counters::CounterConfig;
use rocscope_core::record::{Api, Thread};
use rocscope_core::tracing::{Function, RuntimeHooks, Tracer};
use rocscope_core::{KernelId, Kinds, Result, Symbol};

use super::Kfd;
use crate::hsa::tracing;

impl Kfd {
    /// If `is_synchronous` is true, each kernel is delivered before the program's wait for it returns. The default is
    /// `false`.
    ///
    /// A profiler that moves its records out of the process in [`on_record`](rocscope_core::ContextBuilder::on_record)
    /// then has every kernel that the program waited for, even after `SIGKILL`. In return, kernels' callbacks also run
    /// on the program's waiting threads, delay its signals, and must not wait for the GPU.
    ///
    /// Call it in a tool's setup. It applies until the runtime shuts down.
    pub fn set_synchronous_delivery(&self, is_synchronous: bool) {
        tracing::set_synchronous_delivery(is_synchronous);
    }

    /// Declares that this tool traces only `kinds`, so that the hooks for the others are not installed.
    ///
    /// Without [`Kinds::DISPATCH`] the program keeps its own queues, and no kernel can be traced or counted. Call it in
    /// a tool's setup. It applies until the runtime shuts down.
    pub fn restrict_hooks(&self, kinds: Kinds) {
        tracing::restrict_hooks(kinds);
    }

    /// Prepares the packets of `configs` when a queue is created on their GPU, and not at their first kernel.
    ///
    /// Then the program's exit handlers can have kernels counted too, although aqlprofile has been finalized by then.
    pub fn preload_counters(&self, configs: &[Arc<CounterConfig<'static>>]) {
        tracing::add_preloaded_configs(configs);
    }
}

/// Works in a library that the runtime has loaded as a [`tool!`](crate::tool). Elsewhere, tracing fails with
/// `NotLoaded`.
impl RuntimeHooks for Kfd {
    fn attach(&self) -> Result<Tracer> {
        tracing::attach_tracer(&self.agents)
    }

    fn detach(&self) {
        tracing::detach_tracer();
    }

    fn update_hooks(&self) {
        tracing::update_hooks();
    }

    fn poll_losses(&self) {
        tracing::check_libraries();
    }

    fn flush_completions(&self) {
        tracing::deliver_completed_kernels();
    }

    fn current_thread(&self) -> Thread {
        tracing::get_current_thread()
    }

    fn function(&self, api: Api, operation: u32) -> Option<Function> {
        tracing::get_function(api, operation)
    }

    fn function_count(&self, api: Api) -> u32 {
        tracing::count_functions(api)
    }

    fn kernel(&self, id: KernelId) -> Option<Arc<Symbol>> {
        tracing::get_kernel_symbol(id)
    }
}
