//! Detects the capacity of the driver's FIFOs, which no ioctl reports.
//!
//! A read of about 1,000 bytes indicates loss from a FIFO of 1,024 bytes, and none from a FIFO of 8,192. To distinguish
//! them, each GPU gets a probe: an additional FIFO that subscribes to every event and is not read. Once a stream has
//! delivered enough bytes to fill a small FIFO, the probe's length shows whether the capacity is larger. Until then the
//! small capacity is assumed, so that no loss goes unreported.

use rocscope_core::Version;
use rocscope_core::backend::{MAX_EVENT_BYTES, MAX_FIFO_BYTES};

const SMALL_FIFO_BYTES: usize = 1024;
/// Linux commit 623f1dd63b8a enlarged the FIFO before version 1.18, so version 1.17 exists with both capacities.
const FIRST_VERSION_WITH_LARGE_FIFO: Version = Version::new(1, 18, 0);

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Capacity {
    #[default]
    Unknown,
    Small,
    Large,
}

impl Capacity {
    pub(crate) fn to_bytes(self) -> usize {
        if self == Self::Large { MAX_FIFO_BYTES } else { SMALL_FIFO_BYTES }
    }

    pub(crate) fn update_from_version(&mut self, version: Version) {
        if version >= FIRST_VERSION_WITH_LARGE_FIFO {
            *self = Self::Large;
        }
    }

    /// One read of a FIFO returned `length` bytes.
    pub(crate) fn update_from_read(&mut self, length: usize) {
        if length > SMALL_FIFO_BYTES {
            *self = Self::Large;
        }
    }

    /// Whether to read the probe, given that a stream has delivered `stream_bytes` since the probe was last empty.
    pub(crate) fn should_read_probe(self, stream_bytes: usize) -> bool {
        self == Self::Unknown && stream_bytes + MAX_EVENT_BYTES >= SMALL_FIFO_BYTES
    }

    /// The driver tried to write at least `stream_bytes` to the probe, which contained `probe_bytes`.
    pub(crate) fn update_from_probe(&mut self, stream_bytes: usize, probe_bytes: usize) {
        if probe_bytes > SMALL_FIFO_BYTES {
            *self = Self::Large;
        } else if stream_bytes > SMALL_FIFO_BYTES {
            *self = Self::Small;
        }
    }
}
