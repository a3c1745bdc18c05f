//! Puts recordings from several machines on one clock.

use std::collections::HashMap;

use rocscope_core::{ClockOffsets, Record, Timestamp};

use crate::{Error, Header, Item, Result};

/// Moves recordings onto the boot clock of the machine that started first, by means of their wall clocks.
///
/// The alignment is as accurate as the wall clocks are. Recordings from one boot are shifted equally, so their relative
/// times stay exact. Recordings that have no clock offsets are not shifted.
///
/// ```
/// use rocscope_core::record::Dropped;
/// use rocscope_core::{ClockOffsets, Pid, Record, Timestamp};
/// use rocscope_export::{Header, Item, Timeline};
///
/// let booted_at = |realtime_ns| Header { clock: Some(ClockOffsets { monotonic_ns: 0, realtime_ns }), ..Header::default() };
/// let (early, late) = (booted_at(1_000), booted_at(1_600));
/// let dropped = |time| Record::from(Dropped { time: Timestamp(time), pid: Pid(7), count: 1 });
///
/// let mut timeline = Timeline::new([&early, &late]);
/// timeline.align(Item::Begin(&late))?;
/// assert!(matches!(timeline.align(Item::Records(&[dropped(5)]))?, Item::Records(moved) if moved == [dropped(605)]));
/// # Ok::<(), rocscope_export::Error>(())
/// ```
#[derive(Debug, Default)]
pub struct Timeline {
    /// The wall-clock time of timestamp 0.
    origin: Option<i64>,
    /// The wall-clock time of each boot, as its first recording measured it.
    boots: HashMap<String, i64>,
    shift: i64,
    header: Header,
    records: Vec<Record>,
}

impl Timeline {
    /// Creates a timeline that begins with the earliest boot among `headers`, or else with that of the first recording.
    pub fn new<'a>(headers: impl IntoIterator<Item = &'a Header>) -> Self {
        let mut timeline = Self::default();
        timeline.origin = headers.into_iter().filter_map(|header| timeline.get_boot_time(header)).min();
        timeline
    }

    /// Returns `item` with its times shifted. It fails for a time before the origin, which only a machine that was not
    /// among the `headers` of [`new`](Self::new) can have.
    pub fn align<'a>(&'a mut self, item: Item<'a>) -> Result<Item<'a>> {
        if let Item::Begin(header) = item {
            let boot = self.get_boot_time(header);
            self.shift = boot.map_or(0, |boot| boot.saturating_sub(*self.origin.get_or_insert(boot)));
        }
        let shift = self.shift;
        match item {
            Item::Begin(header) if shift != 0 => {
                let clock = header.clock.zip(self.origin).map(|(clock, realtime_ns)| ClockOffsets {
                    monotonic_ns: clock.monotonic_ns.saturating_sub(shift),
                    realtime_ns,
                });
                let started = header.started.map(|time| Timestamp(time.0.saturating_add_signed(shift)));
                // Its times are no longer those of its boot.
                self.header = Header { clock, started, boot_id: None, ..header.clone() };
                Ok(Item::Begin(&self.header))
            }
            Item::Records(records) if shift != 0 => {
                self.records.clear();
                self.records.extend_from_slice(records);
                for time in self.records.iter_mut().flat_map(Record::get_timestamps_mut).flatten() {
                    time.0 = time.0.checked_add_signed(shift).ok_or_else(|| {
                        Error::Refused(format!("timestamp {} is out of range after a shift of {shift} ns to the first recording's clock: give the oldest recording first", time.0))
                    })?;
                }
                Ok(Item::Records(&self.records))
            }
            Item::Time(time) => Ok(Item::Time(Timestamp(time.0.saturating_add_signed(shift)))),
            _ => Ok(item),
        }
    }

    fn get_boot_time(&mut self, header: &Header) -> Option<i64> {
        let measured = header.clock?.realtime_ns;
        match &header.boot_id {
            Some(boot_id) => Some(*self.boots.entry(boot_id.clone()).or_insert(measured)),
            None => Some(measured),
        }
    }
}
