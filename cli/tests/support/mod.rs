//! The harness of the tool's tests. Each test binary includes it with `#[path = "../support/mod.rs"] mod support;`.
//!
//! A `create_*` function or a [`WorkingDirectory`] builds a [`Command`](std::process::Command), [`RunCommand::run`]
//! runs it, and [`ToolOutput`] has the assertions.

#![allow(dead_code, unused_imports, reason = "each test binary uses a subset of the harness")]

mod command;
mod directory;
mod output;

pub(crate) use command::{RunCommand, create_command, create_device_command, create_limited_command, get_tool_path};
pub(crate) use directory::WorkingDirectory;
pub(crate) use output::ToolOutput;
