//! Readiness of the event FIFOs, and a wait that another thread can interrupt.

use std::fs::File;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::process;
use std::time::Duration;

use rocscope_core::Result;
use rocscope_core::backend::StreamId;
use rustix::event::{EventfdFlags, PollFd, PollFlags, Timespec, epoll, eventfd, poll};
use rustix::io::Errno;

use crate::error::convert_os_error;

/// Maximum number of streams from one `epoll_wait`. The kernel rotates its ready list, so the remaining streams come
/// first in the next call.
pub(crate) const MAX_READY_STREAMS: usize = 64;

/// The descriptors for waiting. A forked child shares them with its parent.
#[derive(Debug)]
pub(crate) struct Poller {
    /// Level-triggered, and readable while any FIFO is.
    epoll: OwnedFd,
    /// Not a member of `epoll`, whose readiness must mean that there are events.
    wake_event: OwnedFd,
    owner_pid: u32,
}

impl Poller {
    pub(crate) fn new() -> Result<Self> {
        let epoll = epoll::create(epoll::CreateFlags::CLOEXEC);
        let epoll = epoll.map_err(|errno| convert_os_error(errno, "creating an epoll instance"))?;
        let wake_event = eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK);
        let wake_event = wake_event.map_err(|errno| convert_os_error(errno, "creating an eventfd"))?;
        Ok(Self { epoll, wake_event, owner_pid: process::id() })
    }

    /// Whether the calling process is a forked child of the one that created the descriptors.
    pub(crate) fn is_inherited(&self) -> bool {
        self.owner_pid != process::id()
    }

    pub(crate) fn add_fifo(&self, fifo: &File, id: StreamId) -> Result<()> {
        epoll::add(&self.epoll, fifo, epoll::EventData::new_u64(id.0.into()), epoll::EventFlags::IN)
            .map_err(|errno| convert_os_error(errno, "adding a stream to the epoll instance"))
    }

    pub(crate) fn remove_fifo(&self, fifo: &File) {
        // This fails only if `fifo` is not a member.
        _ = epoll::delete(&self.epoll, fifo);
    }

    /// Appends the streams that are readable to `ready`, without blocking.
    pub(crate) fn list_ready_streams(&self, ready: &mut impl Extend<StreamId>) -> Result<()> {
        let mut buffer = [MaybeUninit::uninit(); MAX_READY_STREAMS];
        let (events, _) = epoll::wait(&self.epoll, &mut buffer, Some(&Timespec::default()))
            .map_err(|errno| convert_os_error(errno, "polling the streams"))?;
        ready.extend(events.iter().map(|event| StreamId(event.data.u64() as u16)));
        Ok(())
    }

    /// Ends the current or the next [`wait_for_events`](Self::wait_for_events).
    pub(crate) fn wake_waiter(&self) {
        // This fails only if the counter is at its maximum, and then a wake-up is pending.
        _ = rustix::io::write(&self.wake_event, &1u64.to_ne_bytes());
    }

    /// Blocks until a FIFO is readable, [`wake_waiter`](Self::wake_waiter) is called, a signal arrives or `timeout`
    /// expires.
    pub(crate) fn wait_for_events(&self, timeout: Option<Duration>) -> Result<()> {
        let mut descriptors = [PollFd::new(&self.wake_event, PollFlags::IN), PollFd::new(&self.epoll, PollFlags::IN)];
        // A timeout that overflows `Timespec` is infinite.
        let timeout = timeout.and_then(|timeout| Timespec::try_from(timeout).ok());
        match poll(&mut descriptors, timeout.as_ref()) {
            Ok(_) | Err(Errno::INTR) => {}
            Err(errno) => return Err(convert_os_error(errno, "waiting for events")),
        }
        if !descriptors[0].revents().is_empty() {
            _ = rustix::io::read(&self.wake_event, &mut [0; 8]);
        }
        Ok(())
    }
}

impl AsFd for Poller {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.epoll.as_fd()
    }
}
