//! The name of a GPU's instruction set.

use core::fmt;
use core::str::FromStr;

use crate::{Error, ErrorKind};

values! {
    /// A GPU architecture, such as `gfx90a`.
    ///
    /// ```
    /// use rocscope_core::Arch;
    ///
    /// let mi210 = Arch::from_target_version(90010).unwrap();
    /// assert_eq!(mi210.to_string(), "gfx90a");
    /// assert_eq!("GFX90A:xnack+".parse(), Ok(mi210));
    /// assert_eq!("gfx1201".parse(), Ok(Arch { major: 12, minor: 0, step: 1 }));
    /// ```
    #[derive(PartialOrd, Ord)]
    pub struct Arch {
        /// The generation: 9 for CDNA, 10 and up for RDNA.
        pub major: u8,
        /// The minor version, which is the second-to-last digit of the name.
        pub minor: u8,
        /// The stepping, which is the last digit of the name.
        pub step: u8,
    }
}

impl Arch {
    /// Decodes sysfs's `gfx_target_version`, which is 0 for a CPU.
    pub const fn from_target_version(version: u64) -> Option<Self> {
        let (major, minor, step) = (version / 10_000, version / 100 % 100, version % 100);
        if major == 0 || major > 99 || minor > 15 || step > 15 {
            return None;
        }
        Some(Self { major: major as u8, minor: minor as u8, step: step as u8 })
    }

    /// The inverse of [`from_target_version`](Self::from_target_version).
    pub const fn to_target_version(self) -> u64 {
        self.major as u64 * 10_000 + self.minor as u64 * 100 + self.step as u64
    }
}

impl fmt::Display for Arch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        crate::text::write_padded(f, format_args!("gfx{}{:x}{:x}", self.major, self.minor, self.step))
    }
}

impl FromStr for Arch {
    type Err = Error;

    /// Ignores letter case, surrounding whitespace and target features such as `:xnack+`.
    fn from_str(name: &str) -> Result<Self, Error> {
        let parse_name = || {
            let (prefix, digits) = name.trim().split(':').next()?.split_at_checked(3)?;
            let mut digits = digits.chars();
            let step = digits.next_back()?.to_digit(16)? as u8;
            let minor = digits.next_back()?.to_digit(16)? as u8;
            let major = digits.as_str().parse().ok().filter(|major| (1..100).contains(major))?;
            if prefix.eq_ignore_ascii_case("gfx") { Some(Self { major, minor, step }) } else { None }
        };
        parse_name()
            .ok_or(Error::new(ErrorKind::InvalidArgument, "expected an architecture name such as gfx90a or gfx1100"))
    }
}
