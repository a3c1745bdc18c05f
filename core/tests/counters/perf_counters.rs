use std::cell::RefCell;

use rocscope_core::backend::Capabilities;
use rocscope_core::counters::{
    Block, CounterDevice, GpuShape, HardwareEvent, LockState, PerfCounter, PerfCounterInfo, PerfCounterProfile,
    PowerState, ProfileId, ProfilePackets,
};
use rocscope_core::{Agent, Backend, ErrorKind, GpuId, Result, Timestamp};

use crate::gpu::Gpu;

fn create_counter(arch: &str, block_index: u32, event_index: u32) -> Result<PerfCounter> {
    PerfCounter::new(arch.parse().unwrap(), block_index, 3, event_index)
}

/// The valid indices of a table, as ranges by block.
fn describe_block_indices(arch: &str) -> String {
    let events: Vec<_> =
        (0..200).filter_map(|index| Some((index, create_counter(arch, index, 0).ok()?.event()))).collect();
    let ranges = events.chunk_by(|a, b| a.1.block == b.1.block).map(|range| {
        assert!(range.iter().map(|(_, event)| usize::from(event.instance)).eq(0..range.len()));
        match range {
            [(index, event)] => format!("{} {index}", event.block),
            _ => format!("{} {}-{}", range[0].1.block, range[0].0, range[range.len() - 1].0),
        }
    });
    ranges.collect::<Vec<_>>().join(", ")
}

#[test]
fn block_indices_are_those_of_the_opencl_runtime() {
    let common_indices = "CPF 4, GRBM 9, GRBM_SE 10, SPI 13, SQ 14, SQ_CS 21, SX 22, TA 23-38, TCA 39-40, TCC 41-56, \
                  TD 57-72, TCP 73-88, GDS 89";
    assert_eq!(describe_block_indices("gfx803"), format!("{common_indices}, MCSEQ 92, SRBM 93, CPC 96"));
    assert_eq!(describe_block_indices("gfx90a"), format!("{common_indices}, CPC 94, ATC 95, ATCL2 96, MCVML2 97"));
    assert_eq!(
        describe_block_indices("gfx1030"),
        "CPF 4, GRBM 9, GRBM_SE 10, SPI 14, SQ 15, SQ_CS 22, SX 23, TA 24-39, TD 40-55, TCP 56-71, GDS 72, CPC 74, \
         ATC 75, ATCL2 76, MCVML2 77"
    );
    assert_eq!(create_counter("gfx90a", u32::MAX, 0).unwrap_err().kind(), ErrorKind::CounterNotFound);
    assert_eq!(create_counter("gfx1100", 9, 0).unwrap_err().kind(), ErrorKind::NotSupported);
}

