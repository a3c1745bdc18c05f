//! The messages about recorded driver events: failed streams at once, and the totals at the end.

use std::collections::BTreeSet;
use std::fmt;

use rocscope_core::record::{Loss, LossCause};
use rocscope_core::summary::Totals;
use rocscope_core::{GpuId, Record};

use crate::messages::format_count;

/// The totals of the records so far.
#[derive(Default)]
pub(super) struct EventSummary {
    totals: Totals,
    failed_stream_count: u64,
    failed_gpus: BTreeSet<GpuId>,
}

impl EventSummary {
    /// Passes a message to `print` at a GPU's first failed stream, because the run may continue for hours.
    pub(super) fn add_records(&mut self, records: &[Record], mut print: impl FnMut(fmt::Arguments<'_>)) {
        for record in records {
            self.totals.add(record);
            if let Record::Loss(Loss { origin, cause: LossCause::StreamFailed(_) }) = record {
                self.failed_stream_count += 1;
                if let Some(gpu) = origin.gpu
                    && self.failed_gpus.insert(gpu)
                {
                    print(format_args!("a stream of GPU {gpu} has failed, and gives no more events"));
                }
            }
        }
    }

    pub(super) fn print_totals(
        &self,
        destination: impl fmt::Display,
        has_unrecorded_children: bool,
        mut print: impl FnMut(fmt::Arguments<'_>),
    ) {
        let Totals { events: event_count, possible_loss: full_fifo_count, dropped: dropped_count, .. } = self.totals;
        print(format_args!("wrote {} to {destination}", format_count(event_count, "event")));
        if full_fifo_count > 0 {
            let times = format_count(full_fifo_count, "time");
            print(format_args!("events may be missing: the driver's buffer was found full {times}"));
        }
        if dropped_count > 0 {
            print(format_args!("the driver dropped {}", format_count(dropped_count, "event")));
        }
        if self.failed_stream_count > 0 {
            let streams = format_count(self.failed_stream_count, "stream");
            let gpus = format_count(self.failed_gpus.len(), "GPU");
            print(format_args!("events may be missing: {streams} of {gpus} failed before the end"));
        } else if event_count == 0 && !has_unrecorded_children {
            print(format_args!(
                "the driver reported nothing. Page faults need HSA_XNACK=1, and child processes are not followed; \
                 `rocscope doctor` checks this machine"
            ));
        }
    }
}

#[cfg(test)]
mod tests {
    use rocscope_backend_mock::{Mock, Preset};
    use rocscope_core::{Kinds, Profiler, Session};

    use super::*;

    #[test]
    fn removed_gpu_is_reported_at_once_and_at_the_end() {
        let profiler = Profiler::new(Mock::builder().gpus(Preset::Mi300x, 2).build());
        let mock = profiler.backend();
        let mut session = Session::new(&profiler).unwrap();
        session.start(|context, buffer| context.events(Kinds::DRIVER, buffer)).unwrap();
        mock.remove_gpu(mock.gpu(1)).unwrap();

        let mut summary = EventSummary::default();
        let mut messages = Vec::new();
        let mut consume = |records: &[Record]| {
            summary.add_records(records, |message| messages.push(message.to_string()));
            anyhow::Ok(())
        };
        while !session.poll(&mut consume).unwrap() {}
        summary.print_totals("x.rscap", false, |message| messages.push(message.to_string()));
        let immediate_message = format!("a stream of GPU {} has failed, and gives no more events", mock.gpu(1));
        let final_message = "events may be missing: 4 streams of 1 GPU failed before the end";
        assert_eq!(messages, [&immediate_message, "wrote 0 events to x.rscap", final_message]);
    }
}
