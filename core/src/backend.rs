//! The interface between the core and a machine. A backend passes on raw data and does not interpret it.
//!
//! | Trait | Gives a [`Profiler`](crate::Profiler) |
//! |---|---|
//! | [`Backend`] | The agents and the clock. Every backend implements it |
//! | [`EventSource`] | The driver's events |
//! | [`Wait`] | Sleeping until there are events |
//! | [`CounterDevice`](crate::counters::CounterDevice) | Device counting |
//! | [`RuntimeHooks`](crate::tracing::RuntimeHooks) | Tracing and dispatch counting |
//!
//! The traits take `&self`, because a profiler is shared between threads. Each is also implemented for references,
//! boxes and `Arc`s, so `Box<dyn EventSource + Send + Sync>` is a backend chosen at run time.

use core::fmt;
use core::ops::Deref;
use core::time::Duration;

use crate::{Agent, ClockOffsets, EventMask, Family, GpuId, PageSize, Result, Timestamp};

/// Maximum capacity of a driver's FIFO, and so the minimum length of the buffer that [`EventSource::read`] receives.
pub const MAX_FIFO_BYTES: usize = 8192;
/// The driver's `KFD_SMI_EVENT_MSG_SIZE`: the maximum length of one event's line. A FIFO with fewer free bytes may have
/// dropped an event.
pub const MAX_EVENT_BYTES: usize = 96;

values! {
    /// The version of a driver's interface, a runtime or this library.
    #[derive(PartialOrd, Ord)]
    pub struct Version {
        /// Incremented by incompatible changes.
        pub major: u32,
        /// Incremented by compatible additions.
        pub minor: u32,
        /// Incremented by bug fixes.
        pub patch: u32,
    }

    /// The result of one [`EventSource::read`].
    pub struct Chunk {
        /// The stream that was read.
        pub stream: StreamId,
        /// The number of bytes written to the buffer. They may end in the middle of a line.
        pub len: usize,
        /// The capacity of the stream's FIFO in bytes, if it drops events when full. Each read must then empty it.
        pub capacity: Option<usize>,
    }
}

integers! {
    /// One FIFO of events. The core numbers them from 0, and reuses a number only after closing it.
    StreamId(u16) = "{}";
}

bitflags::bitflags! {
    /// The features that a backend supports on this machine.
    #[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
    #[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
    pub struct Capabilities: u32 {
        /// VM faults, throttling and resets.
        const HEALTH_EVENTS = 1 << 0;
        /// Migrations, page faults, unmaps and evictions.
        const MEMORY_EVENTS = 1 << 1;
        /// Events of other processes.
        const ALL_PROCESSES = 1 << 2;
        /// Hardware counters.
        const COUNTERS = 1 << 3;
        /// API calls and kernel dispatches.
        const TRACING = 1 << 4;
    }
}

/// A machine: its agents and its clock.
pub trait Backend {
    /// Returns the CPUs and GPUs, in the order of their nodes. The list must not change.
    fn agents(&self) -> &[Agent];

    /// Returns the current time.
    fn now(&self) -> Timestamp;

    /// Returns the features that this backend supports on this machine.
    fn capabilities(&self) -> Capabilities;

    /// Returns the offsets from [`now`](Self::now) to the other clocks.
    fn clock_offsets(&self) -> ClockOffsets {
        ClockOffsets::default()
    }

    /// Returns the unit of the addresses in the driver's lines.
    fn page_size(&self) -> PageSize {
        PageSize::DEFAULT
    }

    /// Returns the version of the driver's interface, once it is known.
    fn driver_version(&self) -> Option<Version> {
        None
    }

    /// Returns whether the machine is simulated, so that its recordings are marked as such.
    fn is_simulated(&self) -> bool {
        false
    }
}

/// The source of a tracer's timestamps. Every [`Backend`] is one; runtime hooks that have no backend implement it.
pub trait Clock {
    /// Returns the current time, as [`Backend::now`] does.
    fn get_timestamp(&self) -> Timestamp;
}

