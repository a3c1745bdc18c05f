//! Migrations and unmaps of unified memory.

use core::fmt;

use super::packing::{pack_closed_enum, pack_newtypes, pack_struct};
use super::payload::{Class, Keys, Payload, sdk_names};
use super::schema::{Field, Value, Visitor, VisitorExtension};
use crate::{AddressRange, GpuId, Pid, Timestamp};

open_constants! {
    /// The cause of a migration.
    #[doc(alias = "KFD_MIGRATE_TRIGGERS")]
    MigrationTrigger {
        /// The program requested a prefetch.
        PREFETCH = 0, "prefetch";
        /// A GPU accessed pages in other memory.
        GPU_FAULT = 1, "GPU fault";
        /// A CPU accessed pages in a GPU's memory.
        CPU_FAULT = 2, "CPU fault";
        /// The kernel's memory manager evicted the pages from a GPU's memory.
        TTM_EVICTION = 3, "TTM eviction";
    }
}

open_constants! {
    /// The cause of an unmap from a GPU.
    #[doc(alias = "KFD_SVM_UNMAP_TRIGGERS")]
    UnmapTrigger {
        /// The kernel moved or reclaimed the pages.
        MMU_NOTIFY = 0, "MMU notifier";
        /// The pages are being migrated.
        MMU_NOTIFY_MIGRATE = 1, "MMU notifier, migration";
        /// The program unmapped them.
        UNMAP_FROM_CPU = 2, "unmap from CPU";
    }
}

values! {
    /// The memory that holds pages, or that is preferred for them.
    #[derive(PartialOrd, Ord)]
    #[cfg_attr(feature = "serde", serde(rename_all = "snake_case"))]
    pub enum Location {
        /// The host's memory.
        System,
        /// A GPU's memory. The id need not be among the known agents.
        Gpu(GpuId),
        /// No location is set, which is the default for prefetch and preferred locations.
        Unset,
    }

    /// The start or the end of a migration.
    pub struct MigrationEvent {
        /// The time of the event.
        pub time: Timestamp,
        /// The process that owns the pages.
        pub pid: Pid,
        /// The requested range. Fewer pages may move.
        pub range: AddressRange,
        /// The source.
        pub from: Location,
        /// The destination.
        pub to: Location,
        /// The cause.
        pub trigger: MigrationTrigger,
        /// Whether this is the start or the end, with the fields that only it has.
        pub phase: MigrationPhase,
    }

    /// The start or the end of a migration, with its own fields.
    #[cfg_attr(feature = "serde", serde(rename_all = "snake_case"))]
    pub enum MigrationPhase {
        /// The migration starts.
        Start {
            /// The destination of the range's last prefetch.
            prefetch: Location,
            /// The range's preferred location.
            preferred: Location,
        },
        /// The migration ends.
        End {
            /// 0 for success. `None` from drivers that do not report it.
            error: Option<i32>,
        },
    }

    /// A migration from its start to its end. A migration between two GPUs is two of these, through system memory.
    pub struct Migration {
        /// The start time.
        pub start: Timestamp,
        /// The end time.
        pub end: Timestamp,
        /// The process that owns the pages.
        pub pid: Pid,
        /// The requested range. Fewer pages may have moved.
        pub range: AddressRange,
        /// The source.
        pub from: Location,
        /// The destination.
        pub to: Location,
        /// The destination of the range's last prefetch.
        pub prefetch: Location,
        /// The range's preferred location.
        pub preferred: Location,
        /// The cause.
        pub trigger: MigrationTrigger,
        /// 0 for success. `None` from drivers that do not report it.
        pub error: Option<i32>,
    }

    /// Pages were removed from a GPU's page table.
    pub struct Unmap {
        /// The time of the event.
        pub time: Timestamp,
        /// The process that owns the pages.
        pub pid: Pid,
        /// The GPU whose mapping was removed.
        pub gpu: GpuId,
        /// The pages.
        pub range: AddressRange,
        /// The cause.
        pub trigger: UnmapTrigger,
    }
}

pack_newtypes!(MigrationTrigger UnmapTrigger);
pack_closed_enum!(Location { 0 System, 1 Gpu(gpu), 2 Unset });
pack_closed_enum!(MigrationPhase { 0 Start { prefetch preferred }, 1 End { error } });
pack_struct!(MigrationEvent { time pid range trigger from to phase });
pack_struct!(Migration { start end pid range trigger from to prefetch preferred error });
pack_struct!(Unmap { time pid gpu range trigger });

impl Location {
    /// Decodes the driver's number: 0 is system memory and `0xffffffff` is not set.
    #[inline]
    pub const fn from_wire(id: u32) -> Self {
        match id {
            0 => Self::System,
            u32::MAX => Self::Unset,
            _ => Self::Gpu(GpuId(id)),
        }
    }

    /// Returns the driver's number.
    #[inline]
    pub const fn to_wire(self) -> u32 {
        match self {
            Self::System => 0,
            Self::Gpu(gpu) => gpu.0,
            Self::Unset => u32::MAX,
        }
    }

    /// Returns the GPU, if this is a GPU's memory.
    #[inline]
    pub const fn gpu(self) -> Option<GpuId> {
        if let Self::Gpu(gpu) = self { Some(gpu) } else { None }
    }

