//! Conformance cases for API calls, ranges and kernel dispatches.

use std::thread;

use rocscope_core::record::{Call, Dispatch, Phase, RangeStyle};
use rocscope_core::tracing::{Activity, RuntimeHooks};
use rocscope_core::{Backend, ContextBuilder, ErrorKind, Kind, Kinds, Profiler, Record};

use super::support::{Collector, Rig, create_collecting_buffer, list_gpu_ids, run_cases};

const STORE_FUNCTION: &str = "hsa_signal_store_screlease";

/// A test machine with a runtime that the backend hooks. Each method runs on the calling thread.
pub trait TracingRig: Rig<Backend: RuntimeHooks> {
    /// Calls `hsa_signal_store_screlease` once with `value`.
    fn store_signal(&self, value: i64);

    /// Calls `hsa_system_get_info` once. The call succeeds.
    fn query_system(&self);

    /// Pushes a range named `text`, runs `body`, and pops the range.
    fn run_in_range(&self, text: &str, body: &dyn Fn());

    /// Emits a marker named `text`.
    fn emit_mark(&self, text: &str);

    /// Dispatches a fixed kernel on the first GPU with a one-dimensional grid of `work_items`, a multiple of 1,024, and
    /// waits for it. The implementation may make any API calls.
    fn dispatch_kernel(&self, work_items: u32);
}

/// Runs every case of tracing.
pub fn run_tracing_cases(rig: &impl TracingRig) {
    run_cases! { rig;
        call_is_recorded_with_name_arguments_and_timestamps
        operation_filter_excludes_other_calls
        callbacks_run_on_calling_thread
        ranges_are_parents_of_nested_records
        dispatch_is_recorded_with_launch_kernel_and_timestamps
        external_ids_are_per_context_and_thread
        stopped_context_receives_no_records
        calls_are_delivered_once_in_per_thread_order
        callback_panic_does_not_affect_other_contexts
        only_one_profiler_traces_at_a_time
    }
}

/// Returns a context builder that selects only `STORE_FUNCTION`, because a runtime may make other calls internally.
fn build_store_context<B: RuntimeHooks>(profiler: &Profiler<B>) -> ContextBuilder<'_, B> {
    let (operation, _) = profiler.operations(Kind::HsaCall).find(|&(_, name)| name == STORE_FUNCTION).unwrap();
    profiler.context().operations(Kind::HsaCall, [operation])
}

fn extract_calls(records: Vec<Record>) -> Vec<Call> {
    records.into_iter().filter_map(|record| if let Record::Call(call) = record { Some(call) } else { None }).collect()
}

fn get_symbol_name(profiler: &Profiler<impl RuntimeHooks>, record: impl Into<Record>) -> String {
    profiler.symbol(record.into().symbol_key().unwrap()).unwrap().name
}

fn call_is_recorded_with_name_arguments_and_timestamps(rig: &impl TracingRig) {
    let profiler = Profiler::new(rig.create_backend());
    let (buffer, received) = create_collecting_buffer();
    build_store_context(&profiler).trace(Kinds::HSA_CALL | Kinds::ARGUMENTS, &buffer).start().unwrap();
    let start_time = profiler.now();
    rig.store_signal(-7);
    let records = received.take_items();
    let [Record::Arguments(arguments), Record::Call(call)] = records[..] else { panic!("{records:?}") };
    assert_eq!((arguments.call, arguments.values[1].cast_signed()), (call.correlation.id, -7));
    // 42 is rocprofiler-sdk's operation id for this function.
    assert_eq!((call.operation, get_symbol_name(&profiler, call).as_str()), (42, STORE_FUNCTION));
    assert_eq!((call.thread, call.parent), (profiler.backend().current_thread(), None));
    assert!([start_time, call.start, call.end, profiler.now()].is_sorted());
}

fn operation_filter_excludes_other_calls(rig: &impl TracingRig) {
    let profiler = Profiler::new(rig.create_backend());
    let [(filtered_buffer, filtered), (unfiltered_buffer, unfiltered)] =
        [create_collecting_buffer(), create_collecting_buffer()];
    build_store_context(&profiler).trace(Kinds::HSA_CALL, &filtered_buffer).start().unwrap();
    profiler.context().trace(Kinds::HSA_CALL, &unfiltered_buffer).start().unwrap();
    rig.query_system();
    rig.store_signal(1);
    let (filtered, unfiltered) = (extract_calls(filtered.take_items()), extract_calls(unfiltered.take_items()));
    assert_eq!(
        Vec::from_iter(unfiltered.iter().map(|&call| get_symbol_name(&profiler, call))),
        ["hsa_system_get_info", STORE_FUNCTION]
    );
    assert_eq!((unfiltered[0].result, &filtered[..]), (Some(0), &unfiltered[1..]));
    let unknown_operation_result =
        profiler.context().operations(Kind::HsaCall, [100_000]).trace(Kinds::HSA_CALL, &unfiltered_buffer).start();
    assert_eq!(unknown_operation_result.unwrap_err().kind(), ErrorKind::OperationNotFound);
}

