//! The records of driver events that are dropped, unpaired or unreadable.

use super::fault::FaultEvent;
use super::health::{Excerpt, Origin};
use super::migration::MigrationEvent;
use super::packing::{pack_closed_enum, pack_open_enum, pack_struct};
use super::payload::{Class, Keys, Payload, sdk_names};
use super::queue::QueueEvent;
use super::schema::{Field, Visitor, VisitorExtension};
use crate::{Pid, Timestamp};

values! {
    /// The driver's own count of events that did not fit a stream. Most drivers never send it.
    pub struct Dropped {
        /// The time of the report.
        pub time: Timestamp,
        /// The subscriber.
        pub pid: Pid,
        /// The number of dropped events.
        pub count: u64,
    }

    /// A start or end event that was not paired into a span.
    pub struct Unpaired {
        /// The event. For nested evictions, the first.
        pub half: Half,
        /// The reason that it was not paired.
        pub reason: UnpairedReason,
    }

    /// A span event: the start or the end of a span.
    #[cfg_attr(feature = "serde", serde(rename_all = "snake_case"))]
    pub enum Half {
        /// The start or the end of a migration.
        Migration(MigrationEvent),
        /// The start or the end of a page fault.
        Fault(FaultEvent),
        /// The start or the end of an eviction.
        Eviction(QueueEvent),
    }

    /// The reason that an event was not paired. All but [`NoStart`](Self::NoStart) concern starts.
    #[cfg_attr(feature = "serde", serde(rename_all = "snake_case"))]
    #[non_exhaustive]
    pub enum UnpairedReason {
        /// An end event matched no open span.
        NoStart,
        /// A newer start had the same key. That is normal: the driver sends no end for an operation that it skipped.
        Replaced,
        /// The table of open spans was full, and this was its oldest entry.
        TableFull,
        /// Events were lost, so a later end might belong to another start.
        Loss,
        /// It was still open when the input ended or its family was disabled.
        StillOpen,
        /// A reason that a later release defines, with its stored number.
        Unknown(u8),
    }

    /// A line with an event id that this release does not know.
    pub struct UnknownLine {
        /// The time and the GPU.
        pub origin: Origin,
        /// The id.
        pub id: u32,
        /// A prefix of the line.
        pub text: Excerpt,
    }

    /// A line that is not an event.
    pub struct MalformedLine {
        /// The time and the GPU.
        pub origin: Origin,
        /// A prefix of the line.
        pub text: Excerpt,
    }
}

pack_struct!(Dropped { time pid count });
pack_closed_enum!(Half { 0 Migration(event), 1 Fault(event), 2 Eviction(event) });
pack_open_enum!(UnpairedReason { 0 NoStart, 1 Replaced, 2 TableFull, 3 Loss, 4 StillOpen });
pack_struct!(Unpaired { reason half });
pack_struct!(UnknownLine { origin id text });
pack_struct!(MalformedLine { origin text });

impl Unpaired {
    /// Returns whether this is a start with no end, and not an end with no start.
    pub const fn is_start(&self) -> bool {
        !matches!(self.reason, UnpairedReason::NoStart)
    }
}

impl Payload for Dropped {
    const CLASS: Class = Class::Gap;
    const OPERATION_NAMES: &[&str] = sdk_names!("EVENT": "DROPPED_EVENTS");
    const DETAILS: &[Field] = &[Field::Count];

    #[inline]
    fn get_timestamps_mut(&mut self) -> [Option<&mut Timestamp>; 2] {
        [Some(&mut self.time), None]
    }

    #[inline]
    fn get_keys(&self) -> Keys {
        Keys { pid: Some(self.pid), gpu: None, operation: Some(0), symbol: None }
    }

    #[inline]
    fn visit_details(&self, visitor: &mut impl Visitor) {
        visitor.visit_unsigned(Field::Count, self.count);
    }
}

impl Payload for Unpaired {
    const CLASS: Class = Class::Gap;
    const OPERATION_NAMES: &[&str] = &[];
    const DETAILS: &[Field] = &[
        Field::Phase,
        Field::Address,
        Field::Bytes,
        Field::From,
        Field::To,
        Field::Trigger,
        Field::Prefetch,
        Field::Preferred,
        Field::Error,
        Field::Access,
        Field::Resolution,
        Field::Reason,
    ];

    #[inline]
    fn get_timestamps_mut(&mut self) -> [Option<&mut Timestamp>; 2] {
        match &mut self.half {
            Half::Migration(event) => event.get_timestamps_mut(),
            Half::Fault(event) => event.get_timestamps_mut(),
            Half::Eviction(event) => event.get_timestamps_mut(),
        }
    }

    #[inline]
    fn get_keys(&self) -> Keys {
        let keys = match &self.half {
            Half::Migration(event) => event.get_keys(),
            Half::Fault(event) => event.get_keys(),
            Half::Eviction(event) => event.get_keys(),
        };
        Keys { pid: keys.pid, gpu: keys.gpu, operation: None, symbol: None }
    }

    #[inline]
    fn visit_details(&self, visitor: &mut impl Visitor) {
        match &self.half {
            Half::Migration(event) => event.visit_details(visitor),
            Half::Fault(event) => event.visit_details(visitor),
            Half::Eviction(event) => event.visit_details(visitor),
        }
        match self.reason {
            UnpairedReason::NoStart => visitor.visit_keyword(Field::Reason, "no start"),
            UnpairedReason::Replaced => visitor.visit_keyword(Field::Reason, "replaced"),
            UnpairedReason::TableFull => visitor.visit_keyword(Field::Reason, "table full"),
            UnpairedReason::Loss => visitor.visit_keyword(Field::Reason, "loss"),
            UnpairedReason::StillOpen => visitor.visit_keyword(Field::Reason, "still open"),
            UnpairedReason::Unknown(code) => {
                visitor.visit_formatted_keyword(Field::Reason, format_args!("reason {code}"))
            }
        }
    }
}

impl Payload for UnknownLine {
    const CLASS: Class = Class::Gap;
    const OPERATION_NAMES: &[&str] = &[];
    const DETAILS: &[Field] = &[Field::Name, Field::Id];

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
        visitor.visit_text(Field::Name, self.text);
        visitor.visit_unsigned(Field::Id, self.id);
    }
}

impl Payload for MalformedLine {
    const CLASS: Class = Class::Gap;
    const OPERATION_NAMES: &[&str] = &[];
    const DETAILS: &[Field] = &[Field::Name];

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
        visitor.visit_text(Field::Name, self.text);
    }
}
