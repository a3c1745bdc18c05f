//! Symbol resolution in callbacks, up to the last record.

use rocscope_backend_mock::Kernel;
use rocscope_core::counting::DeviceCounting;
use rocscope_core::{Buffer, Kinds, Record, Symbols};

use crate::support::*;

fn get_names(symbols: Symbols) -> Vec<String> {
    symbols.into_values().map(|symbol| symbol.name).collect()
}

#[test]
fn a_callback_resolves_the_records_that_the_profilers_drop_delivers() {
    let (mock, profiler) = create_profiler();
    let (names, callback_names) = SharedLog::create_pair();
    let resolver = profiler.get_symbol_resolver();
    let buffer = Buffer::builder().callback(move |batch| {
        for record in batch {
            callback_names.push(resolver.get_symbol(record.symbol_key().unwrap()).unwrap().name);
        }
    });
    let buffer = buffer.build(1024).unwrap();
    let kinds = Kinds::HIP_CALL | Kinds::RANGE | Kinds::DISPATCH;
    profiler.context().trace(kinds, &buffer).events(Kinds::FAULT, &buffer).start().unwrap();
    mock.call("hipDeviceSynchronize", &[]).unwrap();
    mock.mark("step");
    mock.dispatch(&Kernel::new("gemm")).unwrap();
    assert_eq!(buffer.statistics().delivered, 0);
    drop(profiler);
    assert_eq!(names.take(), ["hipDeviceSynchronize", "step", "gemm"]);
    assert_eq!(mock.open_streams(), 0);
}

#[test]
fn a_resolver_returns_each_symbol_once_and_outlives_its_profiler() {
    let (mock, profiler) = create_profiler();
    let buffer = create_pull_buffer();
    profiler.context().trace(Kinds::DISPATCH, &buffer).start().unwrap();
    for name in ["fill", "fill", "fill", "gemm"] {
        mock.dispatch(&Kernel::new(name)).unwrap();
    }
    let (mut resolver, mut other_resolver) = (profiler.get_symbol_resolver(), profiler.get_symbol_resolver());
    drop((mock, profiler));
    let records = drain_records(&buffer);
    assert_eq!(get_names(resolver.resolve_new_symbols(&records[..2])), ["fill"]);
    assert_eq!(get_names(resolver.resolve_new_symbols(&records[2..])), ["gemm"]);
    assert_eq!(get_names(other_resolver.resolve_new_symbols(&records)), ["fill", "gemm"]);
}

#[test]
fn the_counters_of_both_counting_services_resolve_by_default() {
    let (mock, profiler) = create_profiler();
    let buffer = create_pull_buffer();
    let mut resolver = profiler.get_symbol_resolver();
    let counting = DeviceCounting::new([create_counter_config(&mock, 0, &["GPU_UTIL"])]).buffer(&buffer);
    let context = profiler.context().count_device(counting).start().unwrap();
    profiler.sample(context, 0).unwrap();
    profiler.destroy(context).unwrap();
    assert_eq!(get_names(resolver.resolve_new_symbols(&drain_records(&buffer))), ["GPU_UTIL"]);

    let dispatch_config = create_counter_config(&mock, 0, &["SQ_WAVES_sum"]);
    let (names, callback_names) = SharedLog::create_pair();
    let context = profiler.context().count_dispatches(
        move |_| Some(dispatch_config.clone()),
        move |_, values| {
            let key = Record::from(values.unwrap()[0]).symbol_key().unwrap();
            callback_names.push(resolver.get_symbol(key).unwrap().name);
        },
    );
    context.start().unwrap();
    mock.dispatch(&Kernel::new("gemm")).unwrap();
    assert_eq!(names.take(), ["SQ_WAVES_sum"]);
}