fn callbacks_run_on_calling_thread(rig: &impl TracingRig) {
    let profiler = Profiler::new(rig.create_backend());
    let (received, callback_collector) = Collector::create_pair();
    let context = build_store_context(&profiler).on_trace(Kinds::HSA_CALL, move |notice, user_data| {
        let Activity::Call { site, .. } = notice.activity else { return };
        let value = site.arguments(0).nth(1).map(|argument| format!("{} = {argument}", argument.parameter.name));
        callback_collector.push((notice.phase, thread::current().id(), value.unwrap_or_default(), *user_data));
        *user_data = 99;
    });
    context.start().unwrap();
    rig.store_signal(-7);
    let create_expected = |phase, user_data| (phase, thread::current().id(), "value = -7".to_owned(), user_data);
    assert_eq!(received.take_items(), [create_expected(Phase::Start, 0), create_expected(Phase::End, 99)]);
}

fn ranges_are_parents_of_nested_records(rig: &impl TracingRig) {
    let profiler = Profiler::new(rig.create_backend());
    let (buffer, received) = create_collecting_buffer();
    build_store_context(&profiler).trace(Kinds::HSA_CALL | Kinds::RANGE, &buffer).start().unwrap();
    rig.run_in_range("outer", &|| {
        rig.run_in_range("inner, \"é\"", &|| rig.store_signal(1));
        rig.emit_mark("here");
    });
    let records = received.take_items();
    let [Record::Call(call), Record::Range(inner), Record::Range(mark), Record::Range(outer)] = records[..] else {
        panic!("{records:?}")
    };
    assert_eq!([inner, mark, outer].map(|range| get_symbol_name(&profiler, range)), ["inner, \"é\"", "here", "outer"]);
    assert_eq!([inner.style, mark.style], [RangeStyle::Nested, RangeStyle::Mark]);
    let [inner_id, outer_id] = [inner, outer].map(|range| Some(range.correlation.id));
    assert_eq!([call.parent, inner.parent, mark.parent, outer.parent], [inner_id, outer_id, outer_id, None]);
    assert!([outer.start, inner.start, call.start, call.end, inner.end, mark.start, outer.end].is_sorted());
}

fn dispatch_is_recorded_with_launch_kernel_and_timestamps(rig: &impl TracingRig) {
    let profiler = Profiler::new(rig.create_backend());
    let (buffer, received) = create_collecting_buffer();
    profiler.context().trace(Kinds::DISPATCH, &buffer).start().unwrap();
    let [first, second]: [Dispatch; 2] = [1024, 4096].map(|work_items| {
        let start_time = profiler.now();
        rig.dispatch_kernel(work_items);
        let records = received.wait_for_items(1);
        let [Record::Dispatch(dispatch)] = records[..] else { panic!("{records:?}") };
        let launch = dispatch.launch;
        assert_eq!((launch.grid, launch.gpu), ([work_items, 1, 1], list_gpu_ids(profiler.backend())[0]));
        assert_eq!(launch.thread, profiler.backend().current_thread());
        // The runtime's conversion from the GPU clock is inexact, so allow an error of 1 ms.
        let (earliest, latest) = (start_time.0 - 1_000_000, profiler.backend().now().0 + 1_000_000);
        assert!([earliest, dispatch.start.0, dispatch.end.0, latest].is_sorted() && dispatch.start < dispatch.end);
        dispatch
    });
    assert_eq!((first.id.0 + 1, first.launch.kernel), (second.id.0, second.launch.kernel));
    assert!(first.correlation.id < second.correlation.id && !get_symbol_name(&profiler, first).is_empty());
}

