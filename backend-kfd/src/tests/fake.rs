//! A fake driver whose FIFOs are sockets, so that readiness, closing and descriptor passing use the real kernel.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::{UnixDatagram, UnixStream};
use std::process;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};

use rocscope_core::backend::{Chunk, MAX_FIFO_BYTES};
use rocscope_core::{Agent, Buffer, EventSource, GpuId, NodeId, Properties, Record, Result, Version};
use rustix::io::Errno;

use crate::driver::{Driver, DriverError, Step};
use crate::sync::lock;
use crate::{Kfd, Privileges, Scope};

pub(super) const GPU: GpuId = GpuId(100);
pub(super) const ROOT_PRIVILEGES: Privileges =
    Privileges { has_sys_admin: true, is_host_user_namespace: Some(true), is_host_pid_namespace: Some(true) };

/// Serializes the tests that fork, check for leaks or open hundreds of descriptors. Between `fork` and `exec`, a child
/// holds a copy of every test's descriptors, which would look like a leak.
pub(super) fn lock_descriptors() -> MutexGuard<'static, ()> {
    static DESCRIPTOR_LOCK: Mutex<()> = Mutex::new(());
    lock(&DESCRIPTOR_LOCK)
}

#[derive(Debug)]
pub(super) struct FakeDriver {
    pub(super) gpu_count: u32,
    pub(super) version: Version,
    pub(super) capacity: usize,
    /// Maximum length of a read. With a limit, the fake does not detect closed subscriptions.
    pub(super) max_read_bytes: Option<usize>,
    pub(super) descriptor_limit: usize,
    pub(super) open_errno: Option<Errno>,
    /// Subscriptions to this GPU fail with `EINVAL`, as for an unplugged GPU.
    pub(super) unplugged_gpu: Option<GpuId>,
    pub(super) privileges: Mutex<Privileges>,
    pub(super) open_count: AtomicUsize,
    pub(super) clients: Mutex<Vec<Client>>,
    pub(super) parent_pid: u32,
    /// The FIFOs that a forked child receives, in order. It cannot add to its parent's `clients`.
    pub(super) child_fifos: Vec<OwnedFd>,
    pub(super) next_child_fifo_index: AtomicUsize,
}

#[derive(Debug)]
pub(super) struct Client {
    pub(super) gpu: GpuId,
    pub(super) mask: u64,
    pub(super) is_privileged: bool,
    socket: UnixStream,
    /// Number of bytes sent since `read_all_chunks` last emptied the FIFO.
    queued_bytes: usize,
}

impl Default for FakeDriver {
    fn default() -> Self {
        Self {
            gpu_count: 1,
            version: Version::new(1, 17, 0),
            capacity: 1024,
            max_read_bytes: None,
            descriptor_limit: 1024,
            open_errno: None,
            unplugged_gpu: None,
            privileges: Mutex::new(ROOT_PRIVILEGES),
            open_count: AtomicUsize::new(0),
            clients: Mutex::default(),
            parent_pid: process::id(),
            child_fifos: Vec::new(),
            next_child_fifo_index: AtomicUsize::new(0),
        }
    }
}

impl FakeDriver {
    pub(super) fn into_backend(self, scope: Scope) -> Result<(Kfd, Arc<Self>)> {
        let gpus =
            (0..self.gpu_count).map(|index| Agent::gpu(NodeId(1 + index), GpuId(GPU.0 + index), Properties::NONE));
        let agents = [Agent::cpu(NodeId(0), Properties::NONE)].into_iter().chain(gpus).collect();
        let driver = Arc::new(self);
        Ok((Kfd::with_driver(agents, scope, driver.clone())?, driver))
    }

    /// Creates `fifos_per_gpu` FIFOs on each GPU for a forked child.
    pub(super) fn with_child_fifos(mut self, fifos_per_gpu: u32) -> Self {
        for index in 0..self.gpu_count * fifos_per_gpu {
            let fifo = self.add_client(GpuId(GPU.0 + index / fifos_per_gpu), false);
            self.child_fifos.push(fifo);
        }
        self
    }

    fn add_client(&self, gpu: GpuId, is_privileged: bool) -> OwnedFd {
        let (socket, fifo) = if self.max_read_bytes.is_some() {
            // Each read returns one datagram.
            let (socket, fifo) = UnixDatagram::pair().unwrap();
            (OwnedFd::from(socket).into(), OwnedFd::from(fifo).into())
        } else {
            UnixStream::pair().unwrap()
        };
        socket.set_nonblocking(true).unwrap();
        fifo.set_nonblocking(true).unwrap();
        self.clients.lock().unwrap().push(Client { gpu, mask: 0, is_privileged, socket, queued_bytes: 0 });
        fifo.into()
    }

