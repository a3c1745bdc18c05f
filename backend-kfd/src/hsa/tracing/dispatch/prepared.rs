//! The kernels that have been scanned, and that the handler has not received.

use std::mem;

use super::pending::PendingPacket;

/// What is known about one slot of the program's ring.
#[derive(Default)]
pub(super) struct PreparedSlot {
    /// Its kernel, once the callbacks have run.
    pub packet: Option<Box<PendingPacket>>,
    /// The callbacks of its kernel are running.
    is_opening: bool,
}

/// A slot for each of the ring's, addressed by packet index.
#[derive(Default)]
pub(super) struct PreparedSlots {
    slots: Box<[PreparedSlot]>,
    opening_count: usize,
    /// Whether the handler has ever had to add packets to a kernel.
    has_extra_packets: bool,
}

impl PreparedSlots {
    /// `ring_size` is a power of two.
    pub(super) fn new(ring_size: u64) -> Self {
        Self { slots: (0..ring_size).map(|_| PreparedSlot::default()).collect(), ..Self::default() }
    }

    #[inline]
    fn get_position(&self, index: u64) -> usize {
        index as usize & self.slots.len().wrapping_sub(1)
    }

    #[inline]
    pub(super) fn get_slot_mut(&mut self, index: u64) -> &mut PreparedSlot {
        &mut self.slots[self.get_position(index)]
    }

    /// Returns the slot's kernel of an earlier pass through the ring, if the handler never received that.
    #[inline]
    pub(super) fn begin_opening(&mut self, index: u64) -> Option<Box<PendingPacket>> {
        self.opening_count += 1;
        let slot = self.get_slot_mut(index);
        slot.is_opening = true;
        slot.packet.take()
    }

    #[inline]
    pub(super) fn finish_opening(&mut self, index: u64, packet: Box<PendingPacket>) {
        self.opening_count -= 1;
        self.has_extra_packets |= packet.extra_packet_count > 0;
        // `begin_opening` has emptied the slot, so there is nothing to drop.
        mem::forget(mem::replace(self.get_slot_mut(index), PreparedSlot { packet: Some(packet), is_opening: false }));
    }

    pub(super) fn is_any_opening(&self) -> bool {
        self.opening_count > 0
    }

    /// The end of the longest run of slots from `start_index` up to `end_index` that has no kernel still opening, and
    /// whose packets fit in `free_slots` once they are rewritten.
    #[inline]
    pub(super) fn find_admissible_end(&self, start_index: u64, end_index: u64, free_slots: u64) -> u64 {
        if self.opening_count == 0 && !self.has_extra_packets {
            return end_index.min(start_index + free_slots);
        }
        let mut used_slots = 0;
        for index in start_index..end_index {
            let slot = &self.slots[self.get_position(index)];
            used_slots += 1 + slot.packet.as_ref().map_or(0, |packet| u64::from(packet.extra_packet_count));
            if slot.is_opening || used_slots > free_slots {
                return index;
            }
        }
        end_index
    }

    pub(super) fn list_packets(&self) -> impl Iterator<Item = &PendingPacket> {
        self.slots.iter().filter_map(|slot| slot.packet.as_deref())
    }

    pub(super) fn into_packets(self) -> impl Iterator<Item = Box<PendingPacket>> {
        self.slots.into_iter().filter_map(|slot| slot.packet)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Kernels from index 60 of a ring of 64, to which the handler adds these numbers of packets.
    fn make_slots(extra_packet_counts: &[u32]) -> PreparedSlots {
        let mut slots = PreparedSlots::new(64);
        for (index, &extra_packet_count) in (60..).zip(extra_packet_counts) {
            slots.begin_opening(index);
            slots.finish_opening(index, Box::new(PendingPacket { extra_packet_count, ..PendingPacket::EMPTY }));
        }
        slots
    }

    #[test]
    fn a_batch_is_the_longest_whose_rewritten_packets_fit() {
        for extra_packet_counts in [[0, 6, 0, 0, 2, 8, 0, 6, 6, 0], [0; 10]] {
            for free_slots in 0..50 {
                let count_packets = |length: usize| extra_packet_counts[..length].iter().sum::<u32>() as usize + length;
                let expected = (0..=10).rfind(|&length| count_packets(length) <= free_slots).unwrap();
                let end_index = make_slots(&extra_packet_counts).find_admissible_end(60, 70, free_slots as u64);
                assert_eq!(end_index, 60 + expected as u64, "{free_slots} free slots");
            }
        }
    }

    #[test]
    fn a_batch_ends_before_a_kernel_whose_callbacks_are_running() {
        let mut slots = make_slots(&[0; 5]);
        slots.begin_opening(65);
        slots.begin_opening(67);
        assert_eq!(slots.find_admissible_end(60, 70, 62), 65);
    }
}
