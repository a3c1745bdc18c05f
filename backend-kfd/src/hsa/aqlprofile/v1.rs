//! The API of `hsa_ven_amd_aqlprofile.h`, which every release has.

use std::ffi::c_void;
use std::ptr;

use rocscope_core::{Error, ErrorKind, Result};

use super::common::{BlockQuery, Event, INFO_BLOCK_ID, Program, check_status, validate_event};
use crate::hsa::abi::{HsaAgent, Packet, Status, declare_functions};
use crate::hsa::memory::{Allocator, BufferUsage};
use crate::hsa::runtime::Runtime;

const EXTENSION_AQLPROFILE: u16 = 0x202;
const EVENT_TYPE_PMC: u32 = 0;

/// The start of `hsa_ven_amd_aqlprofile_1_00_pfn_t`, without the names' prefix.
const TABLE_FUNCTIONS: [&str; 10] = [
    "version_major",
    "version_minor",
    "error_string",
    "validate_event",
    "start",
    "stop",
    "read",
    "legacy_get_pm4",
    "get_info",
    "iterate_data",
];

/// `hsa_ven_amd_aqlprofile_descriptor_t`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Descriptor {
    address: *mut c_void,
    size: u32,
}

/// `hsa_ven_amd_aqlprofile_profile_t`.
#[repr(C)]
pub(crate) struct Profile {
    agent: HsaAgent,
    kind: u32,
    events: *const Event,
    event_count: u32,
    parameters: *const c_void,
    parameter_count: u32,
    output: Descriptor,
    commands: Descriptor,
}

/// `hsa_ven_amd_aqlprofile_info_data_t`, whose union starts at byte 8.
#[repr(C)]
pub(crate) struct Sample {
    id: u32,
    padding: u32,
    event: Event,
    value: u64,
}

type SampleCallback = unsafe extern "C" fn(u32, *const Sample, *mut c_void) -> Status;

declare_functions! {
    struct Api {
        fn hsa_ven_amd_aqlprofile_validate_event(HsaAgent, *const Event, *mut bool) -> Status;
        fn hsa_ven_amd_aqlprofile_start(*mut Profile, *mut Packet) -> Status;
        fn hsa_ven_amd_aqlprofile_stop(*const Profile, *mut Packet) -> Status;
        fn hsa_ven_amd_aqlprofile_read(*const Profile, *mut Packet) -> Status;
        fn hsa_ven_amd_aqlprofile_get_info(*const Profile, u32, *mut c_void) -> Status;
        fn hsa_ven_amd_aqlprofile_iterate_data(*const Profile, SampleCallback, *mut c_void) -> Status;
    }
}

impl Api {
    /// The library's exports are not sufficient: it requests this table itself, and aborts if the runtime has none.
    pub(super) fn from_extension_table(runtime: &Runtime) -> Result<Self> {
        let mut table = [ptr::null::<c_void>(); TABLE_FUNCTIONS.len()];
        let get_table = runtime.api.hsa_system_get_major_extension_table;
        // SAFETY: the runtime writes at most the given size.
        let status = unsafe { get_table(EXTENSION_AQLPROFILE, 1, size_of_val(&table), table.as_mut_ptr().cast()) };
        if status != Status::SUCCESS {
            let message = "the HSA runtime cannot find a library; add its directory to LD_LIBRARY_PATH";
            return Err(Error::new(ErrorKind::NotLoaded, message)
                .with_name("libhsa-amd-aqlprofile64.so")
                .with_hsa_status(status.0));
        }
        let find_index = |name: &str| {
            let suffix = name.strip_prefix("hsa_ven_amd_aqlprofile_")?;
            TABLE_FUNCTIONS.iter().position(|&entry| entry == suffix)
        };
        // SAFETY: each entry is the function with that name, and the runtime keeps the library loaded.
        unsafe { Self::resolve_functions(|name| find_index(name).map_or(ptr::null(), |index| table[index])) }
    }
}

#[derive(Debug)]
pub(crate) struct Builder {
    pub api: Api,
    pub allocator: Allocator,
}

impl Builder {
    fn create_profile(&self, events: &[Event]) -> Profile {
        let empty = Descriptor { address: ptr::null_mut(), size: 0 };
        Profile {
            agent: self.allocator.gpu,
            kind: EVENT_TYPE_PMC,
            events: events.as_ptr(),
            event_count: events.len() as u32,
            parameters: ptr::null(),
            parameter_count: 0,
            output: empty,
            commands: empty,
        }
    }

    pub(super) fn query_block(&self, query: &mut BlockQuery) -> Status {
        // SAFETY: the attribute takes a query.
        unsafe {
            (self.api.hsa_ven_amd_aqlprofile_get_info)(
                &self.create_profile(&[]),
                INFO_BLOCK_ID,
                ptr::from_mut(query).cast(),
            )
        }
    }

    pub(super) fn build_program(&self, events: &[Event]) -> Result<Program> {
        let Self { api, allocator } = self;
        for event in events {
            // SAFETY: both pointers are valid.
            validate_event(|valid| unsafe {
                (api.hsa_ven_amd_aqlprofile_validate_event)(allocator.gpu, event, valid)
            })?;
        }

        // The sizes from `get_info` are estimates, and too small for an MI300.
        let mut profile = self.create_profile(events);
        // SAFETY: with no buffers, this only fills in their sizes.
        check_status(unsafe { (api.hsa_ven_amd_aqlprofile_start)(&mut profile, ptr::null_mut()) })?;
        let commands = allocator.allocate_buffer(profile.commands.size as usize, BufferUsage::Commands)?;
        let mut output = allocator.allocate_buffer(profile.output.size as usize, BufferUsage::Output)?;
        profile.commands.address = commands.address;
        profile.output.address = output.address;

        let [mut start, mut read, mut stop] = [Packet::new(Packet::VENDOR); 3];
        let mut samples = Vec::new();
        // SAFETY: the buffers have the sizes that the library requested, and `push_sample` receives `samples`.
        let can_read = unsafe {
            check_status((api.hsa_ven_amd_aqlprofile_start)(&mut profile, &mut start))?;
            check_status((api.hsa_ven_amd_aqlprofile_stop)(&profile, &mut stop))?;
            output.fill_words(|index| index as u64);
            check_status((api.hsa_ven_amd_aqlprofile_iterate_data)(&profile, push_sample, (&raw mut samples).cast()))?;
            // AQLPROFILE_READ_API decides this when the library loads.
            (api.hsa_ven_amd_aqlprofile_read)(&profile, &mut read) == Status::SUCCESS
        };
        Ok(Program { start, read: can_read.then_some(read), stop, samples, output, _commands: vec![commands] })
    }
}

unsafe extern "C" fn push_sample(_kind: u32, sample: *const Sample, samples: *mut c_void) -> Status {
    // SAFETY: the library passes a sample of a counter, and the vector in `build_program`.
    unsafe { (*samples.cast::<Vec<(Event, u64)>>()).push(((*sample).event, (*sample).value)) };
    Status::SUCCESS
}
