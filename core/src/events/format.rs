//! Formats records as the lines that a driver writes.

use core::fmt;
use core::ops::Deref;

use super::id::EventId;
use super::line_buffer::MAX_LINE_BYTES;
use crate::record::{Access, FaultPhase, Location, MigrationPhase, Phase, QueuePhase, Resolution};
use crate::{AddressRange, PageSize, Pid, Record, Timestamp};

values! {
    /// The differences between the line formats of driver versions. Only formatting needs a dialect: the parser accepts
    /// all of them.
    pub struct Dialect {
        /// The suffix after the GPU ID in the line of a successful queue restore.
        pub restore: RestoreSuffix,
        /// Whether the end of a migration has an error code.
        pub error_codes: bool,
        /// Whether a reset has a cause.
        pub reset_causes: bool,
        /// The event ID of the dropped-event count: 14 in AMD's headers, and 12 in one driver patch.
        pub dropped_id: EventId,
    }

    /// The suffix after the GPU ID in the line of a successful queue restore.
    #[cfg_attr(feature = "serde", serde(rename_all = "snake_case"))]
    pub enum RestoreSuffix {
        /// No suffix.
        Bare,
        /// A space and `0`.
        Zero,
        /// A space and a NUL byte.
        Nul,
    }
}

impl Dialect {
    /// Linux 6.1.
    pub const LINUX_6_1: Self = Self {
        restore: RestoreSuffix::Bare,
        error_codes: false,
        reset_causes: false,
        dropped_id: EventId::DROPPED_EVENTS,
    };
    /// Linux 6.12.
    pub const LINUX_6_12: Self = Self { restore: RestoreSuffix::Zero, reset_causes: true, ..Self::LINUX_6_1 };
    /// The driver that AMD ships with ROCm.
    pub const AMD: Self = Self { restore: RestoreSuffix::Nul, error_codes: true, ..Self::LINUX_6_12 };
    /// The dialects of known drivers.
    pub const ALL: [Self; 3] = [Self::LINUX_6_1, Self::LINUX_6_12, Self::AMD];

    /// Formats an event as a line. For an unknown or malformed line, returns its stored text. Returns `None` for spans
    /// and all other records.
    ///
    /// Addresses are rounded down to `page_size`. In a dialect with error codes, an absent error code is written as 0.
    ///
    /// ```
    /// use rocscope_core::events::Dialect;
    /// use rocscope_core::record::{QueueEvent, QueuePhase};
    /// use rocscope_core::{GpuId, PageSize, Pid, Timestamp};
    ///
    /// let event = QueueEvent { time: Timestamp(9), pid: Pid(42), gpu: GpuId(0xb3a7), phase: QueuePhase::Restored };
    /// let line = Dialect::LINUX_6_12.format(&event.into(), PageSize::DEFAULT).unwrap();
    /// assert_eq!(&*line, b"a 9 -42 b3a7 0\n");
    /// ```
    pub fn format(self, record: &Record, page_size: PageSize) -> Option<FormattedLine> {
        let mut line = FormattedLine { id: EventId::NONE, bytes: [0; MAX_LINE_BYTES], len: 0 };
        match *record {
            Record::MigrationEvent(event) => {
                let is_start = matches!(event.phase, MigrationPhase::Start { .. });
                line.push_timed_prefix(
                    if is_start { EventId::MIGRATE_START } else { EventId::MIGRATE_END },
                    event.time,
                    event.pid,
                );
                line.push_range(event.range, page_size).push_locations(event.from, b"->", event.to);
                if let MigrationPhase::Start { prefetch, preferred } = event.phase {
                    line.push_locations(prefetch, b":", preferred);
                }
                line.push_decimal(event.trigger.0);
                if self.error_codes
                    && let MigrationPhase::End { error } = event.phase
                {
                    let code = error.unwrap_or(0);
                    line.push_bytes(if code < 0 { b" -" } else { b" " }).push_decimal(code.unsigned_abs());
                }
            }
            Record::FaultEvent(event) => {
                let (id, letter) = match event.phase {
                    FaultPhase::Start(Access::Read) => (EventId::PAGE_FAULT_START, b"R"),
                    FaultPhase::Start(Access::Write) => (EventId::PAGE_FAULT_START, b"W"),
                    FaultPhase::End(Resolution::Migrated) => (EventId::PAGE_FAULT_END, b"M"),
                    FaultPhase::End(Resolution::Updated) => (EventId::PAGE_FAULT_END, b"U"),
                };
                line.push_timed_prefix(id, event.time, event.pid);
                line.push_page(event.address.0 >> page_size.shift(), event.gpu.0.into()).push_bytes(letter);
            }
            Record::QueueEvent(event) => {
                let is_start = matches!(event.phase, QueuePhase::Evicted(_));
                line.push_timed_prefix(
                    if is_start { EventId::QUEUE_EVICTION } else { EventId::QUEUE_RESTORE },
                    event.time,
                    event.pid,
                );
                line.push_hex(event.gpu.0);
                match (event.phase, self.restore) {
                    (QueuePhase::Evicted(trigger), _) => line.push_bytes(b" ").push_decimal(trigger.0),
                    (QueuePhase::Rescheduled, _) => line.push_bytes(b" R"),
                    (QueuePhase::Restored, RestoreSuffix::Bare) => &mut line,
                    (QueuePhase::Restored, RestoreSuffix::Zero) => line.push_bytes(b" 0"),
                    (QueuePhase::Restored, RestoreSuffix::Nul) => line.push_bytes(b" \0"),
                };
            }
            Record::Unmap(unmap) => {
                line.push_timed_prefix(EventId::UNMAP_FROM_GPU, unmap.time, unmap.pid);
                line.push_range(unmap.range, page_size)
                    .push_hex(unmap.gpu.0)
                    .push_bytes(b" ")
                    .push_decimal(unmap.trigger.0);
            }
            Record::Dropped(dropped) => {
                line.push_timed_prefix(self.dropped_id, dropped.time, dropped.pid).push_decimal(dropped.count);
            }
            Record::VmFault(fault) => {
                line.push_id(EventId::VM_FAULT)
                    .push_hex(fault.tid.0)
                    .push_bytes(b":")
                    .push_bytes(fault.task.as_bytes());
            }
            Record::Throttle(throttle) => {
                line.push_id(EventId::THERMAL_THROTTLE)
                    .push_hex(throttle.reasons)
                    .push_bytes(b":")
                    .push_hex(throttle.count);
            }
            Record::Reset(reset) => {
                line.push_id(if reset.phase == Phase::Start { EventId::PRE_RESET } else { EventId::POST_RESET });
                line.push_hex(reset.sequence);
                if self.reset_causes {
                    line.push_bytes(b" ").push_bytes(reset.cause.as_bytes());
                }
            }
            Record::Process(process) => {
                line.push_id(if process.phase == Phase::Start { EventId::PROCESS_START } else { EventId::PROCESS_END });
                line.push_hex(process.pid.0).push_bytes(b" ").push_bytes(process.task.as_bytes());
            }
            Record::UnknownLine(unknown) => {
                line.id = EventId(unknown.id);
                line.push_bytes(unknown.text.as_bytes());
            }
            Record::MalformedLine(malformed) => {
                line.push_bytes(malformed.text.as_bytes());
            }
            _ => return None,
        }
        line.push_bytes(b"\n");
        Some(line)
    }
}

