//! Undoes the effects of `setcap` on the tool. Tracing needs no capability.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::process::Command;
use std::{env, fs, io};

use rustix::process::{DumpableBehavior, getegid, geteuid, getgid, getuid, set_dumpable_behavior};
use rustix::thread::{CapabilitySet, CapabilitySets, capabilities, set_capabilities};

use super::process::is_secure_execution;

/// Makes a tool that has file capabilities an ordinary process, whose `/proc/PID/fd` the command may open.
///
/// The dynamic loader has removed variables such as `LD_LIBRARY_PATH` from the environment of such a tool, so this
/// also restores them for `command`.
pub(super) fn drop_file_capabilities(command: &mut Command) -> io::Result<()> {
    if !is_secure_execution() || getuid() != geteuid() || getgid() != getegid() {
        return Ok(());
    }
    let empty = CapabilitySet::empty();
    set_capabilities(None, CapabilitySets { effective: empty, permitted: empty, ..capabilities(None)? })?;
    set_dumpable_behavior(DumpableBehavior::Dumpable)?;
    for variable in fs::read("/proc/self/environ")?.split(|&byte| byte == 0) {
        let mut parts = variable.splitn(2, |&byte| byte == b'=').map(OsStr::from_bytes);
        if let (Some(name), Some(value)) = (parts.next(), parts.next())
            && !name.is_empty()
            && env::var_os(name).is_none()
        {
            command.env(name, value);
        }
    }
    Ok(())
}
