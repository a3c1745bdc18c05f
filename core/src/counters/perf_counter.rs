//! Counters by number, as AMD's OpenCL runtime has them in `cl_amd_perfcounter`.

use super::{CounterDevice, GpuShape, HardwareEvent, ProfileId, ProfilePackets};
use crate::{Arch, Error, ErrorKind, GpuId, Result};

values! {
    /// A query about a [`PerfCounter`].
    pub enum PerfCounterInfo {
        /// The block index that it was made with.
        #[doc(alias = "CL_PERFCOUNTER_GPU_BLOCK_INDEX")]
        BlockIndex,
        /// The counter index that it was made with.
        #[doc(alias = "CL_PERFCOUNTER_GPU_COUNTER_INDEX")]
        CounterIndex,
        /// The event index that it was made with.
        #[doc(alias = "CL_PERFCOUNTER_GPU_EVENT_INDEX")]
        EventIndex,
        /// Its count at the last read, summed over XCCs and shader engines.
        #[doc(alias = "CL_PERFCOUNTER_DATA")]
        Data,
    }

    /// One event on one instance of a block, by the indices of AMD's OpenCL runtime.
    ///
    /// ```
    /// use rocscope_core::counters::{Block, HardwareEvent, PerfCounter};
    ///
    /// let hits_of_channel_3 = PerfCounter::new("gfx90a".parse()?, 44, 0, 17)?;
    /// assert_eq!(hits_of_channel_3.event(), HardwareEvent::new(Block::Tcc, 3, 17));
    /// # Ok::<(), rocscope_core::Error>(())
    /// ```
    pub struct PerfCounter {
        generation: u8,
        block_index: u32,
        counter_index: u32,
        event: HardwareEvent,
    }
}

impl PerfCounter {
    /// Looks `block_index` up in the table of gfx8, gfx9 or gfx10. `counter_index` is only stored, because
    /// registers are assigned in order.
    pub fn new(arch: Arch, block_index: u32, counter_index: u32, event_index: u32) -> Result<Self> {
        let tables = arch.get_info().opencl_block_indices;
        if tables.is_empty() {
            return Err(Error::new(ErrorKind::NotSupported, "block indices exist only for gfx8, gfx9 and gfx10"));
        }
        let event = tables.iter().copied().flatten().find_map(|&(block, first, instances)| {
            let instance = block_index.checked_sub(first).filter(|&instance| instance < instances.into())?;
            Some(HardwareEvent::new(block, instance as u16, event_index))
        });
        let event = event
            .ok_or(Error::new(ErrorKind::CounterNotFound, "the block index does not identify a block with counters"))?;
        Ok(Self { generation: arch.major, block_index, counter_index, event })
    }

    /// Returns the event that the indices select.
    pub const fn event(&self) -> HardwareEvent {
        self.event
    }
}

/// [`PerfCounter`]s that are counted together. Dropping it frees the device's profile.
///
/// Either call [`start`](Self::start) and [`stop`](Self::stop) around the work, or submit the
/// [packets](Self::get_packets) to your own queue and [`collect`](Self::collect). `EVENTS` bounds the distinct events,
/// and `WORDS` the size of a reading.
#[derive(Debug)]
pub struct PerfCounterProfile<D: CounterDevice, const EVENTS: usize = 256, const WORDS: usize = 4096> {
    device: D,
    profile: ProfileId,
    shape: GpuShape,
    events: heapless::Vec<HardwareEvent, EVENTS>,
    /// The count of each event, once there has been a read.
    counts: Option<[u64; EVENTS]>,
}

impl<D: CounterDevice> PerfCounterProfile<D> {
    /// Prepares the counters on a GPU. Counters with the same event share a register.
    pub fn new(device: D, gpu: GpuId, counters: &[PerfCounter]) -> Result<Self> {
        Self::with_capacities(device, gpu, counters)
    }
}

