use std::time::Duration;

use rocscope_backend_mock::{Mock, Preset};
use rocscope_core::Backend;
use rocscope_core::counters::{Catalogue, CounterConfig, CounterDevice, LockState, PowerState};

fn create_mock(preset: Preset) -> Mock {
    Mock::builder().gpus(preset, 1).build()
}

fn load_catalogue(mock: &Mock) -> Catalogue {
    Catalogue::built_in(mock.agents()[1].arch().unwrap()).unwrap()
}

/// Returns the values of the counter or metric `name` over `milliseconds`.
fn count_values(mock: &Mock, name: &str, milliseconds: u64) -> Vec<f64> {
    let shape = mock.counter_shape(mock.gpu(0)).unwrap();
    let config = CounterConfig::new(&load_catalogue(mock), &mock.agents()[1], &shape, [name]).unwrap();
    let (mut words, mut scratch) = (vec![0; config.word_count()], vec![0.0; config.scratch_len()]);
    if !config.events().is_empty() {
        let profile = mock.create_profile(mock.gpu(0), config.events()).unwrap();
        mock.start_profile(profile).unwrap();
        mock.advance(Duration::from_millis(milliseconds));
        mock.read_profile(profile, &mut words).unwrap();
        mock.destroy_profile(profile).unwrap();
    }
    config.evaluate(&words, &mut scratch).unwrap().next().unwrap().1.to_vec()
}

#[test]
fn metrics_describe_the_documented_kernel() {
    let all = [("GPU_UTIL", 80.0), ("L2CacheHit", 75.0), ("OccupancyPercent", 50.0), ("MeanOccupancyPerCU", 16.0)];
    let more = [("VALUInsts", 1_000.0), ("MemUnitBusy", 45.0), ("LdsLatency", 64.0)];
    let cdna = [("VALUBusy", 50.0), ("VALUUtilization", 87.5), ("VmemLatency", 400.0), ("MfmaUtil", 16.0)];
    for &preset in Preset::ALL {
        let mock = create_mock(preset);
        let cdna = if preset == Preset::Radeon7900Xtx { &[] } else { &cdna[..] };
        for (name, expected) in all.iter().chain(&more).chain(cdna) {
            let value = count_values(&mock, name, 10)[0];
            assert!((value / expected - 1.0).abs() < 1e-3, "{preset:?} {name} is {value}");
        }
    }
}

#[test]
fn no_metric_is_negative_and_no_percentage_is_above_100() {
    for &preset in Preset::ALL {
        let mock = create_mock(preset);
        for counter in load_catalogue(&mock).counters().filter(|counter| counter.is_derived()) {
            let is_percentage = counter.definition.description.to_lowercase().contains("percent");
            let range = 0.0..=if is_percentage { 100.0 } else { f64::MAX };
            let values = count_values(&mock, counter.definition.name, 10);
            assert!(values.iter().all(|value| range.contains(value)), "{preset:?} {counter} is {values:?}");
        }
    }
}

#[test]
fn counters_follow_the_clock_and_the_load() {
    let mock = create_mock(Preset::Mi300x);
    mock.set_load(mock.gpu(0), 25).unwrap();
    assert_eq!(count_values(&mock, "GRBM_COUNT", 1), [2_100_000.0; 8]);
    assert_eq!(count_values(&mock, "GRBM_GUI_ACTIVE", 1), [525_000.0; 8]);
    let hits = count_values(&mock, "TCC_HIT", 1);
    assert!(hits.len() == 128 && hits[0] != hits[1]);
    mock.set_load(mock.gpu(0), 0).unwrap();
    assert_eq!(count_values(&mock, "SQ_WAVES_sum", 1), [0.0]);
}

#[test]
fn a_radeons_wave_counters_saturate_within_a_tenth_of_a_second() {
    let (radeon, limit) = (create_mock(Preset::Radeon7900Xtx), f64::from(u32::MAX));
    assert!(count_values(&radeon, "SQ_WAVE_CYCLES", 40).iter().all(|&value| value < limit));
    assert_eq!(count_values(&radeon, "SQ_WAVE_CYCLES", 100), [limit; 48]);
    assert!(count_values(&create_mock(Preset::Mi300x), "SQ_WAVE_CYCLES", 1_000).iter().all(|&value| value > limit));
}

#[test]
fn an_unstable_power_state_counts_waves_and_not_their_cycles() {
    let mock = create_mock(Preset::Radeon7900Xtx);
    mock.set_power_state(mock.gpu(0), PowerState::Unstable).unwrap();
    assert!(count_values(&mock, "SQ_WAVES_sum", 1)[0] > 0.0);
    assert_eq!(count_values(&mock, "SQ_WAVE_CYCLES", 1), [0.0; 48]);
}

#[test]
fn the_lock_is_held_only_when_it_is_granted() {
    let mock = Mock::new();
    let gpu = mock.gpu(0);
    assert_eq!((mock.lock_counters(gpu), mock.is_locked(gpu)), (Ok(LockState::Held), true));
    mock.unlock_counters(gpu).unwrap();
    mock.set_lock_answer(gpu, LockState::PermissionDenied).unwrap();
    assert_eq!((mock.lock_counters(gpu), mock.is_locked(gpu)), (Ok(LockState::PermissionDenied), false));
}
