//! The process that writes the capture of one traced process.

use std::fs::File;
use std::ops::ControlFlow;
use std::os::unix::net::{UnixDatagram, UnixStream};
use std::path::{Path, PathBuf};
use std::process;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::Context;
use rocscope_backend_kfd::Kfd;
use rocscope_core::record::{Loss, LossCause, Origin};
use rocscope_core::{ErrorKind, Kinds, PageSize, Profiler, Record};
use rocscope_export::capture::Recording;
use rocscope_export::channel::Reader;
use rocscope_export::{Header, Input, Item};
use rocscope_inject::Diagnostic;
use rustix::process::{Pid, Resource, Rlimit, getrlimit, setrlimit};

use super::captures;
use super::descendants::is_process_running;
use super::protocol::{ProcessReport, RecordCounts, merge_loss};
use crate::record::destination::Destination;

/// The limits that keep a report within one datagram. The traced process chooses the diagnostics and the losses.
const MAX_DIAGNOSTIC_COUNT: usize = 8;
const MAX_MESSAGE_BYTES: usize = 8 << 10;
const MAX_LOSS_COUNT: usize = 64;

/// Where a worker creates its capture.
pub(super) struct CaptureTarget<'a> {
    pub(super) output: &'a Path,
    pub(super) sibling_mode: u32,
    /// The file named `output`, if the traced process is the command.
    pub(super) destination: Option<&'a mut Destination>,
}

/// Sends the worker's report to the server. The recording's observer updates the report too.
struct Reporter<'a> {
    report: Arc<Mutex<ProcessReport>>,
    socket: &'a UnixDatagram,
}

/// Records the process at the other end of `socket` until its channel is closed, and reports to the server.
pub(super) fn run_worker(socket: &UnixStream, traced_pid: Pid, target: CaptureTarget<'_>, reports: &UnixDatagram) {
    let limit = getrlimit(Resource::Nofile).maximum;
    _ = setrlimit(Resource::Nofile, Rlimit { current: limit, maximum: limit });
    let report = ProcessReport { worker_pid: process::id(), ..ProcessReport::default() };
    let reporter = Reporter { report: Arc::new(Mutex::new(report)), socket: reports };
    if let Err(error) = record_process(socket, traced_pid, target, &reporter) {
        reporter.add_diagnostic(Diagnostic::Failure(format!("{error:#}")));
    }
    reporter.lock_report().is_finished = true;
    reporter.send_report();
}

fn record_process(
    socket: &UnixStream,
    traced_pid: Pid,
    target: CaptureTarget<'_>,
    reporter: &Reporter<'_>,
) -> anyhow::Result<()> {
    let (reader, header) = Reader::accept(socket).context("a process was not recorded")?;
    let (path, file) = create_capture(target, &header)?;
    reporter.lock_report().capture = Some(path.clone());
    let report = Arc::clone(&reporter.report);
    let mut recording = Recording::with_observer(move |records| count_records(&report, records));
    recording.set_output(file, header.clone()).with_context(|| format!("writing {}", path.display()))?;
    reporter.send_report();

    if let Err(error) = start_events(&mut recording, socket, &header) {
        reporter.add_diagnostic(Diagnostic::Warning(format!("tracing continued without the driver's events: {error}")));
    }
    let copy_result = reader.copy_to(recording.get_recorder(), |messages| {
        for message in messages {
            if message.len() <= MAX_MESSAGE_BYTES
                && let Ok(diagnostic) = serde_json::from_str(message)
            {
                reporter.add_diagnostic(diagnostic);
            }
        }
        // A child that was forked during the handshake holds the descriptor that shows the writer as alive.
        if is_process_running(traced_pid) { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    });
    if let Err(error) = recording.finish().and(copy_result) {
        reporter.lock_report().counts = count_written_records(&path);
        return Err(error).context("writing a capture, which is readable up to there");
    }
    Ok(())
}

/// Records the event streams that the traced process sends on `socket`. If there are none, it adds a loss record.
fn start_events(recording: &mut Recording, socket: &UnixStream, header: &Header) -> rocscope_core::Result<()> {
    let result = match header.driver.map(|version| Kfd::receive_event_streams(socket, header.agents.clone(), version)) {
        Some(Ok(kfd)) => return recording.start_events(&Arc::new(Profiler::new(kfd)), Kinds::DRIVER),
        Some(Err(error)) if error.kind() != ErrorKind::Io => Err(error),
        // The traced process has sent no streams, and reports the reason itself.
        _ => Ok(()),
    };
    let origin = Origin { time: header.started, gpu: None };
    // The recorder keeps a write error, and `finish` returns it.
    _ = recording.get_recorder().records(&[Loss { origin, cause: LossCause::EventsNotSubscribed }.into()]);
    result
}

fn create_capture(target: CaptureTarget<'_>, header: &Header) -> anyhow::Result<(PathBuf, File)> {
    let CaptureTarget { output, sibling_mode, destination } = target;
    match destination {
        Some(destination) => {
            let file = destination.truncate_file().with_context(|| format!("cannot write {}", output.display()))?;
            Ok((output.into(), file))
        }
        None => captures::create_sibling_capture(output, header.traced.context("the header has no pid")?, sibling_mode),
    }
}

fn count_records(report: &Mutex<ProcessReport>, records: &[Record]) {
    let ProcessReport { counts, losses, .. } = &mut *report.lock().unwrap_or_else(PoisonError::into_inner);
    let counts = counts.get_or_insert_default();
    for record in records {
        counts.count_record(record);
        if let Record::Loss(loss) = record {
            merge_loss(losses, loss.cause);
            losses.truncate(MAX_LOSS_COUNT);
        }
    }
}

/// Reads a capture back after a failed write. `None` if it is not a readable regular file.
fn count_written_records(path: &Path) -> Option<RecordCounts> {
    if !path.is_file() {
        return None;
    }
    let mut input = Input::open(path, PageSize::DEFAULT).ok()?;
    let mut counts = RecordCounts::default();
    while let Some(item) = input.read().ok()? {
        if let Item::Records(records) = item {
            for record in records {
                counts.count_record(record);
            }
        }
    }
    Some(counts)
}

impl Reporter<'_> {
    fn lock_report(&self) -> MutexGuard<'_, ProcessReport> {
        self.report.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn send_report(&self) {
        if let Ok(json) = serde_json::to_vec(&*self.lock_report()) {
            // If the server has ended, the capture is still written.
            _ = self.socket.send(&json);
        }
    }

    fn add_diagnostic(&self, diagnostic: Diagnostic) {
        let mut report = self.lock_report();
        if report.diagnostics.len() < MAX_DIAGNOSTIC_COUNT {
            report.diagnostics.push(diagnostic);
            drop(report);
            self.send_report();
        }
    }
}
