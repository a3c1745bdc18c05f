//! The record of data that was requested and not obtained.

use core::fmt;

use super::health::Origin;
use super::packing::{implement_packed, pack_open_enum, pack_struct};
use super::payload::{Class, Keys, Payload};
use super::schema::{Field, Value, Visitor, VisitorExtension};
use crate::{EventMask, Timestamp};

values! {
    /// Records are missing here, or may be.
    pub struct Loss {
        /// The time at which it was detected, and the GPU.
        pub origin: Origin,
        /// The cause, with the count if that is known.
        pub cause: LossCause,
    }

    /// The cause of a [`Loss`].
    #[cfg_attr(feature = "serde", serde(rename_all = "snake_case"))]
    #[non_exhaustive]
    pub enum LossCause {
        /// A stream of these events was found within one line of full. The driver drops events without reporting it.
        FifoNearlyFull(EventMask),
        /// A stream of these events failed and delivers no further events.
        StreamFailed(EventMask),
        /// A full buffer discarded this many records.
        Discarded(u64),
        /// Kernels may have run on a queue, or in a packet, that cannot be traced. Their count is unknown.
        UntracedKernels,
        /// This many kernels were submitted, and had not completed when their queue or process ended.
        UnfinishedKernels(u64),
        /// This many kernels completed with timestamps that are missing, or that end before they start.
        InvalidTimestamps(u64),
        /// This many collective kernels were traced without counters, because counting runs a kernel alone.
        UncountedCollectives(u64),
        /// This many kernels have no counter values, because another kernel had to run at the same time.
        OverlappedCounters(u64),
        /// This many ranges have no record.
        LostRanges(u64),
        /// Another profiler in the process uses this hook too.
        HookConflict(Hook),
        /// The driver refused the subscription to its events.
        EventsNotSubscribed,
        /// A roctx library was in the process before it could be traced. The count of its ranges is unknown.
        UntracedRanges,
        /// HIP calls are traced on entry only, because the layout of this release's trace data is unknown.
        MissingHipDurations,
        /// This many rows of an input database have no record, because this release does not read their table or category.
        UnreadRows(u64),
        /// This many stored records or blocks were skipped, because they have a kind or a value that this release lacks.
        UnknownRecords(u64),
        /// This many stored records were read without fields that this release lacks.
        UnknownFields(u64),
        /// This many arguments or counter values were exported without their call or kernel, or were omitted.
        UnjoinedRecords(u64),
        /// Calls may have no record, because a requested API, or a part of it, could not be hooked. Their count is unknown.
        UntracedCalls,
        /// This many kernels have no counter values, because their counters could not be programmed or read.
        FailedCounters(u64),
        /// Sampling the counters failed, and stopped. The count of the missing samples is unknown.
        SamplingStopped,
        /// Tracing could not start, so no call, range or kernel has a record.
        TracingNotStarted,
        /// A cause that a later release defines.
        Unknown {
            /// The cause's stored number.
            code: u8,
            /// The cause's stored value.
            value: u64,
        },
    }

    /// A tracing mechanism that two profilers in one process cannot both use in full.
    #[cfg_attr(feature = "serde", serde(rename_all = "snake_case"))]
    #[non_exhaustive]
    pub enum Hook {
        /// HIP's single tracer callback.
        HipCallback,
        /// roctx's single tracer callback.
        RoctxCallback,
        /// The creation and the write indices of queues.
        Queues,
        /// A hook that a later release defines, with its stored number.
        Unknown(u8),
    }
}

pack_struct!(Loss { origin cause });
pack_open_enum!(Hook { 0 HipCallback, 1 RoctxCallback, 2 Queues });

// Every cause has the same size, so that a reader can keep one that it does not know.
implement_packed!(
    LossCause,
    |cause, cursor| {
        let (code, value) = cause.encode_cause();
        code.pack(cursor);
        value.pack(cursor);
    },
    |bytes| Self::decode_cause(u8::unpack(bytes)?, u64::unpack(bytes)?)
);

