//! The driver's event subscription mask, and the event families that share a stream.

bitflags::bitflags! {
    /// The events that a stream receives. The event with ID `n` is bit `n - 1`.
    #[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
    #[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
    #[doc(alias = "KFD_SMI_EVENT_MASK_FROM_INDEX")]
    pub struct EventMask: u64 {
        /// A GPU accessed an address with no valid mapping.
        const VM_FAULT = 1 << 0;
        /// A GPU was thermally throttled.
        const THERMAL_THROTTLE = 1 << 1;
        /// A GPU is about to be reset.
        const PRE_RESET = 1 << 2;
        /// A GPU has been reset.
        const POST_RESET = 1 << 3;
        /// A page migration started.
        const MIGRATE_START = 1 << 4;
        /// A page migration ended.
        const MIGRATE_END = 1 << 5;
        /// The driver begins to handle a GPU's page fault.
        const PAGE_FAULT_START = 1 << 6;
        /// The driver has handled a GPU's page fault.
        const PAGE_FAULT_END = 1 << 7;
        /// A process's queues were evicted.
        const QUEUE_EVICTION = 1 << 8;
        /// A process's queues were restored, or the restore was rescheduled.
        const QUEUE_RESTORE = 1 << 9;
        /// Pages were unmapped from a GPU.
        const UNMAP_FROM_GPU = 1 << 10;
        /// A process began to use the driver.
        const PROCESS_START = 1 << 11;
        /// A process stopped using the driver.
        const PROCESS_END = 1 << 12;
        /// The driver's count of the events that it dropped.
        const DROPPED_EVENTS = 1 << 13;
    }
}

values! {
    /// A group of events that share a stream. A start event stays in order with its end event, and an overflow in one
    /// family does not drop the events of another.
    #[cfg_attr(feature = "serde", serde(rename_all = "snake_case"))]
    pub enum Family {
        /// Migration start and end events.
        Migrations,
        /// Page fault start and end events.
        Faults,
        /// Unmap events.
        Unmaps,
        /// Queue evictions and restores, and the infrequent health and process events.
        Evictions,
    }
}

impl Family {
    /// Every family.
    pub const ALL: [Self; 4] = [Self::Migrations, Self::Faults, Self::Unmaps, Self::Evictions];

    /// Returns the family's events. [`EventMask::DROPPED_EVENTS`] is in no family, because each stream has its own
    /// count.
    pub const fn mask(self) -> EventMask {
        match self {
            Self::Migrations => EventMask::MIGRATE_START.union(EventMask::MIGRATE_END),
            Self::Faults => EventMask::PAGE_FAULT_START.union(EventMask::PAGE_FAULT_END),
            Self::Unmaps => EventMask::UNMAP_FROM_GPU,
            Self::Evictions => EventMask::all()
                .difference(Self::Migrations.mask())
                .difference(Self::Faults.mask())
                .difference(Self::Unmaps.mask())
                .difference(EventMask::DROPPED_EVENTS),
        }
    }
}
