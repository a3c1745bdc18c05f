//! Validates the runtime's API tables, and installs a wrapper in each slot.

use std::ffi::c_void;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::Relaxed;
use std::{mem, ptr};

use rocscope_core::record::Api;
use rocscope_core::tracing::{Function, Parameter, Scalar};
use rocscope_core::{Error, ErrorKind, Result};

use super::functions::list_functions;

const U8: Scalar = Scalar::Unsigned(1);
const U16: Scalar = Scalar::Unsigned(2);
const U32: Scalar = Scalar::Unsigned(4);
const U64: Scalar = Scalar::Unsigned(8);
const I32: Scalar = Scalar::Signed(4);
const I64: Scalar = Scalar::Signed(8);
const HANDLE: Scalar = Scalar::Handle;
const CHARS: Scalar = Scalar::Chars;
const OPAQUE: Scalar = Scalar::Opaque;
/// The result type `void`.
const VOID: Scalar = Scalar::Opaque;

const CORE_SLOT_COUNT: usize = Slot::hsa_amd_coherency_get_type as usize;
/// Number of slots in AMD's extension table in ROCm 6.0.
const MIN_AMD_SLOT_COUNT: usize = 67;

/// The runtime's own functions.
static ORIGINAL: [AtomicPtr<c_void>; ENTRIES.len()] = [const { AtomicPtr::new(ptr::null_mut()) }; ENTRIES.len()];
/// What each wrapper calls: the runtime's own function, or our replacement for it.
static NEXT: [AtomicPtr<c_void>; ENTRIES.len()] = [const { AtomicPtr::new(ptr::null_mut()) }; ENTRIES.len()];

pub(super) struct Entry {
    pub function: Function,
    pub result: Scalar,
}

macro_rules! declare_slots {
    ($($name:ident($($parameter:ident: $type_name:literal $scalar:ident),*) -> $result:ident;)*) => {
        #[derive(Debug, Clone, Copy)]
        #[allow(non_camel_case_types, reason = "the names of the C functions")]
        pub(super) enum Slot {
            $($name,)*
        }

        pub(super) static ENTRIES: [Entry; [$(Slot::$name),*].len()] = [$(Entry {
            function: Function {
                name: stringify!($name),
                parameters: &[$(Parameter { name: stringify!($parameter), type_name: $type_name, scalar: $scalar }),*],
            },
            result: $result,
        },)*];
    };
}

list_functions!(declare_slots);

impl Slot {
    pub(super) const fn get_api(self) -> Api {
        if (self as usize) < CORE_SLOT_COUNT { Api::Hsa } else { Api::HsaAmd }
    }

    /// Returns the slot's index within its table.
    pub(super) const fn get_operation(self) -> u32 {
        (if (self as usize) < CORE_SLOT_COUNT { self as usize } else { self as usize - CORE_SLOT_COUNT }) as u32
    }

    #[inline]
    pub(super) fn get_next(self) -> *mut c_void {
        NEXT[self as usize].load(Relaxed)
    }

    /// Redirects this function to `replacement`, from the next [`Tables::install_functions`].
    pub(super) fn replace_function(self, replacement: *mut c_void) {
        NEXT[self as usize].store(replacement, Relaxed);
    }

    /// Returns the runtime's own function.
    ///
    /// # Safety
    /// `F` must be its type, and [`Tables::read`] must have been called.
    #[inline]
    pub(super) unsafe fn get_original<F: Copy>(self) -> F {
        // SAFETY: the caller guarantees the type.
        unsafe { get_original(self as usize) }
    }
}

/// Returns the runtime's own function in the slot with this `index`.
///
/// # Safety
/// `F` is its type, and the tables have been read.
#[inline]
pub(super) unsafe fn get_original<F: Copy>(index: usize) -> F {
    const { assert!(size_of::<F>() == size_of::<*mut c_void>()) };
    // SAFETY: the caller guarantees the type.
    unsafe { mem::transmute_copy(&ORIGINAL[index].load(Relaxed)) }
}

/// Replaces each slot's function with `$function`, which is generic over the slot's index.
macro_rules! replace_slots {
    ($function:ident: $($name:ident)*) => {{
        use $crate::hsa::tracing::table::Slot;
        $(Slot::$name.replace_function($function::<{ Slot::$name as usize }> as _);)*
    }};
}
pub(super) use replace_slots;

/// Returns the function that each slot's wrapper calls, in the order of the slots.
pub(super) fn list_next_functions() -> [*mut c_void; ENTRIES.len()] {
    NEXT.each_ref().map(|function| function.load(Relaxed))
}

/// Returns the functions of the table of `api`. HIP has no table.
pub(super) fn get_entries(api: Api) -> &'static [Entry] {
    match api {
        Api::Hsa => &ENTRIES[..CORE_SLOT_COUNT],
        Api::HsaAmd => &ENTRIES[CORE_SLOT_COUNT..],
        _ => &[],
    }
}

