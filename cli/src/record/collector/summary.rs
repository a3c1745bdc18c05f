//! The messages that the tool prints when a traced command has ended.

use std::collections::BTreeSet;
use std::env;
use std::path::Path;

use rocscope_core::record::LossCause;
use rocscope_inject::Diagnostic;

use super::captures::get_sibling_path;
use super::protocol::{ProcessReport, RecordCounts, RunReport, merge_loss};
use crate::messages::{format_count, print_message};

const NOTHING_TRACED_MESSAGE: &str = "nothing was traced: no process of the command started the HSA runtime with rocscope in it. \
    Either it uses no AMD GPU, or it cleared HSA_TOOLS_LIB, or it runs as another user, in another container or on \
    another host; there, put rocscope inside the launcher: `mpirun rocscope record ... -- app`";

/// Prints the problems and the captures of a run. Returns `false` if what was requested is missing.
pub(super) fn print_summary(report: &RunReport, output: &Path) -> bool {
    let has_failed = print_problems(&report.processes);
    let with_capture = report.processes.iter().filter(|process| process.capture.is_some());
    let (finished, running): (Vec<_>, Vec<_>) = with_capture.partition(|process| process.is_finished);
    let has_capture = !finished.is_empty() || !running.is_empty();

    if !finished.is_empty() {
        let names = join_capture_names(&finished);
        if finished.iter().all(|process| process.counts.is_some()) {
            let RecordCounts { kernel_count, call_count, event_count, .. } = sum_counts(finished);
            let (kernels, calls) = (format_count(kernel_count, "kernel"), format_count(call_count, "call"));
            print_message(format_args!(
                "wrote {kernels}, {calls} and {} to {names}",
                format_count(event_count, "event")
            ));
        } else {
            print_message(format_args!("wrote an unknown number of records to {names}"));
        }
    }
    match report.background_pid {
        Some(pid) if running.is_empty() => print_message(format_args!(
            "{}processes that the command started are still running; if one starts the HSA runtime, background process \
             {pid} records it to {}",
            if has_capture { "" } else { "nothing was traced so far, but " },
            get_display_name(&get_sibling_path(output, "PID", 0)),
        )),
        Some(pid) => print_message(format_args!(
            "processes that the command started are still running; background process {pid} keeps recording to {} until \
             they end",
            join_capture_names(&running),
        )),
        None if !has_capture && !has_failed => print_message(format_args!("{NOTHING_TRACED_MESSAGE}")),
        None => {}
    }
    has_capture && !has_failed
}

/// Prints each problem once. Returns whether one of them is a failure.
fn print_problems(processes: &[ProcessReport]) -> bool {
    let mut messages = BTreeSet::new();
    let mut losses = Vec::new();
    let mut has_failed = false;
    for process in processes {
        for diagnostic in &process.diagnostics {
            let (Diagnostic::Warning(message) | Diagnostic::Failure(message)) = diagnostic;
            messages.insert(message.clone());
            has_failed |= matches!(diagnostic, Diagnostic::Failure(_));
        }
        for &cause in &process.losses {
            merge_loss(&mut losses, cause);
        }
        let has_no_kernel = process.is_finished && process.counts.is_some_and(|counts| counts.kernel_count == 0);
        has_failed |= has_no_kernel && process.losses.contains(&LossCause::UntracedKernels);
    }
    messages.extend(losses.iter().map(LossCause::to_string));
    let dropped_event_count = sum_counts(processes).dropped_event_count;
    if dropped_event_count > 0 {
        messages.insert(format!("the driver dropped {}", format_count(dropped_event_count, "event")));
    }
    for message in messages {
        print_message(format_args!("{message}"));
    }
    has_failed
}

fn sum_counts<'a>(processes: impl IntoIterator<Item = &'a ProcessReport>) -> RecordCounts {
    let mut total = RecordCounts::default();
    for process in processes {
        total.add_counts(process.counts.unwrap_or_default());
    }
    total
}

fn join_capture_names(processes: &[&ProcessReport]) -> String {
    Vec::from_iter(processes.iter().filter_map(|process| process.capture.as_deref()).map(get_display_name)).join(" ")
}

/// `path` relative to the working directory, if it is inside it.
fn get_display_name(path: &Path) -> String {
    path.strip_prefix(env::current_dir().unwrap_or_default()).unwrap_or(path).display().to_string()
}
