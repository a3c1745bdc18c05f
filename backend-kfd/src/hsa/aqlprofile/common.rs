//! The types and checks that both versions of the API share.

use std::ffi::c_char;

use rocscope_core::{Error, ErrorKind, Result};

use crate::hsa::abi::{Packet, Status};
use crate::hsa::memory::Buffer;

/// `get_info` and `get_pmc_info` share this attribute.
pub(super) const INFO_BLOCK_ID: u32 = 5;

pub(super) const UNSUPPORTED: Error =
    Error::new(ErrorKind::NotSupported, "this aqlprofile does not support the GPU, or one of its blocks");

/// An event in the library's numbering. It has the layout of `hsa_ven_amd_aqlprofile_event_t`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[repr(C)]
pub(crate) struct Event {
    pub block: u32,
    pub instance: u32,
    pub selector: u32,
}

/// `hsa_ven_amd_aqlprofile_id_query_t`.
#[repr(C)]
pub(crate) struct BlockQuery {
    pub name: *const c_char,
    pub id: u32,
    pub instance_count: u32,
}

/// The packets and buffers that the library has built for one set of events.
#[derive(Debug)]
pub(crate) struct Program {
    pub start: Packet,
    /// `None` if the library puts the read commands into `stop`.
    pub read: Option<Packet>,
    pub stop: Packet,
    /// Every sample in the library's order, with its index in the output.
    pub samples: Vec<(Event, u64)>,
    pub output: Buffer,
    /// Owned so that the packets stay valid.
    pub _commands: Vec<Buffer>,
}

/// The library returns the same status for every failure.
pub(super) fn check_status(status: Status) -> Result<()> {
    if status == Status::SUCCESS { Ok(()) } else { Err(UNSUPPORTED.with_hsa_status(status.0)) }
}

/// Runs a validation function of the library, which crashes when it builds packets for some invalid events.
pub(super) fn validate_event(call: impl FnOnce(*mut bool) -> Status) -> Result<()> {
    let mut is_valid = false;
    check_status(call(&raw mut is_valid))?;
    if is_valid { Ok(()) } else { Err(UNSUPPORTED) }
}
