//! The collector: the processes that write the captures of a traced command, and the tool's handle to them.
//!
//! The tool forks a server, which has a session of its own, so that it survives the command's process group and the
//! tool. The server forks a worker for each traced process, so that each has its own descriptor limit.

mod captures;
mod descendants;
mod library;
mod protocol;
mod server;
mod summary;
mod worker;

use std::fs::File;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{env, fs, io};

use anyhow::{Context, bail, ensure};
use rustix::fs::{MemfdFlags, Mode, OFlags, memfd_create};
use rustix::process::{Pid, Resource, WaitOptions, getpid, getrlimit, set_child_subreaper, waitpid};

use super::destination::Destination;
use super::process::fork_detached;
use crate::messages::print_message;
use crate::poll::wait_for_readable;
use crate::signals::SignalReceiver;
use library::Library;
use protocol::{CommandEnded, CommandStarted, RunReport, ServerStarted, receive_message, send_message};

/// How long the tool waits for the collector's report before a signal can interrupt it.
const UNINTERRUPTIBLE_WAIT: Duration = Duration::from_secs(2);

/// The tool's handle to a running collector. Dropping it lets the collector exit when no process needs it.
pub(super) struct Collector {
    /// Where the command's processes open the injected library.
    pub(super) library_path: PathBuf,
    /// Where they connect.
    pub(super) socket_path: PathBuf,
    control: UnixStream,
    server_pid: Pid,
    destination: Destination,
    output: PathBuf,
    /// The tool's children before the command started, which include the server.
    earlier_children: Option<Vec<u32>>,
}

impl Collector {
    /// Forks the server, which offers `library` under `/proc`. The tool must have one thread.
    pub(super) fn start(library: &[u8], mut destination: Destination, output: PathBuf) -> anyhow::Result<Self> {
        let size = library.len() as u64;
        let size_limit = getrlimit(Resource::Fsize).current.unwrap_or(u64::MAX);
        ensure!(size <= size_limit, "the injected library has {size} bytes, and the file size limit is {size_limit}");
        let library_file = File::from(memfd_create(c"rocscope", MemfdFlags::CLOEXEC).context("creating a memfd")?);
        let (listener, socket_inode) = bind_unlinked_socket().context("creating a socket")?;
        let (control, server_control) = UnixStream::pair()?;
        let kept = [library_file.as_fd(), listener.as_fd(), socket_inode.as_fd(), server_control.as_fd()];
        let kept = Vec::from_iter(kept.iter().chain([&destination.as_fd()]).map(AsRawFd::as_raw_fd));
        let server_pid = fork_detached(&kept, || {
            let library = Library { bytes: library, file: &library_file };
            _ = server::run_server(&library, &listener, &server_control, &mut destination, &output);
        })?;
        drop(server_control);

        // The command's orphans become children of the tool, which shows at the end whether any is still running.
        let is_subreaper = set_child_subreaper(Some(getpid())).is_ok();
        let earlier_children = if is_subreaper { descendants::list_children() } else { None };
        let ServerStarted { proc_directory } =
            receive_message(&control).context("tracing needs /proc and free memory")?;
        Ok(Self {
            library_path: proc_directory.join(format!("fd/{}", library_file.as_raw_fd())),
            socket_path: proc_directory.join(format!("fd/{}", socket_inode.as_raw_fd())),
            control,
            server_pid,
            destination,
            output,
            earlier_children,
        })
    }

    /// Tells the server which process gets the requested file name.
    pub(super) fn announce_command(&self, command_pid: Option<rocscope_core::Pid>) {
        // If the server has ended, `finish_recording` reports it.
        _ = send_message(&self.control, &CommandStarted { pid: command_pid.map(|pid| pid.0) });
    }

    /// Ends the collector for a command that could not be started, so that the output's lock is free on return.
    pub(super) fn cancel_recording(self) {
        self.announce_command(None);
        if self.request_report().is_ok() {
            _ = waitpid(Some(self.server_pid), WaitOptions::empty());
        }
    }

    /// Waits for the captures of the processes that have ended, and prints what was written. Call it when the command
    /// has ended. Returns `false` if what was requested is missing.
    pub(super) fn finish_recording(mut self) -> bool {
        let mut report = match self.request_report() {
            Ok(report) => report,
            Err(error) => {
                if fs::metadata(&self.output).is_ok_and(|metadata| metadata.len() > 0) {
                    self.destination.keep_file();
                }
                print_message(format_args!("the captures may be incomplete: {error:#}"));
                return false;
            }
        };
        if report.processes.iter().any(|process| process.capture.is_some()) {
            self.destination.keep_file();
            captures::assign_output_name(&mut report.processes, &self.output);
        }
        if report.background_pid.is_none() {
            _ = waitpid(Some(self.server_pid), WaitOptions::empty());
        }
        summary::print_summary(&report, &self.output)
    }

    fn request_report(&self) -> anyhow::Result<RunReport> {
        const SERVER_ENDED: &str = "the collector process has ended unexpectedly";

        let mut orphans = None;
        if let (Some(earlier_children), Some(mut children)) = (&self.earlier_children, descendants::list_children()) {
            children.retain(|pid| !earlier_children.contains(pid));
            orphans = Some(children);
        }
        send_message(&self.control, &CommandEnded { orphans }).context(SERVER_ENDED)?;
        let signals = SignalReceiver::block_signals()?;
        let start_time = Instant::now();
        while !wait_for_readable([Some(self.control.as_fd()), Some(signals.as_fd())], Duration::MAX)?[0] {
            if signals.wait_for_stop_request(Duration::ZERO)? && start_time.elapsed() > UNINTERRUPTIBLE_WAIT {
                bail!("a signal interrupted the wait for the collector process {}", self.server_pid);
            }
        }
        receive_message(&self.control).context(SERVER_ENDED)
    }
}

/// A listening socket with no name, and a descriptor of its inode. A process connects to that descriptor's path under
/// `/proc`, which needs the same permission as the injected library, and works from any network namespace.
fn bind_unlinked_socket() -> io::Result<(UnixListener, OwnedFd)> {
    let bind_in = |directory: &Path| {
        let file = tempfile::Builder::new().prefix("rocscope-").make_in(directory, |path| UnixListener::bind(path))?;
        let inode = rustix::fs::open(file.path(), OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?;
        io::Result::Ok((file.into_file(), inode))
    };
    bind_in("/dev/shm".as_ref()).or_else(|_| bind_in(&env::temp_dir())).or_else(|_| bind_in(".".as_ref()))
}