    /// Visits the location as text, a GPU's id too, so that the column has one type.
    #[inline]
    pub(super) fn visit_as(self, field: Field, visitor: &mut impl Visitor) {
        let mut buffer = fmt::NumBuffer::new();
        let keyword = match self {
            Self::System => "system",
            Self::Gpu(gpu) => gpu.0.format_into(&mut buffer),
            Self::Unset => "unset",
        };
        visitor.visit_keyword(field, keyword);
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::System => f.pad("system"),
            Self::Gpu(gpu) => crate::text::write_padded(f, format_args!("GPU {gpu}")),
            Self::Unset => f.pad("unset"),
        }
    }
}

impl Migration {
    /// Returns whether the driver reported an error.
    #[inline]
    pub const fn failed(&self) -> bool {
        matches!(self.error, Some(code) if code != 0)
    }
}

impl Payload for MigrationEvent {
    const CLASS: Class = Class::Instant;
    const OPERATION_NAMES: &[&str] =
        sdk_names!("EVENT_PAGE_MIGRATE": "PREFETCH" "PAGEFAULT_GPU" "PAGEFAULT_CPU" "TTM_EVICTION" "END");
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
    ];

    #[inline]
    fn get_timestamps_mut(&mut self) -> [Option<&mut Timestamp>; 2] {
        [Some(&mut self.time), None]
    }

    #[inline]
    fn get_keys(&self) -> Keys {
        let operation = match self.phase {
            MigrationPhase::Start { .. } => self.trigger.get_operation(),
            MigrationPhase::End { .. } => Some(4),
        };
        Keys { pid: Some(self.pid), gpu: self.to.gpu().or(self.from.gpu()), operation, symbol: None }
    }

    #[inline]
    fn visit_details(&self, visitor: &mut impl Visitor) {
        let is_start = matches!(self.phase, MigrationPhase::Start { .. });
        visitor.visit_keyword(Field::Phase, if is_start { "start" } else { "end" });
        visit_route(self.range, [self.from, self.to], self.trigger, visitor);
        match self.phase {
            MigrationPhase::Start { prefetch, preferred } => {
                prefetch.visit_as(Field::Prefetch, visitor);
                preferred.visit_as(Field::Preferred, visitor);
            }
            MigrationPhase::End { error } => visit_error(error, visitor),
        }
    }
}

impl Payload for Migration {
    const CLASS: Class = Class::Span;
    const OPERATION_NAMES: &[&str] =
        sdk_names!("PAGE_MIGRATE": "PREFETCH" "PAGEFAULT_GPU" "PAGEFAULT_CPU" "TTM_EVICTION");
    const DETAILS: &[Field] = &[
        Field::Address,
        Field::Bytes,
        Field::From,
        Field::To,
        Field::Trigger,
        Field::Prefetch,
        Field::Preferred,
        Field::Error,
    ];

    #[inline]
    fn get_timestamps_mut(&mut self) -> [Option<&mut Timestamp>; 2] {
        [Some(&mut self.start), Some(&mut self.end)]
    }

    #[inline]
    fn get_keys(&self) -> Keys {
        let operation = self.trigger.get_operation();
        Keys { pid: Some(self.pid), gpu: self.to.gpu().or(self.from.gpu()), operation, symbol: None }
    }

    #[inline]
    fn visit_details(&self, visitor: &mut impl Visitor) {
        visit_route(self.range, [self.from, self.to], self.trigger, visitor);
        self.prefetch.visit_as(Field::Prefetch, visitor);
        self.preferred.visit_as(Field::Preferred, visitor);
        visit_error(self.error, visitor);
    }
}

impl Payload for Unmap {
    const CLASS: Class = Class::Instant;
    const OPERATION_NAMES: &[&str] =
        sdk_names!("EVENT_UNMAP_FROM_GPU": "MMU_NOTIFY" "MMU_NOTIFY_MIGRATE" "UNMAP_FROM_CPU");
    const DETAILS: &[Field] = &[Field::Address, Field::Bytes, Field::Trigger];

    #[inline]
    fn get_timestamps_mut(&mut self) -> [Option<&mut Timestamp>; 2] {
        [Some(&mut self.time), None]
    }

    #[inline]
    fn get_keys(&self) -> Keys {
        Keys { pid: Some(self.pid), gpu: Some(self.gpu), operation: self.trigger.get_operation(), symbol: None }
    }

    #[inline]
    fn visit_details(&self, visitor: &mut impl Visitor) {
        visit_range(self.range, visitor);
        visitor.visit_trigger(self.trigger.name(), self.trigger);
    }
}

#[inline]
fn visit_route(range: AddressRange, [from, to]: [Location; 2], trigger: MigrationTrigger, visitor: &mut impl Visitor) {
    visit_range(range, visitor);
    from.visit_as(Field::From, visitor);
    to.visit_as(Field::To, visitor);
    visitor.visit_trigger(trigger.name(), trigger);
}

#[inline]
fn visit_range(range: AddressRange, visitor: &mut impl Visitor) {
    visitor.visit_field(Field::Address, Value::Bits(range.start.0));
    visitor.visit_unsigned(Field::Bytes, range.bytes());
}

#[inline]
fn visit_error(error: Option<i32>, visitor: &mut impl Visitor) {
    if let Some(error) = error {
        visitor.visit_field(Field::Error, Value::Signed(error.into()));
    }
}
