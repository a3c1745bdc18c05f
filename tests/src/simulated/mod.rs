//! Runs AMD's unmodified HSA and HIP runtimes on the simulated GPU in `tests/device`.
//!
//! ```no_run
//! use rocscope_tests::simulated::{Device, Gpu, Rocm};
//!
//! let device = Device::new(Gpu::Gfx942, Rocm::V6_3).with_kernel_ns(1_000, 10);
//! let program = device.compile_program("tests/tests/runtime/programs/hip_kernel.c", &["amdhip64", "hiprtc"]);
//! assert!(device.create_command(program).status().unwrap().success());
//! assert_eq!(device.read_dispatches().last().unwrap().get_duration_ns(), 1_000 + 256 * 10);
//! ```

mod build;
mod code_object;
mod device;
mod gpu;
mod host;
mod journal;
mod rocm;
mod subprocess;

pub use code_object::compile_empty_kernels;
pub use device::{Device, ProfilerIoctl};
pub use gpu::{FIRST_GPU_ID, Gpu, RegisterPosition};
pub use host::Host;
pub use journal::{Dispatch, Timestamps};
pub use rocm::{Aqlprofile, Rocm};
pub use subprocess::{ResourceUsage, get_resource_usage, run_on_each_device, set_stalled};
