//! Calls, ranges and their ids.

use std::collections::HashSet;
use std::thread;

use rocscope_backend_mock::{Kernel, Preset};
use rocscope_core::record::Phase;
use rocscope_core::tracing::Activity;
use rocscope_core::{Buffer, Kind, Kinds, Pid, Record};

use crate::support::*;

fn drain_external_ids(buffer: &Buffer) -> Vec<u64> {
    let get_external_id = |record| match record {
        Record::Call(call) => call.correlation.external,
        Record::Range(range) => range.correlation.external,
        Record::Dispatch(dispatch) => dispatch.correlation.external,
        _ => panic!("{record:?} has no external id"),
    };
    drain_records(buffer).into_iter().map(get_external_id).collect()
}

fn drain_kinds(buffer: &Buffer) -> Vec<Kind> {
    drain_records(buffer).iter().map(Record::kind).collect()
}

#[test]
fn the_external_id_is_the_top_of_the_stack_when_the_call_begins() {
    let ((mock, profiler), buffer) = (create_profiler(), create_pull_buffer());
    let context = profiler.context().trace(Kinds::HIP_CALL, &buffer).start().unwrap();
    for id in [1, 2] {
        profiler.push_external_id(context, id).unwrap();
    }
    for expected in [Some(2), Some(1), None] {
        let _call = mock.enter("hipDeviceSynchronize", &[]).unwrap();
        assert_eq!(profiler.pop_external_id(context), Ok(expected));
    }
    assert_eq!(drain_external_ids(&buffer), [2, 1, 0]);
}

#[test]
fn many_threads_keep_their_own_stacks_and_never_share_an_id() {
    let ((mock, profiler), buffer) = (create_profiler(), Buffer::new(1 << 13).unwrap());
    let context = profiler.context().trace(Kinds::RANGE, &buffer).start().unwrap();
    let make_marks = |external_id, mark_count| {
        profiler.push_external_id(context, external_id).unwrap();
        for _ in 0..mark_count {
            mock.mark("step");
        }
    };
    thread::scope(|scope| {
        for index in 0..40 {
            scope.spawn(move || make_marks(index, if index < 2 { 1100 } else { 5 }));
        }
    });
    let (mut ids, mut stacks) = (HashSet::new(), HashSet::new());
    for record in drain_records(&buffer) {
        let Record::Range(range) = record else { panic!("{record:?}") };
        ids.insert(range.correlation.id);
        stacks.insert((range.thread, range.correlation.external));
    }
    assert_eq!((ids.len(), stacks.len()), (2 * 1100 + 38 * 5, 40));
}

#[test]
fn the_stack_gives_the_external_id_only_if_the_callback_returns_none_or_panics() {
    let ((mock, profiler), buffer) = (create_profiler(), create_pull_buffer());
    let context = profiler.context().trace(Kinds::RANGE | Kinds::DISPATCH, &buffer).on_external_id(|request| {
        match request.activity {
            Activity::Range { text: "panic", .. } => panic!("intentional panic"),
            Activity::Dispatch { kernel, .. } => Some(kernel.name.len() as u64),
            _ => None,
        }
    });
    let context = context.start().unwrap();
    profiler.push_external_id(context, 70).unwrap();
    mock.dispatch(&Kernel::new("gemm")).unwrap();
    mock.mark("decline");
    mock.mark("panic");
    assert_eq!((drain_external_ids(&buffer), profiler.panics(context)), (vec![4, 70, 70], Ok(1)));
}

