//! Samples named counters of whole GPUs at an interval.

use std::collections::HashMap;
use std::time::Duration;

use rocscope_core::counters::CounterDevice;
use rocscope_core::counting::DeviceCounting;
use rocscope_core::record::{CounterValue, Doubts};
use rocscope_core::{ContextId, CounterId, GpuId, Profiler, SymbolKey, Timestamp};

use super::locate::CatalogueFiles;
use super::passes::Passes;
use crate::{Error, Result};

/// The values of one counter on one GPU in one interval.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Reading {
    /// The GPU.
    pub gpu: GpuId,
    /// The counter's name.
    pub name: String,
    /// When the counter's pass started.
    pub start: Timestamp,
    /// When the counter's pass was read.
    pub end: Timestamp,
    /// The value of each instance, from `start` to `end`.
    pub values: Vec<f64>,
    /// The sum of `values`.
    pub sum: f64,
    /// The fraction of the interval from `start` to `end`: 1 with one pass, and about 1/N with N passes.
    pub share: f64,
    /// The reasons why the values may be too low.
    pub doubts: Doubts,
}

impl Reading {
    /// Extrapolates `sum` to the whole interval, assuming a constant rate. Use it for counts such as `SQ_WAVES` and
    /// `FETCH_SIZE`. For a ratio such as `GPU_UTIL`, use `sum`.
    pub fn estimate_total(&self) -> f64 {
        self.sum / self.share
    }
}

/// Samples named counters on every GPU that has them, for the work of all processes.
///
/// Counters that do not fit the registers at once are split into passes, which divide each interval equally.
/// Registers that saturate at 32 bits are read every 25 ms during a call, so call again without delay. Dropping the
/// sampler stops the counters and releases the driver's profiler lock.
///
/// ```
/// use std::time::Duration;
///
/// use rocscope_backend_mock::Mock;
/// use rocscope_core::Profiler;
/// use rocscope_export::counters::IntervalSampler;
///
/// let profiler = Profiler::new(Mock::new());
/// // The mock's clock is simulated. With a real backend, pass `std::thread::sleep`.
/// let sleep = |duration| profiler.backend().advance(duration);
///
/// let mut sampler = IntervalSampler::start(&profiler, &["GPU_UTIL", "FETCH_SIZE"], Duration::from_secs(1))?;
/// for reading in sampler.read_interval(sleep)? {
///     println!("GPU {}: {} = {}", reading.gpu, reading.name, reading.sum);
/// }
/// # assert_eq!(sampler.read_interval(sleep)?[0].sum.round(), 80.0);
/// # Ok::<(), rocscope_export::Error>(())
/// ```
pub struct IntervalSampler<'p, B: CounterDevice> {
    profiler: &'p Profiler<B>,
    context: ContextId,
    passes: Passes,
    schedule: Schedule,
    /// Storage for the values of one sample.
    values: Vec<CounterValue>,
    /// The number of samples taken in the current interval.
    sample_count: u32,
    readings: Vec<Reading>,
    reading_indices: HashMap<(GpuId, CounterId), usize>,
    /// The first start and the last end of each GPU's samples in the current interval.
    spans: HashMap<GpuId, (Timestamp, Timestamp)>,
}

/// When the registers are read. Times are nanoseconds of the backend's clock.
#[derive(Debug)]
struct Schedule {
    /// The largest number of passes on any GPU.
    pass_count: u32,
    pass_duration: u64,
    needs_windows: bool,
    next_sample_time: u64,
    last_read_time: u64,
}

impl<'p, B: CounterDevice> IntervalSampler<'p, B> {
    /// Starts counting `names`, as the installed ROCm or else the built-in catalogue defines them.
    pub fn start(profiler: &'p Profiler<B>, names: &[impl AsRef<str>], interval: Duration) -> Result<Self> {
        Self::from_passes(profiler, CatalogueFiles::installed()?.passes(profiler.backend(), names)?, interval)
    }

    /// Starts counting `passes`. To leave a GPU out, first remove its [`configs`](Passes::configs).
    pub fn from_passes(profiler: &'p Profiler<B>, passes: Passes, interval: Duration) -> Result<Self> {
        let count_passes = |gpu| passes.configs.iter().filter(|config| config.gpu() == gpu).count();
        let pass_count = passes.configs.iter().map(|config| count_passes(config.gpu())).max().unwrap_or(1) as u32;
        let mut readings = Vec::new();
        let mut reading_indices = HashMap::new();
        for &(gpu, counter) in &passes.requested_counters {
            if count_passes(Some(gpu)) > 0 && !reading_indices.contains_key(&(gpu, counter)) {
                let symbol = passes.symbols.get(&SymbolKey::Counter(gpu, counter));
                reading_indices.insert((gpu, counter), readings.len());
                readings.push(create_empty_reading(gpu, symbol.map_or("", |symbol| &symbol.name)));
            }
        }

        let counting = DeviceCounting::new(passes.configs.iter().cloned()).differences().windowed();
        let context = profiler.context().count_device(counting).start()?;
        let now = profiler.backend().now().0;
        let pass_duration = u64::try_from((interval / pass_count).as_nanos()).unwrap_or(u64::MAX).max(1);
        let schedule = Schedule {
            pass_count,
            pass_duration,
            needs_windows: passes.configs.iter().any(|config| config.can_saturate()),
            next_sample_time: now.saturating_add(pass_duration),
            last_read_time: now,
        };
        let spans = HashMap::new();
        let mut sampler = Self {
            profiler,
            context,
            passes,
            schedule,
            values: Vec::new(),
            sample_count: 0,
            readings,
            reading_indices,
            spans,
        };
        sampler.values.resize(profiler.sample_len(context)?, CounterValue::default());
        Ok(sampler)
    }

