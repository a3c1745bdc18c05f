//! Decodes the program's AQL packets, and builds barriers.

use std::{array, mem};

use crate::hsa::abi::{HsaSignal, Packet};

/// Packet types, in the header's low byte.
pub(super) const TYPE_INVALID: u16 = 1;
const TYPE_KERNEL: u16 = 2;
const TYPE_BARRIER_OR: u16 = 5;
/// The header's acquire and release scopes.
pub(super) const FENCE_BITS: u16 = 0xf << 9;

/// The formats of vendor packets.
const FORMAT_PM4: u8 = 1;
const FORMAT_BARRIER_VALUE: u8 = 2;
const FORMAT_EXTENDED_KERNEL: u8 = 3;
/// The runtime calls a marker's callback, and does not pass it to the GPU.
pub(super) const FORMAT_INTERCEPT_MARKER: u8 = 0xfe;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum PacketKind {
    Kernel,
    /// Any other packet whose last field is a completion signal.
    Signalling,
    Marker,
    /// A vendor packet that may be a kernel, and whose layout is unknown.
    Unknown,
}

/// The runtime's rule for whether a slot with this header holds a packet.
#[inline]
pub(super) fn is_valid_header(header: u16) -> bool {
    header & 0xff != TYPE_INVALID && header & 0xff <= TYPE_BARRIER_OR
}

#[inline]
pub(super) fn classify_packet(packet: &Packet) -> PacketKind {
    match (packet.header & 0xff, packet.body[0]) {
        (TYPE_KERNEL, _) | (Packet::VENDOR, FORMAT_EXTENDED_KERNEL) => PacketKind::Kernel,
        (Packet::VENDOR, FORMAT_PM4 | FORMAT_BARRIER_VALUE) => PacketKind::Signalling,
        (Packet::VENDOR, FORMAT_INTERCEPT_MARKER) => PacketKind::Marker,
        (Packet::VENDOR, _) => PacketKind::Unknown,
        _ => PacketKind::Signalling,
    }
}

/// A barrier that waits for all earlier packets, and for `dependency` unless that is 0.
pub(super) fn make_barrier(fence_bits: u16, dependency: HsaSignal, completion_signal: HsaSignal) -> Packet {
    let mut packet = Packet::new(Packet::BARRIER_AND | Packet::BARRIER_BIT | fence_bits);
    packet.body[6..14].copy_from_slice(&dependency.0.to_ne_bytes());
    Packet { completion_signal, ..packet }
}

/// `hsa_kernel_dispatch_packet_t` and `hsa_amd_ext_kernel_dispatch_packet_t`.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct KernelPacket {
    header: [u16; 2],
    pub workgroup: [u16; 3],
    reserved: u16,
    /// In work-items, or in an extended packet, as [`Clusters`].
    grid: [u32; 3],
    pub private_segment_bytes: u32,
    pub group_segment_bytes: u32,
    pub kernel_object: u64,
    pub arguments: u64,
    /// In an extended packet only.
    dependency: HsaSignal,
    pub completion_signal: HsaSignal,
}

#[repr(C)]
struct Clusters {
    count_x: u32,
    count_y: u16,
    count_z: u16,
    /// In workgroups.
    size: [u8; 3],
    hint: u8,
}

impl KernelPacket {
    #[inline]
    pub(super) fn from_packet(packet: &Packet) -> &Self {
        // SAFETY: both are 64 bytes of integers, with the same alignment.
        unsafe { mem::transmute(packet) }
    }

    #[inline]
    fn is_extended(&self) -> bool {
        self.header[0] & 0xff == Packet::VENDOR
    }

    /// The signal that the kernel waits for before it starts, or 0.
    pub(super) fn get_dependency(&self) -> HsaSignal {
        if self.is_extended() { self.dependency } else { HsaSignal(0) }
    }

    /// In work-items.
    #[inline]
    pub(super) fn get_grid(&self) -> [u32; 3] {
        if !self.is_extended() {
            return self.grid;
        }
        // SAFETY: both are 12 bytes of integers.
        let Clusters { count_x, count_y, count_z, size, .. } =
            unsafe { mem::transmute::<[u32; 3], Clusters>(self.grid) };
        let counts = [count_x, count_y.into(), count_z.into()];
        array::from_fn(|axis| counts[axis].saturating_mul(u32::from(size[axis]) * u32::from(self.workgroup[axis])))
    }
}
