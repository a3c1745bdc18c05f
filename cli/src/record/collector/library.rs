//! Copies the injected library into memory while the command starts.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;

use crate::record::process::take_write_lease;

/// The size of the part that is written last, so that the loader rejects an incomplete file.
const ELF_HEADER_BYTES: usize = 64;

/// The bytes of the injected library, and the file in memory that the command's processes open.
pub(super) struct Library<'a> {
    pub(super) bytes: &'a [u8],
    pub(super) file: &'a File,
}

impl Library<'_> {
    /// Fills the file, and calls `announce` as soon as other processes may open it.
    ///
    /// With a lease, that is before the copy: an early `open` then waits until the lease ends.
    pub(super) fn publish_file(&self, announce: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
        // The descriptor of `memfd_create` cannot take a write lease on every kernel.
        let leased_file = File::options().write(true).open(format!("/proc/self/fd/{}", self.file.as_raw_fd()))?;
        if take_write_lease(&leased_file).is_ok() {
            announce()?;
            self.copy_bytes()
        } else {
            self.copy_bytes()?;
            announce()
        }
    }

    fn copy_bytes(&self) -> io::Result<()> {
        let (header, body) = self.bytes.split_at(ELF_HEADER_BYTES.min(self.bytes.len()));
        self.file.write_all_at(body, header.len() as u64)?;
        self.file.write_all_at(header, 0)
    }
}
