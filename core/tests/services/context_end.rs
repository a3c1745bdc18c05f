//! The callback that follows the last of a context's other callbacks.

use rocscope_backend_mock::{Failure, Method, Mock};
use rocscope_core::record::Phase;
use rocscope_core::{ContextBuilder, ErrorKind, Kinds, Profiler};

use crate::support::*;

/// Logs each notice of `kinds`, the drop of that callback, and `on_end`.
fn build_logging_context(
    profiler: &Profiler<Mock>,
    kinds: Kinds,
) -> (ContextBuilder<'_, Mock>, SharedLog<&'static str>) {
    let (log, notice_log) = SharedLog::create_pair();
    let (drop_log, end_log) = (log.clone(), log.clone());
    let drop_guard = OnDrop(move || drop_log.push("dropped"));
    let context = profiler.context().on_end(move || end_log.push("on_end")).on_trace(kinds, move |notice, _| {
        let _captured = &drop_guard;
        notice_log.push(if notice.phase == Phase::Start { "start" } else { "end" });
    });
    (context, log)
}

#[test]
fn on_end_waits_for_an_open_range_of_its_own_context_only() {
    let (mock, profiler) = create_profiler();
    let (range_context, range_log) = build_logging_context(&profiler, Kinds::RANGE);
    let (call_context, call_log) = build_logging_context(&profiler, Kinds::HIP_CALL);
    let contexts = [range_context.start().unwrap(), call_context.start().unwrap()];
    let range = mock.range("step");
    for context in contexts {
        profiler.destroy(context).unwrap();
    }
    assert_eq!((range_log.take(), call_log.take()), (vec!["start"], vec!["dropped", "on_end"]));
    drop(range);
    assert_eq!(range_log.take(), ["end", "dropped", "on_end"]);
}

#[test]
fn on_end_follows_the_profilers_drop_and_not_a_stop() {
    let (_, profiler) = create_profiler();
    let (context, log) = build_logging_context(&profiler, Kinds::RANGE);
    profiler.stop(context.start().unwrap()).unwrap();
    assert!(log.take().is_empty());
    drop(profiler);
    assert_eq!(log.take(), ["dropped", "on_end"]);
}

#[test]
fn on_end_follows_a_failed_creation() {
    let (mock, profiler) = create_profiler();
    mock.fail(Method::Attach, Failure::once(ErrorKind::NotLoaded));
    let (context, log) = build_logging_context(&profiler, Kinds::RANGE);
    assert_eq!(unwrap_error_kind(context.create()), ErrorKind::NotLoaded);
    assert_eq!(log.take(), ["dropped", "on_end"]);
}

#[test]
fn every_on_end_callback_runs_with_no_lock_held_and_may_panic() {
    let profiler = std::sync::Arc::new(create_profiler().1);
    let (results, callback_results) = SharedLog::create_pair();
    let callback_profiler = profiler.clone();
    let context = profiler.context().events(Kinds::FAULT, &create_pull_buffer());
    let context = context.on_end(move || callback_results.push(callback_profiler.context().start().is_ok()));
    profiler.destroy(context.on_end(|| panic!("intentional panic")).start().unwrap()).unwrap();
    assert_eq!(results.take(), [true]);
}
