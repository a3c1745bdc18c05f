//! The API of `aql_profile_v2.h`, which takes a GPU's geometry from the caller and never calls the runtime.

use std::ffi::{CString, c_char, c_void};
use std::ptr;

use rocscope_core::{Agent, Error, Property, Result};

use super::common::{BlockQuery, Event, INFO_BLOCK_ID, Program, UNSUPPORTED, check_status, validate_event};
use crate::hsa::abi::{Packet, Status, declare_functions};
use crate::hsa::memory::{Allocator, Buffer, BufferUsage};

/// `AQLPROFILE_AGENT_VERSION_V1`, the layout with a PCI address.
const AGENT_WITH_PCI: u32 = 2;

/// `aqlprofile_agent_info_v1_t`. The older `aqlprofile_agent_info_t` is the same without the last two fields.
#[repr(C)]
pub(crate) struct AgentInfo {
    name: *const c_char,
    xcc_count: u32,
    shader_engine_count: u32,
    compute_unit_count: u32,
    arrays_per_engine: u32,
    domain: u32,
    location_id: u32,
}

/// `aqlprofile_pmc_event_t`, whose order is not v1's.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct PmcEvent {
    instance: u32,
    selector: u32,
    flags: u32,
    block: u32,
}

/// `aqlprofile_pmc_profile_t`.
#[repr(C)]
pub(crate) struct Profile {
    agent: u64,
    events: *const PmcEvent,
    event_count: u32,
}

type Allocate = unsafe extern "C" fn(*mut *mut c_void, u64, u32, *mut c_void) -> Status;
type Free = unsafe extern "C" fn(*mut c_void, *mut c_void);
type CopyIn = unsafe extern "C" fn(*mut c_void, *const c_void, usize, *mut c_void) -> Status;
type SampleCallback = unsafe extern "C" fn(PmcEvent, u64, u64, *mut c_void) -> Status;

declare_functions! {
    struct Functions {
        fn aqlprofile_register_agent(*mut u64, *const AgentInfo) -> Status;
        fn aqlprofile_get_pmc_info(*const Profile, u32, *mut c_void) -> Status;
        fn aqlprofile_validate_pmc_event(u64, *const PmcEvent, *mut bool) -> Status;
        fn aqlprofile_pmc_create_packets(
            *mut u64, *mut [Packet; 3], Profile, Allocate, Free, CopyIn, *mut c_void
        ) -> Status;
        fn aqlprofile_pmc_iterate_data(u64, SampleCallback, *mut c_void) -> Status;
        fn aqlprofile_pmc_delete_packets(u64);
    }
}

declare_functions! {
    /// Functions that only newer releases have.
    struct OptionalFunctions {
        fn aqlprofile_register_agent_info(*mut u64, *const AgentInfo, u32) -> Status;
    }
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Api(Functions, Option<OptionalFunctions>);

impl Api {
    /// # Safety
    /// As for `resolve_functions`.
    pub(super) unsafe fn load(lookup: impl Fn(&str) -> *const c_void) -> Result<Self> {
        // SAFETY: the caller guarantees the validity of `lookup`.
        unsafe { Ok(Self(Functions::resolve_functions(&lookup)?, OptionalFunctions::resolve_functions(&lookup).ok())) }
    }

    pub(super) fn get_address(&self) -> *const c_void {
        self.0.aqlprofile_pmc_create_packets as _
    }
}

#[derive(Debug)]
pub(crate) struct Builder {
    api: Functions,
    agent: u64,
    allocator: Allocator,
}

/// The state of the allocation callback while the library creates packets.
struct AllocationState<'a> {
    allocator: &'a Allocator,
    output: Option<Buffer>,
    commands: Vec<Buffer>,
    error: Option<Error>,
}

impl Builder {
    pub(super) fn new(Api(api, optional_functions): Api, agent: &Agent, allocator: Allocator) -> Result<Self> {
        let get_property = |property| agent.properties.get(property).unwrap_or(0) as u32;
        let name = CString::new(agent.arch().ok_or(UNSUPPORTED)?.to_string()).map_err(|_| UNSUPPORTED)?;
        let arrays_per_engine = get_property(Property::SimdArraysPerEngine);
        let info = AgentInfo {
            name: name.as_ptr(),
            xcc_count: get_property(Property::NumXcc).max(1),
            shader_engine_count: get_property(Property::ArrayCount)
                .checked_div(arrays_per_engine)
                .ok_or(UNSUPPORTED)?,
            compute_unit_count: agent.compute_units().ok_or(UNSUPPORTED)? as u32,
            arrays_per_engine,
            domain: get_property(Property::Domain),
            location_id: get_property(Property::LocationId),
        };
        let mut handle = 0;
        // From gfx10, the library uses the PCI address to find register addresses.
        // SAFETY: the library copies the description, name included.
        check_status(unsafe {
            match optional_functions {
                Some(optional_functions) => {
                    (optional_functions.aqlprofile_register_agent_info)(&mut handle, &info, AGENT_WITH_PCI)
                }
                None => (api.aqlprofile_register_agent)(&mut handle, &info),
            }
        })?;
        Ok(Self { api, agent: handle, allocator })
    }

