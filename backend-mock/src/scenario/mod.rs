//! Programs that the mock plays, with totals that are known.

mod catalogue;
mod generators;
mod length;
mod process;

use alloc::boxed::Box;
use core::time::Duration;

use rocscope_core::Pid;

pub use self::catalogue::Scenario;
use self::length::Length;
use self::process::Process;
use crate::Mock;
use crate::playback::to_nanoseconds;
use crate::random::Random;

const FIRST_PID: u64 = 41_000;

/// The maximum number of processes in one workload.
const MAX_PROCESSES: usize = 100_000;

/// A [`Scenario`] with its seed and its size.
///
/// Its events are generated lazily, so memory grows with the processes and not with the length.
///
/// ```
/// use rocscope_backend_mock::{Mock, Preset, Scenario, Workload};
///
/// let mock = Mock::builder().gpus(Preset::Mi300x, 64).build();
/// mock.play(Workload::new(Scenario::PingPong).seed(7).processes(1_000).events(100_000_000));
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[must_use]
pub struct Workload {
    scenario: Scenario,
    seed: u64,
    processes: Option<usize>,
    gpus_per_process: usize,
    length: Length,
}

impl Workload {
    /// Creates one round of `scenario` on every GPU, with seed 0.
    pub const fn new(scenario: Scenario) -> Self {
        Self { scenario, seed: 0, processes: None, gpus_per_process: 1, length: Length::Rounds(1) }
    }

    /// Sets the seed of the addresses, the times and the random choices.
    pub const fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Sets the number of processes, up to 100,000. They are assigned to the GPUs round-robin.
    pub const fn processes(self, processes: usize) -> Self {
        Self { processes: Some(processes), ..self }
    }

    /// Sets the number of GPUs that each process has open. It works on one, and the driver reports its evictions on all.
    pub const fn gpus_per_process(self, gpus: usize) -> Self {
        Self { gpus_per_process: gpus, ..self }
    }

    /// Repeats the scenario `rounds` times. `u64::MAX` never ends.
    pub const fn rounds(self, rounds: u64) -> Self {
        Self { length: Length::Rounds(rounds), ..self }
    }

    /// Plays it until there have been at least `events` events. Each process completes its current activity.
    pub const fn events(self, events: u64) -> Self {
        Self { length: Length::Events(events), ..self }
    }

    /// Plays it for `duration` of virtual time. Each process completes its current activity.
    pub fn duration(self, duration: Duration) -> Self {
        Self { length: Length::Nanoseconds(to_nanoseconds(duration)), ..self }
    }
}

impl From<Scenario> for Workload {
    fn from(scenario: Scenario) -> Self {
        Self::new(scenario)
    }
}

impl Mock {
    /// Creates a machine with one MI300X that [plays](Self::play) a scenario as it is read.
    pub fn playing(workload: impl Into<Workload>) -> Self {
        let mock = Self::new();
        mock.play(workload);
        mock
    }

    /// Starts a scenario in new processes, beside any that is playing.
    ///
    /// It waits until a stream is open, and then advances as fast as it is read, with no loss. To control that, see
    /// [`pause`](Self::pause), [`resume_for`](Self::resume_for) and [`advance`](Self::advance).
    pub fn play(&self, workload: impl Into<Workload>) {
        let (workload, gpus) = (workload.into(), self.gpus());
        if gpus.is_empty() {
            return;
        }
        let processes_per_gpu = if workload.scenario == Scenario::EvictionStorm { 4 } else { 1 };
        let processes = workload.processes.unwrap_or(processes_per_gpu * gpus.len()).min(MAX_PROCESSES);
        let length = match workload.length {
            Length::Events(events) => Length::Events(events.div_ceil(processes.max(1) as u64)),
            length => length,
        };
        self.modify_state(|state| {
            for index in 0..processes {
                let number = state.timeline.get_track_count();
                let gpu_indices =
                    (index..).take(workload.gpus_per_process.clamp(1, gpus.len())).map(|index| index % gpus.len());
                let process = Process::new(
                    Pid((FIRST_PID + number) as u32),
                    gpu_indices.map(|gpu_index| (gpu_index, gpus[gpu_index])).collect(),
                    Random::new(workload.seed, number),
                    state.driver,
                    state.now,
                );
                state.timeline.add_track(Box::new(generators::Generator::new(workload.scenario, length, process)));
            }
        });
    }
}