/// A formatted driver line, including its newline. It dereferences to the bytes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct FormattedLine {
    id: EventId,
    bytes: [u8; MAX_LINE_BYTES],
    len: usize,
}

impl FormattedLine {
    /// Returns the event ID at the start of the line, or [`EventId::NONE`] for a malformed line.
    pub const fn id(&self) -> EventId {
        self.id
    }

    fn push_id(&mut self, id: EventId) -> &mut Self {
        self.id = id;
        self.push_hex(id.0).push_bytes(b" ")
    }

    fn push_timed_prefix(&mut self, id: EventId, time: Timestamp, pid: Pid) -> &mut Self {
        self.push_id(id).push_decimal(time.0).push_bytes(b" -").push_decimal(pid.0).push_bytes(b" ")
    }

    fn push_range(&mut self, range: AddressRange, page_size: PageSize) -> &mut Self {
        self.push_page(range.start.0 >> page_size.shift(), range.bytes() >> page_size.shift())
    }

    /// Appends `@page(value) `.
    fn push_page(&mut self, page_number: u64, value: u64) -> &mut Self {
        self.push_bytes(b"@").push_hex(page_number).push_bytes(b"(").push_hex(value).push_bytes(b") ")
    }

    fn push_locations(&mut self, first: Location, separator: &[u8], second: Location) -> &mut Self {
        self.push_hex(first.to_wire()).push_bytes(separator).push_hex(second.to_wire()).push_bytes(b" ")
    }

    fn push_decimal(&mut self, value: impl Into<u64>) -> &mut Self {
        self.push_number::<10>(value.into())
    }

    fn push_hex(&mut self, value: impl Into<u64>) -> &mut Self {
        self.push_number::<16>(value.into())
    }

    fn push_number<const RADIX: u64>(&mut self, mut value: u64) -> &mut Self {
        for digit in self.extend_by(value.checked_ilog(RADIX).unwrap_or(0) as usize + 1).iter_mut().rev() {
            *digit = b"0123456789abcdef"[(value % RADIX) as usize];
            value /= RADIX;
        }
        self
    }

    #[inline]
    fn push_bytes(&mut self, text: &[u8]) -> &mut Self {
        self.extend_by(text.len()).copy_from_slice(text);
        self
    }

    /// Extends the line by `length` bytes and returns them. The longest line, a migration start with every number at
    /// its maximum, has 119 bytes.
    #[inline]
    fn extend_by(&mut self, length: usize) -> &mut [u8] {
        self.len += length;
        &mut self.bytes[self.len - length..self.len]
    }
}

impl Deref for FormattedLine {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.bytes[..self.len]
    }
}

impl fmt::Debug for FormattedLine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\"{}\"", self.escape_ascii())
    }
}
