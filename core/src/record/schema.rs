//! The typed fields of records, from which tables are written.

use core::fmt::{self, Write};

use super::symbol_key::SymbolKey;
use crate::BlobId;

macro_rules! define_fields {
    ($($variant:ident $name:literal $field_type:ident,)*) => {
        /// A column of the table that holds every kind of record. Any field can be absent from a record.
        ///
        /// Fields are ordered as CSV's columns are. A new one goes at the end.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[non_exhaustive]
        pub enum Field {
            $(#[doc = concat!("`", $name, "`, of type [`FieldType::", stringify!($field_type), "`].")] $variant,)*
        }

        impl Field {
            /// Every field, in order, so that `ALL[field as usize]` is `field`.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// Returns the name of the column.
            #[inline]
            pub const fn get_name(self) -> &'static str {
                // An array expression would be rebuilt on the stack in each call.
                const NAMES: &[&str] = &[$($name),*];
                NAMES[self as usize]
            }

            /// Returns the type of the column's values.
            pub const fn get_type(self) -> FieldType {
                [$(FieldType::$field_type),*][self as usize]
            }
        }
    };
}

define_fields! {
    Host "host" Text,
    Kind "kind" Text,
    Operation "operation" Text,
    Start "start_ns" Unsigned,
    End "end_ns" Unsigned,
    Duration "duration_ns" Unsigned,
    Pid "pid" Unsigned,
    Gpu "gpu" Unsigned,
    Tid "tid" Unsigned,
    Name "name" Text,
    Phase "phase" Text,
    Address "address" Bits,
    Bytes "bytes" Unsigned,
    From "from" Text,
    To "to" Text,
    Trigger "trigger" Text,
    Prefetch "prefetch" Text,
    Preferred "preferred" Text,
    Error "error" Signed,
    Access "access" Text,
    Resolution "resolution" Text,
    Retries "retries" Unsigned,
    Count "count" Unsigned,
    Mask "mask" Bits,
    Id "id" Unsigned,
    Reason "reason" Text,
    Correlation "correlation_id" Unsigned,
    External "external_id" Unsigned,
    Parent "parent_id" Unsigned,
    Result "result" Unsigned,
    Arguments "arguments" Text,
    Dispatch "dispatch_id" Unsigned,
    Queue "queue" Unsigned,
    GridX "grid_x" Unsigned,
    GridY "grid_y" Unsigned,
    GridZ "grid_z" Unsigned,
    WorkgroupX "workgroup_x" Unsigned,
    WorkgroupY "workgroup_y" Unsigned,
    WorkgroupZ "workgroup_z" Unsigned,
    PrivateSegment "private_segment_bytes" Unsigned,
    GroupSegment "group_segment_bytes" Unsigned,
    Instance "instance" Unsigned,
    Value "value" Real,
    Doubts "doubts" Text,
    UserData "user_data" Unsigned,
    SourceAddress "source_address" Bits,
    DestinationAddress "destination_address" Bits,
}

/// The type of a [`Field`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum FieldType {
    /// A `u64`.
    Unsigned,
    /// An `i64`.
    Signed,
    /// An `f64`.
    Real,
    /// A `u64` that is an address or a mask, and is displayed in hexadecimal.
    Bits,
    /// A string.
    Text,
    /// A reference to data of variable length.
    Blob,
}

/// The value of one [`Field`] in one record.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Value<'a> {
    /// A value of [`FieldType::Unsigned`].
    Unsigned(u64),
    /// A value of [`FieldType::Signed`].
    Signed(i64),
    /// A value of [`FieldType::Real`].
    Real(f64),
    /// A value of [`FieldType::Bits`].
    Bits(u64),
    /// Text that rocscope defines. It is printable ASCII.
    Keyword(&'a str),
    /// Text from the program or the driver. It can contain control characters.
    Text(&'a str),
    /// Text that is the name of this symbol.
    Symbol(SymbolKey),
    /// A value of [`FieldType::Blob`].
    Blob(BlobId),
}

/// Receives the fields of a record. A closure of `(Field, Value)` is a visitor.
pub trait Visitor {
    /// Receives one field. The fields of a record arrive in ascending order.
    fn visit_field(&mut self, field: Field, value: Value<'_>);
}

impl<F: FnMut(Field, Value<'_>)> Visitor for F {
    #[inline(always)]
    fn visit_field(&mut self, field: Field, value: Value<'_>) {
        self(field, value);
    }
}

/// Shorthands for payloads. They are inlined so that a visitor's match on the value has no run-time cost.
pub(super) trait VisitorExtension: Visitor {
    #[inline(always)]
    fn visit_unsigned(&mut self, field: Field, value: impl Into<u64>) {
        self.visit_field(field, Value::Unsigned(value.into()));
    }

    #[inline(always)]
    fn visit_optional(&mut self, field: Field, value: Option<impl Into<u64>>) {
        if let Some(value) = value {
            self.visit_unsigned(field, value);
        }
    }

    #[inline(always)]
    fn visit_keyword(&mut self, field: Field, keyword: &str) {
        self.visit_field(field, Value::Keyword(keyword));
    }

    /// Visits the `name` of a known trigger, or else the `trigger` as it is displayed.
    #[inline(always)]
    fn visit_trigger(&mut self, name: Option<&str>, trigger: impl fmt::Display) {
        match name {
            Some(name) => self.visit_keyword(Field::Trigger, name),
            None => self.visit_formatted_keyword(Field::Trigger, trigger),
        }
    }

    #[inline(never)]
    fn visit_formatted_keyword(&mut self, field: Field, keyword: impl fmt::Display) {
        self.visit_keyword(field, &format_on_stack(keyword));
    }

    #[inline(never)]
    fn visit_text(&mut self, field: Field, text: impl fmt::Display) {
        self.visit_field(field, Value::Text(&format_on_stack(text)));
    }
}

impl<V: Visitor> VisitorExtension for V {}

/// The capacity is above the longest value, which is ten arguments of 19 bytes each.
fn format_on_stack(value: impl fmt::Display) -> heapless::String<256> {
    let mut text = heapless::String::new();
    let result = write!(text, "{value}");
    debug_assert!(result.is_ok(), "a field's text exceeds {} bytes", text.capacity());
    text
}
