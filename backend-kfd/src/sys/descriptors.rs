//! Passes descriptors to another process. Sending does not allocate, so a child can send before `exec`.

use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::process::Command;

use rustix::io::{Errno, retry_on_intr};
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage, SendFlags,
    recvmsg, sendmsg,
};

/// Maximum number of descriptors in one message. A socket buffers a few hundred messages.
pub(crate) const MAX_DESCRIPTORS: usize = 32;

const ANCILLARY_BYTES: usize = rustix::cmsg_space!(ScmRights(MAX_DESCRIPTORS));

/// Runs `hook` in the child between `fork` and `exec`. It must not allocate or take a lock.
pub(crate) fn set_pre_exec_hook(command: &mut Command, hook: impl FnMut() -> io::Result<()> + Send + Sync + 'static) {
    // SAFETY: the only caller's hook makes only system calls, on memory that was allocated before the fork.
    unsafe { command.pre_exec(hook) };
}

/// Sends the byte `tag` with `descriptors`, of which there are at most [`MAX_DESCRIPTORS`].
pub(crate) fn send_descriptors(socket: BorrowedFd<'_>, tag: u8, descriptors: &[Option<OwnedFd>]) -> io::Result<()> {
    let mut borrowed = [socket; MAX_DESCRIPTORS];
    let mut descriptor_count = 0;
    for (slot, descriptor) in borrowed.iter_mut().zip(descriptors.iter().flatten()) {
        *slot = descriptor.as_fd();
        descriptor_count += 1;
    }
    let mut storage = [MaybeUninit::uninit(); ANCILLARY_BYTES];
    let mut ancillary = SendAncillaryBuffer::new(&mut storage);
    ancillary.push(SendAncillaryMessage::ScmRights(&borrowed[..descriptor_count]));
    retry_on_intr(|| sendmsg(socket, &[IoSlice::new(&[tag])], &mut ancillary, SendFlags::NOSIGNAL))?;
    Ok(())
}

/// Receives one message, appends its descriptors to `descriptors`, and returns its tag. Returns `None` at the end of a
/// stream, and if a non-blocking socket has no message.
pub(crate) fn receive_descriptors(socket: BorrowedFd<'_>, descriptors: &mut Vec<OwnedFd>) -> io::Result<Option<u8>> {
    let mut tag = [0];
    let mut storage = [MaybeUninit::uninit(); ANCILLARY_BYTES];
    let mut ancillary = RecvAncillaryBuffer::new(&mut storage);
    let receive = || recvmsg(socket, &mut [IoSliceMut::new(&mut tag)], &mut ancillary, RecvFlags::CMSG_CLOEXEC);
    let received = match retry_on_intr(receive) {
        Err(Errno::AGAIN) => return Ok(None),
        result => result?,
    };
    for message in ancillary.drain() {
        if let RecvAncillaryMessage::ScmRights(rights) = message {
            descriptors.extend(rights);
        }
    }
    Ok((received.bytes > 0).then_some(tag[0]))
}
