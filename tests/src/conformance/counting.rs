//! Conformance cases for hardware counters: device counting and dispatch counting.

use std::sync::Arc;

use rocscope_core::counters::{Block, Catalogue, CounterConfig, CounterDevice, GpuShape, HardwareEvent};
use rocscope_core::counting::{DeviceCounting, Rotation};
use rocscope_core::record::CounterValue;
use rocscope_core::{Agent, Backend, ContextId, ErrorKind, Profiler, Record};

use super::support::{Collector, Rig, create_collecting_buffer, list_gpu_ids, run_cases};
use super::tracing::TracingRig;
use crate::wait::wait_until;

/// A test machine whose first GPU supports counters and has an architecture in the built-in catalogue.
pub trait CountingRig: Rig<Backend: CounterDevice> {
    /// Ensures that the GPU runs some waves before the next counter read, but too few to saturate a register.
    fn run_waves(&self);

    /// Returns whether this process holds the GPU's profiler lock.
    fn is_locked(&self) -> bool;
}

/// Runs every case of device counting.
pub fn run_device_cases(rig: &impl CountingRig) {
    run_cases! { rig;
        sample_has_every_instance_and_consistent_metrics
        totals_increase_and_reset_on_restart
        difference_intervals_are_contiguous
        asynchronous_sample_is_delivered_on_finish
        passes_rotate_on_each_sample
        second_context_on_same_gpu_conflicts
        lock_is_held_from_start_to_stop
        more_events_than_registers_are_rejected
    }
}

/// Runs the cases of dispatch counting.
pub fn run_dispatch_cases(rig: &impl TracingRig) {
    run_cases! { rig;
        dispatch_counts_exclude_other_kernels
        unselected_kernel_is_not_counted
    }
}

fn get_first_gpu(backend: &impl Backend) -> (&Agent, Catalogue) {
    let agent = backend.agents().iter().find(|agent| agent.gpu_id.is_some()).unwrap();
    (agent, Catalogue::built_in(agent.arch().unwrap()).unwrap())
}

fn create_config(backend: &impl Backend, shape: &GpuShape, names: &[&str]) -> Arc<CounterConfig<'static>> {
    let (agent, catalogue) = get_first_gpu(backend);
    Arc::new(CounterConfig::new(&catalogue, agent, shape, names).unwrap())
}

struct Fixture<'r, R: CountingRig> {
    rig: &'r R,
    profiler: Profiler<R::Backend>,
    shape: GpuShape,
}

impl<'r, R: CountingRig> Fixture<'r, R> {
    fn new(rig: &'r R) -> Self {
        let backend = rig.create_backend();
        Self { rig, shape: backend.counter_shape(list_gpu_ids(&backend)[0]).unwrap(), profiler: Profiler::new(backend) }
    }

    fn create_counting(&self, passes: &[&[&str]]) -> DeviceCounting {
        DeviceCounting::new(passes.iter().map(|names| create_config(self.profiler.backend(), &self.shape, names)))
    }

    fn start_context(&self, counting: DeviceCounting) -> ContextId {
        self.profiler.context().count_device(counting).start().unwrap()
    }

    fn run_waves_and_sample(&self, context: ContextId) -> Vec<CounterValue> {
        self.rig.run_waves();
        let mut values = vec![CounterValue::default(); self.profiler.sample_len(context).unwrap()];
        self.profiler.sample_into(context, 7, &mut values).unwrap().to_vec()
    }

    fn filter_by_name(&self, values: &[CounterValue], name: &str) -> Vec<CounterValue> {
        let id = get_first_gpu(self.profiler.backend()).1.find(name).unwrap().id;
        values.iter().copied().filter(|value| value.counter == id).collect()
    }
}

const WAVE_PASSES: &[&[&str]] = &[&["Wavefronts"]];

