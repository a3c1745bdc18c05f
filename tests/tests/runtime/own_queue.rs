//! A program that runs kernels on its own queue, in the process that profiles them.

use std::ffi::{CStr, c_void};
use std::{mem, ptr};

use rocscope_backend_kfd::Kfd;
use rocscope_core::counters::CounterDevice;
use rocscope_core::summary::Totals;
use rocscope_core::{Buffer, Kinds, Profiler};
use rocscope_tests::simulated::{Aqlprofile, Device, Gpu, Rocm, run_on_each_device};

use crate::common::{BUSY_CYCLES, GPU};

/// Calls the function `name` of the loaded runtime. It must take only integers and pointers.
fn call_runtime(name: &CStr, arguments: &[u64]) -> u64 {
    type Function = extern "C" fn(u64, u64, u64, u64, u64, u64, u64, u64) -> u64;
    let get_argument = |index| arguments.get(index).copied().unwrap_or(0);
    // SAFETY: the C calling convention lets a function ignore further integer arguments.
    let function = unsafe {
        let runtime = libc::dlopen(c"libhsa-runtime64.so.1".as_ptr(), libc::RTLD_NOW | libc::RTLD_NOLOAD);
        mem::transmute::<*mut c_void, Option<Function>>(libc::dlsym(runtime, name.as_ptr())).unwrap()
    };
    let [a, b, c, d, e, f, g, h] = std::array::from_fn(get_argument);
    function(a, b, c, d, e, f, g, h)
}

fn create_kernel_packet(work_items: u32) -> [u8; 64] {
    let mut packet = [0; 64];
    packet[0] = 2;
    packet[12..24].copy_from_slice([work_items, 1, 1].map(u32::to_ne_bytes).as_flattened());
    packet
}

/// Runs `packets` on a new queue, and waits for `signal`, which becomes the completion signal of the last.
fn run_packets(packets: &mut [[u8; 64]], signal: u64) {
    extern "C" fn store_last_agent(agent: u64, last: &mut u64) -> u32 {
        *last = agent;
        0
    }
    let mut gpu = 0u64;
    let mut queue = ptr::null::<[u64; 3]>();
    call_runtime(c"hsa_iterate_agents", &[store_last_agent as *const () as u64, &raw mut gpu as u64]);
    assert_eq!(call_runtime(c"hsa_queue_create", &[gpu, 64, 1, 0, 0, 0, 0, &raw mut queue as u64]) as u32, 0);
    packets.last_mut().unwrap()[56..].copy_from_slice(&signal.to_ne_bytes());
    // SAFETY: the ring and the doorbell are words 1 and 2 of `hsa_queue_t`, and the ring has 64 free slots.
    let doorbell = unsafe {
        let [_, ring, doorbell] = *queue;
        ptr::copy_nonoverlapping(packets.as_ptr(), ring as *mut [u8; 64], packets.len());
        doorbell
    };
    call_runtime(c"hsa_queue_store_write_index_screlease", &[queue as u64, packets.len() as u64]);
    call_runtime(c"hsa_signal_store_screlease", &[doorbell, packets.len() as u64 - 1]);
    while call_runtime(c"hsa_signal_wait_scacquire", &[signal, 0, 0, u64::MAX, 0]) != 0 {}
}

#[test]
#[ignore = "needs the runtimes"]
fn a_profiles_packets_count_a_kernel_with_no_lock() {
    run_on_each_device(
        Aqlprofile::ALL.map(|api| Device::new(Gpu::Gfx90a, Rocm::default()).with_aqlprofile(api)),
        |_| {
            let kfd = Kfd::new().unwrap();
            let profile = kfd.create_profile(GPU, &[BUSY_CYCLES]).unwrap();
            let packets = kfd.profile_packets(profile).unwrap();
            let mut batch = [
                create_kernel_packet(64),
                packets.start,
                create_kernel_packet(5 * 64),
                packets.read,
                packets.stop,
                create_kernel_packet(64),
            ];
            run_packets(&mut batch, packets.completion_signal);
            let mut word = [0];
            kfd.profile_output(profile, &mut word).unwrap();
            assert_eq!(word, [5 * 3]);
        },
    );
}

#[test]
#[ignore = "needs the runtimes"]
fn selected_kernels_generate_driver_events() {
    Device::new(Gpu::Gfx90a, Rocm::default()).with_kernel_ns(80_000, 0).with_faulting_grid(777).run_in_subprocess(
        |_| {
            let kfd = Kfd::new().unwrap();
            // The profile only initializes the runtime and supplies a signal.
            let packets = kfd.profile_packets(kfd.create_profile(GPU, &[BUSY_CYCLES]).unwrap()).unwrap();
            let profiler = Profiler::new(kfd);
            let buffer = Buffer::new(64).unwrap();
            let context = profiler.context().events(Kinds::DRIVER, &buffer).start().unwrap();
            run_packets(
                &mut [create_kernel_packet(64), create_kernel_packet(777), create_kernel_packet(777)],
                packets.completion_signal,
            );
            profiler.stop(context).unwrap();

            let mut totals = Totals::default();
            buffer.drain(|batch| totals += Totals::of(&*batch));
            assert_eq!((totals.events, totals.malformed, totals.migrations.bytes), (12, 0, 4 << 20));
            assert_eq!([totals.faults.ns, totals.migrations.ns, totals.evictions.ns], [60_000, 20_000, 40_000]);
        },
    );
}