impl LossCause {
    fn encode_cause(self) -> (u8, u64) {
        match self {
            Self::FifoNearlyFull(events) => (0, events.bits()),
            Self::StreamFailed(events) => (1, events.bits()),
            Self::Discarded(count) => (2, count),
            Self::UntracedKernels => (3, 0),
            Self::UnfinishedKernels(count) => (4, count),
            Self::InvalidTimestamps(count) => (5, count),
            Self::UncountedCollectives(count) => (6, count),
            Self::OverlappedCounters(count) => (7, count),
            Self::LostRanges(count) => (8, count),
            Self::HookConflict(hook) => (9, hook.get_code().into()),
            Self::EventsNotSubscribed => (10, 0),
            Self::UntracedRanges => (11, 0),
            Self::MissingHipDurations => (12, 0),
            Self::UnreadRows(count) => (13, count),
            Self::UnknownRecords(count) => (14, count),
            Self::UnknownFields(count) => (15, count),
            Self::UnjoinedRecords(count) => (16, count),
            Self::UntracedCalls => (17, 0),
            Self::FailedCounters(count) => (18, count),
            Self::SamplingStopped => (19, 0),
            Self::TracingNotStarted => (20, 0),
            Self::Unknown { code, value } => (code, value),
        }
    }

    fn decode_cause(code: u8, value: u64) -> Self {
        match code {
            0 => Self::FifoNearlyFull(EventMask::from_bits_retain(value)),
            1 => Self::StreamFailed(EventMask::from_bits_retain(value)),
            2 => Self::Discarded(value),
            3 => Self::UntracedKernels,
            4 => Self::UnfinishedKernels(value),
            5 => Self::InvalidTimestamps(value),
            6 => Self::UncountedCollectives(value),
            7 => Self::OverlappedCounters(value),
            8 => Self::LostRanges(value),
            9 => Self::HookConflict(Hook::from_code(value as u8)),
            10 => Self::EventsNotSubscribed,
            11 => Self::UntracedRanges,
            12 => Self::MissingHipDurations,
            13 => Self::UnreadRows(value),
            14 => Self::UnknownRecords(value),
            15 => Self::UnknownFields(value),
            16 => Self::UnjoinedRecords(value),
            17 => Self::UntracedCalls,
            18 => Self::FailedCounters(value),
            19 => Self::SamplingStopped,
            20 => Self::TracingNotStarted,
            _ => Self::Unknown { code, value },
        }
    }
}

impl LossCause {
    /// Returns the number of affected records, or `None` if it is unknown.
    ///
    /// ```
    /// use rocscope_core::record::LossCause;
    ///
    /// assert_eq!(LossCause::UnfinishedKernels(50).get_count(), Some(50));
    /// assert_eq!(LossCause::UntracedKernels.get_count(), None);
    /// ```
    pub const fn get_count(mut self) -> Option<u64> {
        self.get_count_mut().copied()
    }

    const fn get_count_mut(&mut self) -> Option<&mut u64> {
        match self {
            Self::Discarded(count)
            | Self::UnfinishedKernels(count)
            | Self::InvalidTimestamps(count)
            | Self::UncountedCollectives(count)
            | Self::OverlappedCounters(count)
            | Self::LostRanges(count)
            | Self::FailedCounters(count)
            | Self::UnreadRows(count)
            | Self::UnknownRecords(count)
            | Self::UnknownFields(count)
            | Self::UnjoinedRecords(count) => Some(count),
            Self::FifoNearlyFull(_)
            | Self::StreamFailed(_)
            | Self::UntracedKernels
            | Self::HookConflict(_)
            | Self::EventsNotSubscribed
            | Self::UntracedRanges
            | Self::SamplingStopped
            | Self::TracingNotStarted
            | Self::UntracedCalls
            | Self::MissingHipDurations
            | Self::Unknown { .. } => None,
        }
    }

