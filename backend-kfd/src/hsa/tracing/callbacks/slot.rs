//! Shares a library's single tracer callback with other profilers.
//!
//! HIP and roctx export only a setter, which stores its argument in a private variable. We locate that variable by
//! comparing the library's zero-initialized data before and after calling the setter. Its old value is the previous
//! profiler's callback, to which we forward every call. Reading it later shows whether a profiler has replaced our callback.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::ops::Range;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize};
use std::{mem, ptr, thread};

/// Takes a domain, an operation and the operation's data.
pub(super) type Callback = unsafe extern "C" fn(u32, u32, *mut c_void) -> c_int;
pub(super) type Setter = unsafe extern "C" fn(Callback);

/// The result of a callback that does not trace an operation, and has not written to its data.
pub(super) const NOT_TRACED: c_int = -1;

/// The value of `previous_callback` between the call of the setter and the end of the search.
const SEARCHING: usize = 1;
/// Maximum size of the searched data (16 MiB). HIP's is below 64 KiB.
const MAX_SEARCH_BYTES: usize = 16 << 20;
/// Maximum number of times that a call yields to the search. A child that was forked during it would wait for ever.
const MAX_YIELD_COUNT: usize = 100_000;

thread_local! {
    /// The arguments of the innermost call that this thread is forwarding.
    static FORWARDED_ARGUMENTS: Cell<Option<(u32, u32, *mut c_void)>> = const { Cell::new(None) };
}

pub(super) struct CallbackSlot {
    /// The library's variable. Null before [`register_callback`](Self::register_callback), and if the search failed.
    variable: AtomicPtr<AtomicUsize>,
    /// The address of our callback, or 0 before [`register_callback`](Self::register_callback).
    own_callback: AtomicUsize,
    /// The address of the other profiler's callback, or 0.
    previous_callback: AtomicUsize,
    /// Held while a thread changes the variable.
    is_locked: AtomicBool,
}

/// The result of [`CallbackSlot::restore_callback`].
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Takeover {
    /// The profiler that we already forward to has registered its callback again.
    Repeated,
    /// A new profiler has registered its callback, or the slot was cleared.
    New,
}

impl CallbackSlot {
    pub(super) const fn new() -> Self {
        Self {
            variable: AtomicPtr::new(ptr::null_mut()),
            own_callback: AtomicUsize::new(0),
            previous_callback: AtomicUsize::new(0),
            is_locked: AtomicBool::new(false),
        }
    }

    /// Registers `callback`. Returns `false` and does nothing if it has been called before.
    ///
    /// # Safety
    /// `setter` must belong to a library that is never unloaded, and `zeroed_data` must be mapped memory of it.
    pub(super) unsafe fn register_callback(
        &self,
        setter: Setter,
        zeroed_data: Range<usize>,
        callback: Callback,
    ) -> bool {
        if self.is_locked.swap(true, Acquire) {
            return false;
        }
        let is_first_call = !self.is_taken();
        if is_first_call {
            self.own_callback.store(callback as usize, Relaxed);
            self.previous_callback.store(SEARCHING, Release);
            // SAFETY: the caller guarantees the validity of `setter` and `zeroed_data`.
            let found = unsafe { find_variable(zeroed_data, callback as usize, || setter(callback)) };
            let (variable, previous_callback) = found.unwrap_or((ptr::null_mut(), 0));
            self.previous_callback.store(previous_callback, Release);
            self.variable.store(variable, Release);
        }
        self.is_locked.store(false, Release);
        is_first_call
    }

    /// Whether [`register_callback`](Self::register_callback) has been called.
    pub(super) fn is_taken(&self) -> bool {
        self.own_callback.load(Relaxed) != 0
    }

    /// Whether another profiler has a callback here, or the search failed so that this cannot be ruled out.
    pub(super) fn has_conflict(&self) -> bool {
        match self.previous_callback.load(Acquire) {
            0 => self.is_taken() && self.variable.load(Acquire).is_null(),
            SEARCHING => false,
            _ => true,
        }
    }

    /// Whether another profiler has replaced or cleared our callback.
    #[inline]
    pub(super) fn is_displaced(&self) -> bool {
        self.get_variable().is_some_and(|variable| variable.load(Relaxed) != self.own_callback.load(Relaxed))
    }

    /// Restores our callback, and forwards to the one that replaced it. `prepare` runs before our callback runs
    /// again. Returns `None` if the slot has our callback, or if another thread is restoring it.
    #[cold]
    pub(super) fn restore_callback(&self, prepare: impl FnOnce()) -> Option<Takeover> {
        let variable = self.get_variable()?;
        if self.is_locked.swap(true, Acquire) {
            return None;
        }
        let own_callback = self.own_callback.load(Relaxed);
        let old_callback = self.previous_callback.load(Relaxed);
        let mut takeover = None;
        if self.is_displaced() {
            prepare();
            let replaced = variable.try_update(AcqRel, Acquire, |current| {
                let new_callback = if current == own_callback { old_callback } else { current };
                self.previous_callback.store(new_callback, Release);
                Some(own_callback)
            });
            let is_repeated = old_callback != 0 && replaced == Ok(old_callback);
            takeover = Some(if is_repeated { Takeover::Repeated } else { Takeover::New });
        }
        self.is_locked.store(false, Release);
        takeover
    }

    /// Passes a call to the other profiler and returns its result, or [`NOT_TRACED`] if there is none.
    ///
    /// Returns `None` if this call is that profiler forwarding the same call back to us. The caller must ignore it.
    ///
    /// # Safety
    /// The arguments must be those of a running call of our callback.
    #[inline]
    pub(super) unsafe fn forward_call(&self, domain: u32, operation: u32, data: *mut c_void) -> Option<c_int> {
        if self.previous_callback.load(Acquire) == 0 {
            return Some(NOT_TRACED);
        }
        // SAFETY: the caller guarantees the validity of the arguments.
        unsafe { self.call_previous(domain, operation, data) }
    }

