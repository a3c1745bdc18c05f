//! The methods that records of all kinds have.

use super::Record;
use super::gaps::{Dropped, Half};
use super::payload::Class;
use super::schema::{Field, Visitor, VisitorExtension};
use super::symbol_key::SymbolKey;
use crate::{GpuId, Pid, Timestamp};

impl Record {
    /// A value to initialize storage with. It is never delivered.
    pub const EMPTY: Self = Self::Dropped(Dropped { time: Timestamp(0), pid: Pid(0), count: 0 });

    /// Returns the operation's number within the kind: rocprofiler-sdk's, or for a call the backend's.
    ///
    /// It is `None` for a kind without operations, and for an unknown trigger.
    #[inline]
    pub fn operation(&self) -> Option<u32> {
        self.select_key(|keys| keys.operation)
    }

    /// Returns the operation's name. Those of API calls come from the backend.
    pub fn operation_name(&self) -> Option<&'static str> {
        self.kind().operation_name(self.operation()?)
    }

    /// Returns the process that the record concerns.
    #[inline]
    pub fn pid(&self) -> Option<Pid> {
        self.select_key(|keys| keys.pid)
    }

    /// Returns the GPU that the record concerns. For a migration it is the destination, or else the source.
    #[inline]
    pub fn gpu(&self) -> Option<GpuId> {
        self.select_key(|keys| keys.gpu)
    }

    /// Returns the key of the symbol that names this record.
    #[inline]
    pub fn symbol_key(&self) -> Option<SymbolKey> {
        self.select_key(|keys| keys.symbol)
    }

    /// Returns the one number that AMD's tools store for each of their eight KFD kinds: the bytes of a range, the
    /// address of a fault, 1 for a queue, or the count of dropped events. Other kinds have none.
    #[inline]
    pub const fn value(&self) -> Option<u64> {
        match self {
            Self::MigrationEvent(event) => Some(event.range.bytes()),
            Self::Migration(migration) => Some(migration.range.bytes()),
            Self::Unmap(unmap) => Some(unmap.range.bytes()),
            Self::FaultEvent(event) => Some(event.address.0),
            Self::Fault(fault) => Some(fault.address.0),
            Self::QueueEvent(_) | Self::Eviction(_) => Some(1),
            Self::Dropped(dropped) => Some(dropped.count),
            _ => None,
        }
    }

    /// Visits each of the [kind's fields](super::Kind::get_fields) that has a value.
    #[inline]
    pub fn visit_fields(&self, visitor: &mut impl Visitor) {
        let kind = self.kind();
        visitor.visit_keyword(Field::Kind, kind.name());
        let operation_name = match self {
            Self::Unpaired(unpaired) => Self::from(unpaired.half).operation_name(),
            _ => self.operation_name(),
        };
        if let Some(operation_name) = operation_name {
            visitor.visit_keyword(Field::Operation, operation_name);
        }
        if let Some((start, end)) = self.times() {
            visitor.visit_unsigned(Field::Start, start.0);
            if kind.get_class() == Class::Span {
                visitor.visit_unsigned(Field::End, end.0);
                visitor.visit_unsigned(Field::Duration, end.since(start));
            }
        }
        visitor.visit_optional(Field::Pid, self.pid().map(|pid| pid.0));
        visitor.visit_optional(Field::Gpu, self.gpu().map(|gpu| gpu.0));
        self.visit_details(visitor);
    }
}

impl From<Half> for Record {
    fn from(half: Half) -> Self {
        match half {
            Half::Migration(event) => event.into(),
            Half::Fault(event) => event.into(),
            Half::Eviction(event) => event.into(),
        }
    }
}
