//! The entry points for the HSA runtime. Unlike with `rocscope_backend_kfd::tool!`, the recording outlives this library's
//! finalizer, because the destructor of a library that is finalized later may still launch kernels.

use std::ffi::c_void;
use std::mem;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use crate::recording::{Recording, start_recording};

#[unsafe(no_mangle)]
static HSA_AMD_TOOL_PRIORITY: u32 = 50;

static IS_UNLOADING: AtomicBool = AtomicBool::new(false);

/// The backend drops it in `OnUnload`, which ends the recording, or in its finalizer, which does not.
struct RecordingGuard(Option<Recording>);

impl Drop for RecordingGuard {
    fn drop(&mut self) {
        if !IS_UNLOADING.load(Relaxed)
            && let Some(recording) = self.0.take()
        {
            recording.poll_losses();
            // The collector ends the capture when the process has ended.
            mem::forget(recording);
        }
    }
}

#[unsafe(export_name = "OnLoad")]
unsafe extern "C" fn load_tool(table: *mut c_void) -> bool {
    // SAFETY: the runtime passes its table, and calls `OnUnload` since this returns true.
    unsafe { rocscope_backend_kfd::on_load(table, || RecordingGuard(start_recording())) };
    true
}

#[unsafe(export_name = "OnUnload")]
extern "C" fn unload_tool() {
    IS_UNLOADING.store(true, Relaxed);
    // SAFETY: this is `OnUnload`.
    unsafe { rocscope_backend_kfd::on_unload() };
    IS_UNLOADING.store(false, Relaxed);
}