fn external_ids_are_per_context_and_thread(rig: &impl TracingRig) {
    let profiler = Profiler::new(rig.create_backend());
    let [(first_buffer, pushed_id_records), (second_buffer, callback_id_records)] =
        [create_collecting_buffer(), create_collecting_buffer()];
    let context = build_store_context(&profiler).trace(Kinds::HSA_CALL, &first_buffer).start().unwrap();
    build_store_context(&profiler)
        .trace(Kinds::HSA_CALL, &second_buffer)
        .on_external_id(|request| Some(request.id.0 + 500))
        .start()
        .unwrap();
    for id in [10, 20] {
        profiler.push_external_id(context, id).unwrap();
    }
    rig.store_signal(1);
    thread::scope(|scope| _ = scope.spawn(|| rig.store_signal(2)));
    assert_eq!(profiler.pop_external_id(context), Ok(Some(20)));
    rig.store_signal(3);
    assert_eq!(
        Vec::from_iter(extract_calls(pushed_id_records.take_items()).iter().map(|call| call.correlation.external)),
        [20, 0, 10]
    );
    let offsets = extract_calls(callback_id_records.take_items())
        .into_iter()
        .map(|call| call.correlation.external - call.correlation.id.0);
    assert_eq!(Vec::from_iter(offsets), [500; 3]);
}

fn extract_stored_values(records: &[Record]) -> Vec<u64> {
    let get_stored_value =
        |record: &Record| if let Record::Arguments(arguments) = record { Some(arguments.values[1]) } else { None };
    records.iter().filter_map(get_stored_value).collect()
}

fn stopped_context_receives_no_records(rig: &impl TracingRig) {
    let profiler = Profiler::new(rig.create_backend());
    let (buffer, received) = create_collecting_buffer();
    let context = build_store_context(&profiler).trace(Kinds::HSA_CALL | Kinds::ARGUMENTS, &buffer).create().unwrap();
    for value in [0, 2] {
        rig.store_signal(value);
        profiler.start(context).unwrap();
        rig.store_signal(value + 1);
        profiler.stop(context).unwrap();
    }
    rig.store_signal(4);
    assert_eq!(extract_stored_values(&received.take_items()), [1, 3]);
}

fn calls_are_delivered_once_in_per_thread_order(rig: &impl TracingRig) {
    let profiler = Profiler::new(rig.create_backend());
    let (buffer, received) = create_collecting_buffer();
    let context = build_store_context(&profiler).trace(Kinds::HSA_CALL | Kinds::ARGUMENTS, &buffer).start().unwrap();
    thread::scope(|scope| {
        for first_value in [0, 1000, 2000, 3000] {
            scope.spawn(move || {
                for value in first_value..first_value + 300 {
                    rig.store_signal(value);
                }
            });
        }
    });
    profiler.stop(context).unwrap();
    let records = received.take_items();
    let mut values = extract_stored_values(&records);
    values.sort_by_key(|value| value / 1000);
    assert_eq!(values, Vec::from_iter((0..4000).filter(|value| value % 1000 < 300)));
    let ids = extract_calls(records).into_iter().map(|call| call.correlation.id);
    assert_eq!(std::collections::BTreeSet::from_iter(ids).len(), 1200);
}

fn callback_panic_does_not_affect_other_contexts(rig: &impl TracingRig) {
    let profiler = Profiler::new(rig.create_backend());
    let (buffer, received) = create_collecting_buffer();
    let panicking_context = build_store_context(&profiler)
        .on_trace(Kinds::HSA_CALL, |_, _| std::panic::resume_unwind(Box::new(())))
        .start()
        .unwrap();
    build_store_context(&profiler).trace(Kinds::HSA_CALL, &buffer).start().unwrap();
    rig.store_signal(1);
    assert_eq!((profiler.panics(panicking_context), received.take_items().len()), (Ok(2), 1));
}

fn only_one_profiler_traces_at_a_time(rig: &impl TracingRig) {
    let (buffer, received) = create_collecting_buffer();
    for value in 0..3 {
        let (profiler, second_profiler) = (Profiler::new(rig.create_backend()), Profiler::new(rig.create_backend()));
        build_store_context(&profiler).trace(Kinds::HSA_CALL | Kinds::ARGUMENTS, &buffer).start().unwrap();
        assert_eq!(
            second_profiler.context().trace(Kinds::RANGE, &buffer).start().unwrap_err().kind(),
            ErrorKind::Conflict
        );
        drop(second_profiler);
        rig.store_signal(value);
    }
    rig.store_signal(3);
    assert_eq!(extract_stored_values(&received.take_items()), [0, 1, 2]);
}
