//! The runtime functions that the mock predefines, under rocprofiler-sdk's operation numbers.

use rocscope_core::record::Api::{self, Hip, Hsa, HsaAmd};
use rocscope_core::tracing::Scalar::{Chars, Handle, Opaque, Signed, Unsigned};
use rocscope_core::tracing::{Function, Parameter};

macro_rules! functions {
    ($($api:ident $operation:literal $name:ident($($parameter:ident: $type_name:literal $scalar:expr),*);)*) => {
        &[$(($api, $operation, Function {
            name: stringify!($name),
            parameters: &[$(Parameter { name: stringify!($parameter), type_name: $type_name, scalar: $scalar }),*],
        })),*]
    };
}

pub(super) const BUILT_IN: &[(Api, u32, Function)] = functions! {
    Hsa 0 hsa_init();
    Hsa 1 hsa_shut_down();
    Hsa 2 hsa_system_get_info(attribute: "hsa_system_info_t" Unsigned(4), value: "void*" Opaque);
    Hsa 37 hsa_signal_create(
        initial_value: "hsa_signal_value_t" Signed(8),
        num_consumers: "uint32_t" Unsigned(4),
        consumers: "const hsa_agent_t*" Handle,
        signal: "hsa_signal_t*" Handle
    );
    Hsa 38 hsa_signal_destroy(signal: "hsa_signal_t" Handle);
    Hsa 42 hsa_signal_store_screlease(signal: "hsa_signal_t" Handle, value: "hsa_signal_value_t" Signed(8));
    HsaAmd 13 hsa_amd_memory_pool_allocate(
        memory_pool: "hsa_amd_memory_pool_t" Handle,
        size: "size_t" Unsigned(8),
        flags: "uint32_t" Unsigned(4),
        ptr: "void**" Opaque
    );
    HsaAmd 14 hsa_amd_memory_pool_free(ptr: "void*" Opaque);
    Hip 66 hipDeviceSynchronize();
    Hip 90 hipFree(ptr: "void*" Opaque);
    Hip 103 hipGetDeviceCount(count: "int*" Signed(4));
    // Its `dim3` arguments do not fit a word each.
    Hip 214 hipLaunchKernel();
    Hip 215 hipMalloc(ptr: "void**" Opaque, size: "size_t" Unsigned(8));
    Hip 222 hipMallocManaged(dev_ptr: "void**" Opaque, size: "size_t" Unsigned(8), flags: "unsigned int" Unsigned(4));
    Hip 251 hipMemPrefetchAsync(
        dev_ptr: "const void*" Opaque,
        count: "size_t" Unsigned(8),
        device: "int" Signed(4),
        stream: "hipStream_t" Handle
    );
    Hip 259 hipMemcpy(
        dst: "void*" Opaque,
        src: "const void*" Opaque,
        sizeBytes: "size_t" Unsigned(8),
        kind: "hipMemcpyKind" Unsigned(4)
    );
    Hip 303 hipModuleGetFunction(
        function: "hipFunction_t*" Handle,
        module: "hipModule_t" Handle,
        kname: "const char*" Chars
    );
    Hip 327 hipSetDevice(deviceId: "int" Signed(4));
};
