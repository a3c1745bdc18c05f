//! Traces API calls, ranges and kernels through the tables that `OnLoad` receives.

mod address_map;
mod borrowed_counters;
mod callbacks;
mod calls;
mod control;
mod demangle;
mod dispatch;
mod functions;
mod hooks;
mod kernels;
mod losses;
mod table;
mod threads;
mod tool;
mod wrappers;

pub(crate) use borrowed_counters::create_counters;
pub(crate) use callbacks::check_libraries;
pub(crate) use calls::get_current_thread;
pub(crate) use control::{
    attach_tracer, count_functions, detach_tracer, get_function, restrict_hooks, set_synchronous_delivery, update_hooks,
};
pub(crate) use dispatch::{add_preloaded_configs, deliver_completed_kernels};
pub(crate) use kernels::get_kernel_symbol;
pub use tool::{ToolGuard, on_load, on_unload};
