//! Converts the GPU's ticks on a proxy signal to timestamps.

use std::ffi::c_void;

use rocscope_core::{GpuId, Timestamp};

use super::super::table::Slot;
use super::driver::Driver;
use super::signals::ProxySignal;
use crate::hsa::abi::{HsaAgent, HsaSignal, Status};

/// `HSA_AMD_AGENT_INFO_TIMESTAMP_FREQUENCY`, a `u64` in hertz.
const AGENT_INFO_TICK_FREQUENCY: u32 = 0xA016;

/// One reading of a GPU's clock beside the host's.
#[derive(Clone, Copy)]
pub(super) struct Calibration {
    driver: Driver,
    tick: u64,
    time_ns: u64,
    tick_frequency: u64,
}

impl Calibration {
    pub(super) fn measure_clocks(driver: Driver, gpu: GpuId, agent: HsaAgent) -> Option<Self> {
        type GetInfo = unsafe extern "C" fn(HsaAgent, u32, *mut c_void) -> Status;
        let mut tick_frequency = 0u64;
        // SAFETY: that is its signature, and the attribute's type.
        let status = unsafe {
            Slot::hsa_agent_get_info.get_original::<GetInfo>()(
                agent,
                AGENT_INFO_TICK_FREQUENCY,
                (&raw mut tick_frequency).cast(),
            )
        };
        let (tick, time_ns) = driver.read_clocks(gpu).ok()?;
        (status == Status::SUCCESS && tick_frequency != 0).then_some(Self { driver, tick, time_ns, tick_frequency })
    }

    fn convert_tick(&self, tick: u64) -> u64 {
        let elapsed_ns = (i128::from(tick) - i128::from(self.tick)) * 1_000_000_000 / i128::from(self.tick_frequency);
        u64::try_from(i128::from(self.time_ns) + elapsed_ns).unwrap_or(0)
    }
}

pub(super) enum TickConverter {
    /// The runtime converts, as it does for the program, and corrects for drift.
    Runtime(HsaAgent),
    Extrapolation(Calibration),
}

impl TickConverter {
    /// A program may close the runtime's descriptor and go on launching kernels. The runtime cannot read the clocks
    /// then, and a build with assertions aborts. So choose again for each batch.
    pub(super) fn choose_method(agent: HsaAgent, calibration: Option<Calibration>) -> Self {
        match calibration {
            Some(calibration) if !calibration.driver.is_open() => Self::Extrapolation(calibration),
            _ => Self::Runtime(agent),
        }
    }

    /// When the packet that fired `signal` began and ended. `None` if the GPU or the runtime gave no valid times.
    pub(super) fn read_times(&self, signal: &ProxySignal) -> Option<[Timestamp; 2]> {
        type GetTime = unsafe extern "C" fn(HsaAgent, HsaSignal, *mut [u64; 2]) -> Status;
        let is_valid = |[start, end]: [u64; 2]| start != 0 && start <= end;
        let ticks = signal.read_ticks();
        if !is_valid(ticks) {
            return None;
        }
        let mut times = [0; 2];
        match self {
            Self::Runtime(agent) => {
                // SAFETY: that is its signature, and the signal exists. On failure `times` stays invalid.
                let _ = unsafe {
                    Slot::hsa_amd_profiling_get_dispatch_time.get_original::<GetTime>()(
                        *agent,
                        signal.handle,
                        &mut times,
                    )
                };
            }
            Self::Extrapolation(calibration) => times = ticks.map(|tick| calibration.convert_tick(tick)),
        }
        is_valid(times).then_some(times.map(Timestamp))
    }
}
