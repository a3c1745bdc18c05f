//! The device counting service of `Profiler`, on the real backend.

use std::thread;
use std::time::Duration;

use rocscope_backend_kfd::Kfd;
use rocscope_core::counters::{Catalogue, CounterConfig, CounterDevice};
use rocscope_core::counting::DeviceCounting;
use rocscope_core::record::{CounterValue, Doubts};
use rocscope_core::{Backend, Buffer, ContextId, ErrorKind, Profiler, Record};
use rocscope_tests::simulated::{
    Aqlprofile, Device, Gpu, ProfilerIoctl, RegisterPosition, Rocm, get_resource_usage, run_on_each_device, set_stalled,
};

use crate::common::{GPU, create_busy_device, unwrap_error_kind};

/// Starts a context with one pass for each of `names`.
fn start_counting(
    names: &[&str],
    options: impl FnOnce(DeviceCounting) -> DeviceCounting,
) -> (Profiler<Kfd>, ContextId) {
    let kfd = Kfd::new().unwrap();
    let agent = kfd.agents()[1];
    let shape = kfd.counter_shape(GPU).unwrap();
    let catalogue = Catalogue::built_in(shape.arch()).unwrap();
    let passes = names.iter().map(|name| CounterConfig::new(&catalogue, &agent, &shape, [name]).unwrap());
    let profiler = Profiler::new(kfd);
    let context = profiler.context().count_device(options(DeviceCounting::new(passes))).start().unwrap();
    (profiler, context)
}

/// Takes a sample, and returns its first value with its `Doubts`.
fn take_sample((profiler, context): &(Profiler<Kfd>, ContextId)) -> (f64, Doubts) {
    let mut values = vec![CounterValue::default(); profiler.sample_len(*context).unwrap()];
    let first = profiler.sample_into(*context, 0, &mut values).unwrap()[0];
    (first.value, first.doubts)
}

#[test]
#[ignore = "needs the runtimes"]
fn samples_are_totals_or_differences() {
    run_on_each_device(Aqlprofile::ALL.map(|api| create_busy_device().with_aqlprofile(api)), |_| {
        let totals = start_counting(&["GRBM_GUI_ACTIVE"], |counting| counting);
        assert_eq!([take_sample(&totals), take_sample(&totals)], [30.0, 60.0].map(|value| (value, Doubts::empty())));
        drop(totals);
        assert_eq!(get_resource_usage().locks, 0);

        let differences = start_counting(&["GRBM_GUI_ACTIVE"], DeviceCounting::differences);
        assert_eq!([take_sample(&differences).0, take_sample(&differences).0], [30.0, 30.0]);
    });
}

#[test]
#[ignore = "needs the runtimes"]
fn passes_rotate_under_one_lock() {
    let device = create_busy_device().run_in_subprocess(|_| {
        let rotating = start_counting(&["GRBM_GUI_ACTIVE", "GRBM_COUNT"], |counting| counting);
        assert_eq!([(); 3].map(|()| take_sample(&rotating).0), [30.0, 10.0, 30.0]);
    });
    assert_eq!(device.read_lock_changes(), [(GPU.0, true), (GPU.0, false)]);
}

#[test]
#[ignore = "needs the runtimes"]
fn saturated_register_is_flagged_and_windows_prevent_saturation() {
    const WAVES: u64 = 15_000;
    let devices = Aqlprofile::ALL
        .map(|api| Device::new(Gpu::Gfx1100, Rocm::default()).with_aqlprofile(api).with_waves_per_read(WAVES));
    run_on_each_device(devices, |_| {
        let locations = (0..48).map(|index| RegisterPosition {
            engine: index / 8,
            array: index / 4 % 2,
            instance: index % 4 * 4,
            xcc: 0,
        });
        let count_per_read = locations.map(|location| location.get_expected_value(4, WAVES)).sum::<u64>() as f64;

        let unwindowed = start_counting(&["Wavefronts"], |counting| counting);
        assert_eq!(take_sample(&unwindowed), (count_per_read, Doubts::empty()));
        assert_eq!(take_sample(&unwindowed).1, Doubts::CLAMPED);
        drop(unwindowed);

        let windowed = start_counting(&["Wavefronts"], DeviceCounting::windowed);
        for _ in 0..9 {
            windowed.0.next_window(windowed.1).unwrap();
        }
        assert_eq!(take_sample(&windowed), (10.0 * count_per_read, Doubts::empty()));
    });
}

#[test]
#[ignore = "needs the runtimes"]
fn zero_count_without_the_lock_is_flagged() {
    run_on_each_device(
        [
            create_busy_device().with_lock_error(libc::EPERM),
            create_busy_device().with_profiler_ioctl(ProfilerIoctl::Absent),
        ],
        |_| {
            assert_eq!(take_sample(&start_counting(&["Wavefronts"], |counting| counting)), (0.0, Doubts::UNLOCKED));
        },
    );
}

#[test]
#[ignore = "needs the runtimes"]
fn a_radeons_wrong_power_state_is_flagged() {
    Device::new(Gpu::Gfx1100, Rocm::default()).run_in_subprocess(|device| {
        device.set_power_level("auto");
        assert_eq!(take_sample(&start_counting(&["Wavefronts"], |counting| counting)).1, Doubts::POWER_STATE);
    });
}

#[test]
#[ignore = "needs the runtimes"]
fn a_sample_that_was_begun_reaches_the_buffer_even_after_a_timeout() {
    create_busy_device().run_in_subprocess(|_| {
        let buffer = Buffer::new(16).unwrap();
        let (profiler, context) = start_counting(&["GRBM_GUI_ACTIVE"], |counting| counting.buffer(&buffer));
        let finish_until = |expected: Result<bool, ErrorKind>| {
            while profiler.finish_sample(context).map_err(|error| error.kind()) != expected {
                thread::sleep(Duration::from_millis(1));
            }
        };
        set_stalled(true);
        profiler.begin_sample(context, 77).unwrap();
        assert_eq!(unwrap_error_kind(profiler.sample(context, 0)), ErrorKind::Busy);
        finish_until(Err(ErrorKind::TimedOut));
        set_stalled(false);
        finish_until(Ok(true));

        let mut records = Vec::new();
        buffer.drain(|batch| records.extend_from_slice(&batch));
        let [Record::Counter(value)] = records[..] else { panic!("{records:?}") };
        assert_eq!((value.value, value.user_data, value.gpu), (30.0, 77, GPU));
    });
}
