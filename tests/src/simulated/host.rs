//! Runs an HSA program in the test's own process, with or without rocscope's runtime hooks.
#![allow(unsafe_code, reason = "calls the C program")]

use std::ffi::{CString, c_char, c_void};

use libloading::Library;

use super::device::Device;

type OnLoad = Option<unsafe extern "C" fn(*mut c_void)>;
type OnUnload = Option<extern "C" fn()>;

/// A running runtime with one queue on the first GPU. Dropping it shuts the runtime down.
#[derive(Debug)]
pub struct Host {
    program: Library,
    roctx: Library,
}

/// Calls the function `$name` of `$library`, with the signature that the argument types and `$output` give.
macro_rules! call_function {
    ($library:expr, $name:literal($($argument:expr => $type:ty),*) $(-> $output:ty)?) => {
        // SAFETY: each caller passes the signature of the function's definition in `tests/hosted`.
        unsafe { $library.get::<unsafe extern "C" fn($($type),*) $(-> $output)?>(concat!($name, "\0")).unwrap()($($argument),*) }
    };
}

impl Host {
    /// Starts the runtime with the hooks. Call it inside [`Device::run_in_subprocess`].
    pub fn start_traced(device: &Device) -> Self {
        unsafe extern "C" fn on_load(table: *mut c_void) {
            // SAFETY: this is `OnLoad`, and `on_unload` is `OnUnload`.
            unsafe { rocscope_backend_kfd::on_load(table, || ()) }
        }
        extern "C" fn on_unload() {
            // SAFETY: this is `OnUnload`.
            unsafe { rocscope_backend_kfd::on_unload() };
        }
        Self::start_runtime(device, Some(on_load), Some(on_unload))
    }

    /// Starts the runtime without the hooks.
    pub fn start_untraced(device: &Device) -> Self {
        Self::start_runtime(device, None, None)
    }

    fn start_runtime(device: &Device, on_load: OnLoad, on_unload: OnUnload) -> Self {
        // SAFETY: neither library has initializers, and the runtime's initializers have no preconditions.
        let load_library =
            |path| unsafe { libloading::os::unix::Library::open(Some(path), libc::RTLD_NOW | libc::RTLD_NODELETE) };
        let program =
            Library::from(load_library(device.compile_library("tests/hosted/host.c", &["hsa-runtime64"])).unwrap());
        let roctx = load_library(device.get_roctx_path()).unwrap().into();
        call_function!(program, "host_start"(on_load => OnLoad, on_unload => OnUnload));
        Self { program, roctx }
    }

    /// Calls `hsa_signal_store_screlease` with `value`, `call_count` times.
    pub fn store_signal(&self, value: i64, call_count: u64) {
        call_function!(self.program, "host_store"(value => i64, call_count => u64));
    }

    /// Calls `hsa_system_get_info`, and returns the timestamp frequency in Hz.
    pub fn query_timestamp_frequency(&self) -> u64 {
        let mut frequency_hz = 0;
        call_function!(self.program, "host_query"(3 => u32, &mut frequency_hz => &mut u64));
        frequency_hz
    }

    /// Submits `kernel_count` kernels of `work_items` each, with no completion signal.
    pub fn launch_kernels(&self, work_items: u32, kernel_count: u64) {
        call_function!(self.program, "host_launch"(work_items => u32, kernel_count => u64));
    }

    /// Submits `kernel_count` kernels of `work_items` each, with a completion signal.
    pub fn launch_signalled_kernels(&self, work_items: u32, kernel_count: u64) {
        call_function!(self.program, "host_launch_signalled"(work_items => u32, kernel_count => u64));
    }

    /// Waits until all submitted kernels have completed.
    pub fn synchronize(&self) {
        call_function!(self.program, "host_synchronize"());
    }

    /// Calls `roctxMarkA`.
    pub fn emit_mark(&self, text: &str) {
        call_function!(self.roctx, "roctxMarkA"(CString::new(text).unwrap().as_ptr() => *const c_char));
    }

    /// Calls `roctxRangePushA`.
    pub fn push_range(&self, text: &str) {
        call_function!(self.roctx, "roctxRangePushA"(CString::new(text).unwrap().as_ptr() => *const c_char));
    }

    /// Calls `roctxRangePop`.
    pub fn pop_range(&self) {
        call_function!(self.roctx, "roctxRangePop"());
    }

    /// Calls `roctxRangeStartA`.
    pub fn start_range(&self, text: &str) -> u64 {
        call_function!(self.roctx, "roctxRangeStartA"(CString::new(text).unwrap().as_ptr() => *const c_char) -> u64)
    }

    /// Calls `roctxRangeStop`.
    pub fn stop_range(&self, id: u64) {
        call_function!(self.roctx, "roctxRangeStop"(id => u64));
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        call_function!(self.program, "host_stop"());
    }
}
