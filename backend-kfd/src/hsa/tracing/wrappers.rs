//! The tracing wrapper for each slot of the runtime's tables.

use std::ffi::c_void;
use std::mem;

use super::functions::list_functions;
use super::hooks::is_enabled;
use super::table::{ENTRIES, Slot};
use super::{callbacks, calls};

/// # Safety
/// `values` are valid arguments for the function.
#[inline(never)]
unsafe fn check_hip_and_trace(slot: Slot, values: &[u64]) -> u64 {
    callbacks::check_hip_slot();
    // SAFETY: the caller guarantees the validity of `values`.
    unsafe { calls::trace_call(slot, values) }
}

/// Every parameter and result is an integer or a pointer, so a `u64` carries it whatever its C type. The wrappers let
/// C++ exceptions through, since the runtime rethrows those of the program's callbacks.
macro_rules! declare_wrappers {
    ($($name:ident($($parameter:ident: $type_name:literal $scalar:ident),*) -> $result:ident;)*) => {
        /// The wrappers, in the order of their slots.
        pub(super) fn list_wrappers() -> [*mut c_void; ENTRIES.len()] {
            [$({
                unsafe extern "C-unwind" fn wrapper($($parameter: u64),*) -> u64 {
                    if is_enabled(const { Slot::$name.get_api().kind() }) {
                        // SAFETY: these are the function's arguments.
                        return unsafe { check_hip_and_trace(Slot::$name, &[$($parameter),*]) };
                    }
                    type Next = unsafe extern "C-unwind" fn($($parameter: u64),*) -> u64;
                    // SAFETY: a wrapper is installed only after its slot's function has been stored.
                    unsafe { mem::transmute::<*mut c_void, Next>(Slot::$name.get_next())($($parameter),*) }
                }
                wrapper as *mut c_void
            },)*]
        }
    };
}

list_functions!(declare_wrappers);
