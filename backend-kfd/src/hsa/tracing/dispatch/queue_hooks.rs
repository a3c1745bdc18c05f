//! Replaces the functions that create and destroy queues, so that the program gets intercept queues.

use std::ffi::{CStr, c_void};
use std::ptr::{self, NonNull};
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::Duration;

use rocscope_core::{Arch, GpuId, Kinds, QueueId};

use super::super::address_map::AddressMap;
use super::super::callbacks::check_libraries;
use super::super::calls::{Scope, get_current_thread, run_in_scope};
use super::super::hooks::{Hooks, get_hooks};
use super::super::losses::{mark_queue_conflict, report_untraced_kernels};
use super::super::table::Slot;
use super::super::threads::BlockedSignals;
use super::clock::Calibration;
use super::completion::{abandon_packets, wait_for_delivery};
use super::profiles::{clear_profile_caches, get_profile_cache};
use super::queue::{QueueInfo, TracedQueue};
use super::registry::{find_by_address, list_queues, register_queue, unregister_ring};
use super::reservations::Submitter;
use super::rewrite::{Writer, rewrite_packets};
use super::ring::Ring;
use super::signal_hooks::COPY_DOORBELLS;
use super::signals::Event;
use super::workers::{start_workers, stop_workers, wake_relay};
use crate::hsa::abi::{AGENT_INFO_GPU_ID, HsaAgent, HsaQueue, Packet, QueueErrorCallback, Status};
use crate::hsa::library::find_library_path;
use crate::sync::lock;

const PUBLICATION_POLL_INTERVAL: Duration = Duration::from_micros(20);
/// A GPU has one cooperative queue, shared by count, and destroying an intercepted one would free it outright.
const COOPERATIVE: u32 = 2;
const DESCRIPTOR_VERSION: u16 = 1;
const ENGINE_COMPUTE: u8 = 0;
/// The flags that put the ring and the queue's descriptor in the GPU's memory.
const DEVICE_MEMORY_FLAGS: u16 = 0b11;
const PRIORITY_NORMAL: u32 = 1;
/// `HSA_STATUS_CU_MASK_REDUCED`: the mask was set, without the units that the process may not use.
const MASK_REDUCED: Status = Status(44);

type Create =
    unsafe extern "C" fn(HsaAgent, u32, u32, QueueErrorCallback, *mut c_void, u32, u32, *mut *mut HsaQueue) -> Status;
type Destroy = unsafe extern "C" fn(*mut HsaQueue) -> Status;
type SetProfiling = unsafe extern "C" fn(*mut HsaQueue, i32) -> Status;

/// `hsa_amd_queue_create_desc_t` of version 1, with the compute arm of its union.
#[repr(C)]
struct Descriptor {
    version: u16,
    flags: u16,
    engine: u8,
    ring_bytes: u32,
    priority: u32,
    on_error: QueueErrorCallback,
    data: *mut c_void,
    queue: *mut HsaQueue,
    mask: *const u32,
    kind: u32,
    private_bytes: u32,
    mask_bits: u32,
    rest: [u32; 9],
}

const _: () = assert!(size_of::<Descriptor>() == 96 && std::mem::offset_of!(Descriptor, queue) == 32);

/// The program's queues for copy engines.
static COPY_QUEUES: AddressMap<()> = AddressMap::new();

/// `root` is the address of the runtime's table.
pub(super) fn replace_functions(root: *const c_void) {
    // An earlier tool that wraps these expects to see every queue, and will see none that we intercept.
    let runtime_file = find_library_path(root);
    let is_wrapped = |slot: Slot| find_library_path(slot.get_next()) != runtime_file;
    if is_wrapped(Slot::hsa_queue_create) || is_wrapped(Slot::hsa_queue_add_write_index_relaxed) {
        mark_queue_conflict();
    }

    Slot::hsa_queue_create.replace_function(create_queue::<false> as _);
    Slot::hsa_amd_queue_intercept_create.replace_function(create_queue::<true> as _);
    Slot::hsa_amd_queue_create.replace_function(create_described_queues as _);
    Slot::hsa_queue_destroy.replace_function(destroy_queue as _);
    Slot::hsa_amd_profiling_set_profiler_enabled.replace_function(set_profiling as _);
}

/// The GPU's id and architecture, or `None` for a CPU.
fn identify_gpu(agent: HsaAgent) -> Option<(GpuId, Option<Arch>)> {
    const AGENT_INFO_NAME: u32 = 0;
    type GetInfo = unsafe extern "C" fn(HsaAgent, u32, *mut c_void) -> Status;
    let (mut id, mut name) = (0u32, [0u8; 64]);
    // SAFETY: that is its signature. The id is 32 bits and the name 64 bytes, and the runtime checks the agent.
    unsafe {
        let get_info = Slot::hsa_agent_get_info.get_original::<GetInfo>();
        get_info(agent, AGENT_INFO_GPU_ID, (&raw mut id).cast()).into_result("hsa_agent_get_info").ok()?;
        get_info(agent, AGENT_INFO_NAME, name.as_mut_ptr().cast()).into_result("hsa_agent_get_info").ok()?;
    }
    let arch = CStr::from_bytes_until_nul(&name).ok().and_then(|name| name.to_str().ok()?.parse().ok());
    (id != 0).then_some((GpuId(id), arch))
}

