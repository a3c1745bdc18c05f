//! Records the events of a launched command, without privileges or injected code.
//!
//! The driver binds a FIFO to the process that created it, regardless of which process reads it. So the child creates
//! the FIFOs between `fork` and `exec`, sets their masks, and sends them to its parent before its first event.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixDatagram;
use std::process::{Child, Command};
use std::sync::Arc;

use rocscope_core::backend::StreamId;
use rocscope_core::{Error, ErrorKind, EventMask, EventSource, GpuId};
use rustix::io::Errno;

use super::Kfd;
use crate::driver::{Driver, DriverError, Step, convert_transfer_error, write_mask};
use crate::scope::Scope;
use crate::streams::Streams;
use crate::sync::lock;
use crate::sys::descriptors::{MAX_DESCRIPTORS, receive_descriptors, send_descriptors, set_pre_exec_hook};

/// The tag of a message with FIFOs. Any other tag is the [`Step`] that failed.
const FIFOS_TAG: u8 = u8::MAX;

/// The error of [`Kfd::spawn`]. No process is left running.
#[derive(Debug, thiserror::Error)]
pub enum SpawnError {
    /// The program was not found or could not be executed.
    #[error(transparent)]
    Command(io::Error),
    /// The subscription to its events failed.
    #[error(transparent)]
    Events(#[from] Error),
}

impl SpawnError {
    /// Returns the category.
    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::Command(error) if error.kind() == io::ErrorKind::PermissionDenied => ErrorKind::PermissionDenied,
            Self::Command(_) => ErrorKind::Io,
            Self::Events(error) => error.kind(),
        }
    }
}

/// A FIFO that the child creates.
#[derive(Debug, Clone, Copy)]
struct FifoRequest {
    gpu: GpuId,
    mask: u64,
    role: FifoRole,
}

#[derive(Debug, Clone, Copy)]
enum FifoRole {
    Probe,
    Stream(StreamId),
    Idle,
}

impl Kfd {
    /// Starts the one command whose events a backend with [`Scope::Launched`] receives.
    ///
    /// Start the profiler first: the streams that are open now receive every event from the command's first
    /// instruction. They can be changed, closed and opened again later. The process may `exec` other programs, but the
    /// driver does not send the events of its children.
    ///
    /// ```no_run
    /// use std::process::Command;
    /// use std::time::Duration;
    ///
    /// use rocscope_backend_kfd::{Kfd, Scope};
    /// use rocscope_core::backend::Wait;
    /// use rocscope_core::{Buffer, Kinds, Profiler};
    ///
    /// let profiler = Profiler::new(Kfd::builder().scope(Scope::Launched).build()?);
    /// let buffer = Buffer::builder().callback(|batch| println!("{:?}", batch.records())).build(1024)?;
    /// let context = profiler.context().events(Kinds::SPANS, &buffer).start()?;
    ///
    /// let mut child = profiler.backend().spawn(Command::new("./app"))?;
    /// while child.try_wait()?.is_none() {
    ///     if profiler.poll(1024)?.is_idle() {
    ///         profiler.backend().wait(Some(Duration::from_millis(100)))?;
    ///     }
    /// }
    /// profiler.stop(context)?;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// [`ErrorKind::Conflict`] in another scope, or if a command was started before.
    pub fn spawn(&self, mut command: Command) -> Result<Child, SpawnError> {
        let poller = self.get_poller()?;
        let mut streams = lock(&self.streams);
        if self.scope != Scope::Launched || streams.idle_fifos.is_some() {
            let message = "`spawn` requires Scope::Launched, and can start only one command";
            return Err(Error::new(ErrorKind::Conflict, message).into());
        }
        let requests = self.plan_fifos(&streams);
        let (receiver, sender) = create_socket_pair().map_err(convert_transfer_error)?;
        let driver = Arc::clone(&self.driver);
        let child_requests = requests.clone();
        set_pre_exec_hook(&mut command, move || {
            let Err(error) = create_and_send_fifos(&*driver, &child_requests, sender.as_fd()) else { return Ok(()) };
            // The standard library returns only the `errno` to the parent.
            _ = send_descriptors(sender.as_fd(), error.step as u8, &[]);
            Err(error.cause)
        });
        let spawn_result = command.spawn();
        drop(command);

        let receive_result = receive_fifos(receiver.as_fd());
        let mut child = match (spawn_result, &receive_result) {
            (Ok(child), _) => child,
            (Err(cause), Ok((_, Some(step)))) => return Err(SpawnError::Events(step.with_cause(cause).into())),
            (Err(cause), _) => return Err(SpawnError::Command(cause)),
        };
        let assign_result = match receive_result {
            Ok((fifos, _)) => self.assign_fifos(&mut streams, &requests, fifos),
            Err(cause) => Err(convert_transfer_error(cause)),
        };
        if let Err(error) = assign_result {
            streams.probes.clear();
            for stream in streams.open.values_mut() {
                stream.detach_fifo(poller);
            }
            _ = child.kill();
            _ = child.wait();
            return Err(error.into());
        }
        Ok(child)
    }

