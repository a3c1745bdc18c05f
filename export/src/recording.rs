//! The items that every reader yields and every writer accepts.

use std::{fmt, fs, process};

use rocscope_core::record::LossCause;
use rocscope_core::{
    Agent, Backend, BlobId, ClockOffsets, GpuId, Kinds, PageSize, Pid, Record, Symbols, Timestamp, Version,
};

use crate::Result;

/// A part of a recording. A recording is a `Begin`, any number of other items, and an `End`.
///
/// A file can hold several consecutive recordings. Pids, GPU ids, symbols and blobs are local to their recording.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub enum Item<'a> {
    /// A recording begins.
    Begin(&'a Header),
    /// More symbols. Each precedes the first record that uses it.
    Symbols(&'a Symbols),
    /// More records, in delivery order, which is not strictly time order. The slice can be empty.
    Records(&'a [Record]),
    /// A chunk of a blob. A blob precedes the first record that refers to it, and its chunks are in order.
    Blob {
        /// The blob's id.
        id: BlobId,
        /// The offset of `bytes` in the blob. If it is not the end of the previous chunk, a chunk has been lost.
        offset: u64,
        /// The data.
        bytes: &'a [u8],
    },
    /// A time at which the recording was still running. It marks an interval without records at the end.
    Time(Timestamp),
    /// The recording ends.
    End(Ending),
}

/// A consumer of recordings, such as the writer of a format.
pub trait Sink {
    /// Accepts the next item.
    fn write(&mut self, item: Item<'_>) -> Result<()>;

    /// Writes all buffered data. Call it once, after the last recording.
    fn finish(&mut self) -> Result<()>;

    /// Returns the losses that the format cannot store, one for each cause. Call it after `finish`, and tell the user.
    fn get_omitted_losses(&self) -> Vec<LossCause> {
        Vec::new()
    }
}

/// Where and how a recording was made. The default has no information, as for a log of the driver's lines.
#[derive(Debug, Clone, Default, PartialEq)]
#[cfg_attr(feature = "json", derive(serde::Serialize, serde::Deserialize), serde(default))]
pub struct Header {
    /// The machine's name.
    pub host: Option<String>,
    /// The kernel's boot id. Recordings that share one share their clock.
    pub boot_id: Option<String>,
    /// The process that wrote the recording.
    pub recorder: Option<Pid>,
    /// The one program that was traced, by the pid that it sees itself, which its calls and kernels have.
    ///
    /// The driver's events in the recording are this program's, even where a container gives them another pid.
    pub traced: Option<Pid>,
    /// The program's command line.
    pub command: Vec<String>,
    /// The CPUs and GPUs.
    pub agents: Vec<Agent>,
    /// The size of the machine's pages. Records are in bytes, not pages.
    pub page_size: PageSize,
    /// The offsets to the other clocks.
    pub clock: Option<ClockOffsets>,
    /// The start time of the recording.
    pub started: Option<Timestamp>,
    /// The version of the driver's interface.
    pub driver: Option<Version>,
    /// Whether a FIFO found nearly full produces a loss record. Otherwise the absence of one is no evidence.
    pub detects_loss: bool,
    /// The kinds that were requested, or `None` if the source does not state them. Any other kind was not recorded.
    /// With `detects_loss`, a requested kind with no record and no loss did not occur.
    #[cfg_attr(feature = "json", serde(with = "kind_names"))]
    pub requested: Option<Kinds>,
    /// Whether the machine was a mock.
    pub simulated: bool,
}

impl Header {
    /// Returns the header of a recording that starts now, from a profiler on `backend`.
    pub fn of(backend: &(impl Backend + ?Sized)) -> Self {
        Self {
            agents: backend.agents().to_vec(),
            page_size: backend.page_size(),
            clock: Some(backend.clock_offsets()),
            started: Some(backend.now()),
            driver: backend.driver_version(),
            detects_loss: true,
            simulated: backend.is_simulated(),
            ..Self::default()
        }
    }

    /// Sets this machine's name and boot id, and this process as the recorder.
    #[must_use]
    pub fn on_this_host(self) -> Self {
        let read_setting =
            |name| Some(fs::read_to_string(format!("/proc/sys/kernel/{name}")).ok()?.trim_end().to_owned());
        Self {
            host: read_setting("hostname"),
            boot_id: read_setting("random/boot_id"),
            recorder: Some(Pid(process::id())),
            ..self
        }
    }

    /// Returns the agent whose id is `gpu`.
    pub fn agent(&self, gpu: GpuId) -> Option<&Agent> {
        self.agents.iter().find(|agent| agent.gpu_id == Some(gpu))
    }
}

/// Stores a set of kinds as a list of their names. Reading skips the names of a later release's kinds.
#[cfg(feature = "json")]
mod kind_names {
    use rocscope_core::{Kind, Kinds};
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    pub(super) fn serialize<S: Serializer>(kinds: &Option<Kinds>, serializer: S) -> Result<S::Ok, S::Error> {
        let list_names = |kinds: Kinds| Kind::ALL.iter().filter(move |&&kind| kinds.has(kind)).map(|kind| kind.name());
        kinds.map(|kinds| Vec::from_iter(list_names(kinds))).serialize(serializer)
    }

    pub(super) fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Kinds>, D::Error> {
        let names = Option::<Vec<String>>::deserialize(deserializer)?;
        Ok(names.map(|names| names.iter().filter_map(|name| Kind::from_name(name)).map(Kinds::from).collect()))
    }
}

/// How a recording ended.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[cfg_attr(feature = "json", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "json", serde(tag = "ending", rename_all = "snake_case"))]
#[non_exhaustive]
pub enum Ending {
    /// The file has every block that was written.
    #[default]
    Complete,
    /// The capture stops early: its writer was killed, ran out of space or is still running.
    Cut {
        /// The byte offset of the end of the last complete block.
        offset: u64,
    },
    /// A block of the capture is corrupt, and was skipped.
    Damaged {
        /// The byte offset of the first corrupt block.
        offset: u64,
    },
}

impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Complete => f.write_str("the recording is complete"),
            Self::Cut { offset } => write!(f, "the capture is cut short after byte {offset}; all before it was read"),
            Self::Damaged { offset } => write!(f, "the capture is damaged at byte {offset}, so records are missing"),
        }
    }
}
