//! Runs a test's code on the simulated device, by running the test again in a child process that preloads the device.
#![allow(unsafe_code, reason = "calls into the preloaded device")]

use std::ffi::{CStr, c_void};
use std::path::PathBuf;
use std::{env, mem, process, thread};

use super::device::Device;

const DEVICE_INDEX_VARIABLE: &str = "SIMULATED_INDEX";
const SUCCESS_MESSAGE: &str = "the test passed on the simulated device";
/// The time after which SIGALRM terminates a child process.
const TIMEOUT_SECONDS: u32 = 300;

impl Device {
    /// Runs `body` on this device, and returns the device. See [`run_on_each_device`].
    pub fn run_in_subprocess(self, body: impl Fn(&Self)) -> Self {
        run_on_each_device([self], body).remove(0)
    }
}

/// Runs `body` in one child process per device, and panics if a child fails. Call this once, at the start of a test:
/// the code before the call runs again in every child, and the code after it runs only in the parent.
pub fn run_on_each_device(devices: impl IntoIterator<Item = Device>, body: impl Fn(&Device)) -> Vec<Device> {
    let mut devices: Vec<_> = devices.into_iter().collect();
    if let Ok(index) = env::var(DEVICE_INDEX_VARIABLE) {
        let mut device = devices.swap_remove(index.parse().unwrap());
        drop(devices);
        device.root = PathBuf::from(env::var_os("SIMULATED_ROOT").unwrap());
        device.temporary_directory = None;
        // SAFETY: `alarm` has no preconditions.
        unsafe { libc::alarm(TIMEOUT_SECONDS) };
        body(&device);
        println!("{SUCCESS_MESSAGE}");
        process::exit(0);
    }

    let test_name = thread::current().name().expect("the harness names the thread after the test").to_owned();
    for (index, device) in devices.iter().enumerate() {
        let mut command = device.create_command(env::current_exe().unwrap());
        command
            .args([&test_name, "--exact", "--include-ignored", "--nocapture"])
            .env(DEVICE_INDEX_VARIABLE, index.to_string());
        let output = command.output().unwrap();
        let output_text = String::from_utf8_lossy(&output.stdout) + String::from_utf8_lossy(&output.stderr);
        assert!(
            output.status.success() && output_text.contains(SUCCESS_MESSAGE),
            "{} on {device:?}\n{output_text}",
            output.status
        );
        print!("{output_text}");
    }
    devices
}

/// The numbers of driver resources that the process holds.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[repr(C)]
pub struct ResourceUsage {
    /// Hardware queues.
    pub queues: u64,
    /// Memory allocations.
    pub allocations: u64,
    /// Driver events. Each interrupt signal has one.
    pub events: u64,
    /// Profiler locks.
    pub locks: u64,
}

/// Returns the numbers of simulated driver resources that this process holds.
pub fn get_resource_usage() -> ResourceUsage {
    let mut usage = ResourceUsage::default();
    // SAFETY: this is the signature in `settings.c`.
    unsafe {
        mem::transmute::<*mut c_void, extern "C" fn(&mut ResourceUsage)>(find_symbol(c"simulated_usage"))(&mut usage)
    };
    usage
}

/// Suspends or resumes packet processing on this process's GPUs. A packet that has started still completes.
pub fn set_stalled(is_stalled: bool) {
    // SAFETY: this is the signature in `queues.c`.
    unsafe { mem::transmute::<*mut c_void, extern "C" fn(bool)>(find_symbol(c"simulated_stall"))(is_stalled) }
}

fn find_symbol(name: &CStr) -> *mut c_void {
    // SAFETY: `name` is NUL-terminated.
    let address = unsafe { libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()) };
    assert!(!address.is_null(), "symbol {name:?} not found: the simulated device is not preloaded");
    address
}
