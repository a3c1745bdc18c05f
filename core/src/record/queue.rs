//! Evictions: intervals in which the driver stops a process's queues.

use super::packing::{pack_closed_enum, pack_newtypes, pack_struct};
use super::payload::{Class, Keys, Payload, sdk_names};
use super::schema::{Field, Visitor, VisitorExtension};
use crate::{GpuId, Pid, Timestamp};

open_constants! {
    /// The cause of an eviction.
    #[doc(alias = "KFD_QUEUE_EVICTION_TRIGGERS")]
    EvictionTrigger {
        /// Unified-memory pages were invalidated on a GPU that cannot retry faults.
        SVM = 0, "SVM";
        /// The kernel moved host pages that the program had registered.
        USERPTR = 1, "userptr";
        /// The kernel's memory manager evicted the process's buffers from the GPU's memory.
        TTM = 2, "TTM";
        /// The machine or the GPU is being suspended.
        SUSPEND = 3, "suspend";
        /// The process is being checkpointed.
        CRIU_CHECKPOINT = 4, "CRIU checkpoint";
        /// The process is being restored from a checkpoint.
        CRIU_RESTORE = 5, "CRIU restore";
    }
}

values! {
    /// An eviction or a restore of a process's queues on one GPU.
    pub struct QueueEvent {
        /// The time of the event.
        pub time: Timestamp,
        /// The process that owns the queues.
        pub pid: Pid,
        /// The GPU. The driver reports one eviction on every GPU of the process.
        pub gpu: GpuId,
        /// Whether this is an eviction or a restore.
        pub phase: QueuePhase,
    }

    /// The effect of a [`QueueEvent`] on the process's eviction count.
    #[cfg_attr(feature = "serde", serde(rename_all = "snake_case"))]
    pub enum QueuePhase {
        /// The count is incremented, and the queues are stopped.
        Evicted(EvictionTrigger),
        /// A restore failed and will be retried. The count is unchanged.
        Rescheduled,
        /// The count is decremented. The queues resume when it reaches zero.
        Restored,
    }

    /// The time for which a process's queues on one GPU were stopped. Nested evictions make one span.
    pub struct Eviction {
        /// The time of the first eviction.
        pub start: Timestamp,
        /// The time of the last restore.
        pub end: Timestamp,
        /// The process that owns the queues.
        pub pid: Pid,
        /// The GPU. The driver reports one eviction on every GPU of the process.
        pub gpu: GpuId,
        /// The cause of the first eviction.
        pub trigger: EvictionTrigger,
        /// The number of restores that failed during the span.
        pub retries: u32,
    }
}

pack_newtypes!(EvictionTrigger);
pack_closed_enum!(QueuePhase { 0 Evicted(trigger), 1 Rescheduled, 2 Restored });
pack_struct!(QueueEvent { time pid gpu phase });
pack_struct!(Eviction { start end pid gpu trigger retries });

impl Payload for QueueEvent {
    const CLASS: Class = Class::Instant;
    const OPERATION_NAMES: &[&str] = sdk_names!("EVENT_QUEUE":
        "EVICT_SVM" "EVICT_USERPTR" "EVICT_TTM" "EVICT_SUSPEND" "EVICT_CRIU_CHECKPOINT" "EVICT_CRIU_RESTORE"
        "RESTORE_RESCHEDULED" "RESTORE");
    const DETAILS: &[Field] = &[Field::Phase, Field::Trigger];

    #[inline]
    fn get_timestamps_mut(&mut self) -> [Option<&mut Timestamp>; 2] {
        [Some(&mut self.time), None]
    }

    #[inline]
    fn get_keys(&self) -> Keys {
        let operation = match self.phase {
            QueuePhase::Evicted(trigger) => trigger.get_operation(),
            QueuePhase::Rescheduled => Some(6),
            QueuePhase::Restored => Some(7),
        };
        Keys { pid: Some(self.pid), gpu: Some(self.gpu), operation, symbol: None }
    }

    #[inline]
    fn visit_details(&self, visitor: &mut impl Visitor) {
        match self.phase {
            QueuePhase::Evicted(trigger) => {
                visitor.visit_keyword(Field::Phase, "start");
                visitor.visit_trigger(trigger.name(), trigger);
            }
            QueuePhase::Rescheduled => visitor.visit_keyword(Field::Phase, "rescheduled"),
            QueuePhase::Restored => visitor.visit_keyword(Field::Phase, "end"),
        }
    }
}

impl Payload for Eviction {
    const CLASS: Class = Class::Span;
    const OPERATION_NAMES: &[&str] = sdk_names!("QUEUE":
        "EVICT_SVM" "EVICT_USERPTR" "EVICT_TTM" "EVICT_SUSPEND" "EVICT_CRIU_CHECKPOINT" "EVICT_CRIU_RESTORE");
    const DETAILS: &[Field] = &[Field::Trigger, Field::Retries];

    #[inline]
    fn get_timestamps_mut(&mut self) -> [Option<&mut Timestamp>; 2] {
        [Some(&mut self.start), Some(&mut self.end)]
    }

    #[inline]
    fn get_keys(&self) -> Keys {
        Keys { pid: Some(self.pid), gpu: Some(self.gpu), operation: self.trigger.get_operation(), symbol: None }
    }

    #[inline]
    fn visit_details(&self, visitor: &mut impl Visitor) {
        visitor.visit_trigger(self.trigger.name(), self.trigger);
        visitor.visit_unsigned(Field::Retries, self.retries);
    }
}
