//! Locates the third-party components and data that the ignored tests need. A missing one fails the test.

use std::env;
use std::path::{Path, PathBuf};

/// Returns the root directory of the repository.
pub fn get_repository_root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("CARGO_MANIFEST_DIR has a parent directory")
}

/// Returns `relative_path` within the directory `ROCSCOPE_REFERENCE_DATA`. Panics if the path does not exist.
pub fn get_reference_path(relative_path: &str) -> PathBuf {
    let root = env::var_os("ROCSCOPE_REFERENCE_DATA")
        .map_or_else(|| get_repository_root().join("../shared/data"), PathBuf::from);
    let path = root.join(relative_path);
    assert!(path.exists(), "{} does not exist: set ROCSCOPE_REFERENCE_DATA", path.display());
    path
}

/// Returns the path in the environment variable `variable`, which the scripts in `.ci` set when they install a
/// component. Panics if it is unset or the path does not exist.
pub fn get_installed_path(variable: &str) -> PathBuf {
    let path = PathBuf::from(env::var_os(variable).unwrap_or_else(|| panic!("{variable} is not set: see .ci/")));
    assert!(path.exists(), "{variable} is {}, which does not exist", path.display());
    path
}
