//! The functions of the HSA runtime that counting uses, and its agents and signals.

use std::ffi::c_void;
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use rocscope_core::{Error, ErrorKind, GpuId, Result};

use super::abi::{
    AGENT_INFO_GPU_ID, CONDITION_LESS, HsaAgent, HsaPool, HsaQueue, HsaSignal, QueueErrorCallback, Status,
    WAIT_BLOCKED, declare_functions,
};
use super::library::Library;

const AGENT_INFO_DEVICE: u32 = 17;
const DEVICE_GPU: u32 = 1;
const SYSTEM_INFO_TIMESTAMP_FREQUENCY: u32 = 3;

type Visitor<T> = unsafe extern "C" fn(T, *mut c_void) -> Status;

declare_functions! {
    /// The entry points, from the library or from the tables that `OnLoad` receives.
    struct Api {
        fn hsa_init() -> Status;
        fn hsa_shut_down() -> Status;
        fn hsa_system_get_info(u32, *mut c_void) -> Status;
        fn hsa_system_get_major_extension_table(u16, u16, usize, *mut c_void) -> Status;
        fn hsa_iterate_agents(Visitor<HsaAgent>, *mut c_void) -> Status;
        fn hsa_agent_get_info(HsaAgent, u32, *mut c_void) -> Status;
        fn hsa_signal_create(i64, u32, *const HsaAgent, *mut HsaSignal) -> Status;
        fn hsa_signal_destroy(HsaSignal) -> Status;
        fn hsa_signal_load_scacquire(HsaSignal) -> i64;
        fn hsa_signal_store_screlease(HsaSignal, i64);
        fn hsa_signal_wait_scacquire(HsaSignal, u32, i64, u64, u32) -> i64;
        fn hsa_queue_create(
            HsaAgent, u32, u32, QueueErrorCallback, *mut c_void, u32, u32, *mut *mut HsaQueue
        ) -> Status;
        fn hsa_queue_destroy(*mut HsaQueue) -> Status;
        fn hsa_queue_add_write_index_relaxed(*const HsaQueue, u64) -> u64;
        fn hsa_amd_queue_set_priority(*mut HsaQueue, u32) -> Status;
        fn hsa_amd_agent_iterate_memory_pools(HsaAgent, Visitor<HsaPool>, *mut c_void) -> Status;
        fn hsa_amd_memory_pool_get_info(HsaPool, u32, *mut c_void) -> Status;
        fn hsa_amd_memory_pool_allocate(HsaPool, usize, u32, *mut *mut c_void) -> Status;
        fn hsa_amd_memory_pool_free(*mut c_void) -> Status;
        fn hsa_amd_agents_allow_access(u32, *const HsaAgent, *const u32, *const c_void) -> Status;
    }
}

impl Api {
    pub(crate) fn load() -> Result<Self> {
        let library = Library::load_runtime()?;
        // SAFETY: the names are looked up in the library, which stays loaded.
        unsafe { Self::resolve_functions(|name| library.find_symbol(name)) }
    }
}

/// A runtime that stays initialized until this is dropped.
#[derive(Debug)]
pub(crate) struct Runtime {
    pub api: Api,
    /// Whether the drop calls `hsa_shut_down`.
    should_shut_down: AtomicBool,
}

impl Runtime {
    /// Calls `hsa_init`. The runtime counts references, so the program may also call it, earlier or later.
    pub(crate) fn initialize(api: Api) -> Result<Self> {
        // SAFETY: `hsa_init` has no preconditions.
        let status = unsafe { (api.hsa_init)() };
        if status != Status::SUCCESS {
            // The status is the same for every cause.
            let message = "initialization needs /dev/kfd, the render nodes, and a GPU that this ROCm supports";
            return Err(Error::new(ErrorKind::NoDevice, message).with_name("hsa_init").with_hsa_status(status.0));
        }
        Ok(Self { api, should_shut_down: true.into() })
    }

    /// Wraps a runtime that the program initializes and shuts down.
    ///
    /// # Safety
    /// It must stay initialized until the result is dropped.
    pub(crate) unsafe fn from_initialized(api: Api) -> Self {
        Self { api, should_shut_down: false.into() }
    }

    /// Leaves the runtime initialized for the rest of the process.
    pub(crate) fn disable_shutdown(&self) {
        self.should_shut_down.store(false, Ordering::Relaxed);
    }

    pub(crate) fn list_agents(&self) -> Result<Vec<HsaAgent>> {
        // SAFETY: the visitor and its data come from `collect_items`.
        collect_items("hsa_iterate_agents", |visit, data| unsafe { (self.api.hsa_iterate_agents)(visit, data) })
    }

