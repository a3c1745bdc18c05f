//! The states and errors that `CounterDevice` specifies.

use std::thread;
use std::time::Duration;

use rocscope_backend_kfd::Kfd;
use rocscope_core::ErrorKind::*;
use rocscope_core::GpuId;
use rocscope_core::counters::{Block, CounterDevice, HardwareEvent, ProfileId};
use rocscope_tests::simulated::{Aqlprofile, get_resource_usage, run_on_each_device, set_stalled};

use crate::common::{
    BUSY_CYCLES, GPU, SECOND_GPU, create_busy_device, read_single_word, start_locked_profile, unwrap_error_kind,
};

fn wait_for_read(kfd: &Kfd, profile: ProfileId) -> rocscope_core::Result<u64> {
    let mut word = [0];
    while !kfd.finish_read(profile, &mut word)? {
        thread::sleep(Duration::from_millis(1));
    }
    Ok(word[0])
}

#[test]
#[ignore = "needs the runtimes"]
fn totals_accumulate_from_the_last_start() {
    run_on_each_device(Aqlprofile::ALL.map(|api| create_busy_device().with_aqlprofile(api)), |_| {
        let kfd = Kfd::new().unwrap();
        let profile = start_locked_profile(&kfd, GPU, &[BUSY_CYCLES]);
        assert_eq!([read_single_word(&kfd, profile), read_single_word(&kfd, profile)], [30, 60]);
        kfd.start_profile(profile).unwrap();
        let mut words = [7; 2];
        kfd.read_profile(profile, &mut words).unwrap();
        assert_eq!(words, [30, 7]);
    });
}

#[test]
#[ignore = "needs the runtimes"]
fn calls_out_of_order_are_errors() {
    create_busy_device().run_in_subprocess(|_| {
        let kfd = Kfd::new().unwrap();
        assert_eq!(unwrap_error_kind(kfd.create_profile(GpuId(1), &[BUSY_CYCLES])), AgentNotFound);
        assert_eq!(unwrap_error_kind(kfd.create_profile(GPU, &[BUSY_CYCLES; 3])), ExceedsHardware);
        assert_eq!(unwrap_error_kind(kfd.create_profile(GPU, &[HardwareEvent::new(Block::Gl2c, 0, 1)])), NotSupported);

        let first = start_locked_profile(&kfd, GPU, &[BUSY_CYCLES]);
        let second = kfd.create_profile(GPU, &[BUSY_CYCLES]).unwrap();
        assert_eq!(unwrap_error_kind(kfd.start_profile(second)), Busy);
        assert_eq!(unwrap_error_kind(kfd.read_profile(second, &mut [0])), ContextNotStarted);
        assert_eq!(unwrap_error_kind(kfd.read_profile(first, &mut [])), InvalidArgument);
        assert_eq!(unwrap_error_kind(kfd.finish_read(first, &mut [0])), InvalidArgument);
        kfd.stop_profile(second).unwrap();
        assert_eq!(read_single_word(&kfd, first), 30);

        kfd.destroy_profile(first).unwrap();
        assert_eq!(unwrap_error_kind(kfd.destroy_profile(first)), InvalidArgument);
        kfd.start_profile(second).unwrap();
        assert_eq!(read_single_word(&kfd, second), 30);
    });
}

#[test]
#[ignore = "needs the runtimes"]
fn a_read_can_be_begun_and_collected_later() {
    create_busy_device().run_in_subprocess(|_| {
        let kfd = Kfd::new().unwrap();
        let profile = start_locked_profile(&kfd, GPU, &[BUSY_CYCLES]);
        set_stalled(true);
        kfd.begin_read(profile).unwrap();
        assert_eq!(kfd.finish_read(profile, &mut [0]), Ok(false));
        assert_eq!([kfd.begin_read(profile), kfd.start_profile(profile)].map(unwrap_error_kind), [Busy, Busy]);
        set_stalled(false);
        assert_eq!(wait_for_read(&kfd, profile), Ok(30));

        kfd.begin_read(profile).unwrap();
        kfd.stop_profile(profile).unwrap();
        assert_eq!(unwrap_error_kind(kfd.finish_read(profile, &mut [0])), InvalidArgument);
    });
}

#[test]
#[ignore = "needs the runtimes"]
fn stalled_gpu_times_out_and_recovers_without_loss() {
    create_busy_device().with_aqlprofile(Aqlprofile::V1WithoutRead).with_gpu_count(2).run_in_subprocess(|_| {
        let kfd = Kfd::new().unwrap();
        let [waited, polled] = [GPU, SECOND_GPU].map(|gpu| start_locked_profile(&kfd, gpu, &[BUSY_CYCLES]));
        set_stalled(true);
        kfd.begin_read(polled).unwrap();
        assert_eq!(unwrap_error_kind(kfd.read_profile(waited, &mut [0])), TimedOut);
        assert_eq!(unwrap_error_kind(wait_for_read(&kfd, polled)), TimedOut);
        set_stalled(false);
        assert_eq!([waited, polled].map(|profile| read_single_word(&kfd, profile)), [30, 60]);
        assert_eq!([waited, polled].map(|profile| read_single_word(&kfd, profile)), [60, 120]);
    });
}

#[test]
#[ignore = "needs the runtimes"]
fn a_profile_of_a_stalled_gpu_is_freed_only_after_its_packets_are_abandoned() {
    create_busy_device().run_in_subprocess(|_| {
        let kfd = Kfd::new().unwrap();
        let other = kfd.create_profile(GPU, &[BUSY_CYCLES]).unwrap();
        let profile = start_locked_profile(&kfd, GPU, &[BUSY_CYCLES]);
        let queues = get_resource_usage().queues;
        set_stalled(true);
        kfd.begin_read(profile).unwrap();
        assert_eq!(unwrap_error_kind(kfd.destroy_profile(profile)), TimedOut);
        assert_eq!(get_resource_usage().queues, queues - 1);
        set_stalled(false);
        kfd.start_profile(other).unwrap();
        assert_eq!(read_single_word(&kfd, other), 30);
    });
}

#[test]
#[ignore = "needs the runtimes"]
fn threads_share_a_backend() {
    create_busy_device().with_gpu_count(2).run_in_subprocess(|_| {
        let kfd = Kfd::new().unwrap();
        thread::scope(|scope| {
            for (gpu, count_per_read) in [(GPU, 30), (SECOND_GPU, 60)] {
                let kfd = &kfd;
                scope.spawn(move || {
                    for _ in 0..10 {
                        let profile = start_locked_profile(kfd, gpu, &[BUSY_CYCLES]);
                        for read_count in 1..=20 {
                            assert_eq!(read_single_word(kfd, profile), read_count * count_per_read);
                        }
                        kfd.destroy_profile(profile).unwrap();
                    }
                });
            }
        });
    });
}
