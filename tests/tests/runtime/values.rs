//! Checks values from the device's registers, through aqlprofile's commands, to the words of a reading and the metrics.

use rocscope_backend_kfd::{CounterSupport, Kfd};
use rocscope_core::Backend;
use rocscope_core::counters::{
    Accumulate, Block, Catalogue, CounterConfig, CounterDevice, HardwareEvent, PerfCounter, PerfCounterInfo,
    PerfCounterProfile,
};
use rocscope_tests::simulated::{Aqlprofile, Device, Gpu, RegisterPosition, Rocm, run_on_each_device};

use crate::common::{BUSY_CYCLES, GPU, SECOND_GPU, create_busy_device, read_single_word, start_locked_profile};

/// Enough waves that most 64-bit registers exceed 32 bits.
const MANY_WAVES: u64 = 3_000_001;

fn list_devices(waves: u64) -> impl Iterator<Item = Device> {
    let configurations = Gpu::ALL.into_iter().flat_map(|gpu| [(gpu, Rocm::V6_0), (gpu, Rocm::default())]);
    configurations.flat_map(move |(gpu, rocm)| {
        Aqlprofile::ALL.map(|api| Device::new(gpu, rocm).with_aqlprofile(api).with_waves_per_read(waves))
    })
}

/// Returns a distinct event for every register of every instance of the simulated blocks.
fn list_register_events(kfd: &Kfd) -> Vec<HardwareEvent> {
    use Block::*;
    let shape = kfd.counter_shape(GPU).unwrap();
    let mut events = Vec::new();
    for block in [Sq, Tcc, Gl2c, Ta, Td, Tcp, Tca, Spi, Cpc, Cpf, Grbm] {
        let Some(block_shape) = shape.block(block) else { continue };
        for register in 0..block_shape.registers {
            for instance in 0..block_shape.instances() {
                events.push(HardwareEvent::new(block, instance, 2 + u32::from(register) + u32::from(instance % 5) * 8));
            }
        }
    }
    events
}

#[test]
#[ignore = "needs the runtimes"]
fn every_register_maps_to_its_word_with_either_api() {
    run_on_each_device(list_devices(MANY_WAVES), |device| {
        let api = CounterSupport::probe().aqlprofile.unwrap().1;
        assert_eq!(api, if device.aqlprofile == Aqlprofile::V2 { 2 } else { 1 });

        let kfd = Kfd::new().unwrap();
        let shape = kfd.counter_shape(GPU).unwrap();
        let events = list_register_events(&kfd);
        let profile = start_locked_profile(&kfd, GPU, &events);
        let mut words = vec![0; shape.check(&events).unwrap()];
        for read_count in 1..=2 {
            kfd.read_profile(profile, &mut words).unwrap();
            for ((event, position), &word) in shape.words(&events).zip(&words) {
                let count =
                    RegisterPosition::from(position).get_expected_value(event.id.into(), read_count * MANY_WAVES);
                let is_saturating = device.gpu == Gpu::Gfx1100 && event.block == Block::Sq;
                assert_eq!(
                    word,
                    if is_saturating { count.min(u32::MAX.into()) } else { count },
                    "{event:?} at {position:?}"
                );
            }
        }
        println!(
            "{:?} {:?} {:?}: {} events, {} words",
            device.gpu,
            device.rocm,
            device.aqlprofile,
            events.len(),
            words.len()
        );
    });
}

#[test]
#[ignore = "needs the runtimes"]
fn all_32_l2_channels_of_gfx1201_count_although_v2_validates_only_16() {
    let create_device = |api| Device::new(Gpu::Gfx1201, Rocm::default()).with_aqlprofile(api).with_waves_per_read(7);
    run_on_each_device(Aqlprofile::ALL.map(create_device), |_| {
        let kfd = Kfd::new().unwrap();
        let catalogue = Catalogue::built_in(Gpu::Gfx1201.get_arch()).unwrap();
        let shape = kfd.counter_shape(GPU).unwrap();
        let config = CounterConfig::new(&catalogue, &kfd.agents()[1], &shape, ["GL2C_HIT"]).unwrap();
        let mut words = vec![0; config.word_count()];
        kfd.read_profile(start_locked_profile(&kfd, GPU, config.events()), &mut words).unwrap();
        let expected = (0..32)
            .map(|instance| RegisterPosition { instance, ..RegisterPosition::default() }.get_expected_value(41, 7));
        assert_eq!(words, expected.collect::<Vec<_>>());
    });
}