    /// Combines two occurrences of one cause: counts are added, and event masks are joined. Returns `None` if `other`
    /// is a different cause.
    ///
    /// ```
    /// use rocscope_core::record::LossCause::{LostRanges, UntracedKernels};
    ///
    /// assert_eq!(LostRanges(1).merge(LostRanges(2)), Some(LostRanges(3)));
    /// assert_eq!(UntracedKernels.merge(UntracedKernels), Some(UntracedKernels));
    /// assert_eq!(LostRanges(1).merge(UntracedKernels), None);
    /// ```
    pub fn merge(mut self, other: Self) -> Option<Self> {
        if self.get_name() != other.get_name() {
            return None;
        }
        if let (Some(count), Some(other_count)) = (self.get_count_mut(), other.get_count()) {
            *count = count.saturating_add(other_count);
        }
        if let Self::FifoNearlyFull(events) | Self::StreamFailed(events) = &mut self
            && let Self::FifoNearlyFull(other_events) | Self::StreamFailed(other_events) = other
        {
            *events |= other_events;
        }
        Some(self)
    }

    /// Returns a stable identifier of the cause, such as `unfinished_kernels`. A conflict has one for each [`Hook`].
    pub const fn get_name(self) -> &'static str {
        match self {
            Self::FifoNearlyFull(_) => "fifo_nearly_full",
            Self::StreamFailed(_) => "stream_failed",
            Self::Discarded(_) => "discarded",
            Self::UntracedKernels => "untraced_kernels",
            Self::UnfinishedKernels(_) => "unfinished_kernels",
            Self::InvalidTimestamps(_) => "invalid_timestamps",
            Self::UncountedCollectives(_) => "uncounted_collectives",
            Self::OverlappedCounters(_) => "overlapped_counters",
            Self::LostRanges(_) => "lost_ranges",
            Self::HookConflict(Hook::HipCallback) => "hip_callback_conflict",
            Self::HookConflict(Hook::RoctxCallback) => "roctx_callback_conflict",
            Self::HookConflict(Hook::Queues) => "queue_conflict",
            Self::EventsNotSubscribed => "events_not_subscribed",
            Self::UntracedCalls => "untraced_calls",
            Self::FailedCounters(_) => "failed_counters",
            Self::SamplingStopped => "sampling_stopped",
            Self::TracingNotStarted => "tracing_not_started",
            Self::UntracedRanges => "untraced_ranges",
            Self::MissingHipDurations => "missing_hip_durations",
            Self::UnjoinedRecords(_) => "unjoined_records",
            Self::UnreadRows(_) => "unread_rows",
            Self::UnknownRecords(_) => "unknown_records",
            Self::UnknownFields(_) => "unknown_fields",
            Self::HookConflict(Hook::Unknown(_)) => "hook_conflict",
            Self::Unknown { .. } => "unknown_cause",
        }
    }
}

