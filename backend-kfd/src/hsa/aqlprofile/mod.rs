//! AMD's aqlprofile library, which converts events to PM4 commands and defines the layout of their output.

mod common;
mod v1;
mod v2;

use std::env;
use std::ffi::{CString, c_void};
use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use rocscope_core::counters::{Block, HardwareEvent};
use rocscope_core::{Agent, Arch, Error, ErrorKind, Result};

use self::common::{BlockQuery, UNSUPPORTED, check_status};
pub(crate) use self::common::{Event, Program};
use super::library::Library;
use super::memory::Allocator;
use super::runtime::Runtime;
use crate::sync::lock;

const FINALIZED: Error =
    Error::new(ErrorKind::NotLoaded, "the process is exiting, and the destructors of aqlprofile have run");
/// Bounds the exit handlers of a process that creates many profiles. By then the library has created its statics.
const MAX_EXIT_HANDLERS: usize = 256;

/// Calls `function`, which uses the library. Fails if the library's destructors have run.
///
/// Calls are serialized, because the v2 API keeps the command builders of all GPUs in a map with no lock.
fn call_library<T>(function: impl FnOnce() -> Result<T>) -> Result<T> {
    static EXIT_HANDLER_COUNT: Mutex<usize> = Mutex::new(0);
    static IS_FINALIZED: AtomicBool = AtomicBool::new(false);
    extern "C" fn mark_finalized() {
        IS_FINALIZED.store(true, Relaxed);
    }

    let mut exit_handler_count = lock(&EXIT_HANDLER_COUNT);
    if IS_FINALIZED.load(Relaxed) {
        return Err(FINALIZED);
    }
    let result = function();
    // An exit handler of the program's may run after the destructors of the statics that the library has created so
    // far. This one runs just before them.
    if *exit_handler_count < MAX_EXIT_HANDLERS {
        *exit_handler_count += 1;
        // SAFETY: the handler takes no arguments, and the C library runs it before it unloads our code.
        unsafe { libc::atexit(mark_finalized) };
    }
    result
}

/// The loaded library, with the version of its API.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Aqlprofile {
    /// The runtime supplies the functions once it is initialized. The value is the address of one of them.
    V1(usize),
    V2(v2::Api),
}

/// Builds the packets for one GPU.
#[derive(Debug)]
pub(crate) enum Builder {
    V1(v1::Builder),
    V2(v2::Builder),
}

impl Aqlprofile {
    /// Loads the library, preferably from the directory of the runtime that contains `runtime_function`.
    pub(crate) fn load(runtime_function: *const c_void) -> Result<Self> {
        let library = Library::load_aqlprofile(runtime_function)?;
        let lookup = |name: &str| library.find_symbol(name);
        let is_v1_requested = env::var_os("ROCSCOPE_AQLPROFILE_API").is_some_and(|version| version == "1");
        // SAFETY: the names are looked up in the library, which stays loaded.
        unsafe {
            match v2::Api::load(lookup) {
                Ok(api) if !is_v1_requested => Ok(Self::V2(api)),
                _ => v1::Api::resolve_functions(lookup).map(|api| Self::V1(api.hsa_ven_amd_aqlprofile_start as usize)),
            }
        }
    }

    /// Returns the address of one of its functions.
    pub(crate) fn get_address(&self) -> *const c_void {
        match self {
            Self::V1(address) => *address as _,
            Self::V2(api) => api.get_address(),
        }
    }

    pub(crate) fn create_builder(self, runtime: &Runtime, agent: &Agent, allocator: Allocator) -> Result<Builder> {
        Ok(match self {
            Self::V1(_) => {
                let api = v1::Api::from_extension_table(runtime)?;
                // This API caches the agents permanently, and would crash on those of a second initialization.
                runtime.disable_shutdown();
                Builder::V1(v1::Builder { api, allocator })
            }
            Self::V2(api) => Builder::V2(call_library(|| v2::Builder::new(api, agent, allocator))?),
        })
    }
}

impl Builder {
    /// Converts `event`, which must have passed `GpuShape::check`, to the library's numbering.
    pub(crate) fn translate_event(&self, event: HardwareEvent, arch: Arch) -> Result<Event> {
        let block = event.block.get_aqlprofile_id().map_or_else(|| self.query_block(event.block), Ok)?;
        Ok(Event { block, instance: event.instance.into(), selector: event.get_selector(arch).ok_or(UNSUPPORTED)? })
    }

    fn query_block(&self, block: Block) -> Result<u32> {
        let name = CString::new(block.name()).map_err(|_| UNSUPPORTED)?;
        let mut query = BlockQuery { name: name.as_ptr(), id: 0, instance_count: 0 };
        call_library(|| match self {
            Self::V1(builder) => check_status(builder.query_block(&mut query)),
            Self::V2(builder) => check_status(builder.query_block(&mut query)),
        })
        .map_err(|error| error.with_name(block.name()))?;
        Ok(query.id)
    }

    pub(crate) fn build_program(&self, events: &[Event]) -> Result<Program> {
        let mut program = call_library(|| match self {
            Self::V1(builder) => builder.build_program(events),
            Self::V2(builder) => builder.build_program(events),
        })?;
        // A read of a 32-bit register does not write the upper half of its word.
        program.output.fill_words(|_| 0);
        Ok(program)
    }
}