    fn create_profile(&self, events: &[PmcEvent]) -> Profile {
        Profile { agent: self.agent, events: events.as_ptr(), event_count: events.len() as u32 }
    }

    pub(super) fn query_block(&self, query: &mut BlockQuery) -> Status {
        // SAFETY: the attribute takes a query.
        unsafe {
            (self.api.aqlprofile_get_pmc_info)(&self.create_profile(&[]), INFO_BLOCK_ID, ptr::from_mut(query).cast())
        }
    }

    pub(super) fn build_program(&self, events: &[Event]) -> Result<Program> {
        let api = &self.api;
        let convert_event = |&Event { block, instance, selector }| PmcEvent { instance, selector, flags: 0, block };
        let events: Vec<_> = events.iter().map(convert_event).collect();
        for event in &events {
            // `GpuShape::check` has validated the instance. Some releases validate only half of the L2 channels of a
            // gfx1201 or gfx1151, but program all of them.
            let event = &PmcEvent { instance: 0, ..*event };
            // SAFETY: both pointers are valid.
            validate_event(|valid| unsafe { (api.aqlprofile_validate_pmc_event)(self.agent, event, valid) })?;
        }

        let mut allocations =
            AllocationState { allocator: &self.allocator, output: None, commands: Vec::new(), error: None };
        let mut handle = 0;
        let mut packets = [Packet::new(Packet::VENDOR); 3];
        let profile = self.create_profile(&events);
        let data = (&raw mut allocations).cast();
        // SAFETY: `allocate_buffer` receives `allocations`, and is called only during this call.
        let status = unsafe {
            (api.aqlprofile_pmc_create_packets)(
                &mut handle,
                &mut packets,
                profile,
                allocate_buffer,
                skip_free,
                copy_bytes,
                data,
            )
        };
        check_status(status).map_err(|error| allocations.error.unwrap_or(error))?;

        let mut samples = Vec::new();
        if let Some(output) = &mut allocations.output {
            output.fill_words(|index| index as u64);
        }
        // SAFETY: the handle is deleted once, after its last use, and `push_sample` receives `samples`.
        let status = unsafe {
            let status = (api.aqlprofile_pmc_iterate_data)(handle, push_sample, (&raw mut samples).cast());
            // The packets refer only to the buffers, which `allocations` owns.
            (api.aqlprofile_pmc_delete_packets)(handle);
            status
        };
        check_status(status)?;
        let [start, stop, read] = packets;
        let output = allocations.output.ok_or(UNSUPPORTED)?;
        Ok(Program { start, read: Some(read), stop, samples, output, _commands: allocations.commands })
    }
}

unsafe extern "C" fn allocate_buffer(
    address: *mut *mut c_void,
    size: u64,
    _flags: u32,
    allocations: *mut c_void,
) -> Status {
    // SAFETY: the library passes back `allocations` of `build_program`.
    let allocations = unsafe { &mut *allocations.cast::<AllocationState>() };
    // The output is allocated first, because the commands contain its address.
    let is_output = allocations.output.is_none();
    match allocations
        .allocator
        .allocate_buffer(size as usize, if is_output { BufferUsage::Output } else { BufferUsage::Commands })
    {
        Ok(buffer) => {
            // SAFETY: the library passes a valid pointer for the address.
            unsafe { address.write(buffer.address) };
            if is_output {
                allocations.output = Some(buffer)
            } else {
                allocations.commands.push(buffer)
            }
            Status::SUCCESS
        }
        Err(error) => {
            allocations.error = Some(error);
            Status::ERROR
        }
    }
}

/// The buffers outlive the handle. After a failure, the library calls this as late as at exit, so it must do nothing.
extern "C" fn skip_free(_address: *mut c_void, _allocations: *mut c_void) {}

unsafe extern "C" fn copy_bytes(
    destination: *mut c_void,
    source: *const c_void,
    size: usize,
    _allocations: *mut c_void,
) -> Status {
    // SAFETY: the library copies from its own memory to a buffer from `allocate_buffer`, which is host memory.
    unsafe { destination.cast::<u8>().copy_from_nonoverlapping(source.cast(), size) };
    Status::SUCCESS
}

unsafe extern "C" fn push_sample(event: PmcEvent, _sample_id: u64, value: u64, samples: *mut c_void) -> Status {
    let PmcEvent { block, instance, selector, .. } = event;
    // SAFETY: the library passes back the vector in `build_program`.
    unsafe { &mut *samples.cast::<Vec<(Event, u64)>>() }.push((Event { block, instance, selector }, value));
    Status::SUCCESS
}
