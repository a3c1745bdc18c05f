//! Events that a test scripts.

use rocscope_core::record::{
    FaultEvent, FaultPhase, Loss, LossCause, MigrationEvent, MigrationPhase, QueueEvent, QueuePhase,
};
use rocscope_core::{Error, ErrorKind, Family, GpuId, Record, Result};

use crate::Mock;
use crate::mock::State;

/// More rescheduled restores than this would not fit any FIFO.
const MAX_RETRIES: u32 = 8192;

impl Mock {
    /// Emits the lines from which a reader produces `record`, on the record's GPU or else on the first.
    ///
    /// An event becomes its line and a span its start and end, in the streams whose masks include them and that have
    /// capacity. A [`Loss`] fills or fails the streams that it names. The clock advances to the record's time.
    ///
    /// It returns `NotSupported` for a record that the driver does not produce.
    pub fn emit(&self, record: impl Into<Record>) -> Result<()> {
        let record = record.into();
        let record_gpu = record.gpu().filter(|gpu| self.gpus().contains(gpu));
        self.emit_on(record_gpu.or(self.gpus().first().copied()).ok_or(ErrorKind::NoDevice)?, record)
    }

    /// As [`emit`](Self::emit), in the streams of `gpu` regardless of the record's GPU.
    pub fn emit_on(&self, gpu: GpuId, record: impl Into<Record>) -> Result<()> {
        let (gpu_index, record) = (self.get_gpu_index(gpu)?, record.into());
        self.modify_state(|state| {
            state.emit_record(gpu_index, record)?;
            if let Some((_, end)) = record.times() {
                state.now = state.now.max(end.0);
            }
            Ok(())
        })
    }

    /// Writes arbitrary `bytes` to the stream of `family`: all of them, or none if they do not fit.
    pub fn emit_bytes(&self, gpu: GpuId, family: Family, bytes: &[u8]) -> Result<()> {
        let gpu_index = self.get_gpu_index(gpu)?;
        self.modify_state(|state| state.streams.write(gpu_index, family.mask(), bytes));
        Ok(())
    }

    /// Fills the FIFO of a family with blank lines. Its events are then lost until it is read, and the reader reports
    /// a possible loss.
    pub fn overflow(&self, gpu: GpuId, family: Family) -> Result<()> {
        let gpu_index = self.get_gpu_index(gpu)?;
        self.modify_state(|state| state.streams.fill_fifos(gpu_index, family.mask()));
        Ok(())
    }

    /// Unplugs a GPU. Its streams deliver their remaining bytes and then fail, and calls for it return `DeviceLost`.
    pub fn remove_gpu(&self, gpu: GpuId) -> Result<()> {
        let gpu_index = self.get_gpu_index(gpu)?;
        self.modify_state(|state| state.streams.remove_gpu(gpu_index));
        Ok(())
    }
}

impl State {
    fn emit_record(&mut self, gpu_index: usize, record: Record) -> Result<()> {
        let mut emit_pair = |start: Record, end: Record| {
            self.emit_record(gpu_index, start)?;
            self.emit_record(gpu_index, end)
        };
        match record {
            Record::Migration(span) => {
                let phase = MigrationPhase::Start { prefetch: span.prefetch, preferred: span.preferred };
                let (pid, range, from, to, trigger) = (span.pid, span.range, span.from, span.to, span.trigger);
                let start = MigrationEvent { time: span.start, pid, range, from, to, trigger, phase };
                let end = MigrationEvent { time: span.end, phase: MigrationPhase::End { error: span.error }, ..start };
                emit_pair(start.into(), end.into())
            }
            Record::Fault(span) => {
                let event =
                    |time, phase| FaultEvent { time, pid: span.pid, gpu: span.gpu, address: span.address, phase };
                let start = event(span.start, FaultPhase::Start(span.access));
                emit_pair(start.into(), event(span.end, FaultPhase::End(span.resolution)).into())
            }
            Record::Eviction(span) => {
                let event = |time, phase| Record::from(QueueEvent { time, pid: span.pid, gpu: span.gpu, phase });
                self.emit_record(gpu_index, event(span.start, QueuePhase::Evicted(span.trigger)))?;
                for _ in 0..span.retries.min(MAX_RETRIES) {
                    self.emit_record(gpu_index, event(span.end, QueuePhase::Rescheduled))?;
                }
                self.emit_record(gpu_index, event(span.end, QueuePhase::Restored))
            }
            Record::Unpaired(unpaired) => self.emit_record(gpu_index, unpaired.half.into()),
            Record::Loss(Loss { cause: LossCause::FifoNearlyFull(events), .. }) => {
                self.streams.fill_fifos(gpu_index, events);
                Ok(())
            }
            Record::Loss(Loss { cause: LossCause::StreamFailed(events), .. }) => {
                self.streams.fail_streams(gpu_index, events);
                Ok(())
            }
            _ => {
                let error = Error::new(ErrorKind::NotSupported, "the driver has no line for `record`");
                let line = self.driver.format_line(&record).ok_or(error)?;
                let events = self.streams.route_line(gpu_index, line.id().mask());
                self.streams.write(gpu_index, events, &line);
                Ok(())
            }
        }
    }
}
