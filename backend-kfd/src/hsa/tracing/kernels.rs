//! Resolves the kernel address in a dispatch packet to the kernel's name and register counts.

use std::collections::HashMap;
use std::ffi::{c_char, c_void};
use std::ptr;
use std::sync::{Arc, LazyLock, Mutex};

use rocscope_core::{Arch, Details, KernelDetails, KernelId, Symbol};

use super::address_map::AddressMap;
use super::callbacks::check_libraries;
use super::demangle::demangle_symbol;
use super::hooks::get_hooks;
use super::table::Slot;
use super::threads::BlockedSignals;
use crate::hsa::abi::Status;
use crate::sync::lock;

/// `hsa_executable_symbol_info_t`.
const INFO_KIND: u32 = 0;
const INFO_NAME_LENGTH: u32 = 1;
const INFO_NAME: u32 = 2;
const INFO_KERNARG_BYTES: u32 = 11;
const INFO_KERNEL_OBJECT: u32 = 22;
const KIND_KERNEL: u32 = 1;
const EXTENSION_LOADER: u16 = 0x201;

type Visitor = unsafe extern "C" fn(u64, u64, *mut c_void) -> Status;

static KERNELS: LazyLock<Mutex<Kernels>> = LazyLock::new(Mutex::default);
/// The kernels that have been identified, by address, so that a dispatch takes no lock that queues share.
static IDENTIFIED: AddressMap<Kernel, 4096> = AddressMap::new();

pub(super) struct Kernel {
    pub id: KernelId,
    pub symbol: Arc<Symbol>,
}

/// A library such as rocBLAS loads thousands of kernels and runs few, so each is identified at its first dispatch.
#[derive(Default)]
struct Kernels {
    /// The handles of the executable and of the symbol of each kernel that the runtime has loaded, by address.
    loaded: HashMap<u64, (u64, u64)>,
    /// Ordered by id. They are never freed, because a buffer may still contain records that refer to them.
    identified: Vec<&'static Kernel>,
}

pub(crate) fn get_kernel_symbol(id: KernelId) -> Option<Arc<Symbol>> {
    get_hooks()?;
    let _blocked = BlockedSignals::new();
    Some(Arc::clone(&lock(&KERNELS).identified.get((id.0 as usize).checked_sub(1)?)?.symbol))
}

/// The kernel whose descriptor is at the address `object`, if it has been identified.
#[inline]
pub(super) fn find_kernel(object: u64) -> Option<&'static Kernel> {
    IDENTIFIED.get_value(object)
}

/// Assigns an id and a symbol to the kernel whose descriptor is at the address `object`.
#[cold]
pub(super) fn identify_kernel(object: u64, arch: Option<Arch>) -> &'static Kernel {
    let mut kernels = lock(&KERNELS);
    if let Some(kernel) = find_kernel(object) {
        return kernel;
    }
    let known_details = kernels.loaded.get(&object).and_then(|&(_, symbol)| read_kernel_details(symbol, object, arch));
    let details = known_details.unwrap_or_else(|| KernelDetails {
        mangled: format!("kernel at {object:#x}"),
        object,
        ..Default::default()
    });
    let symbol = Arc::new(Symbol { name: demangle_symbol(&details.mangled), details: Details::Kernel(details) });
    let kernel = Box::leak(Box::new(Kernel { id: KernelId(kernels.identified.len() as u32 + 1), symbol }));
    kernels.identified.push(kernel);
    IDENTIFIED.insert_value(object, kernel);
    kernel
}

fn update_loaded_kernels(update: impl FnOnce(&mut HashMap<u64, (u64, u64)>)) {
    if get_hooks().is_some() {
        let _blocked = BlockedSignals::new();
        update(&mut lock(&KERNELS).loaded);
    }
}

pub(super) fn clear_loaded_kernels() {
    update_loaded_kernels(HashMap::clear);
    IDENTIFIED.remove_all();
}

pub(super) fn replace_functions() {
    Slot::hsa_executable_freeze.replace_function(freeze_executable as _);
    Slot::hsa_executable_destroy.replace_function(destroy_executable as _);
}

