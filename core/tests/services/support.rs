//! Fixtures and helpers of the service tests.

use std::fmt::Debug;
use std::sync::mpsc::{Receiver, channel};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use rocscope_backend_mock::{Mock, Preset};
use rocscope_core::buffer::Builder;
use rocscope_core::counters::{Catalogue, CounterConfig, CounterDevice};
use rocscope_core::record::{
    Access, Dropped, Eviction, EvictionTrigger, Fault, FaultEvent, FaultPhase, Half, Resolution, Unpaired,
    UnpairedReason,
};
use rocscope_core::{Address, Backend, Buffer, ErrorKind, GpuId, Pid, Profiler, Record, Result, Timestamp};

/// Timeout for a condition that a test expects to become true.
pub(crate) const TIMEOUT: Duration = Duration::from_secs(30);
pub(crate) const PID: Pid = Pid(7);

pub(crate) fn create_profiler() -> (Mock, Profiler<Mock>) {
    create_profiler_with_gpus(Preset::Mi300x, 1)
}

pub(crate) fn create_profiler_with_gpus(preset: Preset, gpu_count: usize) -> (Mock, Profiler<Mock>) {
    let mock = Mock::builder().gpus(preset, gpu_count).build();
    (mock.clone(), Profiler::new(mock))
}

/// Returns a record whose pid is `producer` and whose `value` is `count`.
pub(crate) fn make_numbered_record(producer: u32, count: u64) -> Record {
    Dropped { time: Timestamp(0), pid: Pid(producer), count }.into()
}

pub(crate) fn push_numbers(buffer: &Buffer, numbers: impl IntoIterator<Item = u64>) {
    for number in numbers {
        buffer.push(&make_numbered_record(0, number)).unwrap();
    }
}

pub(crate) fn get_values(records: &[Record]) -> Vec<u64> {
    records.iter().filter_map(Record::value).collect()
}

pub(crate) fn drain_records(buffer: &Buffer) -> Vec<Record> {
    let mut records = Vec::new();
    buffer.drain(|batch| records.extend(batch));
    records
}

pub(crate) fn create_pull_buffer() -> Buffer {
    Buffer::new(1024).unwrap()
}

/// Returns a buffer whose callback sends the values of each batch to the receiver.
pub(crate) fn create_channel_buffer(builder: Builder, capacity: usize) -> (Buffer, Receiver<Vec<u64>>) {
    let (sender, batches) = channel();
    (builder.callback(move |batch| _ = sender.send(get_values(&batch))).build(capacity).unwrap(), batches)
}

/// A shared list that a callback appends to, and a test takes.
pub(crate) struct SharedLog<T>(Arc<Mutex<Vec<T>>>);

impl<T> SharedLog<T> {
    pub(crate) fn create_pair() -> (Self, Self) {
        let list = Arc::default();
        (Self(Arc::clone(&list)), Self(list))
    }

    pub(crate) fn push(&self, item: T) {
        self.0.lock().unwrap().push(item);
    }

    pub(crate) fn take(&self) -> Vec<T> {
        std::mem::take(&mut self.0.lock().unwrap())
    }
}

impl<T> Clone for SharedLog<T> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

pub(crate) struct OnDrop<F: FnMut()>(pub(crate) F);

impl<F: FnMut()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        self.0();
    }
}

#[track_caller]
pub(crate) fn wait_until(mut condition: impl FnMut() -> bool) {
    let start_time = Instant::now();
    while !condition() {
        assert!(start_time.elapsed() < TIMEOUT, "`condition` is still false after the timeout of {TIMEOUT:?}");
        std::thread::sleep(Duration::from_millis(1));
    }
}

#[track_caller]
pub(crate) fn unwrap_error_kind(result: Result<impl Debug>) -> ErrorKind {
    result.unwrap_err().kind()
}

/// Returns a fault whose `value` is `page << 12`.
pub(crate) fn make_fault(gpu: GpuId, page: u64) -> Fault {
    let (start, end, address) = (Timestamp(10), Timestamp(20), Address(page << 12));
    Fault { start, end, pid: PID, gpu, address, access: Access::Read, resolution: Resolution::Migrated }
}

pub(crate) fn make_fault_start(gpu: GpuId, page: u64) -> FaultEvent {
    let Fault { start, pid, address, access, .. } = make_fault(gpu, page);
    FaultEvent { time: start, pid, gpu, address, phase: FaultPhase::Start(access) }
}

pub(crate) fn make_fault_end(gpu: GpuId, page: u64) -> FaultEvent {
    let Fault { end, resolution, .. } = make_fault(gpu, page);
    FaultEvent { time: end, phase: FaultPhase::End(resolution), ..make_fault_start(gpu, page) }
}

pub(crate) fn make_unpaired_fault(event: FaultEvent, reason: UnpairedReason) -> Record {
    Unpaired { half: Half::Fault(event), reason }.into()
}

pub(crate) fn make_eviction(gpu: GpuId, trigger: EvictionTrigger) -> Eviction {
    Eviction { start: Timestamp(10), end: Timestamp(20), pid: PID, gpu, trigger, retries: 0 }
}

pub(crate) fn create_counter_config(mock: &Mock, gpu_index: usize, names: &[&str]) -> Arc<CounterConfig<'static>> {
    let agent = &mock.agents()[gpu_index + 1];
    let catalogue = Catalogue::built_in(agent.arch().unwrap()).unwrap();
    let shape = mock.counter_shape(mock.gpu(gpu_index)).unwrap();
    CounterConfig::new(&catalogue, agent, &shape, names).unwrap().into()
}
