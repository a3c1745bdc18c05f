//! The event IDs at the start of the driver's lines.

use crate::EventMask;

values! {
    /// The event ID at the start of a driver line.
    ///
    /// ```
    /// use rocscope_core::EventMask;
    /// use rocscope_core::events::EventId;
    ///
    /// assert_eq!(EventId(0xa), EventId::QUEUE_RESTORE);
    /// assert_eq!(EventId(0xa).mask(), EventMask::QUEUE_RESTORE);
    /// ```
    #[doc(alias = "kfd_smi_event")]
    pub struct EventId(pub u32);
}

macro_rules! event_ids {
    ($($name:ident)*) => {$(
        #[doc = concat!("See [`EventMask::", stringify!($name), "`].")]
        pub const $name: Self = Self(EventMask::$name.bits().trailing_zeros() + 1);
    )*};
}

impl EventId {
    /// No event.
    pub const NONE: Self = Self(0);

    event_ids! {
        VM_FAULT THERMAL_THROTTLE PRE_RESET POST_RESET MIGRATE_START MIGRATE_END PAGE_FAULT_START PAGE_FAULT_END
        QUEUE_EVICTION QUEUE_RESTORE UNMAP_FROM_GPU PROCESS_START PROCESS_END DROPPED_EVENTS
    }

    /// Returns the mask bit that subscribes to this event, or the empty mask for an unknown ID.
    pub const fn mask(self) -> EventMask {
        match self.0 {
            id @ 1..=64 => EventMask::from_bits_truncate(1 << (id - 1)),
            _ => EventMask::empty(),
        }
    }
}