fn sample_has_every_instance_and_consistent_metrics(rig: &impl CountingRig) {
    let fixture = Fixture::new(rig);
    let start_time = fixture.profiler.now();
    let values = fixture.run_waves_and_sample(fixture.start_context(fixture.create_counting(&[&[
        "SQ_WAVES",
        "Wavefronts",
        "CU_NUM",
    ]])));
    let waves = fixture.filter_by_name(&values, "SQ_WAVES");
    let (agent, _) = get_first_gpu(fixture.profiler.backend());
    let instance_count = fixture.shape.block(Block::Sq).unwrap().dimensions.count() as u32;
    assert!(waves.iter().map(|value| value.instance).eq(0..instance_count));
    let sum: f64 = waves.iter().map(|value| value.value).sum();
    assert!(sum > 0.0);
    assert_eq!(fixture.filter_by_name(&values, "Wavefronts")[0].value, sum);
    assert_eq!(fixture.filter_by_name(&values, "CU_NUM")[0].value, agent.compute_units().unwrap() as f64);
    for value in values {
        assert_eq!((Some(value.gpu), value.user_data, value.dispatch), (agent.gpu_id, 7, None));
        assert!(
            value.doubts.is_empty() && [start_time, value.start, value.end, fixture.profiler.now()].is_sorted(),
            "{value:?}"
        );
    }
}

fn totals_increase_and_reset_on_restart(rig: &impl CountingRig) {
    let fixture = Fixture::new(rig);
    let context = fixture.start_context(fixture.create_counting(WAVE_PASSES));
    let totals = [(); 3].map(|()| fixture.run_waves_and_sample(context)[0]);
    assert!(totals.is_sorted_by(|earlier, later| earlier.value < later.value && earlier.start == later.start));
    fixture.profiler.stop(context).unwrap();
    let error = fixture.profiler.sample_into(context, 0, &mut [CounterValue::default()]).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::ContextNotStarted);
    fixture.profiler.start(context).unwrap();
    let after_restart = fixture.run_waves_and_sample(context)[0];
    assert!(0.0 < after_restart.value && after_restart.value < totals[2].value && after_restart.start >= totals[2].end);
}

fn difference_intervals_are_contiguous(rig: &impl CountingRig) {
    for is_windowed in [false, true] {
        let fixture = Fixture::new(rig);
        let counting = fixture.create_counting(WAVE_PASSES).differences();
        let context = fixture.start_context(if is_windowed { counting.windowed() } else { counting });
        let differences = [(); 3].map(|()| fixture.run_waves_and_sample(context)[0]);
        assert!(differences.is_sorted_by(|earlier, later| earlier.end == later.start));
        assert!(
            differences
                .iter()
                .all(|difference| 0.0 < difference.value && difference.value < 2.0 * differences[0].value),
            "{differences:?}"
        );
    }
}

fn asynchronous_sample_is_delivered_on_finish(rig: &impl CountingRig) {
    let fixture = Fixture::new(rig);
    let (buffer, received) = create_collecting_buffer();
    let context = fixture.start_context(fixture.create_counting(WAVE_PASSES).buffer(&buffer));
    rig.run_waves();
    fixture.profiler.begin_sample(context, 1).unwrap();
    assert_eq!(fixture.profiler.sample(context, 0).unwrap_err().kind(), ErrorKind::Busy);
    wait_until(|| fixture.profiler.finish_sample(context).unwrap());
    rig.run_waves();
    fixture.profiler.sample(context, 2).unwrap();
    let records = received.take_items();
    let [Record::Counter(first), Record::Counter(second)] = records[..] else { panic!("{records:?}") };
    assert!((first.user_data, second.user_data) == (1, 2) && 0.0 < first.value && first.value < second.value);
    // Stopping the context cancels the pending sample.
    fixture.profiler.begin_sample(context, 3).unwrap();
    fixture.profiler.stop(context).unwrap();
    assert_eq!(received.take_items(), []);
}

fn passes_rotate_on_each_sample(rig: &impl CountingRig) {
    let fixture = Fixture::new(rig);
    let context = fixture.start_context(fixture.create_counting(&[&["Wavefronts"], &["TA_BUSY_max"]]));
    for name in ["Wavefronts", "TA_BUSY_max", "Wavefronts"] {
        let values = fixture.run_waves_and_sample(context);
        assert!(fixture.filter_by_name(&values, name) == values && values[0].value > 0.0, "{name}: {values:?}");
    }
}

