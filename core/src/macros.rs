/// Declares plain values: `Copy`, comparable, hashable and, with the feature, serializable.
macro_rules! values {
    ($($item:item)*) => {$(
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
        #[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
        $item
    )*};
}

/// Declares integers that are distinct types. Each is displayed and serialized as its number.
macro_rules! integers {
    ($($(#[$meta:meta])* $name:ident($int:ty) = $format:literal;)*) => {$(
        $(#[$meta])*
        #[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize), serde(transparent))]
        pub struct $name(pub $int);

        impl core::fmt::Display for $name {
            fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
                $crate::text::write_padded(f, format_args!($format, self.0))
            }
        }
    )*};
}

/// Declares a wire constant whose known values have names, and whose unknown values are kept.
macro_rules! open_constants {
    ($(#[$meta:meta])* $name:ident { $($(#[$doc:meta])* $constant:ident = $value:literal, $text:literal;)* }) => {
        $(#[$meta])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize), serde(transparent))]
        pub struct $name(pub u32);

        impl $name {
            $($(#[$doc])* pub const $constant: Self = Self($value);)*

            /// Every value that has a name.
            pub const KNOWN: &[Self] = &[$(Self::$constant),*];

            /// Returns rocprofiler-sdk's operation number, which is the value if that is known.
            #[inline]
            pub(crate) const fn get_operation(self) -> Option<u32> {
                if self.name().is_some() { Some(self.0) } else { None }
            }

            /// Returns the name, or `None` for a value from a newer driver.
            pub const fn name(self) -> Option<&'static str> {
                match self.0 {
                    $($value => Some($text),)*
                    _ => None,
                }
            }
        }

        impl core::fmt::Display for $name {
            fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
                match self.name() {
                    Some(name) => f.pad(name),
                    None => $crate::text::write_padded(f, format_args!("trigger {}", self.0)),
                }
            }
        }
    };
}
