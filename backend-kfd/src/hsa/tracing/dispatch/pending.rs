//! The packets that the GPU has been given, and that have not been seen to complete.

use std::collections::VecDeque;

use rocscope_core::tracing::OpenDispatch;

use super::permit::{DispatchPermit, PermitPlan};
use super::signals::ProxySignal;
use crate::hsa::abi::{HsaSignal, Packet};

/// What a packet's completion means for a signal of the program's.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ApplicationSignal {
    None,
    /// The host fires it.
    Forwarded(HsaSignal),
    /// The GPU has fired it, from the packet before this one.
    DeviceResident(HsaSignal),
}

impl ApplicationSignal {
    /// Returns the program's signal, regardless of what fires it.
    #[inline]
    pub(super) fn get_handle(self) -> Option<HsaSignal> {
        match self {
            Self::None => None,
            Self::Forwarded(signal) | Self::DeviceResident(signal) => Some(signal),
        }
    }
}

/// A packet from its scan until it is retired. It is large, so it stays in one box, which its queue reuses.
pub(super) struct PendingPacket {
    /// A kernel, as the program wrote it.
    pub packet: Packet,
    /// The packets that the handler will add.
    pub extra_packet_count: u32,
    pub has_device_resident_signal: bool,
    /// The handler turns it into the permit.
    pub permit_plan: Option<Box<PermitPlan>>,
    pub dispatch: Option<OpenDispatch>,

    /// The handler puts it on the packet, so it gets the packet's times.
    pub proxy_signal: ProxySignal,
    pub application_signal: ApplicationSignal,
    pub permit: Option<Box<DispatchPermit>>,
    /// It starts only when all packets before it have completed.
    pub is_ordered: bool,
}

impl PendingPacket {
    pub(super) const EMPTY: Self = Self {
        packet: Packet::new(0),
        extra_packet_count: 0,
        has_device_resident_signal: false,
        permit_plan: None,
        dispatch: None,
        proxy_signal: ProxySignal::UNASSIGNED,
        application_signal: ApplicationSignal::None,
        permit: None,
        is_ordered: false,
    };

    /// The last signal to fire.
    #[inline]
    pub(super) fn get_final_signal(&self) -> &ProxySignal {
        self.permit.as_ref().and_then(|permit| permit.read_signal.as_ref()).unwrap_or(&self.proxy_signal)
    }

    /// Whether the program or the GPU waits for the host to act on its completion.
    #[inline]
    pub(super) fn is_relayed(&self) -> bool {
        self.permit.is_some() || matches!(self.application_signal, ApplicationSignal::Forwarded(_))
    }
}

#[allow(clippy::vec_box, reason = "the boxes move between lists")]
pub(super) type PacketList = Vec<Box<PendingPacket>>;

/// Moves about `limit` completed packets at most to `completed`, in order.
pub(super) fn take_completed(pending: &mut VecDeque<Box<PendingPacket>>, limit: usize, completed: &mut PacketList) {
    let mut end_index = 0;
    let mut found_count = 0;
    let mut is_any_running = false;
    for (index, packet) in pending.iter().enumerate() {
        if found_count == limit || (is_any_running && packet.is_ordered) {
            break;
        }
        if packet.get_final_signal().has_fired() {
            end_index = index + 1;
            found_count += 1;
        } else {
            is_any_running = true;
        }
    }
    if found_count == end_index {
        return completed.extend(pending.drain(..end_index));
    }
    // The second pass finds those that completed before a later one, but after the first pass had checked them.
    let mut index = 0;
    for _ in 0..end_index {
        if pending[index].get_final_signal().has_fired() {
            completed.extend(pending.remove(index));
        } else {
            index += 1;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Of packets given as `(is_ordered, has_completed)`, the indices of those that are taken.
    fn list_taken(packets: &[(bool, bool)], limit: usize) -> Vec<usize> {
        let mut memory = vec![[0; 8]; packets.len()];
        let mut pending = VecDeque::new();
        for (&(is_ordered, has_completed), memory) in packets.iter().zip(&mut memory) {
            let proxy_signal = ProxySignal::in_memory(memory, if has_completed { 0 } else { 1 });
            pending.push_back(Box::new(PendingPacket { proxy_signal, is_ordered, ..PendingPacket::EMPTY }));
        }
        let mut completed = Vec::new();
        take_completed(&mut pending, limit, &mut completed);
        completed.iter().map(|packet| (packet.proxy_signal.handle.0 as usize - memory.as_ptr().addr()) / 64).collect()
    }

    #[test]
    fn a_kernel_that_overtakes_any_number_of_others_is_found() {
        let packets =
            [vec![(true, true), (true, false)], vec![(false, false); 100], vec![(false, true), (true, false)]];
        assert_eq!(list_taken(&packets.concat(), 8), [0, 102]);
    }

    #[test]
    fn no_signal_overtakes_one_that_it_was_to_wait_for() {
        assert_eq!(list_taken(&[(true, true), (false, false), (true, true), (false, true)], 8), [0]);
    }

    #[test]
    fn the_limit_takes_the_oldest() {
        assert_eq!(list_taken(&[(true, true); 5], 3), [0, 1, 2]);
    }
}
