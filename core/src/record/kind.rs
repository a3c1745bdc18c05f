//! The methods of kinds, and the named sets of them.

use core::fmt;

use super::api::Api;
use super::payload::Class;
use super::schema::Field;
use super::{Kind, Kinds};
use crate::{EventMask, Family};

impl Kind {
    /// Returns the name of one operation.
    pub fn operation_name(self, operation: u32) -> Option<&'static str> {
        self.operation_names().get(operation as usize).copied()
    }

    /// Returns the kind with this [`name`](Self::name).
    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|kind| kind.name() == name)
    }

    /// Returns the fields that a record of this kind can have, in ascending order.
    pub fn get_fields(self) -> impl Iterator<Item = Field> {
        let common_fields: &[Field] = if self.get_class() == Class::Span {
            &[Field::Kind, Field::Operation, Field::Start, Field::End, Field::Duration, Field::Pid, Field::Gpu]
        } else {
            &[Field::Kind, Field::Operation, Field::Start, Field::Pid, Field::Gpu]
        };
        common_fields.iter().chain(self.get_details()).copied()
    }
}

impl Api {
    /// Returns the kind of this table's [`Call`](super::Call) records.
    #[inline]
    pub const fn kind(self) -> Kind {
        match self {
            Self::Hsa => Kind::HsaCall,
            Self::HsaAmd => Kind::HsaAmdCall,
            Self::Hip => Kind::HipCall,
            Self::Unknown(_) => Kind::UnknownCall,
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl Kinds {
    /// The starts, ends and unmaps as the driver reports them.
    pub const EVENTS: Self = Self::of(&[Kind::MigrationEvent, Kind::FaultEvent, Kind::QueueEvent, Kind::Unmap]);
    /// Starts paired with their ends.
    pub const SPANS: Self = Self::of(&[Kind::Migration, Kind::Fault, Kind::Eviction]);
    /// VM faults, throttling, resets, and the starts and ends of processes.
    pub const HEALTH: Self = Self::of(&[Kind::VmFault, Kind::Throttle, Kind::Reset, Kind::Process]);
    /// The kinds that show that the data is incomplete.
    pub const GAPS: Self =
        Self::of(&[Kind::Dropped, Kind::Loss, Kind::Unpaired, Kind::UnknownLine, Kind::MalformedLine]);
    /// Every kind that the kernel driver produces.
    pub const DRIVER: Self = Self::EVENTS.union(Self::SPANS).union(Self::HEALTH).union(Self::GAPS);
    /// Calls of all the APIs.
    pub const CALLS: Self = Self::of(&[Kind::HsaCall, Kind::HsaAmdCall, Kind::HipCall]);
    /// Every kind that the runtime's hooks produce.
    pub const RUNTIME: Self = Self::CALLS.union(Self::of(&[Kind::Arguments, Kind::Range, Kind::Dispatch]));

    /// Returns the set of `kinds`.
    pub const fn of(mut kinds: &[Kind]) -> Self {
        let mut bits = 0;
        while let [first, rest @ ..] = kinds {
            bits |= 1 << *first as u32;
            kinds = rest;
        }
        Self::from_bits_retain(bits)
    }

    /// Returns whether the set contains `kind`.
    #[inline]
    pub const fn has(self, kind: Kind) -> bool {
        self.bits() >> kind as u32 & 1 != 0
    }

    /// Returns the driver's events from which these kinds are made. A start event always implies its end event.
    pub fn event_mask(self) -> EventMask {
        let sources = [
            (Self::MIGRATION_EVENT | Self::MIGRATION, Family::Migrations.mask()),
            (Self::FAULT_EVENT | Self::FAULT, Family::Faults.mask()),
            (Self::QUEUE_EVENT | Self::EVICTION, EventMask::QUEUE_EVICTION | EventMask::QUEUE_RESTORE),
            (Self::UNMAP, EventMask::UNMAP_FROM_GPU),
            (Self::VM_FAULT, EventMask::VM_FAULT),
            (Self::THROTTLE, EventMask::THERMAL_THROTTLE),
            (Self::RESET, EventMask::PRE_RESET | EventMask::POST_RESET),
            (Self::PROCESS, EventMask::PROCESS_START | EventMask::PROCESS_END),
        ];
        sources.into_iter().filter(|(kinds, _)| self.intersects(*kinds)).map(|(_, events)| events).collect()
    }
}

impl From<Kind> for Kinds {
    #[inline]
    fn from(kind: Kind) -> Self {
        Self::of(&[kind])
    }
}
