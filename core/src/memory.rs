//! Static storage, for use with no allocator.

use spin::mutex::{SpinMutex, SpinMutexGuard};

use crate::{Error, ErrorKind, Result};

/// Returns the only mutable reference to `storage`, by leaking its lock. A second call is `Conflict`.
pub(crate) fn claim_storage<T>(storage: &'static SpinMutex<T>) -> Result<&'static mut T> {
    let guard = storage.try_lock().ok_or(Error::new(ErrorKind::Conflict, "the static `storage` was already used"))?;
    Ok(SpinMutexGuard::leak(guard))
}
