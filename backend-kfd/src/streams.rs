//! The open streams and their FIFOs.

use std::collections::{BTreeMap, VecDeque};
use std::fs::File;
use std::io::{self, Read};

use rocscope_core::backend::{Chunk, MAX_FIFO_BYTES, StreamId};
use rocscope_core::{Error, ErrorKind, EventMask, Family, GpuId, Result};

use crate::capacity::Capacity;
use crate::error::convert_os_error;
use crate::poller::{MAX_READY_STREAMS, Poller};

#[derive(Debug)]
pub(crate) struct Stream {
    pub(crate) gpu: GpuId,
    /// The mask in the driver's format.
    pub(crate) mask: u64,
    /// `None` before a command is launched, and after a read has failed.
    pub(crate) fifo: Option<File>,
    /// Number of bytes read since the GPU's capacity probe was last empty.
    bytes_since_probe: usize,
}

#[derive(Debug)]
pub(crate) struct Streams {
    pub(crate) open: BTreeMap<StreamId, Stream>,
    pub(crate) capacity: Capacity,
    /// See [`crate::capacity`]. They are closed once the capacity is known.
    pub(crate) probes: BTreeMap<GpuId, File>,
    /// The unused FIFOs of the launched command, or `None` before the launch. Only that process could create more.
    pub(crate) idle_fifos: Option<Vec<(GpuId, File)>>,
    /// FIFOs from another process that no stream has used yet. Each is subscribed to the events of its family.
    pub(crate) received_fifos: Vec<(GpuId, Family, File)>,
    /// A driver older than KFD 1.10 may return a few bytes for each read, regardless of how many the FIFO contains.
    pub(crate) has_short_reads: bool,
    /// The streams that the last poll reported as readable, and that have not been read since.
    ready: VecDeque<StreamId>,
}

impl Stream {
    pub(crate) fn new(gpu: GpuId, mask: u64) -> Self {
        Self { gpu, mask, fifo: None, bytes_since_probe: 0 }
    }

    pub(crate) fn attach_fifo(&mut self, id: StreamId, fifo: File, poller: &Poller) -> Result<()> {
        poller.add_fifo(&fifo, id)?;
        self.fifo = Some(fifo);
        Ok(())
    }

    /// Closing the FIFO would not remove it from `poller` while a forked child holds a copy.
    pub(crate) fn detach_fifo(&mut self, poller: &Poller) -> Option<File> {
        let fifo = self.fifo.take()?;
        poller.remove_fifo(&fifo);
        Some(fifo)
    }
}

impl Streams {
    pub(crate) fn new() -> Self {
        Self {
            open: BTreeMap::new(),
            capacity: Capacity::Unknown,
            probes: BTreeMap::new(),
            idle_fifos: None,
            received_fifos: Vec::new(),
            has_short_reads: false,
            // Reading must not allocate.
            ready: VecDeque::with_capacity(MAX_READY_STREAMS),
        }
    }

    pub(crate) fn get_stream(&mut self, id: StreamId) -> Result<&mut Stream> {
        self.open.get_mut(&id).ok_or(Error::new(ErrorKind::InvalidArgument, "the stream is not open"))
    }

    /// Removes and returns the received FIFO of `gpu` that is subscribed to the events of `mask`.
    pub(crate) fn take_received_fifo(&mut self, gpu: GpuId, mask: EventMask) -> Option<File> {
        let index =
            self.received_fifos.iter().position(|&(id, family, _)| id == gpu && family.mask().intersects(mask))?;
        Some(self.received_fifos.swap_remove(index).2)
    }

    /// Reads all bytes of the next readable FIFO into `buffer`. The readable FIFOs are read in round-robin order.
    pub(crate) fn read_chunk(&mut self, poller: &Poller, buffer: &mut [u8]) -> Result<Option<Chunk>> {
        let mut has_polled = false;
        loop {
            if let Some(id) = self.ready.pop_front() {
                if let Some(chunk) = self.read_stream(id, poller, buffer)? {
                    return Ok(Some(chunk));
                }
            } else if has_polled {
                return Ok(None);
            } else {
                poller.list_ready_streams(&mut self.ready)?;
                has_polled = true;
            }
        }
    }

    fn read_stream(&mut self, id: StreamId, poller: &Poller, buffer: &mut [u8]) -> Result<Option<Chunk>> {
        let Some(stream) = self.open.get_mut(&id) else { return Ok(None) };
        let Some(mut fifo) = stream.fifo.as_ref() else { return Ok(None) };
        let mut length = match fifo.read(buffer) {
            Ok(length) => length,
            Err(error) => match error.kind() {
                io::ErrorKind::WouldBlock | io::ErrorKind::Interrupted => return Ok(None),
                // The driver could not allocate its temporary buffer. The FIFO is unchanged.
                io::ErrorKind::OutOfMemory => return Err(convert_os_error(error, "reading a stream")),
                // The core reports an empty chunk as a failed stream.
                _ => 0,
            },
        };
        if length == 0 {
            stream.detach_fifo(poller);
        } else if self.has_short_reads {
            while let Ok(byte_count @ 1..) = fifo.read(&mut buffer[length..]) {
                length += byte_count;
            }
        } else {
            stream.bytes_since_probe = stream.bytes_since_probe.saturating_add(length);
            let Stream { gpu, bytes_since_probe, .. } = *stream;
            self.update_capacity(gpu, length, bytes_since_probe);
        }
        Ok(Some(Chunk { stream: id, len: length, capacity: Some(self.capacity.to_bytes()) }))
    }

    fn update_capacity(&mut self, gpu: GpuId, read_length: usize, bytes_since_probe: usize) {
        self.capacity.update_from_read(read_length);
        if self.capacity.should_read_probe(bytes_since_probe)
            && let Some(probe) = self.probes.get(&gpu)
        {
            self.capacity.update_from_probe(bytes_since_probe, drain_fifo(probe));
            for stream in self.open.values_mut() {
                if stream.gpu == gpu {
                    stream.bytes_since_probe = 0;
                }
            }
        }
        if self.capacity != Capacity::Unknown && !self.probes.is_empty() {
            self.probes.clear();
        }
    }
}

/// Discards the contents of `fifo`, and returns their length.
pub(crate) fn drain_fifo(mut fifo: &File) -> usize {
    fifo.read(&mut [0; MAX_FIFO_BYTES]).unwrap_or(0)
}