/// Returns the runtime's own function with this `name`, or null.
pub(super) fn find_original(name: &str) -> *const c_void {
    let index = ENTRIES.iter().position(|entry| entry.function.name == name);
    index.map_or(ptr::null(), |index| ORIGINAL[index].load(Relaxed))
}

/// `ApiTableVersion`, which every table begins with.
#[repr(C)]
struct Header {
    major: u32,
    /// `minor_id` in the header.
    size_bytes: u32,
    step: u32,
    reserved: u32,
}

/// The known slots of the core table and of AMD's extension table, after their versions and sizes have been checked.
pub(super) struct Tables<'a> {
    slots: [&'a mut [*mut c_void]; 2],
    /// Whether AMD's table has functions that are newer than [`ENTRIES`].
    pub has_unknown_slots: bool,
}

impl Tables<'_> {
    /// Validates the tables, and stores the runtime's functions.
    ///
    /// # Safety
    /// `root` is the `HsaApiTable` that the runtime has passed to `OnLoad`, which has not returned.
    pub(super) unsafe fn read(root: *mut c_void) -> Result<Self> {
        // SAFETY: the root's first two slots point to the core table and to AMD's.
        let (core, amd) = unsafe {
            let root = get_slots(root, 2..=3, 2)?;
            (get_slots(root[0], 2..=2, CORE_SLOT_COUNT)?, get_slots(root[1], 2..=2, MIN_AMD_SLOT_COUNT)?)
        };
        let amd_slot_count = amd.len().min(ENTRIES.len() - CORE_SLOT_COUNT);
        let has_unknown_slots = amd.len() > amd_slot_count;
        let tables = [&mut core[..CORE_SLOT_COUNT], &mut amd[..amd_slot_count]];
        let functions = tables.iter().flat_map(|table| table.iter().copied()).chain(std::iter::repeat(ptr::null_mut()));
        for (index, function) in functions.take(ENTRIES.len()).enumerate() {
            ORIGINAL[index].store(function, Relaxed);
            NEXT[index].store(function, Relaxed);
        }
        Ok(Self { slots: tables, has_unknown_slots })
    }

    /// `functions` is in the order of the slots.
    pub(super) fn install_functions(self, functions: &[*mut c_void]) {
        for (slot, &function) in self.slots.into_iter().flatten().zip(functions) {
            if !slot.is_null() {
                *slot = function;
            }
        }
    }
}

/// Returns the slots of `table`. Fails if it has fewer than `min_count`, or another major version.
///
/// # Safety
/// `table` must be null or a table with a correct header, which nothing else accesses for `'a`.
unsafe fn get_slots<'a>(
    table: *mut c_void,
    major_versions: std::ops::RangeInclusive<u32>,
    min_count: usize,
) -> Result<&'a mut [*mut c_void]> {
    let error = Error::new(ErrorKind::IncompatibleRuntime, "the runtime passed a null API table");
    let table = table.cast::<Header>();
    // SAFETY: the caller guarantees the validity of the header.
    let &Header { major, size_bytes, .. } = unsafe { table.as_ref() }.ok_or(error)?;
    let slot_count = (size_bytes as usize).saturating_sub(size_of::<Header>()) / size_of::<*mut c_void>();
    if !major_versions.contains(&major) || slot_count < min_count {
        let message = format!(
            "an API table has version {major} and {slot_count} entries, and tracing needs those of ROCm 6.0 or later"
        );
        return Err(Error::from(ErrorKind::IncompatibleRuntime).with_message(message));
    }
    // SAFETY: the header's size covers these slots.
    Ok(unsafe { std::slice::from_raw_parts_mut(table.add(1).cast(), slot_count) })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn create_table(major: u64, slots: usize) -> Vec<u64> {
        [major | (16 + 8 * slots as u64) << 32, 0].into_iter().chain(std::iter::repeat_n(0, slots)).collect()
    }

    fn count_slots(
        root_major: u64,
        (core_major, core): (u64, usize),
        (amd_major, amd): (u64, usize),
    ) -> Result<([usize; 2], bool)> {
        let mut root = create_table(root_major, 4);
        let mut core = create_table(core_major, core);
        let mut amd = create_table(amd_major, amd);
        root[2] = core.as_mut_ptr() as u64;
        root[3] = amd.as_mut_ptr() as u64;
        // SAFETY: the three tables are as their headers say.
        unsafe { Tables::read(root.as_mut_ptr().cast()) }
            .map(|tables| (tables.slots.map(|slots| slots.len()), tables.has_unknown_slots))
    }

    #[test]
    fn tables_are_accepted_or_rejected_by_version_and_size() {
        assert_eq!(count_slots(2, (2, 125), (2, 67)), Ok(([125, 67], false)), "ROCm 6.0");
        assert_eq!(count_slots(3, (2, 125), (2, 93)), Ok(([125, 91], true)), "unknown slots must be excluded");
        for result in
            [count_slots(1, (1, 125), (1, 48)), count_slots(4, (2, 125), (2, 71)), count_slots(3, (2, 124), (2, 71))]
        {
            assert_eq!(result.unwrap_err().kind(), ErrorKind::IncompatibleRuntime);
        }
    }
}
