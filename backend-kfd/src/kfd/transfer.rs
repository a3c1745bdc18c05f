//! Transfers a process's event streams to another process.
//!
//! The driver binds a FIFO to the process that created it, regardless of which process reads it. There is one message
//! for each GPU: a FIFO for each [`Family`] in order, then the capacity probe if the capacity is unknown. The message's
//! tag is the FIFO count.

use std::fs::File;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{io, thread};

use rocscope_core::{Agent, Error, ErrorKind, EventMask, Family, Result, Version};
use rustix::io::Errno;

use super::Kfd;
use crate::capacity::Capacity;
use crate::driver::{LinuxDriver, check_mask, convert_transfer_error};
use crate::scope::Scope;
use crate::sync::lock;
use crate::sys::descriptors::{receive_descriptors, send_descriptors};

/// How long to retry while the user has more descriptors in transit than RLIMIT_NOFILE allows.
const SEND_TIMEOUT: Duration = Duration::from_secs(5);

impl Kfd {
    /// Subscribes to all of this process's events, and sends the streams to the process at the other end of `socket`,
    /// which calls [`receive_event_streams`](Self::receive_event_streams).
    ///
    /// The streams collect events from now on. This process keeps no descriptor, and does not wait for a reply.
    ///
    /// ```no_run
    /// use std::os::unix::net::UnixStream;
    ///
    /// use rocscope_backend_kfd::Kfd;
    /// use rocscope_core::{Backend, Buffer, Kinds, Profiler};
    ///
    /// let (sender, receiver) = UnixStream::pair()?;
    ///
    /// // In the traced process.
    /// let kfd = Kfd::new()?;
    /// kfd.send_event_streams(&sender)?;
    /// let (agents, version) = (kfd.agents().to_vec(), kfd.connect()?);
    ///
    /// // In the recording process.
    /// let profiler = Profiler::new(Kfd::receive_event_streams(&receiver, agents, version)?);
    /// profiler.context().events(Kinds::DRIVER, &Buffer::new(1024)?).start()?;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// [`ErrorKind::Conflict`] in a scope other than [`Scope::ThisProcess`], and those of opening a stream. Close
    /// `socket` after an error, so that the receiver stops waiting.
    pub fn send_event_streams(&self, socket: &UnixStream) -> Result<()> {
        if self.scope != Scope::ThisProcess {
            return Err(Error::new(ErrorKind::Conflict, "only Scope::ThisProcess can send its event streams"));
        }
        let version = self.connect()?;
        let mut capacity = Capacity::Unknown;
        capacity.update_from_version(version);
        for gpu in self.list_gpus() {
            // The probe is created first, so that it receives every event that the streams do.
            let probe =
                if capacity == Capacity::Unknown { Some(self.create_fifo(gpu, EventMask::all())?) } else { None };
            let mut fifos = Vec::new();
            for family in Family::ALL {
                check_mask(version, family.mask())?;
                fifos.push(Some(self.create_fifo(gpu, family.mask() | EventMask::DROPPED_EVENTS)?.into()));
            }
            if let Some(probe) = probe {
                fifos.push(Some(probe.into()));
            }
            send_fifos(socket, &fifos).map_err(convert_transfer_error)?;
        }
        Ok(())
    }

    /// Creates a backend with the events of the process that calls [`send_event_streams`](Self::send_event_streams) at
    /// the other end of `socket`. `agents` and `driver_version` are the sender's.
    ///
    /// It waits for the streams, and never opens `/dev/kfd`. Its scope is [`Scope::Launched`]. The first context gets
    /// the events since the subscription.
    ///
    /// # Errors
    /// [`ErrorKind::Io`] if the sender closes `socket` first, and [`ErrorKind::OutOfResources`] at the descriptor
    /// limit.
    pub fn receive_event_streams(socket: &UnixStream, agents: Vec<Agent>, driver_version: Version) -> Result<Self> {
        let mut kfd = Self::with_driver(agents, Scope::Launched, Arc::new(LinuxDriver))?;
        kfd.version = driver_version.into();
        kfd.max_fifos_per_gpu = Family::ALL.len().into();
        let mut streams = lock(&kfd.streams);
        streams.idle_fifos = Some(Vec::new());
        for gpu in kfd.list_gpus() {
            let mut fifos = Vec::new();
            let sent_count = receive_descriptors(socket.as_fd(), &mut fifos).map_err(convert_transfer_error)?;
            let sent_count = sent_count.ok_or(Error::new(ErrorKind::Io, "the sender has sent no event streams"))?;
            if fifos.len() != usize::from(sent_count) {
                // The kernel closes the descriptors that exceed the receiver's limit.
                return Err(convert_transfer_error(Errno::MFILE));
            }
            let mut fifos = fifos.into_iter().map(File::from);
            for (family, fifo) in Family::ALL.into_iter().zip(&mut fifos) {
                streams.received_fifos.push((gpu, family, fifo));
            }
            if let Some(probe) = fifos.next() {
                streams.probes.insert(gpu, probe);
            }
        }
        drop(streams);
        Ok(kfd)
    }
}

fn send_fifos(socket: &UnixStream, fifos: &[Option<OwnedFd>]) -> io::Result<()> {
    let deadline = Instant::now() + SEND_TIMEOUT;
    loop {
        match send_descriptors(socket.as_fd(), fifos.len() as u8, fifos) {
            Err(error) if Errno::from_io_error(&error) == Some(Errno::TOOMANYREFS) && Instant::now() < deadline => {
                thread::sleep(Duration::from_millis(1));
            }
            result => return result,
        }
    }
}
