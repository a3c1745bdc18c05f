//! Samples of a whole GPU. The mock's MI300X counts 2,100,000 cycles a millisecond, and its Radeon 2,482,000.

use std::time::Duration;

use rocscope_backend_mock::{Failure, Method, Mock, Preset};
use rocscope_core::counters::{LockState, PowerState};
use rocscope_core::counting::DeviceCounting;
use rocscope_core::record::{CounterValue, Doubts};
use rocscope_core::{ContextId, ErrorKind, Profiler, Record, Result};

use crate::support::*;

const CYCLES_PER_MS: f64 = 2_100_000.0;

struct Fixture {
    mock: Mock,
    profiler: Profiler<Mock>,
    context: ContextId,
    buffer: rocscope_core::Buffer,
}

type Mode = fn(DeviceCounting) -> DeviceCounting;
const TOTALS: Mode = |counting| counting;

impl Fixture {
    /// Counts one name in each pass, on the GPU with that index.
    fn new(preset: Preset, passes: &[(usize, &str)], mode: Mode) -> Self {
        let ((mock, profiler), buffer) = (create_profiler_with_gpus(preset, 2), create_pull_buffer());
        let counting =
            DeviceCounting::new(passes.iter().map(|&(gpu, name)| create_counter_config(&mock, gpu, &[name])));
        let context = profiler.context().count_device(mode(counting).buffer(&buffer)).start().unwrap();
        Self { mock, profiler, context, buffer }
    }

    fn counting_cycles(mode: Mode) -> Self {
        Self::new(Preset::Mi300x, &[(0, "GRBM_COUNT")], mode)
    }

    fn counting_wave_cycles(mode: Mode) -> Self {
        Self::new(Preset::Radeon7900Xtx, &[(0, "SQ_WAVE_CYCLES")], mode)
    }

    fn advance_clock(&self, milliseconds: u64) {
        self.mock.advance(Duration::from_millis(milliseconds));
    }

    /// Advances the clock, takes a sample, and returns its first value.
    fn sample_after(&self, milliseconds: u64) -> Result<CounterValue> {
        self.advance_clock(milliseconds);
        self.profiler.sample(self.context, 0).map(|()| self.take_first_value())
    }

    fn take_first_value(&self) -> CounterValue {
        let Record::Counter(value) = drain_records(&self.buffer)[0] else { panic!("not a counter") };
        value
    }

    fn finish_sample(&self) -> CounterValue {
        while !self.profiler.finish_sample(self.context).unwrap() {}
        self.take_first_value()
    }
}

fn get_duration_ms(value: CounterValue) -> u64 {
    value.end.since(value.start) / 1_000_000
}

#[track_caller]
fn assert_close(value: f64, expected: f64) {
    assert!((value / expected - 1.0).abs() < 1e-4, "{value} is not {expected}");
}

#[test]
fn totals_run_from_the_start_and_differences_from_the_sample_before() {
    for (mode, expected) in [(TOTALS, [1, 3, 6]), (DeviceCounting::differences, [1, 2, 3])] {
        let fixture = Fixture::counting_cycles(mode);
        let values = [1, 2, 3].map(|duration_ms| fixture.sample_after(duration_ms).unwrap());
        assert_eq!(values.map(get_duration_ms), expected);
        assert_eq!(values.map(|value| value.value), expected.map(|ms| ms as f64 * CYCLES_PER_MS));
    }
}

#[test]
fn a_saturated_register_is_flagged_and_windows_prevent_saturation() {
    let plain = Fixture::counting_wave_cycles(TOTALS);
    let early = plain.sample_after(25).unwrap();
    let late = plain.sample_after(975).unwrap();
    assert_eq!((early.doubts, late.doubts, late.value), (Doubts::empty(), Doubts::CLAMPED, u32::MAX.into()));
    assert_eq!(unwrap_error_kind(plain.profiler.next_window(plain.context)), ErrorKind::InvalidArgument);

    let windowed = Fixture::counting_wave_cycles(DeviceCounting::windowed);
    for _ in 0..39 {
        windowed.mock.advance(DeviceCounting::WINDOW);
        windowed.profiler.next_window(windowed.context).unwrap();
    }
    let total = windowed.sample_after(25).unwrap();
    assert_close(total.value, 40.0 * early.value);
    assert_eq!(total.doubts, Doubts::empty());
    assert_eq!([Method::LockCounters, Method::UnlockCounters].map(|method| windowed.mock.call_count(method)), [1, 0]);
}

#[test]
fn a_missed_window_flags_only_the_sample_that_contains_it() {
    let fixture = Fixture::counting_wave_cycles(|counting| counting.windowed().differences());
    assert_eq!(
        [200, 10].map(|duration_ms| fixture.sample_after(duration_ms).unwrap().doubts),
        [Doubts::CLAMPED, Doubts::empty()]
    );
}

#[test]
fn a_begun_sample_has_the_values_at_its_beginning_and_blocks_other_samples() {
    let fixture = Fixture::counting_cycles(TOTALS);
    let (profiler, context) = (&fixture.profiler, fixture.context);
    assert_eq!(unwrap_error_kind(profiler.finish_sample(context)), ErrorKind::InvalidArgument);
    fixture.advance_clock(1);
    profiler.begin_sample(context, 42).unwrap();
    fixture.advance_clock(5);
    assert_eq!(
        [profiler.sample(context, 0), profiler.begin_sample(context, 0)].map(unwrap_error_kind),
        [ErrorKind::Busy; 2]
    );
    let value = fixture.finish_sample();
    assert_eq!((value.value, value.user_data, get_duration_ms(value)), (CYCLES_PER_MS, 42, 1));
}

