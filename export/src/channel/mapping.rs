//! The memory mappings of a channel.

use std::fs::File;
use std::marker::PhantomData;
use std::ops::Deref;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::{array, io, process, ptr};

use bytemuck::Zeroable;
use rustix::fs::{MemfdFlags, SealFlags};
use rustix::mm::{self, Advice, MapFlags, ProtFlags};
use rustix::process::{Resource, getrlimit};

use super::layout::{CONTROL_BYTES, Control, RING_COUNT, SLOT_BYTES, Slot, get_mapping_bytes, list_ring_capacities};

const READ_WRITE: ProtFlags = ProtFlags::READ.union(ProtFlags::WRITE);

/// The shared memory of a channel. A forked child does not inherit it, and may only drop its copy of this value.
#[derive(Debug)]
pub(super) struct SharedMapping {
    address: *mut u8,
    ring_capacity: u64,
    owner_pid: u32,
}

// SAFETY: the memory is accessed through atomics, and through `write_slot`, whose callers exclude each other.
unsafe impl Send for SharedMapping {}
// SAFETY: as for `Send`.
unsafe impl Sync for SharedMapping {}

/// Creates a memfd of a valid size that cannot shrink, so that no access to its mapping raises SIGBUS.
pub(super) fn create_memory_file() -> io::Result<File> {
    // A size above RLIMIT_FSIZE raises SIGXFSZ, for a memfd too.
    let size_limit = getrlimit(Resource::Fsize).current.unwrap_or(u64::MAX);
    let Some(size) = list_ring_capacities().map(get_mapping_bytes).find(|&size| size <= size_limit) else {
        let message = format!("the file size limit of {size_limit} bytes is too low for the shared memory");
        return Err(io::Error::new(io::ErrorKind::FileTooLarge, message));
    };
    let flags = MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING;
    let file = File::from(rustix::fs::memfd_create(c"rocscope-records", flags)?);
    file.set_len(size)?;
    rustix::fs::fcntl_add_seals(&file, SealFlags::SHRINK | SealFlags::GROW | SealFlags::SEAL)?;
    Ok(file)
}

impl SharedMapping {
    /// Maps `file`, after checking its seals and its size.
    pub(super) fn map_file(file: &File) -> io::Result<Self> {
        if !rustix::fs::fcntl_get_seals(file).is_ok_and(|seals| seals.contains(SealFlags::SHRINK)) {
            return Err(io::Error::new(io::ErrorKind::InvalidData, "the shared memory lacks the seal F_SEAL_SHRINK"));
        }
        let size = file.metadata()?.len();
        let Some(ring_capacity) = list_ring_capacities().find(|&capacity| get_mapping_bytes(capacity) == size) else {
            let message = format!("the shared memory has an invalid size of {size} bytes");
            return Err(io::Error::new(io::ErrorKind::InvalidData, message));
        };
        // SAFETY: the kernel chooses an unused address.
        let address = unsafe { mm::mmap(ptr::null_mut(), size as usize, READ_WRITE, MapFlags::SHARED, file, 0) }?;
        let mapping = Self { address: address.cast(), ring_capacity, owner_pid: process::id() };
        for advice in [Advice::LinuxDontFork, Advice::LinuxDontDump] {
            // SAFETY: the range is that of the new mapping, and neither advice changes its contents.
            unsafe { mm::madvise(address, size as usize, advice) }?;
        }
        Ok(mapping)
    }

    #[inline]
    pub(super) fn get_ring_capacity(&self) -> u64 {
        self.ring_capacity
    }

    #[inline]
    pub(super) fn get_control(&self) -> &Control {
        // SAFETY: the mapping starts with a `Control`, which consists of atomics that are valid with any bits.
        unsafe { &*self.address.cast() }
    }

    /// Copies a slot. The result is arbitrary if another process writes the slot at the same time.
    #[inline]
    pub(super) fn read_slot(&self, ring_index: usize, position: u64) -> Slot {
        const WORD_COUNT: usize = SLOT_BYTES / size_of::<u64>();
        // SAFETY: the slot is inside the mapping and aligned to 8 bytes, and atomics are valid with any bits.
        let words = unsafe { &*self.get_slot_address(ring_index, position).cast::<[AtomicU64; WORD_COUNT]>() };
        bytemuck::cast::<[u64; WORD_COUNT], _>(array::from_fn(|index| words[index].load(Relaxed)))
    }

    /// Lets `fill` write a slot in place.
    ///
    /// # Safety
    /// No other thread of this process accesses the slot through this mapping during the call.
    #[inline]
    pub(super) unsafe fn write_slot(&self, ring_index: usize, position: u64, fill: impl FnOnce(&mut Slot)) {
        // SAFETY: the slot is inside the mapping, and the caller guarantees exclusive access.
        fill(unsafe { &mut *self.get_slot_address(ring_index, position) });
    }

    #[inline]
    fn get_slot_address(&self, ring_index: usize, position: u64) -> *mut Slot {
        assert!(ring_index < RING_COUNT);
        let slot_index = ring_index as u64 * self.ring_capacity + (position & (self.ring_capacity - 1));
        self.address.wrapping_add(CONTROL_BYTES + slot_index as usize * SLOT_BYTES).cast()
    }
}

impl Drop for SharedMapping {
    fn drop(&mut self) {
        // In a forked child the range is unmapped, or belongs to another mapping.
        if process::id() == self.owner_pid {
            // SAFETY: the range is this value's mapping, and no reference into it outlives `self`.
            _ = unsafe { mm::munmap(self.address.cast(), get_mapping_bytes(self.ring_capacity) as usize) };
        }
    }
}

/// A zeroed `T` whose pages are allocated on first use, and which is zeroed again in a forked child.
pub(super) struct WipeOnFork<T> {
    address: *mut T,
    value: PhantomData<T>,
}

// SAFETY: it owns its `T`, as a `Box` does.
unsafe impl<T: Send> Send for WipeOnFork<T> {}
// SAFETY: it gives only shared references to its `T`.
unsafe impl<T: Sync> Sync for WipeOnFork<T> {}

impl<T: Zeroable> WipeOnFork<T> {
    pub(super) fn new() -> io::Result<Self> {
        // SAFETY: the kernel chooses an unused address.
        let address = unsafe { mm::mmap_anonymous(ptr::null_mut(), size_of::<T>(), READ_WRITE, MapFlags::PRIVATE) }?;
        let memory = Self { address: address.cast(), value: PhantomData };
        // SAFETY: the range is that of the new mapping, and zeroes are a valid `T`.
        unsafe {
            mm::madvise(address, size_of::<T>(), Advice::LinuxWipeOnFork)?;
            // It fails on a kernel without transparent huge pages, where it is not needed.
            _ = mm::madvise(address, size_of::<T>(), Advice::LinuxNoHugepage);
        }
        Ok(memory)
    }
}

impl<T> Deref for WipeOnFork<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        // SAFETY: the mapping is aligned to a page and holds a `T`, which started as zeroes.
        unsafe { &*self.address }
    }
}

impl<T> Drop for WipeOnFork<T> {
    fn drop(&mut self) {
        // SAFETY: the range is this value's mapping, and no reference into it outlives `self`.
        _ = unsafe { mm::munmap(self.address.cast(), size_of::<T>()) };
    }
}
