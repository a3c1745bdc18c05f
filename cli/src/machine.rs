//! Opens the real backend, for every command.

use std::env;
use std::path::PathBuf;

use anyhow::anyhow;
use rocscope_backend_kfd::{Kfd, Scope, topology};
use rocscope_core::backend::Capabilities;
use rocscope_core::{Backend, Error, ErrorKind, Kinds, Session};

use crate::messages::print_message;

/// Returns the directory that `ROCSCOPE_TOPOLOGY` selects instead of sysfs's.
pub(crate) fn get_topology_override() -> Option<PathBuf> {
    env::var_os(rocscope_inject::TOPOLOGY_VARIABLE).filter(|path| !path.is_empty()).map(PathBuf::from)
}

pub(crate) fn get_topology_path() -> PathBuf {
    get_topology_override().unwrap_or_else(|| topology::DEFAULT_ROOT.into())
}

/// Reads the topology and checks `scope`. It opens no device.
pub(crate) fn open_backend(scope: Scope) -> anyhow::Result<Kfd> {
    let topology_path = get_topology_path();
    Kfd::builder().topology(&topology_path).scope(scope).build().map_err(|error| {
        if error.get_path().is_some_and(|path| path.starts_with(&topology_path)) {
            add_doctor_hint(error)
        } else if matches!(error.kind(), ErrorKind::PermissionDenied | ErrorKind::NotSupported) {
            anyhow!("{error}\nRun as root on the host, or give the command after `--`, which needs no privilege.")
        } else {
            error.into()
        }
    })
}

/// Opens `/dev/kfd`, and returns every kind of event that the driver supports.
pub(crate) fn select_event_kinds(kfd: &Kfd) -> anyhow::Result<Kinds> {
    let version = kfd.connect().map_err(add_doctor_hint)?;
    if kfd.capabilities().contains(Capabilities::MEMORY_EVENTS) {
        return Ok(Kinds::DRIVER);
    }
    print_message(format_args!("KFD {version} reports only VM faults, throttling and resets; the rest needs 1.10"));
    Ok(Kinds::HEALTH)
}

/// Subscribes `session` to every event that the driver supports, and returns their kinds.
pub(crate) fn start_events(session: &mut Session<'_, Kfd>, kfd: &Kfd) -> anyhow::Result<Kinds> {
    let kinds = select_event_kinds(kfd)?;
    session.start(|context, buffer| context.events(kinds, buffer)).map_err(add_doctor_hint)?;
    Ok(kinds)
}

/// Adds a pointer to `doctor` if the machine's configuration has caused `error`.
pub(crate) fn add_doctor_hint(error: Error) -> anyhow::Error {
    match error.kind() {
        ErrorKind::NoDevice | ErrorKind::PermissionDenied | ErrorKind::IncompatibleDriver => {
            anyhow!("{error}\n`rocscope doctor` says what is missing and how to get it.")
        }
        _ => error.into(),
    }
}
