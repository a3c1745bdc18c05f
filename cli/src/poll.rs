//! Waits for descriptors.

use std::io;
use std::os::fd::BorrowedFd;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::Errno;

/// Waits until one of `descriptors` is readable or `timeout` expires, and returns for each whether it is readable.
/// `Duration::MAX` means no timeout.
pub(crate) fn wait_for_readable<const N: usize>(
    descriptors: [Option<BorrowedFd<'_>>; N],
    timeout: Duration,
) -> io::Result<[bool; N]> {
    let mut entries = Vec::from_iter(descriptors.iter().flatten().map(|fd| PollFd::new(fd, PollFlags::IN)));
    match poll(&mut entries, timeout.try_into().ok().as_ref()) {
        Ok(_) | Err(Errno::INTR) => {}
        Err(errno) => return Err(errno.into()),
    }
    let mut results = entries.iter().map(|entry| !entry.revents().is_empty());
    Ok(descriptors.map(|descriptor| descriptor.is_some() && results.next() == Some(true)))
}
