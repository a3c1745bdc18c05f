//! The releases of ROCm that `install_runtimes` in `.ci/lib.sh` installs.

use std::env;
use std::path::PathBuf;

use crate::parts;

const REAL_AQLPROFILE_VARIABLE: &str = "ROCSCOPE_REAL_AQLPROFILE";

/// A release of the runtimes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Rocm {
    /// HSA 6.0.2.
    V6_0,
    /// HSA and HIP 6.3.3.
    V6_3,
    /// HSA, HIP, aqlprofile and roctx from Debian experimental, which has 7.2.4.
    V7_2,
}

impl Rocm {
    /// Every release.
    pub const ALL: [Self; 3] = [Self::V6_0, Self::V6_3, Self::V7_2];
    /// The releases that include HIP.
    pub const WITH_HIP: [Self; 2] = [Self::V6_3, Self::V7_2];

    /// Returns the directory that contains `lib` and `include`.
    pub fn get_prefix(self) -> PathBuf {
        parts::get_installed_path(match self {
            Self::V6_0 => "ROCSCOPE_ROCM_6_0",
            Self::V6_3 => "ROCSCOPE_ROCM_6_3",
            Self::V7_2 => "ROCSCOPE_ROCM_7_2",
        })
    }

    /// Returns the headers that programs are compiled with. Programs for 6.0.2 use those of 6.3.3.
    pub(super) fn get_include_directory(self) -> PathBuf {
        if self == Self::V6_0 { Self::V6_3 } else { self }.get_prefix().join("include")
    }

    /// Returns the ELF interpreter of the release's own C library, or `None` if it runs with the system's.
    pub(super) fn get_interpreter(self) -> Option<PathBuf> {
        if self == Self::V7_2 { Some(self.get_prefix().join("lib/ld-linux-x86-64.so.2")) } else { None }
    }

    /// Returns the release's own aqlprofile, or else the one in `ROCSCOPE_REAL_AQLPROFILE`. `None` means that tests
    /// use the stand-in in `tests/aqlprofile`.
    pub fn get_real_aqlprofile(self) -> Option<PathBuf> {
        if self == Self::V7_2 {
            return Some(self.get_prefix().join("lib/libhsa-amd-aqlprofile64.so.1"));
        }
        if env::var_os(REAL_AQLPROFILE_VARIABLE).is_some() {
            Some(parts::get_installed_path(REAL_AQLPROFILE_VARIABLE))
        } else {
            None
        }
    }
}

impl Default for Rocm {
    /// The release for tests that do not choose one: 7.2, or 6.3 if `ROCSCOPE_DEFAULT_ROCM` is `6.3`.
    fn default() -> Self {
        match env::var("ROCSCOPE_DEFAULT_ROCM").as_deref() {
            Ok("6.3") => Self::V6_3,
            Ok("7.2") | Err(_) => Self::V7_2,
            Ok(other) => panic!("ROCSCOPE_DEFAULT_ROCM is {other:?}, expected 6.3 or 7.2"),
        }
    }
}

/// The APIs that aqlprofile has. A real library is restricted to them through the environment.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Aqlprofile {
    /// The v1 and v2 APIs.
    V2,
    /// The v1 API only.
    V1,
    /// The v1 API without its read function. Only the stop packet copies the counter values to the output buffer.
    V1WithoutRead,
}

impl Aqlprofile {
    /// Every variant.
    pub const ALL: [Self; 3] = [Self::V2, Self::V1, Self::V1WithoutRead];
}