#[test]
fn arguments_are_followed_to_the_chosen_depth() {
    let ((mock, profiler), (log, callback_log)) = (create_profiler(), SharedLog::create_pair());
    let context = profiler.context().on_trace(Kinds::HIP_CALL, move |notice, _| {
        if let (Phase::End, Activity::Call { site, .. }) = (notice.phase, notice.activity) {
            let format_arguments =
                |depth| Vec::from_iter(site.arguments(depth).map(|argument| argument.to_string())).join(", ");
            callback_log.push([0, 1, 9].map(format_arguments));
        }
    });
    context.start().unwrap();
    mock.write_memory(0x100, &0x200_u64.to_le_bytes());
    mock.write_memory(0x200, b"gemm\0");
    mock.write_memory(0x300, &(-2_i32).to_le_bytes());
    mock.call("hipMalloc", &[0x100, 64]).unwrap();
    mock.call("hipModuleGetFunction", &[0, 0xab, 0x200]).unwrap();
    mock.call("hipGetDeviceCount", &[0x300]).unwrap();
    mock.call("hipGetDeviceCount", &[0xbad]).unwrap();
    let expected = [
        ["0x100, 64", "0x100 -> 0x200, 64", "0x100 -> 0x200, 64"],
        ["0x0, 0xab, 0x200", "0x0, 0xab, 0x200 -> \"gemm\"", "0x0, 0xab, 0x200 -> \"gemm\""],
        ["0x300", "0x300 -> -2", "0x300 -> -2"],
        ["0xbad"; 3],
    ];
    assert_eq!(log.take(), expected);
}

#[test]
fn arguments_are_recorded_only_with_their_call() {
    let ((mock, profiler), buffer) = (create_profiler(), create_pull_buffer());
    let context = profiler.context().trace(Kinds::HSA_CALL | Kinds::ARGUMENTS, &buffer);
    context.on_trace(Kinds::HIP_CALL, |_, _| ()).start().unwrap();
    mock.call("hipFree", &[1]).and(mock.call("hsa_signal_destroy", &[1])).unwrap();
    assert_eq!(drain_kinds(&buffer), [Kind::Arguments, Kind::HsaCall]);
}

#[test]
fn a_range_ends_in_the_contexts_that_were_running_at_its_start() {
    let ((mock, profiler), (log, callback_log), late_buffer) =
        (create_profiler(), SharedLog::create_pair(), create_pull_buffer());
    let early_context =
        profiler.context().on_trace(Kinds::RANGE, move |notice, _| callback_log.push(notice.phase)).start().unwrap();
    let range = mock.range("across");
    profiler.destroy(early_context).unwrap();
    profiler.context().trace(Kinds::RANGE, &late_buffer).start().unwrap();
    drop(range);
    assert_eq!((log.take(), drain_records(&late_buffer)), (vec![Phase::Start, Phase::End], vec![]));
}

#[test]
fn every_context_keeps_its_own_user_data() {
    let (mock, profiler) = create_profiler();
    let logs = Vec::from_iter((1..=130).map(|number| {
        let (log, callback_log) = SharedLog::create_pair();
        let context = profiler
            .context()
            .on_trace(Kinds::RANGE, move |_, data| callback_log.push(std::mem::replace(data, number)));
        context.start().unwrap();
        (number, log)
    }));
    mock.mark("all");
    for (number, log) in logs {
        assert_eq!(log.take(), [0, number]);
    }
}

#[test]
fn filters_of_gpus_and_processes_apply_to_tracing() {
    let ((mock, profiler), [by_gpu, by_pid]) =
        (create_profiler_with_gpus(Preset::Mi210, 2), [create_pull_buffer(), create_pull_buffer()]);
    profiler.context().trace(Kinds::RUNTIME, &by_gpu).gpus([mock.gpu(1)]).start().unwrap();
    profiler.context().trace(Kinds::RUNTIME, &by_pid).pids([Pid(1)]).start().unwrap();
    for &gpu in mock.gpus().iter() {
        mock.launch(&Kernel::new("k").gpu(gpu)).unwrap();
    }
    assert_eq!(
        (drain_kinds(&by_gpu), drain_kinds(&by_pid)),
        (vec![Kind::HipCall, Kind::HipCall, Kind::Dispatch], vec![])
    );
}

#[test]
fn starts_and_stops_on_one_thread_never_split_a_call_on_another() {
    let ((mock, profiler), (log, callback_log)) = (create_profiler(), SharedLog::create_pair());
    let context =
        profiler.context().on_trace(Kinds::RANGE, move |notice, _| callback_log.push(notice.phase)).start().unwrap();
    mock.mark("first");
    thread::scope(|scope| {
        scope.spawn(|| {
            for _ in 0..2000 {
                mock.mark("step");
            }
        });
        for _ in 0..200 {
            profiler.stop(context).unwrap();
            profiler.start(context).unwrap();
        }
    });
    assert!(log.take().chunks(2).all(|pair| pair == [Phase::Start, Phase::End]));
}