/// What a new queue needs in order to be traced.
struct Interception {
    info: QueueInfo,
    event: Option<Event>,
}

/// `None` if a queue of this `agent` and `kind` is not to be traced, or cannot be.
fn prepare_interception(agent: HsaAgent, kind: u32) -> Option<Interception> {
    static LAST_QUEUE_ID: AtomicU32 = AtomicU32::new(0);
    check_libraries();
    let hooks = get_hooks()?;
    if kind == COOPERATIVE || !lock(&hooks.allowed_kinds).contains(Kinds::DISPATCH) {
        return None;
    }
    let (gpu, arch) = identify_gpu(agent)?;
    let _blocked = BlockedSignals::new();
    let (driver, event) = start_workers(hooks).ok()?;
    let calibration = driver.and_then(|driver| Calibration::measure_clocks(driver, gpu, agent));
    let profiles = get_profile_cache(gpu);
    run_in_scope(Scope::Dispatch, || profiles.preload_profiles());
    let id = QueueId(LAST_QUEUE_ID.fetch_add(1, Relaxed) + 1);
    let info = QueueInfo { id, pid: get_current_thread().pid, gpu, agent, arch, calibration, profiles };
    Some(Interception { info, event })
}

impl Interception {
    /// # Safety
    /// `queue` is an intercept queue that has just been created, and nobody else has it yet.
    unsafe fn attach_queue(self, queue: *mut HsaQueue) {
        type Handler = unsafe extern "C" fn(*const Packet, u64, u64, &'static TracedQueue, Writer);
        type Register = unsafe extern "C" fn(*mut HsaQueue, Handler, &'static TracedQueue) -> Status;
        let (Some(hooks), Some(address)) = (get_hooks(), NonNull::new(queue)) else { return };
        let _blocked = BlockedSignals::new();
        let creator = Submitter::new(get_current_thread().tid, None, 0);
        // SAFETY: the queue exists until `destroy_queue` or `close_all_queues` has detached the ring.
        let traced = register_queue(unsafe { Ring::new(address) }, self.info, self.event, creator);
        // SAFETY: these are their signatures.
        let is_attached = unsafe {
            let register = Slot::hsa_amd_queue_intercept_register.get_original::<Register>();
            Slot::hsa_amd_profiling_set_profiler_enabled.get_original::<SetProfiling>()(queue, 1) == Status::SUCCESS
                && register(queue, rewrite_packets, traced) == Status::SUCCESS
        };
        if !is_attached {
            detach_ring(traced);
            close_queue(hooks, traced);
            report_untraced_kernels();
        }
    }
}

/// `hsa_queue_create`, or with `INTERCEPTED`, the call of a later tool that also intercepts packets. That tool sees
/// them first, so the signals that we add are the ones that the GPU writes its times to.
#[allow(clippy::too_many_arguments, reason = "the signature of `hsa_queue_create`")]
unsafe extern "C" fn create_queue<const INTERCEPTED: bool>(
    agent: HsaAgent,
    size: u32,
    kind: u32,
    on_error: QueueErrorCallback,
    data: *mut c_void,
    private_bytes: u32,
    group_bytes: u32,
    queue: *mut *mut HsaQueue,
) -> Status {
    // SAFETY: both functions have this signature, and these are the caller's arguments.
    let create_with = |slot: Slot| unsafe {
        slot.get_original::<Create>()(agent, size, kind, on_error, data, private_bytes, group_bytes, queue)
    };
    let intercepted = Slot::hsa_amd_queue_intercept_create;
    if let Some(interception) = prepare_interception(agent, kind)
        && create_with(intercepted) == Status::SUCCESS
    {
        // SAFETY: the queue has just been created.
        unsafe { interception.attach_queue(*queue) };
        return Status::SUCCESS;
    }
    create_with(if INTERCEPTED { intercepted } else { Slot::hsa_queue_create })
}

/// `hsa_amd_queue_create`. It makes no intercept queues, so it checks the descriptors and its queues are then replaced.
unsafe extern "C" fn create_described_queues(agent: HsaAgent, descriptors: *mut Descriptor, count: u32) -> Status {
    type CreateDescribed = unsafe extern "C" fn(HsaAgent, *mut Descriptor, u32) -> Status;
    // SAFETY: the program passes `count` descriptors. Each begins with its version, and while those have been known, so
    // has their size. `queue` is the runtime's to write, and may be left alone on an error. That is the signature.
    unsafe {
        let all = (0..if descriptors.is_null() { 0 } else { count as usize }).map(|index| descriptors.add(index));
        let known = all.take_while(|descriptor| descriptor.cast::<u16>().read() == DESCRIPTOR_VERSION);
        for descriptor in known.clone() {
            (*descriptor).queue = ptr::null_mut();
        }
        let status = Slot::hsa_amd_queue_create.get_original::<CreateDescribed>()(agent, descriptors, count);
        for descriptor in known.map(|descriptor| &mut *descriptor).filter(|descriptor| !descriptor.queue.is_null()) {
            if descriptor.engine != ENGINE_COMPUTE {
                COPY_QUEUES.insert_value(descriptor.queue.addr() as u64, &());
                COPY_DOORBELLS.insert_value((*descriptor.queue).doorbell.0, &());
            } else if let Some(interception) = prepare_interception(agent, descriptor.kind) {
                descriptor.replace_queue(interception);
            }
        }
        status
    }
}

impl Descriptor {
    /// The new queue has the same priority and mask, but is in the host's memory. HIP reads the flags back to choose
    /// how it writes packets, so they are changed to say that.
    ///
    /// # Safety
    /// The runtime has just made `queue` from this descriptor.
    unsafe fn replace_queue(&mut self, interception: Interception) {
        type SetPriority = unsafe extern "C" fn(*mut HsaQueue, u32) -> Status;
        type SetMask = unsafe extern "C" fn(*mut HsaQueue, u32, *const u32) -> Status;
        let Self { ring_bytes, priority, on_error, data, mask, kind, private_bytes, mask_bits, .. } = *self;
        let (size, mut queue) = (ring_bytes / size_of::<Packet>() as u32, ptr::null_mut());
        // SAFETY: these are their signatures, and the runtime has checked the arguments.
        unsafe {
            let create = Slot::hsa_amd_queue_intercept_create.get_original::<Create>();
            let set_priority = Slot::hsa_amd_queue_set_priority.get_original::<SetPriority>();
            let set_mask = Slot::hsa_amd_queue_cu_set_mask.get_original::<SetMask>();
            let destroy = Slot::hsa_queue_destroy.get_original::<Destroy>();
            if create(interception.info.agent, size, kind, on_error, data, private_bytes, u32::MAX, &mut queue)
                != Status::SUCCESS
            {
                return;
            }
            if (priority == PRIORITY_NORMAL || set_priority(queue, priority) == Status::SUCCESS)
                && (mask_bits == 0 || matches!(set_mask(queue, mask_bits, mask), Status::SUCCESS | MASK_REDUCED))
            {
                interception.attach_queue(queue);
                self.flags &= !DEVICE_MEMORY_FLAGS;
                std::mem::swap(&mut self.queue, &mut queue);
            }
            let _ = destroy(queue);
        }
    }
}

/// Once this returns, no rocscope thread uses the queue's memory.
fn detach_ring(queue: &TracedQueue) {
    let ring = queue.lock_state().ring.take();
    if let Some(ring) = ring {
        unregister_ring(ring);
    }
    while queue.publication.is_active() {
        thread::sleep(PUBLICATION_POLL_INTERVAL);
    }
}

/// Once this returns, the program's signals on this queue's packets are not written to again.
fn close_queue(hooks: &Hooks, queue: &TracedQueue) {
    run_in_scope(Scope::Dispatch, || abandon_packets(hooks, queue));
    // One of its kernels may have held the permit that others wait for.
    wake_relay();
}

unsafe extern "C" fn destroy_queue(queue: *mut HsaQueue) -> Status {
    // SAFETY: that is its signature, and the program's argument.
    let call_original = || unsafe { Slot::hsa_queue_destroy.get_original::<Destroy>()(queue) };
    let Some(hooks) = get_hooks() else { return call_original() };
    let _blocked = BlockedSignals::new();
    if COPY_QUEUES.get_value(queue.addr() as u64).is_some() {
        COPY_QUEUES.remove_value(queue.addr() as u64);
        // SAFETY: the queue exists, since it was in the map.
        COPY_DOORBELLS.remove_value(unsafe { (*queue).doorbell.0 });
    }
    let Some(traced) = find_by_address(queue) else { return call_original() };
    detach_ring(traced);
    let status = call_original();
    close_queue(hooks, traced);
    status
}

/// The runtime is shutting down. Reports what has not completed, and releases everything of the runtime's.
pub(in super::super) fn close_all_queues(hooks: &Hooks) {
    let _blocked = BlockedSignals::new();
    for queue in list_queues() {
        detach_ring(queue);
        close_queue(hooks, queue);
    }
    for queue in list_queues() {
        wait_for_delivery(queue);
    }
    stop_workers();
    for queue in list_queues() {
        queue.lock_state().pool.destroy_signals();
    }
    clear_profile_caches();
    COPY_QUEUES.remove_all();
    COPY_DOORBELLS.remove_all();
}

/// The GPU records times only while this is on.
unsafe extern "C" fn set_profiling(queue: *mut HsaQueue, enable: i32) -> Status {
    let enable = if find_by_address(queue).is_some() { 1 } else { enable };
    // SAFETY: that is its signature, and the program's queue.
    unsafe { Slot::hsa_amd_profiling_set_profiler_enabled.get_original::<SetProfiling>()(queue, enable) }
}
