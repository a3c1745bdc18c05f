//! The [`EventSource`] and [`Wait`] implementations.

use std::fs::File;
use std::os::fd::{AsFd, BorrowedFd};
use std::time::Duration;

use rocscope_core::backend::{Capabilities, Chunk, MAX_FIFO_BYTES, StreamId, Wait};
use rocscope_core::{Error, ErrorKind, EventMask, EventSource, Family, GpuId, Result};

use super::Kfd;
use crate::capacity::Capacity;
use crate::driver::{ALL_PROCESSES, check_mask, get_event_capabilities, write_mask};
use crate::poller::Poller;
use crate::scope::Scope;
use crate::streams::{Stream, Streams, drain_fifo};
use crate::sync::lock;

impl Kfd {
    /// Creates the poller on first use. Fails in a forked child of the process that created it.
    pub(super) fn get_poller(&self) -> Result<&Poller> {
        let Some(poller) = self.poller.get() else {
            let poller = Poller::new()?;
            return Ok(self.poller.get_or_init(|| poller));
        };
        if poller.is_inherited() {
            return Err(Error::new(
                ErrorKind::Conflict,
                "the event streams belong to the parent of this forked process",
            ));
        }
        Ok(poller)
    }

    /// Leaves half of the free descriptors to the application, but allows at least one FIFO for each GPU.
    fn get_max_fifos_per_gpu(&self) -> usize {
        *self.max_fifos_per_gpu.get_or_init(|| {
            let gpu_count = self.list_gpus().count().max(1);
            (self.driver.count_free_descriptors() / 2 / gpu_count).max(1)
        })
    }

    pub(super) fn needs_probe(&self, streams: &Streams, gpu: GpuId) -> bool {
        streams.capacity == Capacity::Unknown
            && !streams.has_short_reads
            && self.get_max_fifos_per_gpu() > Family::ALL.len()
            && !streams.probes.contains_key(&gpu)
    }

    /// Converts `mask` to the driver's format, which includes the scope.
    pub(super) fn encode_mask(&self, mask: EventMask) -> u64 {
        mask.bits() & !ALL_PROCESSES | if self.scope.is_privileged() { ALL_PROCESSES } else { 0 }
    }

    /// Creates a FIFO that receives the events of `mask` from `gpu`.
    pub(super) fn create_fifo(&self, gpu: GpuId, mask: EventMask) -> Result<File> {
        let fifo = self.driver.create_fifo(gpu, self.scope.is_privileged())?;
        write_mask(&fifo, self.encode_mask(mask))?;
        Ok(fifo)
    }
}

impl EventSource for Kfd {
    fn open(&self, id: StreamId, gpu: GpuId, mask: EventMask) -> Result<()> {
        if !self.list_gpus().any(|known_gpu| known_gpu == gpu) {
            return Err(ErrorKind::AgentNotFound.into());
        }
        let poller = self.get_poller()?;
        let version = self.connect()?;
        check_mask(version, mask)?;
        if self.scope.is_privileged() {
            // The driver checks the capabilities that the calling thread has at the time of the ioctl.
            self.driver.get_privileges().check(self.scope)?;
        }

        let streams = &mut *lock(&self.streams);
        if streams.open.contains_key(&id) {
            return Err(Error::new(ErrorKind::InvalidArgument, "the stream is already open"));
        }
        streams.capacity.update_from_version(version);
        streams.has_short_reads = !get_event_capabilities(version).contains(Capabilities::MEMORY_EVENTS);

        let mut stream = Stream::new(gpu, self.encode_mask(mask));
        if self.scope != Scope::Launched {
            // The probe is created first, so that it receives every event that the stream does.
            let probe =
                if self.needs_probe(streams, gpu) { Some(self.create_fifo(gpu, EventMask::all())?) } else { None };
            stream.attach_fifo(id, self.create_fifo(gpu, mask)?, poller)?;
            if let Some(probe) = probe {
                streams.probes.insert(gpu, probe);
            }
        } else if let Some(fifo) = streams.take_received_fifo(gpu, mask) {
            write_mask(&fifo, stream.mask)?;
            stream.attach_fifo(id, fifo, poller)?;
        } else if let Some(idle_fifos) = &mut streams.idle_fifos {
            let Some(index) = idle_fifos.iter().position(|&(fifo_gpu, _)| fifo_gpu == gpu) else {
                return Err(Error::new(ErrorKind::OutOfResources, "all FIFOs of the launched command are in use"));
            };
            let (_, fifo) = idle_fifos.swap_remove(index);
            drain_fifo(&fifo);
            write_mask(&fifo, stream.mask)?;
            stream.attach_fifo(id, fifo, poller)?;
        }
        streams.open.insert(id, stream);
        Ok(())
    }

    fn set_mask(&self, id: StreamId, mask: EventMask) -> Result<()> {
        self.get_poller()?;
        let driver_mask = self.encode_mask(mask);
        let mut streams = lock(&self.streams);
        let stream = streams.get_stream(id)?;
        if let Some(fifo) = &stream.fifo {
            write_mask(fifo, driver_mask)?;
        }
        stream.mask = driver_mask;
        Ok(())
    }

    fn close(&self, id: StreamId) {
        let Ok(poller) = self.get_poller() else { return };
        let streams = &mut *lock(&self.streams);
        let Some(mut stream) = streams.open.remove(&id) else { return };
        if let Some(fifo) = stream.detach_fifo(poller)
            && let Some(idle_fifos) = &mut streams.idle_fifos
            && write_mask(&fifo, 0).is_ok()
        {
            idle_fifos.push((stream.gpu, fifo));
        }
        if streams.open.values().all(|other| other.gpu != stream.gpu) {
            streams.probes.remove(&stream.gpu);
        }
    }

    fn read(&self, buffer: &mut [u8]) -> Result<Option<Chunk>> {
        let Some(buffer) = buffer.get_mut(..MAX_FIFO_BYTES) else {
            return Err(Error::new(ErrorKind::InvalidArgument, "`buffer` is shorter than MAX_FIFO_BYTES"));
        };
        if self.poller.get().is_none() {
            return Ok(None);
        }
        let poller = self.get_poller()?;
        let Some(mut chunk) = lock(&self.streams).read_chunk(poller, buffer)? else { return Ok(None) };
        if let Some(filter) = &self.pid_filter
            && chunk.len > 0
        {
            let mut length = filter.retain_lines(&mut buffer[..chunk.len]);
            if length == 0 {
                // The core treats an empty chunk as a failed stream, and ignores a blank line.
                buffer[0] = b'\n';
                length = 1;
            }
            // Loss is detected from the FIFO's free space, which the removed lines reduced too.
            chunk.capacity = chunk.capacity.map(|capacity| (capacity + length).saturating_sub(chunk.len));
            chunk.len = length;
        }
        Ok(Some(chunk))
    }

    fn streams_per_gpu(&self) -> usize {
        self.get_max_fifos_per_gpu().min(Family::ALL.len())
    }
}

impl Wait for Kfd {
    fn wait(&self, timeout: Option<Duration>) -> Result<()> {
        self.get_poller()?.wait_for_events(timeout)
    }

    fn wake(&self) {
        if let Ok(poller) = self.get_poller() {
            poller.wake_waiter();
        }
    }
}

/// If the descriptor cannot be created, or in a forked child, system calls on the result fail with `EBADF`.
impl AsFd for Kfd {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.get_poller().map_or(rustix::fs::ABS, Poller::as_fd)
    }
}
