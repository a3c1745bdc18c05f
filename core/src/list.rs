//! A list that is on the heap or, with no allocator, in storage of a fixed capacity.

#[cfg(feature = "alloc")]
use alloc::vec::Vec;
use core::marker::PhantomData;
use core::ops::{Deref, DerefMut};

use heapless::VecView;

/// A list of `T` in the fixed-capacity storage `S`, or on the heap. It dereferences to a slice.
#[derive(Debug, Clone)]
pub(crate) enum List<T, S> {
    Fixed(S, PhantomData<T>),
    #[cfg(feature = "alloc")]
    Heap(Vec<T>),
}

/// A list whose length never changes.
pub(crate) type SliceList<T> = List<T, &'static mut [T]>;
/// A list that can grow, in storage that the caller owns.
pub(crate) type BorrowedList<'s, T> = List<T, &'s mut VecView<T>>;
/// A list that can grow, and holds up to `CAPACITY` items inline.
pub(crate) type InlineList<T, const CAPACITY: usize> = List<T, heapless::Vec<T, CAPACITY>>;

/// The fixed-capacity storage of a [`List`].
pub(crate) trait Storage<T> {
    fn as_slice(&self) -> &[T];
    fn as_mut_slice(&mut self) -> &mut [T];
}

/// Storage whose length can change.
pub(crate) trait GrowableStorage<T>: Storage<T> {
    fn as_vector(&self) -> &VecView<T>;
    fn as_mut_vector(&mut self) -> &mut VecView<T>;
}

impl<T, S> List<T, S> {
    /// A list of the items that `storage` holds.
    pub(crate) fn from_storage(storage: S) -> Self {
        Self::Fixed(storage, PhantomData)
    }
}

impl<T, S: GrowableStorage<T>> List<T, S> {
    /// Appends `item`, or returns it if the fixed storage is full or the allocation fails.
    pub(crate) fn push(&mut self, item: T) -> Result<(), T> {
        match self {
            Self::Fixed(storage, _) => storage.as_mut_vector().push(item),
            #[cfg(feature = "alloc")]
            Self::Heap(items) => {
                if items.try_reserve(1).is_err() {
                    return Err(item);
                }
                items.push(item);
                Ok(())
            }
        }
    }

    pub(crate) fn remove(&mut self, index: usize) -> T {
        match self {
            Self::Fixed(storage, _) => storage.as_mut_vector().remove(index),
            #[cfg(feature = "alloc")]
            Self::Heap(items) => items.remove(index),
        }
    }

    pub(crate) fn truncate(&mut self, len: usize) {
        match self {
            Self::Fixed(storage, _) => storage.as_mut_vector().truncate(len),
            #[cfg(feature = "alloc")]
            Self::Heap(items) => items.truncate(len),
        }
    }

    /// The maximum length, which is `usize::MAX` on the heap.
    pub(crate) fn capacity(&self) -> usize {
        match self {
            Self::Fixed(storage, _) => storage.as_vector().capacity(),
            #[cfg(feature = "alloc")]
            Self::Heap(_) => usize::MAX,
        }
    }
}

/// An empty list on the heap.
#[cfg(feature = "alloc")]
impl<T, S> Default for List<T, S> {
    fn default() -> Self {
        Self::Heap(Vec::new())
    }
}

#[cfg(not(feature = "alloc"))]
impl<T, const CAPACITY: usize> Default for InlineList<T, CAPACITY> {
    fn default() -> Self {
        Self::from_storage(heapless::Vec::new())
    }
}

#[cfg(not(feature = "alloc"))]
impl<T> Default for SliceList<T> {
    fn default() -> Self {
        Self::from_storage(&mut [])
    }
}

#[cfg(feature = "alloc")]
impl<T, S> From<Vec<T>> for List<T, S> {
    fn from(items: Vec<T>) -> Self {
        Self::Heap(items)
    }
}

impl<T, S: Storage<T>> Deref for List<T, S> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        match self {
            Self::Fixed(storage, _) => storage.as_slice(),
            #[cfg(feature = "alloc")]
            Self::Heap(items) => items,
        }
    }
}

impl<T, S: Storage<T>> DerefMut for List<T, S> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [T] {
        match self {
            Self::Fixed(storage, _) => storage.as_mut_slice(),
            #[cfg(feature = "alloc")]
            Self::Heap(items) => items,
        }
    }
}

impl<T, S: Storage<T>> AsMut<[T]> for List<T, S> {
    #[inline]
    fn as_mut(&mut self) -> &mut [T] {
        self
    }
}

impl<T> Storage<T> for &mut [T] {
    #[inline]
    fn as_slice(&self) -> &[T] {
        self
    }

    #[inline]
    fn as_mut_slice(&mut self) -> &mut [T] {
        self
    }
}

impl<T> Storage<T> for &mut VecView<T> {
    #[inline]
    fn as_slice(&self) -> &[T] {
        self
    }

    #[inline]
    fn as_mut_slice(&mut self) -> &mut [T] {
        self
    }
}

impl<T> GrowableStorage<T> for &mut VecView<T> {
    fn as_vector(&self) -> &VecView<T> {
        self
    }

    fn as_mut_vector(&mut self) -> &mut VecView<T> {
        self
    }
}

impl<T, const CAPACITY: usize> Storage<T> for heapless::Vec<T, CAPACITY> {
    #[inline]
    fn as_slice(&self) -> &[T] {
        self
    }

    #[inline]
    fn as_mut_slice(&mut self) -> &mut [T] {
        self
    }
}

impl<T, const CAPACITY: usize> GrowableStorage<T> for heapless::Vec<T, CAPACITY> {
    fn as_vector(&self) -> &VecView<T> {
        self
    }

    fn as_mut_vector(&mut self) -> &mut VecView<T> {
        self
    }
}
