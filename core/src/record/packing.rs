//! The stored encoding of the fields of a record.
//!
//! Captures store it, so a number or a field order that is given to one of these macros never changes. A new field
//! goes at the end of its record, and its encoding of zero bytes is its default.

use crate::{
    Address, AddressRange, BlobId, CorrelationId, CounterId, DispatchId, EventMask, GpuId, KernelId, LabelId, Pid,
    QueueId, Text, Tid, Timestamp,
};

/// The maximum size of a record's fields, in bytes.
pub(super) const MAX_BODY_SIZE: usize = 94;

pub(super) struct Cursor<'a> {
    pub bytes: &'a mut [u8; MAX_BODY_SIZE],
    pub offset: usize,
}

impl Cursor<'_> {
    #[inline(always)]
    fn write_bytes(&mut self, bytes: &[u8]) {
        self.bytes[self.offset..][..bytes.len()].copy_from_slice(bytes);
        self.offset += bytes.len();
    }
}

/// Every implementation is inlined, which makes most offsets constants and removes their bounds checks.
pub(super) trait Packed: Sized {
    fn pack(&self, cursor: &mut Cursor<'_>);

    /// Removes a value from the front of `bytes`. Returns `None` if they are too few, or the value is unknown.
    fn unpack(bytes: &mut &[u8]) -> Option<Self>;
}

/// Implements `Packed` from one expression for each direction.
macro_rules! implement_packed {
    ($type:ty, |$value:ident, $cursor:ident| $pack:expr, |$bytes:ident| $unpack:expr $(, $($generics:tt)*)?) => {
        const _: () = {
            use $crate::record::packing::{Cursor, Packed};

            impl<$($($generics)*)?> Packed for $type {
                #[inline(always)]
                fn pack(&self, $cursor: &mut Cursor<'_>) {
                    let $value = self;
                    $pack
                }

                #[inline(always)]
                fn unpack($bytes: &mut &[u8]) -> Option<Self> {
                    Some($unpack)
                }
            }
        };
    };
}

/// Stores a struct as its fields, in the given order.
macro_rules! pack_struct {
    ($type:ident { $($field:ident)* }) => {
        $crate::record::packing::implement_packed!(
            $type,
            |value, cursor| { $(value.$field.pack(cursor);)* },
            |bytes| Self { $($field: Packed::unpack(bytes)?),* }
        );
    };
}

/// Stores an enum as a byte and the variant's fields. A record with any other byte is skipped as unknown.
macro_rules! pack_closed_enum {
    ($type:ident { $($code:literal $variant:ident $(($inner:ident))? $({ $($field:ident)* })?),* }) => {
        $crate::record::packing::implement_packed!(
            $type,
            |value, cursor| match value {
                $(Self::$variant $(($inner))? $({ $($field),* })? => {
                    u8::pack(&$code, cursor);
                    $($inner.pack(cursor);)?
                    $($($field.pack(cursor);)*)?
                })*
            },
            |bytes| match u8::unpack(bytes)? {
                $($code => {
                    $(let $inner = Packed::unpack(bytes)?;)?
                    Self::$variant $(($inner))? $({ $($field: Packed::unpack(bytes)?),* })?
                })*
                _ => return None,
            }
        );
    };
}

/// Stores an enum of unit variants as a byte. Any other byte is kept in its variant `Unknown(u8)`.
macro_rules! pack_open_enum {
    ($type:ident { $($code:literal $variant:ident),* }) => {
        impl $type {
            /// Returns the stored number.
            #[inline]
            pub const fn get_code(self) -> u8 {
                match self {
                    $(Self::$variant => $code,)*
                    Self::Unknown(code) => code,
                }
            }

            #[inline]
            const fn from_code(code: u8) -> Self {
                match code {
                    $($code => Self::$variant,)*
                    _ => Self::Unknown(code),
                }
            }
        }

        $crate::record::packing::implement_packed!(
            $type,
            |value, cursor| value.get_code().pack(cursor),
            |bytes| Self::from_code(u8::unpack(bytes)?)
        );
    };
}

/// Stores each of these tuple structs as its one field.
macro_rules! pack_newtypes {
    ($($type:ty)*) => {$(
        $crate::record::packing::implement_packed!(
            $type,
            |value, cursor| value.0.pack(cursor),
            |bytes| Self(Packed::unpack(bytes)?)
        );
    )*};
}

/// Stores a `bitflags` type as its bits, unknown ones included.
macro_rules! pack_flags {
    ($type:ty) => {
        $crate::record::packing::implement_packed!($type, |flags, cursor| flags.bits().pack(cursor), |bytes| {
            Self::from_bits_retain(Packed::unpack(bytes)?)
        });
    };
}

macro_rules! pack_numbers {
    ($($type:ty)*) => {$(
        implement_packed!($type, |number, cursor| cursor.write_bytes(&number.to_le_bytes()), |bytes| {
            let (number, remainder) = bytes.split_first_chunk()?;
            *bytes = remainder;
            Self::from_le_bytes(*number)
        });
    )*};
}

pub(super) use {implement_packed, pack_closed_enum, pack_flags, pack_newtypes, pack_open_enum, pack_struct};

pack_numbers!(u8 u16 u32 u64 i32 f64);
pack_newtypes!(Timestamp Address Pid Tid GpuId BlobId CorrelationId DispatchId KernelId QueueId LabelId CounterId);
pack_flags!(EventMask);
pack_struct!(AddressRange { start end });

implement_packed!(
    Option<T>,
    |option, cursor| {
        u8::from(option.is_some()).pack(cursor);
        if let Some(value) = option {
            value.pack(cursor);
        }
    },
    |bytes| match u8::unpack(bytes)? {
        0 => None,
        1 => Some(T::unpack(bytes)?),
        _ => return None,
    },
    T: Packed
);

implement_packed!(
    [T; N],
    |array, cursor| for item in array {
        item.pack(cursor);
    },
    |bytes| {
        let mut array = [T::default(); N];
        for item in &mut array {
            *item = T::unpack(bytes)?;
        }
        array
    },
    T: Packed + Copy + Default, const N: usize
);

implement_packed!(
    Text<N>,
    |text, cursor| {
        (text.as_bytes().len() as u8).pack(cursor);
        cursor.write_bytes(text.as_bytes());
    },
    |bytes| {
        let length = usize::from(u8::unpack(bytes)?);
        if length > N {
            return None;
        }
        Self::new(bytes.split_off(..length)?)
    },
    const N: usize
);
