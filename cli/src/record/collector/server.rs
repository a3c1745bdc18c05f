//! The collector's main process, which accepts traced processes until none of the command's descendants is left.

use std::collections::HashMap;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::os::unix::net::{UnixDatagram, UnixListener, UnixStream};
use std::path::Path;
use std::time::{Duration, Instant};
use std::{env, fs, io, mem, process, thread};

use rocscope_inject::Diagnostic;
use rustix::net::sockopt::socket_peercred;
use rustix::process::{Pid, WaitOptions, geteuid, setsid, wait};

use super::captures;
use super::descendants::{Descendants, is_process_running};
use super::library::Library;
use super::protocol::{
    CommandEnded, CommandStarted, ProcessReport, RunReport, ServerStarted, receive_message, send_message,
};
use super::worker::{self, CaptureTarget};
use crate::poll::wait_for_readable;
use crate::record::destination::Destination;
use crate::record::process::fork_detached;
use crate::signals::SignalReceiver;

/// How long the report waits for descendants, since auxiliary processes and killed siblings end just after the command.
const GRACE_PERIOD: Duration = Duration::from_millis(200);
/// The intervals at which descendants are checked, during the grace period and in the background with no pidfd.
const GRACE_INTERVAL: Duration = Duration::from_millis(2);
const BACKGROUND_INTERVAL: Duration = Duration::from_millis(100);
/// More than a worker's report can take.
const MAX_REPORT_BYTES: usize = 128 << 10;

struct Server<'a> {
    listener: &'a UnixListener,
    /// Blocked, so that a signal to every process of a job does not end the recording before the program.
    signals: SignalReceiver,
    report_receiver: UnixDatagram,
    report_sender: UnixDatagram,
    output: &'a Path,
    sibling_mode: u32,
    /// The requested file, until the command has connected or ended.
    destination: Option<&'a mut Destination>,
    command_pid: Option<Pid>,
    /// The running workers, by their pids.
    workers: HashMap<u32, Worker>,
    /// The reports of the workers that have exited, each with its sequence number.
    finished: Vec<(u64, ProcessReport)>,
    connection_count: u64,
}

struct Worker {
    sequence_number: u64,
    traced_pid: Pid,
    report: ProcessReport,
}

pub(super) fn run_server(
    library: &Library<'_>,
    listener: &UnixListener,
    control: &UnixStream,
    destination: &mut Destination,
    output: &Path,
) -> io::Result<()> {
    let signals = SignalReceiver::block_signals()?;
    setsid()?;
    let proc_directory = fs::canonicalize("/proc/self")?;
    library.publish_file(|| send_message(control, &ServerStarted { proc_directory: proc_directory.clone() }))?;
    env::set_current_dir("/")?;
    let (report_receiver, report_sender) = UnixDatagram::pair()?;
    report_receiver.set_nonblocking(true)?;
    listener.set_nonblocking(true)?;
    let started = receive_message::<CommandStarted>(control).ok();
    let mut server = Server {
        listener,
        signals,
        report_receiver,
        report_sender,
        output,
        sibling_mode: captures::get_sibling_mode(output),
        destination: Some(destination),
        command_pid: started.and_then(|started| Pid::from_raw(started.pid?.try_into().ok()?)),
        workers: HashMap::new(),
        finished: Vec::new(),
        connection_count: 0,
    };

    while !server.process_events(Some(control.as_fd()), Duration::MAX)? {}
    let ended = receive_message::<CommandEnded>(control);
    let is_tool_waiting = ended.is_ok();
    let mut descendants = Descendants::new(ended.ok().and_then(|ended| ended.orphans), &proc_directory);
    if is_tool_waiting {
        let report = server.finish_ended_processes(&mut descendants)?;
        _ = send_message(control, &report);
    } else {
        while server.command_pid.is_some_and(is_process_running) {
            server.process_events(None, BACKGROUND_INTERVAL)?;
        }
        server.process_events(None, Duration::ZERO)?;
        server.release_destination();
    }
    while server.is_needed(&mut descendants)? {
        server.finished.clear();
        match descendants.open_running_process() {
            Some(pidfd) => server.process_events(Some(pidfd.as_fd()), Duration::MAX)?,
            None => server.process_events(None, BACKGROUND_INTERVAL)?,
        };
    }
    Ok(())
}