    #[cold]
    unsafe fn call_previous(&self, domain: u32, operation: u32, data: *mut c_void) -> Option<c_int> {
        let arguments = Some((domain, operation, data));
        if FORWARDED_ARGUMENTS.get() == arguments {
            return None;
        }
        for _ in 0..MAX_YIELD_COUNT {
            match self.previous_callback.load(Acquire) {
                0 => break,
                SEARCHING => thread::yield_now(),
                address => {
                    let outer_arguments = FORWARDED_ARGUMENTS.replace(arguments);
                    // SAFETY: the library would have called this function with these arguments.
                    let result = unsafe { mem::transmute::<usize, Callback>(address)(domain, operation, data) };
                    FORWARDED_ARGUMENTS.set(outer_arguments);
                    return Some(result);
                }
            }
        }
        Some(NOT_TRACED)
    }

    #[inline]
    fn get_variable(&self) -> Option<&AtomicUsize> {
        // SAFETY: a non-null pointer is an aligned word in a library that is never unloaded.
        unsafe { self.variable.load(Acquire).as_ref() }
    }
}

/// Runs `store`, and returns the word in `addresses` that it changed to `value`, with the old value. Returns `None`
/// unless there is exactly one such word.
///
/// # Safety
/// `addresses` must be mapped and writable.
unsafe fn find_variable(
    addresses: Range<usize>,
    value: usize,
    store: impl FnOnce(),
) -> Option<(*mut AtomicUsize, usize)> {
    let start = addresses.start.next_multiple_of(size_of::<usize>());
    let byte_count = if addresses.len() <= MAX_SEARCH_BYTES { addresses.end.saturating_sub(start) } else { 0 };
    let words = (0..byte_count / size_of::<usize>()).map(|index| (start as *mut AtomicUsize).wrapping_add(index));
    // SAFETY: each word is aligned and within `addresses`.
    let load = |word: *mut AtomicUsize| unsafe { (*word).load(Relaxed) };
    let old_values: Vec<_> = words.clone().map(load).collect();
    store();
    let mut changed = words.zip(old_values).filter(|&(word, old_value)| load(word) == value && old_value != value);
    let (first, second) = (changed.next(), changed.next());
    if second.is_none() { first } else { None }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_profiler_that_forwards_to_us_causes_no_recursion() {
        static VARIABLE: AtomicUsize = AtomicUsize::new(0);
        static SLOT: CallbackSlot = CallbackSlot::new();
        static CALL_COUNTS: [AtomicUsize; 2] = [const { AtomicUsize::new(0) }; 2];
        unsafe extern "C" fn set_callback(callback: Callback) {
            VARIABLE.store(callback as usize, Relaxed);
        }
        unsafe extern "C" fn own_callback(domain: u32, operation: u32, data: *mut c_void) -> c_int {
            // SAFETY: `other_callback` accepts any arguments.
            let Some(result) = (unsafe { SLOT.forward_call(domain, operation, data) }) else { return NOT_TRACED };
            CALL_COUNTS[0].fetch_add(1, Relaxed);
            result
        }
        unsafe extern "C" fn other_callback(domain: u32, operation: u32, data: *mut c_void) -> c_int {
            CALL_COUNTS[1].fetch_add(1, Relaxed);
            // SAFETY: `own_callback` accepts any arguments.
            unsafe { own_callback(domain, operation, data) };
            7
        }
        let address = VARIABLE.as_ptr() as usize;
        // SAFETY: the range is `VARIABLE`, which holds one of the two callbacks.
        unsafe {
            assert!(SLOT.register_callback(set_callback, address..address + size_of::<usize>(), own_callback));
            assert!(!SLOT.has_conflict() && !SLOT.is_displaced());
            for expected in [Takeover::New, Takeover::Repeated] {
                set_callback(other_callback);
                assert_eq!(SLOT.restore_callback(|| {}), Some(expected));
            }
            assert_eq!(mem::transmute::<usize, Callback>(VARIABLE.load(Relaxed))(3, 1, ptr::null_mut()), 7);
        }
        assert_eq!(CALL_COUNTS.each_ref().map(|count| count.load(Relaxed)), [1, 1]);
    }

    #[test]
    fn a_slot_that_cannot_be_located_counts_as_a_conflict() {
        unsafe extern "C" fn ignore_callback(_: Callback) {}
        unsafe extern "C" fn own_callback(_: u32, _: u32, _: *mut c_void) -> c_int {
            NOT_TRACED
        }
        let slot = CallbackSlot::new();
        // SAFETY: the range is empty.
        assert!(unsafe { slot.register_callback(ignore_callback, 0..0, own_callback) });
        assert!(slot.has_conflict() && !slot.is_displaced());
    }

    #[test]
    fn the_search_accepts_exactly_one_changed_word() {
        for (changed_indices, expected) in [(&[2][..], Some((2, 12))), (&[], None), (&[1, 2], None)] {
            // The word at index 3 has the value already.
            let words = [10, 11, 12, 99].map(AtomicUsize::new);
            let addresses = words.as_ptr_range();
            let store = || {
                for &index in changed_indices {
                    words[index].store(99, Relaxed);
                }
            };
            // SAFETY: the addresses are those of `words`.
            let found = unsafe { find_variable(addresses.start as usize..addresses.end as usize, 99, store) };
            assert_eq!(found, expected.map(|(index, value)| (ptr::from_ref(&words[index]).cast_mut(), value)));
        }
    }
}
