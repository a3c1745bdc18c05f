//! Copies between the memory of hosts and GPUs.

use super::migration::Location;
use super::packing::pack_struct;
use super::payload::{Class, Keys, Payload};
use super::runtime::{Correlation, Thread};
use super::schema::{Field, Value, Visitor, VisitorExtension};
use crate::{Address, Timestamp};

values! {
    /// A completed memory copy that the program requested from the runtime. No backend produces it yet.
    pub struct MemoryCopy {
        /// The time at which the copy started on the device.
        pub start: Timestamp,
        /// The time at which it completed.
        pub end: Timestamp,
        /// The submitting thread.
        pub thread: Thread,
        /// The ids of the call that submitted it.
        pub correlation: Correlation,
        /// The source memory, or [`Location::Unset`] if that is unknown.
        pub from: Location,
        /// The destination memory, or [`Location::Unset`] if that is unknown.
        pub to: Location,
        /// The size.
        pub bytes: u64,
        /// The first address that was read.
        pub source_address: Address,
        /// The first address that was written.
        pub destination_address: Address,
    }
}

pack_struct!(MemoryCopy { start end thread correlation bytes source_address destination_address from to });

impl Payload for MemoryCopy {
    const CLASS: Class = Class::Span;
    const OPERATION_NAMES: &[&str] = &[
        "MEMORY_COPY_NONE",
        "MEMORY_COPY_HOST_TO_HOST",
        "MEMORY_COPY_HOST_TO_DEVICE",
        "MEMORY_COPY_DEVICE_TO_HOST",
        "MEMORY_COPY_DEVICE_TO_DEVICE",
    ];
    const DETAILS: &[Field] = &[
        Field::Tid,
        Field::Bytes,
        Field::From,
        Field::To,
        Field::Correlation,
        Field::External,
        Field::SourceAddress,
        Field::DestinationAddress,
    ];

    #[inline]
    fn get_timestamps_mut(&mut self) -> [Option<&mut Timestamp>; 2] {
        [Some(&mut self.start), Some(&mut self.end)]
    }

    #[inline]
    fn get_keys(&self) -> Keys {
        let operation = match (self.from, self.to) {
            (Location::Unset, _) | (_, Location::Unset) => 0,
            (Location::System, Location::System) => 1,
            (Location::System, Location::Gpu(_)) => 2,
            (Location::Gpu(_), Location::System) => 3,
            (Location::Gpu(_), Location::Gpu(_)) => 4,
        };
        let gpu = self.to.gpu().or(self.from.gpu());
        Keys { pid: Some(self.thread.pid), gpu, operation: Some(operation), symbol: None }
    }

    #[inline]
    fn visit_details(&self, visitor: &mut impl Visitor) {
        visitor.visit_unsigned(Field::Tid, self.thread.tid.0);
        visitor.visit_unsigned(Field::Bytes, self.bytes);
        self.from.visit_as(Field::From, visitor);
        self.to.visit_as(Field::To, visitor);
        self.correlation.visit_ids(visitor);
        visitor.visit_field(Field::SourceAddress, Value::Bits(self.source_address.0));
        visitor.visit_field(Field::DestinationAddress, Value::Bits(self.destination_address.0));
    }
}
