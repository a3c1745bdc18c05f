//! The timestamps of records, and their conversion to other clocks.

integers! {
    /// Nanoseconds of `CLOCK_BOOTTIME`, the clock of the driver's events and of the runtime's dispatch times.
    ///
    /// Unlike `CLOCK_MONOTONIC` and Rust's `Instant`, it advances during a suspend. [`ClockOffsets`] converts it to
    /// other clocks.
    Timestamp(u64) = "{}";
}

impl Timestamp {
    /// Returns the nanoseconds from `earlier` to `self`, or 0 if `earlier` is after `self`.
    pub const fn since(self, earlier: Self) -> u64 {
        self.0.saturating_sub(earlier.0)
    }
}

values! {
    /// The offsets from a [`Timestamp`] to other clocks. A suspend or a clock adjustment changes them.
    ///
    /// ```
    /// use rocscope_core::{ClockOffsets, Timestamp};
    ///
    /// let offsets = ClockOffsets { monotonic_ns: -5, realtime_ns: 1_000 };
    /// assert_eq!(offsets.monotonic(Timestamp(20)), 15);
    /// assert_eq!(offsets.realtime(Timestamp(20)), 1_020);
    /// ```
    #[derive(Default)]
    pub struct ClockOffsets {
        /// `CLOCK_MONOTONIC` minus `CLOCK_BOOTTIME`.
        pub monotonic_ns: i64,
        /// `CLOCK_REALTIME` minus `CLOCK_BOOTTIME`.
        pub realtime_ns: i64,
    }
}

impl ClockOffsets {
    /// Converts `time` to nanoseconds of `CLOCK_MONOTONIC`.
    pub const fn monotonic(self, time: Timestamp) -> u64 {
        time.0.saturating_add_signed(self.monotonic_ns)
    }

    /// Converts `time` to nanoseconds since the Unix epoch.
    pub const fn realtime(self, time: Timestamp) -> u64 {
        time.0.saturating_add_signed(self.realtime_ns)
    }
}
