//! Virtual addresses, address ranges and the page size.

integers! {
    /// A virtual address in bytes.
    Address(u64) = "{:#x}";
}

values! {
    /// The half-open range of addresses from `start` to `end`.
    #[derive(PartialOrd, Ord)]
    pub struct AddressRange {
        /// The first address.
        pub start: Address,
        /// One past the last address.
        pub end: Address,
    }
}

impl AddressRange {
    /// Returns the length in bytes.
    pub const fn bytes(self) -> u64 {
        self.end.0.saturating_sub(self.start.0)
    }
}

/// The kernel's page size, which is the unit of the addresses and lengths in the driver's lines.
///
/// ```
/// use rocscope_core::PageSize;
///
/// assert_eq!(PageSize::default().bytes(), 4096);
/// assert_eq!(PageSize::new(65536).map(PageSize::shift), Ok(16));
/// assert!(PageSize::new(5000).is_err());
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize), serde(try_from = "u64", into = "u64"))]
pub struct PageSize {
    shift: u8,
}

impl PageSize {
    /// 4 KiB, as on x86-64.
    pub const DEFAULT: Self = Self { shift: 12 };

    /// Creates a page size. Fails unless `bytes` is a power of two of at most 1 GiB.
    pub const fn new(bytes: u64) -> crate::Result<Self> {
        if bytes.is_power_of_two() && bytes <= 1 << 30 {
            Ok(Self { shift: bytes.trailing_zeros() as u8 })
        } else {
            Err(crate::Error::new(
                crate::ErrorKind::InvalidArgument,
                "the page size must be a power of two of at most 1 GiB",
            ))
        }
    }

    /// Returns the size in bytes.
    pub const fn bytes(self) -> u64 {
        1 << self.shift
    }

    /// Returns the base-2 logarithm of the size.
    pub const fn shift(self) -> u32 {
        self.shift as u32
    }
}

impl Default for PageSize {
    fn default() -> Self {
        Self::DEFAULT
    }
}

impl TryFrom<u64> for PageSize {
    type Error = crate::Error;

    fn try_from(bytes: u64) -> crate::Result<Self> {
        Self::new(bytes)
    }
}

impl From<PageSize> for u64 {
    fn from(size: PageSize) -> Self {
        size.bytes()
    }
}
