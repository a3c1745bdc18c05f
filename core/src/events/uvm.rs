//! AMD's numbering of unified-memory events and operations, as `const` data.

use super::id::EventId;
use crate::EventMask;

macro_rules! uvm_events {
    ($($variant:ident $flag:ident $format:literal, $doc:literal;)*) => {
        values! {
            /// A unified-memory event, numbered as in the first design of rocprofiler-sdk.
            ///
            /// ```
            /// use rocscope_core::EventMask;
            /// use rocscope_core::events::{EventId, UvmEvent, UvmOperation};
            ///
            /// const EVENT: UvmEvent = UvmEvent::PageFaultEnd;
            /// const OPERATION: UvmOperation = EVENT.operation();
            /// assert_eq!((EVENT as u32, EVENT.id(), OPERATION), (4, EventId(8), UvmOperation::PageFault));
            /// assert_eq!(OPERATION.mask(), EventMask::PAGE_FAULT_START | EventMask::PAGE_FAULT_END);
            /// ```
            #[cfg_attr(feature = "serde", serde(rename_all = "snake_case"))]
            pub enum UvmEvent {
                $(#[doc = $doc] $variant,)*
            }
        }

        impl UvmEvent {
            /// Every event, in numeric order.
            pub const ALL: [Self; 8] = [$(Self::$variant),*];

            /// Returns the name, such as `MIGRATE_START`.
            pub const fn name(self) -> &'static str {
                [$(stringify!($flag)),*][self as usize]
            }

            /// Returns the driver's event ID.
            pub const fn id(self) -> EventId {
                [$(EventId::$flag),*][self as usize]
            }

            /// Returns the `printf` format of the line, without the fields that only some drivers add.
            pub const fn line_format(self) -> &'static str {
                [$($format),*][self as usize]
            }
        }
    };
}

uvm_events! {
    None NONE "", "No event.";
    MigrateStart MIGRATE_START "%x %lld -%d @%lx(%lx) %x->%x %x:%x %d\n", "A page migration started.";
    MigrateEnd MIGRATE_END "%x %lld -%d @%lx(%lx) %x->%x %d\n", "A page migration ended.";
    PageFaultStart PAGE_FAULT_START "%x %lld -%d @%lx(%x) %c\n", "The driver begins to handle a page fault.";
    PageFaultEnd PAGE_FAULT_END "%x %lld -%d @%lx(%x) %c\n", "The driver has handled a page fault.";
    QueueEviction QUEUE_EVICTION "%x %lld -%d %x %d\n", "A process's queues were evicted.";
    QueueRestore QUEUE_RESTORE "%x %lld -%d %x\n", "A process's queues were restored.";
    UnmapFromGpu UNMAP_FROM_GPU "%x %lld -%d @%lx(%lx) %x %d\n", "Pages were unmapped from a GPU.";
}

values! {
    /// A unified-memory operation, which the driver reports as one or two [`UvmEvent`]s.
    #[cfg_attr(feature = "serde", serde(rename_all = "snake_case"))]
    pub enum UvmOperation {
        /// No operation.
        None,
        /// A migration.
        PageMigrate,
        /// A page fault.
        PageFault,
        /// An eviction.
        QueueSuspend,
        /// An unmap.
        UnmapFromGpu,
    }
}

impl UvmEvent {
    /// Returns the event whose driver ID is `id`.
    pub const fn from_id(id: EventId) -> Option<Self> {
        let mut events = Self::ALL.as_slice();
        while let [event, rest @ ..] = events {
            if event.id().0 == id.0 {
                return Some(*event);
            }
            events = rest;
        }
        None
    }

    /// Returns the mask bit that subscribes to this event.
    pub const fn mask(self) -> EventMask {
        self.id().mask()
    }

    /// Returns the operation whose [`events`](UvmOperation::events) contain this event.
    pub const fn operation(self) -> UvmOperation {
        match self {
            Self::None => UvmOperation::None,
            Self::MigrateStart | Self::MigrateEnd => UvmOperation::PageMigrate,
            Self::PageFaultStart | Self::PageFaultEnd => UvmOperation::PageFault,
            Self::QueueEviction | Self::QueueRestore => UvmOperation::QueueSuspend,
            Self::UnmapFromGpu => UvmOperation::UnmapFromGpu,
        }
    }
}

impl UvmOperation {
    /// Every operation, in numeric order.
    pub const ALL: [Self; 5] = [Self::None, Self::PageMigrate, Self::PageFault, Self::QueueSuspend, Self::UnmapFromGpu];

    /// Returns the name, such as `PAGE_MIGRATE`.
    pub const fn name(self) -> &'static str {
        ["NONE", "PAGE_MIGRATE", "PAGE_FAULT", "QUEUE_SUSPEND", "UNMAP_FROM_GPU"][self as usize]
    }

    /// Returns the events of this operation.
    pub const fn events(self) -> &'static [UvmEvent] {
        match self {
            Self::None => &[UvmEvent::None],
            Self::PageMigrate => &[UvmEvent::MigrateStart, UvmEvent::MigrateEnd],
            Self::PageFault => &[UvmEvent::PageFaultStart, UvmEvent::PageFaultEnd],
            Self::QueueSuspend => &[UvmEvent::QueueEviction, UvmEvent::QueueRestore],
            Self::UnmapFromGpu => &[UvmEvent::UnmapFromGpu],
        }
    }

    /// Returns the mask that subscribes to the events of this operation.
    pub const fn mask(self) -> EventMask {
        let mut mask = EventMask::empty();
        let mut events = self.events();
        while let [event, rest @ ..] = events {
            mask = mask.union(event.mask());
            events = rest;
        }
        mask
    }
}