    /// Returns what is counted, with the counters' symbols and the GPUs that are left out.
    pub fn get_passes(&self) -> &Passes {
        &self.passes
    }

    /// Returns the number of passes in an interval.
    pub fn get_pass_count(&self) -> u32 {
        self.schedule.pass_count
    }

    /// Counts until the interval ends, and returns the readings by GPU and then in the order of the names.
    ///
    /// `sleep` must let the given duration pass on the backend's clock.
    pub fn read_interval(&mut self, mut sleep: impl FnMut(Duration)) -> Result<&[Reading]> {
        let wait = |duration| {
            sleep(duration);
            Ok::<_, Error>(true)
        };
        Ok(self.try_read_interval(wait)?.unwrap_or_default())
    }

    /// As [`read_interval`](Self::read_interval), but returns `None` as soon as `wait` returns `false`. `wait` sleeps
    /// for at most the given duration. A later call continues the same interval.
    pub fn try_read_interval<E: From<Error>>(
        &mut self,
        mut wait: impl FnMut(Duration) -> Result<bool, E>,
    ) -> Result<Option<&[Reading]>, E> {
        while self.wait_for_pass_end(&mut wait)? {
            self.take_sample()?;
            if self.sample_count == 0 {
                return Ok(Some(&self.readings));
            }
        }
        Ok(None)
    }

    /// Counts until the current pass ends or `wait` returns `false`, and returns that pass's records for a recording.
    pub fn read_pass<E: From<Error>>(
        &mut self,
        mut wait: impl FnMut(Duration) -> Result<bool, E>,
    ) -> Result<&[CounterValue], E> {
        self.wait_for_pass_end(&mut wait)?;
        let value_count = self.take_sample()?;
        Ok(&self.values[..value_count])
    }

    /// Returns `false` if `wait` did. Meanwhile it restarts the registers that would saturate.
    fn wait_for_pass_end<E: From<Error>>(
        &mut self,
        wait: &mut impl FnMut(Duration) -> Result<bool, E>,
    ) -> Result<bool, E> {
        let backend = self.profiler.backend();
        loop {
            let read_time = self.schedule.get_next_read_time();
            if !wait(Duration::from_nanos(read_time.saturating_sub(backend.now().0)))? {
                return Ok(false);
            }
            let now = backend.now().0;
            if now >= self.schedule.next_sample_time {
                return Ok(true);
            }
            if now >= read_time {
                self.schedule.last_read_time = now;
                self.profiler.next_window(self.context).map_err(Error::from)?;
            }
        }
    }

    /// Reads the current pass into `values` and `readings`, starts the next pass, and returns the number of values.
    fn take_sample(&mut self) -> Result<usize> {
        self.schedule.advance_to(self.profiler.backend().now().0);
        let values = self.profiler.sample_into(self.context, 0, &mut self.values)?;
        for instances in values.chunk_by(CounterValue::is_same_measurement) {
            let mut total = instances[0];
            for instance in &instances[1..] {
                total.add_instance(instance);
            }
            self.spans.entry(total.gpu).or_insert((total.start, total.end)).1 = total.end;
            if let Some(&index) = self.reading_indices.get(&(total.gpu, total.counter)) {
                let reading = &mut self.readings[index];
                reading.start = total.start;
                reading.end = total.end;
                reading.sum = total.value;
                reading.doubts = total.doubts;
                reading.values.clear();
                reading.values.extend(instances.iter().map(|instance| instance.value));
            }
        }
        self.sample_count = (self.sample_count + 1) % self.schedule.pass_count;
        if self.sample_count == 0 {
            for reading in &mut self.readings {
                let span = self.spans.get(&reading.gpu).map_or(0, |&(start, end)| end.since(start));
                reading.share = reading.end.since(reading.start).max(1) as f64 / span.max(1) as f64;
            }
            self.spans.clear();
        }
        Ok(values.len())
    }
}

impl Schedule {
    fn get_next_read_time(&self) -> u64 {
        if self.needs_windows {
            self.next_sample_time.min(self.last_read_time.saturating_add(DeviceCounting::WINDOW.as_nanos() as u64))
        } else {
            self.next_sample_time
        }
    }