unsafe extern "C" fn freeze_executable(executable: u64, options: *const c_char) -> Status {
    unsafe extern "C" fn collect_kernel(_executable: u64, symbol: u64, kernels: *mut c_void) -> Status {
        // SAFETY: the kind is 32 bits, and the object 64. `kernels` is the vector below.
        unsafe {
            if get_symbol_info(symbol, INFO_KIND) == Some(KIND_KERNEL)
                && let Some(object) = get_symbol_info::<u64>(symbol, INFO_KERNEL_OBJECT)
            {
                (*kernels.cast::<Vec<(u64, u64)>>()).push((object, symbol));
            }
        }
        Status::SUCCESS
    }
    // A framework may load roctx long after its queues.
    check_libraries();
    // SAFETY: these are the two functions' signatures, and the program's arguments.
    unsafe {
        let freeze = Slot::hsa_executable_freeze.get_original::<unsafe extern "C" fn(u64, *const c_char) -> Status>();
        let iterate = Slot::hsa_executable_iterate_symbols
            .get_original::<unsafe extern "C" fn(u64, Visitor, *mut c_void) -> Status>();
        let status = freeze(executable, options);
        if status == Status::SUCCESS {
            // If this fails, kernels are named by their addresses.
            let mut kernels: Vec<(u64, u64)> = Vec::new();
            let _ = iterate(executable, collect_kernel, (&raw mut kernels).cast());
            update_loaded_kernels(|loaded| {
                for (object, symbol) in kernels {
                    loaded.insert(object, (executable, symbol));
                    IDENTIFIED.remove_value(object);
                }
            });
        }
        status
    }
}

/// Removes the executable's kernels, because the next executable may reuse their addresses.
unsafe extern "C" fn destroy_executable(executable: u64) -> Status {
    update_loaded_kernels(|loaded| {
        for (object, _) in loaded.extract_if(|_, (owner, _)| *owner == executable) {
            IDENTIFIED.remove_value(object);
        }
    });
    // SAFETY: that is its signature, and the program's argument.
    unsafe { Slot::hsa_executable_destroy.get_original::<unsafe extern "C" fn(u64) -> Status>()(executable) }
}

/// # Safety
/// `symbol` must exist, and the attribute must fit in the memory at `value`.
unsafe fn read_symbol_info(symbol: u64, attribute: u32, value: *mut c_void) -> Option<()> {
    type GetInfo = unsafe extern "C" fn(u64, u32, *mut c_void) -> Status;
    // SAFETY: that is its signature, and the caller guarantees the rest.
    (unsafe { Slot::hsa_executable_symbol_get_info.get_original::<GetInfo>()(symbol, attribute, value) }
        == Status::SUCCESS)
        .then_some(())
}

/// # Safety
/// `symbol` must exist, and the attribute's type must be `T`.
unsafe fn get_symbol_info<T: Default>(symbol: u64, attribute: u32) -> Option<T> {
    let mut value = T::default();
    // SAFETY: the caller guarantees the size.
    unsafe { read_symbol_info(symbol, attribute, (&raw mut value).cast()) }.map(|()| value)
}

fn read_kernel_details(symbol: u64, object: u64, arch: Option<Arch>) -> Option<KernelDetails> {
    // SAFETY: the executable has not been destroyed. The two sizes are 32 bits, and the name has the length given.
    let (name, kernarg_bytes) = unsafe {
        let mut name = vec![0u8; get_symbol_info::<u32>(symbol, INFO_NAME_LENGTH)? as usize + 1];
        read_symbol_info(symbol, INFO_NAME, name.as_mut_ptr().cast())?;
        (name, get_symbol_info(symbol, INFO_KERNARG_BYTES)?)
    };
    let mangled = String::from_utf8_lossy(&name).trim_end_matches('\0').to_owned();
    let registers =
        arch.zip(read_descriptor(object)).and_then(|(arch, words)| arch.get_info().decode_register_counts(&words));
    let [sgprs, vgprs, agprs] = registers.map_or([None; 3], |counts| counts.map(Some));
    Some(KernelDetails { mangled, object, kernarg_bytes, sgprs, vgprs, agprs })
}

/// Reads the host's copy of a kernel's descriptor. The GPU's copy may not be mapped in this process.
fn read_descriptor(object: u64) -> Option<[u32; 16]> {
    type GetTable = unsafe extern "C" fn(u16, u16, usize, *mut c_void) -> Status;
    let mut query_host_address: Option<unsafe extern "C" fn(u64, *mut *const [u32; 16]) -> Status> = None;
    let mut host_address = ptr::null();
    // SAFETY: `hsa_ven_amd_loader_query_host_address` is the first of its table, and a descriptor is 64 bytes.
    unsafe {
        let get_table = Slot::hsa_system_get_major_extension_table.get_original::<GetTable>();
        get_table(EXTENSION_LOADER, 1, size_of_val(&query_host_address), (&raw mut query_host_address).cast())
            .into_result("hsa_system_get_major_extension_table")
            .ok()?;
        query_host_address?(object, &mut host_address).into_result("hsa_ven_amd_loader_query_host_address").ok()?;
        if host_address.is_null() { None } else { Some(host_address.read_unaligned()) }
    }
}
