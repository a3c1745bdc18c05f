//! AMD's numbering of unified-memory events.

use rocscope_core::EventMask;
use rocscope_core::events::{EventId, UvmEvent, UvmOperation};

#[test]
fn events_map_to_the_drivers_ids_and_bits_and_back() {
    assert_eq!(UvmEvent::ALL.map(|event| event as u32), [0, 1, 2, 3, 4, 5, 6, 7]);
    assert_eq!(UvmEvent::ALL.map(|event| event.id().0), [0, 5, 6, 7, 8, 9, 10, 11]);
    assert_eq!(UvmEvent::ALL.map(|event| event.mask().bits()), [0, 0x10, 0x20, 0x40, 0x80, 0x100, 0x200, 0x400]);
    assert_eq!(UvmEvent::ALL.map(|event| UvmEvent::from_id(event.id())), UvmEvent::ALL.map(Some));
    assert_eq!([1, 12].map(|id| UvmEvent::from_id(EventId(id))), [None; 2]);
    assert_eq!([15, 64, 65, u32::MAX].map(|id| EventId(id).mask()), [EventMask::empty(); 4]);
}

#[test]
fn operations_map_to_their_events_and_back() {
    let get_event_bits = |operation: UvmOperation| operation.events().iter().map(|&event| 1 << event as u8).sum::<u8>();
    assert_eq!(UvmOperation::ALL.map(get_event_bits), [0x01, 0x06, 0x18, 0x60, 0x80]);
    assert_eq!(UvmOperation::ALL.map(|operation| operation.mask().bits()), [0, 0x30, 0xc0, 0x300, 0x400]);
    assert_eq!(UvmEvent::ALL.map(|event| event.operation() as u32), [0, 1, 1, 2, 2, 3, 3, 4]);
    assert_eq!((UvmEvent::QueueRestore.name(), UvmOperation::QueueSuspend.name()), ("QUEUE_RESTORE", "QUEUE_SUSPEND"));
}

#[test]
fn the_parser_accepts_every_line_format() {
    for event in &UvmEvent::ALL[1..] {
        let letter = if *event == UvmEvent::PageFaultStart { "R" } else { "M" };
        let line = event.line_format().replacen("%x", &format!("{:x}", event.id().0), 1).replace("%c", letter);
        let line = ["%lld", "%lx", "%x", "%d"].iter().fold(line, |line, field| line.replace(field, "1"));
        let records = crate::support::decode_log(&line, rocscope_core::Kinds::EVENTS);
        assert_eq!(records.len(), 1, "{line}");
    }
}