#[test]
fn a_windowed_sample_that_is_finished_late_loses_no_counts() {
    let per_ms = Fixture::counting_wave_cycles(TOTALS).sample_after(10).unwrap().value / 10.0;
    let fixture = Fixture::counting_wave_cycles(|counting| counting.windowed().differences());
    fixture.advance_clock(5);
    fixture.profiler.begin_sample(fixture.context, 0).unwrap();
    fixture.advance_clock(15);
    assert_close(fixture.finish_sample().value, 5.0 * per_ms);
    assert_close(fixture.sample_after(10).unwrap().value, 25.0 * per_ms);
}

#[test]
fn a_stop_discards_a_sample_that_was_begun() {
    let fixture = Fixture::counting_cycles(TOTALS);
    fixture.profiler.begin_sample(fixture.context, 0).and(fixture.profiler.stop(fixture.context)).unwrap();
    assert_eq!(unwrap_error_kind(fixture.profiler.finish_sample(fixture.context)), ErrorKind::ContextNotStarted);
    fixture.profiler.start(fixture.context).unwrap();
    assert_eq!(fixture.sample_after(1).unwrap().value, CYCLES_PER_MS);
}

#[test]
fn a_failed_pass_switch_fails_one_sample_and_reports_no_zeros() {
    for method in [Method::StopProfile, Method::StartProfile] {
        let fixture = Fixture::new(Preset::Mi300x, &[(0, "GRBM_COUNT"), (0, "GRBM_GUI_ACTIVE")], TOTALS);
        fixture.mock.fail(method, Failure::once(ErrorKind::TimedOut));
        let samples = [1; 4].map(|duration_ms| {
            fixture.sample_after(duration_ms).map(|value| value.value).map_err(|error| error.kind())
        });
        let (all, busy) = (Ok(CYCLES_PER_MS), Ok(0.8 * CYCLES_PER_MS));
        assert_eq!(samples, [all, Err(ErrorKind::TimedOut), busy, all]);
    }
}

#[test]
fn a_failure_on_one_gpu_leaves_the_counts_of_another_for_the_next_sample() {
    for method in [Method::ReadProfile, Method::PowerState] {
        let fixture =
            Fixture::new(Preset::Mi300x, &[(0, "GRBM_COUNT"), (1, "GRBM_COUNT")], DeviceCounting::differences);
        fixture.mock.fail(method, Failure::once(ErrorKind::Io).after(1));
        assert_eq!(unwrap_error_kind(fixture.sample_after(1)), ErrorKind::Io);
        assert_eq!(fixture.sample_after(2).unwrap().value, 3.0 * CYCLES_PER_MS);
    }
}

#[test]
fn a_sample_that_is_begun_on_only_some_gpus_does_not_block_the_next() {
    let fixture = Fixture::new(Preset::Mi300x, &[(0, "GRBM_COUNT"), (1, "GRBM_COUNT")], TOTALS);
    fixture.mock.fail(Method::BeginRead, Failure::once(ErrorKind::Io).after(1));
    assert_eq!(unwrap_error_kind(fixture.profiler.begin_sample(fixture.context, 0)), ErrorKind::Io);
    assert_eq!(unwrap_error_kind(fixture.sample_after(1)), ErrorKind::Busy);
    assert_eq!(fixture.sample_after(1).unwrap().value, 2.0 * CYCLES_PER_MS);
}

#[test]
fn a_wrong_power_state_and_a_missing_permission_are_flags_on_the_values() {
    let fixture = Fixture::counting_wave_cycles(DeviceCounting::differences);
    let gpu = fixture.mock.gpu(0);
    let doubts = [PowerState::Ready, PowerState::Unstable, PowerState::Ready, PowerState::Ready].map(|power| {
        fixture.mock.set_power_state(gpu, power).unwrap();
        fixture.sample_after(1).unwrap().doubts
    });
    assert_eq!(doubts, [Doubts::empty(), Doubts::POWER_STATE, Doubts::POWER_STATE, Doubts::empty()]);
    fixture.mock.set_lock_answer(gpu, LockState::PermissionDenied).unwrap();
    fixture.profiler.stop(fixture.context).and(fixture.profiler.start(fixture.context)).unwrap();
    assert_eq!(fixture.sample_after(1).unwrap().doubts, Doubts::UNLOCKED);
}

#[test]
fn a_slice_that_is_too_short_is_refused_before_anything_is_read() {
    let fixture = Fixture::counting_cycles(DeviceCounting::differences);
    let mut values = [CounterValue::default(); 9];
    fixture.advance_clock(1);
    assert_eq!(fixture.profiler.sample_len(fixture.context), Ok(8));
    assert_eq!(
        unwrap_error_kind(fixture.profiler.sample_into(fixture.context, 0, &mut values[..7])),
        ErrorKind::OutOfResources
    );
    let values = fixture.profiler.sample_into(fixture.context, 5, &mut values).unwrap();
    assert!(values.iter().map(|v| (v.instance, v.value, v.user_data)).eq((0..8).map(|n| (n, CYCLES_PER_MS, 5))));
}

#[test]
fn a_config_of_another_machine_or_none_is_refused() {
    let ((_, profiler), (other, _)) = (create_profiler(), create_profiler_with_gpus(Preset::Mi300x, 2));
    let foreign = DeviceCounting::new([create_counter_config(&other, 1, &["GRBM_COUNT"])]);
    assert_eq!(unwrap_error_kind(profiler.context().count_device(foreign).create()), ErrorKind::AgentNotFound);
    let none = DeviceCounting::new([(); 0].map(|()| create_counter_config(&other, 0, &[])));
    assert_eq!(unwrap_error_kind(profiler.context().count_device(none).create()), ErrorKind::InvalidArgument);
}
