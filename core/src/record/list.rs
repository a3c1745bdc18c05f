//! The macro that generates `Record`, `Kind` and `Kinds` from the list of payloads.

/// Each entry is `TAG Variant(Payload)`, and in braces its kinds: the variant of `Kind`, the flag of `Kinds`, the name,
/// and the number in rocprofiler-sdk, if any. A payload with several kinds has a pattern for each.
macro_rules! define_records {
    ($($tag:literal $variant:ident($payload:ident) {
        $($kind:ident $flag:ident $name:literal $($sdk_number:literal)? $({ $field:ident: $pattern:pat })?),*
    })*) => {
        /// An event, a span, a measurement or a loss. Every record is 96 bytes and `Copy`.
        ///
        /// ```
        /// use rocscope_core::record::{Eviction, EvictionTrigger};
        /// use rocscope_core::{GpuId, Kind, Pid, Record, Timestamp};
        ///
        /// let (start, end, trigger) = (Timestamp(100), Timestamp(350), EvictionTrigger::TTM);
        /// let record = Record::from(Eviction { start, end, pid: Pid(7), gpu: GpuId(9), trigger, retries: 0 });
        /// assert_eq!((record.kind(), record.operation(), record.value()), (Kind::Eviction, Some(2), Some(1)));
        /// assert_eq!(record.times(), Some((start, end)));
        /// ```
        #[derive(Debug, Clone, Copy, PartialEq)]
        #[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize), serde(rename_all = "snake_case"))]
        #[repr(u8)] // A separate discriminant is faster to match than a niche in a field.
        #[non_exhaustive]
        pub enum Record {
            $(#[doc = concat!("See [`", stringify!($payload), "`].")] $variant($payload),)*
        }

        const _: () = assert!(size_of::<Record>() <= 96);

        $(
            const _: () = assert!(matches!($tag, 1..0x80), "a tag has 7 bits, and zeroed memory is no record");

            impl From<$payload> for Record {
                #[inline]
                fn from(payload: $payload) -> Self {
                    Self::$variant(payload)
                }
            }
        )*

        values! {
            /// A kind of [`Record`].
            ///
            /// ```
            /// use rocscope_core::Kind;
            ///
            /// assert_eq!(Kind::Eviction.name(), "KFD_QUEUE");
            /// assert_eq!(Kind::Eviction.sdk_number(), Some(31));
            /// assert_eq!(Kind::Eviction.operation_name(2), Some("ROCPROFILER_KFD_QUEUE_EVICT_TTM"));
            /// ```
            #[derive(PartialOrd, Ord)]
            #[cfg_attr(feature = "serde", serde(rename_all = "snake_case"))]
            #[non_exhaustive]
            pub enum Kind {
                $($(#[doc = concat!("`", $name, "`. Its payload is [`", stringify!($payload), "`].")] $kind,)*)*
            }
        }

        bitflags::bitflags! {
            /// A set of [`Kind`]s.
            #[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
            #[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
            pub struct Kinds: u64 {
                $($(#[doc = concat!("[`Kind::", stringify!($kind), "`].")] const $flag = 1 << Kind::$kind as u32;)*)*
            }
        }

        impl Kind {
            /// Every kind.
            pub const ALL: &[Self] = &[$($(Self::$kind,)*)*];

            /// Returns the name, which is rocprofiler-sdk's if that has the kind.
            pub const fn name(self) -> &'static str {
                match self {
                    $($(Self::$kind => $name,)*)*
                }
            }

            /// Returns the number of the kind among rocprofiler-sdk's buffer kinds.
            pub const fn sdk_number(self) -> Option<u32> {
                match self {
                    $($(Self::$kind => [$($sdk_number)?].first().copied(),)*)*
                }
            }

            /// Returns the class of the kind's records.
            #[inline]
            pub const fn get_class(self) -> Class {
                match self {
                    $($(Self::$kind)|* => $payload::CLASS,)*
                }
            }

            /// Returns the names of the operations, by number. Those of API calls come from the backend.
            pub const fn operation_names(self) -> &'static [&'static str] {
                match self {
                    $($(Self::$kind)|* => $payload::OPERATION_NAMES,)*
                }
            }

            const fn get_details(self) -> &'static [Field] {
                match self {
                    $($(Self::$kind)|* => $payload::DETAILS,)*
                }
            }
        }

        impl Record {
            /// Returns the kind.
            #[inline]
            pub const fn kind(&self) -> Kind {
                match self {
                    $($(Self::$variant($payload { $($field: $pattern,)? .. }) => Kind::$kind,)*)*
                }
            }

            /// Returns the start and the end for modification. An instant has only a start.
            #[inline]
            pub fn get_timestamps_mut(&mut self) -> [Option<&mut crate::Timestamp>; 2] {
                match self {
                    $(Self::$variant(payload) => payload.get_timestamps_mut(),)*
                }
            }

            /// Visits the fields that are particular to the kind, which are those after [`Field::Gpu`].
            #[inline]
            pub fn visit_details(&self, visitor: &mut impl Visitor) {
                match self {
                    $(Self::$variant(payload) => payload.visit_details(visitor),)*
                }
            }

            /// Applies `select` to the keys within each arm, so that the unused ones are not computed.
            #[inline(always)]
            fn select_key<T>(&self, select: impl FnOnce(payload::Keys) -> T) -> T {
                match self {
                    $(Self::$variant(payload) => select(payload.get_keys()),)*
                }
            }

            /// Returns the start and the end, which are equal for an instant.
            #[inline]
            pub fn times(&self) -> Option<(crate::Timestamp, crate::Timestamp)> {
                match *self {
                    $(Self::$variant(mut payload) => match payload.get_timestamps_mut() {
                        [Some(start), Some(end)] => Some((*start, *end)),
                        [Some(time), None] => Some((*time, *time)),
                        [None, _] => None,
                    },)*
                }
            }

            /// Packs the fields, and returns the tag.
            #[inline(always)]
            fn pack_body(&self, cursor: &mut packing::Cursor<'_>) -> u8 {
                match self {
                    $(Self::$variant(payload) => {
                        packing::Packed::pack(payload, cursor);
                        $tag
                    })*
                }
            }

            #[inline(always)]
            #[deny(unreachable_patterns, reason = "two payloads must not share a tag")]
            fn unpack_body(tag: u8, bytes: &mut &[u8]) -> Option<Self> {
                match tag {
                    $($tag => Some(Self::$variant(packing::Packed::unpack(bytes)?)),)*
                    _ => None,
                }
            }
        }
    };
}
pub(super) use define_records;