fn second_context_on_same_gpu_conflicts(rig: &impl CountingRig) {
    let fixture = Fixture::new(rig);
    let first = fixture.start_context(fixture.create_counting(WAVE_PASSES));
    let second = fixture.profiler.context().count_device(fixture.create_counting(WAVE_PASSES)).create().unwrap();
    assert_eq!(fixture.profiler.start(second).unwrap_err().kind(), ErrorKind::Conflict);
    assert!(fixture.run_waves_and_sample(first)[0].value > 0.0);
    fixture.profiler.destroy(first).unwrap();
    fixture.profiler.start(second).unwrap();
    assert!(fixture.run_waves_and_sample(second)[0].value > 0.0);
}

fn lock_is_held_from_start_to_stop(rig: &impl CountingRig) {
    let fixture = Fixture::new(rig);
    let context = fixture.profiler.context().count_device(fixture.create_counting(WAVE_PASSES)).create().unwrap();
    for _ in 0..2 {
        fixture.profiler.stop(context).unwrap();
        assert!(!rig.is_locked());
        fixture.profiler.start(context).unwrap();
        assert!(rig.is_locked());
    }
    drop(fixture);
    assert!(!rig.is_locked());
}

fn more_events_than_registers_are_rejected(rig: &impl CountingRig) {
    let backend = rig.create_backend();
    let gpu = list_gpu_ids(&backend)[0];
    let events = [0, 2, 3].map(|id| HardwareEvent::new(Block::Grbm, 0, id));
    assert_eq!(backend.create_profile(gpu, &events).unwrap_err().kind(), ErrorKind::ExceedsHardware);
    let profile = backend.create_profile(gpu, &events[..2]).unwrap();
    backend.destroy_profile(profile).unwrap();
    assert_eq!(backend.start_profile(profile).unwrap_err().kind(), ErrorKind::InvalidArgument);
}

/// Runs a kernel for each of `grid_sizes`. Returns the grid size and wave count of the `expected_count` kernels that
/// the result of `configure_rotation` selects.
fn count_kernel_waves(
    rig: &impl TracingRig,
    grid_sizes: &[u32],
    expected_count: usize,
    configure_rotation: fn(Rotation) -> Rotation,
) -> Vec<(u32, f64)> {
    let profiler = Profiler::new(rig.create_backend());
    let (received, callback_collector) = Collector::create_pair();
    let shape = GpuShape::of(get_first_gpu(profiler.backend()).0).unwrap();
    let rotation = configure_rotation(Rotation::new([create_config(profiler.backend(), &shape, WAVE_PASSES[0])]));
    let context = profiler.context().count_dispatches(
        move |request| rotation.pick(request),
        move |dispatch, values| callback_collector.push((*dispatch, values.map(<[_]>::to_vec))),
    );
    context.start().unwrap();
    for &work_items in grid_sizes {
        rig.dispatch_kernel(work_items);
    }
    let mut wave_counts = Vec::new();
    for (dispatch, values) in received.wait_for_items(expected_count) {
        let [value] = values.unwrap()[..] else { panic!("expected exactly 1 value for the metric Wavefronts") };
        assert_eq!((value.dispatch, value.start, value.end), (Some(dispatch.id), dispatch.start, dispatch.end));
        wave_counts.push((dispatch.launch.grid[0], value.value));
    }
    wave_counts
}

fn dispatch_counts_exclude_other_kernels(rig: &impl TracingRig) {
    let wave_counts = count_kernel_waves(rig, &[1024, 4096, 1024], 3, |rotation| rotation);
    let waves_per_1024_items = wave_counts[0].1;
    assert!(waves_per_1024_items > 0.0);
    assert_eq!(
        wave_counts,
        [(1024, waves_per_1024_items), (4096, 4.0 * waves_per_1024_items), (1024, waves_per_1024_items)]
    );
}

fn unselected_kernel_is_not_counted(rig: &impl TracingRig) {
    let wave_counts = count_kernel_waves(rig, &[1024, 8192, 2048], 2, |rotation| rotation.iterations([1..=1, 3..=3]));
    assert_eq!(wave_counts, [(1024, wave_counts[0].1), (2048, 2.0 * wave_counts[0].1)]);
}
