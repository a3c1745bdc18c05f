//! Lists what is known to be missing from a summary's sources.

use alloc::format;
use alloc::string::{String, ToString};
use alloc::vec::Vec;

use super::totals::Totals;
use super::units::Quantity::Of;
use crate::record::{Hook, LossCause};

/// Data that was requested, and is or may be missing.
#[derive(Debug, Clone, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Missing {
    /// What is affected.
    pub kind: MissingKind,
    /// A [loss's name](LossCause::get_name), `dropped_by_driver`, `malformed_lines`, `unknown_lines` or
    /// `incomplete_recording`.
    pub cause: &'static str,
    /// The number of affected records, or `None` if it is unknown.
    pub count: Option<u64>,
    /// The same as one sentence, in lower case and without a final period.
    pub description: String,
}

/// The data that a [`Missing`] entry affects.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize), serde(rename_all = "snake_case"))]
#[non_exhaustive]
pub enum MissingKind {
    /// Records of any kind.
    Records,
    /// The driver's events.
    Events,
    /// Kernel dispatches.
    Kernels,
    /// Counter values.
    Counters,
    /// Calls of any API.
    Calls,
    /// HIP calls.
    Hip,
    /// The program's ranges and marks.
    Ranges,
}

impl MissingKind {
    const fn from_cause(cause: LossCause) -> Self {
        use LossCause::*;
        match cause {
            Discarded(_) | UnreadRows(_) | UnknownRecords(_) | UnknownFields(_) | UnjoinedRecords(_) => Self::Records,
            TracingNotStarted | Unknown { .. } | HookConflict(Hook::Unknown(_)) => Self::Records,
            UntracedCalls => Self::Calls,
            FifoNearlyFull(_) | StreamFailed(_) | EventsNotSubscribed => Self::Events,
            UntracedKernels | UnfinishedKernels(_) | InvalidTimestamps(_) | HookConflict(Hook::Queues) => Self::Kernels,
            UncountedCollectives(_) | OverlappedCounters(_) | FailedCounters(_) | SamplingStopped => Self::Counters,
            HookConflict(Hook::HipCallback) | MissingHipDurations => Self::Hip,
            LostRanges(_) | UntracedRanges | HookConflict(Hook::RoctxCallback) => Self::Ranges,
        }
    }
}

#[derive(Debug, Clone, Default)]
pub(super) struct Losses {
    /// One entry for each cause, in the order of first occurrence.
    causes: Vec<LossCause>,
    pub(super) incomplete_source_count: u64,
}

impl Losses {
    pub(super) fn add(&mut self, cause: LossCause) {
        for known_cause in &mut self.causes {
            if let Some(merged) = known_cause.merge(cause) {
                *known_cause = merged;
                return;
            }
        }
        if cause.get_count() != Some(0) {
            self.causes.push(cause);
        }
    }

    pub(super) fn has_refused_subscription(&self) -> bool {
        self.causes.contains(&LossCause::EventsNotSubscribed)
    }

    pub(super) fn list_missing(&self, totals: &Totals) -> Vec<Missing> {
        let mut missing = Vec::new();
        let mut add_entry = |kind, cause, count, description| missing.push(Missing { kind, cause, count, description });
        if self.incomplete_source_count > 0 {
            let description = format!("{} cut short or damaged", Of(self.incomplete_source_count, "recording"));
            add_entry(MissingKind::Records, "incomplete_recording", None, description);
        }
        for &cause in &self.causes {
            add_entry(MissingKind::from_cause(cause), cause.get_name(), cause.get_count(), cause.to_string());
        }
        if totals.dropped > 0 {
            let description = format!("{} dropped by the driver", Of(totals.dropped, "event"));
            add_entry(MissingKind::Events, "dropped_by_driver", Some(totals.dropped), description);
        }
        if totals.malformed > 0 {
            let description = format!("{} that could not be parsed", Of(totals.malformed, "line"));
            add_entry(MissingKind::Events, "malformed_lines", Some(totals.malformed), description);
        }
        if totals.unknown > 0 {
            let description =
                format!("{} with an event id that this release does not know", Of(totals.unknown, "line"));
            add_entry(MissingKind::Events, "unknown_lines", Some(totals.unknown), description);
        }
        missing
    }
}
