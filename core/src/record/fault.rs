//! Page faults of a GPU in unified memory.

use super::packing::{pack_closed_enum, pack_struct};
use super::payload::{Class, Keys, Payload, sdk_names};
use super::schema::{Field, Value, Visitor, VisitorExtension};
use crate::{Address, GpuId, Pid, Timestamp};

values! {
    /// The type of the access that faulted.
    #[cfg_attr(feature = "serde", serde(rename_all = "snake_case"))]
    pub enum Access {
        /// A read.
        Read,
        /// A write.
        Write,
    }

    /// How the driver resolved a page fault.
    #[cfg_attr(feature = "serde", serde(rename_all = "snake_case"))]
    pub enum Resolution {
        /// It migrated the page.
        Migrated,
        /// It mapped the page without a migration.
        Updated,
    }

    /// The start or the end of a GPU's page fault.
    pub struct FaultEvent {
        /// The time of the event. A start has the time at which handling began, so a stream is not sorted by time.
        pub time: Timestamp,
        /// The process that owns the page.
        pub pid: Pid,
        /// The GPU that faulted.
        pub gpu: GpuId,
        /// The page's address.
        pub address: Address,
        /// Whether this is the start or the end.
        pub phase: FaultPhase,
    }

    /// The start or the end of a page fault, with its own field.
    #[cfg_attr(feature = "serde", serde(rename_all = "snake_case"))]
    pub enum FaultPhase {
        /// The driver starts to handle the fault.
        Start(Access),
        /// The fault is resolved.
        End(Resolution),
    }

    /// A GPU's page fault from its start to its end.
    pub struct Fault {
        /// The time at which handling started.
        pub start: Timestamp,
        /// The time at which the fault was resolved.
        pub end: Timestamp,
        /// The process that owns the page.
        pub pid: Pid,
        /// The GPU that faulted.
        pub gpu: GpuId,
        /// The page's address.
        pub address: Address,
        /// The type of the access.
        pub access: Access,
        /// How the driver resolved it.
        pub resolution: Resolution,
    }
}

pack_closed_enum!(Access { 0 Read, 1 Write });
pack_closed_enum!(Resolution { 0 Migrated, 1 Updated });
pack_closed_enum!(FaultPhase { 0 Start(access), 1 End(resolution) });
pack_struct!(FaultEvent { time pid gpu address phase });
pack_struct!(Fault { start end pid gpu address access resolution });

impl Access {
    const fn get_keyword(self) -> &'static str {
        match self {
            Self::Read => "read",
            Self::Write => "write",
        }
    }
}

impl Resolution {
    const fn get_keyword(self) -> &'static str {
        match self {
            Self::Migrated => "migrated",
            Self::Updated => "updated",
        }
    }
}

impl Payload for FaultEvent {
    const CLASS: Class = Class::Instant;
    const OPERATION_NAMES: &[&str] = sdk_names!("EVENT_PAGE_FAULT":
        "START" "START_READ_FAULT" "START_WRITE_FAULT" "END_PAGE_MIGRATED" "END_PAGE_UPDATED");
    const DETAILS: &[Field] = &[Field::Phase, Field::Address, Field::Access, Field::Resolution];

    #[inline]
    fn get_timestamps_mut(&mut self) -> [Option<&mut Timestamp>; 2] {
        [Some(&mut self.time), None]
    }

    #[inline]
    fn get_keys(&self) -> Keys {
        let operation = match self.phase {
            FaultPhase::Start(access) => 1 + access as u32,
            FaultPhase::End(resolution) => 3 + resolution as u32,
        };
        Keys { pid: Some(self.pid), gpu: Some(self.gpu), operation: Some(operation), symbol: None }
    }

    #[inline]
    fn visit_details(&self, visitor: &mut impl Visitor) {
        let (phase, field, keyword) = match self.phase {
            FaultPhase::Start(access) => ("start", Field::Access, access.get_keyword()),
            FaultPhase::End(resolution) => ("end", Field::Resolution, resolution.get_keyword()),
        };
        visitor.visit_keyword(Field::Phase, phase);
        visitor.visit_field(Field::Address, Value::Bits(self.address.0));
        visitor.visit_keyword(field, keyword);
    }
}

impl Payload for Fault {
    const CLASS: Class = Class::Span;
    const OPERATION_NAMES: &[&str] = sdk_names!("PAGE_FAULT":
        "READ_FAULT_MIGRATED" "READ_FAULT_UPDATED" "WRITE_FAULT_MIGRATED" "WRITE_FAULT_UPDATED");
    const DETAILS: &[Field] = &[Field::Address, Field::Access, Field::Resolution];

    #[inline]
    fn get_timestamps_mut(&mut self) -> [Option<&mut Timestamp>; 2] {
        [Some(&mut self.start), Some(&mut self.end)]
    }

    #[inline]
    fn get_keys(&self) -> Keys {
        let operation = 2 * self.access as u32 + self.resolution as u32;
        Keys { pid: Some(self.pid), gpu: Some(self.gpu), operation: Some(operation), symbol: None }
    }

    #[inline]
    fn visit_details(&self, visitor: &mut impl Visitor) {
        visitor.visit_field(Field::Address, Value::Bits(self.address.0));
        visitor.visit_keyword(Field::Access, self.access.get_keyword());
        visitor.visit_keyword(Field::Resolution, self.resolution.get_keyword());
    }
}
