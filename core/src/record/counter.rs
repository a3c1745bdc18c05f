//! Values of hardware counters and of the metrics derived from them.

use core::fmt;

use super::packing::{pack_flags, pack_struct};
use super::payload::{Class, Keys, Payload};
use super::schema::{Field, Value, Visitor, VisitorExtension};
use super::symbol_key::SymbolKey;
use crate::{CounterId, DispatchId, GpuId, Timestamp};

/// One instance of one counter or metric, over an interval.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct CounterValue {
    /// The start of the interval: that of the service, the previous sample's end, or the kernel's start.
    pub start: Timestamp,
    /// The time at which the registers were read.
    pub end: Timestamp,
    /// The GPU.
    pub gpu: GpuId,
    /// The counter, in the catalogue of that GPU.
    pub counter: CounterId,
    /// The index among the counter's instances.
    pub instance: u32,
    /// The value's quality flags. It is empty for a reliable value.
    pub doubts: Doubts,
    /// The value.
    pub value: f64,
    /// The kernel that was counted, or `None` for a sample of the whole device.
    pub dispatch: Option<DispatchId>,
    /// The value that the caller passed with the request.
    pub user_data: u64,
}

bitflags::bitflags! {
    /// Quality flags: the conditions under which a [`CounterValue`] may be too low.
    #[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
    #[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
    pub struct Doubts: u32 {
        /// A 32-bit register saturated.
        const CLAMPED = 1 << 0;
        /// The driver's profiler lock was not held, so the work of other queues may be missing.
        const UNLOCKED = 1 << 1;
        /// The GPU was not in a stable power state, in which some of its counters read 0.
        const POWER_STATE = 1 << 2;
    }
}

pack_flags!(Doubts);
pack_struct!(CounterValue { start end gpu counter instance doubts value user_data dispatch });

impl Payload for CounterValue {
    const CLASS: Class = Class::Span;
    const OPERATION_NAMES: &[&str] = &[];
    const DETAILS: &[Field] =
        &[Field::Name, Field::Id, Field::Dispatch, Field::Instance, Field::Value, Field::Doubts, Field::UserData];

    #[inline]
    fn get_timestamps_mut(&mut self) -> [Option<&mut Timestamp>; 2] {
        [Some(&mut self.start), Some(&mut self.end)]
    }

    #[inline]
    fn get_keys(&self) -> Keys {
        Keys {
            pid: None,
            gpu: Some(self.gpu),
            operation: None,
            symbol: Some(SymbolKey::Counter(self.gpu, self.counter)),
        }
    }

    #[inline]
    fn visit_details(&self, visitor: &mut impl Visitor) {
        visitor.visit_field(Field::Name, Value::Symbol(SymbolKey::Counter(self.gpu, self.counter)));
        visitor.visit_unsigned(Field::Id, self.counter.0);
        visitor.visit_optional(Field::Dispatch, self.dispatch.map(|id| id.0));
        visitor.visit_unsigned(Field::Instance, self.instance);
        visitor.visit_field(Field::Value, Value::Real(self.value));
        if !self.doubts.is_empty() {
            visitor.visit_formatted_keyword(Field::Doubts, fmt::from_fn(|f| write_doubts(self.doubts, f)));
        }
        visitor.visit_unsigned(Field::UserData, self.user_data);
    }
}

/// Writes the names of the flags, and then any unknown bits in hexadecimal, separated by spaces.
fn write_doubts(doubts: Doubts, f: &mut fmt::Formatter<'_>) -> fmt::Result {
    let mut separator = "";
    for (name, _) in doubts.iter_names() {
        write!(f, "{separator}{name}")?;
        separator = " ";
    }
    match doubts.bits() & !Doubts::all().bits() {
        0 => Ok(()),
        unknown_bits => write!(f, "{separator}{unknown_bits:#x}"),
    }
}
