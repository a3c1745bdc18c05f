//! HIP's tracer callback, with contexts that start after HIP has.
#![allow(unsafe_code, reason = "calls HIP")]

use std::ffi::c_int;

use libloading::os::unix::Library;
use rocscope_core::{Buffer, Kind, Kinds};
use rocscope_tests::simulated::{Device, Gpu, Host, Rocm, run_on_each_device};

use crate::support::{create_profiler, drain_records};

#[test]
#[ignore = "needs the runtimes"]
fn a_later_context_gets_hip_calls_without_allocation() {
    run_on_each_device(Rocm::WITH_HIP.map(|rocm| Device::new(Gpu::Gfx90a, rocm)), |device| {
        let _host = Host::start_traced(device);
        let profiler = create_profiler();
        let buffer = Buffer::new(64).unwrap();
        let path = device.rocm.get_prefix().join("lib/libamdhip64.so");
        // SAFETY: HIP's initializers have no preconditions.
        let hip = unsafe { Library::open(Some(path), libc::RTLD_NOW | libc::RTLD_NODELETE) }.unwrap();
        // SAFETY: that is its signature.
        let get_device = unsafe { hip.get::<extern "C" fn(&mut c_int) -> c_int>("hipGetDevice") }.unwrap();
        profiler.context().trace(Kinds::DISPATCH, &buffer).start().unwrap();
        assert_eq!(get_device(&mut 0), 0);
        let (operation, _) = profiler.operations(Kind::HipCall).find(|&(_, name)| name == "hipGetDevice").unwrap();

        let context = profiler.context().trace(Kinds::HIP_CALL, &buffer).start().unwrap();
        get_device(&mut 0);
        assert_eq!(allocation_counter::measure(|| _ = get_device(&mut 0)).count_total, 0);
        profiler.stop(context).unwrap();
        get_device(&mut 0);
        let calls: Vec<_> = drain_records(&buffer).iter().map(|record| (record.kind(), record.operation())).collect();
        assert_eq!(calls, [(Kind::HipCall, Some(operation)); 2]);
    });
}