    /// Returns the subscriptions that are still open, with their latest masks.
    pub(super) fn get_clients(&self) -> MutexGuard<'_, Vec<Client>> {
        let mut clients = self.clients.lock().unwrap();
        clients.retain_mut(|client| {
            let mut mask = [0; 8];
            loop {
                match client.socket.read(&mut mask) {
                    Ok(8) => client.mask = u64::from_ne_bytes(mask),
                    result => return result.is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock),
                }
            }
        });
        clients
    }

    /// Writes `line` to each FIFO of `gpu` whose mask includes its event and that has enough free space.
    pub(super) fn send_event(&self, gpu: GpuId, line: &str) {
        let id = u32::from_str_radix(line.split(' ').next().unwrap(), 16).unwrap();
        for client in self.get_clients().iter_mut() {
            if client.gpu == gpu
                && client.mask & 1 << (id - 1) != 0
                && client.queued_bytes + line.len() <= self.capacity
            {
                for fragment in line.as_bytes().chunks(self.max_read_bytes.unwrap_or(usize::MAX)) {
                    client.socket.write_all(fragment).unwrap();
                }
                client.queued_bytes += line.len();
            }
        }
    }

    /// Reads from `kfd` until no stream has bytes.
    pub(super) fn read_all_chunks(&self, kfd: &Kfd) -> Vec<(Chunk, String)> {
        let mut buffer = [0; MAX_FIFO_BYTES];
        let mut chunks = Vec::new();
        while let Some(chunk) = kfd.read(&mut buffer).unwrap() {
            chunks.push((chunk, String::from_utf8(buffer[..chunk.len].into()).unwrap()));
        }
        for client in self.get_clients().iter_mut() {
            if !has_unread_bytes(&client.socket) {
                client.queued_bytes = 0;
            }
        }
        chunks
    }
}

impl Driver for FakeDriver {
    fn get_version(&self) -> Result<Version, DriverError> {
        self.open_count.fetch_add(1, Ordering::Relaxed);
        self.open_errno.map_or(Ok(self.version), |errno| Err(Step::OpenDevice.with_cause(errno)))
    }

    fn create_fifo(&self, gpu: GpuId, is_privileged: bool) -> Result<File, DriverError> {
        if self.unplugged_gpu == Some(gpu) {
            Err(Step::CreateFifo.with_cause(Errno::INVAL))
        } else if process::id() != self.parent_pid {
            let fifo = self.child_fifos.get(self.next_child_fifo_index.fetch_add(1, Ordering::Relaxed));
            let fifo = fifo.ok_or_else(|| Step::CreateFifo.with_cause(Errno::MFILE))?;
            Ok(fifo.try_clone().map_err(|cause| Step::CreateFifo.with_cause(cause))?.into())
        } else if self.count_free_descriptors() == 0 {
            Err(Step::CreateFifo.with_cause(Errno::MFILE))
        } else {
            Ok(self.add_client(gpu, is_privileged).into())
        }
    }

    fn get_privileges(&self) -> Privileges {
        *self.privileges.lock().unwrap()
    }

    fn count_free_descriptors(&self) -> usize {
        self.descriptor_limit.saturating_sub(self.get_clients().len())
    }
}

/// Whether the peer of `socket` has not read everything that was written to it.
#[allow(unsafe_code, reason = "rustix has no function for this ioctl")]
fn has_unread_bytes(socket: &UnixStream) -> bool {
    use rustix::ioctl::{Getter, Opcode, ioctl};
    // SAFETY: `TIOCOUTQ` writes one `int`.
    unsafe { ioctl(socket, Getter::<{ libc::TIOCOUTQ as Opcode }, libc::c_int>::new()) }.unwrap() != 0
}

/// Returns an unmap event of exactly 50 bytes. The lengths of its numbers compensate for that of `pid`.
pub(super) fn create_unmap_line(pid: u32) -> String {
    let suffix = format!(" -{pid} @7f3a124000000(20000) 64 0\n");
    format!("b {}{suffix}", "1".repeat(48 - suffix.len()))
}

pub(super) fn drain_records(buffer: &Buffer) -> Vec<Record> {
    let mut records = Vec::new();
    buffer.drain(|batch| records.extend_from_slice(batch.records()));
    records
}
