//! The operations that a backend performs on the process's hooks.

use std::sync::atomic::Ordering::Relaxed;

use rocscope_core::record::Api;
use rocscope_core::tracing::{Function, Tracer};
use rocscope_core::{Agent, Error, ErrorKind, Kinds, Result};

use super::hooks::{NOT_HOOKED, get_hooks};
use super::losses::repeat_loss_reports;
use super::{callbacks, table};
use crate::sync::lock;

/// Returns the process's tracer for a backend with these `agents`. Only one backend can have it at a time.
pub(crate) fn attach_tracer(agents: &[Agent]) -> Result<Tracer> {
    let hooks = get_hooks().ok_or(NOT_HOOKED)?;
    lock(&hooks.status).clone()?;
    match &mut *lock(&hooks.attached_agents) {
        Some(_) => return Err(Error::new(ErrorKind::Conflict, "another profiler traces this process")),
        attached => *attached = Some(agents.to_vec()),
    }
    callbacks::install_callbacks();
    Ok(hooks.tracer.clone())
}

pub(crate) fn detach_tracer() {
    if let Some(hooks) = get_hooks() {
        *lock(&hooks.attached_agents) = None;
    }
}

pub(crate) fn set_synchronous_delivery(is_synchronous: bool) {
    if let Some(hooks) = get_hooks() {
        hooks.is_synchronous.store(is_synchronous, Relaxed);
    }
}

pub(crate) fn restrict_hooks(kinds: Kinds) {
    if let Some(hooks) = get_hooks() {
        *lock(&hooks.allowed_kinds) = kinds;
    }
}

/// Installs the callbacks that the running contexts need, and reports the losses that affect a newly started context.
pub(crate) fn update_hooks() {
    if get_hooks().is_some() {
        callbacks::install_callbacks();
        repeat_loss_reports();
    }
}

pub(crate) fn get_function(api: Api, operation: u32) -> Option<Function> {
    match api {
        Api::Hip => callbacks::get_hip_function(operation),
        _ => Some(table::get_entries(api).get(operation as usize)?.function),
    }
}

pub(crate) fn count_functions(api: Api) -> u32 {
    if api == Api::Hip { callbacks::MAX_HIP_FUNCTIONS } else { table::get_entries(api).len() as u32 }
}
