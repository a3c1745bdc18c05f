//! Makes the driver migrate some pages, through the HIP runtime.

use std::ffi::{c_int, c_uint, c_void};
use std::path::Path;
use std::{env, fs, ptr};

use anyhow::ensure;
use libloading::Library;
use rocscope_core::rocm;

pub(super) const PREFETCH_BYTES: usize = 4 << 20;

const LIBRARY_NAMES: [&str; 4] = ["libamdhip64.so", "libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5"];
/// `hipMemAttachGlobal` and `hipCpuDeviceId`.
const ATTACH_GLOBAL: c_uint = 1;
const CPU_DEVICE_ID: c_int = -1;

type MallocManaged = unsafe extern "C" fn(*mut *mut c_void, usize, c_uint) -> c_int;
type Prefetch = unsafe extern "C" fn(*const c_void, usize, c_int, *mut c_void) -> c_int;
type Synchronize = unsafe extern "C" fn() -> c_int;
type Free = unsafe extern "C" fn(*mut c_void) -> c_int;

/// Loads HIP. It is never unloaded, because it starts threads.
pub(super) fn load_hip() -> Option<&'static Library> {
    let list_entries =
        |directory: &Path| fs::read_dir(directory).into_iter().flatten().flatten().map(|entry| entry.file_name());
    for directory in rocm::list_library_directories(env::var_os(rocm::PATH_VARIABLE), list_entries) {
        for name in LIBRARY_NAMES {
            // SAFETY: HIP's initializers have no preconditions.
            if let Ok(hip) = unsafe { Library::new(directory.join(name)) } {
                return Some(Box::leak(Box::new(hip)));
            }
        }
    }
    None
}

/// Prefetches [`PREFETCH_BYTES`] of managed memory to the first GPU and back.
pub(super) fn prefetch_round_trip(hip: &Library) -> anyhow::Result<()> {
    let check_status = |name: &str, status: c_int| {
        ensure!(status == 0, "{name} returned HIP error {status}");
        Ok(())
    };
    let mut memory = ptr::null_mut();
    // SAFETY: the types are those of hip_runtime_api.h, and the memory is used between its allocation and its release.
    unsafe {
        check_status(
            "hipMallocManaged",
            hip.get::<MallocManaged>("hipMallocManaged")?(&mut memory, PREFETCH_BYTES, ATTACH_GLOBAL),
        )?;
        ensure!(!memory.is_null(), "hipMallocManaged returned a null pointer");
        memory.cast::<u8>().write_bytes(1, PREFETCH_BYTES);
        for device in [0, CPU_DEVICE_ID] {
            let prefetch = hip.get::<Prefetch>("hipMemPrefetchAsync")?;
            check_status("hipMemPrefetchAsync", prefetch(memory, PREFETCH_BYTES, device, ptr::null_mut()))?;
            check_status("hipDeviceSynchronize", hip.get::<Synchronize>("hipDeviceSynchronize")?())?;
        }
        check_status("hipFree", hip.get::<Free>("hipFree")?(memory))
    }
}
