//! The conformance suite's device counting cases, on the real backend.

use rocscope_backend_kfd::Kfd;
use rocscope_tests::conformance::Rig;
use rocscope_tests::conformance::counting::{self, CountingRig};
use rocscope_tests::simulated::{Aqlprofile, Device, Gpu, Rocm, get_resource_usage, run_on_each_device};

struct SimulatedRig;

impl Rig for SimulatedRig {
    type Backend = Kfd;

    fn create_backend(&self) -> Kfd {
        Kfd::new().unwrap()
    }
}

impl CountingRig for SimulatedRig {
    /// The simulated device runs waves before each read.
    fn run_waves(&self) {}

    fn is_locked(&self) -> bool {
        get_resource_usage().locks == 1
    }
}

#[test]
#[ignore = "needs the runtimes"]
fn device_counting_conforms() {
    let devices = Gpu::ALL.map(|gpu| {
        Aqlprofile::ALL.map(|api| Device::new(gpu, Rocm::default()).with_aqlprofile(api).with_waves_per_read(10))
    });
    run_on_each_device(devices.into_iter().flatten(), |_| counting::run_device_cases(&SimulatedRig));
}
