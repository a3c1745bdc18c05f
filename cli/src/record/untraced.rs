//! `record` without `--kernels` or `--api`: the tool records the driver's events, and samples counters.

use std::process::{Command, ExitCode};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use anyhow::Context;
use rocscope_core::{Kinds, Profiler};
use rocscope_export::Header;
use rocscope_export::capture::Recording;

use super::args::Args;
use super::destination::Destination;
use super::event_summary::EventSummary;
use super::sampled::SampleRecorder;
use super::target::RunningTarget;
use crate::machine;
use crate::messages::print_message;

/// The interval at which the tool checks for a failed write.
const CHECK_INTERVAL: Duration = Duration::from_millis(250);

pub(super) fn record_events(args: &Args, command: Option<Command>) -> anyhow::Result<ExitCode> {
    // Every step that can fail precedes the command's start, and the streams are open for its first event.
    let profiler = Arc::new(Profiler::new(machine::open_backend(args.target.get_scope())?));
    let kfd = profiler.backend();
    let kinds = machine::select_event_kinds(kfd)?;
    let mut destination = Destination::reserve_file(&args.output)?;
    let sampled = if args.pmc.is_empty() { None } else { Some(SampleRecorder::start(&profiler, args)?) };

    let summary = Arc::new(Mutex::new(EventSummary::default()));
    let observed_summary = Arc::clone(&summary);
    let mut recording = Recording::with_observer(move |records| {
        observed_summary.lock().unwrap_or_else(PoisonError::into_inner).add_records(records, print_message);
    });
    let header = Header::of(kfd).on_this_host();
    recording.start_events(&profiler, kinds).map_err(machine::add_doctor_hint)?;

    // This blocks the signals, so it must precede `set_output`, which starts threads.
    let mut target = match args.target.start(kfd, command)? {
        Ok(target) => target,
        Err(exit_code) => return Ok(exit_code),
    };
    let header = Header {
        traced: target.get_pid(),
        command: args.target.get_command_line(),
        requested: Some(if sampled.is_some() { Kinds::COUNTER } else { Kinds::empty() }),
        ..header
    };
    if let Err(error) = write_capture(recording, sampled, &mut target, &mut destination, header) {
        return target.wait_after_error(error);
    }
    let summary = summary.lock().unwrap_or_else(PoisonError::into_inner);
    summary.print_totals(&destination, target.has_unrecorded_children(), print_message);
    target.wait_for_exit_code()
}

/// Writes `recording` to `destination` until `target` ends.
fn write_capture(
    mut recording: Recording,
    sampled: Option<SampleRecorder<'_>>,
    target: &mut RunningTarget,
    destination: &mut Destination,
    header: Header,
) -> anyhow::Result<()> {
    let operation = format!("writing {destination}");
    let file = destination.truncate_file().context(operation.clone())?;
    recording.set_output(file, header).context(operation.clone())?;
    if !target.is_command() {
        print_message(format_args!("recording to {destination}; Ctrl-C stops"));
    }
    let recorder = recording.get_recorder();
    let mut wait_for_target = || {
        while target.wait_for_activity(None, CHECK_INTERVAL)? {
            recorder.records(&[]).with_context(|| format!("{operation}, which is readable up to there"))?;
        }
        Ok(())
    };
    match sampled {
        Some(sampled) => sampled.sample_during(recorder, wait_for_target)?,
        None => wait_for_target()?,
    }
    recording.finish().context(operation)
}