/// One sentence in lower case and without a final period, like an error message.
impl fmt::Display for LossCause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut write_count = |count: u64, noun: &str, explanation: &str| {
            let verb = if count == 1 { " has" } else { "s have" };
            write!(f, "{count} {noun}{verb} {explanation}")
        };
        match *self {
            Self::Discarded(count) => write_count(count, "record", "been discarded, because a buffer was full"),
            Self::UnfinishedKernels(count) => {
                write_count(count, "kernel", "no record, because the queue or the process ended before completion")
            }
            Self::InvalidTimestamps(count) => {
                write_count(count, "kernel", "no record, because the GPU's timestamps were missing or invalid")
            }
            Self::UncountedCollectives(count) => write_count(
                count,
                "collective kernel",
                "no counter values, because counting runs a kernel alone, which can deadlock a collective",
            ),
            Self::OverlappedCounters(count) => {
                write_count(count, "kernel", "no counter values, because another kernel had to run at the same time")
            }
            Self::LostRanges(count) => {
                write_count(count, "range", "no record, because the start or the end was not traced")
            }
            Self::UnjoinedRecords(count) => write_count(
                count,
                "record",
                "not been joined to a call or kernel, because that is missing or too distant in the input",
            ),
            Self::UnreadRows(count) => {
                write_count(count, "row", "not been read from a database, because this release has no such record")
            }
            Self::UnknownRecords(count) => {
                write_count(count, "record", "been skipped, because this release does not know the kind or a value")
            }
            Self::UnknownFields(count) => write_count(count, "record", "fields that this release does not know"),
            Self::Unknown { code, .. } => {
                write!(f, "records may be missing, for a cause that this release does not know (number {code})")
            }
            Self::HookConflict(Hook::Unknown(code)) => {
                write!(f, "records may be missing, because another profiler also uses hook number {code}")
            }
            Self::FifoNearlyFull(_) => {
                f.write_str("driver events may be missing, because one of the driver's FIFOs was nearly full")
            }
            Self::StreamFailed(_) => f.write_str("driver events may be missing, because an event stream failed"),
            Self::EventsNotSubscribed => {
                f.write_str("driver events were not recorded, because the driver refused the subscription")
            }
            Self::UntracedKernels => f.write_str(
                "kernels may be missing, because the program used a queue or a packet format that cannot be traced, \
                 such as a cooperative queue",
            ),
            Self::UntracedCalls => f.write_str("API calls may be missing, because some functions could not be hooked"),
            Self::FailedCounters(count) => write_count(count, "kernel", "no counter values, because counting failed"),
            Self::SamplingStopped => f.write_str("counter samples are missing, because sampling failed and stopped"),
            Self::TracingNotStarted => {
                f.write_str("calls, ranges and kernels were not recorded, because tracing could not start")
            }
            Self::UntracedRanges => {
                f.write_str("ranges may be missing, because a roctx library was loaded after tracing had started")
            }
            Self::MissingHipDurations => {
                f.write_str("HIP calls have no duration, because this HIP release is traced on entry only")
            }
            Self::HookConflict(Hook::HipCallback) => {
                f.write_str("HIP calls may be missing, because another profiler also uses HIP's tracer callback")
            }
            Self::HookConflict(Hook::RoctxCallback) => f.write_str(
                "ranges may be missing, because another profiler or librocprofiler-sdk-roctx also receives roctx calls",
            ),
            Self::HookConflict(Hook::Queues) => {
                f.write_str("kernels may be missing, because another profiler also intercepts the queues")
            }
        }
    }
}

impl Payload for Loss {
    const CLASS: Class = Class::Gap;
    const OPERATION_NAMES: &[&str] = &[];
    const DETAILS: &[Field] = &[Field::Count, Field::Mask, Field::Id, Field::Reason];

    #[inline]
    fn get_timestamps_mut(&mut self) -> [Option<&mut Timestamp>; 2] {
        [self.origin.time.as_mut(), None]
    }

    #[inline]
    fn get_keys(&self) -> Keys {
        Keys { pid: None, gpu: self.origin.gpu, operation: None, symbol: None }
    }

    #[inline]
    fn visit_details(&self, visitor: &mut impl Visitor) {
        visitor.visit_optional(Field::Count, self.cause.get_count());
        match self.cause {
            LossCause::FifoNearlyFull(events) | LossCause::StreamFailed(events) => {
                visitor.visit_field(Field::Mask, Value::Bits(events.bits()));
            }
            LossCause::Unknown { code, .. } | LossCause::HookConflict(Hook::Unknown(code)) => {
                visitor.visit_unsigned(Field::Id, code)
            }
            _ => {}
        }
        let words = fmt::from_fn(|f| {
            for (index, word) in self.cause.get_name().split('_').enumerate() {
                write!(f, "{}{}", if index == 0 { "" } else { " " }, if word == "fifo" { "FIFO" } else { word })?;
            }
            Ok(())
        });
        visitor.visit_formatted_keyword(Field::Reason, words);
    }
}
