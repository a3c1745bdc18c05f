use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rocscope_backend_mock::{Failure, Kernel, KernelTotals, Method, Mock, Scenario, Workload};
use rocscope_core::counters::{Catalogue, CounterConfig, GpuShape};
use rocscope_core::counting::Rotation;
use rocscope_core::record::Phase;
use rocscope_core::summary::{SpanTotals, Totals};
use rocscope_core::tracing::Activity;
use rocscope_core::{Backend, Buffer, ErrorKind, Kind, Kinds, Profiler, Record};

fn drain_records(buffer: &Buffer) -> Vec<Record> {
    let mut records = Vec::new();
    buffer.drain(|batch| records.extend(batch));
    records
}

#[test]
fn the_events_during_each_kernel_sum_to_the_scenarios_totals() {
    let mock = Mock::playing(Workload::new(Scenario::Kernels).processes(2));
    let (profiler, buffer) = (Profiler::new(mock.clone()), Buffer::new(64).unwrap());
    profiler.context().events(Kinds::DRIVER, &buffer).trace(Kinds::RUNTIME, &buffer).start().unwrap();
    let mut records = Vec::new();
    while mock.step() {
        profiler.poll(32).unwrap();
        records.extend(drain_records(&buffer));
    }
    assert_eq!(Totals::of(&records), mock.totals());

    let mut actual = BTreeMap::<_, KernelTotals>::new();
    for kernel in records.iter().filter(|record| record.kind() == Kind::Dispatch) {
        let (start, end) = kernel.times().unwrap();
        let is_within =
            |record: &&Record| record.pid() == kernel.pid() && (start..end).contains(&record.times().unwrap().0);
        let overlapping = Totals::of(records.iter().filter(is_within));
        let totals = actual.entry(profiler.symbol(kernel.symbol_key().unwrap()).unwrap().name).or_default();
        totals.dispatches += SpanTotals { count: 1, ns: end.since(start) };
        totals.faults += overlapping.faults;
        totals.migrations += overlapping.migrations;
        totals.evictions += overlapping.evictions;
    }
    assert_eq!(actual, mock.kernel_totals().into_iter().map(|(name, totals)| (name.to_owned(), totals)).collect());
    let counts = actual.values().map(|kernel| (kernel.dispatches.count, kernel.faults.count, kernel.evictions.count));
    assert!(counts.eq([(40, 0, 0), (40, 160, 0), (40, 0, 10)]));
}

#[test]
fn stopping_a_profiler_does_not_play_the_rest_of_a_scenario() {
    let mock = Mock::playing(Workload::new(Scenario::PingPong).rounds(u64::MAX));
    let (profiler, buffer) = (Profiler::new(mock.clone()), Buffer::new(4096).unwrap());
    let context = profiler.context().events(Kinds::DRIVER, &buffer).start().unwrap();
    profiler.poll(500).unwrap();
    profiler.stop(context).unwrap();
    assert_eq!(Totals::of(&drain_records(&buffer)).events, mock.totals().events);
}

#[test]
fn a_callback_follows_pointers_and_its_own_calls_are_not_traced() {
    let (mock, observed) = (Mock::new(), Arc::new(Mutex::new(Vec::new())));
    let (profiler, handle, log) = (Profiler::new(mock.clone()), mock.clone(), Arc::clone(&observed));
    let context = profiler.context().on_trace(Kinds::CALLS, move |notice, _| {
        if let (Phase::End, Activity::Call { site, result }) = (notice.phase, notice.activity) {
            log.lock().unwrap().push(format!("{} = {result:?}", site.arguments(1).next().unwrap()));
        }
        handle.call("hipDeviceSynchronize", &[]).unwrap();
    });
    context.start().unwrap();
    let call = mock.enter("hipGetDeviceCount", &[0x1000]).unwrap();
    mock.write_memory(0x1000, &8_i32.to_le_bytes());
    call.exit(3);
    mock.call("hipGetDeviceCount", &[0x2000]).unwrap();
    assert_eq!(*observed.lock().unwrap(), ["0x1000 -> 8 = Some(3)", "0x2000 = Some(0)"]);
    assert_eq!(mock.call("hipTypo", &[]).unwrap_err().kind(), ErrorKind::OperationNotFound);
    assert_eq!(mock.call("hipFree", &[]).unwrap_err().kind(), ErrorKind::InvalidArgument);
}

#[test]
fn a_kernels_counters_follow_from_its_grid_and_its_duration() {
    let (mock, observed) = (Mock::new(), Arc::new(Mutex::new(Vec::new())));
    let (profiler, gpu, log) = (Profiler::new(mock.clone()), &mock.agents()[1], Arc::clone(&observed));
    let (catalogue, shape) = (Catalogue::built_in(gpu.arch().unwrap()).unwrap(), GpuShape::of(gpu).unwrap());
    let rotation = Rotation::new(CounterConfig::new(&catalogue, gpu, &shape, ["Wavefronts", "GPU_UTIL"]));
    let context = profiler.context().count_dispatches(
        move |request| rotation.pick(request),
        move |_, values| {
            let values = values.map(|values| values.iter().map(|value| value.value).collect::<Vec<_>>());
            log.lock().unwrap().push(values.map_err(|error| error.kind()));
        },
    );
    context.start().unwrap();
    mock.fail(Method::CountDispatch, Failure::once(ErrorKind::TimedOut).after(1));
    let kernel = Kernel::new("saxpy").grid([1000, 3, 1]).workgroup([128, 1, 1]).duration(Duration::from_millis(1));
    for _ in 0..2 {
        mock.launch(&kernel).unwrap();
    }
    assert_eq!(*observed.lock().unwrap(), [Ok(vec![8.0 * 3.0 * 2.0, 100.0]), Err(ErrorKind::TimedOut)]);
}
