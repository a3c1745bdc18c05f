//! Starts an [`IntervalSampler`] for `counters watch` and `record --pmc`, and prints its warnings.

use std::time::Duration;

use rocscope_core::Profiler;
use rocscope_core::counters::CounterDevice;
use rocscope_core::record::Doubts;
use rocscope_export::Error;
use rocscope_export::counters::{IntervalSampler, Passes};

use super::definitions::Definitions;
use crate::machine::add_doctor_hint;
use crate::messages::print_message;

const WARNINGS: [(Doubts, &str); 3] = [
    (Doubts::UNLOCKED, "the driver's profiler lock is not held (it needs CAP_PERFMON), so work may go uncounted"),
    (Doubts::POWER_STATE, "some counters stay at 0 in this power state; as root, run `amd-smi set -g N -l stable_std`"),
    (Doubts::CLAMPED, "a register reached its 32-bit limit before it was read"),
];

/// Plans `names` on every GPU that has them, and prints which GPUs are left out.
pub(crate) fn plan_passes(
    device: &impl CounterDevice,
    definitions: &Definitions,
    names: &[String],
) -> anyhow::Result<Passes> {
    let passes = definitions.get_files()?.passes(device, names)?;
    for (gpu, reason) in &passes.skipped {
        print_message(format_args!("GPU {gpu} is left out: {reason}"));
    }
    Ok(passes)
}

/// Starts sampling, and prints a message if there are several passes.
pub(crate) fn start_sampler<B: CounterDevice>(
    profiler: &Profiler<B>,
    passes: Passes,
    interval: Duration,
) -> anyhow::Result<IntervalSampler<'_, B>> {
    let sampler = IntervalSampler::from_passes(profiler, passes, interval).map_err(|error| match error {
        Error::Core(error) => add_doctor_hint(error),
        other => other.into(),
    })?;
    let pass_count = sampler.get_pass_count();
    if pass_count > 1 {
        let pass_duration = interval / pass_count;
        print_message(format_args!(
            "the counters take {pass_count} passes in turn, so each value covers {pass_duration:.0?} of {interval:?}"
        ));
    }
    Ok(sampler)
}

/// Prints one warning for each flag of [`Doubts`], the first time that a value has it.
#[derive(Default)]
pub(crate) struct WarningPrinter {
    printed: Doubts,
}

impl WarningPrinter {
    pub(crate) fn print_new_warnings(&mut self, doubts: impl Iterator<Item = Doubts>) {
        let new_doubts = doubts.collect::<Doubts>() - self.printed;
        for (flag, warning) in WARNINGS {
            if new_doubts.contains(flag) {
                print_message(format_args!("counter values may be too low: {warning}"));
            }
        }
        self.printed |= new_doubts;
    }
}