impl Server<'_> {
    /// Waits for the workers of the processes that have ended, and during the grace period for the other descendants.
    fn finish_ended_processes(&mut self, descendants: &mut Descendants) -> io::Result<RunReport> {
        let deadline = Instant::now() + GRACE_PERIOD;
        let background_pid = loop {
            if !self.is_needed(descendants)? {
                break None;
            }
            let is_finishing = |worker: &Worker| !is_process_running(worker.traced_pid);
            if Instant::now() >= deadline && !self.workers.values().any(is_finishing) {
                break Some(process::id());
            }
            self.process_events(None, GRACE_INTERVAL)?;
        };
        self.release_destination();
        let mut reports = mem::take(&mut self.finished);
        reports.extend(self.workers.values().map(|worker| (worker.sequence_number, worker.report.clone())));
        reports.sort_by_key(|&(sequence_number, _)| sequence_number);
        Ok(RunReport { processes: reports.into_iter().map(|(_, report)| report).collect(), background_pid })
    }

    /// Whether a process is being recorded, or may still connect.
    fn is_needed(&mut self, descendants: &mut Descendants) -> io::Result<bool> {
        let has_descendants = descendants.is_any_running();
        // A process may have connected just before it ended.
        self.process_events(None, Duration::ZERO)?;
        Ok(has_descendants || !self.workers.is_empty())
    }

    /// Closes this process's descriptor of the requested file, and so its share in the file's lock.
    fn release_destination(&mut self) {
        if let Some(destination) = self.destination.take() {
            destination.close_file();
        }
    }

    /// Waits for at most `timeout`, and handles connections, reports and exits. Returns whether `watched` is readable.
    fn process_events(&mut self, watched: Option<BorrowedFd<'_>>, timeout: Duration) -> io::Result<bool> {
        let descriptors =
            [Some(self.listener.as_fd()), Some(self.signals.as_fd()), Some(self.report_receiver.as_fd()), watched];
        let [has_connection, has_signal, has_report, is_watched_readable] = wait_for_readable(descriptors, timeout)?;
        if has_connection {
            self.accept_connections();
        }
        if has_report {
            self.receive_reports();
        }
        if has_signal {
            while self.signals.read_signal()?.is_some() {}
            self.reap_workers();
        }
        Ok(is_watched_readable)
    }

    fn accept_connections(&mut self) {
        loop {
            match self.listener.accept() {
                Ok((socket, _)) => self.start_worker(&socket),
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => return,
                // The system is out of descriptors or memory, and the connection stays in the queue.
                Err(_) => return thread::sleep(BACKGROUND_INTERVAL),
            }
        }
    }

    fn start_worker(&mut self, socket: &UnixStream) {
        let Ok(peer) = socket_peercred(socket) else { return };
        if peer.uid != geteuid() {
            return;
        }
        let traced_pid = peer.pid;
        let mut destination = if Some(traced_pid) == self.command_pid { self.destination.take() } else { None };
        let mut kept = vec![socket.as_raw_fd(), self.report_sender.as_raw_fd()];
        kept.extend(destination.as_ref().map(|destination| destination.as_fd().as_raw_fd()));
        let forked = fork_detached(&kept, || {
            let target = CaptureTarget {
                output: self.output,
                sibling_mode: self.sibling_mode,
                destination: destination.as_deref_mut(),
            };
            worker::run_worker(socket, traced_pid, target, &self.report_sender);
        });
        if let Some(destination) = destination {
            destination.close_file();
        }
        self.connection_count += 1;
        let mut worker =
            Worker { sequence_number: self.connection_count, traced_pid, report: ProcessReport::default() };
        match forked {
            Ok(worker_pid) => _ = self.workers.insert(worker_pid.as_raw_pid().cast_unsigned(), worker),
            Err(error) => {
                worker.report.diagnostics.push(Diagnostic::Failure(format!("a process was not recorded: {error}")));
                self.finish_worker(worker);
            }
        }
    }

    fn receive_reports(&mut self) {
        let mut buffer = vec![0; MAX_REPORT_BYTES];
        while let Ok(length) = self.report_receiver.recv(&mut buffer) {
            if let Ok(report) = serde_json::from_slice::<ProcessReport>(&buffer[..length])
                && let Some(worker) = self.workers.get_mut(&report.worker_pid)
            {
                worker.report = report;
            }
        }
    }

    fn reap_workers(&mut self) {
        while let Ok(Some((worker_pid, _))) = wait(WaitOptions::NOHANG) {
            self.receive_reports();
            if let Some(mut worker) = self.workers.remove(&worker_pid.as_raw_pid().cast_unsigned()) {
                if !worker.report.is_finished {
                    worker.report.counts = None;
                    let message = "a capture is incomplete, because the process that wrote it has ended unexpectedly";
                    worker.report.diagnostics.push(Diagnostic::Failure(message.into()));
                }
                self.finish_worker(worker);
            }
        }
    }

    fn finish_worker(&mut self, worker: Worker) {
        self.finished.push((worker.sequence_number, ProcessReport { is_finished: true, ..worker.report }));
    }
}
