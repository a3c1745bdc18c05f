//! The tool's settings for the traced processes, and their diagnostics.

use std::ops::RangeInclusive;
use std::path::PathBuf;

use rocscope_core::Kinds;
use serde::{Deserialize, Serialize};

/// The environment variable that holds the [`Settings`] as JSON.
pub const SETTINGS_VARIABLE: &str = "ROCSCOPE_TRACE";
/// The environment variable that names a directory to read instead of sysfs's topology.
pub const TOPOLOGY_VARIABLE: &str = "ROCSCOPE_TOPOLOGY";

/// What to record, and where. Paths are absolute, since a program may change its working directory.
#[derive(Debug, Serialize, Deserialize)]
pub struct Settings {
    /// The collector's socket. A process connects a channel's writer to it, sends its event streams, and closes it.
    pub socket: PathBuf,
    /// The kinds to trace besides the driver's events.
    pub kinds: Kinds,
    /// The counters to collect for each kernel.
    pub counting: Option<Counting>,
}

/// The counters of `--pmc`, and the kernels to count.
#[derive(Debug, Serialize, Deserialize)]
pub struct Counting {
    /// The counters' names.
    pub names: Vec<String>,
    /// The definition files to use instead of ROCm's.
    pub definitions: Vec<PathBuf>,
    /// The definition files to add.
    pub extra: Vec<PathBuf>,
    /// The directories that hold ROCm's definitions.
    pub directories: Vec<PathBuf>,
    /// A regular expression that a kernel's name must match.
    pub kernel_pattern: Option<String>,
    /// The dispatches of each kernel to count, numbered from 1. An empty list selects all.
    pub iterations: Vec<RangeInclusive<u64>>,
}

/// A problem in a traced process. Its JSON is a message of the process's channel.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Diagnostic {
    /// Something is missing from the capture, which is still usable.
    Warning(String),
    /// What was requested could not be recorded.
    Failure(String),
}
