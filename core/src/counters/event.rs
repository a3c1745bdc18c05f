//! The events that counter registers count.

use crate::Arch;
use crate::arch::Block;

values! {
    /// Whether a register counts an event, or accumulates the level in the previous register.
    #[derive(PartialOrd, Ord, Default)]
    pub enum Accumulate {
        /// It counts the event.
        #[default]
        None,
        /// It adds the level every fourth cycle.
        LowRes,
        /// It adds the level every cycle.
        HighRes,
    }

    /// The event that one register of one instance of a block counts.
    #[derive(PartialOrd, Ord)]
    pub struct HardwareEvent {
        /// The block.
        pub block: Block,
        /// The index of the block's instance. The event is counted in each XCC, shader engine, array and WGP.
        pub instance: u16,
        /// The event's number in this architecture.
        pub id: u32,
        /// Other values than `None` are for [`Block::Sq`] only. Such an event directly follows the plain event with the
        /// same `id`.
        pub accumulate: Accumulate,
    }
}

impl HardwareEvent {
    /// A plain event.
    pub const fn new(block: Block, instance: u16, id: u32) -> Self {
        Self { block, instance, id, accumulate: Accumulate::None }
    }

    /// Returns the number to program into the register: `id`, or the number of `arch`'s accumulator event. It is
    /// `None` if the block or the architecture cannot accumulate.
    ///
    /// Pass it to aqlprofile without flags. With flags, aqlprofile sorts the events, so that with two resolutions of
    /// one event the second accumulates the first.
    pub const fn get_selector(self, arch: Arch) -> Option<u32> {
        let info = arch.get_info();
        match (self.accumulate, self.block) {
            (Accumulate::None, _) => Some(self.id),
            (Accumulate::LowRes, Block::Sq) => info.low_resolution_accumulator,
            (Accumulate::HighRes, Block::Sq) => info.high_resolution_accumulator,
            _ => None,
        }
    }
}