/// A device whose readings are 1, 2, 3 and so on, and which records its calls.
#[derive(Debug, Default)]
struct SequenceDevice(RefCell<Vec<&'static str>>);

impl SequenceDevice {
    fn record_call(&self, call: &'static str, words: &mut [u64]) -> Result<()> {
        self.0.borrow_mut().push(call);
        for (word, value) in words.iter_mut().zip(1..) {
            *word = value;
        }
        Ok(())
    }
}

impl Backend for SequenceDevice {
    fn agents(&self) -> &[Agent] {
        &[]
    }
    fn now(&self) -> Timestamp {
        Timestamp(0)
    }
    fn capabilities(&self) -> Capabilities {
        Capabilities::empty()
    }
}

impl CounterDevice for SequenceDevice {
    fn counter_shape(&self, _: GpuId) -> Result<GpuShape> {
        Ok(Gpu::new_small().shape)
    }
    fn power_state(&self, _: GpuId) -> Result<PowerState> {
        Ok(PowerState::Ready)
    }
    fn lock_counters(&self, _: GpuId) -> Result<LockState> {
        Ok(LockState::NotSupported)
    }
    fn unlock_counters(&self, _: GpuId) -> Result<()> {
        Ok(())
    }
    fn create_profile(&self, _: GpuId, _: &[HardwareEvent]) -> Result<ProfileId> {
        self.record_call("create", &mut []).map(|()| ProfileId(77))
    }
    fn destroy_profile(&self, _: ProfileId) -> Result<()> {
        self.record_call("destroy", &mut [])
    }
    fn start_profile(&self, _: ProfileId) -> Result<()> {
        self.record_call("start", &mut [])
    }
    fn read_profile(&self, _: ProfileId, words: &mut [u64]) -> Result<()> {
        self.record_call("read", words)
    }
    fn begin_read(&self, _: ProfileId) -> Result<()> {
        Err(ErrorKind::NotSupported.into())
    }
    fn finish_read(&self, _: ProfileId, _: &mut [u64]) -> Result<bool> {
        Err(ErrorKind::NotSupported.into())
    }
    fn stop_profile(&self, _: ProfileId) -> Result<()> {
        self.record_call("stop", &mut [])
    }
    fn profile_packets(&self, profile: ProfileId) -> Result<ProfilePackets> {
        Ok(ProfilePackets { start: [1; 64], read: [2; 64], stop: [3; 64], completion_signal: profile.0.into() })
    }
    fn profile_output(&self, _: ProfileId, words: &mut [u64]) -> Result<()> {
        self.record_call("output", words)
    }
}

#[test]
fn data_sums_over_dies_and_engines_but_not_over_instances() {
    let device = SequenceDevice::default();
    let [waves, channel_0, channel_1] =
        [(14, 4), (41, 17), (42, 17)].map(|(block_index, id)| create_counter("gfx942", block_index, id).unwrap());
    let mut profile = PerfCounterProfile::new(&device, GpuId(9), &[waves, channel_0, waves, channel_1]).unwrap();
    assert_eq!(profile.events()[2], HardwareEvent::new(Block::Tcc, 1, 17));
    profile.start().unwrap();
    assert_eq!(profile.info(&waves, PerfCounterInfo::Data).unwrap_err().kind(), ErrorKind::ContextNotStarted);
    profile.stop().unwrap();

    let data = [waves, channel_0, channel_1].map(|counter| profile.info(&counter, PerfCounterInfo::Data).unwrap());
    assert_eq!(data, [1 + 2 + 3 + 6 + 7 + 8, 4 + 9, 5 + 10]);
    let indices = [PerfCounterInfo::BlockIndex, PerfCounterInfo::CounterIndex, PerfCounterInfo::EventIndex];
    assert_eq!(indices.map(|query| profile.info(&channel_1, query).unwrap()), [42, 3, 17]);
    let other_counter = create_counter("gfx942", 9, 0).unwrap();
    assert_eq!(profile.info(&other_counter, PerfCounterInfo::Data).unwrap_err().kind(), ErrorKind::CounterNotFound);
    drop(profile);
    assert_eq!(*device.0.borrow(), ["create", "start", "read", "stop", "destroy"]);
}

#[test]
fn a_caller_with_its_own_queue_takes_the_packets_and_collects() {
    let (device, cycles) = (SequenceDevice::default(), create_counter("gfx942", 9, 0).unwrap());
    let mut profile = PerfCounterProfile::new(&device, GpuId(9), &[cycles]).unwrap();
    assert_eq!(profile.get_packets().unwrap().completion_signal, 77);
    profile.collect().unwrap();
    assert_eq!(profile.info(&cycles, PerfCounterInfo::Data), Ok(3));
    assert_eq!(*device.0.borrow(), ["create", "output"]);
}

#[test]
fn counters_that_do_not_fit_never_reach_the_device() {
    let device = SequenceDevice::default();
    let get_error_kind =
        |counters: &[PerfCounter]| PerfCounterProfile::new(&device, GpuId(9), counters).unwrap_err().kind();
    assert_eq!(
        get_error_kind(&[0, 1, 2].map(|event| create_counter("gfx942", 9, event).unwrap())),
        ErrorKind::ExceedsHardware
    );
    assert_eq!(get_error_kind(&[create_counter("gfx1030", 9, 0).unwrap()]), ErrorKind::InvalidArgument);
    let small_profile =
        PerfCounterProfile::<_, 4, 5>::with_capacities(&device, GpuId(9), &[create_counter("gfx942", 14, 4).unwrap()]);
    assert_eq!(small_profile.unwrap_err().kind(), ErrorKind::OutOfResources);
    assert!(device.0.borrow().is_empty());
}