#[test]
#[ignore = "needs the runtimes"]
fn named_metrics_have_the_expected_values() {
    run_on_each_device(list_devices(7).filter(|device| device.rocm == Rocm::default()), |device| {
        // The event ids of L2 hits and misses, and the numbers of XCCs and L2 channels.
        let (hit, miss, xcc_count, channel_count) = match device.gpu {
            Gpu::Gfx90a => (17, 19, 1, 32),
            Gpu::Gfx942 => (17, 19, 8, 16),
            Gpu::Gfx1100 => (42, 43, 1, 32),
            Gpu::Gfx1201 => (41, 42, 1, 32),
        };
        let l2 = (0..xcc_count).flat_map(|xcc| {
            (0..channel_count).map(move |instance| RegisterPosition { xcc, instance, ..RegisterPosition::default() })
        });
        let [hits, misses] = [hit, miss]
            .map(|event| l2.clone().map(|location| location.get_expected_value(event, 7)).sum::<u64>() as f64);
        let last_xcc = RegisterPosition { xcc: xcc_count - 1, ..RegisterPosition::default() };
        let utilization = 100.0 * last_xcc.get_expected_value(2, 7) as f64 / last_xcc.get_expected_value(0, 7) as f64;

        let kfd = Kfd::new().unwrap();
        let catalogue = Catalogue::built_in(device.gpu.get_arch()).unwrap();
        let shape = kfd.counter_shape(GPU).unwrap();
        let config = CounterConfig::new(&catalogue, &kfd.agents()[1], &shape, ["L2CacheHit", "GPU_UTIL"]).unwrap();
        let mut words = vec![0; config.word_count()];
        let mut scratch = vec![0.0; config.scratch_len()];
        kfd.read_profile(start_locked_profile(&kfd, GPU, config.events()), &mut words).unwrap();
        let metrics: Vec<_> = config.evaluate(&words, &mut scratch).unwrap().map(|(_, values)| values[0]).collect();
        assert_eq!(metrics, [100.0 * hits / (hits + misses), utilization]);
    });
}

#[test]
#[ignore = "needs the runtimes"]
fn each_resolution_of_a_level_has_its_own_accumulator() {
    create_busy_device().run_in_subprocess(|_| {
        let level = HardwareEvent::new(Block::Sq, 0, 5);
        let create_event = |accumulate| HardwareEvent { accumulate, ..level };
        let kfd = Kfd::new().unwrap();
        let profile = start_locked_profile(
            &kfd,
            GPU,
            &[level, create_event(Accumulate::HighRes), level, create_event(Accumulate::LowRes)],
        );
        let mut words = [0; 4 * 8];
        kfd.read_profile(profile, &mut words).unwrap();
        assert_eq!(
            [words[0], words[8], words[16], words[24]],
            [5, 185, 5, 1].map(|event| RegisterPosition::default().get_expected_value(event, 10))
        );
    });
}

#[test]
#[ignore = "needs the runtimes"]
fn each_gpu_has_its_own_counts() {
    create_busy_device().with_gpu_count(2).run_in_subprocess(|_| {
        let kfd = Kfd::new().unwrap();
        let profiles = [SECOND_GPU, GPU].map(|gpu| start_locked_profile(&kfd, gpu, &[BUSY_CYCLES]));
        assert_eq!(profiles.map(|profile| read_single_word(&kfd, profile)), [60, 30]);
    });
}

#[test]
#[ignore = "needs the runtimes"]
fn an_opencl_style_counter_sums_over_shader_engines() {
    create_busy_device().run_in_subprocess(|_| {
        let kfd = Kfd::new().unwrap();
        kfd.lock_counters(GPU).unwrap();
        let waves = PerfCounter::new(Gpu::Gfx90a.get_arch(), 14, 0, 4).unwrap();
        let mut profile = PerfCounterProfile::new(&kfd, GPU, &[waves]).unwrap();
        profile.start().unwrap();
        profile.stop().unwrap();
        let expected = (0..8)
            .map(|engine| RegisterPosition { engine, ..RegisterPosition::default() }.get_expected_value(4, 10))
            .sum();
        assert_eq!(profile.info(&waves, PerfCounterInfo::Data), Ok(expected));
    });
}
