//! The profiler lock, permissions and the power state: a count that may be too low is always reported as such.

use rocscope_backend_kfd::{CounterSupport, Kfd};
use rocscope_core::ErrorKind;
use rocscope_core::counters::{CounterDevice, LockState, PowerState};
use rocscope_tests::simulated::{Device, Gpu, ProfilerIoctl, Rocm, get_resource_usage, run_on_each_device};

use crate::common::{
    BUSY_CYCLES, GPU, SECOND_GPU, create_busy_device, read_single_word, start_locked_profile, unwrap_error_kind,
};

#[test]
#[ignore = "needs the runtimes"]
fn lock_is_acquired_with_each_ioctl_variant() {
    let forms = [ProfilerIoctl::Packaged, ProfilerIoctl::Mainline, ProfilerIoctl::PackagedAtMainlineNumber];
    let devices = run_on_each_device(forms.map(|form| create_busy_device().with_profiler_ioctl(form)), |_| {
        assert_eq!(CounterSupport::probe().driver_has_lock, Ok(true));
        let kfd = Kfd::new().unwrap();
        let profile = start_locked_profile(&kfd, GPU, &[BUSY_CYCLES]);
        assert_eq!(kfd.lock_counters(GPU), Ok(LockState::Held));
        kfd.start_profile(profile).unwrap();
        assert_eq!(read_single_word(&kfd, profile), 30);

        kfd.unlock_counters(GPU).unwrap();
        kfd.unlock_counters(GPU).unwrap();
        assert_eq!(read_single_word(&kfd, profile), 30, "other processes' waves must not be counted after the unlock");
    });
    for device in devices {
        assert_eq!(device.read_lock_changes(), [(GPU.0, true), (GPU.0, false)]);
    }
}

#[test]
#[ignore = "needs the runtimes"]
fn a_missing_capability_is_returned_as_data() {
    run_on_each_device(
        [ProfilerIoctl::Packaged, ProfilerIoctl::Mainline]
            .map(|form| create_busy_device().with_profiler_ioctl(form).with_lock_error(libc::EPERM)),
        |_| {
            let kfd = Kfd::new().unwrap();
            assert_eq!(kfd.lock_counters(GPU), Ok(LockState::PermissionDenied));
            assert_eq!(kfd.unlock_counters(GPU), Ok(()));
        },
    );
}

#[test]
#[ignore = "needs the runtimes"]
fn driver_without_the_lock_reports_not_supported() {
    create_busy_device().with_profiler_ioctl(ProfilerIoctl::Absent).run_in_subprocess(|_| {
        assert_eq!(Kfd::new().unwrap().lock_counters(GPU), Ok(LockState::NotSupported));
        assert_eq!(CounterSupport::probe().check(), Ok(LockState::NotSupported));
    });
}

#[test]
#[ignore = "needs the runtimes"]
fn a_gpu_that_another_process_counts_on_is_busy() {
    create_busy_device().with_lock_error(libc::EBUSY).run_in_subprocess(|_| {
        assert_eq!(unwrap_error_kind(Kfd::new().unwrap().lock_counters(GPU)), ErrorKind::Busy);
    });
}

#[test]
#[ignore = "needs the runtimes"]
fn a_second_backend_neither_shares_nor_releases_the_first_ones_lock() {
    create_busy_device().run_in_subprocess(|_| {
        let first = Kfd::new().unwrap();
        let second = Kfd::new().unwrap();
        first.lock_counters(GPU).unwrap();
        assert_eq!(unwrap_error_kind(second.lock_counters(GPU)), ErrorKind::Busy);
        drop(second);
        assert_eq!(get_resource_usage().locks, 1);
    });
}

#[test]
#[ignore = "needs the runtimes"]
fn each_partition_of_a_card_counts_under_its_one_lock() {
    create_busy_device().with_partition_count(2).run_in_subprocess(|_| {
        let kfd = Kfd::new().unwrap();
        let profiles = [GPU, SECOND_GPU].map(|gpu| start_locked_profile(&kfd, gpu, &[BUSY_CYCLES]));
        assert_eq!(profiles.map(|profile| read_single_word(&kfd, profile)), [30, 60]);
        kfd.unlock_counters(GPU).unwrap();
        assert_eq!(profiles.map(|profile| read_single_word(&kfd, profile)), [30, 120]);
        assert_eq!(get_resource_usage().locks, 1);
        drop(kfd);
        assert_eq!(get_resource_usage().locks, 0);
    });
}

#[test]
#[ignore = "needs the runtimes"]
fn a_radeon_outside_a_stable_power_state_is_reported() {
    run_on_each_device([Gpu::Gfx1100, Gpu::Gfx942].map(|gpu| Device::new(gpu, Rocm::default())), |device| {
        let kfd = Kfd::new().unwrap();
        for (level, expected_on_radeon) in [
            ("auto", PowerState::Unstable),
            ("high", PowerState::Unstable),
            ("profile_standard", PowerState::Ready),
            ("profile_peak", PowerState::Ready),
        ] {
            device.set_power_level(level);
            assert_eq!(
                kfd.power_state(GPU),
                Ok(if device.gpu == Gpu::Gfx1100 { expected_on_radeon } else { PowerState::Ready })
            );
        }
        std::fs::remove_dir_all(device.get_directory().join("sys/class/drm")).unwrap();
        assert_eq!(kfd.power_state(GPU) == Ok(PowerState::Unknown), device.gpu == Gpu::Gfx1100);
    });
}
