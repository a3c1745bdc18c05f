//! The types of `hsa.h` and `hsa_ext_amd.h`. A handle is a C struct of one `u64`, which is passed like the `u64`.

use std::ffi::c_void;
use std::sync::atomic::{AtomicU32, Ordering};

use rocscope_core::{Error, ErrorKind, Result};

/// `hsa_status_t`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
#[must_use]
pub(crate) struct Status(pub u32);

impl Status {
    pub(crate) const SUCCESS: Self = Self(0);
    pub(crate) const ERROR: Self = Self(0x1000);
    pub(crate) const INVALID_ARGUMENT: Self = Self(0x1001);

    /// Converts the status to a result. `function` is the name of the function that returned it.
    pub(crate) fn into_result(self, function: &'static str) -> Result<()> {
        let kind = match self.0 {
            // 1 is `HSA_STATUS_INFO_BREAK`, from a callback that ends an iteration.
            0 | 1 => return Ok(()),
            0x1001 => ErrorKind::InvalidArgument,
            0x1004 => ErrorKind::AgentNotFound,
            0x1003 | 0x1008 => ErrorKind::OutOfResources,
            0x100B => ErrorKind::NotLoaded,
            0x1016 | 0x1026 | 41..=43 => ErrorKind::DeviceLost,
            46 => ErrorKind::Busy,
            _ => ErrorKind::Io,
        };
        Err(Error::from(kind).with_name(function).with_hsa_status(self.0))
    }
}

/// `hsa_agent_t`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub(crate) struct HsaAgent(pub u64);

/// `hsa_signal_t`. 0 is no signal.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub(crate) struct HsaSignal(pub u64);

/// `hsa_amd_memory_pool_t`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub(crate) struct HsaPool(pub u64);

/// `hsa_queue_t`.
#[derive(Debug)]
#[repr(C)]
pub(crate) struct HsaQueue {
    pub kind: u32,
    pub features: u32,
    pub base_address: *mut Packet,
    pub doorbell: HsaSignal,
    /// In packets, and a power of two.
    pub size: u32,
    pub reserved: u32,
    pub id: u64,
}

/// The callback of `hsa_queue_create`, for errors of the queue.
pub(crate) type QueueErrorCallback = Option<unsafe extern "C" fn(Status, *mut HsaQueue, *mut c_void)>;

/// `HSA_AMD_AGENT_INFO_DRIVER_UID`: the driver's `gpu_id` as a `u32`, from ROCm 6.0.
pub(crate) const AGENT_INFO_GPU_ID: u32 = 0xA112;
/// `HSA_SIGNAL_CONDITION_LT`.
pub(crate) const CONDITION_LESS: u32 = 2;
/// `HSA_WAIT_STATE_BLOCKED`.
pub(crate) const WAIT_BLOCKED: u32 = 0;

/// An AQL packet of any type. Every type starts with the header and ends with the completion signal.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[repr(C)]
pub(crate) struct Packet {
    pub header: u16,
    pub body: [u8; 54],
    pub completion_signal: HsaSignal,
}

impl Packet {
    /// Packet types, in the header's low byte.
    pub(crate) const VENDOR: u16 = 0;
    pub(crate) const BARRIER_AND: u16 = 3;
    /// The packet starts only when all earlier packets in the queue have completed.
    pub(crate) const BARRIER_BIT: u16 = 1 << 8;
    /// Acquire and release fences at system scope.
    pub(crate) const SYSTEM_FENCES: u16 = 2 << 9 | 2 << 11;

    /// Creates a packet whose fields other than `header` are zero.
    pub(crate) const fn new(header: u16) -> Self {
        Self { header, body: [0; 54], completion_signal: HsaSignal(0) }
    }

    pub(crate) const fn to_bytes(self) -> [u8; 64] {
        // SAFETY: the struct is 64 bytes of integers with no padding.
        unsafe { std::mem::transmute(self) }
    }

    /// Writes the packet to `slot`. The header is written last, because a valid header passes the slot to the GPU.
    ///
    /// # Safety
    /// The caller must have reserved `slot`, and the GPU must have consumed its previous packet.
    pub(crate) unsafe fn publish_to(self, slot: *mut Self) {
        let bytes = self.to_bytes();
        let first_word = u32::from_ne_bytes([bytes[0], bytes[1], bytes[2], bytes[3]]);
        // SAFETY: the slot is 64 aligned bytes that the caller owns. The release orders the rest before the header.
        unsafe {
            slot.cast::<u8>().add(4).copy_from_nonoverlapping(bytes[4..].as_ptr(), 60);
            AtomicU32::from_ptr(slot.cast()).store(first_word, Ordering::Release);
        }
    }
}

/// Declares a struct of C function pointers, with a constructor that looks up each function by name.
macro_rules! declare_functions {
    ($(#[$meta:meta])* struct $table:ident { $(fn $name:ident($($argument:ty),*) $(-> $output:ty)?;)* }) => {
        $(#[$meta])*
        #[derive(Debug, Clone, Copy)]
        pub(crate) struct $table {
            $(pub $name: unsafe extern "C" fn($($argument),*) $(-> $output)?,)*
        }

        impl $table {
            /// # Safety
            /// `lookup` must return null or the function with that name, which must stay loaded.
            pub(crate) unsafe fn resolve_functions(
                lookup: impl Fn(&str) -> *const std::ffi::c_void,
            ) -> rocscope_core::Result<Self> {
                Ok(Self {$(
                    $name: {
                        type Function = Option<unsafe extern "C" fn($($argument),*) $(-> $output)?>;
                        let address = lookup(stringify!($name));
                        // SAFETY: the caller guarantees the validity of the address, and null is `None`.
                        let function = unsafe { std::mem::transmute::<*const std::ffi::c_void, Function>(address) };
                        function.ok_or_else(|| {
                            let kind = rocscope_core::ErrorKind::IncompatibleRuntime;
                            let error = rocscope_core::Error::new(kind, "a required function is missing");
                            error.with_name(stringify!($name))
                        })?
                    },
                )*})
            }
        }
    };
}
pub(crate) use declare_functions;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn status_converts_to_error_with_function_name() {
        assert_eq!(Status::SUCCESS.into_result("hsa_queue_create"), Ok(()));
        let error = Status(0x1008).into_result("hsa_queue_create").unwrap_err();
        assert_eq!((error.kind(), error.get_name()), (ErrorKind::OutOfResources, Some("hsa_queue_create")));
        assert_eq!((error.get_hsa_status(), error.get_errno()), (Some(0x1008), None));
    }
}
