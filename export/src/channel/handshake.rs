//! The one message on a channel's socket: a length with the memfd attached, then the JSON of a [`Greeting`].

use std::fs::File;
use std::io::{self, IoSlice, IoSliceMut, Read};
use std::mem::MaybeUninit;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::thread;
use std::time::{Duration, Instant};

use rustix::io::{Errno, retry_on_intr};
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage, SendFlags,
};

use super::layout::MAX_METADATA_BYTES;
use crate::{Error, Header, Result};

/// How long to retry while the user has more descriptors in transit than RLIMIT_NOFILE allows.
const SEND_TIMEOUT: Duration = Duration::from_secs(5);

/// The recording's header, or the reason why the writer has no shared memory.
type Greeting<H> = std::result::Result<H, String>;

pub(super) fn send_greeting(socket: &UnixStream, greeting: Greeting<(&Header, &File)>) -> io::Result<()> {
    let descriptors = Vec::from_iter(greeting.as_ref().map(|(_, file)| file.as_fd()));
    let json = serde_json::to_vec(&greeting.as_ref().map(|(header, _)| header))?;
    let message = [&(json.len() as u64).to_le_bytes()[..], &json].concat();

    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut ancillary = SendAncillaryBuffer::new(&mut space);
    ancillary.push(SendAncillaryMessage::ScmRights(&descriptors));
    let deadline = Instant::now() + SEND_TIMEOUT;
    let mut remaining = &message[..];
    while !remaining.is_empty() {
        match rustix::net::sendmsg(socket, &[IoSlice::new(remaining)], &mut ancillary, SendFlags::NOSIGNAL) {
            Ok(sent_bytes) => {
                remaining = &remaining[sent_bytes..];
                ancillary.clear();
            }
            Err(Errno::TOOMANYREFS | Errno::INTR) if Instant::now() < deadline => {
                thread::sleep(Duration::from_millis(1))
            }
            Err(error) => return Err(error.into()),
        }
    }
    Ok(())
}

pub(super) fn receive_greeting(mut socket: &UnixStream) -> Result<(Header, File)> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut ancillary = RecvAncillaryBuffer::new(&mut space);
    let mut length = [0; size_of::<u64>()];
    let mut buffers = [IoSliceMut::new(&mut length)];
    let received =
        retry_on_intr(|| rustix::net::recvmsg(socket, &mut buffers, &mut ancillary, RecvFlags::CMSG_CLOEXEC))
            .map_err(io::Error::from)?;
    let descriptor = match ancillary.drain().next() {
        Some(RecvAncillaryMessage::ScmRights(mut descriptors)) => descriptors.next(),
        _ => None,
    };
    socket.read_exact(&mut length[received.bytes..])?;

    let length = u64::from_le_bytes(length);
    if length > MAX_METADATA_BYTES as u64 {
        return Err(Error::Refused(format!("the header has {length} bytes, expected at most {MAX_METADATA_BYTES}")));
    }
    let mut json = vec![0; length as usize];
    socket.read_exact(&mut json)?;
    let greeting: Greeting<Header> = serde_json::from_slice(&json).map_err(io::Error::from)?;
    let header = greeting.map_err(Error::Refused)?;
    let descriptor = descriptor.ok_or_else(|| Error::Refused("the writer's shared memory was not received".into()))?;
    Ok((header, descriptor.into()))
}