    /// Queries an attribute of `agent`.
    ///
    /// # Safety
    /// The attribute's type must be `T`.
    pub(crate) unsafe fn get_agent_info<T: Default>(&self, agent: HsaAgent, attribute: u32) -> Result<T> {
        let mut value = T::default();
        // SAFETY: the caller guarantees the size.
        unsafe { (self.api.hsa_agent_get_info)(agent, attribute, (&raw mut value).cast()) }
            .into_result("hsa_agent_get_info")?;
        Ok(value)
    }

    /// Returns the agent of `gpu`. Node ids cannot identify it, because the runtime renumbers them in a container.
    pub(crate) fn find_gpu(&self, gpu: GpuId) -> Result<HsaAgent> {
        for agent in self.list_agents()? {
            // SAFETY: both attributes are 32 bits.
            let get_info = |attribute| unsafe { self.get_agent_info::<u32>(agent, attribute) };
            let convert_error = |cause| {
                Error::new(ErrorKind::IncompatibleRuntime, "counters need ROCm 6.0 or later").with_source(cause)
            };
            if get_info(AGENT_INFO_DEVICE)? == DEVICE_GPU
                && get_info(AGENT_INFO_GPU_ID).map_err(convert_error)? == gpu.0
            {
                return Ok(agent);
            }
        }
        let message = format!("the HSA runtime does not support GPU {}, or ROCR_VISIBLE_DEVICES hides it", gpu.0);
        Err(Error::from(ErrorKind::AgentNotFound).with_message(message))
    }
}

impl Drop for Runtime {
    fn drop(&mut self) {
        if *self.should_shut_down.get_mut() {
            // SAFETY: this matches the `hsa_init` in `initialize`, and every object created since holds this runtime.
            let _ = unsafe { (self.api.hsa_shut_down)() };
        }
    }
}

/// Collects the items that the runtime's iteration function `name` visits.
pub(crate) fn collect_items<T>(
    name: &'static str,
    iterate: impl FnOnce(Visitor<T>, *mut c_void) -> Status,
) -> Result<Vec<T>> {
    unsafe extern "C" fn push_item<T>(item: T, items: *mut c_void) -> Status {
        // SAFETY: `items` is the vector below, which nothing else accesses during the iteration.
        unsafe { &mut *items.cast::<Vec<T>>() }.push(item);
        Status::SUCCESS
    }
    let mut items = Vec::new();
    iterate(push_item::<T>, (&raw mut items).cast()).into_result(name)?;
    Ok(items)
}

/// A completion signal: 1 while its packet is pending, then 0.
#[derive(Debug)]
pub(crate) struct Signal {
    runtime: Arc<Runtime>,
    pub handle: HsaSignal,
}

impl Signal {
    pub(crate) fn new(runtime: &Arc<Runtime>, value: i64) -> Result<Self> {
        let mut handle = HsaSignal::default();
        // SAFETY: the consumer list may be null if it is empty. The runtime then creates an interrupt signal.
        unsafe { (runtime.api.hsa_signal_create)(value, 0, ptr::null(), &mut handle) }
            .into_result("hsa_signal_create")?;
        Ok(Self { runtime: runtime.clone(), handle })
    }

    pub(crate) fn set_pending(&self) {
        // SAFETY: the signal exists.
        unsafe { (self.runtime.api.hsa_signal_store_screlease)(self.handle, 1) }
    }

    /// Once this returns `true`, the GPU's earlier writes are visible.
    pub(crate) fn is_done(&self) -> bool {
        // SAFETY: the signal exists.
        unsafe { (self.runtime.api.hsa_signal_load_scacquire)(self.handle) < 1 }
    }

    /// Blocks until the signal is done or `deadline` passes. Returns whether it is done.
    pub(crate) fn wait_until_done(&self, deadline: Instant) -> Result<bool> {
        let api = &self.runtime.api;
        // The runtime may return early.
        while !self.is_done() {
            let Some(remaining) = deadline.checked_duration_since(Instant::now()) else { return Ok(false) };
            let mut frequency_hz = 0u64;
            // SAFETY: the attribute is a `u64`.
            unsafe { (api.hsa_system_get_info)(SYSTEM_INFO_TIMESTAMP_FREQUENCY, (&raw mut frequency_hz).cast()) }
                .into_result("hsa_system_get_info")?;
            let ticks = (remaining.as_secs_f64() * frequency_hz as f64) as u64;
            // SAFETY: the signal exists.
            unsafe { (api.hsa_signal_wait_scacquire)(self.handle, CONDITION_LESS, 1, ticks, WAIT_BLOCKED) };
        }
        Ok(true)
    }
}

impl Drop for Signal {
    fn drop(&mut self) {
        // SAFETY: the signal exists, and no pending packet refers to it.
        let _ = unsafe { (self.runtime.api.hsa_signal_destroy)(self.handle) };
    }
}
