//! `record --pmc` for whole GPUs. It samples on its own thread, because an event FIFO can fill during a counter read.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::{panic, thread};

use anyhow::Context;
use rocscope_backend_kfd::Kfd;
use rocscope_core::record::{Loss, LossCause, Origin};
use rocscope_core::{Profiler, Record};
use rocscope_export::capture::Recorder;
use rocscope_export::counters::IntervalSampler;

use super::args::Args;
use crate::counters::Names;
use crate::counters::sampling::{WarningPrinter, plan_passes, start_sampler};
use crate::messages::{format_count, print_message};
use crate::signals::SignalReceiver;

/// Writes counter samples to a recording.
pub(super) struct SampleRecorder<'p> {
    sampler: IntervalSampler<'p, Kfd>,
}

impl<'p> SampleRecorder<'p> {
    pub(super) fn start(profiler: &'p Profiler<Kfd>, args: &Args) -> anyhow::Result<Self> {
        let passes = plan_passes(profiler.backend(), &args.definitions, &Names::join(&args.pmc))?;
        // The runtime's threads must start with signals blocked, while this thread keeps the mask for the command.
        let start_with_blocked_signals = || {
            SignalReceiver::block_signals()?;
            start_sampler(profiler, passes, args.pmc_interval)
        };
        Ok(Self { sampler: thread::scope(|scope| join_thread(scope.spawn(start_with_blocked_signals)))? })
    }

    /// Samples while `work` runs, and once more when it returns. `work` continues if sampling fails.
    pub(super) fn sample_during(
        mut self,
        recorder: &Recorder,
        work: impl FnOnce() -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        recorder.symbols(&self.sampler.get_passes().symbols)?;
        let (stop_sender, stop_receiver) = mpsc::channel();
        thread::scope(|scope| {
            let sampling_thread = scope.spawn(move || {
                let result = self.sample_until_stopped(recorder, &stop_receiver);
                if let Err(error) = &result {
                    // The recorder keeps a write error, and returns it when it is finished.
                    _ = recorder
                        .records(&[Loss { origin: Origin::default(), cause: LossCause::SamplingStopped }.into()]);
                    print_message(format_args!("counters are no longer sampled: {error:#}"));
                }
                result
            });
            let work_result = work();
            drop(stop_sender);
            let sample_count = work_result.and(join_thread(sampling_thread).context("sampling counters"))?;
            print_message(format_args!("took {}", format_count(sample_count, "counter sample")));
            Ok(())
        })
    }

    /// Samples until the sender of `stop_receiver` is dropped, and returns the number of samples.
    fn sample_until_stopped(&mut self, recorder: &Recorder, stop_receiver: &Receiver<()>) -> anyhow::Result<u64> {
        let mut warnings = WarningPrinter::default();
        let mut records = Vec::new();
        let mut sample_count = 0;
        let mut is_running = true;
        while is_running {
            let values = self.sampler.read_pass(|timeout| {
                is_running = stop_receiver.recv_timeout(timeout) == Err(RecvTimeoutError::Timeout);
                anyhow::Ok(is_running)
            })?;
            warnings.print_new_warnings(values.iter().map(|value| value.doubts));
            records.clear();
            records.extend(values.iter().map(|&value| Record::from(value)));
            recorder.records(&records)?;
            sample_count += 1;
        }
        if sample_count < u64::from(self.sampler.get_pass_count()) {
            print_message(format_args!("the run ended before every pass was sampled; try a shorter --pmc-interval"));
        }
        Ok(sample_count)
    }
}

fn join_thread<T>(thread: thread::ScopedJoinHandle<'_, T>) -> T {
    thread.join().unwrap_or_else(|payload| panic::resume_unwind(payload))
}