    fn plan_fifos(&self, streams: &Streams) -> Vec<FifoRequest> {
        let mut requests = Vec::new();
        for gpu in self.list_gpus() {
            let open_streams = Vec::from_iter(streams.open.iter().filter(|(_, stream)| stream.gpu == gpu));
            if !open_streams.is_empty() && self.needs_probe(streams, gpu) {
                requests.push(FifoRequest { gpu, mask: self.encode_mask(EventMask::all()), role: FifoRole::Probe });
            }
            for &(&id, stream) in &open_streams {
                requests.push(FifoRequest { gpu, mask: stream.mask, role: FifoRole::Stream(id) });
            }
            for _ in open_streams.len()..self.streams_per_gpu() {
                requests.push(FifoRequest { gpu, mask: 0, role: FifoRole::Idle });
            }
        }
        requests
    }

    fn assign_fifos(&self, streams: &mut Streams, requests: &[FifoRequest], fifos: Vec<OwnedFd>) -> Result<(), Error> {
        if fifos.len() != requests.len() {
            // The kernel closes the descriptors that exceed the receiver's limit.
            return Err(convert_transfer_error(Errno::MFILE));
        }
        let mut idle_fifos = Vec::new();
        for (request, fifo) in requests.iter().zip(fifos.into_iter().map(File::from)) {
            match request.role {
                FifoRole::Probe => _ = streams.probes.insert(request.gpu, fifo),
                FifoRole::Stream(id) => streams.get_stream(id)?.attach_fifo(id, fifo, self.get_poller()?)?,
                FifoRole::Idle => idle_fifos.push((request.gpu, fifo)),
            }
        }
        streams.idle_fifos = Some(idle_fifos);
        Ok(())
    }
}

/// Both ends are non-blocking, because the parent reads only after the child has called `exec`.
fn create_socket_pair() -> io::Result<(UnixDatagram, UnixDatagram)> {
    let (receiver, sender) = UnixDatagram::pair()?;
    receiver.set_nonblocking(true)?;
    sender.set_nonblocking(true)?;
    Ok((receiver, sender))
}

/// Runs in the child before `exec`, so it must not allocate or take a lock.
fn create_and_send_fifos(
    driver: &dyn Driver,
    requests: &[FifoRequest],
    socket: BorrowedFd<'_>,
) -> Result<(), DriverError> {
    for batch in requests.chunks(MAX_DESCRIPTORS) {
        let mut fifos = [const { None }; MAX_DESCRIPTORS];
        for (request, slot) in batch.iter().zip(&mut fifos) {
            let fifo = driver.create_fifo(request.gpu, false)?;
            write_mask(&fifo, request.mask)?;
            *slot = Some(OwnedFd::from(fifo));
        }
        send_descriptors(socket, FIFOS_TAG, &fifos).map_err(|cause| Step::TransferFifos.with_cause(cause))?;
    }
    Ok(())
}

/// Returns the FIFOs that the child sent, in order, and the step that failed, if any.
fn receive_fifos(socket: BorrowedFd<'_>) -> io::Result<(Vec<OwnedFd>, Option<Step>)> {
    let mut fifos = Vec::new();
    loop {
        let tag = receive_descriptors(socket, &mut fifos)?;
        if tag != Some(FIFOS_TAG) {
            return Ok((fifos, Step::ALL.into_iter().find(|&step| Some(step as u8) == tag)));
        }
    }
}
