//! The names of slices. The UI colours a slice by its name, so a name contains the cause and no numbers.

use rocscope_core::SymbolKey;
use rocscope_core::record::*;

use crate::names::Names;

/// A slice's name in a form that is cheap to hash.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Title {
    Fault(Access, Resolution),
    Migration { is_to_gpu: bool, trigger: MigrationTrigger, has_failed: bool },
    Eviction(EvictionTrigger),
    Unmap(UnmapTrigger),
    Symbol(SymbolKey),
    Literal(&'static str),
}

impl Title {
    #[inline]
    pub(super) fn from_record(record: &Record) -> Self {
        Self::Literal(match *record {
            Record::Fault(fault) => return Self::Fault(fault.access, fault.resolution),
            Record::Migration(migration @ Migration { to, trigger, .. }) => {
                return Self::Migration { is_to_gpu: to.gpu().is_some(), trigger, has_failed: migration.failed() };
            }
            Record::Eviction(eviction) => return Self::Eviction(eviction.trigger),
            Record::Unmap(unmap) => return Self::Unmap(unmap.trigger),
            Record::MigrationEvent(_) | Record::Unpaired(Unpaired { half: Half::Migration(_), .. }) => {
                "migration event"
            }
            Record::FaultEvent(_) | Record::Unpaired(Unpaired { half: Half::Fault(_), .. }) => "fault event",
            Record::QueueEvent(QueueEvent { phase: QueuePhase::Rescheduled, .. }) => "restore rescheduled",
            Record::QueueEvent(_) | Record::Unpaired(_) => "eviction event",
            Record::Dropped(_) => "events dropped",
            Record::Loss(Loss { cause, .. }) => match cause {
                LossCause::FifoNearlyFull(_)
                | LossCause::UntracedKernels
                | LossCause::UntracedRanges
                | LossCause::HookConflict(_) => "possible loss",
                LossCause::MissingHipDurations => "durations lost",
                _ => "records lost",
            },
            Record::UnknownLine(_) => "unknown line",
            Record::MalformedLine(_) => "malformed line",
            Record::VmFault(_) => "VM fault",
            Record::Throttle(_) => "throttled",
            Record::Reset(Reset { phase: Phase::Start, .. }) => "reset begins",
            Record::Reset(_) => "reset ends",
            Record::Process(Process { phase: Phase::Start, .. }) => "process starts",
            Record::Process(_) => "process ends",
            _ => match record.symbol_key() {
                Some(key) => return Self::Symbol(key),
                None => record.operation_name().unwrap_or(record.kind().name()),
            },
        })
    }

    pub(super) fn format_text(self, names: &Names) -> String {
        match self {
            Self::Fault(access, resolution) => {
                let access = if access == Access::Read { "read" } else { "write" };
                let resolution = if resolution == Resolution::Migrated { "migrated" } else { "mapped in place" };
                format!("{access} fault, {resolution}")
            }
            Self::Migration { is_to_gpu, trigger, has_failed } => {
                let destination = if is_to_gpu { "GPU" } else { "system" };
                format!("to {destination}: {trigger}{}", if has_failed { ", failed" } else { "" })
            }
            Self::Eviction(trigger) => format!("evicted: {trigger}"),
            Self::Unmap(trigger) => format!("unmapped: {trigger}"),
            Self::Symbol(key) => names.get_name(key).into(),
            Self::Literal(text) => text.into(),
        }
    }
}
