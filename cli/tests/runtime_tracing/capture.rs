//! Reads captures, and compares them with the device's journal.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use rocscope_core::record::{Call, CounterValue, Dispatch, LossCause};
use rocscope_core::{PageSize, Record, Symbol, Symbols};
use rocscope_export::{Ending, Header, Input, Item};
use rocscope_tests::simulated::Device;

/// The file name that the tests pass to `record -o`.
pub(crate) const OUTPUT: &str = "out.rscap";

#[derive(Default)]
pub(crate) struct Capture {
    pub(crate) header: Header,
    pub(crate) records: Vec<Record>,
    pub(crate) symbols: Symbols,
    pub(crate) ending: Ending,
}

macro_rules! define_payload_getters {
    ($($method:ident: $variant:ident($payload:ty),)*) => {$(
        pub(crate) fn $method(&self) -> Vec<$payload> {
            let get_payload = |&record: &Record| if let Record::$variant(payload) = record { Some(payload) } else { None };
            self.records.iter().filter_map(get_payload).collect()
        }
    )*};
}

impl Capture {
    /// Reads [`OUTPUT`] in the device's directory.
    pub(crate) fn read_output(device: &Device) -> Self {
        Self::read_file(&device.get_directory().join(OUTPUT))
    }

    pub(crate) fn read_file(path: &Path) -> Self {
        let mut input = Input::open(path, PageSize::DEFAULT).unwrap();
        let mut capture = Self::default();
        while let Some(item) = input.read().unwrap() {
            match item {
                Item::Begin(header) => capture.header = header.clone(),
                Item::Symbols(symbols) => capture.symbols.extend(symbols.clone()),
                Item::Records(records) => capture.records.extend(records),
                Item::End(ending) => capture.ending = ending,
                _ => {}
            }
        }
        capture
    }

    define_payload_getters! {
        get_dispatches: Dispatch(Dispatch),
        get_calls: Call(Call),
        get_counter_values: Counter(CounterValue),
    }

    /// Returns the cause of each loss record, in the capture's order.
    pub(crate) fn get_loss_causes(&self) -> Vec<LossCause> {
        let get_cause = |record: &Record| if let Record::Loss(loss) = record { Some(loss.cause) } else { None };
        self.records.iter().filter_map(get_cause).collect()
    }

    /// Returns the causes of loss with their summed counts, sorted by name.
    pub(crate) fn sum_losses(&self) -> Vec<LossCause> {
        let mut causes = BTreeMap::new();
        for cause in self.get_loss_causes() {
            let merge = |sum: &mut LossCause| *sum = sum.merge(cause).unwrap();
            causes.entry(cause.get_name()).and_modify(merge).or_insert(cause);
        }
        causes.into_values().collect()
    }

    pub(crate) fn get_symbol(&self, record: impl Into<Record>) -> &Symbol {
        &self.symbols[&record.into().symbol_key().unwrap()]
    }

    /// Returns the first grid dimension of each dispatch, in the order of the dispatch ids.
    pub(crate) fn get_grid_sizes(&self) -> Vec<u32> {
        let mut dispatches = self.get_dispatches();
        dispatches.sort_by_key(|dispatch| dispatch.id);
        dispatches.iter().map(|dispatch| dispatch.launch.grid[0]).collect()
    }

    /// Asserts that each kernel in the journal of `device` has one record, with the journal's timestamps. The kernels
    /// must have distinct grid sizes.
    #[track_caller]
    pub(crate) fn assert_matches_journal(&self, device: &Device) {
        let mut records = self.get_dispatches();
        let mut executions = device.read_dispatches();
        records.sort_by_key(|record| record.launch.grid[0]);
        executions.sort_by_key(|execution| execution.work_items);
        assert_eq!(records.len(), executions.len());
        for (record, execution) in records.iter().zip(executions) {
            assert_eq!(u64::from(record.launch.grid[0]), execution.work_items);
            assert_eq!(record.launch.gpu.0, execution.gpu_id);
            assert_same_times(record, execution.start_ns, execution.end_ns);
        }
    }
}

/// Returns the path of each capture in the device's directory.
pub(crate) fn list_capture_paths(device: &Device) -> Vec<PathBuf> {
    let paths = fs::read_dir(device.get_directory()).unwrap().map(|entry| entry.unwrap().path());
    paths.filter(|path| path.extension() == Some("rscap".as_ref())).collect()
}

/// Returns the grid sizes of each capture in the device's directory, with the captures sorted by them.
pub(crate) fn read_all_grid_sizes(device: &Device) -> Vec<Vec<u32>> {
    let paths = list_capture_paths(device);
    let mut grid_sizes = Vec::from_iter(paths.iter().map(|path| Capture::read_file(path).get_grid_sizes()));
    grid_sizes.sort();
    grid_sizes
}

/// Allows an error of 50 ns, because the runtime converts ticks of 10 ns by a ratio that it measures.
#[track_caller]
pub(crate) fn assert_same_times(dispatch: &Dispatch, expected_start_ns: u64, expected_end_ns: u64) {
    assert!(
        dispatch.start.0.abs_diff(expected_start_ns) <= 50 && dispatch.end.0.abs_diff(expected_end_ns) <= 50,
        "{dispatch:?}: expected {expected_start_ns} to {expected_end_ns}"
    );
}
