//! Lists the shared libraries of this process.

use std::ffi::{CStr, OsStr, c_char, c_int, c_void};
use std::ops::{ControlFlow, Range};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Once;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::{Duration, Instant};
use std::{slice, thread};

use libc::dl_phdr_info;

const DT_NULL: usize = 0;
const DT_STRTAB: usize = 5;
const DT_SONAME: usize = 14;

/// The longest wait for [`IS_LIST_LOCKED`], whose holder may be the thread on which a signal handler calls `fork`.
const LOCK_TIMEOUT: Duration = Duration::from_millis(100);

/// The loader's count of loaded libraries when [`has_new_libraries`] last read it.
static LOAD_COUNT: AtomicU64 = AtomicU64::new(0);
/// Held during `dl_iterate_phdr` and during `fork`. glibc does not reset that function's lock in a child,
/// so a child forked during that call would hang in its next `dlopen`.
static IS_LIST_LOCKED: AtomicBool = AtomicBool::new(false);

pub(super) struct LoadedLibrary {
    pub path: PathBuf,
    /// The soname, or the file name of a library that has none.
    name: Vec<u8>,
    /// The addresses of the zero-initialized variables (`.bss`).
    pub zeroed_data: Range<usize>,
}

impl LoadedLibrary {
    /// Whether the name is `stem` and a suffix, as in `libamdhip64.so.7` or a wheel's `libamdhip64-1a2b3c4d.so`.
    pub(super) fn has_stem(&self, stem: &str) -> bool {
        matches!(self.name.strip_prefix(stem.as_bytes()), Some([b'.' | b'-', ..]))
    }

    /// # Safety
    /// `info` must be the argument of a running `dl_iterate_phdr` callback.
    unsafe fn read(info: &dl_phdr_info) -> Option<Self> {
        if info.dlpi_name.is_null() || info.dlpi_phdr.is_null() {
            return None;
        }
        // SAFETY: the loader passes a C string and `dlpi_phnum` program headers.
        let (path, headers) =
            unsafe { (CStr::from_ptr(info.dlpi_name), slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into())) };
        let path = Path::new(OsStr::from_bytes(path.to_bytes()));
        let mut library = Self { path: path.into(), name: path.file_name()?.as_bytes().into(), zeroed_data: 0..0 };
        let base = info.dlpi_addr as usize;
        for header in headers {
            let start = base.wrapping_add(header.p_vaddr as usize);
            if header.p_type == libc::PT_LOAD && header.p_flags & libc::PF_W != 0 {
                library.zeroed_data = start + header.p_filesz as usize..start + header.p_memsz as usize;
            }
            if header.p_type == libc::PT_DYNAMIC {
                // SAFETY: the dynamic section and its string table are mapped while the library is in the list.
                if let Some(soname) = unsafe { read_soname(start as _, base) } {
                    library.name = soname.to_bytes().into();
                }
            }
        }
        Some(library)
    }
}

/// # Safety
/// `entry` must be the dynamic section of a library that is loaded at `base`.
unsafe fn read_soname<'a>(mut entry: *const [usize; 2], base: usize) -> Option<&'a CStr> {
    let (mut strings, mut offset) = (None, None);
    // SAFETY: the section ends with `DT_NULL`, and `DT_SONAME` is an offset into the table at `DT_STRTAB`.
    unsafe {
        loop {
            match *entry {
                [DT_NULL, _] => return Some(CStr::from_ptr((strings? as *const c_char).add(offset?))),
                // glibc adds `base` to this entry, except in a read-only section such as the vDSO's.
                [DT_STRTAB, address] => strings = Some(if address < base { base + address } else { address }),
                [DT_SONAME, value] => offset = Some(value),
                _ => {}
            }
            entry = entry.add(1);
        }
    }
}

/// Returns the loaded libraries in the order of their loading.
pub(super) fn list_libraries() -> Vec<LoadedLibrary> {
    let mut libraries = Vec::new();
    register_fork_handlers();
    lock_list();
    visit_libraries(|info| {
        // SAFETY: this is the callback.
        libraries.extend(unsafe { LoadedLibrary::read(info) });
        ControlFlow::Continue(())
    });
    unlock_list();
    libraries
}

/// Whether a library was loaded since the previous call. Returns `false` while another thread checks or forks.
pub(super) fn has_new_libraries() -> bool {
    register_fork_handlers();
    if IS_LIST_LOCKED.swap(true, Acquire) {
        return false;
    }
    let mut load_count = 0;
    visit_libraries(|info| {
        load_count = info.dlpi_adds;
        ControlFlow::Break(())
    });
    let has_changed = LOAD_COUNT.swap(load_count, Relaxed) != load_count;
    unlock_list();
    has_changed
}

extern "C" fn lock_list() {
    let start = Instant::now();
    while IS_LIST_LOCKED.swap(true, Acquire) && start.elapsed() < LOCK_TIMEOUT {
        thread::yield_now();
    }
}

extern "C" fn unlock_list() {
    IS_LIST_LOCKED.store(false, Release);
}

fn register_fork_handlers() {
    static ONCE: Once = Once::new();
    // SAFETY: the handlers take no arguments, and this library is never unloaded.
    ONCE.call_once(|| unsafe {
        libc::pthread_atfork(Some(lock_list), Some(unlock_list), Some(unlock_list));
    });
}

fn visit_libraries<F: FnMut(&dl_phdr_info) -> ControlFlow<()>>(mut visit: F) {
    unsafe extern "C" fn call_visitor<F: FnMut(&dl_phdr_info) -> ControlFlow<()>>(
        info: *mut dl_phdr_info,
        _size: usize,
        visit: *mut c_void,
    ) -> c_int {
        // SAFETY: `visit` is the closure below, and `info` is valid during this call.
        unsafe { (*visit.cast::<F>())(&*info).is_break().into() }
    }
    // SAFETY: `visit` outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(call_visitor::<F>), (&raw mut visit).cast()) };
}
