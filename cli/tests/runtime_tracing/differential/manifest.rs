//! Reads what a random program submitted and waited for. `tests/hosted/random/manifest.h` defines the format.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

const WORKGROUP_SIZE: u64 = 65;
const PACKET_UNUSED: u32 = 0;
const PACKET_SUBMITTED: u32 = 2;
const PACKET_OBSERVED: u32 = 3;

#[derive(Debug, Clone, Copy)]
pub(super) struct Packet {
    state: u32,
    pub(super) thread_id: u32,
    queue_number: u32,
    packet_index: u32,
    /// 0 for a barrier.
    pub(super) work_item_count: u32,
    has_barrier_bit: bool,
    dependency_row: usize,
    /// The duration in the program's own signal, if the program read it.
    pub(super) duration_ns: Option<u64>,
    /// Whether a wait that returned implies that this packet completed.
    pub(super) is_awaited: bool,
}

impl Packet {
    fn parse(row: &[u8; 32]) -> Self {
        let get_field = |index: usize| u32::from_ne_bytes(row.as_chunks().0[index]);
        Self {
            state: get_field(0),
            thread_id: get_field(1),
            queue_number: get_field(2),
            packet_index: get_field(3),
            work_item_count: get_field(4),
            has_barrier_bit: get_field(5) != 0,
            dependency_row: get_field(6) as usize,
            duration_ns: (get_field(7) != 0).then_some(get_field(7).into()),
            is_awaited: false,
        }
    }

    /// Whether its doorbell or launch function returned.
    pub(super) fn is_submitted(&self) -> bool {
        self.state >= PACKET_SUBMITTED
    }
}

/// Whether a kernel of this size is the program's, and not one of the runtime's copy kernels.
pub(super) fn is_program_kernel(work_item_count: u64) -> bool {
    work_item_count % (2 * WORKGROUP_SIZE) == WORKGROUP_SIZE
}

/// The kernels that the program wrote to a queue, in each thread's order of submission.
pub(super) fn read_kernels(path: &Path) -> Vec<Packet> {
    let bytes = fs::read(path).unwrap();
    let rows = bytes.as_chunks().0;
    let row_count = rows.iter().rposition(|row| *row != [0; 32]).map_or(0, |index| index + 1);
    let mut packets: Vec<_> = rows[..row_count].iter().map(Packet::parse).collect();
    mark_awaited(&mut packets);
    packets.retain(|packet| packet.state != PACKET_UNUSED && packet.work_item_count != 0);
    packets
}

/// Follows barrier bits and dependencies from each packet that the program observed.
fn mark_awaited(packets: &mut [Packet]) {
    let mut unvisited_rows = BTreeMap::new();
    let mut worklist = Vec::new();
    for (row, packet) in packets.iter().enumerate() {
        if packet.state != PACKET_UNUSED {
            let previous_row = unvisited_rows.insert((packet.queue_number, packet.packet_index), row);
            assert_eq!(previous_row, None, "the slot of {packet:?} was reserved twice");
        }
        if packet.state == PACKET_OBSERVED {
            worklist.push(row);
        }
    }
    while let Some(row) = worklist.pop() {
        let packet = packets[row];
        packets[row].is_awaited = true;
        if packet.dependency_row != 0 && !packet.is_awaited {
            worklist.push(packet.dependency_row);
        }
        if packet.has_barrier_bit {
            let earlier_slots = (packet.queue_number, 0)..(packet.queue_number, packet.packet_index);
            worklist.extend(unvisited_rows.extract_if(earlier_slots, |_, _| true).map(|(_, row)| row));
        }
    }
}