impl<D: CounterDevice, const EVENTS: usize, const WORDS: usize> PerfCounterProfile<D, EVENTS, WORDS> {
    /// As [`new`](PerfCounterProfile::new), with capacities of your choice.
    pub fn with_capacities(device: D, gpu: GpuId, counters: &[PerfCounter]) -> Result<Self> {
        const FULL: Error = Error::new(ErrorKind::OutOfResources, "the counters exceed the profile's capacities");
        let shape = device.counter_shape(gpu)?;
        let mut events = heapless::Vec::new();
        for counter in counters {
            if counter.generation != shape.arch().major {
                return Err(Error::new(ErrorKind::InvalidArgument, "a counter was made for another generation of GPU"));
            }
            if !events.contains(&counter.event) {
                events.push(counter.event).or(Err(FULL))?;
            }
        }
        if shape.check(&events)? > WORDS {
            return Err(FULL);
        }
        Ok(Self { profile: device.create_profile(gpu, &events)?, device, shape, events, counts: None })
    }

    /// The distinct events.
    pub fn events(&self) -> &[HardwareEvent] {
        &self.events
    }

    /// The start, read and stop packets, and the completion signal.
    pub fn get_packets(&self) -> Result<ProfilePackets> {
        self.device.profile_packets(self.profile)
    }

    /// Loads the output of the read packet. Call it after that packet has completed.
    pub fn collect(&mut self) -> Result<()> {
        self.load_counts(D::profile_output)
    }

    /// Zeroes the counters and runs them, from the backend's own queue.
    pub fn start(&mut self) -> Result<()> {
        self.counts = None;
        self.device.start_profile(self.profile)
    }

    /// Reads the counts so far, and leaves the counters running.
    pub fn read(&mut self) -> Result<()> {
        self.load_counts(D::read_profile)
    }

    /// Reads the counts, and stops the counters even if that fails.
    pub fn stop(&mut self) -> Result<()> {
        self.read().and(self.device.stop_profile(self.profile))
    }

    /// Returns the value of `query`. `Data` is an error before a read, or if `counter` is not in this profile.
    #[doc(alias = "getInfo")]
    pub fn info(&self, counter: &PerfCounter, query: PerfCounterInfo) -> Result<u64> {
        match query {
            PerfCounterInfo::BlockIndex => Ok(counter.block_index.into()),
            PerfCounterInfo::CounterIndex => Ok(counter.counter_index.into()),
            PerfCounterInfo::EventIndex => Ok(counter.event.id.into()),
            PerfCounterInfo::Data => {
                let index = self.events.iter().position(|&event| event == counter.event);
                let index =
                    index.ok_or(Error::new(ErrorKind::CounterNotFound, "the counter is not in this profile"))?;
                let counts = self.counts.as_ref();
                Ok(counts.ok_or(Error::new(ErrorKind::ContextNotStarted, "the profile has not been read"))?[index])
            }
        }
    }

    fn load_counts(&mut self, read: fn(&D, ProfileId, &mut [u64]) -> Result<()>) -> Result<()> {
        self.counts = None;
        let mut words = [0; WORDS];
        read(&self.device, self.profile, &mut words)?;
        let mut words = words.iter();
        let mut counts = [0u64; EVENTS];
        for _ in 0..self.shape.get_xcc_count() {
            for (event, count) in self.events.iter().zip(&mut counts) {
                let samples = self.shape.block(event.block).map_or(0, |block| block.get_words_per_instance());
                *count = words.by_ref().take(samples).fold(*count, |sum, &word| sum.saturating_add(word));
            }
        }
        self.counts = Some(counts);
        Ok(())
    }
}

impl<D: CounterDevice, const EVENTS: usize, const WORDS: usize> Drop for PerfCounterProfile<D, EVENTS, WORDS> {
    fn drop(&mut self) {
        // This fails only if the GPU has been removed, which also frees the profile.
        let _ = self.device.destroy_profile(self.profile);
    }
}
