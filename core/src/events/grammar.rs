//! The grammar of the driver's numeric lines. It accepts every dialect, and distinguishes them by the fields that are
//! present.

use super::id::EventId;
use super::scan::Scanner;
use crate::record::{
    Access, Dropped, EvictionTrigger, FaultEvent, FaultPhase, Location, MigrationEvent, MigrationPhase,
    MigrationTrigger, QueueEvent, QueuePhase, Resolution, Unmap, UnmapTrigger,
};
use crate::{Address, AddressRange, GpuId, PageSize, Pid, Record, Timestamp};

/// Receives each event directly from the branch that parsed it, so that the event kind is dispatched only once.
pub(super) trait EventSink {
    /// `route` (from, to) and `hints` (prefetch, preferred) are the locations in the driver's encoding. Converting them
    /// back from `event` would need unpredictable branches.
    fn on_migration(&mut self, event: MigrationEvent, route: [u32; 2], hints: [u32; 2]);
    fn on_fault(&mut self, event: FaultEvent);
    fn on_queue_event(&mut self, event: QueueEvent);
    fn on_unmap(&mut self, event: Unmap);
}

impl EventSink for Record {
    fn on_migration(&mut self, event: MigrationEvent, _: [u32; 2], _: [u32; 2]) {
        *self = event.into();
    }

    fn on_fault(&mut self, event: FaultEvent) {
        *self = event.into();
    }

    fn on_queue_event(&mut self, event: QueueEvent) {
        *self = event.into();
    }

    fn on_unmap(&mut self, event: Unmap) {
        *self = event.into();
    }
}

/// Parses the fields of a unified-memory event after its ID and the following space. Passes the event to `sink`, and
/// returns its timestamp.
#[inline(always)]
pub(super) fn parse_uvm_event(
    id: EventId,
    scanner: &mut impl Scanner,
    page_size: PageSize,
    sink: &mut impl EventSink,
) -> Option<Timestamp> {
    let (time, pid) = parse_time_and_pid(scanner)?;
    match id {
        EventId::MIGRATE_START => {
            let range = parse_range(scanner, page_size)?;
            let route = parse_locations(scanner, b"->")?;
            scanner.extend_lookahead()?;
            let hints = parse_locations(scanner, b":")?;
            let trigger = MigrationTrigger(scanner.parse_code()?);
            scanner.expect_end()?;
            let [from, to] = route.map(Location::from_wire);
            let [prefetch, preferred] = hints.map(Location::from_wire);
            let phase = MigrationPhase::Start { prefetch, preferred };
            sink.on_migration(MigrationEvent { time, pid, range, from, to, trigger, phase }, route, hints);
        }
        EventId::MIGRATE_END => {
            let range = parse_range(scanner, page_size)?;
            let route = parse_locations(scanner, b"->")?;
            let trigger = MigrationTrigger(scanner.parse_code()?);
            let error = if scanner.is_at_end() { None } else { Some(parse_error_code(scanner)?) };
            scanner.expect_end()?;
            let [from, to] = route.map(Location::from_wire);
            let phase = MigrationPhase::End { error };
            sink.on_migration(MigrationEvent { time, pid, range, from, to, trigger, phase }, route, [0; 2]);
        }
        EventId::PAGE_FAULT_START => {
            let (address, gpu, is_write) = parse_fault_fields(scanner, page_size, *b"RW")?;
            let phase = FaultPhase::Start(if is_write { Access::Write } else { Access::Read });
            sink.on_fault(FaultEvent { time, pid, gpu, address, phase });
        }
        EventId::PAGE_FAULT_END => {
            let (address, gpu, is_updated) = parse_fault_fields(scanner, page_size, *b"MU")?;
            let phase = FaultPhase::End(if is_updated { Resolution::Updated } else { Resolution::Migrated });
            sink.on_fault(FaultEvent { time, pid, gpu, address, phase });
        }
        EventId::QUEUE_EVICTION => {
            let gpu = parse_gpu(scanner)?;
            let phase = QueuePhase::Evicted(EvictionTrigger(parse_trigger(scanner)?));
            scanner.expect_end()?;
            sink.on_queue_event(QueueEvent { time, pid, gpu, phase });
        }
        EventId::QUEUE_RESTORE => {
            let gpu = parse_gpu(scanner)?;
            let phase = parse_restore_suffix(scanner)?;
            sink.on_queue_event(QueueEvent { time, pid, gpu, phase });
        }
        EventId::UNMAP_FROM_GPU => {
            let range = parse_range(scanner, page_size)?;
            let gpu = GpuId(scanner.parse_hex_u32()?);
            let trigger = UnmapTrigger(parse_trigger(scanner)?);
            scanner.expect_end()?;
            sink.on_unmap(Unmap { time, pid, gpu, range, trigger });
        }
        _ => return None,
    }
    Some(time)
}

