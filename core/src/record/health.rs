//! The driver's events that carry neither a time nor a GPU.

use super::packing::{pack_closed_enum, pack_struct};
use super::payload::{Class, Keys, Payload};
use super::schema::{Field, Value, Visitor, VisitorExtension};
use crate::{GpuId, Pid, Text, Tid, Timestamp};

/// The kernel's name for a task: at most 15 arbitrary bytes.
pub type TaskName = Text<16>;

/// A prefix of a line or of a reset's cause.
pub type Excerpt = Text<55>;

values! {
    /// The time and the GPU of an event whose line has neither.
    #[derive(Default)]
    pub struct Origin {
        /// The time at which the line was read. In a log, it is the last timestamp before the line.
        pub time: Option<Timestamp>,
        /// The GPU of the stream. It is `None` in a log.
        pub gpu: Option<GpuId>,
    }

    /// A GPU accessed an unmapped address. This usually terminates the program.
    pub struct VmFault {
        /// The time and the GPU.
        pub origin: Origin,
        /// The thread that created the address space.
        pub tid: Tid,
        /// The task's name.
        pub task: TaskName,
    }

    /// A GPU's clocks were throttled. Only its first partition reports this.
    pub struct Throttle {
        /// The time and the GPU.
        pub origin: Origin,
        /// A bit for each cause, as the GPU's firmware defines them.
        pub reasons: u64,
        /// The number of times that this GPU has been throttled.
        pub count: u64,
    }

    /// A GPU is about to be reset, or has been. Each partition reports this.
    pub struct Reset {
        /// The time and the GPU.
        pub origin: Origin,
        /// Before or after the reset.
        pub phase: Phase,
        /// The reset's sequence number, which both phases share.
        pub sequence: u32,
        /// The cause. It is empty if the driver reports none.
        pub cause: Excerpt,
    }

    /// A process started or stopped using the driver.
    pub struct Process {
        /// The time and the GPU.
        pub origin: Origin,
        /// Whether it started or stopped.
        pub phase: Phase,
        /// The process.
        pub pid: Pid,
        /// The task's name.
        pub task: TaskName,
    }

    /// The start or the end of a reset, a process, a call or a range.
    #[cfg_attr(feature = "serde", serde(rename_all = "snake_case"))]
    pub enum Phase {
        /// The start.
        Start,
        /// The end.
        End,
    }
}

pack_struct!(Origin { time gpu });
pack_closed_enum!(Phase { 0 Start, 1 End });
pack_struct!(VmFault { origin tid task });
pack_struct!(Throttle { origin reasons count });
pack_struct!(Reset { origin phase sequence cause });
pack_struct!(Process { origin phase pid task });

impl Phase {
    const fn get_keyword(self) -> &'static str {
        match self {
            Self::Start => "start",
            Self::End => "end",
        }
    }
}

impl Payload for VmFault {
    const CLASS: Class = Class::Health;
    const OPERATION_NAMES: &[&str] = &[];
    const DETAILS: &[Field] = &[Field::Tid, Field::Name];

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
        visitor.visit_unsigned(Field::Tid, self.tid.0);
        visitor.visit_text(Field::Name, self.task);
    }
}

impl Payload for Throttle {
    const CLASS: Class = Class::Health;
    const OPERATION_NAMES: &[&str] = &[];
    const DETAILS: &[Field] = &[Field::Count, Field::Mask];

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
        visitor.visit_unsigned(Field::Count, self.count);
        visitor.visit_field(Field::Mask, Value::Bits(self.reasons));
    }
}

impl Payload for Reset {
    const CLASS: Class = Class::Health;
    const OPERATION_NAMES: &[&str] = &["BEFORE_RESET", "AFTER_RESET"];
    const DETAILS: &[Field] = &[Field::Name, Field::Phase, Field::Id];

    #[inline]
    fn get_timestamps_mut(&mut self) -> [Option<&mut Timestamp>; 2] {
        [self.origin.time.as_mut(), None]
    }

    #[inline]
    fn get_keys(&self) -> Keys {
        Keys { pid: None, gpu: self.origin.gpu, operation: Some(self.phase as u32), symbol: None }
    }

    #[inline]
    fn visit_details(&self, visitor: &mut impl Visitor) {
        visitor.visit_text(Field::Name, self.cause);
        visitor.visit_keyword(Field::Phase, self.phase.get_keyword());
        visitor.visit_unsigned(Field::Id, self.sequence);
    }
}

impl Payload for Process {
    const CLASS: Class = Class::Health;
    const OPERATION_NAMES: &[&str] = &["PROCESS_START", "PROCESS_END"];
    const DETAILS: &[Field] = &[Field::Name, Field::Phase];

    #[inline]
    fn get_timestamps_mut(&mut self) -> [Option<&mut Timestamp>; 2] {
        [self.origin.time.as_mut(), None]
    }

    #[inline]
    fn get_keys(&self) -> Keys {
        Keys { pid: Some(self.pid), gpu: self.origin.gpu, operation: Some(self.phase as u32), symbol: None }
    }

    #[inline]
    fn visit_details(&self, visitor: &mut impl Visitor) {
        visitor.visit_text(Field::Name, self.task);
        visitor.visit_keyword(Field::Phase, self.phase.get_keyword());
    }
}
