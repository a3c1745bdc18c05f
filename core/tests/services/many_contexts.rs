//! A context for each GPU of a large machine, and the context limit of static storage.

use rocscope_backend_mock::{Kernel, Mock, Preset};
use rocscope_core::counting::DeviceCounting;
use rocscope_core::{Buffer, ErrorKind, Kind, Kinds, Profiler, StaticProfiler};

use crate::support::*;

const GPU_COUNT: usize = 64;

#[test]
fn a_telemetry_agent_has_a_context_for_each_of_64_gpus() {
    let (mock, profiler) = create_profiler_with_gpus(Preset::Mi300x, GPU_COUNT);
    let mut monitors = Vec::new();
    for index in 0..GPU_COUNT {
        let gpu = mock.gpu(index);
        let (records, callback_records) = SharedLog::create_pair();
        let buffer = Buffer::builder().watermark(1).callback(move |batch| {
            for record in batch {
                callback_records.push((record.kind(), record.gpu()));
            }
        });
        let buffer = buffer.build(64).unwrap();
        let counting = DeviceCounting::new([create_counter_config(&mock, index, &["GPU_UTIL"])]).buffer(&buffer);
        let context = profiler.context().gpus([gpu]).events(Kinds::SPANS, &buffer).count_device(counting);
        monitors.push((gpu, context.start().unwrap(), records));
    }
    for &gpu in mock.gpus().iter() {
        mock.emit(make_fault(gpu, 1)).unwrap();
    }
    assert!(profiler.poll(1000).unwrap().is_idle());
    for (gpu, context, records) in &monitors {
        assert_eq!(records.take(), [(Kind::Fault, Some(*gpu))]);
        profiler.sample(*context, 0).unwrap();
        mock.emit(make_fault_start(*gpu, 2)).unwrap();
    }

    let second_counting = DeviceCounting::new([create_counter_config(&mock, GPU_COUNT - 1, &["GPU_UTIL"])]);
    let error = profiler.context().count_device(second_counting).start().unwrap_err();
    assert_eq!((error.kind(), error.get_name()), (ErrorKind::Conflict, Some(&*mock.gpu(GPU_COUNT - 1).to_string())));

    drop(profiler);
    for (gpu, _, records) in monitors {
        assert_eq!(records.take(), [(Kind::Counter, Some(gpu)), (Kind::Unpaired, Some(gpu))]);
    }
    assert_eq!((mock.open_streams(), mock.open_profiles()), (0, 0));
}

#[test]
fn two_tracing_contexts_for_each_of_64_gpus_receive_their_own_kernels() {
    let (mock, profiler) = create_profiler_with_gpus(Preset::Mi300x, GPU_COUNT);
    let mut buffers = Vec::new();
    for index in 0..2 * GPU_COUNT {
        let gpu = mock.gpu(index / 2);
        let buffer = Buffer::new(8).unwrap();
        profiler.context().gpus([gpu]).trace(Kinds::DISPATCH, &buffer).start().unwrap();
        buffers.push((gpu, buffer));
    }
    for &gpu in mock.gpus().iter() {
        mock.dispatch(&Kernel::new("fill").gpu(gpu)).unwrap();
    }
    for (gpu, buffer) in buffers {
        assert_eq!(Vec::from_iter(drain_records(&buffer).iter().map(|record| record.gpu())), [Some(gpu)]);
    }
}

#[test]
fn static_storage_limits_the_contexts_and_releases_their_buffers() {
    static STORAGE: StaticProfiler<1, 4, 2> = StaticProfiler::new();
    let profiler = Profiler::new_static(Mock::new(), &STORAGE).unwrap();
    let (drops, callback_drops) = SharedLog::create_pair();
    let drop_guard = OnDrop(move || callback_drops.push(()));
    let buffer = Buffer::builder().callback(move |_| _ = std::hint::black_box(&drop_guard)).build(8).unwrap();
    for _ in 0..2 {
        profiler.context().events(Kinds::FAULT, &buffer).start().unwrap();
    }
    assert_eq!(unwrap_error_kind(profiler.context().create()), ErrorKind::OutOfResources);
    drop((buffer, profiler));
    assert_eq!(drops.take().len(), 1);
}