/// Parses `ns -pid count`.
pub(super) fn parse_dropped(scanner: &mut impl Scanner) -> Option<Dropped> {
    let (time, pid) = parse_time_and_pid(scanner)?;
    scanner.expect_literal(b" ")?;
    let count = scanner.parse_decimal()?;
    scanner.expect_end()?;
    Some(Dropped { time, pid, count })
}

/// Parses `reasons:count`.
pub(super) fn parse_throttle(scanner: &mut impl Scanner) -> Option<(u64, u64)> {
    let reasons = scanner.parse_hex()?;
    scanner.expect_literal(b":")?;
    let count = scanner.parse_hex()?;
    scanner.expect_end()?;
    Some((reasons, count))
}

/// Parses `ns -pid`.
#[inline(always)]
fn parse_time_and_pid(scanner: &mut impl Scanner) -> Option<(Timestamp, Pid)> {
    let time = Timestamp(scanner.parse_decimal()?);
    scanner.expect_literal(b" -")?;
    Some((time, Pid(scanner.parse_decimal_u32()?)))
}

/// Parses ` @page(gpu) X`, where `X` is the letter `first` or `second`. The `bool` is whether it is `second`.
#[inline(always)]
fn parse_fault_fields(
    scanner: &mut impl Scanner,
    page_size: PageSize,
    [first, second]: [u8; 2],
) -> Option<(Address, GpuId, bool)> {
    scanner.expect_literal(b" @")?;
    let address = convert_page_number(scanner.parse_hex()?, page_size)?;
    scanner.expect_literal(b"(")?;
    let gpu = GpuId(scanner.parse_hex_u32()?);
    scanner.expect_literal(b") ")?;
    let letter = scanner.parse_last_byte()?;
    // The letter is unpredictable, so one branch tests for both.
    let is_valid =
        1u32.checked_shl(letter.wrapping_sub(b'@').into())? & (1 << (first - b'@') | 1 << (second - b'@')) != 0;
    is_valid.then_some((address, gpu, letter == second))
}

/// Parses `from->to ` or `prefetch:preferred `.
#[inline(always)]
fn parse_locations<const N: usize>(scanner: &mut impl Scanner, separator: &[u8; N]) -> Option<[u32; 2]> {
    let first = scanner.parse_hex_u32()?;
    scanner.expect_literal(separator)?;
    let second = scanner.parse_hex_u32()?;
    scanner.expect_literal(b" ").and(Some([first, second]))
}

/// Parses ` @page(pages) `.
#[inline(always)]
fn parse_range(scanner: &mut impl Scanner, page_size: PageSize) -> Option<AddressRange> {
    scanner.expect_literal(b" @")?;
    let first = scanner.parse_hex()?;
    scanner.expect_literal(b"(")?;
    let end = convert_page_number(first.checked_add(scanner.parse_hex()?)?, page_size)?;
    scanner.expect_literal(b") ")?;
    Some(AddressRange { start: Address(first << page_size.shift()), end })
}

#[inline(always)]
fn convert_page_number(page_number: u64, page_size: PageSize) -> Option<Address> {
    (page_number <= u64::MAX >> page_size.shift()).then_some(Address(page_number << page_size.shift()))
}

#[inline(always)]
fn parse_gpu(scanner: &mut impl Scanner) -> Option<GpuId> {
    scanner.expect_literal(b" ")?;
    scanner.parse_hex_u32().map(GpuId)
}

#[inline(always)]
fn parse_trigger(scanner: &mut impl Scanner) -> Option<u32> {
    scanner.expect_literal(b" ")?;
    scanner.parse_code()
}

#[inline(always)]
fn parse_error_code(scanner: &mut impl Scanner) -> Option<i32> {
    scanner.expect_literal(b" ")?;
    let sign = if scanner.expect_literal(b"-").is_some() { -1 } else { 1 };
    (sign * i64::from(scanner.parse_code()?)).try_into().ok()
}

#[inline(always)]
fn parse_restore_suffix(scanner: &mut impl Scanner) -> Option<QueuePhase> {
    if scanner.is_at_end() {
        return Some(QueuePhase::Restored);
    }
    scanner.expect_literal(b" ")?;
    match scanner.parse_last_byte()? {
        b'0' | b'\0' => Some(QueuePhase::Restored),
        b'R' => Some(QueuePhase::Rescheduled),
        _ => None,
    }
}
