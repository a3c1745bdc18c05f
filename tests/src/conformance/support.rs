//! The base trait of rigs, the case runner and the collection of callback results.

use std::mem;
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, Mutex};

use rocscope_core::{Backend, Buffer, GpuId, Record};

use crate::wait::wait_until;

/// A test machine with at least one GPU, which has no activity except what the rig's methods generate.
pub trait Rig: Sync {
    /// The backend under test.
    type Backend: Backend + Send + Sync + 'static;

    /// Creates a backend for the machine. The backends of earlier cases have been dropped.
    fn create_backend(&self) -> Self::Backend;
}

/// Runs every `$case` with `$rig`, and then panics if any case failed.
macro_rules! run_cases {
    ($rig:expr; $($case:ident)*) => {
        $crate::conformance::support::run_named_cases(&[$((stringify!($case), &|| $case($rig))),*])
    };
}
pub(super) use run_cases;

pub(super) fn run_named_cases(cases: &[(&str, &dyn Fn())]) {
    let mut failed_names = Vec::new();
    for (name, case) in cases {
        let has_failed = panic::catch_unwind(AssertUnwindSafe(case)).is_err();
        println!("conformance: {name} ... {}", if has_failed { "FAILED" } else { "ok" });
        if has_failed {
            failed_names.push(name);
        }
    }
    assert!(failed_names.is_empty(), "conformance cases failed: {failed_names:?}");
}

pub(super) fn list_gpu_ids(backend: &impl Backend) -> Vec<GpuId> {
    backend.agents().iter().filter_map(|agent| agent.gpu_id).collect()
}

/// A shared list of the items that callbacks have received.
pub(super) struct Collector<T>(Arc<Mutex<Vec<T>>>);

impl<T> Collector<T> {
    /// Returns two handles to one list: one for the test and one for the callback.
    pub(super) fn create_pair() -> (Self, Self) {
        let items = Arc::default();
        (Self(Arc::clone(&items)), Self(items))
    }

    pub(super) fn push(&self, item: T) {
        self.0.lock().unwrap().push(item);
    }

    pub(super) fn take_items(&self) -> Vec<T> {
        mem::take(&mut self.0.lock().unwrap())
    }

    /// Waits until there are at least `count` items, and then removes and returns all items.
    #[track_caller]
    pub(super) fn wait_for_items(&self, count: usize) -> Vec<T> {
        wait_until(|| self.0.lock().unwrap().len() >= count);
        self.take_items()
    }
}

/// Returns a buffer with a watermark of 1, and the list to which its callback appends each record.
pub(super) fn create_collecting_buffer() -> (Buffer, Collector<Record>) {
    let (received, callback_collector) = Collector::create_pair();
    let builder = Buffer::builder().watermark(1).callback(move |batch| {
        for &record in batch.iter() {
            callback_collector.push(record);
        }
    });
    (builder.build(256).unwrap(), received)
}