    /// Schedules the sample after the one at `now`. Sample times that have passed are skipped.
    fn advance_to(&mut self, now: u64) {
        self.last_read_time = now;
        if let Some(delay) = now.checked_sub(self.next_sample_time) {
            self.next_sample_time = now.saturating_add(self.pass_duration - delay % self.pass_duration);
        }
    }
}

fn create_empty_reading(gpu: GpuId, name: &str) -> Reading {
    Reading {
        gpu,
        name: name.to_owned(),
        start: Timestamp(0),
        end: Timestamp(0),
        values: Vec::new(),
        sum: 0.0,
        share: 1.0,
        doubts: Doubts::empty(),
    }
}

impl<B: CounterDevice> Drop for IntervalSampler<'_, B> {
    fn drop(&mut self) {
        // This fails only if the GPU has been removed.
        _ = self.profiler.destroy(self.context);
    }
}

impl<B: CounterDevice> std::fmt::Debug for IntervalSampler<'_, B> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("IntervalSampler").field("schedule", &self.schedule).finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use rocscope_backend_mock::{Mock, Preset};
    use rocscope_core::ErrorKind;

    use super::*;

    fn start_sampler<'p>(
        profiler: &'p Profiler<Mock>,
        names: &[&str],
        interval: Duration,
    ) -> IntervalSampler<'p, Mock> {
        let passes = CatalogueFiles::default().passes(profiler.backend(), names).unwrap();
        IntervalSampler::from_passes(profiler, passes, interval).unwrap()
    }

    #[test]
    fn two_passes_each_cover_half_of_the_interval() {
        let profiler = Profiler::new(Mock::new());
        let names = ["WRITE_SIZE", "FETCH_SIZE", "GRBM_COUNT", "WRITE_SIZE"];
        let mut sampler = start_sampler(&profiler, &names, Duration::from_secs(1));
        for _ in 0..2 {
            let readings = sampler.read_interval(|duration| profiler.backend().advance(duration)).unwrap();
            let shares: Vec<_> = readings.iter().map(|reading| (reading.name.as_str(), reading.share)).collect();
            assert_eq!(shares, [("WRITE_SIZE", 0.5), ("FETCH_SIZE", 0.5), ("GRBM_COUNT", 0.5)]);
            // An MI300X has 8 dies, at 2100 MHz.
            assert_eq!(readings[2].values, [1.05e9; 8]);
            assert_eq!((readings[2].sum, readings[2].estimate_total()), (8.4e9, 16.8e9));
        }
    }

    #[test]
    fn saturating_registers_are_read_every_25_ms() {
        let profiler = Profiler::new(Mock::builder().gpus(Preset::Radeon7900Xtx, 1).build());
        let mut sampler = start_sampler(&profiler, &["SQ_WAVE_CYCLES"], Duration::from_secs(1));
        let mut sleeps = Vec::new();
        let readings = sampler.read_interval(|duration| {
            sleeps.push(duration);
            profiler.backend().advance(duration);
        });
        let reading = &readings.unwrap()[0];
        assert_eq!(sleeps, [Duration::from_millis(25); 40]);
        assert!(reading.values[0] > f64::from(u32::MAX) && !reading.doubts.contains(Doubts::CLAMPED), "{reading:?}");
    }

    #[test]
    fn a_cancelled_interval_is_continued_by_the_next_call() {
        let profiler = Profiler::new(Mock::new());
        let mut sampler = start_sampler(&profiler, &["GRBM_COUNT"], Duration::from_secs(1));
        profiler.backend().advance(Duration::from_millis(300));
        assert_eq!(sampler.try_read_interval(|_| Ok::<_, Error>(false)).unwrap(), None);
        let reading = &sampler.read_interval(|duration| profiler.backend().advance(duration)).unwrap()[0];
        assert_eq!((reading.end.since(reading.start), reading.share), (1_000_000_000, 1.0));
    }

    #[test]
    fn a_dropped_sampler_releases_the_gpu() {
        let profiler = Profiler::new(Mock::new());
        let start = || IntervalSampler::start(&profiler, &["GRBM_COUNT"], Duration::from_secs(1));
        let sampler = start().unwrap();
        assert_eq!(start().unwrap_err().kind(), ErrorKind::Conflict);
        drop(sampler);
        start().unwrap();
    }

    #[test]
    fn an_unknown_name_is_kept_in_the_error() {
        let profiler = Profiler::new(Mock::new());
        let error = IntervalSampler::start(&profiler, &["GPU_UTILS"], Duration::from_secs(1)).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::CounterNotFound);
        let Error::Counter(error) = error else { panic!("{error:?} is not a counter error") };
        assert_eq!(error.counter().to_string(), "GPU_UTILS");
        assert_eq!(rocscope_core::Error::from(error).get_name(), Some("GPU_UTILS"));
    }
}
