//! Finds and loads ROCm's libraries. None is ever unloaded, because they start threads and register exit handlers.

use std::error::Error as _;
use std::ffi::{CStr, OsStr, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{env, fs, mem, ptr};

use libloading::os::unix;
use rocscope_core::{Error, ErrorKind, Result, rocm};

/// The versioned name is first, because an installation without the development files has only that name.
const RUNTIME_NAMES: [&str; 2] = ["libhsa-runtime64.so.1", "libhsa-runtime64.so"];
const AQLPROFILE_NAMES: [&str; 2] = ["libhsa-amd-aqlprofile64.so.1", "libhsa-amd-aqlprofile64.so"];

/// A loaded library.
#[derive(Debug)]
pub(crate) struct Library(unix::Library);

impl Library {
    /// Loads the HSA runtime. One that the program has loaded is preferred, because a process can have only one.
    pub(crate) fn load_runtime() -> Result<Self> {
        match Self::open_loaded(Path::new(RUNTIME_NAMES[0])) {
            Some(loaded) => Ok(loaded),
            None => Self::load_first_match("ROCSCOPE_HSA_RUNTIME", RUNTIME_NAMES, None),
        }
    }

    /// Opens and pins a library that the process has loaded already. `name` is its path or its soname.
    pub(crate) fn open_loaded(name: &Path) -> Option<Self> {
        Self::open(name, libc::RTLD_NOLOAD).ok()
    }

    /// Loads aqlprofile, preferably from the directory of the runtime that contains `runtime_function`.
    pub(crate) fn load_aqlprofile(runtime_function: *const c_void) -> Result<Self> {
        let runtime = find_library_path(runtime_function);
        Self::load_first_match("ROCSCOPE_AQLPROFILE", AQLPROFILE_NAMES, runtime.as_deref().and_then(Path::parent))
    }

    /// Returns the address of the function `name`, or null.
    pub(crate) fn find_symbol(&self, name: &str) -> *const c_void {
        // SAFETY: the address is not dereferenced here.
        unsafe { self.0.get::<*const c_void>(name) }.map_or(ptr::null(), |symbol| symbol.as_raw_ptr())
    }

    /// Loads the file in the environment `variable`, or else the first of `names` in the first directory that has one.
    fn load_first_match(variable: &str, names: [&str; 2], preferred_directory: Option<&Path>) -> Result<Self> {
        let mut failures = Vec::new();
        let mut error = Error::from(ErrorKind::NotLoaded).with_name(names[0]);
        for path in list_candidate_paths(variable, names, preferred_directory) {
            let cause = match Self::open(&path, 0) {
                Ok(library) => return Ok(library),
                Err(cause) => cause,
            };
            // The loader's message starts with the missing file, which may be a dependency of this library.
            let reason = cause.source().unwrap_or(&cause).to_string();
            if reason.starts_with(&format!("{}: cannot open", path.display())) {
                failures.push(path.display().to_string());
            } else {
                failures.push(format!("{} ({reason})", path.display()));
                if error.get_path().is_none() {
                    error = error.with_path(path).with_source(cause);
                }
            }
        }
        let paths = failures.join(", ");
        Err(error
            .with_message(format!("tried {paths}; set {} or {variable} to locate the library", rocm::PATH_VARIABLE)))
    }

    fn open(path: &Path, flags: i32) -> Result<Self, libloading::Error> {
        // SAFETY: the initializers of ROCm's libraries have no preconditions.
        unsafe { unix::Library::open(Some(path), libc::RTLD_NOW | libc::RTLD_NODELETE | flags) }.map(Self)
    }
}

/// Returns the paths to try, in order. For a path with no directory, the system's loader searches.
fn list_candidate_paths(variable: &str, names: [&str; 2], preferred_directory: Option<&Path>) -> Vec<PathBuf> {
    if let Some(path) = env::var_os(variable).filter(|path| !path.is_empty()) {
        return vec![path.into()];
    }
    let list_entries =
        |directory: &Path| fs::read_dir(directory).into_iter().flatten().flatten().map(|entry| entry.file_name());
    let mut directories = rocm::list_library_directories(env::var_os(rocm::PATH_VARIABLE), list_entries);
    if let Some(preferred) = preferred_directory {
        directories.retain(|directory| directory != preferred);
        directories.insert(0, preferred.into());
    }
    directories.iter().flat_map(|directory| names.map(|name| directory.join(name))).collect()
}

/// Returns the path of the library that contains `address`.
pub(crate) fn find_library_path(address: *const c_void) -> Option<PathBuf> {
    // SAFETY: `Dl_info` contains only pointers, for which zero is valid. `dladdr` accepts any address, and
    // `dli_fname` is a C string that is valid while the library is loaded.
    unsafe {
        let mut info: libc::Dl_info = mem::zeroed();
        if libc::dladdr(address, &mut info) == 0 || info.dli_fname.is_null() {
            return None;
        }
        Some(OsStr::from_bytes(CStr::from_ptr(info.dli_fname).to_bytes()).into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn load_error_lists_the_paths_and_keeps_the_file_that_failed() {
        let directory = tempfile::tempdir().unwrap();
        let invalid_path = directory.path().join("libnothing.so");
        fs::write(&invalid_path, "not a library").unwrap();
        let names = ["libnothing.so.1", "libnothing.so"];
        let error = Library::load_first_match("NO_VARIABLE", names, Some(directory.path())).unwrap_err();
        assert_eq!((error.kind(), error.get_name()), (ErrorKind::NotLoaded, Some("libnothing.so.1")));
        assert_eq!(error.get_path(), Some(&*invalid_path));
        assert!(error.source().unwrap().is::<libloading::Error>());
        let text = error.to_string();
        assert!(text.contains(&format!("tried {0}.1, {0} (", invalid_path.display())), "{text}");
        assert!(text.contains(", libnothing.so.1, ") && text.contains("/opt/rocm/lib/libnothing.so"), "{text}");
    }
}