impl<B: Backend + ?Sized> Clock for B {
    #[inline]
    fn get_timestamp(&self) -> Timestamp {
        self.now()
    }
}

/// A backend with streams of the driver's event lines.
pub trait EventSource: Backend {
    /// Opens `stream` for the events of `gpu` in `mask`, which is not empty.
    fn open(&self, stream: StreamId, gpu: GpuId, mask: EventMask) -> Result<()>;

    /// Replaces the mask of `stream`. The events that are already in its FIFO stay there.
    fn set_mask(&self, stream: StreamId, mask: EventMask) -> Result<()>;

    /// Closes `stream`, and discards its unread events.
    fn close(&self, stream: StreamId);

    /// Reads one stream that has bytes, without blocking, in round-robin order. Returns `None` if all are empty.
    ///
    /// `buffer` holds at least [`MAX_FIFO_BYTES`]. A [`Chunk`] of length 0 means that its stream has failed permanently.
    fn read(&self, buffer: &mut [u8]) -> Result<Option<Chunk>>;

    /// Returns the maximum number of streams on each GPU. With fewer than four, families share a stream.
    fn streams_per_gpu(&self) -> usize {
        Family::ALL.len()
    }
}

/// An [`EventSource`] that a thread can sleep on.
pub trait Wait: EventSource {
    /// Sleeps until a stream has bytes, `timeout` expires or [`wake`](Self::wake) is called. It may return early.
    fn wait(&self, timeout: Option<Duration>) -> Result<()>;

    /// Interrupts the current [`wait`](Self::wait) or, if there is none, the next.
    fn wake(&self);
}

impl<P: Deref<Target: Backend>> Backend for P {
    fn agents(&self) -> &[Agent] {
        (**self).agents()
    }

    #[inline]
    fn now(&self) -> Timestamp {
        (**self).now()
    }

    fn capabilities(&self) -> Capabilities {
        (**self).capabilities()
    }

    fn is_simulated(&self) -> bool {
        (**self).is_simulated()
    }

    fn clock_offsets(&self) -> ClockOffsets {
        (**self).clock_offsets()
    }

    fn page_size(&self) -> PageSize {
        (**self).page_size()
    }

    fn driver_version(&self) -> Option<Version> {
        (**self).driver_version()
    }
}

impl<P: Deref<Target: EventSource>> EventSource for P {
    fn open(&self, stream: StreamId, gpu: GpuId, mask: EventMask) -> Result<()> {
        (**self).open(stream, gpu, mask)
    }

    fn set_mask(&self, stream: StreamId, mask: EventMask) -> Result<()> {
        (**self).set_mask(stream, mask)
    }

    fn close(&self, stream: StreamId) {
        (**self).close(stream);
    }

    fn read(&self, buffer: &mut [u8]) -> Result<Option<Chunk>> {
        (**self).read(buffer)
    }

    fn streams_per_gpu(&self) -> usize {
        (**self).streams_per_gpu()
    }
}

impl<P: Deref<Target: Wait>> Wait for P {
    fn wait(&self, timeout: Option<Duration>) -> Result<()> {
        (**self).wait(timeout)
    }

    fn wake(&self) {
        (**self).wake();
    }
}

impl Version {
    /// The version of this library.
    #[doc(alias = "get_version")]
    pub const LIBRARY: Self = Self::new(
        parse_number(env!("CARGO_PKG_VERSION_MAJOR")),
        parse_number(env!("CARGO_PKG_VERSION_MINOR")),
        parse_number(env!("CARGO_PKG_VERSION_PATCH")),
    );

    /// Creates a version from its parts.
    pub const fn new(major: u32, minor: u32, patch: u32) -> Self {
        Self { major, minor, patch }
    }
}

const fn parse_number(text: &str) -> u32 {
    let Ok(number) = u32::from_str_radix(text, 10) else { panic!("`text` is not a decimal number") };
    number
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}.{}", self.major, self.minor, self.patch)
    }
}
