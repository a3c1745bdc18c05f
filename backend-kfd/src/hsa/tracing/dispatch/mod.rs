//! The path of a kernel: from the program's ring, through the runtime's intercept queue, to a record.
//!
//! 1. The program reserves slots through a shadow write index (`index_hooks`), which notes the thread and the call.
//! 2. Its doorbell opens a dispatch for each new kernel (`scan`), and publishes to the runtime only as many packets as
//!    the hardware ring can take (`admission`). The rest stay in the program's ring.
//! 3. The runtime passes the published packets to `rewrite`, which puts a proxy signal on each kernel.
//! 4. `completion` retires the packets whose proxy signal has fired, and forwards it to the program's own signal.
//!
//! Each queue has its own lock, and no user callback runs under it. Each module imports only those listed before it.

mod packet;

mod ring;

mod signals;

mod signal_references;

mod driver;

mod clock;

mod reservations;

mod profiles;

mod permit;

mod scheduler;

mod pending;

mod prepared;

mod watchdog;

mod queue;

mod host_actions;

mod registry;

mod opening;

mod scan;

mod admission;

mod rewrite;

mod completion;

mod workers;

mod index_hooks;

mod signal_hooks;

mod queue_hooks;

pub(super) use completion::count_pending_kernels;
pub(crate) use completion::deliver_completed_kernels;
pub(crate) use profiles::add_preloaded_configs;
pub(super) use queue_hooks::close_all_queues;

/// Puts the dispatch path behind the wrappers of the runtime's tables, whose `root` tells where the runtime is.
pub(super) fn replace_functions(root: *const std::ffi::c_void) {
    queue_hooks::replace_functions(root);
    index_hooks::replace_functions();
    signal_hooks::replace_functions();
}
