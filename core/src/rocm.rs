//! The order in which ROCm installations are searched.
//!
//! The installations are `ROCM_PATH`, `/opt/rocm`, then `/opt/rocm-*` with the newest first. Each is followed by its
//! `core*` subdirectories, newest first. These functions access no files: the caller lists directories for them.
//!
//! ```
//! use std::{env, fs, path::Path};
//! use rocscope_core::rocm;
//!
//! let list_directory =
//!     |directory: &Path| fs::read_dir(directory).into_iter().flatten().flatten().map(|entry| entry.file_name());
//! let directories = rocm::list_library_directories(env::var_os(rocm::PATH_VARIABLE), list_directory);
//! assert!(directories.contains(&"/opt/rocm/lib".into()));
//! ```

use core::cmp::Reverse;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::vec::Vec;

/// The environment variable that names the preferred installation.
pub const PATH_VARIABLE: &str = "ROCM_PATH";

/// Lists the directories to search for ROCm's shared libraries, in order.
///
/// `rocm_path` is the value of [`PATH_VARIABLE`], and `list_directory` returns the names in a directory. An empty path
/// follows the entries for `rocm_path`: a file name joined to it is left to the system loader's search.
pub fn list_library_directories<I: IntoIterator<Item = OsString>>(
    rocm_path: Option<OsString>,
    list_directory: impl Fn(&Path) -> I,
) -> Vec<PathBuf> {
    let [preferred, standard] = list_installations(rocm_path, &list_directory);
    let mut directories: Vec<_> = preferred.iter().map(|root| root.join("lib")).collect();
    directories.push(PathBuf::new());
    directories.extend(standard.iter().map(|root| root.join("lib")));
    directories
}

/// Lists the directories to search for rocprofiler-sdk's counter definitions, in order. The last is under `/usr`.
///
/// The parameters are those of [`list_library_directories`].
pub fn list_data_directories<I: IntoIterator<Item = OsString>>(
    rocm_path: Option<OsString>,
    list_directory: impl Fn(&Path) -> I,
) -> Vec<PathBuf> {
    let mut roots = list_installations(rocm_path, &list_directory).concat();
    roots.push("/usr".into());
    roots.iter().map(|root| root.join("share/rocprofiler-sdk")).collect()
}

/// Returns the installations under `rocm_path`, and the other installations under `/opt`.
fn list_installations<I: IntoIterator<Item = OsString>>(
    rocm_path: Option<OsString>,
    list_directory: &impl Fn(&Path) -> I,
) -> [Vec<PathBuf>; 2] {
    let expand_root = |root: PathBuf| {
        let mut installations = list_newest_first(&root, "core", list_directory);
        installations.insert(0, root);
        installations
    };
    let preferred = match rocm_path {
        Some(path) if !path.is_empty() => expand_root(path.into()),
        _ => Vec::new(),
    };
    let mut standard = expand_root("/opt/rocm".into());
    for root in list_newest_first(Path::new("/opt"), "rocm-", list_directory) {
        standard.extend(expand_root(root));
    }
    standard.retain(|root| !preferred.contains(root));
    [preferred, standard]
}

/// Returns the entries of `parent` whose names start with `prefix`, by descending version (`rocm-10.0`, `rocm-7.2.0`).
fn list_newest_first<I: IntoIterator<Item = OsString>>(
    parent: &Path,
    prefix: &str,
    list_directory: &impl Fn(&Path) -> I,
) -> Vec<PathBuf> {
    let mut entries = Vec::new();
    for name in list_directory(parent) {
        if let Some(suffix) = name.to_str().and_then(|name| name.strip_prefix(prefix)) {
            let version: Vec<u32> = suffix.split(['-', '.']).filter_map(|part| part.parse().ok()).collect();
            entries.push(Reverse((version, parent.join(name))));
        }
    }
    entries.sort();
    entries.into_iter().map(|Reverse((_, path))| path).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn list_directory(directory: &Path) -> Vec<OsString> {
        let names: &[&str] = match directory.to_str().unwrap() {
            "/opt" => &["rocm-6.4.1", "rocm-10.0", "cuda-12", "rocm", "rocm-7.2.0"],
            "/opt/rocm" => &["core-7.9", "lib", "core-7.10"],
            "/home/rocm" => &["core"],
            _ => &[],
        };
        names.iter().map(OsString::from).collect()
    }

    #[test]
    fn libraries_are_searched_in_rocm_path_then_by_the_loader_then_newest_first() {
        let expected = [
            "/home/rocm/lib",
            "/home/rocm/core/lib",
            "",
            "/opt/rocm/lib",
            "/opt/rocm/core-7.10/lib",
            "/opt/rocm/core-7.9/lib",
            "/opt/rocm-10.0/lib",
            "/opt/rocm-7.2.0/lib",
            "/opt/rocm-6.4.1/lib",
        ];
        assert_eq!(list_library_directories(Some("/home/rocm".into()), list_directory), expected.map(PathBuf::from));
        assert_eq!(list_library_directories(Some("".into()), list_directory), expected.map(PathBuf::from)[2..]);
    }

    #[test]
    fn an_installation_is_listed_once_and_usr_is_last() {
        let roots = [
            "/opt/rocm-7.2.0",
            "/opt/rocm",
            "/opt/rocm/core-7.10",
            "/opt/rocm/core-7.9",
            "/opt/rocm-10.0",
            "/opt/rocm-6.4.1",
            "/usr",
        ];
        let expected = roots.map(|root| Path::new(root).join("share/rocprofiler-sdk"));
        assert_eq!(list_data_directories(Some("/opt/rocm-7.2.0".into()), list_directory), expected);
    }
}
