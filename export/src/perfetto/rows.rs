//! Selects the timeline row of a record, and names the rows.

use rocscope_core::record::*;
use rocscope_core::{CounterId, GpuId, Kind, Pid, QueueId, SymbolKey, Tid};

use crate::names::Names;

/// A row of the timeline, which is one or more tracks with the same name.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Row {
    Faults(Pid, GpuId),
    Migrations(Pid, Option<GpuId>),
    Evictions(Pid, GpuId),
    Unmaps(Pid, GpuId),
    Lifetime(Pid),
    Unpaired(Pid),
    Kernels(Pid, GpuId, QueueId),
    Thread(Pid, Tid),
    Ranges(Pid),
    /// The default for a span or an instant.
    Kind(Kind, Option<Pid>, Option<GpuId>),
    Health,
    Gaps,
    FaultRate(Pid, GpuId),
    Inflow(Pid, GpuId),
    Outflow(Pid, GpuId),
    Counter(GpuId, CounterId),
}

impl Row {
    /// Returns the row of `record`. `process` replaces the record's pid, and is `None` for a row of the host.
    #[inline]
    pub(super) fn from_record(record: &Record, process: Option<Pid>) -> Self {
        match (record, process) {
            (&(Record::Fault(Fault { gpu, .. }) | Record::FaultEvent(FaultEvent { gpu, .. })), Some(pid)) => {
                Self::Faults(pid, gpu)
            }
            (Record::Migration(_) | Record::MigrationEvent(_), Some(pid)) => Self::Migrations(pid, record.gpu()),
            (&(Record::Eviction(Eviction { gpu, .. }) | Record::QueueEvent(QueueEvent { gpu, .. })), Some(pid)) => {
                Self::Evictions(pid, gpu)
            }
            (Record::Unmap(unmap), Some(pid)) => Self::Unmaps(pid, unmap.gpu),
            (Record::Process(_), Some(pid)) => Self::Lifetime(pid),
            (Record::Unpaired(_), Some(pid)) => Self::Unpaired(pid),
            (Record::Range(Range { style: RangeStyle::Free, .. }), Some(pid)) => Self::Ranges(pid),
            (Record::Call(Call { thread, .. }) | Record::Range(Range { thread, .. }), Some(pid)) => {
                Self::Thread(pid, thread.tid)
            }
            (Record::Dispatch(Dispatch { launch, .. }), Some(pid)) => Self::Kernels(pid, launch.gpu, launch.queue),
            // A counter value is an event only if it has doubts.
            (Record::Counter(_), _) => Self::Gaps,
            _ => match record.kind().get_class() {
                Class::Span | Class::Instant => Self::Kind(record.kind(), process, record.gpu()),
                Class::Health => Self::Health,
                Class::Gap => Self::Gaps,
            },
        }
    }

    /// Whether the records of this row can differ in their operation, pid or GPU without their names showing it.
    #[inline]
    pub(super) fn is_mixed(self) -> bool {
        matches!(self, Self::Lifetime(_) | Self::Unpaired(_) | Self::Kind(..) | Self::Health | Self::Gaps)
    }

    pub(super) fn is_counter(self) -> bool {
        matches!(self, Self::FaultRate(..) | Self::Inflow(..) | Self::Outflow(..) | Self::Counter(..))
    }

    /// Returns the row's process, or `None` for a row of the host, and its name.
    pub(super) fn format_name(self, names: &Names) -> (Option<Pid>, String) {
        match self {
            Self::Faults(pid, gpu) => (Some(pid), format!("GPU {gpu} page faults")),
            Self::Migrations(pid, Some(gpu)) => (Some(pid), format!("GPU {gpu} migrations")),
            Self::Migrations(pid, None) => (Some(pid), "migrations".into()),
            Self::Evictions(pid, gpu) => (Some(pid), format!("GPU {gpu} evictions")),
            Self::Unmaps(pid, gpu) => (Some(pid), format!("GPU {gpu} unmaps")),
            Self::Lifetime(pid) => (Some(pid), "start and end".into()),
            Self::Unpaired(pid) => (Some(pid), "unpaired events".into()),
            Self::FaultRate(pid, gpu) => (Some(pid), format!("GPU {gpu} faults/s")),
            Self::Inflow(pid, gpu) => (Some(pid), format!("GPU {gpu} in, GB/s")),
            Self::Outflow(pid, gpu) => (Some(pid), format!("GPU {gpu} out, GB/s")),
            Self::Kernels(pid, gpu, queue) => (Some(pid), format!("GPU {gpu} queue {queue}")),
            Self::Thread(pid, tid) => (Some(pid), format!("thread {tid}")),
            Self::Ranges(pid) => (Some(pid), "ranges".into()),
            Self::Kind(kind, pid, gpu) => {
                let prefix = gpu.map(|gpu| format!("GPU {gpu} ")).unwrap_or_default();
                (pid, prefix + &kind.name().to_lowercase().replace('_', " "))
            }
            Self::Health => (None, "health".into()),
            Self::Gaps => (None, "loss".into()),
            Self::Counter(gpu, id) => (None, format!("GPU {gpu} {}", names.get_name(SymbolKey::Counter(gpu, id)))),
        }
    }
}
