//! The messages between the tool, the server and its workers, in the order in which they are sent.

use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;

use rocscope_core::record::LossCause;
use rocscope_core::{Kinds, Record};
use rocscope_inject::Diagnostic;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// From the server, once it has left the tool's session.
#[derive(Serialize, Deserialize)]
pub(super) struct ServerStarted {
    /// Its directory under `/proc`, whose pid namespace may differ from the tool's.
    pub(super) proc_directory: PathBuf,
}

/// From the tool.
#[derive(Serialize, Deserialize)]
pub(super) struct CommandStarted {
    pub(super) pid: Option<u32>,
}

/// From a worker to the server: when it has created its capture, after a new diagnostic, and when it has finished.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(super) struct ProcessReport {
    pub(super) worker_pid: u32,
    pub(super) capture: Option<PathBuf>,
    /// Whether the worker has stopped writing.
    pub(super) is_finished: bool,
    /// What a finished capture holds, if that is known.
    pub(super) counts: Option<RecordCounts>,
    /// One entry for each cause.
    pub(super) losses: Vec<LossCause>,
    pub(super) diagnostics: Vec<Diagnostic>,
}

/// From the tool.
#[derive(Serialize, Deserialize)]
pub(super) struct CommandEnded {
    /// The command's descendants that the tool has adopted, by their pids in `/proc`. `None` if they are unknown.
    pub(super) orphans: Option<Vec<u32>>,
}

/// From the server, in reply to [`CommandEnded`].
#[derive(Serialize, Deserialize)]
pub(super) struct RunReport {
    pub(super) processes: Vec<ProcessReport>,
    /// The server's pid, if it keeps running for descendants of the command.
    pub(super) background_pid: Option<u32>,
}

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct RecordCounts {
    pub(super) kernel_count: u64,
    pub(super) call_count: u64,
    pub(super) event_count: u64,
    /// The events that the driver reported as dropped.
    pub(super) dropped_event_count: u64,
}

impl RecordCounts {
    pub(super) fn count_record(&mut self, record: &Record) {
        let kind = record.kind();
        self.kernel_count += u64::from(Kinds::DISPATCH.has(kind));
        self.call_count += u64::from(Kinds::CALLS.has(kind));
        self.event_count += u64::from((Kinds::EVENTS | Kinds::HEALTH).has(kind));
        if let Record::Dropped(dropped) = record {
            self.dropped_event_count = self.dropped_event_count.saturating_add(dropped.count);
        }
    }

    pub(super) fn add_counts(&mut self, other: Self) {
        self.kernel_count += other.kernel_count;
        self.call_count += other.call_count;
        self.event_count += other.event_count;
        self.dropped_event_count = self.dropped_event_count.saturating_add(other.dropped_event_count);
    }
}

/// Adds `cause` to a list that has one entry for each cause.
pub(super) fn merge_loss(losses: &mut Vec<LossCause>, cause: LossCause) {
    for loss in losses.iter_mut() {
        if let Some(merged) = loss.merge(cause) {
            *loss = merged;
            return;
        }
    }
    losses.push(cause);
}

/// Sends the length and the JSON of `message`.
pub(super) fn send_message(mut socket: &UnixStream, message: &impl Serialize) -> io::Result<()> {
    let json = serde_json::to_vec(message)?;
    socket.write_all(&[&json.len().to_ne_bytes()[..], &json].concat())
}

pub(super) fn receive_message<T: DeserializeOwned>(mut socket: &UnixStream) -> io::Result<T> {
    let mut length = [0; size_of::<usize>()];
    socket.read_exact(&mut length)?;
    let mut json = vec![0; usize::from_ne_bytes(length)];
    socket.read_exact(&mut json)?;
    Ok(serde_json::from_slice(&json)?)
}
