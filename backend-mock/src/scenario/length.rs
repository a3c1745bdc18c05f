//! The length of a workload.

/// The condition on which a process stops. It always completes its current activity.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Length {
    Rounds(u64),
    Events(u64),
    Nanoseconds(u64),
}
